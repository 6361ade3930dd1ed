// Makes calls to the console's server, polls it, and holds the robot's latest status.

// The pause between status requests. It is about the longest that a new question takes to appear.
const STATUS_EVERY_MS = 300;
// The pause after a failed step of `repeat`, so that a failing node is not flooded with requests.
const RETRY_MS = 700;
// Each call's timeout. The default is above the nodes' own limits, so that their error arrives first. The calls that
// are polled have shorter ones, so that a lost server is noticed soon.
const TIMEOUT_MS = { status: 4000, frame: 8000, other: 60000 };

/**
 * Dispatches "status" after each status request, "question" when the question on show changes, and "camera" when the
 * operator chooses another. "undoing" and "undone" come before and after each undo from this page.
 */
export const events = new EventTarget();
/** The robot's state. `link` is "up", "down" or "locked" (a token is needed). The rest is the latest status reply. */
export const robot = { link: "down", missing: [], questions: [], knowledge: "", silence: null };

// The maximum wait between two scenes in playback, so that a gap in the recording does not stall it.
export const MAX_GAP_S = 0.5;

export const sleep = (ms) => new Promise((wake) => setTimeout(wake, ms));
export const useToken = (token) => localStorage.setItem("token", token.trim());

/** Calls the `ConsoleApi` method `name` with named arguments. Returns its value, or throws its refusal as an Error. */
export async function call(name, values = {}) {
  let reply, body;
  try {
    reply = await fetch(`calls/${name}`, {
      method: "POST",
      headers: { Authorization: `Bearer ${encodeURIComponent(localStorage.getItem("token") ?? "")}` },
      body: JSON.stringify(values),
      signal: AbortSignal.timeout(TIMEOUT_MS[name] ?? TIMEOUT_MS.other),
    });
    body = await reply.text();
  } catch {
    throw new Error("The console's server does not answer.");
  }
  if (!reply.ok) throw Object.assign(new Error(body), { status: reply.status });
  const { value, refusal, status } = JSON.parse(body);
  if (refusal) throw Object.assign(new Error(refusal), { status });
  return value;
}

/** Fetches the status into `robot`, and dispatches "status". */
export async function refresh() {
  try {
    Object.assign(robot, await call("status"), { link: "up" });
  } catch (error) {
    robot.link = error.status === 401 ? "locked" : "down";
  }
  events.dispatchEvent(new Event("status"));
}

/**
 * Runs `step` repeatedly, whenever `wanted()` holds, the server is up and the page is visible. Steps never overlap.
 * `failed` is called with a step's error.
 */
export async function repeat(wanted, pauseMs, step, failed = () => {}) {
  for (;;) {
    // A hidden page gets no animation frames, so the loop waits here until the page is visible.
    await new Promise(requestAnimationFrame);
    if (robot.link !== "up" || !wanted()) await sleep(50);
    else await step().then(() => pauseMs && sleep(pauseMs), (error) => (failed(error), sleep(RETRY_MS)));
  }
}

/** Wraps `act` so that it runs one call at a time. Of the calls that come while it is busy, only the newest runs. */
export function newestOnly(act) {
  let waiting, busy;
  return async (...values) => {
    waiting = values;
    if (busy) return;
    busy = true;
    try {
      while (waiting) {
        const next = waiting;
        waiting = null;
        await act(...next);
      }
    } finally {
      busy = false;
    }
  };
}

/** Runs `load` whenever `wanted()` holds and the knowledge has changed since the last load. */
export function followKnowledge(wanted, load, failed) {
  let loaded = "";
  repeat(() => wanted() && robot.knowledge !== loaded && robot.knowledge, 0, async () => {
    const hash = robot.knowledge;
    await load();
    loaded = hash;
  }, failed);
}

export async function followStatus() {
  for (;;) {
    await refresh();
    await sleep(STATUS_EVERY_MS);
  }
}
