// The menu that chooses which camera the live and memory views show. It is hidden while there is only one.

import { $ } from "./dom.js";
import { call, events, repeat } from "./robot.js";

// The pause between requests for the cameras, which rarely change.
const PAUSE_MS = 1000;
let units = {};

/** Returns the chosen camera's topic, or "" if there is no choice. */
export const source = () => ($("source").length > 1 ? $("source").value : "");
/** Returns the chosen camera's unit of length. */
export const unit = () => units[$("source").value] ?? Object.values(units)[0] ?? "px";

$("source").onchange = () => events.dispatchEvent(new Event("camera"));

// A camera stays in the menu even if it falls silent.
repeat(() => true, PAUSE_MS, async () => {
  units = await call("cameras");
  const known = [...$("source").options].map((option) => option.value);
  $("source").append(...Object.keys(units).filter((name) => !known.includes(name)).map((name) => new Option(name, name)));
  $("source").hidden = $("source").length < 2;
});
