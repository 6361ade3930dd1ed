"""Reads imagined scenes through the capsule network, and has memory store them."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from vividnet_ros.capsules.semantic.network import CapsuleNetwork
from vividnet_ros.memory.storage.block_codec import pack
from vividnet_ros.query.execution.memory_access import Fork, Kept, Memory
from vividnet_ros.query.execution.reparsing import regrouped, reread
from vividnet_ros.query.language.requests import Predict
from vividnet_ros.scene.model import Kind, Observation, new_number
from vividnet_ros.scene.motion.trajectory import Trajectory


class TimelineWriter:
    """`network` gives the capsules as they are now, and `numbers` new tracks."""

    def __init__(
        self, memory: Memory, network: Callable[[], CapsuleNetwork], numbers: Callable[[], int] = new_number
    ) -> None:
        self._memory, self.network, self.numbers = memory, network, numbers

    def fabrication(self, scene: Observation, start: Observation, lasting: bool) -> Observation:
        network = self.network()
        return self._store([reread(network, scene)], network, start, True, lasting)[1][0]

    def prediction(self, trajectory: Trajectory, request: Predict) -> tuple[Trajectory, list[Observation]]:
        network, start, actions = self.network(), trajectory.start, request.actions
        steps = [reread(network, step, trajectory.parts) for step in trajectory.observations()]
        supposed = bool(request.start or len(actions.tracks) or actions.gravity or start.kind is not Kind.PERCEIVED)
        kept, steps = self._store(steps, network, start, supposed, request.keep)
        return replace(trajectory, start=replace(start, id=kept.origin_id or None), **kept.place._asdict()), steps

    def _store(
        self, scenes: Sequence[Observation], network: CapsuleNetwork, start: Observation, supposed: bool, lasting: bool
    ) -> tuple[Kept, list[Observation]]:
        scenes = [replace(own, id=None) for own in (*scenes[:-1], regrouped(network, scenes[-1], self.numbers))]
        kept = self._memory.keep(pack(scenes), Fork(start.id or 0, start.source, start.stamp_ns, supposed, lasting))
        first_id, timeline, episode = kept.place
        return kept, [
            replace(own, id=id_, timeline=timeline, episode=episode) for id_, own in enumerate(scenes, first_id)
        ]
