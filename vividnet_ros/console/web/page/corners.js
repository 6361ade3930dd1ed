// The "Set metres" form, which calibrates a camera: the operator clicks a rectangle's four corners and types its size.

import { $, attempt, onSubmit, press, pressed, reveal, say, svg, toast } from "./dom.js";
import { call } from "./robot.js";

// The radius of a corner's dot, in screen pixels. A larger dot would hide the corner that it marks.
const DOT_PX = 5;
// What to do next, by the number of corners clicked so far.
const INSTRUCTIONS = [
  "Click the first corner. It becomes the origin.",
  "Click the next corner along its edge. x runs to there.",
  "Click the corner opposite the first.",
  "Click the last corner. y runs to there.",
  "Type the size. A further click moves the nearest corner.",
];
// `hasDepth` is null until the server has said whether the camera has depth.
let corners = [], source = "", hasDepth = null, redraw = () => {};

/** Returns whether the form is open, so that clicks on the picture place corners. */
export const choosing = () => pressed($("metres"));

export function close() {
  press($("metres"), false);
  [$("rectangle").hidden, corners] = [true, []];
  redraw();
}

/** Connects the form to the live view. `frame` returns the frame on show, and `draw` redraws it. */
export function attach(frame, draw) {
  redraw = draw;
  $("metres").onclick = () => {
    if (choosing()) return close();
    if (!frame()) return toast("There is no picture to click on yet.", true);
    press($("metres"), true);
    $("rectangle").hidden = false;
    say($("rectangle-reply"), "");
    hasDepth = null;
    draw();
    reveal($("rectangle"));
    attempt(async () => ((hasDepth = await call("has_depth", { source })), draw()), $("rectangle-reply"));
  };
}

/** Adds a corner at a clicked point. If there are four already, it moves the nearest one there. */
export function add({ x, y }) {
  const distances = corners.map((corner) => Math.hypot(corner[0] - x, corner[1] - y));
  corners[corners.length < 4 ? corners.length : distances.indexOf(Math.min(...distances))] = [x, y];
  if (corners.length === 4) $("rectangle-width").focus({ preventScroll: true });
  redraw();
}

/**
 * Updates the form, and draws the corners on the camera's view. Corners cannot be placed on a picture in metres, since
 * that is a top view and not the camera's own frame.
 */
export function show(view) {
  const { unit } = view.scene.observation, clickable = unit === "px", pixel = view.pixel;
  source = view.scene.observation.source;
  const advice = hasDepth === null ? "" : hasDepth ? "Its depth gives them, so there is nothing to set." : "Go back to pixels to click new corners.";
  say($("rectangle-step"), clickable ? INSTRUCTIONS[corners.length] : `This camera is in metres already. ${advice}`);
  [$("rectangle-fields").hidden, $("rectangle-clear").hidden] = [!clickable, clickable || hasDepth !== false];
  view.layers.corners.replaceChildren(
    ...(corners.length ? [svg(corners.length < 4 ? "polyline" : "polygon", { points: corners.join(" ") })] : []),
    ...corners.flatMap(([cx, cy], index) => [
      svg("circle", { cx, cy, r: DOT_PX * pixel }),
      svg("text", { transform: `translate(${cx} ${cy - 2 * DOT_PX * pixel}) scale(${pixel})`, "font-size": 14 }, String(index + 1)),
    ]));
}

onSubmit($("rectangle"), () => attempt(async () => {
  const size = [$("rectangle-width").valueAsNumber, $("rectangle-height").valueAsNumber];
  if (corners.length < 4) throw new Error(`Four corners are needed, and ${corners.length} ${corners.length === 1 ? "is" : "are"} clicked.`);
  toast(await call("set_rectangle", { source, corners: corners.flat(), size, walls: $("rectangle-walls").checked }));
  close();
}, $("rectangle-reply")));
$("rectangle-clear").onclick = () => attempt(() => call("set_rectangle", { source, corners: [], size: [], walls: false }), $("rectangle-reply"));
$("rectangle-again").onclick = () => ((corners = []), redraw());
$("rectangle-cancel").onclick = close;
