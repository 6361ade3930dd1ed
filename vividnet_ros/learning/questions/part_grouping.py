"""Finds groups of parentless parts that are worth a question: the sign of an incomplete grammar (5.3.1)."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import networkx as nx
import numpy as np

from vividnet_ros.scene.marks import is_only_marks
from vividnet_ros.scene.model import Instance, Kind, Observation, Sighting
from vividnet_ros.scene.planar import geometry, polygons
from vividnet_ros.scene.planar.shapes import BLOB
from vividnet_ros.scene.planar.visible_area import VisibleArea

# Parts are near if the gap between them is under this share of the smaller one's size. A larger value joins unrelated
# objects, and a smaller one misses objects whose parts do not touch.
_MAX_GAP = 0.8
# The same for parts that were recently one object. It is larger, since a moving part may have swung far out.
_MAX_SIBLING_GAP = 2.5
# A distance between centres, or a size, is unchanged while it stays within this share of the (smaller) size. That
# allows for measurement noise, but not for objects that pass each other.
_MAX_DRIFT = 0.15
# Parts must keep their distance for this many seconds, so that a brief contact raises no question.
TOGETHER_S = 1.0
# Parts have separated at a gap of this share of the smaller size. It leaves a hinge or a drawer some play.
_SEPARATED_GAP = 2 * _MAX_GAP
# A lone blob is asked about after this many seconds, since a poorly seen disc may briefly pass for a blob.
_BLOB_S = 2.0
# The minimum seconds between the observations that are used. Comparing all pairs in every frame would be wasted, since
# a group takes `TOGETHER_S` to form.
_UPDATE_EVERY_S = 0.2
# An object this close to the border or to a mask, as a share of its size, may continue beyond it, and is not asked
# about. The margin is small so that objects merely near the border still are.
_BORDER_MARGIN = 0.02
# A hollow shape whose box covers this share of the view is a tray or the table's edge. It is near to much of what lies
# in it, and would join all that into one group.
_MIN_RIM_SHARE = 0.4
# The maximum number of fabricated primitives that are grouped in a scene, since every pair is compared.
_MAX_FABRICATED = 48


@dataclass(frozen=True)
class _Pair:
    """Two roots whose centres have stayed `distance` apart `since` that time. `near` says if their gap was small."""

    since: float
    distance: float
    near: bool


class PartGrouper:
    """Watches one camera's observations for roots that stay close together."""

    def __init__(self) -> None:
        self._pairs: dict[tuple[int, int], _Pair] = {}
        # For each root: the time since which its symbol and size have been unchanged, that symbol, and that size.
        self._steady: dict[int, tuple[float, str, float]] = {}
        # The track of the composite that each primitive was last a part of.
        self._composite_of: dict[int, int] = {}
        self._updated_at = -float("inf")

    def update(self, observation: Observation) -> bool:
        """Updates the pairs from the observation. Returns False, and does nothing, if the last update is too recent."""
        now = observation.time
        if now < self._updated_at:
            self._pairs, self._steady = {}, {}
        elif now < self._updated_at + _UPDATE_EVERY_S:
            return False
        self._updated_at = now
        roots = {item.track: item for item in observation.objects}
        self._composite_of = {
            leaf.track: self._composite_of[leaf.track]
            for leaf in observation.leaves()
            if leaf.track in self._composite_of
        }
        # An object that has lost a part is often still recognised, so that part keeps its entry.
        for root in (root for root in observation.objects if len(root.parts) > 1):
            self._composite_of |= dict.fromkeys((leaf.track for leaf in root.leaves()), root.track)
        things = sorted(
            track for track, item in roots.items() if not (_is_rim(item, observation.view) or is_only_marks(item))
        )
        states = ((pair, self._updated_pair(pair, roots, now)) for pair in combinations(things, 2))
        self._pairs = {pair: state for pair, state in states if state}
        self._steady = {
            track: _updated_steadiness(self._steady.get(track), item, now)
            for track, item in roots.items()
            if item.sighting is Sighting.MEASURED
        }
        return True

    def groups(self, observation: Observation) -> list[tuple[Instance, ...]]:
        """Returns the groups that have stayed together, and the steady lone blobs, if they are wholly in view."""
        graph = nx.empty_graph(item.track for item in observation.objects)
        graph.add_edges_from((*pair, {"since": state.since}) for pair, state in self._pairs.items() if state.near)
        found = []
        for tracks in nx.connected_components(graph):
            group = tuple(item for item in observation.objects if item.track in tracks)
            # Things that only pass by are not yet settled, and neither is a part that has just come into view.
            if len(group) > 1:
                settled = all(self._updated_at - since >= TOGETHER_S for *_, since in graph.edges(tracks, data="since"))
            else:
                settled = group[0].symbol == BLOB.symbol and self.is_steady(group, _BLOB_S)
            if (
                settled
                and self.is_steady(group, 0)
                and not _is_cut_off(group, VisibleArea(observation.view, observation.masked))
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
        return any(members.intersection(pair) and loose.intersection(pair) for pair in self._pairs)

    def have_separated(self, tracks: Sequence[int], before: Sequence[Instance], scene: Sequence[Instance]) -> bool:
        """Returns whether these tracks, which lay together as `before`, are all in view and have moved apart."""
        items = [item for item in scene if item.track in tracks]
        if len(items) < max(len(tracks), 2) or not self.is_steady(items, 0):
            return False
        graph = nx.empty_graph(tracks)
        graph.add_edges_from(pair for pair, state in self._pairs.items() if state.near and set(pair) <= set(tracks))
        return not nx.is_connected(graph) and _are_apart(items) and not _are_apart(before)

    def were_one_object(self, items: Sequence[Instance]) -> bool:
        """Returns whether all the items' primitives were last parts of the same composite."""
        wholes = {self._composite_of.get(leaf.track) for item in items for leaf in item.leaves()}
        return len(wholes) == 1 and None not in wholes

    def _updated_pair(self, pair: tuple[int, int], roots: dict[int, Instance], now: float) -> _Pair | None:
        """Returns the pair's state, restarted if its distance has changed, or None if the two are far apart."""
        a, b = roots[pair[0]], roots[pair[1]]
        distance, smaller = abs(a.centre - b.centre), min(a.size, b.size)
        if not _within_reach(a, b, _MAX_SIBLING_GAP * smaller):
            return None
        if (state := self._pairs.get(pair)) and abs(distance - state.distance) < _MAX_DRIFT * smaller:
            return state
        limit = (_MAX_SIBLING_GAP if self.were_one_object((a, b)) else _MAX_GAP) * smaller
        return _Pair(now, distance, _within(a, b, limit))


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


def _are_apart(items: Sequence[Instance]) -> bool:
    graph = nx.empty_graph(len(items))
    pairs = combinations(enumerate(items), 2)
    graph.add_edges_from((i, j) for (i, a), (j, b) in pairs if _within(a, b, _SEPARATED_GAP * min(a.size, b.size)))
    return not nx.is_connected(graph)


def _within(a: Instance, b: Instance, gap: float) -> bool:
    """Returns whether the outlines are less than `gap` apart. Two cheap tests come before the exact one."""
    if not _within_reach(a, b, gap):
        return False
    # Everything is within reach of a long wall, and one distance is far quicker than a gap.
    small, large = sorted((a, b), key=lambda item: max(item.width, item.height))
    nearest = min(geometry.surface_distance(leaf, np.array([small.centre]))[0] for leaf in large.leaves())
    return nearest - abs(complex(small.width, small.height)) < gap and geometry.gap(a, b) < gap


def _go_together(a: Instance, b: Instance) -> bool:
    return a.velocity == b.velocity and _within(a, b, _MAX_GAP * min(a.size, b.size))


def _within_reach(a: Instance, b: Instance, gap: float) -> bool:
    """Returns whether the outlines could be less than `gap` apart, judging by bounding circles."""
    return abs(a.centre - b.centre) < 0.75 * (max(a.width, a.height) + max(b.width, b.height)) + gap


def _updated_steadiness(
    before: tuple[float, str, float] | None, item: Instance, now: float
) -> tuple[float, str, float]:
    same = before and before[1] == item.symbol and abs(item.size - before[2]) < _MAX_DRIFT * item.size
    return before if before and same else (now, item.symbol, item.size)


def _is_rim(item: Instance, view: Sequence[complex]) -> bool:
    return bool(item.stroke and view) and item.size**2 > _MIN_RIM_SHARE * abs(polygons.area(np.array(view)))


def _is_cut_off(items: Sequence[Instance], visible_area: VisibleArea) -> bool:
    """Returns whether any of the items reaches the border of the view, or a mask."""
    if not visible_area.view:
        return False
    margin = _BORDER_MARGIN * min(item.size for item in items)
    return bool(visible_area.unseen(geometry.corners(items)).max() > -margin)
