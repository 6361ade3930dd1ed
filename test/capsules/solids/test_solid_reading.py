"""One frame's objects are cut out, read as the right solids, and completed by what supports them."""

from dataclasses import replace

import numpy as np
import pytest
from helpers.depth_camera import LENS, DepthCamera, box, cylinder, looking, sphere
from helpers.solid_scenes import errors, random_scene
from helpers.solid_watching import Watcher, nearest

from vividnet_ros import mask
from vividnet_ros.perception.camera.lens import Placement
from vividnet_ros.perception.camera.undistortion import as_recorded
from vividnet_ros.scene.checks import check_instance
from vividnet_ros.scene.solid import Solid
from vividnet_ros.scene.spatial.footprint import heights_of
from vividnet_ros.scene.spatial.rotations import from_angles, matrix_of
from vividnet_ros.scene.spatial.shapes import signed_distance, vertices_of

WOOD = [(0.55, 0.3, 0.12)]


def see(solids, *paints, camera=None, **rig):
    return Watcher(camera or DepthCamera())(solids, *paints, **rig)


def assert_read(solids, scene, centre=0.003, side=0.004):
    found = errors(solids, [item.solid for item in scene.objects])
    assert len(found) == len(solids) == len(scene.objects)
    assert (np.array(list(found.values())) < (centre, side)).all()


def test_random_stacks_bridges_and_leaning_things_are_read_to_a_millimetre():
    found, true, claimed = [], 0, 0
    for seed in range(100, 110):
        rng = np.random.default_rng(seed)
        solids, paints, pose = random_scene(rng)
        scene = see(solids, paints, camera=DepthCamera(pose, rng=rng))
        found += errors(solids, [item.solid for item in scene.objects]).values()
        true, claimed = true + len(solids), claimed + len(scene.objects)
        for item in scene.objects:
            check_instance(item)
    assert 2 * len(found) / (true + claimed) > 0.9
    assert (np.median(found, axis=0) < (0.001, 0.0015)).all()


@pytest.mark.parametrize("eye", [(0, 0, 0.5), (0, 0.54, 0.7), (0, -0.05, 0.25)])
def test_each_shape_is_read_from_above_and_from_low_down(eye):
    solids = [box(-0.15, 0.55, (0.09, 0.05, 0.06), yaw=0.5), cylinder(0, 0.6, 0.06, 0.09), sphere(0.14, 0.5, 0.07)]
    scene = see(solids, camera=DepthCamera(looking(eye)))
    assert_read([replace(s, position=(s.position[0], s.position[1] - eye[1], s.position[2])) for s in solids], scene)
    assert sorted(item.symbol for item in scene.objects) == ["circle", "circle", "square"]


def test_a_tilted_box_and_a_lying_cylinder_have_their_axes():
    slab = Solid("box", (-0.1, 0.55, 0.06), from_angles(0.5, 0.2, 0.4), (0.12, 0.08, 0.04))
    can = Solid("cylinder", (0.12, 0.55, 0.03), from_angles(np.pi / 2, 0, 0.7), (0.06, 0.06, 0.11))
    assert_read([slab, can], scene := see([slab, can]))
    for solid in (slab, can):
        assert (
            abs(matrix_of(nearest(scene, solid).solid.orientation)[:, 2] @ matrix_of(solid.orientation)[:, 2]) > 0.999
        )


def test_anything_else_is_a_hull_that_stands_on_the_table():
    corners = ((-0.5, -0.5, -0.5), (0.5, -0.5, -0.5), (0.5, 0.5, -0.5), (-0.5, 0.5, -0.5), (0.0, 0.0, 0.5))
    pyramid = Solid("hull", (0, 0.55, 0.04), from_angles(0, 0, 0.6), (0.1, 0.1, 0.08), vertices=corners)
    (item,) = see([pyramid]).objects
    assert (item.solid.shape, item.symbol) == ("hull", "blob")
    assert heights_of(item.solid) == pytest.approx((0, 0.08), abs=0.005)
    assert np.abs(signed_distance(pyramid, vertices_of(item.solid))).max() < 0.008
    assert signed_distance(item.solid, vertices_of(pyramid)).max() < 0.012


def test_geometry_alone_parts_a_bridge_of_one_colour_whose_faces_are_flush():
    legs = [box(x, 0.55, (0.04, 0.05, 0.1)) for x in (-0.07, 0.07)]
    solids = [*legs, box(0, 0.55, (0.24, 0.05, 0.035), bottom=0.1)]
    assert_read(solids, scene := see(solids, WOOD), centre=0.008, side=0.012)
    assert [nearest(scene, solid).layer for solid in solids] == [0, 0, 1]


def test_colour_alone_parts_equal_cubes_in_a_tower():
    solids = [box(0, 0.55, (0.05,) * 3, bottom=0.05 * level, yaw=0.5) for level in range(3)]
    assert_read(solids, scene := see(solids))
    assert [nearest(scene, solid).layer for solid in solids] == [0, 1, 2]


def test_a_box_that_a_post_cuts_in_two_is_one_object():
    solids = [box(0, 0.65, (0.2, 0.04, 0.06)), cylinder(0, 0.5, 0.04, 0.22)]
    assert_read(solids, see(solids, WOOD))


def test_a_hidden_foot_reaches_down_and_a_hidden_top_reaches_up():
    behind, wall = cylinder(-0.15, 0.65, 0.05, 0.16), box(-0.13, 0.55, (0.14, 0.03, 0.12))
    leg, roof = cylinder(0.15, 0.55, 0.04, 0.12), box(0.15, 0.55, (0.12, 0.12, 0.02), bottom=0.12)
    assert_read([behind, wall, leg, roof], see([behind, wall, leg, roof]))


def test_what_is_seen_to_hang_in_the_air_stays_there():
    held = box(0, 0.5, (0.06, 0.05, 0.04), bottom=0.08, yaw=0.4)
    assert_read([held], see([held]))


def test_a_side_that_no_pixel_shows_is_uncertain():
    leg, roof = box(0, 0.55, (0.05, 0.03, 0.12)), box(0, 0.58, (0.14, 0.12, 0.02), bottom=0.12)
    scene = see([leg, roof])
    assert max(nearest(scene, leg).solid.size_sigma) > 0.01 > 0.004 > max(nearest(scene, roof).solid.size_sigma)


def test_masks_are_in_the_pixels_of_a_distorting_lens():
    watcher, lens = Watcher(DepthCamera()), replace(LENS, distortion=(-0.15, 0.03, 0, 0, 0))
    solids, render = [box(-0.22, 0.5, (0.08, 0.06, 0.07), yaw=0.4), sphere(0.25, 0.6, 0.08)], watcher.camera.render
    watcher.camera.render = lambda *scene: [as_recorded(image, lens) for image in render(*scene)]
    assert_read(solids, scene := watcher(solids, lens=lens))
    for number, solid in enumerate(solids, 1):
        found, true = mask(scene, nearest(scene, solid)), watcher.truth == number
        assert (found & true).sum() > 0.93 * (found | true).sum()


def test_a_frame_whose_z_points_into_the_table_has_its_solids_at_negative_z():
    pose, solid = looking(), box(0.1, 0.55, (0.09, 0.05, 0.06), yaw=0.5)
    turned = replace(pose, z=-pose.z, roll=pose.roll + np.pi, x=0.5, y=1.0)
    (item,) = see([solid], placement=Placement(LENS, turned, "board", size=(1.0, 1.0))).objects
    assert item.solid.position == pytest.approx((0.6, 0.45, -0.03), abs=0.002)
    assert item.attributes["depth"] == pytest.approx(0.06, abs=0.002)


def test_nothing_is_read_under_the_mask_outside_the_region_or_beyond_the_table():
    solids = [cylinder(x, 0.55, 0.05, 0.06) for x in (-0.2, 0, 0.2)] + [box(0, 1.4, (0.2, 0.2, 0.9), bottom=-0.7)]
    robot = np.zeros((48, 64), np.uint8)
    robot[:, :22] = 255
    assert len(see(solids).objects) == 3
    assert_read(solids[1:2], see(solids, mask=robot, roi=(0, 0, 420, 480)))


@pytest.mark.parametrize("noise", [0.0, 0.002, 0.008])
def test_a_bare_table_has_no_objects(noise):
    assert see([], camera=DepthCamera(noise=noise)).objects == ()
