"""The rendered frames that a query asks for."""

from collections.abc import Sequence

import cv2

from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.scene.model import Observation
from vividnet_ros.scene.render import draw

MOST_FRAMES = 600


def rendered(observations: Sequence[Observation]) -> list[bytes]:
    """A PNG file for each observation."""
    if len(observations) > MOST_FRAMES:
        raise VividNetError(
            f"{len(observations)} frames are over the limit of {MOST_FRAMES} for RENDER", Status.OVER_LIMIT
        )
    return [cv2.imencode(".png", picture)[1].tobytes() for picture in draw(observations)]
