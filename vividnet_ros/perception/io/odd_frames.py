"""Tells one odd frame, which is skipped, from a real jump in a camera's stream, such as a bag that loops.

A frame that does not follow the one before is in doubt until the next one comes. It was odd if that next frame carries
on from the one before it. The same rule serves for a stream of poses.
"""

from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from statistics import median_low
from typing import Generic, NamedTuple, TypeVar

import cv2

from vividnet_ros.perception.io.images import SourceFrame
from vividnet_ros.scene.model import NANOSECONDS
from vividnet_ros.scene.planar.polygons import Array

# A stamp at most this far behind the last one, and within `_MAX_PERIODS`, is late and no jump. A clock that is really
# set back by so little soon catches up, which costs less than losing every track.
_MAX_LATE_NS = NANOSECONDS // 4
# A stamp more than this many periods ahead is in doubt. From two periods on, it would make the next frame look late.
_MAX_PERIODS = 1.8
# The period is the median of this many intervals, so that two gaps among them do not change it.
_INTERVALS = 5
# The period that is assumed until one has been measured. It is a usual camera's.
_FIRST_PERIOD_NS = NANOSECONDS // 30
# A live frame in doubt waits at least this many seconds for the next, so that a driver's stall does not decide.
_MIN_HOLD_S = 1.0
# A picture is black or white if every pixel is within this many levels of that. Video's own black is at level 16.
_BLANK_LEVELS = 24
# A picture is noise if neighbouring pixels differ by this many levels on average. A rough table gives far less.
_NOISE_LEVELS = 40
# A picture is spoilt if it is this many times darker or brighter than those around it. Tracks survive a smaller change.
_MAX_FLICKER = 3.0
# Frames that are further apart than this are a time-lapse, in which the light may well change so much.
_MAX_FLICKER_NS = 2 * NANOSECONDS
# After a step back and then a gap, a stream has restarted if the step was less than this many times the gap.
_MAX_STEP_BACK_IN_GAPS = 10
# Every this-many-th row is enough to measure noise and brightness, and to see that a usual picture is not blank.
_ROW_STEP = 16

_Item = TypeVar("_Item")


class Traits(NamedTuple):
    """What a frame is judged by.

    `form` describes what should stay the same, such as its size. `flaw` says why it shows nothing, if so. `received_s`
    is when a live frame arrived, on the monotonic clock. `brightness` is its mean level, and at least that of black.
    """

    stamp_ns: int
    form: str
    flaw: str = ""
    received_s: float = 0.0
    brightness: float = _BLANK_LEVELS

    @classmethod
    def of(cls, picture: Array, stamp_ns: int, details: str = "", received_s: float = 0.0) -> "Traits":
        """Returns a BGR picture's traits. `details` are the rest of its form, such as its encoding."""
        form, brightness = f"{picture.shape[1]}x{picture.shape[0]} {details}", sum(cv2.mean(picture[::_ROW_STEP])) / 3
        return cls(stamp_ns, form.strip(), _flaw(picture), received_s, max(brightness, _BLANK_LEVELS))


class Verdict(NamedTuple):
    """`earlier_odd` says why the frame that was in doubt is odd, and `late` why this one is. Either may be empty."""

    earlier_odd: str
    late: str


class OddFrameDetector:
    """Judges the frames of one stream in turn. `doubt` says why the newest is in doubt, and is empty if it is not."""

    def __init__(self) -> None:
        self.doubt = ""
        # The last frame that was accepted, and the one in doubt.
        self._last: Traits | None = None
        self._doubtful: Traits | None = None
        self._first_ns, self._intervals = 0, deque[int](maxlen=_INTERVALS)

    @property
    def max_interval_ns(self) -> float:
        """The longest interval between two stamps that raises no doubt."""
        return _MAX_PERIODS * median_low(self._intervals or [_FIRST_PERIOD_NS])

    @property
    def would_end_run(self) -> bool:
        """Whether the frame in doubt would end a run of several frames, and shows nothing or goes back in time."""
        last, doubtful = self._last, self._doubtful
        if not (self._intervals and last and doubtful):
            return False
        return doubtful.stamp_ns <= last.stamp_ns or bool(doubtful.flaw and not last.flaw)

    def judge(self, frame: Traits) -> Verdict:
        """Settles the frame that was in doubt, if any, and judges this one."""
        earlier_odd = self.doubt if self._shows_odd(frame) else ""
        self.settle(accept=not earlier_odd)
        if last := self._last:
            behind_ns = last.stamp_ns - frame.stamp_ns
            # A stream that is back at its start has looped, however short it is.
            if (
                frame.form == last.form
                and 0 <= behind_ns <= min(_MAX_LATE_NS, self.max_interval_ns)
                and frame.stamp_ns > self._first_ns
            ):
                return Verdict(earlier_odd, "its stamp is not after the one before")
            self.doubt = self._reason_to_doubt(last, frame)
        if self.doubt:
            self._doubtful = frame
        else:
            self._accept(frame)
        return Verdict(earlier_odd, "")

    def settle(self, accept: bool) -> None:
        """Ends the doubt about a frame, if there is any. The stream goes on from that frame if `accept` is set."""
        if self._doubtful and accept:
            self._accept(self._doubtful)
        self._doubtful, self.doubt = None, ""

    def _shows_odd(self, frame: Traits) -> bool:
        """Returns whether this frame carries on from the last accepted one, and leaves out the one in doubt."""
        last, doubtful = self._last, self._doubtful
        if not (last and doubtful and _continues(last, frame)):
            return False
        gap_ns, step_back_ns = frame.stamp_ns - last.stamp_ns, last.stamp_ns - doubtful.stamp_ns
        if gap_ns > 2 * self.max_interval_ns and 0 < step_back_ns < _MAX_STEP_BACK_IN_GAPS * gap_ns:
            return False
        in_order = last.stamp_ns <= doubtful.stamp_ns <= frame.stamp_ns
        return not in_order or doubtful.form != last.form or bool(_new_flaw(last, doubtful))

    def _reason_to_doubt(self, last: Traits, frame: Traits) -> str:
        if frame.form != last.form:
            return f"it is {frame.form}, and those around it are {last.form}"
        if flaw := _new_flaw(last, frame):
            return flaw
        interval_ns, waited_ns = frame.stamp_ns - last.stamp_ns, (frame.received_s - last.received_s) * NANOSECONDS
        if interval_ns <= 0:
            return "its stamp is behind those around it"
        if interval_ns > max(self.max_interval_ns, _MAX_PERIODS * waited_ns):
            return "its stamp is ahead of those around it"
        return ""

    def _accept(self, frame: Traits) -> None:
        if self._last and self._last.form == frame.form and self._last.stamp_ns < frame.stamp_ns:
            self._intervals.append(frame.stamp_ns - self._last.stamp_ns)
        else:
            self._first_ns = frame.stamp_ns
            self._intervals.clear()
        self._last = frame


class OddFrameFilter(Generic[_Item]):
    """Passes on the items of one stream without the odd ones. It holds an item back while that is in doubt.

    `on_skip` is called with the cause for each item that is left out.
    """

    def __init__(self, on_skip: Callable[[str], None]) -> None:
        self._on_skip, self._detector = on_skip, OddFrameDetector()
        self.held: list[_Item] = []
        self._held_until_s = 0.0

    def add(self, item: _Item, traits: Traits) -> list[_Item]:
        """Takes the next item, and returns those that may be used, oldest first."""
        verdict = self._detector.judge(traits)
        for cause in filter(None, verdict):
            self._on_skip(cause)
        passed, self.held = [] if verdict.earlier_odd else self.held, []
        if self._detector.doubt:
            self.held = [item]
            self._held_until_s = traits.received_s + max(_MIN_HOLD_S, self._detector.max_interval_ns / NANOSECONDS)
        elif not verdict.late:
            passed.append(item)
        return passed

    def overdue(self, now_s: float) -> list[_Item]:
        """Returns the held item of a live stream once the next is overdue, so that a lone frame is still used."""
        return self._release(True) if now_s > self._held_until_s else []

    def finish(self) -> list[_Item]:
        """Returns the held item at the end of a recording. It is odd if it is blank or back in time."""
        if odd := self._detector.would_end_run:
            self._on_skip(self._detector.doubt)
        return self._release(not odd)

    def _release(self, accept: bool) -> list[_Item]:
        self._detector.settle(accept)
        held, self.held = self.held, []
        return held if accept else []


def without_odd_frames(frames: Iterable[SourceFrame], skipped: Counter[str]) -> Iterator[SourceFrame]:
    """Yields a recording's frames without the odd ones, which are counted in `skipped` by cause."""
    odd_frame_filter = OddFrameFilter[SourceFrame](lambda cause: skipped.update([cause]))
    for frame in frames:
        yield from odd_frame_filter.add(frame, Traits.of(frame.picture, frame.stamp_ns))
    yield from odd_frame_filter.finish()


def _continues(before: Traits, after: Traits) -> bool:
    """Returns whether `after` is later than `before`, of the same form, and has no new flaw."""
    return before.stamp_ns < after.stamp_ns and before.form == after.form and not _new_flaw(before, after)


def _new_flaw(before: Traits, after: Traits) -> str:
    """Returns why `after` shows much less than a sound frame `before` it, or an empty string."""
    if before.flaw:
        return ""
    steady = 1 / _MAX_FLICKER < after.brightness / before.brightness < _MAX_FLICKER
    steady |= after.stamp_ns - before.stamp_ns > _MAX_FLICKER_NS
    return after.flaw or ("" if steady else "it is far darker or brighter than those around it")


def _flaw(picture: Array) -> str:
    """Returns why a picture shows nothing, or an empty string."""
    rows = picture[::_ROW_STEP]
    if rows.max() < _BLANK_LEVELS and picture.max() < _BLANK_LEVELS:
        return "it is all black"
    if rows.min() > 255 - _BLANK_LEVELS and picture.min() > 255 - _BLANK_LEVELS:
        return "it is all white"
    green = cv2.extractChannel(rows, 1)
    is_noise = (
        green.shape[1] > 1 and cv2.norm(green[:, 1:], green[:, :-1], cv2.NORM_L1) > _NOISE_LEVELS * green[:, 1:].size
    )
    return "it is noise" if is_noise else ""
