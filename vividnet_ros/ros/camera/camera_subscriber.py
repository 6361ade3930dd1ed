"""One camera's topic: hands over its newest frame, and accounts for all the others."""

import threading
import time
from collections import deque
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from vividnet_ros.errors import VividNetError
from vividnet_ros.perception.io.images import BitDepth
from vividnet_ros.perception.io.throttle import Throttle
from vividnet_ros.ros.camera.camera_inputs import CameraInputs
from vividnet_ros.ros.camera.matching_subscription import IMAGES, MatchingSubscription
from vividnet_ros.ros.conversions import scenes
from vividnet_ros.ros.nodes.base import BaseNode
from vividnet_ros.ros.nodes.diagnostics import RateMeter, Report

_SILENCE_S = 5.0
# A frame waits this long for its pose or mask, and then makes do with the nearest.
PATIENCE_S = 0.04
# So many frames are kept for a moving camera whose TF comes late.
_MOST_WAITING = 16


class ReceivedFrame(NamedTuple):
    image: Any
    stamp_ns: int


class CameraSubscriber:
    """The executor's thread hears the frames, and another may `take` them. `heard` is called when there may be one."""

    def __init__(self, node: BaseNode, topic: str, own: Mapping[str, Any], heard: Callable[[], None]) -> None:
        self._node, self._heard = node, heard
        self._follower = MatchingSubscription(node, topic, IMAGES, self._receive)
        self.topic, self.paused, self.throttle = self._follower.topic, False, Throttle(own["max_rate"])
        self.camera_inputs = CameraInputs(node, self.topic, own, heard)
        self._newest, self._waiting_since = deque[ReceivedFrame](maxlen=_MOST_WAITING), 0.0
        self._changing, self.depth = threading.Lock(), BitDepth()
        self._received, self._delays, self._work = RateMeter(), RateMeter(), RateMeter()
        self._last_heard, self._last_stamp_ns = time.monotonic(), 0
        self._throttled = self._dropped = self._skipped = 0
        self._silence = self._fault = ""

    @property
    def waiting(self) -> bool:
        return bool(self._newest)

    def look(self) -> None:
        for follower in self.camera_inputs.followers.values():
            follower.look()
        if self.paused:
            self._follower.leave()
            self._last_heard, self._silence = time.monotonic(), ""
            return
        self._follower.look()
        if time.monotonic() > self._last_heard + _SILENCE_S:
            silence = f"no frames on {self.topic}: {self._follower.why_silent()}"
            # The list of other topics, in the second sentence, is no news.
            if silence.partition(". ")[0] != self._silence.partition(". ")[0]:
                self._node.get_logger().warning(silence)
            self._silence = silence

    def take(self) -> ReceivedFrame | None:
        """The newest frame that is not still waiting for its pose or mask."""
        self.camera_inputs.catch_up()
        patient = time.monotonic() < self._waiting_since + PATIENCE_S
        with self._changing:
            for place in reversed(range(len(self._newest))):
                image, stamp_ns = self._newest[place]
                last_chance = not place and len(self._newest) == _MOST_WAITING
                if last_chance or not self.camera_inputs.must_wait(image.header, stamp_ns, patient):
                    # Overtaken frames are dropped, so that output never lags behind a queue.
                    self._dropped += place
                    return [self._newest.popleft() for _ in range(place + 1)][-1]
        return None

    def done(self, frame: ReceivedFrame, seconds: float) -> None:
        self._fault = ""
        self._work.add(seconds)
        self._delays.add((self._node.now_ns() - frame.stamp_ns) / 1e9)

    def skip(self, error: VividNetError) -> None:
        self._skipped, self._fault = self._skipped + 1, f"skipped a frame of {self.topic}: {error}"
        self._node.warn_once(self._fault)

    def report(self) -> Report:
        values: dict[str, float | str] = {
            "frames in (Hz)": self._received.rate,
            "scenes out (Hz)": self._work.rate,
            **self._delays.delays("stamp to scene"),
            **self._work.delays("work"),
            "frames received": self._received.count,
            "frames over max_rate": self._throttled,
            "frames dropped": self._dropped,
            "frames skipped": self._skipped,
        }
        trouble = self._silence or self._fault or self.camera_inputs.trouble()
        return Report(self.topic, values, trouble, "paused" if self.paused else "OK")

    def _receive(self, image: Any) -> None:
        self._received.add()
        self._last_heard, self._silence = time.monotonic(), ""
        stamp_ns, before = scenes.from_time(image.header.stamp) or self._node.now_ns(), self._last_stamp_ns
        self._last_stamp_ns = stamp_ns
        if stamp_ns <= 0:
            self.skip(VividNetError("it has no stamp after 0, and neither has the clock"))
        elif stamp_ns == before:
            self.skip(VividNetError("it has the same stamp as the frame before"))
        elif self.paused or not self.throttle.admits(stamp_ns):
            self._throttled += not self.paused
        else:
            with self._changing:
                self._dropped += len(self._newest) == _MOST_WAITING
                if not self._newest:
                    self._waiting_since = self._last_heard
                self._newest.append(ReceivedFrame(image, stamp_ns))
            self._heard()
