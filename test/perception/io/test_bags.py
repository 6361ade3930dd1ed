"""Tests the reading of frames from bags, in both of ROS 2's storage formats."""

import cv2
import numpy as np
import pytest
from helpers.pictures import photo, shape
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

from vividnet_ros import VividNetError
from vividnet_ros.perception.io.sources import open_source

TYPES = get_typestore(Stores.ROS2_JAZZY)
PICTURE = photo([shape("circle", 30, 24, 20)])[:48, :64]


def frame(second, compressed=False, cut=0):
    header = TYPES.types["std_msgs/msg/Header"](TYPES.types["builtin_interfaces/msg/Time"](second, 0), "eye")
    if compressed:
        return TYPES.types["sensor_msgs/msg/CompressedImage"](header, "png", cv2.imencode(".png", PICTURE)[1].ravel())
    return TYPES.types["sensor_msgs/msg/Image"](header, 48, 64, "rgb8", 0, 192, PICTURE[..., ::-1].ravel()[cut:])


def record(path, topics, storage=StoragePlugin.MCAP):
    with Writer(path, version=9, storage_plugin=storage) as bag:
        for topic, frames in topics.items():
            kind = frames[0].__msgtype__
            connection = bag.add_connection(topic, kind, typestore=TYPES)
            for index, message in enumerate(frames):
                bag.write(connection, (100 + index) * 10**9, TYPES.serialize_cdr(message, kind))
    return path


@pytest.mark.parametrize("storage", StoragePlugin)
@pytest.mark.parametrize("bare", [False, True])
def test_a_bag_gives_its_frames_with_their_stamps_and_counts_skipped_frames(tmp_path, storage, bare):
    bag = record(tmp_path / "run 1", {"/eye": [frame(7), frame(7), frame(8, cut=9), frame(0)]}, storage)
    source = open_source(str(next(path for path in bag.iterdir() if path.suffix != ".yaml") if bare else bag))
    stamps, pictures = zip(*source.frames, strict=True)
    assert stamps == (7 * 10**9, 103 * 10**9)
    assert np.array_equal(pictures[0], PICTURE)
    assert source.skip_report().count("Skipped 1 of its frames") == 2


def test_one_of_several_cameras_must_be_chosen(tmp_path):
    bag = str(record(tmp_path / "bag", {"/left": [frame(1)], "/right/compressed": [frame(2, compressed=True)]}))
    with pytest.raises(VividNetError, match="Choose one with --topic: /left, /right/compressed"):
        open_source(bag)
    ((stamp_ns, picture),) = open_source(bag, topic="right").frames
    assert stamp_ns == 2 * 10**9
    assert np.array_equal(picture, PICTURE)


@pytest.mark.parametrize("name", ["cut.mcap", "cut.db3"])
def test_a_broken_bag_is_named(tmp_path, name):
    (tmp_path / name).write_bytes(b"\x89MCAP0\r\n and then the power failed")
    with pytest.raises(VividNetError, match=f"{name} is not a readable bag"):
        open_source(str(tmp_path / name))
