"""A command's own brief node: it plays a camera, or takes one frame of a real one."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import cv2
import rclpy
from cv_bridge import CvBridge
from geometry_msgs.msg import Vector3Stamped
from rclpy.duration import Duration
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions
from sensor_msgs.msg import CameraInfo, CompressedImage, Image

from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.perception.camera.lens import Lens, is_rectified
from vividnet_ros.perception.io.images import picture_in
from vividnet_ros.ros import qos
from vividnet_ros.ros.camera.matching_subscription import IMAGES, MatchingSubscription, check_topic, info_topic
from vividnet_ros.ros.conversions import scenes
from vividnet_ros.ros.launching.node_list import default_parameters
from vividnet_ros.scene.model import new_number
from vividnet_ros.scene.planar.polygons import Array

_PATIENCE_S = 10.0
_PROFILES = "FASTRTPS_DEFAULT_PROFILES_FILE"


@contextmanager
def room_for_frames() -> Iterator[None]:
    """A node made meanwhile gets shared memory for whole frames, unless the user has set Fast DDS up otherwise."""
    if ours := os.environ.keys().isdisjoint((_PROFILES, "FASTDDS_DEFAULT_PROFILES_FILE", "FASTDDS_BUILTIN_TRANSPORTS")):
        os.environ[_PROFILES] = str(default_parameters().with_name("fastdds.xml"))
    try:
        yield
    finally:
        if ours:
            del os.environ[_PROFILES]


@contextmanager
def brief_node() -> Iterator[Node]:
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
        self._compressed, self._frame_id, self._bridge = topic.endswith("/compressed"), frame_id, CvBridge()
        self.publisher = node.create_publisher(CompressedImage if self._compressed else Image, topic, qos.NEWEST)

    def __call__(self, picture: Array, stamp_ns: int) -> None:
        if self._compressed:
            image = scenes.to_image(cv2.imencode(".jpg", picture)[1].tobytes(), "bgr8; jpeg compressed bgr8")
        else:
            image = self._bridge.cv2_to_imgmsg(picture, "bgr8")
        image.header.stamp, image.header.frame_id = scenes.to_time(stamp_ns), self._frame_id
        self.publisher.publish(image)

    def flush(self) -> None:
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
    """The camera's next frame, and if wanted the lens from the CameraInfo beside it."""
    with brief_node() as node:
        picture = picture_in(_next(node, camera, IMAGES))
        info = _next(node, info_topic(node.resolve_topic_name(camera)), (CameraInfo,)) if with_lens else None
    return picture, info and Lens.of_info(info, is_rectified(camera))


def _next(node: Node, topic: str, kinds: tuple[type, ...]) -> Any:
    heard: list[Any] = []
    follower, executor = (
        MatchingSubscription(node, topic, kinds, heard.append),
        SingleThreadedExecutor(context=node.context),
    )
    end = time.monotonic() + _PATIENCE_S
    while not heard:
        if time.monotonic() > end:
            raise VividNetError(f"nothing came on {follower.topic}: {follower.why_silent()}", Status.TIMED_OUT)
        follower.look()
        rclpy.spin_once(node, executor=executor, timeout_sec=0.1)
    follower.leave()
    return heard[0]
