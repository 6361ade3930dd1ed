"""Reads a camera's frames from a ROS 2 or ROS 1 bag, with no need of ROS."""

import logging
from collections import Counter
from collections.abc import Iterator
from functools import cache
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple

from vividnet_ros.errors import VividNetError
from vividnet_ros.perception.io import bag_files
from vividnet_ros.perception.io.bag_files import DamagedFileError
from vividnet_ros.perception.io.bag_scan import MAX_RECORD_BYTES, Message, decompressing
from vividnet_ros.perception.io.images import BitDepth, Frame, decode_image
from vividnet_ros.scene.model import NANOSECONDS

# ROS 2's name of each message type that holds a camera's frames, by its name in either version of ROS.
_IMAGE_TYPES = {
    f"sensor_msgs/{folder}{name}": f"sensor_msgs/msg/{name}"
    for folder in ("msg/", "")
    for name in ("Image", "CompressedImage")
}
# The topics that image_transport publishes beneath a raw one, with the same frames.
_TRANSPORTS = ("compressed", "compressedDepth", "zstd")
# The first bytes of a message that the recorder compressed. CDR starts with a zero.
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
# The highest frame rate that is believed. A bag that a script wrote may have all its frames at nearly one time.
_MAX_RATE = 1000.0

_log = logging.getLogger("vividnet_ros")


class Camera(NamedTuple):
    """A bag's image topic, with its number of frames and their mean rate, which is 0 if it is unknown."""

    topic: str
    length: int
    rate: float


def camera_in(path: Path, parts: list[Path], topic: str | None) -> Camera:
    """Returns the camera that `topic` names in the bag with these parts, or else its only one.

    A raw topic is preferred to its `/compressed` counterpart.
    """
    counts, duration_ns, errors = Counter[str](), 0, []
    for part in parts:
        try:
            found, part_ns = bag_files.survey(part)
        except DamagedFileError as error:
            errors.append(error)
            continue
        duration_ns += part_ns
        for (name, msgtype), count in found.items():
            if msgtype in _IMAGE_TYPES:
                counts["/" + name.lstrip("/")] += count
    if errors and not counts:
        raise VividNetError(f"{path} is not a readable bag: {errors[0]}")
    if topic:
        named = "/" + topic.strip("/")
        chosen = [name for name in (named, f"{named}/compressed") if name in counts][:1]
    else:
        chosen = list(counts.keys() - {f"{name}/{transport}" for name in counts for transport in _TRANSPORTS})
    if len(chosen) != 1:
        choices = f"Choose one with --topic: {', '.join(sorted(counts))}" if counts else "It has no image topic at all"
        raise VividNetError(f"{path} has {len(chosen) or 'no'} cameras{f' called {topic}' * bool(topic)}. {choices}")
    length = counts[chosen[0]]
    return Camera(chosen[0], length, min((length - 1) * NANOSECONDS / duration_ns, _MAX_RATE) if duration_ns > 0 else 0)


def frames_in(parts: list[Path], topic: str) -> Iterator[Frame]:
    """Yields each frame of the topic. A damaged part gives its frames up to the damage, and a warning is logged.

    The stamp is the header's, or the time of recording if that is 0.
    """
    depth = BitDepth()
    for part in parts:
        count = 0
        try:
            for message in bag_files.messages(part, topic):
                yield _frame(message, depth)
                count += 1
        except DamagedFileError as error:
            _log.warning("%s is cut short or damaged after %d frames: %s", part, count, error)


@cache
def _typestore(ros1: bool) -> Any:
    from rosbags.typesys import Stores, get_typestore

    return get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.LATEST)


def _frame(message: Message, depth: BitDepth) -> Frame:
    types, data = _typestore(message.ros1), message.data
    try:
        if not message.ros1 and data[:4] == _ZSTD_MAGIC:
            data = decompressing(BytesIO(data), "zstd").read(MAX_RECORD_BYTES)
        image = (types.deserialize_ros1 if message.ros1 else types.deserialize_cdr)(data, _IMAGE_TYPES[message.msgtype])
    # The decompressor and rosbags' generated code raise many different errors.
    except Exception:
        return VividNetError("its message is damaged")
    try:
        stamp = image.header.stamp
        return stamp.sec * NANOSECONDS + stamp.nanosec or message.logged_ns, decode_image(image, depth)
    except VividNetError as error:
        return error
