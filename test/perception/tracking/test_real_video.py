"""Tests that tracks and symbols survive what real cameras add: highlights, blur, auto-exposure and uneven stamps."""

import json

import numpy as np
import pytest
from helpers.pictures import BLUE, ELL, GREEN, TEE, blob, nearest, photo, shape, table
from support import pool_table

from vividnet_ros import VividNet
from vividnet_ros.capsules.knowledge.lessons import Knowledge, Lesson, Remedy
from vividnet_ros.capsules.semantic.fragments import joined
from vividnet_ros.capsules.semantic.network import CapsuleNetwork
from vividnet_ros.perception.tracking.motion_noise import MotionNoise
from vividnet_ros.physics.model.kind_matching import unlikeness
from vividnet_ros.scene.model import FIRST_TAUGHT_ID

FPS = 30


def brightened(picture, gain):
    return (picture * gain).clip(0, 255).astype(np.uint8)


def test_rolling_balls_keep_their_tracks_and_still_ones_have_no_speed(system):
    seen = [system.watch(picture, step / FPS) for step, picture in enumerate(pool_table.shot(40))]
    assert len({item.track for scene in seen for item in scene.objects}) == 16
    assert {item.symbol for scene in seen for item in scene.objects} == {"circle"}
    for scene in seen[8:]:
        speeds = sorted(abs(item.velocity) for item in scene.objects)
        assert speeds == pytest.approx([0] * 14 + [120, 211], rel=0.15)
        assert not any(item.spin for item in scene.objects)


def test_each_ball_keeps_its_track_through_a_hard_collision(system):
    seen, empty = [], pool_table.room()[0]
    for step in range(14):
        picture, struck = empty.copy(), step - 7
        white, red = (500 + 38 * struck, 520) if struck <= 0 else (500 + 2 * struck, 520 + 36 * struck)
        pool_table.ball(picture, red + 300j, 20, pool_table.BALLS[2], roll=red / 10, streak=14 * (struck > 0))
        pool_table.ball(picture, white + 300j, 20, pool_table.BALLS[-1], streak=14 * (struck <= 0))
        seen.append(system.watch(pool_table.filmed(picture, step), step / FPS))
    orders = {
        tuple((item.track, item.symbol) for item in sorted(scene.objects, key=lambda ball: ball.x)) for scene in seen
    }
    assert [[symbol for _, symbol in order] for order in orders] == [["circle", "circle"]]


@pytest.mark.parametrize("gain", [0.5, 1.3])
def test_a_change_of_exposure_keeps_tracks_and_names(system, gain):
    things = [
        blob(TEE, 150, 200, colour=(0.7, 0.6, 0.3)),
        shape("circle", 330, 300, colour=GREEN),
        shape("square", 480, 150, colour=BLUE),
    ]
    system.teach(photo(things), "this is a tee", box=(50, 100, 250, 300))
    seen = [
        system.watch(brightened(photo(things, seed=step), gain if step > 5 else 1), step / FPS) for step in range(12)
    ]
    assert len({tuple(sorted((item.track, item.symbol) for item in scene.objects)) for scene in seen}) == 1
    assert "tee" in [item.symbol for item in system.see(brightened(photo(things), gain)).objects]


def test_a_darker_thing_on_the_same_table_is_not_taken_for_a_change_of_exposure(system):
    top = table(level=40)
    system.teach(photo([blob(TEE, 300, 200, colour=(0.95, 0.95, 0.95))], top), "this is a white tee")
    assert system.see(photo([blob(TEE, 300, 200, colour=(0.45, 0.45, 0.45))], top)).objects[0].symbol == "blob"


def test_a_lesson_on_a_track_includes_its_earlier_views(tmp_path):
    looks = [
        blob(ELL, colour=colour) for colour in ((0.25, 0.3, 0.75), (0.45, 0.4, 0.6), (0.6, 0.45, 0.4), (0.7, 0.45, 0.2))
    ]
    frames = [photo([looks[step // 5].moved(150 + 12 * step + 240j)], seed=step) for step in range(20)]
    with VividNet(tmp_path / "still") as still:
        still.teach(frames[-1], "this is a bracket")
        assert still.see(frames[0]).objects[0].symbol == "blob"
    with VividNet(tmp_path / "video") as system:
        last = [system.watch(picture, step / FPS) for step, picture in enumerate(frames)][-1]
        assert "views" in system.teach_scene(last, "this is a bracket", [last.objects[0].track]).message
    with VividNet(tmp_path / "video") as system:
        assert [system.see(picture).objects[0].symbol for picture in frames[::5]] == ["bracket"] * 4
        system.knowledge.undo(1)
        assert system.see(frames[0]).objects[0].symbol == "blob"
    assert json.loads((tmp_path / "video/knowledge.json").read_text())["format"] == 3


def test_a_name_outlasts_a_frame_in_which_the_outline_is_spoilt(system):
    system.teach(photo([blob(TEE, 300, 200)]), "this is a tee")
    glare = [shape("square", 335, 182, 26, 30, colour=(175 / 255,) * 3)]
    seen = [
        system.watch(photo([blob(TEE, 300, 200), *glare * (step == 8)], seed=step), step / FPS) for step in range(12)
    ]
    assert len({(item.track, item.symbol) for scene in seen for item in scene.objects}) == 1


@pytest.mark.parametrize("jitter", [0.0, 0.008])
def test_uneven_stamps_are_measured_and_a_fall_is_not_taken_for_them(jitter):
    rng, noise, times = np.random.default_rng(0), MotionNoise(), np.arange(120) / FPS
    taken = times + rng.normal(0, jitter, len(times))
    centres = 300 * taken + 100j * taken**2 + rng.normal(0, 0.1, (len(times), 2)) @ (1, 1j)
    for end in range(len(times)):
        noise.add(times[:end], centres[:end], 0.1)
    noise.update()
    assert noise.at(500) == pytest.approx(np.hypot(0.1, 500 * jitter), rel=0.3)


def test_uneven_stamps_do_not_shake_a_velocity(system):
    late = np.random.default_rng(0).uniform(-0.3, 0.3, 30)
    seen = [system.watch(photo([shape("circle", 80 + 15 * (i + late[i]), 200)], seed=i), i / FPS) for i in range(30)]
    assert [nearest(scene.objects, 200j).vx for scene in seen[12:]] == pytest.approx([450] * 18, rel=0.12)


@pytest.mark.parametrize("first_cut", [True, False])
def test_a_part_that_highlights_cut_in_some_frames_is_one_named_thing(system, first_cut):
    def bolt(x, cut):
        head = shape("square", x, 120, 56, 36, colour=(0.62, 0.62, 0.62) if cut else (0.85, 0.85, 0.85))
        return [head, shape("square", x, 228, 26, 180, colour=(0.85, 0.85, 0.85))]

    top = table(level=70)
    system.teach(photo(bolt(300, True), top), "this is a bolt")
    seen = [system.watch(photo(bolt(100 + 8 * i, (i < 8) == first_cut), top, i), i / FPS) for i in range(24)]
    assert [[item.symbol for item in scene.objects] for scene in (seen[4], seen[-1])] == [["bolt"], ["bolt"]]


@pytest.mark.parametrize("turn", [0.0, 0.9, 2.5, -1.8])
def test_an_object_has_one_pose_whether_it_is_read_in_pieces_or_as_one_blob(turn):
    pieces = (shape("square", 0, 0, 120, 30), shape("square", 0, 60, 30, 90))
    network = CapsuleNetwork(Knowledge((Lesson(1, Remedy.NEW_CAPSULE, "tee", FIRST_TAUGHT_ID, "", pieces),)))
    placed = [item.moved(300 + 200j + item.centre * np.exp(1j * turn), turn) for item in pieces]
    [cut], [whole] = network.parse(placed), network.parse([joined(placed)])
    assert (cut.symbol, len(cut.parts), whole.symbol, len(whole.parts)) == ("tee", 2, "tee", 1)
    assert abs(whole.centre - cut.centre) < 2
    assert np.exp(1j * whole.angle) == pytest.approx(np.exp(1j * turn), abs=0.03)
    assert (whole.width, whole.height) == pytest.approx((cut.width, cut.height), rel=0.03)


def test_a_faint_thing_that_starts_to_move_is_followed_at_once(system):
    places = [200 + 4 * max(step - 9, 0) for step in range(16)]
    seen = [
        system.watch(photo([shape("circle", x, 200, colour=(0.73, 0.73, 0.64))], seed=i), i / FPS)
        for i, x in enumerate(places)
    ]
    assert [scene.objects[0].x for scene in seen] == pytest.approx(places, abs=1)


@pytest.mark.parametrize("arrival", [6, 7, 8])
def test_a_small_thing_that_comes_into_a_still_scene_is_listed_within_three_frames(system, arrival):
    top = table((1280, 720))
    frames = [photo([shape("circle", 700, 300, 10)] * (step >= arrival), top, step) for step in range(arrival + 3)]
    assert [len(system.watch(picture, step / FPS).objects) for step, picture in enumerate(frames)][-1] == 1


def test_a_taught_bolt_is_not_confused_with_plain_bars(system):
    bolt = np.array([0, 20, 20 + 9j, 200 + 9j, 200 + 29j, 20 + 29j, 20 + 38j, 38j])
    system.teach(photo([blob(bolt, 300, 200)]), "this is a bolt")
    others = [blob(bolt, 200, 100, angle=0.3), shape("square", 300, 260, 290, 15), shape("square", 300, 380, 130, 36)]
    seen = sorted(system.see(photo(others)).objects, key=lambda item: item.y)
    assert [item.symbol for item in seen] == ["bolt", "square", "square"]


def test_a_kind_of_body_is_the_same_under_another_exposure_and_not_on_the_same_table():
    look = shape("circle", colour=(0.8, 0.6, 0.2), table_brightness=0.6)
    dimmed, darker = (shape("circle", colour=(0.4, 0.3, 0.1), table_brightness=level) for level in (0.3, 0.6))
    assert (unlikeness([dimmed, darker], [look])[:, 0] < 1).tolist() == [True, False]
