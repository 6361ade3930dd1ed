// Helpers that build and update the DOM, and format numbers. Text only ever goes in as text nodes, so a taught name
// cannot inject markup.

export const $ = (id) => document.getElementById(id);

/** Sets an element's attributes and "on…" listeners, and appends its children. It skips falsy children except 0. */
function populate(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== undefined) element.setAttribute(name, value);
  }
  element.append(...children.flat().filter((child) => child || child === 0));
  return element;
}

export const html = (tag, attributes = {}, ...children) => populate(document.createElement(tag), attributes, children);
export const svg = (tag, attributes = {}, ...children) =>
  populate(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const button = (text, onclick, attributes = {}) => html("button", { type: "button", onclick, ...attributes }, text);
export const press = (element, on) => element.setAttribute("aria-pressed", Boolean(on));
export const pressed = (element) => element.getAttribute("aria-pressed") === "true";

/** Sets an element's text, but only if it differs, so that a screen reader does not repeat it. */
export function say(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/**
 * Updates `parent` to hold one element for each item, and returns the elements. `make` builds an item's element, and
 * `describe` gives its key. An element whose key is unchanged is reused, so it keeps its focus and any click under way.
 */
export function list(parent, items, make, describe = JSON.stringify) {
  const old = new Map([...parent.children].map((child) => [child.described, child]));
  const wanted = items.map((item) => {
    const described = describe(item);
    return old.get(described) ?? Object.assign(make(item), { described });
  });
  const kept = new Set(wanted);
  for (const child of [...parent.children]) if (!kept.has(child)) child.remove();
  wanted.forEach((child, index) => parent.children[index] === child || parent.insertBefore(child, parent.children[index] ?? null));
  return wanted;
}

let toastTimer;
/** Shows a passing message. A longer text stays for longer. */
export function toast(text, bad = false) {
  $("toast").className = bad ? "refusal" : "good";
  $("toast").textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => say($("toast"), ""), 4000 + 40 * text.length);
}

/**
 * Runs an operator's action, and returns whether it worked. An error is shown in `errorElement`, or else as a toast.
 */
export async function attempt(act, errorElement) {
  if (errorElement) say(errorElement, "");
  try {
    await act();
    return true;
  } catch (error) {
    if (errorElement) say(errorElement, error.message);
    else toast(error.message, true);
    return false;
  }
}

/** Handles a form's submissions, ignoring any that come while `act` is still running. */
export function onSubmit(form, act) {
  let busy = false;
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (busy) return;
    busy = true;
    await act().finally(() => (busy = false));
  });
}

/** Returns whether a key begins some text: any character but a space, an accent, or a key of an input method. */
export const startsTyping = ({ key }) => /^(\S|Dead|Process)$/u.test(key);

// A click this soon after the last one, and this near to it in pixels, is the second half of a double click or tap.
const DOUBLE_CLICK_MS = 500, DOUBLE_CLICK_PX = 24;
let lastClick = { clientX: 0, clientY: 0, timeStamp: -Infinity };

/**
 * Makes a click handler for an action that must not happen twice. It ignores clicks while `act` runs. It also ignores
 * the second half of a double click, even if another button has moved under the pointer by then.
 */
export const once = (act) => async (event) => {
  const { currentTarget: element, clientX, clientY, timeStamp } = event, last = lastClick;
  lastClick = { clientX, clientY, timeStamp };
  const doubled = timeStamp - last.timeStamp < DOUBLE_CLICK_MS && Math.hypot(clientX - last.clientX, clientY - last.clientY) < DOUBLE_CLICK_PX;
  if (doubled || event.detail > 1 || element.hasAttribute("aria-disabled")) return;
  element.setAttribute("aria-disabled", true);
  try {
    await act();
  } finally {
    element.removeAttribute("aria-disabled");
  }
};

/** Asks the operator to confirm that something is to be forgotten, and returns whether they did. */
export function confirmed(text) {
  const dialog = $("confirm");
  say($("confirm-text"), text);
  $("confirm-yes").onclick = once(() => dialog.close("yes"));
  $("confirm-no").onclick = once(() => dialog.close());
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === "yes")));
}

/** Scrolls as little as needed to show an element, or its top if it is too tall. Its `scroll-margin` stays clear. */
export function reveal(element) {
  const { top, bottom } = element.getBoundingClientRect(), margin = parseFloat(getComputedStyle(element).scrollMarginTop);
  scrollBy(0, Math.min(top - margin, Math.max(bottom - innerHeight, 0)));
}

/** Formats a number to `digits` significant digits, without rounding away any digit before the decimal point. */
export const number = (value, digits = 3) =>
  Number.isInteger(value) ? String(value) : Math.abs(value) >= 10 ** digits ? value.toFixed(0) : String(Number(value.toPrecision(digits)));
export const percent = (share) => `${Math.round(100 * share)}%`;
/** Formats a length in the scene's unit, to the pixel or the millimetre. */
export const distance = (value, unit) => value.toFixed(unit === "px" ? 0 : 3);
/** Formats an item's position, with z if it is a solid. */
export const place = ({ x, y, solid }, unit) => `${(solid?.position ?? [x, y]).map((value) => distance(value, unit)).join(", ")} ${unit}`;
export const duration = (seconds) =>
  Math.abs(seconds) < 100 ? `${number(seconds)} s` : Math.abs(seconds) < 6000 ? `${number(seconds / 60, 2)} min` : `${number(seconds / 3600, 2)} h`;
export const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

/**
 * Formats a time in seconds. A video file's times count from 0 and are shown as seconds. A camera's count from 1970 and
 * are shown as a time of day, with `digits` decimals.
 */
export const clock = (time, digits = 1) =>
  time < 1e8
    ? `${time.toFixed(Math.max(digits, 2))} s`
    : new Date(1000 * time).toLocaleString([], {
        ...(Date.now() / 1000 - time > 12 * 3600 && { month: "short", day: "numeric" }),
        hour: "2-digit", minute: "2-digit", second: "2-digit", fractionalSecondDigits: digits, hour12: false,
      });

/** Builds a two-column table from rows of [name, ...value]. */
export const facts = (rows) =>
  html("table", {}, html("tbody", {}, rows.map(([name, ...value]) => html("tr", {}, html("th", { scope: "row" }, name), html("td", {}, value)))));
