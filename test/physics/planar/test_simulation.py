"""Tests the planar simulator against textbook results, conservation laws and pymunk."""

import cmath
import math
from dataclasses import replace

import numpy as np
import pytest
from helpers.pictures import ELL, HOUSE, TEE, blob, placed, primitives, shape
from helpers.predictions import four_walls, future, momentum_and_energy, predictor_with, roll_out
from hypothesis import given, settings
from hypothesis import strategies as st

from vividnet_ros import Instance, Observation, Pose, VividNetError
from vividnet_ros.physics.planar.networks.interaction_network import SCRATCH_SHAPE, InteractionNetwork, impulse_of
from vividnet_ros.physics.planar.networks.train import compliances
from vividnet_ros.physics.planar.outlines import plate_of
from vividnet_ros.physics.prediction.predictor import Predictor
from vividnet_ros.scene.motion.actions import Drive, Force
from vividnet_ros.scene.planar import geometry
from vividnet_ros.sim.impacts import impacts
from vividnet_ros.sim.tabletop import Tabletop, TabletopBody, TabletopLaws


def test_the_relation_model_matches_impacts_that_it_was_not_trained_on():
    seen = impacts(np.random.default_rng(99), 500)
    weights, scratch = InteractionNetwork().weights.view(np.recarray)[0], np.zeros(SCRATCH_SHAPE, np.float32)
    contacts = zip(*compliances(seen), seen.velocity, seen.restitution, seen.friction, strict=True)
    effects = np.array([impulse_of(weights, *contact, scratch) for contact in contacts])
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
    rng = np.random.default_rng(0)
    for name in network.weights.dtype.names:
        network.weights[name].flat = rng.permutation(network.weights[name].ravel())
    assert future(balls)[-1].objects[1].vx == pytest.approx(90, abs=1)
    assert abs(future(balls, predictor=Predictor(network=network))[-1].objects[1].vx - 90) > 8


@settings(max_examples=30)
@given(primitives(), primitives(), st.floats(-3, 3), st.floats(100, 3000))
def test_any_two_bodies_keep_momentum_gain_no_energy_and_never_cross(a, b, heading, speed):
    way = cmath.rect(1, heading)
    items = [
        a.moved(-way * (geometry.bounding_radius(a) + geometry.bounding_radius(b) + 5)).moving(speed * way, 0),
        b.moved(0),
    ]
    steps = future(items, 200 / speed, 10 / speed)
    before, after = momentum_and_energy(Observation(tuple(items))), momentum_and_energy(steps[-1])
    assert after[0] == pytest.approx(before[0], rel=1e-6)
    assert after[1] <= before[1] * (1 + 1e-6)
    assert min(geometry.gap(*step.objects) for step in steps) > -1
    assert abs(steps[-1].objects[1].velocity) > 0


def test_the_result_does_not_depend_on_rotation_unit_or_output_step():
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


@pytest.mark.parametrize("hollow", ["square", "circle", "triangle"])
@pytest.mark.parametrize("inner", ["circle", "square"])
def test_a_fast_body_stays_in_a_hollow(hollow, inner):
    items = [shape(hollow, width=300, stroke=3, static=1), shape(inner, width=20, vx=2000, vy=1300)]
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


def jumble(rng, count, speed=150, size=36):
    """Bodies of every shape on a grid inside the pen."""
    cells = rng.permutation([complex(x, y) for x in range(-150, 151, 60) for y in range(-100, 101, 65)])[:count]
    forms = [shape("circle", width=size), shape("square", width=size, height=0.7 * size), shape("triangle", width=size)]
    forms += [blob(ELL * size / 95), shape("circle", width=size, height=0.6 * size)]
    return [
        forms[index % len(forms)]
        .moved(cell, rng.uniform(0, 7))
        .moving(complex(*rng.normal(0, speed, 2)), rng.normal(0, 2))
        for index, cell in enumerate(cells.tolist())
    ]


def deepest_overlap(scene):
    items = scene.objects
    pairs = [(a, b) for i, a in enumerate(items) for b in items[:i] if not a.attributes.get("static")]
    return -min(
        geometry.gap(a, b)
        for a, b in pairs
        if abs(a.centre - b.centre) < geometry.bounding_radius(a) + geometry.bounding_radius(b)
    )


@pytest.mark.parametrize("seed", range(4))
def test_an_impact_of_spinning_polygons_agrees_with_pymunk(seed):
    rng = np.random.default_rng(seed)
    items = [
        shape("square", 0, 0, 70, 40, rng.uniform(0, 7)).moving(200, rng.normal(0, 2)),
        shape("triangle", 110, rng.uniform(-20, 20), 60, 50, rng.uniform(0, 7)).moving(-30, rng.normal(0, 2)),
    ]
    table = Tabletop([TabletopBody((item,), restitution=0.8, friction=0.2) for item in items], TabletopLaws())
    for _ in range(10_000):
        table.space.step(1e-4)
    for ours, theirs in zip(future(items)[-1].objects, table.truth(), strict=True):
        assert (ours.centre, 20 * ours.angle) == pytest.approx((theirs.centre, 20 * theirs.angle), abs=1.5)


@pytest.mark.parametrize(("seed", "count", "speed"), [(0, 6, 1500), (1, 20, 200)])
def test_mixed_bodies_stay_inside_the_walls_and_do_not_overlap(seed, count, speed):
    steps = future(four_walls() + jumble(np.random.default_rng(seed), count, speed), 1.5, 0.25)
    assert all(abs(item.x) < 192 and abs(item.y) < 142 for item in steps[-1].objects[4:])
    assert max(map(deepest_overlap, steps)) < 3


def test_under_gravity_mixed_bodies_settle_and_stay_at_rest():
    heavy = predictor_with(gravity_y=600, restitution=0.3, friction=0.6, spin_friction=3)
    settled, later = future(four_walls() + jumble(np.random.default_rng(2), 7), 10, 5, heavy)
    assert [item.centre for item in later.objects] == pytest.approx([item.centre for item in settled.objects], abs=0.5)
    assert all(80 < item.y < 142 and abs(item.velocity) < 0.5 for item in later.objects[4:])
    assert deepest_overlap(later) < 0.5


def test_a_stack_stands():
    boxes = [shape("square", 3 * level, 122 - 40 * level, 60, 40) for level in range(4)]
    after = future(four_walls() + boxes, 10, 10, predictor_with(gravity_y=600, friction=0.5))[-1].objects[4:]
    assert [item.centre for item in after] == pytest.approx([item.centre for item in boxes], abs=1)


@pytest.mark.parametrize(("slope", "slides"), [(0.25, False), (0.4, True)])
def test_a_box_slides_only_down_a_slope_that_beats_its_friction(slope, slides):
    items = placed([shape("square", 0, 30, 2000, 20, static=1), shape("square", width=60, height=40)], 0, 0, slope)
    box = future(items, predictor=predictor_with(gravity_y=500, friction=0.3))[-1].objects[1]
    assert abs(box.centre) == pytest.approx(slides * 250 * (math.sin(slope) - 0.3 * math.cos(slope)), abs=0.5)


@pytest.mark.parametrize("gravity", [0, 300])
def test_perfect_bounces_gain_no_energy(gravity):
    items = four_walls() + jumble(np.random.default_rng(3), 3)
    steps = future(items, 15, 1, predictor_with(gravity_y=gravity, restitution=1, friction=0))
    rest = momentum_and_energy(Observation(tuple(item.moved(142j).moving(0, 0) for item in items)), gravity)[1]
    energies = (
        np.array([momentum_and_energy(scene, gravity)[1] for scene in (Observation(tuple(items)), *steps)]) - rest
    )
    assert energies.max() < 1.005 * energies[0]
    assert energies[-1] > 0.8 * energies[0]


@pytest.mark.parametrize("seed", range(6))
def test_no_graze_or_flat_hit_of_spinning_bodies_adds_energy(seed):
    items = four_walls() + jumble(np.random.default_rng(seed), 6)
    states = roll_out(items, 40, 0.01, predictor_with(gravity_y=400, restitution=1, friction=0)).states[0, :, 4:]
    areas, gyrations = np.array([(plate.area, plate.gyration) for plate in map(plate_of, items[4:])]).T
    _, y, _, vx, vy, spin = np.moveaxis(states, -1, 0)
    energies = ((vx**2 + vy**2 + gyrations * spin**2) / 2 + 400 * (142 - y)) @ areas
    assert np.diff(energies).max() < 0.01 * energies[0]


@pytest.mark.parametrize(
    ("law", "reached"),
    [
        ({"drag": 1.5}, 200 / 1.5 * (1 - math.exp(-3))),
        ({"air_drag": 0.01}, 100 * math.log(5)),
        ({"table_friction": 160}, 125),
        ({"table_friction": 160, "gravity_x": 40}, 200**2 / 240),
    ],
)
def test_resistance_follows_the_textbook(law, reached):
    (puck,) = future([shape("circle", vx=200)], 2, 2, predictor_with(**law))[-1].objects
    assert puck.centre == pytest.approx(reached, abs=0.25)


def test_what_a_driven_body_wedges_against_a_wall_stays_finite_and_calm():
    items = [shape("square", -100), shape("circle", 0, 1, restitution=1), shape("square", 60, 0, 20, 400, static=1)]
    steps = future(items, 1.5, 0.05, drives=[Drive(1, ((1.0, Pose(5, 0, 0)),))])
    assert all(step.objects[1].x < 50 for step in steps)
    assert max(abs(step.objects[1].velocity) for step in steps) < 1e4


def test_a_slow_push_moves_a_body_as_far_as_the_pusher_goes():
    items, rough = (
        [shape("square", -41, 0, 40, 60), shape("square")],
        predictor_with(table_friction=3000, restitution=0.1),
    )
    trajectory = roll_out(items, 3, 3, rough, drives=[Drive(1, ((2.0, Pose(59, 0, 0)),))])
    assert trajectory.states[0, -1, 1, :3] == pytest.approx((99, 0, 0), abs=0.6)


def test_a_pendulum_keeps_its_period_its_pivot_and_its_swing():
    bob = shape(
        "circle",
        100 * math.sin(0.2),
        100 * math.cos(0.2),
        20,
        pinned=1,
        pivot_x=-100 * math.sin(0.2),
        pivot_y=-100 * math.cos(0.2),
    )
    period = math.tau * math.sqrt(100.5 / 900) * (1 + 0.2**2 / 16)
    steps = future([bob], 5 * period, period / 2, predictor_with(gravity_y=900))
    assert [step.objects[0].x for step in steps] == pytest.approx([-bob.x, bob.x] * 5, abs=0.2)
    assert [abs(step.objects[0].centre) for step in steps] == pytest.approx([100] * 10, abs=0.02)


@pytest.mark.parametrize("pivot", [0, -50])
def test_a_ball_turns_a_pinned_bar_and_keeps_angular_momentum(pivot):
    bar = shape("square", width=120, height=10, mass=3, pinned=1, pivot_x=pivot, friction=0, restitution=1)
    bar, ball = future([bar, shape("circle", 45, -45, 20, vy=100, mass=1, restitution=1)], 0.4, 0.4)[-1].objects
    inertia, lever = 3 * ((120**2 + 10**2) / 12 + pivot**2), 45 - pivot
    assert bar.spin == pytest.approx(2 * 100 * lever / (inertia + lever**2), rel=0.01)
    assert inertia * bar.spin + lever * ball.vy == pytest.approx(lever * 100, rel=1e-3)
    assert bar.centre + pivot * cmath.rect(1, bar.angle) == pytest.approx(pivot, abs=0.02)


def test_a_slider_keeps_to_its_rail():
    block = shape("square", sliding=1, slide_angle=0.5)
    block, _ = future([block, shape("circle", -80, 12, vx=200)])[-1].objects
    assert (cmath.phase(block.centre), block.angle) == pytest.approx((0.5, 0), abs=1e-4)
    assert abs(block.centre) > 40


def test_hinged_bodies_stay_joined_and_keep_their_momentum_and_energy():
    bars = [
        shape("square", -50, 0, 96, 12, track=1, friction=0),
        shape("square", 50, 0, 96, 12, pinned=1, pivot_x=-50, holder=1),
    ]
    items = [*bars, shape("circle", 80, -60, 20, vy=150, restitution=1, friction=0)]
    after = future(items, 2, 2, predictor_with(restitution=1))[-1]
    first, second, _ = after.objects
    assert first.centre + cmath.rect(50, first.angle) == pytest.approx(
        second.centre - cmath.rect(50, second.angle), abs=0.05
    )
    assert abs(first.angle - second.angle) > 0.5
    (momentum, energy), before = momentum_and_energy(after), momentum_and_energy(Observation(tuple(items)))
    assert (momentum, energy) == (pytest.approx(before[0], rel=1e-6), pytest.approx(before[1], rel=0.02))


def test_a_pinned_part_swings_on_its_composite():
    frame, leaf = shape("square", width=60, track=11), shape("square", 70, 0, 76, 10, track=12, pinned=1, pivot_x=-38)
    gate = Instance("gate", parts=(frame, leaf), x=39, width=138, height=60, attributes={"static": 1})
    trajectory = roll_out([gate], forces=[Force(12, torque=500)])
    frame_after, leaf_after = trajectory.observations()[-1].objects[0].parts
    assert (trajectory.parts, frame_after.centre) == ((12,), 0)
    assert leaf_after.centre == pytest.approx(32 + cmath.rect(38, leaf_after.angle), abs=0.02)
    assert leaf_after.angle == pytest.approx(250 / (0.76 * (76**2 / 3 + 100 / 12)), rel=0.01)


def test_what_is_not_solid_is_passed_through():
    _, ball = future([shape("square", solid=0), shape("circle", -80, vx=200)])[-1].objects
    assert ball.centre == pytest.approx(120)


@pytest.mark.parametrize(
    ("items", "rest", "cause"),
    [
        ([shape("circle", pinned=1, holder=7)], {}, "#7"),
        ([shape("circle", pinned=1, holder=1)], {}, "its own holder"),
        ([shape("circle", drag=-1)], {}, "drag of circle is -1"),
        ([shape("circle", vx=math.nan)], {}, "vx of circle is nan"),
        ([shape("circle")], {"forces": [Force(9)]}, "#9"),
        ([shape("circle")], {"forces": [Force(1, math.inf)]}, "finite"),
        ([shape("circle")], {"seconds": 121}, "limit"),
        ([shape("circle")], {"step": 1e-6}, "limit"),
        ([shape("circle")], {"drives": [Drive(1, ((0.0, Pose()),))]}, "waypoints"),
        ([shape("circle")], {"drives": [Drive(1, ((1e-320, Pose(1)),))]}, "waypoints"),
    ],
)
def test_refusals_name_their_cause(items, rest, cause):
    with pytest.raises(VividNetError, match=cause):
        future(items, **rest)
