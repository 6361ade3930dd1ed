"""Pairs a camera's colour frames with its depth images by their stamps, for a live camera or a bag."""

from collections import deque
from statistics import median_low
from typing import Any, NamedTuple

from vividnet_ros.scene.model import NANOSECONDS

# How many depth images are kept: 0.7 s even at 90 Hz. Those before the last one that was used are dropped sooner.
_MAX_IMAGES = 64
# A pair's stamps may differ by this share of the faster stream's period. Streams that are not synchronised are at most
# half a period apart, and the rest allows for jitter.
_MAX_PERIODS = 0.6
# The bounds on that tolerance. The lower one is the jitter of stamps from a host's clock. In the upper one, a thing
# that is slid by hand moves by a centimetre or two.
_MIN_GAP_NS, _MAX_GAP_NS = 10_000_000, 50_000_000
# A stream's period is the median of this many intervals, so that two gaps among them do not change it.
_INTERVALS = 5
# A frame waits at most this many seconds for its depth, and depth that has been silent for so long has stopped.
MAX_DEPTH_WAIT_S = 0.5
# Depth has stopped only once this many frames have come since, so that a slow camera's frames still wait for theirs.
_MIN_FRAMES_WITHOUT = 4


class DepthImage(NamedTuple):
    """A depth message with its stamp, and when it arrived, in seconds."""

    message: Any
    stamp_ns: int
    received_s: float


class _Period:
    """Measures the usual interval between a stream's stamps."""

    def __init__(self) -> None:
        self._last_ns: int | None = None
        self._intervals = deque[int](maxlen=_INTERVALS)
        self.nanoseconds = 0

    def add(self, stamp_ns: int) -> None:
        if self._last_ns is not None and stamp_ns > self._last_ns:
            self._intervals.append(stamp_ns - self._last_ns)
            self.nanoseconds = median_low(self._intervals)
        self._last_ns = stamp_ns


class DepthPairing:
    """Keeps the recent depth images, and finds a frame's own. One thread may add while another reads.

    Depth may be slower or faster than colour, and may arrive before or after it.
    """

    def __init__(self) -> None:
        self._images = deque[DepthImage](maxlen=_MAX_IMAGES)
        self._colour_period, self._depth_period = _Period(), _Period()
        self._frames_without, self._paired_s = 0, float("-inf")
        self._last_used: DepthImage | None = None

    def add_depth(self, image: DepthImage) -> None:
        self._depth_period.add(image.stamp_ns)
        if (used := self._last_used) and any(kept is used for kept in self._images):
            while self._images[0] is not used:
                self._images.popleft()
        self._images.append(image)
        self._frames_without = 0

    def add_frame(self, stamp_ns: int) -> None:
        """Notes that a colour frame has arrived."""
        self._colour_period.add(stamp_ns)
        self._frames_without += 1

    def match(self, stamp_ns: int) -> DepthImage | None:
        """Returns the depth image that belongs to the frame with this stamp, or None."""
        nearest = self._nearest(stamp_ns)
        return nearest if nearest and abs(nearest.stamp_ns - stamp_ns) <= self._tolerance_ns() else None

    def take(self, stamp_ns: int) -> DepthImage | None:
        """Returns the same as `match`, and lets the earlier images go."""
        if image := self.match(stamp_ns):
            self._last_used, self._paired_s = image, image.received_s
        return image

    def stopped(self, now_s: float) -> bool:
        """Returns whether frames have kept coming, and depth has not."""
        newest_s = max((image.received_s for image in self._images.copy()), default=float("-inf"))
        return self._frames_without >= _MIN_FRAMES_WITHOUT and now_s > newest_s + MAX_DEPTH_WAIT_S

    def must_wait(self, stamp_ns: int, received_s: float, now_s: float) -> bool:
        """Returns whether a live frame should be held back, since its depth or a later frame's is on its way.

        While depth is slower than colour, the frames in between are held until a frame with depth overtakes them.
        """
        if self.match(stamp_ns) or self.stopped(now_s) or now_s > received_s + MAX_DEPTH_WAIT_S:
            return False
        passed = any(image.stamp_ns > stamp_ns for image in list(self._images.copy())[-1:])
        return not passed or now_s < self._paired_s + MAX_DEPTH_WAIT_S

    def why_unpaired(self, stamp_ns: int) -> str:
        """Returns why no depth image belongs to the frame with this stamp."""
        if not (nearest := self._nearest(stamp_ns)):
            return "no depth image has come"
        gap_s = (nearest.stamp_ns - stamp_ns) / NANOSECONDS
        return (
            f"the nearest depth image is stamped {abs(gap_s):.3f} s {'after' if gap_s > 0 else 'before'} the picture, "
            f"and may be {self._tolerance_ns() / NANOSECONDS:.3f} s from it. Are the two synchronised, on one clock?"
        )

    def _nearest(self, stamp_ns: int) -> DepthImage | None:
        return min(reversed(self._images.copy()), key=lambda image: abs(image.stamp_ns - stamp_ns), default=None)

    def _tolerance_ns(self) -> float:
        period_ns = min(filter(None, (self._colour_period.nanoseconds, self._depth_period.nanoseconds)), default=0)
        return min(max(_MAX_PERIODS * period_ns, _MIN_GAP_NS), _MAX_GAP_NS)
