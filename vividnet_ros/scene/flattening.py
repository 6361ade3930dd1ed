"""Converts parse-trees to and from flat lists with parent indices, which is how tables and messages hold them."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from vividnet_ros.errors import VividNetError
from vividnet_ros.scene.model import Instance


def flatten(objects: Iterable[Instance]) -> list[tuple[int, Instance]]:
    """Lists every instance of the trees, parents first, each with its parent's index or -1 for a root."""
    listed: list[tuple[int, Instance]] = []

    def add(parent: int, item: Instance) -> None:
        index = len(listed)
        listed.append((parent, item))
        for part in item.parts:
            add(index, part)

    for item in objects:
        add(-1, item)
    return listed


def nest(listed: Sequence[tuple[int, Instance]]) -> tuple[Instance, ...]:
    """Rebuilds the trees from a list that `flatten` made."""
    children: dict[int, list[Instance]] = {}
    for index, (parent, item) in reversed(list(enumerate(listed))):
        if not -1 <= parent < index:
            raise VividNetError(f"instance {index} has parent {parent}: a parent must be listed before its parts")
        whole = replace(item, parts=tuple(children[index][::-1])) if index in children else item
        children.setdefault(parent, []).append(whole)
    return tuple(children.get(-1, [])[::-1])


def outermost(items: Sequence[Instance]) -> tuple[Instance, ...]:
    """Returns the instances that are not part of another instance in `items`."""
    inner = {id(inside) for item in items for part in item.parts for inside in part.walk()}
    return tuple(item for item in items if id(item) not in inner)
