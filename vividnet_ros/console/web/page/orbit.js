// Lets the operator look at a scene of solids from any side, by dragging, with keys, or with the buttons under it.

import { button, html } from "./dom.js";
import { cross, minus, turnAbout, unit } from "./geometry.js";
import { Viewpoint } from "./viewpoint.js";

// A drag across the whole picture turns it by this many radians, so that one drag can show the far side.
const RADIANS_ACROSS = 1.5 * Math.PI;
// The radians of one press of an arrow key.
const KEY_STEP = Math.PI / 12;
// The factor of one step of zoom, and the limits of the zoom.
const ZOOM_STEP = 1.25, MIN_ZOOM = 0.25, MAX_ZOOM = 8;
const within = (value, low, high) => Math.min(Math.max(value, low), high);

/** The operator's choice of a viewpoint for one <svg>. It calls `redraw` after each change. */
export class Orbit {
  // `start` is the viewpoint that is turned, with the point that it turns round.
  #turn = 0; #tilt = 0; #zoom = 1; #start = null; #startKey = ""; #bar = null; #reset = null; #active = false;

  constructor(element, redraw) {
    Object.assign(this, { element, redraw });
    const keys = {
      ArrowLeft: () => this.#move(-KEY_STEP, 0), ArrowRight: () => this.#move(KEY_STEP, 0),
      ArrowUp: () => this.#move(0, -KEY_STEP), ArrowDown: () => this.#move(0, KEY_STEP),
      "+": () => this.#magnify(ZOOM_STEP), "=": () => this.#magnify(ZOOM_STEP), "-": () => this.#magnify(1 / ZOOM_STEP),
      Home: () => this.#home(),
    };
    element.addEventListener("keydown", (event) => {
      if (!this.#active || !keys[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
      // The live view would otherwise skip a question, or begin an answer.
      event.stopPropagation();
      event.preventDefault();
      keys[event.key]();
    });
  }

  get #moved() {
    return this.#turn !== 0 || this.#tilt !== 0 || this.#zoom !== 1;
  }

  /** Shows the controls if the scene has solids, and returns the viewpoint to draw it from, or else null. */
  viewpointFor({ space, observation: { source, frame_id, lens } }) {
    this.#offer(Boolean(space));
    if (!space) return null;
    // Once turned, the view stays put while the camera and the objects move.
    const key = lens ? `${source} ${frame_id}` : "";
    if (!this.#moved || !key || key !== this.#startKey) [this.#start, this.#startKey] = [space, key];
    const { centre, up } = this.#start, start = new Viewpoint(this.#start), vertical = [0, 0, up];
    const elevation = Math.asin(up * unit(minus(start.position, centre))[2]), [x, y] = start.axes[0];
    this.#tilt = within(this.#tilt, Math.min(-elevation, 0), Math.PI / 2 - elevation);
    this.#reset.disabled = !this.#moved;
    const level = Math.hypot(x, y) > 0.5 ? unit([x, y, 0]) : unit(cross(start.axes[2], vertical));
    return start.orbited(centre, turnAbout(level, -this.#tilt)).orbited(centre, turnAbout(vertical, -this.#turn)).zoomed(centre, this.#zoom);
  }

  /** Returns a `drag` handler for SceneView, which turns the scene along with the pointer. */
  dragging() {
    let last = null;
    return (_, to) => {
      const radians = RADIANS_ACROSS / this.#start.lens.width;
      if (last) this.#move((to.x - last.x) * radians, (to.y - last.y) * radians);
      last = to;
      return [];
    };
  }

  #offer(active) {
    if (active === this.#active) return;
    this.#active = active;
    if (!this.#bar) {
      this.#reset = button("Reset view", () => this.#home());
      this.#bar = html("div", { class: "row orbit" },
        html("span", { class: "quiet grow" }, "Drag to turn ", html("kbd", {}, "← → ↑ ↓")),
        button("−", () => this.#magnify(1 / ZOOM_STEP), { "aria-label": "Zoom out" }),
        button("+", () => this.#magnify(ZOOM_STEP), { "aria-label": "Zoom in" }), this.#reset);
      this.element.after(this.#bar);
    }
    this.#bar.hidden = !active;
    this.element.classList.toggle("turnable", active);
    if (active) this.element.setAttribute("tabindex", 0);
    else this.element.removeAttribute("tabindex");
  }

  #move(turn, tilt) {
    this.#turn += turn;
    this.#tilt += tilt;
    this.redraw();
  }

  #magnify(factor) {
    this.#zoom = within(this.#zoom * factor, MIN_ZOOM, MAX_ZOOM);
    this.redraw();
  }

  #home() {
    [this.#turn, this.#tilt, this.#zoom] = [0, 0, 1];
    this.redraw();
  }
}
