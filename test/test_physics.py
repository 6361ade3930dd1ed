import cmath
import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from props import HOUSE, TEE, blob, placed, primitives, shape

from vividnet_ros import Instance, Observation, Pose, VividNetError
from vividnet_ros.physics.bodies import Bodies
from vividnet_ros.physics.listing import listing
from vividnet_ros.physics.network import InteractionNetwork, Relations
from vividnet_ros.physics.predictor import Predictor
from vividnet_ros.scene import geometry
from vividnet_ros.scene.trajectory import Drive, Force
from vividnet_ros.sim.impacts import impacts

PREDICTOR = Predictor()


def future(items, seconds=1.0, step=0.1, predictor=PREDICTOR, unit="px", **rest):
    scene = Observation(tuple(replace(item, track=i + 1) for i, item in enumerate(items)), unit=unit)
    return predictor.roll_out(scene, listing(seconds, step), **rest).observations()


def momentum_and_energy(scene):
    bodies = Bodies(scene)
    moving = bodies.inverse_mass > 0
    mass, inertia = 1 / bodies.inverse_mass[moving], 1 / bodies.inverse_inertia[moving]
    velocity, spin = bodies.velocity[moving], bodies.spin[moving]
    return mass @ velocity, (mass @ np.abs(velocity) ** 2 + inertia @ spin**2) / 2


def test_the_relation_model_matches_impacts_that_it_was_not_trained_on():
    seen = impacts(np.random.default_rng(99), 500)
    effects = InteractionNetwork().effects(Relations(*(getattr(seen, name) for name in Relations._fields)))
    assert np.median(np.abs(effects - seen.impulse) / np.abs(effects)) < 0.005


@pytest.mark.parametrize("restitution", [0.0, 0.5, 1.0])
@pytest.mark.parametrize("mass", [0.1, 1, 30])
def test_a_head_on_impact_follows_the_textbook(restitution, mass):
    balls = [
        shape("circle", 0, vx=100, mass=1, restitution=restitution),
        shape("circle", 60, mass=mass, restitution=restitution),
    ]
    a, b = future(balls)[-1].objects
    struck = 100 * (1 + restitution) / (1 + mass)
    assert (a.velocity, b.velocity) == pytest.approx((100 - mass * struck, struck), abs=1)
    assert b.x == pytest.approx(60 + 0.8 * struck, abs=1)


def test_scrambling_the_relation_model_ruins_a_collision():
    network, balls = InteractionNetwork(), [shape("circle", 0, vx=100), shape("circle", 60)]
    torch.manual_seed(0)
    for weights in network.relation_model.parameters():
        weights.data = weights.data.flatten()[torch.randperm(weights.numel())].reshape(weights.shape)
    assert future(balls)[-1].objects[1].vx == pytest.approx(90, abs=1)
    assert abs(future(balls, predictor=Predictor(network))[-1].objects[1].vx - 90) > 8


@settings(max_examples=30)
@given(primitives(), primitives(), st.floats(-3, 3), st.floats(100, 3000))
def test_any_two_bodies_keep_momentum_gain_no_energy_and_never_cross(a, b, heading, speed):
    way = cmath.rect(1, heading)
    items = [a.moved(-way * (geometry.reach(a) + geometry.reach(b) + 5)).moving(speed * way, 0), b.moved(0)]
    steps = future(items, 200 / speed, 10 / speed)
    before, after = momentum_and_energy(Observation(tuple(items))), momentum_and_energy(steps[-1])
    assert after[0] == pytest.approx(before[0], rel=1e-6)
    assert after[1] <= before[1] * (1 + 1e-6)
    assert min(geometry.gap(*step.objects) for step in steps) > -1
    assert abs(steps[-1].objects[1].velocity) > 0


def test_the_result_is_the_same_turned_in_metres_and_at_any_listing():
    items = [shape("circle", 0, 14, vx=150), shape("square", 90, 0, 30, 70, 0.3)]
    plain = future(items)[-1].objects
    turned = [item.moving(item.velocity * 0.001j, 0) for item in placed(items, 0, 0, math.pi / 2, 0.001)]
    assert [item.centre / 0.001j for item in future(turned, unit="m")[-1].objects] == pytest.approx(
        [item.centre for item in plain], abs=0.05
    )
    assert future(items, step=0.003)[-1].objects == plain
    assert abs(plain[1].spin) > 0.1


def test_flat_faces_meet_without_spin():
    a, b = future([shape("square", 0, vx=100), shape("square", 70)])[-1].objects
    assert (a.velocity, b.velocity, a.spin, b.spin) == pytest.approx((10, 90, 0, 0), abs=0.5)


@pytest.mark.parametrize("pen", ["square", "circle", "triangle"])
@pytest.mark.parametrize("pet", ["circle", "square"])
def test_a_fast_body_stays_in_a_hollow(pen, pet):
    items = [shape(pen, width=300, stroke=3, static=1), shape(pet, width=20, vx=2000, vy=1300)]
    steps = future(items, 2, 0.05)
    assert all(geometry.outer_distance(items[0], np.array([step.objects[1].centre])) < -10 for step in steps)
    assert steps[-1].objects[0].centre == 0


@pytest.mark.parametrize("item", [shape("square", angle=0.5), shape("circle"), blob(TEE, angle=2.9)])
def test_under_a_steady_force_a_body_settles_on_a_floor(item):
    items = [replace(item, attributes={"mass": 1, "restitution": 0.2}), shape("square", 0, 120, 4000, 20, static=1)]
    body, floor = future(items, 6, 1, forces=[Force(1, fy=600)])[-1].objects
    assert abs(body.velocity) < 2
    assert -0.5 < geometry.gap(body, floor) < 0.2


def test_force_and_torque_follow_newton():
    (body,) = future([shape("square", width=60, mass=2)], forces=[Force(1, fx=100, torque=1200)])[-1].objects
    assert (body.x, body.vx, body.angle, body.spin) == pytest.approx((25, 50, 0.5, 1))


def test_a_taught_object_moves_as_one_body():
    house = Instance("house", parts=HOUSE, width=130, height=100)
    after, _ = future([house, shape("circle", -120, 0, vx=300)])[-1].objects
    assert after.vx > 20
    assert [abs(part.centre - after.centre) for part in after.parts] == pytest.approx(
        [abs(part.centre) for part in HOUSE]
    )


def test_a_driven_body_keeps_to_its_path_and_pushes():
    drive = Drive(1, ((0.5, Pose(50, 0, 0)), (0.8, Pose(50, -30, 1))))
    pusher, puck = future([shape("circle"), shape("circle", 60, mass=500)], drives=[drive])[-1].objects
    assert (pusher.centre, pusher.angle, pusher.velocity) == pytest.approx((50 - 30j, 1, 0), abs=1e-6)
    assert puck.vx == pytest.approx(180, abs=2)


def test_things_that_lie_on_each_other_do_not_fly_apart():
    cover, disc = future([shape("square", width=100), shape("circle", 40, vx=-10)])[-1].objects
    assert (cover.centre, disc.centre) == pytest.approx((0, 30))


@pytest.mark.parametrize(
    ("items", "rest", "cause"),
    [
        ([shape("circle", vx=math.nan)], {}, "vx of circle is nan"),
        ([shape("circle")], {"forces": [Force(9)]}, "#9"),
        ([shape("circle")], {"forces": [Force(1, math.inf)]}, "finite"),
        ([shape("circle")], {"seconds": 121}, "limit"),
        ([shape("circle")], {"step": 1e-6}, "limit"),
        ([shape("circle")], {"drives": [Drive(1, ((0.0, Pose()),))]}, "waypoints"),
    ],
)
def test_refusals_name_their_cause(items, rest, cause):
    with pytest.raises(VividNetError, match=cause):
        future(items, **rest)
