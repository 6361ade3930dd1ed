"""The running system, as a command sees it: through its public topics and services alone."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from cv_bridge import CvBridge
from sensor_msgs.msg import Image

from vividnet_ros import msg, srv
from vividnet_ros.capsules import archive
from vividnet_ros.capsules.network import CapsuleNetwork
from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.learning.answers import Answer
from vividnet_ros.learning.edits import Change
from vividnet_ros.learning.questions import Learnt, Question
from vividnet_ros.learning.shelf import Shelf
from vividnet_ros.physics.report import Property
from vividnet_ros.physics.study import Study
from vividnet_ros.physics.watching.worker import LONGEST_S
from vividnet_ros.ros import qos
from vividnet_ros.ros.calls import DEADLINE_S, Caller
from vividnet_ros.ros.client import ANSWER_DEADLINE_S, Client, wait_until
from vividnet_ros.ros.conversions import oracle, physics, scenes
from vividnet_ros.ros.roster import NAMESPACE, NODES
from vividnet_ros.scene.model import Observation
from vividnet_ros.scene.polygons import Array


class Link(Client):
    """The planner's client, with all that an operator needs besides."""

    def __init__(self, namespace: str = NAMESPACE) -> None:
        self.questions: tuple[Question, ...] = ()
        # What the robot has decided alone since this link was made.
        self.decisions: list[Learnt] = []
        self.knowledge, self._knowledge, self._revision = Shelf(self._network, self._edit), msg.Knowledge(), 0
        super().__init__(namespace)
        self.node = self._node
        self._editor = Caller(self.node, srv.EditKnowledge, "knowledge/edit", "meta_learning")
        self.node.create_subscription(msg.Knowledge, "knowledge", partial(setattr, self, "_knowledge"), qos.LATCHED)
        self.node.create_subscription(msg.OracleQuestionArray, "oracle/questions", self._hear_questions, qos.LATCHED)

    def missing_nodes(self) -> list[str]:
        running = {
            name
            for name, namespace in self.node.get_node_names_and_namespaces()
            if namespace == self.node.get_namespace()
        }
        return [name for name in NODES if name not in running]

    def learn_physics(self) -> Study:
        # It may wait for an attempt that is under way.
        learn = Caller(self.node, srv.LearnPhysics, "physics/learn", "physics", 2 * LONGEST_S + DEADLINE_S)
        return physics.from_study_reply(learn(srv.LearnPhysics.Request()))

    def physics(self) -> list[Property]:
        listed = Caller(self.node, srv.ListProperties, "physics/properties", "physics")(srv.ListProperties.Request())
        return [physics.from_property(own) for own in listed.properties]

    def set_physics(self, subject: str, values: Mapping[str, float | None]) -> None:
        Caller(self.node, srv.SetProperties, "physics/set", "physics")(physics.to_settings(subject, values))

    def picture(self, question_id: int) -> bytes:
        """A question's marked picture, as JPEG."""
        return bytes(self._pictures(srv.GetQuestionPicture.Request(question_id=question_id)).picture.data)

    def answer(self, answer: Answer) -> Learnt:
        return self._answer(answer)

    def on_observation(self, handle: Callable[[Observation], None]) -> None:
        self.node.create_subscription(
            msg.Observation, "observations", lambda message: handle(scenes.from_observation(message)), qos.NEWEST
        )

    def camera(self, topic: str) -> Callable[[Array, int], None]:
        """A function that publishes a BGR picture on the topic, with a stamp in nanoseconds."""
        publisher, bridge = self.node.create_publisher(Image, topic, qos.NEWEST), CvBridge()

        def publish(picture: Array, stamp_ns: int) -> None:
            image = bridge.cv2_to_imgmsg(picture, "bgr8")
            image.header.stamp, image.header.frame_id = scenes.to_time(stamp_ns), "camera"
            publisher.publish(image)

        return publish

    def _network(self) -> CapsuleNetwork:
        """With every change that this link has been told of."""
        if not wait_until(
            lambda: self._knowledge.json and self._knowledge.revision >= self._revision, ANSWER_DEADLINE_S
        ):
            raise VividNetError("the meta_learning node is not running", Status.NODE_MISSING)
        return CapsuleNetwork(archive.from_json(self._knowledge.json, "the knowledge topic"))

    def _edit(self, change: Change) -> str:
        reply = self._editor(oracle.to_edit(change))
        self._revision = reply.knowledge_revision
        return str(reply.message)

    def _hear_questions(self, message: Any) -> None:
        self.questions = tuple(map(oracle.from_question, message.questions))

    def _hear_result(self, message: Any) -> None:
        self._revision = message.knowledge_revision
        super()._hear_result(message)
        if message.alone and isinstance(outcome := oracle.from_result(message), Learnt):
            self.decisions.append(outcome)
