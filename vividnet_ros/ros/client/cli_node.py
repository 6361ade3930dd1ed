"""A short-lived node for commands, which publishes as a camera or takes one frame from a real one."""

import array
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import cv2
import numpy as np
import rclpy
from geometry_msgs.msg import Vector3Stamped
from rclpy.duration import Duration
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from std_msgs.msg import Header

from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.perception.camera.lens import Lens
from vividnet_ros.perception.camera.lens_file import lens_in
from vividnet_ros.perception.io.images import decode_image
from vividnet_ros.perception.io.topic_names import info_topic, raw_topic
from vividnet_ros.ros import qos
from vividnet_ros.ros.camera.matching_subscription import IMAGES, MatchingSubscription, check_topic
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


class DepthPublisher:
    """Publishes a camera's lens on its `CameraInfo` topic, and its registered depth on `depth` beside that."""

    def __init__(self, node: Node, camera: str, frame_id: str = "camera") -> None:
        camera, self._frame_id = node.resolve_topic_name(camera), frame_id
        self.topic = f"{raw_topic(camera).rpartition('/')[0]}/depth"
        self._images = node.create_publisher(Image, self.topic, qos.NEWEST)
        self._infos = node.create_publisher(CameraInfo, info_topic(camera), qos.LATCHED)

    def __call__(self, depth: Array | None, lens: Lens | None, stamp_ns: int) -> None:
        """Publishes whichever of the two is given. `depth` is in metres."""
        header = Header(stamp=scenes.to_time(stamp_ns), frame_id=self._frame_id)
        if lens:
            projection = np.array([[lens.fx, 0, lens.cx, 0], [0, lens.fy, lens.cy, 0], [0, 0, 1, 0]])
            info = CameraInfo(header=header, width=lens.width, height=lens.height, distortion_model=lens.model)
            info.k, info.r, info.p = projection[:, :3].ravel(), np.eye(3).ravel(), projection.ravel()
            info.d = list(lens.distortion) or [0.0] * 5
            self._infos.publish(info)
        if depth is not None:
            (height, width), data = depth.shape, array.array("B", np.rint(1000 * depth).astype("<u2").tobytes())
            self._images.publish(
                Image(header=header, height=height, width=width, encoding="16UC1", step=2 * width, data=data)
            )

    @property
    def is_heard(self) -> bool:
        """Whether the depth has a subscriber."""
        return bool(self._images.get_subscription_count())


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
    return picture, info and lens_in(info, camera)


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
