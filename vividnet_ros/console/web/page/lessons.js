// What has been learnt, by any operator or by the robot alone, with undo.

import { $, attempt, button, html, list, toast } from "./dom.js";
import { call, followKnowledge, refresh } from "./robot.js";

const RECENT = 4;
let entries = [];

export const lesson = (number) => entries.find((entry) => entry.number === number);

/** Makes a change to the knowledge, and says what came of it. */
export const edit = (name, values) => attempt(async () => {
  toast(await call(name, values));
  await refresh();
});

/** By number, so that it is one on the screen even if another console has just taught. */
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
