"""Matches each frame's segments to the tracks of solids, and coasts or ends the tracks that were not seen."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import linear_sum_assignment

from vividnet_ros.capsules.solids.agreement import surface_samples
from vividnet_ros.capsules.solids.depth_image import DepthImage
from vividnet_ros.capsules.solids.hollows import WALL
from vividnet_ros.capsules.solids.segment import Segment
from vividnet_ros.capsules.solids.solid_selection import SolidReading, read_solid
from vividnet_ros.capsules.solids.support import layers_of, supported
from vividnet_ros.perception.segmenting.geometry.arms import touches
from vividnet_ros.perception.segmenting.geometry.depth_segmenter import DepthSegmentation, ExpectedSolid
from vividnet_ros.perception.tracking.solid_track import SolidTrack
from vividnet_ros.perception.tracking.tracker import MAX_COASTED, MAX_HIDDEN_S, MAX_MISS_S
from vividnet_ros.scene.model import COLOURS, NANOSECONDS, NEAR_ARM, Ending, Instance, Sighting
from vividnet_ros.scene.solid import HULL, Solid
from vividnet_ros.scene.spatial.footprint import with_solid
from vividnet_ros.scene.spatial.shapes import signed_distance

# A track that begins after an episode's first frame is listed once it has been seen this often in a row.
_CONFIRMING_HITS = 3
# The gate: a segment matches a track if its points are on average within this share of the solid's middle side, plus
# the distance that a speed of this many metres a second covers since it was seen, up to this many metres.
_GATE_SHARE, _MAX_SURPRISE_SPEED, _MAX_SURPRISE = 0.25, 1.5, 0.15
# A colour distance of this much, with channels from 0 to 1, costs as much as the whole gate.
_COLOUR_GATE = 0.45
# So does a segment that is wider than the solid by this share.
_GROWTH_GATE = 1.0
# A track that was not found is in plain view if the camera saw up to or past this share of its surface.
_EXPOSED_SHARE = 0.25
# That allows for this many metres, plus the noise.
_SURFACE_SLACK = 0.003
# The cost of a pair outside the gate.
_NO_MATCH = 10.0


class SolidTracker:
    """A multi-object tracker for the solids of one episode. `numbers` gives out new track numbers."""

    def __init__(self, numbers: Callable[[], int]) -> None:
        self._numbers, self._tracks = numbers, list[SolidTrack]()
        self._stamp_ns: int | None = None

    def expected(self, stamp_ns: int) -> list[ExpectedSolid]:
        """Returns where the listed solids should be at this stamp."""
        return [
            ExpectedSolid(t.bounds_at(stamp_ns).solid, t.travel, t.colour, float(np.linalg.norm(t.velocity)))
            for t in self._tracks
            if t.listed
        ]

    def update(
        self, found: DepthSegmentation, image: DepthImage, stamp_ns: int
    ) -> tuple[list[Instance], list[tuple[int, Ending]], dict[int, int]]:
        """Processes a frame. Returns the listed solids, the tracks that end here, and each seen track's label."""
        matches = self._assign(found.segments, stamp_ns)
        missed = [track for track in self._tracks if track.listed and track not in matches.values()]
        resting = {index: track for index, track in matches.items() if track.is_unchanged(found.segments[index])}
        changed = [index for index in range(len(found.segments)) if index not in resting]
        readings = [_read(found.segments[index], image, matches.get(index)) for index in changed]
        readings = supported(readings, [track.bounds.solid for track in resting.values()], image)
        for track in resting.values():
            track.confirm(stamp_ns)
        for index, reading in zip(changed, readings, strict=True):
            if index in matches:
                matches[index].update(reading, image, stamp_ns)
            else:
                matches[index] = SolidTrack(self._numbers(), reading, stamp_ns)
            matches[index].listed |= self._stamp_ns is None or matches[index].hits >= _CONFIRMING_HITS
        self._tracks = [matches[index] for index in range(len(found.segments))]
        labels = {track.number: label for track, label in zip(self._tracks, found.numbers, strict=True)}
        measured, ended = [track.bounds.solid for track in self._tracks] if missed else [], []
        for count, track in enumerate(sorted(missed, key=lambda track: -track.seen_ns)):
            if ending := self._ending(track, measured, image, stamp_ns) if count < MAX_COASTED else Ending.HIDDEN:
                ended.append((track.number, ending))
            else:
                self._tracks.append(track)
        self._stamp_ns = stamp_ns
        return self.instances(stamp_ns, found.arms), ended, labels

    def instances(self, stamp_ns: int, arms: Sequence[Segment] = ()) -> list[Instance]:
        """Returns the listed solids at this stamp. Those that were not measured at it are coasted."""
        tracks = sorted((track for track in self._tracks if track.listed), key=lambda t: (t.born_ns, t.number))
        solids, items = [track.solid_at(stamp_ns) for track in tracks], []
        for track, solid, layer in zip(tracks, solids, layers_of(solids), strict=True):
            seen, attributes = track.seen_ns == stamp_ns, dict(zip(COLOURS, track.colour.tolist(), strict=True))
            if seen and any(touches(arm, track.segment.points) for arm in arms):
                attributes[NEAR_ARM] = 1.0
            attributes["stroke"] = WALL * track.is_vessel
            rival = max(track.evidence.keys() - {solid.shape}, key=lambda s: (track.evidence[s], s), default="")
            item = Instance(
                "", track=track.number, p=min(track.evidence.get(solid.shape, 0.0), 1.0), angle=track.angle,
                visible=min(track.segment.area / track.usual_area, 1.0) * seen, attributes=attributes, layer=layer,
                sighting=Sighting.MEASURED if seen else Sighting.COASTED, last_seen_ns=track.seen_ns,
            )  # fmt: skip
            if rival and track.evidence[rival]:
                item = replace(item, runner_up=rival, runner_up_p=track.evidence[rival])
            items.append(with_solid(item, solid))
            track.angle = items[-1].angle
        return items

    def _assign(self, segments: Sequence[Segment], stamp_ns: int) -> dict[int, SolidTrack]:
        """Returns the track of each segment that has one, by Hungarian assignment on place, colour and size."""
        if not (segments and self._tracks):
            return {}
        points = np.array([found.points[np.linspace(0, len(found.points) - 1, 24).astype(int)] for found in segments])
        colours, spans = np.array([found.colour for found in segments]), np.linalg.norm(np.ptp(points, axis=1), axis=1)
        costs = np.empty((len(self._tracks), len(segments)))
        for row, track in enumerate(self._tracks):
            solid, unseen_s = track.bounds_at(stamp_ns).solid, (stamp_ns - track.seen_ns) / NANOSECONDS
            gate = _GATE_SHARE * sorted(solid.size)[1] + min(_MAX_SURPRISE_SPEED * unseen_s, _MAX_SURPRISE)
            apart = np.abs(signed_distance(solid, points)).mean(axis=1) / gate
            growth = np.maximum(spans / np.linalg.norm(solid.size) - 1, 0) / _GROWTH_GATE
            unlike = np.linalg.norm(colours - track.colour, axis=1) / _COLOUR_GATE + growth
            # A solid that is just where it should be is the same one, even if the light has changed.
            unlike *= np.where(apart * gate < _SURFACE_SLACK, 0.3, 1)
            costs[row] = np.where(apart + unlike < 1, apart + unlike + 0.2 * (not track.listed), _NO_MATCH)
        pairs = zip(*linear_sum_assignment(costs), strict=True)
        return {int(column): self._tracks[row] for row, column in pairs if costs[row, column] < _NO_MATCH}

    def _ending(self, track: SolidTrack, measured: Sequence[Solid], image: DepthImage, stamp_ns: int) -> Ending | None:
        """Returns why a track that was not seen ends, or None if it is carried on."""
        solid, before_ns = track.bounds_at(stamp_ns).solid, self._stamp_ns or 0
        if not image.shows(np.array(solid.position)):
            return Ending.OUT_OF_VIEW
        if (stamp_ns - track.seen_ns) / NANOSECONDS > MAX_HIDDEN_S and not _is_exposed(solid, track, image):
            return Ending.HIDDEN
        absorbed = any(
            other.shape != HULL and signed_distance(other, np.array(solid.position)) < 0 for other in measured
        )
        if not (absorbed or _is_exposed(solid, track, image)):
            return None
        # It should have come out by now and has not, so it stopped behind what hides it.
        if not absorbed and track.velocity.any() and not _is_exposed(track.bounds_at(before_ns).solid, track, image):
            track.stop(before_ns)
            return None
        track.exposed_s += (stamp_ns - before_ns) / NANOSECONDS
        return Ending.GONE if track.exposed_s > MAX_MISS_S else None


def _read(segment: Segment, image: DepthImage, track: SolidTrack | None) -> SolidReading:
    """Reads a segment as a solid, of its track's shape unless the evidence has turned to another."""
    if not track:
        return read_solid(segment, image)
    if not track.due_for_every_shape:
        return read_solid(segment, image, (track.bounds.shape,))
    reading = read_solid(segment, image)
    if (shape := track.best_shape(reading)) != reading.bounds.shape:
        return read_solid(segment, image, (shape,))
    return reading


def _is_exposed(solid: Solid, track: SolidTrack, image: DepthImage) -> bool:
    clearance = image.clearance(surface_samples(solid, 0.0))
    return bool((clearance > -_SURFACE_SLACK - 2 * track.segment.noise).mean() > _EXPOSED_SHARE)
