"""Runs queries against a memory and a predictor, each of which may be in this process or in another node."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import product

from vividnet_ros import deadline
from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.expressions import names
from vividnet_ros.expressions.evaluate import GEOMETRY
from vividnet_ros.expressions.tree import Expression, Name, Reference
from vividnet_ros.memory.origin import From, Origin
from vividnet_ros.memory.replay.request import EVERY_OBJECT, Replay, ReplayPlan
from vividnet_ros.memory.replay.result import Result, of_timelines
from vividnet_ros.query.execution.changes import changes
from vividnet_ros.query.execution.fabrication import SceneEditor
from vividnet_ros.query.execution.memory_access import Memory
from vividnet_ros.query.execution.removals import predict_removals
from vividnet_ros.query.execution.rendering import check_rendering, rendered
from vividnet_ros.query.execution.stated_actions import actions_of
from vividnet_ros.query.execution.timeline_writer import TimelineWriter
from vividnet_ros.query.execution.until_test import check_until
from vividnet_ros.query.language.error_location import pointing_into
from vividnet_ros.query.language.parser import parse_expression, parse_query
from vividnet_ros.query.language.requests import Add, Changes, Fabricate, Predict, Query, Timelines
from vividnet_ros.scene.clock import clock_of
from vividnet_ros.scene.handles import reference_in
from vividnet_ros.scene.model import METRES, Kind, Observation, Pose
from vividnet_ros.scene.motion.actions import ActionKind
from vividnet_ros.scene.motion.trajectory import Trajectory, imagined
from vividnet_ros.scene.solid import SOLID_SHAPES
from vividnet_ros.scene.solid_columns import shape_key

# The time limit for a query with all its inner queries, in seconds. It is twice the limit for one replay or prediction,
# so that one of those can start from the result of another.
MAX_QUERY_S = 30.0
# The maximum length, in characters, of a query that counts as quick. A longer one may be slow even to parse.
_MAX_QUICK_QUERY_LENGTH = 500
# A call of a function that measures geometry, which may be slow.
_GEOMETRY_CALL = re.compile(rf"\b({'|'.join(GEOMETRY)})\b", re.IGNORECASE)
_within_limit = deadline.within(MAX_QUERY_S, "the query")


@lru_cache(maxsize=128)
def is_quick_query(text: str) -> bool:
    """Returns whether a query is sure to be quick: a short replay of `latest`, with no geometry and no pictures."""
    if len(text) > _MAX_QUICK_QUERY_LENGTH or _GEOMETRY_CALL.search(text):
        return False
    try:
        query = parse_query(text)
    except VividNetError:
        return False
    request = query.request if isinstance(query, Query) and not query.inner else None
    return isinstance(request, Replay) and request.origin == Origin() and not (request.render or request.photos)


class QueryEngine:
    """Parses queries and runs them, innermost first. Predictions and fabrications are stored as new time-lines."""

    def __init__(
        self, memory: Memory, predict: Callable[[Predict], Trajectory], timeline_writer: TimelineWriter
    ) -> None:
        self._memory, self._predict, self._timeline_writer = memory, predict, timeline_writer
        self._detected = set[str]()

    @_within_limit
    def query(self, text: str, source: str = "", max_age_ns: int = 0, page: str = "") -> Result:
        """Runs query text. `source` and `max_age_ns` narrow whichever origin it names."""
        vocabulary = self._timeline_writer.network().knowledge.vocabulary
        with pointing_into(text, "statement", vocabulary):
            query = parse_query(text)
            if page:
                if not (isinstance(query, Query) and isinstance(query.request, Replay)):
                    raise VividNetError("only a replay has pages")
                query = replace(query, request=replace(query.request, page=page))
            if isinstance(query, Timelines):
                return of_timelines(self._memory.timelines(query.action, query.number))
            if isinstance(query, Changes):
                return self._changes(query.since, query.source or source, max_age_ns)
            return self._run(query, source, max_age_ns)

    def knows_subjects(self, text: str) -> bool:
        """Returns whether a replay's subjects can be checked without asking memory."""
        query, network = parse_query(text), self._timeline_writer.network()
        subjects = query.request.subjects if isinstance(query, Query) and isinstance(query.request, Replay) else ()
        known = (network.knowledge.vocabulary.all_symbols, network.added_specimens, self._detected, SOLID_SHAPES)
        return all(
            any(name in each for each in known) for name in subjects if isinstance(name, str) and name != EVERY_OBJECT
        )

    def known_subjects(self, given: Sequence[Reference]) -> tuple[Reference, ...]:
        """Returns a replay's subjects as memory knows them. Raises an error for a name that means nothing."""
        network = self._timeline_writer.network()
        vocabulary = network.knowledge.vocabulary
        known, subjects = vocabulary.all_symbols.union(network.added_specimens), list[Reference]()
        for subject in given:
            is_symbol = isinstance(subject, str) and subject != EVERY_OBJECT
            if is_symbol and (subject := vocabulary.look_up(str(subject), known)) not in known:
                if subject in SOLID_SHAPES:
                    # A detector may have a class of this name too.
                    subjects.append(shape_key(str(subject)))
                elif (track := reference_in(str(subject))) is not None:
                    subject = track
                elif not self._was_detected(str(subject)):
                    last_seen = self._memory.replay(Replay(Origin(From.PERCEIVED), (EVERY_OBJECT,), last=True)).rows
                    choices = (*known, *self._detected, *SOLID_SHAPES, *(str(row["symbol"]) for row in last_seen))
                    raise names.unknown_name_error("symbol", str(subject), choices, Status.UNKNOWN_OBJECT)
            # A trained primitive's name stands for all of its marks.
            subjects += (subject, *(() if subject in network.capsules else vocabulary.families.get(str(subject), ())))
        return tuple(subjects)

    @_within_limit
    def replay(self, request: Replay) -> Result:
        """Checks that the subjects are known symbols or shapes, has memory run the replay, and renders it if asked."""
        result = self._memory.replay(replace(request, subjects=self.known_subjects(request.subjects)))
        return replace(result, frames=rendered(result.observations, request.camera)) if request.render else result

    @_within_limit
    def fabricate(self, request: Fabricate) -> Result:
        """Applies the changes to the origin, or to an empty scene, and stores the result on a new time-line."""
        check_rendering(1, request.camera)
        editor = SceneEditor(self._timeline_writer.network(), self._timeline_writer.new_track)
        if request.origin:
            start = self._memory.last(request.origin)
        else:
            start = self._empty_scene(any(isinstance(add, Add) and editor.adds_solid(add) for add in request.changes))
        scene = replace(
            start,
            kind=Kind.FABRICATED,
            objects=tuple(map(imagined, start.objects)),
            ended=(),
            near_misses=(),
            sequence=0,
        )
        for change in request.changes:
            deadline.left()
            scene = editor.apply(scene, change)
        return _imagined_result(
            [self._timeline_writer.fabrication(scene, start, request.keep)], start, request.render, request.camera
        )

    def _was_detected(self, name: str) -> bool:
        """Returns whether memory holds a symbol that was never taught, which is then a class of the user's detector."""
        if name not in self._detected:
            origin, counted = Origin(From.PERCEIVED), (("id", parse_expression("id")),)
            if self._memory.replay(Replay(origin, (name,), maps=counted, last=True)).rows:
                self._detected.add(name)
        return name in self._detected

    def _changes(self, since: float | str | Origin | Query, source: str, max_age_ns: int) -> Result:
        """Compares the latest scene with an earlier one, from the same camera if that was watching then."""
        now = self._memory.last(Origin(source=source, max_age_ns=max_age_ns))
        if isinstance(since, Query):
            since = self._inner_origin(since, source, 0)
        if not isinstance(since, Origin):
            test = f"clock <= {clock_of(since)!r}" if isinstance(since, str) else f"age >= {min(since, 1e18)!r}"
            sources = dict.fromkeys((now.source, source))
            then = Replay(where=parse_expression(f"{test} AND id <= {now.id}"), last=True)
            # If nothing was watched by then, the first that was stands in.
            for request, camera in product((then, Replay(limit=1)), sources):
                if number := self._memory.replay(
                    replace(request, origin=Origin(From.PERCEIVED, source=camera))
                ).origin_id:
                    break
            since = Origin(From.OBSERVATION, number or 0)
        return changes(self._memory.last(since), now, self._timeline_writer.network())

    def _empty_scene(self, for_solids: bool) -> Observation:
        """Returns an empty scene in the latest observation's unit. Before any, it is in pixels unless `for_solids`."""
        try:
            latest = self._memory.last(Origin())
        except VividNetError as error:
            if error.status is not Status.STALE:
                raise
            return Observation(unit=METRES) if for_solids else Observation()
        if latest.unit != METRES:
            return Observation()
        return Observation(unit=METRES, resolution=latest.resolution, frame_id=latest.frame_id)

    def _run(self, query: Query, source: str, max_age_ns: int) -> Result:
        """Resolves the query's origin, and then runs its replay, fabrication or prediction."""
        request, origin = query.request, query.request.origin
        source = (origin and origin.source) or source
        if query.inner:
            origin = self._inner_origin(query.inner, source, max_age_ns)
        elif origin:
            origin = replace(origin, source=source, max_age_ns=max_age_ns)
        if isinstance(request, Fabricate):
            return self.fabricate(replace(request, origin=origin))
        assert origin is not None
        if isinstance(request, Replay):
            return self.replay(replace(request, origin=origin))
        request = replace(request, origin=origin)
        vocabulary = self._timeline_writer.network().knowledge.vocabulary
        check_until(request.until, vocabulary)
        if query.stated_actions:
            start = self._memory.last(origin)
            request = replace(request, start=start, actions=actions_of(query.stated_actions, start, vocabulary))
            if any(stated.kind is ActionKind.REMOVAL for stated in query.stated_actions):
                return predict_removals(request, start, self._predict)
        # Store the prediction here and not in the predictor, and only once its rendering is known to be allowed.
        trajectory = self._predict(replace(request, uncertain=True, store=False, keep=False, render=False))
        check_rendering(len(trajectory.stamps_ns) * request.render, request.camera)
        trajectory, steps = self._timeline_writer.prediction(trajectory, request)
        result = _imagined_result(steps, trajectory.start, request.render, request.camera)
        return replace(result, contacts=trajectory.contacts.of(0), simulator=trajectory.simulator)

    def _inner_origin(self, inner: Query, source: str, max_age_ns: int) -> Origin:
        """Runs the query in `FROM ( )`, and returns its last observation as an origin."""
        request = replace(inner.request, render=False)
        if isinstance(request, Replay):
            if ReplayPlan(request).summary:
                raise VividNetError("the query in FROM ( ) sums its rows up, so it has no last observation")
            # Only the last row matters, so ask for that row alone where this does not change the meaning.
            if not request.order_by and request.limit is None and not request.last and "id" not in dict(request.maps):
                request = replace(request, order_by=Expression("id", Name("id")), descending=True, limit=1)
        result = self._run(replace(inner, request=request), source, max_age_ns)
        if result.next_page:
            advice = "Give it a smaller LIMIT"
            raise VividNetError(
                f"the query in FROM ( ) has more rows than the limit of a page. {advice}", Status.OVER_LIMIT
            )
        if not (isinstance(request, Replay) or result.observations):
            raise VividNetError("the query in FROM ( ) has REMOVE EACH, so it has no last observation")
        last = result.origin_id if isinstance(request, Replay) else result.observations[-1].id
        if last is None:
            raise VividNetError("the query in FROM ( ) matched no observation", Status.UNKNOWN_OBJECT)
        return Origin(From.OBSERVATION, last)


def _imagined_result(observations: list[Observation], start: Observation, render: bool, camera: Pose | None) -> Result:
    frames = rendered(observations, camera) if render else []
    return Result(observations, frames=frames, origin_id=start.id, origin_stamp_ns=start.stamp_ns)
