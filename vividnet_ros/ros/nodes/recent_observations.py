"""The last few observations on a topic, kept as they came until somebody wants them."""

import time
from collections import deque
from functools import cached_property
from itertools import takewhile

from rclpy.serialization import deserialize_message

from vividnet_ros import msg
from vividnet_ros.ros.conversions import scenes
from vividnet_ros.ros.parameters import MOST_CAMERAS
from vividnet_ros.scene.model import Observation


class _Heard:
    def __init__(self, serialised: bytes) -> None:
        self._serialised = serialised

    @cached_property
    def observation(self) -> Observation:
        return scenes.from_observation(deserialize_message(self._serialised, msg.Observation))


class RecentObservations:
    """Most are never wanted, so they are not even unpacked."""

    def __init__(self, count: int) -> None:
        self._count, self._heard = count, deque[_Heard](maxlen=MOST_CAMERAS * count)
        # When the newest came, on the monotonic clock, or 0.
        self.heard = 0.0

    def hear(self, serialised: bytes) -> None:
        self._heard.append(_Heard(serialised))
        self.heard = time.monotonic()

    def newest(self) -> dict[str, Observation]:
        """Of each camera that has been heard lately."""
        return {heard.observation.source: heard.observation for heard in self._heard.copy()}

    def __call__(self, source: str) -> list[Observation]:
        """The newest of one episode of this camera, or of the one heard last, with the oldest first."""
        found: list[Observation] = []
        for heard in takewhile(lambda _: len(found) < self._count, reversed(self._heard.copy())):
            frame = heard.observation
            if frame.source != (found[0].source if found else source or frame.source):
                continue
            if found and not (frame.sequence < found[-1].sequence and frame.stamp_ns < found[-1].stamp_ns):
                break
            found.append(frame)
        return found[::-1]
