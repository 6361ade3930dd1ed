"""The markers hold what RViz needs in order to draw them rightly and without a warning."""

import math
from dataclasses import replace

import numpy as np
import pytest
from helpers.depth_camera import box, scene_of, sphere
from helpers.pictures import shape
from visualization_msgs.msg import Marker

from vividnet_ros import Observation
from vividnet_ros.ros.conversions.displays import to_markers, to_poses
from vividnet_ros.scene.planar.similarity import Similarity
from vividnet_ros.scene.solid import Solid
from vividnet_ros.scene.spatial.rotations import from_angles


def markers_of(*items, pixel=0.001):
    return to_markers(Observation(items, unit="m", resolution=pixel, frame_id="table")).markers


@pytest.mark.parametrize("pixel", [0.0002, 0.01])
@pytest.mark.parametrize(("name", "text"), [("space probe", "space probe"), ("café crème", "cafe creme"), ("船", "?")])
def test_a_name_is_in_ascii_with_spaces_that_suit_its_height(name, text, pixel):
    named = replace(shape("square", 0.1, 0.2, 0.05), label=name)
    (marker,) = [marker for marker in markers_of(named, pixel=pixel) if marker.type == Marker.TEXT_VIEW_FACING]
    assert marker.text == text
    assert 0.2 < marker.scale.x / marker.scale.z < 0.8


def test_every_marker_has_its_own_id_a_frame_and_the_sizes_that_its_type_needs():
    needed = {Marker.CUBE: "xyz", Marker.CYLINDER: "xyz", Marker.LINE_STRIP: "x", Marker.ARROW: "xy"}
    needed[Marker.TEXT_VIEW_FACING] = "xz"
    markers = markers_of(*(shape(symbol, 0.1, 0.2, 0.05, vx=1.0) for symbol in ("square", "circle", "triangle")))
    assert len({(marker.ns, marker.id) for marker in markers}) == len(markers)
    assert {marker.type for marker in markers[1:]} == needed.keys()
    for marker in markers[1:]:
        assert all(getattr(marker.scale, axis) > 0 for axis in needed[marker.type])
        assert (marker.header.frame_id, marker.color.a) == ("table", 1)


def xyz(message):
    return message.x, message.y, message.z


def test_each_solid_has_the_marker_of_its_shape_at_its_full_pose():
    lying = Solid("cylinder", (0.2, 0.5, 0.02), from_angles(math.pi / 2, 0, 0.3), (0.04, 0.04, 0.1))
    solids = [box(0, 0.5, (0.1, 0.06, 0.04), bottom=0.05, yaw=0.4), lying, sphere(-0.2, 0.5, 0.07)]
    scene = scene_of(solids)
    shapes, names = ([marker for marker in to_markers(scene).markers if marker.ns == ns] for ns in ("shapes", "names"))
    assert [marker.type for marker in shapes] == [Marker.CUBE, Marker.CYLINDER, Marker.SPHERE]
    assert [marker.pose for marker in shapes] == to_poses(scene).poses
    for marker, solid in zip(shapes, solids, strict=True):
        turn = marker.pose.orientation
        assert (xyz(marker.pose.position), xyz(marker.scale)) == (solid.position, solid.size)
        assert (*xyz(turn), turn.w) == solid.orientation
    assert [marker.text for marker in names] == ["box", "cylinder", "sphere"]
    assert [marker.pose.position.z for marker in names] == pytest.approx([0.104, 0.054, 0.084], abs=0.001)


def test_a_hull_is_a_closed_list_of_triangles_that_face_outwards():
    corners = ((-0.5, -0.5, -0.5), (0.5, -0.5, -0.5), (0.5, 0.5, -0.5), (-0.5, 0.5, -0.5), (0.0, 0.0, 0.5))
    pyramid = Solid("hull", (0.1, 0.5, 0.03), from_angles(0, 0, 1), (0.1, 0.2, 0.06), vertices=corners)
    _, marker, _ = to_markers(scene_of([pyramid])).markers
    assert (marker.type, xyz(marker.scale), xyz(marker.pose.position)) == (
        Marker.TRIANGLE_LIST,
        (1, 1, 1),
        (0.1, 0.5, 0.03),
    )
    triangles = np.reshape([xyz(point) for point in marker.points], (-1, 3, 3))
    assert np.linalg.det(triangles).sum() / 6 == pytest.approx(0.1 * 0.2 * 0.06 / 3)


@pytest.mark.parametrize("up", [1, -1])
def test_a_solids_name_is_over_it_and_its_arrow_leaves_its_surface(up):
    rising = replace(sphere(0, 0, 0.1), velocity=(0.3, 0, 0.4))
    *_, name, arrow = to_markers(Similarity(flipped=up < 0).scene(scene_of([rising]))).markers
    assert name.pose.position.z == pytest.approx(up * 0.114, abs=0.001)
    assert [*xyz(arrow.points[0]), *xyz(arrow.points[1])] == pytest.approx([0.03, 0, up * 0.09, 0.18, 0, up * 0.29])
