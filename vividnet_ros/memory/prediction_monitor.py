"""Compares imagined time-lines with the frames that are then perceived (7.1.1).

A fork that comes true merges into the main time-line. A prediction that does not come true gives a `Surprise`.
"""

import math
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from vividnet_ros.expressions.names import name_of
from vividnet_ros.memory.storage.reader import MemoryRange, Order
from vividnet_ros.memory.store import Store
from vividnet_ros.scene.columns import ColumnTable
from vividnet_ros.scene.fixtures import is_belt
from vividnet_ros.scene.marks import unmarked
from vividnet_ros.scene.model import NANOSECONDS, Instance, Kind, Observation, Pose, Sighting
from vividnet_ros.scene.planar import geometry
from vividnet_ros.scene.planar.similarity import seen_from
from vividnet_ros.scene.planar.visible_area import VisibleArea
from vividnet_ros.scene.solid import HULL
from vividnet_ros.scene.spatial import contact
from vividnet_ros.scene.spatial.footprint import is_upright
from vividnet_ros.scene.spatial.symmetry import turn_between

# The maximum number of forks that are watched at once. Every recorded frame visits each of them, so this bounds the
# cost of a frame. The oldest fork is dropped first, and kept ones last.
MAX_WATCHED = 256
# A long prediction is thinned to about this many steps, which bounds the memory and work for one fork.
_MAX_CHECKS = 32
# The minimum interval between two checks of one fork (0.1 s). A shorter one notices a divergence sooner, but slows
# recording.
_CHECK_EVERY_NS = NANOSECONDS // 10
# A frame is compared with a predicted step if it was taken at most this long before the step (5 ms), which allows for
# jitter in a camera's stamps.
_EARLY_NS = NANOSECONDS // 200
# A frame may also be this long after the step (0.25 s), which allows for dropped frames. The step is extrapolated in a
# straight line, which gets worse with time. A track that was seen this recently is not yet missing.
_LATE_NS = NANOSECONDS // 4
# An imagined and a perceived primitive agree within this distance, as a fraction of the size, and this angle in
# radians. Tighter tolerances give false surprises from small errors, and looser ones let wrong forks merge.
_POSITION_TOLERANCE, _ANGLE_TOLERANCE = 0.25, 0.35
# To match a fabrication, a primitive must also be within this fraction of the size and this distance in RGB (each
# channel 0 to 1). These must allow for noise and lighting, yet tell different objects apart.
_SIZE_TOLERANCE, _COLOUR_TOLERANCE = 0.15, 0.25
# An error must also exceed this many standard deviations to be a surprise. In two dimensions, one true position in
# 3,000 lies that far out.
_SURPRISE_SIGMAS = 4.0


@dataclass(frozen=True)
class Surprise:
    """A report that an object is not where a predicted time-line had it.

    The object is off by `distance` and by `turn` radians, or else it is `missing`. `expected` and `seen` are the poses
    of its primitive that is furthest off, in the frame `observation_id`. `supposed` means that the time-line rests on a
    fabrication or an action, which may never have happened.
    """

    timeline: int
    observation_id: int
    stamp_ns: int
    source: str
    track: int
    symbol: str
    expected: Pose
    seen: Pose
    distance: float
    turn: float
    missing: bool = False
    supposed: bool = False


@dataclass
class _WatchedFork:
    """An imagined time-line with the steps still to be checked. A `lasting` one was stored with KEEP.

    It is `overtaken` if its camera's last frame was of another episode, or later than all its steps.
    """

    steps: deque[Observation]
    supposed: bool
    lasting: bool
    checked_ns: int = 0
    overtaken: bool = False


class PredictionMonitor:
    """Watches the newest forks, records in the store which merge or diverge, and calls `on_surprise`."""

    def __init__(self, store: Store, on_surprise: Callable[[Surprise], None]) -> None:
        self._store, self._on_surprise = store, on_surprise
        self._forks: dict[int, _WatchedFork] = {}

    def watch(self, timeline: ColumnTable, supposed: bool, lasting: bool) -> None:
        """Starts watching a new time-line, and checks a prediction against any frames that are already recorded."""
        stamps, number, episode = timeline["stamp_ns"], int(timeline["timeline"][0]), int(timeline["episode"][0])
        predicted = timeline["kind"][0] == Kind.PREDICTED.value
        # A prediction that stems from no camera has no frames to be compared with.
        if predicted and not timeline["source"][0]:
            return
        # Keep one step in each interval of `spacing_ns`, counted back from the last step.
        spacing_ns = max(_CHECK_EVERY_NS, int(np.ptp(stamps)) // _MAX_CHECKS)
        frames = np.flatnonzero(np.diff((stamps[-1] - stamps + spacing_ns - 1) // spacing_ns, append=-1)).tolist()
        fork = self._forks[number] = _WatchedFork(deque(map(timeline.observation, frames)), supposed, lasting)
        if len(self._forks) > MAX_WATCHED:
            del self._forks[min(self._forks, key=lambda other: self._forks[other].lasting)]
        if not predicted:
            return
        memory_range = MemoryRange(
            episodes=(episode, episode), stamps_ns=(int(stamps[0]) - _EARLY_NS, int(stamps[-1]) + _LATE_NS)
        )
        with self._store.reading() as reader:
            # Collect the first recorded frame at or after each step.
            due, past = deque(step.stamp_ns - _EARLY_NS for step in fork.steps), []
            for table, frame in reader.frames(memory_range, Order("stamp_ns")):
                if due and table["stamp_ns"][frame] >= due[0]:
                    past.append(table.observation(frame))
                    due = deque(stamp for stamp in due if stamp > past[-1].stamp_ns)
        for real in past:
            if number in self._forks:
                self._check_prediction(number, fork, real)

    def check_frame(self, real: Observation) -> None:
        """Checks every watched fork against a frame that has just been recorded."""
        for number, fork in list(self._forks.items()):
            imagined = fork.steps[0]
            if imagined.source not in ("", real.source):
                continue
            too_late = imagined.kind is Kind.PREDICTED and real.stamp_ns - fork.steps[-1].stamp_ns > _LATE_NS
            overtaken_before = fork.overtaken
            fork.overtaken = too_late or bool(imagined.source and imagined.episode != real.episode)
            if fork.overtaken:
                # One such frame may be odd. After two, the fork can no longer come true.
                if overtaken_before:
                    del self._forks[number]
            elif imagined.kind is Kind.PREDICTED:
                self._check_prediction(number, fork, real)
            elif abs(real.stamp_ns - fork.checked_ns) >= _CHECK_EVERY_NS:
                fork.checked_ns = real.stamp_ns
                if _has_come_true(imagined, real):
                    self._close(number, real, agrees=True)

    def _check_prediction(self, number: int, fork: _WatchedFork, real: Observation) -> None:
        """Compares the frame with the latest step that is due. Only the final step can merge, but any can diverge."""
        step = None
        while fork.steps and fork.steps[0].stamp_ns - _EARLY_NS <= real.stamp_ns:
            step = fork.steps.popleft()
        if step and real.stamp_ns - step.stamp_ns <= _LATE_NS:
            comparisons = list(_compare_objects(step, real, fork.supposed))
            if surprises := [surprise for _, surprise in comparisons if surprise]:
                for surprise in surprises if self._close(number, real, agrees=False) else ():
                    self._on_surprise(surprise)
            elif not fork.steps and comparisons and all(close for close, _ in comparisons):
                self._close(number, real, agrees=True)
        if not fork.steps:
            self._forks.pop(number, None)

    def _close(self, number: int, real: Observation, agrees: bool) -> bool:
        """Stops watching a fork and records its outcome. Returns False if the store no longer has the fork."""
        del self._forks[number]
        return self._store.record_outcome(number, real.id or 0, agrees)


def _tolerance(leaf: Instance) -> float:
    """Returns the distance within which a perceived primitive agrees with this imagined one."""
    return max(_POSITION_TOLERANCE * leaf.size, contact.CONTACT_TOLERANCE if leaf.solid else 0.0)


def _angle_error(expected: Instance, seen: Instance, angle: float) -> float:
    """Returns the seen angle minus `angle`, modulo the shape's symmetry, or 0 if the angles are not comparable.

    If either of two solids is tilted, it is the smallest turn in space. A hull's axes are arbitrary, so it has none.
    """
    if expected.solid and seen.solid and not (is_upright(expected.solid) and is_upright(seen.solid)):
        alike = expected.solid.shape == seen.solid.shape != HULL
        return float(np.linalg.norm(turn_between(expected.solid, seen.solid))) if alike else 0.0
    comparable = expected.symmetry and seen.symmetry and expected.symbol == seen.symbol
    return math.remainder(seen.angle - angle, math.tau / expected.symmetry) if comparable else 0.0


def _z(leaf: Instance, late_s: float = 0.0) -> float:
    """Returns the z of a solid's centre after these seconds, or 0 for a flat primitive."""
    return leaf.solid.position[2] + late_s * leaf.solid.velocity[2] if leaf.solid else 0.0


def _distance(expected: Instance, seen: Instance, late_s: float = 0.0) -> float:
    """Returns how far the seen primitive is from where the expected one is after these seconds."""
    rise = _z(seen) - _z(expected, late_s) if seen.solid and expected.solid else 0.0
    return math.hypot(abs(seen.centre - expected.centre - late_s * expected.velocity), rise)


def _in_frame_of(real: Observation, imagined: Observation) -> Observation:
    """Returns the imagined scene in the coordinates of the real one, since the camera may have moved."""
    return seen_from(imagined, real.axes) if imagined.source and imagined.axes != real.axes else imagined


class _Comparison(NamedTuple):
    """How one primitive differs from its prediction. An `error_ratio` above 1 is a surprise."""

    error_ratio: float
    close: bool
    expected: Pose
    seen: Pose = Pose()
    distance: float = 0.0
    turn: float = 0.0
    missing: bool = False


def _compare_objects(step: Observation, real: Observation, supposed: bool) -> Iterator[tuple[bool, Surprise | None]]:
    """Yields, for each predicted object, whether it is close to its prediction, and its `Surprise` if it has one.

    An object that is neither measured nor plainly absent is skipped. An error that exceeds the tolerance but is within
    the uncertainty is neither close nor a surprise.
    """
    leaves = {leaf.track: leaf for leaf in real.leaves()}
    late_s = (real.stamp_ns - step.stamp_ns) / NANOSECONDS
    for root in unmarked(_in_frame_of(real, step)).objects:
        comparisons = []
        for leaf in root.leaves():
            place = leaf.centre + late_s * leaf.velocity
            angle = leaf.angle + late_s * leaf.spin
            seen = leaves.get(leaf.track)
            expected = Pose(place.real, place.imag, angle, _z(leaf, late_s))
            if seen and seen.sighting is Sighting.MEASURED:
                distance, turn = _distance(leaf, seen, late_s), _angle_error(leaf, seen, angle)
                # The object may have bounced since the step, so the tolerances grow by the extrapolated motion.
                rates = (
                    (leaf.solid.velocity, leaf.solid.angular_velocity)
                    if leaf.solid
                    else ((leaf.vx, leaf.vy), (leaf.spin,))
                )
                max_distance = _tolerance(leaf) + abs(late_s) * math.hypot(*rates[0])
                max_turn = _ANGLE_TOLERANCE + abs(late_s) * math.hypot(*rates[1])
                uncertainty = _SURPRISE_SIGMAS * math.hypot(leaf.position_sigma, seen.position_sigma)
                error_ratio = max(
                    distance / max(max_distance, uncertainty), abs(turn) / max(max_turn, 2 * uncertainty / leaf.size)
                )
                close = distance <= max_distance and abs(turn) <= max_turn
                measured = Pose(seen.x, seen.y, seen.angle, _z(seen))
                comparisons.append(_Comparison(error_ratio, close, expected, measured, distance, turn))
            elif _is_plainly_absent(leaf, place, real):
                flicker = seen and real.stamp_ns - seen.last_seen_ns < _LATE_NS
                comparisons.append(_Comparison(0 if flicker else math.inf, False, expected, missing=True))
        if comparisons:
            # The primitive that is furthest off stands for the object.
            worst = max(comparisons, key=lambda comparison: comparison.error_ratio)
            surprise = Surprise(
                step.timeline or 0, real.id or 0, real.stamp_ns, real.source, root.track, root.symbol,
                worst.expected, worst.seen, worst.distance, worst.turn, worst.missing, supposed,
            )  # fmt: skip
            yield all(comparison.close for comparison in comparisons), surprise if worst.error_ratio > 1 else None


def _is_plainly_absent(leaf: Instance, place: complex, real: Observation) -> bool:
    """Returns whether an unmeasured primitive should be visible at `place`: well within the view, and not covered."""
    others = (other for other in real.leaves() if other.sighting is Sighting.MEASURED and not is_belt(other))

    def covers(other: Instance) -> bool:
        if leaf.solid and other.solid:
            return contact.hides(other, leaf.moved(place), (real.camera.x, real.camera.y, real.camera.z))
        return bool(geometry.outer_distance(other, np.array([place]))[0] < 0)

    if len(real.view) < 3 or any(map(covers, others)):
        return False
    margin = leaf.size + _SURPRISE_SIGMAS * leaf.position_sigma
    return bool(VisibleArea(real.view, real.masked).unseen(np.array([place]))[0] < -margin)


def _has_come_true(imagined: Observation, real: Observation) -> bool:
    """Returns whether the real scene looks like the fabricated one, ignoring tracks and velocities."""
    unmatched = [leaf for leaf in real.leaves() if leaf.sighting is not Sighting.FILLED]
    if imagined.unit != real.unit or len(unmatched) > len(imagined.leaves()):
        return False
    for leaf in _in_frame_of(real, imagined).leaves():
        seen = next((other for other in unmatched if _looks_like(leaf, other)), None)
        if seen is None:
            return False
        unmatched.remove(seen)
    return True


def _looks_like(leaf: Instance, seen: Instance) -> bool:
    return (
        _distance(leaf, seen) <= _tolerance(leaf)
        and (name_of(leaf) == name_of(seen) if leaf.solid else leaf.symbol == seen.symbol)
        and abs(leaf.size - seen.size) <= _SIZE_TOLERANCE * leaf.size
        and math.dist(leaf.colour, seen.colour) <= _COLOUR_TOLERANCE
        and abs(_angle_error(leaf, seen, leaf.angle)) <= _ANGLE_TOLERANCE
    )
