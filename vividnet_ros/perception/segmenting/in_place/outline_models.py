"""Describes the outlines that the network has read in one form, whatever their shapes, for `edge_fitting`."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from vividnet_ros.capsules.primitive import agreement
from vividnet_ros.capsules.primitive.detection import Detection
from vividnet_ros.capsules.primitive.outlines import POINTS, spread
from vividnet_ros.capsules.primitive.regions import Regions
from vividnet_ros.scene.planar import polygons
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.planar.shapes import CIRCLE, shape_of


class OutlineModels(NamedTuple):
    """R outlines in their own frames, with width and height scaled to 1."""

    labels: Array  # (R,) of their regions
    corners: Array  # (R, N) of the material, with any hollow cut out
    points: Array  # (R, POINTS) along the outer outline
    tangents: Array  # (R, POINTS)
    order: Array  # (R,) the rows from back to front
    allowed: Array  # (R,) the tolerance, in frame pixels
    background: Array  # (h, w) the labels of all other regions
    blind: Array  # (h, w) masked, or out of the camera's view


def models_of(detections: Sequence[Detection], regions: Regions) -> OutlineModels:
    """Returns the models of the detections that were read from some of these regions."""
    count, labels = len(detections), np.array([found.label for found in detections], np.uint8)
    corners = np.empty((count, 2 * POINTS + 2), complex)
    points, tangents = np.empty((2, count, POINTS), complex)
    for row, item in enumerate(found.instance for found in detections):
        outline = shape_of(item).outline(item)
        if item.symbol == CIRCLE.symbol:
            # Only an ellipse's corners lie on the true curve.
            points[row], tangents[row] = outline, np.roll(outline, -1) - np.roll(outline, 1)
        else:
            points[row], tangents[row] = spread(outline, polygons.area(outline))
        # The first corner fills up the row, and a slit leads from it to any hollow.
        corners[row], corners[row, : len(outline)] = outline[0], outline
        if item.stroke:
            inner = points[row] + 1j * item.stroke * polygons.unit(tangents[row])
            corners[row, POINTS + 1 :] = np.append(inner, inner[0])
    widths, heights = np.array([(found.instance.width, found.instance.height) for found in detections]).reshape(-1, 2).T
    for array in (corners, points, tangents):
        array.real /= widths[:, None]
        array.imag /= heights[:, None]
    areas, others = np.array([found.area for found in detections]), np.arange(256, dtype=np.uint8)
    # Within a layer the smaller object is put behind, since more of its outline will show that the two overlap.
    order = np.lexsort((areas, np.array([found.instance.layer for found in detections])))
    allowed, others[labels] = agreement.tolerance(np.sqrt(areas / np.pi), regions.pixel_side), 0
    blind = np.zeros(regions.labels.shape, bool) if regions.blind is None else regions.blind
    return OutlineModels(labels, corners, points, tangents, order, allowed, cv2.LUT(regions.labels, others), blind)
