// One object: its parts, attributes and physical properties, and why it was recognised.

import { $, button, facts, html, list, number, percent, say } from "./dom.js";
import { lesson } from "./lessons.js";
import { call, repeat } from "./robot.js";
import { find, title, walk } from "./stage.js";

const PHYSICS_PAUSE_MS = 100;
const PHYSICS_LASTS_MS = 3000;
const SIGHTINGS = {
  measured: "It is seen in this frame",
  coasted: "It is not seen now, and is carried on from earlier frames",
  filled: "It is not seen, and is placed where its whole expects it",
};
let item = null, asked = { track: null, at: 0 };

function reasons(parent) {
  const taught = lesson(item.route), fits = item.parts.map((part) => part.agreement);
  return [
    `${percent(item.p)} sure that this is “${item.symbol}”.`,
    item.parts.length
      ? `Its parts lie as lesson ${item.route} showed${taught?.text ? ` (“${taught.text}”)` : ""}. The least good fit is ${percent(Math.min(...fits))}.`
      : "That shape fits its outline best.",
    parent && `It agrees by ${percent(item.agreement)} with what “${parent.symbol}” expects here.`,
    item.runner_up ? `The next best reading is “${item.runner_up}”, at ${percent(item.runner_up_p)}.` : "No other reading came close.",
    `${SIGHTINGS[item.sighting]}, and ${percent(item.visible)} of it is in sight.`,
  ].filter(Boolean);
}

function attributes(unit) {
  const { red, green, blue, ...others } = item.attributes, fixed = (value) => value.toFixed(unit === "px" ? 0 : 3);
  return [
    ["position", `${fixed(item.x)}, ${fixed(item.y)} ${unit}`],
    ["size", `${fixed(item.width)} × ${fixed(item.height)} ${unit}`],
    ["angle", `${(((((item.angle * 180) / Math.PI) % 360) + 360) % 360).toFixed(0)}°`],
    ["speed", `${fixed(Math.hypot(item.vx, item.vy))} ${unit}/s`],
    ["spin", `${item.spin.toFixed(2)} rad/s`],
    ...(red === undefined ? [] : [["red, green, blue", [red, green, blue].map((value) => value.toFixed(2)).join(", ")]]),
    ...Object.entries(others).map(([name, value]) => [name, value.toFixed(2)]),
  ];
}

/** Shows the track, or with null nothing. One that has left the scene stays as it was last seen. */
export function inspect(scene, track, look) {
  const found = find(scene, track);
  if (found || track !== item?.track) item = found ?? null;
  [$("inspected").hidden, $("inspector-hint").hidden] = [!item, Boolean(item)];
  if (!item) return;
  say($("inspected-name"), item.symbol);
  say($("inspected-note"), `track ${item.track}${found ? "" : ", no longer in view"}`);
  if (!found) return;
  const parent = walk(scene.observation.objects).find((own) => own.parts.includes(item));
  list($("why"), reasons(parent), (text) => html("li", {}, text));
  const related = [...(parent ? [[parent.track, `↑ part of ${title(parent)}`]] : []), ...item.parts.map((part) => [part.track, title(part)])];
  list($("parts"), related.length ? related : [[]], ([own, text]) => (text ? button(text, () => look(own)) : html("span", { class: "quiet" }, "None: it is a primitive.")));
  $("attributes").replaceChildren(facts(attributes(scene.observation.unit)));
}

function showPhysics(properties) {
  const opened = new Map([...$("physical").querySelectorAll("details")].map((own) => [own.dataset.subject, own.open]));
  const subjects = [...new Set(properties.map((own) => own.subject))];
  list($("physical"), subjects.map((subject) => properties.filter((own) => own.subject === subject)), (group) => {
    const [{ subject, description }] = group;
    const rows = group.map(({ name, value, sigma, basis, evidence }) => [
      name.replaceAll("_", " "),
      html("span", { title: evidence }, number(value), sigma > 0 && ` ± ${number(sigma, 1)}`),
      html("span", { class: "quiet", title: evidence }, ` ${basis}`),
    ]);
    const evidence = [...new Set(group.map((own) => own.evidence).filter(Boolean))].join("; ");
    const details = html("details", { "data-subject": subject }, html("summary", {}, description), facts(rows), evidence && html("small", {}, `Evidence: ${evidence}.`));
    return Object.assign(details, { open: opened.get(subject) ?? subject === subjects[0] });
  });
}

repeat(() => item && !$("live").hidden && (asked.track !== item.track || performance.now() > asked.at + PHYSICS_LASTS_MS), PHYSICS_PAUSE_MS, async () => {
  if (asked.track !== item.track) $("physical").replaceChildren();
  asked = { track: item.track, at: performance.now() };
  const properties = await call("physics", { item });
  if (asked.track === item?.track) showPhysics(properties);
}, (error) => $("physical").replaceChildren(html("p", { class: "refusal" }, error.message)));
