"""The running system, as a command sees it: through its public topics and services alone."""

import json
import threading
import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import rclpy
from cv_bridge import CvBridge
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions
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
from vividnet_ros.ros.conversions import oracle, physics, scenes
from vividnet_ros.ros.roster import NAMESPACE, NODES
from vividnet_ros.scene.model import Observation, new_number
from vividnet_ros.scene.polygons import Array

_ANSWER_DEADLINE_S = 5.0
_POLL_S, _SPIN_S = 0.01, 0.1


def wait_until(holds: Callable[[], object], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not holds():
        if time.monotonic() > deadline:
            return False
        time.sleep(_POLL_S)
    return True


class Link:
    """Spins a node of its own on a thread of its own, so that every method may simply block."""

    def __init__(self, namespace: str = NAMESPACE) -> None:
        self._context = rclpy.Context()
        rclpy.init(args=[], context=self._context, signal_handler_options=SignalHandlerOptions.NO)
        self.node = rclpy.create_node(f"operator_{new_number()}", namespace=namespace, context=self._context)
        self.questions: tuple[Question, ...] = ()
        # What the robot has decided alone since this link was made.
        self.decisions: list[Learnt] = []
        self.knowledge, self._knowledge, self._revision = Shelf(self._network, self._edit), msg.Knowledge(), 0
        self._outcomes: dict[int, Learnt | VividNetError | None] = {}
        # A query may wait on two nodes in turn.
        self._query = Caller(self.node, srv.Query, "query", "query", 3 * DEADLINE_S)
        self._picture = Caller(self.node, srv.GetQuestionPicture, "oracle/picture", "meta_learning")
        self._editor = Caller(self.node, srv.EditKnowledge, "knowledge/edit", "meta_learning")
        self.node.create_subscription(msg.Knowledge, "knowledge", partial(setattr, self, "_knowledge"), qos.LATCHED)
        self._answers = self.node.create_publisher(msg.OracleAnswer, "oracle/answers", qos.EVENTS)
        self.node.create_subscription(msg.OracleQuestionArray, "oracle/questions", self._hear_questions, qos.LATCHED)
        self.node.create_subscription(msg.OracleResult, "oracle/results", self._hear_result, qos.EVENTS)
        self._executor = SingleThreadedExecutor(context=self._context)
        self._executor.add_node(self.node)
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._spin, daemon=True)
        self._thread.start()

    def __enter__(self) -> "Link":
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self._thread.join()
        self.node.destroy_node()
        rclpy.shutdown(context=self._context)

    def missing_nodes(self) -> list[str]:
        running = {
            name
            for name, namespace in self.node.get_node_names_and_namespaces()
            if namespace == self.node.get_namespace()
        }
        return [name for name in NODES if name not in running]

    def query(self, text: str) -> dict[str, Any]:
        """The Result, as JSON."""
        result: dict[str, Any] = json.loads(self._query(srv.Query.Request(text=text)).json)
        return result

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
        return bytes(self._picture(srv.GetQuestionPicture.Request(question_id=question_id)).picture.data)

    def answer(self, answer: Answer) -> Learnt:
        if not wait_until(lambda: self._picture.ready() and self._answers.get_subscription_count(), _ANSWER_DEADLINE_S):
            raise VividNetError("the meta_learning node is not running", Status.NODE_MISSING)
        number = new_number()
        self._outcomes[number] = None
        self._answers.publish(oracle.to_answer(answer, number))
        wait_until(lambda: self._outcomes[number], _ANSWER_DEADLINE_S)
        outcome = self._outcomes.pop(number) or VividNetError("the meta_learning node did not reply", Status.TIMED_OUT)
        if isinstance(outcome, VividNetError):
            raise outcome
        return outcome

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
            lambda: self._knowledge.json and self._knowledge.revision >= self._revision, _ANSWER_DEADLINE_S
        ):
            raise VividNetError("the meta_learning node is not running", Status.NODE_MISSING)
        return CapsuleNetwork(archive.from_json(self._knowledge.json, "the knowledge topic"))

    def _edit(self, change: Change) -> str:
        reply = self._editor(oracle.to_edit(change))
        self._revision = reply.knowledge_revision
        return str(reply.message)

    def _spin(self) -> None:
        while not self._closing.is_set():
            self._executor.spin_once(_SPIN_S)

    def _hear_questions(self, message: Any) -> None:
        self.questions = tuple(map(oracle.from_question, message.questions))

    def _hear_result(self, message: Any) -> None:
        outcome, self._revision = oracle.from_result(message), message.knowledge_revision
        if message.answer_id in self._outcomes:
            self._outcomes[message.answer_id] = outcome
        elif message.alone and isinstance(outcome, Learnt):
            self.decisions.append(outcome)
