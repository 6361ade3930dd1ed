"""The memory node, as the query and physics nodes use it."""

from dataclasses import replace

from rclpy.node import Node

from vividnet_ros import srv
from vividnet_ros.memory.origin import Origin
from vividnet_ros.memory.replay import Replay
from vividnet_ros.memory.result import Result
from vividnet_ros.ros.calls import Caller
from vividnet_ros.ros.conversions import requests, results, scenes
from vividnet_ros.scene.model import Observation
from vividnet_ros.scene.trajectory import Trajectory


class RemoteMemory:
    def __init__(self, node: Node) -> None:
        self._recall = Caller(node, srv.Recall, "memory/recall", "memory")
        self._replay = Caller(node, srv.Replay, "memory/replay", "memory")
        self._keep = Caller(node, srv.Keep, "memory/keep", "memory")

    def last(self, origin: Origin) -> Observation:
        return scenes.from_observation(self._recall(srv.Recall.Request(origin=requests.to_origin(origin))).observation)

    def replay(self, request: Replay) -> Result:
        return results.from_replay_reply(self._replay(requests.to_replay(request)))

    def keep_fabrication(self, scene: Observation, origin_id: int | None) -> Observation:
        kept = self._keep(srv.Keep.Request(scene=scenes.to_observation(scene), origin_id=origin_id or 0))
        return replace(scene, id=kept.first_id, timeline=kept.timeline, episode=kept.episode)

    def keep_prediction(self, trajectory: Trajectory) -> Trajectory:
        kept = self._keep(
            srv.Keep.Request(scene=scenes.to_observation(trajectory.start), roll_out=[scenes.to_roll_out(trajectory)])
        )
        start = replace(trajectory.start, id=kept.origin_id or None)
        return replace(trajectory, start=start, first_id=kept.first_id, timeline=kept.timeline, episode=kept.episode)
