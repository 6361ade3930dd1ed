"""A body's collision geometry: its outline as the features that can touch another body (6.2).

Every contact is between a probe and a face. A probe is a convex corner or a whole disc. A face is a straight side, a
disc's rim or the inside of a ring. Features are given in the body's own frame, and are grouped into pieces for the
broad phase.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from vividnet_ros.physics.planar.array_table import ArrayTable, stacked, starts
from vividnet_ros.scene.model import Instance
from vividnet_ros.scene.planar import geometry, polygons
from vividnet_ros.scene.planar.polygons import Array

# How far a simplified outline may deviate from the real one, as a share of the primitive's size. A smaller value keeps
# more sides, which slows collision detection. A larger one moves the points of contact.
TOLERANCE = 0.002
# The angle, in radians, by which a corner may push beyond the normals of its two sides. Without it, a corner would lose
# contact once it had sunk in slightly. With much more, it would catch on faces that it only slides past.
_CONE_SLACK = 0.35
# Larger pieces leave fewer pairs for the broad phase, but more probes and faces to test in each pair that is close.
_MAX_SIDES_PER_PIECE = 8


@dataclass
class Probes(ArrayTable):
    """The corners and discs that can press on another body's faces.

    A disc pushes in any direction. A corner pushes only in directions whose angle to its `heading` has a cosine above
    `cone`.
    """

    place: Array  # The corner, or the disc's centre.
    radius: Array  # 0 for a corner.
    heading: Array  # The direction in which a corner points outwards.
    cone: Array
    depth: Array  # An overlap deeper than this is not a contact: the other feature is on the far side.


@dataclass
class Faces(ArrayTable):
    """The straight sides and circular rims that another body's probes can press on."""

    start: Array  # A side's first corner, or a round face's centre.
    along: Array  # A side's direction. Its outward normal is -i × `along`.
    length: Array  # 0 for a round face.
    radius: Array  # 0 for a side.
    sign: Array  # -1 for the inside of a ring, and otherwise 1.
    depth: Array  # As in `Probes`.


@dataclass
class Pieces(ArrayTable):
    """Stretches of outline with their bounding shapes. Each owns the next `probes` probes and `faces` faces.

    A piece lies within the radius `reach` of its centre. It also lies within a box aligned with `axis`, enlarged all
    round by `disc`.
    """

    centre: Array
    reach: Array
    axis: Array
    half: Array  # Half the box's length, plus i times half its width.
    probes: Array
    faces: Array
    disc: Array  # The radius of a disc or ring, and 0 for sides.
    hollow: Array  # Whether the piece is a ring.


@dataclass(frozen=True)
class Hull:
    """The collision geometry of one or more bodies."""

    probes: Probes
    faces: Faces
    pieces: Pieces

    @classmethod
    def of(cls, leaves: Sequence[Instance], origin: complex) -> "Hull":
        """Builds the hull of a body that consists of these primitives, with coordinates measured from `origin`."""
        return cls.joined([piece for leaf in leaves for piece in _pieces(leaf, origin)])

    @classmethod
    def joined(cls, hulls: Sequence["Hull"]) -> "Hull":
        if len(hulls) == 1:
            return hulls[0]
        return cls(
            stacked([h.probes for h in hulls]), stacked([h.faces for h in hulls]), stacked([h.pieces for h in hulls])
        )

    @cached_property
    def first_features(self) -> tuple[Array, Array]:
        """The index of each piece's first probe, and of its first face."""
        return starts(self.pieces.probes), starts(self.pieces.faces)

    @cached_property
    def turning_radii(self) -> tuple[Array, Array]:
        """Two lengths for each piece, which bound how far turning can move it.

        The first is the distance from the body's centre to the piece's. The second is how far the piece can leave its
        box by turning about its own centre.
        """
        pieces = self.pieces
        return np.abs(pieces.centre), pieces.reach - pieces.disc - np.minimum(pieces.half.real, pieces.half.imag)

    def sweep(self) -> float:
        """Returns the outline's maximum speed per unit of spin. It is 0 for a disc that spins about its centre."""
        return float(np.abs(self.probes.place).max())


def thickness(leaf: Instance) -> float:
    """Returns a hollow primitive's stroke, or else 2 × area / perimeter: about a bar's width, or a disc's radius."""
    corners = geometry.outline(leaf)
    return leaf.stroke or 2 * polygons.area(corners) / float(np.abs(polygons.next_corners(corners) - corners).sum())


def _pieces(leaf: Instance, origin: complex) -> Iterator[Hull]:
    """Yields a primitive's outer and inner outlines as hulls of one piece each."""
    depth = thickness(leaf) / 2
    if leaf.symmetry == 0:
        yield _disc(leaf.centre - origin, leaf.size / 2, leaf.stroke, depth)
        return
    inner = geometry.inner_outline(leaf)
    for loop in [geometry.outline(leaf)] + ([] if inner is None else [inner[::-1]]):
        yield from _sides(_simplified(loop, leaf, depth) - origin, depth)


def _disc(centre: complex, radius: float, stroke: float, depth: float) -> Hull:
    """Returns the hull of a disc or ring: one probe, the outer face and, for a ring, the inner face."""
    hollow = 0 < stroke < radius
    rims = [(centre, 1 + 0j, 0.0, radius, 1.0, depth), (centre, 1 + 0j, 0.0, radius - stroke, -1.0, depth)]
    return Hull(
        Probes(*(np.array([value]) for value in (centre, radius, 1 + 0j, -2.0, depth))),
        Faces(*map(np.array, zip(*rims[: 1 + hollow], strict=True))),
        Pieces(*(np.array([value]) for value in (centre, radius, 1 + 0j, 0j, 1, 1 + hollow, radius, hollow))),
    )


def _simplified(corners: Array, leaf: Instance, depth: float) -> Array:
    """Returns the outline with fewer corners, within `TOLERANCE` and within a tenth of `depth`."""
    if len(corners) <= _MAX_SIDES_PER_PIECE:
        return corners
    scaled = polygons.as_pairs((corners - leaf.centre) / leaf.size)
    return leaf.centre + leaf.size * polygons.simplified(scaled, min(TOLERANCE, 0.1 * depth / leaf.size))


def _sides(corners: Array, depth: float) -> Iterator[Hull]:
    """Splits a closed polygon into hulls of one piece each. Only convex corners become probes."""
    ends = polygons.next_corners(corners)
    along, ones = polygons.unit(ends - corners), np.ones(len(corners))
    bend = np.angle(along * np.roll(along, 1).conj())
    probes = Probes(corners, 0 * ones, -1j * along * np.exp(-0.5j * bend), np.cos(bend / 2 + _CONE_SLACK), depth * ones)
    faces = Faces(corners, along, np.abs(ends - corners), 0 * ones, ones, depth * ones)
    for rows in np.array_split(np.arange(len(corners)), -(-len(corners) // _MAX_SIDES_PER_PIECE)):
        points, convex = np.append(corners[rows], ends[rows[-1]]), rows[bend[rows] > 0]
        axis = along[rows[faces.length[rows].argmax()]]
        local = (points / axis).view(float).reshape(-1, 2)
        low, high = complex(*local.min(axis=0)), complex(*local.max(axis=0))
        centre = (low + high) / 2 * axis
        piece = (centre, np.abs(points - centre).max(), axis, (high - low) / 2, len(convex), len(rows), 0.0, False)
        yield Hull(probes.take(convex), faces.take(rows), Pieces(*(np.array([value]) for value in piece)))
