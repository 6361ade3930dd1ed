"""A prediction from request to trajectory: finds its start, rolls it out, and stores it if asked."""

import time
from collections.abc import Callable

from vividnet_ros.expressions import names
from vividnet_ros.expressions.evaluate import Evaluator, Scope, check_names
from vividnet_ros.memory.origin import From, Origin
from vividnet_ros.physics.listing import listing
from vividnet_ros.physics.predictor import Predictor
from vividnet_ros.query.memories import Memory
from vividnet_ros.query.requests import Predict
from vividnet_ros.scene.model import Observation
from vividnet_ros.scene.trajectory import Trajectory


class Forecaster:
    """`newest` gives a camera's latest observation without asking memory, or None where it has none."""

    def __init__(
        self,
        memory: Memory,
        newest: Callable[[str], Observation | None] = lambda source: None,
        clock: Callable[[], int] = time.time_ns,
    ) -> None:
        self._memory, self._newest, self._clock = memory, newest, clock
        self._predictor = Predictor()

    def __call__(self, request: Predict) -> Trajectory:
        offsets = [] if request.stamps_ns else listing(request.duration_s, request.step_s)
        start = request.start or self._start(request.origin)
        offsets = offsets or [stamp - start.stamp_ns for stamp in request.stamps_ns]
        evaluator, test = Evaluator(), request.until
        for reference in check_names(test.tree) if test else ():
            names.require(start, reference)

        def until(scene: Observation) -> bool:
            return test is not None and evaluator.holds(test.tree, Scope(scene))

        trajectory = self._predictor.roll_out(start, offsets, request.forces, request.drives, until if test else None)
        return self._memory.keep_prediction(trajectory) if request.store else trajectory

    def _start(self, origin: Origin) -> Observation:
        if origin.kind is From.LATEST and (newest := self._newest(origin.source)):
            origin.check_age(newest, self._clock())
            return newest
        return self._memory.last(origin)
