"""Draws known outlines into a picture of labels, and reads off their neighbours and colours."""

import math

import numpy as np

from vividnet_ros.compiling import compiled, subroutine
from vividnet_ros.scene.planar.polygons import Array

# A point is free if the labels at these distances along its normal, in pixels, show neither another object nor the
# border. The first is inside the outline, and the last is as far as a neighbour's edge can pull on it.
_CLEARANCE = (-1.0, 0.9, 2.0)
# A pixel shows the table if it differs from it by less than this share of its object's contrast. That takes in a gap
# of one and a half pixels, wherever it falls. A higher value would count more highlights and print.
_TABLE_SHARE = 0.3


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
def neighbours(canvas: Array, blind: Array, labels: Array, points: Array, normals: Array) -> tuple[Array, Array]:
    """Returns which of R outlines' (R, N) points are free, and the share of each outline that is covered or unseen."""
    height, width = canvas.shape
    free, covered = np.ones(points.shape, np.bool_), np.zeros(len(points))
    for row in range(len(points)):
        for index in range(points.shape[1]):
            for distance in _CLEARANCE:
                place = points[row, index] + distance * normals[row, index]
                x, y = math.floor(place.real + 0.5), math.floor(place.imag + 0.5)
                unseen = not (0 <= x < width and 0 <= y < height) or blind[y, x]
                if unseen or (canvas[y, x] != 0 and canvas[y, x] != labels[row]):
                    free[row, index] = False
                    covered[row] += (distance < 0) / points.shape[1]
    return free, covered


@subroutine
def _is_interior(labels: Array, y: int, x: int) -> bool:
    """Returns whether a pixel is in a region and off its edge, where colours are mixed with their surroundings."""
    label = labels[y, x]
    return bool(label and labels[y - 1, x] == labels[y + 1, x] == labels[y, x - 1] == labels[y, x + 1] == label)


@compiled
def mean_colours(picture: Array, labels: Array) -> Array:
    """Returns the (256, 3) mean red, green and blue of each label's interior, from 0 to 1."""
    means, counts = np.zeros((256, 3)), np.zeros(256)
    for y in range(1, labels.shape[0] - 1):
        for x in range(1, labels.shape[1] - 1):
            if _is_interior(labels, y, x):
                counts[labels[y, x]] += 1
                for channel in range(3):
                    means[labels[y, x], channel] += picture[y, x, 2 - channel]
    for label in range(256):
        for channel in range(3):
            means[label, channel] /= 255 * max(counts[label], 1)
    return means


@compiled
def table_pixels(picture: Array, labels: Array, colours: Array, table: Array) -> Array:
    """Returns how many pixels of each label's interior have the table's BGR colour. `colours` are `mean_colours`."""
    limits, counts = np.zeros(256), np.zeros(256)
    for label in range(256):
        for channel in range(3):
            limits[label] += (_TABLE_SHARE * (255 * colours[label, 2 - channel] - table[channel])) ** 2
    for y in range(1, labels.shape[0] - 1):
        for x in range(1, labels.shape[1] - 1):
            if _is_interior(labels, y, x):
                squares = 0.0
                for channel in range(3):
                    squares += (picture[y, x, channel] - table[channel]) ** 2
                counts[labels[y, x]] += squares < limits[labels[y, x]]
    return counts
