"""Records what is perceived, keeps what is imagined, and replays both."""

from contextlib import closing
from dataclasses import replace
from typing import Any

from std_msgs.msg import String

from vividnet_ros import msg, srv
from vividnet_ros.capsules.knowledge import Knowledge
from vividnet_ros.errors import VividNetError
from vividnet_ros.memory import shorthand
from vividnet_ros.memory.clips import clips
from vividnet_ros.memory.reading import Reach
from vividnet_ros.memory.replay import replay
from vividnet_ros.memory.retention import IMAGINED_LIFETIME_S, THINNED_RATE, Retention
from vividnet_ros.memory.selection import Replay
from vividnet_ros.memory.store import Store
from vividnet_ros.query.memories import LocalMemory
from vividnet_ros.query.parser import parse_query
from vividnet_ros.query.requests import Query
from vividnet_ros.ros import qos
from vividnet_ros.ros.base import BaseNode
from vividnet_ros.ros.conversions import physics, requests, results, scenes, timelines
from vividnet_ros.scene.model import Observation
from vividnet_ros.system.state import claim, state_folder

_TIDY_EVERY_S = 1.0


class MemoryNode(BaseNode):
    """Only the executor's thread writes. A replay reads through a connection of its own, and holds nothing up."""

    def __init__(self) -> None:
        super().__init__("memory")
        state = state_folder(self.setting("state", "", "The state folder"))
        retention = Retention(
            self.setting("memory_budget", 0.0, "The most that memory may take on disk, in MB, or 0 for no limit"),
            self.setting("thinned_rate", THINNED_RATE, "Frames a second that the oldest history is thinned to"),
            self.setting("imagined_lifetime", IMAGINED_LIFETIME_S, "Seconds for which an imagined time-line lasts"),
        )
        self._claim, self._store = claim(state, "memory"), Store(state, self.now_ns, retention)
        surprises = self.create_publisher(msg.Surprise, "surprise", qos.BACKLOG)
        self._imagined = self.create_publisher(msg.Observation, "imagined", qos.EVENTS)
        self._latest = self.create_publisher(String, "memory/latest", qos.LATCHED)
        # This also voids any copy of what an earlier memory node announced.
        newest = self._store.newest(Reach())
        self._latest.publish(String(data=shorthand.write(newest) if newest else ""))
        self._memory = LocalMemory(
            self._store, lambda own: surprises.publish(timelines.to_surprise(own)), self._announce
        )
        self.follow_knowledge(self._adopt)
        self.listen(msg.Observation, "observations", self._record, qos.BACKLOG)
        tidy = self.guarded(lambda _: self._store.tidy(), "tidying")
        self.create_timer(_TIDY_EVERY_S, lambda: tidy(None))
        self.serve(srv.Keep, "memory/keep", lambda own: timelines.to_kept(self._memory.keep(*timelines.from_keep(own))))
        self.serve(srv.Recall, "memory/recall", self._recall)
        self.serve(srv.RecallPast, "memory/past", self._past)
        self.serve(srv.Timelines, "timelines", self._timelines)
        self.serve_apart(srv.RecallClips, "memory/clips", self._clips)
        self.serve_apart(srv.Query, "memory/query", self._replay)

    def destroy_node(self) -> None:
        self._store.close()
        super().destroy_node()

    def _adopt(self, knowledge: Knowledge) -> None:
        self._store.glossary = knowledge.glossary

    def _record(self, message: Any) -> None:
        self._memory.record(scenes.from_observation(message))
        self._latest.publish(String(data=self._store.latest_text))

    def _announce(self, scene: Observation) -> None:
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
            scenes.member(timelines.FATES, request.action, "Timelines.action"), request.number
        )
        return srv.Timelines.Response(timelines=[timelines.to_timeline(own) for own in listed])

    def _clips(self, request: Any) -> Any:
        with closing(self._store.beside()) as store:
            return srv.RecallClips.Response(clips=[physics.to_clip(clip) for clip in clips(store, request.after_id)])

    def _replay(self, request: Any) -> Any:
        query = parse_query(request.text)
        if not (isinstance(query, Query) and isinstance(query.request, Replay)) or query.inner:
            raise VividNetError("memory runs only plain replays. Ask the query service")
        origin = replace(query.request.origin, source=request.source, max_age_ns=scenes.from_time(request.max_age))
        with closing(self._store.beside()) as store:
            return results.to_query_reply(replay(store, replace(query.request, origin=origin, page=request.page)))


create = MemoryNode
