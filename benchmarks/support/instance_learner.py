"""A teacher and an agent, fed with instances and no pictures."""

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
    def __init__(self, state, **settings):
        state.mkdir(exist_ok=True)
        self.teacher, self.frame, self.decisions = Teacher(state), 0, []
        self.agent, self._wholes = Agent(self.teacher, QuestionStore(state), **settings), CompositeTracker(new_number)
        self.knowledge = KnowledgeEditor(lambda: self.teacher.network, self._edit)

    def _edit(self, change):
        said = self.teacher.edit(change)
        self.agent.review()
        return said

    def tell(self, parts, text="", **typed):
        learnt = self.teacher.teach(parts, Answer(text, **typed))
        self.agent.review()
        return learnt

    def answer(self, question, text="", **typed):
        return self.agent.answer(Answer(text, question.id, **typed))

    def names(self, parts):
        return sorted(root.symbol for root in self.teacher.network.parse(parts))

    def read(self, parts):
        """The attributes of the one object that the parts make."""
        (root,) = self.teacher.network.parse(parts)
        assert root.parts
        return root.attributes

    def show(self, scene, seconds=2.0, first_track=1):
        """`scene` is some parts, or gives them for each time. Returns the open questions."""
        parsed = None
        for step in range(round(10 * seconds)):
            self.frame += 1
            parts = scene(step / 10) if callable(scene) else scene
            network, stamp_ns = self.teacher.network, self.frame * 10**8
            if callable(scene) or parsed is not network:
                parsed, found = network, network.parse([replace(p, track=first_track + i) for i, p in enumerate(parts)])
            roots = self._wholes.update(found, stamp_ns, [])[0]
            self.decisions += self.agent.observe(
                Observation(roots, stamp_ns, view=frame_view(640, 480), knowledge_revision=network.knowledge.revision)
            )
        return self.agent.questions
