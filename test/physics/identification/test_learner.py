"""Tests the learning of a simulated world's laws from noisy tracks."""

import cmath
import math
from dataclasses import replace

import numpy as np
import pytest
from helpers.learnt_models import episodes, learn_world, learnt, prediction_error, properties_of
from helpers.predictions import PREDICTOR
from hypothesis import given
from hypothesis import strategies as st
from support.worlds import BLUE, GREEN, RED, WORLDS, cushions, part, thrown

from vividnet_ros.physics.estimation.state_estimator import StateEstimator
from vividnet_ros.physics.identification import free_flight
from vividnet_ros.physics.identification.joint_fitting import fit_joint
from vividnet_ros.physics.identification.learner import learn
from vividnet_ros.physics.model import model_codec
from vividnet_ros.physics.model.physics_model import JointType, PhysicsModel
from vividnet_ros.physics.planar.world import Trait
from vividnet_ros.scene.motion.clip import Clip
from vividnet_ros.sim.tabletop import TabletopBody, TabletopLaws


def worlds(names):
    quick = ("pucks", "tilted", "charges")
    return [name if name in quick else pytest.param(name, marks=pytest.mark.slow) for name in names]


@pytest.mark.parametrize("name", worlds(WORLDS))
def test_learning_cuts_the_prediction_error_to_a_tenth(name):
    assert prediction_error(learnt(name), WORLDS[name]) < 0.1 * prediction_error(PhysicsModel(), WORLDS[name])


@pytest.mark.parametrize("name", worlds(["charges", "bowl", "flail"]))
def test_a_model_is_stored_whole(name):
    text = model_codec.to_json(model := learnt(name))
    back = model_codec.from_json(text, "here")
    assert model_codec.to_json(back) == text
    assert (back.kinds, back.joints, back.pulls) == (model.kinds, model.joints, model.pulls)


def test_masses_restitution_and_dry_friction_are_found():
    red, blue, wall = (properties_of(learnt("pucks"), words) for words in ("red circle", "blue circle", "square"))
    sizes = {kind.look.colour: kind.look.size for kind in learnt("pucks").kinds}
    assert blue["mass"].value / red["mass"].value == pytest.approx(3 * (sizes[BLUE] / sizes[RED]) ** 2, rel=0.08)
    assert (red["table_friction"].value, blue["table_friction"].value) == pytest.approx((55, 55), rel=0.03)
    assert math.sqrt(red["restitution"].value * wall["restitution"].value) == pytest.approx(0.63**0.5, abs=0.02)
    assert (red["drag"].value, red["freedom"].value, wall["freedom"].value) == (0, 3, 0)
    assert (wall["static"].basis, red["elastic"].value) == ("learnt", 0)
    assert "stayed put" in wall["static"].evidence
    assert not any(
        (learnt("pucks").pulls, learnt("pucks").slope, properties_of(learnt("pucks"), "world")["gravity_y"].value)
    )


def test_one_kind_that_seems_to_speed_up_does_not_veto_a_resistance():
    def flight(row, speed, drag, friction):
        times = np.arange(20) / 30
        places = (speed + friction / drag) * (1 - np.exp(-drag * times)) / drag - friction / drag * times
        return free_flight._flight(0, row, times, places + 0j, np.full(20, 10.0), [])

    seen = [flight(1, speed, 0.4, 70) for speed in range(100, 700, 20)] + [flight(2, 20, -3, 30)]
    found = free_flight.Regression(learnt("pucks"), seen).select().strengths
    assert (found[Trait.DRAG][0], found[Trait.TABLE_FRICTION][0]) == pytest.approx((0.4, 70), rel=0.03)
    assert found[Trait.DRAG][1] == 0


def test_a_pull_has_no_strength_at_distances_that_were_never_seen():
    times, other = np.arange(20) / 30, [(1, np.full(20, -150 + 0j))]
    seen = [
        free_flight._flight(1, 1, times, speed * times - 20 * times**2 + 0j, np.full(20, 10.0), other)
        for speed in range(10, 200, 10)
    ]
    (kind, *_) = learnt("pucks").kinds
    model = replace(learnt("pucks"), kinds=(replace(kind, look=replace(kind.look, width=36, height=36)),))
    curve = free_flight.Regression(model, seen).solve([Trait.DRAG, (1, 1)]).strengths[1, 1].reshape(2, -1)
    # At 150 to 262 pixels, 36 / distance lies between the knots at 0.08 and 0.28.
    assert np.flatnonzero(curve).tolist() == [1, 2, 3]


def test_gravity_is_found_in_any_direction():
    world = properties_of(learnt("tilted"), "world")
    assert (world["gravity_x"].value, world["gravity_y"].value) == pytest.approx((-130, 210), abs=1)


def test_forces_at_a_distance_depend_on_the_kinds():
    model = learnt("charges")
    ids = {kind.look.colour: kind.id for kind in model.kinds}
    assert {frozenset(pull.kinds) for pull in model.pulls} == {frozenset({ids[RED]}), frozenset({ids[RED], ids[BLUE]})}
    assert "attracts" in properties_of(model, "blue circle")["attraction"].evidence
    assert "attraction" not in properties_of(model, "yellow circle")


@pytest.mark.slow
def test_a_pin_and_a_rail_are_found():
    pin, rail = (
        next(j for j in learnt("door").joints if j.hold is joint_type)
        for joint_type in (JointType.PINNED, JointType.SLIDING)
    )
    assert pin.anchor == pytest.approx(250 + 200j, abs=1)
    assert abs(rail.axis.imag) == pytest.approx(1, abs=1e-3)
    assert properties_of(learnt("door"), "green square")["freedom"].value == 1


@pytest.mark.slow
def test_joints_between_moving_bodies_are_found():
    assert sorted(joint.hold for joint in learnt("flail").joints if joint.holder) == [
        JointType.PINNED,
        JointType.STATIC,
    ]


def test_what_things_pass_through_is_not_solid():
    def marked(rng):
        things = cushions()
        for _ in range(3):
            thrown(rng, things, [part("circle", RED, 44)], 220)
        return [
            *things,
            TabletopBody((part("square", GREEN, 160, 140, 320 + 240j),), static=True, solid=False),
        ], TabletopLaws()

    model = learn_world(marked, 6)[0]
    assert (properties_of(model, "green square")["solid"].value, properties_of(model, "red circle")["solid"].value) == (
        0,
        1,
    )
    assert prediction_error(model, marked) < 1


def test_a_body_whose_size_varies_is_elastic():
    def swollen(frame):
        scale = 1 + 0.12 * math.sin(frame.sequence / 4)
        objects = (item.moved(item.centre, scale=scale) if item.colour == GREEN else item for item in frame.objects)
        return replace(frame, objects=tuple(objects))

    clips = [Clip.of(list(map(swollen, frames))) for frames in episodes(WORLDS["tilted"], 4)]
    model = learn(PhysicsModel(), clips, PREDICTOR.network)[0]
    assert (
        properties_of(model, "green circle")["elastic"].value,
        properties_of(model, "red circle")["elastic"].value,
    ) == (1, 0)


def test_unexplained_pushes_do_not_corrupt_the_model():
    rng = np.random.default_rng(1)

    def push(table, frame):
        if frame % 20 < 4:
            table.bodies[4 + frame // 20].velocity += tuple(rng.normal(0, 60, 2))

    model = learn_world(WORLDS["pucks"], meddle=push)[0]
    assert properties_of(model, "red circle")["table_friction"].value == pytest.approx(55, rel=0.05)
    assert not any((model.pulls, model.slope))
    assert prediction_error(model, WORLDS["pucks"]) < 2 * prediction_error(learnt("pucks"), WORLDS["pucks"]) + 0.5


def test_a_model_is_kept_until_another_predicts_better():
    same, study = learn_world(WORLDS["tilted"], model=learnt("tilted"))
    assert (same, study.adopted, study.revision) == (learnt("tilted"), False, 1)
    level, study = learn_world(lambda rng: (WORLDS["tilted"](rng)[0], TabletopLaws(drag=0.5)), model=learnt("tilted"))
    assert (study.adopted, study.revision) == (True, 2)
    assert study.new_error < 0.1 * study.old_error
    assert [kind.id for kind in level.kinds] == [kind.id for kind in learnt("tilted").kinds]
    assert properties_of(level, "world")["gravity_y"].value == 0
    assert properties_of(level, "red circle")["drag"].value == pytest.approx(0.5, rel=0.03)


@pytest.mark.parametrize(("count", "frames"), [(0, 0), (1, 8)])
def test_too_little_motion_changes_nothing(count, frames):
    model, study = learn_world(WORLDS["pucks"], count, frames=frames)
    assert (model.revision, study.adopted) == (0, False)
    assert "too little" in study.message


def test_the_start_is_fitted_through_the_model():
    estimator, errors = StateEstimator(PREDICTOR.network), []
    for frames, truths in zip(*(episodes(WORLDS["tilted"], 4, 10, seed=5, noise=n) for n in (0.05, 0)), strict=True):
        found = estimator(learnt("tilted"), frames[-1], frames).scene
        errors += [abs(a.velocity - b.velocity) for a, b in zip(found.objects[4:], truths[-1].objects[4:], strict=True)]
    # The tracker's own velocities are off by 2.5.
    assert np.median(errors) < 0.6


@given(
    st.sampled_from([None, *JointType]), st.integers(0, 10**6), st.complex_numbers(max_magnitude=60), st.floats(-7, 7),
    st.sampled_from([1e-3, 1.0]),
)  # fmt: skip
def test_degrees_of_freedom_are_counted_through_noise(joint_type, seed, arm, heading, unit):
    rng, along, anchor = np.random.default_rng(seed), np.linspace(0, 1, 40), 200 - 70j
    angles = heading + 1.5 * along * (joint_type in (None, JointType.PINNED))
    drift = cmath.rect(80, heading) * along * (joint_type in (None, JointType.SLIDING)) + 40j * np.sin(9 * along) * (
        joint_type is None
    )
    places = anchor - arm * np.exp(1j * angles) + drift + rng.normal(0, 0.1, (40, 2)) @ (1, 1j)
    found = fit_joint(unit * places, angles + rng.normal(0, 0.003, 40), unit * 50, unit * 0.75)
    assert (found and found.hold) is joint_type
    if joint_type is JointType.PINNED:
        assert found.anchor / unit == pytest.approx(anchor, abs=1)


def test_a_track_that_appears_only_in_the_held_out_end_of_the_one_clip_does_no_harm():
    (frames,) = episodes(WORLDS["pucks"], 1, 90)
    late = next(item.track for item in frames[0].objects if item.symbol == "circle")
    frames[:70] = [replace(f, objects=tuple(item for item in f.objects if item.track != late)) for f in frames[:70]]
    assert learn(learnt("pucks"), [Clip.of(frames)], PREDICTOR.network)[1].frames == 90
