"""Finds groups of parentless parts that are worth a question: the sign of an incomplete grammar (5.3.1)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations, product

import networkx as nx
import numpy as np

from vividnet_ros.learning.questions.attachment import MAX_DRIFT, MET_S, MIN_MOTION, Neighbours
from vividnet_ros.scene.model import Instance, Kind, Observation, Sighting
from vividnet_ros.scene.planar import geometry, polygons
from vividnet_ros.scene.planar.shapes import BLOB
from vividnet_ros.scene.planar.visible_area import VisibleArea
from vividnet_ros.scene.spatial import contact

# Parts are near if the gap between them is under this share of the smaller one's size. A larger value joins unrelated
# objects, and a smaller one misses objects whose parts do not touch.
MAX_GAP = 0.8
# The same for parts that were recently one object. It is larger, since a moving part may have swung far out.
_MAX_SIBLING_GAP = 2.5
# Parts have separated at a gap of this share of the smaller size. It leaves a hinge or a drawer some play.
SEPARATED_GAP = 2 * MAX_GAP
# Solids touch if their gap is under this many metres. It is twice what queries allow, since the sides that meet are
# often hidden, and so are guessed.
TOUCHING_GAP = 2 * contact.CONTACT_TOLERANCE
# A lone blob is asked about after this many seconds, since a poorly seen disc may briefly pass for a blob.
_BLOB_S = 2.0
# The minimum seconds between the observations that are used. Comparing all pairs in every frame would be wasted, since
# a group takes a second to form.
UPDATE_EVERY_S = 0.2
# An object this close to the border or to a mask, as a share of its size, may continue beyond it, and is not asked
# about. The margin is small so that objects merely near the border still are.
_BORDER_MARGIN = 0.02
# A moving object may have more parts just out of view, ahead of it or behind. It is not asked about within a part's gap
# of the border there, but that margin is at most this share of the view's size, so that large objects still are.
_MAX_TRAVEL_MARGIN = 0.1
# A hollow shape whose box covers this share of the view is a tray or the table's edge. It is near to much of what lies
# in it, and would join all that into one group.
_MIN_RIM_SHARE = 0.4
# The maximum number of fabricated primitives that are grouped in a scene, since every pair is compared.
_MAX_FABRICATED = 48


@dataclass(frozen=True)
class _Pair:
    """Two primitives of different `roots`, whose centres were `distance` apart when they were last judged.

    `neighbours` is their history if they are near, and `attached` says that they have been seen to move as one.
    """

    roots: tuple[int, int]
    distance: float
    neighbours: Neighbours | None = None
    attached: bool = False


class PartGrouper:
    """Watches one camera's observations for roots that are attached to each other.

    It follows pairs of primitives, since their tracks last while the composites that they are read as come and go.
    """

    def __init__(self) -> None:
        self._pairs: dict[tuple[int, int], _Pair] = {}
        # For each root: the time since which its symbol and size have been unchanged, that symbol, and that size.
        self._steady: dict[int, tuple[float, str, float]] = {}
        # The track of the composite that each primitive was last a part of.
        self._composite_of: dict[int, int] = {}
        # The centres of the primitives that were wholly seen, in the last update and in the one before.
        self._centres: dict[int, complex] = {}
        self._earlier_centres: dict[int, complex] = {}
        self._updated_at = -float("inf")

    def update(self, observation: Observation) -> bool:
        """Updates the pairs from the observation. Returns False, and does nothing, if the last update is too recent."""
        now, visible_area = observation.time, VisibleArea(observation.view, observation.masked)
        if now < self._updated_at:
            self._pairs, self._steady, self._centres = {}, {}, {}
        elif now < self._updated_at + UPDATE_EVERY_S:
            return False
        self._updated_at = now
        self._composite_of = {
            leaf.track: self._composite_of[leaf.track]
            for leaf in observation.leaves()
            if leaf.track in self._composite_of
        }
        # An object that has lost a part is often still recognised, so that part keeps its entry.
        for root in (root for root in observation.objects if len(root.parts) > 1):
            self._composite_of |= dict.fromkeys((leaf.track for leaf in root.leaves()), root.track)
        things = [(root, seen_leaves([root])) for root in observation.objects if _may_be_a_part(root, observation.view)]
        measured = (leaf for _, leaves in things for leaf in leaves if leaf.sighting is Sighting.MEASURED)
        self._earlier_centres = self._centres
        self._centres = {leaf.track: leaf.centre for leaf in measured if not _is_cut_off([leaf], visible_area)}
        self._pairs = {
            _key(a, b): pair
            for (first, firsts), (second, seconds) in combinations(things, 2)
            if _within_reach(first, second, _MAX_SIBLING_GAP * (size := min(first.size, second.size)))
            for a, b in product(firsts, seconds)
            if (pair := self._updated_pair(a, b, _key(first, second), size))
        }
        self._steady = {
            item.track: _updated_steadiness(self._steady.get(item.track), item, now)
            for item in observation.objects
            if item.sighting is Sighting.MEASURED
        }
        return True

    def groups(self, observation: Observation) -> list[tuple[Instance, ...]]:
        """Returns the groups of attached roots, and the steady lone blobs, if they are wholly in view."""
        graph = nx.empty_graph(item.track for item in observation.objects)
        graph.add_edges_from(pair.roots for pair in self._pairs.values() if pair.attached)
        undecided = [pair.roots for leaves, pair in self._pairs.items() if self._is_undecided(leaves, pair)]
        found = []
        for tracks in nx.connected_components(graph):
            group = tuple(item for item in observation.objects if item.track in tracks)
            if (
                (len(group) > 1 or (group[0].symbol == BLOB.symbol and self.is_steady(group, _BLOB_S)))
                and not any((a in tracks) != (b in tracks) for a, b in undecided)
                and self.is_steady(group, 0)
                and not self._may_continue_unseen(group, VisibleArea(observation.view, observation.masked))
            ):
                found.append(group)
        return found

    def is_steady(self, items: Sequence[Instance], seconds: float) -> bool:
        """Returns whether all the items have been measured with the same symbol and size for this many seconds."""
        return all(self._updated_at - self._steady.get(item.track, (np.inf,))[0] >= seconds for item in items)

    def has_loose_neighbour(self, group: Sequence[Instance], scene: Sequence[Instance]) -> bool:
        """Returns whether a parentless primitive lies near enough to the group to be a part of the same object."""
        members = {item.track for item in group}
        loose = {item.track for item in scene if not item.parts} - members
        return any(members.intersection(p.roots) and loose.intersection(p.roots) for p in self._pairs.values())

    def were_one_object(self, items: Sequence[Instance]) -> bool:
        """Returns whether all the items' primitives were last parts of the same composite."""
        wholes = {self._composite_of.get(leaf.track) for item in items for leaf in item.leaves()}
        return len(wholes) == 1 and None not in wholes

    def _updated_pair(self, a: Instance, b: Instance, roots: tuple[int, int], size: float) -> _Pair | None:
        """Returns the pair's new state, or None if the two are far apart. `size` is that of the smaller root."""
        if not _within_reach(a, b, _MAX_SIBLING_GAP * size):
            return None
        if a.track > b.track:
            a, b = b, a
        before, distance, smaller = self._pairs.get(_key(a, b)), abs(a.centre - b.centre), min(a.size, b.size)
        moved = not before or abs(distance - before.distance) > MAX_DRIFT * smaller
        # Gaps are slow to measure, so a pair that has been judged is left alone until it moves.
        if before and not moved and (before.attached or (not before.neighbours and before.roots == roots)):
            return replace(before, roots=roots)
        siblings = self.were_one_object((a, b))
        if (gap := gap_within(a, b, (_MAX_SIBLING_GAP if siblings else MAX_GAP) * size)) is None:
            return _Pair(roots, distance)
        met = moved and not siblings and self._earlier_centres.keys() >= {a.track, b.track}
        neighbours = (before and before.neighbours) or Neighbours(self._updated_at, met)
        if seen := self._centres.keys() >= {a.track, b.track}:
            neighbours.add(self._updated_at, a, b, gap)
        return _Pair(roots, distance, neighbours, seen and neighbours.are_attached(smaller))

    def _is_undecided(self, leaves: tuple[int, int], pair: _Pair) -> bool:
        """Returns whether two near primitives may yet prove to be attached. Things that were seen to meet do not."""
        if pair.attached or not pair.neighbours or pair.neighbours.met:
            return False
        return pair.neighbours.watched_s < MET_S or not self._centres.keys() >= set(leaves)

    def _may_continue_unseen(self, group: Sequence[Instance], visible_area: VisibleArea) -> bool:
        """Returns whether the group is cut off, or is moving into or out of view with further parts perhaps unseen."""
        leaves, earlier = seen_leaves(group), self._earlier_centres
        step = complex(np.mean([leaf.centre - earlier.get(leaf.track, leaf.centre) for leaf in leaves]))
        size, view_size = min(leaf.size for leaf in leaves), abs(polygons.area(np.array(visible_area.view))) ** 0.5
        margin = min(SEPARATED_GAP * size, _MAX_TRAVEL_MARGIN * view_size)
        return _is_cut_off(group, visible_area, step / abs(step) * margin if abs(step) > MIN_MOTION * size else 0)


def seen_leaves(items: Sequence[Instance]) -> list[Instance]:
    """Returns the instances' primitives, without marks and without those that a parent has filled in."""
    return [leaf for item in items for leaf in item.leaves() if not (leaf.is_mark or leaf.sighting is Sighting.FILLED)]


def unknown_groups(scene: Observation) -> list[tuple[Instance, ...]]:
    """Returns the groups to ask about in an imagined scene.

    These are each object that its own capsule does not recognise, and each group of fabricated primitives that lie
    together and move together.
    """
    groups: list[tuple[Instance, ...]] = [(item,) for item in scene.objects if item.parts and not item.p]
    fabricated = [
        item
        for item in scene.objects
        if scene.kind is Kind.FABRICATED
        and not (item.parts or item.is_mark or item.last_seen_ns or item.attributes.get("static"))
    ]
    graph = nx.Graph(
        (a, b)
        for a, b in combinations(range(len(fabricated[:_MAX_FABRICATED])), 2)
        if _go_together(fabricated[a], fabricated[b])
    )
    return groups + [tuple(fabricated[index] for index in sorted(group)) for group in nx.connected_components(graph)]


def gap_within(a: Instance, b: Instance, limit: float) -> float | None:
    """Returns the gap between two primitives if it is under the limit. Two cheap tests come before the exact one."""
    if not _within_reach(a, b, limit):
        return None
    # Everything is within reach of a long wall, and one distance is far quicker than a gap.
    small, large = sorted((a, b), key=lambda item: max(item.width, item.height))
    nearest = geometry.surface_distance(large, np.array([small.centre]))[0] - abs(complex(small.width, small.height))
    return gap if nearest < limit and (gap := geometry.gap(a, b)) < limit else None


def solid_gap(a: Instance, b: Instance, limit: float = TOUCHING_GAP) -> float:
    """Returns the gap between two solid primitives, or infinity if their bounding spheres show it to exceed `limit`."""
    assert a.solid
    assert b.solid
    reach = (math.hypot(*a.solid.size) + math.hypot(*b.solid.size)) / 2
    return contact.gap(a, b) if math.dist(a.solid.position, b.solid.position) < reach + limit else math.inf


def _key(a: Instance, b: Instance) -> tuple[int, int]:
    return min(a.track, b.track), max(a.track, b.track)


def _go_together(a: Instance, b: Instance) -> bool:
    if a.solid or b.solid:
        return bool(a.solid and b.solid and a.velocity == b.velocity and solid_gap(a, b) < TOUCHING_GAP)
    return a.velocity == b.velocity and gap_within(a, b, MAX_GAP * min(a.size, b.size)) is not None


def _within_reach(a: Instance, b: Instance, gap: float) -> bool:
    """Returns whether the outlines could be less than `gap` apart, judging by bounding circles."""
    return abs(a.centre - b.centre) < 0.75 * (max(a.width, a.height) + max(b.width, b.height)) + gap


def _updated_steadiness(
    before: tuple[float, str, float] | None, item: Instance, now: float
) -> tuple[float, str, float]:
    same = before and before[1] == item.symbol and abs(item.size - before[2]) < MAX_DRIFT * item.size
    return before if before and same else (now, item.symbol, item.size)


def _may_be_a_part(item: Instance, view: Sequence[complex]) -> bool:
    """Returns False for the table's rim, and for what was read as a whole object, which stands close to others."""
    is_rim = bool(item.stroke and view) and item.size**2 > _MIN_RIM_SHARE * abs(polygons.area(np.array(view)))
    return not (is_rim or item.leaves()[0].look)


def _is_cut_off(items: Sequence[Instance], visible_area: VisibleArea, shift: complex = 0) -> bool:
    """Returns whether any of the items reaches the border of the view or a mask, or would if shifted either way."""
    if not visible_area.view:
        return False
    margin, corners = _BORDER_MARGIN * min(item.size for item in items), geometry.corners(items)
    return any(visible_area.unseen(corners + way).max() > -margin for way in {-shift, 0, shift})
