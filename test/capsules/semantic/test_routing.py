"""Tests routing-by-agreement: how taught composites are recognised from their parts."""

import math
from dataclasses import replace

import pytest
from helpers.pictures import BLUE, ELL, GREEN, HOUSE, TEE, blob, placed, shape
from hypothesis import given
from hypothesis import strategies as st

from vividnet_ros.learning.answers.answer_parser import Answer
from vividnet_ros.learning.answers.teacher import Teacher
from vividnet_ros.scene.model import Sighting, frame_view
from vividnet_ros.scene.planar import geometry

VIEW = frame_view(640, 480)


@pytest.fixture
def teacher(tmp_path):
    teacher = Teacher(tmp_path)
    teacher.teach(HOUSE, Answer("house"))
    return teacher


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    teacher = Teacher(tmp_path_factory.mktemp("state"))
    teacher.teach(HOUSE, Answer("house"))
    return teacher.network


def symbols(roots):
    return sorted(root.symbol for root in roots)


@given(st.floats(-3.1, 3.1), st.floats(0.3, 3), st.permutations(HOUSE))
def test_one_example_is_recognised_at_any_angle_and_scale(network, angle, scale, parts):
    seen = placed(parts, 300, 200, angle, scale)
    (house,) = network.parse(seen)
    centre, width, height = geometry.box(seen, angle)
    assert (house.symbol, house.route) == ("house", 1)
    assert (house.centre, house.angle, house.width, house.height) == pytest.approx(
        (centre, angle, width, height), abs=1e-6
    )
    assert min(house.p, *(part.agreement for part in house.parts)) > 0.99


def test_the_same_parts_rearranged_or_mirrored_are_no_house(network):
    a, b, c, d = HOUSE
    assert len(network.parse([a, b, c.moved(d.centre), d.moved(c.centre)])) == 4
    assert len(network.parse([a, b.moved(b.centre, math.pi), c.moved(60j), d])) == 4


@pytest.mark.parametrize("lost", range(4))
def test_a_hidden_part_is_filled_in_but_one_plainly_absent_is_not(network, lost):
    parts = placed(HOUSE, 300, 200, 1.0)
    missing = parts.pop(lost)
    assert "house" not in symbols(network.parse(parts, VIEW))
    cover = shape("circle", missing.x, missing.y, 2 * geometry.bounding_radius(missing) + 30, colour=(0.1, 0.1, 0.1))
    house, rest = network.parse([*parts, cover], VIEW)
    filled = house.parts[lost]
    assert (rest, filled.sighting, filled.p, filled.symbol) == (cover, Sighting.FILLED, 0, missing.symbol)
    assert filled.centre == pytest.approx(missing.centre, abs=1e-6)


def test_a_part_beyond_the_border_is_filled_in(network):
    parts = placed(HOUSE, 604, 200)
    assert symbols(network.parse([part for part in parts if part.x < 640], VIEW)) == ["house"]


def test_two_houses_and_a_stray_share_no_part(network):
    parts = [*placed(HOUSE, 150, 200), *placed(HOUSE, 300, 210, 0.4), shape("circle", 230, 120, 34)]
    roots = network.parse(parts, VIEW)
    assert symbols(roots) == ["circle", "house", "house"]
    assert len({leaf.centre for root in roots for leaf in root.leaves()}) == len(parts)


def test_composites_nest_three_levels_deep_through_either_route(teacher):
    hut = HOUSE[:2]
    assert teacher.teach(hut, Answer("house")).remedy.value == "new_route"

    def street(x, y, angle=0.0):
        return placed([*placed(HOUSE, -90, 0), *placed(hut, 90, 0, 0.5)], x, y, angle)

    teacher.teach(teacher.network.parse(street(0, 0)), Answer("street"))
    teacher.teach(teacher.network.parse([*street(0, 0), *street(0, 200, 2.0)]), Answer("town"))
    (town,) = teacher.network.parse(placed([*street(0, 0), *street(0, 200, 2.0)], 40, 70, -1.2, 0.6))
    assert (town.symbol, symbols(town.parts)) == ("town", ["street", "street"])
    assert sorted(house.route for house in town.parts[0].parts) == [1, 2]


def test_symmetry_is_found_through_the_parts(teacher):
    blades = [
        part for turn in range(3) for part in placed([shape("triangle", 0, -50, 30, 60)], 0, 0, turn * math.tau / 3)
    ]
    teacher.teach([shape("circle", width=40), *blades], Answer("fan"))
    teacher.teach([*placed(blades, -100, 0), *placed(blades, 100, 0, math.pi)], Answer(symbol="twin fan"))
    teacher.teach(teacher.network.parse([*placed(HOUSE, -99, 0), *placed(HOUSE, 99, 0, math.pi)]), Answer("semi"))
    orders = {name: teacher.network.decode(name).symmetry for name in teacher.network.capsules}
    assert orders == {"house": 1, "fan": 3, "twin fan": 2, "semi": 2}


def test_a_lone_part_is_known_by_outline_colour_and_size(teacher):
    teacher.teach([blob(TEE)], Answer("tee"))
    teacher.teach([shape("circle", width=40, colour=BLUE)], Answer("puck"))
    stubby = TEE.real + 1j * TEE.imag.clip(max=30)
    for item, symbol in (
        (blob(TEE, 200, 100, 2.2), "tee"),
        (blob(ELL), "blob"),
        (blob(stubby), "blob"),
        (shape("circle", 9, 9, 44, colour=BLUE), "puck"),
        (shape("circle", 9, 9, 44, colour=GREEN), "circle"),
        (shape("circle", 9, 9, 140, colour=BLUE), "circle"),
        (shape("square", 9, 9, 40, colour=BLUE), "square"),
    ):
        assert symbols(teacher.network.parse([item])) == [symbol]


def test_concentric_parts_are_recognised(teacher):
    washer = [shape("square", width=80, stroke=6), shape("circle", width=30, colour=BLUE)]
    teacher.teach(washer, Answer("target"))
    assert symbols(teacher.network.parse(placed(washer, 50, 60, 0.4, 1.1))) == ["target"]


def test_the_runner_up_is_the_best_other_reading(teacher):
    barn = [*HOUSE[:3], replace(HOUSE[3], y=-30.0, x=-75.0)]
    teacher.teach(barn, Answer("barn"))
    (house,) = teacher.network.parse(HOUSE)
    assert (house.symbol, house.runner_up) == ("house", "barn")
    assert 0.3 < house.runner_up_p < 0.75
