"""Estimates the noise in the centres of moving objects from how rough their paths are.

Highlights and blur move an outline about. And phones, USB cameras and re-encoded video often stamp a frame a quarter
of a period early or late, which shows as noise along the path, in proportion to the speed.
"""

import math
from collections import deque
from collections.abc import Sequence

import numpy as np

# The number of recent residuals kept. More give steadier medians, but adapt more slowly.
_MAX_SAMPLES = 150
# The fewest residuals whose median can ignore an outlier.
_MIN_SAMPLES = 3
# A track counts as moving if its steps are this many times the noise of its centre. Slower tracks have no reliable
# direction of motion.
_MIN_STEP = 4.0
# The median size of a third difference of normal noise, in standard deviations of that noise: 0.675 × √20.
_MEDIAN_RESIDUAL = 3.02
# Errors along the path are put down to the stamps only as far as they exceed this many times those across it. The
# margin keeps a chance difference between the two medians from counting.
_ALONG_TO_ACROSS = 1.3


class MotionNoise:
    """A noise estimate shared by all tracks of an episode: a constant term, and timing jitter times the speed."""

    def __init__(self) -> None:
        # Each residual is turned so that x is the direction of motion, and is paired with the track's speed.
        self._residuals: deque[tuple[complex, float]] = deque(maxlen=_MAX_SAMPLES)
        self._across_sigma = self._stamp_sigma_s = 0.0

    def at(self, speed: float) -> float:
        """Returns the standard deviation of a centre that moves at this speed."""
        return math.hypot(self._across_sigma, self._stamp_sigma_s * speed)

    def update(self) -> None:
        """Recomputes the estimate from the stored residuals. Once a frame is enough."""
        if len(self._residuals) >= _MIN_SAMPLES:
            residuals, speeds = (np.array(column) for column in zip(*self._residuals, strict=True))
            self._across_sigma = float(np.median(np.abs(residuals.imag))) / _MEDIAN_RESIDUAL
            along, across = np.median(np.abs([residuals.real, residuals.imag]) / speeds, axis=1).tolist()
            self._stamp_sigma_s = max(along**2 - (_ALONG_TO_ACROSS * across) ** 2, 0) ** 0.5 / _MEDIAN_RESIDUAL

    def add(self, times: Sequence[float], centres: Sequence[complex], noise: float) -> None:
        """Stores a residual: how far a track's newest centre is from the parabola through the three before it."""
        if len(times) < 4:
            return
        (a, b, c, d), (first, second, third, newest) = times[-4:], centres[-4:]
        # It must move throughout, so that neither a start from rest nor one misreading counts.
        if min(abs(third - first), abs(newest - second), abs(newest - first) / 1.2) < 2 * _MIN_STEP * noise:
            return
        slope, later = (second - first) / (b - a), (third - second) / (c - b)
        expected, velocity = third + (d - c) * (later + (d - b) * (later - slope) / (c - a)), (newest - first) / (d - a)
        self._residuals.append(((newest - expected) * abs(velocity) / velocity, abs(velocity)))
