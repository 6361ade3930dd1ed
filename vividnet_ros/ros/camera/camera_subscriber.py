"""Receives one camera's frames, hands out the newest, and counts those that are dropped or skipped."""

import threading
import time
from collections import deque
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from vividnet_ros.errors import VividNetError
from vividnet_ros.perception.io.depth_pairing import DepthImage
from vividnet_ros.perception.io.images import BitDepth, decode_image
from vividnet_ros.perception.io.odd_frames import OddFrameFilter, Traits
from vividnet_ros.perception.io.throttle import Throttle
from vividnet_ros.perception.segmenting.detections import EMPTY, LATE, OUTSIDE, Box
from vividnet_ros.ros.camera.camera_inputs import CameraInputs
from vividnet_ros.ros.camera.detection_subscriber import DetectionSubscriber
from vividnet_ros.ros.camera.matching_subscription import IMAGES, MatchingSubscription
from vividnet_ros.ros.camera.tf_poses import TfPoses
from vividnet_ros.ros.conversions import scenes
from vividnet_ros.ros.nodes.base import BaseNode
from vividnet_ros.ros.nodes.diagnostics import RateMeter, Report
from vividnet_ros.scene.planar.polygons import Array

# A warning is logged after this long without a frame. Less would warn during discovery, or about a slow camera.
_SILENCE_WARNING_S = 5.0
# How long a frame waits for its pose or mask before it uses the nearest. It is just over a frame period at 30 Hz, and
# any more would add to the latency whenever those topics are slow.
INPUT_WAIT_S = 0.04
# How many frames are kept while their TF or their depth comes late: about half a second at 30 Hz.
_MAX_QUEUED_FRAMES = 16
# How many are kept while a detector reads them: a second and a half.
_MAX_DETECTOR_FRAMES = 45


class _QueuedImage(NamedTuple):
    """An image message with its stamp, and when it arrived on the monotonic clock."""

    image: Any
    stamp_ns: int
    received_s: float


class ReceivedFrame(NamedTuple):
    """A decoded image with its header, and its stamp, which is the time of arrival if the header had none.

    `depth_image` is the message that was paired with it, and `boxes` are what the user's detector found in it.
    """

    picture: Array
    header: Any
    stamp_ns: int
    depth_image: DepthImage | None
    boxes: list[Box] | None = None


class CameraSubscriber:
    """Queues one camera's frames on the executor's thread, for another thread to `take`.

    `settings` are this camera's, without their prefix. `notify` is called whenever a frame may have become ready.
    """

    def __init__(
        self, node: BaseNode, topic: str, settings: Mapping[str, Any], tf: TfPoses, notify: Callable[[], None]
    ) -> None:
        self._node, self._notify = node, notify
        self._subscription = MatchingSubscription(node, topic, IMAGES, self._receive)
        self.topic, self.paused, self.throttle = self._subscription.topic, False, Throttle(settings["max_rate"])
        self.camera_inputs = CameraInputs(node, self.topic, settings, tf, notify)
        self.detections = DetectionSubscriber(node, settings["detections"], notify) if settings["detections"] else None
        self._queue = deque[_QueuedImage](maxlen=_MAX_DETECTOR_FRAMES if self.detections else _MAX_QUEUED_FRAMES)
        self._waiting_since, self._is_paired = 0.0, bool(self.detections or self.camera_inputs.depth)
        self._queue_lock, self._bit_depth, self._depth = threading.Lock(), BitDepth(), self.camera_inputs.depth
        self._odd_frame_filter = OddFrameFilter[ReceivedFrame](self.skip)
        self._received, self._delays, self._work = RateMeter(), RateMeter(), RateMeter()
        # When a frame last came or the wait for one began, or 0 before the next `refresh`.
        self._last_received, self._last_stamp_ns = 0.0, 0
        self._throttled = self._dropped = self._skipped = self._last_taken_ns = 0
        self._silence = self._fault = ""

    @property
    def waiting(self) -> bool:
        """Whether any frame is queued, or held back as possibly odd."""
        return bool(self._queue or self._odd_frame_filter.held)

    def refresh(self) -> None:
        """Matches the subscriptions to their publishers, and warns if the camera is silent. Call it regularly."""
        self.camera_inputs.refresh()
        if self._depth:
            self._depth.refresh(self.paused)
        if self.detections:
            self.detections.subscription.refresh()
        if self.paused:
            self._subscription.unsubscribe()
            self._last_received, self._silence = time.monotonic(), ""
            return
        self._subscription.refresh()
        self._last_received = self._last_received or time.monotonic()
        if time.monotonic() > self._last_received + _SILENCE_WARNING_S:
            silence = f"no frames on {self.topic}: {self._subscription.why_silent()}"
            # Warn again only if the reason has changed, and not the list of other topics in the second sentence.
            if silence.partition(". ")[0] != self._silence.partition(". ")[0]:
                self._node.get_logger().warning(silence)
            self._silence = silence

    def unsubscribe(self) -> None:
        """Drops every subscription until the next `refresh`, and the frames that are waiting."""
        self._subscription.unsubscribe()
        self.camera_inputs.unsubscribe()
        if self.detections:
            self.detections.subscription.unsubscribe()
        self._queue.clear()
        self._odd_frame_filter.held.clear()
        self._last_received, self._silence = 0.0, ""

    def take(self) -> ReceivedFrame | None:
        """Returns the newest frame that is ready and is not odd, or None. Raises an error if it cannot be decoded."""
        if queued := self._newest_ready():
            image, stamp_ns, received_s = queued
            depth_image = self._depth.pairing.take(stamp_ns) if self._depth else None
            boxes = self.detections.take(stamp_ns) if self.detections else None
            # Before pairing, `max_rate` might let through only the frames that a slower stream lacks.
            if self._is_paired and not self.throttle.admits(stamp_ns):
                self._throttled += 1
                return None
            frame = ReceivedFrame(decode_image(image, self._bit_depth), image.header, stamp_ns, depth_image, boxes)
            details = f"{getattr(image, 'encoding', 'compressed')} in {image.header.frame_id!r:.60}"
            passed = self._odd_frame_filter.add(frame, Traits.of(frame.picture, stamp_ns, details, received_s))
        else:
            passed = self._odd_frame_filter.overdue(time.monotonic())
        self._dropped += len(passed[:-1])
        return passed[-1] if passed else None

    def done(self, frame: ReceivedFrame, seconds: float) -> None:
        """Records that a frame was processed, which took this many seconds."""
        self._fault = ""
        self._work.add(seconds)
        self._delays.add((self._node.now_ns() - frame.stamp_ns) / 1e9)

    def skip(self, cause: VividNetError | str) -> None:
        """Counts a frame that could not be used, and logs the reason once."""
        self._skipped, self._fault = self._skipped + 1, f"skipped a frame of {self.topic}: {cause}"
        self._node.warn_once(self._fault)

    def report(self) -> Report:
        """Returns this camera's diagnostics."""
        values: dict[str, float | str] = {
            "frames in (Hz)": self._received.rate,
            "scenes out (Hz)": self._work.rate,
            **self._delays.delays("stamp to scene"),
            **self._work.delays("work"),
            "frames received": self._received.count,
            "frames over max_rate": self._throttled,
            "frames dropped": self._dropped,
            "frames skipped": self._skipped,
            **(self._depth.values() if self._depth else {}),
        }
        if self.detections:
            values |= {f"boxes {cause}": self.detections.segmenter.skipped[cause] for cause in (EMPTY, OUTSIDE, LATE)}
        faults = [stream.trouble() for stream in (self._depth, self.detections) if stream]
        faults.append(self._fault or self.camera_inputs.trouble())
        trouble = self._silence or "; ".join(filter(None, faults))
        return Report(self.topic, values, trouble, "paused" if self.paused else "OK")

    def _newest_ready(self) -> _QueuedImage | None:
        """Returns the newest image that is not waiting for its pose, mask or depth, if any. Older ones are dropped."""
        self.camera_inputs.catch_up()
        now_s = time.monotonic()
        may_wait = now_s < self._waiting_since + INPUT_WAIT_S
        with self._queue_lock:
            if self.detections:
                self.detections.drop_before(self._queue[0].stamp_ns if self._queue else self._last_taken_ns)
            for index in reversed(range(len(self._queue))):
                image, stamp_ns, received_s = self._queue[index]
                if self.detections and not self.detections.has(stamp_ns):
                    continue
                last_chance = not index and len(self._queue) == self._queue.maxlen
                waits_for_depth = self._depth and self._depth.pairing.must_wait(stamp_ns, received_s, now_s)
                if last_chance or not (
                    waits_for_depth or self.camera_inputs.must_wait(image.header, stamp_ns, may_wait)
                ):
                    # Overtaken frames are dropped, so that output never lags behind a queue.
                    self._dropped, self._last_taken_ns = self._dropped + index, stamp_ns
                    return [self._queue.popleft() for _ in range(index + 1)][-1]
        return None

    def _receive(self, image: Any) -> None:
        self._received.add()
        self._last_received, self._silence = time.monotonic(), ""
        stamp_ns, before = scenes.from_time(image.header.stamp) or self._node.now_ns(), self._last_stamp_ns
        self._last_stamp_ns = stamp_ns
        if stamp_ns <= 0:
            self.skip("it has no stamp after 0, and neither has the clock")
        elif stamp_ns == before:
            self.skip("it has the same stamp as the frame before")
        elif self.paused or not (self._is_paired or self.throttle.admits(stamp_ns)):
            self._throttled += not self.paused
        else:
            if self._depth:
                self._depth.pairing.add_frame(stamp_ns)
            if self.detections:
                self.detections.add_frame()
            with self._queue_lock:
                self._dropped += len(self._queue) == self._queue.maxlen
                if not self._queue:
                    self._waiting_since = self._last_received
                self._queue.append(_QueuedImage(image, stamp_ns, self._last_received))
            self._notify()
