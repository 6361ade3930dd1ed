"""Hands, grippers and cues. They reach in from beyond the surface or the picture, and are not objects on it."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from vividnet_ros.capsules.primitive.detection import Detection
from vividnet_ros.capsules.primitive.regions import UNLIKE_COLOURS, Regions
from vividnet_ros.scene.planar import polygons
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.planar.shapes import CIRCLE
from vividnet_ros.scene.planar.visible_area import VisibleArea

# The network's vote that a region needs. An object's is seldom over 0.05. It needs most where it crosses the picture's
# border, since objects come and go there too, and less at the surface's edge or beside another part of an arm.
_OVER_BORDER, _OVER_EDGE, _BESIDE_ARM = 0.25, 0.1, 0.1
_TOUCHING = np.ones((5, 5), np.uint8)
# An arm has more than so many working pixels well inside the surface.
_WELL_INSIDE, _LEAST_INSIDE = np.ones((13, 13), np.uint8), 10
# The seam that cuts a finger off is up to so many of the network's pixels wide.
_FINGER_GAP = 8
_MOST_OUTLINES = 8


def _touching(labels: Array, pixels: Array) -> Array:
    """Whether each label has a pixel on or next to one of these."""
    return np.bincount(labels[cv2.dilate(pixels.view(np.uint8), _TOUCHING) > 0], minlength=labels.max() + 1) > 0


def arms_in(regions: Regions) -> Array:
    """Which regions are parts of an arm."""
    if not (regions.reaching > _OVER_EDGE).any():
        return np.zeros(len(regions.reaching), bool)
    labels, votes = regions.labels, np.append(0, regions.reaching)
    unseen = np.zeros(labels.shape, bool) if regions.blind is None else regions.blind.copy()
    unseen[[0, -1]] = unseen[:, [0, -1]] = True
    arms = _touching(labels, unseen) & (votes > _OVER_BORDER)
    if regions.on_surface is not None:
        arms |= _touching(labels, ~regions.on_surface) & (votes > _OVER_EDGE)
    # No part of a hand is a disc, but a ball beside one may be taken for its fingers.
    angular, colours = np.append(False, regions.votes[:, 0] < 0.5), np.vstack((np.zeros(3), regions.colours))
    while arms.any():
        alike = np.linalg.norm(colours[:, None] - colours[arms], axis=2).min(axis=1) < UNLIKE_COLOURS
        more = _touching(labels, arms.take(labels)) & ~arms & angular & (alike | (votes > _BESIDE_ARM))
        if not more.any():
            break
        arms |= more
    return arms[1:]


def suspected(found: Detection, outlines: Sequence[tuple[complex, ...]]) -> Detection:
    """Marked if it is no disc and touches one of these arms, and so may be a finger or a sleeve."""
    if not outlines or found.instance.symbol == CIRCLE.symbol:
        return found
    gap = -VisibleArea((), outlines).under_mask(found.points[::4]).max()
    return replace(found, may_be_arm=bool(gap < _FINGER_GAP * found.pixel))


def outlines_of(regions: Regions, arms: Array) -> list[tuple[complex, ...]]:
    """Those of the largest arms, in the frame's pixels."""
    if not arms.any():
        return []
    covered = np.append(False, arms).take(regions.labels).view(np.uint8)
    if regions.on_surface is not None:
        # A strip of the rail or a pocket also crosses the surface's edge, but does not reach in.
        inner = cv2.erode(regions.on_surface.view(np.uint8), _WELL_INSIDE)
        _, pieces = cv2.connectedComponents(covered)
        covered &= (np.bincount(pieces[inner > 0], minlength=pieces.max() + 1) > _LEAST_INSIDE).take(pieces)
    rings = sorted(cv2.findContours(covered, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0], key=cv2.contourArea)
    corners = (polygons.simplified(ring, 0.8) for ring in rings[-_MOST_OUTLINES:])
    return [tuple(regions.to_frame(outline).tolist()) for outline in corners if len(outline) > 2]
