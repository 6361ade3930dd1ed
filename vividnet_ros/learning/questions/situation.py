"""Finds the known symbol that some parts come closest to, and the features that decide the remedy (table 5.1)."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from vividnet_ros.capsules.primitive.agreement import window
from vividnet_ros.capsules.semantic import parts
from vividnet_ros.capsules.semantic.alignment import Alignment, align, alike
from vividnet_ros.capsules.semantic.attributes.dimension import DimensionCheck, check_dimension, directions
from vividnet_ros.capsules.semantic.attributes.interpolation import Step, is_new
from vividnet_ros.capsules.semantic.capsule import SAME_EXAMPLE, Capsule, read_again
from vividnet_ros.capsules.semantic.misfit import Aspect
from vividnet_ros.capsules.semantic.network import CapsuleNetwork, is_one_composite
from vividnet_ros.capsules.semantic.parts import Parts
from vividnet_ros.capsules.semantic.route import Route
from vividnet_ros.capsules.semantic.solids.comparison import share_in_common
from vividnet_ros.scene.model import Instance
from vividnet_ros.scene.planar.polygons import Array

# The number of most promising routes that are aligned with the parts. Alignment is too slow to try on every route.
_MAX_ROUTES = 4
# Parts with this likeness to a route, from 0 to 1, are a near miss, and the question names its symbol. A lower value
# makes far-fetched guesses, and a higher one takes variants for new objects.
_NEAR_MISS_LIKENESS = 0.6
# The same for the similarity of two looks.
_NEAR_MISS_SIMILARITY = 0.81
# From this likeness on, the scene is searched for the route's other parts. It is lower, since missing parts reduce the
# likeness.
_COMPLETION_LIKENESS = 0.3
# The weights of a part's place, shape and colour in the likeness. They add up to 1, and are about equal, so that parts
# that differ in only one respect are still a near miss.
_PLACE_WEIGHT, _SHAPE_WEIGHT, _LOOK_WEIGHT = 0.3, 0.4, 0.3
# The squared misfit in place, size or shape above which a part counts as moved: half of its tolerance, squared.
_OTHER_GEOMETRY = 0.25
# The squared misfit in look above which a part counts as restyled. It is more lenient, since the light varies.
_OTHER_LOOK = 1.2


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


# The feature for each result of the dimension check (5.2.7).
_BY_BALANCE = {
    DimensionCheck.TOO_FEW: Feature.TOO_FEW_ATTRIBUTES,
    DimensionCheck.BALANCED: Feature.BALANCED,
    DimensionCheck.TOO_MANY: Feature.TOO_MANY_ATTRIBUTES,
}


@dataclass(frozen=True)
class Situation:
    """How some parts relate to what is known.

    `features` are the `Feature`s that hold. `symbol` is the capsule that the parts match or nearly match, and
    `attribute` is an attribute of that capsule that changes it in the direction in which they differ. Either may be
    empty.
    """

    features: tuple[int, ...] = ()
    symbol: str = ""
    attribute: str = ""


def enclosing_composites(roots: Sequence[Instance]) -> list[Instance]:
    """Returns the nested composites that each hold all of these parts, from the outermost in."""
    return [roots[0], *enclosing_composites(roots[0].parts)] if is_one_composite(roots) else []


def look_of(roots: Sequence[Instance]) -> str:
    """Returns the look of the roots' primitive, or "" if they have several primitives, or one with no look."""
    leaves = [leaf for root in roots for leaf in root.leaves()]
    return leaves[0].look if len(leaves) == 1 else ""


def is_denied(capsule: Capsule, roots: Sequence[Instance]) -> bool:
    """Returns whether a counter-example says that parts like these are not this capsule's symbol."""
    denials = (lesson for lesson in capsule.lessons if lesson.denies == capsule.symbol_id)
    return any(alike(lesson.parts, roots, SAME_EXAMPLE) for lesson in denials)


def situation(network: CapsuleNetwork, roots: Sequence[Instance], tracked: bool = False) -> Situation:
    """Compares the roots with the nearest known route. `tracked` says that they were one object a moment ago."""
    features = [Feature.TRACKED] * tracked
    if look := look_of(roots):
        return _situation_of_look(network, look, enclosing_composites(roots), features)
    if all(root.solid for root in roots):
        return _situation_of_solids(network, roots, features)
    if any(root.solid for root in roots) or not (near := _nearest(network, roots)):
        return Situation((Feature.NO_SHARED_PARENT, *features))
    capsule, route, alignment, seen = near
    step = Step(route.slots.items, alignment.key(seen), route.slots.tolerances) if alignment.complete else None
    along = (
        name
        for name in capsule.taught_attributes
        if step and step.length and not is_new(step.vector, directions(route, name))
    )
    attribute = next(along, "")
    moved = alignment.misfits[:, : Aspect.LOOK].max() > _OTHER_GEOMETRY
    restyled = alignment.misfits[:, Aspect.LOOK].max() > _OTHER_LOOK
    if not step or (moved and restyled):
        features.append(Feature.MOSTLY_DIFFERENT)
    elif moved:
        features.append(Feature.POSE_ONLY)
    elif restyled and not attribute:
        features.append(Feature.UNUSED_ATTRIBUTE)
    features.append(_BY_BALANCE[check_dimension(capsule, (route, step) if step else None)])
    return Situation((Feature.SHARED_PARENT, *features), capsule.symbol, attribute)


def _situation_of_look(
    network: CapsuleNetwork, look: str, wholes: Sequence[Instance], features: Sequence[int]
) -> Situation:
    """Names the symbol that the object is, or else the one whose views it nearly matches."""
    near = (found.symbol for found in network.gallery.nearest(look) if found.similarity > _NEAR_MISS_SIMILARITY)
    if not (symbol := wholes[-1].symbol if wholes else next(near, "")):
        return Situation((Feature.NO_SHARED_PARENT, *features))
    return Situation((Feature.SHARED_PARENT, *features, *[Feature.POSE_ONLY] * (not wholes)), symbol)


def _situation_of_solids(network: CapsuleNetwork, roots: Sequence[Instance], features: Sequence[int]) -> Situation:
    """Names the symbol that the solids are, or else the one that is made of much the same solids."""
    wholes = enclosing_composites(roots)
    capsules = [network.by_id[wholes[-1].symbol_id]] if wholes else network.capsules.values()
    shares = (
        (share_in_common(route.slots.items, roots), capsule.symbol)
        for capsule in capsules
        if not is_denied(capsule, roots)
        for route in capsule.solid_routes
    )
    share, symbol = max(shares, key=lambda pair: pair[0], default=(0.0, ""))
    if not symbol or (share < _NEAR_MISS_LIKENESS and not wholes):
        return Situation((Feature.NO_SHARED_PARENT, *features))
    difference = [] if wholes else [Feature.POSE_ONLY if share == 1 else Feature.MOSTLY_DIFFERENT]
    return Situation((Feature.SHARED_PARENT, *features, *difference), symbol)


def with_missing_parts(
    network: CapsuleNetwork, group: Sequence[Instance], scene: Sequence[Instance]
) -> tuple[Instance, ...]:
    """Returns the group, plus any of the scene's roots that lie where its nearest route has a part that it lacks."""
    tracks = {item.track for item in group}
    others = [item for item in scene if item.track not in tracks]
    if others and not (group[0].solid or look_of(group)) and (near := _nearest(network, group, _COMPLETION_LIKENESS)):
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
    network: CapsuleNetwork, roots: Sequence[Instance], min_likeness: float = _NEAR_MISS_LIKENESS
) -> tuple[Capsule, Route, Alignment, list[Instance]] | None:
    """Returns the most similar route, with its capsule, its alignment and the aligned parts, or None."""
    wholes = enclosing_composites(roots)
    capsules = [network.by_id[wholes[-1].symbol_id]] if wholes else network.capsules.values()
    table, count = Parts.of([item for root in roots for item in root.walk()]), len(roots)
    routes = [(capsule, route) for capsule in capsules for route in capsule.routes]
    best, found = 0.0 if wholes else min_likeness, None
    for capsule, route in sorted(routes, key=lambda pair: -_rough_likeness(pair[1].slots, table, count))[:_MAX_ROUTES]:
        seen = [part.compared for part in read_again(roots, capsule.below, set(route.slots.symbols.tolist()))]
        seen_parts = Parts.of(seen)
        alignment = align(route.slots, seen_parts)
        # In a draw, the route with attributes has more to say.
        likeness = _likeness(route.slots, seen_parts, alignment) + 0.05 * bool(route.space.free)
        if likeness > best and not is_denied(capsule, roots):
            best, found = likeness, (capsule, route, alignment, seen)
    return found


def _rough_likeness(slots: Parts, table: Parts, count: int) -> float:
    """Returns a quick score that ignores the arrangement, to choose the routes that are worth aligning."""
    return float(_resemblance(slots, table).max(axis=1).sum() / max(len(slots.items), count))


def _resemblance(slots: Parts, table: Parts) -> Array:
    """Returns (slots, rows) scores: up to 1 for the same shape plus 1 for the same colour, wherever the parts lie."""
    shapes = parts.difference(np.abs(slots.signatures)[:, None], np.abs(table.signatures)) / (
        parts.SIGNATURE_TOLERANCE / 2
    )
    colours = parts.difference(slots.colours[:, None], table.colours) / parts.COLOUR_TOLERANCE
    return (slots.symbols[:, None] == table.symbols) * (window(shapes) + window(colours))


def _likeness(slots: Parts, table: Parts, alignment: Alignment) -> float:
    """Returns how well aligned parts match a route's, from 0 to 1. Missing and extra parts lower it."""
    found, count = alignment.misfits, max(len(slots.items), len(table.items))
    shapes = (slots.symbols[alignment.slots] == table.symbols[alignment.rows]) * window(
        np.sqrt(found[:, Aspect.SIZE] + 4 * alignment.shape_misfits)
    )
    places, looks = window(np.sqrt(found[:, [Aspect.PLACE, Aspect.LOOK]])).T
    # One part is in its place by construction, so that is no evidence.
    return float(
        ((_PLACE_WEIGHT * places + _SHAPE_WEIGHT * shapes + _LOOK_WEIGHT * looks).sum() - _PLACE_WEIGHT * places.max())
        / (count - _PLACE_WEIGHT)
    )
