"""Evaluates expressions. Null stands for what is missing or undefined, and makes a test false."""

import math
import operator
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from vividnet_ros.errors import VividNetError
from vividnet_ros.expressions import names
from vividnet_ros.expressions.tree import Call, Constant, Field, Name, Node, Reference, TrackNumber, Value
from vividnet_ros.scene import geometry
from vividnet_ros.scene.model import Instance, Observation

_COMPARISONS = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_ARITHMETIC: dict[tuple[str, int], Callable[..., float]] = {
    ("+", 2): operator.add,
    ("-", 2): operator.sub,
    ("-", 1): operator.neg,
    ("*", 2): operator.mul,
    ("/", 2): operator.truediv,
    ("%", 2): operator.mod,
    ("abs", 1): abs,
    ("sqrt", 1): math.sqrt,
    ("floor", 1): math.floor,
    ("round", 1): lambda value: math.copysign(math.floor(abs(value) + 0.5), value),
    ("min", 2): min,
    ("max", 2): max,
}
_AGGREGATES: dict[str, Callable[[list[float]], float]] = {
    "sum": math.fsum,
    "avg": lambda values: math.fsum(values) / len(values),
    "min": min,
    "max": max,
}
# Each function's name, with a number of arguments that it takes.
SIGNATURES = frozenset({*_ARITHMETIC, *((name, 1) for name in _AGGREGATES), ("count", 0), ("if", 3), ("distance", 2)})


@dataclass(frozen=True)
class Scope:
    """What names mean in one row. `group` holds the rows that an aggregate runs over."""

    observation: Observation
    instance: Instance | None = None
    mapped: Mapping[str, Value] = field(default_factory=dict)
    group: Sequence["Scope"] = ()


class Evaluator:
    """Serves one query. An object may be absent from some scenes, but `check` refuses one that is in none.

    `taught` are the adjectives and verbs that may be named, and are null for what lacks them.
    """

    def __init__(self, taught: Collection[str] = ()) -> None:
        self._taught = taught
        self._found: set[Reference] = set()
        self._missed: dict[Reference, Observation] = {}

    def check(self) -> None:
        for reference, observation in self._missed.items():
            if reference not in self._found:
                raise names.not_there(observation, reference)

    def holds(self, node: Node, scope: Scope) -> bool:
        return bool(self._truth(node, scope))

    def value(self, node: Node, scope: Scope) -> Value:
        match node:
            case Constant(value):
                return value
            case TrackNumber(number):
                return number
            case Name(name):
                return self._named(name, scope)
            case Field(owner, name):
                item = self._object(owner, scope)
                return names.of_instance(item, name, self._taught) if item else None
        return self._call(node, scope)

    def _truth(self, node: Node, scope: Scope) -> bool | None:
        value = self.value(node, scope)
        if value is not None and not isinstance(value, bool):
            raise VividNetError(f"a test must be true or false, such as x > 3, but this one gives {value!r}")
        return value

    def _named(self, name: str, scope: Scope) -> Value:
        if name in scope.mapped:
            return scope.mapped[name]
        if name in names.OBSERVATION_FIELDS:
            return names.of_observation(scope.observation, name)
        if name in names.INSTANCE_NAMES or name in self._taught:
            if scope.instance:
                return names.of_instance(scope.instance, name, self._taught)
            raise VividNetError(f"{name!r} belongs to an object. Say whose, as in circle.{name}, or replay a symbol")
        raise names.unknown(
            "field", name, (*scope.mapped, *names.OBSERVATION_FIELDS, *names.INSTANCE_NAMES, *self._taught)
        )

    def _object(self, reference: Reference, scope: Scope) -> Instance | None:
        own = scope.instance
        item = own if own and own.symbol == reference else names.find(scope.observation, reference)
        if item:
            self._found.add(reference)
        else:
            self._missed[reference] = scope.observation
        return item

    def _call(self, call: Call, scope: Scope) -> Value:
        function, arguments = call.function, call.arguments
        if function in ("and", "or"):
            decisive, truths = function == "or", []
            for argument in arguments:
                truths.append(self._truth(argument, scope))
                if truths[-1] is decisive:
                    return decisive
            return None if None in truths else not decisive
        if function == "not":
            truth = self._truth(arguments[0], scope)
            return None if truth is None else not truth
        if function == "if":
            return self.value(arguments[1 if self.holds(arguments[0], scope) else 2], scope)
        if function == "distance":
            a, b = (self._object(_reference(argument), scope) for argument in arguments)
            return geometry.gap(a, b) if a and b else None
        if function == "count" or (function in _AGGREGATES and len(arguments) == 1):
            return self._aggregate(call, scope)
        values: list[Any] = [self.value(argument, scope) for argument in arguments]
        if None in values:
            return None
        if function not in _COMPARISONS:
            return _finite(_ARITHMETIC[function, len(values)], *_numbers(function, values))
        if isinstance(values[0], str) != isinstance(values[1], str):
            raise VividNetError(f"{values[0]!r} {function} {values[1]!r} compares text with a number")
        if isinstance(values[0], str) and any(_is_a_name(argument) for argument in arguments):
            values = [names.normal_name(value) for value in values]
        return bool(_COMPARISONS[function](*values))

    def _aggregate(self, call: Call, scope: Scope) -> Value:
        if not scope.group:
            raise VividNetError(f"{call.function}() runs over a group, so it belongs in HAVING")
        if call.function == "count":
            return len(scope.group)
        values = [value for row in scope.group if (value := self.value(call.arguments[0], row)) is not None]
        return _finite(_AGGREGATES[call.function], _numbers(call.function, values))


def check_names(node: Node, mapped: Iterable[str] = (), taught: Collection[str] = ()) -> list[Reference]:
    """Refuses a name that can mean nothing, even where it would never be reached. Returns the objects named."""
    known = {*mapped, *names.OBSERVATION_FIELDS, *names.INSTANCE_NAMES, *taught}
    match node:
        case Name(name) if name not in known:
            raise names.unknown("field", name, known)
        case Field(owner, name):
            if name not in names.INSTANCE_NAMES and name not in taught:
                raise names.unknown("field", name, (*names.INSTANCE_NAMES, *taught))
            return [owner]
        case Call("distance", arguments):
            return [_reference(argument) for argument in arguments]
        case Call(_, arguments):
            return [reference for argument in arguments for reference in check_names(argument, known, taught)]
    return []


def _is_a_name(node: Node) -> bool:
    return isinstance(node, Name | Field) and node.name in ("symbol", "label")


def _reference(node: Node) -> Reference:
    if isinstance(node, TrackNumber | Name):
        return node.number if isinstance(node, TrackNumber) else node.name
    raise VividNetError("distance() takes two objects, each a #track, a label or a symbol")


def _numbers(function: str, values: list[Any]) -> list[float]:
    for value in values:
        if isinstance(value, str):
            raise VividNetError(f"{function!r} takes numbers, but was given the text {value!r}")
    return [float(value) for value in values]


def _finite(function: Callable[..., float], *arguments: object) -> float | None:
    try:
        result = function(*arguments)
    except (ArithmeticError, ValueError):
        return None
    return result if math.isfinite(result) else None
