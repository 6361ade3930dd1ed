"""Chooses the times at which a prediction lists its states, and enforces the limits on them."""

import math

from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.scene.model import NANOSECONDS

# The longest prediction, in seconds, a stated limit. It bounds the work, and is far beyond where predictions are
# accurate.
MAX_PREDICTION_S = 120.0
# The maximum number of listed steps, a stated limit. It bounds a reply's size, and allows 60 steps a second for the
# longest prediction.
MAX_STEPS = 10_000


def output_times(duration_s: float, step_s: float) -> list[int]:
    """Returns the nanoseconds from the start to each listed step. The last is the duration."""
    if not (duration_s * NANOSECONDS >= 1 and step_s * NANOSECONDS >= 1):
        raise VividNetError(f"the duration is {duration_s:g} s and the step {step_s:g} s: both must be above 0")
    check_length(duration_s, duration_s / step_s)
    steps = math.ceil(duration_s / step_s - 1e-4)
    return sorted({*(round(i * step_s * NANOSECONDS) for i in range(1, steps)), round(duration_s * NANOSECONDS)})


def check_length(duration_s: float, steps: float) -> None:
    """Refuses a prediction that lasts too long or lists too many steps."""
    if duration_s > MAX_PREDICTION_S:
        raise VividNetError(
            f"a prediction of {duration_s:g} s is over the limit of {MAX_PREDICTION_S:g} s", Status.OVER_LIMIT
        )
    if steps > MAX_STEPS:
        raise VividNetError(
            f"{steps:.0f} steps are over the limit of {MAX_STEPS}. Use a longer step", Status.OVER_LIMIT
        )
