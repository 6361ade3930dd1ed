"""A camera's frames from a ROS 2 bag, in MCAP or SQLite, with no need of ROS."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from vividnet_ros.errors import VividNetError
from vividnet_ros.perception.io.images import BitDepth, picture_in
from vividnet_ros.scene.model import NANOSECONDS
from vividnet_ros.scene.planar.polygons import Array

_IMAGES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")


def is_bag(path: Path) -> bool:
    return path.suffix.lower() in (".mcap", ".db3") or (path / "metadata.yaml").is_file()


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    from rosbags.highlevel import AnyReader
    from rosbags.typesys import Stores, get_typestore

    try:
        with AnyReader([path], default_typestore=get_typestore(Stores.LATEST)) as reader:
            yield reader
    except VividNetError:
        raise
    # Each of its storages and decompressors has errors of its own.
    except Exception as error:
        raise VividNetError(f"{path} is not a readable bag: {error}") from error


def camera_in(path: Path, topic: str | None) -> tuple[str, int, float]:
    """The image topic that is named or else the only one, its number of frames, and the bag's length in seconds."""
    with _opened(path) as reader:
        counts = {name: own.msgcount for name, own in reader.topics.items() if own.msgtype in _IMAGES and own.msgcount}
        seconds = reader.duration / NANOSECONDS
    if topic:
        named = "/" + topic.strip("/")
        chosen = [own for own in (named, f"{named}/compressed") if own in counts][:1]
    else:
        chosen = [own for own in counts if own.removesuffix("/compressed") not in counts.keys() - {own}]
    if len(chosen) != 1:
        choices = f"Choose one with --topic: {', '.join(counts)}" if counts else "It has no image topic at all"
        raise VividNetError(f"{path} has {len(chosen) or 'no'} cameras{f' called {topic}' * bool(topic)}. {choices}")
    return chosen[0], counts[chosen[0]], seconds


def frames_in(path: Path, topic: str, skipped: Counter[str]) -> Iterator[tuple[int, Array]]:
    """With their own stamps, or where those are 0 the bag's. Bad ones are counted in `skipped`, by cause."""
    depth, before = BitDepth(), None
    with _opened(path) as reader:
        for connection, logged_ns, content in reader.messages(
            [own for own in reader.connections if own.topic == topic]
        ):
            image = reader.deserialize(content, connection.msgtype)
            stamp_ns = image.header.stamp.sec * NANOSECONDS + image.header.stamp.nanosec or logged_ns
            try:
                if stamp_ns == before:
                    raise VividNetError("it has the same stamp as the frame before")
                picture, before = picture_in(image, depth), stamp_ns
            except VividNetError as error:
                skipped[str(error)] += 1
                continue
            yield stamp_ns, picture
