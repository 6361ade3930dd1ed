"""Small windows on a frame, each scaled so that one small thing has the size that the network reads best."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from vividnet_ros.capsules.primitive.frame_pyramid import FramePyramid
from vividnet_ros.capsules.primitive.regions import WIDEST_SEAM, Regions
from vividnet_ros.capsules.primitive.unet import WINDOW
from vividnet_ros.perception.segmenting.spot_detection import spots_in
from vividnet_ros.scene.planar import polygons
from vividnet_ros.scene.planar.polygons import Array

# The network reads a thing best that is this many of its pixels thick.
BEST_THICKNESS = 16.0
# A thing gets a window if it is thinner than so many working pixels, by their size in the frame's. The larger they
# are, the more a window adds for its cost. Beside a table's edge, the whole frame's reading is always the less sure.
_THIN = ((2.0, 2.6), (6.0, 10.0))
# A sheet that is squashed by more than this is measured poorly along its height, so thicker things get windows too.
_SQUASHED = 1.2
# A thing must lie within this many pixels of a window's middle, which leaves its shadow and some table in view.
_REACH = 20.0
# The longest thing that gets a window, in those thicknesses. Two or three small things that touch are no longer.
_LONGEST = 2.6
# Windows are used where the whole frame is shrunk by more than the first factor. They enlarge it by the second at most.
_WORTHWHILE, _MOST_ENLARGEMENT = 1.25, 2.0
# A window serves other things too, if their own would differ from it in scale by less than this factor.
_SIMILAR_SCALE = 1.45
SMALLEST_PX = 8.0
# A spot may be only the highlight or the stripe of a thing. So that is taken to be at least so many working pixels
# across, but no more of the frame's than still lets the smallest thing show in its window.
_USUAL_SPOT, _USUAL_SPOT_PX = 5.0, 14.0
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
class ZoomWindow:
    """`scale` is the sheet's pixels for each of its own. It undoes a `stretch` from `FramePyramid.stretch_at`."""

    centre: complex
    scale: float
    stretch: complex = 1 + 0j

    def to_pyramid(self, points: Array) -> Array:
        return self.centre + self.scale * stretched(points - _MIDDLE, self.stretch)

    def places(self) -> Array:
        """Where each of its pixels lies in the sheet."""
        return np.asarray(self.to_pyramid(_GRID + np.complex64(_MIDDLE)), np.complex64)

    def off_centre(self, place: complex) -> float:
        """How far a place of the sheet is from its middle, in its own pixels."""
        along = (place - self.centre) * abs(self.stretch) / self.stretch / self.scale
        return math.hypot(along.real / abs(self.stretch), along.imag)


def holding(windows: Sequence[ZoomWindow], candidates: Sequence[Candidate]) -> Array:
    """(windows, candidates): whether each window shows each candidate whole, and at about the right size."""
    centres, scales, stretches = (
        np.array([getattr(window, name) for window in windows]).reshape(-1, 1)
        for name in ("centre", "scale", "stretch")
    )
    along = ([candidate.centre for candidate in candidates] - centres) * np.abs(stretches) / stretches
    reach = np.hypot(along.real / np.abs(stretches), along.imag) + [candidate.length / 2 for candidate in candidates]
    similar = np.abs(np.log(list(map(_scale_for, candidates)) / scales)) < math.log(_SIMILAR_SCALE)
    return np.asarray(similar & (reach <= _REACH * scales))


def _scale_for(candidate: Candidate) -> float:
    return max(candidate.thickness / BEST_THICKNESS, candidate.length / (1.7 * _REACH), 1 / _MOST_ENLARGEMENT)


def _thinnest(regions: Regions) -> float:
    """The least thickness, in working pixels, at which the whole frame's reading is used."""
    pixel = regions.pixel.real
    if regions.pixel.imag > _SQUASHED * pixel:
        return BEST_THICKNESS
    if pixel <= _WORTHWHILE:
        return 0.0
    return _THIN[1][-1] if regions.surface is not None else float(np.interp(pixel, *_THIN))


def needs_window(candidate: Candidate, regions: Regions) -> bool:
    """Whether it is too small for the pass that found these regions, and a window would show more."""
    pixel, thinnest = regions.pixel.real, _thinnest(regions)
    return candidate.thickness < thinnest * pixel and candidate.length < _LONGEST * thinnest * pixel


def small_regions(pyramid: FramePyramid, regions: Regions) -> dict[int, Candidate]:
    """The regions that need a window, by index."""
    found = {}
    # One that has the area of a thick disc is thin only if it is long, and its box shows that.
    longest = np.hypot(*(regions.boxes[:, 2:] - regions.boxes[:, :2] - 2 * WIDEST_SEAM).T)
    thinnest = _thinnest(regions)
    may_be_thin = regions.areas < pyramid.most_stretch * thinnest * np.clip(
        0.6 * longest, thinnest, _LONGEST * thinnest
    )
    for index in np.flatnonzero(may_be_thin).tolist():
        left, top, right, bottom = regions.boxes[index].tolist()
        y, x = np.nonzero(regions.labels[top:bottom, left:right] == index + 1)
        points = regions.to_frame(left + x + 1j * (top + y))
        stretch = pyramid.stretch_at(centre := complex(points.mean()))
        seen = stretched(points - centre, stretch / abs(stretch) ** 2)
        # An ellipse with these second moments has these sides.
        spread, elongation = float(np.mean(np.abs(seen) ** 2)), float(np.abs(np.mean(seen**2)))
        thickness, length = (math.sqrt(8 * max(spread + way * elongation, 0)) for way in (-1, 1))
        if needs_window(candidate := Candidate(centre, thickness, length), regions):
            found[index] = candidate
    return found


def unexplained(regions: Regions) -> Iterator[Candidate]:
    """The spots of contrast that no region explains, where a window would show more of them."""
    if (pixel := regions.pixel.real) > _WORTHWHILE:
        for centre, diameter in spots_in(regions):
            size = max(diameter * pixel, min(_USUAL_SPOT * pixel, _USUAL_SPOT_PX))
            yield Candidate(complex(regions.to_frame(np.array(centre))), size, size)


def covering(pyramid: FramePyramid, candidates: Sequence[Candidate]) -> list[ZoomWindow]:
    """Windows that between them hold all of the candidates. Earlier ones get their own first."""
    windows = [ZoomWindow(own.centre, _scale_for(own), pyramid.stretch_at(own.centre)) for own in candidates]
    chosen, held = [], np.zeros(len(candidates), bool)
    for index, holds in enumerate(holding(windows, candidates)):
        if not held[index]:
            chosen.append(windows[index])
            held |= holds
    return chosen
