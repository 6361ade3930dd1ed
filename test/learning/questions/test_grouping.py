"""Tests which things are asked about as one object, by how they move."""

import math
from dataclasses import replace

import numpy as np
import pytest
from helpers.pictures import HOUSE, shape
from support.taught_objects import arm, drawer, gate, gripper, placed

from vividnet_ros.sim.drift_table import DriftTable

MIDDLE = 320 + 240j


def disc(place):
    return shape("circle", place.real, place.imag)


def asked(learner, scene, seconds):
    """Shows a scene, and returns the tracks of every question that was open at any time, with when it first was."""
    found = {}
    for step in range(1, round(5 * seconds) + 1):
        for question in learner.show(lambda time, step=step: scene((step - 1) / 5 + time), 0.2):
            found.setdefault(question.id, (question.tracks, step / 5))
    return list(found.values())


STRANGERS = {
    "creeping past": lambda t: [disc(MIDDLE), disc(MIDDLE + 50j - 15 + 4 * t)],
    "drifting past": lambda t: [disc(MIDDLE + 30 * t), disc(MIDDLE + 50j - 80 + 50 * t)],
    "bumping slowly": lambda t: [disc(MIDDLE), disc(MIDDLE + 40 + 8 * abs(t - 2.5))],
    "alongside for a while": lambda t: [
        disc(200 + 30 * t + 200j),
        disc(200 + 30 * t + 250j + 60j * max(1.5 - t, t - 4, 0)),
    ],
    "sliding along a bar": lambda t: [shape("square", 320, 240, 400, 20), disc(270 + 15 * t + 272j)],
}


@pytest.mark.parametrize("name", STRANGERS)
def test_things_that_only_meet_raise_no_question(learner, name):
    assert asked(learner, STRANGERS[name], 7) == []


def test_things_that_meet_and_then_stay_together_are_asked_about(learner):
    ((tracks, when),) = asked(learner, lambda t: [disc(MIDDLE), disc(MIDDLE + 45 + 100 * max(1 - t, 0))], 6)
    assert (tracks, when) == ((1, 2), pytest.approx(5, abs=0.6))


def test_a_passer_by_neither_delays_a_question_nor_joins_it(learner):
    def scene(time):
        return [*placed(HOUSE, MIDDLE), disc(MIDDLE + 55j + min(150 * time - 110, -40 + 6 * time))]

    ((tracks, when),) = asked(learner, scene, 6)
    assert (tracks, when < 1.7) == ((1, 2, 3, 4), True)


@pytest.mark.parametrize("noise", [0, 1])
@pytest.mark.parametrize(("speed", "spin"), [(0, 0), (60, 0), (40, 1.5)])
@pytest.mark.parametrize("parts", [HOUSE, [disc(-25 + 0j), disc(25 + 0j)]], ids=["house", "dumbbell"])
def test_a_rigid_object_is_asked_about_promptly(learner, parts, speed, spin, noise):
    rng = np.random.default_rng(0)

    def scene(time):
        posed = placed(parts, 200 + speed * time + 240j, spin * time)
        return [part.moved(part.centre + noise * complex(*rng.normal(size=2))) for part in posed]

    ((tracks, when),) = asked(learner, scene, 3)
    assert (len(tracks), when < 2.3) == (len(parts), True)


@pytest.mark.parametrize("mechanism", [arm, drawer, gate, gripper])
def test_a_jointed_object_that_never_rests_is_asked_about(learner, mechanism):
    ((tracks, when),) = asked(learner, lambda t: placed(mechanism(0.3 - 0.3 * math.cos(3 * t + 1)), MIDDLE), 5)
    assert (len(tracks), when < 2.5) == (len(mechanism(0)), True)


def test_an_object_that_creeps_into_view_and_out_is_asked_about_only_as_a_whole(learner):
    row = [shape(symbol, 60 * n) for n, symbol in enumerate(("circle", "square", "triangle", "square"))]

    def crossing(time):
        x = -100 + 10 * min(time, 14) + 400 * min(max(time - 14, 0), 1) + 10 * max(time - 15, 0)
        # A part that is out of view is put far away, so that the others keep their tracks.
        return [p if -20 < p.x < 660 else replace(p, x=p.x * 100) for p in placed(row, x + 240j)]

    assert [tracks for tracks, _ in asked(learner, crossing, 16)] == [(1, 2, 3, 4)]
    learner.answer(learner.agent.questions[0], "train")
    assert asked(learner, lambda time: crossing(16 + time), 14) == []


def test_only_the_ship_and_the_probe_are_asked_about_on_the_drift_table(learner):
    world = DriftTable(0)

    def scene(_):
        for _ in range(3):
            world.step()
        parts = world.truth()[:-4]
        return [shape(p.symbol, p.x, p.y, p.width, p.height, p.angle, p.colour) for p in parts]

    assert sorted(tracks for tracks, _ in asked(learner, scene, 30)) == [(1, 2, 3, 4, 5), (9, 10, 11)]
