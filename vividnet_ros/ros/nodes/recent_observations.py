"""A buffer of the last few observations on a topic, which are deserialised only on demand."""

import time
from collections import deque
from functools import cached_property
from itertools import takewhile

from rclpy.serialization import deserialize_message

from vividnet_ros import msg
from vividnet_ros.ros.conversions import scenes
from vividnet_ros.ros.parameters import MAX_CAMERAS
from vividnet_ros.scene.model import Observation


class _LazyObservation:
    """A serialised `Observation` message that is unpacked on first use."""

    def __init__(self, serialised: bytes) -> None:
        self._serialised = serialised

    @cached_property
    def observation(self) -> Observation:
        return scenes.from_observation(deserialize_message(self._serialised, msg.Observation))


class RecentObservations:
    """Keeps about `count` observations for each camera. Most are never read, so they stay serialised until then."""

    def __init__(self, count: int) -> None:
        self._count, self._messages = count, deque[_LazyObservation](maxlen=MAX_CAMERAS * count)
        # When the newest message arrived, in seconds on the monotonic clock, or 0 if none has.
        self.received_at = 0.0

    def receive(self, serialised: bytes) -> None:
        """Stores a message from a raw subscription."""
        self._messages.append(_LazyObservation(serialised))
        self.received_at = time.monotonic()

    def newest(self) -> dict[str, Observation]:
        """Returns the newest buffered observation of each camera, by source."""
        return {message.observation.source: message.observation for message in self._messages.copy()}

    def __call__(self, source: str) -> list[Observation]:
        """Returns up to `count` of a camera's newest observations, all of one episode, with the oldest first.

        An empty `source` means the camera that was received last.
        """
        found: list[Observation] = []
        for message in takewhile(lambda _: len(found) < self._count, reversed(self._messages.copy())):
            frame = message.observation
            if frame.source != (found[0].source if found else source or frame.source):
                continue
            if found and not (frame.sequence < found[-1].sequence and frame.stamp_ns < found[-1].stamp_ns):
                break
            found.append(frame)
        return found[::-1]
