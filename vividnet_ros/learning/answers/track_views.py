"""Records how each track has looked, so that one lesson also covers the object's other highlights and poses."""

from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import replace

from vividnet_ros.capsules.knowledge.lessons import MAX_VIEWS
from vividnet_ros.capsules.semantic.network import Lookalikes
from vividnet_ros.scene.model import NEAR_ARM, Instance, Observation, Sighting
from vividnet_ros.scene.planar.visible_area import VisibleArea

# The maximum sightings kept for a track. Every second one is then dropped, so that some old ones remain. More would
# make a lesson slower, since each is compared with the views.
_MAX_SIGHTINGS = 48
# The number of most recently seen tracks that are kept. It bounds memory, yet lets an answer come after a track ends.
_MAX_TRACKS = 400
# A further view must cover this many sightings. An appearance that fewer share was probably a misreading.
_MIN_SUPPORT = 3
# A sighting whose size differs by more than this factor was a piece of the object, or the object merged with another.
_MAX_SIZE_RATIO = 1.35


class TrackViews:
    """The clear sightings of recently tracked primitives. The observations must be in pixels.

    A track that has a look has none, since a lesson about it takes its views from `LookHistories`.
    """

    def __init__(self) -> None:
        self._tracks: OrderedDict[int, list[Instance]] = OrderedDict()

    def add(self, observation: Observation) -> None:
        visible_area = VisibleArea(observation.view, observation.masked)
        for leaf in observation.leaves():
            if leaf.look:
                self._tracks.pop(leaf.track, None)
            elif leaf.sighting is Sighting.MEASURED and not leaf.is_mark and _is_clear(leaf, visible_area):
                seen = self._tracks.pop(leaf.track, [])
                self._tracks[leaf.track] = [*(seen[::2] if len(seen) >= _MAX_SIGHTINGS else seen), leaf]
        while len(self._tracks) > _MAX_TRACKS:
            self._tracks.popitem(last=False)

    def of(self, parts: Sequence[Instance]) -> list[Instance]:
        """Returns the sightings of an object that is one primitive, and none for a larger one.

        An assembly's other poses are taught as verbs instead.
        """
        leaves = [leaf for part in parts for leaf in part.leaves()]
        return self._tracks.get(leaves[0].track, []) if len(leaves) == 1 else []


def _is_clear(leaf: Instance, visible_area: VisibleArea) -> bool:
    """Returns whether the primitive is wholly visible, and away from the border, masks and arms."""
    if leaf.visible < 1 or NEAR_ARM in leaf.attributes:
        return False
    return not visible_area.view or visible_area.clearance(leaf) > 1


def further_views(taught: Instance, sightings: Sequence[Instance]) -> tuple[Instance, ...]:
    """Picks a few sightings that together cover those that `taught` would not match, by greedy set cover."""
    known, views = Lookalikes([taught]), list[Instance]()
    missed = [
        seen
        for seen in sightings
        if 1 / _MAX_SIZE_RATIO < seen.size / taught.size < _MAX_SIZE_RATIO and [seen] not in known
    ]
    while len(missed) >= _MIN_SUPPORT and len(views) < MAX_VIEWS:
        # Trying every sighting as the view would take the square of their number.
        choices = [(view, Lookalikes([view])) for view in missed[:: len(missed) // 6 + 1]]
        view, left = min(
            ((view, [seen for seen in missed if [seen] not in like]) for view, like in choices),
            key=lambda pair: len(pair[1]),
        )
        if len(missed) - len(left) < _MIN_SUPPORT:
            break
        views.append(replace(view, vx=0.0, vy=0.0, spin=0.0))
        missed = left
    return tuple(views)
