"""Tests which objects a teaching box selects."""

import pytest
from helpers.pictures import BLUE, HOUSE, photo, placed, primitives, shape
from hypothesis import given
from hypothesis import strategies as st

from vividnet_ros import Observation
from vividnet_ros.learning.answers.teacher import parts_in_box
from vividnet_ros.scene.planar import geometry
from vividnet_ros.scene.planar.box_selection import enclosed_by

PARTS = tuple(placed(HOUSE, 320, 240))
RIM = shape("square", 320, 240, 610, 450, colour=(0.3, 0.2, 0.4), stroke=14)


@pytest.mark.parametrize(
    "box",
    [
        (240, 160, 410, 290),
        (410, 290, 240, 160),
        (40, 40, 600, 440),
        (20, 20, 540, 260),
        (0, 0, 480, 380),
        (15, 180, 550, 465),
    ],
)
def test_a_box_inside_a_rim_or_over_part_of_it_does_not_take_it(box):
    assert enclosed_by((RIM, *PARTS), box) == PARTS


@pytest.mark.parametrize(
    "large", [shape("circle", 320, 240, 440), shape("square", 320, 280, 600, 8), shape("square", 400, 280, 310, 8)]
)
def test_a_box_takes_neither_the_tray_under_an_object_nor_a_rail_through_it(large):
    assert enclosed_by((large, *PARTS), (240, 160, 410, 290)) == PARTS


@given(primitives(), st.floats(0.75, 3))
def test_a_box_that_is_tight_or_loose_takes_its_object(item, scale):
    centre, width, height = geometry.box([item])
    low, high = (centre + way * scale * complex(width, height) / 2 for way in (-1, 1))
    assert enclosed_by([item], (low.real, low.imag, high.real, high.imag)) == (item,)


def test_a_tight_box_takes_a_ring_with_what_is_in_it():
    parts = (shape("circle", 0, 0, 100, stroke=4), shape("square", 0, 0, 20))
    assert enclosed_by(parts, (-42, -42, 42, 42)) == parts


def test_a_small_box_on_the_centre_of_a_large_object_still_points_at_it():
    assert parts_in_box(Observation((RIM,)), (310, 230, 330, 250), marks=False) == (RIM,)


def test_an_object_that_was_taught_in_the_middle_of_a_table_is_named_elsewhere(system):
    system.teach(photo([RIM, *PARTS]), "this is a house", box=(240, 160, 410, 290))
    seen = system.see(photo([RIM, *placed(HOUSE, 160, 330, 1.0), shape("circle", 500, 100, colour=BLUE)]))
    assert sorted(item.symbol for item in seen.objects) == ["circle", "house", "square"]
