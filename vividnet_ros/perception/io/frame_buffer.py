"""The last few seconds of frames, kept so that a question or a console can show them."""

from collections import deque
from dataclasses import replace

from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.perception.camera.lens import Lens, Placement
from vividnet_ros.perception.camera.top_view import picture_of
from vividnet_ros.scene.model import Observation
from vividnet_ros.scene.planar.polygons import Array

# The memory for pictures. It holds 36 frames of 640×480, which is over a second at 30 frames a second.
_MAX_BYTES = 32 << 20
# This many frames are kept however large they are, since a request for a frame arrives after newer ones have.
_MIN_FRAMES = 4
# The maximum number of frames, however small: 20 s at 30 frames a second. It bounds the search in `at`.
_MAX_FRAMES = 600


class FrameBuffer:
    """The newest frames of all cameras, which can be looked up by their observations' source and stamp."""

    def __init__(self) -> None:
        self._frames, self._bytes = deque[tuple[Observation, Array, Placement | Lens | None]](), 0

    def add(self, scene: Observation, picture: Array, camera: Placement | Lens | None) -> None:
        self._frames.append((replace(scene, objects=(), picture_masks=None), picture, camera))
        self._bytes += picture.nbytes
        while len(self._frames) > (_MIN_FRAMES if self._bytes > _MAX_BYTES else _MAX_FRAMES):
            self._bytes -= self._frames.popleft()[1].nbytes

    def at(self, source: str, stamp_ns: int) -> Array:
        """Returns the `picture_of` the observation with this stamp. An empty source means any."""
        for scene, picture, camera in reversed(self._frames.copy()):
            if scene.stamp_ns == stamp_ns and source in ("", scene.source):
                return picture_of(scene, picture, camera)
        raise VividNetError(f"no frame with the stamp {stamp_ns} ns is still held", Status.STALE)
