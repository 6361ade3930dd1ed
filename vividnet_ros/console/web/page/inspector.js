// The inspector, which shows one object's parts, attributes and physical properties, and why it was recognised.

import { $, button, facts, html, list, number, percent, say } from "./dom.js";
import { lesson } from "./lessons.js";
import { call, repeat } from "./robot.js";
import { find, title, walk } from "./scene-view.js";

// The pause after a request for physical properties. It is short, so that a newly clicked object's appear promptly.
const PHYSICS_PAUSE_MS = 100;
// How often the same object's properties are fetched again. They change only when physics is learnt or set.
const PHYSICS_REFRESH_MS = 3000;
// An explanation of each kind of sighting.
const SIGHTINGS = {
  measured: "It is seen in this frame",
  coasted: "It is not seen now, and is carried on from earlier frames",
  filled: "It is not seen, and is placed where its whole expects it",
};
let item = null, lastRequest = { track: null, at: 0 };

/** Returns sentences that explain why the inspected object was recognised. `parent` is its composite, if any. */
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

/**
 * Shows a track in the inspector, or hides the inspector if `track` is null. A track that has left the scene stays as
 * it was last seen. `onSelect` is called with the track of a part or parent that is clicked.
 */
export function inspect(scene, track, onSelect) {
  const found = find(scene, track);
  if (found || track !== item?.track) item = found ?? null;
  [$("inspected").hidden, $("inspector-hint").hidden] = [!item, Boolean(item)];
  if (!item) return;
  say($("inspected-name"), item.symbol);
  say($("inspected-note"), `track ${item.track}${found ? "" : ", no longer in view"}`);
  if (!found) return;
  const parent = walk(scene.observation.objects).find((other) => other.parts.includes(item));
  list($("why"), reasons(parent), (text) => html("li", {}, text));
  const related = [...(parent ? [[parent.track, `↑ part of ${title(parent)}`]] : []), ...item.parts.map((part) => [part.track, title(part)])];
  list($("parts"), related.length ? related : [[]], ([relatedTrack, text]) => (text ? button(text, () => onSelect(relatedTrack)) : html("span", { class: "quiet" }, "None: it is a primitive.")));
  $("attributes").replaceChildren(facts(attributes(scene.observation.unit)));
}

/** Shows the properties in a collapsible section for each subject, keeping open the sections that were open. */
function showPhysics(properties) {
  const opened = new Map([...$("physical").querySelectorAll("details")].map((section) => [section.dataset.subject, section.open]));
  const subjects = [...new Set(properties.map((property) => property.subject))];
  list($("physical"), subjects.map((subject) => properties.filter((property) => property.subject === subject)), (group) => {
    const [{ subject, description }] = group;
    const rows = group.map(({ name, value, sigma, basis, evidence }) => [
      name.replaceAll("_", " "),
      html("span", { title: evidence }, number(value), sigma > 0 && ` ± ${number(sigma, 1)}`),
      html("span", { class: "quiet", title: evidence }, ` ${basis}`),
    ]);
    const evidence = [...new Set(group.map((property) => property.evidence).filter(Boolean))].join("; ");
    const details = html("details", { "data-subject": subject }, html("summary", {}, description), facts(rows), evidence && html("small", {}, `Evidence: ${evidence}.`));
    return Object.assign(details, { open: opened.get(subject) ?? subject === subjects[0] });
  });
}

repeat(() => item && !$("live").hidden && (lastRequest.track !== item.track || performance.now() > lastRequest.at + PHYSICS_REFRESH_MS), PHYSICS_PAUSE_MS, async () => {
  if (lastRequest.track !== item.track) $("physical").replaceChildren();
  lastRequest = { track: item.track, at: performance.now() };
  const properties = await call("physics", { item });
  if (lastRequest.track === item?.track) showPhysics(properties);
}, (error) => $("physical").replaceChildren(html("p", { class: "refusal" }, error.message)));
