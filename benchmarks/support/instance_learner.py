"""Drives teaching and questions directly with instances, which skips pictures and perception."""

from dataclasses import replace

from vividnet_ros import Observation
from vividnet_ros.learning.agent import Agent
from vividnet_ros.learning.answers.answer_parser import Answer
from vividnet_ros.learning.answers.teacher import Teacher
from vividnet_ros.learning.editing.knowledge_editor import KnowledgeEditor
from vividnet_ros.learning.questions.question_store import QuestionStore
from vividnet_ros.perception.tracking.composite_tracking import CompositeTracker
from vividnet_ros.scene.model import frame_view, new_number


class InstanceLearner:
    """A `Teacher` and an `Agent` wired together. `decisions` collects what the agent decided without asking."""

    def __init__(self, state, **settings):
        state.mkdir(exist_ok=True)
        self.teacher, self.frame, self.decisions = Teacher(state), 0, []
        self.agent, self._composite_tracker = (
            Agent(self.teacher, QuestionStore(state), **settings),
            CompositeTracker(new_number),
        )
        self.knowledge = KnowledgeEditor(lambda: self.teacher.network, self._edit)

    def _edit(self, request):
        message = self.teacher.edit(request)
        self.agent.review()
        return message

    def tell(self, parts, text="", **typed):
        """Teaches a lesson about the parts, and returns what was learnt. `typed` sets other fields of the `Answer`."""
        learnt = self.teacher.teach(parts, Answer(text, **typed))
        self.agent.review()
        return learnt

    def answer(self, question, text="", **typed):
        return self.agent.answer(Answer(text, question.id, **typed))

    def names(self, parts):
        """Returns the sorted symbols of the objects that the parts are recognised as."""
        return sorted(root.symbol for root in self.teacher.network.parse(parts))

    def read(self, parts):
        """Returns the attributes of the one composite that the parts make."""
        (root,) = self.teacher.network.parse(parts)
        assert root.parts
        return root.attributes

    def show(self, scene, seconds=2.0, first_track=1):
        """Shows the agent a scene at 10 Hz, and returns the open questions.

        `scene` is a list of parts, or a function that returns the parts for a time in seconds.
        """
        parsed_with = None
        for step in range(round(10 * seconds)):
            self.frame += 1
            parts = scene(step / 10) if callable(scene) else scene
            network, stamp_ns = self.teacher.network, self.frame * 10**8
            if callable(scene) or parsed_with is not network:
                parsed_with, found = (
                    network,
                    network.parse([replace(p, track=first_track + i) for i, p in enumerate(parts)]),
                )
            roots = self._composite_tracker.update(found, stamp_ns, [])[0]
            self.decisions += self.agent.observe(
                Observation(roots, stamp_ns, view=frame_view(640, 480), knowledge_revision=network.knowledge.revision)
            )
        return self.agent.questions
