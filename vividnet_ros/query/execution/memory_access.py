"""What queries need of memory, which may be in this process or another."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple, Protocol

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
    """How a time-line comes about. A frame that memory has only just been sent is known by its source and stamp."""

    origin_id: int = 0
    source: str = ""
    stamp_ns: int = 0
    supposed: bool = False
    lasting: bool = False


class Kept(NamedTuple):
    origin_id: int
    place: BlockLocation


class Memory(Protocol):
    def last(self, origin: Origin) -> Observation: ...

    def past(self, scene: Observation, count: int) -> list[Observation]: ...

    def replay(self, request: Replay) -> Result:
        """With `render` it lists the observations to draw, and leaves the drawing to the caller."""

    def keep(self, packed: bytes, fork: Fork) -> Kept: ...

    def timelines(self, action: TimelineAction, number: int) -> list[Timeline]: ...


class LocalMemory:
    """`on_imagined` hears of the last scene of each new time-line."""

    def __init__(
        self,
        store: Store,
        on_surprise: Callable[[Surprise], None],
        on_imagined: Callable[[Observation], None] | None = None,
    ) -> None:
        self._store, self._monitor, self._on_imagined = store, PredictionMonitor(store, on_surprise), on_imagined

    def record(self, observation: Observation) -> Observation:
        stored = self._store.record(observation)
        self._monitor.hear(stored := replace(stored, masked=observation.masked))
        return stored

    def last(self, origin: Origin) -> Observation:
        return self._store.last(origin)

    def past(self, scene: Observation, count: int) -> list[Observation]:
        return self._store.past(scene, count)

    def replay(self, request: Replay) -> Result:
        return replay(self._store, request)

    def keep(self, packed: bytes, fork: Fork) -> Kept:
        frame = self._store.original(fork.source, fork.stamp_ns) if fork.source and not fork.origin_id else None
        origin_id = frame.id if frame else fork.origin_id
        block = self._store.imagine(packed, origin_id, fork.lasting)
        self._monitor.watch(block, fork.supposed, fork.lasting)
        if self._on_imagined:
            self._on_imagined(block.observation(len(block) - 1))
        return Kept(origin_id or 0, block.place)

    def timelines(self, action: TimelineAction, number: int) -> list[Timeline]:
        return self._store.timelines(action, number)
