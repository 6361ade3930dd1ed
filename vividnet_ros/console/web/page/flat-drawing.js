// Draws a flat scene from above, in the scene's own unit. solid-drawing.js has the same methods for a scene of solids.

import { svg } from "./dom.js";
import { byLayer, colour, isGuessed, leaves } from "./scene-tree.js";

const svgTransform = ([x, y, angle]) => `translate(${x} ${y}) rotate(${(angle * 180) / Math.PI})`;

/**
 * Makes the SVG elements of one scene. `pose` gives the [x, y, angle] at which to draw an item. `box` is the area to
 * show, and `down` is -1 if the elements must be flipped, since the screen's y points down.
 */
export class FlatDrawing {
  constructor(scene, pose) {
    const [x, y, width, height] = scene.box;
    this.pose = pose;
    this.down = scene.y_up ? -1 : 1;
    this.box = [x, scene.y_up ? -y - height : y, width, height];
    this.shapes = new Map(leaves(scene.observation.objects).map((leaf, index) => [leaf, scene.shapes[index]]));
    this.filled = [...this.shapes.keys()].filter((leaf) => !leaf.attributes.stroke);
  }

  /** Returns the elements that show the scene, from back to front. */
  elements() {
    return byLayer(this.shapes.keys()).map((leaf) =>
      this.outline(leaf, { class: `leaf ${isGuessed(leaf) ? "guessed" : ""}`, fill: colour(leaf), "data-track": leaf.track }));
  }

  outline(leaf, attributes) {
    return svg("path", { d: this.shapes.get(leaf), transform: svgTransform(this.pose(leaf)), ...attributes });
  }

  /** Returns the box round a composite. */
  whole(item) {
    return svg("rect", { class: "whole", x: -item.width / 2, y: -item.height / 2, width: item.width, height: item.height, transform: svgTransform(this.pose(item)) });
  }

  /** Returns the unflipped place just above an item, for a label of this size. */
  above(item, size) {
    const [x, y, angle] = this.pose(item), round = !item.parts.length && !item.symmetry;
    const rise = round ? item.height : Math.abs(item.width * Math.sin(angle)) + Math.abs(item.height * Math.cos(angle));
    return [x, this.down * y - rise / 2 - size / 2];
  }

  /** Returns a place for a primitive's label that covers no other shape, or null. */
  clearPlace(leaf, size) {
    const [x, y] = this.above(leaf, size);
    const covers = (other) => Math.hypot(this.pose(other)[0] - x, this.down * this.pose(other)[1] - y) < Math.min(other.width, other.height) / 2 + size;
    return this.filled.some((other) => other !== leaf && covers(other)) ? null : [x, y];
  }

  /** Returns where the scene's [x, y] is drawn. */
  drawn([x, y]) {
    return [x, y];
  }

  /** Returns the scene's [x, y] that is drawn at a point. */
  under({ x, y }) {
    return [x, y];
  }

  /** Returns a circle of radius `r` round the scene's [x, y]. */
  circle([cx, cy], r, attributes) {
    return svg("circle", { cx, cy, r, ...attributes });
  }
}
