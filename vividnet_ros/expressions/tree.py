"""The tree of an expression."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TypeAlias

Value: TypeAlias = float | str | bool | None
# An object is referred to by its track, or by a label or symbol.
Reference: TypeAlias = int | str


@dataclass(frozen=True)
class Constant:
    value: Value


@dataclass(frozen=True)
class Name:
    """A mapped value, a field or an attribute. As the argument of `distance` or a relation, it is a label or symbol."""

    name: str


@dataclass(frozen=True)
class TrackNumber:
    number: int


@dataclass(frozen=True)
class Field:
    """`object.name`."""

    owner: Reference
    name: str


@dataclass(frozen=True)
class Call:
    """A function or an operator. `at` is its place in the text."""

    function: str
    arguments: tuple["Node", ...]
    at: int | None = field(default=None, compare=False)


Node: TypeAlias = Constant | Name | TrackNumber | Field | Call


@dataclass(frozen=True)
class Expression:
    """A tree with the text that it was read from, which is the form in which it crosses between nodes."""

    text: str
    tree: Node


def nodes(node: Node) -> Iterator[Node]:
    """The node and all beneath it."""
    yield node
    for argument in node.arguments if isinstance(node, Call) else ():
        yield from nodes(argument)
