"""The `physics` node, which serves predictions, and learns and publishes the physics model."""

import time
from dataclasses import asdict
from typing import Any

from vividnet_ros import action, msg, srv
from vividnet_ros.capsules.knowledge.lessons import Knowledge
from vividnet_ros.capsules.semantic.network import CapsuleNetwork
from vividnet_ros.compute import tune_process
from vividnet_ros.physics.estimation.belief import PAST_FRAMES
from vividnet_ros.physics.identification.learning_schedule import LearningSchedule
from vividnet_ros.physics.identification.study import Study
from vividnet_ros.physics.model import model_codec
from vividnet_ros.physics.model.model_store import ModelStore
from vividnet_ros.physics.model.physics_model import PhysicsModel
from vividnet_ros.physics.prediction.predictor import Predictor
from vividnet_ros.physics.prediction.warm_up import warm_up
from vividnet_ros.query.execution.prediction import PredictionRunner
from vividnet_ros.query.execution.rendering import rendered
from vividnet_ros.query.execution.timeline_writer import TimelineWriter
from vividnet_ros.ros import qos
from vividnet_ros.ros.client.service_caller import ServiceCaller
from vividnet_ros.ros.conversions import physics, requests, results, scenes
from vividnet_ros.ros.nodes.actions import Progress, serve_action
from vividnet_ros.ros.nodes.base import BaseNode
from vividnet_ros.ros.nodes.diagnostics import Report
from vividnet_ros.ros.nodes.recent_observations import RecentObservations
from vividnet_ros.ros.nodes.remote_memory import RemoteMemory
from vividnet_ros.scene.motion.clip import Clip
from vividnet_ros.system.state import claim, state_folder


class PhysicsNode(BaseNode):
    """Owns the physics model. It keeps the newest observations itself, so predicting from them needs no memory node."""

    def __init__(self) -> None:
        super().__init__("physics")
        tune_process(self.settings["threads"])
        state = state_folder(self.settings["state"])
        self._claim, self._network, self._predictor = claim(state, "physics"), CapsuleNetwork(), Predictor()
        warm_up()
        self._model_publisher = self.create_publisher(msg.PhysicsModel, "physics/model", qos.LATCHED)
        self._model_store = ModelStore(state, self._use_model)
        memory = RemoteMemory(self)
        recent = RecentObservations(PAST_FRAMES)
        self._use_model(self._model_store.model)
        # DDS sends a reply to every client of its service. Clips take megabytes, so no other node has this client.
        self._clips = ServiceCaller(self, srv.RecallClips, "memory/clips", "memory")
        self._schedule = LearningSchedule(self._model_store, self._recall_clips)
        self._run_prediction = PredictionRunner(
            memory, self._predictor, TimelineWriter(memory, lambda: self._network), recent, self.now_ns
        )
        self.listen(msg.Observation, "observations", recent.receive, qos.EVENTS, raw=True)
        self.follow_knowledge(self._use_knowledge)
        self.serve_in_thread(srv.Predict, "predict", self._predict)
        self.serve_in_thread(
            srv.LearnPhysics, "physics/learn", lambda _: physics.to_study_reply(self._schedule.study())
        )
        serve_action(self, action.LearnPhysics, "learn_physics", self._learn)
        self.serve_in_thread(srv.ListProperties, "physics/properties", self._list_properties)
        self.serve_in_thread(srv.SetProperties, "physics/set", self._set_properties)
        self._schedule.start(lambda: self.settings["learn_period"], self._log_study, self._log_failure)

    def destroy_node(self) -> None:
        self._schedule.stop()
        super().destroy_node()

    def reports(self) -> list[Report]:
        return [Report("model", {"revision": self._model_store.model.revision, "unit": self._model_store.model.unit})]

    def _use_model(self, model: PhysicsModel) -> None:
        self._predictor.model = model
        self._model_publisher.publish(msg.PhysicsModel(revision=model.revision, json=model_codec.to_json(model)))

    def _use_knowledge(self, knowledge: Knowledge) -> None:
        self._network = CapsuleNetwork(knowledge, self._network)

    def _recall_clips(self, after_id: int) -> list[Clip]:
        return [physics.from_clip(clip) for clip in self._clips(srv.RecallClips.Request(after_id=after_id)).clips]

    def _log_study(self, study: Study) -> None:
        self.get_logger().info(f"after {study.frames} frames of motion, {study.message}")

    def _log_failure(self, error: Exception) -> None:
        self.get_logger().warning(f"could not learn: {self.refusal(error)}", throttle_duration_sec=600.0)

    def _predict(self, message: Any) -> Any:
        trajectory = self._run_prediction(request := requests.from_predict(message))
        frames = rendered(trajectory.observations(), request.camera) if request.render else []
        return results.to_predict_reply(trajectory, frames)

    def _learn(self, _: Any, progress: Progress) -> Any:
        began_ns = time.monotonic_ns()

        def report(stage: str, frames: int) -> None:
            elapsed = scenes.to_duration(time.monotonic_ns() - began_ns)
            progress(action.LearnPhysics.Feedback(stage=stage, frames=frames, elapsed=elapsed))

        return action.LearnPhysics.Result(**asdict(self._schedule.study(report)))

    def _list_properties(self, _: Any) -> Any:
        found = [physics.to_property(entry) for entry in self._model_store.properties(self._network)]
        return srv.ListProperties.Response(revision=self._model_store.model.revision, properties=found)

    def _set_properties(self, request: Any) -> Any:
        self._model_store.restate(request.subject, physics.from_settings(request), self._network)
        return srv.SetProperties.Response(revision=self._model_store.model.revision)


create = PhysicsNode
