"""Tests pushes that strain the contact solver: through light bodies, across joints, and beside other actions."""

import math
from dataclasses import replace

import pytest
from helpers.pictures import shape
from helpers.predictions import PREDICTOR, predictor_with, roll_out

from vividnet_ros import Force, Impulse, Observation, Push, VividNetError
from vividnet_ros.physics.estimation.belief import Belief
from vividnet_ros.physics.planar.simulation import simulate
from vividnet_ros.physics.prediction.prediction_scene import PredictionScene

PUSH = Push((-50, 0), (60, 0), 100, 10)


def ends(items, *actions):
    return roll_out(items, 3, 3, forces=[PUSH, *actions]).states[0, -1]


@pytest.mark.parametrize("mass", [0.01, 1, 25, 100, 500])
def test_a_push_is_passed_on_to_a_body_of_any_mass(mass):
    found = ends([shape("square", 0, 0, 60, mass=1), shape("square", 65, 0, 60, mass=mass)])
    assert found[:, 0] == pytest.approx([100, 160], abs=2)


@pytest.mark.parametrize(
    "held",
    [shape("square", 0, 0, 60, sliding=1, slide_angle=angle) for angle in (math.pi / 2, 1.5708, 1.55)]
    + [shape("circle", 0, 5, 60, pinned=1), shape("square", 0, 0.5, 60, pinned=1, pivot_x=20)],
)
def test_a_finger_stalls_where_a_joint_does_not_give_way(held):
    x, y, _, vx, vy, spin = ends([held])[0]
    assert abs(complex(x, y) - held.centre) < 45
    assert abs(complex(vx, vy)) + 30 * abs(spin) <= PUSH.speed


def test_a_push_leaves_an_impulse_on_another_body_alone():
    assert ends([shape("square"), shape("circle", 0, 300, mass=1)], Impulse(2, 100))[1, 0] == pytest.approx(300)


def test_a_body_that_seems_to_drift_still_stops_with_the_finger():
    assert ends([shape("square", 0, 0, 60, vx=10)])[0, 0] == pytest.approx(100, abs=1)


def test_jointed_bodies_that_friction_stops_take_few_steps():
    trailer = [shape("square", track=1, vx=100), shape("square", -50, 10, track=2, pinned=1, pivot_x=25, holder=1)]
    model = predictor_with(table_friction=100).model
    world = PredictionScene(Belief(Observation(tuple(trailer))), model).body_batch.world
    states, _, abandoned = simulate(PREDICTOR.network, world, [3.0], 1000)
    assert not abandoned
    assert abs(states[:, 0, 3:5]).max() < 0.5


def test_a_body_that_friction_stops_has_no_speed_left():
    states = roll_out([shape("square").moving(77 + 13j, 2)], 1, 0.5, predictor_with(table_friction=190)).states
    assert not states[0, -1, 0, 3:].any()


def test_attributes_that_are_changed_in_place_count():
    item = shape("circle", mass=1)
    assert roll_out([item], forces=[Force(1, 2)]).states[0, -1, 0, 0] == pytest.approx(1)
    item.attributes["mass"] = 2
    assert roll_out([item], forces=[Force(1, 2)]).states[0, -1, 0, 0] == pytest.approx(0.5)


def test_an_unstable_scene_is_refused():
    items = [replace(shape("square", driven=1), spin=1000), shape("circle", 100, sliding=1, holder=1)]
    with pytest.raises(VividNetError, match="unstable"):
        roll_out(items, 2, 1)
