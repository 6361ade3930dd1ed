"""Receives a detector's boxes for one camera, and gives each frame those that have its stamp."""

import threading
from collections.abc import Callable
from typing import Any

from vividnet_ros.errors import VividNetError
from vividnet_ros.perception.segmenting.detections import LATE, Box, DetectionSegmenter
from vividnet_ros.ros.camera.matching_subscription import MatchingSubscription
from vividnet_ros.ros.conversions import scenes
from vividnet_ros.ros.conversions.detections import from_detections
from vividnet_ros.ros.nodes.base import BaseNode

# How many messages wait for their frames, which may come after them.
_MAX_WAITING = 8
# The diagnostics warn once this many frames in a row have gone without boxes, which is two seconds at 30 Hz.
_MAX_UNPAIRED = 60


class DetectionSubscriber:
    """Subscribes to a `Detection2DArray` topic. Messages arrive on one thread, and are taken on another.

    `segmenter` counts the boxes that are skipped. `notify` is called after each message.
    """

    def __init__(self, node: BaseNode, topic: str, notify: Callable[[], None]) -> None:
        try:
            from vision_msgs.msg import Detection2DArray
        except ImportError:
            raise VividNetError("detections needs vision_msgs: sudo apt install ros-$ROS_DISTRO-vision-msgs") from None
        self._node, self._notify, self.segmenter = node, notify, DetectionSegmenter()
        self.subscription = MatchingSubscription(node, topic, (Detection2DArray,), self._receive)
        self._waiting, self._lock = dict[int, list[Box]](), threading.Lock()
        self._unpaired = self._messages = 0

    def has(self, stamp_ns: int) -> bool:
        return stamp_ns in self._waiting

    def add_frame(self) -> None:
        """Counts a frame that now waits for its boxes."""
        self._unpaired += 1

    def take(self, stamp_ns: int) -> list[Box]:
        """Returns a frame's boxes. Those of earlier frames are dropped with their frames."""
        with self._lock:
            self._unpaired = self._messages = 0
            boxes, self._waiting = (
                self._waiting.get(stamp_ns, []),
                {s: b for s, b in self._waiting.items() if s > stamp_ns},
            )
        return boxes

    def drop_before(self, stamp_ns: int) -> None:
        """Counts as late the boxes of frames that are no longer held, which are those before this stamp."""
        with self._lock:
            for late in [each for each in self._waiting if each < stamp_ns]:
                self.segmenter.skip(LATE, len(self._waiting.pop(late)))

    def trouble(self) -> str:
        """Returns why frames get no boxes, or an empty string if they do."""
        if self._unpaired < _MAX_UNPAIRED:
            return ""
        late = "they come too late, or do not have the stamps of their frames"
        cause = late if self._messages else self.subscription.why_silent()
        return f"no detections from {self.subscription.topic}: {cause}"

    def _receive(self, message: Any) -> None:
        try:
            boxes = from_detections(message)
        except VividNetError as error:
            self._node.warn_once(f"skipped a message on {self.subscription.topic}: {error}")
            return
        with self._lock:
            self._messages += 1
            self._waiting[scenes.from_time(message.header.stamp)] = boxes
            if len(self._waiting) > _MAX_WAITING:
                self.segmenter.skip(LATE, len(self._waiting.pop(next(iter(self._waiting)))))
        self._notify()
