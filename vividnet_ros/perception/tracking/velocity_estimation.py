"""Rates of change that are smooth in steady motion and sharp across a bounce (4.15)."""

from collections.abc import Sequence
from itertools import pairwise
from statistics import median
from typing import NamedTuple

# A rate within so many standard deviations of none is none, if so many samples agree. Two may agree by chance.
_SIGNIFICANT, _LEAST_AT_REST = 3.0, 4
# Values jitter on the spot if they stay within so many of their usual steps, and that is under this share of a size.
_JITTER_STEPS, _JITTER_SHARE, _LEAST_SAMPLES = 2.2, 0.03, 5


class Rate(NamedTuple):
    value: complex
    sigma: float
    lag: float  # Under a steady acceleration, it is the rate of so many seconds ago.
    samples: int  # The newest so many lie on its line.


def rate(times: Sequence[float], values: Sequence[complex], noise: float) -> Rate:
    """The slope of a line through the newest samples, taking in older ones for as long as they lie on it.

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
    """Whether the rate that was found from these values is only noise, which may be more than it was taken for."""
    if abs(found.value) <= _SIGNIFICANT * found.sigma and found.samples >= min(len(values), _LEAST_AT_REST):
        return True
    if len(values) < _LEAST_SAMPLES:
        return False
    step = median(abs(after - before) for before, after in pairwise(values))
    return step < _JITTER_SHARE * size and max(abs(value - values[-1]) for value in values) <= _JITTER_STEPS * step
