"""Evaluates expression trees with NumPy, for many rows at once.

As in SQL, a missing or undefined value is null, and a test that gives null does not pass.
"""

import operator
from collections.abc import Callable, Mapping
from contextlib import suppress

import numpy as np

from vividnet_ros import deadline
from vividnet_ros.errors import NamedError, VividNetError
from vividnet_ros.expressions import names, text_comparison
from vividnet_ros.expressions.arrival import arrival
from vividnet_ros.expressions.frame_fields import FRAME_FIELDS, NEAR_MISS_FIELDS, frame_field, near_miss_field
from vividnet_ros.expressions.relations import DISTANCES, RELATIONS
from vividnet_ros.expressions.rows import ABSENT, Rows, Values
from vividnet_ros.expressions.solid_fields import SOLID_FIELDS, has_shape
from vividnet_ros.expressions.tree import Call, Constant, Field, Name, Node, Reference, TrackNumber, nodes
from vividnet_ros.scene.clock import clock_of
from vividnet_ros.scene.handles import is_handle
from vividnet_ros.scene.model import Observation
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.spelling import caseless
from vividnet_ros.scene.vocabulary import Vocabulary

# An instance's fields that are not reserved names.
_LATER_FIELDS = (*SOLID_FIELDS, *NEAR_MISS_FIELDS)
# The comparison operators.
_COMPARISONS = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
# The numeric functions, by name and number of arguments. `round` takes halves away from zero, unlike NumPy's.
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
# The function that `count(DISTINCT x)` stands for.
COUNT_DISTINCT = "count distinct"
# The functions that reduce a group of rows to one value, as (name, number of arguments).
AGGREGATES = frozenset(
    {("count", 0), *((name, 1) for name in ("count", COUNT_DISTINCT, "sum", "avg", "min", "max", "first", "last"))}
)
# The functions whose arguments are objects, not values.
GEOMETRY = frozenset({*DISTANCES, *RELATIONS})
# Every valid (function name, number of arguments). The parser checks calls against these.
SIGNATURES = frozenset(
    {*_ARITHMETIC, *AGGREGATES, ("if", 3), ("arrival", 4), *((name, n) for name in GEOMETRY for n in (1, 2))}
)


def is_aggregate(node: Node) -> bool:
    """Returns whether the node is a call of an aggregate, such as `count()` or `avg(x)`."""
    return isinstance(node, Call) and (node.function, len(node.arguments)) in AGGREGATES


def mistake(call: Call, cause: str) -> VividNetError:
    """Returns an error that points at this call in the query text."""
    return NamedError(cause, call.function, at=call.at)


def references(node: Node) -> list[Reference]:
    """Returns the objects that an expression refers to by track, label or symbol."""
    found: list[Reference] = []
    for child in nodes(node):
        if isinstance(child, Field):
            found.append(child.owner)
        elif isinstance(child, Call) and child.function in GEOMETRY:
            found += _objects_of(child)
    return found


class Evaluator:
    """Evaluates the expressions of one query, and records which of the objects that they name were found.

    `vocabulary` has the taught symbols, adjectives and verbs, and `now_ns` is the stamp whose `age` is 0, or maps
    each episode to that.
    """

    def __init__(self, vocabulary: Vocabulary | None = None, now_ns: int | Mapping[int, int] = 0) -> None:
        self._vocabulary, self._now_ns = vocabulary or Vocabulary(), now_ns
        self._instance_names = {*names.INSTANCE_NAMES, *self._vocabulary.attributes}
        self._symbols: dict[str, str] = {}
        # The texts that each field with a fixed set of values has been tested to equal.
        self._sought: dict[str, set[str]] = {}
        self._found: set[Reference] = set()
        self._missed: dict[Reference, Callable[[], Observation]] = {}

    def check(self) -> None:
        """Raises an error for a named object that was in none of the scenes. Being absent from some is allowed."""
        self.check_choices()
        for reference, scene in self._missed.items():
            if reference not in self._found:
                raise names.not_there(scene(), reference)

    def check_choices(self) -> None:
        """Raises an error if a field with a fixed set of values was tested only for values that it never has."""
        for field, texts in self._sought.items():
            text_comparison.check_choice(field, texts)

    def holds(self, node: Node, rows: Rows) -> Array:
        """Returns a mask of the rows for which the test is true, and neither false nor null."""
        return self._truth(node, rows) == 1

    def values(self, node: Node, rows: Rows) -> Values:
        """Returns the expression's value for each row."""
        match node:
            case Constant(value):
                return Values(
                    np.array([value], object if isinstance(value, str) else float).repeat(len(rows)), type(value)
                )
            case TrackNumber(number):
                tracks = np.full(len(rows), number, float)
                if is_handle(number):
                    # Where no track has the handle, the reference itself stays, and equals no track.
                    items = rows.find(number, "")
                    tracks[items != ABSENT] = rows.table["track"][items[items != ABSENT]]
                return Values(tracks, int)
            case Name():
                return rows.given.get(node) or self._named(node, rows)
            case Field(owner, name):
                if not self._is_field(name := self._vocabulary.look_up(name, self._instance_names)):
                    raise names.unknown_name_error("field", name, (*self._instance_names, *_LATER_FIELDS))
                return self._of_instances(name, rows, self._object(owner, rows))
        deadline.left()
        with np.errstate(all="ignore"):
            return self._call(node, rows)

    def _truth(self, node: Node, rows: Rows) -> Array:
        """Returns 1, 0 or NaN (null) for each row. Raises an error if the expression is not a test."""
        values = self.values(node, rows)
        if values.kind is not bool:
            cause = f"a test must be true or false, such as x > 3, but this gives {_type_name(values)}"
            raise mistake(node, cause) if isinstance(node, Call) else NamedError(cause, getattr(node, "name", ""))
        return values.data

    def _is_field(self, name: str) -> bool:
        """Returns whether an instance has this field. A taught attribute hides a later field of the same name."""
        return name in self._instance_names or name in _LATER_FIELDS

    def _of_instances(self, name: str, rows: Rows, items: Array) -> Values:
        if name in self._instance_names or name in SOLID_FIELDS:
            return rows.of_instance(name, items, name not in self._instance_names)
        values, present = Values.nulls(len(items), str), items != ABSENT
        values.data[present] = near_miss_field(rows.table, name, items[present], self._vocabulary)
        return values._replace(field="symbol" if name == "nearly" else name)

    def _named(self, node: Name, rows: Rows) -> Values:
        """Returns a field of each row's observation or instance."""
        if node.name in names.OBSERVATION_NAMES:
            return rows.of_observation(node.name, self._now_ns)
        if node.name in FRAME_FIELDS and node.name not in self._instance_names:
            return Values.of(frame_field(rows.table, node.name, rows.frames), node.name)
        if not self._is_field(name := self._vocabulary.look_up(node.name, self._instance_names)):
            mapped = (other.name for other in rows.given if isinstance(other, Name))
            known = (*mapped, *names.OBSERVATION_NAMES, *FRAME_FIELDS, *self._instance_names, *_LATER_FIELDS)
            raise names.unknown_name_error("field", name, known, at=node.at)
        if rows.items is None:
            raise NamedError(f"{name!r} belongs to an object. Say whose, as in circle.{name}, or replay a symbol", name)
        return self._of_instances(name, rows, rows.items)

    def _object(self, reference: Reference, rows: Rows, prefer_row_instance: bool = True) -> Array:
        """Returns the item that the reference means in each row's frame, or `ABSENT`.

        With `prefer_row_instance`, a symbol or a solid's shape means the row's instance if that instance has it.
        """
        symbol = reference if isinstance(reference, str) else ""
        # A label keeps its meaning, though it may be spelt like one or more symbols without their punctuation.
        if symbol and not (symbol in self._vocabulary.all_symbols or symbol in rows.table["label"]):
            with suppress(NamedError):
                symbol = self._symbol(symbol)
        table = rows.table
        is_shape = names.means_shape(symbol, self._vocabulary) and not (
            symbol in table["label"] or symbol in table["symbol"]
        )
        if prefer_row_instance and rows.items is not None and isinstance(reference, str):
            items = rows.items.copy()
            others = ~has_shape(table, symbol)[items] if is_shape else table["symbol"][items] != symbol
            items[others] = rows.take(others).find(reference, symbol, is_shape)
        else:
            items = rows.find(reference, symbol, is_shape)
        if (items != ABSENT).any():
            self._found.add(reference)
        elif len(rows):
            self._missed[reference] = lambda: rows.table.observation(int(rows.frames[-1]))
        return items

    def _symbol(self, name: str) -> str:
        """Returns the known symbol that the name spells, or else the name."""
        if name not in self._symbols:
            self._symbols[name] = self._vocabulary.look_up(name, self._vocabulary.all_symbols)
        return self._symbols[name]

    def _call(self, call: Call, rows: Rows) -> Values:
        function, arguments = call.function, call.arguments
        if is_aggregate(call):
            if call not in rows.given:
                raise mistake(call, f"{function}() runs over many rows, so it belongs in MAP, HAVING or ORDER BY, once")
            return rows.given[call]
        if function in ("and", "or"):
            return self._and_or(arguments, rows, float(function == "or"))
        if function == "not":
            return Values(1 - self._truth(arguments[0], rows), bool)
        if function == "if":
            return self._if(call, rows)
        if function in GEOMETRY:
            return self._geometry(call, rows)
        if function in _COMPARISONS:
            return self._comparison(call, rows)
        values = [self.values(argument, rows) for argument in arguments]
        if any(operand.kind is str for operand in values):
            raise mistake(call, f"{function!r} takes numbers, but was given text")
        if function == "arrival":
            if rows.items is None:
                raise mistake(call, "arrival() is that of an object, so it needs a replay of symbols or *")
            x0, y0, x1, y1 = (operand.data for operand in values)
            data = arrival(rows.table, rows.items, x0 + 1j * y0, x1 + 1j * y1)
        else:
            data = _ARITHMETIC[function, len(values)](*(operand.data for operand in values))
        # Adding 0 turns -0 into 0.
        return Values(np.where(np.isfinite(data), data + 0.0, np.nan), int if function in ("floor", "round") else float)

    def _and_or(self, tests: tuple[Node, ...], rows: Rows, decisive: float) -> Values:
        """Evaluates AND (`decisive` is 0) or OR (`decisive` is 1) in three-valued logic.

        It short-circuits: each test runs only on the rows that the earlier tests left undecided.
        """
        truth, undecided = np.full(len(rows), 1 - decisive), np.arange(len(rows))
        for test in tests:
            outcome = self._truth(test, rows if len(undecided) == len(rows) else rows.take(undecided))
            truth[undecided] = np.where(outcome == 1 - decisive, truth[undecided], outcome)
            undecided = undecided[outcome != decisive]
        return Values(truth, bool)

    def _if(self, call: Call, rows: Rows) -> Values:
        """Evaluates `if(test, a, b)`. Each branch runs only on the rows that take it."""
        test, *branches = call.arguments
        held = self.holds(test, rows)
        yes, no = (self.values(branch, rows.take(mask)) for branch, mask in zip(branches, (held, ~held), strict=True))
        if (yes.kind is str) != (no.kind is str):
            raise mistake(call, "if() must give text either way, or neither way")
        values = Values.nulls(len(rows), yes.kind if yes.kind is no.kind else float)
        values.data[held], values.data[~held] = yes.data, no.data
        return values

    def _geometry(self, call: Call, rows: Rows, enough: Array | None = None) -> Values:
        """Evaluates a distance or a spatial relation. Distances above `enough` may be lower bounds, as in `gaps`.

        With one argument, the first object is the row's instance, and the result is null if both are the same object.
        """
        named = _objects_of(call)
        if len(named) == 2:
            a, b = (self._object(reference, rows) for reference in named)
            known = (a != ABSENT) & (b != ABSENT)
        elif rows.items is None:
            raise mistake(call, f"{call.function}() needs two objects here, or else a replay of symbols or *")
        else:
            a, b = rows.items, self._object(named[0], rows, prefer_row_instance=False)
            known = (b != ABSENT) & (a != b)
        values = Values.nulls(len(rows), float if call.function in DISTANCES else bool)
        if known.any():
            pair = (rows.table, a[known], b[known])
            limit = np.inf if enough is None else enough[known]
            function = call.function
            values.data[known] = (
                RELATIONS[function](*pair) if values.kind is bool else DISTANCES[function](*pair, limit)
            )
        return values

    def _comparison(self, call: Call, rows: Rows) -> Values:
        first, second = call.arguments
        self._check_quotes(call, rows)
        right = self.values(second, rows)
        # Most gaps are far wider than the value that they are compared with, so a cheap lower bound decides them.
        bounded = isinstance(first, Call) and first.function in DISTANCES and right.kind is not str
        left = self._geometry(first, rows, right.data) if bounded else self.values(first, rows)  # type: ignore[arg-type]
        left, right = (_as_clock(node, *sides) for node, *sides in ((first, left, right), (second, right, left)))
        if (left.kind is str) != (right.kind is str):
            raise mistake(call, f"{call.function!r} compares text with a number")
        sides, null = [left.data, right.data], left.null | right.null
        if left.kind is str:
            for side, (argument, other) in enumerate(((first, right), (second, left))):
                if isinstance(argument, Constant):
                    sides[side] = np.array([self._spelt(str(argument.value), other, call)], object)
            sides = [np.where(null, "", side) for side in sides] if null.any() else sides
        return Values(np.where(null, np.nan, _COMPARISONS[call.function](*sides)), bool)

    def _check_quotes(self, call: Call, rows: Rows) -> None:
        """Raises an error if a field that holds text is compared with an unknown name, as in `symbol = ship`."""
        for field, word in (call.arguments, call.arguments[::-1]):
            if not (isinstance(field, Name | Field) and field.name in names.TEXT_FIELDS and isinstance(word, Name)):
                continue
            if not (word in rows.given or word.name in names.OBSERVATION_NAMES or self._is_field(word.name)):
                advice = f"Write it with quotes: {field.name} {call.function} '{word.name}'"
                raise NamedError(f"unknown field {word.name!r}", word.name, at=word.at, advice=advice)

    def _spelt(self, text: str, column: Values, call: Call) -> str:
        """Returns the text as the column's field spells it. Symbols, labels and fixed values ignore case."""
        name, is_equality = names.normal_name(text), call.function in ("=", "!=")
        if column.field in text_comparison.CHOICES:
            if call.function == "=":
                self._sought.setdefault(column.field, set()).add(text)
            return caseless(text)
        if column.field == "label":
            return names.label_among(name, set(column.data.tolist()) - {"", None})
        if column.field != "symbol":
            return text
        if not is_equality or (name := self._symbol(name)) in self._vocabulary.all_symbols:
            return name
        # An unknown symbol is no mistake, since it may be a plug-in's or be taught later.
        return next((new for (_, old), new in self._vocabulary.new_symbols.items() if old == name), name)


def _as_clock(node: Node, values: Values, other: Values) -> Values:
    """Returns text that is compared with a calendar time as such a time, and any other values as they are."""
    if other.field == "clock" and isinstance(node, Constant) and isinstance(node.value, str):
        return Values(np.full(len(values.data), clock_of(node.value)), float)
    return values


def _type_name(values: Values) -> str:
    return "text" if values.kind is str else "a number"


def _objects_of(call: Call) -> list[Reference]:
    """Returns the objects that a geometry function's arguments name. Raises an error for any other argument."""
    named = [
        argument.number if isinstance(argument, TrackNumber) else argument.name
        for argument in call.arguments
        if isinstance(argument, TrackNumber | Name)
    ]
    if len(named) < len(call.arguments):
        wrong = next(argument for argument in call.arguments if not isinstance(argument, TrackNumber | Name))
        cause = f"{call.function}() takes objects, each a #track, a label or a symbol"
        if isinstance(wrong, Constant) and isinstance(wrong.value, str):
            raise NamedError(cause, wrong.value)
        raise NamedError(cause, call.function, at=getattr(wrong, "at", None) or call.at)
    return named
