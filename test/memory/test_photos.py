"""Tests the photos of tracks: when they are taken, how they are asked for, and their share of the budget."""

from contextlib import closing

import numpy as np
import pytest
from helpers.pictures import BLUE, photo, shape
from helpers.tilted_camera import camera, shot, thing

from vividnet_ros import Observation, Photo, VividNet, VividNetError
from vividnet_ros.memory.replay.result import result_from_json
from vividnet_ros.memory.storage.retention import Retention
from vividnet_ros.memory.store import Store
from vividnet_ros.perception.camera import calibration_file


def middle_of(taken):
    picture = taken.picture()
    return picture[len(picture) // 2, picture.shape[1] // 2, ::-1] / 255


def watch(robot):
    """A ball that darkens is taken away after frame 9, and a square stays until frame 24. One array is reused."""
    buffer = photo([])
    for frame in range(25):
        ball = [shape("circle", 100 + 8 * frame, 100, colour=(0.9 - 0.03 * frame, 0.1, 0.1))] * (frame < 10)
        buffer[:] = photo([*ball, shape("square", 400, 300, 300, 120, colour=BLUE)])
        robot.watch(buffer, frame / 25)


def test_the_first_and_last_sighting_are_kept(tmp_path):
    with VividNet(tmp_path) as robot:
        watch(robot)
    with VividNet(tmp_path) as robot:
        result = robot.replay("circle", "square", last=True, photos=True)
        assert not robot.replay("circle", last=True).photos
        with pytest.raises(VividNetError, match="needs a replay of symbols"):
            robot.replay(photos=True)
    assert [(each.last, each.stamp_ns / 4e7) for each in result.photos] == [
        (False, 0),
        (True, 9),
        (False, 0),
        (True, 24),
    ]
    assert [middle_of(each)[0] for each in result.photos[:2]] == pytest.approx([0.9, 0.63], abs=0.04)
    assert all(len(each.jpeg) < 3000 and max(each.picture().shape) <= 128 for each in result.photos)
    assert result_from_json(result.to_json()).photos == result.photos


def test_the_switch_keeps_none(tmp_path):
    with VividNet(tmp_path, photos=False) as robot:
        watch(robot)
    with closing(Store(tmp_path)) as store:
        assert not store.photos(range(1, 200))


def test_a_photo_in_metres_shows_its_object(tmp_path):
    calibration_file.save(placement := camera(), tmp_path / "camera.yaml")
    with VividNet(tmp_path, calibration=tmp_path / "camera.yaml") as robot:
        robot.watch(shot([thing("circle", 0.15, -0.1, colour=BLUE)], placement), 0)
        assert middle_of(robot.query("REPLAY * PHOTOS").photos[0]) == pytest.approx(BLUE, abs=0.08)


def test_the_oldest_photos_make_room_within_the_budget(tmp_path):
    rng = np.random.default_rng(0)
    with closing(Store(tmp_path, retention=Retention(2))) as store:
        for frame in range(400):
            store.record(Observation((), frame * 10**8, sequence=frame))
            store.keep_photos(Photo(5 * frame + n, False, 0, rng.bytes(2500)) for n in range(1, 6))
        kept = [each.track for each in store.photos(range(1, 2001))]
        with pytest.raises(VividNetError, match="within the limit"):
            store.keep_photos([Photo(1, False, 0, bytes(200_000))])
    assert kept == [*range(kept[0], 2001)]
    assert 150 < len(kept) < 800
    assert (tmp_path / "memory.sqlite").stat().st_size < 2.3e6
