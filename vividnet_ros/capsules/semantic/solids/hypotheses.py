"""Proposes poses for routes of solids, from pairs of parts that lie as far apart as two of a route's slots (4.3.4)."""

import math
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from vividnet_ros.capsules.semantic.solids.agreement import Resemblance, SolidSlots, width_tolerance
from vividnet_ros.capsules.semantic.solids.table import BOX_KIND, CYLINDER_KIND, SPHERE_KIND, SolidTable
from vividnet_ros.scene.planar.polygons import Array

# The turns that are tried about an axis that a pair leaves free. The nearest is then within 7.5°, and refitting does
# the rest.
_TURNS = 24
# Two centres give a direction if they are this many position tolerances apart. Any closer, and noise would decide it.
_MIN_BASELINE = 2.5
# A pair of parts may be a pair of slots if their distance is off by less than this many position tolerances.
_MAX_STRETCH = 1.5
# A part anchors a pose only if its colour is off by less than this many tolerances.
_MAX_COLOUR_MISFIT = 1.3
# The most poses of each kind, upright and tipped, that are tried at a level. It bounds the time that a heap of equal
# blocks takes, and the pairs that fit worst are dropped.
_MAX_POSES = 1500


class Poses(NamedTuple):
    """A batch of G poses, each of one route. They are either all upright, as taught, or all `tipped`."""

    routes: Array
    rotations: Array  # (G, 3, 3)
    origins: Array  # (G, 3)
    tipped: bool


def about_z(angles: Array) -> Array:
    """Returns the (…, 3, 3) rotations about z by these angles."""
    rotations = np.zeros((*np.shape(angles), 3, 3))
    rotations[..., 0, 0] = rotations[..., 1, 1] = np.cos(angles)
    rotations[..., 1, 0], rotations[..., 0, 1], rotations[..., 2, 2] = np.sin(angles), -np.sin(angles), 1
    return rotations


def turned(rotations: Array, vectors: Array) -> Array:
    """Returns each of (…, 3) vectors turned by its own (…, 3, 3) rotation."""
    return (rotations @ vectors[..., None])[..., 0]


def runs(counts: Array) -> tuple[Array, Array]:
    """For runs of these lengths laid end to end, returns each element's run and its index within that run."""
    run = np.repeat(np.arange(len(counts)), counts)
    return run, np.arange(len(run)) - (counts.cumsum() - counts)[run]


class PoseGuesser:
    """Guesses poses for many routes at once, whose `slots` share one table. `counts` has each route's slots."""

    def __init__(self, slots: SolidSlots, counts: Array) -> None:
        self._slots, self._starts, self._counts = slots, counts.cumsum() - counts, counts
        self._route_of = runs(counts)[0]
        anchors = [_anchors(slots, range(start, start + n)) for start, n in zip(self._starts, counts, strict=True)]
        self._anchors = np.concatenate(anchors)
        # A tipped route must be seen whole, so one pair is enough for it.
        self._first_anchors = np.array([pairs[0] for pairs in anchors])

    def upright(self, table: SolidTable, alike: Resemblance, tolerances: Array) -> Poses:
        """Returns poses that only turn a route about z. `tolerances` are the (slots, rows) position tolerances."""
        slots = self._slots
        a, b, i, j = self._pairs(self._anchors, table, alike, tolerances)
        known, seen = slots.centres[b] - slots.centres[a], table.centres[j] - table.centres[i]
        allowed = np.maximum(tolerances[a, i], tolerances[b, j])
        known_flat, seen_flat = (vectors[:, 0] + 1j * vectors[:, 1] for vectors in (known, seen))
        directed = np.abs(known_flat) > _MIN_BASELINE * allowed
        # Otherwise the turns start from the one that lays the first slot's axes on its part's.
        by_axes = headings_of(table.axes[i]) - headings_of(slots.axes[a])
        first = np.where(directed, np.angle(seen_flat * known_flat.conj()), by_axes)
        turns = np.where(directed, 1, self._turns_needed(a, i, table))
        turns *= np.abs(known[:, 2] - seen[:, 2]) < _MAX_STRETCH * allowed
        pair, step = (column[:_MAX_POSES] for column in runs(turns))
        rotations = about_z(first[pair] + math.tau * step / turns[pair])
        return self._poses(rotations, table, a[pair], b[pair], i[pair], j[pair], False)

    def tipped(self, table: SolidTable, alike: Resemblance, tolerances: Array, loose: Array) -> Poses | None:
        """Returns poses at any tilt, for the routes that have all their parts in view and one of them on its side.

        That one must be among the rows that the mask `loose` has.
        """
        slots = self._slots
        possible = alike.colours < _MAX_COLOUR_MISFIT
        lying = (possible & loose & lies_otherwise(slots, table)).any(axis=1)
        whole = np.logical_and.reduceat(possible.any(axis=1), self._starts)
        if not (routes := whole & np.logical_or.reduceat(lying, self._starts)).any():
            return None
        a, b, i, j = self._pairs(self._first_anchors[routes], table, alike, tolerances)
        known, seen = slots.centres[b] - slots.centres[a], table.centres[j] - table.centres[i]
        # Where the pair gives no direction, the first slot's most distinct axis does, which may point either way.
        by_axis = np.linalg.norm(known, axis=1) < _MIN_BASELINE * slots.place_tolerances[a]
        axis = np.abs(np.log(slots.sizes[a] / slots.sides[a, 1:2])).argmax(axis=1)
        seen_axis = np.abs(table.sizes[i] - slots.sizes[a, axis, None]).argmin(axis=1)
        known = np.where(by_axis[:, None], slots.axes[a, :, axis], known)
        seen = np.where(by_axis[:, None], table.axes[i, :, seen_axis], seen)
        pair, step = (column[:_MAX_POSES] for column in runs(_TURNS * (1 + by_axis)))
        frames = _frames_along(seen[pair] * np.where(step < _TURNS, 1, -1)[:, None])
        rotations = frames @ about_z(math.tau * step / _TURNS) @ _frames_along(known)[pair].swapaxes(1, 2)
        return self._poses(rotations, table, a[pair], b[pair], i[pair], j[pair], True)

    def _pairs(self, anchors: Array, table: SolidTable, alike: Resemblance, tolerances: Array) -> list[Array]:
        """Returns slots a and b, and rows i and j that resemble them and are as far apart, the best first."""
        possible = alike.colours < _MAX_COLOUR_MISFIT
        anchor, i = np.nonzero(possible[anchors[:, 0]])
        a, b = anchors[anchor].T
        k, j = np.nonzero(possible[b] & ((i[:, None] == np.arange(len(table.items))) == (a == b)[:, None]))
        a, b, i = a[k], b[k], i[k]
        known, seen = self._slots.centres[b] - self._slots.centres[a], table.centres[j] - table.centres[i]
        stretch = np.abs(np.linalg.norm(known, axis=1) - np.linalg.norm(seen, axis=1))
        stretch /= np.maximum(tolerances[a, i], tolerances[b, j])
        best = np.argsort(stretch, kind="stable")[: np.count_nonzero(stretch < _MAX_STRETCH)]
        return [column[best] for column in (a, b, i, j)]

    def _turns_needed(self, slot: Array, row: Array, table: SolidTable) -> Array:
        """Returns how many headings to try. An upright box allows only four, and a lone round solid needs one."""
        kinds, seen_kinds = self._slots.kinds[slot], table.kinds[row]
        upright = np.minimum(self._slots.axes[slot, 2, 2], table.axes[row, 2, 2]) > math.cos(math.pi / _TURNS)
        is_round = (kinds == SPHERE_KIND) | (upright & (kinds == CYLINDER_KIND))
        turns = np.where(upright & (kinds == BOX_KIND) & (seen_kinds == BOX_KIND), 4, _TURNS)
        return np.where(is_round & (self._counts[self._route_of[slot]] == 1), 1, turns)

    def _poses(
        self, rotations: Array, table: SolidTable, a: Array, b: Array, i: Array, j: Array, tipped: bool
    ) -> Poses:
        """Returns the poses with these rotations that put the middle of slots a and b on that of rows i and j."""
        known, seen = self._slots.centres[a] + self._slots.centres[b], table.centres[i] + table.centres[j]
        return Poses(self._route_of[a], rotations, (seen - turned(rotations, known)) / 2, tipped)


def lies_otherwise(slots: SolidTable, table: SolidTable) -> Array:
    """Returns whether each (slot, row) differ in height, so that they can match only if the part has tipped over."""
    return np.abs(slots.heights[:, None] - table.heights) > width_tolerance(slots.heights, slots.sides[:, 2])[:, None]


def _anchors(slots: SolidTable, own: Sequence[int]) -> list[tuple[int, ...]]:
    """Returns pairs of a route's slots that are large and far apart. There are several, in case some are hidden.

    A route of one slot pairs it with itself.
    """
    sizes = slots.sides[:, 1]
    chosen = [max(own, key=lambda slot: sizes[slot])]
    while len(chosen) < min(len(own), 3 if len(own) < 6 else 4):
        gaps = np.linalg.norm(slots.centres[own, None] - slots.centres[chosen], axis=2).min(axis=1)
        chosen.append(own[int(np.where(np.isin(own, chosen), -1, gaps * sizes[own]).argmax())])
    return list(combinations(chosen, 2)) or [(chosen[0], chosen[0])]


def headings_of(axes: Array) -> Array:
    """Returns the angle of the rotation about z that is nearest to each (3, 3) matrix."""
    return np.arctan2(axes[:, 1, 0] - axes[:, 0, 1], axes[:, 0, 0] + axes[:, 1, 1])


def _frames_along(vectors: Array) -> Array:
    """Returns (N, 3, 3) rotations that take z to the directions of these vectors, and keep y level."""
    tilts = np.arctan2(np.hypot(vectors[:, 0], vectors[:, 1]), vectors[:, 2])
    about_y = about_z(tilts)[:, [1, 2, 0]][:, :, [1, 2, 0]]
    return about_z(np.arctan2(vectors[:, 1], vectors[:, 0])) @ about_y
