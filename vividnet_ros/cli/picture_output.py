"""Writes pictures where the user asked: to one file, to a folder, or as a video."""

from pathlib import Path

import cv2

from vividnet_ros.cli.video_file import CODECS, VideoFile
from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.files import is_stream, replace_file
from vividnet_ros.perception.io.sources import PICTURE_SUFFIXES
from vividnet_ros.scene.planar.polygons import Array

# The picture formats that can be written. PGM is left out, since it holds no colour.
_WRITABLE_SUFFIXES = PICTURE_SUFFIXES - {".pgm"}


class PictureSaver:
    """Saves a sequence of pictures as a folder of PNG files, a video or one picture, by the suffix of `path`.

    A single picture file ends up holding the last picture. A path that would overwrite one of the `inputs`, or add to
    an input folder, is refused.
    """

    def __init__(self, path: Path, inputs: list[Path] | None = None) -> None:
        self._path, self._suffix, self._count = path, path.suffix.lower(), 0
        self._folder = path.is_dir() or not (self._suffix or is_stream(path))
        if not self._folder and self._suffix not in (*CODECS, *_WRITABLE_SUFFIXES):
            raise VividNetError(
                f"cannot save to {path}: name a folder, a picture such as .png, or a video: {', '.join(CODECS)}"
            )
        target = path.resolve()
        if {target, *([target.parent] if self._suffix in _WRITABLE_SUFFIXES else [])} & {
            source.resolve() for source in inputs or ()
        }:
            raise VividNetError(f"saving to {path} would overwrite an input, or join its frames")
        self._video: VideoFile | None = None
        (path if self._folder else path.parent).mkdir(parents=True, exist_ok=True)

    def __enter__(self) -> "PictureSaver":
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        # Ctrl-C or bad input ends a video early. A disk that fails, under any output, leaves the old file as it was.
        if self._video and error and _is_failure_to_write(error):
            self._video.discard(error)
        elif self._video:
            self._video.finish()

    def add(self, picture: Array, name: str = "", fps: float = 30.0) -> None:
        """Saves a BGR picture. `name` goes into a folder's file names, and the first `fps` sets a video's rate."""
        self._count += 1
        if self._folder:
            write_picture(self._path / f"{self._count:05}{name and '-'}{name}.png", picture)
        elif self._suffix in _WRITABLE_SUFFIXES:
            write_picture(self._path, picture)
        else:
            self._video = self._video or VideoFile(self._path, (picture.shape[1], picture.shape[0]), fps)
            self._video.add(picture)


def write_picture(path: Path, picture: Array) -> None:
    """Writes a picture in the format that the path's suffix names."""
    # Waiting for the disk after each picture would slow a folder of frames.
    replace_file(path, cv2.imencode(path.suffix, picture)[1].tobytes(), sync=False)


def _is_failure_to_write(error: BaseException) -> bool:
    if isinstance(error, VividNetError):
        return error.status is Status.FAILED
    return isinstance(error, OSError) and not isinstance(error, BrokenPipeError)
