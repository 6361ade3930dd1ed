// Shows a scene in an <svg>, as the camera's picture or the robot's drawing, with labels, highlights and predicted
// paths. flat-drawing.js or solid-drawing.js makes the shapes.

import { svg } from "./dom.js";
import { FlatDrawing } from "./flat-drawing.js";
import { Orbit } from "./orbit.js";
import { leaves, title, walk } from "./scene-tree.js";
import { SolidDrawing } from "./solid-drawing.js";
import { Viewpoint } from "./viewpoint.js";

// The labels' font size, in screen pixels. Larger labels would overlap more, and overlapping labels are left out.
const TEXT_PX = 12;
// A pointer that moves less than this many screen pixels is clicking, which allows for a hand that slips.
const DRAG_PX = 16;
// An object that moves less than this many screen pixels gets no predicted path, which would be a mere speck.
const MIN_PATH_PX = 6;
// A path gets an uncertainty circle once in this many steps, counted from its end. More circles would hide the path.
const UNCERTAINTY_EVERY = 10;
// The lists of faults that a near miss has.
const FAULT_KINDS = ["missing", "misplaced", "extra", "chipped"];

/** Shows one scene at a time in an <svg> element, and reports pointer gestures in the coordinates of its `drawing`. */
export class SceneView {
  // The last arguments of `show` and `showFuture`, to draw again from another side.
  #options = {}; #future = [null]; #onDown = null;

  /**
   * `names` says which objects get labels: "all", "taught" (composites only) or "none". `solids` says how those are
   * shown: "turnable", "still", or as "edges" over the camera's picture.
   */
  constructor(element, { names = "all", solids = "turnable" } = {}) {
    Object.assign(this, { element, names, solids, scene: null });
    element.classList.add("scene-view");
    this.table = svg("rect", { class: "table" });
    this.picture = svg("image", { preserveAspectRatio: "none" });
    this.layers = Object.fromEntries(["leaves", "ahead", "marks", "names", "corners", "gesture"].map((name) => [name, svg("g", { class: name })]));
    element.append(this.table, this.picture, ...Object.values(this.layers));
    this.orbit = solids === "turnable" ? new Orbit(element, () => (this.show(this.scene, this.#options), this.showFuture(...this.#future))) : null;
    this.#followPointer();
  }

  /** The size of one screen pixel, in the drawing's unit. */
  get pixel() {
    const { width, height } = this.element.getBoundingClientRect(), [, , across, down] = this.scene.box;
    return Math.max(across / (width || across), down / (height || down));
  }

  #drawingOf(scene, poses) {
    const pose = (item) => poses[item.track] ?? [item.x, item.y, item.angle];
    const viewpoint = this.orbit ? this.orbit.viewpointFor(scene) : scene.space && new Viewpoint(scene.space);
    return viewpoint ? new SolidDrawing(scene, pose, viewpoint, this.solids === "edges") : new FlatDrawing(scene, pose);
  }

  /**
   * Draws a scene, over `picture` if one is given. `poses` overrides tracks' [x, y, angle]. `marks` lists the tracks to
   * highlight, under "asked" (in the current question) and "chosen" (selected).
   */
  show(scene, options = {}) {
    const { picture = "", poses = {}, marks = {} } = options, drawing = this.#drawingOf(scene, poses);
    [this.scene, this.drawing, this.#options] = [scene, drawing, options];
    const [x, y, width, height] = drawing.box, { objects } = scene.observation;
    this.element.setAttribute("viewBox", drawing.box.join(" "));
    for (const name of ["leaves", "ahead", "marks", "gesture"]) this.layers[name].setAttribute("transform", `scale(1 ${drawing.down})`);
    this.element.classList.toggle("light", scene.light);
    if (scene.observation.view.length) this.element.style.aspectRatio = `${width} / ${height}`;
    for (const part of [this.table, this.picture]) for (const [name, value] of Object.entries({ x, y, width, height })) part.setAttribute(name, value);
    if (!picture) this.picture.removeAttribute("href");
    else if (this.picture.getAttribute("href") !== picture) this.picture.setAttribute("href", picture);

    this.layers.leaves.replaceChildren(...drawing.elements());
    if (this.names === "none") return;

    const faults = scene.observation.near_misses.flatMap((near) => FAULT_KINDS.flatMap((kind) => near[kind].map((fault) => ({ ...fault, kind, whole: near.symbol }))));
    const marked = (kind) => walk(objects).filter((item) => marks[kind]?.includes(item.track));
    this.layers.marks.replaceChildren(
      ...objects.filter((item) => item.parts.length).map((item) => drawing.whole(item)),
      ...[["asked", "halo"], ["asked", "asked"], ["chosen", "chosen"]].flatMap(([kind, style]) => leaves(marked(kind)).map((leaf) => drawing.outline(leaf, { class: style }))),
      ...faults.map(({ x, y, size, kind }) => drawing.circle([x, y], 0.7 * size, { class: `fault ${kind}` })));
    this.#drawLabels(objects, marked("asked"), faults);
  }

  /**
   * Labels the objects and the faults of near misses, and gives those in the current question one further label. These and taught names move up or
   * down to avoid each other. A primitive's label is left out if it would overlap a label or cover another shape.
   */
  #drawLabels(objects, asked, faults) {
    const { pixel, drawing } = this, size = TEXT_PX * pixel, [left, top, width, height] = drawing.box, taken = [];
    const above = (item) => drawing.above(item, size);
    const label = (text, [x, y], kind) => {
      const half = 0.3 * size * text.length;
      if (x < left - half || x > left + width + half || y > top + height) return [];
      [x, y] = [Math.min(Math.max(x, left + half), left + width - half), Math.max(y, top + size)];
      if (taken.some((other) => Math.abs(other.x - x) < other.half + half && Math.abs(other.y - y) < size)) return [];
      taken.push({ x, y, half });
      // Browsers do not draw very small fonts, so the text is scaled instead.
      return [svg("text", { transform: `translate(${x} ${y}) scale(${pixel})`, "font-size": TEXT_PX, class: kind }, text)];
    };
    const clear = (item, place = drawing.clearPlace(item, size)) => (place ? label(title(item), place, "") : []);
    const shifted = (text, [x, y], kind) => [0, -1, 1, -2, 2].reduce((drawn, lines) => (drawn.length ? drawn : label(text, [x, y + 1.1 * lines * size], kind)), []);
    const tops = asked.map(above), composites = objects.filter((item) => item.parts.length).sort((a, b) => b.parts.length - a.parts.length);
    const beneath = ({ x, y, size: side }, [left, top] = drawing.drawn([x, y]) ?? [NaN, NaN]) => [left, drawing.down * top + (this.scene.space ? 0 : 0.7 * side) + size];
    this.layers.names.replaceChildren(
      ...faults.filter((fault) => !beneath(fault).some(Number.isNaN)).flatMap((fault) => shifted(`${fault.whole}: ${fault.kind} ${fault.symbol}`, beneath(fault), "fault")),
      ...composites.flatMap((item) => shifted(title(item), above(item), "whole")),
      ...(asked.length ? shifted("What is this?", [tops.reduce((sum, [x]) => sum + x, 0) / tops.length, Math.min(...tops.map(([, y]) => y))], "asked") : []),
      ...objects.filter((item) => this.names === "all" && !item.parts.length && !asked.includes(item)).flatMap((item) => clear(item)));
  }

  /**
   * Draws each moving object's predicted path from the scene's time on, with circles that hold it with 90% probability,
   * and crosses at contacts. `ghosts` also outlines where it starts. A null `future` clears the paths.
   */
  showFuture(future, { ghosts = false } = {}) {
    this.#future = [future, { ghosts }];
    const drawn = [];
    if (future && this.scene) {
      const pixel = this.pixel, { objects, time } = this.scene.observation, drawing = ghosts ? this.#drawingOf(this.scene, {}) : this.drawing;
      const steps = future.poses.filter((_, index) => future.times[index] >= time - 1e-4);
      for (const item of objects) {
        const path = steps.map((poses) => poses[item.track]).filter(Boolean);
        const [start, ...points] = [[item.x, item.y], ...path].map((place) => drawing.drawn(place, item)).filter(Boolean);
        if (!points.some(([x, y]) => Math.hypot(x - start[0], y - start[1]) > MIN_PATH_PX * pixel)) continue;
        drawn.push(svg("polyline", { class: "path", points: points.join(" ") }));
        path.forEach((pose, index) => index && (path.length - 1 - index) % UNCERTAINTY_EVERY === 0 && drawn.push(drawing.circle(pose, pose[3], { class: "doubt" }, item)));
        for (const leaf of ghosts ? leaves([item]) : []) drawn.push(drawing.outline(leaf, { class: "ghost" }));
      }
      const arm = 4 * pixel;
      for (const [x, y] of future.contacts.map((place) => drawing.drawn(place)).filter(Boolean)) {
        drawn.push(svg("path", { class: "contact", d: `M${x - arm} ${y - arm}L${x + arm} ${y + arm}M${x + arm} ${y - arm}L${x - arm} ${y + arm}` }));
      }
    }
    this.layers.ahead.replaceChildren(...drawn);
  }

  /**
   * Calls `onDown` on each press, with the track under the pointer and whether the pointer is a finger. `onDown` may
   * return `click`, `drag` and `drop` handlers for the rest of the gesture. `drag` returns SVG elements to show
   * meanwhile. Without a `drag` handler, dragging turns a scene of solids, and elsewhere a finger scrolls the page.
   */
  onPointer(onDown) {
    this.#onDown = onDown;
  }

  #gestureFor({ target, pointerType }) {
    const gesture = this.#onDown?.(Number(target.closest("[data-track]")?.dataset.track) || null, pointerType === "touch");
    return this.orbit && this.scene.space && !gesture?.drag ? { ...gesture, drag: this.orbit.dragging() } : gesture;
  }

  #followPointer() {
    let dragging = false;
    const stopScrolling = (event) => dragging && event.cancelable && event.preventDefault();
    // The browser waits for a touch's listeners only where there was one before the touch began.
    this.element.addEventListener("touchmove", stopScrolling, { passive: false });
    const at = (event) => new DOMPoint(event.clientX, event.clientY).matrixTransform(this.layers.gesture.getScreenCTM().inverse());
    this.element.addEventListener("pointerdown", (first) => {
      const gesture = this.scene && first.isPrimary && !first.button && this.#gestureFor(first);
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
