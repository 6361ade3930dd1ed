"""Tests solids' motion and a planner's actions on them, against what mechanics says."""

import math
from dataclasses import replace

import numpy as np
import pytest
from helpers.depth_camera import box, scene_of
from helpers.solid_predictions import FRAME_NS, filmed, having_seen, last, movers
from helpers.table_of_solids import CUBE, TABLE, misperceived, tilted

from vividnet_ros import Add, Drive, Force, Impulse, Pose, Push
from vividnet_ros.memory.replay.result import result_from_json
from vividnet_ros.memory.storage.block_codec import pack
from vividnet_ros.memory.store import Store
from vividnet_ros.memory.timelines import TimelineAction
from vividnet_ros.physics.estimation.belief import Belief
from vividnet_ros.physics.prediction.predictor import Predictor
from vividnet_ros.query.execution.memory_access import Fork, LocalMemory
from vividnet_ros.scene.spatial.contact import heights
from vividnet_ros.scene.spatial.footprint import with_solid

G = 9.81
# It weighs 0.256 kg, and with a coefficient of 0.5 a push tips it from a height of 0.04 m up.
TALL = "ADD box(width=0.04, depth=0.16) AS tall"


def test_a_fall_takes_its_time_and_lists_its_contact_with_the_table(system):
    (ball,), result = last(system, "ADD sphere(bottom=0.2, restitution=0)")
    (landing,) = result.contacts
    assert (result.simulator, ball.solid.position[2]) == ("mujoco", pytest.approx(0.02, abs=3e-4))
    assert (landing.tracks, landing.stamp_ns / 1e9) == ((ball.track, 0), pytest.approx(math.sqrt(0.4 / G), abs=0.003))
    assert (landing.speed, landing.z) == pytest.approx((math.sqrt(0.4 * G), 0), abs=0.02)
    (stored,) = system.query(f"REPLAY FROM TIMELINE {result.observations[0].timeline}").contacts
    again = result_from_json(result.to_json())
    assert (stored, stored.z) == (landing, landing.z) == (again.contacts[0], again.contacts[0].z)
    assert (len(landing), again.simulator) == (5, "mujoco")


@pytest.mark.parametrize("restitution", [0.3, 0.6, 0.9])
def test_a_bounce_has_the_stated_restitution(system, restitution):
    first, second = last(system, f"ADD sphere(bottom=0.2, restitution={restitution})")[1].contacts[:2]
    assert second.speed / first.speed == pytest.approx(restitution, abs=0.05)


def test_a_stack_of_bouncy_things_stands(system):
    shapes = ("box", "cylinder", "box", "cylinder")
    objects, _ = last(system, ", ".join(f"ADD {shape}(restitution=1)" for shape in shapes), seconds=3)
    assert [item.solid.position for item in objects] == [
        pytest.approx((0, 0, 0.02 + 0.04 * n), abs=1e-3) for n in range(4)
    ]


@pytest.mark.parametrize(("speed", "friction"), [(0.4, 2.0), (1.0, 4.9), (1.5, 7.0)])
def test_a_box_slides_as_far_as_its_friction_allows_and_stays_a_square(system, speed, friction):
    (slab,), _ = last(system, f"ADD box(width=0.1, depth=0.02, vx={speed}, table_friction={friction})")
    assert (slab.symbol, slab.x, slab.vx) == ("square", pytest.approx(speed**2 / 2 / friction, rel=0.03), 0)


def test_a_moving_ball_or_lying_cylinder_is_taken_to_roll(system):
    changes = "ADD sphere(vx=0.5), ADD cylinder(y=0.3, roll=1.5708, vx=0.5)"
    assert [item.vx for item in last(system, changes, seconds=0.5)[0]] == pytest.approx([0.48, 0.48], abs=0.02)


def test_a_collision_keeps_the_momentum_of_stated_masses(system):
    changes = "ADD box(vx=1, mass=3, table_friction=0), ADD box(x=0.1, mass=1, table_friction=0)"
    (heavy, light), result = last(system, changes, seconds=0.2)
    assert 3 * heavy.vx + light.vx == pytest.approx(3, rel=0.01)
    assert light.vx - heavy.vx == pytest.approx(0.15, abs=0.08)
    assert result.contacts[0].tracks == (heavy.track, light.track)


@pytest.mark.parametrize(
    ("action", "tips"),
    [
        ("PUSH FROM (-0.05, 0) TO (0.03, 0) SPEED 0.1 RADIUS 0.008 HEIGHT 0.02", False),
        ("PUSH FROM (-0.05, 0) TO (0.03, 0) SPEED 0.1 RADIUS 0.008 HEIGHT 0.1", True),
        ("PUSH FROM (-0.05, 0) TO (0.03, 0) SPEED 0.1 RADIUS 0.008", False),
        ("FORCE (1.3, 0) ON tall HEIGHT 0.02", False),
        ("FORCE (0.5, 0) ON tall HEIGHT 0.15", True),
        ("IMPULSE (0.1, 0) ON tall HEIGHT 0.07", True),
    ],
)
def test_a_low_push_slides_a_tall_box_and_a_high_one_tips_it(system, action, tips):
    (tall,), _ = last(system, TALL, action, 1.5)
    assert (tall.x > 0.02, heights(tall)[1]) == (True, pytest.approx(0.04 if tips else 0.16, abs=0.002))
    assert tall.symbol == ("blob" if tips else "square")
    assert tall.centre == pytest.approx(with_solid(tall, tall.solid).centre, abs=1e-6)


def test_forces_and_impulses_act_along_z_too(system):
    (lifted,), _ = last(system, TALL, f"FORCE (0, 0, {0.256 * (G + 1)}) ON tall")
    assert lifted.solid.position[2] == pytest.approx(0.08 + 0.5, abs=0.005)
    (thrown,), _ = last(system, TALL, "IMPULSE (0, 0, 0.512) ON tall AT 0.5s", 0.7)
    assert thrown.solid.position[2] == pytest.approx(0.08 + 0.4 - G * 0.02, abs=0.005)


def test_a_driven_solid_follows_its_waypoints_and_carries_what_is_on_it(system):
    changes, path = (
        "ADD box(width=0.1, depth=0.02) AS tray, ADD box",
        "(0.05, 0, 0.2) HEIGHT 0.05 AT 0.5s, (0.1, 0) AT 1s",
    )
    (tray, load), _ = last(system, changes, f"DRIVE tray TO {path}", 1.5)
    assert (*tray.solid.position, tray.angle) == pytest.approx((0.1, 0, 0.05, 0.2), abs=1e-4)
    assert load.solid.position == pytest.approx((0.1, 0, 0.08), abs=0.004)


def test_a_finger_passes_over_what_is_fixed_and_lifts_off_when_it_jams(system):
    push = "PUSH FROM (-0.1, 0) TO (0.3, 0) SPEED 0.2 RADIUS 0.005"
    (wall, loose, stop), _ = last(system, "ADD box(static=1), ADD box(x=0.1), ADD box(x=0.2, static=1)", push, 2.5)
    assert (wall.x, loose.x, stop.x) == pytest.approx((0, 0.16, 0.2), abs=0.002)
    assert last(system, "ADD box(x=-0.1)", push)[0][0].x == pytest.approx(-0.1, abs=1e-4)


def test_a_batch_equals_its_candidates_one_by_one(system):
    scene = system.fabricate(Add("box", {"depth": 0.16}), Add("sphere", {"x": 0.15}))
    tall = scene.objects[0].track
    candidates = [
        [Push((-0.05, 0), (0.03, 0), 0.1, 0.008, height=0.12)],
        [],
        [Impulse(tall, pz=0.3)],
        [Force(tall, 0.5, height=0.15)],
        [Drive(tall, ((1.0, Pose(0.1, 0, z=0.3)),))],
        [Push((-0.05, 0), (0.03, 0), 0.1, 0.004)],
        [],
    ]
    batch = system.predict(1.5, origin=scene, step=0.5, candidates=candidates)
    assert batch.solids.shape == (7, 3, 2, 13)
    assert [bool(movers(batch, n)) for n in range(7)] == [True, False, False, True, True, True, False]
    for number, actions in enumerate(candidates):
        alone = system.predict(1.5, *actions, origin=scene, step=0.5)
        assert alone.solids[0, :, 0, :3] == pytest.approx(batch.solids[number, :, 0, :3], abs=0.003)
        assert [c.tracks for c in alone.contacts.of(0)[:1]] == [c.tracks for c in batch.contacts.of(number)[:1]]


def test_the_step_changes_only_what_is_listed_and_whole_turns_are_counted(system):
    scene = system.fabricate(Add("box", {"spin": 20, "bottom": 8}))
    coarse, fine = (system.predict(1.0, origin=scene, step=step) for step in (1.0, 0.0125))
    assert coarse.solids[0, -1] == pytest.approx(fine.solids[0, -1])
    assert coarse.states[0, -1, 0, 2] == coarse.observations()[0].objects[0].angle == pytest.approx(20, abs=0.01)
    assert fine.solids[0, :, 0, 2] == pytest.approx(8.02 - G / 2 * (np.arange(1, 81) / 80) ** 2, abs=0.011)


@pytest.mark.parametrize(
    ("test", "seconds"),
    [
        ("sphere.bottom < 0.1", 0.1428), ("distance3(sphere, box) <= 0", 0.1806), ("sphere.vz < -1", 0.1019),
        ("above(sphere, box)", 0), ("time > 1.25", 1.25), ("sphere.x > 1", 2), ("on(sphere, box)", 0.1772),
    ],
)  # fmt: skip
def test_until_reads_solids(system, test, seconds):
    result = system.query(f"PREDICT FROM (FABRICATE ADD box, ADD sphere(bottom=0.2)) FOR 2s UNTIL {test}")
    assert result.observations[-1].time == pytest.approx(seconds, abs=0.003)


@pytest.mark.parametrize("shape", ["box", "cylinder"])
def test_a_vessel_holds_what_is_dropped_in_and_takes_it_along(system, shape):
    changes = f"ADD {shape}(width=0.14, depth=0.06, stroke=0.004) AS bowl, ADD sphere(x=0.02), ADD box(x=-0.03)"
    (_, *inside), _ = last(system, changes, "DRIVE bowl TO (0, 0) AT 0.5s, (0.3, 0) HEIGHT 0.1 AT 1.5s", 2)
    for item in inside:
        assert (item.x, heights(item)[0]) == (pytest.approx(0.3, abs=0.06), pytest.approx(0.074, abs=0.002))
    (_, *on_top), _ = last(system, changes.replace(", stroke=0.004", ""))
    assert [heights(item)[0] for item in on_top] == pytest.approx([0.06] * 2, abs=0.001)


def test_joints_to_the_table_belts_and_flat_things_work_among_solids(system):
    hinged = "ADD box(width=0.2, height=0.02, pinned=1, pivot_x=-0.1, spin=1)"
    (door, slider), _ = last(system, f"{hinged}, ADD box(y=1, sliding=1, slide_angle=1, vx=0.1)")
    assert (door.centre, door.angle) == pytest.approx((-0.1 + 0.1 * np.exp(1j), 1), abs=1e-3)
    assert slider.centre == pytest.approx(1j + 0.1 * math.cos(1) * np.exp(1j), abs=1e-3)
    (parcel, _, tile), _ = last(
        system, "ADD box, ADD square(width=1, height=0.2, belt_speed=0.1), ADD triangle(x=-0.2)"
    )
    assert (parcel.x, tile.x, tile.solid) == (pytest.approx(0.1, abs=0.005), pytest.approx(-0.1, abs=0.005), None)
    (ball, _), result = last(system, "ADD sphere(vx=0.3), ADD square(width=0.3, stroke=0.01, depth=0.05, static=1)")
    assert (abs(ball.x) < 0.125, result.contacts[0].x) == (True, pytest.approx(0.14, abs=0.003))


def test_uncertainty_is_small_for_what_stands_and_large_for_what_may_fall(system):
    base = Add("box", {"width": 0.1})
    for x, (low, high) in ((0.0, (0, 0)), (0.05, (0.2, 0.8)), (0.06, (1, 1))):
        trajectory = system.predict(1.0, origin=system.fabricate(base, Add("box", {"x": x})), step=1.0, uncertain=True)
        assert low <= trajectory.moved[0, -1, 1] <= high
        assert (trajectory.states[0, -1, 1, 6] > 0.001) == (x > 0)
        top = trajectory.observations()[0].objects[1]
        assert top.solid.pose_sigma[2] == top.position_sigma == trajectory.states[0, -1, 1, 6]


def test_a_taught_arrangement_falls_as_one_body_and_keeps_its_name(system):
    made = system.fabricate(Add("box", {"width": 0.05}), Add("cylinder", {"width": 0.03, "depth": 0.1}))
    system.teach_scene(made, "this is a lamp")
    (lamp,), _ = last(system, "ADD lamp", "PUSH FROM (-0.06, 0) TO (0.1, 0) SPEED 0.2 RADIUS 0.005 HEIGHT 0.13", 2)
    foot, stem = (part.solid.position for part in lamp.parts)
    assert (lamp.symbol, heights(lamp)[1] < 0.07, math.dist(foot, stem)) == (
        "lamp",
        True,
        pytest.approx(0.075, abs=1e-3),
    )


def test_a_program_that_moves_only_the_footprint_moves_the_solid(system):
    scene = scene_of(TABLE[:2], picture_masks=object())
    start = replace(scene, objects=(scene.objects[0], replace(scene.objects[1], x=0.3, angle=1.0)))
    base, top = system.predict(1.0, start=start).observations()[-1].objects
    assert (base.x, top.x, *top.solid.position) == pytest.approx((0, 0.3, 0.3, 0.4, 0.025), abs=1e-3)
    assert top.solid.orientation == pytest.approx((0, 0, np.sin(0.5), np.cos(0.5)), abs=1e-3)


def test_a_prediction_is_stored_with_its_solids(tmp_path):
    with having_seen(tmp_path, misperceived(TABLE, np.random.default_rng(0))) as system:
        steps = system.query("PREDICT FROM (FABRICATE FROM latest REMOVE #9) FOR 0.1s").observations
        assert system.query(f"REPLAY FROM @{steps[-1].id}").observations[0].objects == steps[-1].objects
        assert steps[-1].objects[8].solid.velocity[2] < -0.1


def outcome(state, solids, later):
    """Returns the surprises of a stored prediction at a later frame, and whether its time-line has merged."""
    state.mkdir()
    store, found = Store(state), []
    memory = LocalMemory(store, found.append)
    start = memory.record(*filmed([scene_of(solids)]))
    steps = Predictor().roll_out(Belief(start, seen=start), [16 * FRAME_NS]).observations()
    memory.store_imagined(pack(steps), Fork(start.id))
    memory.record(*filmed([scene_of(later)], 16))
    merged = memory.timelines(TimelineAction.LIST, 0)[-1].merged_into
    store.close()
    return found, bool(merged)


def test_a_lifted_tipped_or_vanished_solid_is_a_surprise_and_a_true_prediction_merges(tmp_path):
    stack, wall = [box(0, 0.5, CUBE), box(0, 0.5, CUBE, bottom=0.05)], box(0, 0.42, (0.2, 0.02, 0.25))
    assert outcome(tmp_path / "still", TABLE, misperceived(TABLE, np.random.default_rng(0))) == ([], True)
    assert outcome(tmp_path / "hidden", [wall, stack[0]], [wall])[0] == []
    (lifted,), merged = outcome(tmp_path / "lifted", stack, [stack[0], box(0, 0.5, CUBE, bottom=0.15)])
    assert (lifted.track, lifted.missing, merged) == (2, False, False)
    assert (lifted.distance, lifted.expected.z, lifted.seen.z) == pytest.approx((0.1, 0.075, 0.175), abs=1e-3)
    (taken,), _ = outcome(tmp_path / "taken", stack, stack[:1])
    assert (taken.track, taken.missing) == (2, True)
    (tipped,), _ = outcome(tmp_path / "tipped", stack[:1], [tilted(stack[0], roll=0.6)])
    assert tipped.turn == pytest.approx(0.6, abs=0.01)


def test_a_box_that_fell_over_agrees_with_one_seen_lying_on_other_axes(tmp_path):
    falling = replace(tilted(box(0, 0.5, (0.04, 0.04, 0.1)), pitch=1.2), angular_velocity=(0.0, 0.1, 0.0))
    with having_seen(tmp_path / "first", [falling]) as system:
        x = system.predict(0.5).solids[0, -1, 0, 0]
    assert outcome(tmp_path / "second", [falling], [box(x, 0.5, (0.1, 0.04, 0.04))]) == ([], True)
