"""Joins patches into objects. Two objects meet at a jump in depth or in a concave crease, and one object is convex."""

import math

import numpy as np

from vividnet_ros.perception.segmenting.geometry.borders import borders_of
from vividnet_ros.perception.segmenting.geometry.convexity import ConvexityTest
from vividnet_ros.perception.segmenting.geometry.groups import Groups
from vividnet_ros.perception.segmenting.geometry.patches import Patches
from vividnet_ros.perception.segmenting.geometry.surfels import Surfels
from vividnet_ros.perception.segmenting.geometry.vessels import join_vessels
from vividnet_ros.scene.planar.polygons import Array

# Two patches meet if this share of their border, and this many points of it, have no step.
_MEETING_SHARE, _MIN_MEETING = 0.4, 3
# A crease is concave beyond this angle. Noise and dented packets bend a flat face by less.
_CONCAVE = math.radians(15)
# Two groups make a convex whole if under this share of the lines between them cross empty space.
_MAX_CROSSING = 0.1
# The limit is stricter where they do not meet, or were two tracks until now.
_MAX_DOUBTFUL_CROSSING = 0.03
# A concave border is part of one curved surface, such as a bowl's inside, if the normals beside it are within the first
# angle, and the patches' planes within the second.
_SMOOTH_KINK, _MAX_SMOOTH_BEND = math.radians(25), math.radians(60)
# Such a facet has at least this many points. A smaller one may be only the blurred crease between two objects.
_MIN_FACET = 20
# Two patches have the same colour if they are this many levels apart.
_SAME_COLOUR = 45.0
# Patches that do not meet are one face if they are within this angle, and this many metres of each other's planes.
_COPLANAR_ANGLE, _COPLANAR_GAP = math.radians(12), 0.006
# Something must then stand in front of this share of the lines between them.
_MIN_HIDDEN = 0.3
# Only this many of the largest patches are compared in that way, which bounds the work. They need this many points.
_MAX_FACES, _MIN_FACE = 80, 25
# A group with fewer points than this joins a neighbour. If it has none, it is an object from the second number up.
_MIN_BESIDE_OTHERS, _MIN_ALONE = 50, 30
# A group under this share of a neighbour's size is its handle, cap or edge, if it has its colour or is a mere strip.
_FRAGMENT_SHARE = 0.15
# A strip is under this many points wide.
_STRIP_WIDTH = 3.0


def objects_of(grid: Surfels, patches: Patches, kept: Array, distinct: Array) -> Array:
    """Returns each patch's object, counted from 1, or 0 for none. Only the patches marked in `kept` get one.

    `distinct` marks the pairs of expected solids, counted from 1, that are known to be separate objects.
    """
    return _Grouping(grid, patches, kept, distinct).objects()


class _Grouping:
    """The steps of grouping one frame's patches, from the surest joins to the least sure."""

    def __init__(self, grid: Surfels, patches: Patches, kept: Array, distinct: Array) -> None:
        self._grid, self._patches, self._distinct = grid, patches, distinct
        self._borders = borders = borders_of(grid, patches)
        self._groups, self._convexity = Groups(patches, borders, kept), ConvexityTest(grid, patches)
        self._meeting = kept[borders.pairs].all(axis=1) & (
            borders.joined >= np.maximum(_MEETING_SHARE * borders.lengths, _MIN_MEETING)
        )
        self._contrasts = np.linalg.norm(np.subtract(*patches.colours[borders.pairs.T]), axis=1)

    def objects(self) -> Array:
        self._join_convex()
        self._join_curved()
        self._join_behind_others()
        join_vessels(self._grid, self._patches, self._groups)
        self._join_tracked()
        self._join_fragments()
        owner = self._groups.owner
        return np.unique(owner * (np.array(self._groups.sizes)[owner] >= _MIN_ALONE), return_inverse=True)[1]

    def _may_join(self, a: int, b: int) -> bool:
        return a != b and not self._distinct[self._groups.tracks[a], self._groups.tracks[b]]

    def _join_convex(self) -> None:
        """Joins across flat and convex borders, the longest first, for as long as each group stays convex."""
        borders, groups = self._borders, self._groups
        # A change of hue comes last, when it is known whether each side is plain as a whole.
        other_hue, refused = groups.hues_differ(borders.pairs), set[tuple[int, ...]]()
        order = np.lexsort((-(borders.joined**2) / borders.lengths, other_hue))
        for row in order[(self._meeting & (borders.bends > -_CONCAVE))[order]].tolist():
            a, b = sorted(groups.owner[borders.pairs[row]].tolist())
            if not self._may_join(a, b) or (key := (a, b, groups.sizes[a], groups.sizes[b])) in refused:
                continue
            two_tracks = len({groups.tracks[a], groups.tracks[b]} - {0}) == 2
            limit = _MAX_DOUBTFUL_CROSSING if two_tracks else _MAX_CROSSING
            if self._lines(a, b)[0] >= limit or groups.are_painted_apart(a, b):
                refused.add(key)
            else:
                groups.join(a, b)

    def _join_curved(self) -> None:
        """Joins the facets of a concave surface that has no crease and one colour."""
        borders, groups = self._borders, self._groups
        curved = (borders.kinks < _SMOOTH_KINK) & (borders.bends < -_CONCAVE) & (borders.bends > -_MAX_SMOOTH_BEND)
        curved &= self._meeting & (borders.joined > 2 * _MIN_MEETING) & (self._contrasts < _SAME_COLOUR)
        for pair in borders.pairs[curved & (self._patches.counts[borders.pairs].min(axis=1) >= _MIN_FACET)]:
            a, b = groups.owner[pair].tolist()
            if self._may_join(a, b) and not groups.are_painted_apart(a, b):
                groups.join(a, b)

    def _join_behind_others(self) -> None:
        """Joins the pieces of a face that something in front of it has cut in two, the nearest first."""
        patches, groups = self._patches, self._groups
        faces = np.flatnonzero((groups.owner > 0) & (patches.counts >= _MIN_FACE))
        faces = faces[np.argsort(-patches.counts[faces])[:_MAX_FACES]]
        normals, centres = patches.planes[faces, :3], patches.centres[faces]
        gaps = np.abs(normals @ centres.T + patches.planes[faces, 3:])
        coplanar = (normals @ normals.T > math.cos(_COPLANAR_ANGLE)) & (np.minimum(gaps, gaps.T) < _COPLANAR_GAP)
        pairs, tried = faces[np.argwhere(np.triu(coplanar, 1))], set[tuple[int, int]]()
        for pair in pairs[np.argsort(np.linalg.norm(np.subtract(*patches.centres[pairs.T]), axis=1))]:
            a, b = sorted(groups.owner[pair].tolist())
            if self._may_join(a, b) and (a, b) not in tried:
                tried.add((a, b))
                crossing, hidden = self._lines(a, b)
                if crossing < _MAX_DOUBTFUL_CROSSING and hidden > _MIN_HIDDEN and not groups.are_painted_apart(a, b):
                    groups.join(a, b)

    def _join_tracked(self) -> None:
        """Joins the groups that lie on one expected solid."""
        groups, largest = self._groups, dict[int, int]()
        for group in reversed(groups.smallest_first()):
            members, track = groups.members[group], groups.tracks[group]
            lies_on = track and 2 * self._patches.counts[members] @ (self._patches.tracks[members] == track)
            if lies_on > groups.sizes[group] and largest.setdefault(track, group) != group:
                groups.join(largest[track], group)

    def _join_fragments(self) -> None:
        """Joins each group that is too small to be an object, or is a small part of one, to the one that it meets."""
        borders, groups = self._borders, self._groups
        contact = borders.joined * np.where(borders.bends > -_CONCAVE, 1, 0.5) + 0.1 * borders.lengths
        for group in groups.smallest_first():
            rows, beyond = groups.neighbours(group)
            votes, size = np.bincount(beyond, contact[rows], 1), groups.sizes[group]
            other = int(votes.argmax())
            if votes[other] < _MIN_MEETING - 1 or not self._may_join(group, other):
                continue
            rows = rows[beyond == other]
            contrast = self._contrasts[rows] @ borders.lengths[rows] / borders.lengths[rows].sum()
            belongs = contrast < _SAME_COLOUR or size < _STRIP_WIDTH * borders.joined[rows].sum()
            if size < _MIN_BESIDE_OTHERS or (belongs and size < _FRAGMENT_SHARE * groups.sizes[other]):
                groups.join(other, group)

    def _lines(self, a: int, b: int) -> tuple[float, float]:
        return self._convexity(self._groups.members[a], self._groups.members[b])
