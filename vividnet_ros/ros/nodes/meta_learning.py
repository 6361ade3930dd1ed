"""Asks the operator about what has no name, and hands what it learns to the other nodes."""

from typing import Any

import cv2
import numpy as np

from vividnet_ros import msg, srv
from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.learning.agent import Agent
from vividnet_ros.learning.questions import Learnt, Question
from vividnet_ros.learning.teacher import Teacher
from vividnet_ros.ros import qos
from vividnet_ros.ros.base import BaseNode
from vividnet_ros.ros.conversions import oracle, scenes
from vividnet_ros.scene.annotate import annotate
from vividnet_ros.system.state import claim, state_folder


class MetaLearningNode(BaseNode):
    def __init__(self) -> None:
        super().__init__("meta_learning")
        state = state_folder(self.setting("state", "", "The state folder"))
        self._claim = claim(state, "knowledge")
        self._agent = Agent(Teacher(state))
        self._asked: tuple[Question, ...] = ()
        # The reply, or the pending request, for each open question's frame.
        self._frames: dict[int, Any] = {}
        self._knowledge = self.create_publisher(msg.Knowledge, "knowledge", qos.LATCHED)
        self._questions = self.create_publisher(msg.OracleQuestionArray, "oracle/questions", qos.LATCHED)
        self._results = self.create_publisher(msg.OracleResult, "oracle/results", qos.EVENTS)
        self._perception = self.create_client(srv.GetFrame, "perception/frame")
        self.listen(msg.Observation, "observations", self._observe, qos.NEWEST)
        self.listen(msg.OracleAnswer, "oracle/answers", self._answer, qos.EVENTS)
        self.serve(srv.GetQuestionPicture, "oracle/picture", self._picture)
        self._publish_knowledge()
        self._questions.publish(msg.OracleQuestionArray())

    def _observe(self, message: Any) -> None:
        self._agent.observe(scenes.from_observation(message))
        self._publish_questions()

    def _answer(self, message: Any) -> None:
        outcome: Learnt | VividNetError
        try:
            outcome = self._agent.answer(oracle.from_answer(message))
        except Exception as error:
            outcome = self.refusal(error)
            self.get_logger().warning(f"learnt nothing from an answer: {outcome}")
        else:
            self.get_logger().info(outcome.message)
            self._publish_knowledge()
            self._publish_questions()
        self._results.publish(oracle.to_result(outcome, message, self._agent.teacher.network.knowledge.revision))

    def _publish_knowledge(self) -> None:
        knowledge = self._agent.teacher.network.knowledge
        self._knowledge.publish(msg.Knowledge(revision=knowledge.revision, json=knowledge.to_json()))

    def _publish_questions(self) -> None:
        questions = self._agent.questions
        if questions == self._asked:
            return
        for closed in self._frames.keys() - {question.id for question in questions}:
            self._perception.remove_pending_request(self._frames.pop(closed))
        for question in questions:
            if question.id not in self._frames:
                self.get_logger().info(f"question {question.id}: {question.text}")
                request = srv.GetFrame.Request(stamp=scenes.to_time(question.stamp_ns), source=question.source)
                self._frames[question.id] = self._perception.call_async(request)
        self._asked = questions
        self._questions.publish(
            msg.OracleQuestionArray(questions=[oracle.to_question(question) for question in questions])
        )

    def _picture(self, request: Any) -> Any:
        question = self._agent.question(request.question_id)
        frame = self._frames[question.id].result()
        if not (frame and frame.success):
            raise VividNetError("perception has not supplied this question's frame", Status.STALE)
        picture = cv2.imdecode(np.frombuffer(frame.picture.data, np.uint8), cv2.IMREAD_COLOR)
        marked = cv2.imencode(".jpg", annotate(picture, question.parts))[1]
        return srv.GetQuestionPicture.Response(picture=scenes.to_image(marked.tobytes(), "jpeg"))


create = MetaLearningNode
