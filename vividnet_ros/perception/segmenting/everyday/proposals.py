"""SAM's masks for one picture, on its own coarse grid of cells, with what is known of each."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import cv2
import numpy as np

from vividnet_ros.scene.planar.polygons import Array

if TYPE_CHECKING:
    from vividnet_ros.capsules.appearance.models.sam import Sam

# A mask of fewer cells is left out. On a whole picture of 640×480 that is about 20×20 pixels.
MIN_CELLS = 12
# A mask's separate pieces are kept if they have this share of the largest. Smaller ones are SAM's specks.
_MIN_PIECE = 0.2
# A box is not prompted again if no side differs from an earlier one's by more than this share of its size.
_SAME_BOX = 0.1
# A window is this many times as wide as what it is round, plus so many cells a side, and at least this share of the
# picture.
_MARGIN, _MIN_MARGIN, _MIN_WINDOW = 1.2, 6, 0.5
# It is enlarged by at most this much. At more, SAM takes print for objects.
_MAX_ZOOM = 1.2


@dataclass(frozen=True, eq=False)
class Proposal:
    """One mask. `logits` is SAM's output over a `window`, whose two corners are shares of the picture's sides.

    `cells` marks it over the whole picture. `level` is which of its prompt's three masks it was, and `boxed` whether
    that prompt was a box.

    `quality` is the mean of the overlap that SAM expects and of the share of it that does not depend on the threshold.
    """

    logits: Array
    window: Array
    cells: Array
    quality: float
    level: int
    boxed: bool

    @cached_property
    def area(self) -> int:
        return int(np.count_nonzero(self.cells))

    @cached_property
    def box(self) -> Array:
        """Left, top, right and bottom, in cells."""
        return box_of(self.cells)

    @cached_property
    def border_share(self) -> float:
        """The share of its outline that runs along the picture's border."""
        cells = self.cells
        along = sum(int(side.sum()) for side in (cells[0], cells[-1], cells[:, 0], cells[:, -1]))
        inside = np.count_nonzero(cells[1:] != cells[:-1]) + np.count_nonzero(cells[:, 1:] != cells[:, :-1])
        return along / max(along + inside, 1)

    @cached_property
    def fine(self) -> Array:
        """The mask on a grid of three times the resolution."""
        return self.at_size(3 * self.cells.shape[0], 3 * self.cells.shape[1])

    @cached_property
    def fine_hull(self) -> Array:
        return convex_hull(self.fine)

    def at_size(self, height: int, width: int) -> Array:
        """Returns the mask over the whole picture, at another resolution."""
        return _resampled(self.logits, self.window, (height, width))


class Vote(NamedTuple):
    """A prompted cell, as (row, column), and the masks that SAM gave for it."""

    cell: tuple[int, int]
    masks: list[Proposal]


class Prompter:
    """Prompts SAM about one picture, through a window on it. Places are in cells, whatever the window.

    `proposals` gathers all that it has proposed, and `votes` has each prompted cell with its masks.
    """

    def __init__(self, sam: "Sam", picture: Array, around: Array | None = None) -> None:
        """The window is round the cells marked in `around`, or else is the whole picture."""
        self._sam, self.shape = sam, sam.cells_for(*picture.shape[:2])
        self.proposals, self.votes = list[Proposal](), list[Vote]()
        grid, size = np.array(self.shape[::-1]), np.array(picture.shape[1::-1])
        low, high = np.reshape([0, 0, *grid] if around is None else box_of(around), (2, 2))
        sides = np.minimum(np.maximum(_MARGIN * (high - low) + 2 * _MIN_MARGIN, _MIN_WINDOW * grid), grid)
        first = ((low + high - sides) / 2).clip(0, grid - sides) / grid
        (left, top), (right, bottom) = corners = np.rint([first * size, (first + sides / grid) * size]).astype(int)
        scale = min(_MAX_ZOOM, (grid.prod() / sides.prod()) ** 0.5)
        self._embedding = sam.encode(picture[top:bottom, left:right], scale * sides)
        self._window, self._boxes = corners / size, list[Array]()

    def at_points(self, cells: Sequence[tuple[int, int]]) -> list[list[Proposal]]:
        """Returns the masks of what lies at each of these cells, which are given as (row, column)."""
        found = self._prompted(np.array(cells).reshape(-1, 1, 2)[..., ::-1] + 0.5)
        self.votes += map(Vote, cells, found)
        return found

    def in_boxes(self, boxes: Sequence[Array]) -> list[list[Proposal]]:
        """Returns the masks of what fills each box. They are far surer than those of a point."""
        self._boxes += boxes
        return self._prompted(np.array(boxes, float).reshape(-1, 2, 2))

    def new_boxes(self, boxes: Sequence[Array], most: int) -> list[Array]:
        """Returns the first of these boxes that are unlike each other and those that were prompted."""
        found: list[Array] = []
        for box in boxes:
            gaps = np.abs(np.reshape([*self._boxes, *found], (-1, 4)) - box).max(axis=1)
            if len(found) < most and not (gaps <= _SAME_BOX * (box[2:] - box[:2]).mean()).any():
                found.append(box)
        return found

    def _prompted(self, places: Array) -> list[list[Proposal]]:
        if not len(places):
            return []
        low, high = self._window
        masks, overlaps = self._sam.decode(
            self._embedding, ((places / self.shape[::-1] - low) / (high - low)).clip(0, 1)
        )
        found = [
            [
                made
                for level in range(3)
                if (made := self._proposal(three[level], scores[level], level, places.shape[1] > 1))
            ]
            for three, scores in zip(masks, overlaps, strict=True)
        ]
        self.proposals += [proposal for three in found for proposal in three]
        return found

    def _proposal(self, logits: Array, expected_overlap: float, level: int, boxed: bool) -> Proposal | None:
        """Returns a mask without its specks, or None if it is too small, or runs on beyond the window."""
        count, labels, stats, _ = cv2.connectedComponentsWithStats((logits > 0).view(np.uint8), connectivity=4)
        areas = stats[:, cv2.CC_STAT_AREA] * (np.arange(count) > 0)
        kept = (areas > _MIN_PIECE * areas.max())[labels]
        sides, (low, high) = (
            np.array([kept[:, 0].any(), kept[0].any(), kept[:, -1].any(), kept[-1].any()]),
            self._window,
        )
        if areas.max() < MIN_CELLS or (sides & np.append(low > 0, high < 1)).any():
            return None
        stability = np.count_nonzero(logits > 1) / np.count_nonzero(logits > -1)
        logits = np.where(kept | (logits < 0), logits, np.float32(-1))
        if not (cells := _resampled(logits, self._window, self.shape)).any():
            return None
        return Proposal(logits, self._window, cells, float(expected_overlap + stability) / 2, level, boxed)


def box_of(mask: Array) -> Array:
    """Returns a mask's left, top, right and bottom, the last two exclusive."""
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    return np.array([x, y, x + width, y + height], float)


def length_of(mask: Array) -> float:
    """Returns the diameter of the smallest circle round a mask, in its pixels."""
    return 2 * float(cv2.minEnclosingCircle(cv2.findNonZero(mask.view(np.uint8)))[1])


def box_overlap(first: Array, second: Array) -> float:
    """Returns two boxes' intersection over union."""
    shared = (np.minimum(first[2:], second[2:]) - np.maximum(first[:2], second[:2])).clip(0).prod()
    return float(shared / max(sum((box[2:] - box[:2]).prod() for box in (first, second)) - shared, 1e-9))


def overlap(first: Array, second: Array) -> float:
    """Returns two masks' intersection over union."""
    return np.count_nonzero(first & second) / max(np.count_nonzero(first | second), 1)


def widened(mask: Array, steps: int = 1) -> Array:
    """Returns the mask with its neighbours, up to this many cells away."""
    return cv2.dilate(mask.view(np.uint8), None, iterations=steps).view(bool)


def convex_hull(mask: Array) -> Array:
    """Returns the filled convex hull of a mask."""
    if not mask.any():
        return mask
    corners = cv2.convexHull(
        np.concatenate(cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0])
    )
    return cv2.fillConvexPoly(np.zeros(mask.shape, np.uint8), corners, 1).view(bool)


def as_cells(mask: Array, shape: tuple[int, ...]) -> Array:
    """Returns a mask of any size on a grid of this shape."""
    return cv2.resize(mask.view(np.uint8) * 255, shape[::-1], interpolation=cv2.INTER_AREA) > 127


def _resampled(logits: Array, window: Array, shape: tuple[int, int]) -> Array:
    """Returns the mask that a window's logits give, on a grid of this shape over the whole picture."""
    (left, top), (right, bottom) = corners = window * shape[::-1]
    across, down = (corners[1] - corners[0]) / logits.shape[::-1]
    matrix = np.array([[across, 0, left + (across - 1) / 2], [0, down, top + (down - 1) / 2]])
    inside = cv2.warpAffine(logits, matrix, shape[::-1], borderMode=cv2.BORDER_REPLICATE)
    mask, part = np.zeros(shape, bool), np.s_[round(top) : round(bottom), round(left) : round(right)]
    mask[part] = inside[part] > 0
    return mask
