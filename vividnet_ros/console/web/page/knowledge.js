// The knowledge view, which shows the capsule graph, and draws the chosen symbol with a slider for each attribute.

import { $, attempt, button, counted, html, list, onSubmit, once, press, reveal, say, svg, toast } from "./dom.js";
import { changeKnowledge } from "./lessons.js";
import { call, followKnowledge, newestOnly } from "./robot.js";
import { SceneView } from "./scene-view.js";

const view = new SceneView($("symbol-drawing"), { names: "none" });
// Each symbol's element in the graph, by name.
const cards = new Map();
// The chosen symbol is remembered by its id, which survives a renaming.
let chosenId = null, chosen = null, graph = { levels: [], edges: [] }, values = {};

/** Builds a symbol's card for the graph. Only a taught symbol's card can be clicked. */
function card(symbol) {
  const { name, taught, scene } = symbol, drawing = svg("svg", { "aria-hidden": "true" });
  new SceneView(drawing, { names: "none", solids: "still" }).show(scene);
  if (!taught) return html("div", { class: "symbol" }, drawing, name);
  const notes = [...taught.adjectives, ...taught.verbs, ...(taught.routes.length > 1 ? [counted(taught.routes.length, "form")] : [])];
  return button([drawing, name, html("small", {}, notes.join(", "))], () => (choose(taught.symbol_id), reveal($("symbol"))), { class: "symbol" });
}

function drawEdges() {
  const origin = $("graph").getBoundingClientRect();
  $("edges").replaceChildren(...graph.edges.map(([part, whole]) => {
    const [low, high] = [part, whole].map((name) => cards.get(name).getBoundingClientRect());
    const [x0, x1] = [low, high].map((box) => box.left + box.width / 2 - origin.left), [y0, y1] = [low.top - origin.top, high.bottom - origin.top];
    return svg("path", { d: `M${x0} ${y0}C${x0} ${y0 - 40} ${x1} ${y1 + 40} ${x1} ${y1}`, class: [part, whole].includes(chosen?.name) ? "lit" : "" });
  }).sort((a, b) => a.classList.length - b.classList.length));
}

const redraw = newestOnly(() => attempt(async () => {
  if (!chosen) return;
  const symbol = chosen, scene = await call("drawing", { symbol: symbol.name, values });
  if (symbol === chosen) view.show(scene);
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

/**
 * Selects and shows the symbol with this id, or the first taught symbol if `id` is null. If the symbol has gone, none
 * is selected, since a Rename or Forget under way would otherwise hit another symbol.
 */
function choose(id) {
  const taught = graph.levels.flat().filter((node) => node.taught);
  const same = id === chosenId, attribute = same ? $("edited").selectedOptions[0]?.dataset.attribute : undefined;
  chosen = (id === null ? taught[0] : taught.find((node) => node.taught.symbol_id === id)) ?? null;
  chosenId = chosen?.taught.symbol_id ?? id;
  if (!same) values = {};
  if (!same || !chosen) $("new-name").value = "";
  for (const [name, element] of cards) if (element.matches("button")) press(element, name === chosen?.name);
  $("symbol").hidden = !chosen;
  say($("graph-note"), taught.length ? "Each whole stands above its parts. Choose one to try its sliders, rename it or forget it." : "It knows only these primitives so far. Answer a question in the live view to teach it more.");
  drawEdges();
  if (!chosen) return;
  const { name, adjectives, verbs, inherited, routes, symmetry } = chosen.taught, countParts = (parts) => [...new Set(parts)].map((partName) => `${parts.filter((part) => part === partName).length} × ${partName}`).join(", ");
  say($("symbol-name"), name);
  values = Object.fromEntries(Object.entries(values).filter(([key]) => [...adjectives, ...verbs].includes(key)));
  if (!same || !view.scene) view.show(chosen.scene);
  redraw();
  $("sliders").replaceChildren(...adjectives.map((key) => slider(key, "adjective")), ...verbs.map((key) => slider(key, "verb")));
  $("symbol-facts").replaceChildren(...[
    ...routes.map((parts) => `Made of ${countParts(parts)}`),
    symmetry !== 1 && (symmetry ? `Looks the same at ${symmetry} turns` : "Looks the same at every turn"),
    inherited.length && `Has ${inherited.join(", ")} from its parts`,
    !adjectives.length && !verbs.length && `No sliders yet. Show it another, and say “this ${name} is …”`,
  ].filter(Boolean).map((text) => html("li", {}, text)));
  const editable = [...adjectives, ...verbs].filter((attribute) => !inherited.includes(attribute));
  $("edited").replaceChildren(html("option", { value: name }, name), ...editable.map((key) => html("option", { value: `${name}.${key}`, "data-attribute": key }, `${name}: ${key}`)));
  if (attribute) $("edited").value = `${name}.${attribute}`;
}

/** Makes the call `name` ("rename" or "forget") on the symbol or attribute that is selected in the form. */
function change(name, more = {}) {
  if (!$("edited").value) return toast("Choose what to rename or forget.", true);
  const edited = $("edited").value;
  return attempt(() => changeKnowledge(async () => toast(await call(name, { name: edited, ...more }))));
}

onSubmit($("rename"), async () => (await change("rename", { new_name: $("new-name").value })) && ($("new-name").value = ""));
$("forget").onclick = once(() => change("forget"));
new ResizeObserver(drawEdges).observe($("graph"));

followKnowledge(() => !$("knowledge").hidden, async () => {
  graph = await call("graph");
  cards.clear();
  list($("levels"), graph.levels.map((_, level) => level), () => html("div")).forEach((row, level) =>
    list(row, graph.levels[level], card).forEach((element, column) => cards.set(graph.levels[level][column].name, element)));
  choose(chosenId);
}, (error) => say($("graph-note"), error.message));
