"""The baseline for perception: what a robot programmer would write with OpenCV alone."""

import cv2
import numpy as np

from vividnet_ros.scene.model import Instance


def contour_recipe(picture):
    """Returns an instance for each outer contour, with the symbol of the shape that the contour fills best."""
    return list(map(_classify, outer_contours(picture)))


def outer_contours(picture):
    """Returns the outer contours after a blur, Canny edge detection and closing. Tiny contours are dropped."""
    edges = cv2.Canny(cv2.GaussianBlur(picture, (5, 5), 0), 60, 120)
    closed = cv2.morphologyEx(edges, cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))
    outlines, _ = cv2.findContours(closed, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    return [outline for outline in outlines if cv2.contourArea(outline) >= 60]


def _classify(outline):
    moments = cv2.moments(outline)
    area, (width, height) = moments["m00"], cv2.minAreaRect(outline)[1]
    misfit = {
        "circle": 4 * abs(1 - np.pi / 4 * np.prod(cv2.fitEllipse(outline)[1]) / area),
        "square": 1 - area / (width * height),
        "triangle": 1 - area / cv2.minEnclosingTriangle(outline.astype(np.float32))[0],
        "blob": 0.28,
    }
    return Instance(min(misfit, key=misfit.get), x=moments["m10"] / area, y=moments["m01"] / area)
