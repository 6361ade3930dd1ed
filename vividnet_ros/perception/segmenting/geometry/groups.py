"""The groups of patches that `grouping` joins into objects, with what is known of each."""

import math

import numpy as np

from vividnet_ros.perception.segmenting.geometry.borders import Borders
from vividnet_ros.perception.segmenting.geometry.patch_cuts import DARK_LEVELS
from vividnet_ros.perception.segmenting.geometry.patches import Patches
from vividnet_ros.scene.planar.polygons import Array

# Two plain colours differ if their shares of blue, green and red are this far apart. Shading leaves those alone.
_OTHER_HUE = 0.08
# A group has one plain colour if this share of its points do.
_PLAIN_SHARE = 0.8
# A smaller group or face may be only the blurred edge between two colours.
_MIN_PAINTED = 25
# Two faces look the same way within this angle.
_PARALLEL = math.radians(25)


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
        self._plain_hues: dict[int, list[float] | None] = {}
        self._borders, self._faces = borders, (patches.plain & (patches.counts >= _MIN_PAINTED)).tolist()

    def join(self, group: int, other: int) -> None:
        """Moves the other group's patches into this one."""
        if self.tracks[other] and (not self.tracks[group] or self.sizes[other] > self.sizes[group]):
            self.tracks[group] = self.tracks[other]
        self.owner[self.members[other]] = group
        # A small addition leaves the hue as it was.
        if self.sizes[other] > (1 - _PLAIN_SHARE) / 2 * self.sizes[group]:
            self._plain_hues.pop(group, None)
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
        """Returns whether each group has one plain colour and the two differ, as with blocks that stand flush.

        They must have faces that look the same way. Otherwise they may be the top and the sides of one object.
        """
        if min(self.sizes[group], self.sizes[other]) < _MIN_PAINTED:
            return False
        a = self._plain_hue(group)
        if a is None or (b := self._plain_hue(other)) is None or math.dist(a, b) <= _OTHER_HUE:
            return False
        first, second = (
            self._patches.planes[[p for p in self.members[g] if self._faces[p]], :3] for g in (group, other)
        )
        return bool((first @ second.T > math.cos(_PARALLEL)).any())

    def have_one_colour(self, group: int, other: int) -> bool:
        """Returns whether the two groups have the same plain colour."""
        a, b = self._plain_hue(group), self._plain_hue(other)
        return a is not None and b is not None and math.dist(a, b) < _OTHER_HUE / 2

    def _plain_hue(self, group: int) -> list[float] | None:
        if group not in self._plain_hues:
            self._plain_hues[group] = self._find_plain_hue(group)
        return self._plain_hues[group]

    def _find_plain_hue(self, group: int) -> list[float] | None:
        members = np.array(self.members[group])
        shares, hues = self._patches.counts[members] / self.sizes[group], self._hues[members]
        mean = shares @ hues
        alike = self._patches.plain[members] & (((hues - mean) ** 2).sum(axis=1) < (_OTHER_HUE / 2) ** 2)
        return mean.tolist() if shares @ alike > _PLAIN_SHARE else None
