"""Reads the things that are too small for the whole frame's pass, each in a window of its own.

In a video, a window whose pixels have not changed keeps what was read from it, and needs no network.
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
from vividnet_ros.capsules.primitive.unet import WINDOW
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

# Windows in one pass of the network. More could hold more regions than a pass can number.
_AT_A_TIME = 20
# In each frame the oldest reading is renewed, once it is this many frames old.
_OLDEST = 30
# Two readings are of one thing if their centres are closer than this share of the smaller one's size.
_SAME_PLACE = 0.55
# A shadow or a stripe makes a small disc seem up to this many times as long as wide.
_ROUND = 1.18
# From this stretch on, a blob of up to this length for its width is taken for a ball, with this activation.
_FLAT_VIEW, _COMPACT, _COMPACT_P = 1.6, 1.5, 0.6
# An edge in a window is as uncertain as if its pixels were this large, since blur and compression are enlarged too.
_PRECISION = 1.4
# A finger or the tip of a cue is no small object.
_REACHING = 0.5
# A thing of the smallest size may be measured as this share of that.
_SIZE_TOLERANCE = 0.82


@dataclass(frozen=True)
class WindowReading:
    """What a window showed, at half size, and what was found in it `age` frames ago, in the sheet's pixels."""

    window: ZoomWindow
    places: Array
    picture: Array
    detections: Sequence[Detection]
    least_change: float
    age: int = 0


def _unchanged(
    pyramid: FramePyramid, earlier: Sequence[WindowReading], candidates: Sequence[WindowTarget]
) -> list[WindowReading]:
    oldest = max(earlier, key=lambda reading: reading.age, default=None)
    return [
        replace(reading, age=reading.age + 1)
        for reading, needed in zip(
            earlier, coverage([own.window for own in earlier], candidates).any(axis=1), strict=True
        )
        if needed
        and (reading is not oldest or reading.age < _OLDEST)
        and cv2.norm(halved(pyramid.pixels_at(reading.places)), reading.picture, cv2.NORM_INF) <= reading.least_change
    ]


def readings_of(
    encoder: UNetEncoder,
    pyramid: FramePyramid,
    regions: Regions,
    candidates: Sequence[WindowTarget],
    earlier: Sequence[WindowReading],
) -> list[WindowReading]:
    """Readings whose windows hold all the candidates. `regions` are the whole frame's."""
    if not candidates:
        return []
    kept = _unchanged(pyramid, earlier, candidates)
    held = coverage([reading.window for reading in kept], candidates).any(axis=0)
    windows = windows_covering(pyramid, [own for own, known in zip(candidates, held, strict=True) if not known])[
        :MAX_REGIONS
    ]
    new = _read(encoder, pyramid, regions, windows)
    # Only an ellipse is still one when it is stretched. Any other shape is read again as the sheet has it.
    again = [
        [
            ZoomWindow(found.instance.centre, found.instance.size / BEST_THICKNESS)
            for found in reading.detections
            if _skewed(found, reading)
        ]
        for reading in new
    ]
    upright = iter(_read(encoder, pyramid, regions, [window for windows in again for window in windows]))
    for index, windows in enumerate(again):
        if windows:
            ellipses = [found for found in new[index].detections if not _skewed(found, new[index])]
            others = [found for _ in windows for found in _central(next(upright))]
            new[index] = replace(new[index], detections=[*ellipses, *others])
    return [*kept, *new]


def _skewed(found: Detection, reading: WindowReading) -> bool:
    return reading.window.stretch != 1 and found.instance.symbol != CIRCLE.symbol


def _central(reading: WindowReading) -> list[Detection]:
    return sorted(reading.detections, key=lambda found: abs(found.instance.centre - reading.window.centre))[:1]


def _read(
    encoder: UNetEncoder, pyramid: FramePyramid, whole: Regions, windows: Sequence[ZoomWindow]
) -> list[WindowReading]:
    readings: list[WindowReading] = []
    for first in range(0, len(windows), _AT_A_TIME):
        batch = windows[first : first + _AT_A_TIME]
        places = np.stack([window.places() for window in batch])
        pictures = np.stack([pyramid.pixels_at(grid) for grid in places])
        surface = np.ones(whole.labels.shape, bool) if whole.on_surface is None else whole.on_surface
        under = whole.label_at(places, surface)
        regions = with_contents(encoder.windows(pictures, under > 0, under < 0, whole.table))
        found: list[list[Detection]] = [[] for _ in batch]
        for detection in _whole_things(regions):
            row = min(max(int(detection.instance.y + 0.5) // WINDOW, 0), len(batch) - 1)
            found[row].append(_in_pyramid(detection, batch[row], row))
        readings += map(
            WindowReading,
            batch,
            places,
            map(halved, pictures),
            found,
            (change_threshold(own, whole.table) for own in found),
        )
    return readings


def _whole_things(regions: Regions) -> list[Detection]:
    """Those that no window's border cuts."""
    tiles = regions.labels.reshape(-1, WINDOW, WINDOW)
    wanted = np.append(False, regions.reaching < _REACHING)
    wanted[tiles[:, [1, -2]]] = wanted[tiles[:, :, [0, -1]]] = False
    if not wanted.any():
        return []
    column = FramePyramid(regions.picture)
    return detect(column, regions, with_discs_on_top(replace(snap(column, regions), pixel=_PRECISION)), wanted[1:])


def _in_pyramid(found: Detection, window: ZoomWindow, row: int) -> Detection:
    item, top, gain = found.instance, 1j * WINDOW * row, abs(window.stretch)
    item = item.moved(complex(window.to_pyramid(np.array(item.centre - top))), scale=window.scale)
    if item.contour and gain > _FLAT_VIEW and max(item.width, item.height) < _COMPACT * min(item.width, item.height):
        # What looks compact from so low is no long, flat thing. It stands up, and is given as a ball.
        side = 2 * window.scale * (found.area / np.pi) ** 0.5
        item = replace(item, symbol=CIRCLE.symbol, symbol_id=CIRCLE.symbol_id, contour=(), width=side, height=side)
        item = replace(item, p=min(item.p, _COMPACT_P))
    if item.symbol == CIRCLE.symbol and gain != 1:
        item = stretched_ellipse(item, window.stretch)
    elif item.symbol == CIRCLE.symbol and max(item.width, item.height) < _ROUND * min(item.width, item.height):
        item = replace(item, width=item.size, height=item.size, symmetry=0)
    return replace(
        found, instance=item, points=window.to_pyramid(found.points - top), area=found.area * window.scale**2 * gain,
        pixel=max(window.scale, 1.0), noise=found.noise * window.scale * gain,
    )  # fmt: skip


def stretched_ellipse(item: Instance, stretch: complex) -> Instance:
    """The ellipse after the plane is stretched about its centre."""
    along, across = stretched(cmath.rect(1, item.angle) * np.array([item.width, 1j * item.height]), stretch).tolist()
    # An ellipse is the sum of two circular motions, one each way.
    forwards, backwards = (along - 1j * across) / 2, (along + 1j * across) / 2
    width, height = abs(forwards) + abs(backwards), abs(abs(forwards) - abs(backwards))
    item = replace(item, width=width, height=height, angle=cmath.phase(forwards * backwards) / 2)
    return replace(item, symmetry=CIRCLE.symmetry(item))


def distinct(readings: Sequence[WindowReading]) -> Iterator[Detection]:
    """Each thing once, from the window that had it nearest to its middle."""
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
