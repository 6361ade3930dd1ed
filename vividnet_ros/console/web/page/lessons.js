// Lists the lessons and edits, whether made by an operator or by the robot alone, each with an Undo button.

import { $, attempt, button, html, list, once, toast } from "./dom.js";
import { call, events, followKnowledge, refresh } from "./robot.js";

// The number of entries under "Just learnt", which are all that Ctrl+Z can undo. More would crowd the questions.
const RECENT = 4;
let entries = [], queue = Promise.resolve();
// A function that takes back this page's newest change, if that was no lesson or edit and so has no entry.
let takeBack = null;
export const offerUndo = (act) => (takeBack = act);

export const lesson = (number) => entries.find((entry) => entry.number === number);

/**
 * Runs `act`, which changes the knowledge, after this page's earlier changes, and then brings the page up to date. So
 * an undo straight after an answer undoes that answer.
 */
export function changeKnowledge(act) {
  takeBack = null;
  const done = queue.then(act).finally(() => Promise.allSettled([refresh(), load()]));
  queue = done.catch(() => {});
  return done;
}

/** Undoes the entry that `choose` returns once it is this change's turn, if any. */
async function undo(choose) {
  let reopened = [];
  events.dispatchEvent(new Event("undoing"));
  await attempt(() => changeKnowledge(async () => {
    const entry = choose();
    if (!entry) return;
    const reply = await call("undo", { number: entry.number });
    toast(reply.message);
    reopened = reply.reopened;
  }));
  events.dispatchEvent(new CustomEvent("undone", { detail: reopened }));
}

/**
 * Undoes the newest recent entry that still stands. It goes by number, so that it undoes an entry on this screen even
 * if another console has just taught something.
 */
export function undoLast() {
  const act = takeBack;
  takeBack = null;
  return act ? attempt(act) : undo(() => entries.slice(0, RECENT).find((entry) => entry.stands));
}

function row(entry) {
  if (!entry) return html("li", { class: "quiet" }, "Nothing has been taught yet.");
  const { number, summary, text, stands } = entry;
  return html("li", {},
    html("span", { class: `grow ${stands ? "" : "undone"}` }, `${number}. ${summary}`, text && html("small", {}, `“${text}”`)),
    stands ? button("Undo", once(() => undo(() => entry)), { "aria-label": `Undo ${number}` }) : html("span", { class: "quiet" }, "taken back"));
}

async function load() {
  entries = (await call("lessons")).reverse();
  list($("recent"), entries.length ? entries.slice(0, RECENT) : [null], row);
  list($("history"), entries.length ? entries : [null], row);
}

followKnowledge(() => true, load);
