"""Tests that a question comes back, as it was and where it was, when the lesson that closed it is taken back."""

import pytest
from helpers.pictures import HOUSE, shape
from support.instance_learner import InstanceLearner
from support.taught_objects import door, placed

from vividnet_ros.capsules.knowledge.lessons import EditAction
from vividnet_ros.learning import agent
from vividnet_ros.learning.answers.answer_parser import Answer
from vividnet_ros.learning.editing.edits import EditRequest
from vividnet_ros.learning.questions import question_store

SCENE = [*placed(HOUSE, 150 + 150j), shape("circle", 100, 400), *placed(door(0), 450 + 300j)]
CLOSINGS = {
    "answered": lambda learner, question: learner.answer(question, "house"),
    "ignored": lambda learner, question: learner.answer(question, "ignore this"),
    "chosen": lambda learner, question: learner.agent.answer(Answer("house", tracks=question.tracks)),
    "look-alike": lambda learner, question: learner.tell(placed(HOUSE, 300 + 300j, 2), "house"),
    "larger object": lambda learner, question: learner.agent.answer(Answer("house", tracks=(*question.tracks, 5))),
}


def closed_house(learner, closing="answered"):
    """Shows a house and a door, closes the first question in this way, and returns both questions."""
    first, second = learner.show(SCENE)
    learner.agent.question_store.keep_picture(first.id, b"picture")
    CLOSINGS[closing](learner, first)
    assert [question.id for question in learner.show(SCENE)] == [second.id]
    return first, second


@pytest.mark.parametrize("closing", CLOSINGS)
@pytest.mark.parametrize("restart", ["never", "before", "after"])
def test_an_undo_brings_the_question_back_to_its_place(learner, tmp_path, closing, restart):
    asked = closed_house(learner, closing)
    if restart == "before":
        learner = InstanceLearner(tmp_path / "state")
        assert len(learner.agent.questions) == 1
    if restart == "after":
        learner.teacher.edit(EditRequest(EditAction.UNDO))
        learner = InstanceLearner(tmp_path / "state")
    else:
        learner.knowledge.undo()
    assert learner.agent.questions == learner.show(SCENE) == asked
    assert learner.agent.question_store.picture(asked[0].id).read_bytes() == b"picture"


@pytest.mark.parametrize("closing", ["answered", "chosen", "larger object"])
def test_forgetting_brings_the_question_back_until_that_is_undone(learner, closing):
    asked = closed_house(learner, closing)
    learner.knowledge.forget("house")
    assert learner.agent.questions == asked
    learner.knowledge.undo()
    assert learner.show(SCENE) == asked[1:]


def test_a_question_comes_back_with_the_tracks_that_its_object_has_by_then(learner):
    first, _ = closed_house(learner)
    learner.show(SCENE, first_track=11)
    learner.knowledge.undo()
    assert (learner.agent.questions[0].id, learner.agent.questions[0].tracks) == (first.id, (11, 12, 13, 14))


def test_a_question_stays_closed_while_another_lesson_names_its_object(learner):
    _, second = closed_house(learner)
    learner.tell(HOUSE, "call it a home")
    learner.knowledge.undo(1)
    assert [question.id for question in learner.agent.questions] == [second.id]


def test_withdrawn_questions_neither_come_back_nor_displace_answered_ones(learner, monkeypatch):
    monkeypatch.setattr(question_store, "MAX_CLOSED", 1)
    asked = closed_house(learner)
    for track in (11, 21):
        assert len(learner.show([shape("square", 200, 200), shape("circle", 250, 200)], first_track=track)) == 2
        assert len(learner.show([shape("square", 200, 200), shape("circle", 450, 200)], first_track=track)) == 1
    learner.knowledge.undo()
    assert learner.agent.questions == asked


def test_a_question_that_comes_back_to_a_full_list_displaces_the_newest(learner, monkeypatch):
    first, _ = closed_house(learner)
    monkeypatch.setattr(agent, "MAX_QUESTIONS", 1)
    learner.knowledge.undo()
    assert learner.agent.questions == (first,)
