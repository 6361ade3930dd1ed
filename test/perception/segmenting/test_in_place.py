"""Tests that known objects are followed precisely without the network, and that it still reads whatever changes."""

import cmath
import math
import subprocess
import sys

import cv2
import numpy as np
import pytest
from helpers import ROOT
from helpers.pictures import BLUE, GREEN, TEE, blob, nearest, photo, placed, shape, table
from hypothesis import given
from hypothesis import strategies as st

from vividnet_ros.capsules.semantic.network import CapsuleNetwork
from vividnet_ros.perception.perceiver import Perceiver
from vividnet_ros.perception.segmenting import partial_reading
from vividnet_ros.perception.segmenting.in_place import label_painting
from vividnet_ros.perception.segmenting.unet_encoder import UNetEncoder
from vividnet_ros.scene.drawing.render import paint
from vividnet_ros.scene.model import Sighting
from vividnet_ros.scene.planar import geometry, polygons
from vividnet_ros.scene.planar.shapes import BLOB

TOP = table((400, 300), grain=5)
RING = shape("circle", 300, 200, 120, stroke=9.0)
# The frame in which something happens, by when the scene has long been known.
EVENT = 9


@pytest.fixture
def watch(monkeypatch):
    """Follows scenes or pictures. Returns each frame's measured objects, and the frames that the network read."""

    def run(frames):
        perceiver, seen, read, encode = Perceiver(CapsuleNetwork()), [], [], UNetEncoder.__call__
        monkeypatch.setattr(UNetEncoder, "__call__", lambda *given: read.append(len(seen)) or encode(*given))
        for step, frame in enumerate(frames):
            picture = frame if isinstance(frame, np.ndarray) else photo(frame, TOP, step)
            objects = perceiver.follow(picture, step * 10**9 // 30, "camera").objects
            seen.append([item for item in objects if item.sighting is Sighting.MEASURED])
        return seen, read

    return run


@pytest.mark.parametrize(
    "thing",
    [
        shape("circle"),
        shape("circle", width=70, height=40),
        shape("circle", width=60, stroke=9.0),
        shape("square", width=150, height=14),
        shape("triangle", width=70, height=50, skew=0.2),
        blob(TEE),
    ],
    ids=["disc", "ellipse", "ring", "bar", "triangle", "tee"],
)
def test_a_shape_that_moves_turns_and_bounces_is_followed_with_no_network(watch, thing):
    places = [110 + 150j + 6.3 * (12 - abs(step - 12)) + 0.7j * step for step in range(20)]
    seen, read = watch([thing.moved(place, 0.03 * step)] for step, place in enumerate(places))
    assert read == [0, 1, 2, 3]
    (found,) = zip(*seen, strict=True)
    assert {(item.track, item.symbol) for item in found} == {(found[0].track, thing.symbol)}
    assert [item.centre for item in found] == pytest.approx(places, abs=0.3)
    if thing.symmetry:
        turns = np.array([item.angle for item in found[4:]]) - 0.03 * np.arange(16)
        assert np.ptp(turns) < math.radians(0.5)
    if not thing.contour:
        assert [item.size for item in found] == pytest.approx([thing.size] * 20, abs=0.5)


def test_a_creeping_disc_advances_in_every_frame_and_across_a_new_reading(watch):
    seen, read = watch([shape("circle", 200 + 0.1 * step, 150)] for step in range(40))
    assert read == [0, 1, 2, 3, 33]
    assert np.diff([item.x for (item,) in seen[1:]]) == pytest.approx([0.1] * 38, abs=0.07)


def test_twins_that_collide_keep_their_places_and_sizes(watch):
    def places(step):
        return [160 + 150j + 7 * min(step - EVENT, 0), 200 + 150j + 7 * max(step - EVENT, 0)]

    seen, read = watch([shape("circle").moved(place) for place in places(step)] for step in range(15))
    assert read == [0, 1, 2, 3]
    for step, items in enumerate(seen):
        assert sorted((item.centre for item in items), key=abs) == pytest.approx(places(step), abs=0.2)
        assert [item.size for item in items] == pytest.approx([40, 40], abs=0.3)


def test_a_shadow_moves_with_its_object_and_calls_for_no_network(watch):
    def lit(step):
        disc, shadow = shape("circle", 100 + 5 * step, 150), TOP.copy()
        paint(shadow, shape("circle", disc.x + 4, disc.y + 3, colour=(0.48,) * 3))
        return photo([disc], cv2.GaussianBlur(shadow, (0, 0), 1.5), step)

    seen, read = watch(map(lit, range(14)))
    assert read == [0, 1, 2, 3]
    assert [item.centre for (item,) in seen] == pytest.approx([100 + 5 * step + 150j for step in range(14)], abs=0.4)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ([], [shape("square", 300, 220, colour=BLUE)]),
        ([shape("square", 300, 220, colour=BLUE)], []),
        ([shape("square", 300, 220, colour=BLUE)], [shape("square", 300, 220, colour=GREEN)]),
        ([shape("square", 300, 220, colour=BLUE)], [shape("circle", 300, 220, colour=BLUE)]),
        ([shape("square", 300, 220, 120, 14, colour=BLUE)], [shape("square", 290, 220, 100, 14, colour=BLUE)]),
        ([], [shape("circle", 100 + 4 * EVENT, 131, 20, colour=GREEN)]),
        ([RING], [RING, shape("square", 300, 200)]),
    ],
    ids=["new", "gone", "recoloured", "reshaped", "shortened", "new and touching", "new in a hollow"],
)
def test_a_change_shows_in_its_own_frame(watch, before, after):
    scenes = [[shape("circle", 100 + 4 * step, 100), *(before if step < EVENT else after)] for step in range(EVENT + 1)]
    seen, read = watch(scenes)
    assert read == [0, 1, 2, 3, EVENT]
    assert len(seen[-1]) == len(scenes[-1])
    for real in scenes[-1]:
        found = nearest([item for item in seen[-1] if bool(item.stroke) == bool(real.stroke)], real.centre)
        assert (found.centre, found.size) == pytest.approx((real.centre, real.size), abs=1.5)
        assert found.colour == pytest.approx(real.colour, abs=0.06)


def test_the_network_reads_only_round_what_keeps_changing_and_everything_in_every_fifth_pass(watch, monkeypatch):
    shares, read_parts = [], partial_reading.read

    def noted(network, features, *rest):
        shares.append(0.0)

        def counted(crop):
            shares[-1] += crop.size / features.size
            return network(crop)

        return read_parts(counted, features, *rest)

    monkeypatch.setattr(partial_reading, "read", noted)
    still = [shape("square", 300, 220, colour=BLUE), shape("circle", 140, 90, colour=GREEN)]
    scenes = [[shape(("square", "circle")[step % 2], 70, 70), *still] for step in range(14)]
    seen, _ = watch(scenes)
    assert [share == 1 for share in shares[-10:]] == [False, False, False, False, True] * 2
    assert max(shares[-5:-1]) < 0.4
    for found, real in zip(seen, scenes, strict=True):
        assert sorted(item.x for item in found) == pytest.approx(sorted(item.x for item in real), abs=0.5)


def test_what_a_moving_object_uncovers_is_found(watch):
    coin = shape("circle", 150, 150, 24, colour=GREEN)
    seen, _ = watch([coin, shape("square", 150 + 6 * max(step - 5, 0), 150, 70)] for step in range(16))
    assert nearest(seen[-1], coin.centre).centre == pytest.approx(coin.centre, abs=0.5)


@pytest.mark.parametrize("gap", [3, 4, 6])
def test_squares_of_one_colour_that_were_read_as_one_are_two_once_they_part(watch, gap):
    whole, halves = [shape("square", 200, 150, 100, 50)], [shape("square", x, 150, 50) for x in (175, 225 + gap)]
    top = table()
    seen, _ = watch(photo(whole if step < EVENT else halves, top, step) for step in range(EVENT + 6))
    for items in seen[EVENT + 2 :]:
        assert sorted(item.x for item in items) == pytest.approx([175, 225 + gap], abs=0.7)


def test_a_hole_that_opens_in_a_large_disc_is_read_at_once(watch):
    disc, hole = shape("circle", 200, 150, 120), shape("circle", 200, 150, 12, colour=(175 / 255,) * 3)
    _, read = watch([disc] if step < EVENT else [disc, hole] for step in range(EVENT + 1))
    assert read == [0, 1, 2, 3, EVENT]


def test_print_of_the_tables_colour_turns_with_its_object_and_calls_for_no_network(watch):
    parts = [shape("square", width=70), shape("square", 14, 0, 8, 24, colour=(175 / 255,) * 3)]
    _, read = watch(placed(parts, 150 + 3 * step, 150, 0.1 * step) for step in range(16))
    assert read == [0, 1, 2, 3]


def test_a_pale_newcomer_beside_a_known_object_shows_at_once_on_a_strongly_grained_table(watch):
    top, disc = table(grain=10), shape("circle", 300, 240, 60)
    block = shape("square", 340, 240, 16, 30, colour=(0.84, 0.76, 0.57))
    seen, _ = watch(photo([disc] if step < EVENT else [disc, block], top, step) for step in range(EVENT + 1))
    assert nearest(seen[-1], block.centre).centre == pytest.approx(block.centre, abs=1)


def test_an_uncovered_object_of_a_shadows_colour_is_found_once_its_cover_has_moved_on(watch):
    coin = shape("circle", 150, 150, 30, colour=(0.44,) * 3)
    seen, _ = watch([coin, shape("square", 150 + 8 * max(step - 5, 0), 150, 70)] for step in range(17))
    assert nearest(seen[-1], coin.centre).centre == pytest.approx(coin.centre, abs=0.5)


def test_the_outline_of_a_blob_that_slowly_bends_keeps_up_with_it(watch):
    bent = [TEE + 0.6 * max(step - 4, 0) * (TEE.imag > 50) for step in range(24)]
    things = [BLOB.around(shape("blob"), corners + 200 + 130j) for corners in bent]
    seen, _ = watch([thing] for thing in things)
    for (found,), thing in zip(seen, things, strict=True):
        assert np.abs(geometry.outer_distance(found, geometry.outline(thing))).max() < 3.5


def test_a_disc_that_slides_under_a_cover_of_known_shape_is_reported_as_partly_hidden(watch):
    cover = shape("square", 250, 150, 100, 200, colour=BLUE)
    seen, _ = watch([shape("circle", 150 + 3 * step, 150), cover] for step in range(16))
    disc = nearest(seen[-1], 195 + 150j)
    assert (disc.x, disc.size) == pytest.approx((195, 40), abs=0.5)
    assert disc.visible == pytest.approx(0.66, abs=0.1)


def test_no_loop_is_left_to_be_compiled_or_loaded_in_a_frame():
    script = """
from helpers.pictures import TEE, blob, photo, shape
from numba.core.event import install_recorder
from vividnet_ros.capsules.semantic.network import CapsuleNetwork
from vividnet_ros.perception.perceiver import Perceiver

with install_recorder("numba:compiler_lock") as at_start:
    perceiver = Perceiver(CapsuleNetwork())
with install_recorder("numba:compiler_lock") as later:
    for step in range(10):
        scene = [shape("circle", 100 + 12 * abs(step - 6), 150), blob(TEE, 300, 150), shape("square", 500, 300)]
        perceiver.follow(photo(scene[: 2 + step // 8]), step * 10**8, "camera")
assert at_start.buffer and not later.buffer
"""
    subprocess.run([sys.executable, "-c", script], cwd=ROOT / "test", check=True)


@given(st.lists(st.complex_numbers(max_magnitude=30), min_size=3, max_size=8))
def test_a_painted_polygon_holds_the_pixels_whose_centres_are_inside(corners):
    corners = np.array(corners) + cmath.rect(20, 0.7)
    labels = label_painting.painted(np.zeros((30, 40), np.uint8), corners[None], np.array([7], np.uint8), np.arange(1))
    distances = polygons.signed_distance(corners, np.arange(40) + 1j * np.arange(30)[:, None])
    assert (labels[distances < -1e-6] == 7).all()
    assert not labels[distances > 1e-6].any()
