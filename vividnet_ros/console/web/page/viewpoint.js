// A pinhole camera in space, as in scene/spatial/viewpoint.py.

import { clipped, dot, minus, plus, rotated, scaled } from "./geometry.js";

/** `axes` are the optical frame's: right, down and ahead. `lens` has width, height, fx, fy, cx and cy. */
export class Viewpoint {
  constructor({ position, axes, lens }) {
    Object.assign(this, { position, axes, lens });
    const { width, height, fx, fy, cx, cy } = lens;
    // The field of view's four sides, a picture's size outside it, since a wide page shows more than the picture.
    this.sides = [[fx, 0, cx + width], [-fx, 0, 2 * width - cx], [0, fy, cy + height], [0, -fy, 2 * height - cy]];
  }

  #own(point) {
    const offset = minus(point, this.position);
    return this.axes.map((axis) => dot(axis, offset));
  }

  /** Returns the pixels of the part of a polygon, a line or a single point that is in front of the camera. */
  pixels(points) {
    const { fx, fy, cx, cy } = this.lens, own = points.map((point) => this.#own(point));
    const shown = this.sides.reduce((rest, side) => clipped(rest, (point) => dot(point, side)), own);
    return shown.filter(([, , z]) => z > 0).map(([x, y, z]) => [(fx * x) / z + cx, (fy * y) / z + cy]);
  }

  /** Returns the direction through a pixel. */
  ray([x, y]) {
    const [right, down, ahead] = this.axes, { fx, fy, cx, cy } = this.lens;
    return plus(plus(ahead, right, (x - cx) / fx), down, (y - cy) / fy);
  }

  /** Returns this viewpoint carried round `centre` by a quaternion. */
  orbited(centre, turn) {
    return new Viewpoint({ ...this, position: plus(centre, rotated(minus(this.position, centre), turn)), axes: this.axes.map((axis) => rotated(axis, turn)) });
  }

  /** Returns this viewpoint with its picture magnified about a point in space. */
  zoomed(centre, factor) {
    const { fx, fy, cx, cy } = this.lens, [fixed = [cx, cy]] = this.pixels([centre]);
    const [x, y] = plus(fixed, scaled(minus([cx, cy], fixed), factor));
    return new Viewpoint({ ...this, lens: { ...this.lens, fx: fx * factor, fy: fy * factor, cx: x, cy: y } });
  }
}
