"""Tests what the robot's other nodes are told of a scene: boxes, frames' names and collision bodies."""

from dataclasses import replace

import numpy as np
import pytest
from helpers.depth_camera import LENS, DepthCamera, box, cylinder, scene_of, sphere
from helpers.pictures import shape
from helpers.table_of_solids import hull
from helpers.tilted_camera import camera, projected, thing
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from vividnet_ros import Instance, Observation, Pose
from vividnet_ros.perception.camera.lens import Placement
from vividnet_ros.perception.camera.rig import belt_of
from vividnet_ros.perception.outputs.collision_bodies import object_body, table_body
from vividnet_ros.perception.outputs.frame_names import FrameNames
from vividnet_ros.perception.outputs.poses import matrix_from, picture_box, reported, spatial_box
from vividnet_ros.scene.planar import geometry
from vividnet_ros.scene.planar.similarity import Similarity
from vividnet_ros.scene.spatial.shapes import signed_distance, vertices_of

SOLIDS = box(-0.2, 0.5, (0.14, 0.1, 0.06), yaw=0.5), cylinder(0, 0.6, 0.06, 0.1), sphere(0.2, 0.5, 0.07), hull(0.1, 0.8)
POSES = st.builds(Pose, *[st.floats(-3, 3)] * 6).map(matrix_from)


def moved(pose, points):
    return points @ pose[:3, :3].T + pose[:3, 3]


def contains(body, points):
    """Returns whether each point of the body's frame is in one of its pieces."""
    own = moved(np.linalg.inv(body.pose), np.atleast_2d(points))
    return np.min([signed_distance(piece, own) for piece in body.pieces], axis=0) < 0


def upside_down(scene):
    """Returns the same scene as a calibration with clockwise corners gives it."""
    flip = Similarity(flipped=True)
    objects = tuple(map(flip.instance, scene.objects))
    return replace(scene, objects=objects, view=flip.outline(scene.view), camera=Pose(z=-1.0))


def test_a_solid_s_box_in_the_picture_is_that_of_its_rendered_pixels():
    labels, scene = DepthCamera().render(SOLIDS)[2], scene_of(SOLIDS)
    for item in scene.objects:
        centre, sides = picture_box(item, Placement(LENS, scene.camera, "table"), (640, 480))
        rows, columns = np.nonzero(labels == item.track)
        assert centre - sides / 2 == pytest.approx(complex(columns.min(), rows.min()), abs=2)
        assert centre + sides / 2 == pytest.approx(complex(columns.max(), rows.max()), abs=2)


def test_a_flat_thing_s_box_allows_for_its_height_and_the_lens():
    item = thing("square", 0.2, 0.1, 0.09, 0.05)
    item = replace(item, attributes={**item.attributes, "depth": 0.05})
    pixels = np.concatenate([projected(geometry.outline(item), camera(), height) for height in (0, 0.05)])
    centre, sides = picture_box(item, camera(), (640, 480))
    assert centre - sides / 2 == pytest.approx(complex(*pixels.min(axis=0)))
    assert centre + sides / 2 == pytest.approx(complex(*pixels.max(axis=0)))


def test_a_box_in_pixels_ends_at_the_picture_s_edge_and_a_hidden_thing_has_none():
    item = shape("square", 10, 100, 60, 40)
    assert picture_box(item, None, (640, 480)) == pytest.approx((19.75 + 100j, 40.5 + 40j))
    assert picture_box(replace(item, visible=0.0), None, (640, 480)) is None
    assert picture_box(item.moved(-99 + 0j), None, (640, 480)) is None


@given(POSES, st.booleans())
def test_boxes_and_bodies_are_where_the_solids_are_in_any_frame(to_target, clockwise):
    scene = upside_down(scene_of(SOLIDS)) if clockwise else scene_of(SOLIDS)
    flip = np.diag([1.0, -1, -1, 1]) if clockwise else np.eye(4)
    for solid, item in zip(SOLIDS, scene.objects, strict=True):
        found, corners = spatial_box(item, flip[1, 1], to_target @ flip), moved(to_target, vertices_of(solid))
        own = moved(np.linalg.inv(found.pose), corners)
        assert own.max(axis=0) == pytest.approx(np.divide(found.size, 2), abs=0.002)
        assert found.pose[:3, 2] == pytest.approx(to_target[:3, 2])
        body, centre = object_body(item, scene, "base", to_target @ flip), corners.mean(axis=0)
        assert contains(body, centre + 0.97 * (corners - centre)).all()
        assert not contains(body, centre + 1.03 * (corners - centre)).any()
    table = table_body(scene, "base", to_target @ flip)
    probes = np.array([(0.49, 0.99, -0.01), (0, 0.5, -0.001), (0.51, 0.5, -0.01), (0, 0.14, -0.01)])
    assert contains(table, moved(to_target, probes)).tolist() == [True, False, False, False]


def test_the_covariance_turns_with_the_frame():
    (item,) = scene_of([replace(SOLIDS[0], pose_sigma=(1, 2, 3, 4, 5, 6))]).objects
    covariance = spatial_box(item, 1.0, matrix_from(Pose(angle=np.pi / 2))).covariance
    assert covariance == pytest.approx(np.diag([4, 1, 9, 25, 16, 36]))


def test_a_vessel_is_hollow_and_a_flat_composite_stands_as_tall_as_it_is_stated():
    scene = scene_of([cylinder(0, 0.5, 0.2, 0.1)])
    bowl = replace(scene.objects[0], attributes={"stroke": 0.01})
    inside, wall, floor = (0, 0.5, 0.05), (0.094, 0.502, 0.05), (0, 0.5, 0.004)
    assert contains(object_body(bowl, scene, "", np.eye(4)), [inside, wall, floor]).tolist() == [False, True, True]
    parts = thing("square", 0.1, 0, 0.1, 0.02), thing("circle", 0.2, 0, 0.04), thing("triangle", 0.3, 0, 0.06)
    whole = Instance("tool", x=0.2, width=0.3, height=0.06, angle=1.0, attributes={"depth": 0.03}, parts=parts)
    body = object_body(whole, scene, "", np.eye(4))
    assert [piece.shape for piece in body.pieces] == ["box", "cylinder", "hull"]
    assert contains(body, [(x, 0, 0.029) for x in (0.06, 0.2, 0.3)]).all()
    assert not contains(body, [(0.1, 0, 0.031), (0.165, 0, 0.01)]).any()
    assert Rotation.from_matrix(body.pose[:3, :3]).as_rotvec() == pytest.approx([0, 0, 1])


def test_declared_fixtures_are_not_reported():
    disc = shape("circle")
    assert reported(Observation((belt_of((0, 0, 100, 50, 0)), disc))) == [disc]


def test_a_frame_keeps_its_name_while_its_track_lasts_and_names_are_used_again():
    names = FrameNames(["table"])

    def named(source, **symbols):
        return names.of(Observation(tuple(Instance(s, track=int(t[1:])) for t, s in symbols.items()), source=source))

    assert named("a", t1="mug", t2="mug", t3="blob", t4="table") == {1: "mug", 2: "mug_2", 4: "table_2"}
    assert named("b", t5="mug", t6="mug 2", t7='1/4" nut') == {5: "mug_3", 6: "mug_2_2", 7: "1_4_nut"}
    assert named("a", t2="mug") == {2: "mug_2"}
    assert named("a", t8="mug", t2="mug") == {8: "mug", 2: "mug_2"}
    assert named("a", t8="cup") == {8: "cup"}
