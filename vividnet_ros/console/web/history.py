"""Reads memory for the page's scrubber: a stretch of the main time-line, and the forks that branch from it.

Positions on the time-line are observation ids. Stamps would not do, since they restart with each video file and have
long gaps where nothing was recorded.
"""

from collections import deque
from dataclasses import asdict
from typing import Any

from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.memory.prediction_monitor import Surprise
from vividnet_ros.memory.timelines import Timeline
from vividnet_ros.query.planner_api import MAX_SURPRISES
from vividnet_ros.ros.client.operator_client import OperatorClient
from vividnet_ros.scene.model import MAIN_TIMELINE, Kind, Observation

# The maximum forks listed for a stretch, newest kept. A planner may store very many, which would swamp the list and
# slow a reply that the page asks for repeatedly.
MAX_FORKS = 60


class History:
    """Looks up remembered observations and forks, and collects recent surprises to show with the forks."""

    def __init__(self, client: OperatorClient) -> None:
        self._client, self._surprises = client, deque[Surprise](maxlen=MAX_SURPRISES)

    def at(self, number: int, backwards: bool = False) -> Observation:
        """Returns the perceived observation with this id.

        If there is none, it returns the next one in the given direction, or failing that the nearest in the other.
        """
        for back in (backwards, not backwards):
            test = f"id {'<=' if back else '>='} {number}"
            result = self._client.replay(origin="perceived", where=test, order_by="id", descending=back, limit=1)
            if result.observations:
                return result.observations[0]
        raise VividNetError("nothing has been perceived yet", Status.STALE)

    def stretch(self, length: int, around: int) -> dict[str, Any] | None:
        """Describes `length` ids of the main time-line: their two ends, and the forks that start among them.

        The stretch is centred on the id `around`, or ends at the newest id if that is 0. Returns None if nothing has
        been perceived.
        """
        main, *others = self._client.timelines()
        if main.first_id is None or main.last_id is None:
            return None
        end = min(max(around + length // 2, main.first_id + length), main.last_id) if around else main.last_id
        first, last = self.at(end - length), self.at(end, backwards=True)
        self._surprises.extend(self._client.surprises())
        surprises, roots = self._surprises.copy(), _roots(others)
        # A fabricated time-line that a prediction starts from is not listed. The prediction is shown as a what-if.
        premises = {fork.number for fork in others if fork.kind is Kind.FABRICATED}
        premises &= {fork.parent for fork in others if fork.kind is Kind.PREDICTED}
        forks = [
            fork
            for fork in others
            if fork.number not in premises and end - length <= (roots[fork.number] or end) <= end
        ]
        return {
            "ends": [{"id": scene.id, "time": scene.time} for scene in (first, last)],
            "whole": main.last_id - main.first_id <= length,
            "left_out": max(len(forks) - MAX_FORKS, 0),
            "forks": [
                asdict(fork)
                | {"over": (fork.last_stamp_ns or 0) < (main.last_stamp_ns or 0), "supposing": fork.parent in premises}
                | {"root": roots[fork.number], "surprises": [asdict(s) for s in surprises if s.timeline == fork.number]}
                for fork in forks[-MAX_FORKS:]
            ],
        }


def _roots(timelines: list[Timeline]) -> dict[int, int | None]:
    """Maps each fork to the id of the perceived observation that it descends from, even through other forks.

    The id is None if the fork has no such origin, or if memory no longer holds a fork in between.
    """
    roots: dict[int, int | None] = {}
    for fork in timelines:
        roots[fork.number] = fork.forked_from if fork.parent == MAIN_TIMELINE else roots.get(fork.parent or 0)
    return roots
