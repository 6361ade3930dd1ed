"""Tests that another simulator can be plugged in behind the `Simulator` protocol."""

import numpy as np
import pytest
from helpers.pictures import shape
from helpers.predictions import future

from vividnet_ros import Force, Trajectory, VividNetError
from vividnet_ros.physics.prediction.predictor import Predictor


class StraightLines:
    """Everything keeps its velocity, and nothing collides."""

    def roll_out(self, belief, model, actions, offsets_ns, until, uncertain):
        start = belief.scene
        states = np.tile([(i.x, i.y, i.angle, i.vx, i.vy, i.spin) for i in start.objects], (1, len(offsets_ns), 1, 1))
        states[..., :3] += states[..., 3:] * offsets_ns[:, None, None] / 1e9
        return Trajectory(start, start.stamp_ns + offsets_ns, states)


def test_the_predictor_checks_a_request_and_hands_it_to_the_simulator():
    scene, predictor = (
        [shape("circle", 0, 0, vx=300), shape("square", 150, 0, static=1)],
        Predictor(simulator=StraightLines()),
    )
    assert future(scene, predictor=predictor)[-1].objects[0].x == pytest.approx(300)
    assert future(scene)[-1].objects[0].x < 150
    with pytest.raises(VividNetError, match="#7"):
        future(scene, predictor=predictor, forces=[Force(7, 1.0)])
