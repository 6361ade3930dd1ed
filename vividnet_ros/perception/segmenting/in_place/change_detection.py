"""Tells whether a frame differs from the one that the network last read, other than by the objects being followed.

Pictures are compared in blocks of 2×2 working pixels. That halves the noise, and still shows the smallest object.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np

from vividnet_ros.compiling import compiled
from vividnet_ros.scene.planar.polygons import Array

# Widens a followed object by 3 working pixels, for the blur of its edge and the corners that a blob's outline cuts.
_EDGE_KERNEL = np.ones((7, 7), np.uint8)
# Widens it by 6 more, for its shadow. A longer shadow calls for the network. Within this margin, a new object is
# noticed only if it is unlike a shadow.
_SHADOW_KERNEL = np.ones((13, 13), np.uint8)
# A shadow leaves at least this share of the table's brightness. With less, more dark objects would pass for shadows.
_DARKEST_SHADOW = 0.5
# The table's own variation is this quantile of its pixels' differences from its colour. It leaves out only specks.
_TABLE_QUANTILE = 0.999
# Every this-many-th block, both ways, is enough to measure that.
_TABLE_STEP = 3


class Reference(NamedTuple):
    """A working picture that the network has read, to compare later ones with.

    The last three fields say how far the bare table strays from its colour, in grey levels.
    """

    picture: Array  # (h, w, 3)
    near: Array  # (h, w): non-zero where a followed object or its shadow hid the table
    table: Array  # the table's blue, green and red
    threshold: float  # the change in a block that counts, in grey levels
    darker: float  # away from the followed objects' shadows
    lighter: float
    tint: float


def reference(picture: Array, followed: Array, bare: Array, table: Array, threshold: float) -> Reference:
    """Returns a picture as a reference. `followed` marks the pixels of followed objects, and `bare` the table's."""
    near, some = cv2.dilate(cv2.dilate(followed, _EDGE_KERNEL), _SHADOW_KERNEL), np.s_[:-1:_TABLE_STEP, :-1:_TABLE_STEP]
    rows, columns = np.nonzero(cv2.erode(bare.view(np.uint8), _EDGE_KERNEL)[some])
    blocks = _TABLE_STEP * (rows * picture.shape[1] + columns)
    lighter, tint = _differences_from_table(picture, blocks, table)
    darker = -lighter[near.take(blocks) == 0]
    return Reference(picture, near, table, threshold, _extent(darker), _extent(lighter), _extent(tint))


def _extent(differences: Array) -> float:
    """Returns the largest of the differences apart from specks, and at least 0."""
    rank = int(_TABLE_QUANTILE * len(differences))
    return max(float(np.partition(differences, rank)[rank]), 0.0) if len(differences) else 0.0


def has_changed(before: Reference, picture: Array, followed: Array, watched: Array) -> bool:
    """Returns whether any `watched` pixel has changed in a way that the followed objects' motion does not explain.

    Where such an object or its shadow was, the table may have come into sight. Beside one, it may also be in shadow.
    """
    covered = cv2.dilate(followed, _EDGE_KERNEL)
    in_sight = (watched != 0) & (covered == 0)
    blocks = changed_blocks(picture, before.picture, in_sight, before.threshold)
    if not len(blocks):
        return False
    beside = cv2.dilate(covered, _SHADOW_KERNEL).take(blocks)
    if not (beside | before.near.take(blocks)).all():
        return True
    lighter, tint = _differences_from_table(picture, blocks, before.table)
    shadow = (1 - _DARKEST_SHADOW) * (math.hypot(*before.table) - before.darker) * beside
    excess = max((-lighter - shadow).max() - before.darker, lighter.max() - before.lighter, tint.max() - before.tint)
    return bool(excess > before.threshold)


@compiled
def changed_blocks(picture: Array, earlier: Array, watched: Array, threshold: float) -> Array:
    """Returns the flat indices of the watched pixels whose blocks have changed."""
    height, width = watched.shape
    now, before = picture.reshape(height, 3 * width), earlier.reshape(height, 3 * width)
    blocks, count, limit = np.empty(height * width, np.intp), 0, np.int16(4 * threshold)
    columns, changed = np.empty(3 * width, np.int16), np.empty(3 * width, np.bool_)
    for y in range(height - 1):
        for index in range(3 * width):
            columns[index] = np.int16(now[y, index]) + now[y + 1, index] - before[y, index] - before[y + 1, index]
        some = False
        for index in range(3 * width - 3):
            changed[index] = abs(np.int16(columns[index] + columns[index + 3])) > limit
            some |= changed[index]
        for x in range(width - 1 if some else 0):
            if watched[y, x] and (changed[3 * x] or changed[3 * x + 1] or changed[3 * x + 2]):
                blocks[count], count = y * width + x, count + 1
    return blocks[:count]


@compiled
def _differences_from_table(picture: Array, blocks: Array, table: Array) -> tuple[Array, Array]:
    """Returns how much lighter each block is than the table, and how far its colour is from the table's in any light.

    A table's grain is mostly of the first kind, so the second shows an object even where the grain is strong.
    """
    lighter, tint = np.empty(len(blocks)), np.empty(len(blocks))
    brightness = math.sqrt(table[0] ** 2 + table[1] ** 2 + table[2] ** 2 + 1e-9)
    for index in range(len(blocks)):
        y, x = divmod(blocks[index], picture.shape[1])
        along, squares = 0.0, 0.0
        for channel in range(3):
            top = float(picture[y, x, channel]) + picture[y, x + 1, channel]
            level = (top + picture[y + 1, x, channel] + picture[y + 1, x + 1, channel]) / 4
            along, squares = along + level * table[channel] / brightness, squares + level**2
        lighter[index], tint[index] = along - brightness, math.sqrt(max(squares - along**2, 0.0))
    return lighter, tint
