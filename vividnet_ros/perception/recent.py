"""The last few seconds of frames, kept so that a question or a console can show them."""

from collections import deque

from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.scene.polygons import Array

_MOST_BYTES = 64 << 20


class RecentFrames:
    def __init__(self) -> None:
        self._frames: deque[tuple[int, Array]] = deque()

    def add(self, stamp_ns: int, picture: Array) -> None:
        self._frames.append((stamp_ns, picture))
        while len(self._frames) > max(2, _MOST_BYTES // picture.nbytes):
            self._frames.popleft()

    def at(self, stamp_ns: int) -> Array:
        for stamp, picture in reversed(self._frames.copy()):
            if stamp == stamp_ns:
                return picture
        raise VividNetError(f"no frame with the stamp {stamp_ns} ns is still held", Status.STALE)
