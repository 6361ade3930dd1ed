// The time-lines that leave the main one: as lanes over the scrubber, and as a list.

import { $, attempt, button, html, list, number, svg } from "./dom.js";
import { call } from "./robot.js";
import { shortTrack } from "./stage.js";
import * as whatIf from "./what-if.js";

const LANES = 3, LANE_PX = 16, BASE_PX = 66, STUB_PX = 22;
// A range input's track stops half a thumb short of each end.
const THUMB_PX = 8;

function lanes({ forks, ends: [first, last] }) {
  const width = $("lanes").clientWidth - 2 * THUMB_PX, free = Array(LANES).fill(-Infinity), drawn = [];
  const at = (id) => THUMB_PX + width * Math.min(Math.max((id - first.id) / (last.id - first.id || 1), 0), 1);
  const starts = new Map();
  for (const fork of forks.filter((own) => own.root !== null)) {
    const lane = free.findIndex((end) => end <= Math.max(at(fork.root), Math.min(...free)));
    const [x, from] = starts.get(fork.parent) ?? [at(fork.root), BASE_PX - 8], y = BASE_PX - 8 - LANE_PX * (lane + 1);
    const met = fork.diverged_at ?? fork.merged_into, end = Math.max(met ? at(met) : x + STUB_PX, x + 12);
    const back = fork.merged_into && !fork.diverged_at, sign = (kind, text, ...place) => svg("text", { class: kind, x: place[0], y: place[1] }, text);
    free[lane] = end + 10;
    starts.set(fork.number, [end, y]);
    drawn.push(svg("g", { class: fork.number === whatIf.shownTimeline() ? "shown" : "" },
      svg("title", {}, `Time-line ${fork.number}`),
      svg("path", { d: `M${x} ${from}Q${x} ${y} ${x + 6} ${y}` + (back ? `H${end - 6}Q${end} ${y} ${end} ${BASE_PX - 8}` : `H${end}`) }),
      sign("", "○", x, from),
      fork.diverged_at && sign("bad", "▲", end, y),
      back && sign("good", "◆", end, BASE_PX - 8)));
  }
  $("lanes").replaceChildren(...drawn);
}

function fate({ surprises, diverged_at, merged_into, kind, over }) {
  const told = surprises.map((own) => `${own.symbol} ${shortTrack(own.track)} was ${own.missing ? "missing" : `off by ${number(own.distance, 2)}`}`);
  if (diverged_at) return ["bad", `▲ ${surprises[0]?.supposed ? "Reality went otherwise" : "Surprise"}${told.length ? `: ${told.join(", ")}` : ""}`];
  if (merged_into) return ["good", "◆ Merged: reality agreed"];
  return ["", kind === "predicted" && over ? "○ Over, with no merge and no surprise" : "○ Open"];
}

/** `go` moves the scrubber to an id, and `changed` hears when a time-line has been kept or forgotten. */
export function showForks(stretch, go, changed) {
  if (stretch) lanes(stretch);
  const order = (verb, own) => attempt(() => call("query", { text: `${verb} TIMELINE ${own}`, page: "" }).then(changed));
  const rows = (stretch?.forks ?? []).map((fork) => ({ ...fork, expires_in: fork.expires_in !== null })).reverse();
  const more = stretch?.left_out ? [`${stretch.left_out} older ones are left out. Show a shorter stretch.`] : [];
  list($("forks"), rows.length ? [...rows, ...more] : ["No prediction or what-if leaves this stretch."], (fork) => {
    if (typeof fork === "string") return html("li", { class: "quiet" }, fork);
    const [kind, text] = fate(fork), met = fork.diverged_at ?? fork.merged_into, name = `time-line ${fork.number}`;
    const what = fork.supposing ? "what-if" : fork.kind + (fork.parent > 1 ? ` from ${fork.parent}` : "");
    return html("li", { class: "fork" },
      html("span", { class: "whole-row" }, `${fork.number}. ${what}`, html("small", { class: kind }, text)),
      button("Watch", () => whatIf.watch(fork.number, fork.root), { "aria-label": `Watch ${name}` }),
      met && button("Go there", () => go(met), { "aria-label": `Go to where reality met ${name}` }),
      fork.expires_in ? button("Keep", () => order("KEEP", fork.number), { "aria-label": `Keep ${name}` }) : html("span", { class: "quiet" }, "kept"),
      button("Forget", () => order("FORGET", fork.number), { "aria-label": `Forget ${name}` }));
  });
}
