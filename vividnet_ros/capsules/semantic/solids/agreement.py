"""The agreement function for solids (4.11), which compares an expected part with a seen one.

Size, shape and orientation are compared together, by how far each solid reaches in 26 directions. Poses that a solid's
symmetry makes equal reach equally far (4.13), and so does a hull that stands for a box or a cylinder.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np

from vividnet_ros.capsules.primitive.agreement import window
from vividnet_ros.capsules.semantic.exposure import colour_gap, exposure_change
from vividnet_ros.capsules.semantic.parts import COLOUR_TOLERANCE
from vividnet_ros.capsules.semantic.solids.table import HULL_KIND, SolidTable
from vividnet_ros.scene.planar.polygons import Array

# Every tolerance of a length starts from this many metres, which covers a depth camera's error in two views.
NOISE = 0.006
# A part's position tolerance also has this share of its middle side, since no hand rebuilds an arrangement exactly...
_PLACE_BY_PART = 0.12
# ...and this share of its distance from the composite's middle, since an error in the heading moves far parts most.
_PLACE_BY_ARM = 0.05
# A width's tolerance also has this share of that width. A solid is then taken for another one up to about a fifth
# larger or smaller.
_WIDTH_SHARE = 0.12
# It also has this share of the longest side, by which an error of 2° in orientation widens a long solid.
_WIDTH_BY_LENGTH = 0.035
# The factor on that tolerance for a hull, a composite or a rough fit, which differ from view to view.
_ROUGH_SLACK = 1.3
# A hull adds this to the factor in every direction but the upright, since its far side is a guess.
_FAR_SIDE_SLACK = 0.8
# A tolerance grows by this many standard deviations of a size. A centre is off by half as much as its size.
_SIGMAS = 2.5
# Being lopsided the wrong way counts this much beside a wrong width. It is less, since a hull's centre is rough.
_LOPSIDED_WEIGHT = 0.35
# Two solids may be the same, in some pose, if their sorted sides differ by less than this many tolerances.
_MAX_SIDES_MISFIT = 1.3
# The factor on agreement between a box, a cylinder, a sphere and a hull, in that order. A hull is often one of the
# others, poorly seen, and those are sometimes taken for each other.
_SHAPE_FACTORS = np.array([[1, 0.7, 0, 0.93], [0.7, 1, 0.7, 0.93], [0, 0.7, 1, 0.93], [0.93, 0.93, 0.93, 1]])
# Only a corner of a solid shows if more than this many of its sides were guessed.
_CORNER_ONLY = 1.3
# The share of agreement that each guessed side takes away. A lone solid is then recognised with one, but not with two.
_UNKNOWN_SIDE_COST = 0.15
# The tolerance of the heading of a part that is a composite, in radians: 25°.
_HEADING_TOLERANCE = 0.44
# A pose is upright if the cosine of its tilt is above this. A tipped one has a tilt of at least 30°.
_UPRIGHT_COSINE = 0.95
# The factor of brightness by which a solid's lit side and its shaded side may differ.
_SHADING = 1.5
# The share of a part's agreement that a wrong colour takes away. It is high, since building blocks often differ in
# nothing else.
_COLOUR_WEIGHT = 0.8

_STEPS = np.array([step for step in product((-1.0, 0.0, 1.0), repeat=3) if any(step)])
# (3, 26): unit vectors to a cube's faces, edges and corners. In reverse order they point the opposite way.
_DIRECTIONS = (_STEPS / np.linalg.norm(_STEPS, axis=1, keepdims=True)).T


@dataclass(frozen=True)
class SolidSlots(SolidTable):
    """A table of the parts that routes expect, each in its composite's own frame, with their tolerances."""

    @cached_property
    def place_tolerances(self) -> Array:
        arms = np.linalg.norm(self.centres[:, :2], axis=1)
        return NOISE + _PLACE_BY_PART * self.sides[:, 1] + _PLACE_BY_ARM * arms

    @cached_property
    def heading_orders(self) -> Array:
        """The order of symmetry of each part that has several solids, whose outline does not show all of it, else 0."""
        return np.array([item.symmetry * (len(item.leaves()) > 1) for item in self.items])

    @cached_property
    def reaches(self) -> Array:
        """(N, 26): how far each part reaches from its centre, in directions that are fixed to its own axes."""
        return (self.points @ _DIRECTIONS).max(axis=1)

    @cached_property
    def width_tolerances(self) -> Array:
        """(N, 26): the tolerance of each part's width in those directions."""
        return width_tolerance(self.reaches + self.reaches[:, ::-1], self.sides[:, 2:])


class Resemblance(NamedTuple):
    """What can be said of each (slot, row) without a pose.

    `fits` is whether they could be the same solid, `shapes` is the factor on their agreement, and `colours` is their
    difference in colour, in tolerances.
    """

    fits: Array
    shapes: Array
    colours: Array


def width_tolerance(widths: Array, longest: Array) -> Array:
    """Returns the tolerances of these widths of solids that have these longest sides."""
    return NOISE + _WIDTH_SHARE * widths + _WIDTH_BY_LENGTH * longest


def resemblance(slots: SolidTable, table: SolidTable, slack: float = 1.0) -> Resemblance:
    """Compares every slot with every row. `slack` multiplies the tolerance of size."""
    kinds, seen = slots.kinds[:, None], table.kinds
    primitives = _SHAPE_FACTORS[_shape_kinds(slots)[:, None], _shape_kinds(table)]
    shapes = np.where(np.maximum(kinds, seen) > HULL_KIND, kinds == seen, primitives)
    # A hull's own axes turn with the view, so its sides differ even more than its widths.
    slacks = slack * np.where(slots.is_regular[:, None] & table.is_regular, 1, _ROUGH_SLACK + _FAR_SIDE_SLACK)
    allowed = np.hypot(
        width_tolerance(slots.sides, slots.sides[:, 2:])[:, None] * slacks[..., None],
        _SIGMAS * np.hypot(slots.doubts[:, None], table.doubts)[..., None],
    )
    fits = (shapes > 0) & (np.abs(slots.sides[:, None] - table.sides) < _MAX_SIDES_MISFIT * allowed).all(axis=2)
    (slot, row), colours = np.nonzero(fits), np.full(fits.shape, np.inf)
    change = exposure_change(slots.brightness[slot], table.brightness[row])
    colours[slot, row] = colour_gap(slots.colours[slot], table.colours[row], change, _SHADING) / COLOUR_TOLERANCE
    return Resemblance(fits, shapes, colours)


def _shape_kinds(table: SolidTable) -> Array:
    """Returns each solid's index into `_SHAPE_FACTORS`. A rough fit, or a corner, may have any shape."""
    return np.where(table.is_regular & (table.unknown_sides < _CORNER_ONLY), table.kinds, HULL_KIND)


def rough_place_tolerances(slots: SolidSlots, table: SolidTable) -> Array:
    """Returns (slots, rows) position tolerances, with each solid's doubt counted in every direction."""
    return np.hypot(slots.place_tolerances[:, None], _SIGMAS / 2 * np.hypot(slots.doubts[:, None], table.doubts))


def agreement(
    slots: SolidSlots, slot: Array, rotations: Array, places: Array, table: SolidTable, row: Array, alike: Resemblance
) -> tuple[Array, Array, Array]:
    """Compares P pairs of a slot and a row, given each slot's (P, 3) place and its composite's (P, 3, 3) rotation.

    Returns their agreements in geometry alone, their whole agreements, and their (P, 3) misfits in place, shape and
    colour, each of which is 1 at its tolerance.
    """
    axes, seen_axes = rotations @ slots.axes[slot], table.axes[row]
    variances, seen_variances = slots.sigmas[slot, None] ** 2, table.sigmas[row, None] ** 2

    offsets = (table.centres[row] - places)[:, None]
    squares = (offsets**2).sum(axis=(1, 2))
    along = (variances * (offsets @ axes) ** 2 + seen_variances * (offsets @ seen_axes) ** 2).sum(axis=(1, 2))
    place = np.sqrt(squares / (slots.place_tolerances[slot] ** 2 + (_SIGMAS / 2) ** 2 * along / (squares + 1e-12)))

    directions = seen_axes.swapaxes(1, 2) @ axes @ _DIRECTIONS
    # With the points along the first axis, their maximum is several times quicker to find.
    reaches = np.empty((table.points.shape[1], len(row), len(_STEPS)), np.float32)
    np.matmul(table.points.astype(np.float32)[row], directions.astype(np.float32), out=reaches.swapaxes(0, 1))
    gaps = reaches.max(axis=0) - slots.reaches[slot]
    doubts = (variances @ _DIRECTIONS**2 + seen_variances @ directions**2)[:, 0]
    slacks = np.where(slots.is_regular[slot] & table.is_regular[row], 1, _ROUGH_SLACK)[:, None]
    # A tipped pose gets no slack for a far side, which would let a hull of almost any proportions pass.
    hulls = ((slots.kinds[slot] == HULL_KIND) | (table.kinds[row] == HULL_KIND)) & (
        rotations[..., 2, 2] > _UPRIGHT_COSINE
    )
    slacks = slacks + _FAR_SIDE_SLACK * hulls[:, None] * (1 - (axes[:, 2] @ _DIRECTIONS) ** 4)
    allowed = np.sqrt((slacks * slots.width_tolerances[slot]) ** 2 + _SIGMAS**2 * doubts)
    shape = (np.maximum(np.abs(gaps + gaps[:, ::-1]), _LOPSIDED_WEIGHT * (gaps - gaps[:, ::-1])) / allowed).max(axis=1)

    if slots.heading_orders.any():
        shape = np.maximum(shape, _heading_misfits(slots, slot, axes, table, row))

    colour, geometry = alike.colours[slot, row], window(place) * window(shape) * alike.shapes[slot, row]
    known = 1 - _UNKNOWN_SIDE_COST * np.maximum(table.unknown_sides[row] - slots.unknown_sides[slot], 0)
    return (
        geometry,
        geometry * known * (1 - _COLOUR_WEIGHT * (1 - window(colour))),
        np.column_stack((place, shape, colour)),
    )


def _heading_misfits(slots: SolidSlots, slot: Array, axes: Array, table: SolidTable, row: Array) -> Array:
    """Returns how far each seen composite is turned from the expected `axes`, up to its symmetry, in tolerances.

    Headings can be compared only between upright composites of the same route. All others get 0.
    """
    orders = slots.heading_orders[slot]
    comparable = (slots.routes[slot] == table.routes[row]) & (
        np.minimum(axes, table.axes[row])[:, 2, 2] > _UPRIGHT_COSINE
    )
    turns = (table.axes[row, 0, 0] + 1j * table.axes[row, 1, 0]) * (axes[:, 0, 0] - 1j * axes[:, 1, 0])
    return comparable * np.abs(np.angle(turns**orders)) / (np.maximum(orders, 1) * _HEADING_TOLERANCE)
