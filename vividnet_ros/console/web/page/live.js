// The live view: the two pictures, choosing objects in them, and teaching unasked.

import * as corners from "./corners.js";
import { $, attempt, button, counted, list, onSubmit, press, pressed, say, svg, toast } from "./dom.js";
import { inspect } from "./inspector.js";
import { undoLast } from "./lessons.js";
import * as questions from "./questions.js";
import { call, news, refresh, repeat, sleep } from "./robot.js";
import { Stage, leaves, rootOf, title } from "./stage.js";

const PATHS_PAUSE_MS = 150;
const stages = [new Stage($("camera")), new Stage($("mind"), { names: "taught" })];
const shown = () => !$("live").hidden;
const teaching = () => pressed($("teach"));
const held = () => teaching() || pressed($("pause"));
let frame = null, future = null, futureOf = null, inspected = null, fault = "";
const chosen = new Set();

function draw() {
  if (!frame || !shown()) return;
  const { scene, picture } = frame, { objects, truncated } = scene.observation;
  const marks = teaching() ? { chosen: [...chosen] } : { asked: questions.locate(scene), chosen: [inspected] };
  stages.forEach((stage, place) => {
    stage.show(scene, { picture: place ? "" : picture, marks });
    stage.showFuture(future);
  });
  if (corners.choosing()) corners.show(stages[0]);
  else stages[0].layers.corners.replaceChildren();
  const ordered = [...objects].sort((a, b) => !a.parts.length - !b.parts.length || a.track - b.track);
  list($("objects"), ordered, (item) => button(title(item), () => pick(item.track), { title: `Track ${item.track}` }), (item) => `${item.track} ${item.symbol}`)
    .forEach((chip, place) => press(chip, marks.chosen.includes(ordered[place].track)));
  const legend = future ? "Dashes: the next 2 s. Rings: where it will be, 9 times in 10. ✕: a contact." : pressed($("show-paths")) ? "Predicting…" : counted(objects.length, "object");
  say($("live-note"), fault || (truncated ? "This frame holds more than perception takes." : legend));
  say($("chosen"), chosen.size ? `${counted(chosen.size, "part")} chosen. Say what this is.` : "Click its parts, or drag a box round them.");
  inspect(scene, inspected, look);
}

/** A camera stays on offer once it has been heard. */
function offer(cameras) {
  const known = [...$("source").options].map((option) => option.value);
  $("source").append(...cameras.filter((name) => !known.includes(name)).map((name) => new Option(name, name)));
  $("source").hidden = $("source").length < 2;
}

function look(track) {
  inspected = track;
  draw();
}

function pick(track) {
  if (!teaching()) return look(track === inspected ? null : track);
  if (track && !chosen.delete(track)) chosen.add(track);
  draw();
}

function teach(on) {
  if (on && !frame) return toast("There is no picture to teach from yet.", true);
  if (on) corners.close();
  press($("teach"), on);
  chosen.clear();
  [$("lesson").hidden, $("questions").hidden] = [!on, on];
  $("lesson").reset();
  say($("lesson-reply"), "");
  for (const { element } of stages) element.classList.toggle("draggable", on);
  if (on) $("lesson-text").focus({ preventScroll: true });
  draw();
}

for (const stage of stages) {
  stage.onPointer((track, touched) => {
    if (corners.choosing()) return stage === stages[0] && stage.scene.observation.unit === "px" && { click: corners.add };
    const root = rootOf(stage.scene, track)?.track ?? null;
    const box = (a, b) => ({ x: Math.min(a.x, b.x), y: Math.min(a.y, b.y), width: Math.abs(a.x - b.x), height: Math.abs(a.y - b.y) });
    const typeOn = () => teaching() && $("lesson-text").focus({ preventScroll: true });
    const click = () => (pick(root), typeOn());
    // A finger that moves is scrolling the page, until a lesson has begun.
    if (touched && !teaching()) return { click };
    return {
      click,
      drag(from, to) {
        if (!teaching()) teach(true);
        return [svg("rect", box(from, to))];
      },
      drop(from, to) {
        const { x, y, width, height } = box(from, to);
        const inside = (leaf) => x <= leaf.x && leaf.x <= x + width && y <= leaf.y && leaf.y <= y + height;
        for (const item of frame.scene.observation.objects) if (leaves([item]).every(inside)) chosen.add(item.track);
        draw();
        typeOn();
      },
    };
  });
}

onSubmit($("lesson"), () => attempt(async () => {
  const learnt = await call("teach", { observation: frame.scene.observation, tracks: [...chosen], text: $("lesson-text").value });
  toast(learnt.message);
  teach(false);
  await refresh();
}, $("lesson-reply")));
corners.attach(() => frame, () => (corners.choosing() && teaching() ? teach(false) : draw()));
$("teach").onclick = () => teach(!teaching());
$("lesson-cancel").onclick = () => teach(false);
$("pause").onclick = () => press($("pause"), !pressed($("pause")));
$("inspected-close").onclick = () => look(null);
$("show-paths").onclick = () => {
  press($("show-paths"), !pressed($("show-paths")));
  [future, futureOf, fault] = [null, null, ""];
  draw();
};

addEventListener("keydown", (event) => {
  if (!shown() || event.altKey || event.repeat) return;
  if (event.ctrlKey || event.metaKey) return event.key === "z" && !event.target.matches("input") && undoLast();
  if (corners.choosing()) return event.key === "Escape" && corners.close();
  if (event.key === "Escape") return teaching() ? teach(false) : event.target.matches("input") ? event.target.blur() : look(null);
  if (event.target.matches("input")) return;
  if (!teaching()) questions.onKey(event);
});
addEventListener("resize", draw);
news.addEventListener("question", draw);

repeat(() => shown() && !held(), 0, async () => {
  const next = await call("frame", { heard: frame?.heard ?? 0, source: $("source").value });
  if (!next) return;
  // The outlines must not run ahead of their picture.
  if (next.picture) await Object.assign(new Image(), { src: next.picture }).decode();
  if (held()) return;
  frame = next;
  offer(next.cameras);
  draw();
});

repeat(() => shown() && pressed($("show-paths")) && frame && futureOf !== frame, PATHS_PAUSE_MS, async () => {
  const from = frame, began = performance.now(), paths = await call("paths", { observation: held() ? from.scene.observation : {}, source: from.scene.observation.source });
  if (pressed($("show-paths"))) [future, futureOf, fault] = [paths, from, ""];
  draw();
  // Planners share the physics node, so a scene that is slow to predict is asked about less often.
  await sleep((performance.now() - began) / 2);
}, (error) => {
  [future, fault] = [null, pressed($("show-paths")) ? `No prediction: ${error.message}` : ""];
  draw();
});
