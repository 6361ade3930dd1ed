// The memory view's "Where was it?" form, which finds a named thing at an earlier time with no query.

import { source } from "./cameras.js";
import { $, attempt, clock, counted, duration, html, list, onSubmit, place, reveal, say } from "./dom.js";
import { stopAt } from "./memory.js";
import { call, events, followKnowledge } from "./robot.js";
import { nameOf, walk } from "./scene-tree.js";

// A sighting this many seconds before the time asked for still counts as one from then. Old history has a frame a second.
const THEN_S = 1.5;
// The most places that the answer spells out. The picture highlights them all.
const MAX_PLACES = 3;
// The names that the robot knows, and the solids' shapes, which are offered too once a scene of solids has been shown.
let symbols = [], shapes = [];
const offer = () => list($("where-symbol"), [...new Set([...symbols, ...shapes])], (name) => html("option", { value: name }, name));

/** Returns the sentences that say where the items were. */
function describe(symbol, items, { time, unit }, earlier) {
  const places = items.slice(0, MAX_PLACES).map((item) => place(item, unit)).join(" and at ");
  const where = items.length === 1 ? `the ${symbol} was at ${places}` : `there were ${items.length}: at ${places}${items.length > MAX_PLACES ? `, and at ${counted(items.length - MAX_PLACES, "other place")}` : ""}`;
  return `${earlier > THEN_S ? `None was seen then. ${duration(earlier)} earlier, at` : "At"} ${clock(time)}, ${where}.`;
}

onSubmit($("where"), () => attempt(async () => {
  const symbol = $("where-symbol").value, seconds = $("where-amount").valueAsNumber * $("where-unit").value;
  say($("where-answer"), "");
  const { scene, earlier } = await call("sighting", { symbol, seconds, source: source() });
  // Parts count only if there is no whole object of that name.
  const { objects } = scene.observation, named = (item) => (symbols.includes(symbol) ? item.symbol : nameOf(item)) === symbol, items = (objects.some(named) ? objects : walk(objects)).filter(named);
  stopAt(scene, items.map((item) => item.track));
  say($("where-answer"), describe(symbol, items, scene.observation, earlier));
  reveal($("where"));
}, $("where-reply")));

followKnowledge(() => !$("memory").hidden, async () => ((symbols = await call("symbols")), offer()));
events.addEventListener("solids", () => ((shapes = ["box", "cylinder", "sphere", "hull"]), offer()), { once: true });
