// The live view: the camera's picture beside the robot's drawing, where the operator inspects objects and teaches.

import { source } from "./cameras.js";
import * as corners from "./corners.js";
import { $, attempt, button, counted, list, onSubmit, press, pressed, reveal, say, startsTyping, svg, toast } from "./dom.js";
import { inspect, revealInspector } from "./inspector.js";
import { changeKnowledge, undoLast } from "./lessons.js";
import * as questions from "./questions.js";
import { call, events, followKnowledge, repeat, sleep } from "./robot.js";
import { nameOf, rootOf, title } from "./scene-tree.js";
import { SceneView } from "./scene-view.js";

// The minimum pause between requests for predicted paths, which leaves the physics node time for planners.
const PATHS_PAUSE_MS = 150;
const TEXT_FIELD = "input:not([type=checkbox])";
const views = [new SceneView($("camera"), { solids: "edges" }), new SceneView($("mind"), { names: "taught" })];
const shown = () => !$("live").hidden;
const teaching = () => pressed($("teach"));
/** Returns whether the picture is frozen, which it is during a lesson and while "Hold picture" is pressed. */
const held = () => teaching() || pressed($("pause"));
// `future` holds the predicted paths, and `futureFrame` the frame that they were requested for.
let frame = null, future = null, futureFrame = null, inspected = null, fault = "";
// The tracks that are selected for the lesson.
const chosen = new Set();
// Settles once the objects in the last dragged box have been selected.
let boxing = Promise.resolve();

function draw() {
  if (!frame || !shown()) return;
  const { scene, picture } = frame, { objects, truncated } = scene.observation;
  const marks = teaching() ? { chosen: [...chosen] } : { asked: questions.locate(scene), chosen: [inspected] };
  views.forEach((view, index) => {
    view.show(scene, { picture: index ? "" : picture, marks });
    view.showFuture(future);
  });
  if (corners.choosing()) corners.show(views[0]);
  else views[0].layers.corners.replaceChildren();
  const ordered = [...objects].sort((a, b) => !a.parts.length - !b.parts.length || a.track - b.track);
  list($("objects"), ordered, (item) => button(title(item), () => pick(item.track), { title: `Track ${item.track}` }), (item) => `${item.track} ${nameOf(item)}`)
    .forEach((chip, index) => press(chip, marks.chosen.includes(ordered[index].track)));
  const legend = future ? "Dashes: the next 2 s. Rings: where it will be, 9 times in 10. ✕: a contact." : pressed($("show-paths")) ? "Predicting…" : counted(objects.length, "object");
  say($("live-note"), fault || (truncated ? "This frame holds more than perception takes." : legend));
  say($("chosen"), chosen.size ? `${counted(chosen.size, "part")} chosen. Say what this is.` : "Click its parts, or drag a box round them.");
  inspect(scene, inspected, setInspected);
}

function setInspected(track) {
  inspected = track;
  draw();
  if (track) revealInspector();
}

/** Handles a click on a track: toggles its selection during a lesson, and otherwise toggles its inspection. */
function pick(track) {
  if (!teaching()) return setInspected(track === inspected ? null : track);
  if (track && !chosen.delete(track)) chosen.add(track);
  draw();
}

/** Opens or closes the "Teach something" form. */
function teach(on) {
  if (on && !frame) return toast("There is no picture to teach from yet.", true);
  if (on) corners.close();
  press($("teach"), on);
  chosen.clear();
  [$("lesson").hidden, $("questions").hidden] = [!on, on];
  $("lesson").reset();
  say($("lesson-reply"), "");
  draw();
  focusLessonText();
}

/** Puts the cursor in the lesson's field, except on a touch screen, whose keyboard would cover the picture. */
const focusLessonText = () => teaching() && !matchMedia("(pointer: coarse)").matches && $("lesson-text").focus({ preventScroll: true });

/** Selects the objects in a dragged box. A lesson that the box `began` ends again if the box is empty. */
async function selectBox(from, to, began) {
  const tracks = await call("boxed", { observation: frame.scene.observation, box: [from.x, from.y, to.x, to.y] });
  if (!teaching()) return;
  for (const track of tracks) chosen.add(track);
  if (!tracks.length) toast("There is no object in that box.", true);
  if (began && !chosen.size && !$("lesson-text").value) return teach(false);
  draw();
  reveal($("lesson"));
}

for (const view of views) {
  view.onPointer((track, touched) => {
    if (corners.choosing()) return view === views[0] && view.scene.observation.unit === "px" && { click: corners.add };
    const root = rootOf(view.scene, track)?.track ?? null;
    const click = () => (pick(root), focusLessonText()), began = !teaching();
    // A finger drags a box only on the camera's picture during a lesson, and otherwise scrolls the page.
    if (touched && (began || view !== views[0])) return { click };
    // Dragging the robot's drawing of solids turns it.
    if (view.orbit && view.scene.space) return { click };
    return {
      click,
      drag(a, b) {
        if (!teaching()) teach(true);
        return [svg("rect", { x: Math.min(a.x, b.x), y: Math.min(a.y, b.y), width: Math.abs(a.x - b.x), height: Math.abs(a.y - b.y) })];
      },
      drop(from, to) {
        boxing = attempt(() => selectBox(from, to, began));
        focusLessonText();
      },
    };
  });
}

onSubmit($("lesson"), () => attempt(() => changeKnowledge(async () => {
  await boxing;
  toast((await call("teach", { observation: frame.scene.observation, tracks: [...chosen], text: $("lesson-text").value })).message);
  teach(false);
  $("lesson-text").blur();
}), $("lesson-reply")));
corners.attach(() => frame, () => (corners.choosing() && teaching() ? teach(false) : draw()));
$("teach").onclick = () => (teach(!teaching()), teaching() && reveal($("lesson")));
$("lesson-cancel").onclick = () => teach(false);
$("pause").onclick = () => press($("pause"), !pressed($("pause")));
$("inspected-close").onclick = () => setInspected(null);
$("show-paths").onclick = () => {
  press($("show-paths"), !pressed($("show-paths")));
  [future, futureFrame, fault] = [null, null, ""];
  draw();
};

/** Returns whether the key is Z without Shift, also with Caps Lock or on a keyboard that has no Latin letters. */
const isZ = ({ key, code, shiftKey }) => !shiftKey && (/^[ -~]$/.test(key) ? key.toLowerCase() === "z" : code === "KeyZ");

addEventListener("keydown", (event) => {
  if (!shown() || event.altKey || event.repeat) return;
  if (event.ctrlKey || event.metaKey) return isZ(event) && !(event.target.matches(TEXT_FIELD) && event.target.value) && (event.preventDefault(), undoLast());
  if (corners.choosing()) return event.key === "Escape" && corners.close();
  if (event.key === "Escape") return teaching() ? teach(false) : event.target.matches("input") ? event.target.blur() : setInspected(null);
  if (event.target.matches(`${TEXT_FIELD}, select`) && !event.target.closest("[inert]")) return;
  if (!teaching()) questions.onKey(event);
  else if (startsTyping(event)) $("lesson-text").focus();
});
addEventListener("resize", draw);
events.addEventListener("question", draw);
events.addEventListener("camera", () => {
  [future, inspected] = [null, null];
  if (frame) frame.heard = 0;
  press($("pause"), false);
  corners.close();
  teach(false);
});

repeat(() => shown() && !held(), 0, async () => {
  const asked = source(), next = await call("frame", { heard: frame?.heard ?? 0, source: asked });
  if (!next) return;
  // Decode the picture first, so that the outlines do not appear before it.
  if (next.picture) await Object.assign(new Image(), { src: next.picture }).decode();
  if (held() || asked !== source()) return;
  frame = next;
  draw();
});

// Perception never reads a held picture again, so the server gives it the new names.
followKnowledge(() => shown() && held() && frame, async () => {
  const from = frame, scene = await call("reread", { observation: from.scene.observation });
  if (frame === from) frame = { ...from, scene };
  draw();
});

repeat(() => shown() && pressed($("show-paths")) && frame && futureFrame !== frame, PATHS_PAUSE_MS, async () => {
  const from = frame, began = performance.now(), paths = await call("paths", { observation: held() ? from.scene.observation : {}, source: from.scene.observation.source });
  if (pressed($("show-paths"))) [future, futureFrame, fault] = [paths, from, ""];
  draw();
  // Planners share the physics node, so a scene that is slow to predict is asked about less often.
  await sleep((performance.now() - began) / 2);
}, (error) => {
  [future, fault] = [null, pressed($("show-paths")) ? `No prediction: ${error.message}` : ""];
  draw();
});
