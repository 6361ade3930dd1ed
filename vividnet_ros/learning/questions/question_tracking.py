"""Follows the parts that a question is about, to recognise them again and to notice when they are no one object."""

import math
from collections.abc import Iterable, Sequence
from itertools import combinations

import networkx as nx
import numpy as np

from vividnet_ros.learning.questions.appearance import Appearance, area_size, same_colour
from vividnet_ros.learning.questions.attachment import MAX_DRIFT, TOGETHER_S
from vividnet_ros.learning.questions.part_grouping import MAX_GAP, SEPARATED_GAP, gap_within, seen_leaves
from vividnet_ros.learning.questions.question import Question
from vividnet_ros.learning.questions.solid_grouping import have_separated
from vividnet_ros.scene.assignment import best_pairs
from vividnet_ros.scene.model import Instance, Observation, Sighting
from vividnet_ros.scene.planar import geometry
from vividnet_ros.scene.planar.visible_area import VisibleArea

# A part has left the others once its place has been in plain view, and empty, for this many seconds. It is long, since
# perception may miss a faint part for a while.
_ABSENT_S = 3.0
# From this activation on, a recognition answers the question. A damaged object may just pass for a whole one at some
# angles, and would then be asked about again at the next.
_CLEAR_ACTIVATION = 0.9


class QuestionTracker:
    """Knows which primitives an open question is about, under whatever tracks and parents they have by now."""

    def __init__(self, question: Question) -> None:
        self._source, self.appearance = question.source, Appearance(question.parts)
        # The primitives as they last lay together.
        self._members = seen_leaves(question.parts)
        # How much wider than usual a gap between them may be, as a share of their size.
        self._slack = _slack(self._members) / area_size(question.parts)
        # Their tracks, and those of any look-alike objects.
        self._covered = _tracks(self._members)
        # The tracks that were seen beside the members, and so are other things however alike they look.
        self._bystanders: set[int] = set()
        self._doubted_since = math.inf

    def covers(self, group: Sequence[Instance]) -> bool:
        """Returns whether all the group's primitives are known to be the question's, or a look-alike's."""
        return _tracks(seen_leaves(group)) <= self._covered

    def is_inside(self, group: Sequence[Instance]) -> bool:
        """Returns whether the question is about several of the group's primitives, but not all."""
        return len(self._members) > 1 and _tracks(self._members) < _tracks(seen_leaves(group))

    def follow(self, group: Sequence[Instance], source: str, in_view: set[int]) -> bool:
        """Covers this group. Returns whether it is the question's own parts, or replaces ones that are gone."""
        leaves, own = seen_leaves(group), _tracks(self._members)
        whole = len(leaves) >= len(own) or not self.covers(group)
        self._covered = (self._covered & in_view) | _tracks(leaves)
        if follows := whole and (own == _tracks(leaves) or not own <= in_view):
            self._source, self._members = source, leaves
        return follows

    def is_explained_by(self, root: Instance) -> bool:
        """Returns whether this composite clearly is the question's object, or joins some of its parts to others."""
        own, parts = _tracks(self._members), seen_leaves([root])
        if own == _tracks(parts):
            clear = root.p > _CLEAR_ACTIVATION or root.solid is not None or bool(parts[0].look)
            return clear and all(leaf.sighting is not Sighting.FILLED for leaf in root.leaves())
        return bool(own & _tracks(parts)) and not self._could_hold(parts)

    def have_parted(self, scene: Observation) -> bool:
        """Takes a camera's next observation, and returns whether the parts have been seen to be separate things."""
        if scene.source != self._source or len(self._members) < 2:
            return False
        leaves, own = seen_leaves(scene.objects), _tracks(self._members)
        if self._members[0].solid:
            # A solid that is not seen may only be behind another.
            seen = [leaf for leaf in leaves if leaf.track in own and leaf.sighting is Sighting.MEASURED]
            return len(seen) == len(own) and have_separated(seen)
        if own <= _tracks(leaves):
            self._bystanders = _tracks(leaves) - own
        candidates = [leaf for leaf in leaves if leaf.track not in self._bystanders]
        present = {leaf.track: leaf for leaf in leaves if leaf.track in own}
        # A part whose track has ended may be any new primitive that looks the same.
        choices = [
            [present[member.track]]
            if member.track in present
            else [leaf for leaf in candidates if leaf.track not in own and _look_alike(member, leaf)]
            for member in self._members
        ]
        if len(present) == len(own) and _same_distances(self._members, [present[m.track] for m in self._members]):
            doubted, patience = False, 0.0
        elif _can_choose(choices, _tracks(leaves)):
            doubted, patience = self._are_apart(choices), TOGETHER_S * (len(present) < len(own))
        else:
            doubted, patience = self._has_empty_place(present, scene), _ABSENT_S
        self._doubted_since = min(self._doubted_since, scene.time) if doubted else math.inf
        return scene.time - self._doubted_since >= patience

    def _could_hold(self, parts: Sequence[Instance]) -> bool:
        """Returns whether each of these primitives is, or looks like, a different one of the question's."""
        choices = [[m for m in self._members if m.track == part.track or _look_alike(m, part)] for part in parts]
        return _can_choose(choices, _tracks(self._members))

    def _are_apart(self, choices: Sequence[Sequence[Instance]]) -> bool:
        """Returns whether no cluster of primitives has one of the choices for each member."""
        # The border may have cut a primitive, so it counts with at least its earlier size.
        sized = {
            leaf.track: (leaf, max(leaf.size, member.size))
            for member, leaves in zip(self._members, choices, strict=True)
            for leaf in leaves
        }
        graph, slack = nx.empty_graph(sized), self._slack * area_size(self._members)
        for (a, a_size), (b, b_size) in combinations(sized.values(), 2):
            unseen = a.sighting is not Sighting.MEASURED or b.sighting is not Sighting.MEASURED
            limit = slack + SEPARATED_GAP * min(a_size, b_size)
            if not nx.has_path(graph, a.track, b.track) and (unseen or gap_within(a, b, limit) is not None):
                graph.add_edge(a.track, b.track)
        return not any(_can_choose(choices, cluster) for cluster in nx.connected_components(graph))

    def _has_empty_place(self, present: dict[int, Instance], scene: Observation) -> bool:
        """Returns whether the place of a lost part, judged by the parts that remain, is in plain view and empty."""
        if not (anchors := [(m.centre, present[m.track].centre) for m in self._members if m.track in present]):
            return False
        (first, first_now), (last, last_now) = anchors[0], anchors[-1]
        similarity = (last_now - first_now) / (last - first) if last != first else 1
        places = np.array(
            [first_now + similarity * (m.centre - first) for m in self._members if m.track not in present]
        )
        empty = VisibleArea(scene.view, scene.masked).unseen(places) < 0 if scene.view else np.ones(len(places), bool)
        for leaf in seen_leaves(scene.objects):
            empty &= geometry.surface_distance(leaf, places) > 0
        return bool(empty.any())


def _tracks(items: Iterable[Instance]) -> set[int]:
    return {item.track for item in items}


def _slack(leaves: Sequence[Instance]) -> float:
    """Returns by how much the widest gap that holds these primitives together exceeds the gap of near parts."""
    graph = nx.Graph()
    for (i, a), (j, b) in combinations(enumerate(leaves), 2):
        graph.add_edge(i, j, weight=geometry.gap(a, b) - MAX_GAP * min(a.size, b.size))
    return float(max([0, *(data["weight"] for *_, data in nx.minimum_spanning_edges(graph))]))


def _same_distances(before: Sequence[Instance], after: Sequence[Instance]) -> bool:
    """Returns whether the primitives lie as far from each other as before, which is far quicker to test than gaps."""
    old, new = (np.array([leaf.centre for leaf in leaves]) for leaves in (before, after))
    change = np.abs(new - new[:, None]) - np.abs(old - old[:, None])
    return bool(np.abs(change).max() < MAX_DRIFT * min(leaf.size for leaf in before))


def _look_alike(a: Instance, b: Instance) -> bool:
    return a.symbol == b.symbol and abs(a.size - b.size) < MAX_DRIFT * a.size and same_colour(a, b)


def _can_choose(choices: Sequence[Sequence[Instance]], tracks: set[int]) -> bool:
    """Returns whether a different one of these tracks can be taken from each list of choices."""
    allowed = np.array([[track in offered for track in tracks] for offered in map(_tracks, choices)], bool)
    return bool(allowed[best_pairs(allowed, maximize=True)].sum() == len(choices))
