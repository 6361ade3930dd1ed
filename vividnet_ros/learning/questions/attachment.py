"""Judges from the motion of two nearby primitives whether they are attached, rigidly or by a joint."""

import cmath
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from vividnet_ros.scene.model import Instance
from vividnet_ros.scene.planar import polygons
from vividnet_ros.scene.planar.polygons import Array

# Parts that were near from the first must move as one for this many seconds, so that a brief contact is no attachment.
TOGETHER_S = 1.0
# The same for things that were seen to meet. It is longer, since they are known to be able to move separately.
MET_S = 4.0
# A distance, or a size, is unchanged while it stays within this share of the (smaller) size. That allows for the noise
# of a poor camera, but not for objects that pass each other quickly.
MAX_DRIFT = 0.15
# A motion of less than this share of the size, beyond the measured noise, is no motion. More would take objects that
# creep past each other for one.
MIN_MOTION = 0.02
# A joint bends the path of one part about the other by this many times the change in their gap. A bounce bends it only
# by as much as the gap changes.
_JOINT_BEND = 1.5
# A joint changes the gap by less than this share of the size. Things that jostle each other change it by more.
_JOINT_PLAY = 0.3
# The fewest samples that tell a steady motion from noise.
_MIN_SAMPLES = 3
# The most samples that are kept, about 12 seconds' worth, in which even a slow turn shows its bend.
_MAX_SAMPLES = 60


class _Sample(NamedTuple):
    """The gap between two primitives, and their offset in the picture's axes and in the axes of each."""

    time: float
    gap: float
    offsets: tuple[complex, complex, complex]


@dataclass
class Neighbours:
    """Two primitives that have been near each other `since` that time. `met` says that they were seen apart before."""

    since: float
    met: bool
    _samples: list[_Sample] = field(default_factory=list)

    @property
    def watched_s(self) -> float:
        """The seconds that the recorded frames span."""
        return self._samples[-1].time - self._samples[0].time if self._samples else 0.0

    def add(self, now: float, a: Instance, b: Instance, gap: float) -> None:
        """Records a frame in which both were wholly seen."""
        offset = b.centre - a.centre
        offsets = offset, offset / cmath.rect(1, a.angle), offset / cmath.rect(1, b.angle)
        self._samples = [*self._samples[1 - _MAX_SAMPLES :], _Sample(now, gap, offsets)]

    def are_attached(self, size: float) -> bool:
        """Returns whether they have moved as one for long enough. `size` is that of the smaller."""
        seconds, samples = MET_S if self.met else TOGETHER_S, self._samples
        if len(samples) < _MIN_SAMPLES or samples[-1].time - self.since < seconds:
            return False
        recent = max(sum(samples[-1].time - sample.time <= seconds for sample in samples), _MIN_SAMPLES)
        offsets = np.array([sample.offsets for sample in samples]).T / size
        gap_change = float(np.ptp([sample.gap for sample in samples])) / size
        jointed = gap_change < _JOINT_PLAY and _bend(offsets[0]) > _JOINT_BEND * gap_change + MIN_MOTION
        return jointed or any(_is_still(path[-recent:]) for path in offsets)


def _is_still(path: Array) -> bool:
    """Returns whether the points differ only by noise, which is measured in a way that ignores a drift or a bounce."""
    noise = np.sort(np.abs(np.diff(path, 2)))[(len(path) - _MIN_SAMPLES) // 2]
    return bool(np.abs(path - path.mean()).max() < min(MIN_MOTION + noise, MAX_DRIFT))


def _bend(path: Array) -> float:
    """Returns how far the path strays from the straight line between its ends, as an arc or a to and fro does."""
    points, chord = path - path[0], path[-1] - path[0]
    along = np.clip(polygons.dot(points, polygons.unit(chord)), 0, abs(chord))
    return float(np.abs(points - along * polygons.unit(chord)).max())
