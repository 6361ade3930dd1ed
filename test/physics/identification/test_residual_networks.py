"""Tests that the residual networks learn laws that have no named parameter, and nothing else."""

import json
from dataclasses import replace

import numpy as np
import pytest
from helpers.learnt_models import learn_world, learnt, prediction_error, properties_of
from helpers.predictions import PREDICTOR, future
from support.worlds import BLUE, GREEN, RED, WORLDS, UnnamedLaws, cushions, part, thrown

from vividnet_ros import VividNetError
from vividnet_ros.physics.estimation.belief import Belief
from vividnet_ros.physics.model import model_codec
from vividnet_ros.physics.prediction.predictor import Predictor
from vividnet_ros.scene.model import Pose
from vividnet_ros.scene.planar.similarity import seen_from


def disc(colour, velocity, place=320 + 240j, **stated):
    item = part("circle", colour, 52, place=place).moving(velocity, 0)
    return replace(item, attributes={**item.attributes, **stated})


def velocity_after(model, items, seconds=1.0, index=0):
    return future(items, seconds, seconds, Predictor(model, PREDICTOR.network))[-1].objects[index].velocity


@pytest.mark.parametrize("network", ["impact_residual", "motion_residual"])
def test_each_network_is_needed_to_predict_the_felt(network):
    model = learnt("felt")
    errors = [prediction_error(tested, WORLDS["felt"], 12) for tested in (model, replace(model, **{network: None}))]
    assert errors[0] < min(1.0, errors[1] / 2)


@pytest.mark.parametrize("speed", [60, 150, 300])
def test_restitution_follows_the_closing_speed(speed):
    balls = [disc(RED, speed), disc(RED, 0, 372.2 + 240j)]
    first, second = (velocity_after(learnt("felt"), balls, 0.01, index) for index in (0, 1))
    assert (second - first).real / speed == pytest.approx(0.95 - 0.6 * np.exp(-speed / 150), abs=0.03)


@pytest.mark.parametrize(("colour", "angle", "rate"), [(BLUE, 0.6, 0.95), (BLUE, 2.17, 0.15), (RED, 0.6, 0.15)])
def test_slowing_follows_the_kind_and_the_direction(colour, angle, rate):
    velocity = 200 * np.exp(1j * angle)
    assert velocity_after(learnt("felt"), [disc(colour, velocity)]) == pytest.approx(velocity * np.exp(-rate), abs=5)


def test_directions_are_those_of_the_table_and_not_of_a_turned_camera():
    predictor = Predictor(learnt("felt"), PREDICTOR.network)
    (start,) = future([disc(BLUE, 200)], 1e-6, 1, predictor)
    ends = [
        predictor.roll_out(Belief(seen_from(start, pose)), [10**9]).observations()[0].objects[0].velocity * pose.heading
        for pose in (Pose(), Pose(30, -20, 1.0))
    ]
    assert ends[0] == pytest.approx(ends[1], abs=0.01)


@pytest.mark.parametrize("speed", [0, 3, 100, 5000])
def test_no_energy_is_added_where_none_was_seen_to_be(speed):
    # Far beyond what any training gives.
    wild = replace(learnt("felt").motion_residual, output=30 * learnt("felt").motion_residual.output)
    model = replace(learnt("felt"), motion_residual=wild)
    assert not wild.driven_speeds.any()
    for colour in (RED, BLUE):
        for angle in range(6):
            assert abs(velocity_after(model, [disc(colour, speed * np.exp(1j * angle))], 3)) <= speed * (1 + 1e-3)


def test_a_body_that_was_seen_to_speed_up_does_so_up_to_the_speed_that_was_seen():
    def motorised(rng):
        things = cushions(friction=0.0)
        for colour in (RED, BLUE, BLUE):
            thrown(rng, things, [part("circle", colour, 52)], 120, friction=0.0, restitution=0.5)
        return things, UnnamedLaws(blue_acceleration=lambda velocity: velocity * (1 - abs(velocity) / 150))

    model = learn_world(motorised)[0]
    assert abs(velocity_after(model, [disc(BLUE, 75)])) == pytest.approx(150 / (1 + np.exp(-1)), rel=0.03)
    assert abs(velocity_after(model, [disc(BLUE, 75)], 30)) == pytest.approx(150, rel=0.05)
    assert abs(velocity_after(model, [disc(RED, 75)], 30)) <= 75.1
    assert "add energy" in properties_of(model, "world")["motion_network"].evidence


def test_a_stated_property_or_an_unknown_kind_leaves_the_network_out():
    model, velocity = learnt("felt"), 200 * np.exp(0.3j)
    assert velocity_after(model, [disc(BLUE, velocity, drag=0, air_drag=0, table_friction=0)]) == pytest.approx(
        velocity
    )
    assert np.angle(velocity_after(model, [disc(GREEN, velocity)])) == pytest.approx(0.3)
    balls = [disc(RED, 60, restitution=1), disc(RED, 0, 372.2 + 240j, restitution=1)]
    assert velocity_after(model, balls, 0.01, 1) == pytest.approx(60, abs=1)


@pytest.mark.parametrize("name", ["pucks", "tilted", "charges"])
def test_named_laws_get_no_network(name):
    listed = properties_of(learnt(name), "world")
    assert (learnt(name).impact_residual, learnt(name).motion_residual) == (None, None)
    assert (listed["impact_network"].value, listed["motion_network"].value) == (0, 0)


def test_the_list_says_how_much_each_network_explains():
    listed = properties_of(learnt("felt"), "world")
    for name in ("impact_network", "motion_network"):
        assert 0.1 < listed[name].value < 1
        assert f"{listed[name].value:.0%} of the held-out error" in listed[name].evidence


def test_the_networks_are_stored_whole_and_follow_their_kinds():
    model, balls = learnt("felt"), [disc(BLUE, 200), disc(RED, 0, 400 + 250j)]
    back = model_codec.from_json(model_codec.to_json(model), "here")
    assert velocity_after(back, balls) == velocity_after(model, balls)
    assert velocity_after(model.rearranged(model.kinds[::-1], ()), balls) == pytest.approx(velocity_after(model, balls))
    assert back.impact_residual.explained == model.impact_residual.explained


@pytest.mark.parametrize("damage", [{"seen": [1]}, {"speeds": [-1, 2]}, {"hidden": None}])
def test_a_damaged_network_is_refused(damage):
    document = json.loads(model_codec.to_json(learnt("felt")))
    document["motion_residual"] |= damage
    with pytest.raises(VividNetError, match="residual network"):
        model_codec.from_json(json.dumps(document), "here")
