"""Converts the arguments of a planner's calls to their annotated types, or refuses them.

Planners naturally pass NumPy's numbers and arrays, but rclpy aborts the whole process if a message field has the wrong
type.
"""

import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import fields, is_dataclass, replace
from functools import cache, wraps
from numbers import Complex, Integral, Real
from types import UnionType
from typing import Any, TypeVar, Union, cast, get_args, get_origin, get_type_hints

import numpy as np

from vividnet_ros.errors import VividNetError
from vividnet_ros.expressions.tree import Expression

Method = TypeVar("Method", bound=Callable[..., Any])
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

    @wraps(method)
    def call(*positional: Any, **named: Any) -> Any:
        bound = signature.bind(*positional, **named)
        for name, value in list(bound.arguments.items())[1:]:
            parameter = signature.parameters[name]
            if value is None and parameter.default is not parameter.empty:
                bound.arguments[name] = parameter.default
            elif parameter.kind is parameter.VAR_POSITIONAL:
                bound.arguments[name] = tuple(_convert_argument(name, item, hints[name]) for item in value)
            else:
                bound.arguments[name] = _convert_argument(name, value, hints[name])
        return method(*bound.args, **bound.kwargs)

    return cast(Method, call)


def _convert_argument(name: str, value: Any, kind: Any) -> Any:
    try:
        return _convert(value, kind)
    except _MismatchError as error:
        found, wanted = error.args
        choices = get_args(wanted) if _origin_and_args(wanted)[0] is Union else (wanted,)
        names = " or ".join(choice.__name__.replace("NoneType", "None") for choice in choices)
        raise VividNetError(f"in {name}, {found!r:.60} must be of type {names}") from None


@cache
def _origin_and_args(kind: Any) -> tuple[Any, tuple[Any, ...]]:
    """Returns a type hint's origin and arguments, with `A | B` treated as `Union[A, B]`."""
    origin = get_origin(kind)
    return Union if origin is UnionType else origin, get_args(kind)


@cache
def _fields(kind: Any) -> list[tuple[str, Any]]:
    hints = get_type_hints(kind)
    return [(field.name, hints[field.name]) for field in fields(kind)]


def _convert(value: Any, kind: Any) -> Any:
    """Converts a value recursively to the type hint `kind`. Every sequence becomes a tuple."""
    if kind in _ACCEPTS:
        if type(value) is kind or _ACCEPTS[kind](value):
            return kind(value)
        raise _MismatchError(value, kind)
    origin, inner = _origin_and_args(kind)
    if origin is Union:
        for choice in inner:
            try:
                return _convert(value, choice)
            except _MismatchError as error:
                # The value is of this type, but something inside it is wrong. Report that inner mismatch.
                if error.args[0] is not value:
                    raise
    elif origin is Mapping:
        if isinstance(value, Mapping):
            return {_convert(key, inner[0]): _convert(item, inner[1]) for key, item in value.items()}
    elif origin:
        if isinstance(value, Iterable) and not isinstance(value, str | Mapping):
            items = tuple(value)
            kinds = inner if origin is tuple and inner[-1] is not ... else inner[:1] * len(items)
            if len(kinds) == len(items):
                return tuple(map(_convert, items, kinds))
    elif isinstance(value, kind):
        return _convert_dataclass(value, kind) if is_dataclass(kind) and kind is not Expression else value
    raise _MismatchError(value, kind)


def _convert_dataclass(value: Any, kind: Any) -> Any:
    found = ((name, getattr(value, name), hint) for name, hint in _fields(kind))
    changed = {name: _convert(old, hint) for name, old, hint in found if not (type(old) is hint and hint in _ACCEPTS)}
    return replace(value, **changed) if changed else value
