// Setting metres: the operator clicks a rectangle's four corners, and types its size.

import { $, attempt, onSubmit, press, pressed, say, svg, toast } from "./dom.js";
import { call } from "./robot.js";

const DOT_PX = 5;
const NEXT = [
  "Click the first corner. It becomes the origin.",
  "Click the next corner along its edge. x runs to there.",
  "Click the corner opposite the first.",
  "Click the last corner. y runs to there.",
  "Type the size. A further click moves the nearest corner.",
];
let corners = [], source = "", redraw = () => {};

export const choosing = () => pressed($("metres"));

export function close() {
  press($("metres"), false);
  [$("rectangle").hidden, corners] = [true, []];
  redraw();
}

/** `frame` gives the one that is shown, and `draw` shows it again. */
export function attach(frame, draw) {
  redraw = draw;
  $("metres").onclick = () => {
    if (choosing()) return close();
    if (!frame()) return toast("There is no picture to click on yet.", true);
    press($("metres"), true);
    $("rectangle").hidden = false;
    say($("rectangle-reply"), "");
    draw();
  };
}

export function add({ x, y }) {
  const distances = corners.map((corner) => Math.hypot(corner[0] - x, corner[1] - y));
  corners[corners.length < 4 ? corners.length : distances.indexOf(Math.min(...distances))] = [x, y];
  if (corners.length === 4) $("rectangle-width").focus({ preventScroll: true });
  redraw();
}

/** Draws the corners on the camera's stage. A picture in metres is the view from above, which cannot be clicked on. */
export function show(stage) {
  const { unit } = stage.scene.observation, clickable = unit === "px", pixel = stage.pixel;
  source = stage.scene.observation.source;
  say($("rectangle-step"), clickable ? NEXT[corners.length] : "This camera is in metres already. Go back to pixels to click new corners.");
  [$("rectangle-fields").hidden, $("rectangle-clear").hidden] = [!clickable, clickable];
  stage.layers.corners.replaceChildren(
    ...(corners.length ? [svg(corners.length < 4 ? "polyline" : "polygon", { points: corners.join(" ") })] : []),
    ...corners.flatMap(([cx, cy], place) => [
      svg("circle", { cx, cy, r: DOT_PX * pixel }),
      svg("text", { transform: `translate(${cx} ${cy - 2 * DOT_PX * pixel}) scale(${pixel})`, "font-size": 14 }, String(place + 1)),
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
