"""Records what is perceived, keeps what is imagined, and replays both."""

from contextlib import closing
from typing import Any

from vividnet_ros import msg, srv
from vividnet_ros.capsules.knowledge import Knowledge
from vividnet_ros.errors import VividNetError
from vividnet_ros.memory.clips import clips
from vividnet_ros.memory.replay import replay
from vividnet_ros.memory.store import IMAGINED_LIFETIME_S, Store
from vividnet_ros.query.memories import LocalMemory
from vividnet_ros.ros import qos
from vividnet_ros.ros.base import BaseNode
from vividnet_ros.ros.conversions import physics, requests, results, scenes
from vividnet_ros.scene.checks import check_instance
from vividnet_ros.scene.glossary import Glossary
from vividnet_ros.scene.model import Observation
from vividnet_ros.system.state import claim, state_folder


class MemoryNode(BaseNode):
    """Only the executor's thread writes. A replay reads through a connection of its own, and holds nothing up."""

    def __init__(self) -> None:
        super().__init__("memory")
        self._state = state_folder(self.setting("state", "", "The state folder"))
        self._lifetime_s = self.setting(
            "imagined_lifetime", IMAGINED_LIFETIME_S, "Seconds for which an imagined time-line is kept"
        )
        if not 1 <= self._lifetime_s <= 1e9:
            raise VividNetError(f"imagined_lifetime is {self._lifetime_s}: it must lie between 1 and 1e9 seconds")
        self._claim = claim(self._state, "memory")
        self._glossary = Glossary()
        self._store = self._open()
        self.follow_knowledge(self._adopt)
        self.listen(msg.Observation, "observations", self._record, qos.BACKLOG)
        self.serve(srv.Keep, "memory/keep", self._keep)
        self.serve(srv.Recall, "memory/recall", self._recall)
        self.serve(srv.RecallPast, "memory/past", self._past)
        self.serve_apart(srv.RecallClips, "memory/clips", self._clips)
        self.serve_apart(srv.Replay, "memory/replay", self._replay)

    def destroy_node(self) -> None:
        self._store.close()
        super().destroy_node()

    def _open(self) -> Store:
        store = Store(self._state, lambda: int(self.get_clock().now().nanoseconds), self._lifetime_s)
        store.glossary = self._glossary
        return store

    def _adopt(self, knowledge: Knowledge) -> None:
        self._store.glossary = self._glossary = knowledge.glossary

    def _record(self, message: Any) -> None:
        self._store.record(scenes.from_observation(message))

    def _keep(self, request: Any) -> Any:
        scene, memory = scenes.from_observation(request.scene), LocalMemory(self._store)
        for item in scene.walk():
            check_instance(item)
        if request.roll_out:
            kept = memory.keep_prediction(physics.from_roll_out(request.roll_out[0], scene))
            return srv.Keep.Response(
                origin_id=kept.start.id or 0, first_id=kept.first_id, timeline=kept.timeline, episode=kept.episode
            )
        scene = memory.keep_fabrication(scene, request.origin_id or None)
        return srv.Keep.Response(
            origin_id=request.origin_id, first_id=scene.id, timeline=scene.timeline, episode=scene.episode
        )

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

    def _clips(self, request: Any) -> Any:
        with closing(self._open()) as store:
            return srv.RecallClips.Response(clips=[physics.to_clip(clip) for clip in clips(store, request.after_id)])

    def _replay(self, request: Any) -> Any:
        with closing(self._open()) as store:
            return results.to_replay_reply(replay(store, requests.from_replay(request)))


create = MemoryNode
