"""Keeps marks on their objects through a fabrication's changes, even where one object is moved over another."""

from collections.abc import Iterator, Sequence

from vividnet_ros.scene.marks import carried, carrier_of, is_only_marks
from vividnet_ros.scene.model import Instance, Observation


class MarkAttachments:
    """Remembers, by track, which primitive carries each mark."""

    def __init__(self) -> None:
        self._carriers: dict[int, int | None] = {}

    def attach_loose(self, scene: Observation) -> None:
        """Attaches each mark that has no carrier yet to the primitive that lies beneath it."""
        leaves = scene.leaves()
        for mark in (leaf for leaf in leaves if leaf.is_mark and self._carriers.get(leaf.track) is None):
            self._carriers[mark.track] = carrier.track if (carrier := carrier_of(mark, leaves)) else None

    def detach(self, item: Instance) -> None:
        """Forgets the carriers of the item's marks, so that `attach_loose` looks for them again."""
        self._carriers |= dict.fromkeys(leaf.track for leaf in item.leaves())

    def marks_on(self, items: Sequence[Instance], target: Instance) -> Iterator[tuple[Instance, Instance]]:
        """Yields (mark, carrier) for each mark in `items` that lies on the target but is not one of its parts."""
        target_leaves = {leaf.track: leaf for leaf in target.leaves()}
        for item in (item for item in items if item is not target):
            if not is_only_marks(item):
                yield from self.marks_on(item.parts, target)
            elif carrier := target_leaves.get(self._carriers.get(item.leaves()[0].track) or 0):
                yield item, carrier


def moved_mark(mark: Instance, before: Instance, after: Instance) -> Instance:
    """Returns the mark moved, turned and scaled to follow its carrier from `before` to `after`."""
    return carried(mark, before, after, min(after.width, after.height) / min(before.width, before.height))
