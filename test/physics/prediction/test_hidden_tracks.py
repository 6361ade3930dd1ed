"""Tests the prediction of hidden objects that the tracker asks for."""

from dataclasses import replace

import pytest
from helpers.pictures import shape
from helpers.predictions import predictor_with

from vividnet_ros import Observation
from vividnet_ros.physics.prediction.hidden_tracks import predict_hidden


@pytest.mark.parametrize(("lag", "falling"), [(0.1, 20), (0.0, 10), (-1e-9, 10), (-0.03, 10)])
@pytest.mark.parametrize("company", [False, True])
def test_an_old_velocity_is_brought_up_to_date_and_no_other_is_changed(lag, falling, company):
    hidden = replace(shape("circle", 0, 0, 40), track=1, vx=90.0)
    beside = replace(shape("circle", 0, -60, 40), track=2)
    scene = Observation((hidden, beside)[: 1 + company])
    x, _, _, vx, vy, _ = predict_hidden(predictor_with(gravity_y=100, drag=0), scene, 0.1, {1: lag})[1]
    assert (x, vx, vy) == pytest.approx((9, 90, falling), abs=0.1)
