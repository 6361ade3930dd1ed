"""Small windows on a frame, each scaled so that one small thing has the size that the network reads best."""

import cmath
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from vividnet_ros.capsules.regions import MOST_REGIONS, Regions
from vividnet_ros.capsules.sheet import Sheet
from vividnet_ros.capsules.unet import WINDOW, edge_feature, edge_levels
from vividnet_ros.scene import polygons
from vividnet_ros.scene.polygons import Array

# In the network's pixels. It reads a thing badly that is thinner than the first, and well at the second.
_THIN, _BEST = 10.0, 16.0
# A thing must lie within this many pixels of a window's middle, which leaves its shadow and some table in view.
_REACH = 20.0
# The longest thing that gets a window, in working pixels. Two or three small things that touch are no longer.
_LONGEST = 26.0
# A window must show a thing at least this much larger than the whole frame did, and enlarges the frame no more.
_WORTHWHILE, _MOST_ENLARGEMENT = 1.25, 2.0
# A window serves other things too, if their own would differ from it in scale by less than this factor.
_SIMILAR_SCALE = 1.45
SMALLEST_PX = 8.0
# A speck's edges are stronger than so many levels, and than so many times the table's usual ones.
_SPECK_LEVELS, _SPECK_FACTOR = 22.0, 4.0
_LARGEST_SPECK = 14
_MIDDLE = (WINDOW - 1) / 2 * (1 + 1j)
_GRID = (np.arange(WINDOW) + 1j * np.arange(WINDOW)[:, None] - _MIDDLE).astype(np.complex64)


def stretched(vectors: Array, stretch: complex) -> Array:
    """Each vector made longer by the factor `abs(stretch)` in the direction of `stretch`."""
    way = stretch / abs(stretch)
    return vectors + (abs(stretch) - 1) * way * polygons.dot(vectors, np.asarray(way))


class Candidate(NamedTuple):
    """A place in the sheet where something small may be, with its size there as the camera sees it."""

    centre: complex
    thickness: float
    length: float


@dataclass(frozen=True)
class Window:
    """`scale` is the sheet's pixels for each of its own. It undoes the sheet's `stretch`, as `Sheet.stretch_at` has it."""

    centre: complex
    scale: float
    stretch: complex = 1 + 0j

    def to_sheet(self, points: Array) -> Array:
        return self.centre + self.scale * stretched(points - _MIDDLE, self.stretch)

    def places(self) -> Array:
        """Where each of its pixels lies in the sheet."""
        return np.asarray(self.to_sheet(_GRID + np.complex64(_MIDDLE)), np.complex64)

    def off_centre(self, place: complex) -> float:
        """How far a place of the sheet is from its middle, in its own pixels."""
        along = (place - self.centre) * abs(self.stretch) / self.stretch / self.scale
        return math.hypot(along.real / abs(self.stretch), along.imag)

    def holds(self, candidate: Candidate) -> bool:
        fits = self.off_centre(candidate.centre) + candidate.length / 2 / self.scale <= _REACH + 0.01
        return fits and 1 / _SIMILAR_SCALE < _scale_for(candidate) / self.scale < _SIMILAR_SCALE


def _scale_for(candidate: Candidate) -> float:
    return max(candidate.thickness / _BEST, candidate.length / (1.7 * _REACH), 1 / _MOST_ENLARGEMENT)


def needs_window(candidate: Candidate, pixel: float) -> bool:
    """Whether it is too small for a frame whose working pixels are this large, and a window would show more."""
    small = candidate.thickness < _THIN * pixel and candidate.length < _LONGEST * pixel
    return small and pixel > _WORTHWHILE * max(_scale_for(candidate), 1)


def small_regions(sheet: Sheet, regions: Regions) -> dict[int, Candidate]:
    """The regions that need a window, by index."""
    found, pixel = {}, regions.pixel_size
    for index in np.flatnonzero(regions.areas < _THIN * _LONGEST * sheet.most_stretch).tolist():
        left, top, right, bottom = regions.boxes[index].tolist()
        moments = cv2.moments((regions.labels[top:bottom, left:right] == index + 1).view(np.uint8), True)
        area = moments["m00"]
        centre = complex(regions.to_frame(np.array(complex(left + moments["m10"] / area, top + moments["m01"] / area))))
        # The second moments as a mean and an elongation, in axes whose x is the direction of the stretch.
        stretch = sheet.stretch_at(centre)
        mean, skew = (moments["mu20"] + moments["mu02"]) / 2, complex((moments["mu20"] - moments["mu02"]) / 2, moments["mu11"])
        skew *= cmath.rect(1, -2 * cmath.phase(stretch))
        along, across, both = (mean + skew.real) / abs(stretch) ** 2, mean - skew.real, skew.imag / abs(stretch)
        mean, spread = (along + across) / 2, math.hypot((along - across) / 2, both)
        thickness, length = (4 * pixel * math.sqrt(max(mean + way * spread, 0) / area) for way in (-1, 1))
        if needs_window(candidate := Candidate(centre, thickness, length), pixel):
            found[index] = candidate
    return found


def specks(sheet: Sheet, regions: Regions) -> Iterator[Candidate]:
    """Small patches of contrast that no region explains, the strongest first."""
    pixel = regions.pixel_size
    if regions.edges is None or pixel < _WORTHWHILE:
        return
    least = edge_feature(np.array(max(_SPECK_LEVELS, _SPECK_FACTOR * edge_levels(regions.usual_edge))))
    marked = regions.edges > np.float32(least)
    if regions.on_surface is not None:
        marked &= regions.on_surface
    # Tracing is several times quicker than labelling, since so few pixels are marked.
    rings = cv2.findContours(marked.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
    found = []
    for left, top, width, height in map(cv2.boundingRect, rings):
        # An edge shows one pixel to either side of a thing.
        across = (min(width, height) - 2) * pixel
        if across >= 0.6 * SMALLEST_PX - pixel and 3 <= min(width, height) <= max(width, height) <= _LARGEST_SPECK * sheet.most_stretch:
            box = np.s_[top : top + height, left : left + width]
            if not regions.labels[box].any() and (regions.blind is None or not regions.blind[box].any()):
                centre = complex(regions.to_frame(np.array(complex(left + (width - 1) / 2, top + (height - 1) / 2))))
                size = max(across, SMALLEST_PX)
                found.append((-float(regions.edges[box].sum()), len(found), Candidate(centre, size, size)))
    yield from (candidate for *_, candidate in sorted(found)[:MOST_REGIONS])


def covering(sheet: Sheet, candidates: Iterable[Candidate], kept: Iterable[Window]) -> list[Window]:
    """New windows, so that each candidate is held by one of them or by one that is kept."""
    windows = list(kept)
    first_new = len(windows)
    for candidate in candidates:
        if not any(window.holds(candidate) for window in windows):
            windows.append(Window(candidate.centre, _scale_for(candidate), sheet.stretch_at(candidate.centre)))
    return windows[first_new:]
