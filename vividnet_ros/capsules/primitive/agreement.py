"""The primitives' agreement function (4.3.2): how far a drawn outline matches the one in the pixels."""

import numpy as np

from vividnet_ros.scene.planar.polygons import Array

# A real object strays from an ideal outline by this share of its radius...
_IRREGULARITY = 0.025
# ...and a measured edge strays from the real one by this many working pixels, or this many of the frame's.
_WORKING_NOISE, _FRAME_NOISE = 0.3, 0.3
_FAR_OFF = 2.5


def window(difference: Array) -> Array:
    """1 for no difference, a half for a difference of 1, and flat on top so that noise costs nothing."""
    return 1 / (1 + np.square(np.square(difference)))


def edge_noise(pixel: float) -> float:
    """How well an edge is measured, in the frame's pixels, where a working pixel is this large."""
    return max(_WORKING_NOISE * pixel, _FRAME_NOISE)


def tolerance(radius: Array | float, pixel: float) -> Array:
    return allowance(radius, edge_noise(pixel))


def allowance(radius: Array | float, noise: Array | float) -> Array:
    """How far an edge that is measured with this noise may lie from the drawn one."""
    return np.asarray(np.hypot(_IRREGULARITY * radius, noise))


def outline_agreement(distances: Array, free: Array, allowed: Array) -> Array:
    """Agreement, 0 to 1, from the signed distances of measured points (last axis) to the drawn outline.

    Where another object or the border meets the outline, the shape may go on beneath it, so such
    a point is no evidence unless it lies on the drawn outline or outside it.
    """
    counts = free | (distances > -allowed)
    misfit = np.abs(distances) / allowed
    # A point a little off is no support, and one far off, as in a notch, speaks against the shape.
    support = window(misfit / 1.5) - np.clip(misfit / _FAR_OFF - 1, 0, 1)
    return np.asarray(np.maximum((support * counts).sum(axis=-1), 0) / np.maximum(counts.sum(axis=-1), 1))
