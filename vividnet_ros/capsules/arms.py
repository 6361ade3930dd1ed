"""Hands, grippers and cues. They reach in from beyond the surface or the picture, and are not objects on it."""

import cv2
import numpy as np

from vividnet_ros.capsules.regions import Regions
from vividnet_ros.scene import polygons
from vividnet_ros.scene.polygons import Array

# The network's vote that a region needs: if it crosses the picture's border, where objects come and go too; if it
# crosses the surface's edge, which few objects do; and if it only touches another part of an arm.
_OVER_BORDER, _OVER_EDGE, _BESIDE_ARM = 0.5, 0.15, 0.35
_TOUCHING = np.ones((5, 5), np.uint8)
_MOST_OUTLINES = 8


def arms_in(regions: Regions) -> Array:
    """Which regions are parts of an arm."""
    labels, votes = regions.labels, np.append(0, regions.reaching)
    arms = np.zeros(len(votes), bool)
    if votes.max() < _OVER_EDGE:
        return arms[1:]
    # The network is unsure of the outermost pixels, so the next ones count as the border too.
    for side in (labels[:2], labels[-2:], labels[:, :2], labels[:, -2:]):
        arms[side] = True
    if regions.blind is not None:
        arms[labels[cv2.dilate(regions.blind.view(np.uint8), _TOUCHING) > 0]] = True
    arms &= votes > _OVER_BORDER
    if regions.on_surface is not None:
        crossing = np.unique(labels[~regions.on_surface])
        arms[crossing] |= votes[crossing] > _OVER_EDGE
    while arms.any():
        beside = np.unique(labels[cv2.dilate(arms.take(labels).view(np.uint8), _TOUCHING) > 0])
        if not len(more := beside[~arms[beside] & (votes[beside] > _BESIDE_ARM)]):
            break
        arms[more] = True
    return arms[1:]


def outlines_of(regions: Regions, arms: Array) -> list[tuple[complex, ...]]:
    """Those of the largest arms, in the frame's pixels."""
    if not arms.any():
        return []
    covered = np.append(False, arms).take(regions.labels).view(np.uint8)
    rings = sorted(cv2.findContours(covered, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0], key=cv2.contourArea)
    corners = (polygons.simplified(ring, 0.8) for ring in rings[-_MOST_OUTLINES:])
    return [tuple(regions.to_frame(outline).tolist()) for outline in corners if len(outline) > 2]
