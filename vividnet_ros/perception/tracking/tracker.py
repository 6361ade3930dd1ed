"""Matches each frame's detections to tracks (4.15 to 4.19), and coasts or ends the tracks that were not seen."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import linear_sum_assignment

from vividnet_ros.capsules.primitive.detection import Detection
from vividnet_ros.capsules.semantic.exposure import exposure_change, table_brightness
from vividnet_ros.perception.segmenting.segmenter import ExpectedTrack
from vividnet_ros.perception.tracking.collision_prediction import after_collisions
from vividnet_ros.perception.tracking.motion_noise import MotionNoise
from vividnet_ros.perception.tracking.split_merge import match_segmentation
from vividnet_ros.perception.tracking.track import Track
from vividnet_ros.scene.fixtures import belt_velocity, lies_on
from vividnet_ros.scene.model import NANOSECONDS, NEAR_ARM, Ending, Instance, Pose
from vividnet_ros.scene.planar import geometry, polygons
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.planar.visible_area import VisibleArea

# A track ends after it has been missed in plain view for this many seconds. That bridges a few failed detections,
# without leaving a ghost for long where an object was taken away.
MAX_MISS_S = 0.25
# An occluded track ends after this many seconds. A longer time keeps identities through longer occlusions, but also
# keeps objects that were removed under the cover.
MAX_HIDDEN_S = 30.0
# The maximum number of unseen tracks, which bounds the work per frame. Those unseen for longest end first.
MAX_COASTED = 100
# How far an object of unknown velocity, new or just struck, may move in a frame, as a share of the view's diagonal. A
# larger value follows faster objects, but confuses more lookalikes.
_MAX_STEP = 0.1
# A hidden object slower than this many of its sizes a second counts as still, which spares a physics prediction.
_MIN_HIDDEN_SPEED = 0.1
# The gate: a detection further than this many standard deviations from a track's predicted position does not match. It
# is wide, since bounces and pushes make large errors more common than in a normal distribution.
_GATE_SIGMAS = 5.0
# The maximum cost of differences in size, colour and symbol for a match. In plain view, twice the size reaches it, and
# so does a colour distance of 0.5, but another symbol alone does not.
_MAX_APPEARANCE_COST = 4.0
# The cost of a forbidden pair. It is finite so that an assignment always exists, and above the cost of allowed pairs.
_NO_MATCH = 30.0
# A track seen this recently (a few frames) may have been struck, and so may match outside the gate. A longer time would
# let a lost track take over an unrelated object.
_STRUCK_WITHIN_NS = NANOSECONDS // 8
# The maximum appearance cost for such a match. It is stricter than usual, since position gives little evidence.
_MAX_STRUCK_APPEARANCE_COST = 3.0
# The base cost of such a match. It is nearly `_NO_MATCH`, so that ordinary matches are preferred.
_STRUCK_COST = 24.0
# The standard deviation of a position after a predicted collision, as a share of how far the change in velocity carries
# in a frame. Real collisions are not quite those of elastic discs.
_COLLISION_SIGMA = 0.3
# A match through a collision counts as at least this many standard deviations off, so that going straight on wins where
# both fit.
_COLLISION_PENALTY = 0.7
# Collisions are predicted only if some track moves by this share of the smallest size in a frame. Slower tracks cannot
# swap, so the work is saved.
_MIN_COLLISION_STEP = 0.15
# Motion blur may mix up to this share of the table's colour into an object's. Near 1, any fast track would match any
# faint detection.
_MAX_BLUR = 0.5
# Relative changes of exposure under this share are too small to affect a match, so no time is spent on them.
_SAME_EXPOSURE = 0.03
# A new track counts as covering a lost one only if it is this many times as large. One of similar size is more likely
# the same object, misread.
_CLEARLY_LARGER = 1.6
# It must also differ by this distance in RGB (0 to 1). Otherwise the lost track was probably a piece of it.
_SAME_MATERIAL = 0.25
# Two objects move together if their velocities differ by less than this share, which allows for measurement noise.
_SAME_VELOCITY = 0.15
# Tracks that begin in this many first frames of an episode are listed at once, so that the scene does not start empty
# and has velocities in its second frame.
_FIRST_FRAMES = 2
# A hand may push what is within this share of the view's diagonal, since its outline often lacks the fingers.
_ARM_REACH = 0.03
# A track counts as covered if its centre is within this share of its size of a mask, or of another primitive. It is
# then too far hidden to be detected. A mask gets the wider margin, since its outline is rougher.
_MASK_MARGIN, _COVER_MARGIN = 0.3, 0.1
# A primitive can hide a track only if it has at least this share of the track's size. A smaller one would leave enough
# of the outline to detect.
_MIN_COVER_SIZE = 0.8


class Tracker:
    """A multi-object tracker for the primitives of one episode. `numbers` gives out new track numbers."""

    def __init__(self, numbers: Callable[[], int]) -> None:
        self._numbers, self._visible_area = numbers, VisibleArea(())
        self._tracks: list[Track] = []
        self._stamp_ns = self._frames = 0
        self._motion_noise = MotionNoise()

    def moving_hidden_tracks(self) -> dict[int, float]:
        """Returns the tracks that move while hidden, each with the seconds by which its velocity is out of date."""
        return {track.number: track.lag for track in self._tracks if track.moving_hidden}

    def expected(self, camera: Pose, elapsed: float) -> list[ExpectedTrack]:
        """Returns where the primitives that were in plain view should be after `elapsed` seconds."""
        return [track.expected(camera, elapsed) for track in self._tracks if track.in_plain_view]

    def apply_predictions(self, states: Mapping[int, Sequence[float]], camera: Pose, elapsed: float) -> None:
        """Applies the states (see `STATE`) that physics predicts for some tracks, in this camera's coordinates."""
        for track in self._tracks:
            if track.number in states:
                track.set_predicted_state(states[track.number], camera, elapsed)

    def move_with_belt(self, belt: Instance, camera: Pose) -> None:
        """Gives the belt's velocity to each track on it, unless the track's own was just measured in full view."""
        for track in self._tracks:
            measured = track.has_velocity and track.item.visible == 1 and track.item.last_seen_ns == self._stamp_ns
            if not measured and lies_on(belt, (track.centre - camera.origin) / camera.heading):
                track.velocity, track.spin, track.lag = belt_velocity(belt) * camera.heading, 0.0, 0.0

    def update(
        self, detections: Sequence[Detection], stamp_ns: int, camera: Pose, visible_area: VisibleArea, table: Array
    ) -> tuple[list[Instance], list[tuple[int, Ending]]]:
        """Processes a frame. Returns the measured and coasted primitives, and the tracks that end here.

        `table` is the table's red, green and blue, from 0 to 1.
        """
        self._frames += 1
        self._motion_noise.update()
        elapsed, self._visible_area = (stamp_ns - self._stamp_ns) / NANOSECONDS, visible_area
        just_seen = [track for track in self._tracks if track.item.last_seen_ns == self._stamp_ns]
        detections, spurious = match_segmentation(detections, just_seen, camera, elapsed)
        self._tracks, self._stamp_ns = [track for track in self._tracks if track not in spurious], stamp_ns
        matches = self._assign(detections, camera, elapsed, table)
        missed = [track for track in self._tracks if track not in matches.values()]
        known = {track for track in self._tracks if track.listed}
        self._tracks = [
            matches.get(index)
            or Track(self._numbers(), found, stamp_ns, camera, self._motion_noise, listed=self._frames <= _FIRST_FRAMES)
            for index, found in enumerate(detections)
        ]
        for index, track in matches.items():
            track.update(detections[index], stamp_ns, camera, elapsed)
        for track in self._tracks if self._frames > _FIRST_FRAMES else ():
            # Two corners may turn out to be one object, which would then have been counted three times.
            track.listed = track.listed and (track in known or not track.is_passing_the_edge(visible_area))
        seen = list(self._tracks)
        listed = _marked_near_arms([track.item for track in self._tracks if track.listed], visible_area)
        coasted: list[Instance] = []
        ended = [(track.number, Ending.GONE) for track in spurious if track.listed]
        missed = [track for track in missed if track.listed]
        for track in sorted(missed, key=lambda track: -track.item.last_seen_ns):
            outcome = self._coast_or_end(track, seen, camera, elapsed) if len(coasted) < MAX_COASTED else Ending.HIDDEN
            if isinstance(outcome, Ending):
                ended.append((track.number, outcome))
            else:
                self._tracks.append(track)
                coasted.append(outcome)
        return listed + coasted, ended

    def _assign(self, detections: Sequence[Detection], camera: Pose, elapsed: float, table: Array) -> dict[int, Track]:
        """Returns the track of each detection that has one, by Hungarian assignment on position and appearance."""
        tracks, seen = self._tracks, [detection.instance for detection in detections]
        if not tracks or not seen:
            return {}
        # Objects that were checked in place come in their tracks' order, and mostly where those expect them.
        if len(tracks) == len(seen) and all(
            track.is_continued_by(item, camera, elapsed) for track, item in zip(tracks, seen, strict=True)
        ):
            return dict(enumerate(tracks))
        centres = (np.array([track.centre for track in tracks]) - camera.origin) / camera.heading
        velocities = np.array([track.velocity for track in tracks]) / camera.heading
        sizes = np.array([track.item.size for track in tracks])
        sigma = np.array([track.position_sigma_at(self._stamp_ns) for track in tracks])
        diagonal = _diagonal(self._visible_area)
        sigma += [0 if track.has_velocity else _MAX_STEP * diagonal / _GATE_SIGMAS for track in tracks]
        # What is partly hidden may have been misread, in its size, its symbol and its centre.
        visibility = np.outer([t.item.visible**2 for t in tracks], [d.clear**2 for d in detections])
        sigma = sigma[:, None] + 0.15 * sizes[:, None] * (1 - visibility)
        apart = np.abs((centres + velocities * elapsed)[:, None] - [item.centre for item in seen])
        distance = apart / sigma
        # After a slower collision, each track is still nearest to its own object.
        fast = np.abs(velocities).max() * elapsed > _MIN_COLLISION_STEP * sizes.min()
        if fast and len(solid := np.flatnonzero([track.may_collide(self._stamp_ns, elapsed) for track in tracks])) > 1:
            places, speed_changes = after_collisions(centres[solid], velocities[solid], sizes[solid], elapsed)
            errors = np.abs(places[:, None] - [item.centre for item in seen])
            after_collision = np.hypot(
                errors / np.maximum(sigma[solid], _COLLISION_SIGMA * elapsed * speed_changes[:, None]),
                _COLLISION_PENALTY,
            )
            distance[solid] = np.where(
                speed_changes[:, None] > 0, np.minimum(distance[solid], after_collision), distance[solid]
            )
        blur = np.minimum((apart + np.abs(velocities)[:, None] * elapsed) / sizes[:, None], _MAX_BLUR)
        growth = np.log([item.size for item in seen] / sizes[:, None])
        other_symbol = np.not_equal.outer([t.item.symbol_id for t in tracks], [item.symbol_id for item in seen])
        appearance = (
            np.abs(growth) * np.where(growth < 0, 2 + 4 * visibility, 4 + 2 * visibility)
            + 8 * _colour_gaps([track.item for track in tracks], seen, table, blur)
            + other_symbol * visibility
        )
        # A heavy-tailed negative log-likelihood. The second term keeps uncertain tracks from taking every detection.
        cost = 2 * np.log1p(distance**2 / 2) + 2 * np.log(sigma / sizes[:, None]) + appearance
        cost[(distance > _GATE_SIGMAS) | (appearance > _MAX_APPEARANCE_COST)] = _NO_MATCH
        # A struck object lands far from its predicted position. Such a match is a last resort for both sides.
        recent = np.array([t.confirmed and self._stamp_ns - t.item.last_seen_ns < _STRUCK_WITHIN_NS for t in tracks])
        struck = (
            (cost == _NO_MATCH)
            & recent[:, None]
            & (apart < _MAX_STEP * diagonal)
            & (appearance < _MAX_STRUCK_APPEARANCE_COST)
        )
        cost[struck] = (_STRUCK_COST + appearance + 2 * apart / (_MAX_STEP * diagonal))[struck]
        return {int(j): tracks[i] for i, j in zip(*linear_sum_assignment(cost), strict=True) if cost[i, j] < _NO_MATCH}

    def _coast_or_end(self, track: Track, seen: Sequence[Track], camera: Pose, elapsed: float) -> Instance | Ending:
        """Returns the coasted instance of a track that was not seen, or the reason why the track ends."""
        ahead, track.moving_hidden = track.placed(track.item, camera, elapsed), False
        if self._visible_area.beyond_view(np.array([ahead.centre]))[0] > -0.25 * min(ahead.width, ahead.height):
            return Ending.OUT_OF_VIEW
        if not track.confirmed:
            return Ending.GONE
        if (self._stamp_ns - track.item.last_seen_ns) / NANOSECONDS > MAX_HIDDEN_S:
            return Ending.HIDDEN
        measured = [other.item for other in seen if not _is_misreading(other, track)]
        track.hidden = self._covered(ahead, measured)
        if track.hidden:
            track.moving_hidden = abs(track.velocity) > _MIN_HIDDEN_SPEED * ahead.size
            return track.coast(camera, elapsed, self._stamp_ns)
        # It should have come out by now and has not, so it stopped or bounced beneath the cover.
        if self._covered(track.placed(track.item, camera), measured):
            return track.coast(camera, 0, self._stamp_ns)
        track.exposed_s += elapsed
        return Ending.GONE if track.exposed_s > MAX_MISS_S else track.coast(camera, elapsed, self._stamp_ns)

    def _covered(self, item: Instance, others: Sequence[Instance]) -> bool:
        """Returns whether `item` lies under a mask, behind a tall object, or under a primitive that can hide it."""
        centre = np.array([item.centre])
        covers = VisibleArea((), [*self._visible_area.masked, *self._visible_area.silhouettes])
        return covers.under_mask(centre)[0] > -_MASK_MARGIN * item.size or any(
            other.size > _MIN_COVER_SIZE * item.size
            and abs(other.centre - item.centre) < max(other.width, other.height)
            and geometry.surface_distance(other, centre)[0] < _COVER_MARGIN * item.size
            for other in others
        )


def _is_misreading(cover: Track, lost: Track) -> bool:
    """Returns whether the apparent cover of a lost track is really that object, or what it was a piece of."""
    # A cover must move relative to what it hides. One with the same velocity is part of the same object.
    if not lost.hidden and abs(cover.velocity - lost.velocity) < _SAME_VELOCITY * abs(lost.velocity):
        return True
    is_new = cover.born_ns > lost.item.last_seen_ns - _STRUCK_WITHIN_NS
    if is_new and cover.item.size < _CLEARLY_LARGER * lost.item.size:
        return True
    return (is_new or not lost.seen_whole) and math.dist(cover.item.colour, lost.item.colour) < _SAME_MATERIAL


def _marked_near_arms(items: list[Instance], visible_area: VisibleArea) -> list[Instance]:
    """Returns the items, with `NEAR_ARM` set on those that a hand, a cue or the robot is close enough to push."""
    if not (items and visible_area.masked):
        return items
    gaps = -visible_area.under_mask(np.array([polygons.resample(geometry.outline(item), 12) for item in items])).max(
        axis=1
    )
    return [
        replace(item, attributes={**item.attributes, NEAR_ARM: 1.0}) if near else item
        for item, near in zip(items, gaps < _ARM_REACH * _diagonal(visible_area), strict=True)
    ]


def _diagonal(visible_area: VisibleArea) -> float:
    return float(np.abs(np.subtract.outer(visible_area.view, visible_area.view)).max())


def _colour_gaps(known: Sequence[Instance], seen: Sequence[Instance], table: Array, blur: Array) -> Array:
    """Returns the (known, seen) colour distances that remain after allowing for exposure and for motion blur.

    `blur` is the maximum share of the table's colour that may be mixed in, for each pair.
    """
    gains = exposure_change(table_brightness(known)[:, None], table_brightness(seen))
    before, now = np.array([item.colour for item in known])[:, None], np.array([item.colour for item in seen])
    gaps = []
    for expected in (
        (before, np.minimum(before * gains[..., None], 1))
        if np.ptp(np.append(gains, 1)) > _SAME_EXPOSURE
        else (before,)
    ):
        towards = table - expected
        mixed = ((now - expected) * towards).sum(axis=2) / ((towards**2).sum(axis=2) + 1e-9)
        gaps.append(np.linalg.norm(now - expected - np.clip(mixed, 0, blur)[..., None] * towards, axis=2))
    return np.min(gaps, axis=0)
