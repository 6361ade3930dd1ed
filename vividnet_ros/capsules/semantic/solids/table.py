"""A table of solids as arrays, in metres and with z up."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import TypeVar

import numpy as np

from vividnet_ros.capsules.semantic.exposure import table_brightness
from vividnet_ros.scene.model import METRES, PIXEL, Instance
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.planar.similarity import Similarity
from vividnet_ros.scene.solid import BOX, CYLINDER, HULL, MAX_VERTICES, SOLID_SHAPES, SPHERE, Solid
from vividnet_ros.scene.spatial.rotations import matrix_of
from vividnet_ros.scene.spatial.shapes import UNIT_BOX, to_own, vertices_of

# The kinds of primitive in a table. A composite's kind is its symbol id, which is far larger.
BOX_KIND, CYLINDER_KIND, SPHERE_KIND, HULL_KIND = map(SOLID_SHAPES.index, (BOX, CYLINDER, SPHERE, HULL))
# Solids are in pixels if any has a side longer than this. A camera resolves nothing under 4 mm, and nothing on a work
# surface is 4 m long.
_MAX_METRES = 4.0
# A size's standard deviation counts up to this share of the longest side, so that a doubtful solid cannot match all.
_MAX_SIGMA_SHARE = 0.6
# A regular shape with a lower activation than this only roughly fits its object, and is compared as a hull is.
_GOOD_FIT = 0.85

_HEIGHTS = np.linspace(-1, 1, MAX_VERTICES)
_SPIRAL = np.sqrt(1 - _HEIGHTS**2) * np.exp(1j * np.pi * (3 - 5**0.5) * _HEIGHTS * (MAX_VERTICES - 1) / 2)
# Unit vectors that are spread evenly over a sphere, and are the same set after half a turn about x.
_SPREAD = np.column_stack((_SPIRAL.real, _SPIRAL.imag, _HEIGHTS))
_RING = np.exp(4j * np.pi * np.arange(MAX_VERTICES) / MAX_VERTICES)
# The points that stand for each regular shape, at size 1.
_UNIT_POINTS = {
    BOX: np.resize(UNIT_BOX, (MAX_VERTICES, 3)),
    CYLINDER: np.column_stack((_RING.real, _RING.imag, np.sign(_HEIGHTS))) / 2,
    SPHERE: _SPREAD / 2,
}

Table = TypeVar("Table", bound="SolidTable")


def solid_of(item: Instance) -> Solid:
    """Returns the solid of an instance that is known to have one."""
    assert item.solid
    return item.solid


def to_metres(items: Sequence[Instance]) -> Similarity:
    """Returns the transform that puts these solids in metres with z up. They are in metres or in picture pixels."""
    solids = list(map(solid_of, items))
    scale = PIXEL[METRES] if max(max(solid.size) for solid in solids) > _MAX_METRES else 1.0
    return Similarity(scale=scale, flipped=sum(solid.position[2] for solid in solids) < 0)


def axis_factors(transform: Similarity) -> Array:
    """Returns what a transform from `to_metres`, or its inverse, multiplies x, y and z by."""
    return transform.scale * np.array([1.0, -1.0, -1.0] if transform.flipped else [1.0, 1.0, 1.0])


@dataclass(frozen=True)
class SolidTable:
    """N solids, with one array for each feature: the thesis's observation table (4.3.4). `items` keep their form."""

    items: tuple[Instance, ...]
    kinds: Array
    centres: Array  # (N, 3)
    axes: Array  # (N, 3, 3): each solid's own axes, as columns
    sizes: Array  # (N, 3), along those axes
    sigmas: Array  # (N, 3), of those sizes
    points: Array  # (N, MAX_VERTICES, 3): on its convex surface, in its own frame
    colours: Array  # (N, 3)
    brightness: Array  # of the table top beside each

    @classmethod
    def of(cls: type[Table], items: Sequence[Instance], transform: Similarity | None = None) -> Table:
        """Returns the table of these solids. `transform` is their `to_metres`, if that is already known."""
        transform, solids = transform or to_metres(items), list(map(solid_of, items))
        factors, kinds = axis_factors(transform), [item.symbol_id if item.parts else _kind(item) for item in items]
        signs, sizes = np.sign(factors), transform.scale * np.array([solid.size for solid in solids])
        sigmas = transform.scale * np.array([solid.size_sigma for solid in solids])
        return cls(
            tuple(items),
            np.array(kinds),
            np.array([solid.position for solid in solids]) * factors,
            np.array([matrix_of(solid.orientation) for solid in solids]) * signs * signs[:, None],
            sizes,
            np.minimum(sigmas, _MAX_SIGMA_SHARE * sizes.max(axis=1, keepdims=True)),
            np.array([_points(item) for item in items]) * factors,
            np.array([item.colour for item in items]),
            table_brightness(items),
        )

    @classmethod
    def joined(cls: type[Table], tables: Sequence[Table]) -> Table:
        """Returns one table with the rows of all these tables, in order."""
        columns = (np.concatenate([getattr(table, field.name) for table in tables]) for field in fields(cls)[1:])
        return cls(tuple(item for table in tables for item in table.items), *columns)

    @cached_property
    def sides(self) -> Array:
        """(N, 3): each solid's sides, shortest first, which no pose changes."""
        return np.sort(self.sizes, axis=1)

    @cached_property
    def heights(self) -> Array:
        """Each solid's extent along z."""
        return np.ptp((self.points @ self.axes[:, 2, :, None])[..., 0], axis=1)

    @cached_property
    def doubts(self) -> Array:
        """The largest standard deviation of each solid's size."""
        return self.sigmas.max(axis=1)

    @cached_property
    def unknown_sides(self) -> Array:
        """How many of each solid's sides were only guessed, from 0 to 3. A side that is partly known counts in part."""
        return (np.minimum(self.sigmas / (_MAX_SIGMA_SHARE * self.sizes), 1) ** 2).sum(axis=1)

    @cached_property
    def routes(self) -> Array:
        """The lesson by which each composite was recognised."""
        return np.array([item.route for item in self.items])

    @cached_property
    def is_regular(self) -> Array:
        """Whether each is truly a box, a cylinder or a sphere, whose axes and sides do not depend on the view."""
        return (self.kinds < HULL_KIND) & np.array([item.p > _GOOD_FIT for item in self.items])


def _kind(leaf: Instance) -> int:
    return SOLID_SHAPES.index(solid_of(leaf).shape)


def _points(item: Instance) -> Array:
    """Returns `MAX_VERTICES` points of the item's convex hull, in its solid's own frame."""
    solid = solid_of(item)
    if len(leaves := item.leaves()) > 1:
        own = to_own(solid, np.concatenate([vertices_of(solid_of(leaf)) for leaf in leaves]))
        return own[(own / solid.size @ _SPREAD.T).argmax(axis=0)]
    if solid.shape == HULL:
        return np.resize(solid.vertices, (MAX_VERTICES, 3)) * solid.size
    return _UNIT_POINTS[solid.shape] * solid.size
