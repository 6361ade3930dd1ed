"""Estimates velocities that are smooth in steady motion, yet change at once after a bounce (4.15)."""

from collections.abc import Sequence
from itertools import pairwise
from statistics import median
from typing import NamedTuple

# A rate within this many standard deviations of zero counts as zero. Noise alone seldom exceeds three.
_SIGNIFICANT_SIGMAS = 3.0
# That test needs this many samples on the fitted line, since two may agree by chance.
_MIN_REST_SAMPLES = 4
# Values jitter on the spot if all are within this many median steps of the newest. Steady motion would cover at least
# four steps in the samples required.
_JITTER_STEPS = 2.2
# The median step must also be under this share of the object's size, so that real shaking is not taken for jitter.
_JITTER_SHARE = 0.03
# The minimum number of samples for the jitter test. With fewer, steady motion would hardly go beyond `_JITTER_STEPS`.
_MIN_JITTER_SAMPLES = 5


class Rate(NamedTuple):
    """A rate of change per second, with its standard deviation."""

    value: complex
    sigma: float
    lag: float  # Under a steady acceleration, it is the rate of this many seconds ago.
    samples: int  # The number of newest samples that lie on the fitted line.


def rate(times: Sequence[float], values: Sequence[complex], noise: float) -> Rate:
    """Returns the slope of a least-squares line through the newest samples, adding older ones while they lie on it.

    Samples run from oldest to newest, and `noise` is the standard deviation of each.
    """
    count, sum_t, sum_tt, sum_v, sum_tv = 0, 0.0, 0.0, 0j, 0j
    slope, spread = 0j, 0.0
    for time, sample in zip(reversed(times), reversed(values), strict=True):
        t, value = time - times[-1], sample - values[-1]
        if count > 1:
            lever = t - sum_t / count
            expected = sum_v / count + slope * lever
            if abs(value - expected) > 3 * noise * (1 + 1 / count + lever**2 / spread) ** 0.5:
                break
        count, sum_t, sum_tt, sum_v, sum_tv = count + 1, sum_t + t, sum_tt + t * t, sum_v + value, sum_tv + t * value
        if count > 1:
            spread = sum_tt - sum_t**2 / count
            slope = (sum_tv - sum_t * sum_v / count) / spread
    return Rate(slope, noise / spread**0.5 if spread else 0.0, -sum_t / count, count)


def is_still(found: Rate, values: Sequence[complex], size: float) -> bool:
    """Returns whether the rate found from these values is only noise, even if there is more noise than was assumed."""
    if abs(found.value) <= _SIGNIFICANT_SIGMAS * found.sigma and found.samples >= min(len(values), _MIN_REST_SAMPLES):
        return True
    if len(values) < _MIN_JITTER_SAMPLES:
        return False
    step = median(abs(after - before) for before, after in pairwise(values))
    return step < _JITTER_SHARE * size and max(abs(value - values[-1]) for value in values) <= _JITTER_STEPS * step
