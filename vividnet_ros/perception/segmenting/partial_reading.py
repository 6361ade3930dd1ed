"""Runs the U-Net on the parts of the working picture that have changed, and keeps its earlier output for the rest."""

from typing import NamedTuple

import cv2
import numpy as np

from vividnet_ros.capsules.primitive.unet.inference import Network
from vividnet_ros.capsules.primitive.unet.inputs import STRIDE
from vividnet_ros.perception.segmenting.in_place.change_detection import changed_blocks
from vividnet_ros.scene.planar.polygons import Array

# The picture is divided into cells of `STRIDE` pixels. The output is renewed for one cell round each that has changed,
# since a change affects how its surroundings are read.
_RENEWED_KERNEL = np.ones((3, 3), np.uint8)
# The network is shown this many more cells on each side, as context. With one it misreads more objects.
_CONTEXT_CELLS = 2
# The whole picture is read if the crops would cover more than this share of it, since they would then save little.
_MAX_SHARE = 0.6
# It is also read if the table's colour has changed by more than this many grey levels, since every input depends on it.
_MAX_TABLE_CHANGE = 3.0


class Logits(NamedTuple):
    """The network's output for a picture. `partial_readings` counts the renewals since all of it was read."""

    masks: Array  # (h/2, w/2, 8)
    votes: Array  # (h/4, w/4, 7)
    picture: Array  # (h, w, 3) what each part showed when it was read
    table: Array  # the table's blue, green and red
    partial_readings: int = 0


class EarlierReading(NamedTuple):
    """Earlier logits, which hold wherever no `watched` pixel has changed by more than `threshold` grey levels."""

    logits: Logits
    watched: Array
    threshold: float


def read(network: Network, features: Array, picture: Array, table: Array, earlier: EarlierReading | None) -> Logits:
    """Returns the logits for a picture's (h, w, 4) features, running the network on as little of it as it can."""
    if not earlier or (boxes := _changed_boxes(picture, table, earlier)) is None:
        masks, votes = network(features[None])
        return Logits(masks[0], votes[0], picture, table)
    last = earlier.logits
    kept = last.masks.copy(), last.votes.copy(), last.picture.copy()
    for box, crop in zip(*boxes, strict=True):
        window = _cells(crop, STRIDE)
        outputs = [output[0] for output in network(np.ascontiguousarray(features[window])[None])]
        for whole, part in zip(kept, (*outputs, picture[window]), strict=True):
            side = STRIDE * len(whole) // len(picture)
            whole[_cells(box, side)] = part[_cells(box - np.tile(crop[:2], 2), side)]
    return Logits(*kept, last.table, last.partial_readings + 1)


def _changed_boxes(picture: Array, table: Array, earlier: EarlierReading) -> tuple[Array, Array] | None:
    """Returns the (N, 4) boxes of cells to renew and the crops that hold them, or None if all should be read."""
    if np.abs(table - earlier.logits.table).max() > _MAX_TABLE_CHANGE:
        return None
    changed = np.zeros((picture.shape[0] // STRIDE, picture.shape[1] // STRIDE), np.uint8)
    blocks = changed_blocks(picture, earlier.logits.picture, earlier.watched, earlier.threshold)
    rows, columns = np.divmod(blocks, picture.shape[1])
    changed[rows // STRIDE, columns // STRIDE] = 1
    stats = cv2.connectedComponentsWithStats(cv2.dilate(changed, _RENEWED_KERNEL))[2][1:]
    starts, ends = stats[:, :2], stats[:, :2] + stats[:, 2:4]
    # A crop starts at an even cell, so that the network's coarsest level has the same grid as for the whole picture.
    first = np.maximum(starts - _CONTEXT_CELLS, 0) // 2 * 2
    last = np.minimum(ends + _CONTEXT_CELLS, changed.shape[::-1])
    if (last - first).prod(axis=1).sum() > _MAX_SHARE * changed.size:
        return None
    return np.hstack((starts, ends)), np.hstack((first, last))


def _cells(box: Array, side: int) -> tuple[slice, slice]:
    """Returns the index of a box of cells (left, top, right, bottom) in an array whose cells have this side."""
    left, top, right, bottom = (side * box).tolist()
    return slice(top, bottom), slice(left, right)
