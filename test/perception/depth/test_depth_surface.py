"""Finds the table in rendered rooms, and follows it under a moving camera."""

import math
from copy import deepcopy
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from helpers.depth_camera import LENS, DepthCamera, box, cylinder, looking, sphere
from scipy.spatial.transform import Rotation

from vividnet_ros.capsules.primitive.frame_pyramid import remapped
from vividnet_ros.errors import VividNetError
from vividnet_ros.perception.camera.lens import Placement, pose_at, rotation_of
from vividnet_ros.perception.camera.rig import Rig
from vividnet_ros.perception.depth.point_grid import axes_of, position_of
from vividnet_ros.perception.depth.surface import SurfaceTracker
from vividnet_ros.scene.planar import polygons

SMALL = LENS.at_size(320, 240)
THINGS = (box(-0.15, 0.5, (0.08, 0.06, 0.05), yaw=0.4), cylinder(0.1, 0.6, 0.06, 0.1), sphere(0, 0.4, 0.06))


def frame(solids=THINGS, seed=0, **room):
    camera = DepthCamera(**{"lens": SMALL, "rng": np.random.default_rng(seed), **room})
    picture, depth, _ = camera.render(solids)
    return picture, Rig(lens=camera.lens, depth=depth / np.float32(1000))


usual_frame = cache(frame)


def found(picture, rig, **settings):
    return SurfaceTracker().update(picture, replace(rig, **settings))


def assert_level(surface, pose):
    assert surface.pose.z == pytest.approx(pose.z, abs=0.0006)
    assert math.dist(axes_of(surface.pose)[2], axes_of(pose)[2]) < math.radians(0.08)


def drift(surface, pose):
    """Returns how far the still things seem to be from where they are."""
    points = np.array([thing.position for thing in THINGS])
    seen = (points - position_of(pose)) @ axes_of(pose) @ axes_of(surface.pose).T + position_of(surface.pose)
    return np.linalg.norm(seen - points, axis=1).max()


def rolled(angle):
    return pose_at(position_of(looking()), rotation_of(looking()) * Rotation.from_euler("z", angle))


def clutter():
    rng = np.random.default_rng(2)
    return [
        box(*rng.uniform((-0.42, 0.25), (0.42, 0.92)), rng.uniform(0.06, 0.16, 3), yaw=rng.uniform(0, 3))
        for _ in range(60)
    ]


def test_the_origin_is_beneath_the_camera_with_x_to_the_right():
    surface = found(*frame(pose=looking((0.3, -0.1, 0.6), (0, 0.55, 0)), lens=LENS))
    assert (surface.pose.x, surface.pose.y, surface.pose.angle, surface.frame_id) == (0, 0, 0, "table")
    assert surface.pose.z == pytest.approx(0.6, abs=0.0002)
    assert surface.noise == pytest.approx(0.002, rel=0.15)
    assert polygons.area(np.array(surface.outline)) > 0.5


@pytest.mark.parametrize(
    ("solids", "room"),
    [
        pytest.param(THINGS, {"pose": looking((0, 0.5, 0.9), (0, 0.5, 0))}, id="straight down"),
        pytest.param(THINGS, {"pose": looking((0, -0.4, 0.27), (0, 0.6, 0)), "wall": 1.0}, id="mostly wall"),
        pytest.param(
            THINGS, {"lens": LENS, "pose": looking((0, 0, 1.1)), "table": (-0.22, 0.3, 0.22, 0.7)}, id="mostly floor"
        ),
        pytest.param((), {"pose": looking((0, -0.2, 0.4), (0, 0.9, 0)), "wall": 1.0}, id="empty"),
        pytest.param(THINGS, {"pose": rolled(1.57)}, id="on its side"),
        pytest.param(THINGS, {"pose": rolled(3.14), "wall": 1.0}, id="upside down"),
        pytest.param((box(0, 0.5, (0.6, 0.45, 0.1)), box(0, 0.5, (0.05,) * 3, bottom=0.1)), {}, id="large box"),
        pytest.param(clutter(), {"lens": LENS}, id="clutter"),
        pytest.param(THINGS, {"table": (-9, -9, 9, 1.8)}, id="floor alone"),
    ],
)
def test_it_finds_the_table(solids, room):
    assert_level(found(*frame(solids, **room)), room.get("pose", looking()))


def test_the_outline_holds_what_hides_the_edge_and_nothing_beyond():
    hider, cut = box(0.36, 0.93, (0.26, 0.12, 0.15)), box(0.1, 0.2, (0.1, 0.1, 0.15))
    chair, desk = box(-0.3, 1.1, (0.3, 0.04, 0.6), bottom=-0.3), box(0, 1.5, (1.2, 0.5, 0.03), bottom=-0.03)
    outline = np.array(found(*frame((hider, cut, chair, desk), lens=LENS)).outline)
    assert polygons.signed_distance(outline, np.array([0.46 + 0.96j, 0.1 + 0.22j])).max() < 0
    assert outline.imag.max() == pytest.approx(1.0, abs=0.02)
    assert np.abs(outline.real).max() == pytest.approx(0.5, abs=0.02)


def test_the_mask_and_the_region_of_interest_are_honoured():
    picture, rig = frame((box(0.3, 0.55, (0.7, 0.8, 0.1)),))
    mask = np.zeros((24, 32), np.uint8)
    mask[:, :17] = 1
    for settings in ({"mask": mask}, {"roi": (170, 0, 320, 240)}):
        assert found(picture, rig, **settings).pose.z == pytest.approx(0.4, abs=0.001)


def test_a_lens_with_distortion():
    picture, rig = frame(lens=LENS)
    lens = replace(LENS, distortion=(0.15, -0.05, 0.002, 0.0, 0.0))
    rays = lens.rays((np.arange(640) + 1j * np.arange(480)[:, None]).ravel()).reshape(480, 640)
    assert_level(
        found(picture, rig, lens=lens, depth=remapped(rig.depth, LENS.pixels(rays.real, rays.imag))), looking()
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda depth: None, "no depth has come yet"),
        (lambda depth: depth * 0, "no flat surface, and has readings in 0%"),
        (lambda depth: depth * 1000, "Check its scale"),
        (lambda depth: np.random.default_rng(0).uniform(0.3, 3, depth.shape).astype(np.float32), "no flat surface"),
    ],
)
def test_depth_with_no_surface_is_refused(change, message):
    picture, rig = usual_frame()
    with pytest.raises(VividNetError, match=message):
        found(picture, rig, depth=change(rig.depth))


def test_a_stated_placement_keeps_its_frame_and_is_levelled():
    stated = replace(looking(), x=1.0, y=2.0, angle=0.7, z=0.515, roll=looking().roll + 0.02)
    surface = found(*usual_frame(), placement=Placement(SMALL, stated, "bench"))
    assert (surface.frame_id, surface.pose.x, surface.pose.y, surface.pose.angle) == ("bench", 1.0, 2.0, 0.7)
    assert_level(surface, looking())


@pytest.mark.parametrize(
    ("scale", "changes", "message"),
    [
        (4, {}, "4 times as far: check the depth's scale"),
        (1, {"z": 0.38}, "calibration"),
        (1, {"pitch": 0.3}, "by 17°"),
    ],
)
def test_a_placement_that_the_depth_contradicts_is_refused(scale, changes, message):
    picture, rig = usual_frame()
    with pytest.raises(VividNetError, match=message):
        found(picture, rig, depth=scale * rig.depth, placement=Placement(SMALL, replace(looking(), **changes), "bench"))


def test_a_stated_pose_that_moves_is_followed_and_serves_before_any_depth():
    tracker = SurfaceTracker()
    for step in range(3):
        pose = looking((0.05 * step, 0, 0.5 + 0.02 * step))
        picture, rig = frame(pose=pose)
        rig = replace(rig, placement=Placement(SMALL, replace(pose, z=pose.z + 0.01), "bench"))
        if not step:
            assert tracker.update(picture, replace(rig, depth=None)).pose == rig.placement.pose
        assert drift(tracker.update(picture, rig), pose) < 0.001


@pytest.mark.parametrize("grain", [0.06, 0])
def test_a_still_camera_stays_exactly_still_under_moving_things_and_covers(grain):
    tracker, surfaces = SurfaceTracker(), set()
    for step in range(8):
        tray = [box(0.01 * step + 0.05 * (n % 4), 0.3 + 0.05 * (n // 4), (0.05,) * 3, bottom=0.1) for n in range(16)]
        board = [box(0, 0.55, (1.5, 0.9, 0.02))]
        picture, rig = frame(board if step == 4 else [*THINGS, *tray], step, grain=grain)
        for _ in range(5):
            surfaces.add(tracker.update(picture, replace(rig, depth=None) if step == 6 else rig))
    assert len({surface.pose for surface in surfaces}) == 1


def test_a_moving_camera_leaves_still_things_still():
    tracker = SurfaceTracker()
    for step in range(16):
        swing = math.sin(step * math.pi / 15)
        pose = looking((0.16 * swing, 0, 0.5 + 0.05 * swing), (0.05 * swing, 0.55, 0))
        picture, rig = frame([*THINGS, box(0.3 - 0.02 * step, 0.75, (0.15, 0.1, 0.08))], step, pose=pose)
        rig, saved = replace(rig, depth=None) if step in (9, 10) else rig, deepcopy(tracker)
        surface = tracker.update(picture, rig)
        assert drift(surface, pose) < 0.0015
        assert saved.update(picture, rig) == surface
    assert drift(surface, pose) < 0.0005


def test_a_fixed_camera_is_not_followed():
    tracker = SurfaceTracker()
    frames = (usual_frame(), frame(pose=looking((0.02, 0, 0.51))))
    assert len({tracker.update(picture, replace(rig, fixed=True)) for picture, rig in frames}) == 1


def test_the_plane_is_followed_with_no_features_but_not_to_the_floor():
    tracker, blank = SurfaceTracker(), np.zeros((240, 320, 3), np.uint8)
    for height in (0.5, 0.495, 0.485, 0.52):
        pose = looking((0, 0, height))
        assert_level(tracker.update(blank, frame(pose=pose)[1]), pose)
    assert_level(tracker.update(blank, frame((), pose=pose, table=(0, 0, 0, 0))[1]), pose)
