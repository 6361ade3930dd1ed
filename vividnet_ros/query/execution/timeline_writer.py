"""Passes imagined scenes through the capsule network, and stores them in memory as new time-lines."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from vividnet_ros.capsules.semantic.network import CapsuleNetwork
from vividnet_ros.memory.storage.block_codec import pack
from vividnet_ros.query.execution.memory_access import Fork, Memory, StoredTimeline
from vividnet_ros.query.execution.reparsing import regrouped, reread
from vividnet_ros.query.language.requests import Predict
from vividnet_ros.scene.model import Kind, Observation, new_number
from vividnet_ros.scene.motion.trajectory import Contact, Trajectory


class TimelineWriter:
    """Stores fabrications and predictions.

    `network` returns the current capsule network, and `new_track` returns an unused track number.
    """

    def __init__(
        self, memory: Memory, network: Callable[[], CapsuleNetwork], new_track: Callable[[], int] = new_number
    ) -> None:
        self._memory, self.network, self.new_track = memory, network, new_track

    def fabrication(self, scene: Observation, start: Observation, lasting: bool) -> Observation:
        """Stores a scene as a fork of `start`, and returns it as stored. A `lasting` fork never expires."""
        network = self.network()
        return self._store([reread(network, scene)], network, start, True, lasting)[1][0]

    def prediction(self, trajectory: Trajectory, request: Predict) -> tuple[Trajectory, list[Observation]]:
        """Stores a prediction's steps. Returns the trajectory with its ids in memory, and the steps as stored."""
        network, start, actions = self.network(), trajectory.start, request.actions
        steps = [reread(network, step, trajectory.parts) for step in trajectory.observations()]
        supposed = bool(request.start or not actions.is_empty or start.kind is not Kind.PERCEIVED)
        kept, steps = self._store(steps, network, start, supposed, request.keep, trajectory.contacts.of(0))
        return replace(trajectory, start=replace(start, id=kept.origin_id or None), **kept.place._asdict()), steps

    def _store(
        self,
        scenes: Sequence[Observation],
        network: CapsuleNetwork,
        start: Observation,
        supposed: bool,
        lasting: bool,
        contacts: Sequence[Contact] = (),
    ) -> tuple[StoredTimeline, list[Observation]]:
        """Regroups the last scene and stores all the scenes. Returns the reply, and the scenes with their ids."""
        scenes = [replace(scene, id=None) for scene in (*scenes[:-1], regrouped(network, scenes[-1], self.new_track))]
        kept = self._memory.store_imagined(
            pack(scenes, contacts=contacts), Fork(start.id or 0, start.source, start.stamp_ns, supposed, lasting)
        )
        first_id, timeline, episode = kept.place
        return kept, [
            replace(scene, id=id_, timeline=timeline, episode=episode) for id_, scene in enumerate(scenes, first_id)
        ]
