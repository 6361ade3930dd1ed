"""Rival readings of a frame's primitives, and the choice among them that gives each primitive one parent (4.3.4)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from vividnet_ros.scene.model import Instance

# The maximum number of hypotheses tested in a frame, for each level of the hierarchy. A grid of identical objects fits
# a small route in countless ways, so only the best are tried.
MAX_HYPOTHESES = 120
# How many hypotheses are still tested on a part that a stronger reading holds. They matter only as runners-up.
MAX_RIVALS = 2
# The level of a reading by appearance, which is beneath that of every arrangement.
BY_LOOK = -1


@dataclass(frozen=True)
class Reading:
    """A capsule's activation `p`, and the indices of the input instances that it claims.

    `composite` is None if the activation is too weak to be more than a runner-up. The `level` of a look is `BY_LOOK`.
    """

    symbol: str
    p: float
    claims: frozenset[int]
    level: int
    composite: Instance | None


def chosen(items: Sequence[Instance], readings: Sequence[Reading]) -> tuple[Instance, ...]:
    """Returns the composites of the readings that win, and then the items that none of those claims."""
    roots, claimed = [], set[int]()
    # Greedy selection: the reading that explains most takes its parts. The bonus for the level lets a parent beat its
    # only part. A look comes before an outline, which says far less.
    by_look = {r.claims for r in readings if r.composite and r.level == BY_LOOK}
    readings = [r for r in readings if not (r.claims in by_look and _is_by_outline(r))]
    for reading in sorted(readings, key=lambda r: -(r.p + 0.1 * r.level) * len(r.claims)):
        if reading.composite and claimed.isdisjoint(reading.claims):
            claimed |= reading.claims
            roots.append(_with_runner_up(reading.composite, reading.claims, readings))
    return (*roots, *(item for index, item in enumerate(items) if index not in claimed))


def _is_by_outline(reading: Reading) -> bool:
    """Returns whether the reading is of a bare primitive, by its shape and colour."""
    return reading.level != BY_LOOK and bool(reading.composite and not reading.composite.parts[0].parts)


def _with_runner_up(item: Instance, claims: frozenset[int], readings: Sequence[Reading]) -> Instance:
    """Returns the composite, annotated with the strongest other symbol that claimed any of its inputs."""
    symbols = {part.symbol for part in item.walk()}
    rivals = [reading for reading in readings if reading.symbol not in symbols and reading.claims & claims]
    if not rivals:
        return item
    rival = max(rivals, key=lambda reading: reading.p)
    return replace(item, runner_up=rival.symbol, runner_up_p=rival.p)
