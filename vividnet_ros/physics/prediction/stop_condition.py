"""Finds the instant at which a prediction's test first holds."""

import math
from collections.abc import Callable

import numpy as np

from vividnet_ros.physics.planar.stepping import TimeStep
from vividnet_ros.scene.planar.polygons import Array

_LOOK_EVERY_S, _PRECISION_S, _MAX_OVERRUN_S = 1 / 120, 1e-5, 0.02


class StopCondition:
    """Watches the strides of one scene. `holds` takes a time and the bodies' (N, STATE) states at it.

    Bodies bounce up to `clearance` before their drawn outlines meet. So the test is also tried that
    far past each impact, as if it had not happened, and a test of distance sees every contact.
    """

    def __init__(self, holds: Callable[[float, Array], bool], listed: Array, clearance: float) -> None:
        self._holds, self._listed, self._clearance = holds, listed, clearance
        self.found: tuple[float, Array] | None = None

    def __call__(self, stride: TimeStep) -> bool:
        """Whether the instant has been found and passed, so that all contacts before it are known."""
        self.found = self.found or self._search(stride)
        return self.found is not None and float(stride.end[0]) >= self.found[0]

    def _search(self, stride: TimeStep) -> tuple[float, Array] | None:
        start, end, everyone = float(stride.start[0]), float(stride.end[0]), np.arange(len(stride.rows))

        def states(time: float) -> Array:
            return stride.at(everyone, np.full(len(everyone), time - start))

        def holds(time: float) -> bool:
            return self._holds(time, states(time))

        looks = np.linspace(start, end, 1 + math.ceil((end - start) / _LOOK_EVERY_S))
        overrun = min(end + min(self._clearance / stride.closing_speed, _MAX_OVERRUN_S), self._listed[-1])
        early = start
        for late in np.unique((*looks, *self._listed[(start < self._listed) & (self._listed < end)], overrun)).tolist():
            if holds(late):
                while late - early > _PRECISION_S:
                    middle = (early + late) / 2
                    early, late = (early, middle) if holds(middle) else (middle, late)
                return late, states(late)
            early = late
        return None
