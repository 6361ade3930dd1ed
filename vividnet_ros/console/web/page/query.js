// The query box: examples, tables and frames.

import { $, attempt, button, clock, counted, html, number, onSubmit, say, svg } from "./dom.js";
import { call } from "./robot.js";
import { Stage } from "./stage.js";

const ROWS_AT_ONCE = 200;
// A narrower time would lose a camera's fractions of a second.
const DIGITS = 4, STAMP_S = 1e8;
// These work on any scene.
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

/** The frames that the network rendered, or else drawings of the observations. */
function film({ scenes, frames, count }) {
  if (!scenes.length && !frames.length) return null;
  const picture = frames.length ? html("img", { alt: "The rendered frame" }) : svg("svg", { role: "img", "aria-label": "The observation" });
  const stage = frames.length ? null : new Stage(picture), caption = html("p", { class: "quiet" }), last = (frames.length || scenes.length) - 1;
  const show = (place) => {
    if (stage) stage.show(scenes[place]);
    else picture.src = frames[place];
    const { kind, id, time } = scenes[place]?.observation ?? {};
    say(caption, kind ? `${kind} · ${clock(time)} · @${id}` : "");
  };
  // Names are sized once the drawing has its place on the page.
  requestAnimationFrame(() => show(last));
  return html("div", { class: "film" },
    html("h3", {}, `${frames.length ? "Rendered frames" : "Observations"} (${count > last + 1 ? `${last + 1} of ${count}` : last + 1})`), picture,
    last > 0 && html("input", { type: "range", max: last, value: last, "aria-label": "The frame to show", oninput: ({ target }) => show(target.valueAsNumber) }), caption);
}

function result(found, text) {
  const key = (place) => found.groups[place].key.map(cell).join(", ");
  const parts = [
    film(found),
    table("Rows", found.rows),
    table("Groups", found.groups.map(({ indices }, place) => ({ key: key(place), rows: indices.length }))),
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
