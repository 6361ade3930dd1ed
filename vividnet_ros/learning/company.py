"""Finds parts that stay together without a parent: the sign of an incomplete grammar (5.3.1)."""

from dataclasses import dataclass
from itertools import combinations

import networkx as nx

from vividnet_ros.scene import geometry
from vividnet_ros.scene.model import Instance, Observation, Sighting

# Parts are together when the gap between them is less than this share of the smaller one's size...
_NEAR = 0.8
# ...and the distance between their centres has changed by less than this share for this long.
_SLACK = 0.15
TOGETHER_S = 1.0
_LOOK_EVERY_S = 0.2


@dataclass(frozen=True)
class _Bond:
    since: float
    distance: float
    near: bool


class Company:
    """Watches one camera's observations."""

    def __init__(self) -> None:
        self._bonds: dict[tuple[int, int], _Bond] = {}
        self._looked = -float("inf")

    def groups(self, observation: Observation) -> list[tuple[Instance, ...]]:
        """The groups whose every bond has lasted. Between looks there are none."""
        now = observation.time
        if now < self._looked:
            self._bonds = {}
        elif now < self._looked + _LOOK_EVERY_S:
            return []
        self._looked = now
        roots = {item.track: item for item in observation.objects}
        bonds, graph = {}, nx.Graph()
        for a, b in combinations(sorted(roots), 2):
            if bond := _renewed(self._bonds.get((a, b)), roots[a], roots[b], now):
                bonds[a, b] = bond
                if bond.near:
                    graph.add_edge(a, b, settled=now - bond.since >= TOGETHER_S)
        self._bonds = bonds
        # Things that only pass by are not yet settled, and neither is a part that has just come into view.
        return [
            tuple(item for item in observation.objects if item.track in tracks)
            for tracks in nx.connected_components(graph)
            if all(settled for *_, settled in graph.edges(tracks, data="settled"))
            and all(roots[track].sighting is Sighting.MEASURED for track in tracks)
        ]


def _renewed(bond: _Bond | None, a: Instance, b: Instance, now: float) -> _Bond | None:
    distance, smaller = abs(a.centre - b.centre), min(a.size, b.size)
    if distance > 0.75 * (max(a.width, a.height) + max(b.width, b.height)) + _NEAR * smaller:
        return None
    if bond and abs(distance - bond.distance) < _SLACK * smaller:
        return bond
    return _Bond(now, distance, geometry.gap(a, b) < _NEAR * smaller)
