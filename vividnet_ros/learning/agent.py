"""The meta-learning agent (5.3): asks once about each unknown thing, and learns from the answer."""

from collections.abc import Sequence
from dataclasses import replace

from vividnet_ros.capsules.knowledge import Remedy
from vividnet_ros.capsules.network import CapsuleNetwork, lookalike
from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.learning.answers import Answer
from vividnet_ros.learning.company import Company
from vividnet_ros.learning.questions import Learnt, Question
from vividnet_ros.learning.teacher import MOST_PARTS, Teacher, describe
from vividnet_ros.scene.flat import outermost
from vividnet_ros.scene.model import Instance, Observation, new_number

MOST_QUESTIONS = 16


def _explains(network: CapsuleNetwork, parts: Sequence[Instance]) -> bool:
    roots = network.parse(parts)
    return len(roots) == 1 and bool(roots[0].parts)


class Agent:
    def __init__(self, teacher: Teacher) -> None:
        self.teacher = teacher
        self._open: dict[int, tuple[Question, CapsuleNetwork]] = {}
        self._company: dict[str, Company] = {}
        self._latest: dict[str, Observation] = {}
        lessons = teacher.network.knowledge.lessons
        self._ignored = [lookalike(lesson.parts) for lesson in lessons if lesson.remedy is Remedy.IGNORE]

    @property
    def questions(self) -> tuple[Question, ...]:
        return tuple(question for question, _ in self._open.values())

    def question(self, number: int) -> Question:
        if number not in self._open:
            raise VividNetError(
                f"question {number} is not open: it may have been answered already", Status.UNKNOWN_OBJECT
            )
        return self._open[number][0]

    def observe(self, observation: Observation) -> None:
        self._latest[observation.source] = observation
        if observation.knowledge_revision != self.teacher.network.knowledge.revision:
            return
        groups = self._company.setdefault(observation.source, Company()).groups(observation)
        in_view = {item.track for item in observation.objects}
        for group in groups:
            if len(group) <= MOST_PARTS:
                self._consider(group, observation, in_view)

    def answer(self, answer: Answer) -> Learnt:
        """Learns from the answer, and closes every question that it settles."""
        parts = self._chosen(answer.tracks) if answer.tracks else self.question(answer.question_id).parts
        learnt = self.teacher.teach(parts, answer)
        network = self.teacher.network
        if learnt.remedy is Remedy.IGNORE:
            network = lookalike(parts)
            self._ignored.append(network)
        self._open = {
            number: entry
            for number, entry in self._open.items()
            if number != answer.question_id and not _explains(network, entry[0].parts)
        }
        return learnt

    def _consider(self, group: tuple[Instance, ...], observation: Observation, in_view: set[int]) -> None:
        tracks = tuple(sorted(part.track for part in group))
        if any(question.tracks == tracks for question in self.questions):
            return
        if any(_explains(network, group) for network in self._ignored):
            return
        for question, network in self._open.values():
            if _explains(network, group):
                if not in_view.issuperset(question.tracks):
                    self._open[question.id] = (replace(question, tracks=tracks), network)
                return
        # A question about some of these parts was asked too soon, and this one takes its place.
        self._open = {n: entry for n, entry in self._open.items() if not set(entry[0].tracks) < set(tracks)}
        if len(self._open) >= MOST_QUESTIONS:
            departed = next((q.id for q in self.questions if in_view.isdisjoint(q.tracks)), None)
            if departed is None:
                return
            del self._open[departed]
        text = f"I see {describe(group)} that stay together. What is this?"
        question = Question(new_number(), text, tracks, observation.source, observation.stamp_ns, group)
        self._open[question.id] = (question, lookalike(group))

    def _chosen(self, tracks: Sequence[int]) -> tuple[Instance, ...]:
        for observation in self._latest.values():
            parts = [item for item in observation.walk() if item.track in tracks]
            if len(parts) == len(set(tracks)):
                return outermost(parts)
        raise VividNetError(f"the tracks {list(tracks)} are not all in one camera's view", Status.UNKNOWN_OBJECT)
