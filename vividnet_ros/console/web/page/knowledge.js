// The knowledge view: the capsule graph, and one symbol with its sliders.

import { $, attempt, button, counted, html, list, onSubmit, press, say, svg, toast } from "./dom.js";
import { edit } from "./lessons.js";
import { call, followKnowledge, newestOnly } from "./robot.js";
import { Stage } from "./stage.js";

const stage = new Stage($("symbol-drawing"), { names: "none" });
const cards = new Map();
// By its id, which survives a renaming.
let chosenId = null, chosen = null, graph = { levels: [], edges: [] }, values = {}, frame = null;

function card(symbol) {
  const { name, taught, scene } = symbol, drawing = svg("svg", { "aria-hidden": "true" });
  new Stage(drawing, { names: "none" }).show(scene);
  if (!taught) return html("div", { class: "symbol" }, drawing, name);
  const notes = [...taught.adjectives, ...taught.verbs, ...(taught.routes.length > 1 ? [counted(taught.routes.length, "form")] : [])];
  return button([drawing, name, html("small", {}, notes.join(", "))], () => choose(taught.symbol_id), { class: "symbol" });
}

function drawEdges() {
  const origin = $("graph").getBoundingClientRect();
  $("edges").replaceChildren(...graph.edges.map(([part, whole]) => {
    const [low, high] = [part, whole].map((name) => cards.get(name).getBoundingClientRect());
    const [x0, x1] = [low, high].map((box) => box.left + box.width / 2 - origin.left), [y0, y1] = [low.top - origin.top, high.bottom - origin.top];
    return svg("path", { d: `M${x0} ${y0}C${x0} ${y0 - 40} ${x1} ${y1 + 40} ${x1} ${y1}`, class: [part, whole].includes(chosen?.name) ? "lit" : "" });
  }).sort((a, b) => a.classList.length - b.classList.length));
}

/** The frame only ever grows, so that a part that stays put is seen to. */
function draw(scene) {
  const [a, b] = [frame ?? scene.box, scene.box], low = [0, 1].map((axis) => Math.min(a[axis], b[axis]));
  frame = [...low, ...[0, 1].map((axis) => Math.max(a[axis] + a[axis + 2], b[axis] + b[axis + 2]) - low[axis])];
  stage.show({ ...scene, box: frame });
}

const redraw = newestOnly(() => attempt(async () => {
  const symbol = chosen, scene = await call("drawing", { symbol: symbol.name, values });
  if (symbol === chosen) draw(scene);
}));

function slider(name, kind) {
  const value = values[name] ?? chosen.scene.observation.objects[0].attributes[name] ?? 0, shown = html("output", {}, value.toFixed(2));
  const oninput = ({ target }) => {
    values[name] = target.valueAsNumber;
    say(shown, values[name].toFixed(2));
    redraw();
  };
  return html("label", {}, html("span", {}, name, html("small", { class: "quiet" }, ` ${kind}`)), html("input", { type: "range", min: 0, max: 1, step: 0.01, value, oninput }), shown);
}

/** A symbol that has gone is not replaced by another, which a Rename or Forget that is under way would then hit. */
function choose(id) {
  const taught = graph.levels.flat().filter((own) => own.taught);
  const same = id === chosenId, attribute = same ? $("edited").selectedOptions[0]?.dataset.attribute : undefined;
  chosen = (id === null ? taught[0] : taught.find((own) => own.taught.symbol_id === id)) ?? null;
  chosenId = chosen?.taught.symbol_id ?? id;
  if (!same) [values, frame] = [{}, null];
  if (!same || !chosen) $("new-name").value = "";
  for (const [name, element] of cards) if (element.matches("button")) press(element, name === chosen?.name);
  $("symbol").hidden = !chosen;
  say($("graph-note"), taught.length ? "Each whole stands above its parts. Choose one to try its sliders, rename it or forget it." : "It knows only these primitives so far. Answer a question in the live view to teach it more.");
  drawEdges();
  if (!chosen) return;
  const { name, adjectives, verbs, inherited, routes, symmetry } = chosen.taught, tally = (parts) => [...new Set(parts)].map((own) => `${parts.filter((part) => part === own).length} × ${own}`).join(", ");
  say($("symbol-name"), name);
  values = Object.fromEntries(Object.entries(values).filter(([own]) => [...adjectives, ...verbs].includes(own)));
  if (Object.keys(values).length) redraw();
  else draw(chosen.scene);
  $("sliders").replaceChildren(...adjectives.map((own) => slider(own, "adjective")), ...verbs.map((own) => slider(own, "verb")));
  $("symbol-facts").replaceChildren(...[
    ...routes.map((parts) => `Made of ${tally(parts)}`),
    symmetry !== 1 && (symmetry ? `Looks the same at ${symmetry} turns` : "Looks the same at every turn"),
    inherited.length && `Has ${inherited.join(", ")} from its parts`,
    !adjectives.length && !verbs.length && `No sliders yet. Show it another, and say “this ${name} is …”`,
  ].filter(Boolean).map((text) => html("li", {}, text)));
  const own = [...adjectives, ...verbs].filter((attribute) => !inherited.includes(attribute));
  $("edited").replaceChildren(html("option", { value: name }, name), ...own.map((one) => html("option", { value: `${name}.${one}`, "data-attribute": one }, `${name}: ${one}`)));
  if (attribute) $("edited").value = `${name}.${attribute}`;
}

function change(name, more = {}) {
  if (!$("edited").value) return toast("Choose what to rename or forget.", true);
  return edit(name, { name: $("edited").value, ...more });
}

onSubmit($("rename"), async () => (await change("rename", { new_name: $("new-name").value })) && ($("new-name").value = ""));
$("forget").onclick = () => change("forget");
new ResizeObserver(drawEdges).observe($("graph"));

followKnowledge(() => !$("knowledge").hidden, async () => {
  graph = await call("graph");
  cards.clear();
  list($("levels"), graph.levels.map((_, place) => place), () => html("div")).forEach((row, place) =>
    list(row, graph.levels[place], card).forEach((element, column) => cards.set(graph.levels[place][column].name, element)));
  choose(chosenId);
}, (error) => say($("graph-note"), error.message));
