"""How two objects lie to each other, for many pairs of a table's items at once."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np

from vividnet_ros import deadline
from vividnet_ros.scene.columns import ColumnTable
from vividnet_ros.scene.model import FIRST_ADDED_ID, METRES, Instance, Kind
from vividnet_ros.scene.planar import geometry, polygons
from vividnet_ros.scene.planar.polygons import Array

# Surfaces touch within this share of the smaller one's size, since outlines are measured no better.
_TOUCHING = 0.03
# An impact falls between two frames, so perceived things also touch if they will within this time.
_FRAME_S = 1 / 30


def _off_centre(table: ColumnTable, items: Array) -> Array:
    """Those whose centre is a centroid that need not be the middle of their box."""
    symbol = table["symbol"][items]
    return (symbol == "triangle") | (symbol == "blob") | (table["symbol_id"][items] >= FIRST_ADDED_ID)


class _Boxes(NamedTuple):
    """Boxes that surely hold some items. `disc` marks the filled, round ones, and `plate` filled rectangles."""

    centre: Array
    heading: Array
    half: Array
    disc: Array
    plate: Array

    @classmethod
    def of(cls, table: ColumnTable, items: Array, seconds: Array | float = 0.0) -> "_Boxes":
        x, y, angle, width, height, symbol = (table[n][items] for n in ("x", "y", "angle", "width", "height", "symbol"))
        if np.any(seconds):
            x, y, angle = (own + seconds * table[n][items] for own, n in ((x, "vx"), (y, "vy"), (angle, "spin")))
        filled = ~(table[".stroke"][items] > 0)
        half = (width + 1j * height) * np.where(_off_centre(table, items), 1.05, 0.5)
        disc = filled & (symbol == "circle") & (width == height)
        return cls(x + 1j * y, np.exp(1j * angle), half, disc, filled & (symbol == "square"))

    @property
    def reach(self) -> Array:
        return np.where(self.disc, self.half.real, np.abs(self.half))

    def distance(self, points: Array) -> Array:
        local = (points - self.centre) / self.heading
        outside = np.hypot(*(np.maximum(np.abs(f(local)) - f(self.half), 0) for f in (np.real, np.imag)))
        return np.where(self.disc, np.abs(local) - self.half.real, outside)


def gaps(table: ColumnTable, a: Array, b: Array, enough: Array | float = np.inf, seconds: Array | float = 0.0) -> Array:
    """Between surfaces (6.3), so many seconds on. A gap that is surely over `enough` may be given too small."""
    one, other = _Boxes.of(table, a, seconds), _Boxes.of(table, b, seconds)
    least = np.maximum(other.distance(one.centre) - one.reach, one.distance(other.centre) - other.reach)
    exact = (one.disc & (other.disc | other.plate)) | (other.disc & one.plate)
    ahead = np.broadcast_to(seconds, len(a))
    for row in np.flatnonzero((least <= 0) | (~exact & ~(least > enough))).tolist():
        deadline.left()
        least[row] = geometry.gap(*(_moved_on(table.instance(own[row]), ahead[row]) for own in (a, b)))
    return least


def _moved_on(item: Instance, seconds: float) -> Instance:
    return item.moved(item.centre + seconds * item.velocity, seconds * item.spin) if seconds else item


def _smaller(table: ColumnTable, a: Array, b: Array) -> Array:
    return np.sqrt(np.minimum(*(table["width"][own] * table["height"][own] for own in (a, b))))


def near(table: ColumnTable, a: Array, b: Array) -> Array:
    return gaps(table, a, b, size := _smaller(table, a, b)) <= size


def touching(table: ColumnTable, a: Array, b: Array) -> Array:
    slack = _TOUCHING * _smaller(table, a, b)
    found = gaps(table, a, b, slack) <= slack
    rows = np.flatnonzero(~found & (table["kind"][table.frame_of[a]] == Kind.PERCEIVED.value))
    found[rows] = gaps(table, a[rows], b[rows], slack[rows], _FRAME_S) <= slack[rows]
    return found


def inside(table: ColumnTable, a: Array, b: Array) -> Array:
    """All of `a` lies within the convex outline of `b`, so that a tray may be open on one side."""
    one, other = _Boxes.of(table, a), _Boxes.of(table, b)
    found = other.distance(one.centre) <= 0
    for row in np.flatnonzero(found).tolist():
        deadline.left()
        inner, outer = (geometry.corners([table.instance(own[row])]) for own in (a, b))
        hull = outer[cv2.convexHull(polygons.as_pairs(outer - outer[0]), returnPoints=False).ravel()]
        found[row] = polygons.signed_distance(hull, inner).max() <= 1e-9 * abs(other.half[row])
    return found


def _beyond(upright: complex, table: ColumnTable, a: Array, b: Array) -> Array:
    """The centre of `a` lies past the edge of `b` in this direction of the picture. See `Observation.y_up`."""
    y_up = (table["unit"] == METRES) & (table["camera_z"] >= 0)
    way = np.where(y_up[table.frame_of[a]], upright.conjugate(), upright)
    offset = (table["x"][a] - table["x"][b] + 1j * (table["y"][a] - table["y"][b])) / way
    axis = np.exp(1j * table["angle"][b]) / way
    along, across = np.abs(axis.real) * table["width"][b], np.abs(axis.imag) * table["height"][b]
    edge = np.where(table["symbol"][b] == "circle", np.hypot(along, across), along + across) / 2
    for row in np.flatnonzero(_off_centre(table, b) & (offset.real > 0) & (offset.real <= 2 * edge)).tolist():
        deadline.left()
        item = table.instance(b[row])
        edge[row] = ((geometry.outline(item) - item.centre) / way[row]).real.max()
    return offset.real > edge


RELATIONS: dict[str, Callable[[ColumnTable, Array, Array], Array]] = {
    "near": near,
    "touching": touching,
    "inside": inside,
    **{name: partial(_beyond, way) for name, way in (("left_of", -1), ("right_of", 1), ("above", -1j), ("below", 1j))},
}
