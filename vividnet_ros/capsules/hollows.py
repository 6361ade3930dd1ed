"""The rim of a hollow shape, measured from the pixels."""

import numpy as np

from vividnet_ros.capsules.sheet import Sheet
from vividnet_ros.scene.polygons import Array

_OUTSIDE = 2.0
_SAMPLES = 64
# The inside is the table again where it differs from the outside by less than this share of the rim's contrast.
_SEE_THROUGH = 0.45


def measure_rim(sheet: Sheet, points: Array, normals: Array, depth: float, pixel: float) -> tuple[float, Array] | None:
    """The rim's thickness and its red, green and blue, or None where the shape is filled.

    `points` lie on the outer outline, and `depth` is the distance from there to the shape's middle.
    """
    depths = np.linspace(-_OUTSIDE * max(pixel, 0.6), depth, _SAMPLES)
    profile = np.median(sheet.sample(points[::2, None] - normals[::2, None] * depths), axis=0)
    contrast = np.linalg.norm(profile - profile[0], axis=1)
    crest = int((contrast * (depths < depth / 2)).argmax())
    fallen = np.flatnonzero(contrast[crest:] < contrast[crest] / 2)
    if not len(fallen) or np.median(contrast[crest + fallen[0] :]) > _SEE_THROUGH * contrast[crest]:
        return None
    after = crest + int(fallen[0])
    inner = np.interp(contrast[crest] / 2, contrast[[after, after - 1]], depths[[after, after - 1]])
    return (float(inner), profile[crest, ::-1] / 255) if inner > 0 else None
