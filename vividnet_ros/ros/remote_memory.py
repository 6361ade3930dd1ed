"""The memory node, as the query and physics nodes use it."""

from dataclasses import replace

from rclpy.node import Node

from vividnet_ros import srv
from vividnet_ros.memory.origin import Origin
from vividnet_ros.memory.replay import Replay
from vividnet_ros.memory.result import Result
from vividnet_ros.ros.calls import Caller
from vividnet_ros.ros.conversions import physics, requests, results, scenes
from vividnet_ros.scene.clip import Clip
from vividnet_ros.scene.model import Observation
from vividnet_ros.scene.trajectory import Trajectory


class RemoteMemory:
    def __init__(self, node: Node) -> None:
        self._recall = Caller(node, srv.Recall, "memory/recall", "memory")
        self._replay = Caller(node, srv.Replay, "memory/replay", "memory")
        self._past = Caller(node, srv.RecallPast, "memory/past", "memory")
        self._clips = Caller(node, srv.RecallClips, "memory/clips", "memory")
        self._keep = Caller(node, srv.Keep, "memory/keep", "memory")

    def last(self, origin: Origin) -> Observation:
        return scenes.from_observation(self._recall(srv.Recall.Request(origin=requests.to_origin(origin))).observation)

    def past(self, scene: Observation, count: int) -> list[Observation]:
        """None without a memory node, so that a scene given inline can still be predicted."""
        if not self._past.ready():
            return []
        request = srv.RecallPast.Request(
            source=scene.source, stamp=scenes.to_time(scene.stamp_ns), episode=scene.episode or 0, count=count
        )
        return [scenes.from_observation(frame) for frame in self._past(request).observations]

    def clips(self, after_id: int) -> list[Clip]:
        return [physics.from_clip(clip) for clip in self._clips(srv.RecallClips.Request(after_id=after_id)).clips]

    def replay(self, request: Replay) -> Result:
        return results.from_replay_reply(self._replay(requests.to_replay(request)))

    def keep_fabrication(self, scene: Observation, origin_id: int | None) -> Observation:
        kept = self._keep(srv.Keep.Request(scene=scenes.to_observation(scene), origin_id=origin_id or 0))
        return replace(scene, id=kept.first_id, timeline=kept.timeline, episode=kept.episode)

    def keep_prediction(self, trajectory: Trajectory) -> Trajectory:
        kept = self._keep(
            srv.Keep.Request(scene=scenes.to_observation(trajectory.start), roll_out=[physics.to_roll_out(trajectory)])
        )
        start = replace(trajectory.start, id=kept.origin_id or None)
        return replace(trajectory, start=start, first_id=kept.first_id, timeline=kept.timeline, episode=kept.episode)
