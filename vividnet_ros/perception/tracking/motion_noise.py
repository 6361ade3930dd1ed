"""The noise in the centres of moving things, measured from how rough their paths are.

Highlights and blur move an outline about. And phones, USB cameras and re-encoded video often stamp a frame a quarter
of a period early or late, which shows as noise along the path, in proportion to the speed.
"""

import math
from collections import deque
from collections.abc import Sequence

import numpy as np

_SAMPLES, _LEAST_SAMPLES = 150, 3
# Only a track whose steps are this many times the noise of its centre counts as moving.
_LEAST_STEP = 4.0
# The median size of a third difference of normal noise, in its standard deviation: 0.675 times the root of 20.
_MEDIAN_MISS = 3.02
# Errors along the path are the stamps' only as far as they exceed this many times those across it.
_ACROSS = 1.3


class MotionNoise:
    """One for all the tracks of an episode."""

    def __init__(self) -> None:
        # Each miss has the direction of motion as its x, and comes with the speed.
        self._misses: deque[tuple[complex, float]] = deque(maxlen=_SAMPLES)
        self._across = self._seconds = 0.0

    def at(self, speed: float) -> float:
        """The standard deviation of a centre that moves so fast."""
        return math.hypot(self._across, self._seconds * speed)

    def update(self) -> None:
        """Takes the misses so far into account. Once a frame is enough."""
        if len(self._misses) >= _LEAST_SAMPLES:
            misses, speeds = (np.array(column) for column in zip(*self._misses, strict=True))
            self._across = float(np.median(np.abs(misses.imag))) / _MEDIAN_MISS
            along, across = np.median(np.abs([misses.real, misses.imag]) / speeds, axis=1).tolist()
            self._seconds = max(along**2 - (_ACROSS * across) ** 2, 0) ** 0.5 / _MEDIAN_MISS

    def add(self, times: Sequence[float], centres: Sequence[complex], noise: float) -> None:
        """Takes in how far a track's newest centre is from the parabola through the three before."""
        if len(times) < 4:
            return
        (a, b, c, d), (first, second, third, newest) = times[-4:], centres[-4:]
        # It must move throughout, so that neither a start from rest nor one misreading counts.
        if min(abs(third - first), abs(newest - second), abs(newest - first) / 1.2) < 2 * _LEAST_STEP * noise:
            return
        slope, later = (second - first) / (b - a), (third - second) / (c - b)
        expected, velocity = third + (d - c) * (later + (d - b) * (later - slope) / (c - a)), (newest - first) / (d - a)
        self._misses.append(((newest - expected) * abs(velocity) / velocity, abs(velocity)))
