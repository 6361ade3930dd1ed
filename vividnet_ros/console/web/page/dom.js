// Building the page. Text only ever goes in as text nodes, so no name can become markup.

export const $ = (id) => document.getElementById(id);

function built(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== undefined) element.setAttribute(name, value);
  }
  element.append(...children.flat().filter((child) => child || child === 0));
  return element;
}

export const html = (tag, attributes = {}, ...children) => built(document.createElement(tag), attributes, children);
export const svg = (tag, attributes = {}, ...children) =>
  built(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const button = (text, onclick, attributes = {}) => html("button", { type: "button", onclick, ...attributes }, text);
export const press = (element, on) => element.setAttribute("aria-pressed", Boolean(on));
export const pressed = (element) => element.getAttribute("aria-pressed") === "true";

/** Leaves equal text alone, so that a screen reader does not repeat it. */
export function say(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/** Makes `parent` hold an element for each item. One whose item is unchanged stays, with its focus and any click. */
export function list(parent, items, make, describe = JSON.stringify) {
  const old = new Map([...parent.children].map((child) => [child.described, child]));
  const wanted = items.map((item) => {
    const described = describe(item);
    return old.get(described) ?? Object.assign(make(item), { described });
  });
  const kept = new Set(wanted);
  for (const child of [...parent.children]) if (!kept.has(child)) child.remove();
  wanted.forEach((child, place) => parent.children[place] === child || parent.insertBefore(child, parent.children[place] ?? null));
  return wanted;
}

let fading;
export function toast(text, bad = false) {
  $("toast").className = bad ? "refusal" : "good";
  $("toast").textContent = text;
  clearTimeout(fading);
  fading = setTimeout(() => say($("toast"), ""), 4000 + 40 * text.length);
}

/** Runs what the operator asked for, and shows any refusal: in `place`, or else as a toast. Returns whether it worked. */
export async function attempt(act, place) {
  if (place) say(place, "");
  try {
    await act();
    return true;
  } catch (error) {
    if (place) say(place, error.message);
    else toast(error.message, true);
    return false;
  }
}

/** Handles a form's submissions, one at a time. */
export function onSubmit(form, act) {
  let busy = false;
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (busy) return;
    busy = true;
    await act().finally(() => (busy = false));
  });
}

export const number = (value, digits = 3) =>
  Number.isInteger(value) ? String(value) : Math.abs(value) >= 10 ** digits ? value.toFixed(0) : String(Number(value.toPrecision(digits)));
export const percent = (share) => `${Math.round(100 * share)}%`;
export const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

/** A file's stamps count from 0, and a camera's from 1970. */
export const clock = (time) =>
  time < 1e8
    ? `${time.toFixed(2)} s`
    : new Date(1000 * time).toLocaleString([], {
        ...(Date.now() / 1000 - time > 12 * 3600 && { month: "short", day: "numeric" }),
        hour: "2-digit", minute: "2-digit", second: "2-digit", fractionalSecondDigits: 1, hour12: false,
      });

export const facts = (rows) =>
  html("table", {}, html("tbody", {}, rows.map(([name, ...value]) => html("tr", {}, html("th", { scope: "row" }, name), html("td", {}, value)))));
