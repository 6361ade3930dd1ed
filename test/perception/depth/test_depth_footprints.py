"""Reads rendered colour and depth with the default profile: footprints, heights, no shadows, and flat things too."""

import pickle
from dataclasses import replace
from functools import cache
from unittest import mock

import numpy as np
import pytest
from helpers.depth_camera import LENS, PAINTS, DepthCamera, box, cylinder, lens_yaml, looking, sphere

from vividnet_ros import VividNet
from vividnet_ros.capsules.primitive.plugins import Reading
from vividnet_ros.capsules.semantic.network import CapsuleNetwork
from vividnet_ros.errors import VividNetError
from vividnet_ros.perception.camera.corner_calibration import placement_from
from vividnet_ros.perception.camera.lens import Placement
from vividnet_ros.perception.camera.rig import Rig
from vividnet_ros.perception.perceiver import Perceiver
from vividnet_ros.scene.model import Sighting

FLAT = 0.0003
THINGS = (
    box(-0.15, 0.5, (0.08, 0.06, 0.05), yaw=0.4),
    cylinder(0.1, 0.62, 0.06, 0.1),
    sphere(0, 0.4, 0.06),
    box(0.25, 0.5, (0.07, 0.04, FLAT)),
    cylinder(-0.2, 0.35, 0.025, FLAT),
)


@pytest.fixture(scope="module")
def perceiver():
    return Perceiver(CapsuleNetwork())


@cache
def frame(solids=THINGS, paints=PAINTS, seed=0, **room):
    camera = DepthCamera(shadow=0.45, grain=0.03, rng=np.random.default_rng(seed), **room)
    picture, depth, labels = camera.render(solids, paints)
    return picture, Rig(lens=LENS, depth=depth / np.float32(1000)), labels


def nearest(seen, solid):
    top = solid.position[2] + solid.size[2] / 2
    place = complex(*solid.position[:2])
    return min(seen.leaves(), key=lambda item: abs(item.centre - place) + abs(item.attributes.get("depth", 0) - top))


def assert_footprints(seen, solids, within=0.0025):
    assert len(seen.leaves()) == len(solids)
    for solid in solids:
        item = nearest(seen, solid)
        assert item.symbol == ("square" if solid.shape == "box" else "circle")
        assert item.centre == pytest.approx(complex(*solid.position[:2]), abs=within)
        assert sorted((item.width, item.height)) == pytest.approx(sorted(solid.size[:2]), abs=1.5 * within)
        assert item.attributes.get("depth", 0) == pytest.approx(solid.position[2] + solid.size[2] / 2, abs=0.0015)
        assert item.solid is None
        assert 0.5 < item.p <= 1


@pytest.mark.parametrize(
    ("pose", "within"),
    [(looking(), 0.0025), (looking((0, 0, 1.0), (0, 0.3, 0)), 0.004), (looking((0, 0, 0.2), (0, 0.75, 0)), 0.004)],
)
def test_footprints_and_heights_need_no_calibration(perceiver, pose, within):
    picture, rig, _ = frame(pose=pose)
    seen = perceiver.see(picture, rig)
    assert (seen.unit, seen.frame_id, seen.lens) == ("m", "table", None)
    assert_footprints(seen, THINGS, within)


def test_masks_are_in_the_cameras_picture(perceiver):
    picture, rig, labels = frame()
    seen = pickle.loads(pickle.dumps(perceiver.see(picture, rig)))
    for number, solid in enumerate(THINGS, 1):
        mask, true = seen.picture_masks.of(nearest(seen, solid)), labels == number
        assert (mask & true).sum() > 0.88 * (mask | true).sum()


def test_stacked_touching_and_table_coloured_things(perceiver):
    solids = (
        box(-0.15, 0.5, (0.14, 0.12, 0.03)),
        cylinder(-0.15, 0.52, 0.05, 0.04, bottom=0.03),
        box(0.08, 0.45, (0.06, 0.08, 0.02)),
        box(0.14, 0.46, (0.06, 0.05, 0.02)),
        box(0.1, 0.7, (0.09, 0.07, 0.04)),
    )
    picture, rig, labels = frame(solids, (*PAINTS[:4], (0.8, 0.72, 0.6)))
    seen = perceiver.see(picture, rig)
    assert_footprints(seen, solids, 0.004)
    assert nearest(seen, solids[1]).layer > nearest(seen, solids[0]).layer
    assert seen.picture_masks.of(nearest(seen, solids[1]))[labels == 2].mean() > 0.9


def test_a_tray_is_hollow(perceiver):
    walls = [box(0, 0.5 + side * 0.07, (0.2, 0.02, 0.025)) for side in (-1, 1)]
    walls += [box(side * 0.09, 0.5, (0.02, 0.16, 0.025)) for side in (-1, 1)]
    picture, rig, _ = frame((*walls, cylinder(0, 0.51, 0.04, 0.015)), (*PAINTS[:1] * 4, PAINTS[1]))
    disc, tray = sorted(perceiver.see(picture, rig).objects, key=lambda item: item.size)
    assert (disc.symbol, disc.stroke, tray.symbol) == ("circle", 0, "square")
    assert (tray.width, tray.height, tray.stroke) == pytest.approx((0.2, 0.16, 0.02), abs=0.004)


def test_a_stated_height_serves_where_the_depth_has_no_reading(perceiver):
    picture, rig, labels = frame()
    seen = perceiver.see(picture, replace(rig, depth=rig.depth * (labels != 1), heights={"crate": 0.05}))
    assert_footprints(seen, THINGS, 0.004)


@pytest.mark.parametrize("clockwise", [False, True])
def test_four_corners_keep_their_frame(perceiver, clockwise):
    picture, rig, _ = frame()
    corners = np.array([-0.3 + 0.3j, 0.35 + 0.3j, 0.35 + 0.8j, -0.3 + 0.8j])[:: -1 if clockwise else 1]
    pixels = tuple(Placement(LENS, looking(), "table").pixels(corners).view(float).tolist())
    placement = placement_from(pixels, (0.65, 0.5), (640, 480), lens=LENS)
    seen = perceiver.see(picture, replace(rig, placement=placement))
    assert (seen.camera.z < 0) == clockwise
    places = ((solid.position[0] + 0.3, abs(solid.position[1] - corners[0].imag)) for solid in THINGS)
    moved = [replace(solid, position=(*at, solid.position[2])) for solid, at in zip(THINGS, places, strict=True)]
    assert_footprints(seen, moved)


def test_the_mask_and_the_region_of_interest_are_honoured(perceiver):
    picture, rig, _ = frame()
    mask = np.zeros((48, 64), np.uint8)
    mask[:, :26] = 1
    for settings in ({"mask": mask}, {"roi": (260, 0, 640, 480)}):
        assert_footprints(perceiver.see(picture, replace(rig, **settings)), THINGS[1:4])


def test_tracks_keep_their_heights_and_velocities_when_the_depth_stops(perceiver):
    tracks = set()
    for step in range(12):
        solids = (box(-0.2 + 0.004 * step, 0.5, (0.08, 0.06, 0.05), yaw=0.02 * step), *THINGS[1:4])
        picture, rig, labels = frame(solids, seed=step)
        seen = perceiver.follow(picture, step * 40_000_000, "a", rig=replace(rig, depth=None) if 4 < step < 10 else rig)
        assert_footprints(seen, solids)
        assert {item.sighting for item in seen.objects} == {Sighting.MEASURED}
        tracks |= {item.track for item in seen.objects}
        if step > 2:
            moving = nearest(seen, solids[0])
            assert (moving.velocity, moving.spin) == (pytest.approx(0.1, abs=0.01), pytest.approx(0.5, abs=0.15))
            assert [nearest(seen, solid).velocity for solid in solids[1:]] == [0, 0, 0]
            assert seen.picture_masks.of(moving)[labels == 1].mean() > 0.93
    assert len(tracks) == 4


def test_an_arm_is_masked_and_what_a_tall_thing_hides_is_kept(perceiver):
    card, others = cylinder(0.1, 0.75, 0.04, FLAT), (box(-0.15, 0.4, (0.06, 0.5, 0.04), bottom=0.09),)
    for step in range(8):
        tall = box(0.08 if step > 3 else 0.3, 0.62, (0.12, 0.05, 0.15))
        picture, rig, _ = frame((card, tall, *others * (step > 0)))
        seen = perceiver.follow(picture, step * 200_000_000, "b", rig=rig)
    assert seen.masked
    assert len(seen.objects) == 2
    assert nearest(seen, card).sighting is Sighting.COASTED


def test_a_taught_arrangement_is_recognised_from_another_place(tmp_path):
    def parts(x, y):
        return box(x, y, (0.08, 0.05, 0.03)), cylinder(x + 0.07, y, 0.04, FLAT)

    (tmp_path / "lens.yaml").write_text(lens_yaml())
    with VividNet(tmp_path / "state", lens=tmp_path / "lens.yaml") as system:
        picture, rig, _ = frame(parts(-0.2, 0.45))
        system.teach(picture, "this is a lamp", depth=rig.depth)
        picture, rig, _ = frame(parts(0.1, 0.7))
        (lamp,) = system.see(picture, depth=rig.depth).objects
    assert lamp.symbol == "lamp"
    assert lamp.attributes["depth"] == pytest.approx(0.03, abs=0.001)
    assert lamp.centre == pytest.approx(0.125 + 0.7j, abs=0.003)


def test_a_mark_is_read_on_top_of_its_carrier():
    class Dots:
        printed = True

        def specimens(self):
            return [Reading("dot", 5 * np.array([1, 1j, -1, -1j]))]

        def read(self, patches):
            places = [patch.instance.centre for patch in patches]
            dark = [patch.sample(np.array([patch.instance.centre])).max() < 60 for patch in patches]
            outline = self.specimens()[0].outline
            return [Reading("dot", at + outline) if is_dark else None for at, is_dark in zip(places, dark, strict=True)]

    solids = (THINGS[0], cylinder(-0.15, 0.5, 0.015, FLAT, bottom=0.05))
    picture, rig, labels = frame(solids, (PAINTS[0], (0.05,) * 3))
    with mock.patch("vividnet_ros.capsules.semantic.network.installed", return_value=(Dots(),)):
        seen = Perceiver(CapsuleNetwork()).see(picture, rig)
    (mark,) = (item for item in seen.leaves() if item.is_mark)
    assert mark.centre == pytest.approx(-0.15 + 0.5j, abs=0.002)
    assert (labels[seen.picture_masks.of(mark)] == 2).mean() > 0.8


def test_with_its_models_off_the_objects_profile_needs_depth(perceiver):
    with pytest.raises(VividNetError, match="without depth, the objects profile needs its models"):
        perceiver.see(frame()[0], Rig(profile="objects"))
