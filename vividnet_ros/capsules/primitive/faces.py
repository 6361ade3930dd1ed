"""The evenly lit faces of what the encoder found, each read as a primitive of its own."""

from dataclasses import replace

import cv2
import numpy as np

from vividnet_ros.capsules.primitive.detection import Detection, detect
from vividnet_ros.capsules.primitive.frame_pyramid import FramePyramid
from vividnet_ros.capsules.primitive.outlines import snap
from vividnet_ros.capsules.primitive.regions import MOST_REGIONS, Regions
from vividnet_ros.scene.planar.polygons import Array

# A face ends where the colour changes by this many levels across three working pixels.
_CREASE_LEVELS = 11
_SMALLEST_CORE = 16
_NEIGHBOURS = np.ones((3, 3), np.uint8)
_CROSS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))


def faces(pyramid: FramePyramid, regions: Regions) -> list[Detection]:
    blue, green, red = cv2.split(cv2.morphologyEx(regions.picture, cv2.MORPH_GRADIENT, _CROSS))
    return patches(pyramid, regions, (cv2.max(cv2.max(blue, green), red) < _CREASE_LEVELS) & (regions.labels > 0))


def patches(pyramid: FramePyramid, regions: Regions, marked: Array) -> list[Detection]:
    """Each stretch of marked working pixels, grown by one."""
    count, cores, stats, _ = cv2.connectedComponentsWithStats(marked.view(np.uint8), connectivity=4, ltype=cv2.CV_16U)
    kept = 1 + np.flatnonzero(stats[1:, cv2.CC_STAT_AREA] >= _SMALLEST_CORE)[:MOST_REGIONS]
    if not len(kept):
        return []
    numbers = np.zeros(count, np.uint8)
    numbers[kept] = np.arange(1, len(kept) + 1)
    labels = numbers.take(cores)
    inner = np.flatnonzero(labels)
    sums = [np.bincount(labels.take(inner), own)[1:] for own in regions.picture.reshape(-1, 3)[inner].T[::-1]]
    corner, none = stats[kept, :2], np.zeros(len(kept))
    own = replace(
        regions,
        labels=cv2.dilate(labels, _NEIGHBOURS),
        boxes=np.hstack((np.maximum(corner - 1, 0), corner + stats[kept, 2:4] + 1)),
        votes=np.full((len(kept), 4), 0.25),
        hollow=none,
        reaching=none,
        areas=stats[kept, cv2.CC_STAT_AREA],
        certainty=none + 1,
        colours=np.transpose(sums) / stats[kept, cv2.CC_STAT_AREA, None] / 255,
    )
    return detect(pyramid, own, snap(pyramid, own, apart=True))
