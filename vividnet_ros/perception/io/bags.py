"""Reads a camera's frames from a ROS 2 bag, in MCAP or SQLite, with no need of ROS."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from vividnet_ros.errors import VividNetError
from vividnet_ros.perception.io.images import BitDepth, decode_image
from vividnet_ros.scene.model import NANOSECONDS
from vividnet_ros.scene.planar.polygons import Array

# The message types that hold a camera's frames.
_IMAGE_TYPES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")


def is_bag(path: Path) -> bool:
    """Returns whether the path looks like a bag's file or folder."""
    return path.suffix.lower() in (".mcap", ".db3") or (path / "metadata.yaml").is_file()


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    """Opens the bag, and turns any error in reading it into a `VividNetError`."""
    from rosbags.highlevel import AnyReader
    from rosbags.typesys import Stores, get_typestore

    try:
        with AnyReader([path], default_typestore=get_typestore(Stores.LATEST)) as reader:
            yield reader
    except VividNetError:
        raise
    # Each storage format and decompressor in rosbags raises different errors.
    except Exception as error:
        raise VividNetError(f"{path} is not a readable bag: {error}") from error


def camera_in(path: Path, topic: str | None) -> tuple[str, int, float]:
    """Returns the bag's image topic, its number of frames, and the bag's length in seconds.

    The topic is the one named, or else the only one. A raw topic is preferred to its `/compressed` counterpart.
    """
    with _opened(path) as reader:
        counts = {
            name: info.msgcount
            for name, info in reader.topics.items()
            if info.msgtype in _IMAGE_TYPES and info.msgcount
        }
        seconds = reader.duration / NANOSECONDS
    if topic:
        named = "/" + topic.strip("/")
        chosen = [name for name in (named, f"{named}/compressed") if name in counts][:1]
    else:
        chosen = [name for name in counts if name.removesuffix("/compressed") not in counts.keys() - {name}]
    if len(chosen) != 1:
        choices = f"Choose one with --topic: {', '.join(counts)}" if counts else "It has no image topic at all"
        raise VividNetError(f"{path} has {len(chosen) or 'no'} cameras{f' called {topic}' * bool(topic)}. {choices}")
    return chosen[0], counts[chosen[0]], seconds


def frames_in(path: Path, topic: str, skipped: Counter[str]) -> Iterator[tuple[int, Array]]:
    """Yields each frame of the topic as a stamp in nanoseconds and a BGR picture.

    The stamp is the header's, or the time of recording if that is 0. Bad frames are counted in `skipped`, by cause.
    """
    depth, before = BitDepth(), None
    with _opened(path) as reader:
        for connection, logged_ns, content in reader.messages(
            [candidate for candidate in reader.connections if candidate.topic == topic]
        ):
            image = reader.deserialize(content, connection.msgtype)
            stamp_ns = image.header.stamp.sec * NANOSECONDS + image.header.stamp.nanosec or logged_ns
            try:
                if stamp_ns == before:
                    raise VividNetError("it has the same stamp as the frame before")
                picture, before = decode_image(image, depth), stamp_ns
            except VividNetError as error:
                skipped[str(error)] += 1
                continue
            yield stamp_ns, picture
