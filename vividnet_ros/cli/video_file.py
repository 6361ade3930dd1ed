"""Writes a video through OpenCV, which does not report a write that fails."""

import os
from contextlib import ExitStack
from pathlib import Path

import cv2

from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.files import drafting, writing_to
from vividnet_ros.perception.io.sources import video_name
from vividnet_ros.scene.planar.polygons import Array

# OpenCV's FourCC codec for each video suffix.
CODECS = {".mp4": "mp4v", ".avi": "MJPG", ".mkv": "MJPG"}
# A trial write has this many bytes. It is more than a disk's block, so it cannot fit in the file's last one.
_TRIAL_BYTES = 8192


class VideoFile:
    """A video of pictures that are scaled to `size`. It replaces the file at `path` only once it is whole."""

    def __init__(self, path: Path, size: tuple[int, int], fps: float) -> None:
        self._path, self._size, self._count = path, size, 0
        with writing_to(path), ExitStack() as unless_opened:
            self._draft = unless_opened.enter_context(drafting(path))
            codec = cv2.VideoWriter.fourcc(*CODECS[path.suffix.lower()])
            self._writer = cv2.VideoWriter(video_name(self._draft), codec, fps, size)
            if not self._writer.isOpened():
                self._check_room()
                raise VividNetError(f"cannot write a {size[0]}x{size[1]} video at {fps:g} frames a second to {path}")
            self._drafting = unless_opened.pop_all()

    def add(self, picture: Array) -> None:
        """Appends a BGR picture."""
        self._writer.write(cv2.resize(picture, self._size))
        self._count += 1
        with writing_to(self._path):
            self._check_room()

    def finish(self) -> None:
        """Checks that the video is whole, and puts it in place."""
        with writing_to(self._path), self._drafting:
            self._writer.release()
            self._check_room()
            # The disk may have been full only for a moment.
            if (stored := self._stored_frames()) < self._count:
                cause = f"only {stored} of its {self._count} frames reached the disk"
                raise VividNetError(f"{self._path} cannot be written: {cause}", Status.FAILED)

    def discard(self, error: BaseException) -> None:
        """Deletes what was written, because of this error."""
        self._writer.release()
        self._drafting.__exit__(type(error), error, error.__traceback__)

    def _check_room(self) -> None:
        """Raises the operating system's error if the draft cannot grow. The trial write is taken back."""
        with self._draft.open("ab") as file:
            size = file.tell()
            file.write(bytes(_TRIAL_BYTES))
        os.truncate(self._draft, size)

    def _stored_frames(self) -> int:
        """Counts the draft's frames, without decoding them."""
        capture = cv2.VideoCapture(video_name(self._draft), cv2.CAP_FFMPEG, (cv2.CAP_PROP_FORMAT, -1))
        count = sum(iter(capture.grab, False))
        capture.release()
        return count
