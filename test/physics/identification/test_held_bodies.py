"""Tests that a misread outline gives a body no freedom, and that what hangs still under gravity is held."""

from dataclasses import replace

import numpy as np
import pytest
from helpers.learnt_models import episodes, properties_of
from helpers.predictions import PREDICTOR, future, predictor_with
from support.worlds import BROWN, GREEN, MIDDLE, RED, YELLOW, cushions, part, thrown, tracked

from vividnet_ros.physics.estimation.state_estimator import StateEstimator
from vividnet_ros.physics.identification.learner import learn
from vividnet_ros.physics.model.physics_model import JointType, PhysicsModel
from vividnet_ros.physics.prediction.predictor import Predictor
from vividnet_ros.scene.motion.clip import Clip
from vividnet_ros.sim.tabletop import TabletopBody, TabletopLaws

# A shelf that hangs out of the balls' reach, and a box that stands on a ledge there.
SHELF, BOX = part("square", GREEN, 120, 20, 800 + 100j), part("square", YELLOW, 50, 50, 800 + 426j)


def upright(rng):
    things = cushions(friction=0.0)
    for _ in range(3):
        thrown(rng, things, [part("circle", RED, 46)], 250, friction=0.0)
    ledge = part("square", BROWN, 570, 18, 900 + 460j)
    return [*things, *(TabletopBody((item,), static=True) for item in (SHELF, ledge, BOX))], TabletopLaws(gravity=400j)


def misread(frames, rng, share, run, turn):
    """Shifts a side wall along its length, or turns it, in this share of the frames, for `run` frames at a time."""
    wrong = np.convolve(rng.random(len(frames)) < share / run, np.ones(run), "same") > 0
    for index in np.flatnonzero(wrong):
        items = list(frames[index].objects)
        amount = rng.uniform(0.5, 1)
        items[2] = items[2].moved(items[2].centre + 9j * amount * (not turn), 0.15 * amount * turn)
        frames[index] = replace(frames[index], objects=tuple(items))
    return frames


@pytest.mark.parametrize(("share", "run", "turn"), [(0.03, 1, False), (0.12, 3, False), (0.08, 1, True)])
def test_a_wall_whose_outline_jitters_stays_fixed(share, run, turn):
    rng = np.random.default_rng(0)
    watched = [misread(frames, rng, share, run, turn) for frames in episodes(upright, 8)]
    model = learn(PhysicsModel(), list(map(Clip.of, watched)), PREDICTOR.network)[0]
    assert {joint.hold for joint in model.joints} == {JointType.STATIC}
    start = watched[0][0].objects
    end = future(start, 15, 15, Predictor(model, PREDICTOR.network))[-1].objects
    assert [item.centre for item in end[:4]] == [item.centre for item in start[:4]]
    assert all(0 < item.x < 640 and 0 < item.y < 480 for item in end[4:7])


def test_what_hung_still_is_held_and_what_stood_on_something_is_not():
    model = learn(PhysicsModel(), list(map(Clip.of, episodes(upright, 8))), PREDICTOR.network)[0]
    assert [properties_of(model, words)["freedom"].value for words in ("green", "yellow")] == [0, 3]
    shelf, box = future([SHELF, BOX], predictor=Predictor(model, PREDICTOR.network))[-1].objects
    assert (shelf.centre, box.y - BOX.y) == (SHELF.centre, pytest.approx(200, abs=2))


def test_a_gross_misreading_in_each_clip_does_not_hide_a_pin():
    def windmill(rng):
        bar = part("square", GREEN, 220, 24, MIDDLE, rng.uniform(0, 3))
        things = [*cushions(), TabletopBody((bar,), pivot=MIDDLE)]
        for _ in range(3):
            thrown(rng, things, [part("circle", RED, 50)], 250)
        return things, TabletopLaws(drag=0.3)

    watched = episodes(windmill, 8, 90)
    for frames in watched:
        items = list(frames[40].objects)
        items[4] = items[4].moved(items[4].centre + 60)
        frames[40] = replace(frames[40], objects=tuple(items))
    model = learn(PhysicsModel(), list(map(Clip.of, watched)), PREDICTOR.network)[0]
    assert properties_of(model, "green")["pinned"].value == 1


@pytest.mark.parametrize("falls", [False, True])
def test_what_has_hung_still_since_it_appeared_is_held(falls):
    late = [[SHELF.moved(SHELF.centre + falls * 200j * (frame / 30) ** 2)] for frame in range(-2, 3)]
    frames = tracked(np.random.default_rng(0), [[BOX, *items] for items in [[]] * 5 + late], 1)
    model = predictor_with(gravity_y=400).model
    assert (101 in StateEstimator(PREDICTOR.network)(model, frames[-1], frames).held) is not falls
