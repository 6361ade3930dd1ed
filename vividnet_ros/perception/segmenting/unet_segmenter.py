"""The `Segmenter` for shapes. A U-Net reads the whole frame coarsely, and its small objects again in zoom windows.

In a video, the coarse pass is reused for a few frames while nothing changes but small objects that are being tracked.
"""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from itertools import compress
from typing import NamedTuple

import cv2
import numpy as np

from vividnet_ros.capsules.primitive.detection import Detection, change_threshold, detect, without_print
from vividnet_ros.capsules.primitive.frame_pyramid import FramePyramid, ReducedFrame
from vividnet_ros.capsules.primitive.hollows import with_contents
from vividnet_ros.capsules.primitive.outlines import snap
from vividnet_ros.capsules.primitive.primitive_selection import with_discs_on_top
from vividnet_ros.capsules.primitive.regions import MAX_REGIONS, Regions
from vividnet_ros.perception.segmenting import arm_detection, small_objects, zoom_windows
from vividnet_ros.perception.segmenting.segmenter import ExpectedTrack, Segmentation
from vividnet_ros.perception.segmenting.unet_encoder import UNetEncoder
from vividnet_ros.perception.segmenting.zoom_windows import WindowTarget
from vividnet_ros.scene.planar import polygons
from vividnet_ros.scene.planar.polygons import Array

# While a video shows no edge of its surface, one is looked for once in so many frames. So are small things, while
# there are none and large ones move.
_SEARCH_EVERY, _SPOTS_EVERY = 10, 3
# A window's reading is of a larger region if its centre is within this share of that one's size of that one's.
_SAME_PLACE = 0.35
# A coarse reading serves for at most so many further frames, and none before the tracks have settled.
_MAX_REUSES, _FIRST_REUSE = 4, 4
# A surface that is no longer found is kept for so many passes: a second of video, or more where little changes.
_MAX_UNCONFIRMED = 30
# A small track and its shadow explain the changes within this many of its sizes of its way from the last frame.
_EXPLAINED_SIZES = 1.4


@dataclass(frozen=True)
class _Coarse:
    """What the whole frame's pass found, `age` frames ago. `watched` marks the pixels in which a change is news."""

    regions: Regions
    large: Sequence[Detection]
    candidates: Sequence[WindowTarget]
    arms: Sequence[tuple[complex, ...]]
    watched: Array
    age: int = 0
    unconfirmed: int = 0  # the passes since the surface was last found


class _VideoState(NamedTuple):
    """What is carried from one frame of a camera to the next. `frame_number` counts from 0 in each episode."""

    coarse: _Coarse
    readings: Sequence[small_objects.WindowReading]
    frame_number: int


class UNetSegmenter:
    """Finds the circles, squares, triangles and blobs on the work surface."""

    def __init__(self, device: str = "cpu") -> None:
        self._encoder = UNetEncoder(device)

    def segment(
        self, pyramid: FramePyramid, expected: Sequence[ExpectedTrack], earlier: Segmentation | None
    ) -> Segmentation:
        """See `Segmenter.segment`."""
        state: _VideoState | None = earlier.state if earlier else None
        reduced, number = pyramid.reduced(), state.frame_number + 1 if state else 0
        coarse = _kept(earlier, reduced, expected) if earlier and number >= _FIRST_REUSE else None
        if not coarse:
            search = not state or state.coarse.regions.surface is not None or number % _SEARCH_EVERY == 0
            busy = state and not state.readings and any(track.moving for track in expected)
            spotty = not busy or number % _SPOTS_EVERY == 0
            coarse = self._coarse(pyramid, reduced, search, spotty)
            if state and state.coarse.regions.surface is not None and coarse.regions.surface is None:
                coarse = self._within_earlier(pyramid, reduced, state.coarse) or coarse
        regions, large = replace(coarse.regions, picture=reduced.picture), coarse.large

        known = (own for own in (track.place for track in expected) if zoom_windows.needs_window(own, regions))
        known = (own for own in known if not _is_at(own.centre, large) and _on_surface(own.centre, regions))
        candidates, before = (
            [] if regions.truncated else [*coarse.candidates, *known],
            state.readings if state else (),
        )
        readings = small_objects.readings_of(self._encoder, pyramid, regions, candidates, before)
        small = (own for own in small_objects.distinct(readings) if not _is_at(own.instance.centre, large))
        small = (
            arm_detection.flagged_if_near_arm(own, coarse.arms)
            for own in small
            if _on_surface(own.instance.centre, regions)
        )
        found = without_print([*large, *(own for own in small if not own.may_be_arm or _is_known(own, expected))])
        if max(len(found), len(coarse.candidates)) > MAX_REGIONS:
            found, regions = found[:MAX_REGIONS], replace(regions, truncated=True)
        return Segmentation(regions, found, coarse.arms, _VideoState(coarse, readings, number))

    def _within_earlier(self, pyramid: FramePyramid, reduced: ReducedFrame, earlier: _Coarse) -> _Coarse | None:
        """For a while, a surface that is not found is taken to be where it was. Someone may be leaning over it."""
        if earlier.unconfirmed >= _MAX_UNCONFIRMED:
            return None
        bounded = copy(pyramid)
        bounded.surface = np.asarray(earlier.regions.surface).tolist()
        return replace(self._coarse(bounded, reduced, False, True), unconfirmed=earlier.unconfirmed + 1)

    def _coarse(self, pyramid: FramePyramid, reduced: ReducedFrame, search: bool, spotty: bool) -> _Coarse:
        regions = with_contents(self._encoder(pyramid, reduced, search))
        reaching, small = arm_detection.arms_in(regions), zoom_windows.small_regions(pyramid, regions)
        wanted, outlines = ~reaching, arm_detection.outlines_of(regions, reaching)
        if regions.truncated:
            # Windows on a frame that holds too much would only add to its cost.
            small, spotty = {}, False
        wanted[list(small)] = False
        large = detect(pyramid, regions, with_discs_on_top(snap(pyramid, regions)), wanted) if wanted.any() else []
        large = [arm_detection.flagged_if_near_arm(own, outlines) if own.instance.contour else own for own in large]
        return _Coarse(
            regions,
            [own for own in large if _on_surface(own.instance.centre, regions)],
            [
                own
                for own in (*small.values(), *(zoom_windows.unexplained_spots(regions) if spotty else ()))
                if _on_surface(own.centre, regions)
            ],
            outlines,
            np.ones(regions.labels.shape, np.uint8)
            if regions.on_surface is None
            else regions.on_surface.view(np.uint8),
        )


def _kept(earlier: Segmentation, reduced: ReducedFrame, expected: Sequence[ExpectedTrack]) -> _Coarse | None:
    """The earlier coarse reading, if it still holds."""
    coarse: _Coarse = earlier.state.coarse
    regions = coarse.regions
    moving = [track.place for track in expected if track.moving]
    if coarse.age >= _MAX_REUSES or regions.picture.shape != reduced.picture.shape:
        return None
    if not np.array_equal(reduced.blind, regions.blind):  # type: ignore[arg-type]
        return None
    if not all(zoom_windows.needs_window(item, regions) and not _is_at(item.centre, coarse.large) for item in moving):
        return None
    watched = coarse.watched.copy()
    for item in moving:
        before = min(
            (own.instance.centre for own in earlier.detections),
            key=lambda own: abs(own - item.centre),
            default=item.centre,
        )
        ends = [
            (round(end.real / regions.pixel.real), round(end.imag / regions.pixel.imag))
            for end in (before, item.centre)
        ]
        cv2.line(watched, *ends, 0, round(2 * _EXPLAINED_SIZES * item.length / regions.pixel.real))
    if cv2.norm(reduced.picture, regions.picture, cv2.NORM_INF, watched) > change_threshold(
        coarse.large, regions.table
    ):
        return None
    # What has moved since is now only where its track expects it.
    stayed = regions.label_at(np.array([own.centre for own in coarse.candidates], complex), watched) > 0
    return replace(coarse, candidates=list(compress(coarse.candidates, stayed)), watched=watched, age=coarse.age + 1)


def _on_surface(place: complex, regions: Regions) -> bool:
    if regions.surface is None:
        return True
    return cv2.pointPolygonTest(polygons.as_pairs(regions.surface), (place.real, place.imag), False) >= 0


def _is_at(place: complex, detections: Sequence[Detection]) -> bool:
    """Whether one of them has its centre about there. A rim does not count, since a thing may lie in its middle."""
    items = (found.instance for found in detections if not found.instance.stroke)
    return any(abs(item.centre - place) < _SAME_PLACE * min(item.width, item.height) for item in items)


def _is_known(found: Detection, expected: Sequence[ExpectedTrack]) -> bool:
    return any(abs(item.centre - found.instance.centre) < _SAME_PLACE * item.length for item, _ in expected)
