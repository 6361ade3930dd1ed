// Lists the lessons and edits, whether made by an operator or by the robot alone, each with an Undo button.

import { $, attempt, button, html, list, toast } from "./dom.js";
import { call, followKnowledge, refresh } from "./robot.js";

// The number of entries under "Just learnt", which are all that Ctrl+Z can undo. More would crowd the questions.
const RECENT = 4;
let entries = [];

export const lesson = (number) => entries.find((entry) => entry.number === number);

/** Makes the call `name`, which edits the knowledge, and shows the reply as a toast. */
export const edit = (name, values) => attempt(async () => {
  toast(await call(name, values));
  await refresh();
});

/**
 * Undoes the newest recent entry that still stands. It goes by number, so that it undoes an entry on this screen even
 * if another console has just taught something.
 */
export function undoLast() {
  const last = entries.slice(0, RECENT).find((entry) => entry.stands);
  if (last) edit("undo", { number: last.number });
}

function row(entry) {
  if (!entry) return html("li", { class: "quiet" }, "Nothing has been taught yet.");
  const { number, summary, text, stands } = entry;
  return html("li", {},
    html("span", { class: `grow ${stands ? "" : "undone"}` }, `${number}. ${summary}`, text && html("small", {}, `“${text}”`)),
    stands ? button("Undo", () => edit("undo", { number }), { "aria-label": `Undo ${number}` }) : html("span", { class: "quiet" }, "taken back"));
}

followKnowledge(() => true, async () => {
  entries = (await call("lessons")).reverse();
  list($("recent"), entries.length ? entries.slice(0, RECENT) : [null], row);
  list($("history"), entries.length ? entries : [null], row);
});
