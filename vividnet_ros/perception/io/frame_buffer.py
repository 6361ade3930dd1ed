"""The last few seconds of frames, kept so that a question or a console can show them."""

from collections import deque
from dataclasses import replace

from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.perception.camera.lens import Placement
from vividnet_ros.perception.camera.top_view import picture_of
from vividnet_ros.scene.model import Observation
from vividnet_ros.scene.planar.polygons import Array

_MOST_BYTES = 64 << 20
_LEAST_FRAMES, _MOST_FRAMES = 4, 600


class FrameBuffer:
    def __init__(self) -> None:
        self._frames, self._bytes = deque[tuple[Observation, Array, Placement | None]](), 0

    def add(self, scene: Observation, picture: Array, placement: Placement | None) -> None:
        self._frames.append((replace(scene, objects=()), picture, placement))
        self._bytes += picture.nbytes
        while len(self._frames) > (_LEAST_FRAMES if self._bytes > _MOST_BYTES else _MOST_FRAMES):
            self._bytes -= self._frames.popleft()[1].nbytes

    def at(self, source: str, stamp_ns: int) -> Array:
        """The picture that covers that observation's view. An empty source means any."""
        for scene, picture, placement in reversed(self._frames.copy()):
            if scene.stamp_ns == stamp_ns and source in ("", scene.source):
                return picture_of(scene, picture, placement)
        raise VividNetError(f"no frame with the stamp {stamp_ns} ns is still held", Status.STALE)
