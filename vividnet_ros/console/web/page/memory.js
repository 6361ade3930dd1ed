// The memory view, whose scrubber moves through the remembered main time-line.

import { source } from "./cameras.js";
import { $, attempt, clock, press, pressed, say } from "./dom.js";
import { showForks } from "./forks.js";
import { MAX_GAP_S, call, newestOnly, events, followKnowledge, repeat, robot, sleep } from "./robot.js";
import * as whatIf from "./what-if.js";

// An id above every real one. Recalling backwards from it gives the newest observation.
const NEWEST = Number.MAX_SAFE_INTEGER;
// The pause between requests for the newest scene while "Now" is pressed. Each is a replay that memory must run.
const FOLLOW_PAUSE_MS = 150;
// The pause between requests for the stretch and its forks. It is longer, since these cost more and change less.
const STRETCH_PAUSE_MS = 700;
// Playback advances by this many observation ids for each request. Skipping frames helps it keep up with real time.
const PLAY_STEP = 2;
// The shortest stretch, in observation ids. At this zoom the scrubber already reaches every frame.
const MIN_LENGTH = 100;
// The factor by which a zoom button changes the stretch's length, so that a few clicks span a long history.
const ZOOM = 4;
const shown = () => !$("memory").hidden;
// The stretch is the part of the time-line that the scrubber covers. It is `length` ids long, and centred on the id
// `around`, or ends at the present if that is 0. `moment` is the observation on show.
let length = 2000, around = 0, moment = null, stretch = null, scrubbing = false, faulted = false;
// Increases with each of the operator's choices, so that a late reply to an earlier choice can be dropped.
let generation = 0;

/** Sets the mode: "now" follows the newest scene, "play" plays forwards, and null stays on one moment. */
function setMode(name) {
  generation += 1;
  for (const id of ["now", "play"]) press($(id), id === name);
  if (name === "now") around = 0;
}

/** Shows the time of the moment on show, or else that of an imagined scene that is shown in its place. */
const caption = (scene = moment) => scene && say($("moment"), `${clock(scene.time)} · ${scene.kind === "perceived" ? "observation" : scene.kind} @${scene.id}`);

/** Shows a remembered scene, with the tracks `chosen` highlighted. */
function showMoment(scene, chosen) {
  moment = scene.observation;
  whatIf.remember(scene, chosen);
  if (scene.space) events.dispatchEvent(new Event("solids"));
  if (!scrubbing) $("scrubber").value = moment.id;
  if (around && stretch && (moment.id < stretch.ends[0].id || moment.id > stretch.ends[1].id)) around = moment.id;
}

/** Stops the scrubber on a remembered scene. */
export const stopAt = (scene, chosen) => (setMode(null), showMoment(scene, chosen));

/** Fetches and shows the observation with this id, or else the camera's next one in the given direction. */
async function recall(number, backwards, camera = source()) {
  const requestGeneration = generation, scene = await call("recall", { number, backwards, source: camera });
  if (requestGeneration === generation) showMoment(scene, []);
}

const seek = newestOnly((...where) => attempt(() => recall(...where)));
const go = (...where) => (setMode(null), seek(...where));

/**
 * Checks after a fault that the moment on show still exists, and otherwise goes to "now". The nodes may have restarted
 * on another state folder, where the same id is another moment.
 */
async function recover() {
  const found = stretch && moment && (await call("recall", { number: moment.id, backwards: false, source: "" }));
  faulted = false;
  if (found && found.observation.stamp_ns === moment.stamp_ns) caption();
  else setMode("now");
}

const loadStretch = newestOnly(async () => {
  const asked = around, reply = await call("stretch", { length, around, including: pressed($("now")) ? 0 : moment?.id ?? 0 });
  stretch = reply.stretch;
  if (faulted) await recover();
  showForks(reply, (number) => go(number, false, ""), () => attempt(loadStretch));
  if (!stretch) return;
  if (stretch.present && asked === around) around = 0;
  const [first, last] = stretch.ends;
  if (!scrubbing) Object.assign($("scrubber"), { min: first.id, max: last.id, value: moment?.id ?? last.id });
  say($("first-time"), clock(first.time));
  say($("last-time"), clock(last.time));
  [$("wider").disabled, $("closer").disabled] = [stretch.whole, last.id - first.id <= MIN_LENGTH];
});

function zoom(factor) {
  const span = stretch ? stretch.ends[1].id - stretch.ends[0].id : length;
  length = Math.max(Math.round((factor < 1 ? span : Math.max(span, length)) * factor), MIN_LENGTH);
  if (!pressed($("now")) && moment) around = moment.id;
  attempt(loadStretch);
}

$("scrubber").addEventListener("pointerdown", () => (scrubbing = true));
for (const name of ["pointerup", "pointercancel"]) addEventListener(name, () => (scrubbing = false));
$("scrubber").oninput = ({ target: { valueAsNumber: id, max } }) => (stretch?.present && id >= max ? setMode("now") : go(id, id < moment?.id));
$("earlier").onclick = () => moment && go(moment.id - 1, true);
$("later").onclick = () => moment && go(moment.id + 1);
$("play").onclick = () => setMode(pressed($("play")) ? null : "play");
$("now").onclick = () => setMode(pressed($("now")) ? null : "now");
$("wider").onclick = () => zoom(ZOOM);
$("closer").onclick = () => zoom(1 / ZOOM);
whatIf.connect({
  async go(number) {
    setMode(null);
    await recall(number, false, "");
  },
  caption,
  following: () => pressed($("now")),
  hold: () => setMode(null),
});

function onFault(error) {
  faulted = true;
  say($("moment"), error.message);
}

events.addEventListener("status", () => (faulted ||= robot.link !== "up" || robot.missing.includes("memory")));
events.addEventListener("camera", () => moment && !pressed($("now")) && go(moment.id, true));
// A scene that stands still shows a renaming too, unless that would discard a what-if.
followKnowledge(shown, async () => moment && !pressed($("now")) && !pressed($("play")) && whatIf.untouched() && recall(moment.id, false, ""));
repeat(() => shown() && pressed($("now")), FOLLOW_PAUSE_MS, () => recall(NEWEST, true), onFault);
repeat(shown, STRETCH_PAUSE_MS, loadStretch, onFault);
repeat(() => shown() && pressed($("play")) && moment, 0, async () => {
  const before = moment, began = performance.now();
  await recall(moment.id + PLAY_STEP, false);
  if (moment.id === before.id && pressed($("play"))) setMode("now");
  await sleep(1000 * Math.min(moment.time - before.time, MAX_GAP_S) - (performance.now() - began));
}, onFault);
