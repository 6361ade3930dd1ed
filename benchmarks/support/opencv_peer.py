"""The peer: what a robot programmer would write with OpenCV alone."""

import cv2
import numpy as np

from vividnet_ros.scene.model import Instance


def contour_recipe(picture):
    """Each outer contour, named by the shape that it fills best."""
    return list(map(_named, outer_contours(picture)))


def outer_contours(picture):
    """After a blur, Canny, and closing the gaps."""
    edges = cv2.Canny(cv2.GaussianBlur(picture, (5, 5), 0), 60, 120)
    closed = cv2.morphologyEx(edges, cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))
    outlines, _ = cv2.findContours(closed, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    return [outline for outline in outlines if cv2.contourArea(outline) >= 60]


def _named(outline):
    moments = cv2.moments(outline)
    area, (width, height) = moments["m00"], cv2.minAreaRect(outline)[1]
    shortfall = {
        "circle": 4 * abs(1 - np.pi / 4 * np.prod(cv2.fitEllipse(outline)[1]) / area),
        "square": 1 - area / (width * height),
        "triangle": 1 - area / cv2.minEnclosingTriangle(outline.astype(np.float32))[0],
        "blob": 0.28,
    }
    return Instance(min(shortfall, key=shortfall.get), x=moments["m10"] / area, y=moments["m01"] / area)
