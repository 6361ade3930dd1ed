"""`Client`, through which a planner queries the running nodes."""

import atexit
import threading
import time
from collections.abc import Callable, Sequence
from typing import TypeVar

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions

from vividnet_ros import deadline, msg, srv
from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.learning.answers.answer_parser import Answer
from vividnet_ros.learning.questions.question import Learnt, Question
from vividnet_ros.memory.replay.result import Result
from vividnet_ros.query.arguments import converts_arguments
from vividnet_ros.query.execution.engine import MAX_QUERY_S
from vividnet_ros.query.language.requests import Predict
from vividnet_ros.query.planner_api import PlannerApi
from vividnet_ros.ros import qos
from vividnet_ros.ros.client.service_caller import DEADLINE_S, ServiceCaller
from vividnet_ros.ros.conversions import oracle, requests, results, timelines
from vividnet_ros.ros.heartbeat import monitor_of
from vividnet_ros.ros.launching.node_list import NAMESPACE, absolute_namespace
from vividnet_ros.scene.handles import track_reference
from vividnet_ros.scene.model import Observation, new_number
from vividnet_ros.scene.motion.trajectory import Trajectory

# How long to wait for a node to be discovered, for a latched message, or for the result of an answer. Less would fail
# on a busy host, and more delays the error when a node is missing.
ANSWER_DEADLINE_S = 5.0
# How long the list of questions may take to follow an answer.
_LIST_LAG_S = 0.5
# How often `wait_until` tests its condition. It adds at most a third of a frame at 30 Hz to a wait.
_POLL_S = 0.01
# The longest that the client's executor waits for work, and so the longest that `close` waits for an idle thread.
_SPIN_S = 0.1
ClientT = TypeVar("ClientT", bound="Client")


def wait_until(holds: Callable[[], object], seconds: float) -> bool:
    """Polls `holds` until it is true or the time is up, and returns whether it became true."""
    end = time.monotonic() + seconds
    while not holds():
        if time.monotonic() > end:
            return False
        time.sleep(min(_POLL_S, deadline.left()))
    return True


class Client(PlannerApi):
    """A planner's connection to the nodes that run in `namespace`.

    It spins its own ROS context on its own thread. So it needs no `rclpy.init`, and any method may be called from any
    thread or from inside a callback, where it blocks until the reply or the timeout.
    """

    def __init__(self, namespace: str = NAMESPACE) -> None:
        super().__init__()
        namespace, self._context = absolute_namespace(namespace), rclpy.Context()
        rclpy.init(args=[], context=self._context, signal_handler_options=SignalHandlerOptions.NO)
        self._node = node = rclpy.create_node(
            f"client_{new_number()}", namespace=namespace, context=self._context, start_parameter_services=False
        )
        self._queries = ServiceCaller(node, srv.Query, "query", "query", MAX_QUERY_S + DEADLINE_S)
        self._physics = ServiceCaller(node, srv.Predict, "predict", "physics")
        self._memory = ServiceCaller(node, srv.Timelines, "timelines", "memory")
        self._pictures = ServiceCaller(node, srv.GetQuestionPicture, "oracle/picture", "meta_learning")
        self._answers = node.create_publisher(msg.OracleAnswer, "oracle/answers", qos.EVENTS)
        self._outcomes: dict[int, Learnt | VividNetError | None] = {}
        node.create_subscription(msg.OracleResult, "oracle/results", self._on_result, qos.EVENTS)
        node.create_subscription(msg.Surprise, "surprise", self._on_surprise, qos.BACKLOG)
        node.create_subscription(msg.Crossing, "crossings", self._on_crossing, qos.BACKLOG)
        self._questions: list[Question] | None = None
        node.create_subscription(msg.OracleQuestionArray, "oracle/questions", self._on_questions, qos.LATCHED)
        self._executor = SingleThreadedExecutor(context=self._context)
        self._executor.add_node(node)
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._spin, daemon=True)
        self._thread.start()
        # A thread that is still spinning as the interpreter ends would abort it.
        atexit.register(self.close)

    def __enter__(self: ClientT) -> ClientT:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Stops the client's thread and shuts down its ROS context. A second call does nothing."""
        if not self._closing.is_set():
            self._closing.set()
            self._thread.join()
            self._executor.shutdown()
            self._node.destroy_node()
            rclpy.shutdown(context=self._context)
            atexit.unregister(self.close)

    def wait_until_ready(self, timeout: float = 60.0) -> None:
        """Returns once the query, physics and memory nodes have been found."""
        for caller in (self._queries, self._physics, self._memory):
            began = time.monotonic()
            if not wait_until(caller.ready, timeout):
                raise caller.missing()
            timeout -= time.monotonic() - began

    @converts_arguments
    def teach_scene(self, scene: Observation, answer: str, tracks: Sequence[int | str] = ()) -> Learnt:
        """Teaches from a remembered or imagined scene. The answer is about these tracks, or else the whole scene."""
        return self._answer(Answer(answer, tracks=tuple(map(track_reference, tracks)), scene=scene))

    def questions(self) -> list[Question]:
        if not wait_until(lambda: self._questions is not None, ANSWER_DEADLINE_S):
            raise self._pictures.missing()
        return list(self._questions or ())

    @converts_arguments
    def answer(self, id: int, text: str) -> Learnt:  # noqa: A002
        if not 0 < id < 2**64:
            raise VividNetError(f"question {id} was never asked", Status.UNKNOWN_OBJECT)
        before, learnt = self._questions, self._answer(Answer(text, id))
        # The list comes on a topic of its own, which may lag behind the result.
        wait_until(lambda: self._questions is not before, _LIST_LAG_S if learnt.lesson else 0)
        return learnt

    def _query(self, text: str, source: str, max_age_ns: int, page: str) -> Result:
        return results.from_query_reply(self._queries(requests.to_query(text, source, max_age_ns, page)))

    def _predict(self, request: Predict) -> Trajectory:
        return results.from_predict_reply(self._physics(requests.to_predict(request)))

    def _answer(self, answer: Answer) -> Learnt:
        """Publishes an answer on `oracle/answers`, and waits for the result with the same id."""
        monitor = monitor_of(self._node, "meta_learning")
        found = lambda: monitor.dead or (self._pictures.ready() and self._answers.get_subscription_count())  # noqa: E731
        if not wait_until(found, ANSWER_DEADLINE_S) or monitor.dead:
            raise self._pictures.missing()
        number, deaths = new_number(), monitor.deaths
        self._outcomes[number] = None
        self._answers.publish(oracle.to_answer(answer, number))
        wait_until(lambda: self._outcomes[number] or monitor.deaths != deaths, ANSWER_DEADLINE_S)
        timed_out = VividNetError("the meta_learning node did not reply", Status.TIMED_OUT)
        outcome = self._outcomes.pop(number) or (timed_out if monitor.deaths == deaths else self._pictures.missing())
        if isinstance(outcome, VividNetError):
            raise outcome
        return outcome

    def _on_result(self, message: msg.OracleResult) -> None:
        if message.answer_id in self._outcomes:
            self._outcomes[message.answer_id] = oracle.from_result(message)

    def _on_surprise(self, message: msg.Surprise) -> None:
        self._surprises.append(timelines.from_surprise(message))

    def _on_crossing(self, message: msg.Crossing) -> None:
        self._crossings.append(timelines.from_crossing(message))

    def _on_questions(self, message: msg.OracleQuestionArray) -> None:
        self._questions = list(map(oracle.from_question, message.questions))

    def _spin(self) -> None:
        while not self._closing.is_set():
            self._executor.spin_once(_SPIN_S)
