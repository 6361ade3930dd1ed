"""Reads `vision_msgs/Detection2DArray`. It imports nothing from ROS, since that package is optional."""

from typing import Any

from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.perception.segmenting.detections import MAX_DETECTIONS, Box, checked_name

# The symbol of a detection that has no class.
_UNNAMED = "object"


def from_detections(message: Any) -> list[Box]:
    """Returns a box for each detection, under its likeliest class."""
    if (count := len(message.detections)) > MAX_DETECTIONS:
        raise VividNetError(f"{count} detections are over the limit of {MAX_DETECTIONS}", Status.OVER_LIMIT)
    return list(map(_from_detection, message.detections))


def _from_detection(detection: Any) -> Box:
    best = max((result.hypothesis for result in detection.results), key=lambda each: each.score, default=None)
    box, centre = detection.bbox, detection.bbox.center.position
    corners = (
        centre.x - box.size_x / 2,
        centre.y - box.size_y / 2,
        centre.x + box.size_x / 2,
        centre.y + box.size_y / 2,
    )
    name = checked_name((best and best.class_id.strip()) or _UNNAMED)
    return Box(name, corners, best.score if best and 0 <= best.score <= 1 else 1.0, angle=box.center.theta)
