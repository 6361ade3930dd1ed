"""The interface through which queries use memory, and its implementation for a store in this process."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple, Protocol

from vividnet_ros.memory.later_names.index import LaterNames
from vividnet_ros.memory.origin import Origin
from vividnet_ros.memory.prediction_monitor import PredictionMonitor, Surprise
from vividnet_ros.memory.replay.execution import replay
from vividnet_ros.memory.replay.request import Replay
from vividnet_ros.memory.replay.result import Result
from vividnet_ros.memory.storage.block_codec import BlockLocation
from vividnet_ros.memory.store import Store
from vividnet_ros.memory.timelines import Timeline, TimelineAction
from vividnet_ros.scene.model import Observation


class Fork(NamedTuple):
    """Where a new time-line forks from, and how it is to be kept.

    The origin is `origin_id`, or else is found by `source` and `stamp_ns`, since the sender may not yet know the id of
    a very recent frame. A `supposed` time-line rests on a fabrication or an action. A `lasting` one never expires.
    """

    origin_id: int = 0
    source: str = ""
    stamp_ns: int = 0
    supposed: bool = False
    lasting: bool = False


class StoredTimeline(NamedTuple):
    """Memory's reply on storing a time-line: the id of its origin (0 for none), and where it was stored."""

    origin_id: int
    place: BlockLocation


class Memory(Protocol):
    """What queries need of memory, which may be in this process or in another node."""

    def last(self, origin: Origin) -> Observation:
        """Returns the newest observation of the origin."""

    def past(self, scene: Observation, count: int) -> list[Observation]:
        """Returns up to `count` perceived frames, ending with the frame that the scene is or was made from."""

    def replay(self, request: Replay) -> Result:
        """Runs a replay. With `render` it lists the observations to draw, and leaves the drawing to the caller."""

    def store_imagined(self, packed: bytes, fork: Fork) -> StoredTimeline:
        """Stores imagined scenes, packed as a block, as a new time-line."""

    def timelines(self, action: TimelineAction, number: int) -> list[Timeline]:
        """Lists, keeps or forgets time-lines."""


class LocalMemory:
    """A `Memory` over a store in this process, which also checks forks against the frames that it records.

    `on_imagined` is called with the last scene of each new time-line.
    """

    def __init__(
        self,
        store: Store,
        on_surprise: Callable[[Surprise], None],
        on_imagined: Callable[[Observation], None] | None = None,
        later_names: LaterNames | None = None,
    ) -> None:
        self._later_names = later_names
        self._store, self._monitor, self._on_imagined = store, PredictionMonitor(store, on_surprise), on_imagined

    def record(self, observation: Observation, start: float | None = None) -> Observation:
        """Stores a perceived frame, checks the watched forks against it, and returns it with its id."""
        stored = self._store.record(observation, start)
        stored = replace(stored, masked=observation.masked, picture_masks=observation.picture_masks)
        self._monitor.check_frame(stored)
        return stored

    def last(self, origin: Origin) -> Observation:
        return self._store.last(origin)

    def past(self, scene: Observation, count: int) -> list[Observation]:
        return self._store.past(scene, count)

    def replay(self, request: Replay) -> Result:
        return replay(self._store, request, self._later_names)

    def store_imagined(self, packed: bytes, fork: Fork) -> StoredTimeline:
        frame = self._store.perceived_frame(fork.source, fork.stamp_ns) if fork.source and not fork.origin_id else None
        origin_id = frame.id if frame else fork.origin_id
        block = self._store.store_imagined(packed, origin_id, fork.lasting)
        self._monitor.watch(block, fork.supposed, fork.lasting)
        if self._on_imagined:
            self._on_imagined(block.observation(len(block) - 1))
        return StoredTimeline(origin_id or 0, block.location)

    def timelines(self, action: TimelineAction, number: int) -> list[Timeline]:
        return self._store.timelines(action, number)
