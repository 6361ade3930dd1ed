"""Which primitive is which from frame to frame (4.15 to 4.19), and what became of those not seen."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from vividnet_ros.capsules.primitives import Detection
from vividnet_ros.perception.seams import steadied
from vividnet_ros.perception.track import Track
from vividnet_ros.scene import geometry
from vividnet_ros.scene.fixtures import belt_velocity, lies_on
from vividnet_ros.scene.model import NANOSECONDS, Ending, Instance, Pose
from vividnet_ros.scene.sight import Sight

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


class Tracker:
    """The tracks of one episode."""

    def __init__(self, numbers: Callable[[], int]) -> None:
        self._numbers, self._sight = numbers, Sight(())
        self._tracks: list[Track] = []
        self._stamp_ns = 0

    def hidden(self) -> dict[int, float]:
        """The tracks that are moving under a cover, each with the seconds by which its velocity is out of date."""
        return {track.number: track.lag for track in self._tracks if track.under_way}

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
        self, detections: Sequence[Detection], stamp_ns: int, camera: Pose, sight: Sight
    ) -> tuple[list[Instance], list[tuple[int, Ending]]]:
        """The measured and coasted primitives, and the tracks that end here."""
        elapsed, self._sight = (stamp_ns - self._stamp_ns) / NANOSECONDS, sight
        just_seen = [track for track in self._tracks if track.item.last_seen_ns == self._stamp_ns]
        detections, flukes = steadied(detections, just_seen, camera, elapsed)
        self._tracks, self._stamp_ns = [track for track in self._tracks if track not in flukes], stamp_ns
        matches = self._assign(detections, camera, elapsed)
        missed = [track for track in self._tracks if track not in matches.values()]
        self._tracks = [matches.get(i) or Track(self._numbers(), d, stamp_ns, camera) for i, d in enumerate(detections)]
        measured = [
            track.see(detections[index], stamp_ns, camera, elapsed) if index in matches else track.item
            for index, track in enumerate(self._tracks)
        ]
        coasted: list[Instance] = []
        ended = [(track.number, Ending.GONE) for track in flukes]
        for track in sorted(missed, key=lambda track: -track.item.last_seen_ns):
            fate = self._fate(track, measured, camera, elapsed) if len(coasted) < MOST_COASTED else Ending.HIDDEN
            if isinstance(fate, Ending):
                ended.append((track.number, fate))
            else:
                self._tracks.append(track)
                coasted.append(fate)
        return measured + coasted, ended

    def _assign(self, detections: Sequence[Detection], camera: Pose, elapsed: float) -> dict[int, Track]:
        """The track of each detection that has one, at the least total cost."""
        tracks, seen = self._tracks, [detection.instance for detection in detections]
        if not tracks or not seen:
            return {}
        expected = (np.array([t.centre + t.velocity * elapsed for t in tracks]) - camera.origin) / camera.heading
        sizes = np.array([track.item.size for track in tracks])
        sigma = np.array([track.doubt(self._stamp_ns) for track in tracks])
        diagonal = np.abs(np.subtract.outer(self._sight.view, self._sight.view)).max()
        sigma += [0 if track.moving_known else _FIRST_STEP * diagonal / _GATE_SIGMAS for track in tracks]
        # What is partly hidden may have been misread, in its size, its symbol and its centre.
        sure = np.outer([t.item.visible**2 for t in tracks], [d.free.mean() ** 2 for d in detections])
        sigma = sigma[:, None] + 0.15 * sizes[:, None] * (1 - sure)
        distance = np.abs(expected[:, None] - [item.centre for item in seen]) / sigma
        growth = np.log([item.size for item in seen] / sizes[:, None])
        colours = np.array([t.item.colour for t in tracks])[:, None] - [item.colour for item in seen]
        renamed = np.not_equal.outer([t.item.symbol_id for t in tracks], [item.symbol_id for item in seen])
        unlike = (
            np.abs(growth) * np.where(growth < 0, 2 + 4 * sure, 4 + 2 * sure)
            + 8 * np.linalg.norm(colours, axis=2)
            + renamed * sure
        )
        cost = 2 * np.log1p(distance**2 / 2) + 2 * np.log(sigma / sizes[:, None]) + unlike
        cost[(distance > _GATE_SIGMAS) | (unlike > _MOST_UNLIKE)] = _NO_MATCH
        return {int(j): tracks[i] for i, j in zip(*linear_sum_assignment(cost), strict=True) if cost[i, j] < _NO_MATCH}

    def _fate(self, track: Track, measured: Sequence[Instance], camera: Pose, elapsed: float) -> Instance | Ending:
        ahead, track.under_way = track.placed(track.item, camera, elapsed), False
        if self._sight.beyond_view(np.array([ahead.centre]))[0] > -0.25 * min(ahead.width, ahead.height):
            return Ending.OUT_OF_VIEW
        if not track.confirmed:
            return Ending.GONE
        if (self._stamp_ns - track.item.last_seen_ns) / NANOSECONDS > LONGEST_HIDDEN_S:
            return Ending.HIDDEN
        if self._covered(ahead, measured):
            track.under_way = abs(track.velocity) > _CREEPING * ahead.size
            return track.coast(camera, elapsed, self._stamp_ns)
        # It should have come out by now and has not, so it stopped or bounced beneath the cover.
        if self._covered(track.placed(track.item, camera), measured):
            return track.coast(camera, 0, self._stamp_ns)
        track.exposed_s += elapsed
        return Ending.GONE if track.exposed_s > LONGEST_MISS_S else track.coast(camera, elapsed, self._stamp_ns)

    def _covered(self, item: Instance, others: Sequence[Instance]) -> bool:
        centre = np.array([item.centre])
        return self._sight.under_mask(centre)[0] > -0.3 * item.size or any(
            other.size > 0.8 * item.size
            and abs(other.centre - item.centre) < max(other.width, other.height)
            and geometry.surface_distance(other, centre)[0] < 0.1 * item.size
            for other in others
        )
