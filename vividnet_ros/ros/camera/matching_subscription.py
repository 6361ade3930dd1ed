"""A subscription that matches whatever publishes the topic, and says why when nothing comes."""

from collections.abc import Callable, Sequence
from typing import Any

from rclpy.exceptions import InvalidTopicNameException
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.validate_topic_name import validate_topic_name
from sensor_msgs.msg import CompressedImage, Image

from vividnet_ros.errors import VividNetError

IMAGES = (Image, CompressedImage)
# These few cover the executor's other work. With a longer queue, poses would fall behind their frames under load.
_DEPTH = 3


def check_topic(topic: str) -> None:
    try:
        validate_topic_name(topic)
    except InvalidTopicNameException as error:
        raise VividNetError(f"the topic {topic!r} is not valid. {error}") from error


def _type_name(kind: type) -> str:
    return f"{kind.__module__.partition('.')[0]}/msg/{kind.__name__}"


class MatchingSubscription:
    """`look` must be called every so often. Of several `kinds` on offer, the first is taken."""

    def __init__(self, node: Node, topic: str, kinds: Sequence[type], handle: Callable[[Any], None]) -> None:
        check_topic(topic)
        self._node, self._handle = node, handle
        self._kinds = {_type_name(kind): kind for kind in kinds}
        self.topic: str = node.resolve_topic_name(topic)
        # The name to subscribe by is the one that remapping acts on.
        self._names = {self.topic: topic}
        if CompressedImage in kinds:
            self._names[f"{self.topic}/compressed"] = f"{self.topic}/compressed"
        self._subscription: Any = None
        self._matched: object = None
        self.published = True

    def look(self) -> None:
        name, publishers = self._offered()
        self.published = bool(publishers)
        if not publishers:
            return
        profiles = [own.qos_profile for own in publishers]
        # A reliable subscriber hears nothing from a best-effort camera,
        # and a best-effort one loses about half of a reliable camera's frames.
        reliable = all(own.reliability == ReliabilityPolicy.RELIABLE for own in profiles)
        latched = all(own.durability == DurabilityPolicy.TRANSIENT_LOCAL for own in profiles)
        if (wanted := (name, publishers[0].topic_type, reliable, latched)) != self._matched:
            self.leave()
            profile = QoSProfile(
                depth=_DEPTH,
                reliability=ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT,
                durability=DurabilityPolicy.TRANSIENT_LOCAL if latched else DurabilityPolicy.VOLATILE,
            )
            self._subscription = self._node.create_subscription(self._kinds[wanted[1]], name, self._handle, profile)
            self._matched = wanted

    def leave(self) -> None:
        """Until the next look."""
        if self._subscription:
            self._node.destroy_subscription(self._subscription)
        self._subscription = self._matched = None

    def why_silent(self) -> str:
        if publishers := self._offered()[1]:
            return f"{publishers[0].node_name} offers the topic, but sends nothing"
        if publishers := self._node.get_publishers_info_by_topic(self.topic):
            return f"it carries {publishers[0].topic_type}, not {' or '.join(self._kinds)}"
        listed = self._node.get_topic_names_and_types()
        own = {*self._names, *(publisher.topic_name for publisher in self._node.publishers)}
        others = [name for name, types in listed if self._kinds.keys() & types and name not in own]
        return "nothing publishes it" + (f". Such topics: {', '.join(others)}" if others else "")

    def _offered(self) -> tuple[str, list[Any]]:
        for resolved, name in self._names.items():
            publishers = self._node.get_publishers_info_by_topic(resolved)
            for kind in self._kinds:
                if matching := [own for own in publishers if own.topic_type == kind]:
                    return name, matching
        return "", []


def info_topic(camera: str) -> str:
    """The CameraInfo topic that lies beside a camera's, by ROS's convention."""
    return f"{camera.removesuffix('/compressed').rpartition('/')[0]}/camera_info"
