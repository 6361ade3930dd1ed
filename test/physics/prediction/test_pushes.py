"""Tests imagined pushes: where things stop, how they turn, and what is refused."""

import cmath
import math
from dataclasses import replace

import numpy as np
import pytest
from helpers.pictures import TEE, blob, shape
from helpers.predictions import predictor_with, roll_out

from vividnet_ros import Force, Impulse, Instance, Push, Status, VividNetError
from vividnet_ros.scene.motion.actions import MAX_PUSHES, Actions
from vividnet_ros.scene.planar import geometry

BOX, WALL = shape("square", width=60), shape("square", 100, 0, 20, 400, static=1)
# The finger meets the box after 10 px, and moves it by 100.
STRAIGHT = Push((-50, 0), (60, 0), 100, 10)


def pushed(items, *actions, seconds=3.0, candidates=((),), **rest):
    return roll_out(items, seconds, actions=Actions(len(candidates)).including(actions, candidates), **rest)


def ends(items, *actions, **rest):
    """Returns each item's last x, y and angle."""
    return pushed(items, *actions, **rest).states[0, -1, :, :3]


@pytest.mark.parametrize(("unit", "scale"), [("px", 1), ("m", 1e-3)])
@pytest.mark.parametrize("speed", [5, 100, 2000])
@pytest.mark.parametrize("symbol", ["square", "circle"])
def test_by_default_a_body_stops_when_the_finger_does(unit, scale, speed, symbol):
    push = Push((-50 * scale, 0), (60 * scale, 0), speed * scale, 10 * scale)
    states = pushed([shape(symbol, width=60 * scale)], push, seconds=110 / speed + 1, unit=unit).states[0, -1, 0]
    assert states / scale == pytest.approx((100, 0, 0, 0, 0, 0), abs=0.5)


@pytest.mark.parametrize("speed", [20, 100, 1000])
def test_a_row_of_bodies_is_pushed_as_one(speed):
    row = [BOX, shape("square", 60, 0, 40, 80), shape("square", 110, 0, 40), shape("square", 300)]
    found = ends(row, replace(STRAIGHT, speed=speed), seconds=7)
    assert found[:, 0] == pytest.approx((100, 150, 190, 300), abs=1)
    assert found[:, 1:] == pytest.approx(0, abs=0.5)


def quasi_static(offset, friction, travel, half=30.0, radius=10.0):
    """Integrates the closed-form motion of a square on an ellipsoidal limit surface, pushed along +x on its left side.

    Returns its x, y and angle, and the share of the way for which the finger slid.
    """
    arm = half * (2**0.5 + math.asinh(1)) / 3  # The mean distance of a square's points from its centre.
    centre, angle, finger, steps, slid = 0j, 0.0, complex(-half - radius, offset), 4000, 0
    for _ in range(steps):
        turn = cmath.rect(1, angle)
        lever, way = np.array([-((finger - centre) / turn).imag, -half]), travel / steps / turn
        # A force f moves the centre by f, and turns the square by (lever · f) / arm².
        response = np.eye(2) + np.outer(lever, lever) / arm**2
        force = np.linalg.solve(response, (way.real, way.imag))
        if abs(force[1]) > friction * force[0]:
            force, slid = np.array([1, math.copysign(friction, force[1])]), slid + 1
            force *= way.real / (response @ force)[0]
        centre, angle, finger = centre + turn * complex(*force), angle + lever @ force / arm**2, finger + travel / steps
    return (centre.real, centre.imag, angle), slid / steps


@pytest.mark.parametrize(("offset", "friction", "sliding"), [(5, 1.0, 0), (15, 1.2, 0), (20, 0.1, 0.8), (-12, 0.0, 1)])
@pytest.mark.parametrize("stated", [{}, {"table_friction": 3000}])
def test_a_square_follows_the_limit_surface(offset, friction, sliding, stated):
    (x, y, angle), slid = quasi_static(offset, friction, 25)
    push = Push((-45, offset), (-15, offset), 20, 10)
    (found,) = ends([shape("square", width=60, friction=friction, **stated)], push)
    assert slid == pytest.approx(sliding, abs=0.01)
    assert found[:2] == pytest.approx((x, y), abs=0.4)
    assert found[2] == pytest.approx(angle, rel=0.05)


def test_a_composite_turns_as_a_blob_of_its_outline_does():
    bar, stem = shape("square", 0, -45, 120, 30, track=11), shape("square", 0, 15, 30, 90, track=12)
    corners = np.array([-60 - 60j, 60 - 60j, 60 - 30j, 15 - 30j, 15 + 60j, -15 + 60j, -15 - 30j, -60 - 30j])
    centre = -135j / 7
    tee = Instance("tee", y=centre.imag, width=120, height=120, parts=(bar, stem))
    outline = blob(corners - centre, 0, centre.imag)
    # The last push runs into the corner between bar and stem.
    pushes = [[Push(*way, 100, 10)] for way in (((-50, 40), (20, 40)), ((40, -90), (40, -30)), ((50, 5), (0, -45)))]
    whole, joined = (pushed([item], candidates=pushes).states[:, -1, 0, :3] for item in (outline, tee))
    assert joined[:, :2] == pytest.approx(whole[:, :2], abs=1)
    assert joined[:, 2] == pytest.approx(whole[:, 2] - outline.angle, abs=0.03)
    assert (abs(joined[:2, 2]) > 0.3).all()


def test_the_finger_never_ends_inside_a_concave_body_nor_throws_it():
    rng, tee = np.random.default_rng(0), blob(TEE)
    starts = 130 * np.exp(2j * np.pi * rng.random(200))
    stops = rng.uniform(-40, 40, (200, 2)) @ (1, 1j)
    pushes = [[Push((a.real, a.imag), (b.real, b.imag), 150, 8)] for a, b in zip(starts, stops, strict=True)]
    future = pushed([tee], candidates=pushes)
    assert future.states[:, -1, 0, 3:] == pytest.approx(0, abs=1e-6)
    gaps = [
        geometry.gap(future.observations(number)[-1].objects[0], shape("circle", stop.real, stop.imag, 16))
        for number, stop in enumerate(stops)
    ]
    assert min(gaps) > -0.6
    assert np.median(gaps) < 0.6


def test_pushes_follow_one_another_and_shared_ones_apply_to_every_candidate():
    down, back = Push((100, -60), (100, 10), 100, 10, time=1.5), Push((160, 0), (120, 0), 50, 20, time=1.5)
    future = pushed(
        [BOX], STRAIGHT, candidates=[[down], [], [back, replace(down, start=(70, -60), end=(70, 0), time=2.4)]]
    )
    assert future.states[:, -1, 0, :2] == pytest.approx(np.array([(100, 50), (100, 0), (70, 40)]), abs=3)
    assert np.array_equal(future.states[1], pushed([BOX], STRAIGHT).states[0])


def test_a_candidate_with_no_push_keeps_the_usual_laws():
    future = pushed([BOX], candidates=[[STRAIGHT], [Impulse(1, 36)]])
    assert future.states[:, -1, 0, 0] == pytest.approx((100, 30), abs=0.5)


def test_two_fingers_push_at_once():
    fingers = [replace(STRAIGHT, start=(-50, y), end=(60, y)) for y in (-20, 25)]
    assert ends([BOX], *fingers)[0] == pytest.approx((100, 0, 0), abs=0.5)


def test_what_moves_by_itself_goes_on_but_what_is_being_pushed_stops():
    found = ends([replace(BOX, vx=100), shape("circle", 0, 200, vx=50)], replace(STRAIGHT, start=(-40, 0)))
    assert found[:, 0] == pytest.approx((100, 150), abs=0.5)


def test_a_force_still_moves_its_body():
    assert ends([BOX, shape("circle", 0, 200, mass=1)], STRAIGHT, Force(2, 10))[:, 0] == pytest.approx(
        (100, 45), abs=0.5
    )


def test_with_stated_friction_a_body_slides_on_as_far_as_that_allows():
    (found,) = ends([BOX], STRAIGHT, predictor=predictor_with(table_friction=500, restitution=0))
    assert found[0] == pytest.approx(100 + 100**2 / (2 * 500), abs=0.5)


def test_uncertainty_grows_only_for_what_is_pushed():
    items, push = [BOX, shape("square", 0, 200)], replace(STRAIGHT, start=(-50, 10), end=(0, 10))
    states = pushed(items, push, uncertain=True).states[0, -1]
    assert states[:, :3] == pytest.approx(ends(items, push))
    assert states[1, 6] < states[0, 6] < 15


def test_the_contacts_list_the_finger_as_track_0():
    first, second = pushed([BOX, shape("square", 100)], STRAIGHT).contacts.of(0)
    assert (first.tracks, second.tracks) == ((1, 0), (1, 2))
    assert (first.stamp_ns, second.stamp_ns) == pytest.approx((0.1e9, 0.6e9), abs=0.01e9)


@pytest.mark.parametrize("start", [(0, 0), (-25, 5), (-32, 0), (28, 28)])
@pytest.mark.parametrize(
    "item", [BOX, shape("circle", width=80), shape("square", width=400)], ids=["box", "disc", "tray"]
)
@pytest.mark.parametrize("speed", [10, 1000])
def test_a_finger_that_comes_down_on_a_body_moves_nothing(item, start, speed):
    assert ends([item], Push(start, (300, 0), speed, 10), seconds=32)[0] == pytest.approx(0, abs=0.01)


def test_a_finger_pushes_a_ring_from_within_and_passes_over_a_wall():
    assert ends([shape("circle", width=100, stroke=10)], Push((0, 0), (50, 0), 100, 10))[0, 0] == pytest.approx(
        20, abs=0.5
    )
    assert ends([replace(BOX, x=200), WALL], Push((0, 0), (200, 0), 100, 10))[:, 0] == pytest.approx(
        (240, 100), abs=0.5
    )


@pytest.mark.parametrize("speed", [20, 200, 2000])
@pytest.mark.parametrize(
    "item", [BOX, replace(BOX, angle=0.1), shape("circle", width=60)], ids=["box", "askew", "disc"]
)
def test_a_body_that_is_jammed_against_a_wall_stays_there(item, speed):
    states = pushed([item, WALL], Push((-50, 0), (200, 0), speed, 10), seconds=13, step=0.02).states[0, :, 0]
    assert states[:, 0].max() < 62
    assert states[-1, 0] == pytest.approx(60, abs=2)
    assert abs(states[-1, 1]) < 15
    assert states[-1, 3:] == pytest.approx(0, abs=1e-6)


def test_a_push_of_no_length_does_nothing():
    assert not ends([BOX], Push((-40, 0), (-40, 0), 100, 10)).round(2).any()


@pytest.mark.parametrize(
    ("wrong", "words"),
    [
        ({"speed": 0}, "speed is 0"),
        ({"speed": -1}, "speed is -1"),
        ({"radius": 0}, "radius is 0"),
        ({"radius": math.nan}, "radius is nan"),
        ({"time": -1}, "time is -1"),
        ({"start": (math.inf, 0)}, "start must be finite"),
        ({"end": (0, math.nan)}, "end must be finite"),
    ],
)
def test_a_bad_push_is_refused_by_name(wrong, words):
    with pytest.raises(VividNetError, match=f"a push's {words}"):
        pushed([BOX], candidates=[[STRAIGHT], [replace(STRAIGHT, **wrong)]])


def test_too_many_pushes_are_refused():
    with pytest.raises(VividNetError, match=f"{MAX_PUSHES + 1} pushes in one candidate") as caught:
        pushed([BOX], STRAIGHT, candidates=[[], [STRAIGHT] * MAX_PUSHES])
    assert caught.value.status is Status.OVER_LIMIT
