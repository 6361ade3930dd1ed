"""Tests when a wait for a condition on the scene is over."""

from dataclasses import replace

import pytest
from helpers.pictures import shape

from vividnet_ros import Observation, VividNetError
from vividnet_ros.query.execution.waiting import Wait
from vividnet_ros.query.language.parser import parse_expression
from vividnet_ros.scene.vocabulary import Vocabulary

STILL, BAR = replace(shape("circle"), track=1), replace(shape("square", 300), track=2)
MOVING, CUP = replace(STILL, vx=50.0), replace(BAR, symbol="cup", track=3)


@pytest.fixture
def waiting(system):
    """Gives a function that returns a wait, and whether it is over after each of some scenes, a second apart."""

    def run(scenes, subjects=(), test="", negate=False, seconds=0):
        test, vocabulary = test and parse_expression(test), Vocabulary()
        wait = Wait(subjects, test or None, negate, seconds * 10**9, system._engine.known_subjects, vocabulary)
        scenes = [
            each if isinstance(each, Observation) else Observation(each, sequence=n) for n, each in enumerate(scenes)
        ]
        return wait, [wait.is_over(replace(each, stamp_ns=n * 10**9), vocabulary) for n, each in enumerate(scenes)]

    return run


def test_any_such_object_may_pass_and_is_named(waiting):
    wait, over = waiting([(BAR,), (MOVING, BAR), (replace(MOVING, track=4), STILL)], ["circle"], "speed < 1")
    assert (over, wait.tracks, wait.scenes) == ([False, False, True], [1], 3)
    assert waiting([(STILL, BAR), (BAR,)], ["circle"], negate=True)[1] == [False, True]


def test_it_must_hold_without_a_break_in_one_episode_of_one_camera(waiting):
    scenes = [(STILL,), (STILL,), (MOVING,), (STILL,), (STILL,), (STILL,)]
    assert waiting(scenes, test="circle.speed < 1", seconds=2)[1] == [False] * 5 + [True]
    frames = [("a", 7), ("b", 8), ("a", 0), ("a", 1), ("b", 9)]
    scenes = [Observation((STILL,), source=source, sequence=sequence) for source, sequence in frames]
    assert waiting(scenes, test="circle.speed < 1", seconds=2)[1] == [False] * 4 + [True]


def test_a_negated_wait_needs_every_camera_to_agree(waiting):
    frames = [("b", ()), ("a", (MOVING,)), ("b", ()), ("a", (STILL,)), ("b", ())]
    scenes = [Observation(objects, source=source, sequence=n) for n, (source, objects) in enumerate(frames)]
    assert waiting(scenes, ["*"], "speed > 1", negate=True)[1] == [False, False, False, True, True]
    assert waiting(scenes, ["*"], "speed > 1", negate=True, seconds=1)[1] == [False] * 4 + [True]


@pytest.mark.parametrize("negate", [False, True])
def test_a_missing_object_or_a_misspelt_name_never_ends_the_wait_and_is_reported(waiting, negate):
    wait, over = waiting([(BAR,)], test="distance(circle, square) < 5", negate=negate)
    assert (over, wait.cause) == ([False], "unknown object 'circle'. Known: square")
    wait, over = waiting([(STILL,)] * 2, ["cirle"], negate=negate)
    assert (over, wait.cause) == ([False] * 2, "unknown symbol 'cirle'. Did you mean 'circle'?")


def test_a_detector_s_class_can_be_awaited_before_it_was_ever_seen(waiting):
    assert waiting([(STILL,), (CUP,)], ["cup"])[1] == [False, True]
    assert waiting([(CUP,), (STILL,)], ["cup"], negate=True)[1] == [False, True]


@pytest.mark.parametrize(
    ("scenes", "arguments", "cause"),
    [
        ([], {}, "nothing to wait for"),
        ([], {"subjects": ["circle"], "test": "sped < 1"}, "Did you mean 'speed'"),
        ([], {"test": "circle.x + 1"}, "must be true or false"),
        ([(STILL, replace(STILL, track=9))], {"test": "circle.x > 0"}, "any of 2 objects"),
    ],
)
def test_a_faulty_test_is_an_error(waiting, scenes, arguments, cause):
    with pytest.raises(VividNetError, match=cause):
        waiting(scenes, **arguments)
