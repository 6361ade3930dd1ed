"""A subscription to a camera that matches its reliability, and says why when no frame comes."""

import time
from collections.abc import Callable
from typing import Any

from rclpy.exceptions import InvalidTopicNameException
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.validate_topic_name import validate_topic_name
from sensor_msgs.msg import Image

from vividnet_ros.errors import VividNetError
from vividnet_ros.ros.base import BaseNode

_LOOK_EVERY_S = 0.5
_SILENCE_S = 5.0
_IMAGE_TYPE = "sensor_msgs/msg/Image"


class CameraSubscription:
    def __init__(self, node: BaseNode, topic: str, handle: Callable[[Image], None]) -> None:
        try:
            validate_topic_name(topic)
        except InvalidTopicNameException as error:
            raise VividNetError(f"the camera topic is not valid. {error}") from error
        self._node, self._name, self._handle = node, topic, handle
        self.topic: str = node.resolve_topic_name(topic)
        self._subscription: Any = None
        self._heard: float | None = time.monotonic()
        node.create_timer(_LOOK_EVERY_S, self._look)

    def _receive(self, image: Image) -> None:
        self._heard = time.monotonic()
        self._handle(image)

    def _look(self) -> None:
        publishers = self._node.get_publishers_info_by_topic(self.topic)
        cameras = [publisher for publisher in publishers if publisher.topic_type == _IMAGE_TYPE]
        # A reliable subscriber hears nothing from a best-effort camera,
        # and a best-effort one loses about half of a reliable camera's frames.
        reliable = all(camera.qos_profile.reliability == ReliabilityPolicy.RELIABLE for camera in cameras)
        wanted = ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT
        if self._subscription is None or (cameras and self._subscription.qos_profile.reliability != wanted):
            if self._subscription:
                self._node.destroy_subscription(self._subscription)
            # A depth of 1 drops a frame that has been overtaken, so that output never lags behind a queue.
            self._subscription = self._node.listen(
                Image, self._name, self._receive, QoSProfile(depth=1, reliability=wanted)
            )
        if self._heard is not None and time.monotonic() > self._heard + _SILENCE_S:
            self._heard = None
            self._node.get_logger().warning(f"no frames on {self.topic}: {self._why(publishers, cameras)}")

    def _why(self, publishers: list[Any], cameras: list[Any]) -> str:
        if cameras:
            return f"{cameras[0].node_name} offers the topic, but sends nothing"
        if publishers:
            return f"it carries {publishers[0].topic_type}, not {_IMAGE_TYPE}"
        others = [
            name
            for name, types in self._node.get_topic_names_and_types()
            if _IMAGE_TYPE in types and name != self.topic
        ]
        return "nothing publishes it" + (f". Image topics: {', '.join(others)}" if others else "")
