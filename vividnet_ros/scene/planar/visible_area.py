"""What a camera could see: its view, less what a hand or the robot's own body hid."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from vividnet_ros.scene.planar import polygons
from vividnet_ros.scene.planar.polygons import Array


class VisibleArea(NamedTuple):
    view: Sequence[complex]
    masked: Sequence[Sequence[complex]] = ()

    def beyond_view(self, points: Array) -> Array:
        """The signed distance of each point outside the view."""
        return polygons.signed_distance(np.array(self.view), points)

    def under_mask(self, points: Array) -> Array:
        """The signed distance of each point inside the nearest mask."""
        depths = [-polygons.signed_distance(np.array(outline), points) for outline in self.masked]
        return np.max(depths, axis=0) if depths else np.full(points.shape, -np.inf)

    def unseen(self, points: Array) -> Array:
        return np.maximum(self.beyond_view(points), self.under_mask(points))

    def outline(self) -> list[complex]:
        """One outline with a slit to each mask. It tells inside from outside, but gives no true distances."""
        return [*self.view, *(own for mask in self.masked for own in (self.view[0], *mask, mask[0], self.view[0]))]
