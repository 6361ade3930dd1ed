"""The segmenter for the user's own detector: it turns that detector's boxes and masks into outlines."""

import cmath
import logging
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple

import cv2
import numpy as np

from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.expressions.names import normal_name
from vividnet_ros.perception.camera.top_view import blind_pixels
from vividnet_ros.scene.planar import polygons
from vividnet_ros.scene.planar.polygons import Array

# The limits on the boxes in a frame, and on the length of a class's name.
MAX_DETECTIONS, MAX_NAME_LENGTH = 300, 100
# The causes for which a box is skipped.
EMPTY, OUTSIDE, LATE = "empty", "outside the picture", "late"
# A mask's outline is simplified to within this share of its diagonal.
_OUTLINE_TOLERANCE = 0.01
# A box within this many pixels of the picture's edge is cut by it.
_EDGE = 1.5


class Box(NamedTuple):
    """One finding of a detector. `corners` are (x0, y0, x1, y1) in pixels, before a turn by `angle` about their middle.

    `mask` is an array of the picture's size or of the box's, or the complex corners of an outline.
    """

    name: str
    corners: tuple[float, float, float, float]
    score: float = 1.0
    mask: Array | None = None
    angle: float = 0.0


class Region(NamedTuple):
    """A box's outline in the picture. `cut` has the directions, such as -1 or 1j, in which the picture ends."""

    box: Box
    outline: Array
    cut: tuple[complex, ...]


class DetectorFrame(NamedTuple):
    """A picture with its boxes, and the region of interest and the mask of its rig."""

    picture: Array
    boxes: Sequence[Box]
    roi: tuple[int, int, int, int] | None = None
    mask: Array | None = None


def boxes_from(detections: Any) -> list[Box]:
    """Reads a frame's list of {"name", "box", "score", "mask"}, of which the last two are optional."""
    if isinstance(detections, str | Mapping) or not isinstance(detections, Sequence | np.ndarray):
        raise VividNetError(f"a frame's detections must be a list, not {detections!r:.60}")
    if len(detections) > MAX_DETECTIONS:
        raise VividNetError(f"{len(detections)} detections are over the limit of {MAX_DETECTIONS}", Status.OVER_LIMIT)
    return list(map(_box_from, detections))


def checked_name(name: Any) -> str:
    """Returns a class's name or number as a symbol."""
    symbol = normal_name(str(name)) if isinstance(name, str | int | np.integer) else ""
    if not (0 < len(symbol) <= MAX_NAME_LENGTH and symbol.isprintable() and symbol != "*"):
        raise VividNetError(f"a detection's name must be text of 1 to {MAX_NAME_LENGTH} characters, not {name!r:.60}")
    return symbol


def _box_from(given: Any) -> Box:
    if not (isinstance(given, Mapping) and {"name", "box"} <= given.keys()):
        raise VividNetError(f'a detection must be like {{"name": "cup", "box": [x0, y0, x1, y1]}}, not {given!r:.80}')
    try:
        x0, y0, x1, y1 = np.array(given["box"], float).reshape(4).tolist()
    except (TypeError, ValueError, OverflowError):
        raise VividNetError(f"a detection's box must be four numbers, not {given['box']!r:.60}") from None
    score = np.asarray(1.0 if given.get("score") is None else given["score"])[()]
    if not (isinstance(score, Real) and 0 <= float(score) <= 1):
        raise VividNetError(f"a detection's score must lie between 0 and 1, not {given['score']!r:.40}")
    return Box(checked_name(given["name"]), (x0, y0, x1, y1), float(score), _mask_from(given.get("mask")))


def _mask_from(given: Any) -> Array | None:
    try:
        mask = None if given is None else np.asarray(given)
    except ValueError:
        mask = np.zeros(0)
    if mask is not None and not (mask.ndim == 2 and mask.dtype.kind in "buif" and np.isfinite(mask).all()):
        raise VividNetError("a detection's mask must be a 2D array, or a list of the [x, y] corners of its outline")
    return mask @ np.array([1, 1j]) if mask is not None and mask.shape[1] == 2 and mask.dtype != bool else mask


class DetectionSegmenter:
    """A `Segmenter` that believes the boxes. `skipped` counts those that it could not use, by cause."""

    def __init__(self) -> None:
        self.skipped = Counter[str]()

    def segment(self, frame: DetectorFrame, expected: Sequence[object] = (), earlier: object = None) -> list[Region]:
        """Returns each box's outline within the picture. Boxes centred on a mask or outside the `roi` are left out."""
        (height, width), regions = frame.picture.shape[:2], []
        blind = blind_pixels(frame.picture, frame.mask, frame.roi)
        for box in frame.boxes:
            x0, y0, x1, y1 = box.corners
            left, top, right, bottom = max(x0, -0.5), max(y0, -0.5), min(x1, width - 0.5), min(y1, height - 0.5)
            if not (math.isfinite(x0 + y0 + x1 + y1 + box.angle) and min(x1 - x0, y1 - y0) >= 1):
                self.skip(EMPTY)
            elif min(right - left, bottom - top) < 1:
                self.skip(OUTSIDE)
            elif (outline := _outline(box, (left, top, right, bottom), (width, height))) is None:
                self.skip(EMPTY)
            elif blind is None or not blind[int((top + bottom) / 2), int((left + right) / 2)]:
                gaps = {-1: x0, -1j: y0, 1: width - 1 - x1, 1j: height - 1 - y1}
                regions.append(Region(box, outline, tuple(way for way, gap in gaps.items() if gap < _EDGE)))
        return regions

    def skip(self, cause: str, count: int = 1) -> None:
        """Counts boxes that were skipped, and warns of the first for each cause."""
        if count and not self.skipped[cause]:
            logging.getLogger("vividnet_ros").warning(
                "skipped a detector's box that is %s. Others will be counted", cause
            )
        self.skipped[cause] += count


def _outline(box: Box, inside: tuple[float, float, float, float], size: tuple[int, int]) -> Array | None:
    """Returns the outline of a box's mask, or of the part of the box that is `inside` the picture. None is empty."""
    left, top, right, bottom = inside
    corners = np.array([complex(left, top), complex(right, top), complex(right, bottom), complex(left, bottom)])
    if box.mask is None:
        return corners.mean() + (corners - corners.mean()) * cmath.rect(1, box.angle)
    if np.iscomplexobj(box.mask):
        points = box.mask.real.clip(-0.5, size[0]) + 1j * box.mask.imag.clip(-0.5, size[1])
    else:
        contours = cv2.findContours((box.mask > 0.5).astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
        points = max(contours, key=cv2.contourArea, default=np.zeros((0, 2))).reshape(-1, 2) @ np.array([1, 1j])
        if box.mask.shape[::-1] != size:
            x0, y0, x1, y1 = box.corners
            if max(abs(len(box.mask) - (y1 - y0)), abs(box.mask.shape[1] - (x1 - x0))) > 2:
                raise VividNetError(
                    f"a detection's mask is {box.mask.shape[1]}x{len(box.mask)}: it must have the size of the picture, "
                    f"{size[0]}x{size[1]}, or that of its box"
                )
            points += complex(x0, y0)
    if len(points) > 2:
        points = polygons.simplified(polygons.as_pairs(points), _OUTLINE_TOLERANCE * abs(corners[2] - corners[0]))
    area = polygons.area(points) if len(points) > 2 else 0.0
    return points[:: 1 if area > 0 else -1] if abs(area) >= 1 else None
