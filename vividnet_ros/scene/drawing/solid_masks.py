"""Renders which pixels of a camera's picture show each instance, for a scene of solids whose frame is gone."""

from collections.abc import Iterable

import numpy as np

from vividnet_ros.scene.model import Instance, Sighting
from vividnet_ros.scene.planar import geometry
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.spatial.viewpoint import Viewpoint


class SolidMasks:
    """The `PictureMasks` of these primitives. Flat ones lie on the surface, and must be in drawing order."""

    def __init__(self, viewpoint: Viewpoint, leaves: Iterable[Instance]) -> None:
        self._leaves = [leaf for leaf in leaves if leaf.sighting in (Sighting.MEASURED, Sighting.IMAGINED)]
        size = viewpoint.lens.height, viewpoint.lens.width
        self._owner, nearest = np.full(size, -1), np.full(size, np.inf)
        if flat := [(index, leaf) for index, leaf in enumerate(self._leaves) if not leaf.solid]:
            rays = viewpoint.rays(np.arange(size[1]) + 1j * np.arange(size[0])[:, None])
            meets = rays[..., 2] * viewpoint.pose.z < 0
            places = viewpoint.pose.origin - viewpoint.pose.z * (rays[meets] @ (1, 1j, 0)) / rays[meets, 2]
            for index, leaf in flat:
                self._owner[meets] = np.where(geometry.surface_distance(leaf, places) < 0, index, self._owner[meets])
        for index, leaf in enumerate(self._leaves):
            if leaf.solid:
                window, depth, _ = viewpoint.cast(leaf.solid)
                nearer = depth < nearest[window]
                nearest[window][nearer], self._owner[window][nearer] = depth[nearer], index

    def of(self, instance: Instance) -> Array:
        """Returns a boolean picture of the pixels whose rays meet the instance first."""
        parts = instance.leaves()
        return np.array([*(leaf in parts for leaf in self._leaves), False])[self._owner]
