"""The looks that each track has had, for as long as each one surely showed the same object as the one before."""

from collections.abc import Iterable

from vividnet_ros.capsules.appearance.look import RELATED, SURE, similarity
from vividnet_ros.scene.model import Instance

# The most views that are kept of a track. The first stays, since it is the one that the operator is asked about.
_MAX_VIEWS = 16
# The number of most recently seen tracks that are kept. It lets an answer come after a track has ended.
_MAX_TRACKS = 400


class LookHistories:
    """The distinct views of recent tracks, as primitives with their looks, the oldest first."""

    def __init__(self) -> None:
        self._views: dict[int, list[Instance]] = {}

    def add(self, leaves: Iterable[Instance]) -> None:
        """Records the primitives' looks. One that is unlike all of its track's views starts its history anew."""
        for leaf in (leaf for leaf in leaves if leaf.look):
            views = self._views.pop(leaf.track, [])
            if not (views and views[-1].look == leaf.look):
                likeness = [similarity(view.look, leaf.look) for view in views]
                # The newest view replaces any but the first that it nearly repeats.
                kept = [view for index, view in enumerate(views) if not index or likeness[index] < SURE]
                views = [*kept[:1], *kept[1:][2 - _MAX_VIEWS :], leaf] if max(likeness, default=0) > RELATED else [leaf]
            self._views[leaf.track] = views
        while len(self._views) > _MAX_TRACKS:
            del self._views[next(iter(self._views))]

    def of(self, track: int) -> list[Instance]:
        return self._views.get(track, [])

    def others_of(self, leaf: Instance) -> list[Instance]:
        """Returns the other views of the track that had this look. A still picture's track numbers mean nothing."""
        views = self.of(leaf.track)
        followed = any(
            v.look == leaf.look or (leaf.last_seen_ns and similarity(v.look, leaf.look) > RELATED) for v in views
        )
        return [view for view in views if followed and view.look != leaf.look]

    def tracks(self) -> list[int]:
        return list(self._views)
