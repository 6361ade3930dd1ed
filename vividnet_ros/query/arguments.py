"""Converts the arguments of a planner's calls to their annotated types, or refuses them.

Planners naturally pass NumPy's numbers and arrays, but rclpy aborts the whole process if a message field has the wrong
type.
"""

import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import fields, is_dataclass, replace
from functools import cache, partial, wraps
from numbers import Complex, Integral, Real
from types import UnionType
from typing import Any, TypeVar, Union, cast, get_args, get_origin, get_type_hints

import numpy as np

from vividnet_ros.errors import VividNetError
from vividnet_ros.expressions.tree import Expression

Method = TypeVar("Method", bound=Callable[..., Any])
# Converts a value to one type, or raises a `_MismatchError`.
Converter = Callable[[Any], Any]
# For each scalar type, a test of whether a value may be converted to it.
_ACCEPTS: dict[Any, Callable[[Any], bool]] = {
    str: lambda value: isinstance(value, str),
    bool: lambda value: isinstance(value, np.bool_ | Integral) and value in (0, 1),
    int: lambda value: isinstance(value, Integral) or (isinstance(value, Real) and float(value).is_integer()),
    float: lambda value: isinstance(value, Real),
    complex: lambda value: isinstance(value, Complex),
}


class _MismatchError(Exception):
    """Raised with the value that cannot be converted, and the type that was wanted."""


def converts_arguments(method: Method) -> Method:
    """Decorates a method so that each argument is converted to its annotated type.

    An argument of None is replaced by its default. A value that cannot be converted raises a `VividNetError`.
    """
    signature, hints = inspect.signature(method), get_type_hints(method)
    converters = {name: _converter(hints[name]) for name in list(signature.parameters)[1:]}

    @wraps(method)
    def call(*positional: Any, **named: Any) -> Any:
        bound = signature.bind(*positional, **named)
        for name, value in list(bound.arguments.items())[1:]:
            parameter = signature.parameters[name]
            if value is None and parameter.default is not parameter.empty:
                bound.arguments[name] = parameter.default
            elif parameter.kind is parameter.VAR_POSITIONAL:
                bound.arguments[name] = tuple(_convert_argument(name, item, converters[name]) for item in value)
            else:
                bound.arguments[name] = _convert_argument(name, value, converters[name])
        return method(*bound.args, **bound.kwargs)

    return cast(Method, call)


def _convert_argument(name: str, value: Any, convert: Converter) -> Any:
    try:
        return convert(value)
    except _MismatchError as error:
        found, wanted = error.args
        choices = get_args(wanted) if get_origin(wanted) in (Union, UnionType) else (wanted,)
        names = " or ".join(choice.__name__.replace("NoneType", "None") for choice in choices)
        raise VividNetError(f"in {name}, {found!r:.60} must be of type {names}") from None


def _converter(kind: Any) -> Converter:
    """Returns a function that converts a value recursively to the type hint `kind`. Every sequence becomes a tuple.

    A batch holds thousands of values, so callers keep the function. A cache here would not do, since it takes
    `int | str` and `str | int` for the same key.
    """
    origin, inner = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        return partial(_to_union, kind, {choice: _converter(choice) for choice in inner})
    if origin is Mapping:
        return partial(_to_mapping, kind, *map(_converter, inner))
    if origin:
        fixed = origin is tuple and inner[-1] is not ...
        return partial(_to_tuple, kind, fixed, [_converter(item) for item in (inner if fixed else inner[:1])])
    return partial(_to_scalar if kind in _ACCEPTS else _to_class, kind)


def _to_scalar(kind: Any, value: Any) -> Any:
    if type(value) is kind:
        return value
    if _ACCEPTS[kind](value):
        return kind(value)
    raise _MismatchError(value, kind)


def _to_union(kind: Any, choices: dict[Any, Converter], value: Any) -> Any:
    if exact := choices.get(type(value)):
        return exact(value)
    for convert in choices.values():
        try:
            return convert(value)
        except _MismatchError as error:
            # The value is of this type, but something inside it is wrong. Report that inner mismatch.
            if error.args[0] is not value:
                raise
    raise _MismatchError(value, kind)


def _to_mapping(kind: Any, convert_key: Converter, convert_item: Converter, value: Any) -> Any:
    if not isinstance(value, Mapping):
        raise _MismatchError(value, kind)
    return {convert_key(key): convert_item(item) for key, item in value.items()}


def _to_tuple(kind: Any, fixed: bool, converters: list[Converter], value: Any) -> Any:
    if type(value) in (tuple, list) or (isinstance(value, Iterable) and not isinstance(value, str | Mapping)):
        if not fixed:
            return tuple(map(converters[0], value))
        if len(items := tuple(value)) == len(converters):
            return tuple(convert(item) for convert, item in zip(converters, items, strict=True))
    raise _MismatchError(value, kind)


def _to_class(kind: Any, value: Any) -> Any:
    if not isinstance(value, kind):
        raise _MismatchError(value, kind)
    changed = {}
    for name, scalar, convert in _fields(kind):
        if type(old := getattr(value, name)) is not scalar:
            changed[name] = convert(old)
    return replace(value, **changed) if changed else value


@cache
def _fields(kind: Any) -> list[tuple[str, Any, Converter]]:
    """Returns the name, the type if it is a scalar's, and the converter of each field of a class that has fields."""
    if not is_dataclass(kind) or kind is Expression:
        return []
    all_hints = get_type_hints(kind)
    # A field that is not compared is not sent either, and may hold anything.
    hints = [(field.name, all_hints[field.name]) for field in fields(kind) if field.compare]
    return [(name, hint if hint in _ACCEPTS else None, _converter(hint)) for name, hint in hints]
