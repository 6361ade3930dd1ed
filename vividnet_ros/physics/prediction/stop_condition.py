"""Finds the instant at which a prediction's UNTIL test first holds, by testing many instants at once."""

from collections.abc import Callable

import numpy as np

from vividnet_ros.physics.planar.array_table import runs
from vividnet_ros.physics.planar.simulation import states_in
from vividnet_ros.scene.planar.polygons import Array

# The longest time between two evaluations of the test, in seconds. A test that holds more briefly may be missed, and a
# shorter time costs more evaluations.
_SAMPLE_EVERY_S = 1 / 120
# The search ends at this many seconds, in which a body at 1 m/s moves a hundredth of a millimetre.
_PRECISION_S = 1e-5
# The test is tried at most this many seconds past an impact. Otherwise a very slow impact would extrapolate far into
# motion that never happens.
_MAX_OVERRUN_S = 0.02
# The maximum number of instants that are tested at once. Those after the first that passes are wasted.
_SAMPLES_PER_TEST = 1024
# Each round of the search cuts the interval in which the test begins to hold into this many parts.
_SEARCH_PARTS = 30


class StopCondition:
    """A callback for `simulate` that stops one scene once a test holds. `found` then has the time and the states.

    `holds` takes (N,) times and the bodies' (N, bodies, STATE) states at them, and returns a mask. `listed` are the
    output times, in seconds.

    Bodies bounce up to `clearance` before their drawn outlines meet. So the test is also tried that far past each
    impact, as if the impact had not happened, which lets a test of distance see every contact.
    """

    def __init__(self, holds: Callable[[Array, Array], Array], listed: Array, clearance: float) -> None:
        self._holds, self._listed, self._clearance = holds, listed, clearance
        self.found: tuple[float, Array] | None = None

    def __call__(self, steps: Array) -> bool:
        """Returns whether the instant has been found and passed, so that all contacts before it are known."""
        self.found = self.found or self._search(steps)
        return self.found is not None and steps["end"][-1, 0] >= self.found[0]

    def _search(self, steps: Array) -> tuple[float, Array] | None:
        """Returns the first time in these logged steps at which the test holds, with the states then, or None."""
        step, times = self._samples(*(steps[name][:, 0] for name in ("start", "end", "closing")))
        for first in range(0, len(times), _SAMPLES_PER_TEST):
            tested = slice(first, first + _SAMPLES_PER_TEST)
            if (held := self._holds(times[tested], states_in(steps.take(step[tested], axis=0), times[tested]))).any():
                index = first + int(held.argmax())
                state, late = steps[step[index]][None], float(times[index])
                early = times[index - 1] if index and step[index - 1] == step[index] else state["start"][0, 0]
                while late - early > _PRECISION_S:
                    between = np.linspace(early, late, _SEARCH_PARTS + 1)
                    part = np.append(self._holds(between[1:-1], states_in(state, between[1:-1])), True).argmax()
                    early, late = between[part : part + 2].tolist()
                return late, states_in(state, np.array([late]))[0]
        return None

    def _samples(self, starts: Array, ends: Array, closing: Array) -> tuple[Array, Array]:
        """Returns the steps and the times at which to test, in order."""
        counts = np.ceil((ends - starts) / _SAMPLE_EVERY_S - 1e-6).astype(int).clip(1)
        step, place = runs(counts + 1)
        even = starts[step] + (ends - starts)[step] * (place / counts[step])
        listed = self._listed[(starts[0] < self._listed) & (self._listed < ends[-1])]
        impacts = np.flatnonzero(np.isfinite(closing))
        overruns = ends[impacts] + np.minimum(self._clearance / (closing[impacts] + 1e-30), _MAX_OVERRUN_S)
        step = np.concatenate((step, np.searchsorted(ends, listed), impacts))
        times = np.concatenate((even, listed, np.minimum(overruns, self._listed[-1])))
        order = np.lexsort((times, step))
        return step[order], times[order]
