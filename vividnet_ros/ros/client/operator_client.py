"""The client that the consoles and the command use. It needs only the nodes' topics and services."""

import threading
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from geometry_msgs.msg import Vector3Stamped
from rcl_interfaces.srv import GetParameters, SetParametersAtomically
from rclpy.parameter import Parameter

from vividnet_ros import msg, srv
from vividnet_ros.capsules.knowledge import knowledge_codec
from vividnet_ros.capsules.semantic.network import CapsuleNetwork
from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.learning.answers.answer_parser import Answer
from vividnet_ros.learning.editing.edits import EditRequest
from vividnet_ros.learning.editing.knowledge_editor import KnowledgeEditor
from vividnet_ros.learning.questions.question import Learnt, Question
from vividnet_ros.physics.identification.study import Study
from vividnet_ros.physics.identification.worker import MAX_DURATION_S
from vividnet_ros.physics.model import model_codec
from vividnet_ros.physics.model.physics_model import PhysicsModel
from vividnet_ros.physics.model.property_report import Property
from vividnet_ros.ros import qos
from vividnet_ros.ros.client.cli_node import CameraPublisher
from vividnet_ros.ros.client.planner_client import ANSWER_DEADLINE_S, Client, wait_until
from vividnet_ros.ros.client.service_caller import DEADLINE_S, ServiceCaller
from vividnet_ros.ros.conversions import oracle, physics, scenes
from vividnet_ros.ros.heartbeat import monitor_of
from vividnet_ros.ros.launching.node_list import NAMESPACE, NODES
from vividnet_ros.ros.nodes.recent_observations import RecentObservations
from vividnet_ros.ros.parameters import CAMERA_PREFIXES, camera_topics
from vividnet_ros.scene.model import Observation
from vividnet_ros.scene.planar.polygons import Array

# How long to wait for a camera frame. It is short, since a live view does better to move on to a newer frame.
_FRAME_DEADLINE_S = 2.0
# The size of the buffer of observations, enough that a slow camera is still in it beside a fast one.
_OBSERVATIONS_PER_CAMERA = 4


class OperatorClient(Client):
    """The planner's client, extended with an operator's needs: questions, knowledge, physics and camera frames."""

    def __init__(self, namespace: str = NAMESPACE) -> None:
        # What the robot has decided alone since this client was created.
        self.decisions: list[Learnt] = []
        self.knowledge, self._knowledge, self._revision = KnowledgeEditor(self.network, self._edit), msg.Knowledge(), 0
        self._built, self._building = ("", CapsuleNetwork()), threading.Lock()
        self.recent_observations, self._model_message = RecentObservations(_OBSERVATIONS_PER_CAMERA), msg.PhysicsModel()
        super().__init__(namespace)
        self.node = self._node
        self._monitors = {name: monitor_of(self.node, name) for name in NODES}
        self._editor = ServiceCaller(self.node, srv.EditKnowledge, "knowledge/edit", "meta_learning")
        self._frames = ServiceCaller(self.node, srv.GetFrame, "perception/frame", "perception", _FRAME_DEADLINE_S)
        self._parameters = ServiceCaller(self.node, GetParameters, "perception/get_parameters", "perception")
        self._set_parameters = ServiceCaller(
            self.node, SetParametersAtomically, "perception/set_parameters_atomically", "perception"
        )
        self._properties = ServiceCaller(self.node, srv.ListProperties, "physics/properties", "physics")
        self._set_properties = ServiceCaller(self.node, srv.SetProperties, "physics/set", "physics")
        # It may wait for an attempt that is under way.
        self._learn = ServiceCaller(
            self.node, srv.LearnPhysics, "physics/learn", "physics", 2 * MAX_DURATION_S + DEADLINE_S
        )
        self.node.create_subscription(msg.Knowledge, "knowledge", self._on_knowledge, qos.LATCHED)

    def watch(self) -> None:
        """Subscribes to observations for `recent_observations`, and to the topic behind `physics_with_model`."""
        self.node.create_subscription(
            msg.Observation, "observations", self.recent_observations.receive, qos.RECENT, raw=True
        )
        self.node.create_subscription(
            msg.PhysicsModel, "physics/model", partial(setattr, self, "_model_message"), qos.LATCHED
        )

    @property
    def open_questions(self) -> tuple[Question, ...]:
        """The open questions, or none until they have been received."""
        return tuple(self._questions or ())

    @property
    def knowledge_hash(self) -> str:
        """A hash that changes whenever the knowledge does. It is empty until the knowledge has been received."""
        return self._knowledge.json and f"{hash(self._knowledge.json):x}"

    def missing_nodes(self) -> list[str]:
        """Returns the names of the nodes that have not been discovered in this namespace, or have been lost."""
        running = {
            name
            for name, namespace in self.node.get_node_names_and_namespaces()
            if namespace == self.node.get_namespace()
        }
        return [name for name in NODES if name not in running or self._monitors[name].dead]

    def learn_physics(self) -> Study:
        return physics.from_study_reply(self._learn(srv.LearnPhysics.Request()))

    def physics(self) -> list[Property]:
        return list(map(physics.from_property, self._properties(srv.ListProperties.Request()).properties))

    def physics_with_model(self) -> tuple[list[Property], PhysicsModel]:
        """Returns the properties, and a model that is at least as new. `watch` must have been called."""
        reply = self._properties(srv.ListProperties.Request())
        if not wait_until(
            lambda: self._model_message.json and self._model_message.revision >= reply.revision, ANSWER_DEADLINE_S
        ):
            raise self._properties.missing()
        model = model_codec.from_json(self._model_message.json, "the physics/model topic")
        return list(map(physics.from_property, reply.properties)), model

    def set_physics(self, subject: str, values: Mapping[str, float | None]) -> None:
        self._set_properties(physics.to_settings(subject, values))

    def set_rectangle(
        self, source: str, corners: Sequence[float], size: Sequence[float], walls: bool
    ) -> dict[str, Any]:
        """Calibrates the camera on the topic `source` from a rectangle, in place of any calibration file.

        Returns the parameters that were set on the perception node.
        """
        prefix = self._prefix_of(source)
        rectangle = {
            "corners": ",".join(map(str, corners)),
            "size": ",".join(map(str, size)),
            "walls": walls,
            "calibration": "",
        }
        values = {prefix + name: value for name, value in rectangle.items()}
        messages = [Parameter(name, value=value).to_parameter_msg() for name, value in values.items()]
        result = self._set_parameters.reply_to(SetParametersAtomically.Request(parameters=messages)).result
        if not result.successful:
            raise VividNetError(result.reason)
        return values

    def has_depth(self, source: str) -> bool:
        """Returns whether the camera on the topic `source` has a depth topic."""
        return bool(self._text_parameter(self._prefix_of(source) + "depth"))

    def _prefix_of(self, source: str) -> str:
        """Returns the prefix of a camera's parameters."""
        # The perception node is in this node's namespace, so it resolves a relative topic alike.
        topics = [self.node.resolve_topic_name(topic) for topic in camera_topics(self._text_parameter("camera"))]
        if source not in topics:
            raise VividNetError(f"perception reads {', '.join(topics)}, not {source}", Status.UNKNOWN_OBJECT)
        return CAMERA_PREFIXES[topics.index(source)]

    def _text_parameter(self, name: str) -> str:
        (value,) = self._parameters.reply_to(GetParameters.Request(names=[name])).values
        return str(value.string_value)

    def picture(self, question_id: int) -> bytes:
        """Returns a question's picture with its parts highlighted, as JPEG."""
        return bytes(self._pictures(srv.GetQuestionPicture.Request(question_id=question_id)).picture.data)

    def frame(self, observation: Observation) -> bytes:
        """Returns the camera frame of a recent observation, as JPEG."""
        request = srv.GetFrame.Request(stamp=scenes.to_time(observation.stamp_ns), source=observation.source)
        return bytes(self._frames(request).picture.data)

    def tell(self, answer: Answer) -> Learnt:
        """Sends an answer of any form: to a question, or about some tracks or a scene."""
        return self._answer(answer)

    def on_observation(self, handle: Callable[[Observation], None]) -> None:
        self.node.create_subscription(
            msg.Observation, "observations", lambda message: handle(scenes.from_observation(message)), qos.RECENT
        )

    def on_vector(self, topic: str, handle: Callable[[int, complex], None]) -> None:
        """Subscribes to a `Vector3Stamped` topic. `handle` gets the stamp in nanoseconds, and x + iy."""

        def receive(message: Any) -> None:
            handle(scenes.from_time(message.header.stamp), complex(message.vector.x, message.vector.y))

        self.node.create_subscription(Vector3Stamped, topic, receive, qos.EVENTS)

    def camera(self, topic: str) -> Callable[[Array, int], None]:
        """Returns a function that publishes a BGR picture on the topic, with a stamp in nanoseconds."""
        return CameraPublisher(self.node, topic)

    def network(self) -> CapsuleNetwork:
        """Returns the capsule network, once the knowledge includes every change that this client knows of."""
        if not wait_until(
            lambda: self._knowledge.json and self._knowledge.revision >= self._revision, ANSWER_DEADLINE_S
        ):
            raise VividNetError("the meta_learning node is not running", Status.NODE_MISSING)
        with self._building:
            if (text := self._knowledge.json) != self._built[0]:
                self._built = (
                    text,
                    CapsuleNetwork(knowledge_codec.from_json(text, "the knowledge topic"), self._built[1]),
                )
            return self._built[1]

    def _physics_model(self) -> PhysicsModel:
        self.watch()
        return self.physics_with_model()[1]

    def _edit(self, change: EditRequest) -> str:
        reply = self._editor(oracle.to_edit(change))
        self._revision = reply.knowledge_revision
        return str(reply.message)

    def _on_knowledge(self, message: Any) -> None:
        if message.revision < self._knowledge.revision:
            # The node has started again on another state folder.
            self._revision = 0
        self._knowledge = message

    def _on_result(self, message: Any) -> None:
        self._revision = message.knowledge_revision
        super()._on_result(message)
        if message.alone and isinstance(outcome := oracle.from_result(message), Learnt):
            self.decisions.append(outcome)
