"""Tells whether the camera could have seen a solid that a route expects and that is missing."""

from collections.abc import Sequence

import numpy as np

from vividnet_ros.capsules.semantic.solids.agreement import NOISE
from vividnet_ros.capsules.semantic.solids.route import SolidActivation
from vividnet_ros.capsules.semantic.solids.table import axis_factors, solid_of
from vividnet_ros.scene.model import Instance
from vividnet_ros.scene.planar import polygons
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.planar.similarity import Similarity
from vividnet_ros.scene.spatial.shapes import ray_entries, signed_distance
from vividnet_ros.scene.spatial.viewpoint import Viewpoint

# A place is sampled this far from its centre towards its surface, so that a sliver that shows does not count.
_SAMPLE_REACH = 0.75
# Every fifth of a slot's points is a sample. That takes in all the corners of a box, and both rims of a cylinder.
_SAMPLE_STEP = 5
# A place is hidden if more than this share of its samples is. Perception finds a solid that shows more of itself.
_MIN_HIDDEN_SHARE = 0.65
# A place is taken if more than this share of its samples is inside other solids. A smaller overlap may come from a
# hidden side that was guessed too large.
_MAX_TAKEN_SHARE = 0.45


class Occlusion:
    """What hides things in one frame: its solids as seen from the `viewpoint`, and the edge of its `view`.

    `transform` is the items' `to_metres`. The view is an outline on the surface, and may be empty.
    """

    def __init__(
        self, items: Sequence[Instance], transform: Similarity, view: Array, viewpoint: Viewpoint | None
    ) -> None:
        self._solids = [solid_of(leaf) for item in items for leaf in item.leaves()]
        self._centres = np.array([solid.position for solid in self._solids])
        self._radii = np.linalg.norm([solid.size for solid in self._solids], axis=1) / 2
        self._factors, self._view, self._viewpoint = axis_factors(transform.inverse), view, viewpoint

    def hides(self, activation: SolidActivation, slot: int) -> bool:
        """Returns whether the slot's place is mostly out of sight, and is neither in the table nor in another solid."""
        slots = activation.route.slots
        own = slots.centres[slot] + _SAMPLE_REACH * slots.points[slot, ::_SAMPLE_STEP] @ slots.axes[slot].T
        samples = activation.origin + own @ activation.rotation.T
        if samples[:, 2].min() < -NOISE:
            return False
        samples *= self._factors
        return bool(self._out_of_sight(samples).mean() > _MIN_HIDDEN_SHARE and not self._is_taken(samples))

    def _out_of_sight(self, samples: Array) -> Array:
        unseen = np.zeros(len(samples), bool)
        if len(self._view):
            unseen |= polygons.signed_distance(self._view, samples[:, 0] + 1j * samples[:, 1]) > 0
        if not (viewpoint := self._viewpoint):
            return unseen
        (pixels, depths), lens = viewpoint.project(samples), viewpoint.lens
        unseen |= (depths <= 0) | (np.minimum(pixels.real, pixels.imag) < 0)
        unseen |= (pixels.real > lens.width - 1) | (pixels.imag > lens.height - 1)
        rays, centres = samples - viewpoint.position, self._centres - viewpoint.position
        # Only a solid whose bounding sphere some ray meets is tested exactly.
        along = np.clip(centres @ rays.T / (rays**2).sum(axis=1), 0, 1)
        nearest = np.linalg.norm(centres[:, None] - along[..., None] * rays, axis=2).min(axis=1)
        for index in np.flatnonzero(nearest < self._radii):
            if unseen.mean() <= _MIN_HIDDEN_SHARE:
                unseen |= ray_entries(self._solids[index], viewpoint.position, rays)[0] < 1
        return unseen

    def _is_taken(self, samples: Array) -> bool:
        inside = np.zeros(len(samples), bool)
        for index in np.flatnonzero(np.linalg.norm(self._centres[:, None] - samples, axis=2).min(axis=1) < self._radii):
            inside |= signed_distance(self._solids[index], samples) < 0
        return bool(inside.mean() > _MAX_TAKEN_SHARE)
