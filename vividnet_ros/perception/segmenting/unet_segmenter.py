"""The `Segmenter` for shapes. A U-Net reads the whole frame coarsely, and its small objects again in zoom windows.

In a video, the large objects are then checked in place, and the coarse pass is reused while nothing changes but what is
being tracked.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import cv2
import numpy as np

from vividnet_ros.capsules.primitive.detection import Detection, change_threshold, without_print
from vividnet_ros.capsules.primitive.frame_pyramid import FramePyramid, ReducedFrame
from vividnet_ros.capsules.primitive.regions import MAX_REGIONS, Regions
from vividnet_ros.perception.segmenting import arm_detection, small_objects, zoom_windows
from vividnet_ros.perception.segmenting.coarse_pass import CoarsePass, coarse_pass, next_pass
from vividnet_ros.perception.segmenting.in_place import change_detection, outline_tracking
from vividnet_ros.perception.segmenting.in_place.outline_tracking import TrackedOutlines
from vividnet_ros.perception.segmenting.segmenter import ExpectedTrack, Segmentation
from vividnet_ros.perception.segmenting.unet_encoder import UNetEncoder
from vividnet_ros.scene.planar.polygons import Array

# Two centres closer than this share of an object's size belong to the same object. It is under a half, so that a
# neighbour that touches the object stays separate.
_SAME_PLACE = 0.35
# The maximum number of further frames that a coarse pass is reused for, while all that it found is checked in place. It
# is about a second. More would save little time, and delay finding a change that is too faint for the comparison.
_MAX_REUSES = 29
# The same limit while anything is in doubt, so that a misreading or a miss does not last.
_MAX_DOUBTFUL_REUSES = 4
# The most passes in a row that read only what has changed, and the greatest age of a pass that one may build on. More
# would let the errors at the crops' borders, and changes too faint to be noticed, last longer.
_MAX_PARTIAL_READINGS = 4
# The first frame of an episode that may reuse a coarse pass. Before it, the tracks' velocities have not settled.
_FIRST_REUSE = 4
# Changed pixels within this many of a small track's lengths of its path since the last frame are put down to it and its
# shadow. A wider margin would hide new objects nearby, and a narrower one would force more coarse passes.
_EXPLAINED_SIZES = 1.4


class _VideoState(NamedTuple):
    """What is carried from one frame of a camera to the next. `frame_number` counts from 0 in each episode.

    An episode's first frame may be a still, so it has no `outlines` and no `reference`.
    """

    coarse: CoarsePass
    outlines: TrackedOutlines | None
    reference: change_detection.Reference | None
    readings: Sequence[small_objects.WindowReading]
    frame_number: int


class UNetSegmenter:
    """Finds the circles, squares, triangles and blobs on the work surface."""

    def __init__(self, device: str = "cpu") -> None:
        self._encoder = UNetEncoder(device)
        # Follow a disc that rests and then jumps, so that every loop is compiled before the first real frame.
        seen = None
        for x in (*[18] * _FIRST_REUSE, 21):
            picture = cv2.circle(np.zeros((40, 40, 3), np.uint8), (x, 20), 6, (0, 0, 255), -1)
            seen = self.segment(FramePyramid(picture), (), seen)

    def segment(
        self, pyramid: FramePyramid, expected: Sequence[ExpectedTrack], earlier: Segmentation | None
    ) -> Segmentation:
        """See `Segmenter.segment`."""
        reduced = pyramid.reduced()
        if earlier:
            state = self._next_state(pyramid, reduced, expected, earlier)
        else:
            state = _VideoState(coarse_pass(self._encoder, pyramid, reduced, True), None, None, (), 0)
        coarse, outlines = state.coarse, state.outlines
        regions, large = (outlines.regions, outlines.detections) if outlines else (coarse.regions, coarse.large)

        # Read small objects in zoom windows: those that the coarse pass proposes, and those that tracks expect.
        tracked = (place for place in (track.place for track in expected) if zoom_windows.needs_window(place, regions))
        tracked = (
            place for place in tracked if not _is_at(place.centre, large) and regions.is_on_surface(place.centre)
        )
        candidates = [] if regions.truncated else [*coarse.candidates, *tracked]
        readings = small_objects.readings_of(self._encoder, pyramid, regions, candidates, state.readings)
        small = []
        for detection in small_objects.distinct(readings):
            if not _is_at(detection.instance.centre, large) and regions.is_on_surface(detection.instance.centre):
                flagged = arm_detection.flagged_if_near_arm(detection, coarse.arms)
                if not flagged.may_be_arm or _is_expected(flagged, expected):
                    small.append(flagged)
        found = without_print([*large, *small]) if small else list(large)
        if max(len(found), len(coarse.candidates)) > MAX_REGIONS:
            found, regions = found[:MAX_REGIONS], replace(regions, truncated=True)
        return Segmentation(regions, found, coarse.arms, state._replace(readings=readings))

    def _next_state(
        self, pyramid: FramePyramid, reduced: ReducedFrame, expected: Sequence[ExpectedTrack], earlier: Segmentation
    ) -> _VideoState:
        """Follows the large objects into a video's next frame, and makes a new coarse pass if that does not suffice."""
        state: _VideoState = earlier.state
        last, number, followed = state.coarse, state.frame_number + 1, None
        if state.outlines and _has_same_view(reduced, last.regions):
            regions = replace(last.regions, picture=reduced.picture)
            followed = outline_tracking.follow(pyramid, regions, state.outlines)
            if number >= _FIRST_REUSE and (reused := _reused_pass(earlier, followed, reduced, expected)):
                return state._replace(coarse=reused, outlines=followed, frame_number=number)
        in_part = (
            bool(followed)
            and number >= _FIRST_REUSE
            and max(last.age, last.logits.partial_readings) < _MAX_PARTIAL_READINGS
        )
        coarse = next_pass(self._encoder, pyramid, reduced, last, number, in_part)
        outlines, table = (
            outline_tracking.from_reading(pyramid, coarse.regions, coarse.large, followed),
            coarse.regions.table,
        )
        bare, threshold = (coarse.regions.labels == 0) & (coarse.watched > 0), change_threshold(coarse.large, table)
        reference = change_detection.reference(reduced.levelled, outlines.established_pixels(), bare, table, threshold)
        return _VideoState(coarse, outlines, reference, state.readings, number)


def _has_same_view(reduced: ReducedFrame, regions: Regions) -> bool:
    """Returns whether the frame has the size and the blind pixels of the one in which the regions were found."""
    return regions.picture.shape == reduced.picture.shape and np.array_equal(reduced.blind, regions.blind)  # type: ignore[arg-type]


def _reused_pass(
    earlier: Segmentation, followed: TrackedOutlines, reduced: ReducedFrame, expected: Sequence[ExpectedTrack]
) -> CoarsePass | None:
    """Returns the earlier coarse pass, one frame older, if only tracked objects have moved. Otherwise None."""
    state = earlier.state
    coarse: CoarsePass = state.coarse
    regions, large = coarse.regions, followed.detections
    if (followed.established != state.outlines.established).any():
        return None
    # The other tracks are small, missed or not established. After a bounce, a track is nearer to where its object was.
    rows = np.flatnonzero(followed.established)
    others = _not_among(expected, np.vstack((followed.poses[rows], state.outlines.poses[rows])))
    moving = [track.place for track in others if track.moving]
    if not all(zoom_windows.needs_window(item, regions) and not _is_at(item.centre, large) for item in moving):
        return None
    in_doubt = others or len(earlier.detections) > len(rows) or coarse.arms or coarse.unconfirmed or regions.truncated
    if coarse.age >= (_MAX_DOUBTFUL_REUSES if in_doubt or coarse.logits.partial_readings else _MAX_REUSES):
        return None
    # Stop watching the pixels along each moving track's path, and then compare the rest with the earlier picture.
    watched = coarse.watched.copy()
    for item in moving:
        before = min(
            (found.instance.centre for found in earlier.detections),
            key=lambda centre: abs(centre - item.centre),
            default=item.centre,
        )
        ends = [
            (round(end.real / regions.pixel.real), round(end.imag / regions.pixel.imag))
            for end in (before, item.centre)
        ]
        cv2.line(watched, *ends, 0, round(2 * _EXPLAINED_SIZES * item.length / regions.pixel.real))
    if change_detection.has_changed(state.reference, reduced.levelled, followed.established_pixels(), watched):
        return None
    if not moving:
        return replace(coarse, age=coarse.age + 1)
    # Drop the candidates on those paths. They have moved, and their tracks now say where to look.
    stayed = regions.label_at(np.array([target.centre for target in coarse.candidates], complex), watched) > 0
    return replace(coarse, candidates=list(compress(coarse.candidates, stayed)), watched=watched, age=coarse.age + 1)


def _not_among(expected: Sequence[ExpectedTrack], poses: Array) -> list[ExpectedTrack]:
    """Returns the tracks that are not within half their thickness of any of these poses."""
    centres = poses[:, 0] + 1j * poses[:, 1]
    places = np.array([track.place.centre for track in expected], complex)
    near = np.abs(centres[:, None] - places) < [track.place.thickness / 2 for track in expected]
    return list(compress(expected, ~near.any(axis=0)))


def _is_at(place: complex, detections: Sequence[Detection]) -> bool:
    """Returns whether a detection is centred near `place`. Rims do not count, since an object may lie inside one."""
    items = (found.instance for found in detections if not found.instance.stroke)
    return any(abs(item.centre - place) < _SAME_PLACE * min(item.width, item.height) for item in items)


def _is_expected(found: Detection, expected: Sequence[ExpectedTrack]) -> bool:
    """Returns whether a track is expected where the detection is."""
    return any(abs(item.centre - found.instance.centre) < _SAME_PLACE * item.length for item, _ in expected)
