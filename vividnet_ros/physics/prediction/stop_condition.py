"""Finds the instant at which a prediction's UNTIL test first holds, by sampling and then bisection."""

import math
from collections.abc import Callable

import numpy as np

from vividnet_ros.physics.planar.stepping import TimeStep
from vividnet_ros.scene.planar.polygons import Array

# The longest time between two evaluations of the test, in seconds. A test that holds more briefly may be missed, and a
# shorter time costs more evaluations.
_SAMPLE_EVERY_S = 1 / 120
# Bisection stops at this many seconds, in which a body at 1 m/s moves a hundredth of a millimetre.
_PRECISION_S = 1e-5
# The test is tried at most this many seconds past an impact. Otherwise a very slow impact would extrapolate far into
# motion that never happens.
_MAX_OVERRUN_S = 0.02


class StopCondition:
    """A callback for `simulate` that stops one scene once a test holds. `found` then has the time and the states.

    `holds` takes a time and the bodies' (N, STATE) states at it. `listed` are the output times, in seconds.

    Bodies bounce up to `clearance` before their drawn outlines meet. So the test is also tried that far past each
    impact, as if the impact had not happened, which lets a test of distance see every contact.
    """

    def __init__(self, holds: Callable[[float, Array], bool], listed: Array, clearance: float) -> None:
        self._holds, self._listed, self._clearance = holds, listed, clearance
        self.found: tuple[float, Array] | None = None

    def __call__(self, step: TimeStep) -> bool:
        """Returns whether the instant has been found and passed, so that all contacts before it are known."""
        self.found = self.found or self._search(step)
        return self.found is not None and float(step.end[0]) >= self.found[0]

    def _search(self, step: TimeStep) -> tuple[float, Array] | None:
        """Returns the first time in this step at which the test holds, with the states then, or None."""
        start, end, all_bodies = float(step.start[0]), float(step.end[0]), np.arange(len(step.rows))

        def states(time: float) -> Array:
            return step.at(all_bodies, np.full(len(all_bodies), time - start))

        def holds(time: float) -> bool:
            return self._holds(time, states(time))

        samples = np.linspace(start, end, 1 + math.ceil((end - start) / _SAMPLE_EVERY_S))
        overrun = min(end + min(self._clearance / step.closing_speed, _MAX_OVERRUN_S), self._listed[-1])
        early = start
        for late in np.unique(
            (*samples, *self._listed[(start < self._listed) & (self._listed < end)], overrun)
        ).tolist():
            if holds(late):
                while late - early > _PRECISION_S:
                    middle = (early + late) / 2
                    early, late = (early, middle) if holds(middle) else (middle, late)
                return late, states(late)
            early = late
        return None
