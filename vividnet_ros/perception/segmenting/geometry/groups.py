"""The groups of patches that `grouping` joins into objects, with what is known of each."""

import numpy as np

from vividnet_ros.perception.segmenting.geometry.borders import Borders
from vividnet_ros.perception.segmenting.geometry.patch_cuts import DARK_LEVELS
from vividnet_ros.perception.segmenting.geometry.patches import Patches
from vividnet_ros.scene.planar.polygons import Array

# Two plain colours differ if their shares of blue, green and red are this far apart. Shading leaves those alone.
_OTHER_HUE = 0.08
# A group has one plain colour if this share of its points do.
_PLAIN_SHARE = 0.8


class Groups:
    """A partition of the patches. A group is numbered after one of its patches, and `owner` is 0 for the others.

    `tracks` has the expected solid that each group lies on, counted from 1, or 0.
    """

    def __init__(self, patches: Patches, borders: Borders, kept: Array) -> None:
        self._patches, self.owner = patches, np.where(kept, np.arange(len(kept)), 0)
        self.members: dict[int, list[int]] = {patch: [patch] for patch in np.flatnonzero(kept).tolist()}
        self.sizes: list[int] = patches.counts.tolist()
        self.tracks: list[int] = patches.tracks.tolist()
        self._hues = patches.colours / (patches.colours.sum(axis=1, keepdims=True) + DARK_LEVELS)
        self._borders = borders

    def join(self, group: int, other: int) -> None:
        """Moves the other group's patches into this one."""
        if self.tracks[other] and (not self.tracks[group] or self.sizes[other] > self.sizes[group]):
            self.tracks[group] = self.tracks[other]
        self.owner[self.members[other]] = group
        self.sizes[group] += self.sizes[other]
        self.members[group] += self.members.pop(other)

    def smallest_first(self) -> list[int]:
        return sorted(self.members, key=self.sizes.__getitem__)

    def neighbours(self, group: int) -> tuple[Array, Array]:
        """Returns the borders between this group and others, and the group beyond each."""
        a, b = self.owner[self._borders.pairs.T]
        rows = np.flatnonzero(((a == group) != (b == group)) & (a > 0) & (b > 0))
        return rows, a[rows] + b[rows] - group

    def hues_differ(self, pairs: Array) -> Array:
        """Returns which of these (N, 2) pairs of patches are plain, and of different hues."""
        a, b = pairs.T
        apart = np.linalg.norm(self._hues[a] - self._hues[b], axis=1) > _OTHER_HUE
        return self._patches.plain[a] & self._patches.plain[b] & apart

    def are_painted_apart(self, group: int, other: int) -> bool:
        """Returns whether each group has one plain colour and the two differ, as with blocks that stand flush."""
        a = self._plain_hue(group)
        return a is not None and (b := self._plain_hue(other)) is not None and np.linalg.norm(a - b) > _OTHER_HUE

    def _plain_hue(self, group: int) -> Array | None:
        members = self.members[group]
        shares, hues = self._patches.counts[members] / self.sizes[group], self._hues[members]
        mean = shares @ hues
        alike = self._patches.plain[members] & (np.linalg.norm(hues - mean, axis=1) < _OTHER_HUE / 2)
        return mean if shares @ alike > _PLAIN_SHARE else None
