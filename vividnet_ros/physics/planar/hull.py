"""A body's outline as the features that can touch (6.2).

Every contact is between a probe, which is a corner or a whole disc, and a face, which is a side, a
disc's rim or the inside of a ring. Features lie in the body's own frame.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from vividnet_ros.physics.planar.array_table import ArrayTable, stacked, starts
from vividnet_ros.scene.model import Instance
from vividnet_ros.scene.planar import geometry, polygons
from vividnet_ros.scene.planar.polygons import Array

# A curved outline may lose this share of its size to straighter sides.
TOLERANCE = 0.002
# A corner may push a little past its own sides' normals, in radians, as it does once it has sunk in.
_CONE_SLACK = 0.35
_SIDES_A_PIECE = 8


@dataclass
class Probes(ArrayTable):
    """A corner pushes where the cosine of the angle to its `heading` is above `cone`. A disc pushes anywhere."""

    place: Array
    radius: Array
    heading: Array
    cone: Array
    depth: Array  # A feature that has sunk in further than this is on the far side.


@dataclass
class Faces(ArrayTable):
    """A side looks towards -i × `along`. A round face has no length, and a ring's inside has the sign -1."""

    start: Array
    along: Array
    length: Array
    radius: Array
    sign: Array
    depth: Array


@dataclass
class Pieces(ArrayTable):
    """Stretches of outline, with so many of the probes and faces in turn.

    Each lies within `reach` of its centre, and within a box that runs along `axis` for `half` each way.
    """

    centre: Array
    reach: Array
    axis: Array
    half: Array
    probes: Array
    faces: Array
    disc: Array  # The radius of a disc or ring, and 0 for sides.
    hollow: Array


@dataclass(frozen=True)
class Hull:
    probes: Probes
    faces: Faces
    pieces: Pieces

    @classmethod
    def of(cls, leaves: Sequence[Instance], origin: complex) -> "Hull":
        return cls.joined([piece for leaf in leaves for piece in _pieces(leaf, origin)])

    @classmethod
    def joined(cls, hulls: Sequence["Hull"]) -> "Hull":
        if len(hulls) == 1:
            return hulls[0]
        return cls(
            stacked([h.probes for h in hulls]), stacked([h.faces for h in hulls]), stacked([h.pieces for h in hulls])
        )

    @cached_property
    def firsts(self) -> tuple[Array, Array]:
        """Each piece's first probe and first face."""
        return starts(self.pieces.probes), starts(self.pieces.faces)

    @cached_property
    def swings(self) -> tuple[Array, Array]:
        """How far each piece's centre is from its body's, and how far turning about it takes a piece out of its box."""
        pieces = self.pieces
        return np.abs(pieces.centre), pieces.reach - pieces.disc - np.minimum(pieces.half.real, pieces.half.imag)

    def sweep(self) -> float:
        """How fast the outline moves for a unit of spin. A disc about its own centre stays as it is."""
        return float(np.abs(self.probes.place).max())


def thickness(leaf: Instance) -> float:
    """A rim's stroke, a bar's width or a disc's radius."""
    corners = geometry.outline(leaf)
    return leaf.stroke or 2 * polygons.area(corners) / float(np.abs(polygons.following(corners) - corners).sum())


def _pieces(leaf: Instance, origin: complex) -> Iterator[Hull]:
    depth = thickness(leaf) / 2
    if leaf.symmetry == 0:
        yield _disc(leaf.centre - origin, leaf.size / 2, leaf.stroke, depth)
        return
    inner = geometry.inner_outline(leaf)
    for loop in [geometry.outline(leaf)] + ([] if inner is None else [inner[::-1]]):
        yield from _sides(_simplified(loop, leaf, depth) - origin, depth)


def _disc(centre: complex, radius: float, stroke: float, depth: float) -> Hull:
    hollow = 0 < stroke < radius
    rims = [(centre, 1 + 0j, 0.0, radius, 1.0, depth), (centre, 1 + 0j, 0.0, radius - stroke, -1.0, depth)]
    return Hull(
        Probes(*(np.array([value]) for value in (centre, radius, 1 + 0j, -2.0, depth))),
        Faces(*map(np.array, zip(*rims[: 1 + hollow], strict=True))),
        Pieces(*(np.array([value]) for value in (centre, radius, 1 + 0j, 0j, 1, 1 + hollow, radius, hollow))),
    )


def _simplified(corners: Array, leaf: Instance, depth: float) -> Array:
    if len(corners) <= _SIDES_A_PIECE:
        return corners
    scaled = polygons.as_pairs((corners - leaf.centre) / leaf.size)
    return leaf.centre + leaf.size * polygons.simplified(scaled, min(TOLERANCE, 0.1 * depth / leaf.size))


def _sides(corners: Array, depth: float) -> Iterator[Hull]:
    ends = polygons.following(corners)
    along, ones = polygons.unit(ends - corners), np.ones(len(corners))
    bend = np.angle(along * np.roll(along, 1).conj())
    probes = Probes(corners, 0 * ones, -1j * along * np.exp(-0.5j * bend), np.cos(bend / 2 + _CONE_SLACK), depth * ones)
    faces = Faces(corners, along, np.abs(ends - corners), 0 * ones, ones, depth * ones)
    for rows in np.array_split(np.arange(len(corners)), -(-len(corners) // _SIDES_A_PIECE)):
        points, convex = np.append(corners[rows], ends[rows[-1]]), rows[bend[rows] > 0]
        axis = along[rows[faces.length[rows].argmax()]]
        local = (points / axis).view(float).reshape(-1, 2)
        low, high = complex(*local.min(axis=0)), complex(*local.max(axis=0))
        centre = (low + high) / 2 * axis
        piece = (centre, np.abs(points - centre).max(), axis, (high - low) / 2, len(convex), len(rows), 0.0, False)
        yield Hull(probes.take(convex), faces.take(rows), Pieces(*(np.array([value]) for value in piece)))
