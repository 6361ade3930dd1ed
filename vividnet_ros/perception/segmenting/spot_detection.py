"""Spots: pixels of the working picture that differ from everything on a ring round them, and that no region explains.

A thing that is too small for the network makes one. A line or an edge does not, since it runs on through the ring.
"""

import cv2
import numpy as np

from vividnet_ros.capsules.primitive.regions import MOST_REGIONS, Regions
from vividnet_ros.scene.planar.polygons import Array

# The ring's radius in working pixels. The network finds what is too large to fit inside.
_RADIUS = 4
_RING = np.unique(np.rint(_RADIUS * np.exp(2j * np.pi * np.arange(24) / 24)))
# Half of the eight directions that are tried at every pixel. The other half are their opposites.
_STEPS = ((0, 4), (3, 3), (4, 0), (3, -3))
# A spot differs from all of the ring by this sum of levels over the three colours, and by this many times the table's
# roughness. That is the mean difference over so many pixels square, in the direction in which it is least.
_LEAST_LEVELS, _OVER_ROUGHNESS, _SURROUNDINGS = 42, 3.2, 21
_SUM = np.ones(3, np.float32)
# A spot this close to a region is a corner of that, or its shadow.
_CLEARANCE = np.ones((5, 5), np.uint8)


def _least_contrast(picture: Array) -> tuple[Array, list[Array]]:
    """Each pixel's least difference from the eight on the ring, or 0 along the border, and the four differences."""
    differences = []
    height, width = picture.shape[:2]
    least, inner = np.zeros((height, width), np.uint8), np.s_[_RADIUS:-_RADIUS, _RADIUS:-_RADIUS]
    least[inner] = 255
    for down, across in _STEPS:
        left, right = max(-across, 0), width - max(across, 0)
        here, there = np.s_[: height - down, left:right], np.s_[down:, left + across : right + across]
        blue, green, red = cv2.split(cv2.absdiff(picture[here], picture[there]))
        difference = cv2.add(cv2.add(blue, green), red)
        differences.append(difference)
        for side in (here, there):
            np.minimum(least[side], difference, out=least[side])
    return least, differences


def spots_in(regions: Regions) -> list[tuple[complex, float]]:
    """Each one's centre and rough diameter, in working pixels. The strongest come first."""
    contrast, differences = _least_contrast(regions.picture)
    marked = (contrast > _LEAST_LEVELS) & (cv2.dilate(regions.labels, _CLEARANCE) == 0)
    if regions.on_surface is not None:
        marked &= regions.on_surface
    if regions.blind is not None:
        marked &= ~regions.blind
    if not len(places := np.flatnonzero(marked)):
        return []
    width, pixels = marked.shape[1], regions.picture.reshape(-1, 3)
    y, x = np.divmod(places, width)
    means = (cv2.blur(difference, (_SURROUNDINGS, _SURROUNDINGS)) for difference in differences)
    roughness = np.min([mean[y - 2, x - 2] for mean in means], axis=0)
    needed = np.maximum(_OVER_ROUGHNESS * roughness.astype(float), _LEAST_LEVELS)
    places, needed = places[strong := contrast.take(places) > needed], needed[strong]
    ring = pixels.take(places[:, None] + (_RING.imag * width + _RING.real).astype(int), axis=0).astype(np.float32)
    least = (np.abs(ring - pixels[places, None]) @ _SUM).min(axis=1)
    y, x = np.divmod(places[least > needed][np.argsort(-least[least > needed], kind="stable")], width)
    points, spots = x + 1j * y, list[tuple[complex, float]]()
    while len(points) and len(spots) < MOST_REGIONS:
        together = np.abs(points - points[0]) <= _RADIUS
        spots.append((complex(points[together].mean()), 2 * float(together.sum() / np.pi) ** 0.5))
        points = points[~together]
    return spots
