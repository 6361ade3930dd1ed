"""When the agent asks, and what becomes of its questions."""

import numpy as np
import pytest
from props import HOUSE, TEE, blob, shape
from pupil import Pupil
from things import assembly, chair, door, placed, with_another

from vividnet_ros import Status, VividNetError
from vividnet_ros.capsules.knowledge import Remedy
from vividnet_ros.learning.answers import Answer
from vividnet_ros.learning.situation import Feature

MIDDLE = 320 + 240j


def wandering_house(time):
    return [*placed(HOUSE, 200 + 40 * time + 200j, time), shape("circle", 500, 400)]


def test_it_asks_once_about_parts_that_stay_together(pupil):
    assert not pupil.show(wandering_house, 0.5)
    (question,) = pupil.show(wandering_house, 5)
    assert question.tracks == (1, 2, 3, 4)
    assert "1 circle, 2 squares and 1 triangle" in question.text
    (again,) = pupil.show(wandering_house, first_track=11)
    assert (again.id, again.tracks) == (question.id, (11, 12, 13, 14))
    assert len(pupil.show([*placed(HOUSE, 150 + 150j), *placed(HOUSE, 450 + 300j, 1)], first_track=21)) == 1


def test_it_does_not_ask_about_things_apart_passing_flickering_or_cut_off(pupil):
    assert not pupil.show(lambda time: [shape("circle", 100 + 50 * time, y) for y in (100, 200, 300)], 4)
    assert not pupil.show(lambda time: [shape("circle", 300, 200), shape("circle", 150 + 80 * time, 243)], 4, 11)
    assert not pupil.show(lambda time: [blob(TEE, 300, 200) if time % 1 < 0.7 else shape("circle", 300, 200)], 6, 21)
    assert not pupil.show(lambda time: placed(HOUSE, MIDDLE)[: 1 + 3 * (time % 1 < 0.6)], 6, 31)
    assert not pupil.show([blob(TEE, 20, 200), *placed(HOUSE, 300 + 470j)], 4, 41)


def test_a_question_about_things_that_only_lay_together_goes_when_they_part(pupil):
    def pair(gap):
        return [shape("square", 200, 200), shape("circle", 240 + gap, 200)]

    (question,) = pupil.show(pair(10))
    assert pupil.show(pair(50)) == (question,)
    assert pupil.show(pair(200)[:1]) == (question,)
    assert not pupil.show(pair(200))
    assert pupil.answer(question, "this is a kit").remedy is Remedy.NEW_CAPSULE


def test_a_tray_is_no_part_of_what_lies_in_it(pupil):
    tray = shape("square", 320, 240, 560, 420, stroke=12)
    (question,) = pupil.show([*placed(HOUSE, 130 + 240j), shape("circle", 560, 240), tray])
    assert question.tracks == (1, 2, 3, 4)


def test_it_asks_about_a_blob(pupil):
    (question,) = pupil.show(lambda time: [blob(TEE, 200 + 30 * time, 200, time), shape("circle", 500, 400)], 4)
    pupil.answer(question, "tee")
    assert not pupil.show([blob(TEE, 300, 300, 2.0)], 4, 11)


def test_an_answer_works_after_the_object_has_left_and_after_a_restart(pupil, tmp_path):
    (question,) = pupil.show(wandering_house)
    pupil.show([])
    for text in ("?", "yes"):
        with pytest.raises(VividNetError, match="names nothing"):
            pupil.answer(question, text)
    pupil = Pupil(tmp_path / "state")
    assert pupil.agent.questions == (question,)
    assert pupil.answer(question, "this is a house").remedy is Remedy.NEW_CAPSULE
    pupil = Pupil(tmp_path / "state")
    assert (pupil.show(wandering_house), pupil.names(HOUSE)) == ((), ["house"])

    assert pupil.answer(question, "House!").remedy is Remedy.NONE
    for text in ("this is a barn", "ignore this", "this is not a house"):
        with pytest.raises(VividNetError, match=r'conflicts with lesson 1.*"house"'):
            pupil.answer(question, text)
    pupil.knowledge.undo()
    assert [own.id for own in pupil.agent.questions] == [question.id]
    assert pupil.answer(question, "barn").symbol == "barn"


def test_ignoring_is_remembered_until_it_is_undone(pupil, tmp_path):
    pupil.answer(pupil.show(wandering_house)[0], "ignore this")
    assert not pupil.show(wandering_house, first_track=11)
    pupil = Pupil(tmp_path / "state")
    assert (pupil.show(wandering_house), len(pupil.names(HOUSE))) == ((), 4)
    pupil.knowledge.undo()
    assert len(pupil.show(wandering_house)) == 1


def test_the_operator_may_choose_the_parts(pupil):
    pupil.show(wandering_house, 0.1)
    with pytest.raises(VividNetError) as refusal:
        pupil.agent.answer(Answer("hut", tracks=(1, 99)))
    assert refusal.value.status is Status.UNKNOWN_OBJECT
    pupil.agent.answer(Answer(symbol="Hut", tracks=(1, 2)))
    assert pupil.knowledge.symbols()[0].routes == (("square", "triangle"),)


def test_a_near_miss_gets_a_guess_that_yes_accepts_and_no_drops(pupil):
    pupil.tell(door(0), "door")
    (question,) = pupil.show(lambda time: placed(door(min(time, 0.6)), MIDDLE), 3)
    assert question.text.endswith("like a door but in another pose or shape. Is this a door?")
    assert set(question.situation.features) == {1, 3, 5, 7}
    pupil.answer(question, "this door is opening")

    (question,) = pupil.show(placed(door(1, 2.2), MIDDLE), first_track=11)
    assert (question.text.endswith("Is this door opening?"), set(question.situation.features)) == (True, {1, 5, 8})
    assert pupil.answer(question, "yes").remedy is Remedy.MORE_DATA

    pupil.tell(chair(), "chair")
    (question,) = pupil.show(placed(chair(1), MIDDLE), first_track=21)
    pupil.answer(question, "no")
    (again,) = pupil.agent.questions
    assert (again.id, again.text.endswith("What is this?")) == (question.id, True)
    assert pupil.answer(question, "stool").remedy is Remedy.NEW_CAPSULE


def test_every_feature_can_hold(pupil):
    def features(parts, text):
        pupil.tell(parts, text)
        return set(pupil.teacher.network.knowledge.lessons[-1].features)

    assert features(chair(), "chair") == {Feature.NO_SHARED_PARENT}
    assert features(chair(seat=(0, 0, 0)), "a modern chair") == {1, Feature.UNUSED_ATTRIBUTE, 7}
    assert features(chair(seat=(0, 0, 0)), "a dark chair") == {1, Feature.BALANCED}
    assert features(chair()[:3], "chair") == {1, Feature.MOSTLY_DIFFERENT, Feature.TOO_MANY_ATTRIBUTES}
    assert pupil.agent.matrix.counts[:2].tolist() == [[1, 0, 0, 2], [0, 1, 0, 0]]


@pytest.mark.parametrize("alone", [False, True])
def test_it_decides_alone_only_when_allowed_and_sure_and_stops_after_an_undo(tmp_path, alone):
    pupil, rng = Pupil(tmp_path, decide_alone=alone), np.random.default_rng(0)

    def meet(number):
        parts = assembly(rng)
        (question,) = pupil.show(placed(parts, MIDDLE), first_track=100 * number + 1)
        pupil.answer(question, f"thing {number}")
        return pupil.show(placed(with_another(rng, parts, 120), MIDDLE), first_track=100 * number + 51)

    for number in range(5):
        (question,) = meet(number)
        pupil.answer(question, "yes")
    assert (not meet(5), len(pupil.decisions)) == (alone, alone)
    if alone:
        ((question, learnt),) = pupil.decisions
        assert learnt.message == "I decided alone that this is a thing 5. To take that back, undo 12."
        assert pupil.agent.matrix.counts[0, 0] == 5
        pupil.knowledge.undo(learnt.lesson)
        pupil.answer(question, "ignore this")
        assert (len(meet(6)), len(pupil.decisions)) == (1, 1)
    best = pupil.agent.questions[0].suggestions[0]
    assert (best.remedy, best.probability > 0.9) == (Remedy.NEW_ROUTE, True)


def test_a_question_ends_when_its_parts_join_a_larger_object(pupil):
    (question,) = pupil.show(wandering_house)
    pupil.agent.answer(Answer("farm", tracks=(*question.tracks, 5)))
    assert not pupil.show([*placed(HOUSE, 276 + 200j, 1.9), shape("circle", 500, 400)])


def test_the_strict_axiom_asks_until_there_is_one_root(tmp_path):
    pupil, scene = Pupil(tmp_path, strict_axiom=True), [*placed(HOUSE, 200 + 200j), shape("circle", 500, 400)]
    (question,) = pupil.show(scene, 4)
    pupil.answer(question, "house")
    (question,) = pupil.show(scene, 4)
    assert "1 circle and 1 house" in question.text
    pupil.answer(question, "this is a yard")
    assert (pupil.show(scene, 4), pupil.names(scene)) == ((), ["yard"])


def test_unreadable_questions_are_refused_and_left_alone(tmp_path):
    (tmp_path / "questions.json").write_text('{"format": 7}')
    with pytest.raises(VividNetError, match="format 7"):
        Pupil(tmp_path)
    assert (tmp_path / "questions.json").read_text() == '{"format": 7}'
