"""Cuts patches where two objects may stand flush: between plain colours, and where an upright face's width jumps."""

import cv2
import numpy as np

from vividnet_ros.perception.segmenting.geometry.surfels import Surfels
from vividnet_ros.scene.planar.polygons import Array

# This is added to the sum of a colour's levels, so that noise gives a dark colour no hue.
DARK_LEVELS = 30
# From one point to the next but one, a plain hue changes by under this share, and a plain shade by under these levels.
_PLAIN_HUE, _PLAIN_LEVELS = 0.035, 22
# A patch is cut only if large areas cover this share of it. The rest allows for the edges between them.
_COVERED_SHARE = 0.75
# A large area has this many points in all, since print has many smaller ones, and this many in the patch.
_MIN_AREA, _MIN_SHARED = 70, 6
# The points on each side of an edge that are not plain.
_EDGE_POINTS = 2
# A face is upright if its normal's vertical part is under this. It needs this many points to be cut.
_UPRIGHT, _MIN_FACE = 0.25, 150
# Its width is compared over this many rows of points above and below each height.
_ROWS = 4
# It is cut where the one is this many times the other.
_WIDTH_RATIO = 1.5
_CROSS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))


def plain_areas(grid: Surfels) -> tuple[Array, Array]:
    """Returns labels for the connected areas of one hue, and for those of one shade. Edges and print have 0."""
    channels = cv2.split(grid.colours.astype(np.float32))
    total = channels[0] + channels[1] + channels[2] + DARK_LEVELS

    def areas(values: list[Array], limit: float) -> Array:
        blue, green, red = (cv2.morphologyEx(value, cv2.MORPH_GRADIENT, _CROSS) for value in values)
        plain = (cv2.max(cv2.max(blue, green), red) < limit) & grid.raised
        _, labels = cv2.connectedComponents(plain.view(np.uint8), connectivity=4, ltype=cv2.CV_16U)
        # An area takes back its own edge, which is all there is of a narrow side.
        for _ in range(_EDGE_POINTS):
            labels = np.where(labels > 0, labels, cv2.dilate(labels, _CROSS))
        return labels

    return areas([channel / total for channel in channels], _PLAIN_HUE), areas(list(channels), _PLAIN_LEVELS)


def tiers(labels: Array, planes: Array, grid: Surfels) -> Array | None:
    """Returns labels for the pieces of upright faces between the heights where their widths jump, or None."""
    members = np.flatnonzero(labels)
    owners, pieces = labels.ravel()[members], np.zeros(labels.shape, np.uint8)
    upright = (np.abs(planes[:, :3] @ grid.up) < _UPRIGHT) & (np.bincount(owners, minlength=len(planes)) > _MIN_FACE)
    for patch in np.flatnonzero(upright).tolist():
        face = members[owners == patch]
        point, heights = grid.points.reshape(-1, 3)[face[0]], grid.heights.ravel()[face]
        # A row of points is taller on a face that is seen from above.
        row = point[2] / grid.lens[1] / max(abs(planes[patch, 3]) / np.linalg.norm(point), 0.3)
        rows = ((heights - heights.min()) / row).astype(int)
        sums = np.convolve(np.bincount(rows), np.ones(_ROWS), "valid")[1:-1] + 1
        jumps = np.abs(np.log(sums[_ROWS:] / sums[:-_ROWS]))
        if len(jumps) and jumps.max() > np.log(_WIDTH_RATIO):
            pieces.ravel()[face] = np.abs((heights - heights.min()) / row - (jumps.argmax() + _ROWS + 1)) > 0.8
    return cv2.connectedComponents(pieces, connectivity=4)[1] if pieces.any() else None


def cut(labels: Array, areas: Array) -> Array:
    """Relabels each patch that large areas cover as one patch for each area. Returns the patches so covered."""
    members, count = np.flatnonzero(labels), int(areas.max()) + 1
    patch, area = labels.ravel()[members].astype(np.int64), areas.ravel()[members]
    pairs, pair_of, sizes = np.unique(patch * count + area, return_inverse=True, return_counts=True)
    (owners, kinds), totals = np.divmod(pairs, count), np.bincount(patch, minlength=1)
    large = (kinds > 0) & (sizes >= _MIN_SHARED) & (np.bincount(area, minlength=1)[kinds] >= _MIN_AREA)
    covered = np.bincount(owners, sizes * large, len(totals)) >= _COVERED_SHARE * totals
    split = (covered & (np.bincount(owners, large, len(totals)) > 1))[owners]
    kept = ~split | large
    numbers = np.zeros(len(pairs), np.int32)
    numbers[kept] = 1 + np.unique(np.where(split, pairs, owners * count)[kept], return_inverse=True)[1]
    labels.ravel()[members] = numbers[pair_of]
    return numbers[kept & covered[owners]]
