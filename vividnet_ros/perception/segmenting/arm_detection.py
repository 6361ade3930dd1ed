"""Detects hands, grippers and cues, which reach in from beyond the surface or the picture and are not objects.

All of them are called arms. A region's arm vote is the network's probability that it is part of one.
"""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from vividnet_ros.capsules.primitive.detection import Detection
from vividnet_ros.capsules.primitive.regions import MIN_COLOUR_DIFFERENCE, Regions
from vividnet_ros.scene.planar import polygons
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.planar.shapes import CIRCLE
from vividnet_ros.scene.planar.visible_area import VisibleArea

# The arm vote needed by a region that touches the picture's border or a blind area. An object's vote is seldom over
# 0.05, but objects come and go at the border too, so this threshold is the strictest.
_MIN_VOTE_AT_BORDER = 0.25
# The arm vote needed by a region at the surface's edge. Objects seldom cross that edge, so less is enough.
_MIN_VOTE_AT_EDGE = 0.1
# The arm vote needed by a region of another colour that touches a known part of an arm. A lower value would swallow the
# objects that a hand holds, and a higher one would leave sleeves as objects.
_MIN_VOTE_BESIDE_ARM = 0.1
# Regions touch if they are within 2 working pixels, which bridges the gap that a seam may leave.
_TOUCH_KERNEL = np.ones((5, 5), np.uint8)
# Erodes the surface by 6 working pixels, to leave out the band into which rails and pockets reach.
_INTERIOR_KERNEL = np.ones((13, 13), np.uint8)
# An arm must cover more than this many working pixels of that interior: more than a speck, and less than a finger tip.
_MIN_INTERIOR_AREA = 10
# A detection within this many of its working pixels of an arm may be a finger that a seam cut off. A larger value casts
# suspicion on more of the real objects near a hand.
_FINGER_GAP = 8
# The maximum number of arm outlines, keeping the largest. It allows for several people's hands, and bounds the cost.
_MAX_OUTLINES = 8


def _touching(labels: Array, pixels: Array) -> Array:
    """Returns, for each label, whether it has a pixel on or near the mask `pixels`."""
    return np.bincount(labels[cv2.dilate(pixels.view(np.uint8), _TOUCH_KERNEL) > 0], minlength=labels.max() + 1) > 0


def _interior(on_surface: Array) -> Array:
    """Returns the mask of the surface without the band along its edge."""
    return cv2.erode(on_surface.view(np.uint8), _INTERIOR_KERNEL) > 0


def arms_in(regions: Regions) -> Array:
    """Returns an (R,) mask of the regions that are parts of an arm.

    It starts from regions with a high arm vote at the border or the surface's edge. It then spreads to touching regions
    that have a similar colour or a high vote.
    """
    if not (regions.reaching > _MIN_VOTE_AT_EDGE).any():
        return np.zeros(len(regions.reaching), bool)
    labels, votes = regions.labels, np.append(0, regions.reaching)
    unseen = np.zeros(labels.shape, bool) if regions.blind is None else regions.blind.copy()
    unseen[[0, -1]] = unseen[:, [0, -1]] = True
    arms = _touching(labels, unseen) & (votes > _MIN_VOTE_AT_BORDER)
    if regions.on_surface is not None:
        arms |= _touching(labels, ~regions.on_surface) & (votes > _MIN_VOTE_AT_EDGE)
        # The network's mask of an arm may stop a few pixels short of the edge.
        arms |= _touching(labels, ~_interior(regions.on_surface)) & (votes > _MIN_VOTE_AT_BORDER)
    # No part of a hand is a disc, but a ball beside one may be taken for its fingers.
    not_round, colours = np.append(False, regions.votes[:, 0] < 0.5), np.vstack((np.zeros(3), regions.colours))
    while arms.any():
        alike = np.linalg.norm(colours[:, None] - colours[arms], axis=2).min(axis=1) < MIN_COLOUR_DIFFERENCE
        more = _touching(labels, arms.take(labels)) & ~arms & not_round & (alike | (votes > _MIN_VOTE_BESIDE_ARM))
        if not more.any():
            break
        arms |= more
    return arms[1:]


def flagged_if_near_arm(found: Detection, outlines: Sequence[tuple[complex, ...]]) -> Detection:
    """Returns the detection with `may_be_arm` set if it is not a disc and lies close to one of the arms' outlines."""
    if not outlines or found.instance.symbol == CIRCLE.symbol:
        return found
    gap = -VisibleArea((), outlines).under_mask(found.points[::4]).max()
    return replace(found, may_be_arm=bool(gap < _FINGER_GAP * found.pixel))


def outlines_of(regions: Regions, arms: Array) -> list[tuple[complex, ...]]:
    """Returns the outlines of the largest arms, in frame pixels. `arms` is the mask from `arms_in`."""
    if not arms.any():
        return []
    covered = np.append(False, arms).take(regions.labels).view(np.uint8)
    if regions.on_surface is not None:
        # A strip of the rail or a pocket also crosses the surface's edge, but does not reach in.
        inner = _interior(regions.on_surface)
        _, pieces = cv2.connectedComponents(covered)
        covered &= (np.bincount(pieces[inner], minlength=pieces.max() + 1) > _MIN_INTERIOR_AREA).take(pieces)
    rings = sorted(cv2.findContours(covered, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0], key=cv2.contourArea)
    corners = (polygons.simplified(ring, 0.8) for ring in rings[-_MAX_OUTLINES:])
    return [tuple(regions.to_frame(outline).tolist()) for outline in corners if len(outline) > 2]
