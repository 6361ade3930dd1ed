"""Measures detection's F1 score on held-out scenes from the training generator. The tests require a minimum."""

import cv2
import numpy as np

from vividnet_ros.capsules.training.flat_scenes import example
from vividnet_ros.scene.planar import geometry

# Scenes are drawn at the U-Net's scale, as squares with about the area of its input, and are then enlarged.
_SIDE, _ENLARGEMENT = 272, 2
# Training draws its flat scenes from random stream 0. It uses this stream too, but for other draws and at another size.
_HELD_OUT_STREAM = 2
MIN_SIZE_PX = 20


def scenes(count):
    """Yields pictures with their true primitives: crowded, printed, shadowed, blurred, and on patterned tables."""
    for index in range(count):
        drawn = example(np.random.default_rng((0, _HELD_OUT_STREAM, index)), _SIDE)
        picture = cv2.resize(drawn.picture, None, fx=_ENLARGEMENT, fy=_ENLARGEMENT, interpolation=cv2.INTER_CUBIC)
        yield (
            picture,
            [item.moved(item.centre * _ENLARGEMENT + 0.5 + 0.5j, scale=_ENLARGEMENT) for item in drawn.objects],
        )


def _required(item):
    """Whether a detector must find the object: it is large enough, and lies wholly inside the picture."""
    corners, side = geometry.outline(item), _SIDE * _ENLARGEMENT
    return item.size >= MIN_SIZE_PX and all(
        axis.min() >= 0 and axis.max() < side for axis in (corners.real, corners.imag)
    )


def f1(detect, labelled):
    """Returns the F1 score of `detect` on the labelled pictures.

    A hit has the right symbol, and its centre within a quarter of the object's size. Objects that are cut by the
    border, or smaller than `MIN_SIZE_PX`, count as neither hits nor misses.
    """
    hits = errors = 0
    for picture, truth in labelled:
        found = list(detect(picture))
        for real in filter(_required, truth):
            near = [
                item for item in found if item.symbol == real.symbol and abs(item.centre - real.centre) < real.size / 4
            ]
            hits, errors = hits + bool(near), errors + (not near)
            found = [item for item in found if not near or item is not near[0]]
        optional = [real for real in truth if not _required(real)]
        errors += sum(
            not any(geometry.outer_distance(real, np.array([item.centre]))[0] < 2 for real in optional)
            for item in found
        )
    return 2 * hits / (2 * hits + errors)
