"""Settles what no camera sees by support: a thing reaches down to what it stands on, and up to what it carries."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from vividnet_ros.capsules.solids.depth_image import DepthImage
from vividnet_ros.capsules.solids.hidden_sides import with_hidden_sides
from vividnet_ros.capsules.solids.hull import hull_of
from vividnet_ros.capsules.solids.segment import Bounds
from vividnet_ros.capsules.solids.solid_selection import SolidReading
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.solid import BOX, CYLINDER, HULL, Solid
from vividnet_ros.scene.spatial.footprint import heights_of
from vividnet_ros.scene.spatial.rotations import matrix_of
from vividnet_ros.scene.spatial.shapes import ray_entries, signed_distance

# Two faces within this many metres of each other, plus noise, touch. The foot of an object is lost in the surface.
_CONTACT = 0.005
# The places of a footprint that are looked at, as shares of its sides.
_PLACES = np.array([(a, b) for a in np.linspace(-0.34, 0.34, 5) for b in np.linspace(-0.34, 0.34, 5)])
# A gap is filled only if under this share of it was seen to be empty, or lies in another solid.
_MAX_EMPTY_SHARE = 0.08


def supported(readings: Sequence[SolidReading], known: Sequence[Solid], image: DepthImage) -> list[SolidReading]:
    """Returns the readings with each upright solid extended to what it carries, and then to what it stands on.

    `known` has the other solids in the scene.
    """
    readings = list(readings)
    solids = [reading.bounds.solid for reading in readings] + list(known)
    order = sorted(range(len(readings)), key=lambda index: solids[index].position[2])
    for side in (1, 0):
        for index in order:
            bounds = readings[index].bounds
            if bounds.upright and bounds.shape in ((BOX, CYLINDER) if side else (BOX, CYLINDER, HULL)):
                others = [solid for solid in solids if solid is not solids[index]]
                readings[index] = _extended(readings[index], side, others, image)
                solids[index] = readings[index].bounds.solid
    return readings


def layers_of(solids: Sequence[Solid]) -> list[int]:
    """Returns each solid's level in its stack, which is 0 if no other lies beneath it."""
    layers = [0] * len(solids)
    bottoms, tops = np.array([heights_of(solid) for solid in solids]).reshape(-1, 2).T
    for upper in np.argsort(bottoms).tolist():
        for lower in np.flatnonzero((np.abs(tops - bottoms[upper]) < _CONTACT) & (bottoms < bottoms[upper])).tolist():
            if (np.abs(signed_distance(solids[lower], _base_of(solids[upper], bottoms[upper]))) < _CONTACT).any():
                layers[upper] = max(layers[upper], layers[lower] + 1)
    return layers


def _base_of(solid: Solid, bottom: float) -> Array:
    """Returns places beneath a solid, at the height of its bottom."""
    places = 1.3 * _PLACES * solid.size[:2] @ matrix_of(solid.orientation)[:2, :2].T + solid.position[:2]
    return np.column_stack((places, np.full(len(places), bottom)))


def _extended(reading: SolidReading, side: int, others: Sequence[Solid], image: DepthImage) -> SolidReading:
    """Moves the bottom (side 0) or the top (side 1) to the nearest thing there, unless the gap was seen to be empty."""
    bounds, segment = reading.bounds, reading.segment
    if bounds.seen[side, 2]:
        return reading
    face, slack = bounds.faces[side, 2], _CONTACT + 2 * segment.noise
    places = (bounds.faces[:, :2].mean(axis=0) + _PLACES * bounds.size[:2]) @ bounds.axes[:2, :2].T
    reach = np.linalg.norm(bounds.size)
    others = [o for o in others if 2 * math.dist(o.position[:2], bounds.centre[:2]) < reach + math.hypot(*o.size)]
    levels = [level for other in others if (level := _level_of(other, bounds, places, side)) is not None]
    if side and not levels:
        return reading
    level = min(levels) if side else max([0.0, *levels])
    growth = (level - face) * (2 * side - 1)
    if growth < -2 * slack:
        return reading
    if side and growth <= slack:
        # Both solids were seen up to the seam, so they meet half way. The upper one reaches down to that.
        level = (level + face) / 2
    elif growth > slack:
        heights = np.linspace(face, level, 6)[1:-1]
        gap = np.column_stack((np.tile(places, (len(heights), 1)), heights.repeat(len(places))))
        filled = any((signed_distance(other, gap) < -slack).mean() > _MAX_EMPTY_SHARE for other in others)
        if filled or (image.clearance(gap) > slack).mean() > _MAX_EMPTY_SHARE:
            return reading
    if bounds.shape == HULL:
        return replace(reading, bounds=with_hidden_sides(hull_of(segment, image, level), segment, image))
    if (level - bounds.faces[1 - side, 2]) * (2 * side - 1) < segment.pixel:
        return reading
    return replace(reading, bounds=bounds.with_face(side, 2, level, segment.pixel))


def _level_of(other: Solid, bounds: Bounds, places: Array, side: int) -> float | None:
    """Returns the height of the other solid's top beneath these bounds, or of its bottom over them, or None."""
    centre, sign = bounds.centre, 2 * side - 1
    # From far away, the rays are all but vertical.
    start = np.array([*centre[:2], centre[2] - 100 * sign])
    entries, _ = ray_entries(other, start, np.column_stack((places - centre[:2], np.full(len(places), 100 * sign))))
    if not np.isfinite(entries).any():
        return None
    level = float(start[2] + 100 * sign * entries.min())
    return level if sign * (level - centre[2]) > 0 else None
