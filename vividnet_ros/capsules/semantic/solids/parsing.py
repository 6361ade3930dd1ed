"""Reads a frame's solids with the routes of every level, and gives all the readings, rival ones included."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from vividnet_ros.capsules.semantic.capsule import Capsule
from vividnet_ros.capsules.semantic.readings import MAX_HYPOTHESES, MAX_RIVALS, Reading
from vividnet_ros.capsules.semantic.route import ABSENT_CREDIT, HIDDEN_CREDIT, MIN_ACTIVATION
from vividnet_ros.capsules.semantic.solids.occlusion import Occlusion
from vividnet_ros.capsules.semantic.solids.route import SolidActivation, SolidRoute
from vividnet_ros.capsules.semantic.solids.routing import SolidRouter
from vividnet_ros.capsules.semantic.solids.table import SolidTable, to_metres
from vividnet_ros.scene.model import Instance
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.spatial.viewpoint import Viewpoint

# How many poses of a route are tried on the same solids while a part is missing. Symmetric parts allow several, and
# only one of them may put that part out of sight.
_MAX_TRIES = 8


def read_solids(
    items: Sequence[Instance],
    by_look: Sequence[Reading],
    levels: Sequence[SolidRouter],
    capsules: Mapping[int, Capsule],
    view: Array | None,
    viewpoint: Viewpoint | None,
) -> list[Reading]:
    """Returns the readings `by_look`, and then those of each level. If `view` is None, none may lack a part."""
    transform = to_metres(items)
    table, claims = SolidTable.of(items, transform), [frozenset([index]) for index in range(len(items))]
    occlusion = None if view is None else Occlusion(items, transform, view, viewpoint)
    if readings := list(by_look):
        table = SolidTable.joined([table, SolidTable.of([r.composite for r in readings if r.composite], transform)])
        claims += [reading.claims for reading in readings]
    for level, router in enumerate(levels):
        best: dict[tuple[str, frozenset[int]], Reading] = {}
        tried: Counter[tuple[SolidRoute, frozenset[int]]] = Counter()
        # For each row, the weight of the best reading that holds it, and how many weaker rivals have been tried.
        held: dict[int, float] = {}
        rivals: Counter[int] = Counter()
        # The rows that are parts of a recognised arrangement of several.
        grouped: set[int] = set()
        for activation in router.activations(table):
            route, rows = activation.route, activation.used
            if tried[route, rows] >= _MAX_TRIES or not (occlusion or activation.is_whole):
                continue
            claimed = frozenset[int]().union(*(claims[row] for row in rows))
            key, beaten = (route.lesson.symbol, claimed), [r for r in rows if held.get(r, 0) > activation.p * len(rows)]
            # A beaten reading matters only as a runner-up, which is not worth the test of what is hidden.
            if (
                len(claimed) < sum(len(claims[row]) for row in rows)
                or (key in best and best[key].p >= activation.p)
                or any(rivals[row] >= MAX_RIVALS or not activation.is_whole for row in beaten)
            ):
                continue
            if len(tried) == MAX_HYPOTHESES:
                break
            rivals.update(beaten)
            tried[route, rows] += _MAX_TRIES if activation.is_whole else 1
            activation, composite = (
                _with_absences(activation, table, grouped, occlusion) if occlusion else activation,
                None,
            )
            if key in best and best[key].p >= activation.p:
                continue
            if activation.p >= MIN_ACTIVATION:
                if capsules[route.lesson.symbol_id].denies_solids(activation, table):
                    continue
                composite = route.instance(activation, table, transform)
                held |= {row: max(held.get(row, 0), activation.p * len(rows)) for row in rows}
                grouped |= rows if len(rows) > 1 else set()
            best[key] = Reading(key[0], activation.p, claimed, level, composite)
        readings += best.values()
        # The composites found at this level may be parts at the next.
        if router is not levels[-1] and (found := [(r.composite, r.claims) for r in best.values() if r.composite]):
            table = SolidTable.joined([table, SolidTable.of([composite for composite, _ in found], transform)])
            claims += [claimed for _, claimed in found]
    return readings


def _with_absences(
    activation: SolidActivation, table: SolidTable, grouped: Collection[int], occlusion: Occlusion
) -> SolidActivation:
    """Returns the activation, weakened for each missing part that is not hidden.

    A part is not hidden if its place is in plain view. Nor is it if a solid like it lies loose among the others, as in
    a mirrored or rearranged set. `grouped` has the rows that other arrangements explain.
    """
    if activation.is_whole:
        return activation
    slots = activation.route.slots
    reach = np.linalg.norm(slots.centres[:, :2], axis=1).max() + slots.sides.max()
    loose = np.linalg.norm((table.centres - activation.origin)[:, :2], axis=1) < reach
    loose[[*activation.used, *grouped]] = False
    missing = (slot for slot, row in enumerate(activation.rows) if row < 0)
    absent = sum(activation.candidates[slot, loose].any() or not occlusion.hides(activation, slot) for slot in missing)
    loss = (HIDDEN_CREDIT - ABSENT_CREDIT) * int(absent) / len(activation.rows)
    return activation._replace(p=max(activation.p - loss, 0.0))
