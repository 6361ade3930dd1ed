"""Splits regions into their evenly lit faces and fits a primitive to each, to find the tops of tall objects."""

from dataclasses import replace

import cv2
import numpy as np

from vividnet_ros.capsules.primitive.detection import Detection, detect
from vividnet_ros.capsules.primitive.frame_pyramid import FramePyramid
from vividnet_ros.capsules.primitive.outlines import snap
from vividnet_ros.capsules.primitive.regions import MAX_REGIONS, Regions
from vividnet_ros.scene.planar.polygons import Array

# A face ends where the colour changes by this many grey levels across three working pixels. A lower value lets noise
# and shading break a face up, and a higher one joins a top to a side that is lit much like it.
_CREASE_LEVELS = 11
# The minimum area of a face before it is grown, in working pixels. Less than 4×4 cannot show a shape.
_MIN_CORE_AREA = 16
# The structuring element for a pixel and its eight neighbours.
_SQUARE = np.ones((3, 3), np.uint8)
# The structuring element for a pixel and its four neighbours.
_CROSS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))


def faces(pyramid: FramePyramid, regions: Regions) -> list[Detection]:
    """Returns a detection for each evenly coloured area within the regions."""
    blue, green, red = cv2.split(cv2.morphologyEx(regions.picture, cv2.MORPH_GRADIENT, _CROSS))
    return patches(pyramid, regions, (cv2.max(cv2.max(blue, green), red) < _CREASE_LEVELS) & (regions.labels > 0))


def patches(pyramid: FramePyramid, regions: Regions, marked: Array) -> list[Detection]:
    """Returns a detection for each connected component of the `marked` working pixels, grown by one pixel."""
    count, cores, stats, _ = cv2.connectedComponentsWithStats(marked.view(np.uint8), connectivity=4, ltype=cv2.CV_16U)
    kept = 1 + np.flatnonzero(stats[1:, cv2.CC_STAT_AREA] >= _MIN_CORE_AREA)[:MAX_REGIONS]
    if not len(kept):
        return []
    numbers = np.zeros(count, np.uint8)
    numbers[kept] = np.arange(1, len(kept) + 1)
    labels = numbers.take(cores)
    inner = np.flatnonzero(labels)
    sums = [np.bincount(labels.take(inner), channel)[1:] for channel in regions.picture.reshape(-1, 3)[inner].T[::-1]]
    corner, zeros = stats[kept, :2], np.zeros(len(kept))
    # The network has not voted on these regions, so every shape gets an equal vote and the fits alone decide.
    face_regions = replace(
        regions,
        labels=cv2.dilate(labels, _SQUARE),
        boxes=np.hstack((np.maximum(corner - 1, 0), corner + stats[kept, 2:4] + 1)),
        votes=np.full((len(kept), 4), 0.25),
        hollow=zeros,
        reaching=zeros,
        areas=stats[kept, cv2.CC_STAT_AREA],
        certainty=zeros + 1,
        colours=np.transpose(sums) / stats[kept, cv2.CC_STAT_AREA, None] / 255,
    )
    return detect(pyramid, face_regions, snap(pyramid, face_regions, apart=True))
