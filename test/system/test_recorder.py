"""Tests that a run with one odd frame agrees with a clean run afterwards, in the library and in the command."""

import json
from fractions import Fraction

import cv2
import numpy as np
import pytest
from click.testing import CliRunner
from helpers.pictures import BLUE, GREEN, HOUSE, photo, placed, shape, table
from rosbags.rosbag2 import Writer
from rosbags.typesys import Stores, get_typestore

from vividnet_ros import VividNet
from vividnet_ros.cli.main import main

FRAMES, START_NS, STEP_NS = 14, 1000 * 10**9, 10**9 // 30
STAMPS = [START_NS + STEP_NS * n for n in range(FRAMES)]
TOP = table((480, 300), grain=7)
# Each takes a good frame's picture and stamp, and spoils one of them.
ODDITIES = {
    "slightly behind": lambda picture, stamp: (picture, stamp - STEP_NS - 7 * 10**6),
    "equal": lambda picture, stamp: (picture, stamp - STEP_NS),
    "zero": lambda picture, stamp: (picture, 0),
    "far in the past": lambda picture, stamp: (picture, stamp - 600 * 10**9),
    "a little ahead": lambda picture, stamp: (picture, stamp + 3 * STEP_NS),
    "far in the future": lambda picture, stamp: (picture, stamp + 10**17),
    "another size": lambda picture, stamp: (picture[::2, ::2], stamp),
    "black": lambda picture, stamp: (0 * picture, stamp),
    "dark": lambda picture, stamp: (picture // 5, stamp),
    "white": lambda picture, stamp: (0 * picture + 255, stamp),
    "noise": lambda picture, stamp: (np.random.default_rng(0).integers(0, 256, picture.shape, np.uint8), stamp),
}
# These show something, so they are read like any other frame.
MISREADINGS = {
    "green": lambda picture: 0 * picture + np.uint8([60, 135, 60]),
    "grey": lambda picture: cv2.cvtColor(cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR),
    "flash": lambda picture: cv2.convertScaleAbs(picture, alpha=2.5),
    "dim": lambda picture: picture // 2,
    "torn": lambda picture: np.vstack((picture[:130], 0 * picture[130:])),
}


@pytest.fixture(scope="module")
def pictures():
    """A panning camera's view of a house that drifts, a disc that rolls and a square that lies still."""
    scenes = (
        [
            *placed(HOUSE, 150 + 2 * n, 90),
            shape("circle", 90 + 8 * n, 230, colour=GREEN),
            shape("square", 340, 200, colour=BLUE),
        ]
        for n in range(FRAMES)
    )
    return [photo(items, TOP, n)[:, 2 * n : 400 + 2 * n] for n, items in enumerate(scenes)]


def watched(state, frames):
    """Returns the observation of each frame, and what memory holds in the end."""
    with VividNet(state) as system:
        system.teach(photo(placed(HOUSE, 200, 150), table((400, 300))), "house")
        seen = [system.watch(picture, Fraction(stamp, 10**9)) for picture, stamp in frames]
        return seen, system.query("REPLAY FROM perceived").observations


@pytest.fixture(scope="module")
def clean(tmp_path_factory, pictures):
    seen, _ = watched(tmp_path_factory.mktemp("clean"), zip(pictures, STAMPS, strict=True))
    assert sorted(item.symbol for item in seen[-1].objects) == ["circle", "house", "square"]
    assert seen[-1].camera.x == pytest.approx(2 * (FRAMES - 1), abs=1)
    return seen


def assert_agree(scenes, clean_scenes):
    for scene, expected in zip(scenes, clean_scenes, strict=True):
        assert (scene.episode, scene.stamp_ns) == (1, expected.stamp_ns)
        assert scene.camera.origin == pytest.approx(expected.camera.origin, abs=0.5)
        found, wanted = (
            {(item.track, item.symbol): item.velocity for item in each.walk()} for each in (scene, expected)
        )
        assert found == pytest.approx(wanted, abs=6)


@pytest.mark.parametrize(("seed", "oddity"), list(enumerate(ODDITIES)))
def test_one_odd_frame_costs_only_itself(tmp_path, pictures, clean, caplog, seed, oddity):
    frames, at = list(zip(pictures, STAMPS, strict=True)), np.random.default_rng(seed).integers(2, FRAMES - 3)
    frames[at] = ODDITIES[oddity](*frames[at])
    seen, remembered = watched(tmp_path, frames)
    assert_agree(seen[at + 1 :], clean[at + 1 :])
    assert [(scene.episode, scene.stamp_ns) for scene in remembered] == [(1, t) for t in STAMPS if t != STAMPS[at]]
    assert caplog.text.count("skipped a frame of camera") == 1


@pytest.mark.parametrize("misreading", MISREADINGS)
def test_tracks_and_the_cameras_pose_recover_from_a_misread_frame(tmp_path, pictures, clean, misreading):
    spoilt = [MISREADINGS[misreading](picture) if n == 5 else picture for n, picture in enumerate(pictures)]
    seen, _ = watched(tmp_path, zip(spoilt, STAMPS, strict=True))
    assert_agree(seen[8:], clean[8:])


def test_a_black_first_frame_does_not_hide_the_cameras_motion(system, pictures):
    seen = [system.watch(picture * bool(n), n / 30) for n, picture in enumerate(pictures[:6])]
    assert seen[-1].camera.x == pytest.approx(8, abs=0.5)


def test_a_real_jump_loses_no_frame(system, pictures, caplog):
    frames = [(picture, n / 30) for n, picture in enumerate(pictures[:3])]
    frames += [*frames, *((picture[:200], time + 1) for picture, time in frames)]
    frames += [(picture, time + 60) for picture, time in frames[-3:]]
    episodes = [system.watch(*frame).episode for frame in frames]
    assert episodes == [1] * 3 + [2] * 3 + [3] * 6
    assert [scene.episode for scene in system.query("REPLAY FROM perceived").observations] == episodes
    assert not caplog.text


@pytest.mark.parametrize("odd_time", [0, 5000])
def test_a_prediction_is_still_checked_after_an_odd_frame(system, odd_time):
    for n in range(20):
        # The disc turns back after the prediction has been made.
        system.watch(
            photo([shape("circle", 200 - 8 * abs(n - 10), 99)], table((320, 200))), odd_time if n == 8 else 9 + n / 30
        )
        if n == 6:
            system.query("PREDICT FOR 1s")
    assert [surprise.symbol for surprise in system.surprises()] == ["circle"]


def watch_bag(tmp_path, frames):
    """Records the frames in a bag, and returns what the command prints for it: the scenes, and the warnings."""
    store = get_typestore(Stores.ROS2_JAZZY)
    image, header, time = map(
        store.types.get, ("sensor_msgs/msg/Image", "std_msgs/msg/Header", "builtin_interfaces/msg/Time")
    )
    with Writer(tmp_path / "bag", version=9) as bag:
        connection = bag.add_connection("/eye", image.__msgtype__, typestore=store)
        for n, (picture, stamp) in enumerate(frames):
            height, width, _ = picture.shape
            message = image(
                header(time(*divmod(stamp, 10**9)), "eye"), height, width, "bgr8", 0, 3 * width, picture.ravel()
            )
            bag.write(connection, 10**18 + n * STEP_NS, store.serialize_cdr(message, image.__msgtype__))
    arguments = ["--state", str(tmp_path / "state"), "watch", str(tmp_path / "bag"), "--json"]
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == 0
    return [json.loads(line) for line in result.stdout.splitlines()], result.stderr


def test_the_command_skips_and_counts_every_kind_of_odd_frame(tmp_path):
    top, spoilers = table((320, 120)), dict(zip(range(3, 99, 3), ODDITIES.values(), strict=False))
    frames = [(photo([shape("circle", 40 + 6 * n, 60)], top, n), START_NS + n * STEP_NS) for n in range(36)]
    scenes, warnings = watch_bag(tmp_path, [spoilers[n](*f) if n in spoilers else f for n, f in enumerate(frames)])
    assert [round((scene["time"] - 1000) * 30) for scene in scenes] == [n for n in range(36) if n not in spoilers]
    assert {(scene["episode"], item["track"]) for scene in scenes for item in scene["objects"]} == {(1, 1)}
    assert [scene["objects"][0]["vx"] for scene in scenes[1:]] == pytest.approx([180] * 24, abs=4)
    assert "Skipped 3 of its frames: its stamp is ahead" in warnings


def test_the_command_says_that_a_bag_loops_and_keeps_every_frame(tmp_path, pictures):
    scenes, warnings = watch_bag(tmp_path, list(zip(pictures[:3], STAMPS, strict=False)) * 2)
    assert [scene["episode"] for scene in scenes] == [1, 1, 1, 2, 2, 2]
    assert "2 episodes" in warnings
