"""Spatial relations between objects, such as `near` and `inside`, for many pairs of a table's items at once.

A relation between two solids holds in space. If either object is flat, most relations compare the two footprints.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np

from vividnet_ros import deadline
from vividnet_ros.expressions.solid_fields import heights, is_solid
from vividnet_ros.scene.columns import ColumnTable
from vividnet_ros.scene.model import FIRST_ADDED_ID, METRES, Instance, Kind
from vividnet_ros.scene.planar import geometry, polygons
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.spatial import contact
from vividnet_ros.scene.spatial.contact import CONTACT_TOLERANCE

# A test of each pair of a table's items.
Relation: TypeAlias = Callable[[ColumnTable, Array, Array], Array]
# The largest gap at which two objects touch, as a fraction of the smaller one's size. Outlines are measured no better
# than this, so a smaller value would miss real contacts.
_TOUCHING_GAP = 0.03
# One frame at 30 Hz, in seconds. An impact usually falls between two frames, so perceived objects also count as
# touching if they will touch within this time.
_FRAME_S = 1 / 30


def _off_centre(table: ColumnTable, items: Array) -> Array:
    """Returns a mask of the items whose centre is a centroid, and so need not be the middle of their box."""
    symbol = table["symbol"][items]
    return (symbol == "triangle") | (symbol == "blob") | (table["symbol_id"][items] >= FIRST_ADDED_ID)


class _BoundingBoxes(NamedTuple):
    """Oriented boxes that are sure to contain some items, for a cheap broad-phase test.

    `centre`, the unit vector `heading` and the half-extents `half` are complex arrays. `disc` marks filled circles and
    `rectangle` filled rectangles, for which `distance` is exact.
    """

    centre: Array
    heading: Array
    half: Array
    disc: Array
    rectangle: Array

    @classmethod
    def of(cls, table: ColumnTable, items: Array, seconds: Array | float = 0.0) -> "_BoundingBoxes":
        """Returns the items' boxes after `seconds` of motion at constant velocity."""
        x, y, angle, width, height, symbol = (table[n][items] for n in ("x", "y", "angle", "width", "height", "symbol"))
        if np.any(seconds):
            x, y, angle = (column + seconds * table[n][items] for column, n in ((x, "vx"), (y, "vy"), (angle, "spin")))
        filled = ~(table[".stroke"][items] > 0)
        # A centroid may lie anywhere in the shape, so such a box extends a little over the full size each way.
        half = (width + 1j * height) * np.where(_off_centre(table, items), 1.05, 0.5)
        disc = filled & (symbol == "circle") & (width == height)
        return cls(x + 1j * y, np.exp(1j * angle), half, disc, filled & (symbol == "square"))

    @property
    def radius(self) -> Array:
        """The radius of the circle that encloses each box or disc."""
        return np.where(self.disc, self.half.real, np.abs(self.half))

    def distance(self, points: Array) -> Array:
        """Returns the distance from each point to its box or disc, which is 0 or less inside."""
        local = (points - self.centre) / self.heading
        outside = np.hypot(*(np.maximum(np.abs(f(local)) - f(self.half), 0) for f in (np.real, np.imag)))
        return np.where(self.disc, np.abs(local) - self.half.real, outside)

    def least_gap(self, other: "_BoundingBoxes") -> Array:
        """Returns a lower bound on the gap between the items in each of these boxes and in each of the others."""
        return np.maximum(other.distance(self.centre) - self.radius, self.distance(other.centre) - other.radius)


def gaps(table: ColumnTable, a: Array, b: Array, enough: Array | float = np.inf, seconds: Array | float = 0.0) -> Array:
    """Returns the gap between the surfaces of each pair of items (6.3), after `seconds` at constant velocity.

    Where the bounding boxes show that a gap exceeds `enough`, that lower bound is returned and the outlines are not
    measured.
    """
    one, other = _BoundingBoxes.of(table, a, seconds), _BoundingBoxes.of(table, b, seconds)
    distances = one.least_gap(other)
    exact = (one.disc & (other.disc | other.rectangle)) | (other.disc & one.rectangle)
    if len(rows := np.flatnonzero((distances <= 0) | (~exact & ~(distances > enough)))):
        distances[rows] = table.gaps(a[rows], b[rows], np.broadcast_to(seconds, len(a))[rows])
    return distances


def gaps_in_space(
    table: ColumnTable, a: Array, b: Array, enough: Array | float = np.inf, seconds: float = 0.0
) -> Array:
    """Returns the gaps as `gaps` does, but in space. Flat items stand on the surface, so theirs are the same."""
    enough, solid = np.broadcast_to(enough, len(a)), is_solid(table, a) | is_solid(table, b)
    distances = np.empty(len(a))
    distances[~solid] = gaps(table, a[~solid], b[~solid], enough[~solid], seconds)
    if len(rows := np.flatnonzero(solid)):
        one, other = (_BoundingBoxes.of(table, items[rows], seconds) for items in (a, b))
        # Pairs that may touch are always measured, since a footprint's outline is simplified.
        distances[rows] = np.maximum(one.least_gap(other), _height_gaps(table, a[rows], b[rows]))
        rows = rows[~(distances[rows] > np.maximum(enough[rows], CONTACT_TOLERANCE))]
        distances[rows] = table.measured(contact.gap, a[rows], b[rows], np.full(len(rows), seconds))
    return distances


def _height_gaps(table: ColumnTable, a: Array, b: Array) -> Array:
    """Returns the gap between the ranges of height in each pair, which is negative if they overlap."""
    (bottom, top), (low, high) = heights(table, a), heights(table, b)
    return np.maximum(bottom - high, low - top)


def _smaller_size(table: ColumnTable, a: Array, b: Array) -> Array:
    """Returns the smaller size in each pair. A size is the geometric mean of width and height."""
    return np.sqrt(np.minimum(*(table["width"][items] * table["height"][items] for items in (a, b))))


def near(table: ColumnTable, a: Array, b: Array) -> Array:
    """Tests whether each pair's gap is at most the size of the smaller object."""
    return gaps(table, a, b, size := _smaller_size(table, a, b)) <= size


def touching(
    table: ColumnTable, a: Array, b: Array, measure: Callable[..., Array] = gaps, min_tolerance: float = 0.0
) -> Array:
    """Tests whether each pair touches now or, in a perceived frame, will touch one frame later."""
    tolerance = np.maximum(_TOUCHING_GAP * _smaller_size(table, a, b), min_tolerance)
    found = measure(table, a, b, tolerance) <= tolerance
    rows = np.flatnonzero(~found & (table["kind"][table.frame_of[a]] == Kind.PERCEIVED.value))
    found[rows] = measure(table, a[rows], b[rows], tolerance[rows], _FRAME_S) <= tolerance[rows]
    return found


def inside(table: ColumnTable, a: Array, b: Array) -> Array:
    """Tests whether all of `a` lies within the convex hull of `b`, so that a tray may be open on one side."""
    one, other = _BoundingBoxes.of(table, a), _BoundingBoxes.of(table, b)
    found = other.distance(one.centre) <= 0
    # In a rectangle, the extent of a box or disc decides the test, or at least proves that the item fits.
    local, turn = (one.centre - other.centre) / other.heading, one.heading / other.heading
    along, across = np.abs(turn.real), np.abs(turn.imag)
    extent = np.where(one.disc, one.half, one.half.real * (along + 1j * across) + one.half.imag * (across + 1j * along))
    spare = other.half - extent - np.abs(local.real) - 1j * np.abs(local.imag)
    fits, in_rectangle = (
        np.minimum(spare.real, spare.imag) >= -1e-9 * np.abs(other.half),
        table["symbol"][b] == "square",
    )
    decided = in_rectangle & (fits | one.disc | one.rectangle)
    found[decided] = fits[decided]
    for row in np.flatnonzero(found & ~decided).tolist():
        import cv2

        deadline.left()
        inner, outer = (geometry.corners([table.instance(items[row])]) for items in (a, b))
        hull = outer[cv2.convexHull(polygons.as_pairs(outer - outer[0]), returnPoints=False).ravel()]
        found[row] = polygons.signed_distance(hull, inner).max() <= 1e-9 * abs(other.half[row])
    return found


def _beyond(picture_direction: complex, table: ColumnTable, a: Array, b: Array) -> Array:
    """Tests whether the centre of `a` lies past the edge of `b` in a direction of the picture.

    In metres the y axis may run up the picture, and the direction is then mirrored. See `Observation.y_up`.
    """
    y_up = (table["unit"] == METRES) & (table["camera_z"] >= 0)
    direction = np.where(y_up[table.frame_of[a]], picture_direction.conjugate(), picture_direction)
    offset = (table["x"][a] - table["x"][b] + 1j * (table["y"][a] - table["y"][b])) / direction
    axis = np.exp(1j * table["angle"][b]) / direction
    along, across = np.abs(axis.real) * table["width"][b], np.abs(axis.imag) * table["height"][b]
    edge = np.where(table["symbol"][b] == "circle", np.hypot(along, across), along + across) / 2
    for row in np.flatnonzero(_off_centre(table, b) & (offset.real > 0) & (offset.real <= 2 * edge)).tolist():
        deadline.left()
        item = table.instance(b[row])
        edge[row] = ((geometry.outline(item) - item.centre) / direction[row]).real.max()
    return offset.real > edge


def _near_in_space(table: ColumnTable, a: Array, b: Array) -> Array:
    return gaps_in_space(table, a, b, size := _smaller_size(table, a, b)) <= size


def _touching_in_space(table: ColumnTable, a: Array, b: Array) -> Array:
    return touching(table, a, b, gaps_in_space, CONTACT_TOLERANCE)


def _inside_in_space(table: ColumnTable, a: Array, b: Array) -> Array:
    """Tests whether `a` is within the footprint of `b` and reaches into its heights, as a ball does in a bowl."""
    (bottom, top), (low, high) = heights(table, a), heights(table, b)
    found = np.minimum(top, high) - np.maximum(bottom, low) > np.minimum(CONTACT_TOLERANCE, (top - bottom) / 2)
    found[found] = inside(table, a[found], b[found])
    return found


def _where_footprints_meet(
    test: Callable[[Instance, Instance], bool], table: ColumnTable, a: Array, b: Array, max_height_gap: float = np.inf
) -> Array:
    """Runs a test on the pairs whose footprints may overlap and whose heights are near enough. The others fail it."""
    found = _BoundingBoxes.of(table, a).least_gap(_BoundingBoxes.of(table, b)) <= 0
    found[found] = _height_gaps(table, a[found], b[found]) <= max_height_gap
    found[found] = table.measured(test, a[found], b[found], np.zeros(found.sum()))
    return found


def _above_in_space(table: ColumnTable, a: Array, b: Array) -> Array:
    return _where_footprints_meet(contact.is_above, table, a, b)


def _flat_or_solid(flat: Relation, spatial: Relation) -> Relation:
    """Returns the relation that is `spatial` between two solids, and `flat` between any other pair."""

    def relation(table: ColumnTable, a: Array, b: Array) -> Array:
        if not table.has_solids:
            return flat(table, a, b)
        solid, found = is_solid(table, a) & is_solid(table, b), np.zeros(len(a), bool)
        for rows, test in ((~solid, flat), (solid, spatial)):
            if rows.any():
                found[rows] = test(table, a[rows], b[rows])
        return found

    return relation


# The distances, by their names in a query.
DISTANCES: dict[str, Callable[..., Array]] = {"distance": gaps, "distance3": gaps_in_space}
# The spatial tests, by their names in a query. A direction is a complex number in the picture, where y runs down.
RELATIONS: dict[str, Relation] = {
    "near": _flat_or_solid(near, _near_in_space),
    "touching": _flat_or_solid(touching, _touching_in_space),
    "inside": _flat_or_solid(inside, _inside_in_space),
    "left_of": partial(_beyond, -1),
    "right_of": partial(_beyond, 1),
    "above": _flat_or_solid(partial(_beyond, -1j), _above_in_space),
    "below": _flat_or_solid(partial(_beyond, 1j), lambda table, a, b: _above_in_space(table, b, a)),
    "on": partial(_where_footprints_meet, contact.is_on, max_height_gap=CONTACT_TOLERANCE),
}
