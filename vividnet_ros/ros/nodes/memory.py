"""The `memory` node, which records perceived observations, stores imagined ones, and answers replays of both."""

from collections.abc import Mapping
from contextlib import closing
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from std_msgs.msg import String

from vividnet_ros import msg, srv
from vividnet_ros.capsules.knowledge.lessons import Knowledge
from vividnet_ros.errors import VividNetError
from vividnet_ros.memory.clips import clips
from vividnet_ros.memory.crossings import CrossingMonitor, checked_zones, parse_zones
from vividnet_ros.memory.later_names.index import LaterNames
from vividnet_ros.memory.replay.execution import replay
from vividnet_ros.memory.replay.request import Replay
from vividnet_ros.memory.storage import tail_codec
from vividnet_ros.memory.storage.reader import MemoryRange
from vividnet_ros.memory.storage.retention import Retention
from vividnet_ros.memory.store import Store
from vividnet_ros.query.execution.memory_access import LocalMemory
from vividnet_ros.query.language.parser import parse_query
from vividnet_ros.query.language.requests import Query
from vividnet_ros.ros import qos
from vividnet_ros.ros.conversions import physics, requests, results, scenes, timelines
from vividnet_ros.ros.nodes.base import BaseNode
from vividnet_ros.ros.nodes.diagnostics import RateMeter, Report
from vividnet_ros.scene.clock import clock_of
from vividnet_ros.scene.model import NANOSECONDS, Observation
from vividnet_ros.system.state import claim, state_folder

if TYPE_CHECKING:
    from vividnet_ros.capsules.semantic.network import CapsuleNetwork

# The seconds between calls of `Store.tidy`, so that time-lines expire even while no frames arrive. It matches the
# shortest lifetime that can be set.
_TIDY_EVERY_S = 1.0


def _retention(settings: Mapping[str, Any]) -> Retention:
    return Retention(settings["memory_budget"], settings["thinned_rate"], settings["imagined_lifetime"])


def _start(settings: Mapping[str, Any]) -> float | None:
    return clock_of(settings["start"]) if settings["start"] else None


class MemoryNode(BaseNode):
    """Owns the store. The executor's thread records, and each replay has its own thread and connection."""

    def __init__(self) -> None:
        super().__init__("memory")
        state, retention = state_folder(self.settings["state"]), _retention(self.settings)
        self._recorded, self._missed, self._sequences = RateMeter(), 0, dict[str, int]()
        self._zones, self._later_names = (
            CrossingMonitor(parse_zones(self.settings["zones"])),
            LaterNames(state, self._network),
        )
        self._start = _start(self.settings)
        self._built: CapsuleNetwork | None = None
        self._claim, self._store = claim(state, "memory"), Store(state, self.now_ns, retention)
        self._store.start_recording()
        if warning := self._store.unreadable():
            self.get_logger().warning(warning)
        surprises = self.create_publisher(msg.Surprise, "surprise", qos.BACKLOG)
        self._crossings = self.create_publisher(msg.Crossing, "crossings", qos.BACKLOG)
        self._imagined = self.create_publisher(msg.Observation, "imagined", qos.EVENTS)
        self._latest = self.create_publisher(String, "memory/latest", qos.LATCHED)
        # Publishing even an empty text replaces the copy that other nodes may hold from an earlier memory node.
        newest = self._store.newest(MemoryRange())
        self._latest.publish(String(data=tail_codec.write(newest) if newest else ""))
        self._memory = LocalMemory(
            self._store, lambda surprise: surprises.publish(timelines.to_surprise(surprise)), self._publish_imagined
        )
        self.follow_knowledge(self._use_knowledge)
        self.listen(msg.Observation, "observations", self._record, qos.HISTORY)
        self.listen(msg.Photo, "perception/photos", self._keep_photo, qos.CROPS)
        self.every(_TIDY_EVERY_S, self._store.tidy, "tidying")
        self.serve(
            srv.Keep,
            "memory/keep",
            lambda request: timelines.to_keep_reply(self._memory.store_imagined(*timelines.from_keep_request(request))),
        )
        self.serve(srv.Recall, "memory/recall", self._recall)
        self.serve(srv.RecallPast, "memory/past", self._past)
        self.serve(srv.Timelines, "timelines", self._timelines)
        self.serve_in_thread(srv.RecallClips, "memory/clips", self._clips)
        self.serve_in_thread(srv.Query, "memory/query", self._replay)

    def destroy_node(self) -> None:
        self._store.close()
        super().destroy_node()

    def apply(self, settings: Mapping[str, Any]) -> None:
        zones = checked_zones(parse_zones(settings["zones"]))
        self._store.retention, self._start, self._zones.zones = _retention(settings), _start(settings), zones

    def reports(self) -> list[Report]:
        values = {"scenes in (Hz)": self._recorded.rate, **self._recorded.delays("stamp to store")}
        values |= {"scenes stored": self._recorded.count, "scenes missed": self._missed}
        return [Report("recording", values, self._store.unreadable())]

    def _use_knowledge(self, knowledge: Knowledge) -> None:
        self._store.vocabulary, self._later_names.knowledge = knowledge.vocabulary, knowledge

    def _network(self) -> "CapsuleNetwork":
        """Returns the capsule network, which is loaded only to find a name in what was seen before it was taught."""
        from vividnet_ros.capsules.semantic.network import CapsuleNetwork

        if not self._built or self._built.knowledge is not self._later_names.knowledge:
            self._built = CapsuleNetwork(self._later_names.knowledge, self._built)
        return self._built

    def _keep_photo(self, message: Any) -> None:
        self._store.keep_photos([timelines.from_photo(message)])

    def _record(self, message: Any) -> None:
        if self._store.has_recorded(scene := scenes.from_observation(message)):
            return
        for crossing in self._zones.crossings(self._memory.record(scene, self._start)):
            self._crossings.publish(timelines.to_crossing(crossing))
        self._recorded.add((self.now_ns() - scene.stamp_ns) / NANOSECONDS)
        self._missed += max(scene.sequence - self._sequences.get(scene.source, scene.sequence) - 1, 0)
        self._sequences[scene.source] = scene.sequence
        self._latest.publish(String(data=self._store.latest_text))

    def _publish_imagined(self, scene: Observation) -> None:
        if self._imagined.get_subscription_count():
            self._imagined.publish(scenes.to_observation(scene))

    def _recall(self, request: Any) -> Any:
        return srv.Recall.Response(
            observation=scenes.to_observation(self._store.last(requests.from_origin(request.origin)))
        )

    def _past(self, request: Any) -> Any:
        scene = Observation(
            stamp_ns=scenes.from_time(request.stamp), source=request.source, episode=request.episode or None
        )
        past = self._store.past(scene, request.count)
        return srv.RecallPast.Response(observations=[scenes.to_observation(frame) for frame in past])

    def _timelines(self, request: Any) -> Any:
        listed = self._store.timelines(
            scenes.member(timelines.TIMELINE_ACTIONS, request.action, "Timelines.action"), request.number
        )
        return srv.Timelines.Response(timelines=[timelines.to_timeline(timeline) for timeline in listed])

    def _clips(self, request: Any) -> Any:
        with closing(self._store.open_another()) as store:
            return srv.RecallClips.Response(clips=[physics.to_clip(clip) for clip in clips(store, request.after_id)])

    def _replay(self, request: Any) -> Any:
        query = parse_query(request.text)
        if not (isinstance(query, Query) and isinstance(query.request, Replay)) or query.inner:
            raise VividNetError("memory runs only plain replays. Ask the query service")
        origin = replace(query.request.origin, source=request.source, max_age_ns=scenes.from_time(request.max_age))
        with closing(self._store.open_another()) as store:
            return results.to_query_reply(
                replay(store, replace(query.request, origin=origin, page=request.page), self._later_names)
            )


create = MemoryNode
