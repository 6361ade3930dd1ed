"""Holds forks against reality (7.1.1): one that comes true merges back, and one that does not is a surprise."""

import math
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from vividnet_ros.memory.storage.reader import MemoryRange, Order
from vividnet_ros.memory.store import Store
from vividnet_ros.scene.columns import ColumnTable
from vividnet_ros.scene.fixtures import is_belt
from vividnet_ros.scene.marks import unmarked
from vividnet_ros.scene.model import NANOSECONDS, Instance, Kind, Observation, Pose, Sighting
from vividnet_ros.scene.planar import geometry
from vividnet_ros.scene.planar.similarity import seen_from
from vividnet_ros.scene.planar.visible_area import VisibleArea

MOST_WATCHED = 256
# A prediction is checked at no more than so many steps, this far apart, and a fabrication this often.
_MOST_CHECKS, _CHECK_EVERY_NS = 32, NANOSECONDS // 10
# A frame stands for a step if it was taken no more than this much before it, or after it.
_EARLY_NS, _LATE_NS = NANOSECONDS // 200, NANOSECONDS // 4
# Two sightings agree within this share of the size, so many radians, and this distance in colour.
_SAME_PLACE, _SAME_HEADING, _SAME_SIZE, _SAME_COLOUR = 0.25, 0.35, 0.15, 0.25
# Beyond so many standard deviations lies one true position in 3,000.
_SIGMAS = 4.0


@dataclass(frozen=True)
class Surprise:
    """An object is not where a time-line had it, by `distance` and by `turn` radians, or else it is `missing`.

    `expected` and `seen` are the poses of its primitive that is furthest off, in the frame `observation_id`. A
    `supposed` time-line rests on a fabrication or an action, which may never have happened.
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
class _Fork:
    steps: deque[Observation]
    supposed: bool
    lasting: bool
    checked_ns: int = 0


class PredictionMonitor:
    def __init__(self, store: Store, on_surprise: Callable[[Surprise], None]) -> None:
        self._store, self._on_surprise = store, on_surprise
        self._forks: dict[int, _Fork] = {}

    def watch(self, timeline: ColumnTable, supposed: bool, lasting: bool) -> None:
        """Takes on a new time-line, and holds it against whatever of its future has been perceived already."""
        stamps, number, episode = timeline["stamp_ns"], int(timeline["timeline"][0]), int(timeline["episode"][0])
        predicted = timeline["kind"][0] == Kind.PREDICTED.value
        if predicted and not timeline["source"][0]:
            return
        apart = max(_CHECK_EVERY_NS, int(np.ptp(stamps)) // _MOST_CHECKS)
        frames = np.flatnonzero(np.diff((stamps[-1] - stamps + apart - 1) // apart, append=-1)).tolist()
        fork = self._forks[number] = _Fork(deque(map(timeline.observation, frames)), supposed, lasting)
        if len(self._forks) > MOST_WATCHED:
            del self._forks[min(self._forks, key=lambda own: self._forks[own].lasting)]
        if not predicted:
            return
        reach = MemoryRange(
            episodes=(episode, episode), stamps_ns=(int(stamps[0]) - _EARLY_NS, int(stamps[-1]) + _LATE_NS)
        )
        with self._store.reading() as reader:
            due, past = deque(step.stamp_ns - _EARLY_NS for step in fork.steps), []
            for table, frame in reader.frames(reach, Order("stamp_ns")):
                if due and table["stamp_ns"][frame] >= due[0]:
                    past.append(table.observation(frame))
                    due = deque(stamp for stamp in due if stamp > past[-1].stamp_ns)
        for real in past:
            if number in self._forks:
                self._check_prediction(number, fork, real)

    def hear(self, real: Observation) -> None:
        """Takes a frame that has just been recorded."""
        for number, fork in list(self._forks.items()):
            imagined = fork.steps[0]
            if imagined.source and imagined.episode != real.episode:
                if imagined.source == real.source:
                    del self._forks[number]
            elif imagined.kind is Kind.PREDICTED:
                self._check_prediction(number, fork, real)
            elif abs(real.stamp_ns - fork.checked_ns) >= _CHECK_EVERY_NS:
                fork.checked_ns = real.stamp_ns
                if _has_come_true(imagined, real):
                    self._close(number, real, agrees=True)

    def _check_prediction(self, number: int, fork: _Fork, real: Observation) -> None:
        step = None
        while fork.steps and fork.steps[0].stamp_ns - _EARLY_NS <= real.stamp_ns:
            step = fork.steps.popleft()
        if step and real.stamp_ns - step.stamp_ns <= _LATE_NS:
            pairs = list(_pairs(step, real, fork.supposed))
            if surprises := [surprise for _, surprise in pairs if surprise]:
                for surprise in surprises if self._close(number, real, agrees=False) else ():
                    self._on_surprise(surprise)
            elif not fork.steps and pairs and all(close for close, _ in pairs):
                self._close(number, real, agrees=True)
        if not fork.steps:
            self._forks.pop(number, None)

    def _close(self, number: int, real: Observation, agrees: bool) -> bool:
        del self._forks[number]
        return self._store.judge(number, real.id or 0, agrees)


def _turn(expected: Instance, seen: Instance, angle: float) -> float:
    comparable = expected.symmetry and seen.symmetry and expected.symbol == seen.symbol
    return math.remainder(seen.angle - angle, math.tau / expected.symmetry) if comparable else 0.0


def _in_frame_of(real: Observation, imagined: Observation) -> Observation:
    return seen_from(imagined, real.axes) if imagined.source and imagined.axes != real.axes else imagined


def _pairs(step: Observation, real: Observation, supposed: bool) -> Iterator[tuple[bool, Surprise | None]]:
    """For each object that reality has a say on: whether it is close, and the surprise if it is beyond doubt."""
    leaves = {leaf.track: leaf for leaf in real.leaves()}
    late = (real.stamp_ns - step.stamp_ns) / NANOSECONDS
    for root in unmarked(_in_frame_of(real, step)).objects:
        verdicts = []
        for leaf in root.leaves():
            place, angle, seen = (
                leaf.centre + late * leaf.velocity,
                leaf.angle + late * leaf.spin,
                leaves.get(leaf.track),
            )
            if seen and seen.sighting is Sighting.MEASURED:
                distance, turn = abs(seen.centre - place), _turn(leaf, seen, angle)
                # It may have bounced since the step.
                room, swing = _SAME_PLACE * leaf.size + abs(late * leaf.velocity), _SAME_HEADING + abs(late * leaf.spin)
                doubt = _SIGMAS * math.hypot(leaf.position_sigma, seen.position_sigma)
                beyond = max(distance / max(room, doubt), abs(turn) / max(swing, 2 * doubt / leaf.size))
                close = distance <= room and abs(turn) <= swing
                verdicts.append((beyond, close, place, angle, Pose(seen.x, seen.y, seen.angle), distance, turn, False))
            elif _is_plainly_absent(leaf, place, real):
                flicker = seen and real.stamp_ns - seen.last_seen_ns < _LATE_NS
                verdicts.append((0 if flicker else math.inf, False, place, angle, Pose(), 0.0, 0.0, True))
        if verdicts:
            beyond, _, place, angle, pose, distance, turn, missing = max(verdicts, key=lambda verdict: verdict[0])
            surprise = Surprise(
                step.timeline or 0, real.id or 0, real.stamp_ns, real.source, root.track, root.symbol,
                Pose(place.real, place.imag, angle), pose, distance, turn, missing, supposed,
            )  # fmt: skip
            yield all(verdict[1] for verdict in verdicts), surprise if beyond > 1 else None


def _is_plainly_absent(leaf: Instance, place: complex, real: Observation) -> bool:
    """It should be well within the view, with nothing over it."""
    others = (other for other in real.leaves() if other.sighting is Sighting.MEASURED and not is_belt(other))
    if len(real.view) < 3 or any(geometry.outer_distance(other, np.array([place]))[0] < 0 for other in others):
        return False
    margin = leaf.size + _SIGMAS * leaf.position_sigma
    return bool(VisibleArea(real.view, real.masked).unseen(np.array([place]))[0] < -margin)


def _has_come_true(imagined: Observation, real: Observation) -> bool:
    """Whether the two scenes look the same, whatever their tracks and motion."""
    unmatched = [leaf for leaf in real.leaves() if leaf.sighting is not Sighting.FILLED]
    if imagined.unit != real.unit or len(unmatched) > len(imagined.leaves()):
        return False
    for leaf in _in_frame_of(real, imagined).leaves():
        seen = next((own for own in unmatched if _looks_like(leaf, own)), None)
        if seen is None:
            return False
        unmatched.remove(seen)
    return True


def _looks_like(leaf: Instance, seen: Instance) -> bool:
    return (
        abs(leaf.centre - seen.centre) <= _SAME_PLACE * leaf.size
        and leaf.symbol == seen.symbol
        and abs(leaf.size - seen.size) <= _SAME_SIZE * leaf.size
        and math.dist(leaf.colour, seen.colour) <= _SAME_COLOUR
        and abs(_turn(leaf, seen, leaf.angle)) <= _SAME_HEADING
    )
