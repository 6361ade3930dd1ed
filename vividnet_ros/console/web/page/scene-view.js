// Draws a scene in an <svg>, as the camera's picture or the robot's drawing, with labels, highlights and predicted
// paths. Also has helpers that search a scene's tree of objects.

import { svg } from "./dom.js";

// The labels' font size, in screen pixels. Larger labels would overlap more, and overlapping labels are left out.
const TEXT_PX = 12;
// A pointer that moves less than this many screen pixels is clicking, which allows for a hand that slips.
const DRAG_PX = 16;
// An object that moves less than this many screen pixels gets no predicted path, which would be a mere speck.
const MIN_PATH_PX = 6;
// A path gets an uncertainty circle once in this many steps, counted from its end. More circles would hide the path.
const UNCERTAINTY_EVERY = 10;

/** Returns the items and all their parts, depth first. */
export const walk = (items) => items.flatMap((item) => [item, ...walk(item.parts)]);
export const leaves = (items) => walk(items).filter((item) => !item.parts.length);
export const find = (scene, track) => scene && walk(scene.observation.objects).find((item) => item.track === track);
/** Returns the top-level object that is or contains the track. */
export const rootOf = (scene, track) => scene?.observation.objects.find((root) => walk([root]).some((item) => item.track === track));
/** Abbreviates a track number. It can have sixteen digits, but the last three tell apart the tracks in view. */
export const shortTrack = (track) => (track < 1e5 ? `#${track}` : `…${String(track).slice(-3)}`);
export const title = (item) => `${item.label || item.symbol} ${shortTrack(item.track)}`;
export const colour = ({ attributes: { red = 0.5, green = 0.5, blue = 0.5 } }) => `rgb(${255 * red} ${255 * green} ${255 * blue})`;

// Marks' symbol ids start at `FIRST_MARK_ID` in scene/model.py.
const isMark = (leaf) => leaf.symbol_id >= 2 ** 30;
const svgTransform = ([x, y, angle]) => `translate(${x} ${y}) rotate(${(angle * 180) / Math.PI})`;

/** Shows one scene at a time in an <svg> element, and reports pointer gestures in the scene's coordinates. */
export class SceneView {
  /** `names` says which objects get labels: "all", "taught" (composites only) or "none". */
  constructor(element, { names = "all" } = {}) {
    Object.assign(this, { element, names, scene: null });
    element.classList.add("scene-view");
    this.table = svg("rect", { class: "table" });
    this.picture = svg("image", { preserveAspectRatio: "none" });
    this.layers = Object.fromEntries(["leaves", "ahead", "marks", "names", "corners", "gesture"].map((name) => [name, svg("g", { class: name })]));
    element.append(this.table, this.picture, ...Object.values(this.layers));
  }

  /** The size of one screen pixel, in the scene's unit. */
  get pixel() {
    const { width, height } = this.element.getBoundingClientRect(), [, , across, down] = this.scene.box;
    return Math.max(across / (width || across), down / (height || down));
  }

  /**
   * Draws a scene, over `picture` if one is given. `poses` overrides tracks' [x, y, angle]. `marks` lists the tracks to
   * highlight, under "asked" (in the current question) and "chosen" (selected).
   */
  show(scene, { picture = "", poses = {}, marks = {} } = {}) {
    this.scene = scene;
    // The screen's y points down, so a scene whose y points up is flipped.
    this.down = scene.y_up ? -1 : 1;
    const [x, minY, width, height] = scene.box, y = this.down > 0 ? minY : -minY - height, { objects } = scene.observation;
    this.box = [x, y, width, height];
    this.element.setAttribute("viewBox", this.box.join(" "));
    for (const name of ["leaves", "ahead", "marks", "gesture"]) this.layers[name].setAttribute("transform", `scale(1 ${this.down})`);
    this.element.classList.toggle("light", scene.light);
    if (scene.observation.view.length) this.element.style.aspectRatio = `${width} / ${height}`;
    for (const part of [this.table, this.picture]) for (const [name, value] of Object.entries({ x, y, width, height })) part.setAttribute(name, value);
    if (!picture) this.picture.removeAttribute("href");
    else if (this.picture.getAttribute("href") !== picture) this.picture.setAttribute("href", picture);

    const pose = (item) => poses[item.track] ?? [item.x, item.y, item.angle];
    this.shapes = new Map(leaves(objects).map((leaf, index) => [leaf, scene.shapes[index]]));
    const outline = (leaf, attributes) => svg("path", { d: this.shapes.get(leaf), transform: svgTransform(pose(leaf)), ...attributes });
    this.layers.leaves.replaceChildren(...leaves(objects).sort((a, b) => a.layer - b.layer || isMark(a) - isMark(b)).map((leaf) =>
      outline(leaf, { class: `leaf ${["coasted", "filled"].includes(leaf.sighting) ? "guessed" : ""}`, fill: colour(leaf), "data-track": leaf.track })));
    if (this.names === "none") return;

    const marked = (kind) => walk(objects).filter((item) => marks[kind]?.includes(item.track));
    this.layers.marks.replaceChildren(
      ...objects.filter((item) => item.parts.length).map((item) =>
        svg("rect", { class: "whole", x: -item.width / 2, y: -item.height / 2, width: item.width, height: item.height, transform: svgTransform(pose(item)) })),
      ...[["asked", "halo"], ["asked", "asked"], ["chosen", "chosen"]].flatMap(([kind, style]) => leaves(marked(kind)).map((leaf) => outline(leaf, { class: style }))));
    this.#drawLabels(objects, pose, marked("asked"));
  }

  /**
   * Labels the objects, and gives those in the current question one further label. These and taught names move up or
   * down to avoid each other. A primitive's label is left out if it would overlap a label or cover another shape.
   */
  #drawLabels(objects, pose, asked) {
    const pixel = this.pixel, size = TEXT_PX * pixel, [left, top, width, height] = this.box, taken = [];
    const above = (item) => {
      const [x, y, angle] = pose(item), round = !item.parts.length && !item.symmetry;
      const rise = round ? item.height : Math.abs(item.width * Math.sin(angle)) + Math.abs(item.height * Math.cos(angle));
      return [x, this.down * y - rise / 2 - size / 2];
    };
    const label = (text, [x, y], kind) => {
      const half = 0.3 * size * text.length;
      if (x < left - half || x > left + width + half || y > top + height) return [];
      [x, y] = [Math.min(Math.max(x, left + half), left + width - half), Math.max(y, top + size)];
      if (taken.some((other) => Math.abs(other.x - x) < other.half + half && Math.abs(other.y - y) < size)) return [];
      taken.push({ x, y, half });
      // Browsers do not draw very small fonts, so the text is scaled instead.
      return [svg("text", { transform: `translate(${x} ${y}) scale(${pixel})`, "font-size": TEXT_PX, class: kind }, text)];
    };
    const solid = leaves(objects).filter((leaf) => !leaf.attributes.stroke);
    const clear = (item) => {
      const [x, y] = above(item), covers = (other) => Math.hypot(pose(other)[0] - x, this.down * pose(other)[1] - y) < Math.min(other.width, other.height) / 2 + size;
      return !solid.some((other) => other !== item && covers(other));
    };
    const shifted = (text, [x, y], kind) => [0, -1, 1, -2, 2].reduce((drawn, lines) => (drawn.length ? drawn : label(text, [x, y + 1.1 * lines * size], kind)), []);
    const tops = asked.map(above), composites = objects.filter((item) => item.parts.length).sort((a, b) => b.parts.length - a.parts.length);
    this.layers.names.replaceChildren(
      ...composites.flatMap((item) => shifted(title(item), above(item), "whole")),
      ...(asked.length ? shifted("What is this?", [tops.reduce((sum, [x]) => sum + x, 0) / tops.length, Math.min(...tops.map(([, y]) => y))], "asked") : []),
      ...objects.filter((item) => this.names === "all" && !item.parts.length && !asked.includes(item) && clear(item)).flatMap((item) => label(title(item), above(item), "")));
  }

  /**
   * Draws each moving object's predicted path from the scene's time on, with circles that hold it with 90% probability,
   * and crosses at contacts. `ghosts` also outlines where it starts. A null `future` clears the paths.
   */
  showFuture(future, { ghosts = false } = {}) {
    const drawn = [];
    if (future && this.scene) {
      const pixel = this.pixel, { objects, time } = this.scene.observation;
      const steps = future.poses.filter((_, index) => future.times[index] >= time - 1e-4);
      for (const item of objects) {
        const path = steps.map((poses) => poses[item.track]).filter(Boolean);
        if (!path.some(([x, y]) => Math.hypot(x - item.x, y - item.y) > MIN_PATH_PX * pixel)) continue;
        drawn.push(svg("polyline", { class: "path", points: path.map(([x, y]) => `${x},${y}`).join(" ") }));
        path.forEach(([cx, cy, , r], index) => index && (path.length - 1 - index) % UNCERTAINTY_EVERY === 0 && drawn.push(svg("circle", { class: "doubt", cx, cy, r })));
        for (const leaf of ghosts ? leaves([item]) : []) {
          drawn.push(svg("path", { class: "ghost", d: this.shapes.get(leaf), transform: svgTransform([leaf.x, leaf.y, leaf.angle]) }));
        }
      }
      const arm = 4 * pixel;
      for (const [x, y] of future.contacts) {
        drawn.push(svg("path", { class: "contact", d: `M${x - arm} ${y - arm}L${x + arm} ${y + arm}M${x + arm} ${y - arm}L${x - arm} ${y + arm}` }));
      }
    }
    this.layers.ahead.replaceChildren(...drawn);
  }

  /**
   * Calls `onDown` on each press, with the track under the pointer and whether the pointer is a finger. `onDown` may
   * return `click`, `drag` and `drop` handlers for the rest of the gesture. `drag` returns SVG elements to show
   * meanwhile. A finger scrolls the page, unless there is a `drag` handler.
   */
  onPointer(onDown) {
    let dragging = false;
    const stopScrolling = (event) => dragging && event.cancelable && event.preventDefault();
    // The browser waits for a touch's listeners only where there was one before the touch began.
    this.element.addEventListener("touchmove", stopScrolling, { passive: false });
    const at = (event) => new DOMPoint(event.clientX, event.clientY).matrixTransform(this.layers.gesture.getScreenCTM().inverse());
    this.element.addEventListener("pointerdown", (first) => {
      const gesture = this.scene && first.isPrimary && !first.button && onDown(Number(first.target.dataset.track) || null, first.pointerType === "touch");
      if (!gesture) return;
      const from = at(first), listeners = new AbortController(), options = { signal: listeners.signal };
      let dragged = false;
      dragging = Boolean(gesture.drag);
      // Touch events stay with the shape that was touched, even once a redrawing has taken it out of the picture.
      first.target.addEventListener("touchmove", stopScrolling, { ...options, passive: false });
      const end = () => ((dragging = false), listeners.abort(), this.layers.gesture.replaceChildren());
      this.element.setPointerCapture(first.pointerId);
      this.element.addEventListener("pointermove", (event) => {
        dragged ||= Math.hypot(event.clientX - first.clientX, event.clientY - first.clientY) > DRAG_PX;
        if (dragged && gesture.drag) this.layers.gesture.replaceChildren(...gesture.drag(from, at(event)));
      }, options);
      this.element.addEventListener("pointerup", (event) => (end(), dragged ? gesture.drop?.(from, at(event)) : gesture.click?.(from)), options);
      this.element.addEventListener("pointercancel", end, options);
    });
  }
}
