"""A short-lived node for commands, which publishes as a camera or takes one frame from a real one."""

import array
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import cv2
import rclpy
from geometry_msgs.msg import Vector3Stamped
from rclpy.duration import Duration
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions
from sensor_msgs.msg import CameraInfo, CompressedImage, Image

from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.perception.camera.lens import Lens, is_rectified
from vividnet_ros.perception.io.images import decode_image
from vividnet_ros.ros import qos
from vividnet_ros.ros.camera.matching_subscription import IMAGES, MatchingSubscription, check_topic, info_topic
from vividnet_ros.ros.conversions import scenes
from vividnet_ros.ros.launching.node_list import default_parameters
from vividnet_ros.scene.model import new_number
from vividnet_ros.scene.planar.polygons import Array

# How long to wait for a camera's message. It must cover both discovery and a slow camera's period.
_MESSAGE_TIMEOUT_S = 10.0
# The environment variable that names Fast DDS's XML profile.
_PROFILES_VARIABLE = "FASTRTPS_DEFAULT_PROFILES_FILE"


@contextmanager
def large_shared_memory() -> Iterator[None]:
    """Gives nodes that are created in this context a shared-memory segment large enough for raw frames.

    It does nothing if the user has configured Fast DDS.
    """
    if ours := os.environ.keys().isdisjoint(
        (_PROFILES_VARIABLE, "FASTDDS_DEFAULT_PROFILES_FILE", "FASTDDS_BUILTIN_TRANSPORTS")
    ):
        os.environ[_PROFILES_VARIABLE] = str(default_parameters().with_name("fastdds.xml"))
    try:
        yield
    finally:
        if ours:
            del os.environ[_PROFILES_VARIABLE]


@contextmanager
def temporary_node() -> Iterator[Node]:
    """Yields a uniquely named node in a ROS context of its own, and shuts both down afterwards."""
    context = rclpy.Context()
    rclpy.init(args=[], context=context, signal_handler_options=SignalHandlerOptions.NO)
    node = rclpy.create_node(f"vividnet_{new_number()}", context=context, start_parameter_services=False)
    try:
        yield node
    finally:
        node.destroy_node()
        rclpy.shutdown(context=context)


class CameraPublisher:
    """Publishes BGR pictures, with stamps in nanoseconds. On a topic that ends in /compressed they are JPEG."""

    def __init__(self, node: Node, topic: str, frame_id: str = "camera") -> None:
        check_topic(topic)
        self._compressed, self._frame_id = topic.endswith("/compressed"), frame_id
        self.publisher = node.create_publisher(CompressedImage if self._compressed else Image, topic, qos.NEWEST)

    def __call__(self, picture: Array, stamp_ns: int) -> None:
        if self._compressed:
            image = scenes.to_image(cv2.imencode(".jpg", picture)[1].tobytes(), "bgr8; jpeg compressed bgr8")
        else:
            # A message that checks its fields takes an array at once, but bytes one by one, which is far too slow.
            (height, width), data = picture.shape[:2], array.array("B", picture.tobytes())
            image = Image(height=height, width=width, encoding="bgr8", step=3 * width, data=data)
        image.header.stamp, image.header.frame_id = scenes.to_time(stamp_ns), self._frame_id
        self.publisher.publish(image)

    def flush(self) -> None:
        """Waits up to a second for the subscribers to acknowledge every frame."""
        self.publisher.wait_for_all_acked(Duration(seconds=1))


class VectorPublisher:
    """Publishes vectors in the plane, with stamps in nanoseconds."""

    def __init__(self, node: Node, topic: str) -> None:
        self._publisher = node.create_publisher(Vector3Stamped, topic, 1)

    def __call__(self, stamp_ns: int, vector: complex) -> None:
        message = Vector3Stamped()
        message.header.stamp, message.vector.x, message.vector.y = scenes.to_time(stamp_ns), vector.real, vector.imag
        self._publisher.publish(message)


def snapshot(camera: str, with_lens: bool) -> tuple[Array, Lens | None]:
    """Returns the camera's next frame, and with `with_lens` the lens from its `CameraInfo` topic."""
    with temporary_node() as node:
        picture = decode_image(_next_message(node, camera, IMAGES))
        info = _next_message(node, info_topic(node.resolve_topic_name(camera)), (CameraInfo,)) if with_lens else None
    return picture, info and Lens.of_info(info, is_rectified(camera))


def _next_message(node: Node, topic: str, kinds: tuple[type, ...]) -> Any:
    """Waits for one message of any of these types, or raises an error that says why none came."""
    received: list[Any] = []
    subscription = MatchingSubscription(node, topic, kinds, received.append)
    executor = SingleThreadedExecutor(context=node.context)
    end = time.monotonic() + _MESSAGE_TIMEOUT_S
    while not received:
        if time.monotonic() > end:
            raise VividNetError(f"nothing came on {subscription.topic}: {subscription.why_silent()}", Status.TIMED_OUT)
        subscription.refresh()
        rclpy.spin_once(node, executor=executor, timeout_sec=0.1)
    subscription.unsubscribe()
    return received[0]
