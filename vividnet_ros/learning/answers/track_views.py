"""The looks that each track has had, so that one lesson on a track also covers its other highlights and poses."""

from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import replace

from vividnet_ros.capsules.knowledge.lessons import MOST_VIEWS
from vividnet_ros.capsules.semantic.network import Lookalikes
from vividnet_ros.scene.model import NEAR_ARM, Instance, Observation, Sighting
from vividnet_ros.scene.planar import geometry
from vividnet_ros.scene.planar.visible_area import VisibleArea

# A track keeps up to so many sightings, spread over its life, and the newest tracks are kept after they end.
_MOST_SIGHTINGS, _MOST_TRACKS = 48, 400
# A look that fewer sightings share was a misreading.
_LEAST_SUPPORT = 3
# A sighting of another size, by more than this factor, was a piece of the thing or more than it.
_SAME_SIZE = 1.35


class TrackViews:
    """Takes observations in pixels."""

    def __init__(self) -> None:
        self._tracks: OrderedDict[int, list[Instance]] = OrderedDict()

    def add(self, observation: Observation) -> None:
        visible_area = VisibleArea(observation.view, observation.masked)
        for leaf in observation.leaves():
            if leaf.sighting is Sighting.MEASURED and not leaf.is_mark and _is_clear(leaf, visible_area):
                seen = self._tracks.pop(leaf.track, [])
                self._tracks[leaf.track] = [*(seen[::2] if len(seen) >= _MOST_SIGHTINGS else seen), leaf]
        while len(self._tracks) > _MOST_TRACKS:
            self._tracks.popitem(last=False)

    def of(self, parts: Sequence[Instance]) -> list[Instance]:
        """Those of a thing that is one primitive. An assembly's other poses are taught as verbs, and not here."""
        leaves = [leaf for part in parts for leaf in part.leaves()]
        return self._tracks.get(leaves[0].track, []) if len(leaves) == 1 else []


def _is_clear(leaf: Instance, visible_area: VisibleArea) -> bool:
    if leaf.visible < 1 or NEAR_ARM in leaf.attributes:
        return False
    corners = geometry.outline(leaf)
    return not visible_area.view or bool(visible_area.unseen(corners[:: len(corners) // 16 + 1]).max() < -1)


def further_views(taught: Instance, sightings: Sequence[Instance]) -> tuple[Instance, ...]:
    """A few of the sightings, which between them stand for those that the taught look would not be recognised in."""
    known, views = Lookalikes([taught]), list[Instance]()
    missed = [own for own in sightings if 1 / _SAME_SIZE < own.size / taught.size < _SAME_SIZE and [own] not in known]
    while len(missed) >= _LEAST_SUPPORT and len(views) < MOST_VIEWS:
        # Trying every sighting as the view would take the square of their number.
        choices = [(view, Lookalikes([view])) for view in missed[:: len(missed) // 6 + 1]]
        view, left = min(
            ((view, [own for own in missed if [own] not in like]) for view, like in choices),
            key=lambda pair: len(pair[1]),
        )
        if len(missed) - len(left) < _LEAST_SUPPORT:
            break
        views.append(replace(view, vx=0.0, vy=0.0, spin=0.0))
        missed = left
    return tuple(views)
