"""Receives one camera's depth images, gives each colour frame its own, and says why a frame has none."""

import re
import time
from collections.abc import Callable, Mapping
from typing import Any

from sensor_msgs.msg import CameraInfo

from vividnet_ros.errors import VividNetError
from vividnet_ros.perception.camera.lens import Lens
from vividnet_ros.perception.camera.lens_file import lens_in
from vividnet_ros.perception.depth.registration import Sensor, registered, warm_up_alignment
from vividnet_ros.perception.io.depth_images import decode_depth
from vividnet_ros.perception.io.depth_pairing import DepthImage, DepthPairing
from vividnet_ros.perception.io.topic_names import info_topic
from vividnet_ros.ros.camera.matching_subscription import IMAGES, MatchingSubscription
from vividnet_ros.ros.camera.tf_poses import TfPoses
from vividnet_ros.ros.conversions import scenes
from vividnet_ros.ros.nodes.base import BaseNode
from vividnet_ros.ros.nodes.diagnostics import RateMeter
from vividnet_ros.scene.planar.polygons import Array

# A fault is logged once it has lasted this many seconds. Less would warn while the topics and TF are being discovered.
_LOG_AFTER_S = 2.0


class DepthSubscriber:
    """Subscribes to a depth topic and its `CameraInfo`. Messages arrive on one thread, and are read on another.

    `colour_info` is the colour camera's `CameraInfo` topic. Depth that shares it is registered. `transforms` is used
    only for depth that must be aligned. `notify` is called after each image.
    """

    def __init__(
        self,
        node: BaseNode,
        settings: Mapping[str, Any],
        colour_info: str,
        transforms: TfPoses,
        notify: Callable[[], None],
    ) -> None:
        self._node, self._notify, self._transforms = node, notify, transforms
        self.pairing, self._received = DepthPairing(), RateMeter()
        self._images = MatchingSubscription(node, settings["depth"], IMAGES, self._on_image, "compressedDepth")
        topic = settings["depth_info"] or info_topic(self._images.topic)
        infos = MatchingSubscription(node, topic, (CameraInfo,), self._on_info)
        self._infos = None if infos.topic == colour_info else infos
        self._info: Any = None
        self._without_depth = 0
        # Why the last frame had no depth, when that began or was last logged, and what was logged without its numbers.
        self._fault, self._fault_began_s, self._logged = "", 0.0, ""
        self._silence = ""
        if self._infos:
            warm_up_alignment()

    def refresh(self, paused: bool) -> None:
        """Matches the subscriptions to their publishers, and logs a lasting fault. Call it regularly."""
        if paused:
            self._images.unsubscribe()
            self._fault = ""
            return
        for subscription in filter(None, (self._images, self._infos)):
            subscription.refresh()
        now_s = time.monotonic()
        self._silence = self._images.why_silent() if self.pairing.stopped(now_s) else ""
        trouble = self.trouble()
        kind = re.sub(r"\d+", "", trouble).partition(". ")[0]
        if trouble and kind != self._logged and now_s > self._fault_began_s + _LOG_AFTER_S:
            self._node.get_logger().warning(trouble)
            self._logged, self._fault_began_s = kind, now_s
        elif self._logged and not trouble:
            self._node.get_logger().info(f"the depth on {self._images.topic} is in use again")
            self._logged = ""

    def unsubscribe(self) -> None:
        """Drops the subscriptions until the next `refresh`."""
        for subscription in filter(None, (self._images, self._infos)):
            subscription.unsubscribe()
        self._fault = ""

    def trouble(self) -> str:
        """Returns why the newest frame had no depth, or an empty string if it had."""
        fault = self._fault
        return fault and f"no depth from {self._images.topic}: {self._silence or fault}"

    def values(self) -> dict[str, float]:
        """Returns the figures for the camera's diagnostics."""
        return {"depth in (Hz)": self._received.rate, "frames without depth": self._without_depth}

    def depth_for(self, image: DepthImage | None, stamp_ns: int, picture: Array, colour: Sensor) -> Array | None:
        """Returns a frame's registered depth in metres, from the image that was paired with it, or else None."""
        try:
            if not image:
                stopped = self.pairing.stopped(time.monotonic())
                raise VividNetError("it has stopped" if stopped else self.pairing.why_unpaired(stamp_ns))
            depth = decode_depth(image.message)
            if not depth.any():
                raise VividNetError("the depth image has no readings. Is the camera covered, or too near?")
            sensor = Sensor(image.message.header.frame_id, self._lens(self._infos.topic)) if self._infos else colour
            depth = registered(depth, picture.shape[1::-1], sensor, colour, self._lookup)
        except VividNetError as error:
            self._fault_began_s = self._fault_began_s if self._fault else time.monotonic()
            self._fault, self._without_depth = str(error), self._without_depth + 1
            return None
        self._fault = ""
        return depth

    def _lens(self, topic: str) -> Lens | None:
        try:
            return self._info and lens_in(self._info, self._images.topic)
        except VividNetError as error:
            raise VividNetError(f"on {topic}, {error}") from None

    def _lookup(self, target: str, source: str) -> Array:
        """Returns the newest pose of one sensor in the other, since the two are on one body."""
        self._transforms.require(
            f"the depth image is in the frame {source!r:.80} and the picture in {target!r:.80}, and aligning it",
            "Use the driver's registered depth",
        )
        self._transforms.catch_up()
        return self._transforms.pose(target, source, None)

    def _on_info(self, message: Any) -> None:
        self._info = message

    def _on_image(self, message: Any) -> None:
        self._received.add()
        stamp_ns = scenes.from_time(message.header.stamp) or self._node.now_ns()
        self.pairing.add_depth(DepthImage(message, stamp_ns, time.monotonic()))
        self._silence = ""
        self._notify()
