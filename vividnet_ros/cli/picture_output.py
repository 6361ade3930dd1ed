"""Writes pictures where the user asked: to one file, to a folder, or as a video."""

from pathlib import Path

import cv2

from vividnet_ros.errors import VividNetError
from vividnet_ros.perception.io.sources import PICTURE_SUFFIXES, video_name
from vividnet_ros.scene.planar.polygons import Array

# The picture formats that can be written. PGM is left out, since it holds no colour.
_WRITABLE_SUFFIXES = PICTURE_SUFFIXES - {".pgm"}
# OpenCV's FourCC codec for each video suffix.
_CODECS = {".mp4": "mp4v", ".avi": "MJPG", ".mkv": "MJPG"}


class PictureSaver:
    """Saves a sequence of pictures as a folder of PNG files, a video or one picture, by the suffix of `path`.

    A single picture file ends up holding the last picture. A path that would overwrite one of the `inputs`, or add to
    an input folder, is refused.
    """

    def __init__(self, path: Path, inputs: list[Path] | None = None) -> None:
        self._path, self._suffix, self._count = path, path.suffix.lower(), 0
        self._folder = path.is_dir() or not self._suffix
        if not self._folder and self._suffix not in (*_CODECS, *_WRITABLE_SUFFIXES):
            raise VividNetError(
                f"cannot save to {path}: name a folder, a picture such as .png, or a video: {', '.join(_CODECS)}"
            )
        target = path.resolve()
        if {target, *([target.parent] if self._suffix in _WRITABLE_SUFFIXES else [])} & {
            source.resolve() for source in inputs or ()
        }:
            raise VividNetError(f"saving to {path} would overwrite an input, or join its frames")
        self._video: cv2.VideoWriter | None = None
        self._size = (0, 0)
        (path if self._folder else path.parent).mkdir(parents=True, exist_ok=True)

    def __enter__(self) -> "PictureSaver":
        return self

    def __exit__(self, *_: object) -> None:
        if self._video:
            self._video.release()

    def add(self, picture: Array, name: str = "", fps: float = 30.0) -> None:
        """Saves a BGR picture. `name` goes into a folder's file names, and the first `fps` sets a video's rate."""
        self._count += 1
        if self._folder:
            write_picture(self._path / f"{self._count:05}{name and '-'}{name}.png", picture)
        elif self._suffix in _WRITABLE_SUFFIXES:
            write_picture(self._path, picture)
        else:
            if self._video is None:
                self._size = (picture.shape[1], picture.shape[0])
                self._video = cv2.VideoWriter(
                    video_name(self._path), cv2.VideoWriter.fourcc(*_CODECS[self._suffix]), fps, self._size
                )
            if not self._video.isOpened():
                raise VividNetError(
                    f"cannot write a {self._size[0]}x{self._size[1]} video at {fps:g} frames a second to {self._path}"
                )
            self._video.write(cv2.resize(picture, self._size))


def write_picture(path: Path, picture: Array) -> None:
    """Writes a picture in the format that the path's suffix names."""
    path.write_bytes(cv2.imencode(path.suffix, picture)[1].tobytes())
