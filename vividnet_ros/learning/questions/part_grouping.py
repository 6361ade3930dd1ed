"""Finds what has no parent and is worth a question: the sign of an incomplete grammar (5.3.1)."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import networkx as nx
import numpy as np

from vividnet_ros.scene.marks import is_print
from vividnet_ros.scene.model import Instance, Kind, Observation, Sighting
from vividnet_ros.scene.planar import geometry, polygons
from vividnet_ros.scene.planar.shapes import BLOB
from vividnet_ros.scene.planar.visible_area import VisibleArea

# Parts are together when the gap between them is less than this share of the smaller one's size, or the
# larger share if they were one object before...
_NEAR, _KIN_NEAR = 0.8, 2.5
# ...and the distance between their centres has changed by less than this share for this long.
_SLACK = 0.15
TOGETHER_S = 1.0
# They have come apart at this share, which leaves a hinge or a drawer some play.
_APART = 2 * _NEAR
# A blob must have been one for this long, since a poorly seen disc may pass for one now and then.
_BLOB_S = 2.0
_LOOK_EVERY_S = 0.2
# What comes this close to the border or to a mask, as a share of its size, may go on beyond it.
_CUT = 0.02
# A hollow shape that goes round this share of the view is a tray or the table's edge, and no part of what lies in it.
_RIM = 0.4
_MOST_MADE_UP = 48


@dataclass(frozen=True)
class _Bond:
    since: float
    distance: float
    near: bool


class PartGrouper:
    """Watches one camera's observations."""

    def __init__(self) -> None:
        self._bonds: dict[tuple[int, int], _Bond] = {}
        # For each root, since when it has been seen as this symbol of this size.
        self._steady: dict[int, tuple[float, str, float]] = {}
        # The whole that each primitive was last a part of.
        self._kin: dict[int, int] = {}
        self._looked = -float("inf")

    def look(self, observation: Observation) -> bool:
        """Takes the observation in, if it is time for another."""
        now = observation.time
        if now < self._looked:
            self._bonds, self._steady = {}, {}
        elif now < self._looked + _LOOK_EVERY_S:
            return False
        self._looked = now
        roots = {item.track: item for item in observation.objects}
        self._kin = {leaf.track: self._kin[leaf.track] for leaf in observation.leaves() if leaf.track in self._kin}
        # An object that has lost a part is often still recognised, and that part is still its kin.
        for root in (root for root in observation.objects if len(root.parts) > 1):
            self._kin |= dict.fromkeys((leaf.track for leaf in root.leaves()), root.track)
        things = sorted(
            track for track, item in roots.items() if not (_is_rim(item, observation.view) or is_print(item))
        )
        bonds = ((pair, self._renewed(pair, roots, now)) for pair in combinations(things, 2))
        self._bonds = {pair: bond for pair, bond in bonds if bond}
        self._steady = {
            track: _steadied(self._steady.get(track), item, now)
            for track, item in roots.items()
            if item.sighting is Sighting.MEASURED
        }
        return True

    def groups(self, observation: Observation) -> list[tuple[Instance, ...]]:
        """The groups whose every bond has lasted, and the blobs that lie alone."""
        graph = nx.empty_graph(item.track for item in observation.objects)
        graph.add_edges_from((*pair, {"since": bond.since}) for pair, bond in self._bonds.items() if bond.near)
        found = []
        for tracks in nx.connected_components(graph):
            group = tuple(item for item in observation.objects if item.track in tracks)
            # Things that only pass by are not yet settled, and neither is a part that has just come into view.
            if len(group) > 1:
                settled = all(self._looked - since >= TOGETHER_S for *_, since in graph.edges(tracks, data="since"))
            else:
                settled = group[0].symbol == BLOB.symbol and self.is_steady(group, _BLOB_S)
            if (
                settled
                and self.is_steady(group, 0)
                and not _is_cut(group, VisibleArea(observation.view, observation.masked))
            ):
                found.append(group)
        return found

    def is_steady(self, items: Sequence[Instance], seconds: float) -> bool:
        return all(self._looked - self._steady.get(item.track, (np.inf,))[0] >= seconds for item in items)

    def has_loose_neighbour(self, group: Sequence[Instance], scene: Sequence[Instance]) -> bool:
        """Whether a primitive with no parent lies near enough to be a part of the same thing."""
        own = {item.track for item in group}
        loose = {item.track for item in scene if not item.parts} - own
        return any(own.intersection(pair) and loose.intersection(pair) for pair in self._bonds)

    def have_parted(self, tracks: Sequence[int], before: Sequence[Instance], scene: Sequence[Instance]) -> bool:
        """Whether these tracks, which lay together as `before`, are all in sight and have come apart."""
        items = [item for item in scene if item.track in tracks]
        if len(items) < max(len(tracks), 2) or not self.is_steady(items, 0):
            return False
        graph = nx.empty_graph(tracks)
        graph.add_edges_from(pair for pair, bond in self._bonds.items() if bond.near and set(pair) <= set(tracks))
        return not nx.is_connected(graph) and _are_apart(items) and not _are_apart(before)

    def were_one(self, items: Sequence[Instance]) -> bool:
        wholes = {self._kin.get(leaf.track) for item in items for leaf in item.leaves()}
        return len(wholes) == 1 and None not in wholes

    def _renewed(self, pair: tuple[int, int], roots: dict[int, Instance], now: float) -> _Bond | None:
        a, b = roots[pair[0]], roots[pair[1]]
        distance, smaller = abs(a.centre - b.centre), min(a.size, b.size)
        if not _within_reach(a, b, _KIN_NEAR * smaller):
            return None
        if (bond := self._bonds.get(pair)) and abs(distance - bond.distance) < _SLACK * smaller:
            return bond
        limit = (_KIN_NEAR if self.were_one((a, b)) else _NEAR) * smaller
        return _Bond(now, distance, _within(a, b, limit))


def unknown_in(scene: Observation) -> list[tuple[Instance, ...]]:
    """In an imagined scene: each object that its own capsule does not recognise, and each group of primitives that
    was made up, lies together and moves together."""
    groups: list[tuple[Instance, ...]] = [(item,) for item in scene.objects if item.parts and not item.p]
    made_up = [
        item
        for item in scene.objects
        if scene.kind is Kind.FABRICATED
        and not (item.parts or item.is_mark or item.last_seen_ns or item.attributes.get("static"))
    ]
    graph = nx.Graph(
        (a, b) for a, b in combinations(range(len(made_up[:_MOST_MADE_UP])), 2) if _go_together(made_up[a], made_up[b])
    )
    return groups + [tuple(made_up[index] for index in sorted(group)) for group in nx.connected_components(graph)]


def _are_apart(items: Sequence[Instance]) -> bool:
    graph = nx.empty_graph(len(items))
    pairs = combinations(enumerate(items), 2)
    graph.add_edges_from((i, j) for (i, a), (j, b) in pairs if _within(a, b, _APART * min(a.size, b.size)))
    return not nx.is_connected(graph)


def _within(a: Instance, b: Instance, gap: float) -> bool:
    if not _within_reach(a, b, gap):
        return False
    # Everything is within reach of a long wall, and one distance is far quicker than a gap.
    small, large = sorted((a, b), key=lambda own: max(own.width, own.height))
    nearest = min(geometry.surface_distance(leaf, np.array([small.centre]))[0] for leaf in large.leaves())
    return nearest - abs(complex(small.width, small.height)) < gap and geometry.gap(a, b) < gap


def _go_together(a: Instance, b: Instance) -> bool:
    return a.velocity == b.velocity and _within(a, b, _NEAR * min(a.size, b.size))


def _within_reach(a: Instance, b: Instance, gap: float) -> bool:
    return abs(a.centre - b.centre) < 0.75 * (max(a.width, a.height) + max(b.width, b.height)) + gap


def _steadied(before: tuple[float, str, float] | None, item: Instance, now: float) -> tuple[float, str, float]:
    same = before and before[1] == item.symbol and abs(item.size - before[2]) < _SLACK * item.size
    return before if before and same else (now, item.symbol, item.size)


def _is_rim(item: Instance, view: Sequence[complex]) -> bool:
    return bool(item.stroke and view) and item.size**2 > _RIM * abs(polygons.area(np.array(view)))


def _is_cut(items: Sequence[Instance], visible_area: VisibleArea) -> bool:
    if not visible_area.view:
        return False
    margin = _CUT * min(item.size for item in items)
    return bool(visible_area.unseen(geometry.corners(items)).max() > -margin)
