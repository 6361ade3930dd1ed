"""Reads query text into requests."""

import difflib
import math
import re
from functools import cache
from pathlib import Path
from typing import Any

from lark import Lark, Token, Transformer, Tree, UnexpectedInput, v_args
from lark.exceptions import VisitError

from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.expressions import names
from vividnet_ros.expressions.evaluate import SIGNATURES
from vividnet_ros.expressions.names import normal_name
from vividnet_ros.expressions.tree import Call, Constant, Expression, Field, Name, Node, Reference, TrackNumber
from vividnet_ros.memory.origin import From, Origin
from vividnet_ros.memory.replay import Replay
from vividnet_ros.physics.listing import listing
from vividnet_ros.query.requests import DEFAULT_STEP_S, Add, Copy, Fabricate, Predict, Push, Query, Remove, Set

LONGEST_QUERY = 20_000
DEEPEST_NESTING = 64

_PLAIN_WORDS = {
    "NAME": "a name",
    "QUOTED_NAME": "a name",
    "NUMBER": "a number",
    "TEXT": "'text'",
    "TRACK": "a #track",
    "OBSERVATION": "an @id",
    "S": "s",
    "MS": "ms",
    "$END": "the end",
}
_SYNONYMS = {"==": "=", "<>": "!="}


@cache
def _grammar() -> Lark:
    text = Path(__file__).with_name("grammar.lark").read_text(encoding="utf-8")
    return Lark(text, start=["query", "expression"], parser="lalr", maybe_placeholders=True, propagate_positions=True)


def _whole(token: Token) -> int:
    if not token.isdecimal() or len(token) > 18:
        raise VividNetError(
            f"line {token.line}, column {token.column}: {token} must be a whole number, of 18 digits at most"
        )
    return int(token)


def _listed(_: object, *items: Any) -> tuple[Any, ...]:
    return items


def _only(_: object, item: Any) -> Any:
    return item


def _split(origin: Origin | Query | None) -> tuple[Origin | None, Query | None]:
    return (None, origin) if isinstance(origin, Query) else (origin, None)


@v_args(inline=True)
class _Builder(Transformer[Token, Any]):
    """Each method builds the rule of its name in `grammar.lark`."""

    def __init__(self, text: str) -> None:
        super().__init__()
        self._text = text

    symbols = maps = keys = grouping = ordering = pushes = changes = settings = setting = _listed
    where = query_origin = _only

    def replay(
        self, symbols: Any, origin: Any, where: Any, maps: Any, grouping: Any, ordering: Any, limit: Any, render: Any
    ) -> Query:
        start, inner = _split(origin)
        (keys, having), (order_by, way) = grouping or ((), None), ordering or (None, None)
        descending = way is not None and way.type == "DESC"
        return Query(
            Replay(
                start or Origin(),
                symbols or (),
                where,
                maps or (),
                keys,
                having,
                order_by,
                descending,
                limit,
                bool(render),
            ),
            inner,
        )

    def mapping(self, expression: Expression, name: str) -> tuple[str, Expression]:
        return name, expression

    def limit(self, count: Token) -> int:
        return _whole(count)

    def predict(self, origin: Any, duration: float, step: float | None, pushes: Any, until: Any, render: Any) -> Query:
        start, inner = _split(origin)
        step = DEFAULT_STEP_S if step is None else step
        listing(duration, step)  # Refuses an endless prediction before its origin is computed.
        return Query(
            Predict(start or Origin(), duration_s=duration, step_s=step, until=until, store=True, render=bool(render)),
            inner,
            pushes,
        )

    def duration(self, number: Token, unit: Token) -> float:
        return float(number) / (1000 if unit.type == "MS" else 1)

    def force(self, fx: Expression, fy: Expression, target: Reference) -> Push:
        return Push(target, fx, fy)

    def torque(self, torque: Expression, target: Reference) -> Push:
        return Push(target, torque=torque)

    def fabricate(self, origin: Any, changes: Any, render: Any) -> Query:
        start, inner = _split(origin)
        return Query(Fabricate(start, changes or (), bool(render)), inner)

    def add(self, symbol: str, values: Any, label: str | None) -> Add:
        return Add(symbol, values or (), label or "")

    def set(self, target: Reference, name: str, value: Expression) -> Set:
        return Set(target, ((name, value),))

    def remove(self, target: Reference) -> Remove:
        return Remove(target)

    def copy(self, source: Reference, target: Reference) -> Copy:
        return Copy(source, target)

    def named_origin(self, word: Token) -> Origin:
        return Origin(From[word.type])

    def observation_origin(self, token: Token) -> Origin:
        return Origin(From.OBSERVATION, int(token[1:]))

    def timeline_origin(self, token: Token) -> Origin:
        return Origin(From.TIMELINE, _whole(token))

    def object(self, reference: str) -> Reference:
        return int(reference[1:]) if isinstance(reference, Token) else reference

    def name(self, token: Token) -> str:
        return normal_name(token.strip('"'))

    @v_args(tree=True)
    def expression(self, tree: Any) -> Expression:
        return Expression(self._text[tree.meta.start_pos : tree.meta.end_pos], tree.children[0])

    def any_of(self, *tests: Node) -> Call:
        return Call("or", tests)

    def all_of(self, *tests: Node) -> Call:
        return Call("and", tests)

    def inverted(self, test: Node) -> Call:
        return Call("not", (test,))

    def binary(self, left: Node, sign: Token, right: Node) -> Call:
        return Call(_SYNONYMS.get(sign, str(sign)), (left, right))

    def negative(self, value: Node) -> Call:
        return Call("-", (value,))

    def number(self, token: Token) -> Constant:
        if math.isinf(float(token)):
            raise VividNetError(f"line {token.line}, column {token.column}: the number is too large")
        return Constant(float(token))

    def text(self, token: Token) -> Constant:
        return Constant(token[1:-1].replace("''", "'"))

    def truth(self, token: Token) -> Constant:
        return Constant(token.type == "TRUE")

    def track(self, token: Token) -> TrackNumber:
        return TrackNumber(int(token[1:]))

    def variable(self, name: str) -> Name:
        return Name(name)

    def field(self, owner: Reference, name: str) -> Field:
        return Field(owner, name)

    def call(self, token: Token, *arguments: Node) -> Call:
        function = token.lower()
        counts = sorted(count for name, count in SIGNATURES if name == function)
        if not counts:
            raise names.unknown("function", function, (name for name, _ in SIGNATURES if name.isalpha()))
        if len(arguments) not in counts:
            raise VividNetError(f"{function}() takes {' or '.join(map(str, counts))} arguments, not {len(arguments)}")
        return Call(function, arguments)


def _mistake(text: str, error: Any) -> VividNetError:
    """Says where the text went wrong, what could stand there, and the nearest of those words."""
    ended = getattr(error, "token", None) is not None and error.token.type == "$END"
    position = len(text.rstrip()) if ended else error.pos_in_stream
    line, column = text.count("\n", 0, position) + 1, position - text.rfind("\n", 0, position)
    terminals = {terminal.name: terminal.pattern.value.upper() for terminal in _grammar().terminals} | _PLAIN_WORDS
    expected = sorted({terminals.get(name, name) for name in error.interactive_parser.accepts()})
    word = re.match(r"\w+|\S?", text[position:])[0]  # type: ignore[index]
    nearest = difflib.get_close_matches(word.upper(), expected, n=1)
    advice = (
        f"Did you mean {nearest[0]}?" if nearest and nearest[0] != word.upper() else f"Expected {', '.join(expected)}"
    )
    shown = text.split("\n")[line - 1].replace("\t", " ")[max(0, column - 60) : column + 40]
    found = "the query ends too soon" if ended else f"unexpected {word!r}"
    return VividNetError(f"line {line}, column {column}: {found}. {advice}\n  {shown}\n  {' ' * min(column - 1, 59)}^")


def _depth(tree: Tree[Token]) -> int:
    depths: dict[int, int] = {}
    for node in tree.iter_subtrees():
        depths[id(node)] = 1 + max((depths.get(id(child), 0) for child in node.children), default=0)
    return depths[id(tree)]


def _parse(text: str, start: str) -> Any:
    if len(text) > LONGEST_QUERY:
        raise VividNetError(
            f"the query has {len(text)} characters, over the limit of {LONGEST_QUERY}", Status.OVER_LIMIT
        )
    if re.search("[\ud800-\udfff]", text):
        raise VividNetError("the query is not valid UTF-8")
    try:
        tree = _grammar().parse(text, start)
    except UnexpectedInput as error:
        raise _mistake(text, error) from None
    if _depth(tree) > DEEPEST_NESTING:
        raise VividNetError(f"the query is nested deeper than the limit of {DEEPEST_NESTING}", Status.OVER_LIMIT)
    try:
        return _Builder(text).transform(tree)
    except VisitError as error:
        raise error.orig_exc from None


def parse_query(text: str) -> Query:
    query: Query = _parse(text.rstrip().removesuffix(";"), "query")
    return query


def parse_expression(text: str) -> Expression:
    expression: Expression = _parse(text, "expression")
    return expression
