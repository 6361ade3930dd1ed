"""Measures the rim of a hollow shape, such as a ring, and finds the objects that lie inside it."""

from collections.abc import Iterator
from dataclasses import replace

import cv2
import numpy as np

from vividnet_ros.capsules.primitive.frame_pyramid import FramePyramid
from vividnet_ros.capsules.primitive.regions import MAX_REGIONS, MIN_COLOUR_DIFFERENCE, MIN_REGION_AREA, Regions
from vividnet_ros.scene.planar.polygons import Array

# A rim's colour profile starts this many working pixels outside the outline: past the edge's blur, so that it starts on
# the table, yet close enough to miss most neighbours.
_PROFILE_START = 2.0
# The number of samples from there to the shape's middle. With fewer, they could step over the thin rim of a large
# shape.
_PROFILE_SAMPLES = 64
# The inside shows the table where it differs from the outside by less than this share of the rim's contrast. That
# leaves room for the rim's shadow. A higher value would take a solid object with a bold edge for a hollow one.
_SEE_THROUGH = 0.45
# The table must show along this share of the profile inside the rim. It is low since an object may lie in the middle.
_MIN_BARE_SHARE = 0.35
# A region is searched for contents if the network calls this share of it hollow, and the same share has the table's
# colour. A lower value risks cutting the print out of solid objects, and a higher one skips well-filled hollows.
_MIN_HOLLOW_SHARE = 0.25
# Contents differ by this distance in colour (channels from 0 to 1) from every blend of the table with the rim or with
# its own shadow. A lower value makes objects of reflections, and a higher one misses faint contents.
_MIN_CONTRAST = 0.25
# The brightness of the deepest shadow, as a share of the table's. A lower value would take dark contents for shadow.
_SHADOW_BRIGHTNESS = 0.4
# The structuring element for a pixel and its eight neighbours.
_SQUARE = np.ones((3, 3), np.uint8)


def with_contents(regions: Regions) -> Regions:
    """Returns the regions, plus a new region for each object that lies inside a small hollow shape.

    The network takes such an object for print on the hollow shape, so it is cut out by its colour.
    """
    for index in np.flatnonzero(regions.hollow > _MIN_HOLLOW_SHARE).tolist():
        left, top, right, bottom = box = regions.boxes[index].tolist()
        window = np.s_[top:bottom, left:right]
        for pixels, colour in _contents(
            regions.picture[window], regions.labels[window] == index + 1, regions.table / 255
        ):
            if len(regions.boxes) < MAX_REGIONS:
                labels = regions.labels.copy()
                labels[window][pixels] = len(regions.boxes) + 1
                # The network's vote there is for the hollow shape, so the fits alone decide.
                new = {"boxes": box, "votes": [0.25] * 4, "hollow": 0.0, "certainty": 1.0, "colours": colour[::-1]}
                new |= {"reaching": 0.0, "areas": pixels.sum()}
                columns = {name: np.concatenate((getattr(regions, name), [row])) for name, row in new.items()}
                regions = replace(regions, labels=labels, **columns)  # type: ignore[arg-type]
    return regions


def _contents(picture: Array, region: Array, table: Array) -> Iterator[tuple[Array, Array]]:
    """Yields the pixel mask and the BGR colour, 0 to 1, of each object inside the hollow `region`."""
    inner = cv2.erode(region.view(np.uint8), _SQUARE)
    edge, colours = inner > cv2.erode(inner, _SQUARE), picture[region] / np.float32(255)
    if not edge.any() or np.mean(np.linalg.norm(colours - table, axis=1) < MIN_COLOUR_DIFFERENCE) < _MIN_HOLLOW_SHARE:
        return
    rim, distinct = np.median(picture[edge], axis=0) / 255, np.zeros(region.shape, np.uint8)
    distinct[region] = (
        np.minimum(*(_blend_distance(colours, table, end) for end in (rim, _SHADOW_BRIGHTNESS * table))) > _MIN_CONTRAST
    )
    count, pieces = cv2.connectedComponents(cv2.morphologyEx(distinct, cv2.MORPH_OPEN, _SQUARE))
    for pixels in (pieces == piece for piece in range(1, count)):
        if 2 * MIN_REGION_AREA < pixels.sum() < len(colours) / 2:
            yield pixels, np.median(picture[pixels], axis=0) / 255


def _blend_distance(colours: Array, first: Array, second: Array) -> Array:
    """Returns each colour's distance from the line segment between two colours."""
    direction = second - first
    shares = ((colours - first) @ direction / (direction @ direction + 1e-9)).clip(0, 1)
    return np.linalg.norm(colours - first - shares[:, None] * direction, axis=1)


def measure_rim(
    pyramid: FramePyramid, points: Array, normals: Array, depth: float, pixel: float
) -> tuple[float, Array] | None:
    """Returns a hollow shape's rim thickness, in frame pixels, and RGB colour, or None if the shape is filled.

    `points` lie on the outer outline, and `depth` is the distance from there to the shape's middle.
    """
    depths = np.linspace(-_PROFILE_START * max(pixel, 0.6), depth, _PROFILE_SAMPLES)
    profile = np.median(pyramid.sample(points[::2, None] - normals[::2, None] * depths), axis=0)
    contrast = np.linalg.norm(profile - profile[0], axis=1)
    # Going inwards, contrast with the table peaks on the rim. The rim ends where it has fallen to half of that.
    peak = int((contrast * (depths < depth / 2)).argmax())
    fallen = np.flatnonzero(contrast[peak:] < contrast[peak] / 2)
    if not len(fallen) or np.quantile(contrast[peak + fallen[0] :], _MIN_BARE_SHARE) > _SEE_THROUGH * contrast[peak]:
        return None
    after = peak + int(fallen[0])
    inner = np.interp(contrast[peak] / 2, contrast[[after, after - 1]], depths[[after, after - 1]])
    return (float(inner), profile[peak, ::-1] / 255) if inner > 0 else None
