"""Tracks the outlines that another detector found. It works in the episode's coordinates, in any unit."""

from collections import Counter, deque
from collections.abc import Callable, Sequence
from dataclasses import replace
from statistics import median
from typing import NamedTuple

import numpy as np

from vividnet_ros.capsules.primitive.plugins import leaf_id
from vividnet_ros.perception.tracking.velocity_estimation import is_still, rate
from vividnet_ros.scene.assignment import best_pairs
from vividnet_ros.scene.model import NANOSECONDS, Ending, Instance, Sighting
from vividnet_ros.scene.planar import polygons
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.planar.shapes import DRAWN, SHAPES

# A track ends once it has been missed for this many seconds and this many frames. A detector drops a box now and then.
_MAX_MISS_S, _MAX_MISSES = 0.5, 3
# The sightings that a velocity is fitted to, and that a class is voted on.
_HISTORY, _VOTES = 15, 30
# The least standard deviation of a box's centre, as a share of its size. It is raised to the jitter of the box's sides.
_MIN_NOISE = 0.005
# A box may be this many sizes from where its track was expected, or more if the track has no velocity yet.
_GATE, _FIRST_GATE = 0.8, 2.0
# What another class adds to the cost of a match, whose limit is 1, and what a size that is e times as large adds.
_OTHER_CLASS_COST, _SIZE_COST = 0.55, 0.6


class Sighted(NamedTuple):
    """A detection as an instance with no track. `cut` has the directions in which the picture's edge cuts it."""

    item: Instance
    outline: Array
    cut: tuple[complex, ...]


class _Track:
    def __init__(self, number: int, found: Sighted, stamp_ns: int) -> None:
        self.number, self._born_ns, self.misses = number, stamp_ns, 0
        self._history, self._votes = (
            deque[tuple[float, complex, float]](maxlen=_HISTORY),
            deque[Instance](maxlen=_VOTES),
        )
        self._found, self._anchor = found, found.item.centre
        self.update(found, stamp_ns)

    def centre_at(self, stamp_ns: int) -> complex:
        return self.item.centre + self.item.velocity * (stamp_ns - self.item.last_seen_ns) / NANOSECONDS

    def update(self, found: Sighted, stamp_ns: int) -> None:
        item, before = found.item, self._found
        step = item.centre - before.item.centre
        # The centre of a box that the picture cuts moves at half the speed, so its far side is followed.
        for way in {*found.cut, *before.cut}:
            near, then = (polygons.dot(each.outline, np.asarray(way)).min() for each in (found, before))
            step += way * (near - then - (step * way.conjugate()).real)
        self._found, self._anchor, self.misses = found, self._anchor + step, 0
        self._history.append(((stamp_ns - self._born_ns) / NANOSECONDS, self._anchor, item.width + item.height))
        times, places, sides = zip(*self._history, strict=True)
        jitter = median(np.abs(np.diff(sides)).tolist()) / 2 if len(sides) > 2 and not found.cut else 0.0
        moving = rate(times, places, noise := max(_MIN_NOISE * item.size, jitter))
        velocity = 0j if is_still(moving, places, item.size) else moving.value
        self._votes.append(item)
        scores = Counter[str]()
        for vote in reversed(self._votes):
            scores[vote.symbol] += 1 + round(100 * vote.p)
        self.item: Instance = replace(
            _called(item, scores.most_common(1)[0][0], found.outline), track=self.number, vx=velocity.real,
            vy=velocity.imag, last_seen_ns=stamp_ns, position_sigma=noise, velocity_sigma=moving.sigma,
        )  # fmt: skip


def _called(item: Instance, symbol: str, outline: Array) -> Instance:
    """Returns a primitive of this symbol with this outline. A class such as "circle" has that built-in shape."""
    item = replace(item, symbol=symbol, symbol_id=leaf_id(replace(item, symbol=symbol)))
    if symbol in SHAPES and symbol != "blob":
        return replace(item, contour=(), symmetry=SHAPES[symbol].symmetry(item))
    return item if item.contour else DRAWN.around(item, outline, item.angle)


class BoxTracker:
    """Matches each frame's detections to tracks by their place, size and class. `numbers` gives out track numbers."""

    def __init__(self, numbers: Callable[[], int]) -> None:
        self._numbers, self._tracks = numbers, list[_Track]()

    def update(
        self, found: Sequence[Sighted], stamp_ns: int, view: Array
    ) -> tuple[list[Instance], list[tuple[int, Ending]]]:
        """Returns the measured and coasted primitives, and the tracks that end here. `view` outlines what is seen."""
        matches = self._matches(found, stamp_ns)
        for index, track in matches.items():
            track.update(found[index], stamp_ns)
        missed = [track for track in self._tracks if track not in matches.values()]
        self._tracks = [matches.get(i) or _Track(self._numbers(), each, stamp_ns) for i, each in enumerate(found)]
        leaves, ended = [track.item for track in self._tracks], list[tuple[int, Ending]]()
        for track in missed:
            track.misses, centre, item = track.misses + 1, track.centre_at(stamp_ns), track.item
            if polygons.signed_distance(view, np.array([centre]))[0] > 0:
                ended.append((track.number, Ending.OUT_OF_VIEW))
            elif track.misses > _MAX_MISSES and stamp_ns - item.last_seen_ns > _MAX_MISS_S * NANOSECONDS:
                ended.append((track.number, Ending.GONE))
            else:
                self._tracks.append(track)
                leaves.append(replace(item, x=centre.real, y=centre.imag, visible=0.0, sighting=Sighting.COASTED))
        return leaves, ended

    def _matches(self, found: Sequence[Sighted], stamp_ns: int) -> dict[int, _Track]:
        if not (found and self._tracks):
            return {}
        known, seen = [track.item for track in self._tracks], [each.item for each in found]
        sides, seen_sides = (np.array([max(item.width, item.height) for item in items]) for items in (known, seen))
        gates = sides * [_GATE if item.velocity_sigma else _FIRST_GATE for item in known]
        apart = np.subtract.outer([track.centre_at(stamp_ns) for track in self._tracks], [item.centre for item in seen])
        costs = (
            np.abs(apart) / gates[:, None]
            + _SIZE_COST * np.abs(np.log(seen_sides / sides[:, None]))
            + _OTHER_CLASS_COST * np.not_equal.outer([i.symbol_id for i in known], [i.symbol_id for i in seen])
        )
        pairs = zip(*best_pairs(np.minimum(costs, 1)), strict=True)
        return {int(index): self._tracks[track] for track, index in pairs if costs[track, index] < 1}
