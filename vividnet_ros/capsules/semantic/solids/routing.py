"""Routing-by-agreement for solids (4.5 to 4.7), which tests all the poses of many routes in one batch."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from vividnet_ros.capsules.primitive.agreement import window
from vividnet_ros.capsules.semantic.route import FIRST_SLACK, HIDDEN_CREDIT, MIN_PART_AGREEMENT, are_enough
from vividnet_ros.capsules.semantic.solids.agreement import (
    NOISE,
    Resemblance,
    SolidSlots,
    agreement,
    resemblance,
    rough_place_tolerances,
)
from vividnet_ros.capsules.semantic.solids.hypotheses import (
    PoseGuesser,
    Poses,
    about_z,
    headings_of,
    lies_otherwise,
    runs,
    turned,
)
from vividnet_ros.capsules.semantic.solids.route import SolidActivation, SolidRoute
from vividnet_ros.capsules.semantic.solids.table import BOX_KIND, CYLINDER_KIND, SPHERE_KIND, SolidTable
from vividnet_ros.scene.planar.polygons import Array

# The activation above which a reading is kept. It is well under `MIN_ACTIVATION`, to let runners-up through.
_MIN_SCORE = 0.45
# The factor on the activation of a tipped route, so that a lesson about the same solids as they now lie wins.
_TIPPED_FACTOR = 0.92
# The least and greatest tilt of a tipped route. A smaller tilt would excuse parts at wrong heights, and an arrangement
# that is upside down is much like its mirror image.
_MIN_TILT, _MAX_TILT = math.radians(30), math.radians(125)
# A composite part counts half if its own activation is this far below 1, as it does in a flat route.
_WEAK_PART = 0.7
# An expected axis is drawn towards a seen one that lies within this angle. It is well under 45°, so only one can.
_SAME_AXIS = math.radians(25)
# The pull towards the guessed rotation, which settles any turn that the parts leave free. It is far below the weight of
# a part that lies one tolerance from the middle.
_GUESS_WEIGHT = 0.02
# A solid that a whole upright route explains this well is not tried on its side. No tipped reading could be stronger.
_EXPLAINED = _TIPPED_FACTOR


class SolidRouter:
    """Finds the activations of some routes among seen solids. A frame's cost barely grows with their number."""

    def __init__(self, routes: Sequence[SolidRoute]) -> None:
        self.routes, self._counts = routes, np.array([len(route.slots.items) for route in routes])
        self._starts = self._counts.cumsum() - self._counts
        self._slots = SolidSlots.joined([route.slots for route in routes])
        self._guesser = PoseGuesser(self._slots, self._counts)
        self._axis_weights = _axis_weights(self._slots)

    def activations(self, table: SolidTable, tipped: bool = True) -> Iterator[SolidActivation]:
        """Yields activations, the strongest first, in which every missing part counts as hidden.

        With `tipped`, those follow in which a route lies on its side with all of its parts seen.
        """
        slots = self._slots
        alike, tolerances = resemblance(slots, table), rough_place_tolerances(slots, table)
        # The squared distance within which each slot may take each row.
        limits = np.where(alike.fits, (FIRST_SLACK * tolerances) ** 2, 1e-18)
        loose = np.ones(len(table.items), bool)
        for found in self._routed(self._guesser.upright(table, alike, tolerances), table, alike, limits):
            if found.p > _EXPLAINED and found.is_whole:
                loose[list(found.used)] = False
            yield found
        if tipped and loose.any() and (poses := self._guesser.tipped(table, alike, tolerances, loose)):
            yield from self._routed(poses, table, alike, limits)

    def explanations(self, table: SolidTable, tipped: bool = True) -> Iterator[SolidActivation]:
        """Yields the activations that use every solid in the table, the strongest first."""
        return (found for found in self.activations(table, tipped) if len(found.used) == len(table.items))

    def _routed(self, poses: Poses, table: SolidTable, alike: Resemblance, limits: Array) -> Iterator[SolidActivation]:
        if len(poses.routes) and len((poses := self._refitted(poses, table, limits)).routes):
            yield from self._scored(poses, table, alike, limits)

    def _paired(self, poses: Poses, table: SolidTable, limits: Array) -> tuple[Array, ...]:
        """Returns, for every slot of every pose: the pose, the slot, its place, and the nearest row or -1."""
        pose, index = runs(self._counts[poses.routes])
        slot = self._starts[poses.routes[pose]] + index
        places = poses.origins[pose] + turned(poses.rotations[pose], self._slots.centres[slot])
        squares = (places**2).sum(axis=1)[:, None] + (table.centres**2).sum(axis=1) - 2 * places @ table.centres.T
        misfits = (np.abs(squares) + 1e-12) / limits[slot]
        return pose, slot, places, np.where(misfits.min(axis=1) < 1, misfits.argmin(axis=1), -1)

    def _are_enough(self, poses: Poses, found: Array) -> Array:
        counts = self._counts[poses.routes]
        return found == counts if poses.tipped else are_enough(found, counts)

    def _refitted(self, poses: Poses, table: SolidTable, limits: Array) -> Poses:
        """Drops the poses that find too few parts, and fits the others to their parts: the encoder γ (4.5).

        It is the weighted least-squares fit of centres and axes, in closed form: one angle for an upright pose, and the
        Kabsch algorithm for a tipped one.
        """
        slots = self._slots
        pose, slot, _, row = self._paired(poses, table, limits)
        found = np.bincount(pose, row >= 0).astype(int)
        kept = self._are_enough(poses, found)
        poses = Poses(poses.routes[kept], poses.rotations[kept], poses.origins[kept], poses.tipped)
        paired, found = kept[pose] & (row >= 0), found[kept]
        if not len(found):
            return poses
        pose, firsts, slot, row = runs(found)[0], found.cumsum() - found, slot[paired], row[paired]
        weights = 1 / (NOISE**2 + slots.doubts[slot] ** 2 + table.doubts[row] ** 2)[:, None]
        shares = weights / np.add.reduceat(weights, firsts)[pose]
        known, seen = slots.centres[slot], table.centres[row]
        middle, seen_middle = (np.add.reduceat(shares * centres, firsts) for centres in (known, seen))
        products = (seen - seen_middle[pose])[:, :, None] * (known - middle[pose])[:, None]
        # Each of a slot's axes is paired with the seen axis that is nearest, which allows for the solid's symmetry.
        cosines = table.axes[row].swapaxes(1, 2) @ poses.rotations[pose] @ slots.axes[slot]
        strengths = np.minimum(_axis_weights(table)[row, :, None], self._axis_weights[slot, None])
        matches = np.sign(cosines) * (np.abs(cosines) > math.cos(_SAME_AXIS)) * strengths
        products += table.axes[row] @ matches @ slots.axes[slot].swapaxes(1, 2)
        sums = np.add.reduceat(weights[..., None] * products, firsts) + _GUESS_WEIGHT * poses.rotations
        if poses.tipped:
            left, _, right = np.linalg.svd(sums)
            left[:, :, 2] *= np.linalg.det(left @ right)[:, None]
        rotations = left @ right if poses.tipped else about_z(headings_of(sums))
        return poses._replace(rotations=rotations, origins=seen_middle - turned(rotations, middle))

    def _scored(self, poses: Poses, table: SolidTable, alike: Resemblance, limits: Array) -> Iterator[SolidActivation]:
        """Compares every part with what each pose expects (4.6, 4.7), and yields the good poses."""
        pose, slot, places, row = self._paired(poses, table, limits)
        near, counts = np.flatnonzero(row >= 0), self._counts[poses.routes]
        geometry, agreements, misfits = np.zeros(len(row)), np.zeros(len(row)), np.zeros((len(row), 3))
        geometry[near], agreements[near], misfits[near] = agreement(
            self._slots, slot[near], poses.rotations[pose[near]], places[near], table, row[near], alike
        )
        found = geometry > MIN_PART_AGREEMENT
        # A primitive's activation only says how regular its shape is, which is nothing against it.
        trust = window(np.array([1 - item.p if item.parts else 0.0 for item in table.items]) / _WEAK_PART)
        scores = np.bincount(pose, np.where(found, agreements * trust[row], HIDDEN_CREDIT)) / counts
        scores *= self._are_enough(poses, np.bincount(pose, found))
        if poses.tipped:
            shown = np.bincount(pose, found & lies_otherwise(self._slots, table)[slot, row]) > 0
            tilts = np.arccos(np.clip(poses.rotations[:, 2, 2], -1, 1))
            allowed = shown & (tilts > _MIN_TILT) & ((tilts < _MAX_TILT) | (counts == 1))
            scores *= _TIPPED_FACTOR * allowed
        rows, ends = np.where(found, row, -1).tolist(), counts.cumsum().tolist()
        candidates = alike.colours < 1
        # Of poses that differ only by rounding, the first is kept, which lays a lone solid's axes on the seen ones.
        for k in np.argsort(-scores.round(9), kind="stable")[: np.count_nonzero(scores > _MIN_SCORE)].tolist():
            route = self.routes[poses.routes[k]]
            span = slice(ends[k] - len(route.slots.items), ends[k])
            used = frozenset(rows[span]) - {-1}
            # No solid may fill two slots.
            if len(used) + rows[span].count(-1) == len(route.slots.items):
                yield SolidActivation(
                    route, float(scores[k]), poses.rotations[k], poses.origins[k], poses.tipped,
                    tuple(rows[span]), used, agreements[span], misfits[span], candidates[slot[span]],
                )  # fmt: skip


def _axis_weights(table: SolidTable) -> Array:
    """Returns how much each of the solids' (N, 3) axes says about a rotation, as a squared length.

    A box shows all of its axes, a cylinder one, and a sphere none. Any other solid shows those along which it is
    clearly longer or shorter than along the rest.
    """
    sizes, kinds = table.sizes, table.kinds[:, None]
    distinct = np.minimum(np.abs(sizes - sizes[:, [1, 2, 0]]), np.abs(sizes - sizes[:, [2, 0, 1]]))
    shown = (kinds == BOX_KIND) | ((kinds == CYLINDER_KIND) & (np.arange(3) == 2))
    return (
        np.where(shown, table.sides[:, 1:2], distinct * ((kinds != CYLINDER_KIND) & (kinds != SPHERE_KIND))) ** 2 / 12
    )
