"""What some parts come closest to being, and the features that a decision about them rests on (table 5.1)."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from vividnet_ros.capsules.primitive.agreement import window
from vividnet_ros.capsules.semantic import parts
from vividnet_ros.capsules.semantic.alignment import Alignment, align, alike
from vividnet_ros.capsules.semantic.attributes.dimension import DimensionCheck, balance, directions
from vividnet_ros.capsules.semantic.attributes.interpolation import Step, is_new
from vividnet_ros.capsules.semantic.capsule import SAME_EXAMPLE, Capsule, read_again
from vividnet_ros.capsules.semantic.misfit import Aspect
from vividnet_ros.capsules.semantic.network import CapsuleNetwork, is_one_whole
from vividnet_ros.capsules.semantic.parts import Parts
from vividnet_ros.capsules.semantic.route import Route
from vividnet_ros.scene.model import Instance
from vividnet_ros.scene.planar.polygons import Array

# So many routes are aligned with the parts, and one is a near miss from this likeness on.
_CANDIDATES, _NEAR = 4, 0.6
# From this likeness on, the scene is searched for the route's other parts.
_SOMEWHAT_NEAR = 0.3
# What a part's place, shape and colour add to the likeness.
_PLACE, _SHAPE, _LOOK = 0.3, 0.4, 0.3
# The misfits from which a part's geometry, and its look, count as a mismatch.
_OTHER_GEOMETRY, _OTHER_LOOK = 0.25, 1.2


class Feature(IntEnum):
    """The rows of table 5.1. The last three are judged with the parts in question as one more example."""

    SHARED_PARENT = 1
    NO_SHARED_PARENT = 2
    TRACKED = 3
    UNUSED_ATTRIBUTE = 4
    POSE_ONLY = 5
    MOSTLY_DIFFERENT = 6
    TOO_FEW_ATTRIBUTES = 7
    BALANCED = 8
    TOO_MANY_ATTRIBUTES = 9


_BY_BALANCE = {
    DimensionCheck.TOO_FEW: Feature.TOO_FEW_ATTRIBUTES,
    DimensionCheck.BALANCED: Feature.BALANCED,
    DimensionCheck.TOO_MANY: Feature.TOO_MANY_ATTRIBUTES,
}


@dataclass(frozen=True)
class Situation:
    """`symbol` is the capsule that they are or nearly are, and `attribute` one of its own that goes their way."""

    features: tuple[int, ...] = ()
    symbol: str = ""
    attribute: str = ""


def wrappings(roots: Sequence[Instance]) -> list[Instance]:
    """The wholes that each hold all of these parts, from the outermost in."""
    return [roots[0], *wrappings(roots[0].parts)] if is_one_whole(roots) else []


def is_denied(capsule: Capsule, roots: Sequence[Instance]) -> bool:
    denials = (lesson for lesson in capsule.lessons if lesson.denies == capsule.symbol_id)
    return any(alike(lesson.parts, roots, SAME_EXAMPLE) for lesson in denials)


def situation(network: CapsuleNetwork, roots: Sequence[Instance], tracked: bool = False) -> Situation:
    """`tracked` says that these parts were one object a moment ago."""
    features = [Feature.TRACKED] * tracked
    if not (near := _nearest(network, roots)):
        return Situation((Feature.NO_SHARED_PARENT, *features))
    capsule, route, alignment, seen = near
    step = Step(route.slots.items, alignment.key(seen), route.slots.room) if alignment.complete else None
    along = (name for name in capsule.own if step and step.length and not is_new(step.vector, directions(route, name)))
    attribute = next(along, "")
    moved = alignment.misfits[:, : Aspect.LOOK].max() > _OTHER_GEOMETRY
    restyled = alignment.misfits[:, Aspect.LOOK].max() > _OTHER_LOOK
    if not step or (moved and restyled):
        features.append(Feature.MOSTLY_DIFFERENT)
    elif moved:
        features.append(Feature.POSE_ONLY)
    elif restyled and not attribute:
        features.append(Feature.UNUSED_ATTRIBUTE)
    features.append(_BY_BALANCE[balance(capsule, (route, step) if step else None)])
    return Situation((Feature.SHARED_PARENT, *features), capsule.symbol, attribute)


def completed(network: CapsuleNetwork, group: Sequence[Instance], scene: Sequence[Instance]) -> tuple[Instance, ...]:
    """The group, with any of the scene's roots that lie where its nearest route has a part that it lacks."""
    tracks = {item.track for item in group}
    others = [item for item in scene if item.track not in tracks]
    if others and (near := _nearest(network, group, _SOMEWHAT_NEAR)):
        _, route, alignment, _ = near
        lacking = route.slots.take(np.setdiff1d(np.arange(len(route.slots.items)), alignment.slots).tolist())
        table = Parts.of(others)
        close = np.abs(table.centres - group[0].centre) < 2.5 * route.reach * abs(alignment.similarity)
        rows = np.flatnonzero(close & (_resemblance(lacking, table) > 1.5).any(axis=0))
        trial = [*group, *(others[row] for row in rows)]
        if len(rows):
            alignment = align(route.slots, Parts.of(trial))
            tracks |= (
                {trial[row].track for row in alignment.rows[alignment.still]} if alignment.still.sum() > 1 else set()
            )
    return tuple(item for item in scene if item.track in tracks)


def _nearest(
    network: CapsuleNetwork, roots: Sequence[Instance], least: float = _NEAR
) -> tuple[Capsule, Route, Alignment, list[Instance]] | None:
    wholes = wrappings(roots)
    capsules = [network.by_id[wholes[-1].symbol_id]] if wholes else network.capsules.values()
    table, count = Parts.of([item for root in roots for item in root.walk()]), len(roots)
    routes = [(capsule, route) for capsule in capsules for route in capsule.routes]
    best, found = 0.0 if wholes else least, None
    for capsule, route in sorted(routes, key=lambda pair: -_hope(pair[1].slots, table, count))[:_CANDIDATES]:
        seen = [part.compared for part in read_again(roots, capsule.below, set(route.slots.symbols.tolist()))]
        own = Parts.of(seen)
        alignment = align(route.slots, own)
        # In a draw, the route with attributes has more to say.
        likeness = _likeness(route.slots, own, alignment) + 0.05 * bool(route.space.free)
        if likeness > best and not is_denied(capsule, roots):
            best, found = likeness, (capsule, route, alignment, seen)
    return found


def _hope(own: Parts, table: Parts, count: int) -> float:
    return float(_resemblance(own, table).max(axis=1).sum() / max(len(own.items), count))


def _resemblance(own: Parts, table: Parts) -> Array:
    """(slots, rows), with 1 for the same shape and 1 for the same colour, wherever they lie."""
    shapes = parts.difference(np.abs(own.signatures)[:, None], np.abs(table.signatures)) / (parts.SIGNATURE / 2)
    colours = parts.difference(own.colours[:, None], table.colours) / parts.COLOUR
    return (own.symbols[:, None] == table.symbols) * (window(shapes) + window(colours))


def _likeness(own: Parts, table: Parts, alignment: Alignment) -> float:
    found, most = alignment.misfits, max(len(own.items), len(table.items))
    shapes = (own.symbols[alignment.slots] == table.symbols[alignment.rows]) * window(
        np.sqrt(found[:, Aspect.SIZE] + 4 * alignment.unlike)
    )
    places, looks = window(np.sqrt(found[:, [Aspect.PLACE, Aspect.LOOK]])).T
    # One part is in its place by construction, so that is no evidence.
    return float(((_PLACE * places + _SHAPE * shapes + _LOOK * looks).sum() - _PLACE * places.max()) / (most - _PLACE))
