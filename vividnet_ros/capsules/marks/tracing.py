"""Traces a decoder's picture as one outline, so that a mark is drawn and stored like any other primitive."""

import cv2
import numpy as np

from vividnet_ros.scene.planar import polygons
from vividnet_ros.scene.planar.polygons import Array

# The picture is enlarged by this factor before tracing, since OpenCV's contours have whole-pixel corners. A third of a
# pixel matches the tolerance below.
_ENLARGEMENT = 3
# How closely the outline follows the ink, in the picture's pixels. A smaller value stores more corners with each mark,
# and a larger one distorts strokes that are only two or three pixels wide.
_OUTLINE_TOLERANCE = 0.35
# Pieces and holes of up to this area, in the picture's pixels, are dropped as noise. A larger value would close small
# loops.
_SPECK_AREA = 1.5


def traced(picture: Array) -> Array | None:
    """Returns the ink's outline as complex corners in the picture's pixels, or None if there is no ink.

    Holes and separate pieces are joined to the outline by slits of no width, which makes it a single polygon.
    """
    large = cv2.resize(picture, None, fx=_ENLARGEMENT, fy=_ENLARGEMENT, interpolation=cv2.INTER_LINEAR)
    # OpenCV's contours run through the ink's outermost pixels, so the threshold is a little under a half.
    inked = np.asarray(large > 0.42 * large.max()).view(np.uint8)
    contours, nesting = cv2.findContours(inked, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_NONE)
    rings = []
    for contour, (*_, parent) in zip(contours, nesting[0] if contours else (), strict=True):
        corners = polygons.simplified(contour, _OUTLINE_TOLERANCE * _ENLARGEMENT)
        ring = (corners + 0.5 + 0.5j) / _ENLARGEMENT - (0.5 + 0.5j)
        if abs(area := polygons.area(ring)) > _SPECK_AREA:
            rings.append(ring if (area > 0) == (parent < 0) else ring[::-1])
    if not rings:
        return None
    outline, *others = sorted(rings, key=polygons.area, reverse=True)
    for ring in others:
        here, there = np.unravel_index(np.abs(outline[:, None] - ring).argmin(), (len(outline), len(ring)))
        outline = np.concatenate((outline[: here + 1], ring[there:], ring[: there + 1], outline[here:]))
    return outline
