"""Marks from frame to frame. A mark rides on its object, so each frame need read only a few of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from vividnet_ros.capsules.primitive.frame_pyramid import FramePyramid
from vividnet_ros.capsules.primitive.plugin_readings import is_legible, marks_on
from vividnet_ros.capsules.semantic.network import CapsuleNetwork
from vividnet_ros.scene.marks import carried
from vividnet_ros.scene.model import NANOSECONDS, Ending, Instance, Sighting
from vividnet_ros.scene.planar.shapes import DRAWN
from vividnet_ros.scene.planar.visible_area import VisibleArea

# A frame reads so many objects that are new or in doubt. With none, it reads one that has gone unread for this long.
_MOST_URGENT, _STALE_NS = 3, NANOSECONDS // 5


@dataclass
class _Print:
    """What is known of one object. It is `doubted` while its last reading differed from its mark."""

    carrier: Instance
    mark: Instance | None = None
    read_ns: int = -1
    doubted: bool = False

    def is_due(self, stamp_ns: int) -> bool:
        if self.carrier.sighting is not Sighting.MEASURED:
            return False
        # Only its mark shows how a round object has turned.
        round_one = bool(self.mark and not self.carrier.symmetry)
        return self.read_ns < 0 or self.doubted or round_one or stamp_ns - self.read_ns >= _STALE_NS


class MarkTracker:
    def __init__(self, numbers: Callable[[], int]) -> None:
        self._numbers = numbers
        self._prints: dict[int, _Print] = {}

    def update(
        self,
        network: CapsuleNetwork,
        pyramid: FramePyramid,
        visible_area: VisibleArea,
        leaves: Sequence[Instance],
        stamp_ns: int,
        ended: Sequence[tuple[int, Ending]],
    ) -> tuple[list[Instance], list[tuple[int, Ending]]]:
        """The marks on these tracked primitives, and the tracks that end."""
        before, reasons = {track: own.mark for track, own in self._prints.items() if own.mark}, dict(ended)
        if network.reads_marks:
            first, self._prints = not self._prints, {leaf.track: self._moved(leaf, network) for leaf in leaves}
            due = sorted((own for own in self._prints.values() if own.is_due(stamp_ns)), key=lambda own: own.read_ns)
            urgent = (own for own in due if (own.read_ns < 0 or own.doubted) and is_legible(own.carrier, visible_area))
            others = (own for own in due if is_legible(own.carrier, visible_area))
            chosen = list(islice(urgent, None if first else _MOST_URGENT)) or list(islice(others, 1))
            for own, mark in zip(chosen, marks_on(network, pyramid, [own.carrier for own in chosen]), strict=True):
                self._take(own, mark, stamp_ns)
        else:
            self._prints = {}
        marks = [_as_its_carrier(own.mark, own.carrier) for own in self._prints.values() if own.mark]
        tracks = {mark.track for mark in marks}
        gone = ((mark.track, reasons.get(track, Ending.GONE)) for track, mark in before.items())
        return marks, [end for end in gone if end[0] not in tracks]

    def _moved(self, leaf: Instance, network: CapsuleNetwork) -> _Print:
        own = self._prints.get(leaf.track) or _Print(leaf)
        own.mark = carried(own.mark, own.carrier, leaf) if own.mark and own.mark.symbol in network.added else None
        own.carrier = leaf
        return own

    def _take(self, own: _Print, mark: Instance | None, stamp_ns: int) -> None:
        """A mark stands until two readings in a row say otherwise."""
        old, own.read_ns = own.mark, stamp_ns
        if old and mark and mark.symbol == old.symbol:
            mark = replace(DRAWN.continued(mark, old), track=old.track)
        elif old and not own.doubted:
            own.doubted = True
            return
        elif mark:
            mark = replace(mark, track=self._numbers())
        own.mark, own.doubted = mark and carried(mark, own.carrier, own.carrier), False


def _as_its_carrier(mark: Instance, carrier: Instance) -> Instance:
    shared = ("visible", "layer", "sighting", "last_seen_ns", "position_sigma", "velocity_sigma")
    return replace(mark, **{name: getattr(carrier, name) for name in shared})
