"""Tests tracking on drawn video: identity, velocity, occlusion, camera motion and episodes."""

import math
from itertools import pairwise

import cv2
import numpy as np
import pytest
from helpers.pictures import BLUE, ELL, GREEN, HOUSE, blob, nearest, photo, placed, shape, table

from vividnet_ros.perception.tracking.velocity_estimation import rate
from vividnet_ros.scene.model import Ending, Sighting

FPS = 30


def film(system, scenes, top=None):
    return [system.watch(photo(items, top, seed), seed / FPS) for seed, items in enumerate(scenes)]


def test_identical_discs_that_pass_keep_their_tracks_and_velocities(system):
    seen = film(system, ([shape("circle", 200 + 12 * i, 210), shape("circle", 440 - 12 * i, 260)] for i in range(20)))
    assert {(item.track, round(item.y)) for scene in seen for item in scene.objects} == {(1, 210), (2, 260)}
    assert nearest(seen[-1].objects, 430 + 210j).velocity == pytest.approx(360, abs=1)
    assert {scene.episode for scene in seen} == {1}


def test_velocity_is_sharp_across_a_bounce(system):
    seen = film(system, ([shape("circle", 400 - 8 * abs(i - 10), 200)] for i in range(14)))
    assert [scene.objects[0].vx for scene in seen[9:]] == pytest.approx([240, 240, -240, -240, -240], abs=5)


def test_a_steady_rate_averages_out_noise():
    times = np.arange(8) / FPS
    errors = [
        rate(times, 50 * times + noise, 0.1).value - 50 for noise in np.random.default_rng(0).normal(0, 0.1, (200, 8))
    ]
    assert np.std(errors) < 0.3 * 0.1 * math.sqrt(2) * FPS


@pytest.mark.parametrize("item", [shape("square", width=70), shape("triangle", width=80, height=69), blob(ELL)])
def test_angles_run_on_through_symmetric_poses(system, item):
    seen = [scene.objects[0] for scene in film(system, ([item.moved(300 + 200j, 0.25 * i)] for i in range(30)))]
    assert np.diff([step.angle for step in seen]) == pytest.approx(0.25, abs=0.04)
    assert seen[-1].spin == pytest.approx(7.5, abs=0.4)


def test_a_disc_keeps_its_track_through_an_occlusion(system):
    cover = shape("square", 320, 240, 110, 220, colour=BLUE)
    seen = film(system, ([shape("circle", 180 + 8 * i, 240), cover] for i in range(36)))
    discs = [next(item for item in scene.objects if item.symbol == "circle") for scene in seen]
    assert len({disc.track for disc in discs}) == 1
    assert (discs[17].sighting, discs[17].visible) == (Sighting.COASTED, 0)
    assert [disc.x for disc in discs] == pytest.approx([180 + 8 * i for i in range(36)], abs=4)


def test_a_hidden_track_lasts_until_its_place_is_seen_to_be_empty(system):
    covers = [
        shape("square", x, 240, 120, colour=BLUE) for x in (*range(150, 300, 25), *[300] * 20, *range(300, 560, 20))
    ]
    seen = film(system, ([shape("circle", 300, 240)] * (i < 10) + [cover] for i, cover in enumerate(covers)))
    disc = nearest(seen[0].objects, 300 + 240j).track
    assert next(item.centre for item in seen[25].objects if item.track == disc) == pytest.approx(300 + 240j, abs=2)
    assert (disc, Ending.GONE) in [end for scene in seen[26:] for end in scene.ended]


def test_overlapping_discs_of_one_colour_do_not_flicker_between_a_blob_and_its_pieces(system):
    eight = [shape("circle", way * 44, 0, 100, colour=GREEN) for way in (-1, 1)]
    seen = film(system, (placed(eight, 320, 240, 0.11 * i) for i in range(60)), table(grain=5))
    readings = [sorted((item.track, item.symbol) for item in scene.objects) for scene in seen]
    # The first frames may have the rarer reading, which is then given up once.
    assert sum(before != after for before, after in pairwise(readings)) <= 1


def test_leaving_the_picture_differs_from_vanishing(system):
    seen = film(
        system, ([shape("circle", 560 + 10 * i, 100)] + [shape("square", 200, 300)] * (i < 5) for i in range(16))
    )
    tracks = {item.symbol: item.track for item in seen[0].objects}
    ends = dict(end for scene in seen for end in scene.ended)
    assert ends == {tracks["circle"]: Ending.OUT_OF_VIEW, tracks["square"]: Ending.GONE}


def test_the_cameras_motion_is_taken_out(system):
    world = photo([shape("circle", 300, 300), shape("square", 500, 250, colour=GREEN)], table((900, 700), grain=7))
    for i in range(24):
        turn, x, y = 0.003 * i, 100 + 3.0 * i, 100 - 1.5 * i
        warp = np.array([[math.cos(turn), -math.sin(turn), x], [math.sin(turn), math.cos(turn), y]])
        scene = system.watch(
            cv2.warpAffine(world, warp, (640, 480), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP), i / FPS
        )
    assert (scene.camera.x, scene.camera.y) == pytest.approx((69, -34.5), abs=1)
    assert scene.camera.angle == pytest.approx(0.069, abs=0.003)
    assert [abs(item.velocity) for item in scene.objects] == pytest.approx([0, 0], abs=5)


@pytest.mark.parametrize("grain", [0, 7])
def test_moving_objects_do_not_move_a_fixed_camera(system, grain):
    seen = film(system, (placed(HOUSE, 200 + 6 * i, 240, 0, 1.5) for i in range(20)), table(grain=grain))
    assert {scene.camera.origin for scene in seen} == {0}


def test_a_taught_object_has_one_track_and_its_own_motion(system):
    system.teach(photo(placed(HOUSE, 320, 240)), "house")
    seen = [scene.objects for scene in film(system, (placed(HOUSE, 200 + 4 * i, 240, 0.2 * i) for i in range(24)))]
    assert {(len(roots), roots[0].symbol, roots[0].track) for roots in seen} == {(1, "house", seen[0][0].track)}
    assert (seen[-1][0].angle, seen[-1][0].spin) == pytest.approx((4.6, 6), rel=0.03)


def test_time_turning_back_starts_an_episode_with_new_tracks(system):
    picture = photo([shape("circle", 200, 200)])
    seen = [system.watch(picture, time) for time in (5.0, 5.1, 0.0)]
    assert [(scene.episode, scene.sequence, scene.objects[0].track) for scene in seen] == [
        (1, 0, 1),
        (1, 1, 1),
        (2, 0, 2),
    ]
