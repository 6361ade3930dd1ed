"""Tests that a question goes once its parts have parted, and that one object is asked about once."""

from dataclasses import replace

import numpy as np
import pytest
from helpers.pictures import BLUE, ELL, GREEN, HOUSE, TEE, blob, shape
from support.instance_learner import InstanceLearner
from support.taught_objects import placed

from vividnet_ros.learning.answers.answer_parser import Answer
from vividnet_ros.scene.model import Observation, frame_view

MIDDLE = 320 + 240j
NOTCHED = np.array([-45 - 30j, -10 - 30j, -10 - 8j, 12 - 8j, 12 - 30j, 45 - 30j, 45 + 30j, -45 + 30j])
FAULTS = {
    "missing": HOUSE[:3],
    "moved": [*HOUSE[:2], HOUSE[2].moved(10 + 48j), HOUSE[3]],
    "extra": [*HOUSE, shape("circle", 0, 46, 28)],
    "chipped": [blob(ELL, colour=BLUE), *HOUSE[1:]],
    "notched": [blob(NOTCHED, colour=GREEN)],
    "broken": [blob(TEE, colour=GREEN)],
}


def pair(gap):
    return [shape("square", 200, 200), shape("circle", 240 + gap, 200, colour=GREEN)]


@pytest.mark.parametrize("restart", [False, True])
def test_a_question_goes_when_its_parts_are_seen_apart_under_new_tracks(learner, tmp_path, restart):
    (question,) = learner.show(pair(10))
    learner = InstanceLearner(tmp_path / "state") if restart else learner
    assert learner.show([], 5) == (question,)
    assert not learner.show(pair(200), first_track=11)


def test_a_question_goes_when_one_part_has_left_and_no_longer_blocks_the_rest(learner):
    house = placed(HOUSE, MIDDLE)
    (question,) = learner.show([*house, shape("circle", 320, 290)])
    assert len(question.tracks) == 5
    (question,) = learner.show(house, 4)
    assert question.tracks == (1, 2, 3, 4)


def test_a_question_stays_while_the_place_of_a_lost_part_is_out_of_view(learner):
    (question,) = learner.show(pair(10))
    assert learner.show([shape("square", 610, 200)], 5) == (question,)


def test_loose_parts_that_lay_beside_an_object_are_not_taken_for_it(learner):
    loose = [part.moved(part.centre + 150j) for part in pair(200)]
    (question,) = learner.show([*pair(10), *loose])
    assert learner.show(loose, 5, first_track=3) == (question,)


def test_a_question_goes_when_its_parts_are_recognised_as_parts_of_other_objects(learner):
    scene = [*pair(10), shape("triangle", 100, 200), shape("square", 350, 200, 40, 20)]
    (question,) = learner.show(scene)
    learner.agent.answer(Answer("left", tracks=(1, 3)))
    learner.agent.answer(Answer("right", tracks=(2, 4)))
    assert question.id not in [other.id for other in learner.show(scene)]


def test_a_question_goes_when_a_known_object_leaves_the_thing_that_it_lay_beside(learner):
    learner.tell(HOUSE, "house")
    rock = shape("circle", 320, 290)
    assert len(learner.show([rock, *placed(HOUSE, MIDDLE)])) == 1
    # The house is lost for a moment, and so comes back under another track.
    learner.show([rock], 0.5)
    assert not learner.show([rock, *placed(HOUSE, 150 + 100j)])


def test_each_fault_is_asked_about_once_at_any_angle_place_and_distance(learner):
    learner.tell(HOUSE, "house")
    passes = ((MIDDLE, 0, 1), (200 + 300j, 2.1, 0.5), (400 + 220j, 4.4, 1.7))
    ids = []
    for number, parts in enumerate(FAULTS.values()):
        for turn, pose in enumerate(passes):
            questions = learner.show(placed(parts, *pose), 2.6, 100 * number + 10 * turn + 1)
            ids += [questions[-1].id] * (not turn)
            assert [question.id for question in questions] == ids
    assert len(set(ids)) == len(FAULTS)
    assert [question.id for question in learner.show(placed(HOUSE, MIDDLE), 4, 1001)] == ids


@pytest.mark.parametrize("ignored", [False, True])
def test_a_chipped_part_is_asked_about_once_whether_it_is_read_as_a_blob_or_not(learner, ignored):
    knob = shape("circle", 70, 0)
    (question,) = learner.show(placed([blob(NOTCHED, colour=BLUE), knob], MIDDLE))
    if ignored:
        learner.answer(question, "ignore this")
    before = len(learner.agent.questions)
    unchipped = placed([shape("square", 0, 0, 90, 60, colour=BLUE), knob], MIDDLE, 2, 0.7)
    assert len(learner.show(unchipped, first_track=11)) == before
    other = placed([shape("triangle", 0, 0, 100, 100, colour=BLUE), knob], MIDDLE)
    assert len(learner.show(other, first_track=21)) == before + 1


def test_a_question_about_a_missing_part_stays_when_that_place_goes_out_of_view(learner):
    learner.tell(HOUSE, "house")
    (question,) = learner.show(placed(FAULTS["missing"], MIDDLE))
    parts = [replace(part, track=n) for n, part in enumerate(placed(FAULTS["missing"], 37 + 240j), 1)]
    (house,) = learner.teacher.network.parse(parts, view := frame_view(640, 480))
    for second in range(3, 8):
        learner.agent.observe(Observation((house,), second * 10**9, view=view, knowledge_revision=1))
    assert learner.agent.questions == (question,)


def test_a_question_goes_when_the_fault_is_mended(learner):
    learner.tell(HOUSE, "house")
    assert len(learner.show(placed(FAULTS["moved"], MIDDLE))) == 1
    assert not learner.show(placed(HOUSE, MIDDLE))
