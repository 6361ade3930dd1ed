// The query view, which runs a typed or example query and shows its result as tables and frames.

import { $, attempt, button, clock, counted, html, number, onSubmit, say, svg } from "./dom.js";
import { call } from "./robot.js";
import { SceneView } from "./scene-view.js";

// The rows added to a table at a time. Building a very long table at once would freeze the page.
const ROWS_AT_ONCE = 200;
// The significant digits of a number in a table. More would mostly show noise.
const DIGITS = 4;
// A fractional number above this is taken for a camera's time, in seconds since 1970, and keeps its milliseconds.
const STAMP_S = 1e8;
// Example queries by their buttons' labels. They work on any scene.
const EXAMPLES = {
  "What is in view?": "REPLAY * MAP symbol AS thing, x AS across, y AS down, speed AS moving",
  "How many of each?": "REPLAY * MAP count() AS many GROUP BY symbol",
  "What moved fastest?": "REPLAY * FROM perceived WHERE age < 10s\nMAP max(speed) AS fastest GROUP BY track, symbol ORDER BY fastest DESC",
  "The last two seconds": "REPLAY FROM perceived WHERE age < 2s",
  "What happens next?": "PREDICT FOR 2s STEP 0.1s RENDER",
  "With gravity": "PREDICT FOR 1s GRAVITY (0, 300) RENDER",
  "Would it fit?": "REPLAY FROM (FABRICATE ADD square(width=100, stroke=5) AS box, ADD circle(width=60) AS ball)\nMAP distance(box, ball) AS room",
  "Time-lines": "TIMELINES",
};

function cell(value) {
  if (typeof value !== "number") return value === null ? "null" : String(value);
  return Math.abs(value) > STAMP_S && !Number.isInteger(value) ? value.toFixed(3) : number(value, DIGITS);
}

function table(heading, rows) {
  if (!rows.length) return null;
  const names = [...new Set(rows.flatMap(Object.keys))], body = html("tbody");
  const add = () => {
    const next = rows.slice(body.rows.length, body.rows.length + ROWS_AT_ONCE);
    body.append(...next.map((row) => html("tr", {}, names.map((name) => html("td", {}, cell(row[name] ?? null))))));
    more.hidden = body.rows.length === rows.length;
  };
  const more = button("More rows", add);
  add();
  return html("div", {}, html("h3", {}, `${heading} (${rows.length})`),
    html("div", { class: "scroll", tabindex: 0 }, html("table", {}, html("thead", {}, html("tr", {}, names.map((name) => html("th", { scope: "col" }, name)))), body), more));
}

/** Builds a viewer with a slider, for a result's rendered frames or else for drawings of its observations. */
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
  // Draw once the element is on the page, since the labels' size depends on its layout.
  requestAnimationFrame(() => show(last));
  return html("div", { class: "film" },
    html("h3", {}, `${frames.length ? "Rendered frames" : "Observations"} (${count > last + 1 ? `${last + 1} of ${count}` : last + 1})`), picture,
    last > 0 && html("input", { type: "range", max: last, value: last, "aria-label": "The frame to show", oninput: ({ target }) => show(target.valueAsNumber) }), caption);
}

/** Builds the elements that show a query's result. The query's `text` is needed to ask for the next page. */
function result(found, text) {
  const key = (index) => found.groups[index].key.map(cell).join(", ");
  const parts = [
    film(found),
    table("Rows", found.rows),
    table("Groups", found.groups.map(({ indices }, index) => ({ key: key(index), rows: indices.length }))),
    table("Links", found.links.map((link) => ({ from: key(link.from), to: key(link.to), times: link.times }))),
    table("Contacts", found.contacts.map(({ tracks, time, x, y, speed }) => ({ time: clock(time), tracks: tracks.join(", "), x, y, speed }))),
  ].filter(Boolean);
  return [
    parts.length ? html("div", { class: "beside" }, parts) : html("p", { class: "quiet" }, "It ran, and there is nothing to list."),
    ...(found.next_page ? [html("div", {}, button(`Next page, after these ${counted(found.rows.length, "row")}`, () => run(text, found.next_page)))] : []),
  ];
}

async function run(text, page = "") {
  const fault = html("pre", { class: "bad", role: "alert" });
  $("result").hidden = false;
  $("result").replaceChildren(html("p", { class: "quiet" }, "Running…"));
  await attempt(async () => $("result").replaceChildren(...result(await call("query", { text, page }), text)), fault);
  if (fault.textContent) $("result").replaceChildren(html("h3", {}, "Refused"), fault);
}

onSubmit($("asking"), () => run($("query-text").value));
$("query-text").onkeydown = (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  $("asking").requestSubmit();
};
$("examples").append(...Object.entries(EXAMPLES).map(([name, text]) => button(name, () => {
  $("query-text").value = text;
  $("asking").requestSubmit();
})));
