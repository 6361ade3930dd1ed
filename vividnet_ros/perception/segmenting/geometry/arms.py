"""Tells a hand or an arm from the objects. It reaches in from beyond the view or the surface, over empty space."""

from collections.abc import Mapping, Set

import numpy as np

from vividnet_ros.capsules.solids.depth_image import DepthImage
from vividnet_ros.capsules.solids.segment import Segment
from vividnet_ros.scene.planar import polygons
from vividnet_ros.scene.planar.polygons import Array

# A segment reaches in if it comes within this share of the picture's width of its border, where many cameras have no
# readings, or within this many metres of the surface's edge.
_BORDER_SHARE, _EDGE = 0.07, 0.01
# Its points are looked up this many metres beneath themselves, which is more than an arm's thickness.
_DROP = 0.07
# It hovers if this share of those places were seen to be empty. An object hides what is beneath its own top.
_HOVERING = 0.45
# Segments within this many metres of each other touch.
TOUCHING = 0.02


def arms_among(segments: Mapping[int, Segment], tracked: Set[int], image: DepthImage) -> list[int]:
    """Returns the segments that are arms, and the hovering ones that touch those, such as fingers.

    A segment in `tracked` is known to be an object, even while it is held.
    """
    hovering = {number: found for number, found in segments.items() if number not in tracked and _hovers(found, image)}
    arms = [number for number, found in hovering.items() if _reaches_in(found, image)]
    for arm in arms:
        arms += [n for n, found in hovering.items() if n not in arms and touches(segments[arm], found.points)]
    return arms


def touches(arm: Segment, points: Array) -> bool:
    """Returns whether any of the points is within reach of the arm."""
    return bool(np.linalg.norm(arm.points[::2, None] - points[::3], axis=2).min() < TOUCHING)


def _hovers(segment: Segment, image: DepthImage) -> bool:
    beneath = segment.points[::4] - np.array([0, 0, _DROP])
    beneath[:, 2] = np.maximum(beneath[:, 2], TOUCHING)
    clearance = image.clearance(beneath)
    return bool((clearance > TOUCHING / 2).sum() > _HOVERING * max(np.isfinite(clearance).sum(), 8))


def _reaches_in(segment: Segment, image: DepthImage) -> bool:
    (pixels, _), (width, height) = image.view.project(segment.silhouette), image.view.lens[:2]
    margin = min(pixels.real.min(), pixels.imag.min(), width - pixels.real.max(), height - pixels.imag.max())
    beyond = polygons.signed_distance(np.array(image.outline), segment.points[:, :2] @ np.array([1, 1j]))
    return bool(margin < _BORDER_SHARE * width or beyond.max() > -_EDGE)
