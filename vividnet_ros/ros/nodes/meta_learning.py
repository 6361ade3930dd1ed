"""The meta-learning node, which asks the operator about unknown objects and publishes what it learns."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import cv2
import numpy as np
from sensor_msgs.msg import CompressedImage

from vividnet_ros import msg, srv
from vividnet_ros.capsules.appearance.crops import MAX_CROP_BYTES
from vividnet_ros.capsules.knowledge import knowledge_codec
from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.learning.agent import Agent
from vividnet_ros.learning.answers.teacher import Teacher
from vividnet_ros.learning.questions.question import Learnt, Question
from vividnet_ros.learning.questions.question_store import QuestionStore
from vividnet_ros.ros import qos
from vividnet_ros.ros.conversions import oracle, scenes
from vividnet_ros.ros.nodes.base import BaseNode
from vividnet_ros.ros.nodes.diagnostics import Report
from vividnet_ros.scene.drawing.annotate import spotlight, spotlight_solids
from vividnet_ros.scene.drawing.render import draw
from vividnet_ros.scene.model import Instance, Observation
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.system.state import claim, state_folder


class MetaLearningNode(BaseNode):
    """Owns the knowledge and the open questions, and connects the learning agent to the `oracle/` topics."""

    def __init__(self) -> None:
        super().__init__("meta_learning")
        state = state_folder(self.settings["state"])
        self._claim = claim(state, "knowledge")
        self._agent = Agent(Teacher(state), QuestionStore(state))
        self.apply(self.settings)
        self._published_questions, self._revision = self._agent.questions, -1
        self._knowledge = self.create_publisher(msg.Knowledge, "knowledge", qos.LATCHED)
        self._questions = self.create_publisher(msg.OracleQuestionArray, "oracle/questions", qos.LATCHED)
        self._results = self.create_publisher(msg.OracleResult, "oracle/results", qos.EVENTS)
        self._perception = self.create_client(srv.GetFrame, "perception/frame")
        # The unanswered requests for camera frames, by question id.
        self._frame_requests: dict[int, Any] = {}
        # The newest observation of any camera, which is the one that raised any new question.
        self._scene = Observation()
        self.listen(msg.Observation, "observations", self._observe, qos.RECENT)
        self.listen(CompressedImage, "perception/crops", self._keep_crop, qos.CROPS)
        self.listen(msg.Observation, "imagined", self._imagine, qos.EVENTS)
        self.listen(msg.OracleAnswer, "oracle/answers", self._answer, qos.EVENTS)
        self.serve(srv.GetQuestionPicture, "oracle/picture", self._picture)
        self.serve(srv.EditKnowledge, "knowledge/edit", self._edit)
        self._publish()

    def apply(self, settings: Mapping[str, Any]) -> None:
        self._agent.strict_axiom, self._agent.decide_alone = settings["strict_axiom"], settings["decide_alone"]

    def reports(self) -> list[Report]:
        return [Report("knowledge", {"revision": self._revision, "open questions": len(self._published_questions)})]

    def _observe(self, message: Any) -> None:
        self._scene = scenes.from_observation(message)
        decided = self._agent.observe(self._scene)
        self._publish()
        for question, learnt in decided:
            self._fetch_frame(question)
            self._report(learnt, question_id=question.id, alone=True)

    def _keep_crop(self, message: Any) -> None:
        if len(message.data) <= MAX_CROP_BYTES:
            self._agent.teacher.crops.add(message.header.frame_id, bytes(message.data))

    def _imagine(self, message: Any) -> None:
        """Raises questions about an imagined scene. It has no camera frame, so their pictures are drawn."""
        if not self.settings["ask_about_imagined"]:
            return
        for question in self._agent.imagine(scene := scenes.from_observation(message)):
            solids = replace(scene, objects=_objects_of(question, scene))
            self._keep_picture(
                question, next(draw([solids if question.parts[0].solid else Observation(question.parts)]))
            )
        self._publish()

    def _answer(self, message: Any) -> None:
        outcome: Learnt | VividNetError
        try:
            outcome = self._agent.answer(oracle.from_answer(message))
        except Exception as error:
            outcome = self.refusal(error)
        self._publish()
        self._report(outcome, answer_id=message.id, question_id=message.question_id)

    def _edit(self, request: Any) -> Any:
        said = self._agent.teacher.edit(oracle.from_edit(request))
        self.get_logger().info(said)
        self._agent.review()
        self._publish()
        return srv.EditKnowledge.Response(message=said, knowledge_revision=self._revision)

    def _report(self, outcome: Learnt | VividNetError, **fields: int) -> None:
        result = oracle.to_result(outcome, knowledge_revision=self._revision, **fields)
        self.get_logger().info(result.message if result.success else f"learnt nothing from an answer: {result.message}")
        self._results.publish(result)

    def _publish(self) -> None:
        """Publishes the knowledge and the open questions if they have changed, and both on the first call."""
        knowledge = self._agent.teacher.network.knowledge
        questions = self._agent.questions
        starting = self._revision < 0
        if knowledge.revision != self._revision:
            self._revision = knowledge.revision
            self._knowledge.publish(msg.Knowledge(revision=knowledge.revision, json=knowledge_codec.to_json(knowledge)))
        if questions == self._published_questions and not starting:
            return
        for question in questions:
            if all(question.id != earlier.id for earlier in self._published_questions):
                self.get_logger().info(f"question {question.id}: {question.text}")
                self._fetch_frame(question)
        self._published_questions = questions
        self._questions.publish(msg.OracleQuestionArray(questions=list(map(oracle.to_question, questions))))

    def _fetch_frame(self, question: Question) -> None:
        """Asks perception for the camera frame of a question that has no picture yet, without waiting."""
        question_store = self._agent.question_store
        for forgotten in self._frame_requests.keys() - question_store.open.keys() - question_store.closed.keys():
            self._perception.remove_pending_request(self._frame_requests.pop(forgotten))
        if not (question.imagined_in or question_store.picture(question.id).exists()):
            request = srv.GetFrame.Request(stamp=scenes.to_time(question.stamp_ns), source=question.source)
            self._frame_requests[question.id] = self._perception.call_async(request)
            self._frame_requests[question.id].add_done_callback(
                self.guarded(partial(self._on_frame, question, self._scene), "a frame")
            )

    def _on_frame(self, question: Question, scene: Observation, done: Any) -> None:
        """Highlights the question's parts on the frame that perception sent, and stores the picture."""
        self._frame_requests.pop(question.id, None)
        if (frame := done.result()).success:
            picture = cv2.imdecode(np.frombuffer(frame.picture.data, np.uint8), cv2.IMREAD_COLOR)
            if not question.parts[0].solid:
                self._keep_picture(question, spotlight(picture, question.parts))
            elif (scene.source, scene.stamp_ns) == (question.source, question.stamp_ns):
                self._keep_picture(question, spotlight_solids(picture, scene, _objects_of(question, scene)))

    def _keep_picture(self, question: Question, picture: Array) -> None:
        self._agent.question_store.keep_picture(question.id, cv2.imencode(".jpg", picture)[1].tobytes())

    def _picture(self, request: Any) -> Any:
        path = self._agent.question_store.picture(self._agent.question(request.question_id).id)
        if not path.exists():
            raise VividNetError("perception has not supplied this question's frame", Status.STALE)
        return srv.GetQuestionPicture.Response(picture=scenes.to_image(path.read_bytes(), "jpeg"))


def _objects_of(question: Question, scene: Observation) -> tuple[Instance, ...]:
    return tuple(item for item in scene.objects if item.track in question.tracks)


create = MetaLearningNode
