"""The primitives' agreement function (4.3.2), which scores how well a fitted shape matches a measured outline."""

import numpy as np

from vividnet_ros.scene.planar.polygons import Array

# How far a real object may depart from its ideal shape, as a share of its radius. A larger value tolerates rounded
# corners and dents, but lets a many-sided polygon pass for a circle.
_IRREGULARITY = 0.025
# The error of a measured edge point, in working pixels. It is below one because edges are located between pixels. Too
# small a value turns noisy shapes into blobs, and too large a value makes all small shapes agree alike.
_EDGE_NOISE_WORKING_PX = 0.3
# The minimum of that error, in frame pixels. Enlarging a small frame does not make its edges more precise.
_MIN_EDGE_NOISE_PX = 0.3
# A point more than this many tolerances from the shape counts against it. By then `window` gives it almost no support.
_PENALTY_START = 2.5


def window(difference: Array) -> Array:
    """Returns a bell-shaped score of a difference: 1 at 0 and a half at 1, with a flat top so that noise is free."""
    return 1 / (1 + np.square(np.square(difference)))


def edge_noise(pixel: float) -> float:
    """Returns the error of a measured edge, in frame pixels. `pixel` is a working pixel's size in frame pixels."""
    return max(_EDGE_NOISE_WORKING_PX * pixel, _MIN_EDGE_NOISE_PX)


def tolerance(radius: Array | float, pixel: float) -> Array:
    """Returns the edge distance tolerated on a shape of this radius, given a working pixel's size, in frame pixels."""
    return tolerance_for_noise(radius, edge_noise(pixel))


def tolerance_for_noise(radius: Array | float, noise: Array | float) -> Array:
    """Returns how far a measured edge may lie from a fitted shape, given the shape's radius and the edge's noise."""
    return np.asarray(np.hypot(_IRREGULARITY * radius, noise))


def outline_agreement(distances: Array, free: Array, allowed: Array) -> Array:
    """Returns the agreement, 0 to 1, from the signed distances of measured points (last axis) to a fitted shape.

    `allowed` is the tolerance, and `free` marks the points that are surely the object's own edge. At the other points
    the shape may continue beneath another object or beyond the border, so they are ignored if they lie inside it.
    """
    counted = free | (distances > -allowed)
    misfit = np.abs(distances) / allowed
    # A point slightly off the shape gives no support. A point far off, as in a notch, counts against it.
    support = window(misfit / 1.5) - np.clip(misfit / _PENALTY_START - 1, 0, 1)
    return np.asarray(np.maximum((support * counted).sum(axis=-1), 0) / np.maximum(counted.sum(axis=-1), 1))
