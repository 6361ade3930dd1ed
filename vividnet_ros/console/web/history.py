"""Memory as the scrubber shows it: a stretch of the main time-line, and the forks that leave it.

Places along it are observation ids, since stamps start again with each file and leave out the nights.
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

MAX_FORKS = 60


class History:
    def __init__(self, link: OperatorClient) -> None:
        self._link, self._surprises = link, deque[Surprise](maxlen=MAX_SURPRISES)

    def at(self, number: int, backwards: bool = False) -> Observation:
        """The perceived observation with this id, or else the next that way, or else the last there is."""
        for back in (backwards, not backwards):
            test = f"id {'<=' if back else '>='} {number}"
            result = self._link.replay(origin="perceived", where=test, order_by="id", descending=back, limit=1)
            if result.observations:
                return result.observations[0]
        raise VividNetError("nothing has been perceived yet", Status.STALE)

    def stretch(self, length: int, around: int) -> dict[str, Any] | None:
        """So many ids around that one, or with 0 the newest."""
        main, *others = self._link.timelines()
        if main.first_id is None or main.last_id is None:
            return None
        end = min(max(around + length // 2, main.first_id + length), main.last_id) if around else main.last_id
        first, last = self.at(end - length), self.at(end, backwards=True)
        self._surprises.extend(self._link.surprises())
        surprises, roots = self._surprises.copy(), _roots(others)
        # A fabrication that a prediction starts from is shown as a part of that.
        premises = {own.number for own in others if own.kind is Kind.FABRICATED}
        premises &= {own.parent for own in others if own.kind is Kind.PREDICTED}
        forks = [
            own for own in others if own.number not in premises and end - length <= (roots[own.number] or end) <= end
        ]
        return {
            "ends": [{"id": own.id, "time": own.time} for own in (first, last)],
            "whole": main.last_id - main.first_id <= length,
            "left_out": max(len(forks) - MAX_FORKS, 0),
            "forks": [
                asdict(own)
                | {"over": (own.last_stamp_ns or 0) < (main.last_stamp_ns or 0), "supposing": own.parent in premises}
                | {"root": roots[own.number], "surprises": [asdict(s) for s in surprises if s.timeline == own.number]}
                for own in forks[-MAX_FORKS:]
            ],
        }


def _roots(timelines: list[Timeline]) -> dict[int, int | None]:
    """The perceived observation that each goes back to, through any forks of forks that memory still holds."""
    roots: dict[int, int | None] = {}
    for own in timelines:
        roots[own.number] = own.forked_from if own.parent == MAIN_TIMELINE else roots.get(own.parent or 0)
    return roots
