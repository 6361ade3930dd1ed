"""Finds spots, the traces in the working picture of objects that are too small for the network to segment.

A spot is a pixel that differs from every pixel on a ring round it, and lies in no region. A line or an edge makes no
spot, since it continues through the ring.
"""

import cv2
import numpy as np

from vividnet_ros.capsules.primitive.regions import MAX_REGIONS, Regions
from vividnet_ros.scene.planar.polygons import Array

# The ring's radius, in working pixels. The network itself finds objects that are too large to fit inside.
_RADIUS = 4
# The offsets of the ring's pixels. There are about as many as its circumference, so that a thin line cannot slip
# through.
_RING = np.unique(np.rint(_RADIUS * np.exp(2j * np.pi * np.arange(24) / 24)))
# The (down, across) offsets of four ring pixels. With their opposites they give a quick first test of every pixel.
_QUICK_OFFSETS = ((0, 4), (3, 3), (4, 0), (3, -3))
# A spot's minimum difference from the ring, in grey levels summed over the three channels. A lower value spends zoom
# windows on noise, and a higher one misses faint objects.
_MIN_CONTRAST = 42
# The difference must also be this many times the table's roughness, so that grain and weave make no spots. A higher
# value misses real objects on a rough table.
_ROUGHNESS_FACTOR = 3.2
# Roughness is the mean difference, in the smoothest direction, over a square of this many working pixels a side. The
# square is much larger than a spot, so that the spot itself adds little.
_ROUGHNESS_SIDE = 21
# Sums the three channels as a matrix product.
_CHANNEL_SUM = np.ones(3, np.float32)
# A spot within 2 working pixels of a region is ignored, since it is probably that object's corner or shadow.
_CLEARANCE_KERNEL = np.ones((5, 5), np.uint8)


def _quick_contrast(picture: Array) -> tuple[Array, list[Array]]:
    """Returns each pixel's minimum difference from eight ring pixels, and the difference image for each offset.

    The minimum is 0 along the border, where the ring does not fit.
    """
    differences = []
    height, width = picture.shape[:2]
    minimum, inner = np.zeros((height, width), np.uint8), np.s_[_RADIUS:-_RADIUS, _RADIUS:-_RADIUS]
    minimum[inner] = 255
    for down, across in _QUICK_OFFSETS:
        left, right = max(-across, 0), width - max(across, 0)
        here, there = np.s_[: height - down, left:right], np.s_[down:, left + across : right + across]
        blue, green, red = cv2.split(cv2.absdiff(picture[here], picture[there]))
        difference = cv2.add(cv2.add(blue, green), red)
        differences.append(difference)
        for side in (here, there):
            np.minimum(minimum[side], difference, out=minimum[side])
    return minimum, differences


def spots_in(regions: Regions) -> list[tuple[complex, float]]:
    """Returns each spot's centre and rough diameter, in working pixels, strongest first."""
    contrast, differences = _quick_contrast(regions.picture)
    marked = (contrast > _MIN_CONTRAST) & (cv2.dilate(regions.labels, _CLEARANCE_KERNEL) == 0)
    if regions.on_surface is not None:
        marked &= regions.on_surface
    if regions.blind is not None:
        marked &= ~regions.blind
    if not len(places := np.flatnonzero(marked)):
        return []
    width, pixels = marked.shape[1], regions.picture.reshape(-1, 3)
    y, x = np.divmod(places, width)
    means = (cv2.blur(difference, (_ROUGHNESS_SIDE, _ROUGHNESS_SIDE)) for difference in differences)
    roughness = np.min([mean[y - 2, x - 2] for mean in means], axis=0)
    needed = np.maximum(_ROUGHNESS_FACTOR * roughness.astype(float), _MIN_CONTRAST)
    places, needed = places[strong := contrast.take(places) > needed], needed[strong]
    # Only the pixels that passed the quick test are compared with the whole ring.
    ring = pixels.take(places[:, None] + (_RING.imag * width + _RING.real).astype(int), axis=0).astype(np.float32)
    minimum = (np.abs(ring - pixels[places, None]) @ _CHANNEL_SUM).min(axis=1)
    y, x = np.divmod(places[minimum > needed][np.argsort(-minimum[minimum > needed], kind="stable")], width)
    points, spots = x + 1j * y, list[tuple[complex, float]]()
    # Non-maximum suppression: the strongest remaining pixel absorbs all others within the ring's radius.
    while len(points) and len(spots) < MAX_REGIONS:
        together = np.abs(points - points[0]) <= _RADIUS
        spots.append((complex(points[together].mean()), 2 * float(together.sum() / np.pi) ** 0.5))
        points = points[~together]
    return spots
