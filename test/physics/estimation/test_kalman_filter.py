"""Tests the Kalman filter, which updates the belief when a planner asks for a prediction on every frame."""

from dataclasses import replace

import numpy as np
import pytest
from helpers.learnt_models import learnt
from helpers.predictions import PREDICTOR
from support.worlds import BLUE, RED, WORLDS, part, played, tracked

from vividnet_ros.physics.estimation import state_estimator
from vividnet_ros.physics.estimation.state_estimator import StateEstimator
from vividnet_ros.physics.model.physics_model import PhysicsModel
from vividnet_ros.scene.model import Pose, Sighting
from vividnet_ros.scene.planar.similarity import seen_from


@pytest.fixture
def fits(monkeypatch):
    made, fit = [], state_estimator.estimate_states
    monkeypatch.setattr(state_estimator, "estimate_states", lambda *given: made.append(1) or fit(*given))
    return made


def on_every_frame(frames, model=None):
    estimator, model = StateEstimator(PREDICTOR.network), model or PhysicsModel()
    return {n: estimator(model, frames[n], frames[n - 9 : n + 1]).scene for n in range(9, len(frames))}


def filmed(path, count=40):
    """A disc on this path, beside a box at rest."""
    truths = [[part("circle", RED, 40, place=path(n)), part("square", BLUE, 60, place=500j)] for n in range(count)]
    return tracked(np.random.default_rng(0), truths, 1)


def test_the_filter_is_about_as_accurate_as_a_fresh_fit_on_each_frame(fits):
    rng, model, filter_errors, fit_errors = np.random.default_rng(3), learnt("pucks"), [], []
    truths = played(*WORLDS["pucks"](rng), 55)
    frames = tracked(rng, truths, 1)
    fits.clear()
    filtered = on_every_frame(frames, model)
    assert len(fits) <= 3
    for n in range(15, 55, 3):
        fitted = StateEstimator(PREDICTOR.network)(model, frames[n], frames[n - 9 : n + 1]).scene
        for errors, scene in ((filter_errors, filtered[n]), (fit_errors, fitted)):
            errors += [abs(a.velocity - b.velocity) for a, b in zip(scene.objects[4:], truths[n][4:], strict=True)]
    assert np.median(filter_errors) < 1.5 * np.median(fit_errors) < 1.5
    assert np.mean(filter_errors) < 1.5 * np.mean(fit_errors)


def test_a_push_that_no_law_explains_is_followed_within_two_frames(fits):
    scenes = on_every_frame(filmed(lambda n: 3 * n + 5j * max(n - 20, 0)))
    assert scenes[20].objects[0].velocity == pytest.approx(90, abs=3)
    assert scenes[22].objects[0].velocity == pytest.approx(90 + 150j, abs=10)
    assert {scene.objects[1].velocity for scene in scenes.values()} == {0}
    assert len(fits) == 1


def test_the_filter_follows_a_body_that_starts_and_stops():
    scenes = on_every_frame(filmed(lambda n: 4 * min(max(n - 15, 0), 10), 50))
    assert [scenes[n].objects[0].velocity for n in (15, 20, 49)] == [0, pytest.approx(120, abs=6), 0]


def test_the_belief_is_in_the_axes_of_a_moving_camera():
    frames = filmed(lambda n: 3.0 * n)
    moved = [seen_from(frame, Pose(2.0 * n, 1.0 * n, 0.01 * n)) for n, frame in enumerate(frames)]
    scene = on_every_frame(moved)[39]
    for believed, seen in zip(scene.objects, moved[39].objects, strict=True):
        assert believed.centre == pytest.approx(seen.centre, abs=0.3)
    assert scene.objects[0].velocity * scene.camera.heading == pytest.approx(90, abs=3)


def test_a_hidden_object_keeps_the_motion_that_the_tracker_gave_it():
    frames = filmed(lambda n: 3.0 * n, 22)
    disc, box = frames[21].objects
    frames[21] = replace(frames[21], objects=(replace(disc, sighting=Sighting.COASTED, vx=7.0), box))
    assert on_every_frame(frames)[21].objects[0] == frames[21].objects[0]


def test_another_camera_or_a_long_gap_gets_a_fit_of_its_own(fits):
    frames, estimator, model = filmed(lambda n: 3.0 * n), StateEstimator(PREDICTOR.network), PhysicsModel()
    other = [replace(frame, source="other") for frame in frames]
    for stream, n, count in ((frames, 9, 1), (frames, 12, 1), (other, 13, 2), (other, 30, 3)):
        estimator(model, stream[n], stream[n - 9 : n + 1])
        assert len(fits) == count
