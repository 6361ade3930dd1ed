"""The syntax tree of a query expression."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TypeAlias

# The value of an expression for one row. None is null.
Value: TypeAlias = float | str | bool | None
# An object is referred to by its track, or by a label or symbol.
Reference: TypeAlias = int | str


@dataclass(frozen=True)
class Constant:
    """A literal number, text or truth value."""

    value: Value


@dataclass(frozen=True)
class Name:
    """A bare name: a value from MAP, a field or an attribute.

    As an argument of `distance` or of a spatial relation, it is an object's label or symbol. `at` is as in a `Call`.
    """

    name: str
    at: int | None = field(default=None, compare=False)


@dataclass(frozen=True)
class TrackNumber:
    """A track number, written as `#7`, or the reference for a handle such as `#k7m2x`."""

    number: int


@dataclass(frozen=True)
class Field:
    """A field or attribute of a named object, written as `object.name`."""

    owner: Reference
    name: str


@dataclass(frozen=True)
class Call:
    """A function or operator applied to arguments. `at` is its character offset in the query, for error messages."""

    function: str
    arguments: tuple["Node", ...]
    at: int | None = field(default=None, compare=False)


Node: TypeAlias = Constant | Name | TrackNumber | Field | Call


@dataclass(frozen=True)
class Expression:
    """A syntax tree with the text that it was parsed from. Only the text is sent between ROS nodes."""

    text: str
    tree: Node


def nodes(node: Node) -> Iterator[Node]:
    """Yields the node and all its descendants, parents first."""
    yield node
    for argument in node.arguments if isinstance(node, Call) else ():
        yield from nodes(argument)
