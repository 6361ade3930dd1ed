// The memory view: a scrubber over the main time-line.

import { $, attempt, clock, press, pressed, say } from "./dom.js";
import { showForks } from "./forks.js";
import { call, newestOnly, news, repeat, robot, sleep } from "./robot.js";
import * as whatIf from "./what-if.js";

const NEWEST = Number.MAX_SAFE_INTEGER;
const FOLLOW_PAUSE_MS = 150, STRETCH_PAUSE_MS = 700;
const PLAY_STEP = 2, LONGEST_GAP_S = 0.5;
const SHORTEST = 100, ZOOM = 4;
const shown = () => !$("memory").hidden;
// `around` is the id that the stretch is centred on, or 0 while it follows the newest.
let length = 2000, around = 0, moment = null, stretch = null, scrubbing = false, lost = false;
// Counts the operator's choices, so that a reply to an earlier one is dropped.
let turn = 0;

function mode(name) {
  turn += 1;
  for (const id of ["now", "play"]) press($(id), id === name);
  if (name === "now") around = 0;
  else around ||= stretch ? Math.round(stretch.ends[1].id - length / 2) || 1 : 0;
}

const caption = () => say($("moment"), `${clock(moment.time)} · observation @${moment.id}`);

async function recall(number, backwards) {
  const asked = turn, scene = await call("recall", { number, backwards });
  if (asked !== turn) return;
  moment = scene.observation;
  whatIf.remember(scene);
  caption();
  if (!scrubbing) $("scrubber").value = moment.id;
  if (around && stretch && (moment.id < stretch.ends[0].id || moment.id > stretch.ends[1].id)) around = moment.id;
}

const seek = newestOnly((number, backwards) => attempt(() => recall(number, backwards)));
const go = (number, backwards = false) => (mode(null), seek(number, backwards));

/** After a fault this may be another memory, in which the same id is another moment. */
async function regain() {
  const found = stretch && moment && (await call("recall", { number: moment.id, backwards: false }));
  lost = false;
  if (found && found.observation.stamp_ns === moment.stamp_ns) caption();
  else mode("now");
}

const survey = newestOnly(async () => {
  stretch = await call("stretch", { length, around });
  if (lost) await regain();
  if (!stretch) return showForks(null);
  const [first, last] = stretch.ends;
  if (!scrubbing) Object.assign($("scrubber"), { min: first.id, max: last.id, value: moment?.id ?? last.id });
  say($("first-time"), clock(first.time));
  say($("last-time"), clock(last.time));
  [$("wider").disabled, $("closer").disabled] = [stretch.whole, length <= SHORTEST];
  showForks(stretch, go, () => attempt(survey));
});

function zoom(factor) {
  const span = stretch ? Math.min(length, stretch.ends[1].id - stretch.ends[0].id) : length;
  length = Math.max(Math.round((factor < 1 ? span : length) * factor), SHORTEST);
  if (!pressed($("now")) && moment) around = moment.id;
  attempt(survey);
}

$("scrubber").addEventListener("pointerdown", () => (scrubbing = true));
for (const name of ["pointerup", "pointercancel"]) addEventListener(name, () => (scrubbing = false));
$("scrubber").oninput = () => go($("scrubber").valueAsNumber, $("scrubber").valueAsNumber < moment?.id);
$("earlier").onclick = () => moment && go(moment.id - 1, true);
$("later").onclick = () => moment && go(moment.id + 1);
$("play").onclick = () => mode(pressed($("play")) ? null : "play");
$("now").onclick = () => mode(pressed($("now")) ? null : "now");
$("wider").onclick = () => zoom(ZOOM);
$("closer").onclick = () => zoom(1 / ZOOM);
whatIf.connect({
  async go(number) {
    mode(null);
    await recall(number, false);
  },
  following: () => pressed($("now")),
  // The stretch keeps following, so that a prediction's merge or surprise comes into view.
  hold() {
    turn += 1;
    for (const id of ["now", "play"]) press($(id), false);
  },
});

function fault(error) {
  lost = true;
  say($("moment"), error.message);
}

news.addEventListener("status", () => (lost ||= robot.link !== "up" || robot.missing.includes("memory")));
repeat(() => shown() && pressed($("now")), FOLLOW_PAUSE_MS, () => recall(NEWEST, true), fault);
repeat(shown, STRETCH_PAUSE_MS, survey, fault);
repeat(() => shown() && pressed($("play")) && moment, 0, async () => {
  const before = moment, began = performance.now();
  await recall(moment.id + PLAY_STEP, false);
  if (moment.id === before.id && pressed($("play"))) mode("now");
  await sleep(1000 * Math.min(moment.time - before.time, LONGEST_GAP_S) - (performance.now() - began));
}, fault);
