"""Compares the flat parts that a route expects with what lies there, in picture pixels."""

import math
from collections.abc import Sequence
from statistics import median

import cv2
import numpy as np

from vividnet_ros.capsules.semantic.exposure import colour_gap, exposure_change, table_brightness
from vividnet_ros.capsules.semantic.inspection.chips import Sampler, chip_in, chip_of
from vividnet_ros.capsules.semantic.parts import COLOUR_TOLERANCE, LOG_SIZE_TOLERANCE
from vividnet_ros.scene.model import Instance, Sighting
from vividnet_ros.scene.near_miss import Fault
from vividnet_ros.scene.planar import geometry, polygons
from vividnet_ros.scene.planar.visible_area import VisibleArea

# A place is in plain view if it is this many pixels clear of the view's edge and of every mask.
_CLEARANCE = 2.0
# A chip is at least this many pixels from any other primitive.
_NEIGHBOUR_GAP = 8.0
# A primitive covers a place if it lies over more than this share of it.
_MAX_COVERED = 0.1
# A primitive stands in for a part, and does not hide it, if it is at most this many times its size, and if their
# centres are within this share of that size.
_MAX_STAND_IN_SIZE, _MAX_STAND_IN_OFFSET = 1.25, 0.45
# A part is another one if its colour is off by this many tolerances, while most of the others have their own.
_OTHER_COLOUR = 1.5
# A shape's misfit is 1 less its activation. It can have a chip only if that is this many times the lesson's misfit,
# and this much more. A good part with a bevelled corner has a misfit too, which varies with its pose.
_MISFIT_RATIO, _MISFIT_NOISE = 1.5, 0.015
# A loose part may be a misplaced one within this many of the object's radii from its centre.
_MISPLACED_REACH = 1.6

# Faults, each with its kind.
Faults = list[tuple[str, Fault]]


def fault_at(item: Instance, place: complex | None = None, expected: complex | None = None) -> Fault:
    """Returns the fault that is this instance, or that lies at this place on it."""
    place, goal = item.centre if place is None else place, None if expected is None else (expected.real, expected.imag)
    return Fault(item.symbol, place.real, place.imag, item.size, item.track, goal)


def colour_misfits(expected: Sequence[Instance], seen: Sequence[Instance]) -> list[float]:
    """Returns the distance between each pair's colours, in tolerances, allowing for a change of exposure."""
    taught, found = (np.array([item.colour for item in items]) for items in (expected, seen))
    change = exposure_change(table_brightness(expected), table_brightness(seen))
    return (colour_gap(taught, found, change) / COLOUR_TOLERANCE).tolist()


class FaultFinder:
    """Finds faults in one frame. `roots` are its objects, and `area` is what the camera could see.

    Without a way to `sample` the picture, only a blob can show a chip.
    """

    def __init__(self, roots: Sequence[Instance], area: VisibleArea, sample: Sampler | None) -> None:
        self._area, self._sample = area, sample
        self._leaves = [leaf for root in roots for leaf in root.leaves() if leaf.visible and not leaf.is_mark]
        self._loose = [root for root in roots if root.sighting is Sighting.MEASURED and len(root.leaves()) == 1]

    def of(self, expected: Sequence[Instance], seen: Sequence[Instance | None], taught_p: Sequence[float]) -> Faults:
        """Returns the faults of one object. For each `expected` part, `seen` has the part in its place, or None.

        `taught_p` has each part's activation in the lesson.
        """
        pairs = [(part, found) for part, found in zip(expected, seen, strict=True) if found]
        as_taught = {found.track: p for found, p in zip(seen, taught_p, strict=True) if found}
        own = [leaf for _, found in pairs for leaf in found.leaves()]
        taken, faults = {leaf.track for leaf in own}, Faults()
        for part in (part for part, found in zip(expected, seen, strict=True) if not found):
            faults += self._of_absent(part, expected, own, taken)
            taken |= {fault.track for _, fault in faults}
        clear = [(part, found) for part, found in pairs if found.visible == 1 and not found.is_mark]
        misfits = colour_misfits(*zip(*clear, strict=True)) if len(clear) > 2 else [0.0] * len(clear)
        for (part, found), misfit in zip(clear, misfits, strict=True):
            if found.stroke and not (part.stroke or self._holds_something(found)):
                faults.append(("missing", fault_at(part, found.centre)))
            elif misfit > _OTHER_COLOUR and median(misfits) < 1 / _OTHER_COLOUR:
                faults += [("missing", fault_at(part)), ("extra", fault_at(found))]
            else:
                faults += self.chips(part, found, as_taught[found.track])
        return faults + (self._extras(expected, taken) if len(expected) > 1 else [])

    def chips(self, part: Instance, found: Instance, taught_p: float) -> Faults:
        """Returns the chip in a primitive's outline, if it has one that nothing hides."""
        if part.parts or found.parts or found.visible < 1 or found.look or found.is_mark:
            return []
        place, fits_worse = None, 1 - found.p > _MISFIT_RATIO * (1 - taught_p) + _MISFIT_NOISE
        if found.contour:
            place = None if part.contour and _matches_closely(part, found) else chip_of(part, found)
        elif self._sample and fits_worse and found.symbol == part.symbol:
            # A tall object's footprint is not where the picture shows it.
            place = None if found.attributes.get("depth") else chip_in(found, self._sample)
        if place is None or self._area.clearance(found) < _CLEARANCE:
            return []
        # Where two primitives meet, the edge between them is too uncertain.
        others = (leaf for leaf in self._leaves if leaf.track != found.track)
        if any(geometry.surface_distance(other, np.array([place]))[0] < _NEIGHBOUR_GAP for other in others):
            return []
        return [("chipped", Fault(part.symbol, place.real, place.imag, found.size / 2, found.track))]

    def _holds_something(self, hollow: Instance) -> bool:
        centres = np.array([leaf.centre for leaf in self._leaves if leaf.size < hollow.size], complex)
        return bool(len(centres) and geometry.outer_distance(hollow, centres).min() < 0)

    def _of_absent(self, part: Instance, whole: Sequence[Instance], own: Sequence[Instance], taken: set[int]) -> Faults:
        """Returns what is wrong at the place of a part that was not found, which is nothing if that is out of sight."""
        if min(map(self._area.clearance, part.leaves())) < _CLEARANCE:
            return []
        rims = np.concatenate([polygons.resample(geometry.outline(leaf), 12) for leaf in part.leaves()])
        points, floor = part.centre + np.outer((0.4, 0.85), rims - part.centre).ravel(), min(leaf.layer for leaf in own)
        covers = [
            leaf
            for leaf in self._leaves
            if leaf.track not in taken and leaf.layer >= floor
            if (geometry.surface_distance(leaf, points) < 0).mean() > _MAX_COVERED
        ]
        middle, width, height = geometry.box(whole)
        near = (
            item for item in self._loose if abs(item.centre - middle) < _MISPLACED_REACH * math.hypot(width, height) / 2
        )
        alike = [item for item in near if item.leaves()[0].track not in taken and _is_like(part, item)]
        moved = min(alike, key=lambda item: abs(item.centre - part.centre), default=None)
        covers = [leaf for leaf in covers if not (moved and leaf in moved.leaves())]
        if len(covers) > 1 or (covers and not _stands_in(covers[0], part)):
            return []
        if covers and colour_misfits([part], covers)[0] < 1 and (chips := self.chips(part, covers[0], 1.0)):
            return chips
        if moved and not covers and _stands_in(moved, part) and (chips := self.chips(part, moved, 1.0)):
            return chips
        extra = [("extra", fault_at(leaf)) for leaf in covers]
        return [("misplaced", fault_at(moved, expected=part.centre)) if moved else ("missing", fault_at(part)), *extra]

    def _extras(self, whole: Sequence[Instance], taken: set[int]) -> Faults:
        """Returns the loose things that lie wholly within the object's convex outline, and over none of its places."""
        largest = max(whole, key=lambda part: part.size)
        middle, reach = largest.centre, max(abs(part.centre - largest.centre) + part.size for part in whole)
        loose = [item for item in self._loose if abs(item.centre - middle) < reach and item.size < largest.size]
        if not (loose := [item for item in loose if item.leaves()[0].track not in taken and not item.is_mark]):
            return []
        hull = cv2.convexHull(polygons.as_pairs(geometry.corners(whole))).reshape(-1, 2) @ np.array([1, 1j])
        return [
            ("extra", fault_at(item))
            for item in loose
            if polygons.signed_distance(hull, geometry.corners([item])).max() < 0
            and not any(geometry.gap(item, part) < 0 for part in whole if part.size < 2 * item.size)
        ]


def _is_like(part: Instance, item: Instance) -> bool:
    """Returns whether an item has a part's symbol, size and colour."""
    same_size = abs(math.log(item.size / part.size)) < LOG_SIZE_TOLERANCE
    return part.symbol in (item.symbol, item.leaves()[0].symbol) and same_size and colour_misfits([part], [item])[0] < 1


def _stands_in(cover: Instance, part: Instance) -> bool:
    is_there = abs(cover.centre - part.centre) < _MAX_STAND_IN_OFFSET * part.size
    return is_there and cover.visible == 1 and cover.size < _MAX_STAND_IN_SIZE * part.size


def _matches_closely(part: Instance, found: Instance) -> bool:
    """Returns whether two outlines agree as they lie, which spares the search for a chip."""
    points = polygons.resample(geometry.outline(part), 32) + (found.centre - part.centre)
    return bool(np.abs(geometry.outer_distance(found, points)).max() < max(2.0, 0.04 * found.size))
