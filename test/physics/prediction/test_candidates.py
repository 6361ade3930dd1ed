"""Tests predictions with batches of candidate actions, and the contacts and uncertainty that they report."""

import math
from dataclasses import replace

import numpy as np
import pytest
from helpers.pictures import TEE, blob, shape
from helpers.predictions import four_walls, predictor_with, roll_out

from vividnet_ros import Pose, Status, VividNetError
from vividnet_ros.scene.motion.actions import EVERY_CANDIDATE, ActionKind, Actions, Drive, Force
from vividnet_ros.scene.motion.trajectory import SIGMAS_FOR_90_PERCENT
from vividnet_ros.scene.planar import geometry

SCENE = [shape("circle", -120, 5), shape("square", 0, 0, 50, 30, 0.4), blob(TEE / 2, 110, -40), *four_walls()]


def actions(count, *rows):
    """Each row is a candidate, an act, a track, a time and three values."""
    candidates, kinds, tracks, times, *values = map(np.array, zip(*rows, strict=True))
    in_space = np.zeros(len(rows)), np.full(len(rows), np.nan)
    return Actions(count, candidates, kinds, tracks, times.astype(float), np.column_stack((*values, *in_space)))


def test_each_candidate_of_a_batch_goes_as_it_would_alone():
    rows = [
        (0, ActionKind.IMPULSE, 1, 0, 400, 0, 0),
        (1, ActionKind.IMPULSE, 1, 0.2, 500, -60, 0),
        (1, ActionKind.FORCE, 3, 0, -200, 0, 900),
        (3, ActionKind.WAYPOINT, 1, 0.5, -20, 0, 0),
        (3, ActionKind.WAYPOINT, 1, 0.9, 0, 60, 1),
        (EVERY_CANDIDATE, ActionKind.FORCE, 2, 0, 0, 30, 0),
    ]
    batch = roll_out(SCENE, actions=actions(4, *rows))
    for candidate in range(4):
        alone = roll_out(SCENE, actions=actions(1, *((0, *row[1:]) for row in rows if row[0] in (candidate, -1))))
        assert batch.states[candidate] == pytest.approx(alone.states[0], abs=0.05)
        assert [c.tracks for c in batch.contacts.of(candidate)] == [c.tracks for c in alone.contacts.of(0)]
    assert len({round(x) for x in batch.states[:, -1, 1, 0]}) == 4


def test_an_impulse_acts_at_its_time():
    box = shape("square", width=60, mass=2)
    states = roll_out([box], 1, 0.25, actions=actions(1, (0, ActionKind.IMPULSE, 1, 0.4, 100, 0, 1200))).states[0, :, 0]
    assert states[:, 0] == pytest.approx((0, 5, 17.5, 30))
    assert states[-1, 5] == pytest.approx(1)


def test_a_contact_gives_its_tracks_time_and_place():
    balls = [shape("circle", vx=100, restitution=1), shape("circle", 60, restitution=1), shape("square", 130, static=1)]
    first, second = roll_out(balls, 0.6).contacts.of(0)
    assert (first.tracks, second.tracks) == ((1, 2), (2, 3))
    assert first[1:] == pytest.approx((0.2e9, 40, 0, 100), rel=1e-4, abs=1e-3)
    assert second[1:] == pytest.approx((0.5e9, 110, 0, 100), rel=5e-3, abs=1e-3)


def test_a_contact_that_lasts_is_listed_once():
    items = [shape("square", 0, 122), *four_walls()]
    assert [contact.tracks for contact in roll_out(items, 3, 3, predictor_with(gravity_y=500)).contacts.of(0)] == [
        (1, 3)
    ]


@pytest.mark.parametrize(
    "target", [shape("circle", 100, 17), blob(TEE, 130, -10, 0.4), shape("circle", 100, 9, 70, 30, 1)]
)
@pytest.mark.parametrize("margin", [0, 0.4])
def test_until_sees_every_contact(target, margin):
    items = [shape("circle", vx=300, margin=margin), target]
    trajectory = roll_out(
        items, until=lambda steps: np.array([geometry.gap(*scene.objects) <= 0 for scene in steps.observations()])
    )
    (contact,) = trajectory.contacts.of(0)
    assert trajectory.stamps_ns[-1] == pytest.approx(contact.stamp_ns, abs=5e6)
    assert -0.05 < geometry.gap(*trajectory.observations()[-1].objects) <= 0


def test_uncertainty_grows_with_time_and_jumps_at_an_impact_of_unknown_bodies():
    ball = replace(shape("circle", vx=100, drag=0), position_sigma=0.1, velocity_sigma=2.0)
    alone = roll_out([ball], uncertain=True).observations()
    radii = [SIGMAS_FOR_90_PERCENT * step.objects[0].position_sigma for step in alone]
    assert radii == sorted(radii)
    assert radii[-1] == pytest.approx(SIGMAS_FOR_90_PERCENT * 2, rel=0.4)
    struck = roll_out([ball, shape("circle", 60)], uncertain=True).observations()[-1]
    assert struck.objects[0].position_sigma > 5 * alone[-1].objects[0].position_sigma


def test_stated_properties_add_no_uncertainty_unless_the_body_is_elastic():
    def uncertainty(**more):
        items = [shape("circle", vx=100, **more), shape("square", 70, static=1)]
        told = predictor_with(restitution=1, friction=0, drag=0, margin=0)
        return roll_out(items, predictor=told, uncertain=True).states[0, -1, 0, 6]

    assert uncertainty() < 0.3
    assert uncertainty(elastic=1) > 1


def test_asking_for_uncertainty_changes_no_state():
    shots = actions(2, (0, ActionKind.IMPULSE, 1, 0, 400, 0, 0), (1, ActionKind.IMPULSE, 1, 0, 300, 50, 0))
    plain, unsure = (roll_out(SCENE, actions=shots, uncertain=uncertain) for uncertain in (False, True))
    assert unsure.states[..., :6] == pytest.approx(plain.states, abs=0.05)
    assert unsure.contacts.tracks.tolist() == plain.contacts.tracks.tolist()
    assert unsure.contacts.candidates.tolist() == plain.contacts.candidates.tolist()


@pytest.mark.parametrize(
    ("rest", "status", "cause"),
    [
        ({"actions": actions(5000, (0, ActionKind.FORCE, 1, 0, 1, 0, 0))}, Status.OVER_LIMIT, "5000 candidates"),
        (
            {"actions": actions(4000, (0, ActionKind.FORCE, 1, 0, 1, 0, 0)), "step": 0.001},
            Status.OVER_LIMIT,
            "listed states",
        ),
        ({"actions": actions(2, (2, ActionKind.FORCE, 1, 0, 1, 0, 0))}, Status.INVALID, "none of the 2 candidates"),
        ({"actions": actions(1, (0, 7, 1, 0, 1, 0, 0))}, Status.INVALID, "no force, impulse or waypoint"),
        ({"actions": actions(1, (0, ActionKind.IMPULSE, 99, 0, 1, 0, 0))}, Status.UNKNOWN_OBJECT, "#99"),
        ({"actions": actions(1, (0, ActionKind.IMPULSE, 1, 0, math.nan, 0, 0))}, Status.INVALID, "finite"),
        ({"actions": actions(1, (0, ActionKind.IMPULSE, 1, -1, 1, 0, 0))}, Status.INVALID, "before the start"),
        ({"actions": actions(1, (0, ActionKind.FORCE, 1, 0.5, 1, 0, 0))}, Status.INVALID, "time must be 0"),
        ({"actions": Actions(2), "until": bool}, Status.INVALID, "not a batch"),
        ({"drives": [Drive(1, ((0.5, Pose()), (0.4, Pose())))]}, Status.INVALID, "each later than the last"),
        ({"forces": [Force(1, 1e10)]}, Status.INVALID, "limit"),
    ],
)
def test_refusals_name_their_cause(rest, status, cause):
    with pytest.raises(VividNetError, match=cause) as refusal:
        roll_out(SCENE, **rest)
    assert refusal.value.status is status


def test_a_query_s_prediction_has_its_uncertainty(system):
    last = system.query("PREDICT FROM (FABRICATE ADD circle(vx=100), ADD circle(x=90)) FOR 1s").observations[-1]
    assert all(item.position_sigma > 1 for item in last.objects)
