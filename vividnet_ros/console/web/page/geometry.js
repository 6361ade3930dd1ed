// Vectors, which are arrays of two or three numbers, and convex polygons, which are arrays of those.

export const plus = (a, b, times = 1) => a.map((value, axis) => value + times * b[axis]);
export const minus = (a, b) => plus(a, b, -1);
export const scaled = (a, factor) => a.map((value) => value * factor);
export const dot = (a, b) => a.reduce((sum, value, axis) => sum + value * b[axis], 0);
export const cross = ([x, y, z], [a, b, c]) => [y * c - z * b, z * a - x * c, x * b - y * a];
export const unit = (a) => scaled(a, 1 / (Math.hypot(...a) || 1));
export const mean = (points) => scaled(points.reduce((sum, point) => plus(sum, point)), 1 / points.length);

/** Turns a vector by a unit quaternion. */
export function rotated(vector, [x, y, z, w]) {
  const twice = scaled(cross([x, y, z], vector), 2);
  return plus(plus(vector, twice, w), cross([x, y, z], twice));
}

/** Returns the quaternion of a turn about a unit vector. */
export const turnAbout = (axis, angle) => [...scaled(axis, Math.sin(angle / 2)), Math.cos(angle / 2)];

/** Returns `count` points of a circle in space, anticlockwise as seen from where its unit `normal` points. */
export function circlePoints(centre, normal, radius, count) {
  const first = unit(cross(normal, Math.abs(normal[0]) < 0.5 ? [1, 0, 0] : [0, 1, 0]));
  return Array.from({ length: count }, (_, index) => plus(centre, rotated(first, turnAbout(normal, (2 * Math.PI * index) / count)), radius));
}

/** Returns the part of a polygon where the linear function `inside` is not negative. */
export function clipped(polygon, inside) {
  const values = polygon.map(inside);
  if (values.every((value) => value >= 0)) return polygon;
  return polygon.flatMap((point, index) => {
    const next = (index + 1) % polygon.length, [here, there] = [values[index], values[next]];
    return [...(here >= 0 ? [point] : []), ...(here < 0 !== there < 0 ? [plus(point, minus(polygon[next], point), here / (here - there))] : [])];
  });
}

const leftOf = (a, b) => ([x, y]) => (b[0] - a[0]) * (y - a[1]) - (b[1] - a[1]) * (x - a[0]);
const sidesOf = (hull) => hull.map((corner, index) => leftOf(corner, hull[(index + 1) % hull.length]));

/** Returns the convex hull of points in the plane, running from +x towards +y. The functions below need that order. */
export function convexHull(points) {
  const sorted = [...points].sort((a, b) => a[0] - b[0] || a[1] - b[1]);
  const half = (ordered) => ordered.reduce((chain, point) => {
    while (chain.length > 1 && leftOf(chain.at(-2), chain.at(-1))(point) <= 0) chain.pop();
    return chain.push(point), chain;
  }, []).slice(0, -1);
  return [...half(sorted), ...half(sorted.reverse())];
}

export const contains = (hull, point) => hull.length > 2 && sidesOf(hull).every((inside) => inside(point) > 0);
export const intersection = (polygon, hull) => (hull.length > 2 ? sidesOf(hull).reduce(clipped, polygon) : []);
/** Returns [left, top, right, bottom]. */
export const bounds = (points) => [Math.min, Math.max].flatMap((extreme) => [0, 1].map((axis) => extreme(...points.map((point) => point[axis]))));

/** Returns the pieces of a straight line that lie outside a hull: none, one or two. */
export function outside([a, b], hull) {
  let [enters, leaves] = [0, 1];
  for (const inside of sidesOf(hull)) {
    const [start, end] = [inside(a), inside(b)];
    if (start <= 0 && end <= 0) return [[a, b]];
    if (start < 0) enters = Math.max(enters, start / (start - end));
    if (end < 0) leaves = Math.min(leaves, start / (start - end));
  }
  const at = (share) => plus(a, minus(b, a), share);
  return enters >= leaves ? [[a, b]] : [...(enters > 0 ? [[a, at(enters)]] : []), ...(leaves < 1 ? [[at(leaves), b]] : [])];
}
