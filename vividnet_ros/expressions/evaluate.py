"""Evaluates expressions, for many rows at once. Null stands for what is missing or undefined, and fails a test."""

import operator
from collections.abc import Callable, Collection

import numpy as np

from vividnet_ros import deadline
from vividnet_ros.errors import NamedError, VividNetError
from vividnet_ros.expressions import names
from vividnet_ros.expressions.relations import RELATIONS, gaps
from vividnet_ros.expressions.rows import ABSENT, Rows, Values
from vividnet_ros.expressions.tree import Call, Constant, Field, Name, Node, Reference, TrackNumber, nodes
from vividnet_ros.scene.model import Observation
from vividnet_ros.scene.planar.polygons import Array

_COMPARISONS = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_ARITHMETIC: dict[tuple[str, int], Callable[..., Array]] = {
    ("+", 2): np.add,
    ("-", 2): np.subtract,
    ("-", 1): np.negative,
    ("*", 2): np.multiply,
    ("/", 2): np.divide,
    ("%", 2): np.mod,
    ("abs", 1): np.abs,
    ("sqrt", 1): np.sqrt,
    ("floor", 1): np.floor,
    ("round", 1): lambda value: np.copysign(np.floor(np.abs(value) + 0.5), value),
    ("sin", 1): np.sin,
    ("cos", 1): np.cos,
    ("atan2", 2): np.arctan2,
    ("hypot", 2): np.hypot,
    ("min", 2): np.minimum,
    ("max", 2): np.maximum,
}
AGGREGATES = frozenset({("count", 0), *((name, 1) for name in ("count", "sum", "avg", "min", "max", "first", "last"))})
GEOMETRY = frozenset({"distance", *RELATIONS})
# Each function's name, with a number of arguments that it takes.
SIGNATURES = frozenset({*_ARITHMETIC, *AGGREGATES, ("if", 3), *((name, n) for name in GEOMETRY for n in (1, 2))})


def is_aggregate(node: Node) -> bool:
    return isinstance(node, Call) and (node.function, len(node.arguments)) in AGGREGATES


def mistake(call: Call, cause: str) -> VividNetError:
    return NamedError(cause, call.function, at=call.at)


def references(node: Node) -> list[Reference]:
    """The objects that an expression names."""
    found: list[Reference] = []
    for own in nodes(node):
        if isinstance(own, Field):
            found.append(own.owner)
        elif isinstance(own, Call) and own.function in GEOMETRY:
            found += _objects_of(own)
    return found


class Evaluator:
    """Serves one query. An object may be absent from some scenes, but `check` refuses one that is in none.

    `taught` are the adjectives and verbs that may be named, and `now_ns` is the stamp whose `age` is 0.
    """

    def __init__(self, taught: Collection[str] = (), now_ns: int = 0) -> None:
        self._instance_names, self._now_ns = {*names.INSTANCE_NAMES, *taught}, now_ns
        self._found: set[Reference] = set()
        self._missed: dict[Reference, Callable[[], Observation]] = {}

    def check(self) -> None:
        for reference, scene in self._missed.items():
            if reference not in self._found:
                raise names.not_there(scene(), reference)

    def holds(self, node: Node, rows: Rows) -> Array:
        return self._truth(node, rows) == 1

    def values(self, node: Node, rows: Rows) -> Values:
        match node:
            case Constant(value):
                return Values(
                    np.array([value], object if isinstance(value, str) else float).repeat(len(rows)), type(value)
                )
            case TrackNumber(number):
                return Values(np.full(len(rows), number, float), int)
            case Name(name):
                return rows.given.get(node) or self._named(name, rows)
            case Field(owner, name):
                if name not in self._instance_names:
                    raise names.unknown("field", name, self._instance_names)
                return rows.of_instance(name, self._object(owner, rows))
        deadline.left()
        with np.errstate(all="ignore"):
            return self._call(node, rows)

    def _truth(self, node: Node, rows: Rows) -> Array:
        values = self.values(node, rows)
        if values.kind is not bool:
            cause = f"a test must be true or false, such as x > 3, but this gives {_sort(values)}"
            raise mistake(node, cause) if isinstance(node, Call) else NamedError(cause, getattr(node, "name", ""))
        return values.data

    def _named(self, name: str, rows: Rows) -> Values:
        if name in names.OBSERVATION_NAMES:
            return rows.of_observation(name, self._now_ns)
        if name not in self._instance_names:
            mapped = (node.name for node in rows.given if isinstance(node, Name))
            raise names.unknown("field", name, (*mapped, *names.OBSERVATION_NAMES, *self._instance_names))
        if rows.items is None:
            raise NamedError(f"{name!r} belongs to an object. Say whose, as in circle.{name}, or replay a symbol", name)
        return rows.of_instance(name, rows.items)

    def _object(self, reference: Reference, rows: Rows, own_counts: bool = True) -> Array:
        """A symbol means the row's own instance, where that is one."""
        if own_counts and rows.items is not None and isinstance(reference, str):
            items, others = rows.items.copy(), rows.table["symbol"][rows.items] != reference
            items[others] = rows.take(others).find(reference)
        else:
            items = rows.find(reference)
        if (items != ABSENT).any():
            self._found.add(reference)
        elif len(rows):
            self._missed[reference] = lambda: rows.table.observation(int(rows.frames[-1]))
        return items

    def _call(self, call: Call, rows: Rows) -> Values:
        function, arguments = call.function, call.arguments
        if is_aggregate(call):
            if call not in rows.given:
                raise mistake(call, f"{function}() runs over many rows, so it belongs in MAP, HAVING or ORDER BY, once")
            return rows.given[call]
        if function in ("and", "or"):
            return self._either(arguments, rows, float(function == "or"))
        if function == "not":
            return Values(1 - self._truth(arguments[0], rows), bool)
        if function == "if":
            return self._choice(call, rows)
        if function in GEOMETRY:
            return self._geometry(call, rows)
        if function in _COMPARISONS:
            return self._comparison(call, rows)
        values = [self.values(argument, rows) for argument in arguments]
        if any(own.kind is str for own in values):
            raise mistake(call, f"{function!r} takes numbers, but was given text")
        data = _ARITHMETIC[function, len(values)](*(own.data for own in values))
        # Adding 0 turns -0 into 0.
        return Values(np.where(np.isfinite(data), data + 0.0, np.nan), int if function in ("floor", "round") else float)

    def _either(self, tests: tuple[Node, ...], rows: Rows, decisive: float) -> Values:
        """A test is tried only on the rows that those before it left open."""
        truth, undecided = np.full(len(rows), 1 - decisive), np.arange(len(rows))
        for test in tests:
            own = self._truth(test, rows if len(undecided) == len(rows) else rows.take(undecided))
            truth[undecided] = np.where(own == 1 - decisive, truth[undecided], own)
            undecided = undecided[own != decisive]
        return Values(truth, bool)

    def _choice(self, call: Call, rows: Rows) -> Values:
        test, *branches = call.arguments
        held = self.holds(test, rows)
        yes, no = (self.values(branch, rows.take(own)) for branch, own in zip(branches, (held, ~held), strict=True))
        if (yes.kind is str) != (no.kind is str):
            raise mistake(call, "if() must give text either way, or neither way")
        values = Values.nulls(len(rows), yes.kind if yes.kind is no.kind else float)
        values.data[held], values.data[~held] = yes.data, no.data
        return values

    def _geometry(self, call: Call, rows: Rows, enough: Array | None = None) -> Values:
        """With one argument it is about the row's own instance, and null where that is the one named."""
        named = _objects_of(call)
        if len(named) == 2:
            a, b = (self._object(reference, rows) for reference in named)
            known = (a != ABSENT) & (b != ABSENT)
        elif rows.items is None:
            raise mistake(call, f"{call.function}() needs two objects here, or else a replay of symbols or *")
        else:
            a, b = rows.items, self._object(named[0], rows, own_counts=False)
            known = (b != ABSENT) & (a != b)
        values = Values.nulls(len(rows), float if call.function == "distance" else bool)
        if known.any():
            pair = (rows.table, a[known], b[known])
            limit = np.inf if enough is None else enough[known]
            values.data[known] = RELATIONS[call.function](*pair) if values.kind is bool else gaps(*pair, limit)
        return values

    def _comparison(self, call: Call, rows: Rows) -> Values:
        first, second = call.arguments
        right = self.values(second, rows)
        # Most gaps are plainly wider than what they are compared with, and need not be measured.
        bounded = isinstance(first, Call) and first.function == "distance" and right.kind is not str
        left = self._geometry(first, rows, right.data) if bounded else self.values(first, rows)  # type: ignore[arg-type]
        if (left.kind is str) != (right.kind is str):
            raise mistake(call, f"{call.function!r} compares text with a number")
        sides, null = [left.data, right.data], left.null | right.null
        if left.kind is str:
            if any(isinstance(own, Name | Field) and own.name in ("symbol", "label") for own in call.arguments):
                for side, own in enumerate(call.arguments):
                    if isinstance(own, Constant):
                        sides[side] = self.values(Constant(names.normal_name(str(own.value))), rows).data
            sides = [np.where(null, "", side) for side in sides] if null.any() else sides
        return Values(np.where(null, np.nan, _COMPARISONS[call.function](*sides)), bool)


def _sort(values: Values) -> str:
    return "text" if values.kind is str else "a number"


def _objects_of(call: Call) -> list[Reference]:
    named = [
        own.number if isinstance(own, TrackNumber) else own.name
        for own in call.arguments
        if isinstance(own, TrackNumber | Name)
    ]
    if len(named) < len(call.arguments):
        raise mistake(call, f"{call.function}() takes objects, each a #track, a label or a symbol")
    return named
