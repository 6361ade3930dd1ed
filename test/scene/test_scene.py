"""Tests the scene package: the shapes' geometry, JSON and flat lists, drawing and masks."""

import cmath
import json
import math
from dataclasses import replace

import cv2
import numpy as np
import pytest
from helpers.pictures import BLUE, ELL, HOUSE, RED, TEE, blob, primitives, shape
from hypothesis import given
from hypothesis import strategies as st

from vividnet_ros import Instance, Observation, Pose, VividNetError, draw, mask
from vividnet_ros.scene.codec import observation_from_json, observation_to_json
from vividnet_ros.scene.flattening import flatten, nest
from vividnet_ros.scene.model import Ending, frame_view
from vividnet_ros.scene.planar import geometry, polygons
from vividnet_ros.scene.planar.shapes import SHAPES

places = st.complex_numbers(max_magnitude=150, allow_nan=False)


@given(primitives(), places)
def test_a_distance_field_matches_its_outline(item, offset):
    point = item.centre + offset
    expected = -cv2.pointPolygonTest(polygons.as_pairs(geometry.outline(item)), (point.real, point.imag), True)
    assert geometry.outer_distance(item, np.array([point]))[0] == pytest.approx(expected, abs=0.15)


@given(primitives())
def test_a_primitive_is_centred_on_its_centroid_and_has_its_stated_size(item):
    assert polygons.centroid(geometry.outline(item)) == pytest.approx(item.centre, abs=1e-6)
    assert polygons.area(geometry.outline(item)) > 0
    assert geometry.box([item], item.angle)[1:] == pytest.approx((item.width, item.height))


@given(primitives(), primitives(), places, st.floats(-3, 3))
def test_a_gap_is_symmetric_and_unchanged_by_a_rigid_motion(a, b, shift, turn):
    moved = [item.moved(shift + item.centre * cmath.rect(1, turn), turn) for item in (b, a)]
    # Below 0 a gap says only that they overlap.
    assert max(geometry.gap(a, b), 0) == pytest.approx(max(geometry.gap(*moved), 0), abs=0.05)


@pytest.mark.parametrize(
    ("a", "b", "gap"),
    [
        (shape("circle", 0, 0, 40), shape("circle", 70, 71, 20), math.hypot(70, 71) - 30),
        (shape("square", 0, 0, 40), shape("square", 50, 50, 20), math.hypot(20, 20)),
        (shape("square", 0, 0, 100, stroke=5), shape("circle", 0, 0, 60), 15),
        (shape("circle", 0, 0, 100, stroke=10), shape("square", 0, 0, 20), 40 - math.hypot(10, 10)),
    ],
)
def test_known_gaps(a, b, gap):
    assert geometry.gap(a, b) == pytest.approx(gap, abs=0.02)


def test_crossing_bars_and_nested_discs_overlap():
    assert geometry.gap(shape("square", 3, 0, 400, 1), shape("square", 0, 7, 1, 400)) <= 0
    assert geometry.gap(shape("circle", 0, 0, 100), shape("circle", 0, 0, 10)) < 0


@given(primitives(), st.floats(-3, 3))
def test_continuing_an_angle_keeps_the_outline(item, turn):
    continued = SHAPES[item.symbol].continued(item, item.moved(item.centre, turn))
    assert np.abs(geometry.outer_distance(item, geometry.outline(continued))).max() < 1e-3


@pytest.mark.parametrize("corners", [TEE, ELL])
@pytest.mark.parametrize("turn", [0.4, 2.0, -2.9])
def test_a_blobs_pose_turns_with_it(corners, turn):
    turned = blob(corners * cmath.rect(1, turn))
    assert geometry.wrapped(turned.angle - blob(corners).angle - turn) == pytest.approx(0, abs=0.02)


def test_blobs_know_their_symmetry():
    star = np.exp(2j * np.pi * np.arange(10) / 10) * np.resize([40, 18], 10)
    assert (blob(star).symmetry, blob(TEE).symmetry) == (5, 1)


@given(st.lists(primitives(), max_size=4))
def test_json_and_flat_lists_lose_nothing(items):
    whole = Instance("house", 1001, 7, parts=(Instance("wing", parts=HOUSE), *items), label="é")
    scene = Observation((whole, *items), 12, camera=Pose(1, 2, 3), view=frame_view(4, 3), ended=((5, Ending.GONE),))
    assert observation_from_json(json.loads(json.dumps(observation_to_json(scene)))) == scene
    assert nest(flatten(scene.objects)) == scene.objects


def test_a_part_may_not_come_before_its_parent():
    with pytest.raises(VividNetError, match="parent"):
        nest([(1, shape("circle")), (-1, shape("circle"))])


def test_drawing_and_masks_follow_the_depth_order():
    top, under = replace(shape("circle", 60, 50, 40, colour=BLUE), layer=1), shape("square", 40, 50, 40, colour=RED)
    scene = Observation((top, under), view=frame_view(120, 100))
    (picture,) = draw([scene])
    assert picture.shape == (100, 120, 3)
    assert picture[50, 50] == pytest.approx(255 * np.array(BLUE[::-1]), abs=1)
    assert mask(scene, top).sum() == pytest.approx(math.pi * 400, rel=0.02)
    assert mask(scene, under).sum() == pytest.approx(1600 - math.pi * 200, rel=0.08)
    assert not (mask(scene, top) & mask(scene, under)).any()


def test_drawing_from_another_camera_pose():
    scene = Observation((shape("circle", 30, 10, 8),), camera=Pose(10, 0, 0), view=frame_view(100, 100))
    (picture,) = draw([scene], Pose(60, -40, math.pi / 2))
    assert np.argwhere(picture[..., 2] > 128).mean(axis=0) == pytest.approx((20, 50), abs=0.1)
