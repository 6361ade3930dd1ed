"""Tests that objects of any size on the work surface are reported, and that the room, shadows and hands are not."""

import cv2
import numpy as np
import pytest
from helpers.pictures import BLUE, nearest, photo, shape, table
from support import pool_table

from vividnet_ros.perception.segmenting.surface_detection import find_surface
from vividnet_ros.scene.model import NEAR_ARM, Sighting

PLACES = [complex(250 + 90 * index, 180 + 55 * (index % 4)) for index in range(7)]


def balls_on(picture, diameter=18):
    for index, place in enumerate(PLACES):
        pool_table.ball(picture, place, diameter, pool_table.BALLS[index], roll=index if index % 2 else None)
    return picture


def test_the_outline_of_the_cloth_is_found():
    picture, (left, top, right, bottom) = pool_table.room((368, 208))
    outline = find_surface(pool_table.filmed(picture)).corners
    sides = outline.real.min(), outline.imag.min(), outline.real.max(), outline.imag.max()
    assert sides == pytest.approx((left, top, right, bottom), abs=6)


@pytest.mark.parametrize("size", [(16, 16), (16, 1280), (320, 240)])
def test_a_table_that_fills_the_picture_has_no_outline(size):
    assert find_surface(table(size, grain=6)) is None


@pytest.mark.parametrize("diameter", [14, 22, 40])
def test_each_glossy_or_striped_ball_is_one_circle_without_its_shadow_and_the_room_gives_nothing(system, diameter):
    seen = system.see(pool_table.filmed(balls_on(pool_table.room()[0], diameter))).objects
    assert [item.symbol for item in seen] == ["circle"] * len(PLACES)
    for place in PLACES:
        assert nearest(seen, place).centre == pytest.approx(place, abs=0.1 * diameter)
        assert nearest(seen, place).size == pytest.approx(diameter, rel=0.15)


@pytest.mark.parametrize("inset", [8, 32])
def test_a_drawn_arena_s_walls_stay_objects(system, inset):
    across = [shape("square", 320, y, 600 - 2 * inset, 16, colour=BLUE) for y in (inset + 4, 476 - inset)]
    down = [shape("square", x, 240, 16, 420 - 2 * inset, colour=BLUE) for x in (inset + 4, 636 - inset)]
    seen = system.see(photo([*across, *down, shape("circle", 300, 200)])).objects
    assert sorted(item.symbol for item in seen) == ["circle", *["square"] * 4]


@pytest.mark.parametrize("height", [200, 330])
def test_a_large_card_on_a_plain_table_is_an_object_and_not_the_surface(system, height):
    card = shape("square", 320, 240, 340, height, angle=0.1, colour=BLUE)
    seen = sorted(system.see(photo([card, shape("circle", 580, 100)])).objects, key=lambda item: item.size)
    assert [(item.symbol, round(item.width, -1)) for item in seen] == [("circle", 40), ("square", 340)]


def test_a_sheet_of_paper_with_things_on_it_is_the_surface(system):
    paper = shape("square", 320, 240, 460, 340, colour=(0.95, 0.95, 0.95))
    seen = system.see(photo([paper, shape("circle", 200, 200), shape("triangle", 400, 300)], table(level=70))).objects
    assert sorted(item.symbol for item in seen) == ["circle", "triangle"]


@pytest.mark.parametrize("size", [(640, 480), (1280, 720), (1920, 1080)])
def test_things_of_eight_pixels_are_found_beside_large_ones(system, size):
    rng = np.random.default_rng(0)
    places = [
        complex(x * size[0], y * size[1]) + complex(*rng.uniform(-9, 9, 2))
        for x in (0.1, 0.3, 0.9)
        for y in (0.1, 0.5, 0.9)
    ]
    large = shape("square", 0.6 * size[0], size[1] / 2, size[1] / 4, colour=BLUE)
    seen = system.see(
        photo([large, *(shape("circle", place.real, place.imag, 8) for place in places)], table(size))
    ).objects
    assert len(seen) == 10
    assert [nearest(seen, place).centre for place in places] == pytest.approx(places, abs=0.5)


def test_packed_coins_are_the_objects_and_the_gaps_are_not(system):
    rng, picture = np.random.default_rng(0), np.full((480, 640, 3), 45, np.uint8)
    places = [complex(42 + 80 * column + 40 * (row % 2), 34 + 69.5 * row) for row in range(7) for column in range(8)]
    for place in places:
        centre, metal = (round(place.real), round(place.imag)), np.array([150, 170, 180]) * rng.uniform(0.8, 1.2)
        cv2.circle(picture, centre, 39, metal.tolist(), -1, cv2.LINE_AA)
        cv2.circle(picture, centre, 34, (0.8 * metal).tolist(), 1, cv2.LINE_AA)
        cv2.putText(picture, "50", (centre[0] - 20, centre[1] + 10), 0, 1, (0.75 * metal).tolist(), 2, cv2.LINE_AA)
    seen = system.see(pool_table.filmed(picture)).objects
    whole = [place for place in places if 40 < place.real < 600 and 40 < place.imag < 440]
    assert [(nearest(seen, place).symbol, round(nearest(seen, place).size / 78, 1)) for place in whole] == [
        ("circle", 1)
    ] * len(whole)
    assert all(min(abs(item.centre - place) for place in places) < 30 for item in seen)


@pytest.mark.parametrize("seed", [0, 100, 500])
def test_a_hand_hides_a_ball_and_is_no_object(system, seed):
    empty, seen = balls_on(pool_table.room()[0]), []
    for step, reach in enumerate([*range(120, 330, 14), *[330] * 12, *range(330, 120, -14)]):
        pool_table.hand(picture := empty.copy(), complex(reach, PLACES[0].imag))
        seen.append(system.watch(pool_table.filmed(picture, seed + step), step / 30))
    first = nearest(seen[0].objects, PLACES[0]).track
    assert {item.track for scene in seen for item in scene.objects} == {item.track for item in seen[0].objects}
    sightings = [next(item for item in scene.objects if item.track == first) for scene in seen]
    assert (sightings[20].sighting, sightings[-1].sighting) == (Sighting.COASTED, Sighting.MEASURED)
    assert any(NEAR_ARM in item.attributes for item in sightings)
    assert NEAR_ARM not in sightings[-1].attributes


def test_a_hand_over_the_picture_s_border_is_no_object_either(system):
    picture = photo([shape("circle", 450, 150)]).astype(np.float32)
    pool_table.hand(picture, 300 + 260j, width=90)
    scene = system.see(pool_table.filmed(picture))
    assert [item.symbol for item in scene.objects] == ["circle"]
    assert len(scene.masked) == 1


def test_the_room_stays_out_while_someone_hides_most_of_the_table(system):
    seen = []
    for step in range(14):
        picture = balls_on(pool_table.room()[0])
        if 6 <= step < 10:
            picture[:, 300:700] = (60, 40, 30)
        seen.append(system.watch(pool_table.filmed(picture, step), step / 30))
    assert all(150 < item.x < 870 and 85 < item.y < 490 for scene in seen for item in scene.objects)


def test_a_frame_of_noise_gives_no_objects(system):
    noise = np.random.default_rng(0).integers(0, 256, (120, 160, 3), np.uint8)
    scene = system.see(cv2.resize(noise, (640, 480), interpolation=cv2.INTER_NEAREST))
    assert (scene.objects, scene.truncated) == ((), True)


def test_a_hand_that_rests_beside_a_ball_raises_no_question(system, learner):
    picture = balls_on(pool_table.room()[0])
    pool_table.hand(picture, PLACES[1] - 16)
    for step in range(30):
        learner.agent.observe(system.watch(pool_table.filmed(picture, step), step / 10))
    assert not learner.agent.questions
