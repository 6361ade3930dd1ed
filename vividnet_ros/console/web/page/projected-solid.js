// Projects a solid into a picture, and finds the order in which solids hide each other.

import { bounds, circlePoints, convexHull, cross, dot, intersection, mean, minus, plus, rotated, unit } from "./geometry.js";

// The corners of a circle. With fewer, a cylinder's shading shows bands.
export const ROUND_CORNERS = 48;
// Two faces meet in a drawn edge if their normals differ by more than 35°, as in scene/drawing/depth_buffer.py.
const CREASE_COSINE = Math.cos((35 * Math.PI) / 180);

/** Returns the mesh of a prism of height 1. A face lists its vertices anticlockwise as seen from outside. */
function prism(corners) {
  const count = corners.length, bottom = corners.map((_, index) => index);
  const sides = bottom.map((index) => [index, (index + 1) % count, count + ((index + 1) % count), count + index]);
  return { vertices: [-0.5, 0.5].flatMap((z) => corners.map(([x, y]) => [x, y, z])), faces: [bottom.map((index) => count + index), bottom.reverse(), ...sides] };
}

const MESHES = {
  box: prism([[-0.5, -0.5], [0.5, -0.5], [0.5, 0.5], [-0.5, 0.5]]),
  cylinder: prism(circlePoints([0, 0, 0], [0, 0, 1], 0.5, ROUND_CORNERS)),
};

/**
 * A solid as one viewpoint sees it. `place` moves a point from where the solid is to where it is drawn, and a hull
 * needs its `triangles`. `faces` are those that face the camera, each with its `normal` and `pixels`. `edges` are the
 * lines to draw, and `outline` is the silhouette. A sphere has one face, which is the circle that bounds it.
 */
export class ProjectedSolid {
  #vertexPixels;

  constructor(solid, triangles, place, viewpoint) {
    Object.assign(this, { solid, viewpoint, centre: place(solid.position), isSphere: solid.shape === "sphere" });
    const { vertices, faces } = this.isSphere ? this.#rim() : (MESHES[solid.shape] ?? { vertices: solid.vertices, faces: triangles });
    const inScene = (own) => place(plus(solid.position, rotated(own.map((value, axis) => value * solid.size[axis]), solid.orientation)));
    this.vertices = this.isSphere ? vertices : vertices.map(inScene);
    this.#vertexPixels = this.vertices.map((vertex) => viewpoint.pixels([vertex])[0]);
    this.faces = faces.flatMap((indices) => {
      const [a, b, c] = indices.map((index) => this.vertices[index]);
      const normal = unit(cross(minus(b, a), minus(c, a))), offset = dot(normal, minus(a, viewpoint.position));
      return offset < 0 ? [{ indices, normal, offset, pixels: this.#pixels(indices) }] : [];
    });
    this.outline = convexHull(new Set(this.faces.flatMap((face) => face.pixels)));
    this.bounds = bounds(this.outline);
    this.edges = this.#edges();
  }

  /** Returns the pixels of the polygon or line between some vertices. Few need to be cut to the field of view. */
  #pixels(indices) {
    const pixels = indices.map((index) => this.#vertexPixels[index]);
    return pixels.every(Boolean) ? pixels : this.viewpoint.pixels(indices.map((index) => this.vertices[index]));
  }

  /** Returns the circle along which the camera's rays graze a sphere, as a mesh. It is empty from inside. */
  #rim() {
    const toEye = minus(this.viewpoint.position, this.centre), radius = this.solid.size[0] / 2, share = radius ** 2 / dot(toEye, toEye);
    if (share >= 1) return { vertices: [], faces: [] };
    const vertices = circlePoints(plus(this.centre, toEye, share), unit(toEye), radius * Math.sqrt(1 - share), ROUND_CORNERS);
    return { vertices, faces: [vertices.map((_, index) => index)] };
  }

  /** Returns the edges that only one near face has, and the creases between two. */
  #edges() {
    const edges = new Map(), count = this.vertices.length;
    for (const { indices, normal } of this.faces) {
      indices.forEach((start, index) => {
        const end = indices[(index + 1) % indices.length], twin = edges.get(end * count + start);
        if (!twin) edges.set(start * count + end, { ends: [start, end], normal });
        else if (dot(twin.normal, normal) > CREASE_COSINE) edges.delete(end * count + start);
      });
    }
    return [...edges.values()].map(({ ends }) => this.#pixels(ends).slice(0, 2)).filter((ends) => ends.length === 2);
  }

  /** Returns the multiple of a ray at which it enters the solid. The ray must pass through the outline. */
  entry(ray) {
    if (!this.isSphere) return Math.max(...this.faces.map(({ normal, offset }) => offset / dot(normal, ray)));
    const toCentre = minus(this.centre, this.viewpoint.position), square = dot(ray, ray), along = dot(ray, toCentre);
    return (along - Math.sqrt(Math.max(along ** 2 - square * (dot(toCentre, toCentre) - this.solid.size[0] ** 2 / 4), 0))) / square;
  }

  /** Returns the outline of its shadow on the surface, in space. `toLight` is a unit vector. */
  shadow(toLight) {
    const points = this.isSphere ? circlePoints(this.centre, toLight, this.solid.size[0] / 2, ROUND_CORNERS) : this.vertices;
    return convexHull(points.map((point) => plus(point, toLight, -point[2] / toLight[2])));
  }
}

/**
 * Returns the solids in drawing order, and gives each the list `hiddenBy` of those that cover some of it. Convex solids
 * that do not pass through each other have the same order along every ray that meets both, so one ray decides.
 */
export function backToFront(solids) {
  for (const solid of solids) solid.hiddenBy = [];
  solids.forEach((a, index) => {
    for (const b of solids.slice(0, index)) {
      const apart = [0, 1].some((axis) => a.bounds[axis] > b.bounds[axis + 2] || b.bounds[axis] > a.bounds[axis + 2]);
      const shared = apart ? [] : intersection(a.outline, b.outline);
      if (shared.length < 3) continue;
      const ray = a.viewpoint.ray(mean(shared)), [near, far] = a.entry(ray) < b.entry(ray) ? [a, b] : [b, a];
      far.hiddenBy.push(near);
    }
  });
  const visited = new Set(), ordered = [];
  const visit = (solid) => {
    if (visited.has(solid)) return;
    visited.add(solid);
    solid.hiddenBy.forEach(visit);
    ordered.unshift(solid);
  };
  solids.forEach(visit);
  return ordered;
}
