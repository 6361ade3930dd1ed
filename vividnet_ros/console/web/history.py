"""Reads the main time-line for the page's scrubber: a moment, a stretch, or where an object was some time ago.

Positions on the time-line are observation ids. Stamps would not do, since they restart with each video file and have
long gaps where nothing was recorded.
"""

from typing import Any

from vividnet_ros.console.web.held_scene import with_current_names
from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.expressions.names import means_shape, name_of
from vividnet_ros.memory.timelines import Timeline
from vividnet_ros.ros.client.operator_client import OperatorClient
from vividnet_ros.scene.model import Observation

# A stretch ends at the present if its centre would be within this many lengths of it. It is over 1, so that zooming in
# and out again comes back to the present, though that has moved on.
_REACH = 1.5


class History:
    """Looks up remembered observations. A `source` is one camera, or empty for all."""

    def __init__(self, client: OperatorClient) -> None:
        self._client = client

    def at(self, number: int, backwards: bool = False, source: str = "") -> Observation:
        """Returns the perceived observation with this id.

        If there is none, it returns the next one in the given direction, or failing that the nearest in the other.
        """
        for back in (backwards, not backwards):
            if found := self._first(f"id {'<=' if back else '>='} {number}", back, source):
                return found
        raise VividNetError("nothing has been perceived yet", Status.STALE)

    def stretch(self, main: Timeline, length: int, around: int, including: int) -> dict[str, Any] | None:
        """Describes the two ends of `length` ids of the main time-line, or returns None if that is empty.

        The stretch is centred on the id `around`. If that is 0 or recent, it ends at the present instead, and is
        lengthened to reach the id `including`, if one is given.
        """
        if main.first_id is None or main.last_id is None:
            return None
        in_the_past = around and main.last_id - around > _REACH * length
        end = max(around + length // 2, main.first_id + length) if in_the_past else main.last_id
        start = end - length if in_the_past else min(end - length, including or end)
        return {
            "ends": [{"id": scene.id, "time": scene.time} for scene in (self.at(start), self.at(end, backwards=True))],
            "whole": start <= main.first_id and end == main.last_id,
            "present": end == main.last_id,
        }

    def sighting(self, symbol: str, seconds: float, source: str) -> tuple[Observation, float]:
        """Returns the frame from `seconds` before the newest, and how much older than that it is.

        If the symbol is not in it, even as it would be read now, it returns the symbol's last sighting before then.
        """
        asked, test = self.at(2**53, True, source).time - seconds, f"age >= {seconds:f}"
        if not (found := self._first(test, True, source)):
            raise VividNetError("Memory does not reach back that far.", Status.STALE)
        found = with_current_names(self._client, found)
        is_shape = means_shape(symbol, self._client.network().knowledge.vocabulary)
        names = (name_of(item) if is_shape else item.symbol for item in found.walk())
        if symbol not in names and not (found := self._first(test, True, source, symbol)):
            raise VividNetError(f"No {symbol} was seen then or before.", Status.UNKNOWN_OBJECT)
        return found, asked - found.time

    def _first(self, test: str, backwards: bool, source: str, *symbols: str) -> Observation | None:
        result = self._client.replay(
            *symbols, origin="perceived", where=test, order_by="id", descending=backwards, limit=1, source=source
        )
        return next(iter(result.observations), None)
