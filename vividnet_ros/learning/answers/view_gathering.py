"""Gathers further views of a named object as it turns, so that one answer teaches many."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from vividnet_ros.capsules.appearance.gallery import Gallery, Match
from vividnet_ros.capsules.appearance.look import SURE, similarity
from vividnet_ros.capsules.knowledge.lessons import MAX_LOOKS, FurtherViews
from vividnet_ros.learning.answers.teacher import Teacher, parts_by_track
from vividnet_ros.scene.model import NEAR_ARM, Instance, Observation, Sighting
from vividnet_ros.scene.planar import geometry
from vividnet_ros.scene.planar.visible_area import VisibleArea

# A view is kept only if this share of the object is in sight.
_MIN_VISIBLE = 0.8
# A track's name is sure only if the next symbol is less similar by this much.
_SURE_MARGIN = 0.03


class ViewGatherer:
    """Watches the looks of tracks, and finds those that a lesson lacks."""

    def __init__(self, teacher: Teacher) -> None:
        self._teacher, self._histories = teacher, teacher.histories
        # For each source, the newest look of each track that was judged. Then the knowledge's revision when they were.
        self._judged, self._revision = defaultdict[str, dict[int, str]](dict), -1

    def new_views(self, scene: Observation) -> dict[int, list[Instance]]:
        """Takes a camera's next observation, and returns the views to add, by the id of their lesson."""
        leaves, network = [leaf for leaf in scene.leaves() if leaf.look], self._teacher.network
        judged = {leaf.track: self._judged[scene.source].get(leaf.track, "") for leaf in leaves}
        # Asking for the crops also keeps them, for as long as their objects are in view.
        held = [leaf for leaf in leaves if self._teacher.crops.of([leaf]) and judged[leaf.track] != leaf.look]
        clear = [leaf for leaf in held if _is_clear(leaf, leaves, scene)]
        self._judged[scene.source] = judged | {leaf.track: leaf.look for leaf in clear}
        if clear:
            self._histories.add(parts_by_track(scene, [leaf.track for leaf in clear]))
        tracks = (
            self._histories.tracks() if network.knowledge.revision != self._revision else [leaf.track for leaf in clear]
        )
        self._revision, found = network.knowledge.revision, defaultdict[int, list[Instance]](list)
        for views in map(self._histories.of, tracks if network.gallery else ()):
            if len(views) > 1 and (sure := _sure_match(views, network.gallery)):
                self._choose(views, sure, found[sure.route.lesson.id])
        return {lesson: views for lesson, views in found.items() if views}

    def _choose(self, views: Sequence[Instance], sure: Match, chosen: list[Instance]) -> None:
        """Adds to `chosen` each view that its symbol lacks, unless it is like another symbol or was undone."""
        gallery, lesson = self._teacher.network.gallery, sure.route.lesson
        knowledge = self._teacher.network.knowledge
        undone = (e for e in knowledge.entries if isinstance(e, FurtherViews) and e.id in knowledge.undone)
        refused = [view for entry in undone if entry.lesson == lesson.id for view in entry.views]
        for view in views:
            match = gallery.match(view.look)
            doubtful = (match and match.symbol != sure.symbol) or gallery.denies(view.look, lesson.symbol_id)
            nearest = max((similarity(view.look, other.look) for other in (*chosen, *refused)), default=0.0)
            known = max(nearest, match.similarity if match else 0.0) >= SURE
            if not (doubtful or known) and len(lesson.views) + len(chosen) < MAX_LOOKS:
                chosen.append(replace(view, vx=0.0, vy=0.0, spin=0.0))


def _sure_match(views: Sequence[Instance], gallery: Gallery) -> Match | None:
    """Returns the best match among a track's views, if it is sure, and no view is surely another symbol."""
    nearest = (gallery.nearest(view.look) for view in views)
    sure = [
        best
        for best, *rivals in filter(None, nearest)
        if best.similarity >= max([SURE, *(r.similarity + _SURE_MARGIN for r in rivals)])
    ]
    return max(sure, key=lambda match: match.similarity) if len({match.symbol for match in sure}) == 1 else None


def _is_clear(leaf: Instance, leaves: Sequence[Instance], scene: Observation) -> bool:
    """Returns whether the object is in plain view, with no hand near it, and touches no other that may hide it."""
    if leaf.sighting is not Sighting.MEASURED or leaf.visible < _MIN_VISIBLE or NEAR_ARM in leaf.attributes:
        return False
    if scene.view and VisibleArea(scene.view, scene.masked).clearance(leaf) < scene.pixel:
        return False
    reach = geometry.bounding_radius(leaf)
    near = (other for other in leaves if abs(other.centre - leaf.centre) < reach + geometry.bounding_radius(other))
    return all(other is leaf or geometry.gap(leaf, other) > 2 * scene.pixel for other in near)
