"""Draws known outlines into a picture of labels, and measures the colour that each label covers."""

import math

import numpy as np

from vividnet_ros.compiling import compiled
from vividnet_ros.scene.planar.polygons import Array


@compiled
def painted(background: Array, corners: Array, labels: Array, order: Array) -> Array:
    """Returns a copy of `background` with R polygons filled in this `order`, each with its label.

    `corners` are (R, N) pixels. A pixel is filled if its centre is inside by the even-odd rule, so polygons that only
    touch share none, and a polygon may have a hole.
    """
    canvas = background.copy()
    height, width = canvas.shape
    for row in order:
        left, top, right, bottom = width, height, 0, 0
        for corner in corners[row]:
            x, y = math.ceil(corner.real), math.ceil(corner.imag)
            left, top, right, bottom = min(left, x), min(top, y), max(right, x), max(bottom, y)
        left, top, right, bottom = max(left, 0), max(top, 0), min(right, width), min(bottom, height)
        if left >= right or top >= bottom:
            continue
        # Mark where each side crosses each line of pixels, and then fill between the marks.
        crossings, start = np.zeros((bottom - top, right - left + 1), np.uint8), corners[row, -1]
        for end in corners[row]:
            low, high = math.ceil(min(start.imag, end.imag)), math.ceil(max(start.imag, end.imag))
            for y in range(max(low, top), min(high, bottom)):
                x = math.ceil(start.real + (y - start.imag) * (end.real - start.real) / (end.imag - start.imag))
                crossings[y - top, min(max(x, left), right) - left] ^= 1
            start = end
        for y in range(top, bottom):
            inside = 0
            for x in range(left, right):
                inside ^= crossings[y - top, x - left]
                if inside:
                    canvas[y, x] = labels[row]
    return canvas


@compiled
def mean_colours(picture: Array, labels: Array) -> Array:
    """Returns the (256, 3) mean red, green and blue under each label, from 0 to 1.

    The pixels on a region's edge are left out, since they are mixed with their surroundings.
    """
    means, counts = np.zeros((256, 3)), np.zeros(256)
    for y in range(1, labels.shape[0] - 1):
        for x in range(1, labels.shape[1] - 1):
            label = labels[y, x]
            if label and labels[y - 1, x] == labels[y + 1, x] == labels[y, x - 1] == labels[y, x + 1] == label:
                counts[label] += 1
                for channel in range(3):
                    means[label, channel] += picture[y, x, 2 - channel]
    for label in range(256):
        for channel in range(3):
            means[label, channel] /= 255 * max(counts[label], 1)
    return means
