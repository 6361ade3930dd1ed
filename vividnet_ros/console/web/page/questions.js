// The robot's questions, one at a time.

import { $, attempt, button, counted, html, list, onSubmit, percent, say, toast } from "./dom.js";
import { call, news, refresh, repeat, robot } from "./robot.js";
import { find } from "./stage.js";

const BLANK = "...";
// A second click or key press that was meant for one question must not answer the next.
const SETTLE_MS = 400;
const skipped = new Set();
let current = null, pictured = null, since = 0, inView = false, busy = false;

const isOpen = () => robot.questions.some((own) => own.id === current?.id);
const offers = () => current.suggestions.filter((own) => own.remedy !== "ignore");

function show() {
  const waiting = robot.questions.filter((own) => !skipped.has(own.id));
  // What is being typed stays with its own question, even if another console has settled that.
  const next = waiting.find((own) => own.id === current?.id) ?? (current && $("answer").value ? current : waiting[0] ?? null);
  const changed = next?.id !== current?.id;
  current = next;
  if (changed) {
    since = performance.now();
    $("question-picture").hidden = true;
    pictured = null;
    say($("question-reply"), "");
  }
  const passed = robot.questions.length - waiting.length;
  $("questions").classList.toggle("asking", Boolean(current));
  [$("question").hidden, $("unskip").hidden] = [!current, Boolean(current) || !passed];
  say($("question-count"), current && waiting.length > 1 ? `${waiting.length - 1} more waiting` : "");
  say($("no-question"), current ? "" : passed ? `${counted(passed, "question")} skipped.` : "Nothing to ask. It will when it sees something that it has no name for.");
  if (current) {
    say($("question-text"), current.text);
    const ranked = offers().length > 1;
    list($("suggestions"), offers().map((own, place) => [place + 1, own.text, ranked && percent(own.probability)]), ([key, text, chance]) =>
      button([html("kbd", {}, key), html("span", { class: "grow" }, text.replace(BLANK, "…")), chance && html("span", { class: "quiet" }, chance)], () => suggest(text)));
    note();
  }
  if (changed) news.dispatchEvent(new Event("question"));
}

function note() {
  const where = current.imagined ? "It has only imagined this." : inView ? "" : "This is not in this view now, and can still be answered.";
  say($("question-note"), isOpen() ? where : "This has been settled elsewhere. Skip goes on.");
}

/** The tracks to light up in this scene. */
export function locate(scene) {
  if (!current) return [];
  const tracks = current.imagined ? [] : current.tracks.filter((track) => find(scene, track));
  inView = tracks.length > 0;
  note();
  return tracks;
}

function suggest(text) {
  if (!text.includes(BLANK)) return performance.now() > since + SETTLE_MS && answer(text);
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

/** A key outside any field. A letter is never a command, since people start typing without a click. */
export function onKey(event) {
  if (!current) return;
  const offer = /^\d$/.test(event.key) && offers()[event.key - 1];
  if (offer) suggest(offer.text);
  else if (event.key === "ArrowRight") skip();
  else if (event.key === "Delete") suggest("ignore this");
  else return /^(\p{L}|Dead|Process)$/u.test(event.key) && $("answer").focus();
  event.preventDefault();
}

onSubmit($("question"), () => answer($("answer").value));
$("skip").onclick = skip;
$("ignore").onclick = () => suggest("ignore this");
$("unskip").onclick = () => (skipped.clear(), show());
news.addEventListener("status", show);

repeat(() => current && pictured !== current.id && !$("live").hidden, 0, async () => {
  const { id } = current, src = await call("picture", { question: id });
  if (id !== current?.id) return;
  pictured = id;
  Object.assign($("question-picture"), { src, hidden: false });
});
