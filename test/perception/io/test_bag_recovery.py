"""Tests every form in which a bag reaches a user: from ROS 1, compressed, split, with no metadata, or cut short."""

import shutil
import sqlite3
import struct
from contextlib import closing

import numpy as np
import pytest
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

from vividnet_ros import VividNetError
from vividnet_ros.perception.io.sources import open_source

ROS1, ROS2 = get_typestore(Stores.ROS1_NOETIC), get_typestore(Stores.ROS2_JAZZY)
IMAGE = "sensor_msgs/msg/Image"
# Noise does not compress, so each frame takes an equal share of any file. Together they fill more than one chunk.
PICTURES = np.random.default_rng(0).integers(1, 256, (12, 200, 240, 3), np.uint8)
ROS1_FORMS = ["bag", "bag bz2", "bag lz4"]
ROS2_FORMS = ["mcap", "mcap file", "mcap message", "mcap storage", "sqlite3", "sqlite3 file", "sqlite3 message"]


def serialised(types, index, second=None):
    stamp = types.types["builtin_interfaces/msg/Time"](1 + index if second is None else second, 0)
    header = types.types["std_msgs/msg/Header"](*[index] * (types is ROS1), stamp, "eye")
    image = types.types[IMAGE](header, 200, 240, "bgr8", 0, 720, PICTURES[index].ravel())
    return (types.serialize_ros1 if types is ROS1 else types.serialize_cdr)(image, IMAGE)


def record(folder, form, indices=range(12), topics=("/eye",), second=None):
    """Writes a bag in a new folder, and returns the file that holds its messages."""
    storage, _, compression = form.upper().partition(" ")
    if storage == "BAG":
        folder.mkdir()
        types, writer = ROS1, rosbag1.Writer(folder / f"{folder.name}.bag")
        if compression:
            writer.set_compression(writer.CompressionFormat[compression])
    else:
        types, writer = ROS2, rosbag2.Writer(folder, version=9, storage_plugin=rosbag2.StoragePlugin[storage])
        if compression:
            writer.set_compression(rosbag2.CompressionMode[compression], rosbag2.CompressionFormat.ZSTD)
    with writer:
        connections = [writer.add_connection(topic, IMAGE, typestore=types) for topic in topics]
        for index in indices:
            for connection in connections:
                writer.write(connection, (100 + index) * 10**9, serialised(types, index, second))
    return next(path for path in folder.iterdir() if path.suffix != ".yaml")


def read(path, topic=None):
    """Returns the index of each frame that is read, after checking that its pixels are those recorded."""
    frames = [(stamp_ns // 10**9 - 1, picture) for stamp_ns, picture in open_source(str(path), topic=topic).frames]
    assert all(np.array_equal(picture, PICTURES[index]) for index, picture in frames)
    return [index for index, _ in frames]


@pytest.mark.parametrize("form", ROS1_FORMS + ROS2_FORMS)
def test_a_bag_is_read_as_a_folder_or_a_file_with_or_without_metadata(tmp_path, caplog, form):
    file = record(tmp_path / "run", form, range(3))
    assert read(file.parent) == read(file) == [0, 1, 2]
    (file.parent / "metadata.yaml").write_bytes(b"rosbag2_bagfile_information:\n  vers")
    assert read(file.parent) == [0, 1, 2]
    (file.parent / "metadata.yaml").unlink()
    assert read(file.parent.rename(tmp_path / "run #2, 50%?")) == [0, 1, 2]
    assert not caplog.text


@pytest.mark.parametrize("form", ROS1_FORMS + ROS2_FORMS)
def test_a_cut_bag_gives_its_whole_frames_up_to_the_cut_with_a_warning(tmp_path, caplog, form):
    file = record(tmp_path / "run", form)
    content = file.read_bytes()
    # A decompressor loses the block that the cut is in, and bzip2's holds six of these frames.
    lost = 7 if form == "bag bz2" else 2
    for share in (0.97, 0.8, 0.62):
        caplog.clear()
        file.write_bytes(content[: int(share * len(content))])
        indices = read(file.parent)
        assert indices == list(range(len(indices)))
        assert 12 * share - lost <= len(indices) <= 12 * share + 0.5
        assert f"{file.name} is cut short or damaged after {len(indices)} frames" in caplog.text


@pytest.mark.parametrize("form", ["bag", "mcap", "sqlite3"])
def test_a_cut_just_before_the_end_of_a_frame_gives_no_spoilt_picture(tmp_path, form):
    file = record(tmp_path / "run", form, range(4))
    content = file.read_bytes()
    file.write_bytes(content[: content.index(PICTURES[2].tobytes()[-40:]) + 20])
    assert read(file) in ([0], [0, 1])


@pytest.mark.parametrize("form", ROS1_FORMS)
def test_the_bag_of_a_ros_1_recorder_that_was_killed_is_read(tmp_path, caplog, form):
    file = record(tmp_path / "run", form, range(3))
    data = bytearray(file.read_bytes())
    # It has written no index, and neither the place of one nor the length of its open chunk.
    place = data.index(b"index_pos=") + 10
    length = (chunk := 13 + 4096) + 4 + struct.unpack_from("<I", data, chunk)[0]
    end = length + 4 + struct.unpack_from("<I", data, length)[0]
    data[place : place + 8], data[length : length + 4] = bytes(8), bytes(4)
    (tmp_path / "run.bag.active").write_bytes(data[:end])
    assert read(tmp_path / "run.bag.active") == [0, 1, 2]
    assert "after 3 frames: it was never closed" in caplog.text


def test_the_write_ahead_log_of_a_killed_recorder_is_read(tmp_path):
    file = record(tmp_path / "run", "sqlite3", range(2))
    with closing(sqlite3.connect(file, isolation_level=None)) as database:
        database.execute("PRAGMA journal_mode = WAL")
        database.execute("INSERT INTO messages VALUES (9, 1, 102000000000, ?)", [bytes(serialised(ROS2, 2))])
        shutil.copytree(file.parent, tmp_path / "killed", ignore=shutil.ignore_patterns("*.yaml"))
    assert read(tmp_path / "killed") == [0, 1, 2]


@pytest.mark.parametrize("form", ["bag", "mcap", "sqlite3 file"])
def test_the_parts_of_a_split_bag_are_read_in_order_past_an_empty_one(tmp_path, caplog, form):
    (folder := tmp_path / "all").mkdir()
    for index, number in enumerate((2, 9, 10)):
        part = shutil.move(record(tmp_path / f"run_{number}", form, [index]), folder)
    (folder / part.rpartition("/")[2].replace("10", "3")).touch()
    assert read(folder) == [0, 1, 2]
    assert "run_3" in caplog.text


def test_the_metadata_chooses_the_parts_and_a_missing_one_is_named(tmp_path, caplog):
    file = record(tmp_path / "run", "mcap", range(2))
    shutil.copy(file, file.with_name("copy.mcap"))
    file.with_name("metadata.yaml").write_text(
        "rosbag2_bagfile_information: {relative_file_paths: [run/run.mcap, lost.mcap.zstd]}"
    )
    assert read(file.parent) == [0, 1]
    assert "lost.mcap" in caplog.text


def test_a_decompressed_copy_beside_a_part_is_not_read_as_well(tmp_path):
    file = record(tmp_path / "run", "sqlite3 file", range(2))
    shutil.copy(record(tmp_path / "plain", "sqlite3", range(2)), file.with_suffix(""))
    file.with_name("metadata.yaml").unlink()
    assert read(file.parent) == [0, 1]


@pytest.mark.parametrize("form", ["bag", "mcap"])
@pytest.mark.parametrize("recorded", ["eye/raw", "/eye/raw"])
def test_a_topic_is_found_with_or_without_its_leading_slash(tmp_path, form, recorded):
    file = record(tmp_path / "run", form, [0], (recorded, "other"))
    assert read(file, "eye/raw") == read(file, "/eye/raw") == [0]


def test_a_damaged_message_costs_one_frame(tmp_path):
    file = record(tmp_path / "run", "sqlite3", range(3))
    with closing(sqlite3.connect(file, isolation_level=None)) as database:
        database.execute("UPDATE messages SET data = substr(data, 1, 20) WHERE id = 2")
    source = open_source(str(file), 10)
    assert [stamp_ns for stamp_ns, _ in source.frames] == [0, 200_000_000]
    assert "Skipped 1 of its frames: its message is damaged" in source.skip_report()


def test_a_given_rate_rescues_frames_that_share_a_stamp(tmp_path):
    bag = str(record(tmp_path / "run", "mcap", range(3), second=7))
    source = open_source(bag)
    assert len(list(source.frames)) == 1
    assert "--fps" in source.skip_report()
    assert [stamp_ns for stamp_ns, _ in open_source(bag, 10).frames] == [0, 100_000_000, 200_000_000]


@pytest.mark.parametrize("name", ["a.bag", "a.bag.active", "a.mcap.zstd", "a.db3"])
def test_a_file_that_is_no_bag_is_refused(tmp_path, name):
    (tmp_path / name).write_bytes(b"junk" * 99)
    with pytest.raises(VividNetError, match=f"{name} is not a readable bag: it is not MCAP"):
        open_source(str(tmp_path / name))
