"""Cuts polygons and lines to what is in front of a camera, and converts pixels to OpenCV's fixed-point form."""

import numpy as np

from vividnet_ros.scene.planar import polygons
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.spatial.viewpoint import Viewpoint

# The fractional bits of the coordinates given to OpenCV. A sixteenth of a pixel keeps outlines from jittering.
SUBPIXEL_BITS = 4
# Shapes are cut this share of the picture's size outside it. A lens with barrel distortion sees about that much more.
_MARGIN = 0.25


def fixed_point(pixels: Array) -> Array:
    """Converts (…,) complex pixels to the (…, 2) integers that OpenCV draws with `SUBPIXEL_BITS`."""
    pairs = np.rint(polygons.as_pairs(pixels.ravel()).clip(-1e6, 1e6) * 2**SUBPIXEL_BITS)
    return pairs.astype(np.int32).reshape(*pixels.shape, 2)


def clearances(viewpoint: Viewpoint, points: Array) -> Array:
    """Returns how far each of (…, 3) points is inside each of the field of view's four sides, as (…, 4)."""
    width, height, fx, fy, cx, cy = viewpoint.lens
    across, down = _MARGIN * width, _MARGIN * height
    sides = ((fx, 0, cx + across), (-fx, 0, width - cx + across), (0, fy, cy + down), (0, -fy, height - cy + down))
    return (points - viewpoint.position) @ (viewpoint.axes @ np.array(sides).T)


def polygon_pixels(viewpoint: Viewpoint, corners: Array) -> Array:
    """Returns the complex pixels of the part of an (N, 3) polygon that is in the field of view. It may be empty."""
    for side in np.flatnonzero((clearances(viewpoint, corners) < 0).any(axis=0)):
        here = clearances(viewpoint, corners)[:, side]
        following, there = np.roll(corners, -1, axis=0), np.roll(here, -1)
        crosses = (here < 0) != (there < 0)
        crossings = corners + (following - corners) * (here / np.where(crosses, here - there, 1))[:, None]
        corners = np.stack((corners, crossings), axis=1)[np.stack((here >= 0, crosses), axis=1)]
    return viewpoint.project(corners)[0]


def clipped_lines(viewpoint: Viewpoint, lines: Array) -> Array:
    """Returns the parts of (N, 2, 3) straight lines that are in the field of view."""
    inside = clearances(viewpoint, lines)
    if inside.min(initial=0) >= 0:
        return lines
    start, end = inside[:, 0], inside[:, 1]
    crossing = start / np.where(start == end, 1, start - end)
    first, last = np.where(start < 0, crossing, 0).max(axis=1), np.where(end < 0, crossing, 1).min(axis=1)
    shares = np.stack((first, last), axis=1)[..., None]
    kept = (first < last) & ~((start < 0) & (end < 0)).any(axis=1)
    return (lines[:, :1] + shares * (lines[:, 1:] - lines[:, :1]))[kept]
