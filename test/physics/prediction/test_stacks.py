"""Tests that the planar engine carries solids, and moves those that hold each other up as one body."""

from dataclasses import replace

import numpy as np
import pytest
from helpers.depth_camera import box, cylinder, scene_of
from helpers.predictions import predictor_with, roll_out
from helpers.table_of_solids import CUBE, TABLE, misperceived

from vividnet_ros import Push, VividNet
from vividnet_ros.memory.clips import clips
from vividnet_ros.memory.storage.block_codec import pack
from vividnet_ros.memory.store import Store
from vividnet_ros.physics.identification.learner import learn
from vividnet_ros.physics.model.bodies import Assembly
from vividnet_ros.physics.model.physics_model import PhysicsModel
from vividnet_ros.query.execution.memory_access import Fork, LocalMemory
from vividnet_ros.scene.motion.actions import Actions
from vividnet_ros.scene.planar.similarity import Similarity
from vividnet_ros.scene.spatial.footprint import with_solid

FRAME_NS = 10**9 // 30


def filmed(scenes, first=0):
    return [replace(scene, source="eye", sequence=n, stamp_ns=n * FRAME_NS) for n, scene in enumerate(scenes, first)]


def recorded(state, scenes):
    store = Store(state)
    for scene in filmed(scenes):
        store.record(scene)
    return store


def travel(trajectory):
    """Returns how far each object has moved, as x + iy."""
    return trajectory.states[0, -1, :, :2] @ (1, 1j) - [item.centre for item in trajectory.start.objects]


def pushed(solids, *push):
    return roll_out(scene_of(solids).objects, 2.0, unit="m", actions=Actions().including([Push(*push, 0.1, 0.008)]))


@pytest.mark.parametrize("flipped", [False, True])
def test_what_rests_or_leans_is_one_body_and_what_only_touches_is_not(flipped):
    scene = Similarity(flipped=flipped).scene(scene_of(misperceived(TABLE, np.random.default_rng(0))))
    bodies = [(1 + body.members).tolist() for body in Assembly(scene, PhysicsModel()).bodies]
    assert bodies == [[1, 2, 3], [4, 5], [6, 7, 8], [9, 10], [11], [12]]


@pytest.mark.parametrize("margin", [0.0, 0.002])
def test_stacks_and_heaps_with_errors_stay_at_rest(margin):
    rng, predictor = np.random.default_rng(0), predictor_with(margin=margin)
    predictor.model = replace(predictor.model, unit="m")
    for _ in range(25):
        scene = scene_of(misperceived(TABLE, rng, 0.003))
        trajectory = roll_out(scene.objects, 2.0, 1.0, predictor, unit="m")
        assert np.abs(travel(trajectory)).max() < 1e-12
        for got, item in zip(trajectory.observations()[-1].objects, scene.objects, strict=True):
            assert got.solid.position == pytest.approx(item.solid.position, abs=1e-12)
            assert got.solid.orientation == pytest.approx(item.solid.orientation, abs=1e-12)


def test_a_pushed_stack_slides_whole_and_leaves_its_neighbour():
    trajectory = pushed(misperceived(TABLE[:5], np.random.default_rng(3), 0.001), (0, 0.35), (0, 0.47))
    moved = travel(trajectory)
    assert moved[:3].imag == pytest.approx([0.103] * 3, abs=0.01)
    assert np.abs(moved[3:]).max() < 0.01
    assert trajectory.contacts.of(0)[0].tracks == (1, 0)
    before, after = (
        np.array([item.solid.position for item in scene.objects[:3]])
        for scene in (trajectory.start, trajectory.observations()[-1])
    )
    assert np.linalg.norm(after - after[0], axis=1) == pytest.approx(np.linalg.norm(before - before[0], axis=1))
    assert after[:, 2] == pytest.approx(before[:, 2], abs=1e-15)


def test_a_stack_pushes_the_one_that_it_overlaps_by_its_error():
    moved = travel(pushed([*TABLE[:3], box(0.047, 0.4, CUBE)], (-0.04, 0.4), (0.06, 0.4)))
    # The finger meets the second box, which juts out by 5 mm.
    assert moved.real == pytest.approx([0.098] * 4, abs=0.001)


def test_a_low_thing_slides_under_an_overhang_and_is_stopped_by_the_pillar():
    pillar, roof = box(0, 0, CUBE), box(0, 0, (0.3, 0.05, 0.01), bottom=0.05)
    puck = replace(cylinder(0.1, 0, 0.04, 0.02), velocity=(-0.1, 0.0, 0.0))
    (hit,) = roll_out(scene_of([roof, pillar, puck]).objects, unit="m").contacts.of(0)
    assert (hit.tracks, hit.stamp_ns / 1e9) == ((2, 3), pytest.approx(0.55, abs=0.005))


def test_a_scene_that_was_watched_with_noise_stays_at_rest_and_is_stored_with_its_solids(tmp_path):
    rng = np.random.default_rng(0)
    solids = misperceived(TABLE, rng)
    frames = [scene_of(misperceived(solids, rng, 0.001)) for _ in range(10)]
    drifting = [replace(f, objects=tuple(item.moving(0.002, 0.01) for item in f.objects)) for f in frames]
    recorded(tmp_path, drifting).close()
    with VividNet(tmp_path) as system:
        steps = system.query("PREDICT FOR 2s STEP 1s").observations
        assert system.query(f"REPLAY FROM @{steps[-1].id}").observations[0].objects == steps[-1].objects
        for first, last, solid in zip(steps[0].objects, steps[-1].objects, solids, strict=True):
            assert last.solid.position == pytest.approx(first.solid.position, abs=1e-12)
            assert last.solid.position == pytest.approx(solid.position, abs=0.003)
            assert last.centre == pytest.approx(with_solid(last, last.solid).centre, abs=3e-4)
            assert last.solid.pose_sigma[0] == last.position_sigma


def test_until_reads_solids(tmp_path):
    start = "(FABRICATE ADD box, ADD sphere(x=0.3, bottom=0.1, vx=-0.2))"
    with VividNet(tmp_path) as system:
        for test, seconds in (
            ("distance3(sphere, box) < 0.08 AND sphere.top > 0.13", 1.1), ("above(sphere, box)", 1.33),
            ("on(sphere, box) OR touching(sphere, box)", 2),
        ):  # fmt: skip
            last = system.query(f"PREDICT FROM {start} FOR 2s UNTIL {test}").observations[-1]
            assert last.time == pytest.approx(seconds, abs=1e-3), test


def test_a_program_that_moves_only_the_footprint_moves_the_solid(tmp_path):
    scene = scene_of(TABLE[:2], picture_masks=object())
    start = replace(scene, objects=(scene.objects[0], replace(scene.objects[1], x=0.3, angle=1.0, vx=0.1)))
    with VividNet(tmp_path) as system:
        base, top = system.predict(1.0, start=start).observations()[-1].objects
    assert (base.x, top.x, *top.solid.position) == pytest.approx((0, 0.4, 0.4, 0.4, 0.075))
    assert top.solid.orientation == pytest.approx((0, 0, np.sin(0.5), np.cos(0.5)))


def test_a_lifted_or_vanished_solid_is_a_surprise_and_one_hidden_by_a_taller_one_is_not(tmp_path):
    def surprises(state, solids, later):
        state.mkdir()
        store, found = recorded(state, [scene_of(solids)]), []
        memory = LocalMemory(store, found.append)
        (start,) = filmed([scene_of(solids)])
        steps = roll_out(start.objects, 1.0, 0.5, unit="m").observations()
        steps = [replace(start, kind=step.kind, stamp_ns=step.stamp_ns, objects=step.objects) for step in steps]
        memory.store_imagined(pack(steps), Fork(1))
        memory.record(*filmed([scene_of(later)], 16))
        store.close()
        return [(surprise.track, surprise.missing, round(surprise.distance, 3)) for surprise in found]

    stack, wall = [box(0, 0.5, CUBE), box(0, 0.5, CUBE, bottom=0.05)], box(0, 0.42, (0.2, 0.02, 0.25))
    assert surprises(tmp_path / "still", TABLE, misperceived(TABLE, np.random.default_rng(0))) == []
    assert surprises(tmp_path / "lifted", stack, [stack[0], box(0, 0.5, CUBE, bottom=0.15)]) == [(2, False, 0.1)]
    assert surprises(tmp_path / "taken", stack, stack[:1]) == [(2, True, 0)]
    assert surprises(tmp_path / "hidden", [wall, stack[0]], [wall]) == []


def test_sliding_stacks_teach_their_friction_and_no_joints(tmp_path):
    rng, store = np.random.default_rng(0), Store(tmp_path)
    for episode in range(6):
        speed, frames = 0.3 + 0.03 * episode, []
        for time in np.arange(45) / 30:
            moving = min(time, speed / 0.3)
            x, velocity = speed * moving - 0.15 * moving**2, (speed - 0.3 * moving, 0.0, 0.0)
            stack = [replace(box(x, 0.2, CUBE, bottom=0.05 * level), velocity=velocity) for level in range(2)]
            frames.append(scene_of(misperceived([*stack, *TABLE[5:10]], rng, 0.0005)))
        for frame in filmed(frames):
            store.record(frame)
    model, study = learn(PhysicsModel(), clips(store))
    assert study.adopted
    assert (model.joints, all(kind.solid for kind in model.kinds)) == ((), True)
    predictor = predictor_with()
    predictor.model = model
    moved = travel(roll_out(frames[0].objects, 3.0, predictor=predictor, unit="m"))
    assert moved[:2].real == pytest.approx([speed**2 / 0.6] * 2, rel=0.1)
    assert np.abs(moved[2:]).max() < 1e-12
