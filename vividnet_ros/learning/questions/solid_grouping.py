"""Finds the solids that are worth a question: those that touch and stay together, and lone ones without a name."""

import math
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import networkx as nx
import numpy as np

from vividnet_ros.capsules.semantic.solids.table import solid_of, to_metres
from vividnet_ros.learning.questions.attachment import MET_S, TOGETHER_S
from vividnet_ros.learning.questions.part_grouping import TOUCHING_GAP, UPDATE_EVERY_S, seen_leaves, solid_gap
from vividnet_ros.scene.model import NEAR_ARM, Instance, Observation, Sighting
from vividnet_ros.scene.planar.visible_area import VisibleArea
from vividnet_ros.scene.spatial.footprint import heights_of
from vividnet_ros.scene.spatial.shapes import vertices_of
from vividnet_ros.scene.spatial.viewpoint import Viewpoint

# Solids that touched have separated at this gap, in metres. It is well above `TOUCHING_GAP`, so that another view of
# their hidden sides does not separate them.
_SEPARATED_GAP = 3 * TOUCHING_GAP
# Two solids have not moved against each other while their distance stays within this many metres, which allows for the
# errors of two views.
_MAX_DRIFT = 0.012
# A solid is asked about after it has been listed for this many seconds, by which time its shape has settled and a
# passing misreading has gone.
_LISTED_S = 2.0
# A lone solid is asked about only if this share of it is in sight, since the answer would otherwise teach a guess.
_MIN_VISIBLE = 0.7


class _Contact(NamedTuple):
    """Two primitives that touch, whose centres have been `distance` apart `since` that time."""

    distance: float
    since: float
    needed_s: float


class _Whole(NamedTuple):
    """The composite that a primitive was last steadily a part of, and its distance then from each of the others."""

    track: int
    distances: dict[int, float]


class SolidGrouper:
    """Watches a depth camera's observations, in metres, as a `PartGrouper` watches flat ones.

    Everyday things stand close together, so only solids that touch make a group.
    """

    def __init__(self) -> None:
        self._scene = Observation(stamp_ns=-(10**18))
        self._contacts: dict[tuple[int, int], _Contact] = {}
        # For each root: the time since which it has been listed under the same taught symbol or none, and that symbol.
        self._listed: dict[int, tuple[float, str]] = {}
        self._wholes: dict[int, _Whole] = {}

    def update(self, scene: Observation) -> bool:
        """Updates the contacts from the scene. Returns False, and does nothing, if the last update is too recent."""
        if scene.time < self._scene.time:
            self._contacts, self._listed = {}, {}
        elif scene.time < self._scene.time + UPDATE_EVERY_S:
            return False
        if scene.knowledge_revision != self._scene.knowledge_revision:
            self._wholes = {}
        earlier, self._scene = {leaf.track for leaf in self._scene.leaves()}, scene
        roots = [root for root in scene.objects if root.solid]
        leaves = sorted(seen_leaves(roots), key=lambda leaf: leaf.track)
        self._contacts = {
            (a.track, b.track): contact
            for a, b in combinations(leaves, 2)
            if (contact := self._contact(a, b, met=bool({a.track, b.track} & earlier)))
        }
        before, self._listed = self._listed, {}
        for root in roots:
            since, symbol = before.get(root.track, (scene.time, ""))
            name = root.symbol if root.parts else ""
            self._listed[root.track] = (since if symbol == name else scene.time, name)
        self._wholes = {leaf.track: self._wholes[leaf.track] for leaf in leaves if leaf.track in self._wholes}
        for root in (root for root in roots if root.parts and self.is_steady([root], TOGETHER_S)):
            parts = seen_leaves([root])
            self._wholes |= {a.track: _Whole(root.track, {b.track: _distance(a, b) for b in parts}) for a in parts}
        return True

    def groups(self, observation: Observation) -> list[tuple[Instance, ...]]:
        """Returns the groups to ask about, the largest first. `observation` is the last scene, in any unit."""
        roots = {root.track: root for root in self._scene.objects if root.solid}
        root_of = {leaf.track: track for track, root in roots.items() for leaf in root.leaves()}
        graph, unsettled = nx.empty_graph(roots), set()
        for (a, b), contact in self._contacts.items():
            graph.add_edge(root_of[a], root_of[b])
            if root_of[a] != root_of[b] and self._scene.time - contact.since < contact.needed_s:
                unsettled.add(root_of[a])
        found = [
            tracks
            for tracks in nx.connected_components(graph)
            if unsettled.isdisjoint(tracks) and self._is_worth_a_question([roots[track] for track in tracks])
        ]
        found.sort(key=lambda tracks: -sum(math.prod(solid_of(roots[track]).size) for track in tracks))
        return [tuple(item for item in observation.objects if item.track in tracks) for tracks in found]

    def is_steady(self, items: Sequence[Instance], seconds: float) -> bool:
        """Returns whether all the items have been listed under the same names for this many seconds."""
        return all(self._scene.time - self._listed.get(item.track, (math.inf,))[0] >= seconds for item in items)

    def has_loose_neighbour(self, group: Sequence[Instance], scene: Sequence[Instance]) -> bool:
        """Returns False, since a group holds every solid that touches it."""
        return False

    def were_one_object(self, items: Sequence[Instance]) -> bool:
        """Returns whether all the items' primitives were last parts of the same composite."""
        wholes = [self._wholes.get(leaf.track) for leaf in seen_leaves(items)]
        return None not in wholes and len({whole.track for whole in wholes if whole}) == 1

    def _contact(self, a: Instance, b: Instance, met: bool) -> _Contact | None:
        """Returns the pair's new state, or None if they do not touch. `met` says that either was there before."""
        before, distance = self._contacts.get((a.track, b.track)), _distance(a, b)
        if before and abs(distance - before.distance) < _MAX_DRIFT:
            return before
        if solid_gap(a, b) < TOUCHING_GAP:
            return _Contact(distance, self._scene.time, MET_S if met else TOGETHER_S)
        return None

    def _is_worth_a_question(self, group: Sequence[Instance]) -> bool:
        leaves = seen_leaves(group)
        if not self.is_steady(group, _LISTED_S) or all(leaf.sighting is not Sighting.MEASURED for leaf in leaves):
            return False
        if len(group) == 1 and (group[0].parts or group[0].visible < _MIN_VISIBLE):
            return False
        # An object that was recognised, and has not changed, is only being seen from a worse side.
        if self.were_one_object(group) and all(
            abs(self._wholes[a.track].distances.get(b.track, math.inf) - _distance(a, b)) < _MAX_DRIFT
            for a, b in combinations(leaves, 2)
        ):
            return False
        # A hand, or what it holds, is above the surface or reaches in from beyond the view.
        stands = min(heights_of(solid_of(leaf))[0] for leaf in leaves) < TOUCHING_GAP
        return stands and not any(NEAR_ARM in leaf.attributes or self._is_cut_off(leaf) for leaf in leaves)

    def _is_cut_off(self, leaf: Instance) -> bool:
        """Returns whether the solid reaches a mask, the edge of the view, or the border of the camera's picture."""
        scene = self._scene
        if scene.view and VisibleArea(scene.view, scene.masked).clearance(leaf) < 0:
            return True
        if not (lens := scene.lens):
            return False
        pixels = Viewpoint(scene.camera, lens).project(vertices_of(solid_of(leaf)))[0]
        return bool(np.min([pixels.real, pixels.imag, lens.width - 1 - pixels.real, lens.height - 1 - pixels.imag]) < 1)


def have_separated(leaves: Sequence[Instance]) -> bool:
    """Returns whether these solids, in metres or in picture pixels, are clearly no longer one touching group."""
    solids, graph = list(map(to_metres(leaves).instance, leaves)), nx.empty_graph(len(leaves))
    for i, j in combinations(range(len(solids)), 2):
        if not nx.has_path(graph, i, j) and solid_gap(solids[i], solids[j], _SEPARATED_GAP) < _SEPARATED_GAP:
            graph.add_edge(i, j)
    return not nx.is_connected(graph)


def _distance(a: Instance, b: Instance) -> float:
    return math.dist(solid_of(a).position, solid_of(b).position)
