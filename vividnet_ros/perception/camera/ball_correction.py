"""Balls under a tilted camera. A plan stretches each into an ellipse that points at the place beneath the camera."""

import math
from dataclasses import replace

from vividnet_ros.capsules.primitive.detection import Detection
from vividnet_ros.perception.camera.top_view import TopView
from vividnet_ros.perception.segmenting.small_objects import stretched_ellipse
from vividnet_ros.perception.segmenting.zoom_windows import stretched
from vividnet_ros.scene.planar.shapes import CIRCLE

# With the stretch undone, a ball's outline is no longer than this for its width, though blur or shadow add to it.
_ROUND_ENOUGH = 1.4


def as_ball(found: Detection, plan: TopView) -> Detection:
    """The ball's footprint, if the outline is rounder in the camera's picture than on the surface. Else as it is."""
    item, stretch = found.instance, plan.stretch_at(found.instance.centre)
    if item.symbol != CIRCLE.symbol or item.stroke or stretch == 1:
        return found
    undone = stretch / abs(stretch) ** 2
    ball = stretched_ellipse(item, undone)
    if ball.width / ball.height > min(max(item.width, item.height) / min(item.width, item.height), _ROUND_ENOUGH):
        return found
    # Its middle is a radius above the surface, and so shows beyond its footprint. Cushions are calibrated at the
    # height at which balls touch them, so there the middle is on the surface already.
    lean = 0.0 if plan.placement.walls else ball.size / 2 * math.sqrt(abs(stretch) ** 2 - 1)
    centre = item.centre - lean * stretch / abs(stretch)
    ball = replace(ball, x=centre.real, y=centre.imag, width=ball.size, height=ball.size, angle=0.0, symmetry=0)
    points = centre + stretched(found.points - item.centre, undone)
    return replace(found, instance=ball, points=points, area=found.area / abs(stretch))
