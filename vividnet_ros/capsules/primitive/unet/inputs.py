"""Prepares the U-Net's input, and names the sizes and channels that its callers need."""

import cv2
import numpy as np

from vividnet_ros.scene.planar.polygons import Array

# Each side of the input must be a multiple of this many pixels, so that the first four halvings are exact.
STRIDE = 16
# The side of a zoom window, in the network's pixels. It is a multiple of `STRIDE` that holds an object 16 pixels thick
# with as much again on either side.
WINDOW = 48
# The vote channels after the four shapes': hollow, part of an arm that reaches in, and beyond the table.
HOLLOW, REACHING, BEYOND = 4, 5, 6
# Every value of a byte, for building look-up tables.
_LEVELS = np.arange(256, dtype=np.float32)


def table_colour(picture: Array, where: Array | None = None) -> Array:
    """Estimates the table's colour as the median of every eighth pixel within `where`, or of all if that is empty."""
    colours = picture[::8, ::8]
    chosen = colours[where[::8, ::8]] if where is not None and where[::8, ::8].any() else colours.reshape(-1, 3)
    # Sorting bytes is several times quicker than NumPy's median.
    ordered = np.sort(chosen.T.copy(), kind="stable").astype(np.float32)
    return np.asarray((ordered[:, (len(chosen) - 1) // 2] + ordered[:, len(chosen) // 2]) / 2)


def edge_feature(levels: Array) -> Array:
    """Returns the network's input value for an edge of this many grey levels."""
    return np.arcsinh(levels / 12) * 0.6


def features(picture: Array, table: Array | None = None) -> Array:
    """Returns the network's (H, W, 4) input for a BGR picture.

    Three channels are the colour relative to the table's, compressed so that faint contrast still counts. The fourth is
    the strength of the local edge.
    """
    curves = np.empty((256, 1, 4), np.float32)
    curves[:, 0, :3] = np.arcsinh((_LEVELS[:, None] - (table_colour(picture) if table is None else table)) / 24) * 0.6
    curves[:, 0, 3] = edge_feature(_LEVELS)
    channels = cv2.split(picture)
    blue, green, red = cv2.split(cv2.morphologyEx(picture, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)))
    return cv2.LUT(cv2.merge([*channels, cv2.max(cv2.max(blue, green), red)]), curves)
