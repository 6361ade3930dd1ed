"""Opens pictures, folders of frames, videos, bags and webcams as streams of stamped frames."""

import re
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np

from vividnet_ros.errors import VividNetError
from vividnet_ros.perception.io import bag_files, bags
from vividnet_ros.perception.io.depth_images import read_depth
from vividnet_ros.perception.io.images import BitDepth, Frame, SourceFrame, oriented
from vividnet_ros.perception.io.picture_header import check_header
from vividnet_ros.scene.model import NANOSECONDS
from vividnet_ros.scene.planar.polygons import Array

if TYPE_CHECKING:
    from vividnet_ros.perception.camera.lens import Lens

# The frames a second that are assumed where a source states none. It is a usual camera's rate.
DEFAULT_FPS = 30.0
# The suffixes of files that are read as still pictures.
PICTURE_SUFFIXES = frozenset({".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp", ".ppm", ".pgm"})
# The suffixes that a picture's depth file may have, in order of preference.
_DEPTH_SUFFIXES = (".png", ".PNG", ".tif", ".tiff", ".pgm")
# The picture formats that can have an alpha channel.
_WITH_ALPHA = frozenset({".png", ".tif", ".tiff", ".webp"})
# Phones save photos in these. OpenCV cannot decode them, and a video decoder would give only one of their tiles.
_HEIF = frozenset({".heic", ".heif"})
# For each EXIF orientation after the first: whether to transpose the picture, and then which axes to reverse.
_ORIENTATIONS = {
    2: (False, (1,)),
    3: (False, (0, 1)),
    4: (False, (0,)),
    5: (True, ()),
    6: (True, (1,)),
    7: (True, (0, 1)),
    8: (True, (0,)),
}


@dataclass(frozen=True)
class FrameSource:
    """A stream of frames, which is read once: as `whole_frames`, or as `frames` if depth is of no interest.

    `length` is the number of frames, or None if it is unknown. A `live` source delivers frames in real time. `skipped`
    counts the bad frames so far by cause, and `without_depth` those whose depth was asked for and is missing.
    """

    whole_frames: Iterator[SourceFrame]
    fps: float
    length: int | None
    live: bool = False
    skipped: Counter[str] = field(default_factory=Counter)
    without_depth: Counter[str] = field(default_factory=Counter)

    @property
    def frames(self) -> Iterator[tuple[int, Array]]:
        """Each frame's stamp in nanoseconds, and its BGR picture."""
        return map(attrgetter("stamp_ns", "picture"), self.whole_frames)

    def skip_report(self) -> str:
        """Returns sentences for the user on the commonest faults of the frames so far, or "" if there were none."""
        skipped = [f" Skipped {count} of its frames: {cause}" for cause, count in self.skipped.most_common(5)]
        lacking = [f" {count} of its frames had no depth: {cause}" for cause, count in _alike(self.without_depth)]
        return "".join(text if text.endswith("?") else f"{text}." for text in skipped + lacking)


def _alike(causes: Counter[str]) -> list[tuple[str, int]]:
    """Returns the commonest causes with their counts. Those that differ only in their numbers count as the first."""
    firsts, merged = dict[str, str](), Counter[str]()
    for cause, count in causes.items():
        merged[firsts.setdefault(re.sub(r"\d+", "", cause), cause)] += count
    return merged.most_common(5)


def _require_content(path: Path) -> None:
    if not path.exists():
        raise VividNetError(f"{path} does not exist")
    if path.is_file() and not path.stat().st_size:
        raise VividNetError(f"{path} is empty")


def read_picture(path: Path, depth: BitDepth | None = None) -> Array:
    """Reads a picture file as 8-bit BGR, rotated and mirrored as its EXIF tag says."""
    _require_content(path)
    if path.is_dir():
        raise VividNetError(f"{path} is a folder, not a picture")
    if path.suffix.lower() in _HEIF:
        raise VividNetError(f"{path} is a HEIF picture, which cannot be read. Save it as JPEG or PNG")
    with path.open("rb") as file:
        orientation = check_header(file, str(path))
    return oriented(_decoded(path, depth or BitDepth()), *_ORIENTATIONS.get(orientation, (False, ())))


def depth_file(depth: Path, picture: Path) -> Path:
    """Returns a picture's depth file: `depth` itself, or the file in that folder whose stem is the picture's."""
    if not depth.is_dir():
        return depth
    files = [depth / (picture.stem + suffix) for suffix in _DEPTH_SUFFIXES]
    return next(filter(Path.is_file, files), files[0])


def check_depth_path(depth: Path, pictures: int) -> None:
    """Refuses a path that cannot hold the depth of this many pictures."""
    if not depth.exists():
        raise VividNetError(f"the depth image or folder {depth} does not exist")
    if pictures > 1 and not depth.is_dir():
        raise VividNetError(
            f"{depth} is one depth image, for {pictures} pictures. Give a folder of them, with the pictures' stems"
        )


def _decoded(path: Path, depth: BitDepth) -> Array:
    content = np.fromfile(path, np.uint8)
    try:
        picture = cv2.imdecode(content, cv2.IMREAD_UNCHANGED) if path.suffix.lower() in _WITH_ALPHA else None
        if picture is not None and picture.shape[2:] == (4,) and np.ptp(picture[..., 3]):
            return _without_alpha(picture)
        picture = cv2.imdecode(content, cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH | cv2.IMREAD_IGNORE_ORIENTATION)
    except cv2.error as error:
        raise VividNetError(f"{path} cannot be decoded: {error.err}") from error
    if picture is None:
        raise VividNetError(f"{path} is corrupt, or is not a picture")
    if picture.dtype.kind != "u":
        raise VividNetError(f"{path} has pixels of type {picture.dtype}. Save it with 8 or 16 bits")
    return depth.to_uint8(picture)


def _without_alpha(picture: Array) -> Array:
    """Composites a BGRA picture over black or white, whichever it shows better against."""
    shares = picture.astype(np.float32) / (2 ** (8 * picture.itemsize) - 1)
    colours, alpha = shares[..., :3], shares[..., 3:]
    background = (colours.mean(axis=2, keepdims=True) * alpha).sum() < 0.6 * alpha.sum()
    return np.rint(255 * (colours * alpha + background * (1 - alpha))).astype(np.uint8)


def video_name(path: Path) -> str:
    """Returns a video's path for FFmpeg, made absolute so that it cannot be mistaken for a URL or a pipeline."""
    name = str(path.resolve())
    if re.search("[\ud800-\udfff]", name):
        raise VividNetError(f"a video cannot be opened if its path is not valid UTF-8: {name!a}")
    return name


def natural_sort_key(path: Path) -> list[tuple[Decimal, str]]:
    """Returns a key for natural sorting: frame 2 comes before frame 10, and 1.25 before 1.5."""
    stem = path.stem.casefold()
    pieces = re.split(r"([0-9]+(?:\.[0-9]+)?)" if stem.count(".") == 1 else "([0-9]+)", stem)
    return [(Decimal(piece), "") if index % 2 else (Decimal(0), piece) for index, piece in enumerate(pieces)]


def _source(frames: Iterable[Frame | SourceFrame], rate: float, length: int | None, fps: float | None) -> FrameSource:
    """Returns a source that skips and counts bad frames. `fps` overrules both the frames' stamps and their `rate`."""
    skipped, without_depth = Counter[str](), Counter[str]()

    def usable() -> Iterator[SourceFrame]:
        before = None
        for index, given in enumerate(frames):
            if isinstance(given, VividNetError):
                skipped[str(given)] += 1
            elif given[0] == before and not fps:
                skipped["it has the same stamp as the frame before. To ignore the stamps, give --fps"] += 1
            else:
                frame, before = SourceFrame(*given), given[0]
                without_depth.update(filter(None, [frame.why_no_depth]))
                yield frame._replace(stamp_ns=round(index * NANOSECONDS / fps)) if fps else frame

    return FrameSource(usable(), fps or rate, length, skipped=skipped, without_depth=without_depth)


def _stills(paths: list[Path], depth: Path | None) -> Iterator[Frame | SourceFrame]:
    """Yields the pictures as frames at the default rate. A bad picture or depth is an error if there is no other."""
    from vividnet_ros.perception.depth.registration import resized

    bit_depth = BitDepth()
    for index, path in enumerate(paths):
        frame = None
        try:
            frame = SourceFrame(round(index * NANOSECONDS / DEFAULT_FPS), read_picture(path, bit_depth))
            size = frame.picture.shape[1::-1]
            yield frame._replace(depth=resized(read_depth(depth_file(depth, path)), size)) if depth else frame
        except VividNetError as error:
            if len(paths) == 1:
                raise
            yield frame._replace(why_no_depth=str(error)) if frame else error


def _captured(capture: cv2.VideoCapture, name: str) -> Iterator[SourceFrame]:
    """Yields a webcam's frames, stamped by a clock that starts at the calendar time and is never set."""
    offset_ns, count = time.time_ns() - time.monotonic_ns(), 0
    try:
        while (frame := capture.read())[0]:
            yield SourceFrame(offset_ns + time.monotonic_ns(), frame[1])
            count += 1
    finally:
        capture.release()
    if not count:
        raise VividNetError(f"{name} gave no frame that could be decoded")


def open_source(
    source: str,
    fps: float | None = None,
    topic: str | None = None,
    depth: str | None = None,
    lens: "Lens | None" = None,
) -> FrameSource:
    """Opens a picture, a folder of pictures, a video or a bag by its path, or a webcam by its number or device.

    `fps` overrules a recording's frame rate and its stamps, and `topic` chooses a bag's camera. `depth` is a bag's
    depth topic, or the depth file or folder that goes with pictures. `lens` overrules a bag's `CameraInfo`.
    """
    if fps is not None and not 1e-3 <= fps <= 1e6:
        raise VividNetError(f"the frame rate is {fps}: it must lie between 0.001 and 1000000")
    path = Path(source)
    if path.is_char_device() or (source.isdecimal() and not path.exists()):
        _refuse_depth(depth, source)
        capture = cv2.VideoCapture(int(source)) if source.isdecimal() else cv2.VideoCapture(source)
        if not capture.isOpened():
            raise VividNetError(f"{source} is neither a file nor a webcam that can be opened")
        return FrameSource(_captured(capture, source), fps or DEFAULT_FPS, None, live=True)
    _require_content(path)
    files = [path]
    if path.is_dir():
        files = sorted((file for file in path.iterdir() if not file.name.startswith(".")), key=natural_sort_key)
    pictures = [file for file in files if file.suffix.lower() in PICTURE_SUFFIXES]
    # HEIF files beside other pictures are the originals of those. On their own they are read, to be refused by name.
    pictures = pictures or [file for file in files if file.suffix.lower() in _HEIF]
    if (parts := bag_files.parts_among(files)) and (not pictures or (path / bag_files.METADATA).is_file()):
        camera = bags.camera_in(path, parts, topic, depth)
        frames: Iterable[Frame | SourceFrame] = bags.frames_in(parts, camera.topic)
        if depth:
            from vividnet_ros.perception.io.bag_depth import BagWithDepth

            frames = BagWithDepth(parts, camera.topic, camera.depth_topic, lens)
        return _source(frames, camera.rate or DEFAULT_FPS, camera.length, fps)
    if pictures:
        if depth:
            check_depth_path(Path(depth), len(pictures))
        return _source(_stills(pictures, Path(depth) if depth else None), DEFAULT_FPS, len(pictures), fps)
    if path.is_dir():
        raise VividNetError(f"{path} holds no pictures, and no bag")
    from vividnet_ros.perception.io.video import Video

    _refuse_depth(depth, source)
    video = Video(video_name(path), DEFAULT_FPS)
    return _source(video.frames(), video.rate, video.length, fps)


def _refuse_depth(depth: str | None, source: str) -> None:
    if depth:
        raise VividNetError(f"depth goes with pictures, a folder of frames or a bag, and {source} is none of those")
