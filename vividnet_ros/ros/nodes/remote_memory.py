"""A proxy through which the query and physics nodes use the memory node."""

from functools import cached_property

from std_msgs.msg import String

from vividnet_ros import srv
from vividnet_ros.memory.origin import From, Origin
from vividnet_ros.memory.replay.execution import check_replay, replay_scene
from vividnet_ros.memory.replay.request import Replay
from vividnet_ros.memory.replay.result import Result
from vividnet_ros.memory.storage import tail_codec
from vividnet_ros.memory.timelines import Timeline, TimelineAction
from vividnet_ros.query.execution.memory_access import Fork, StoredTimeline
from vividnet_ros.query.language.query_writer import replay_text
from vividnet_ros.ros import qos
from vividnet_ros.ros.client.service_caller import ServiceCaller
from vividnet_ros.ros.conversions import requests, results, scenes, timelines
from vividnet_ros.ros.nodes.base import BaseNode
from vividnet_ros.scene.model import Observation
from vividnet_ros.scene.vocabulary import Vocabulary


class _LazyLatest:
    """The text of a `memory/latest` message. Most are never needed, so it is decoded on first use."""

    def __init__(self, text: str = "") -> None:
        self._text = text

    @cached_property
    def observation(self) -> Observation | None:
        return tail_codec.read(self._text, "the memory/latest topic") if self._text else None


class RemoteMemory:
    """Implements the `Memory` protocol by calling the memory node's services.

    With `follow` it keeps a copy of the newest observation, and answers about `latest` without a call. `vocabulary` and
    `revision` are those of the present knowledge.
    """

    def __init__(self, node: BaseNode, follow: bool = False) -> None:
        self._recall = ServiceCaller(node, srv.Recall, "memory/recall", "memory")
        self._query = ServiceCaller(node, srv.Query, "memory/query", "memory")
        self._past = ServiceCaller(node, srv.RecallPast, "memory/past", "memory")
        self._keep = ServiceCaller(node, srv.Keep, "memory/keep", "memory")
        self._timelines = ServiceCaller(node, srv.Timelines, "timelines", "memory")
        self._clock, self._latest, self.vocabulary = node.now_ns, _LazyLatest(), Vocabulary()
        self.revision = 0
        if follow:
            node.listen(String, "memory/latest", self._on_latest, qos.LATCHED)

    def cached_latest(self, origin: Origin) -> Observation | None:
        """Returns the local copy of the newest observation if `origin` asks for it and the memory node is alive."""
        scene = self._latest.observation if origin.kind is From.LATEST else None
        return scene if scene and origin.source in ("", scene.source) and self._query.ready() else None

    def can_replay(self, request: Replay) -> bool:
        """Returns whether the local copy answers a replay. Photos, and names taught since, need the memory node."""
        scene = None if request.photos else self.cached_latest(request.origin)
        taught = self.vocabulary.symbols.intersection(request.subjects)
        return bool(scene and (scene.knowledge_revision >= self.revision or not taught))

    def last(self, origin: Origin) -> Observation:
        """Returns the last observation that `origin` selects."""
        if scene := self.cached_latest(origin):
            origin.check_age(scene.stamp_ns, self._clock())
            return self.vocabulary.current(scene)
        return scenes.from_observation(self._recall(srv.Recall.Request(origin=requests.to_origin(origin))).observation)

    def past(self, scene: Observation, count: int) -> list[Observation]:
        """Returns up to `count` remembered frames that lead up to a scene.

        Without a memory node the list is empty, so that a scene given inline can still be predicted.
        """
        if not self._past.ready():
            return []
        request = srv.RecallPast.Request(
            source=scene.source, stamp=scenes.to_time(scene.stamp_ns), episode=scene.episode or 0, count=count
        )
        return [scenes.from_observation(frame) for frame in self._past(request).observations]

    def replay(self, request: Replay) -> Result:
        """Runs a replay on the local copy if possible, and otherwise in the memory node.

        The request travels as text and the result as JSON, which for many rows is far quicker than nested messages.
        """
        origin, vocabulary = request.origin, self.vocabulary
        if self.can_replay(request):
            return replay_scene(self.last(origin), request, vocabulary)
        # Check before sending: the query is rewritten, so an error from memory would not point into the user's text.
        check_replay(request, vocabulary)
        text = replay_text(request) + " RENDER" * request.render
        return results.from_query_reply(
            self._query(requests.to_query(text, origin.source, origin.max_age_ns, request.page))
        )

    def store_imagined(self, packed: bytes, fork: Fork) -> StoredTimeline:
        return timelines.from_keep_reply(self._keep(timelines.to_keep_request(packed, fork)))

    def timelines(self, action: TimelineAction, number: int) -> list[Timeline]:
        reply = self._timelines(srv.Timelines.Request(action=timelines.TIMELINE_ACTIONS.index(action), number=number))
        return [timelines.from_timeline(timeline) for timeline in reply.timelines]

    def _on_latest(self, message: String) -> None:
        self._latest = _LazyLatest(message.data)
