// Shows the robot's questions one at a time, and sends the operator's answers.

import { $, attempt, button, counted, html, list, onSubmit, once, percent, reveal, say, startsTyping, toast } from "./dom.js";
import { source } from "./cameras.js";
import { changeKnowledge } from "./lessons.js";
import { call, events, repeat, robot } from "./robot.js";
import { find } from "./scene-tree.js";

// The gap in a suggestion that the operator must fill in. It must equal `BLANK` in learning/questions/question.py.
const BLANK = "...";
// Suggestions are ignored for this long after a new question appears, so that a double click or repeated key press does
// not answer the next question too.
const SETTLE_MS = 400;
// A digit chooses its suggestion if no other key follows within this time. Otherwise it starts a name, as in "3d printer".
const DIGIT_MS = 1000;
const skipped = new Set();
// What had been typed for the questions that an undo pushed aside, by their ids.
const drafts = new Map();
let current = null, pictureId = null, shownAt = 0, inView = false, busy = false;
// The number of undos under way. Keys pressed during an answer or an undo are kept for the question that is shown next.
let undoing = 0;
const typedAhead = [];

const isOpen = () => robot.questions.some((question) => question.id === current?.id);
const suggestions = () => current.suggestions.filter((suggestion) => suggestion.remedy !== "ignore");

/** Shows the question with this id if it is waiting, and otherwise the first that is. */
function show(id = current?.id) {
  const waiting = robot.questions.filter((question) => !skipped.has(question.id));
  // While an answer is being typed its question stays, even if another console has settled it.
  const next = waiting.find((question) => question.id === id) ?? (current && $("answer").value ? current : waiting[0] ?? null);
  const changed = next?.id !== current?.id;
  current = next;
  if (changed) {
    shownAt = performance.now();
    $("question-picture").hidden = true;
    pictureId = null;
    $("answer").value = drafts.get(current?.id) ?? "";
    drafts.delete(current?.id);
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
      button([html("kbd", {}, key), html("span", { class: "grow" }, text.replace(BLANK, "…")), chance && html("span", { class: "quiet" }, chance)], once(() => suggest(text))));
    showNote();
  }
  if (changed) events.dispatchEvent(new Event("question"));
}

function showNote() {
  const elsewhere = source() && current.source !== source() ? `The camera ${current.source} saw this.` : "This is not in this view now, and can still be answered.";
  const where = current.imagined ? "It has only imagined this." : inView ? "" : elsewhere;
  $("question").classList.toggle("in-view", inView);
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
  const question = current.id, typing = document.activeElement === $("answer");
  busy = true;
  $("answer").blur();
  const learnt = await attempt(() => changeKnowledge(async () => {
    toast((await call("answer", { question, text })).message);
    $("answer").value = "";
  }), $("question-reply"));
  busy = false;
  if (undoing) return;
  if (learnt) return useTypedAhead();
  typedAhead.length = 0;
  if (typing) $("answer").focus();
  reveal($("question-reply"));
}

/** Types the keys that were kept into the answer field, up to any Enter. Returns whether there was text and an Enter. */
function useTypedAhead() {
  const keys = typedAhead.splice(0), end = keys.indexOf("Enter"), field = $("answer");
  if (!current || !keys.length) return false;
  for (const key of end < 0 ? keys : keys.slice(0, end)) field.value = key === "Backspace" ? field.value.slice(0, -1) : field.value + key;
  field.focus();
  return end > 0;
}

/** Returns the suggestion that a text chooses by its number, if any. */
const numbered = (text) => /^\d$/.test(text.trim()) && suggestions()[text - 1]?.text;

/** Sends what is in the answer field, or else uses the suggestion with that number. */
async function submit() {
  const text = $("answer").value;
  await (numbered(text) ? suggest(numbered(text)) : answer(text));
}

/** Puts aside the answer that is being typed, since an undo may bring another question back. */
function beforeUndo() {
  undoing += 1;
  if (current && !busy && $("answer").value) drafts.set(current.id, $("answer").value);
  if (!busy) $("answer").value = "";
  $("question").inert = true;
}

/** Shows the question that an undo brought back, and gives it the keys that were pressed meanwhile. */
function afterUndo({ detail: [reopened] }) {
  skipped.delete(reopened);
  show(reopened);
  if ((undoing -= 1)) return;
  $("question").inert = false;
  $("answer").value ||= drafts.get(current?.id) ?? "";
  drafts.delete(current?.id);
  if (reopened && !$("live").hidden) reveal($("questions"));
  // Only here is it known which question the keys were meant for, so only here does their Enter count.
  if (useTypedAhead() && current.id === reopened) submit();
}

function skip() {
  if (isOpen()) skipped.add(current.id);
  $("answer").value = "";
  show();
}

/**
 * Handles a key pressed outside any field. Any character starts an answer, since people begin typing without clicking
 * first.
 */
export function onKey(event) {
  const { key } = event;
  if ((busy || undoing) && ([...key].length === 1 || ["Backspace", "Enter"].includes(key))) typedAhead.push(key);
  else if (!current || busy || undoing) return;
  else if (key === "ArrowRight") skip();
  else if (key === "Delete") suggest("ignore this");
  else {
    const { id } = current, suggestion = !$("answer").value && numbered(key);
    if (suggestion) setTimeout(() => current?.id === id && $("answer").value === key && suggest(suggestion), DIGIT_MS);
    return startsTyping(event) && $("answer").focus();
  }
  event.preventDefault();
}

onSubmit($("question"), submit);
$("skip").onclick = once(skip);
$("ignore").onclick = once(() => suggest("ignore this"));
$("unskip").onclick = () => (skipped.clear(), show());
events.addEventListener("status", () => show());
events.addEventListener("undoing", beforeUndo);
events.addEventListener("undone", afterUndo);

repeat(() => current && pictureId !== current.id && !$("live").hidden, 0, async () => {
  const { id } = current, src = await call("picture", { question: id });
  if (id !== current?.id) return;
  pictureId = id;
  Object.assign($("question-picture"), { src, hidden: false });
});
