// Shows the forks that branch from the main time-line, as lanes above the scrubber and as a list.

import { $, attempt, button, clock, confirmed, html, list, number, once, svg } from "./dom.js";
import { call } from "./robot.js";
import { handleOf } from "./scene-tree.js";
import * as whatIf from "./what-if.js";

// The number of lanes, their spacing, and the y of the baseline under them, in pixels. Forks overlap if there are more
// at once than lanes.
const LANES = 3, LANE_PX = 16, BASE_PX = 66;
// The drawn length of a fork that has no merge or surprise to end at, in pixels. It is just enough to show a branch.
const STUB_PX = 22;
// The margin at each side, in pixels. It aligns the lanes with the scrubber, whose track stops half a thumb short of
// each end.
const THUMB_PX = 8;

/** Draws each fork as a branch from where it starts to its merge or surprise, in the first lane that is free. */
function drawLanes(forks, [first, last]) {
  const width = $("lanes").clientWidth - 2 * THUMB_PX, laneEnds = Array(LANES).fill(-Infinity), drawn = [];
  const xOf = (id) => THUMB_PX + width * Math.min(Math.max((id - first.id) / (last.id - first.id || 1), 0), 1);
  const forkEnds = new Map();
  for (const fork of forks.filter((other) => other.root !== null && other.root >= first.id && other.root <= last.id)) {
    const lane = laneEnds.findIndex((end) => end <= Math.max(xOf(fork.root), Math.min(...laneEnds)));
    const [x, from] = forkEnds.get(fork.parent) ?? [xOf(fork.root), BASE_PX - 8], y = BASE_PX - 8 - LANE_PX * (lane + 1);
    const outcomeId = fork.diverged_at ?? fork.merged_into, end = Math.max(outcomeId ? xOf(outcomeId) : x + STUB_PX, x + 12);
    const rejoins = fork.merged_into && !fork.diverged_at, sign = (kind, text, ...place) => svg("text", { class: kind, x: place[0], y: place[1] }, text);
    laneEnds[lane] = end + 10;
    forkEnds.set(fork.number, [end, y]);
    drawn.push(svg("g", { class: fork.number === whatIf.shownTimeline() ? "shown" : "" },
      svg("title", {}, `Time-line ${fork.number}`),
      svg("path", { d: `M${x} ${from}Q${x} ${y} ${x + 6} ${y}` + (rejoins ? `H${end - 6}Q${end} ${y} ${end} ${BASE_PX - 8}` : `H${end}`) }),
      sign("", "○", x, from),
      fork.diverged_at && sign("bad", "▲", end, y),
      rejoins && sign("good", "◆", end, BASE_PX - 8)));
  }
  $("lanes").replaceChildren(...drawn);
}

/** Returns a CSS class and a text that say whether a fork was surprised, merged, ran out or is still open. */
function outcome({ surprises, diverged_at, merged_into, kind, over }) {
  const details = surprises.map((surprise) => `${surprise.symbol} ${handleOf(surprise.track)} was ${surprise.missing ? "missing" : `off by ${number(surprise.distance, 2)}`}`);
  if (diverged_at) return ["bad", `▲ ${surprises[0]?.supposed ? "Reality went otherwise" : "Surprise"}${details.length ? `: ${details.join(", ")}` : ""}`];
  if (merged_into) return ["good", "◆ Merged: reality agreed"];
  return ["", kind === "predicted" && over ? "○ Over, with no merge and no surprise" : "○ Open"];
}

/** Shows the forks of a stretch, and all kept ones. `go` moves the scrubber to an id, and `changed` is called after a keep or a forget. */
export function showForks({ stretch, forks, left_out }, go, changed) {
  if (stretch) drawLanes(forks, stretch.ends);
  const keep = (fork) => attempt(() => call("query", { text: `KEEP TIMELINE ${fork.number}`, page: "" }).then(changed));
  const forget = (fork) => attempt(async () => {
    if (!fork.expires_in && !(await confirmed(`Time-line ${fork.number} was kept. Forget it for good? This cannot be undone.`))) return;
    await call("forget_fork", { number: fork.number });
    whatIf.stop(fork.number);
    await changed();
  });
  // The countdown to expiry becomes a flag, or else each row would be rebuilt at every update.
  const rows = forks.map((fork) => ({ ...fork, expires_in: fork.expires_in !== null })).reverse();
  const more = left_out ? [`${left_out} older ones are left out. Show a shorter stretch.`] : [];
  list($("forks"), rows.length ? [...rows, ...more] : ["No prediction or what-if leaves this stretch."], (fork) => {
    if (typeof fork === "string") return html("li", { class: "quiet" }, fork);
    const [kind, text] = outcome(fork), outcomeId = fork.diverged_at ?? fork.merged_into, name = `time-line ${fork.number}`;
    const what = fork.supposing ? "what-if" : fork.kind + (fork.parent > 1 ? ` from ${fork.parent}` : "");
    return html("li", { class: "fork" },
      html("span", { class: "whole-row" }, `${fork.number}. ${what}`, fork.root && html("span", { class: "quiet" }, ` at ${clock(fork.first_stamp_ns / 1e9)}`), html("small", { class: kind }, text)),
      button("Watch", () => whatIf.watch(fork.number, fork.root), { "aria-label": `Watch ${name}` }),
      outcomeId && button("Go there", () => go(outcomeId), { "aria-label": `Go to where reality met ${name}` }),
      fork.expires_in ? button("Keep", once(() => keep(fork)), { "aria-label": `Keep ${name}` }) : html("span", { class: "quiet" }, "kept"),
      button("Forget", once(() => forget(fork)), { "aria-label": `Forget ${name}` }));
  });
}
