// The inspector, which shows how an object behaves, its attributes and parts, and why it was recognised. The operator
// can mark it as fixed in place.

import { $, attempt, button, distance, facts, html, list, number, onSubmit, percent, place, reveal, say, toast } from "./dom.js";
import { changeKnowledge, lesson, offerUndo } from "./lessons.js";
import { call, repeat } from "./robot.js";
import { find, nameOf, rootOf, title, walk } from "./scene-tree.js";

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
// `scene` is the last one that held the inspected `item`, and `root` is the whole object that the item belongs to.
let item = null, root = null, scene = null, lastRequest = { track: null, at: 0 };
// The symbol or kind that "Fixed in place" applies to.
let subject = "";

// The lesson and the look whose photo is shown, or has been asked for.
let matched = "";

/** Returns the look by which an object is known, or "" if it is known by its parts. */
const lookOf = ({ parts }) => (parts.length === 1 && parts[0].look) || "";

/** Shows the lesson's photo that the inspected object matched, if any. */
async function showMatch() {
  const wanted = lookOf(item) && `${item.route} ${lookOf(item)}`;
  if (wanted === matched) return;
  [matched, $("matched").hidden] = [wanted, true];
  const photo = wanted && (await call("matched_crop", { observation: scene.observation, track: item.track }));
  if (photo && wanted === matched) Object.assign($("matched"), { src: photo, hidden: false });
}

/** Returns sentences that explain why the inspected object was recognised. `parent` is its composite, if any. */
function reasons(parent) {
  const taught = lesson(item.route), fits = item.parts.map((part) => part.agreement);
  return [
    `${percent(item.p)} sure that this is “${nameOf(item)}”.`,
    lookOf(item)
      ? `It looks like this photo of lesson ${item.route}${taught?.text ? ` (“${taught.text}”)` : ""}.`
      : item.look && !item.solid
      ? "It was cut out as a whole, and this share of its outline lies on edges."
      : item.parts.length
      ? `Its parts lie as lesson ${item.route} showed${taught?.text ? ` (“${taught.text}”)` : ""}. The least good fit is ${percent(Math.min(...fits))}.`
      : `That shape fits its ${item.solid ? "depth and its " : ""}outline best.`,
    parent && `It agrees by ${percent(item.agreement)} with what “${parent.symbol}” expects here.`,
    item.runner_up ? `The next best reading is “${item.runner_up}”, at ${percent(item.runner_up_p)}.` : "No other reading came close.",
    `${SIGHTINGS[item.sighting]}, and ${percent(item.visible)} of it is in sight.`,
  ].filter(Boolean);
}

function attributes(unit) {
  const { red, green, blue, ...others } = item.attributes, fixed = (value) => distance(value, unit), { solid } = item;
  const tilt = solid && 2 * Math.asin(Math.min(Math.hypot(...solid.orientation.slice(0, 2)), 1));
  return [
    ...(solid ? [["shape", solid.shape]] : []),
    ["position", place(item, unit)],
    ["size", `${(solid?.size ?? [item.width, item.height]).map(fixed).join(" × ")} ${unit}`],
    ...(solid ? [["tilt", `${((tilt * 180) / Math.PI).toFixed(0)}°`]] : []),
    ["angle", `${(((((item.angle * 180) / Math.PI) % 360) + 360) % 360).toFixed(0)}°`],
    ["speed", `${fixed(Math.hypot(...(solid?.velocity ?? [item.vx, item.vy])))} ${unit}/s`],
    ["spin", `${item.spin.toFixed(2)} rad/s`],
    ...(red === undefined ? [] : [["red, green, blue", [red, green, blue].map((value) => value.toFixed(2)).join(", ")]]),
    ...Object.entries(others).map(([name, value]) => [name, solid && name === "depth" ? `${fixed(value)} ${unit}` : value.toFixed(2)]),
  ];
}

/**
 * Shows a track in the inspector, or hides the inspector if `track` is null. A track that has left the scene stays as
 * it was last seen. `onSelect` is called with the track of a part or parent that is clicked.
 */
export function inspect(shown, track, onSelect) {
  const found = find(shown, track);
  if (found) [scene, root] = [shown, rootOf(shown, track)];
  if (found || track !== item?.track) item = found ?? null;
  [$("inspected").hidden, $("inspector-hint").hidden] = [!item, Boolean(item)];
  $("inspector").classList.toggle("open", Boolean(item));
  if (!item) return;
  say($("inspected-name"), nameOf(item));
  say($("inspected-note"), `track ${item.track}${found ? "" : ", no longer in view"}`);
  if (!found) return;
  say($("behaviour-heading"), root === item ? "How it behaves" : `How the whole ${root.symbol} behaves`);
  const parent = walk(scene.observation.objects).find((other) => other.parts.includes(item));
  list($("why"), reasons(parent), (text) => html("li", {}, text));
  attempt(showMatch);
  const related = [...(parent ? [[parent.track, `↑ part of ${title(parent)}`]] : []), ...item.parts.map((part) => [part.track, title(part)])];
  list($("parts"), related.length ? related : [[]], ([relatedTrack, text]) => (text ? button(text, () => onSelect(relatedTrack)) : html("span", { class: "quiet" }, "None: it is a primitive.")));
  $("attributes").replaceChildren(facts(attributes(scene.observation.unit)));
}

/** Brings the inspector on screen: all of it under a picture that stays in place, and otherwise its heading. */
export const revealInspector = () => reveal(parseFloat(getComputedStyle($("inspector")).scrollMarginTop) ? $("inspector") : $("behaviour-heading"));

/** Shows the whole object's summary, and the control that marks it as fixed. */
function showBehaviour(summary) {
  subject = summary.subject;
  list($("behaviour"), [summary.facts], (rows) => facts(rows.map(([name, text, basis]) => [name, text, html("span", { class: "quiet" }, ` (${basis})`)])));
  [$("fixing").hidden, $("naming").hidden] = [summary.fixture || !subject, summary.fixture || Boolean(subject)];
  $("fixed").checked = summary.fixed;
  say($("fixed-note"), `Every ${root.parts.length ? root.symbol : `${nameOf(root)} that looks like this`} is fixed in place`);
}

/** States whether a symbol or kind is fixed. Replies that were asked for before then are out of date, and are dropped. */
async function setFixed(named, fixed) {
  lastRequest = { track: root.track, at: Infinity };
  await call("set_fixed", { subject: named, fixed }).finally(() => (lastRequest = { ...lastRequest, at: -Infinity }));
  toast(fixed ? "Predictions now hold it in place." : "Predictions now let it move.");
}

/** Shows the properties in a collapsible section for each subject, keeping open the sections that were open. */
function showDetails(properties) {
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
    return Object.assign(details, { open: opened.get(subject) ?? false });
  });
}

$("fixed").onchange = () => {
  const [named, fixed] = [subject, $("fixed").checked];
  offerUndo(() => setFixed(named, !fixed));
  attempt(() => setFixed(named, fixed));
};
// A statement about a bare primitive would hold for every square or circle, so the object needs a name of its own.
onSubmit($("naming"), () => attempt(() => changeKnowledge(async () => {
  const learnt = await call("teach", { observation: scene.observation, tracks: [root.track], text: $("fixed-name").value });
  await setFixed(learnt.symbol, true);
})));

repeat(() => item && !$("live").hidden && (lastRequest.track !== root.track || performance.now() > lastRequest.at + PHYSICS_REFRESH_MS), PHYSICS_PAUSE_MS, async () => {
  const another = lastRequest.track !== root.track;
  if (another) {
    for (const id of ["behaviour", "physical"]) $(id).replaceChildren();
    $("fixing").hidden = $("naming").hidden = true;
  }
  const request = (lastRequest = { track: root.track, at: performance.now() }), summary = await call("physics", { observation: scene.observation, track: root.track });
  if (request !== lastRequest || request.track !== root.track) return;
  showBehaviour(summary);
  showDetails(summary.details);
}, (error) => $("behaviour").replaceChildren(html("p", { class: "refusal" }, error.message)));
