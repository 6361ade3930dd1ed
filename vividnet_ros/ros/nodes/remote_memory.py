"""The memory node, as the query and physics nodes use it."""

from functools import cached_property

from std_msgs.msg import String

from vividnet_ros import srv
from vividnet_ros.memory.origin import From, Origin
from vividnet_ros.memory.replay.execution import check, replay_scene
from vividnet_ros.memory.replay.request import Replay
from vividnet_ros.memory.replay.result import Result
from vividnet_ros.memory.storage import tail_codec
from vividnet_ros.memory.timelines import Timeline, TimelineAction
from vividnet_ros.query.execution.memory_access import Fork, Kept
from vividnet_ros.query.language.query_writer import replay_text
from vividnet_ros.ros import qos
from vividnet_ros.ros.client.service_caller import ServiceCaller
from vividnet_ros.ros.conversions import physics, requests, results, scenes, timelines
from vividnet_ros.ros.nodes.base import BaseNode
from vividnet_ros.scene.model import Observation
from vividnet_ros.scene.motion.clip import Clip
from vividnet_ros.scene.renames import Renames


class _Announced:
    """Most are never asked for, so they are not even read."""

    def __init__(self, text: str = "") -> None:
        self._text = text

    @cached_property
    def observation(self) -> Observation | None:
        return tail_codec.read(self._text) if self._text else None


class RemoteMemory:
    """With `follow` it keeps a copy of the newest frame, and answers about `latest` without a call."""

    def __init__(self, node: BaseNode, follow: bool = False) -> None:
        self._recall = ServiceCaller(node, srv.Recall, "memory/recall", "memory")
        self._query = ServiceCaller(node, srv.Query, "memory/query", "memory")
        self._past = ServiceCaller(node, srv.RecallPast, "memory/past", "memory")
        self._clips = ServiceCaller(node, srv.RecallClips, "memory/clips", "memory")
        self._keep = ServiceCaller(node, srv.Keep, "memory/keep", "memory")
        self._timelines = ServiceCaller(node, srv.Timelines, "timelines", "memory")
        self._clock, self._announced, self.renames = node.now_ns, _Announced(), Renames()
        if follow:
            node.listen(String, "memory/latest", self._hear, qos.LATCHED)

    def at_hand(self, origin: Origin) -> Observation | None:
        """The origin's last observation, as it was stored, if that is the copy. A dead node's copy does not count."""
        scene = self._announced.observation if origin.kind is From.LATEST else None
        return scene if scene and origin.source in ("", scene.source) and self._query.ready() else None

    def last(self, origin: Origin) -> Observation:
        if scene := self.at_hand(origin):
            origin.check_age(scene.stamp_ns, self._clock())
            return self.renames.current(scene)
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
        """It crosses as text and JSON, which for many rows is far quicker than nested messages."""
        origin, taught = request.origin, self.renames.attributes
        if self.at_hand(origin):
            return replay_scene(self.last(origin), request, taught)
        # Only here do a mistake's places match the text that the user wrote.
        check(request, taught)
        text = replay_text(request) + " RENDER" * request.render
        return results.from_query_reply(
            self._query(requests.to_query(text, origin.source, origin.max_age_ns, request.page))
        )

    def keep(self, packed: bytes, fork: Fork) -> Kept:
        return timelines.from_kept(self._keep(timelines.to_keep(packed, fork)))

    def timelines(self, action: TimelineAction, number: int) -> list[Timeline]:
        reply = self._timelines(srv.Timelines.Request(action=timelines.FATES.index(action), number=number))
        return [timelines.from_timeline(own) for own in reply.timelines]

    def _hear(self, message: String) -> None:
        self._announced = _Announced(message.data)
