"""Chooses zoom windows: small crops of the frame, each scaled to show a small object at the network's best size."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from vividnet_ros.capsules.primitive.frame_pyramid import FramePyramid
from vividnet_ros.capsules.primitive.regions import MAX_SEAM_WIDTH, Regions
from vividnet_ros.capsules.primitive.unet.inputs import WINDOW
from vividnet_ros.perception.segmenting.spot_detection import spots_in
from vividnet_ros.scene.planar import polygons
from vividnet_ros.scene.planar.polygons import Array

# The thickness at which a window shows an object, in the network's pixels. The network reads that size best, and a
# third of the window leaves table in view all round.
BEST_THICKNESS = 16.0
# Objects thinner than a threshold get a window: (a working pixel's size in frame pixels, thresholds in working pixels).
# The more the frame was shrunk, the more detail a window recovers for its cost. A picture that shows the table's edge
# is read less reliably, so it always gets the higher threshold.
_THIN_BY_PIXEL_SIZE = ((2.0, 2.6), (6.0, 10.0))
# If a working pixel is more than this many times as tall as wide, heights are measured poorly, so everything under
# `BEST_THICKNESS` gets a window. It is above what rounding the working picture's sides usually causes.
_MAX_PIXEL_ASPECT = 1.2
# An object must lie within this many window pixels of the centre. The 4 that remain show its shadow and some table.
_USABLE_RADIUS = 20.0
# The maximum length of an object that gets a window, as a multiple of the thickness threshold. It admits two or three
# small objects that touch. A longer object would have to be shrunk again to fit.
_MAX_LENGTH_RATIO = 2.6
# Windows are used if the frame was shrunk by more than this factor. Otherwise they would recover almost no detail.
_MIN_SHRINKAGE = 1.25
# The maximum factor by which a window enlarges the frame. It brings an object of `MIN_SIZE_PX` to `BEST_THICKNESS`.
_MAX_ENLARGEMENT = 2.0
# A window also serves another object whose ideal scale differs by less than this factor. A higher value saves windows,
# but shows objects further from their best size.
_SIMILAR_SCALE = 1.45
# The size of the smallest object that is reported, in frame pixels, a stated limit. Fewer pixels show no shape.
MIN_SIZE_PX = 8.0
# A spot may be only an object's highlight or stripe, so the object is assumed to be at least this many working pixels
# across, a little under the thickness at which the whole frame's reading is used.
_ASSUMED_SPOT_SIZE = 5.0
# The cap on that assumed size, in frame pixels, so that an object of `MIN_SIZE_PX` is still large enough in its window.
_MAX_ASSUMED_SPOT_PX = 14.0
# The centre of a window, as a complex pixel.
_MIDDLE = (WINDOW - 1) / 2 * (1 + 1j)
# The offset of each of a window's pixels from its centre.
_GRID = (np.arange(WINDOW) + 1j * np.arange(WINDOW)[:, None] - _MIDDLE).astype(np.complex64)


def stretched(vectors: Array, stretch: complex) -> Array:
    """Returns the vectors scaled by the factor `abs(stretch)` along the direction of `stretch`."""
    direction = stretch / abs(stretch)
    return vectors + (abs(stretch) - 1) * direction * polygons.dot(vectors, np.asarray(direction))


class WindowTarget(NamedTuple):
    """A place where a small object may be, with its thickness and length, in frame pixels.

    The sizes are as the camera sees them, without the stretch of a top view.
    """

    centre: complex
    thickness: float
    length: float


@dataclass(frozen=True)
class ZoomWindow:
    """A crop of WINDOW×WINDOW pixels round `centre`, each of which spans `scale` frame pixels.

    The window undoes `stretch`, from `FramePyramid.stretch_at`, so that a ball looks round in it.
    """

    centre: complex
    scale: float
    stretch: complex = 1 + 0j

    def to_pyramid(self, points: Array) -> Array:
        """Converts points from the window's pixels to the frame pyramid's."""
        return self.centre + self.scale * stretched(points - _MIDDLE, self.stretch)

    def places(self) -> Array:
        """Returns the (WINDOW, WINDOW) positions of the window's pixels in the frame pyramid."""
        return np.asarray(self.to_pyramid(_GRID + np.complex64(_MIDDLE)), np.complex64)

    def off_centre(self, place: complex) -> float:
        """Returns the distance of a point of the frame pyramid from the window's centre, in window pixels."""
        along = (place - self.centre) * abs(self.stretch) / self.stretch / self.scale
        return math.hypot(along.real / abs(self.stretch), along.imag)


def coverage(windows: Sequence[ZoomWindow], candidates: Sequence[WindowTarget]) -> Array:
    """Returns a (windows, candidates) mask of whether a window shows a candidate whole and at about the right size."""
    centres, scales, stretches = (
        np.array([getattr(window, name) for window in windows]).reshape(-1, 1)
        for name in ("centre", "scale", "stretch")
    )
    along = ([candidate.centre for candidate in candidates] - centres) * np.abs(stretches) / stretches
    reach = np.hypot(along.real / np.abs(stretches), along.imag) + [candidate.length / 2 for candidate in candidates]
    similar = np.abs(np.log(list(map(_scale_for, candidates)) / scales)) < math.log(_SIMILAR_SCALE)
    return np.asarray(similar & (reach <= _USABLE_RADIUS * scales))


def _scale_for(candidate: WindowTarget) -> float:
    """Returns the scale that shows the candidate at the best thickness, as far as its length and the limit allow."""
    return max(candidate.thickness / BEST_THICKNESS, candidate.length / (1.7 * _USABLE_RADIUS), 1 / _MAX_ENLARGEMENT)


def _thickness_threshold(regions: Regions) -> float:
    """Returns the thickness, in working pixels, below which an object is read again in a window."""
    pixel = regions.pixel.real
    if regions.pixel.imag > _MAX_PIXEL_ASPECT * pixel:
        return BEST_THICKNESS
    if pixel <= _MIN_SHRINKAGE:
        return 0.0
    return _THIN_BY_PIXEL_SIZE[1][-1] if regions.surface is not None else float(np.interp(pixel, *_THIN_BY_PIXEL_SIZE))


def needs_window(candidate: WindowTarget, regions: Regions) -> bool:
    """Returns whether the candidate is too small for the pass that found `regions`, so a window would show more."""
    pixel, threshold = regions.pixel.real, _thickness_threshold(regions)
    return candidate.thickness < threshold * pixel and candidate.length < _MAX_LENGTH_RATIO * threshold * pixel


def small_regions(pyramid: FramePyramid, regions: Regions) -> dict[int, WindowTarget]:
    """Returns a candidate for each region that needs a window, by the region's index."""
    found = {}
    # A quick filter by area. A region with the area of a thick disc is thin only if it is long, which its box shows.
    longest = np.hypot(*(regions.boxes[:, 2:] - regions.boxes[:, :2] - 2 * MAX_SEAM_WIDTH).T)
    threshold = _thickness_threshold(regions)
    may_be_thin = regions.areas < pyramid.max_stretch * threshold * np.clip(
        0.6 * longest, threshold, _MAX_LENGTH_RATIO * threshold
    )
    for index in np.flatnonzero(may_be_thin).tolist():
        left, top, right, bottom = regions.boxes[index].tolist()
        y, x = np.nonzero(regions.labels[top:bottom, left:right] == index + 1)
        points = regions.to_frame(left + x + 1j * (top + y))
        stretch = pyramid.stretch_at(centre := complex(points.mean()))
        seen = stretched(points - centre, stretch / abs(stretch) ** 2)
        # Thickness and length are the axes of the ellipse that has the region's second moments.
        spread, elongation = float(np.mean(np.abs(seen) ** 2)), float(np.abs(np.mean(seen**2)))
        thickness, length = (math.sqrt(8 * max(spread + sign * elongation, 0)) for sign in (-1, 1))
        if needs_window(candidate := WindowTarget(centre, thickness, length), regions):
            found[index] = candidate
    return found


def unexplained_spots(regions: Regions) -> Iterator[WindowTarget]:
    """Yields a candidate for each spot of contrast outside the regions, if a window would show more of it."""
    if (pixel := regions.pixel.real) > _MIN_SHRINKAGE:
        for centre, diameter in spots_in(regions):
            size = max(diameter * pixel, min(_ASSUMED_SPOT_SIZE * pixel, _MAX_ASSUMED_SPOT_PX))
            yield WindowTarget(complex(regions.to_frame(np.array(centre))), size, size)


def windows_covering(pyramid: FramePyramid, candidates: Sequence[WindowTarget]) -> list[ZoomWindow]:
    """Returns windows that together hold all the candidates. It chooses greedily, in the candidates' order."""
    windows = [
        ZoomWindow(candidate.centre, _scale_for(candidate), pyramid.stretch_at(candidate.centre))
        for candidate in candidates
    ]
    chosen, held = [], np.zeros(len(candidates), bool)
    for index, holds in enumerate(coverage(windows, candidates)):
        if not held[index]:
            chosen.append(windows[index])
            held |= holds
    return chosen
