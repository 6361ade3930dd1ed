"""A subscription that adopts its publisher's message type and QoS, and explains why no messages arrive."""

from collections.abc import Callable, Sequence
from typing import Any

from rclpy.exceptions import InvalidTopicNameException
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.validate_topic_name import validate_topic_name
from sensor_msgs.msg import CompressedImage, Image

from vividnet_ros.errors import VividNetError

# The accepted image types, in order of preference.
IMAGES = (Image, CompressedImage)
# A few messages cover the executor's other work. With a longer queue, poses would fall behind their frames under load.
_QUEUE_DEPTH = 3


def check_topic(topic: str) -> None:
    """Raises if the name is not a valid ROS topic."""
    try:
        validate_topic_name(topic)
    except InvalidTopicNameException as error:
        raise VividNetError(f"the topic {topic!r} is not valid. {error}") from error


def _type_name(kind: type) -> str:
    return f"{kind.__module__.partition('.')[0]}/msg/{kind.__name__}"


class MatchingSubscription:
    """Subscribes to a topic with the type, reliability and durability that its publishers offer.

    `refresh` must be called regularly. `kinds` are the accepted message types, in order of preference. Images are also
    looked for beneath the topic, under the name of the `transport`.
    """

    def __init__(
        self,
        node: Node,
        topic: str,
        kinds: Sequence[type],
        handle: Callable[[Any], None],
        transport: str = "compressed",
    ) -> None:
        check_topic(topic)
        self._node, self._handle = node, handle
        self._kinds = {_type_name(kind): kind for kind in kinds}
        self.topic: str = node.resolve_topic_name(topic)
        # Maps each resolved topic to the name to subscribe by, which is the name before remapping.
        self._names = {self.topic: topic}
        if CompressedImage in kinds:
            self._names[f"{self.topic}/{transport}"] = f"{self.topic}/{transport}"
        self._subscription: Any = None
        self._matched: object = None
        self.published = True

    def refresh(self) -> None:
        """Looks up the topic's publishers, and subscribes again if what they offer has changed."""
        name, publishers = self._offered()
        self.published = bool(publishers)
        if not publishers:
            return
        profiles = [publisher.qos_profile for publisher in publishers]
        # A reliable subscriber receives nothing from a best-effort camera,
        # and a best-effort one loses about half of a reliable camera's frames.
        reliable = all(offered.reliability == ReliabilityPolicy.RELIABLE for offered in profiles)
        latched = all(offered.durability == DurabilityPolicy.TRANSIENT_LOCAL for offered in profiles)
        if (wanted := (name, publishers[0].topic_type, reliable, latched)) != self._matched:
            self.unsubscribe()
            profile = QoSProfile(
                depth=_QUEUE_DEPTH,
                reliability=ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT,
                durability=DurabilityPolicy.TRANSIENT_LOCAL if latched else DurabilityPolicy.VOLATILE,
            )
            self._subscription = self._node.create_subscription(self._kinds[wanted[1]], name, self._handle, profile)
            self._matched = wanted

    def unsubscribe(self) -> None:
        """Drops the subscription until the next `refresh`."""
        if self._subscription:
            self._node.destroy_subscription(self._subscription)
        self._subscription = self._matched = None

    def why_silent(self) -> str:
        """Returns the likely reason why no messages arrive, for a warning or an error."""
        if publishers := self._offered()[1]:
            return f"{publishers[0].node_name} offers the topic, but sends nothing"
        if publishers := self._node.get_publishers_info_by_topic(self.topic):
            return f"it carries {publishers[0].topic_type}, not {' or '.join(self._kinds)}"
        listed = self._node.get_topic_names_and_types()
        excluded = {*self._names, *(publisher.topic_name for publisher in self._node.publishers)}
        others = [name for name, types in listed if self._kinds.keys() & types and name not in excluded]
        return "nothing publishes it" + (f". Such topics: {', '.join(others)}" if others else "")

    def _offered(self) -> tuple[str, list[Any]]:
        """Returns the name to subscribe by and the publishers of the preferred type, or ("", []) if there are none."""
        for resolved, name in self._names.items():
            publishers = self._node.get_publishers_info_by_topic(resolved)
            for kind in self._kinds:
                if matching := [publisher for publisher in publishers if publisher.topic_type == kind]:
                    return name, matching
        return "", []
