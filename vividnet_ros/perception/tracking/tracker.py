"""Which primitive is which from frame to frame (4.15 to 4.19), and what became of those not seen."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import linear_sum_assignment

from vividnet_ros.capsules.primitive.detection import Detection
from vividnet_ros.capsules.semantic.exposure import exposure_change, table_brightness
from vividnet_ros.perception.segmenting.frame_parser import ExpectedTrack
from vividnet_ros.perception.tracking.collision_prediction import after_collisions
from vividnet_ros.perception.tracking.motion_noise import MotionNoise
from vividnet_ros.perception.tracking.split_merge import steadied
from vividnet_ros.perception.tracking.track import Track
from vividnet_ros.scene.fixtures import belt_velocity, lies_on
from vividnet_ros.scene.model import NANOSECONDS, NEAR_ARM, Ending, Instance, Pose
from vividnet_ros.scene.planar import geometry, polygons
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.planar.visible_area import VisibleArea

# A track outlives this long a failure to see it in plain view, and this long a spell under a cover.
LONGEST_MISS_S, LONGEST_HIDDEN_S = 0.25, 30.0
MOST_COASTED = 100
# Seen once, a thing may be moving at any speed up to this share of the picture's diagonal a frame.
_FIRST_STEP = 0.1
# Under this many sizes a second, a hidden thing is taken to lie still.
_CREEPING = 0.1
_GATE_SIGMAS = 5.0
_MOST_UNLIKE = 4.0
_NO_MATCH = 30.0
# A track that was seen this lately may have been struck, if what is found is this like it. The cost is nearly that of
# no match.
_STRUCK_WITHIN_NS, _STRUCK_UNLIKE, _STRUCK_COST = NANOSECONDS // 8, 3.0, 24.0
# After an impact, a place is in doubt by this share of what the impact changed, and counts as so many deviations off.
_CLACK_DOUBT, _CLACK_COST = 0.3, 0.7
# Impacts are allowed for once something moves by this share of the smallest size in a frame.
_CLACK_STEP = 0.15
# Motion blur mixes up to this share of the table's colour into a thing's.
_MOST_BLUR = 0.5
# A smaller change of exposure than this share is not worth allowing for.
_SAME_EXPOSURE = 0.03
# A new track hides an old one only if it is this many times as large, and differs by this much in colour.
_CLEARLY_LARGER, _SAME_MATERIAL = 1.6, 0.25
# Two things move together if their velocities differ by less than this share.
_ALONG_WITH = 0.15
# What is there when an episode begins is listed at once, and has a velocity in its second frame.
_FIRST_FRAMES = 2
# A hand may push what is within this share of the picture's diagonal, since its outline often lacks the fingers.
_ARM_REACH = 0.03


class Tracker:
    """The tracks of one episode."""

    def __init__(self, numbers: Callable[[], int]) -> None:
        self._numbers, self._visible_area = numbers, VisibleArea(())
        self._tracks: list[Track] = []
        self._stamp_ns = self._frames = 0
        self._motion = MotionNoise()

    def hidden(self) -> dict[int, float]:
        """The tracks that are moving under a cover, each with the seconds by which its velocity is out of date."""
        return {track.number: track.lag for track in self._tracks if track.under_way}

    def expected(self, camera: Pose, elapsed: float) -> list[ExpectedTrack]:
        """The primitives that were in plain view, where they should be after `elapsed` seconds."""
        return [track.expected(camera, elapsed) for track in self._tracks if track.in_plain_view]

    def expect(self, states: Mapping[int, Sequence[float]], camera: Pose, elapsed: float) -> None:
        """Takes in the STATE that some tracks are foreseen to have by the next frame, as that camera would see it."""
        for track in self._tracks:
            if track.number in states:
                track.aim(states[track.number], camera, elapsed)

    def carry(self, belt: Instance, camera: Pose) -> None:
        """Whatever lies on the belt moves with it, unless it was plainly seen to do otherwise."""
        for track in self._tracks:
            plain = track.moving_known and track.item.visible == 1 and track.item.last_seen_ns == self._stamp_ns
            if not plain and lies_on(belt, (track.centre - camera.origin) / camera.heading):
                track.velocity, track.spin, track.lag = belt_velocity(belt) * camera.heading, 0.0, 0.0

    def update(
        self, detections: Sequence[Detection], stamp_ns: int, camera: Pose, visible_area: VisibleArea, table: Array
    ) -> tuple[list[Instance], list[tuple[int, Ending]]]:
        """The measured and coasted primitives, and the tracks that end here. `table` is its red, green and blue."""
        self._frames += 1
        self._motion.update()
        elapsed, self._visible_area = (stamp_ns - self._stamp_ns) / NANOSECONDS, visible_area
        just_seen = [track for track in self._tracks if track.item.last_seen_ns == self._stamp_ns]
        detections, flukes = steadied(detections, just_seen, camera, elapsed)
        self._tracks, self._stamp_ns = [track for track in self._tracks if track not in flukes], stamp_ns
        matches = self._assign(detections, camera, elapsed, table)
        missed = [track for track in self._tracks if track not in matches.values()]
        self._tracks = [
            matches.get(index)
            or Track(self._numbers(), found, stamp_ns, camera, self._motion, listed=self._frames <= _FIRST_FRAMES)
            for index, found in enumerate(detections)
        ]
        for index, track in matches.items():
            track.see(detections[index], stamp_ns, camera, elapsed)
        seen = list(self._tracks)
        listed = _marked_near_arms([track.item for track in self._tracks if track.listed], visible_area)
        coasted: list[Instance] = []
        ended = [(track.number, Ending.GONE) for track in flukes if track.listed]
        missed = [track for track in missed if track.listed]
        for track in sorted(missed, key=lambda track: -track.item.last_seen_ns):
            action = self._action(track, seen, camera, elapsed) if len(coasted) < MOST_COASTED else Ending.HIDDEN
            if isinstance(action, Ending):
                ended.append((track.number, action))
            else:
                self._tracks.append(track)
                coasted.append(action)
        return listed + coasted, ended

    def _assign(self, detections: Sequence[Detection], camera: Pose, elapsed: float, table: Array) -> dict[int, Track]:
        """The track of each detection that has one, at the least total cost."""
        tracks, seen = self._tracks, [detection.instance for detection in detections]
        if not tracks or not seen:
            return {}
        centres = (np.array([track.centre for track in tracks]) - camera.origin) / camera.heading
        velocities = np.array([track.velocity for track in tracks]) / camera.heading
        sizes = np.array([track.item.size for track in tracks])
        sigma = np.array([track.doubt(self._stamp_ns) for track in tracks])
        diagonal = _diagonal(self._visible_area)
        sigma += [0 if track.moving_known else _FIRST_STEP * diagonal / _GATE_SIGMAS for track in tracks]
        # What is partly hidden may have been misread, in its size, its symbol and its centre.
        sure = np.outer([t.item.visible**2 for t in tracks], [d.clear**2 for d in detections])
        sigma = sigma[:, None] + 0.15 * sizes[:, None] * (1 - sure)
        apart = np.abs((centres + velocities * elapsed)[:, None] - [item.centre for item in seen])
        distance = apart / sigma
        # A slower impact leaves each track nearest to its own thing anyway.
        fast = np.abs(velocities).max() * elapsed > _CLACK_STEP * sizes.min()
        if fast and len(solid := np.flatnonzero([track.may_clack(self._stamp_ns, elapsed) for track in tracks])) > 1:
            places, kicks = after_collisions(centres[solid], velocities[solid], sizes[solid], elapsed)
            missed = np.abs(places[:, None] - [item.centre for item in seen])
            clacked = np.hypot(missed / np.maximum(sigma[solid], _CLACK_DOUBT * elapsed * kicks[:, None]), _CLACK_COST)
            distance[solid] = np.where(kicks[:, None] > 0, np.minimum(distance[solid], clacked), distance[solid])
        blur = np.minimum((apart + np.abs(velocities)[:, None] * elapsed) / sizes[:, None], _MOST_BLUR)
        growth = np.log([item.size for item in seen] / sizes[:, None])
        renamed = np.not_equal.outer([t.item.symbol_id for t in tracks], [item.symbol_id for item in seen])
        unlike = (
            np.abs(growth) * np.where(growth < 0, 2 + 4 * sure, 4 + 2 * sure)
            + 8 * _colour_gaps([track.item for track in tracks], seen, table, blur)
            + renamed * sure
        )
        cost = 2 * np.log1p(distance**2 / 2) + 2 * np.log(sigma / sizes[:, None]) + unlike
        cost[(distance > _GATE_SIGMAS) | (unlike > _MOST_UNLIKE)] = _NO_MATCH
        # A blow sends a thing far from where it was expected. That is believed only if nothing else explains either.
        lately = np.array([t.confirmed and self._stamp_ns - t.item.last_seen_ns < _STRUCK_WITHIN_NS for t in tracks])
        struck = (cost == _NO_MATCH) & lately[:, None] & (apart < _FIRST_STEP * diagonal) & (unlike < _STRUCK_UNLIKE)
        cost[struck] = (_STRUCK_COST + unlike + 2 * apart / (_FIRST_STEP * diagonal))[struck]
        return {int(j): tracks[i] for i, j in zip(*linear_sum_assignment(cost), strict=True) if cost[i, j] < _NO_MATCH}

    def _action(self, track: Track, seen: Sequence[Track], camera: Pose, elapsed: float) -> Instance | Ending:
        ahead, track.under_way = track.placed(track.item, camera, elapsed), False
        if self._visible_area.beyond_view(np.array([ahead.centre]))[0] > -0.25 * min(ahead.width, ahead.height):
            return Ending.OUT_OF_VIEW
        if not track.confirmed:
            return Ending.GONE
        if (self._stamp_ns - track.item.last_seen_ns) / NANOSECONDS > LONGEST_HIDDEN_S:
            return Ending.HIDDEN
        measured = [other.item for other in seen if not _is_misreading(other, track)]
        track.hidden = self._covered(ahead, measured)
        if track.hidden:
            track.under_way = abs(track.velocity) > _CREEPING * ahead.size
            return track.coast(camera, elapsed, self._stamp_ns)
        # It should have come out by now and has not, so it stopped or bounced beneath the cover.
        if self._covered(track.placed(track.item, camera), measured):
            return track.coast(camera, 0, self._stamp_ns)
        track.exposed_s += elapsed
        return Ending.GONE if track.exposed_s > LONGEST_MISS_S else track.coast(camera, elapsed, self._stamp_ns)

    def _covered(self, item: Instance, others: Sequence[Instance]) -> bool:
        centre = np.array([item.centre])
        return self._visible_area.under_mask(centre)[0] > -0.3 * item.size or any(
            other.size > 0.8 * item.size
            and abs(other.centre - item.centre) < max(other.width, other.height)
            and geometry.surface_distance(other, centre)[0] < 0.1 * item.size
            for other in others
        )


def _is_misreading(cover: Track, lost: Track) -> bool:
    """Whether what seems to lie over a lost track is rather that thing itself, or what it was a piece of."""
    # What moves along with it, as a flange does with its bolt, cannot have come over it.
    if not lost.hidden and abs(cover.velocity - lost.velocity) < _ALONG_WITH * abs(lost.velocity):
        return True
    sprang_up = cover.born_ns > lost.item.last_seen_ns - _STRUCK_WITHIN_NS
    if sprang_up and cover.item.size < _CLEARLY_LARGER * lost.item.size:
        return True
    return (sprang_up or not lost.stood_alone) and math.dist(cover.item.colour, lost.item.colour) < _SAME_MATERIAL


def _marked_near_arms(items: list[Instance], visible_area: VisibleArea) -> list[Instance]:
    """With an attribute on those that a hand, a cue or the robot's own body is close enough to push."""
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
    """(known, seen) differences of colour that neither the exposure nor that share of motion blur explains."""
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
