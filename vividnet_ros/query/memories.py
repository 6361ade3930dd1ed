"""What queries need of memory, which may be in this process or another."""

from dataclasses import replace
from typing import Protocol

from vividnet_ros.memory.origin import Origin
from vividnet_ros.memory.replay import Replay, replay
from vividnet_ros.memory.result import Result
from vividnet_ros.memory.store import Store
from vividnet_ros.scene.model import Observation
from vividnet_ros.scene.trajectory import Trajectory


class Memory(Protocol):
    def last(self, origin: Origin) -> Observation: ...

    def past(self, scene: Observation, count: int) -> list[Observation]: ...

    def replay(self, request: Replay) -> Result:
        """With `render` it lists the observations to draw, and leaves the drawing to the caller."""

    def keep_fabrication(self, scene: Observation, origin_id: int | None) -> Observation: ...

    def keep_prediction(self, trajectory: Trajectory) -> Trajectory: ...


class LocalMemory:
    def __init__(self, store: Store) -> None:
        self._store = store

    def last(self, origin: Origin) -> Observation:
        return self._store.last(origin)

    def past(self, scene: Observation, count: int) -> list[Observation]:
        return self._store.past(scene, count)

    def replay(self, request: Replay) -> Result:
        return replay(self._store, request)

    def keep_fabrication(self, scene: Observation, origin_id: int | None) -> Observation:
        return self._store.imagine([scene], origin_id)[0]

    def keep_prediction(self, trajectory: Trajectory) -> Trajectory:
        start = replace(trajectory.start, id=self._store.id_of(trajectory.start))
        first = self._store.imagine(trajectory.observations(), start.id)[0]
        return replace(trajectory, start=start, first_id=first.id, timeline=first.timeline, episode=first.episode)
