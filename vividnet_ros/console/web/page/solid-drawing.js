// Draws a scene of solids in perspective, in a picture's pixels. It has the methods of flat-drawing.js, and the look of
// scene/drawing/perspective.py.

import { svg } from "./dom.js";
import { bounds, circlePoints, contains, dot, minus, outside, plus, rotated, turnAbout, unit } from "./geometry.js";
import { ProjectedSolid, ROUND_CORNERS, backToFront } from "./projected-solid.js";
import { byLayer, colour, isGuessed, leaves } from "./scene-tree.js";

// The brightness of a face that is turned away from the light, what facing it adds, and that of an edge.
const AMBIENT = 0.5, DIFFUSE = 0.6, EDGE = 0.35;
// Faces are lit in this many steps, and those of one step share an element. More would slow the page in a crowded scene.
const SHADES = 24;
// The light is this far to the viewer's left and behind them, as shares of its height.
const LIGHT_LEFT = 0.5, LIGHT_BEHIND = 0.25;
// A drag reaches at most this many times as far as its object is from the viewer, even if it passes the horizon.
const MAX_REACH = 3;
const Z_AXIS = [0, 0, 1];

const line = (pixels) => (pixels.length ? `M${pixels.map(([x, y]) => `${Math.round(10 * x) / 10},${Math.round(10 * y) / 10}`).join(" ")}` : "");
const area = (pixels) => (pixels.length ? `${line(pixels)}Z` : "");
/** Returns a path of straight lines. Those that follow on are joined, so that a pattern of dashes runs along them. */
const joined = (lines) => lines.map((ends, index) => (lines[index - 1]?.[1] === ends[0] ? line([ends[1]]).replace("M", "L") : line(ends))).join("");
/** Returns the outlines in the SVG path of a flat primitive, which has only straight sides. */
const rimsOf = (path) => path.match(/[^MZ]+/g).map((rim) => rim.split(" ").map((pair) => pair.split(",").map(Number)));

/** Makes the SVG elements of one scene. If they are to lie `overPicture`, solids are only their visible edges. */
export class SolidDrawing {
  constructor(scene, pose, viewpoint, overPicture) {
    Object.assign(this, { scene, pose, viewpoint, overPicture, down: 1, box: scene.box });
    const all = leaves(scene.observation.objects), [x, y] = viewpoint.axes[0], { up, triangles } = scene.space;
    this.toLight = unit([up * LIGHT_BEHIND * y - LIGHT_LEFT * x, -up * LIGHT_BEHIND * x - LIGHT_LEFT * y, up]);
    this.solids = new Map(all.flatMap((leaf, index) => (leaf.solid ? [[leaf, Object.assign(this.#projected(leaf, leaf.solid, triangles[index]), { leaf })]] : [])));
    this.rims = new Map(all.flatMap((leaf, index) => (leaf.solid ? [] : [[leaf, rimsOf(scene.shapes[index]).map((rim) => this.#ownOutline(leaf, rim))]])));
  }

  /** Projects an item's solid, moved to the item's `pose`. A predicted pose ends in a position and an orientation. */
  #projected(item, solid, triangles) {
    const [x, y, angle, , ...inSpace] = this.pose(item), turn = turnAbout(Z_AXIS, angle - item.angle);
    if (inSpace.length) return new ProjectedSolid({ ...solid, position: inSpace.slice(0, 3), orientation: unit(inSpace.slice(3)) }, triangles, (point) => point, this.viewpoint);
    return new ProjectedSolid(solid, triangles, (point) => plus([x, y, 0], rotated(minus(point, [item.x, item.y, 0]), turn)), this.viewpoint);
  }

  /** Returns the pixels of an outline that lies on the surface, and is given in the item's own frame. */
  #ownOutline(item, corners) {
    const [x, y, angle] = this.pose(item), turn = turnAbout(Z_AXIS, angle);
    return this.#onSurface(corners.map((corner) => plus([x, y, 0], rotated([...corner, 0], turn))));
  }

  #onSurface(points) {
    return this.viewpoint.pixels(points.map(([x, y]) => [x, y, 0]));
  }

  #outlines(leaf) {
    return this.rims.get(leaf) ?? [this.solids.get(leaf).outline];
  }

  elements() {
    const described = (leaf, kind) => ({ class: `leaf ${kind} ${isGuessed(leaf) ? "guessed" : ""}`, "data-track": leaf.track });
    const flat = byLayer(this.rims.keys()).map((leaf) => this.outline(leaf, { ...described(leaf, ""), fill: colour(leaf) }));
    const solids = backToFront([...this.solids.values()]);
    const bodies = solids.map((solid) => svg("g", described(solid.leaf, "solid"), this.overPicture ? this.#visibleEdges(solid) : this.#lit(solid)));
    if (this.overPicture) return [...flat, ...bodies];
    const shadows = solids.map((solid) => area(this.#onSurface(solid.shadow(this.toLight))));
    return [...this.#surface(), ...flat, svg("path", { class: "shadows", d: shadows.join("") }), ...bodies];
  }

  /** Returns the surface with its grid. The part that the camera saw is lighter. */
  #surface() {
    const { grid } = this.scene.space, { view } = this.scene.observation, edge = [...grid[0], grid[1][1], grid[1][0]];
    return [
      svg("path", { class: "unseen", d: area(this.#onSurface(edge)) }),
      svg("path", { class: "surface", d: area(this.#onSurface(view.length ? view : edge)) }),
      svg("path", { class: "grid", d: grid.map((ends) => line(this.#onSurface(ends))).join("") }),
    ];
  }

  #lit({ leaf, faces, edges, outline, isSphere }) {
    const paths = new Map();
    for (const { normal, pixels } of faces) {
      const shade = isSphere ? 1 : Math.round(SHADES * Math.max(dot(normal, this.toLight), 0)) / SHADES;
      paths.set(shade, (paths.get(shade) ?? "") + area(pixels));
    }
    const painted = [...paths].map(([shade, d]) => {
      // A stroke of the same colour closes the seams between faces.
      const fill = colour(leaf, AMBIENT + DIFFUSE * shade);
      return svg("path", { class: "face", d, fill, stroke: fill });
    });
    const shading = isSphere && svg("path", { class: "ball", d: area(outline) });
    return [...painted, shading, svg("path", { class: "edges", d: joined(edges), stroke: isGuessed(leaf) ? undefined : colour(leaf, EDGE) })];
  }

  #visibleEdges({ edges, outline, hiddenBy }) {
    const seen = hiddenBy.filter(({ leaf }) => !isGuessed(leaf));
    const visible = seen.reduce((rest, cover) => rest.flatMap((ends) => outside(ends, cover.outline)), edges);
    return [svg("path", { class: "target", d: area(outline) }), svg("path", { class: "edges", d: joined(visible) })];
  }

  outline(leaf, attributes) {
    return svg("path", { d: this.#outlines(leaf).map(area).join(""), ...attributes });
  }

  whole(item) {
    const corners = [[-1, -1], [1, -1], [1, 1], [-1, 1]].map(([x, y]) => [(x * item.width) / 2, (y * item.height) / 2]);
    const outline = item.solid ? this.#projected(item, { ...item.solid, shape: "box" }).outline : this.#ownOutline(item, corners);
    return svg("path", { class: "whole", d: area(outline) });
  }

  #bounds(item) {
    return bounds(leaves([item]).flatMap((leaf) => this.#outlines(leaf)[0]));
  }

  above(item, size) {
    const [left, top, right] = this.#bounds(item);
    // What is out of view has no outline. Its label goes far below the picture, where it is left out.
    return left <= right ? [(left + right) / 2, top - size / 2] : [0, Infinity];
  }

  /** Tries above the primitive, on it and below it, since one in a stack has another above it. */
  clearPlace(leaf, size) {
    const [x, above] = this.above(leaf, size), [, top, , bottom] = this.#bounds(leaf), own = this.solids.get(leaf);
    const covers = (y, others) => others.some((other) => other !== own && contains(other.outline, [x, y - size / 3]));
    const all = [...this.solids.values()], inFront = own?.hiddenBy ?? all;
    const places = [[above, all], [(top + bottom) / 2, inFront], [(top + 3 * bottom) / 4, inFront], [bottom + size, all]];
    const [y] = places.find((place) => !covers(...place)) ?? [];
    return y === undefined ? null : [x, y];
  }

  /** Returns where the scene's [x, y] is drawn, at the height of an item's centre or else on the surface, or null. */
  drawn([x, y], item) {
    return this.viewpoint.pixels([[x, y, item?.solid?.position[2] ?? 0]])[0] ?? null;
  }

  under({ x, y }, item) {
    const { position } = this.viewpoint, ray = unit(this.viewpoint.ray([x, y])), centre = item.solid?.position ?? [item.x, item.y, 0];
    const distance = (centre[2] - position[2]) / ray[2], reach = MAX_REACH * Math.hypot(...minus(centre, position));
    return plus(position, ray, distance > 0 ? Math.min(distance, reach) : reach).slice(0, 2);
  }

  circle([x, y], radius, attributes, item) {
    const points = circlePoints([x, y, item?.solid?.position[2] ?? 0], Z_AXIS, radius, ROUND_CORNERS);
    return svg("path", { d: area(this.viewpoint.pixels(points)), ...attributes });
  }
}
