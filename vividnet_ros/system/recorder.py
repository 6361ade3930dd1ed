"""Perceives and stores the frames that a program passes in, and takes back any that turn out to be odd."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field

from vividnet_ros.memory.store import Store
from vividnet_ros.perception.camera.rig import Rig
from vividnet_ros.perception.io.images import check_picture
from vividnet_ros.perception.io.odd_frames import OddFrameDetector, Traits
from vividnet_ros.perception.perceiver import MAX_SOURCES, Perceiver
from vividnet_ros.perception.photographer import Photographer
from vividnet_ros.perception.segmenting.detections import LATE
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
    boxes: int = 0  # how many a detector gave for it


class Recorder:
    """Records each frame at once, since its caller waits for the observation and the next frame may never come.

    `on_frame` is called with each stored frame, unless that may be odd.
    """

    def __init__(
        self,
        perceiver: Perceiver,
        memory: LocalMemory,
        store: Store,
        photos: bool,
        on_frame: Callable[[Observation], None],
    ) -> None:
        self._photographer, self._on_frame = Photographer() if photos else None, on_frame
        self._perceiver, self._memory, self._store = perceiver, memory, store
        self._streams: dict[str, _Stream] = {}
        store.start_recording()

    def finish(self) -> None:
        """Stores the last photos of what is still in view."""
        if self._photographer and (photos := self._photographer.finish()):
            self._store.keep_photos(photos)

    def record(self, picture: Array, stamp_ns: int, source: str, rig: Rig, start: float | None = None) -> Observation:
        """Returns the frame's stored observation, or the one before if this frame is late. `start` is as in `Store`."""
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
            self._perceiver.detections.skip(LATE, stream.boxes)
        if verdict.late and stream.newest:
            self._perceiver.detections.skip(LATE, len(rig.boxes or ()))
            return stream.newest
        undo = (stream.newest, self._perceiver.checkpoint(source)) if stream.detector.doubt and stream.newest else None
        stream.newest = self._memory.record(self._perceiver.follow(picture, stamp_ns, source, rig=rig), start)
        stream.undo, stream.boxes = undo, len(rig.boxes or ())
        if not undo:
            self._on_frame(stream.newest)
            camera = rig.placement or rig.lens
            if self._photographer and (photos := self._photographer.photos(stream.newest, picture, camera)):
                self._store.keep_photos(photos)
        return stream.newest
