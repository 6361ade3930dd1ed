"""The rim of a hollow shape, and what lies in it, measured from the pixels."""

from collections.abc import Iterator
from dataclasses import replace

import cv2
import numpy as np

from vividnet_ros.capsules.primitive.frame_pyramid import FramePyramid
from vividnet_ros.capsules.primitive.regions import MOST_REGIONS, SMALLEST_REGION, UNLIKE_COLOURS, Regions
from vividnet_ros.scene.planar.polygons import Array

_OUTSIDE = 2.0
_SAMPLES = 64
# The inside is the table again where it differs from the outside by less than this share of the rim's contrast.
_SEE_THROUGH = 0.45
# It need be so over only this share of the way in, since something may lie in the middle.
_BARE = 0.35
# A region is searched for contents if the network calls this much of it hollow, and as much is the table's colour.
_ROOMY = 0.25
# Contents differ by this much from every blend of the table with the rim, and with the table's own deepest shadow.
_DISTINCT, _SHADOW = 0.25, 0.4
_SQUARE = np.ones((3, 3), np.uint8)


def with_contents(regions: Regions) -> Regions:
    """With a region for each thing that lies in a small hollow, which the network takes for print on that."""
    for index in np.flatnonzero(regions.hollow > _ROOMY).tolist():
        left, top, right, bottom = box = regions.boxes[index].tolist()
        window = np.s_[top:bottom, left:right]
        for own, colour in _contents(regions.picture[window], regions.labels[window] == index + 1, regions.table / 255):
            if len(regions.boxes) < MOST_REGIONS:
                labels = regions.labels.copy()
                labels[window][own] = len(regions.boxes) + 1
                # The network's vote there is for the hollow's shape, so the fits alone decide.
                new = {"boxes": box, "votes": [0.25] * 4, "hollow": 0.0, "certainty": 1.0, "colours": colour[::-1]}
                new |= {"reaching": 0.0, "areas": own.sum()}
                columns = {name: np.concatenate((getattr(regions, name), [row])) for name, row in new.items()}
                regions = replace(regions, labels=labels, **columns)  # type: ignore[arg-type]
    return regions


def _contents(picture: Array, region: Array, table: Array) -> Iterator[tuple[Array, Array]]:
    """The pixels and the BGR colour of each."""
    inner = cv2.erode(region.view(np.uint8), _SQUARE)
    edge, colours = inner > cv2.erode(inner, _SQUARE), picture[region] / np.float32(255)
    if not edge.any() or np.mean(np.linalg.norm(colours - table, axis=1) < UNLIKE_COLOURS) < _ROOMY:
        return
    rim, distinct = np.median(picture[edge], axis=0) / 255, np.zeros(region.shape, np.uint8)
    distinct[region] = np.minimum(*(_off_blends(colours, table, end) for end in (rim, _SHADOW * table))) > _DISTINCT
    count, pieces = cv2.connectedComponents(cv2.morphologyEx(distinct, cv2.MORPH_OPEN, _SQUARE))
    for own in (pieces == piece for piece in range(1, count)):
        if 2 * SMALLEST_REGION < own.sum() < len(colours) / 2:
            yield own, np.median(picture[own], axis=0) / 255


def _off_blends(colours: Array, first: Array, second: Array) -> Array:
    way = second - first
    shares = ((colours - first) @ way / (way @ way + 1e-9)).clip(0, 1)
    return np.linalg.norm(colours - first - shares[:, None] * way, axis=1)


def measure_rim(
    pyramid: FramePyramid, points: Array, normals: Array, depth: float, pixel: float
) -> tuple[float, Array] | None:
    """The rim's thickness and its red, green and blue, or None where the shape is filled.

    `points` lie on the outer outline, and `depth` is the distance from there to the shape's middle.
    """
    depths = np.linspace(-_OUTSIDE * max(pixel, 0.6), depth, _SAMPLES)
    profile = np.median(pyramid.sample(points[::2, None] - normals[::2, None] * depths), axis=0)
    contrast = np.linalg.norm(profile - profile[0], axis=1)
    crest = int((contrast * (depths < depth / 2)).argmax())
    fallen = np.flatnonzero(contrast[crest:] < contrast[crest] / 2)
    if not len(fallen) or np.quantile(contrast[crest + fallen[0] :], _BARE) > _SEE_THROUGH * contrast[crest]:
        return None
    after = crest + int(fallen[0])
    inner = np.interp(contrast[crest] / 2, contrast[[after, after - 1]], depths[[after, after - 1]])
    return (float(inner), profile[crest, ::-1] / 255) if inner > 0 else None
