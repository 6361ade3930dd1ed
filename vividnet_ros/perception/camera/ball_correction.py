"""Corrects the outline and position of a ball that a tilted camera sees.

The top view stretches a ball into an ellipse that points at the place beneath the camera.
"""

import math
from dataclasses import replace

from vividnet_ros.capsules.primitive.detection import Detection
from vividnet_ros.perception.camera.top_view import TopView
from vividnet_ros.perception.segmenting.small_objects import stretched_ellipse
from vividnet_ros.perception.segmenting.zoom_windows import stretched
from vividnet_ros.scene.planar.shapes import CIRCLE

# The maximum ratio of length to width of a ball's outline, once the stretch is undone. It is well above 1 because blur
# and shadow lengthen the outline.
_MAX_ASPECT = 1.4


def as_ball(found: Detection, top_view: TopView) -> Detection:
    """Returns the detection as a ball's round footprint, or unchanged if it is not a ball.

    An ellipse counts as a ball if it is rounder in the camera's picture than in the top view.
    """
    item, stretch = found.instance, top_view.stretch_at(found.instance.centre)
    if item.symbol != CIRCLE.symbol or item.stroke or stretch == 1:
        return found
    undone = stretch / abs(stretch) ** 2
    ball = stretched_ellipse(item, undone)
    if ball.width / ball.height > min(max(item.width, item.height) / min(item.width, item.height), _MAX_ASPECT):
        return found
    # A ball's centre is one radius above the surface, so it appears beyond its footprint. Cushions are calibrated at
    # the height at which balls touch them, so on a table with cushions the centre is on the calibrated plane already.
    offset = 0.0 if top_view.placement.walls else ball.size / 2 * math.sqrt(abs(stretch) ** 2 - 1)
    centre = item.centre - offset * stretch / abs(stretch)
    ball = replace(ball, x=centre.real, y=centre.imag, width=ball.size, height=ball.size, angle=0.0, symmetry=0)
    points = centre + stretched(found.points - item.centre, undone)
    return replace(found, instance=ball, points=points, area=found.area / abs(stretch))
