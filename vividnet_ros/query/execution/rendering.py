"""The rendered frames that a query asks for."""

from collections.abc import Sequence
from dataclasses import asdict

import cv2

from vividnet_ros import deadline
from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.scene.checks import check_value
from vividnet_ros.scene.drawing.render import draw
from vividnet_ros.scene.model import Observation, Pose

MOST_FRAMES = 600


def check_rendering(frames: int, camera: Pose | None) -> None:
    """Comes before anything is stored, so that a refusal leaves nothing behind."""
    for name, value in asdict(camera or Pose()).items():
        check_value("the camera", name, value)
    if frames > MOST_FRAMES:
        raise VividNetError(f"{frames} frames are over the limit of {MOST_FRAMES} for RENDER", Status.OVER_LIMIT)


def rendered(observations: Sequence[Observation], camera: Pose | None = None) -> list[bytes]:
    """A PNG file for each observation."""
    check_rendering(len(observations), camera)
    return [cv2.imencode(".png", picture)[1].tobytes() for picture in draw(observations, camera) if deadline.left()]
