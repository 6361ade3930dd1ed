// The memory view's picture: a remembered scene, changes to it, and the future that follows.

import { $, attempt, counted, html, list, number, onSubmit, say, svg } from "./dom.js";
import { call } from "./robot.js";
import { Stage, find, rootOf, title, walk } from "./stage.js";

// A push adds the speed that would cover the arrow in this time.
const ARROW_S = 0.5;
const REST_S = 0.8;
const stage = new Stage($("past"));
stage.element.classList.add("draggable");
// Each track's {move, push}, as [x, y].
const changes = new Map();
let scrubber, remembered = null, playing = null, turn = 0;

export const connect = (own) => (scrubber = own);
export const shownTimeline = () => playing?.timeline;
const act = () => $("what-if").elements.act.value;

export function remember(scene) {
  remembered = scene;
  reset();
  list($("target"), [...scene.observation.objects].sort((a, b) => a.track - b.track), (item) => html("option", { value: item.track }, title(item)), (item) => `${item.track} ${item.symbol}`);
}

function reset() {
  turn += 1;
  playing = null;
  changes.clear();
  describe();
  say($("imagined"), "");
  if (remembered) stage.show(remembered);
  stage.showFuture(null);
}

function describe() {
  const lines = [...changes].flatMap(([track, acts]) => Object.entries(acts).map(([name, by]) => {
    const { unit } = remembered.observation, amount = by.map((value) => number(value)).join(", ");
    return `${title(find(remembered, track))}: ${name === "move" ? `moved by ${amount} ${unit}` : `pushed by ${amount} ${unit}/s`}`;
  }));
  list($("changes"), lines, (text) => html("li", {}, text));
}

/** Loops through an imagined time-line, gliding between its steps. */
function play(film) {
  playing = film;
  const { times, poses, contacts } = film.future, start = film.scene.observation.time, span = times.at(-1) - start, began = performance.now();
  say($("imagined"), `Imagined time-line ${film.timeline}: ${span ? `${number(span)} s, with ${counted(contacts.length, "contact")}` : "one scene"}.`);
  stage.show(film.scene);
  stage.showFuture(film.future, { ghosts: true });
  const step = () => {
    if (playing !== film || !span) return;
    const time = start + Math.min(((performance.now() - began) / 1000) % (span + REST_S), span);
    const next = Math.max(times.findIndex((own) => own >= time - 1e-4), 1), share = (time - times[next - 1]) / (times[next] - times[next - 1] || 1);
    const between = Object.entries(poses[next]).map(([track, pose]) => [track, pose.map((to, axis) => to + (1 - share) * ((poses[next - 1][track] ?? pose)[axis] - to))]);
    if (!$("memory").hidden) stage.show(film.scene, { poses: Object.fromEntries(between) });
    requestAnimationFrame(step);
  };
  step();
}

function load(name, values) {
  scrubber.hold();
  const asked = (turn += 1);
  say($("imagined"), "Imagining…");
  return attempt(async () => {
    try {
      const film = await call(name, values);
      if (asked === turn) play(film);
    } catch (error) {
      if (asked === turn) reset();
      throw error;
    }
  });
}

/** Goes to the perceived moment that it forks from, so that any further what-if starts there. */
export async function watch(timeline, root) {
  if (root) await attempt(() => scrubber.go(root));
  reset();
  load("timeline", { number: timeline });
}

function imagine() {
  const sets = [...changes].map(([track, { move, push }]) => {
    const { x, y, vx, vy } = find(remembered, track);
    return { track, values: { ...(move && { x: x + move[0], y: y + move[1] }), ...(push && { vx: vx + push[0], vy: vy + push[1] }) } };
  });
  const origin = !remembered || (scrubber.following() && !sets.length) ? "latest" : `@${remembered.observation.id}`;
  return load("imagine", { origin, changes: sets, seconds: Number($("ahead").value) });
}

function change(track, by) {
  const before = changes.get(track) ?? {}, [x, y] = (act() === "move" && before.move) || [0, 0];
  changes.set(track, { ...before, [act()]: [x + by[0], y + by[1]] });
  describe();
  return imagine();
}

/** The remembered scene with the moves so far, and one more. */
function showMoved(track, more) {
  const poses = remembered.observation.objects.flatMap((root) => {
    const [x, y] = changes.get(root.track)?.move ?? [0, 0], [dx, dy] = root.track === track ? more : [0, 0];
    return walk([root]).map((item) => [item.track, [item.x + x + dx, item.y + y + dy, item.angle]]);
  });
  stage.show(remembered, { poses: Object.fromEntries(poses), marks: { chosen: [track] } });
  return Object.fromEntries(poses)[track];
}

stage.onPointer((under) => {
  const track = rootOf(remembered, under)?.track;
  if (!track) return null;
  scrubber.hold();
  turn += 1;
  playing = null;
  stage.showFuture(null);
  $("target").value = track;
  const [x, y] = showMoved(track, [0, 0]), by = (from, to) => [to.x - from.x, to.y - from.y];
  return {
    drag(from, to) {
      const [dx, dy] = by(from, to), head = (10 * stage.pixel) / (Math.hypot(dx, dy) || 1);
      if (act() === "move") return showMoved(track, [dx, dy]), [];
      const barb = (way) => `M${x + dx} ${y + dy}l${head * (-dx + (way * dy) / 2)} ${head * (-dy - (way * dx) / 2)}`;
      return [svg("path", { d: `M${x} ${y}l${dx} ${dy}${barb(1)}${barb(-1)}` })];
    },
    drop: (from, to) => change(track, by(from, to).map((value) => (act() === "move" ? value : value / ARROW_S))),
  };
});

onSubmit($("what-if"), async () => $("target").value && change(Number($("target").value), [$("by-x").valueAsNumber, $("by-y").valueAsNumber]));
$("predict").onclick = imagine;
$("reset").onclick = reset;
