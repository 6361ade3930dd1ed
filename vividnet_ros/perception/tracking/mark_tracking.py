"""Tracks the marks printed on objects. A mark moves with its carrier, so only a few need reading in each frame."""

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

# The maximum number of new or disputed objects that are read in a frame, after the first. Each reading runs a network,
# so more would slow the frame, and fewer would delay new marks.
_MAX_URGENT = 3
# If none is urgent, one object that has gone unread for this long is read again. A shorter time notices a changed mark
# sooner, at the cost of more readings.
_STALE_NS = NANOSECONDS // 5


@dataclass
class _MarkState:
    """What is known of one object's mark. It is `disputed` if the last reading differed from `mark`."""

    carrier: Instance
    mark: Instance | None = None
    read_ns: int = -1
    disputed: bool = False

    def is_due(self, stamp_ns: int) -> bool:
        """Returns whether the object should be read again."""
        if self.carrier.sighting is not Sighting.MEASURED:
            return False
        # Only its mark shows how a round object has turned.
        round_one = bool(self.mark and not self.carrier.symmetry)
        return self.read_ns < 0 or self.disputed or round_one or stamp_ns - self.read_ns >= _STALE_NS


class MarkTracker:
    """Keeps the mark of each tracked primitive, and chooses which objects to read in each frame."""

    def __init__(self, numbers: Callable[[], int]) -> None:
        self._numbers = numbers
        self._states: dict[int, _MarkState] = {}

    def update(
        self,
        network: CapsuleNetwork,
        pyramid: FramePyramid,
        visible_area: VisibleArea,
        leaves: Sequence[Instance],
        stamp_ns: int,
        ended: Sequence[tuple[int, Ending]],
    ) -> tuple[list[Instance], list[tuple[int, Ending]]]:
        """Returns the marks on these tracked primitives, and the marks' tracks that end here."""
        before, reasons = {track: entry.mark for track, entry in self._states.items() if entry.mark}, dict(ended)
        if network.reads_marks:
            first, self._states = not self._states, {leaf.track: self._moved(leaf, network) for leaf in leaves}
            due = sorted(
                (entry for entry in self._states.values() if entry.is_due(stamp_ns)), key=lambda entry: entry.read_ns
            )
            urgent = (
                entry
                for entry in due
                if (entry.read_ns < 0 or entry.disputed) and is_legible(entry.carrier, visible_area)
            )
            others = (entry for entry in due if is_legible(entry.carrier, visible_area))
            chosen = list(islice(urgent, None if first else _MAX_URGENT)) or list(islice(others, 1))
            for entry, mark in zip(
                chosen, marks_on(network, pyramid, [entry.carrier for entry in chosen]), strict=True
            ):
                self._apply_reading(entry, mark, stamp_ns)
        else:
            self._states = {}
        marks = [_with_carrier_visibility(entry.mark, entry.carrier) for entry in self._states.values() if entry.mark]
        tracks = {mark.track for mark in marks}
        gone = ((mark.track, reasons.get(track, Ending.GONE)) for track, mark in before.items())
        return marks, [end for end in gone if end[0] not in tracks]

    def _moved(self, leaf: Instance, network: CapsuleNetwork) -> _MarkState:
        """Returns the primitive's entry, with its mark moved to the new pose, or dropped if its symbol is forgotten."""
        entry = self._states.get(leaf.track) or _MarkState(leaf)
        entry.mark = (
            carried(entry.mark, entry.carrier, leaf)
            if entry.mark and entry.mark.symbol in network.added_specimens
            else None
        )
        entry.carrier = leaf
        return entry

    def _apply_reading(self, entry: _MarkState, mark: Instance | None, stamp_ns: int) -> None:
        """Updates the entry with a reading. A mark is replaced only after two readings in a row differ from it."""
        old, entry.read_ns = entry.mark, stamp_ns
        if old and mark and mark.symbol == old.symbol:
            mark = replace(DRAWN.continued(mark, old), track=old.track)
        elif old and not entry.disputed:
            entry.disputed = True
            return
        elif mark:
            mark = replace(mark, track=self._numbers())
        entry.mark, entry.disputed = mark and carried(mark, entry.carrier, entry.carrier), False


def _with_carrier_visibility(mark: Instance, carrier: Instance) -> Instance:
    shared = ("visible", "layer", "sighting", "last_seen_ns", "position_sigma", "velocity_sigma")
    return replace(mark, **{name: getattr(carrier, name) for name in shared})
