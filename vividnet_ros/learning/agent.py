"""The meta-learning agent (5.3), which asks once about each unknown object and learns from the answer."""

from collections.abc import Sequence
from dataclasses import replace

from vividnet_ros.capsules.knowledge.lessons import MAX_PARTS, Lesson, Remedy
from vividnet_ros.capsules.semantic.network import is_one_composite
from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.learning.answers.answer_parser import Answer
from vividnet_ros.learning.answers.teacher import Teacher, parts_by_track
from vividnet_ros.learning.answers.track_views import TrackViews
from vividnet_ros.learning.answers.view_gathering import ViewGatherer
from vividnet_ros.learning.editing.edits import summary
from vividnet_ros.learning.questions.attachment import TOGETHER_S
from vividnet_ros.learning.questions.decision_matrix import DecisionMatrix
from vividnet_ros.learning.questions.part_grouping import PartGrouper, seen_leaves, unknown_groups
from vividnet_ros.learning.questions.question import Learnt, Question, with_wording
from vividnet_ros.learning.questions.question_store import QuestionStore
from vividnet_ros.learning.questions.question_tracking import QuestionTracker
from vividnet_ros.learning.questions.situation import Feature, is_denied, situation, with_missing_parts
from vividnet_ros.learning.questions.solid_grouping import SolidGrouper
from vividnet_ros.scene.fixtures import without_fixtures
from vividnet_ros.scene.flattening import outermost
from vividnet_ros.scene.model import Instance, Kind, Observation, new_number
from vividnet_ros.scene.planar.similarity import in_picture_pixels

# The maximum number of open questions. It keeps the operator's list short, and bounds the comparisons for each group.
MAX_QUESTIONS = 16
# How many of them may be about imagined scenes. A planner imagines far more than a camera sees, and must not crowd out
# the real questions.
MAX_IMAGINED = 4
# How many of them may be about lone solids or looks in view, and how many about groups of solids. All on a table is
# unknown at first, so the next is asked about only when one of these has been answered.
MAX_ABOUT_SOLIDS = 3
# The remedies that the agent may apply alone, since they need no new word.
_WITHOUT_ASKING = (Remedy.NEW_ROUTE, Remedy.MORE_DATA)


class Agent:
    """Raises questions about what the cameras see, and passes the answers to the teacher.

    With `strict_axiom` it asks until a scene has one root. With `decide_alone` it answers a question itself where the
    decision matrix is sure.
    """

    def __init__(
        self, teacher: Teacher, question_store: QuestionStore, strict_axiom: bool = False, decide_alone: bool = False
    ) -> None:
        self.teacher, self.question_store = teacher, question_store
        self.strict_axiom, self.decide_alone = strict_axiom, decide_alone
        self._groupers: dict[tuple[str, bool], PartGrouper | SolidGrouper] = {}
        self._track_views, self._gatherer = TrackViews(), ViewGatherer(teacher)
        self._latest: dict[str, Observation] = {}
        self._trackers: dict[int, QuestionTracker] = {}
        # The tracks of the groups that need no question, since they are ignored or too large.
        self._skipped: set[tuple[int, ...]] = set()
        # The tracks of ignored solids, which stay ignored from sides on which they look different.
        self._ignored_solids: set[int] = set()
        self._revision, self._removed = teacher.network.knowledge.revision, frozenset[int]()
        self.review()

    @property
    def questions(self) -> tuple[Question, ...]:
        """The open questions."""
        return tuple(self.question_store.open.values())

    def question(self, number: int) -> Question:
        """Returns the open or recently closed question with this id."""
        if not (question := self.question_store.open.get(number) or self.question_store.closed.get(number)):
            raise VividNetError(f"question {number} was never asked, or long ago", Status.UNKNOWN_OBJECT)
        return question

    def observe(self, observation: Observation) -> list[tuple[Question, Learnt]]:
        """Raises and withdraws questions for a camera's observation. Returns any that it has answered itself."""
        scene, solid = without_fixtures(observation), observation.lens is not None
        self._latest[observation.source] = observation = in_picture_pixels(scene)
        grouper = self._groupers.setdefault((observation.source, solid), SolidGrouper() if solid else PartGrouper())
        if observation.knowledge_revision != self._revision or not grouper.update(scene if solid else observation):
            return []
        self._track_views.add(observation)
        if views := self._gatherer.new_views(scene):
            self.teacher.keep_views(views)
            self.review()
            return []
        self._adopt_looks(observation)
        self._withdraw(observation, grouper)
        groups, here = grouper.groups(observation), {item.track for item in observation.objects}
        in_view = {item.track for scene in self._latest.values() for item in scene.walk()}
        current = {_tracks(group) for group in (*groups, observation.objects)}
        self._skipped = {tracks for tracks in self._skipped if tracks in current or (in_view - here).issuperset(tracks)}
        self._ignored_solids &= in_view
        waiting = any(here.intersection(question.tracks) for question in self.questions)
        if (
            self.strict_axiom
            and len(here) > 1
            and not waiting
            and all(_tracks(group) in self._skipped for group in groups)
        ):
            # No smaller group is left to ask about, so ask about the whole scene once it is steady.
            groups = [observation.objects] * grouper.is_steady(observation.objects, 2 * TOGETHER_S)
        for seen in (group for group in groups if self._needs_question(group, observation.source, in_view)):
            group = with_missing_parts(self.teacher.network, seen, observation.objects)
            needed = group == seen or self._needs_question(group, observation.source, in_view)
            if needed and self._make_room(group, in_view):
                parts = self.teacher.network.parse_again(group)
                found = situation(self.teacher.network, parts, grouper.were_one_object(group))
                asked = Question(
                    new_number(), "", _tracks(group), observation.source, observation.stamp_ns, parts, found
                )
                self.question_store.add(asked := with_wording(asked, self.matrix))
                self.question_store.keep_crops(self.teacher.crops.of(parts))
                if not grouper.has_loose_neighbour(group, observation.objects) and (
                    learnt := self._try_deciding_alone(asked)
                ):
                    return [(asked, learnt)]
                self.question_store.save()
        return []

    def imagine(self, scene: Observation) -> list[Question]:
        """Asks about the unknown objects in an imagined scene (7.1), and returns the new questions."""
        network, raised = self.teacher.network, []
        for group in unknown_groups(without_fixtures(scene)):
            if len(self.questions) >= MAX_QUESTIONS or sum(bool(q.imagined_in) for q in self.questions) >= MAX_IMAGINED:
                break
            parts = network.parse_again(parts_by_track(scene, _tracks(group)))
            if not (self._is_known(parts) or len(parts) > MAX_PARTS or self._asked_about(parts)):
                found = situation(network, parts, bool(group[0].parts))
                asked = Question(new_number(), "", _tracks(group), scene.source, scene.stamp_ns, parts, found)
                self.question_store.add(with_wording(replace(asked, imagined_in=scene.id or 0), self.matrix))
                self.question_store.save()
                raised.append(self.question_store.open[asked.id])
        return raised

    def answer(self, answer: Answer) -> Learnt:
        """Learns from the answer, and closes every question that it settles."""
        if answer.scene or answer.tracks:
            parts = parts_by_track(answer.scene, answer.tracks) if answer.scene else self._parts_in_view(answer.tracks)
            watched = not answer.scene or answer.scene.kind is Kind.PERCEIVED
            learnt = self.teacher.teach(parts, answer, self._track_views.of(parts) if watched else ())
        else:
            learnt = self._learn_from_answer(self.question(answer.question_id), answer)
        self.review()
        return learnt

    def review(self) -> None:
        """Brings the questions up to date with the knowledge, and reopens any that it no longer settles."""
        network, question_store = self.teacher.network, self.question_store
        knowledge, self.matrix = network.knowledge, DecisionMatrix(network.knowledge)
        self._revision, self._skipped = knowledge.revision, set()
        if knowledge.removed_ids != self._removed:
            self._ignored_solids, self._removed = set(), knowledge.removed_ids
        for question in (*question_store.closed.values(), *self.questions):
            whole, lesson = question_store.settled.get(question.id), self._lesson_of(question)
            if lesson and lesson.remedy is Remedy.IGNORE and lesson.is_of_solids:
                self._ignored_solids.update(question.tracks, _tracks(seen_leaves(question.parts)))
            if lesson or (question.id in question_store.open and self._is_known(question.parts)):
                question_store.settle(question.id)
            elif whole in (0, *knowledge.removed_ids) and not self._is_known(question.parts):
                question_store.reopen(replace(question, tracks=self._current_tracks(question)))
        question_store.withdraw(list(question_store.open)[MAX_QUESTIONS:])
        for question in self.questions:
            roots = network.parse_again(question.parts)
            old = question.situation
            new, guess = situation(network, roots, Feature.TRACKED in old.features), network.capsules.get(old.symbol)
            # A "yes" that is being typed must not come to mean another symbol.
            kept = guess and new.symbol != old.symbol and not is_denied(guess, roots)
            question_store.open[question.id] = with_wording(
                replace(question, parts=roots, situation=replace(old, attribute="") if kept else new), self.matrix
            )
        self._drop_closed_trackers()
        if question_store.open or question_store.closed:
            question_store.save()

    def _adopt_looks(self, observation: Observation) -> None:
        """Gives a question about a lone solid its look, if it was asked before the solid had been described."""
        described = {_tracks([item]): item for item in observation.objects if item.look}
        for question in self.questions:
            if (item := described.get(question.tracks)) and not (question.parts[0].look or question.parts[0].parts):
                self.question_store.open[question.id] = replace(question, parts=(item,))
                self.question_store.keep_crops(self.teacher.crops.of([item]))
                self._trackers.pop(question.id, None)
                self.question_store.save()

    def _is_known(self, parts: Sequence[Instance]) -> bool:
        """Returns whether the parts make one known object, or are ignored."""
        roots = self.teacher.network.parse_again(parts)
        return is_one_composite(roots) or self.teacher.ignores(roots)

    def _current_tracks(self, question: Question) -> tuple[int, ...]:
        """Returns the question's tracks, or if they have ended, those of the parts of a composite that looks alike."""
        in_view = [item for scene in self._latest.values() for item in scene.walk()]
        if question.imagined_in or {item.track for item in in_view}.issuperset(question.tracks):
            return question.tracks
        alike = (item for item in in_view if item.parts and [item] in self._tracker(question).appearance)
        return next((_tracks(item.parts) for item in alike), question.tracks)

    def _tracker(self, question: Question) -> QuestionTracker:
        if question.id not in self._trackers:
            self._trackers[question.id] = QuestionTracker(question)
        return self._trackers[question.id]

    def _drop_closed_trackers(self) -> None:
        self._trackers = {n: tracker for n, tracker in self._trackers.items() if n in self.question_store.open}

    def _withdraw(self, observation: Observation, grouper: PartGrouper | SolidGrouper) -> None:
        """Closes the questions whose parts have been recognised, alone or with others, or have parted."""
        wholes = [root for root in observation.objects if root.parts and grouper.is_steady([root], TOGETHER_S)]
        before = len(self.questions)
        for question in (question for question in self.questions if not question.imagined_in):
            tracker = self._tracker(question)
            if whole := next(filter(tracker.is_explained_by, wholes), None):
                self.question_store.settle(question.id, whole.route)
            elif not self.strict_axiom and tracker.have_parted(observation):
                self.question_store.withdraw([question.id])
        self._drop_closed_trackers()
        if len(self.questions) < before:
            self.question_store.save()

    def _lesson_of(self, question: Question) -> Lesson | None:
        """Returns the lesson that answered the question, if any. A counter-example does not count as an answer."""
        lessons = (
            lesson for lesson in self.teacher.network.knowledge.lessons if lesson.remedy is not Remedy.COUNTER_EXAMPLE
        )
        return next((lesson for lesson in lessons if lesson.question == question.id), None)

    def _learn_from_answer(self, question: Question, answer: Answer) -> Learnt:
        """Learns from the answer to a question. Raises an error if it conflicts with an earlier lesson."""
        lesson = self.teacher.lesson(question.parts, answer, question)
        if isinstance(lesson, Learnt):
            return lesson
        if earlier := self._lesson_of(question):
            said = summary(earlier, self.teacher.network.knowledge)
            raise VividNetError(
                f"that conflicts with lesson {earlier.id}, which answered this question first ({said}). Undo it to "
                "answer again",
                Status.STALE,
            )
        if question.id in self.question_store.closed and is_one_composite(
            roots := self.teacher.network.parse_again(question.parts)
        ):
            raise VividNetError(
                f'that conflicts with lesson {roots[0].route}, by which this is "{roots[0].symbol}". Undo it, or '
                "choose the object and correct me",
                Status.STALE,
            )
        for key, webp in self.question_store.crops_of(question).items():
            self.teacher.crops.add(key, webp)
        return self.teacher.learn(lesson, self._track_views.of(question.parts))

    def _try_deciding_alone(self, question: Question) -> Learnt | None:
        """Applies the best suggestion without asking, if that is allowed and the decision matrix is sure of it."""
        best = question.suggestions[0]
        if not (
            self.decide_alone
            and best.remedy in _WITHOUT_ASKING
            and not question.parts[0].look
            and self.matrix.is_sure(question.situation.features, best.remedy)
        ):
            return None
        answer = Answer(best.text, symbol=best.symbol, attribute=best.attribute)
        try:
            lesson = self.teacher.lesson(question.parts, answer, question)
            if isinstance(lesson, Learnt):
                return None
            learnt = self.teacher.learn(replace(lesson, alone=True))
        except VividNetError:
            # Leave the question to the operator, who will see the error if the same answer fails again.
            return None
        self.review()
        return replace(learnt, message=f"I decided alone that {best.text}. To take that back, undo {learnt.lesson}.")

    def _needs_question(self, group: tuple[Instance, ...], source: str, in_view: set[int]) -> bool:
        """Returns whether the group is neither ignored, too large, nor already asked about.

        If an open question's object has come back under new tracks, the question is pointed at those tracks.
        """
        if (tracks := _tracks(group)) in self._skipped:
            return False
        question = next((q for q in self.questions if self._tracker(q).covers(group)), None)
        if not question and (len(group) > MAX_PARTS or self._ignores(group)):
            self._skipped.add(tracks)
            return False
        if (question := question or self._asked_about(group)) and self._tracker(question).follow(
            group, source, in_view
        ):
            self.question_store.open[question.id] = replace(question, tracks=tracks)
        return not question

    def _ignores(self, group: Sequence[Instance]) -> bool:
        """Returns whether the group looks like something that is ignored, or is mostly solids that were."""
        solids = {leaf.track for leaf in seen_leaves(group) if leaf.solid}
        if 2 * len(solids & self._ignored_solids) > len(solids):
            return True
        if ignored := self.teacher.ignores(group):
            self._ignored_solids |= solids
        return ignored

    def _asked_about(self, group: Sequence[Instance]) -> Question | None:
        """Returns the open question whose parts look like this group, if any."""
        return next((question for question in self.questions if group in self._tracker(question).appearance), None)

    def _make_room(self, group: tuple[Instance, ...], in_view: set[int]) -> bool:
        """Closes questions to make room for one about this group, and returns whether there is room."""
        # A question about some of these parts was asked too soon, and this one takes its place.
        self.question_store.withdraw(q.id for q in self.questions if self._tracker(q).is_inside(group))
        in_sight = (q for q in self.questions if _is_whole(q.parts[0]) and not in_view.isdisjoint(q.tracks))
        if _is_whole(group[0]) and sum((len(q.tracks) > 1) == (len(group) > 1) for q in in_sight) >= MAX_ABOUT_SOLIDS:
            return False
        if len(self.questions) >= MAX_QUESTIONS:
            self.question_store.withdraw([q.id for q in self.questions if in_view.isdisjoint(q.tracks)][:1])
        return len(self.questions) < MAX_QUESTIONS

    def _parts_in_view(self, tracks: Sequence[int]) -> tuple[Instance, ...]:
        """Returns the instances with these tracks, which must all be in one camera's latest observation."""
        for observation in self._latest.values():
            parts = [item for item in observation.walk() if item.track in tracks]
            if len(parts) == len(set(tracks)):
                return outermost(parts)
        raise VividNetError(f"the tracks {list(tracks)} are not all in one camera's view", Status.UNKNOWN_OBJECT)


def _is_whole(item: Instance) -> bool:
    """Returns whether the objects profile read it."""
    return bool(item.solid or item.look)


def _tracks(group: Sequence[Instance]) -> tuple[int, ...]:
    return tuple(sorted(item.track for item in group))
