// The memory view's picture. It shows a remembered scene, lets the operator move or push objects, and plays the
// predicted result.

import { source } from "./cameras.js";
import { $, attempt, counted, html, list, number, once, reveal, say, svg } from "./dom.js";
import { minus, plus } from "./geometry.js";
import { call } from "./robot.js";
import { find, nameOf, rootOf, title, walk } from "./scene-tree.js";
import { SceneView } from "./scene-view.js";

// A push adds the speed that would cover its arrow in this many seconds. A shorter time makes the same drag push
// harder.
const ARROW_S = 0.5;
// The seconds that playback rests on the last scene before it loops, so that the outcome can be seen.
const REST_S = 0.8;
// A finger can drag an object that is up to this share of the picture's width.
const MAX_TOUCHED_SHARE = 0.5;
const view = new SceneView($("past"));
// The operator's changes: for each track a {move, push}, both as [x, y].
const changes = new Map();
// `generation` increases with each of the operator's actions, so that a late reply to an earlier one can be dropped.
let scrubber, remembered = null, playing = null, generation = 0;

/** Receives the scrubber's controls from memory.js: `go`, `caption`, `following` and `hold`. */
export const connect = (controls) => (scrubber = controls);
export const shownTimeline = () => playing?.timeline;
/** Stops playing a time-line, if it is the one on show. */
export const stop = (timeline) => shownTimeline() === timeline && reset();
export const untouched = () => !playing && !changes.size;
const dragMode = () => $("what-if").elements.act.value;

/** Shows a remembered scene as the start for what-ifs, and discards the changes so far. */
export function remember(scene, chosen) {
  remembered = scene;
  reset(chosen);
  list($("target"), [...scene.observation.objects].sort((a, b) => a.track - b.track), (item) => html("option", { value: item.track }, title(item)), (item) => `${item.track} ${nameOf(item)}`);
}

/** Returns to the remembered scene, with the tracks `chosen` highlighted. */
function reset(chosen = []) {
  generation += 1;
  playing = null;
  changes.clear();
  describe();
  say($("imagined"), "");
  say($("where-answer"), "");
  scrubber.caption();
  if (remembered) view.show(remembered, { marks: { chosen } });
  view.showFuture(null);
}

/** Lists the operator's changes in words. */
function describe() {
  const lines = [...changes].flatMap(([track, acts]) => Object.entries(acts).map(([name, by]) => {
    const { unit } = remembered.observation, amount = by.map((value) => number(value)).join(", ");
    return `${title(find(remembered, track))}: ${name === "move" ? `moved by ${amount} ${unit}` : `pushed by ${amount} ${unit}/s`}`;
  }));
  list($("changes"), lines, (text) => html("li", {}, text));
}

/** Plays an imagined time-line in a loop, interpolating linearly between its steps. */
function play(film) {
  playing = film;
  const { times, poses, contact_count } = film.future, start = film.scene.observation.time, span = times.at(-1) - start, began = performance.now();
  // A time-line from the first release was stored without its contacts, so one that lists none may have had some.
  const contacts = contact_count || !film.stored ? `, with ${counted(contact_count, "contact")}` : "";
  say($("imagined"), `Imagined time-line ${film.timeline}: ${span ? `${number(span)} s${contacts}` : "one scene"}.`);
  scrubber.caption(film.scene.observation.id === null ? undefined : film.scene.observation);
  view.show(film.scene);
  view.showFuture(film.future, { ghosts: true });
  const step = () => {
    if (playing !== film || !span) return;
    const time = start + Math.min(((performance.now() - began) / 1000) % (span + REST_S), span);
    const next = Math.max(times.findIndex((stepTime) => stepTime >= time - 1e-4), 1), share = (time - times[next - 1]) / (times[next] - times[next - 1] || 1);
    const between = Object.entries(poses[next]).map(([track, pose]) => [track, pose.map((to, axis) => to + (1 - share) * ((poses[next - 1][track] ?? pose)[axis] - to))]);
    if (!$("memory").hidden) view.show(film.scene, { poses: Object.fromEntries(between) });
    requestAnimationFrame(step);
  };
  step();
}

/** Makes the call `name` ("imagine" or "timeline"), and plays the time-line that it returns. */
function load(name, values) {
  scrubber.hold();
  const requestGeneration = (generation += 1);
  say($("imagined"), "Imagining…");
  return attempt(async () => {
    try {
      const film = await call(name, values);
      if (requestGeneration === generation) play({ ...film, stored: name === "timeline" });
    } catch (error) {
      if (requestGeneration === generation) reset();
      throw error;
    }
  });
}

/** Plays a stored time-line. It first goes to `root`, where the fork starts, so that further what-ifs start there. */
export async function watch(timeline, root) {
  if (root) await attempt(() => scrubber.go(root));
  reset();
  reveal($("past"));
  await load("timeline", { number: timeline });
}

/** Predicts from the scene on show, with the operator's changes applied. */
function imagine() {
  const sets = [...changes].map(([track, { move, push }]) => {
    const { x, y, vx, vy } = find(remembered, track);
    return { track, values: { ...(move && { x: x + move[0], y: y + move[1] }), ...(push && { vx: vx + push[0], vy: vy + push[1] }) } };
  });
  const origin = !remembered || (scrubber.following() && !sets.length) ? "latest" : `@${remembered.observation.id}`;
  return load("imagine", { origin, changes: sets, seconds: Number($("ahead").value), source: origin === "latest" ? source() : "" });
}

/** Records a move or a push of a track by [x, y], and predicts again. Moves add up, and a push replaces the last. */
function change(track, by) {
  const before = changes.get(track) ?? {}, [x, y] = (dragMode() === "move" && before.move) || [0, 0];
  changes.set(track, { ...before, [dragMode()]: [x + by[0], y + by[1]] });
  describe();
  return imagine();
}

/** Draws the remembered scene with the moves so far, and `track` moved further by `more`. Returns that track's pose. */
function showMoved(track, more) {
  const poses = remembered.observation.objects.flatMap((root) => {
    const [x, y] = changes.get(root.track)?.move ?? [0, 0], [dx, dy] = root.track === track ? more : [0, 0];
    return walk([root]).map((item) => [item.track, [item.x + x + dx, item.y + y + dy, item.angle]]);
  });
  view.show(remembered, { poses: Object.fromEntries(poses), marks: { chosen: [track] } });
  return Object.fromEntries(poses)[track];
}

view.onPointer((under, touched) => {
  const item = rootOf(remembered, under), { track, width, height } = item ?? {};
  // A finger on something as large as a table's rim or a belt is scrolling the page.
  if (!track || (touched && Math.max(width, height) > MAX_TOUCHED_SHARE * remembered.box[2])) return null;
  scrubber.hold();
  generation += 1;
  playing = null;
  view.showFuture(null);
  $("target").value = track;
  const start = showMoved(track, [0, 0]).slice(0, 2), { drawing } = view, by = (from, to) => minus(drawing.under(to, item), drawing.under(from, item));
  return {
    drag(from, to) {
      if (dragMode() === "move") return showMoved(track, by(from, to)), [];
      const [tail, tip] = [start, plus(start, by(from, to))].map((place) => drawing.drawn(place, item));
      if (!tail || !tip) return [];
      const [x, y] = tail, [dx, dy] = minus(tip, tail), head = (10 * view.pixel) / (Math.hypot(dx, dy) || 1);
      const barb = (way) => `M${x + dx} ${y + dy}l${head * (-dx + (way * dy) / 2)} ${head * (-dy - (way * dx) / 2)}`;
      return [svg("path", { d: `M${x} ${y}l${dx} ${dy}${barb(1)}${barb(-1)}` })];
    },
    drop: (from, to) => change(track, by(from, to).map((value) => (dragMode() === "move" ? value : value / ARROW_S))),
  };
});

$("what-if").onsubmit = (event) => {
  event.preventDefault();
  if ($("target").value) change(Number($("target").value), [$("by-x").valueAsNumber, $("by-y").valueAsNumber]);
};
$("predict").onclick = once(imagine);
$("reset").onclick = () => reset();
