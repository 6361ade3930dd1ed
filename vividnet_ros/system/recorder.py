"""Perceives and stores the frames that a program passes in, and takes back any that turn out to be odd."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field

from vividnet_ros.memory.store import Store
from vividnet_ros.perception.camera.rig import Rig
from vividnet_ros.perception.io.images import check_picture
from vividnet_ros.perception.io.odd_frames import OddFrameDetector, Traits
from vividnet_ros.perception.perceiver import MAX_SOURCES, Perceiver
from vividnet_ros.query.execution.memory_access import LocalMemory
from vividnet_ros.scene.model import Observation
from vividnet_ros.scene.planar.polygons import Array

_log = logging.getLogger("vividnet_ros")


@dataclass
class _Stream:
    """One source's newest observation. If that is in doubt, `undo` has the one before, and what restores its tracks."""

    detector: OddFrameDetector = field(default_factory=OddFrameDetector)
    newest: Observation | None = None
    undo: tuple[Observation, Callable[[], None]] | None = None


class Recorder:
    """Records each frame at once, since its caller waits for the observation and the next frame may never come."""

    def __init__(self, perceiver: Perceiver, memory: LocalMemory, store: Store) -> None:
        self._perceiver, self._memory, self._store = perceiver, memory, store
        self._streams: dict[str, _Stream] = {}
        store.start_recording()

    def record(self, picture: Array, stamp_ns: int, source: str, rig: Rig) -> Observation:
        """Returns the frame's stored observation, or the one before if this frame is late."""
        check_picture(picture)
        stream = self._streams.pop(source, None) or _Stream()
        self._streams = dict([*self._streams.items(), (source, stream)][-MAX_SOURCES:])
        verdict = stream.detector.judge(Traits.of(picture, stamp_ns))
        for cause in filter(None, verdict):
            _log.warning("skipped a frame of %s: %s", source, cause)
        undo, stream.undo = stream.undo, None
        if verdict.earlier_odd and undo and stream.newest and self._store.retract(stream.newest, undo[0]):
            stream.newest, restore_tracks = undo
            restore_tracks()
        if verdict.late and stream.newest:
            return stream.newest
        undo = (stream.newest, self._perceiver.checkpoint(source)) if stream.detector.doubt and stream.newest else None
        stream.newest = self._memory.record(self._perceiver.follow(picture, stamp_ns, source, rig=rig))
        stream.undo = undo
        return stream.newest
