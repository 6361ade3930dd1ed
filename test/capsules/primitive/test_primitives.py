"""Tests the detection of primitive shapes in single pictures: their attributes, occlusion, clutter and bad input."""

import math

import cv2
import numpy as np
import pytest
from helpers.pictures import BLUE, ELL, GREEN, RED, TEE, YELLOW, blob, nearest, photo, shape, table

from vividnet_ros import VividNetError
from vividnet_ros.capsules.primitive.regions import MAX_REGIONS
from vividnet_ros.capsules.semantic.network import CapsuleNetwork
from vividnet_ros.perception.perceiver import Perceiver
from vividnet_ros.scene.planar import geometry

SHAPES = (
    shape("circle", 100.3, 90.6, 70),
    shape("circle", 260.7, 100.2, 110, 60, 0.5, GREEN),
    shape("square", 450.4, 110.1, 120, 50, -0.3, BLUE),
    shape("triangle", 120.2, 300.8, 100, 70, 1.0, YELLOW, skew=0.2),
    blob(TEE, 300, 320, 0.7, colour=BLUE),
    blob(ELL, 500, 330, -1.0),
)


@pytest.fixture(scope="module")
def see():
    return Perceiver(CapsuleNetwork()).see


def outline_error(seen, real):
    return np.abs(geometry.outer_distance(real, geometry.outline(seen))).max()


def test_each_primitive_is_read_with_its_attributes(see):
    found = see(photo(SHAPES)).objects
    assert len(found) == len(SHAPES)
    for real in SHAPES:
        seen = nearest(found, real.centre)
        assert (seen.symbol, seen.stroke, seen.visible) == (real.symbol, 0, 1)
        assert abs(seen.centre - real.centre) < (1 if real.contour else 0.15)
        assert outline_error(seen, real) < (2 if real.contour else 0.6)
        assert seen.colour == pytest.approx(real.colour, abs=0.03)
        assert seen.p > 0.9
        assert seen.runner_up not in ("", seen.symbol)


@pytest.mark.parametrize("symbol", ["circle", "square", "triangle"])
@pytest.mark.parametrize(("size", "stroke"), [(70, 3), (90, 9), (300, 12)])
def test_hollow_shapes_give_their_rim(see, symbol, size, stroke):
    real = shape(symbol, 320, 260, size, angle=0.2, colour=BLUE, stroke=stroke)
    (seen,) = see(photo([real])).objects
    assert seen.symbol == symbol
    assert seen.stroke == pytest.approx(stroke, abs=0.6)
    assert seen.colour == pytest.approx(BLUE, abs=0.06)


def test_a_thing_inside_a_hollow_is_an_object_too(see):
    found = see(photo([shape("square", 320, 240, 260, colour=BLUE, stroke=10), shape("circle", 300, 250, 50)])).objects
    assert sorted(item.symbol for item in found) == ["circle", "square"]


@pytest.mark.parametrize("away", [0, 15, 24, 27, 30])
def test_a_disc_in_a_small_ring_or_partly_on_its_rim_is_an_object(see, away):
    ring, disc = shape("circle", 320, 240, 104, colour=BLUE, stroke=9), shape("circle", 320 + away, 240, 44)
    found = sorted(see(photo([ring, disc])).objects, key=lambda item: item.size)
    assert [item.centre for item in found] == pytest.approx([disc.centre, ring.centre], abs=1)


@pytest.mark.parametrize("bend", [0.1, 0.3, 1.2])
def test_a_disc_on_the_joint_of_two_bars_is_not_stretched_beneath_them(see, bend):
    bars = [shape("square", 320 + 57 * math.cos(a), 240 + 57 * math.sin(a), 114, 28, a, BLUE) for a in (1, 4.14 + bend)]
    joint = nearest(see(photo([*bars, shape("circle", 320, 240, 28)])).objects, 320 + 240j)
    assert (joint.symbol, joint.width, joint.height) == (
        "circle",
        pytest.approx(28, abs=1.5),
        pytest.approx(28, abs=1.5),
    )


def test_a_partly_covered_shape_keeps_its_whole_outline_and_lies_underneath(see):
    under, over = shape("circle", 300, 240, 100), shape("square", 365, 250, 90, angle=0.3, colour=BLUE)
    found = see(photo([under, over])).objects
    circle, square = nearest(found, under.centre), nearest(found, over.centre)
    assert (len(found), circle.symbol, square.symbol) == (2, "circle", "square")
    assert outline_error(circle, under) < 1
    assert circle.visible < 0.85 < square.visible
    assert circle.layer < square.layer


def test_identical_discs_that_touch_are_two_objects(see):
    found = see(photo([shape("circle", 300, 240, 60), shape("circle", 359.5, 240, 60)])).objects
    assert sorted(round(item.x) for item in found if item.symbol == "circle") == pytest.approx([300, 359.5], abs=1)


def test_a_disc_over_the_border_and_a_long_bar_are_fitted(see):
    disc, bar = shape("circle", 10, 200, 90), shape("square", 350, 300, 480, 9, 0.4, BLUE)
    found = see(photo([disc, bar])).objects
    assert len(found) == 2
    assert outline_error(nearest(found, disc.centre), disc) < 1
    assert outline_error(nearest(found, bar.centre), bar) < 2


def test_print_does_not_split_an_object(see):
    picture = photo([shape("square", 320, 240, 260, 150, colour=YELLOW)])
    cv2.putText(picture, "FRAGILE", (215, 235), cv2.FONT_HERSHEY_DUPLEX, 1.5, (20, 20, 20), 3)
    cv2.circle(picture, (320, 280), 16, (20, 20, 200), -1)
    assert [item.symbol for item in see(picture).objects] == ["square"]


def patterned(kind):
    y, x = np.mgrid[:480, :640]
    dark = {"chequered": (x // 50 + y // 50) % 2 == 0, "ruled": (x % 40 < 2) | (y % 40 < 2), "planked": x % 90 < 3}
    return (table(grain=4) * np.where(dark[kind], 0.72, 1)[..., None]).astype(np.uint8)


@pytest.mark.parametrize("kind", ["chequered", "ruled", "planked"])
def test_a_pattern_on_the_table_is_no_object(see, kind):
    assert see(photo([], patterned(kind))).objects == ()
    assert len(see(photo(SHAPES, patterned(kind))).objects) == len(SHAPES)


@pytest.mark.parametrize("size", [(112, 84), (1000, 750), (3840, 2880)])
def test_positions_are_in_the_frames_own_pixels(see, size):
    scale = size[0] / 640
    picture = cv2.resize(photo(SHAPES[:4]), size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR)
    found = see(picture).objects
    for real in SHAPES[:4]:
        expected = (real.centre + 0.5 + 0.5j) * scale - 0.5 - 0.5j
        assert nearest(found, expected).symbol == real.symbol
        assert abs(nearest(found, expected).centre - expected) < 0.3 * max(scale, 1)


def test_shapes_are_found_in_a_grey_picture(see):
    grey = cv2.cvtColor(cv2.cvtColor(photo(SHAPES[:3]), cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)
    assert sorted(item.symbol for item in see(grey).objects) == ["circle", "circle", "square"]


def test_a_scene_with_too_many_shapes_is_marked_as_truncated(see):
    rng = np.random.default_rng(0)
    spots = [(x + rng.uniform(-4, 4), y + rng.uniform(-4, 4)) for x in range(20, 630, 28) for y in range(20, 470, 28)]
    scene = see(photo([shape("circle", x, y, 16, colour=rng.permutation(RED).tolist()) for x, y in spots]))
    assert scene.truncated
    assert MAX_REGIONS * 0.9 < len(scene.objects) <= MAX_REGIONS


@pytest.mark.parametrize("size", [(1, 1), (2, 3000), (3000, 2), (17, 31), (480, 640)])
def test_noise_of_any_shape_gives_finite_results(see, size):
    for grain in (1, 6):
        coarse = np.random.default_rng(1).integers(0, 256, (*(max(1, side // grain) for side in size), 3), np.uint8)
        scene = see(cv2.resize(coarse, size[::-1], interpolation=cv2.INTER_NEAREST))
        assert scene.view[2] == complex(size[1] - 0.5, size[0] - 0.5)
        assert all(math.isfinite(item.x + item.angle + item.p) and item.size > 0 for item in scene.objects)


@pytest.mark.parametrize("grain", [1, 4])
def test_a_frame_of_noise_is_marked_as_truncated(see, grain):
    noise = np.random.default_rng(2).integers(0, 256, (480 // grain, 640 // grain, 3), np.uint8)
    assert see(cv2.resize(noise, (640, 480), interpolation=cv2.INTER_NEAREST)).truncated
    assert not see(photo(SHAPES, patterned("chequered"))).truncated


def test_what_is_not_a_picture_is_refused(see):
    with pytest.raises(VividNetError, match="uint8"):
        see(np.zeros((40, 40, 3), np.float32))


def test_a_missing_device_is_named():
    with pytest.raises(VividNetError, match="cuda:99"):
        Perceiver(CapsuleNetwork(), "cuda:99")
