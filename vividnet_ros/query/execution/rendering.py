"""Renders the pictures for a query's RENDER clause."""

from collections.abc import Sequence
from dataclasses import asdict

from vividnet_ros import deadline
from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.scene.checks import check_value
from vividnet_ros.scene.drawing.render import draw
from vividnet_ros.scene.model import Observation, Pose

# The maximum number of pictures in one reply, which is 20 s at 30 Hz. It bounds the drawing time and the size of the
# reply.
MAX_RENDERED_FRAMES = 600


def check_rendering(frames: int, camera: Pose | None) -> None:
    """Raises an error if there are too many frames to render, or the camera's pose is invalid.

    Call it before storing anything, so that a refused query leaves no time-line behind.
    """
    for name, value in asdict(camera or Pose()).items():
        check_value("the camera", name, value)
    if frames > MAX_RENDERED_FRAMES:
        raise VividNetError(
            f"{frames} frames are over the limit of {MAX_RENDERED_FRAMES} for RENDER", Status.OVER_LIMIT
        )


def rendered(observations: Sequence[Observation], camera: Pose | None = None) -> list[bytes]:
    """Returns the bytes of a PNG file for each observation."""
    import cv2

    check_rendering(len(observations), camera)
    return [cv2.imencode(".png", picture)[1].tobytes() for picture in draw(observations, camera) if deadline.left()]
