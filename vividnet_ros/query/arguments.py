"""Makes a planner's arguments what they are declared to be, or refuses them.

NumPy's numbers and arrays are natural here, and rclpy aborts the whole process on a field of the wrong type.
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
_ACCEPTS: dict[Any, Callable[[Any], bool]] = {
    str: lambda value: isinstance(value, str),
    bool: lambda value: isinstance(value, np.bool_ | Integral) and value in (0, 1),
    int: lambda value: isinstance(value, Integral) or (isinstance(value, Real) and float(value).is_integer()),
    float: lambda value: isinstance(value, Real),
    complex: lambda value: isinstance(value, Complex),
}


class _MismatchError(Exception):
    pass


def conformed(method: Method) -> Method:
    """None stands for an argument's default."""
    signature, hints = inspect.signature(method), get_type_hints(method)

    @wraps(method)
    def call(*positional: Any, **named: Any) -> Any:
        bound = signature.bind(*positional, **named)
        for name, value in list(bound.arguments.items())[1:]:
            parameter = signature.parameters[name]
            if value is None and parameter.default is not parameter.empty:
                bound.arguments[name] = parameter.default
            elif parameter.kind is parameter.VAR_POSITIONAL:
                bound.arguments[name] = tuple(_argument(name, own, hints[name]) for own in value)
            else:
                bound.arguments[name] = _argument(name, value, hints[name])
        return method(*bound.args, **bound.kwargs)

    return cast(Method, call)


def _argument(name: str, value: Any, kind: Any) -> Any:
    try:
        return _as(value, kind)
    except _MismatchError as error:
        found, wanted = error.args
        choices = get_args(wanted) if _parts(wanted)[0] is Union else (wanted,)
        names = " or ".join(own.__name__.replace("NoneType", "None") for own in choices)
        raise VividNetError(f"in {name}, {found!r:.60} must be of type {names}") from None


@cache
def _parts(kind: Any) -> tuple[Any, tuple[Any, ...]]:
    origin = get_origin(kind)
    return Union if origin is UnionType else origin, get_args(kind)


@cache
def _fields(kind: Any) -> list[tuple[str, Any]]:
    hints = get_type_hints(kind)
    return [(field.name, hints[field.name]) for field in fields(kind)]


def _as(value: Any, kind: Any) -> Any:
    if kind in _ACCEPTS:
        if type(value) is kind or _ACCEPTS[kind](value):
            return kind(value)
        raise _MismatchError(value, kind)
    origin, inner = _parts(kind)
    if origin is Union:
        for choice in inner:
            try:
                return _as(value, choice)
            except _MismatchError as error:
                # It is of this choice, and the fault lies further in.
                if error.args[0] is not value:
                    raise
    elif origin is Mapping:
        if isinstance(value, Mapping):
            return {_as(key, inner[0]): _as(own, inner[1]) for key, own in value.items()}
    elif origin:
        if isinstance(value, Iterable) and not isinstance(value, str | Mapping):
            items = tuple(value)
            kinds = inner if origin is tuple and inner[-1] is not ... else inner[:1] * len(items)
            if len(kinds) == len(items):
                return tuple(map(_as, items, kinds))
    elif isinstance(value, kind):
        return _record(value, kind) if is_dataclass(kind) and kind is not Expression else value
    raise _MismatchError(value, kind)


def _record(value: Any, kind: Any) -> Any:
    found = ((name, getattr(value, name), own) for name, own in _fields(kind))
    changed = {name: _as(old, own) for name, old, own in found if not (type(old) is own and own in _ACCEPTS)}
    return replace(value, **changed) if changed else value
