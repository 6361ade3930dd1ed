"""The methods that a planner calls. `VividNet` (in one process) and `Client` (over ROS) both inherit them."""

import re
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

from vividnet_ros import deadline
from vividnet_ros.errors import VividNetError
from vividnet_ros.expressions.tree import Reference
from vividnet_ros.learning.questions.question import Learnt, Question
from vividnet_ros.memory.crossings import Crossing, checked_zones
from vividnet_ros.memory.origin import From, Origin
from vividnet_ros.memory.prediction_monitor import Surprise
from vividnet_ros.memory.replay.request import Replay
from vividnet_ros.memory.replay.result import Result
from vividnet_ros.memory.timelines import Timeline
from vividnet_ros.physics.prediction.output_times import output_times
from vividnet_ros.query.arguments import converts_arguments
from vividnet_ros.query.language.error_location import pointing_into
from vividnet_ros.query.language.parser import parse_expression, parse_origin
from vividnet_ros.query.language.query_writer import fabricate_text, removals_text, replay_text
from vividnet_ros.query.language.requests import DEFAULT_STEP_S, Change, Fabricate, Predict
from vividnet_ros.query.language.syntax import quoted
from vividnet_ros.scene.model import NANOSECONDS, Kind, Observation
from vividnet_ros.scene.motion.actions import Action, Actions
from vividnet_ros.scene.motion.trajectory import Trajectory

# The maximum number of unread surprises, and of unread crossings. The oldest are dropped, so that memory use stays
# bounded for a caller who never reads them.
MAX_SURPRISES = 1000


class PlannerApi(ABC):
    """The planner's interface for querying, replaying, predicting and fabricating scenes.

    An `origin` is an observation from memory, or text as in a query: "latest", "@12" or "TIMELINE 3". `source` chooses
    a camera, and `max_age` is the greatest acceptable age of `latest`. `max_age` and `timeout` are in seconds. Every
    refusal is a `VividNetError`.
    """

    def __init__(self) -> None:
        self._surprises = deque[Surprise](maxlen=MAX_SURPRISES)
        self._crossings = deque[Crossing](maxlen=MAX_SURPRISES)

    @converts_arguments
    def query(
        self, text: str, *, source: str = "", max_age: float | None = None, page: str = "", timeout: float | None = None
    ) -> Result:
        """Runs query text. `page` is the `next_page` of an earlier result of the same query."""
        with deadline.within(timeout, "the call"):
            return self._query(text, source, _nanoseconds(max_age), page)

    def pages(self, text: str, *, source: str = "", timeout: float | None = None) -> Iterator[Result]:
        """Yields every page of a query's result. The timeout applies to each page separately."""
        yield (result := self.query(text, source=source, timeout=timeout))
        while result.next_page:
            yield (result := self.query(text, source=source, page=result.next_page, timeout=timeout))

    @converts_arguments
    def replay(
        self,
        *subjects: Reference,
        origin: str | Observation | None = None,
        last: bool = False,
        where: str = "",
        maps: Mapping[str, str] | None = None,
        group_by: str | Sequence[str] = (),
        having: str = "",
        order_by: str = "",
        descending: bool = False,
        limit: int | None = None,
        photos: bool = False,
        source: str = "",
        max_age: float | None = None,
        page: str = "",
        timeout: float | None = None,
    ) -> Result:
        """Searches memory, as a REPLAY query does. Expressions such as `where` are given as query text.

        The result has a row for each instance of the `subjects`, which are symbols and tracks. With no subjects, it has
        a row for each observation.
        """
        request = Replay(
            _origin(origin or ("perceived" if last else "latest")),
            subjects,
            parse_expression(where) if where else None,
            tuple((name, parse_expression(text)) for name, text in (maps or {}).items()),
            tuple(map(parse_expression, [group_by] * bool(group_by) if isinstance(group_by, str) else group_by)),
            parse_expression(having) if having else None,
            parse_expression(order_by) if order_by else None,
            descending,
            limit,
            last,
            photos=photos,
        )
        return self.query(replay_text(request), source=source, max_age=max_age, page=page, timeout=timeout)

    def arrivals(
        self,
        line: Sequence[float] | Sequence[Sequence[float]],
        *,
        origin: str | Observation = "latest",
        source: str = "",
        max_age: float | None = None,
        timeout: float | None = None,
    ) -> Result:
        """Returns a row for each object whose centre will cross a line, the soonest first. `line` has its two ends.

        A row has the object's present `x`, `y` and `angle`, the `seconds` until it arrives, and that `arrival_time`.
        """
        if len(ends := checked_zones({"line": line})["line"]) != 2:
            raise VividNetError(f"a line has two ends, and this has {len(ends)}")
        maps = {name: name for name in ("x", "y", "angle")}
        maps |= {
            "seconds": f"arrival({', '.join(map(repr, ends.view(float).tolist()))})",
            "arrival_time": "time + seconds",
        }
        return self.replay(
            "*", origin=origin, where="seconds >= 0", maps=maps, order_by="seconds", source=source, max_age=max_age,
            timeout=timeout,
        )  # fmt: skip

    @converts_arguments
    def changes(
        self,
        since: float | timedelta | str | datetime | Observation,
        *,
        source: str = "",
        max_age: float | None = None,
        timeout: float | None = None,
    ) -> Result:
        """Returns a row for each object that has moved, come or gone, as a CHANGES query does.

        `since` is a calendar time, an observation from memory, or a time before the latest observation: seconds, a
        `timedelta`, or text such as "2h".
        """
        since = since.total_seconds() if isinstance(since, timedelta) else since
        if isinstance(since, str) and re.fullmatch(r"\s*[0-9]+(\.[0-9]*)?\s*(ms|s|min|h)\s*", since, re.IGNORECASE):
            moment = since
        elif isinstance(since, Observation):
            moment = f"@{_origin(since).number}"
        elif isinstance(since, str | datetime):
            moment = quoted(str(since), "'")
        elif 0 <= since < 2**31:
            moment = f"{abs(since)!r}s"
        else:
            raise VividNetError(f"since must lie between 0 and {2**31} seconds, not {since}")
        return self.query(f"CHANGES SINCE {moment}", source=source, max_age=max_age, timeout=timeout)

    @converts_arguments
    def predict(
        self,
        duration: float = 0.0,
        *actions: Action,
        origin: str | Observation = "latest",
        start: Observation | None = None,
        step: float = DEFAULT_STEP_S,
        stamps_ns: Sequence[int] = (),
        candidates: Sequence[Sequence[Action]] = ((),),
        gravity: tuple[float, float] = (0.0, 0.0),
        until: str = "",
        uncertain: bool = False,
        store: bool = False,
        keep: bool = False,
        source: str = "",
        max_age: float | None = None,
        timeout: float | None = None,
    ) -> Trajectory:
        """Predicts the future of the origin, or of `start`, a scene that need not be in memory.

        Each of the `candidates` is a list of actions that is rolled out separately, and `actions` apply in all of them.
        `duration` and `step` are in seconds. The absolute `stamps_ns`, if given, replace both.
        """
        if not candidates:
            raise VividNetError("there is no candidate to roll out")
        if not stamps_ns:
            output_times(duration, step)
        parsed_origin = _origin(origin)
        request = Predict(
            Origin(parsed_origin.kind, parsed_origin.number, source, _nanoseconds(max_age)),
            start,
            duration,
            step,
            tuple(map(int, stamps_ns)),
            Actions(len(candidates), gravity=complex(*gravity)).including(actions, candidates),
            uncertain,
            parse_expression(until) if until else None,
            store or keep,
            keep,
        )
        with deadline.within(timeout, "the call"), pointing_into(until, "expression"):
            return self._predict(request)

    @converts_arguments
    def removals(
        self,
        duration: float = 1.0,
        *,
        origin: str | Observation = "latest",
        source: str = "",
        max_age: float | None = None,
        timeout: float | None = None,
    ) -> dict[int, dict[int, float]]:
        """Predicts what would move within `duration` seconds if each object among solids were taken away.

        Maps each object's track to the tracks that may then move, and those to their probabilities.
        """
        text, found = removals_text(_origin(origin), duration), dict[int, dict[int, float]]()
        rows: list[dict[str, Any]] = self.query(text, source=source, max_age=max_age, timeout=timeout).rows
        for row in rows:
            found.setdefault(row["removed"], {}).update({row["moves"]: row["probability"]} if row["moves"] else {})
        return found

    @converts_arguments
    def fabricate(
        self,
        *changes: Change,
        origin: str | Observation | None = None,
        keep: bool = False,
        source: str = "",
        max_age: float | None = None,
        timeout: float | None = None,
    ) -> Observation:
        """Applies the changes to the origin, or to an empty scene, and stores the result on a new time-line."""
        text = fabricate_text(Fabricate(_origin(origin) if origin else None, changes, keep))
        return self.query(text, source=source, max_age=max_age, timeout=timeout).observations[0]

    def timelines(self, *, timeout: float | None = None) -> list[Timeline]:
        """Returns the main time-line, followed by the imagined ones."""
        rows: list[dict[str, Any]] = self.query("TIMELINES", timeout=timeout).rows
        return [replace(Timeline(**row), kind=Kind(row["kind"])) for row in rows]

    def surprises(self) -> list[Surprise]:
        """Returns the surprises since the last call, oldest first."""
        return [self._surprises.popleft() for _ in range(len(self._surprises))]

    def crossings(self) -> list[Crossing]:
        """Returns the objects that have crossed a line or entered a region since the last call, oldest first."""
        return [self._crossings.popleft() for _ in range(len(self._crossings))]

    @abstractmethod
    def questions(self) -> list[Question]:
        """Returns the open questions about unknown objects, oldest first."""

    @abstractmethod
    def answer(self, id: int, text: str) -> Learnt:  # noqa: A002
        """Answers the question with this id, as in `answer(question.id, "this is a valve")`."""

    @abstractmethod
    def _query(self, text: str, source: str, max_age_ns: int, page: str) -> Result: ...

    @abstractmethod
    def _predict(self, request: Predict) -> Trajectory: ...


def _nanoseconds(max_age: float | None) -> int:
    """Converts `max_age` from seconds to nanoseconds. None becomes 0, which means no limit."""
    if max_age is not None and not 0 < max_age < 2**31:
        raise VividNetError(f"max_age must lie between 0 and {2**31} seconds, not {max_age}")
    return 0 if max_age is None else max(round(max_age * NANOSECONDS), 1)


def _origin(origin: str | Observation) -> Origin:
    if isinstance(origin, str):
        return parse_origin(origin)
    if origin.id is None:
        raise VividNetError("that observation has no id, so it is not one from memory. `predict` takes it as `start`")
    return Origin(From.OBSERVATION, origin.id)
