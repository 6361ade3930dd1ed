"""Answers PREDICT … REMOVE EACH: what would move if each object were taken away, and how likely that is."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from vividnet_ros.errors import VividNetError
from vividnet_ros.memory.replay.result import Result, Row
from vividnet_ros.query.language.requests import Predict
from vividnet_ros.scene.fixtures import is_fixture
from vividnet_ros.scene.model import Observation, has_solids
from vividnet_ros.scene.motion.actions import Removal
from vividnet_ros.scene.motion.trajectory import Trajectory


def predict_removals(request: Predict, start: Observation, predict: Callable[[Predict], Trajectory]) -> Result:
    """Returns a row for each object and each other that may then move, or one with nulls if none would.

    What would have moved anyway does not count.
    """
    if request.until or request.keep or request.render:
        raise VividNetError("REMOVE EACH gives rows and no time-line, so it cannot have UNTIL, KEEP or RENDER")
    if start.objects and not has_solids(start):
        raise VividNetError("REMOVE EACH needs a scene with solids, and this one is flat")
    taken = [item.track for item in start.objects if not is_fixture(item)]
    # The first candidate leaves everything in place.
    actions = replace(request.actions, count=1 + len(taken)).including((), [(), *([Removal(one)] for one in taken)])
    batch = predict(replace(request, actions=actions, step_s=request.duration_s, uncertain=True, store=False))
    rows: list[Row] = []
    for candidate, track in enumerate(taken, 1):
        assert batch.moved is not None
        chances = batch.moved[candidate, -1] - batch.moved[0, -1]
        moving = [index for index in np.argsort(-chances, kind="stable").tolist() if chances[index] > 0]
        rows += [{"removed": track, "moves": batch.tracks[i], "probability": chances.item(i)} for i in moving]
        rows += [{"removed": track, "moves": None, "probability": None}] * (not moving)
    return Result(rows=rows, origin_id=start.id, origin_stamp_ns=start.stamp_ns, simulator=batch.simulator)
