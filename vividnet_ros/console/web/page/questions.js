// Shows the robot's questions one at a time, and sends the operator's answers.

import { $, attempt, button, counted, html, list, onSubmit, percent, say, toast } from "./dom.js";
import { call, events, refresh, repeat, robot } from "./robot.js";
import { find } from "./scene-view.js";

// The gap in a suggestion that the operator must fill in. It must equal `BLANK` in learning/questions/question.py.
const BLANK = "...";
// Suggestions are ignored for this long after a new question appears, so that a double click or repeated key press does
// not answer the next question too.
const SETTLE_MS = 400;
const skipped = new Set();
let current = null, pictureId = null, shownAt = 0, inView = false, busy = false;

const isOpen = () => robot.questions.some((question) => question.id === current?.id);
const suggestions = () => current.suggestions.filter((suggestion) => suggestion.remedy !== "ignore");

/** Chooses the current question, and updates the panel. */
function show() {
  const waiting = robot.questions.filter((question) => !skipped.has(question.id));
  // While an answer is being typed its question stays, even if another console has settled it.
  const next = waiting.find((question) => question.id === current?.id) ?? (current && $("answer").value ? current : waiting[0] ?? null);
  const changed = next?.id !== current?.id;
  current = next;
  if (changed) {
    shownAt = performance.now();
    $("question-picture").hidden = true;
    pictureId = null;
    say($("question-reply"), "");
  }
  const skippedCount = robot.questions.length - waiting.length;
  $("questions").classList.toggle("asking", Boolean(current));
  [$("question").hidden, $("unskip").hidden] = [!current, Boolean(current) || !skippedCount];
  say($("question-count"), current && waiting.length > 1 ? `${waiting.length - 1} more waiting` : "");
  say($("no-question"), current ? "" : skippedCount ? `${counted(skippedCount, "question")} skipped.` : "Nothing to ask. It will when it sees something that it has no name for.");
  if (current) {
    say($("question-text"), current.text);
    const ranked = suggestions().length > 1;
    list($("suggestions"), suggestions().map((suggestion, index) => [index + 1, suggestion.text, ranked && percent(suggestion.probability)]), ([key, text, chance]) =>
      button([html("kbd", {}, key), html("span", { class: "grow" }, text.replace(BLANK, "…")), chance && html("span", { class: "quiet" }, chance)], () => suggest(text)));
    showNote();
  }
  if (changed) events.dispatchEvent(new Event("question"));
}

function showNote() {
  const where = current.imagined ? "It has only imagined this." : inView ? "" : "This is not in this view now, and can still be answered.";
  say($("question-note"), isOpen() ? where : "This has been settled elsewhere. Skip goes on.");
}

/** Returns the current question's tracks that are in this scene, and updates the note on whether it is in view. */
export function locate(scene) {
  if (!current) return [];
  const tracks = current.imagined ? [] : current.tracks.filter((track) => find(scene, track));
  inView = tracks.length > 0;
  showNote();
  return tracks;
}

/** Sends a suggestion as the answer. If it has a blank, it goes into the answer field for the operator to finish. */
function suggest(text) {
  if (!text.includes(BLANK)) return performance.now() > shownAt + SETTLE_MS && answer(text);
  $("answer").value = text.replace(BLANK, "");
  $("answer").focus();
}

async function answer(text) {
  if (busy) return;
  busy = true;
  await attempt(async () => {
    toast((await call("answer", { question: current.id, text })).message);
    $("answer").value = "";
    $("answer").blur();
    await refresh();
  }, $("question-reply"));
  busy = false;
}

function skip() {
  if (isOpen()) skipped.add(current.id);
  $("answer").value = "";
  show();
}

/**
 * Handles a key pressed outside any field. A letter is never a command: it starts an answer, since people begin typing
 * without clicking first.
 */
export function onKey(event) {
  if (!current) return;
  const suggestion = /^\d$/.test(event.key) && suggestions()[event.key - 1];
  if (suggestion) suggest(suggestion.text);
  else if (event.key === "ArrowRight") skip();
  else if (event.key === "Delete") suggest("ignore this");
  else return /^(\p{L}|Dead|Process)$/u.test(event.key) && $("answer").focus();
  event.preventDefault();
}

onSubmit($("question"), () => answer($("answer").value));
$("skip").onclick = skip;
$("ignore").onclick = () => suggest("ignore this");
$("unskip").onclick = () => (skipped.clear(), show());
events.addEventListener("status", show);

repeat(() => current && pictureId !== current.id && !$("live").hidden, 0, async () => {
  const { id } = current, src = await call("picture", { question: id });
  if (id !== current?.id) return;
  pictureId = id;
  Object.assign($("question-picture"), { src, hidden: false });
});
