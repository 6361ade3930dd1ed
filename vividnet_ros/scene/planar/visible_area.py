"""The area that a camera could see: its view, without what a hand or the robot's own body hid."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from vividnet_ros.scene.model import Instance
from vividnet_ros.scene.planar import geometry, polygons
from vividnet_ros.scene.planar.polygons import Array


class VisibleArea(NamedTuple):
    """The outline of a camera's `view`, and the outlines of the `masked` areas that hide parts of it.

    `silhouettes` outline what tall objects hide, where those are given as their footprints.
    """

    view: Sequence[complex]
    masked: Sequence[Sequence[complex]] = ()
    silhouettes: Sequence[Sequence[complex]] = ()

    def beyond_view(self, points: Array) -> Array:
        """Returns each point's signed distance from the edge of the view, positive outside it."""
        return polygons.signed_distance(np.array(self.view), points)

    def under_mask(self, points: Array) -> Array:
        """Returns each point's signed distance from the nearest mask's edge, positive under the mask."""
        depths = [-polygons.signed_distance(np.array(outline), points) for outline in self.masked]
        return np.max(depths, axis=0) if depths else np.full(points.shape, -np.inf)

    def unseen(self, points: Array) -> Array:
        """Returns each point's signed distance from the visible area, positive where it cannot be seen."""
        return np.maximum(self.beyond_view(points), self.under_mask(points))

    def clearance(self, leaf: Instance) -> float:
        """Returns how far inside the area a primitive's outline stays, judged at up to 16 of its corners."""
        corners = geometry.outline(leaf)
        return -float(self.unseen(corners[:: len(corners) // 16 + 1]).max())

    def outline(self) -> list[complex]:
        """Returns the area as one outline, with a slit leading to each mask.

        This tells inside from outside, but the slits make distances to it wrong.
        """
        return [
            *self.view,
            *(corner for mask in self.masked for corner in (self.view[0], *mask, mask[0], self.view[0])),
        ]
