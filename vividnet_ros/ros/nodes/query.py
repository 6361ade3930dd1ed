"""The query node, which serves the query language, typed replays and fabrications, and waits."""

import time
from collections import deque
from typing import Any

from vividnet_ros import action, msg, srv
from vividnet_ros.capsules.knowledge.lessons import Knowledge
from vividnet_ros.capsules.semantic.network import CapsuleNetwork
from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.expressions.names import normal_name
from vividnet_ros.memory.origin import Origin
from vividnet_ros.query.execution.engine import QueryEngine, is_quick_query
from vividnet_ros.query.execution.timeline_writer import TimelineWriter
from vividnet_ros.query.execution.waiting import Wait
from vividnet_ros.query.language.parser import parse_expression
from vividnet_ros.query.language.requests import Predict
from vividnet_ros.ros import qos
from vividnet_ros.ros.client.service_caller import ServiceCaller
from vividnet_ros.ros.conversions import requests, results, scenes
from vividnet_ros.ros.nodes.actions import Progress, serve_action
from vividnet_ros.ros.nodes.base import BaseNode
from vividnet_ros.ros.nodes.remote_memory import RemoteMemory
from vividnet_ros.ros.polling import PolledGroup, poll
from vividnet_ros.scene.motion.trajectory import Trajectory

# How often a wait looks for a new scene, in seconds. It adds at most a third of a frame at 30 Hz.
_POLL_S = 0.01


class QueryNode(BaseNode):
    """Runs the query engine, which reads from the memory node and leaves predictions to the physics node."""

    def __init__(self) -> None:
        super().__init__("query")
        self._network, self._memory = CapsuleNetwork(), RemoteMemory(self, follow=True)
        self._physics = ServiceCaller(self, srv.Predict, "predict", "physics")
        self._engine = QueryEngine(self._memory, self._predict, TimelineWriter(self._memory, lambda: self._network))
        self.follow_knowledge(self._adopt)
        self.serve_in_thread(srv.Query, "query", self._query, self._is_quick)
        self.serve_in_thread(srv.Replay, "replay", self._replay)
        self.serve_in_thread(srv.Fabricate, "fabricate", self._fabricate)
        serve_action(self, action.WaitUntil, "wait_until", self._wait_until)

    def _adopt(self, knowledge: Knowledge) -> None:
        self._memory.vocabulary, self._network = knowledge.vocabulary, CapsuleNetwork(knowledge, self._network)
        self._memory.revision = knowledge.revision

    def _predict(self, request: Predict) -> Trajectory:
        return results.from_predict_reply(self._physics(requests.to_predict(request)))

    def _is_quick(self, request: Any) -> bool:
        """Returns whether the query is a simple replay of `latest` that the local copy can answer."""
        scene = self._memory.cached_latest(Origin(source=request.source)) if is_quick_query(request.text) else None
        return bool(
            scene and scene.knowledge_revision >= self._memory.revision and self._engine.knows_subjects(request.text)
        )

    def _query(self, request: Any) -> Any:
        max_age_ns = scenes.from_time(request.max_age)
        return results.to_query_reply(self._engine.query(request.text, request.source, max_age_ns, request.page))

    def _replay(self, request: Any) -> Any:
        return results.to_replay_reply(self._engine.replay(requests.from_replay(request)))

    def _fabricate(self, request: Any) -> Any:
        result = self._engine.fabricate(requests.from_fabricate(request))
        observation = scenes.to_observation(result.observations[0])
        return srv.Fabricate.Response(
            **results.outcome(result), observation=observation, frames=results.to_frames(result.frames)
        )

    def _wait_until(self, goal: Any, progress: Progress) -> Any:
        duration_ns, timeout_ns = map(scenes.from_time, (goal.duration, goal.timeout))
        if min(duration_ns, timeout_ns) < 0 or 0 < timeout_ns <= duration_ns:
            raise VividNetError("the duration may not be negative, and the timeout must be 0 or longer than it")
        wait = Wait(
            list(map(normal_name, goal.symbols)), parse_expression(goal.test) if goal.test.strip() else None,
            goal.negate, duration_ns, self._engine.known_subjects, self._memory.vocabulary,
        )  # fmt: skip
        # A subscription of its own gets no scene from before the goal, and costs nothing between goals.
        received, began_ns = deque[Any](), self.now_ns()
        subscription = self.create_subscription(
            msg.Observation,
            "observations",
            lambda new: received.append(new),
            qos.RECENT,
            callback_group=PolledGroup(),
        )
        try:
            while not 0 < timeout_ns < self.now_ns() - began_ns:
                held = scenes.to_duration(wait.held_ns)
                progress(action.WaitUntil.Feedback(scenes=wait.scenes, held=held, message=wait.cause))
                time.sleep(_POLL_S)
                poll(subscription)
                while received:
                    if goal.source in ("", (message := received.popleft()).source) and wait.is_over(
                        scenes.from_observation(message), self._memory.vocabulary
                    ):
                        return action.WaitUntil.Result(tracks=wait.tracks, observation=message)
        finally:
            self.destroy_subscription(subscription)
        raise VividNetError(f"after {timeout_ns / 1e9:g} s, {wait.cause}", Status.TIMED_OUT)


create = QueryNode
