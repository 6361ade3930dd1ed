"""Keeps marks on their objects through a fabrication's changes, even where one object is moved over another."""

from collections.abc import Iterator, Sequence

from vividnet_ros.scene.marks import carried, carrier_of, is_print
from vividnet_ros.scene.model import Instance, Observation


class MarkAttachments:
    def __init__(self) -> None:
        self._carriers: dict[int, int | None] = {}

    def look(self, scene: Observation) -> None:
        """Binds each mark that is new, or has been let go, to what lies beneath it."""
        leaves = scene.leaves()
        for mark in (own for own in leaves if own.is_mark and self._carriers.get(own.track) is None):
            self._carriers[mark.track] = carrier.track if (carrier := carrier_of(mark, leaves)) else None

    def let_go(self, item: Instance) -> None:
        self._carriers |= dict.fromkeys(leaf.track for leaf in item.leaves())

    def on(self, items: Sequence[Instance], target: Instance) -> Iterator[tuple[Instance, Instance]]:
        """The print in these trees that lies on the target and is no part of it, with the primitive that carries it."""
        own = {leaf.track: leaf for leaf in target.leaves()}
        for item in (item for item in items if item is not target):
            if not is_print(item):
                yield from self.on(item.parts, target)
            elif carrier := own.get(self._carriers.get(item.leaves()[0].track) or 0):
                yield item, carrier


def reprinted(mark: Instance, before: Instance, after: Instance) -> Instance:
    return carried(mark, before, after, min(after.width, after.height) / min(before.width, before.height))
