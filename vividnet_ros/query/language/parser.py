"""Parses query text into requests, with the LALR grammar in `grammar.lark`."""

import math
import re
import sys
from dataclasses import replace
from functools import lru_cache
from typing import Any

from lark import Token, Transformer, Tree, UnexpectedInput, v_args
from lark.exceptions import VisitError

from vividnet_ros.errors import NamedError, Status, VividNetError
from vividnet_ros.expressions import names
from vividnet_ros.expressions.evaluate import COUNT_DISTINCT, SIGNATURES
from vividnet_ros.expressions.names import normal_name
from vividnet_ros.expressions.tree import Call, Constant, Expression, Field, Name, Node, Reference, TrackNumber
from vividnet_ros.memory.origin import From, Origin
from vividnet_ros.memory.replay.request import EVERY_OBJECT, Replay
from vividnet_ros.memory.timelines import TimelineAction
from vividnet_ros.physics.prediction.output_times import output_times
from vividnet_ros.query.language.error_location import pointing_into, unexpected
from vividnet_ros.query.language.requests import (
    DEFAULT_STEP_S,
    Add,
    Changes,
    Copy,
    Fabricate,
    Predict,
    Query,
    Remove,
    Set,
    StatedAction,
    Timelines,
)
from vividnet_ros.query.language.syntax import straightened, syntax_tree, with_its_brackets
from vividnet_ros.query.language.values import looking_at, number, unique_settings
from vividnet_ros.scene.handles import reference_in
from vividnet_ros.scene.model import Observation, Pose
from vividnet_ros.scene.motion.actions import ActionKind

# The maximum length of a query, in characters. It bounds the time spent parsing, and leaves room for a fabrication with
# a few hundred changes.
MAX_QUERY_LENGTH = 20_000
# The maximum depth of the parse tree. Trees are built and evaluated recursively, so this keeps them well within
# Python's recursion limit.
MAX_NESTING = 64

# The seconds in each unit of a duration.
_SECONDS = {"S": 1, "MIN": 60, "H": 3600}
# Alternative spellings of operators.
_SYNONYMS = {"==": "=", "<>": "!=", "≠": "!=", "≤": "<=", "≥": ">="}


def _whole_number(token: Token) -> int:
    """Parses a whole number of at most 18 digits, which always fits in 64 bits."""
    if not token.isdecimal() or len(token) > 18:
        raise NamedError(f"{token:.30} must be a whole number, of 18 digits at most", token, at=token.start_pos)
    return int(token)


def _all_children(_: object, *items: Any) -> tuple[Any, ...]:
    return items


def _only_child(_: object, item: Any) -> Any:
    return item


def _split_origin(origin: Origin | Query, source: str | None) -> tuple[Origin, Query | None]:
    """Splits a FROM clause into an `Origin` with this source, and the inner query if the clause has one."""
    if isinstance(origin, Query):
        return Origin(source=source or ""), origin
    return replace(origin, source=source or ""), None


@v_args(inline=True)
class _RequestBuilder(Transformer[Token, Any]):
    """Turns a parse tree into requests. Each method handles the rule of the same name in `grammar.lark`."""

    def __init__(self, text: str) -> None:
        super().__init__()
        self._text = text

    subjects = maps = keys = grouping = ordering = changes = settings = setting = pair = pose = waypoint = _all_children
    where = origin = height = _only_child

    def timelines(self, action: Token | None = None, number: Token | None = None) -> Timelines:
        return Timelines(TimelineAction[action.type], _whole_number(number)) if action and number else Timelines()

    def replay(self, last: Any, subjects: Any, origin: Any, source: Any, where: Any, maps: Any, *rest: Any) -> Query:
        grouping, ordering, limit, photos, render = rest
        start, inner = _split_origin(origin or Origin(From.PERCEIVED if last else From.LATEST), source)
        (keys, having), (order_by, direction) = grouping or ((), None), ordering or (None, None)
        descending = direction is not None and direction.type == "DESC"
        request = Replay(
            start, subjects or (), where, maps or (), keys, having, order_by, descending, limit, bool(last)
        )
        return Query(replace(request, photos=bool(photos), **render or {}), inner)

    def replay_of_scenes(self, last: Any, *clauses: Any) -> Query:
        return self.replay(last, None, *clauses[:-1], None, clauses[-1])

    def since(self, moment: Any, source: str | None) -> Changes:
        return Changes(moment, source or "")

    def moment(self, given: Any) -> Any:
        if not isinstance(given, Token):
            return given
        return self.text(given).value if given.type == "TEXT" else self.observation_origin(given)

    def every(self) -> str:
        return EVERY_OBJECT

    def mapping(self, expression: Expression, name: str) -> tuple[str, Expression]:
        return name, expression

    def limit(self, count: Token) -> int:
        return _whole_number(count)

    def source(self, token: Token) -> str:
        return str(self.text(token).value)

    def render(self, pose: Any, target: Any) -> dict[str, Any]:
        first, second = (
            [number(coordinate, Observation()) if coordinate else 0.0 for coordinate in given or ()]
            for given in (pose, target)
        )
        return {"render": True, "camera": looking_at(first, second) if target else Pose(*first) if pose else None}

    def predict(self, origin: Any, source: Any, duration: float, step: float | None, actions: Any, *rest: Any) -> Query:
        (start, inner), (until, keep, render) = _split_origin(origin or Origin(), source), rest
        step = DEFAULT_STEP_S if step is None else step
        output_times(duration, step)  # Refuses an endless prediction before its origin is computed.
        request = Predict(start, None, duration, step, until=until, store=True, keep=bool(keep), **render or {})
        return Query(request, inner, actions)

    def duration(self, count: Token, unit: Token) -> float:
        """Returns the duration in seconds."""
        return float(count) / 1000 if unit.type == "MS" else float(count) * _SECONDS[unit.type]

    def actions(self, *clauses: list[StatedAction]) -> tuple[StatedAction, ...]:
        return tuple(action for clause in clauses for action in clause)

    def force(self, vector: Any, target: Reference, height: Any) -> list[StatedAction]:
        return [StatedAction(ActionKind.FORCE, target, (*vector[:2], None, vector[2]), height=height)]

    def torque(self, torque: Expression, target: Reference) -> list[StatedAction]:
        return [StatedAction(ActionKind.FORCE, target, (None, None, torque, None))]

    def impulse(self, vector: Any, target: Reference, height: Any, time: float | None) -> list[StatedAction]:
        return [StatedAction(ActionKind.IMPULSE, target, (*vector[:2], None, vector[2]), time or 0.0, height)]

    def gravity(self, pair: Any) -> list[StatedAction]:
        return [StatedAction(None, "", pair)]

    def drive(self, target: Reference, *waypoints: Any) -> list[StatedAction]:
        return [
            StatedAction(ActionKind.WAYPOINT, target, (*pose, None), time, height) for pose, height, time in waypoints
        ]

    def push(
        self, start: Any, end: Any, speed: Expression, radius: Expression, height: Any, time: float | None
    ) -> list[StatedAction]:
        return [StatedAction(ActionKind.PUSH, "", (*start, *end, speed, radius), time or 0.0, height)]

    def removal(self) -> list[StatedAction]:
        return [StatedAction(ActionKind.REMOVAL, "", ())]

    def fabricate(self, origin: Any, source: Any, changes: Any, keep: Any, render: Any) -> Query:
        start, inner = _split_origin(origin or Origin(), source)
        return Query(Fabricate(start if origin or source else None, changes or (), bool(keep), **render or {}), inner)

    def add(self, symbol: str, values: Any, label: str | None) -> Add:
        return Add(symbol, unique_settings(values or ()), label or "")

    def set(self, target: Reference, name: str, value: Expression) -> Set:
        return Set(target, {name: value})

    def remove(self, target: Reference) -> Remove:
        return Remove(target)

    def copy(self, style: Any, source: Reference, target: Reference) -> Copy:
        return Copy(source, target, bool(style))

    def named_origin(self, word: Token) -> Origin:
        return Origin(From[word.type])

    def observation_origin(self, token: Token) -> Origin:
        return Origin(From.OBSERVATION, int(token[1:]))

    def timeline_origin(self, token: Token) -> Origin:
        return Origin(From.TIMELINE, _whole_number(token))

    def object(self, reference: str) -> Reference:
        return _track_in(reference) if isinstance(reference, Token) else reference

    def name(self, token: Token) -> str:
        return normal_name(token[1:-1].replace('""', '"') if token.type == "QUOTED_NAME" else token)

    @v_args(tree=True)
    def expression(self, tree: Any) -> Expression:
        return Expression(with_its_brackets(self._text, tree.meta.start_pos, tree.meta.end_pos), tree.children[0])

    def any_of(self, *tests: Node) -> Call:
        return Call("or", tests)

    def all_of(self, *tests: Node) -> Call:
        return Call("and", tests)

    def inverted(self, test: Node) -> Call:
        return Call("not", (test,))

    def binary(self, left: Node, sign: Token, right: Node) -> Call:
        return Call(_SYNONYMS.get(sign, str(sign)), (left, right), sign.start_pos)

    def negative(self, value: Node) -> Call:
        return Call("-", (value,))

    def number(self, token: Token) -> Constant:
        if math.isinf(float(token)):
            raise NamedError("the number is too large", token, at=token.start_pos)
        return Constant(float(token))

    def seconds(self, duration: float) -> Constant:
        return Constant(min(duration, sys.float_info.max))

    def text(self, token: Token) -> Constant:
        return Constant(token[1:-1].replace("''", "'"))

    def truth(self, token: Token) -> Constant:
        return Constant(token.type == "TRUE")

    def track(self, token: Token) -> TrackNumber:
        return TrackNumber(_track_in(token))

    @v_args(tree=True)
    def variable(self, tree: Any) -> Name:
        return Name(tree.children[0], tree.meta.start_pos)

    def field(self, owner: Reference, name: str) -> Field:
        return Field(owner, name)

    def distinct(self, token: Token, argument: Node) -> Call:
        if token.lower() != "count":
            raise NamedError("only count() takes DISTINCT", token, at=token.start_pos)
        return Call(COUNT_DISTINCT, (argument,), token.start_pos)

    def call(self, token: Token, *arguments: Node) -> Call:
        function = token.lower()
        counts = sorted(count for name, count in SIGNATURES if name == function)
        if not counts:
            raise names.unknown_name_error(
                "function", function, (name for name, _ in SIGNATURES if name.isidentifier())
            )
        if len(arguments) not in counts:
            cause = f"{function}() takes {' or '.join(map(str, counts))} arguments, not {len(arguments)}"
            raise NamedError(cause, token, at=token.start_pos)
        return Call(function, arguments, token.start_pos)


def _depth(tree: Tree[Token]) -> int:
    depths: dict[int, int] = {}
    for node in tree.iter_subtrees():
        depths[id(node)] = 1 + max((depths.get(id(child), 0) for child in node.children), default=0)
    return depths[id(tree)]


def _parse(text: str, start: str) -> Any:
    """Parses text from the grammar's rule `start`, and enforces the limits on length and nesting."""
    if len(text) > MAX_QUERY_LENGTH:
        raise VividNetError(
            f"the query has {len(text)} characters, over the limit of {MAX_QUERY_LENGTH}", Status.OVER_LIMIT
        )
    if re.search("[\ud800-\udfff]", text):
        raise VividNetError("the query is not valid UTF-8")
    try:
        tree = syntax_tree(text := straightened(text), start)
    except UnexpectedInput as error:
        raise unexpected(text, error) from None
    if _depth(tree) > MAX_NESTING:
        raise VividNetError(f"the query is nested deeper than the limit of {MAX_NESTING}", Status.OVER_LIMIT)
    try:
        return _RequestBuilder(text).transform(tree)
    except VisitError as error:
        raise error.orig_exc from None


@lru_cache(maxsize=128)
def parse_query(text: str) -> Query | Timelines | Changes:
    """Parses a whole query, which may end in a semicolon. Results are cached, since planners repeat their queries.

    The caller, who knows the taught names, points into the text with `pointing_into`.
    """
    query: Query | Timelines | Changes = _parse(text, "statement")
    return query


def parse_origin(text: str) -> Origin:
    """Parses an origin such as `latest`, `@12` or `TIMELINE 3`."""
    with pointing_into(text, "place"):
        origin: Origin = _parse(text, "place")
    return origin


def parse_expression(text: str) -> Expression:
    """Parses a single expression, such as `x > 3 AND near(square)`."""
    with pointing_into(text, "expression"):
        expression: Expression = _parse(text, "expression")
    return expression


def _track_in(token: Token) -> int:
    if (reference := reference_in(token)) is None:
        raise NamedError(f"{token:.40} is neither a track's number nor a handle such as #k7m2x", str(token))
    return reference
