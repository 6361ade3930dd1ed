"""Answers CHANGES SINCE: what has moved, come or gone between two perceived scenes."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import count

import numpy as np

from vividnet_ros.capsules.semantic.network import CapsuleNetwork
from vividnet_ros.errors import VividNetError
from vividnet_ros.expressions.names import name_of
from vividnet_ros.memory.replay.result import Result, Row
from vividnet_ros.query.execution.reparsing import regrouped
from vividnet_ros.scene.fixtures import without_fixtures
from vividnet_ros.scene.model import METRES, Instance, Observation
from vividnet_ros.scene.planar import polygons
from vividnet_ros.scene.planar.similarity import seen_from

# An object has moved if its centre is this share of its size away, and at least this many pixels, or if it has turned
# by this many radians. These are above the error of perception.
_MIN_SHIFT, _MIN_SHIFT_PIXELS, _MIN_TURN = 0.15, 4.0, 0.2
# Two objects of one name on different tracks may be the same if their sizes are within this logarithm, and their
# colours within this distance in RGB.
_LOG_SIZE, _COLOUR = 0.4, 0.3


def changes(then: Observation, now: Observation, network: CapsuleNetwork) -> Result:
    """Returns a row for each object that differs, and the two scenes. Both are read with today's names."""
    if then.unit != now.unit or (now.unit == METRES and then.frame_id != now.frame_id):
        frames = " and ".join(f"@{each.id} in {each.unit} {each.frame_id}".rstrip() for each in (then, now))
        raise VividNetError(f"the two scenes cannot be compared, since their coordinates differ: {frames}")
    then, now = (_named(scene, network) for scene in (then, now))
    before = without_fixtures(seen_from(then, now.axes) if then.episode == now.episode else then).objects
    after, rows = without_fixtures(now).objects, list[Row]()
    pairs = _pairs(before, after)
    for index, item in enumerate(after):
        if index not in pairs:
            rows.append(_row("came", None, item))
        elif _has_moved(before[pairs[index]], item, now.pixel):
            rows.append(_row("moved", before[pairs[index]], item))
    for item in (item for index, item in enumerate(before) if index not in pairs.values()):
        unseen = now.view and polygons.signed_distance(np.array(now.view), np.array([item.centre]))[0] > 0
        rows.append(_row("out of view" if unseen else "gone", item, None))
    return Result([then, now], rows, origin_id=then.id, origin_stamp_ns=then.stamp_ns)


def _named(scene: Observation, network: CapsuleNetwork) -> Observation:
    """Groups what was seen before it was taught. Such an object has the track of its largest part."""
    if scene.knowledge_revision == network.knowledge.revision:
        return scene

    def numbered(item: Instance) -> Instance:
        parts = tuple(map(numbered, item.parts))
        return (
            replace(item, parts=parts, track=max(parts, key=lambda part: part.size).track) if item.track < 0 else item
        )

    scene = regrouped(network, scene, count(-1, -1).__next__, math.inf)
    return replace(scene, objects=tuple(map(numbered, scene.objects)))


def _pairs(before: Sequence[Instance], after: Sequence[Instance]) -> dict[int, int]:
    """Maps the index of each later object to that of the same earlier one: by a shared track, or else by likeness."""

    def cost(old: Instance, new: Instance) -> float:
        if {leaf.track for leaf in old.leaves()} & {leaf.track for leaf in new.leaves()}:
            return 0.0 if name_of(old) == name_of(new) else 0.5
        sizes = (math.prod(item.solid.size) ** (1 / 3) if item.solid else item.size for item in (old, new))
        unlike = max(abs(math.log(next(sizes) / next(sizes))) / _LOG_SIZE, math.dist(old.colour, new.colour) / _COLOUR)
        # What is known by its look may show another side.
        if name_of(old) != name_of(new) or (unlike > 1 and not (new.parts and new.leaves()[0].look)):
            return math.inf
        apart = abs(old.centre - new.centre)
        return 0.6 + 0.3 * min(unlike, 1) + apart / (apart + new.size)

    # The cheapest pair goes first. An optimal assignment would break up a sure pair in order to make two doubtful ones.
    pairs, taken = dict[int, int](), set[int]()
    for price, new, old in sorted((cost(a, b), j, i) for i, a in enumerate(before) for j, b in enumerate(after)):
        if price < math.inf and new not in pairs and old not in taken:
            pairs[new] = old
            taken.add(old)
    return pairs


def _shift(old: Instance, new: Instance) -> float:
    return (
        math.dist(old.solid.position, new.solid.position) if old.solid and new.solid else abs(new.centre - old.centre)
    )


def _turn(old: Instance, new: Instance) -> float:
    """Returns the turn, as far as the object's symmetry lets it be seen. A lone primitive's axes may have swapped."""
    leaves = new.leaves()
    if not (new.symmetry and old.symmetry) or (len(leaves) == 1 and leaves[0].contour and old.track != new.track):
        return 0.0
    swapped = len(leaves) == 1 and new.symmetry == 2 and (old.width > old.height) != (new.width > new.height)
    order = 3 if len(leaves) == 1 and leaves[0].symbol == "triangle" and old.track != new.track else new.symmetry
    return math.remainder(new.angle - old.angle + swapped * math.pi / 2, math.tau / max(order, old.symmetry))


def _has_moved(old: Instance, new: Instance, pixel: float) -> bool:
    return _shift(old, new) > max(_MIN_SHIFT * new.size, _MIN_SHIFT_PIXELS * pixel) or abs(_turn(old, new)) > _MIN_TURN


def _row(change: str, old: Instance | None, new: Instance | None) -> Row:
    item = new or old
    assert item
    return {
        "change": change,
        "symbol": name_of(item),
        "track": item.track,
        "x": new.x if new else None,
        "y": new.y if new else None,
        "from_x": old.x if old else None,
        "from_y": old.y if old else None,
        "distance": _shift(old, new) if old and new else None,
        "turn": _turn(old, new) if old and new else None,
    }
