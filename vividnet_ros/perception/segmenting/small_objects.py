"""Detects objects that are too small for the pass over the whole frame, by reading them in zoom windows.

In a video, a window whose pixels have not changed keeps its reading, which saves running the network.
"""

import cmath
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from vividnet_ros.capsules.primitive.detection import Detection, change_threshold, detect
from vividnet_ros.capsules.primitive.frame_pyramid import FramePyramid, halved
from vividnet_ros.capsules.primitive.hollows import with_contents
from vividnet_ros.capsules.primitive.outlines import snap
from vividnet_ros.capsules.primitive.primitive_selection import with_discs_on_top
from vividnet_ros.capsules.primitive.regions import MAX_REGIONS, Regions
from vividnet_ros.capsules.primitive.unet.inputs import WINDOW
from vividnet_ros.perception.segmenting.unet_encoder import UNetEncoder
from vividnet_ros.perception.segmenting.zoom_windows import (
    BEST_THICKNESS,
    MIN_SIZE_PX,
    WindowTarget,
    ZoomWindow,
    coverage,
    stretched,
    windows_covering,
)
from vividnet_ros.scene.model import Instance
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.planar.shapes import CIRCLE

# The number of windows in one pass of the network. More could hold more than `MAX_REGIONS` regions between them.
_WINDOWS_PER_BATCH = 20
# The oldest reading is renewed once it is this many frames old, about a second, so that a misreading does not last.
# Only one is renewed in each frame, which spreads the cost.
_REFRESH_AGE = 30
# Detections from two windows are one object if their centres are closer than this share of the smaller one's size. Two
# objects that touch are about a whole size apart.
_SAME_PLACE = 0.55
# A small ellipse with a lower ratio of length to width is made round, since a shadow or a stripe distorts a disc that
# much. A higher value would round real ellipses.
_MAX_DISC_ASPECT = 1.18
# Where the top view stretches by more than this factor, the camera looks from a low angle, and a compact blob is taken
# for a ball. From higher up, a flat object could look compact too.
_LOW_VIEW_STRETCH = 1.6
# Such a blob is compact if its ratio of length to width is under this. It allows for a ball's shadow, and a higher
# value would admit long objects.
_MAX_BALL_ASPECT = 1.5
# The maximum activation of such a ball. It is low, since no circle was fitted.
_MAX_BALL_P = 0.6
# An edge in a window is treated as if pixels were this many times as large, since blur and compression artefacts are
# enlarged too. With 1, simple shapes would more often be read as blobs.
_EDGE_PIXEL_SIZE = 1.4
# A region that is at least this likely to be part of an arm is left out, since it is a finger or the tip of a cue.
_MAX_ARM_PROBABILITY = 0.5
# Detections down to this share of `MIN_SIZE_PX` are kept, since an object of that size may be measured smaller. A lower
# share would admit specks.
_SIZE_TOLERANCE = 0.82


@dataclass(frozen=True)
class WindowReading:
    """What was detected in a zoom window `age` frames ago, in the frame pyramid's pixels.

    `picture` is what the window showed, at half size, and `places` are its pixels' positions. The reading is reused
    while no pixel changes by more than `max_change` grey levels.
    """

    window: ZoomWindow
    places: Array
    picture: Array
    detections: Sequence[Detection]
    max_change: float
    age: int = 0


def _unchanged(
    pyramid: FramePyramid, earlier: Sequence[WindowReading], candidates: Sequence[WindowTarget]
) -> list[WindowReading]:
    """Returns the earlier readings, one frame older, that still cover a candidate and whose pixels are unchanged."""
    oldest = max(earlier, key=lambda reading: reading.age, default=None)
    return [
        replace(reading, age=reading.age + 1)
        for reading, needed in zip(
            earlier, coverage([old.window for old in earlier], candidates).any(axis=1), strict=True
        )
        if needed
        and (reading is not oldest or reading.age < _REFRESH_AGE)
        and cv2.norm(halved(pyramid.pixels_at(reading.places)), reading.picture, cv2.NORM_INF) <= reading.max_change
    ]


def readings_of(
    encoder: UNetEncoder,
    pyramid: FramePyramid,
    regions: Regions,
    candidates: Sequence[WindowTarget],
    earlier: Sequence[WindowReading],
) -> list[WindowReading]:
    """Returns readings whose windows cover the candidates, reusing `earlier` ones where it can.

    `regions` are the whole frame's.
    """
    if not candidates:
        return []
    kept = _unchanged(pyramid, earlier, candidates)
    covered = coverage([reading.window for reading in kept], candidates).any(axis=0)
    windows = windows_covering(
        pyramid, [target for target, is_covered in zip(candidates, covered, strict=True) if not is_covered]
    )[:MAX_REGIONS]
    new = _read(encoder, pyramid, regions, windows)
    # A window that undoes the top view's stretch distorts flat shapes, and only an ellipse can be stretched back. So
    # any other shape is read again in a window with no stretch.
    again = [
        [
            ZoomWindow(found.instance.centre, found.instance.size / BEST_THICKNESS)
            for found in reading.detections
            if _is_distorted(found, reading)
        ]
        for reading in new
    ]
    unstretched = iter(_read(encoder, pyramid, regions, [window for windows in again for window in windows]))
    for index, windows in enumerate(again):
        if windows:
            ellipses = [found for found in new[index].detections if not _is_distorted(found, new[index])]
            others = [found for _ in windows for found in _central(next(unstretched))]
            new[index] = replace(new[index], detections=[*ellipses, *others])
    return [*kept, *new]


def _is_distorted(found: Detection, reading: WindowReading) -> bool:
    """Returns whether the detection comes from a stretched window and is not an ellipse."""
    return reading.window.stretch != 1 and found.instance.symbol != CIRCLE.symbol


def _central(reading: WindowReading) -> list[Detection]:
    """Returns the detection nearest to the window's centre, as a list of at most one."""
    return sorted(reading.detections, key=lambda found: abs(found.instance.centre - reading.window.centre))[:1]


def _read(
    encoder: UNetEncoder, pyramid: FramePyramid, whole: Regions, windows: Sequence[ZoomWindow]
) -> list[WindowReading]:
    """Runs the network on the windows in batches, and returns a reading for each. `whole` is the frame's regions."""
    readings: list[WindowReading] = []
    for first in range(0, len(windows), _WINDOWS_PER_BATCH):
        batch = windows[first : first + _WINDOWS_PER_BATCH]
        places = np.stack([window.places() for window in batch])
        pictures = np.stack([pyramid.pixels_at(grid) for grid in places])
        surface = np.ones(whole.labels.shape, bool) if whole.on_surface is None else whole.on_surface
        under = whole.label_at(places, surface)
        regions = with_contents(encoder.windows(pictures, under > 0, under < 0, whole.table))
        found: list[list[Detection]] = [[] for _ in batch]
        for detection in _uncut_detections(regions):
            row = min(max(int(detection.instance.y + 0.5) // WINDOW, 0), len(batch) - 1)
            found[row].append(_in_pyramid(detection, batch[row], row))
        readings += map(
            WindowReading,
            batch,
            places,
            map(halved, pictures),
            found,
            (change_threshold(detections, whole.table) for detections in found),
        )
    return readings


def _uncut_detections(regions: Regions) -> list[Detection]:
    """Returns the detections in stacked windows, leaving out arms and regions that touch a window's border."""
    tiles = regions.labels.reshape(-1, WINDOW, WINDOW)
    wanted = np.append(False, regions.reaching < _MAX_ARM_PROBABILITY)
    wanted[tiles[:, [1, -2]]] = wanted[tiles[:, :, [0, -1]]] = False
    if not wanted.any():
        return []
    column = FramePyramid(regions.picture)
    return detect(
        column, regions, with_discs_on_top(replace(snap(column, regions), pixel=_EDGE_PIXEL_SIZE)), wanted[1:]
    )


def _in_pyramid(found: Detection, window: ZoomWindow, row: int) -> Detection:
    """Converts a detection from the window at `row` of the stack to the frame pyramid, and rounds discs and balls."""
    item, top, gain = found.instance, 1j * WINDOW * row, abs(window.stretch)
    item = item.moved(complex(window.to_pyramid(np.array(item.centre - top))), scale=window.scale)
    if (
        item.contour
        and gain > _LOW_VIEW_STRETCH
        and max(item.width, item.height) < _MAX_BALL_ASPECT * min(item.width, item.height)
    ):
        # From so low an angle a flat object would look long, so a compact one stands up, and is taken for a ball.
        side = 2 * window.scale * (found.area / np.pi) ** 0.5
        item = replace(item, symbol=CIRCLE.symbol, symbol_id=CIRCLE.symbol_id, contour=(), width=side, height=side)
        item = replace(item, p=min(item.p, _MAX_BALL_P))
    if item.symbol == CIRCLE.symbol and gain != 1:
        item = stretched_ellipse(item, window.stretch)
    elif item.symbol == CIRCLE.symbol and max(item.width, item.height) < _MAX_DISC_ASPECT * min(
        item.width, item.height
    ):
        item = replace(item, width=item.size, height=item.size, symmetry=0)
    return replace(
        found, instance=item, points=window.to_pyramid(found.points - top), area=found.area * window.scale**2 * gain,
        pixel=max(window.scale, 1.0), noise=found.noise * window.scale * gain,
    )  # fmt: skip


def stretched_ellipse(item: Instance, stretch: complex) -> Instance:
    """Returns the ellipse after the plane is stretched about its centre. See `stretched`."""
    along, across = stretched(cmath.rect(1, item.angle) * np.array([item.width, 1j * item.height]), stretch).tolist()
    # An ellipse is the sum of two circular motions, one each way.
    forwards, backwards = (along - 1j * across) / 2, (along + 1j * across) / 2
    width, height = abs(forwards) + abs(backwards), abs(abs(forwards) - abs(backwards))
    item = replace(item, width=width, height=height, angle=cmath.phase(forwards * backwards) / 2)
    return replace(item, symmetry=CIRCLE.symmetry(item))


def distinct(readings: Sequence[WindowReading]) -> Iterator[Detection]:
    """Yields each object once, from the window in which it is most central (non-maximum suppression).

    Detections under the minimum size are left out.
    """
    found = [
        (reading.window.off_centre(detection.instance.centre), reading.window, detection)
        for reading in readings
        for detection in reading.detections
        if detection.instance.size > _SIZE_TOLERANCE * MIN_SIZE_PX * abs(reading.window.stretch) ** 0.5
    ]
    taken: list[tuple[ZoomWindow, Instance]] = []
    for _, window, detection in sorted(found, key=lambda entry: entry[0]):
        item = detection.instance
        if not any(
            other is not window and abs(seen.centre - item.centre) < _SAME_PLACE * min(seen.size, item.size)
            for other, seen in taken
        ):
            taken.append((window, item))
            yield detection
