"""Tests when the agent asks a question, and how questions are answered, dropped and stored."""

import numpy as np
import pytest
from helpers.pictures import HOUSE, TEE, blob, shape
from support.instance_learner import InstanceLearner
from support.taught_objects import assembly, chair, door, placed, with_another

from vividnet_ros import Status, VividNetError
from vividnet_ros.capsules.knowledge.lessons import Remedy
from vividnet_ros.learning.answers.answer_parser import Answer
from vividnet_ros.learning.questions.situation import Feature

MIDDLE = 320 + 240j


def wandering_house(time):
    return [*placed(HOUSE, 200 + 40 * time + 200j, time), shape("circle", 500, 400)]


def test_the_agent_asks_once_about_parts_that_stay_together(learner):
    assert not learner.show(wandering_house, 0.5)
    (question,) = learner.show(wandering_house, 5)
    assert question.tracks == (1, 2, 3, 4)
    assert "1 circle, 2 squares and 1 triangle" in question.text
    (again,) = learner.show(wandering_house, first_track=11)
    assert (again.id, again.tracks) == (question.id, (11, 12, 13, 14))
    assert len(learner.show([*placed(HOUSE, 150 + 150j), *placed(HOUSE, 450 + 300j, 1)], first_track=21)) == 1


def test_the_agent_does_not_ask_about_things_apart_passing_flickering_or_cut_off(learner):
    assert not learner.show(lambda time: [shape("circle", 100 + 50 * time, y) for y in (100, 200, 300)], 4)
    assert not learner.show(lambda time: [shape("circle", 300, 200), shape("circle", 150 + 80 * time, 243)], 4, 11)
    assert not learner.show(lambda time: [blob(TEE, 300, 200) if time % 1 < 0.7 else shape("circle", 300, 200)], 6, 21)
    assert not learner.show(lambda time: placed(HOUSE, MIDDLE)[: 1 + 3 * (time % 1 < 0.6)], 6, 31)
    assert not learner.show([blob(TEE, 20, 200), *placed(HOUSE, 300 + 470j)], 4, 41)


def test_a_question_about_things_that_only_lay_together_goes_when_they_part(learner):
    def pair(gap):
        return [shape("square", 200, 200), shape("circle", 240 + gap, 200)]

    (question,) = learner.show(pair(10))
    assert learner.show(pair(50)) == (question,)
    assert learner.show(pair(200)[:1]) == (question,)
    assert not learner.show(pair(200))
    assert learner.answer(question, "this is a kit").remedy is Remedy.NEW_CAPSULE


def test_a_tray_is_no_part_of_what_lies_in_it(learner):
    tray = shape("square", 320, 240, 560, 420, stroke=12)
    (question,) = learner.show([*placed(HOUSE, 130 + 240j), shape("circle", 560, 240), tray])
    assert question.tracks == (1, 2, 3, 4)


def test_the_agent_asks_about_a_blob(learner):
    (question,) = learner.show(lambda time: [blob(TEE, 200 + 30 * time, 200, time), shape("circle", 500, 400)], 4)
    learner.answer(question, "tee")
    assert not learner.show([blob(TEE, 300, 300, 2.0)], 4, 11)


def test_an_answer_works_after_the_object_has_left_and_after_a_restart(learner, tmp_path):
    (question,) = learner.show(wandering_house)
    learner.show([])
    for text in ("?", "yes"):
        with pytest.raises(VividNetError, match="names nothing"):
            learner.answer(question, text)
    learner = InstanceLearner(tmp_path / "state")
    assert learner.agent.questions == (question,)
    assert learner.answer(question, "this is a house").remedy is Remedy.NEW_CAPSULE
    learner = InstanceLearner(tmp_path / "state")
    assert (learner.show(wandering_house), learner.names(HOUSE)) == ((), ["house"])

    assert learner.answer(question, "House!").remedy is Remedy.NONE
    for text in ("this is a barn", "ignore this", "this is not a house"):
        with pytest.raises(VividNetError, match=r'conflicts with lesson 1.*"house"'):
            learner.answer(question, text)
    learner.knowledge.undo()
    assert [reopened.id for reopened in learner.agent.questions] == [question.id]
    assert learner.answer(question, "barn").symbol == "barn"


def test_ignoring_is_remembered_until_it_is_undone(learner, tmp_path):
    learner.answer(learner.show(wandering_house)[0], "ignore this")
    assert not learner.show(wandering_house, first_track=11)
    learner = InstanceLearner(tmp_path / "state")
    assert (learner.show(wandering_house), len(learner.names(HOUSE))) == ((), 4)
    learner.knowledge.undo()
    assert len(learner.show(wandering_house)) == 1


def test_the_operator_may_choose_the_parts(learner):
    learner.show(wandering_house, 0.1)
    with pytest.raises(VividNetError) as refusal:
        learner.agent.answer(Answer("hut", tracks=(1, 99)))
    assert refusal.value.status is Status.UNKNOWN_OBJECT
    learner.agent.answer(Answer(symbol="Hut", tracks=(1, 2)))
    assert learner.knowledge.symbols()[0].routes == (("square", "triangle"),)


def test_a_near_miss_gets_a_guess_that_yes_accepts_and_no_drops(learner):
    learner.tell(door(0), "door")
    (question,) = learner.show(lambda time: placed(door(min(time, 0.6)), MIDDLE), 3)
    assert question.text.endswith("like a door but in another pose or shape. Is this a door?")
    assert set(question.situation.features) == {1, 3, 5, 7}
    learner.answer(question, "this door is opening")

    (question,) = learner.show(placed(door(1, 2.2), MIDDLE), first_track=11)
    assert (question.text.endswith("Is this door opening?"), set(question.situation.features)) == (True, {1, 5, 8})
    assert learner.answer(question, "yes").remedy is Remedy.MORE_DATA

    learner.tell(chair(), "chair")
    (question,) = learner.show(placed(chair(1), MIDDLE), first_track=21)
    learner.answer(question, "no")
    (again,) = learner.agent.questions
    assert (again.id, again.text.endswith("What is this?")) == (question.id, True)
    assert learner.answer(question, "stool").remedy is Remedy.NEW_CAPSULE


def test_lessons_record_the_features_of_their_situation(learner):
    def features(parts, text):
        learner.tell(parts, text)
        return set(learner.teacher.network.knowledge.lessons[-1].features)

    assert features(chair(), "chair") == {Feature.NO_SHARED_PARENT}
    assert features(chair(seat=(0, 0, 0)), "a modern chair") == {1, Feature.UNUSED_ATTRIBUTE, 7}
    assert features(chair(seat=(0, 0, 0)), "a dark chair") == {1, Feature.BALANCED}
    assert features(chair()[:3], "chair") == {1, Feature.MOSTLY_DIFFERENT, Feature.TOO_MANY_ATTRIBUTES}
    assert learner.agent.matrix.counts[:2].tolist() == [[1, 0, 0, 2], [0, 1, 0, 0]]


@pytest.mark.parametrize("alone", [False, True])
def test_the_agent_decides_alone_only_when_allowed_and_sure_and_stops_after_an_undo(tmp_path, alone):
    learner, rng = InstanceLearner(tmp_path, decide_alone=alone), np.random.default_rng(0)

    def teach_and_show_variant(number):
        parts = assembly(rng)
        (question,) = learner.show(placed(parts, MIDDLE), first_track=100 * number + 1)
        learner.answer(question, f"thing {number}")
        return learner.show(placed(with_another(rng, parts, 120), MIDDLE), first_track=100 * number + 51)

    for number in range(5):
        (question,) = teach_and_show_variant(number)
        learner.answer(question, "yes")
    assert (not teach_and_show_variant(5), len(learner.decisions)) == (alone, alone)
    if alone:
        ((question, learnt),) = learner.decisions
        assert learnt.message == "I decided alone that this is a thing 5. To take that back, undo 12."
        assert learner.agent.matrix.counts[0, 0] == 5
        learner.knowledge.undo(learnt.lesson)
        learner.answer(question, "ignore this")
        assert (len(teach_and_show_variant(6)), len(learner.decisions)) == (1, 1)
    best = learner.agent.questions[0].suggestions[0]
    assert (best.remedy, best.probability > 0.9) == (Remedy.NEW_ROUTE, True)


def test_a_question_ends_when_its_parts_join_a_larger_object(learner):
    (question,) = learner.show(wandering_house)
    learner.agent.answer(Answer("farm", tracks=(*question.tracks, 5)))
    assert not learner.show([*placed(HOUSE, 276 + 200j, 1.9), shape("circle", 500, 400)])


def test_the_strict_axiom_asks_until_there_is_one_root(tmp_path):
    learner, scene = (
        InstanceLearner(tmp_path, strict_axiom=True),
        [*placed(HOUSE, 200 + 200j), shape("circle", 500, 400)],
    )
    (question,) = learner.show(scene, 4)
    learner.answer(question, "house")
    (question,) = learner.show(scene, 4)
    assert "1 circle and 1 house" in question.text
    learner.answer(question, "this is a yard")
    assert (learner.show(scene, 4), learner.names(scene)) == ((), ["yard"])


def test_unreadable_questions_are_refused_and_left_alone(tmp_path):
    (tmp_path / "questions.json").write_text('{"format": 7}')
    with pytest.raises(VividNetError, match="format 7"):
        InstanceLearner(tmp_path)
    assert (tmp_path / "questions.json").read_text() == '{"format": 7}'
