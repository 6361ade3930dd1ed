// The query view, which runs a typed or example query and shows its result as tables and frames.

import { unit } from "./cameras.js";
import { $, button, clock, counted, duration, html, number, press, pressed, reveal, say, svg } from "./dom.js";
import { EXAMPLES, SYNTAX } from "./query-help.js";
import { MAX_GAP_S, call, sleep } from "./robot.js";
import { handleOf, isLong } from "./scene-tree.js";
import { SceneView } from "./scene-view.js";

// The rows added to a table at a time. Building a very long table at once would freeze the page.
const ROWS_AT_ONCE = 200;
// The significant digits of a number in a table. More would mostly show noise.
const DIGITS = 4;
// A number in this range is taken for a camera's time in seconds since 1970, whatever its column is called.
const FIRST_STAMP_S = 1.5e9, LAST_STAMP_S = 2.5e9;
// Increases with each query, so that a late reply to an earlier one can be dropped.
let generation = 0;

/** Formats a value in the column `name`. Times are shown as times of day, and ages with their unit. */
function cell(value, name = "") {
  if (name.endsWith("stamp_ns") && value !== null) return clock(value / 1e9, 3);
  if (typeof value !== "number") return String(value);
  if (["track", "removed", "moves"].includes(name) && isLong(value)) return handleOf(value);
  if (name === "time" || (value > FIRST_STAMP_S && value < LAST_STAMP_S)) return clock(value, 3);
  return ["age", "expires_in"].includes(name) ? duration(value) : number(value, DIGITS);
}

function table(heading, rows) {
  if (!rows.length) return null;
  const names = [...new Set(rows.flatMap(Object.keys))], body = html("tbody");
  const add = () => {
    const next = rows.slice(body.rows.length, body.rows.length + ROWS_AT_ONCE);
    body.append(...next.map((row) => html("tr", {}, names.map((name) => html("td", { title: row[name] ?? undefined }, cell(row[name] ?? null, name))))));
    more.hidden = body.rows.length === rows.length;
  };
  const more = button("More rows", add);
  add();
  return html("div", {}, html("h3", {}, `${heading} (${rows.length})`),
    html("div", { class: "scroll", tabindex: 0 }, html("table", {}, html("thead", {}, html("tr", {}, names.map((name) => html("th", { scope: "col" }, name)))), body), more));
}

/** Builds a viewer with a slider and a Play button, for a result's rendered frames or else for drawings of its observations. */
function film({ scenes, frames, count }) {
  if (!scenes.length && !frames.length) return null;
  const picture = frames.length ? html("img", { alt: "The rendered frame" }) : svg("svg", { role: "img", "aria-label": "The observation" });
  const view = frames.length ? null : new SceneView(picture), caption = html("p", { class: "quiet" }), last = (frames.length || scenes.length) - 1;
  const show = (index) => {
    if (view) view.show(scenes[index]);
    else picture.src = frames[index];
    const { kind, id, time } = scenes[index]?.observation ?? {};
    say(caption, kind ? `${kind} · ${clock(time)} · @${id}` : "");
  };
  const slider = html("input", { type: "range", max: last, value: last, "aria-label": "The frame to show", oninput: () => (press(play, false), show(slider.valueAsNumber)) });
  const timeOf = (index) => scenes[index]?.observation.time ?? 0;
  let plays = 0;
  const play = button("Play", async () => {
    const thisPlay = (plays += 1), playing = () => pressed(play) && thisPlay === plays && play.isConnected;
    press(play, !pressed(play));
    for (let index = slider.valueAsNumber % last; index <= last && playing(); index += 1) {
      show((slider.value = index));
      if (index < last) await sleep(1000 * Math.min(Math.abs(timeOf(index + 1) - timeOf(index)), MAX_GAP_S));
    }
    if (playing()) press(play, false);
  }, { "aria-pressed": false });
  // Draw once the element is on the page, since the labels' size depends on its layout.
  requestAnimationFrame(() => show(last));
  return html("div", { class: "film" },
    html("h3", {}, `${frames.length ? "Rendered frames" : "Observations"} (${count > last + 1 ? `${last + 1} of ${count}` : last + 1})`), picture,
    last > 0 && html("div", { class: "row" }, play, slider), caption);
}

/** Builds the elements that show a query's result. The query's `text` is needed to ask for the next page. */
function result(found, text) {
  const key = (index) => found.groups[index].key.map((value) => cell(value)).join(", ");
  const parts = [
    film(found),
    found.photos.length > 0 && html("div", { class: "photos" }, html("h3", {}, `Photos (${found.photos.length})`),
      found.photos.map(({ track, last, picture }) => html("figure", {}, html("img", { src: picture, alt: `Track ${track}` }), html("figcaption", { class: "quiet" }, last ? "Last seen" : "First seen")))),
    table("Rows", found.rows),
    // Where each group is one row, its size would only contradict a count in that row.
    found.groups.length < found.rows.length && table("Groups", found.groups.map(({ indices }, index) => ({ key: key(index), rows: indices.length }))),
    table("Links", found.links.map((link) => ({ from: key(link.from), to: key(link.to), times: link.times }))),
    table("Contacts", found.contacts.map(({ tracks, time, x, y, speed }) => ({ time, tracks: tracks.map(handleOf).join(", "), x, y, speed }))),
  ].filter(Boolean);
  return [
    parts.length ? html("div", { class: "beside" }, parts) : html("p", { class: "quiet" }, "It ran, and there is nothing to list."),
    ...(found.next_page ? [html("div", {}, button(`Next page, after these ${counted(found.rows.length, "row")}`, () => run(text, found.next_page)))] : []),
  ];
}

/** Returns the cells that a character takes in a terminal, which is how the server places a caret. */
const cellsOf = (character) => (/\p{M}|\p{Cf}/u.test(character) ? 0 : /[\u1100-\u115f\u2e80-\ud7a3\uff01-\uff60]|\p{Emoji_Presentation}/u.test(character) ? 2 : 1);

/** Builds a refusal. A caret under the query cannot follow it when it wraps, so the word there is highlighted. */
function refusal(message) {
  const [, cause, line = "", indent = ""] = message.match(/^(.*\n)([^\n]*)\n( *)\^$/s) ?? [];
  let cells = 0;
  const before = [...line].filter((character) => (cells += cellsOf(character)) <= indent.length).join("");
  const [, word, after] = line.slice(before.length).match(/^(\S*)(.*)/);
  const parts = cause ? [cause, before, html("mark", {}, word || " "), after] : [message];
  return [html("h3", {}, "Refused"), html("pre", { class: "bad", role: "alert" }, parts)];
}

/** Runs a query, and shows its result under its own text, unless another query has been sent meanwhile. */
async function run(text, page = "") {
  const requestGeneration = (generation += 1), show = (...parts) => $("result").replaceChildren(html("code", { class: "quiet" }, text), ...parts);
  $("result").hidden = false;
  show(html("p", { class: "quiet" }, "Running…"));
  const build = await call("query", { text, page }).then((found) => () => result(found, text), (error) => () => refusal(error.message));
  if (requestGeneration !== generation) return;
  show(...build());
  // Where much of the result is in sight already, the query's field stays in sight too.
  if ($("result").getBoundingClientRect().top > innerHeight / 2) reveal($("result"));
}

/** Builds a button that puts a query in the field and runs it. `text` gives the query for a unit of length. */
const example = (label, text) => button(label, () => run(($("query-text").value = text(unit()))));

$("asking").onsubmit = (event) => (event.preventDefault(), run($("query-text").value));
$("query-text").onkeydown = (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  $("asking").requestSubmit();
};
$("examples").append(...Object.entries(EXAMPLES).map(([label, text]) => example(label, text)));
$("syntax").append(...SYNTAX.map(([heading, ...lines]) =>
  html("div", {}, html("h3", {}, heading), html("dl", {}, lines.flatMap(([code, meaning]) => [html("dt", {}, html("code", {}, code)), html("dd", { class: "quiet" }, meaning)])))));
