"""The primitives' outlines and mass distributions, in the form that the compiled code reads."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from vividnet_ros.physics.planar.array_table import RANGE, row_type
from vividnet_ros.scene.model import Instance
from vividnet_ros.scene.planar import geometry, polygons
from vividnet_ros.scene.planar.polygons import Array

# How far a simplified outline may deviate from the real one, as a share of the primitive's size. A smaller value keeps
# more sides, which slows collision detection. A larger one moves the points of contact.
TOLERANCE = 0.002
# An outline with at most this many corners is not simplified, since that would save little.
_FEW_CORNERS = 8
# The number of shapes whose plates are kept. Learning meets the same few hundred again and again.
_CACHED_SHAPES = 2048

# One closed outline of the primitive `leaf`: a range of corners, or else a circle with this `radius` and, if it is a
# ring, this `stroke`. An overlap deeper than `depth` is on the primitive's far side. `reach` bounds the whole
# primitive.
LOOP = row_type(leaf=int, corners=RANGE, radius=float, stroke=float, depth=float, reach=float)


class Plate(NamedTuple):
    """A primitive as a uniform plate without its hollow, in its own frame."""

    area: float
    centre: complex  # The centre of mass.
    gyration: float  # The squared radius of gyration about that centre.
    thickness: float  # A hollow primitive's stroke, or else 2 × area / perimeter: a bar's width, or a disc's radius.
    reach: float  # The radius of a circle about the origin that contains it.
    loops: tuple[Array, ...]  # The simplified corners of its outer outline and of any hollow. A disc has none.


class Outlines(NamedTuple):
    """The outlines of some primitives: a table of `LOOP`, and their corners in each primitive's own frame."""

    loops: Array
    corners: Array


def plate_of(leaf: Instance) -> Plate:
    """Returns a primitive's plate, which does not depend on its pose."""
    skew = leaf.attributes.get("skew", 0.0)
    return _plate(leaf.symbol, leaf.width, leaf.height, leaf.contour, leaf.symmetry == 0, leaf.stroke, skew)


@lru_cache(maxsize=_CACHED_SHAPES)
def _plate(
    symbol: str, width: float, height: float, contour: tuple[complex, ...], disc: bool, stroke: float, skew: float
) -> Plate:
    leaf = Instance(symbol, width=width, height=height, contour=contour, attributes={"stroke": stroke, "skew": skew})
    if disc:
        outer, inner = leaf.size / 2, max(leaf.size / 2 - stroke, 0) * (stroke > 0)
        return Plate(math.pi * (outer**2 - inner**2), 0j, (outer**2 + inner**2) / 2, stroke or outer, outer, ())
    rim, hollow = geometry.outline(leaf), geometry.inner_outline(leaf)
    loops = [rim] if hollow is None else [rim, hollow[::-1]]
    areas = list(map(polygons.area, loops))
    centre = sum(area * polygons.centroid(loop) for area, loop in zip(areas, loops, strict=True)) / sum(areas)
    gyration = sum(map(polygons.polar_moment, loops)) / sum(areas) - abs(centre) ** 2
    thickness = stroke or 2 * areas[0] / float(np.abs(polygons.next_corners(rim) - rim).sum())
    tolerance = min(TOLERANCE, 0.05 * thickness / leaf.size)
    simple = tuple(
        leaf.size * polygons.simplified(polygons.as_pairs(loop / leaf.size), tolerance)
        if len(loop) > _FEW_CORNERS
        else loop
        for loop in loops
    )
    return Plate(sum(areas), centre, gyration, thickness, float(np.abs(rim).max()), simple)


def outlines_of(leaves: Sequence[Instance]) -> Outlines:
    """Returns the outlines of these primitives. Each primitive's loops follow one another, the outer one first."""
    return _outlines(leaves, list(map(plate_of, leaves)))


def exact_outlines(leaves: Sequence[Instance]) -> Outlines:
    """Returns the outlines with all their corners. Only a perfect circle is a disc."""
    plates = []
    for leaf in leaves:
        loops = () if leaf.symmetry == 0 and leaf.width == leaf.height else geometry.rims(leaf)
        local = tuple((loop - leaf.centre) * np.exp(-1j * leaf.angle) for loop in loops)
        plates.append(plate_of(leaf)._replace(loops=local))
    return _outlines(leaves, plates)


def _outlines(leaves: Sequence[Instance], plates: Sequence[Plate]) -> Outlines:
    rows, corners, count = [], [np.zeros(0, complex)], 0
    for index, (leaf, plate) in enumerate(zip(leaves, plates, strict=True)):
        if not plate.loops:
            stroke = leaf.stroke * (leaf.stroke < plate.reach)
            rows.append((index, (count, count), plate.reach, stroke, plate.thickness / 2, plate.reach))
        for loop in plate.loops:
            rows.append((index, (count, count := count + len(loop)), 0.0, 0.0, plate.thickness / 2, plate.reach))
            corners.append(loop)
    return Outlines(np.array(rows, LOOP), np.concatenate(corners))
