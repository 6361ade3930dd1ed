"""Reads a camera's frames from a ROS 2 or ROS 1 bag, with no need of ROS."""

import logging
from collections import Counter
from collections.abc import Collection, Iterator
from functools import cache
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple

from vividnet_ros.errors import VividNetError
from vividnet_ros.perception.io import bag_files
from vividnet_ros.perception.io.bag_files import DamagedFileError
from vividnet_ros.perception.io.bag_scan import MAX_RECORD_BYTES, Message, decompressing
from vividnet_ros.perception.io.images import BitDepth, Frame, decode_image
from vividnet_ros.perception.io.topic_names import TRANSPORTS, raw_topic
from vividnet_ros.scene.model import NANOSECONDS

# ROS 2's name of each message type that holds a camera's frames, by its name in either version of ROS.
_IMAGE_TYPES = {
    f"sensor_msgs/{folder}{name}": f"sensor_msgs/msg/{name}"
    for folder in ("msg/", "")
    for name in ("Image", "CompressedImage")
}
# The type of the messages on /tf and /tf_static. rosbags does not know it for ROS 1.
TF_MESSAGE = "tf2_msgs/msg/TFMessage"
# The first bytes of a message that the recorder compressed. CDR starts with a zero.
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
# The highest frame rate that is believed. A bag that a script wrote may have all its frames at nearly one time.
_MAX_RATE = 1000.0

_log = logging.getLogger("vividnet_ros")


class Camera(NamedTuple):
    """A bag's image topic, with its number of frames and their mean rate, which is 0 if it is unknown.

    `depth_topic` is empty unless depth was asked for.
    """

    topic: str
    length: int
    rate: float
    depth_topic: str = ""


def camera_in(path: Path, parts: list[Path], topic: str | None, depth: str | None = None) -> Camera:
    """Returns the camera that `topic` names in the bag with these parts, or else its only one.

    A raw topic is preferred to its compressed counterpart. `depth` names the camera's depth topic.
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
    depth_topic = _depth_topic(path, counts, depth) if depth else ""
    counts = Counter({name: count for name, count in counts.items() if raw_topic(name) != raw_topic(depth_topic)})
    if topic:
        named = "/" + topic.strip("/")
        chosen = [name for name in (named, f"{named}/compressed") if name in counts][:1]
    else:
        chosen = list(counts.keys() - {f"{name}/{transport}" for name in counts for transport in TRANSPORTS})
    if len(chosen) != 1:
        choices = f"Choose one with --topic: {', '.join(sorted(counts))}" if counts else "It has no image topic at all"
        raise VividNetError(f"{path} has {len(chosen) or 'no'} cameras{f' called {topic}' * bool(topic)}. {choices}")
    length = counts[chosen[0]]
    rate = min((length - 1) * NANOSECONDS / duration_ns, _MAX_RATE) if duration_ns > 0 else 0
    return Camera(chosen[0], length, rate, depth_topic)


def _depth_topic(path: Path, topics: Collection[str], depth: str) -> str:
    named = "/" + depth.strip("/")
    for name in (named, f"{named}/compressedDepth", f"{named}/compressed"):
        if name in topics:
            return name
    raise VividNetError(
        f"{path} has no depth topic called {depth}. Its image topics are: {', '.join(sorted(topics)) or 'none'}"
    )


def frames_in(parts: list[Path], topic: str) -> Iterator[Frame]:
    """Yields each frame of the topic."""
    depth = BitDepth()
    for message in messages_in(parts, topic):
        try:
            image, stamp_ns = stamped_image(message)
            yield stamp_ns, decode_image(image, depth)
        except VividNetError as error:
            yield error


def messages_in(parts: list[Path], camera: str, *others: str) -> Iterator[Message]:
    """Yields the messages of a camera's topic and of others. A damaged part gives them up to the damage, and warns."""
    for part in parts:
        count = 0
        try:
            for message in bag_files.messages(part, camera, *others):
                yield message
                count += message.topic.lstrip("/") == camera.lstrip("/")
        except DamagedFileError as error:
            _log.warning("%s is cut short or damaged after %d frames: %s", part, count, error)


@cache
def _typestore(ros1: bool) -> Any:
    from rosbags.typesys import Stores, get_types_from_msg, get_typestore

    store = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.LATEST)
    if ros1:
        store.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", TF_MESSAGE))
    return store


def deserialised(message: Message, msgtype: str) -> Any:
    """Returns a recorded message as an object of the type that has this name in ROS 2."""
    types, data = _typestore(message.ros1), message.data
    try:
        if not message.ros1 and data[:4] == _ZSTD_MAGIC:
            data = decompressing(BytesIO(data), "zstd").read(MAX_RECORD_BYTES)
        return (types.deserialize_ros1 if message.ros1 else types.deserialize_cdr)(data, msgtype)
    # The decompressor and rosbags' generated code raise many different errors.
    except Exception:
        raise VividNetError("its message is damaged") from None


def stamped_image(message: Message) -> tuple[Any, int]:
    """Returns a recorded image and its stamp, which is the header's, or the time of recording if that is 0."""
    image = deserialised(message, _IMAGE_TYPES.get(message.msgtype, ""))
    return image, image.header.stamp.sec * NANOSECONDS + image.header.stamp.nanosec or message.logged_ns
