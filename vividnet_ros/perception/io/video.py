"""Reads a video's frames as a player shows them: at their own times, upright, with square pixels and in sRGB.

It uses PyAV. OpenCV gives no access to mirroring or to the colour space, and its versions disagree on the rest.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from fractions import Fraction
from typing import Any

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from vividnet_ros.errors import VividNetError
from vividnet_ros.perception.io import hdr
from vividnet_ros.perception.io.images import Frame, oriented
from vividnet_ros.perception.io.picture_header import MAX_PIXELS, check_picture_size
from vividnet_ros.scene.model import NANOSECONDS
from vividnet_ros.scene.planar.polygons import Array

# FFmpeg refuses a larger frame before it takes memory for it. It counts padding too, so this is over the stated limit.
_DECODER_LIMIT = {"max_pixels": str(MAX_PIXELS * 5 // 4)}
# Before version 19, which has no such argument, PyAV must be told to accept tags that are not UTF-8.
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if int(av.__version__.split(".")[0]) < 19 else {}
# The tag in which Android states the rate of filming. In slow motion and time-lapse, it is not the rate of playing.
_CAPTURE_RATE_TAG = "com.android.capture.fps"
# Those two rates must differ by more than this factor. An ordinary video falls to a third of its rate in poor light.
_MIN_SPEED_CHANGE = 3.5
# A file that holds less than this share of the frames and of the time that its header states has been cut short.
_MIN_SHARE_READ = 0.9
# What is said of a file that FFmpeg finds no video in.
_NOT_A_VIDEO = "is corrupt, or is not a video or a picture"

_log = logging.getLogger("vividnet_ros")


class Video:
    """A video file, of which only the header is read at first.

    `rate` is the mean frames a second at which it was filmed, and `length` the number of frames, or None if unknown.
    `default_rate` stands in where the file states none.
    """

    def __init__(self, name: str, default_rate: float) -> None:
        self._name = name
        # With no decoder allowed, opening cannot decode a frame that is too large.
        with self._opened({"codec_whitelist": "none"}) as stream:
            check_picture_size(stream.codec_context.width, stream.codec_context.height, name)
        with self._opened(_DECODER_LIMIT) as stream:
            self.length: int | None = stream.frames or None
            self._period = 1 / Fraction(stream.guessed_rate or default_rate)
            played = Fraction((self.length and stream.average_rate) or 1 / self._period)
            self._speed = _speed(stream.container.metadata, played)
        self.rate = float(played / self._speed)

    def frames(self) -> Iterator[Frame]:
        """Yields the frames, stamped from 0. Raises an error at the end if there were none or the file is cut short."""
        if self._speed != 1:
            _log.warning("%s says that it was filmed at %g frames a second, and is timed so", self._name, self.rate)
        with self._opened(_DECODER_LIMIT) as stream:
            clock, count, display = _Clock(stream, self._period), 0, None
            for frame in _decoded(stream):
                if isinstance(frame, VividNetError):
                    yield frame
                    continue
                display, count = display or _Display(stream, frame), count + 1
                yield round(clock.time_of(frame) * self._speed * NANOSECONDS), display.picture(frame)
            if not count:
                raise VividNetError(f"{self._name} gave no frame that could be decoded")
            # A trimmed video and one that dropped frames also show fewer frames than they state, but fill their time.
            ticks = stream.frames if _is_avi(stream) else stream.duration or 0
            if count + 2 < _MIN_SHARE_READ * stream.frames and clock.end < _MIN_SHARE_READ * ticks * stream.time_base:
                raise VividNetError(
                    f"{self._name} is cut short or corrupt: only {count} of its {stream.frames} frames could be read"
                )

    @contextmanager
    def _opened(self, options: dict[str, str]) -> Iterator[Any]:
        """Yields the file's main video stream."""
        try:
            container = av.open(self._name, options=options, **_ANY_TAGS)
        except av.FFmpegError as error:
            cause = f"cannot be read: {error.strerror}" if isinstance(error, PermissionError) else _NOT_A_VIDEO
            raise VividNetError(f"{self._name} {cause}") from error
        with container:
            stream = container.streams.best("video")
            if stream is None or stream.codec_context is None:
                raise VividNetError(f"{self._name} {_NOT_A_VIDEO}")
            yield stream


def _is_avi(stream: Any) -> bool:
    return stream.container.format.name == "avi"


def _speed(tags: dict[str, str], played: Fraction) -> Fraction:
    """Returns the real seconds that pass in a second of the video."""
    with suppress(KeyError, ValueError, ZeroDivisionError):
        speed = played / Fraction(tags[_CAPTURE_RATE_TAG])
        if speed > 0 and max(speed, 1 / speed) > _MIN_SPEED_CHANGE:
            return speed
    return Fraction(1)


def _decoded(stream: Any) -> Iterator[Any]:
    """Yields PyAV's frames in the order of showing, and an error in place of each that cannot be decoded."""

    def packets() -> Iterator[Any]:
        # Damage to the container ends the stream, as a cut does.
        with suppress(av.FFmpegError):
            yield from (packet for packet in stream.container.demux(stream) if packet.size)
        # This makes the decoder give up the frames that it still holds.
        yield None

    stream.codec_context.options = dict(_DECODER_LIMIT)
    for packet in packets():
        try:
            yield from stream.codec_context.decode(packet)
        except av.FFmpegError:
            yield VividNetError("it is damaged, or over the limit on a picture's size")


class _Clock:
    """Gives each frame's time in seconds since the first. `period` is the usual time between frames."""

    def __init__(self, stream: Any, period: Fraction) -> None:
        self._tick, self._period, self._avi = stream.time_base, period, _is_avi(stream)
        self._may_restart, self._offset = stream.container.format.name in ("mpegts", "mpeg"), Fraction(0)
        self._first: int | None = None
        self._last: int | None = None
        # The time at which the last frame stops being shown.
        self.end = Fraction(0)

    def time_of(self, frame: Any) -> Fraction:
        """Returns the next frame's time. One with no stamp of its own comes a period after the frame before."""
        # AVI stores only the times of decoding, and FFmpeg's guess at the others is out of order with B-frames.
        stamp, time = frame.dts if self._avi else frame.pts, self.end
        if self._first is None:
            self._first = stamp
        elif stamp is not None and self._last is not None and stamp < self._last and self._may_restart:
            # Recordings that were joined end to end each count from their own start.
            self._first, self._offset = stamp, time
        elif stamp is not None and stamp != self._last and stamp > self._first:
            time = self._offset + (stamp - self._first) * self._tick
            # Matroska rounds stamps to milliseconds, which would make a steady speed jitter.
            if abs((regular := round(time / self._period) * self._period) - time) <= self._tick / 2:
                time = regular
        self._last, self.end = stamp, time + self._period
        return time


class _Display:
    """Converts a stream's frames to BGR pictures, as its header and its first frame say that they are to be shown."""

    def __init__(self, stream: Any, first: Any) -> None:
        self._pixel_aspect, self._reformatter = stream.sample_aspect_ratio or 1, VideoReformatter()
        matrix = first.side_data.get("DISPLAYMATRIX")
        # The matrix takes the pixel at x, y to a x + c y, b x + d y.
        a, b, c, d = np.frombuffer(bytes(matrix), np.int32)[[0, 1, 3, 4]].tolist() if matrix else (1, 0, 0, 1)
        self._transposed = abs(b) > abs(a)
        signs = (b, c) if self._transposed else (d, a)
        self._reversed_axes = tuple(axis for axis, sign in enumerate(signs) if sign < 0)

    def picture(self, frame: Any) -> Array:
        """Returns the frame as 8-bit BGR."""
        width, high_range = max(round(frame.width * self._pixel_aspect), 1), frame.color_trc in (hdr.PQ, hdr.HLG)
        check_picture_size(width, frame.height)
        converted = self._reformatter.reformat(
            frame, width, frame.height, "rgb48le" if high_range else "bgr24", interpolation="BICUBIC"
        ).to_ndarray()
        picture = hdr.to_srgb(converted[..., ::-1], frame.color_trc) if high_range else converted
        return oriented(picture, self._transposed, self._reversed_axes)
