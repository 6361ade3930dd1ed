// Calls to the console's server, and what it last said of the robot.

const STATUS_EVERY_MS = 300;
const RETRY_MS = 700;
// Longer than the nodes' own limits, except for the calls that are made all the time.
const PATIENCE_MS = { status: 4000, frame: 8000, other: 60000 };

export const news = new EventTarget();
/** `link` is "up", "down" or "locked". The rest is the server's last status. */
export const robot = { link: "down", missing: [], questions: [], knowledge: "", silence: null };

export const sleep = (ms) => new Promise((wake) => setTimeout(wake, ms));
export const useToken = (token) => localStorage.setItem("token", token.trim());

export async function call(name, values = {}) {
  let reply, body;
  try {
    reply = await fetch(`calls/${name}`, {
      method: "POST",
      headers: { Authorization: `Bearer ${encodeURIComponent(localStorage.getItem("token") ?? "")}` },
      body: JSON.stringify(values),
      signal: AbortSignal.timeout(PATIENCE_MS[name] ?? PATIENCE_MS.other),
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

export async function refresh() {
  try {
    Object.assign(robot, await call("status"), { link: "up" });
  } catch (error) {
    robot.link = error.status === 401 ? "locked" : "down";
  }
  news.dispatchEvent(new Event("status"));
}

/** Repeats a step while it is `wanted` and the page can be seen. The next starts only when the last has ended. */
export async function repeat(wanted, pauseMs, step, failed = () => {}) {
  for (;;) {
    // A hidden page gets no animation frames.
    await new Promise(requestAnimationFrame);
    if (robot.link !== "up" || !wanted()) await sleep(50);
    else await step().then(() => pauseMs && sleep(pauseMs), (error) => (failed(error), sleep(RETRY_MS)));
  }
}

/** A function that runs `act` for the newest of its calls, dropping those that come while it is busy. */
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

/** Runs `load` whenever the knowledge is not what it last loaded. */
export function followKnowledge(wanted, load, failed) {
  let loaded = "";
  repeat(() => wanted() && robot.knowledge !== loaded && robot.knowledge, 0, async () => {
    const mark = robot.knowledge;
    await load();
    loaded = mark;
  }, failed);
}

export async function followStatus() {
  for (;;) {
    await refresh();
    await sleep(STATUS_EVERY_MS);
  }
}
