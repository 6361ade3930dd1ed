"""Derives the tracks and motion of composites from those of their parts."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from vividnet_ros.capsules.semantic.solids.composite import moving_with_parts, turned_from
from vividnet_ros.perception.tracking.tracker import MAX_HIDDEN_S, MAX_MISS_S
from vividnet_ros.scene.model import NANOSECONDS, Ending, Instance, Sighting
from vividnet_ros.scene.planar.geometry import rigid_motion
from vividnet_ros.scene.properties import LIMB


class CompositeTracker:
    """Gives each composite the track of the earlier one of its symbol that shares the most primitives with it."""

    def __init__(self, numbers: Callable[[], int]) -> None:
        self._numbers = numbers
        # For each track number, the composite as it was last seen, and the stamp of that frame.
        self._known: dict[int, tuple[Instance, int]] = {}

    def update(
        self, roots: Sequence[Instance], stamp_ns: int, ended: Sequence[tuple[int, Ending]]
    ) -> tuple[tuple[Instance, ...], list[tuple[int, Ending]]]:
        """Returns the roots with a track at every level, and the composites' tracks that end here.

        `ended` lists the primitives' tracks that end. An unmatched composite ends with the last of its parts, or
        after `MAX_MISS_S`. One that was partly out of sight may be recognised again much later.
        """
        unmatched = {number: composite for number, (composite, _) in self._known.items()}
        followed = tuple(self._follow(root, unmatched, stamp_ns) for root in roots)
        reasons, endings = dict(ended), []
        present = {leaf.track for root in roots for leaf in root.leaves()}
        for number, composite in unmatched.items():
            unseen_s = (stamp_ns - self._known[number][1]) / NANOSECONDS
            patience_s = MAX_MISS_S if composite.visible == 1 else MAX_HIDDEN_S
            reason = next((reasons[leaf.track] for leaf in composite.leaves() if leaf.track in reasons), None)
            if unseen_s > patience_s or present.isdisjoint(leaf.track for leaf in composite.leaves()):
                del self._known[number]
                endings.append((number, reason or Ending.GONE))
        return followed, endings

    def _follow(self, item: Instance, unmatched: dict[int, Instance], stamp_ns: int) -> Instance:
        """Returns the item with tracks and motion on it and its parts. Removes each match from `unmatched`."""
        if not item.parts or item.sighting is Sighting.FILLED:
            return item
        tracks = {leaf.track for leaf in item.leaves()}
        shared = {
            number: sum(leaf.track in tracks for leaf in composite.leaves())
            for number, composite in unmatched.items()
            if composite.symbol_id == item.symbol_id
        }
        before = unmatched.pop(max(shared, key=shared.__getitem__)) if any(shared.values()) else None
        parts = [self._follow(part, unmatched, stamp_ns) for part in item.parts]
        seen = [part for part in parts if part.sighting is not Sighting.FILLED]
        velocity, spin = rigid_motion(item.centre, [part for part in seen if LIMB not in part.attributes] or seen)
        for slot, part in enumerate(parts):
            if part.sighting is Sighting.FILLED:
                earlier = before.parts[slot] if before and before.route == item.route else None
                spare = earlier if earlier and earlier.track not in {p.track for p in seen} else None
                parts[slot] = self._numbered(part, spare).moving(
                    velocity + 1j * spin * (part.centre - item.centre), spin
                )
        angle = parsed_angle = item.angle
        if before and item.symmetry:
            angle = before.angle + math.remainder(angle - before.angle, math.tau / item.symmetry)
        elif before and item.solid:
            angle = before.angle
        item = replace(
            item, track=before.track if before else self._numbers(), parts=tuple(parts), angle=angle, vx=velocity.real,
            vy=velocity.imag, spin=spin, position_sigma=min(part.position_sigma for part in seen),
            velocity_sigma=min(part.velocity_sigma for part in seen),
        )  # fmt: skip
        if item.solid:
            item = moving_with_parts(turned_from(item, parsed_angle))
        self._known[item.track] = (item, stamp_ns)
        return item

    def _numbered(self, filled: Instance, earlier: Instance | None) -> Instance:
        """Returns a filled-in part with the tracks that its slot had before, or else with new ones."""
        same = earlier.parts if earlier and earlier.route == filled.route else [None] * len(filled.parts)
        parts = tuple(self._numbered(part, old) for part, old in zip(filled.parts, same, strict=True))
        if earlier:
            return replace(filled, track=earlier.track, last_seen_ns=earlier.last_seen_ns, parts=parts)
        return replace(filled, track=self._numbers(), parts=parts)
