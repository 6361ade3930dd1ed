"""A pinhole camera in space, which projects points to pixels and pixels to rays."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from vividnet_ros.scene.model import Pinhole, Pose
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.solid import Solid
from vividnet_ros.scene.spatial.rotations import from_angles, matrix_of
from vividnet_ros.scene.spatial.shapes import UNIT_BOX, ray_entries


@dataclass(frozen=True)
class Viewpoint:
    """A camera with no distortion. `pose` is that of its optical frame: z ahead, x right and y down."""

    pose: Pose
    lens: Pinhole

    @cached_property
    def axes(self) -> Array:
        """The optical frame's axes, as columns."""
        return matrix_of(from_angles(self.pose.roll, self.pose.pitch, self.pose.angle))

    @cached_property
    def position(self) -> Array:
        return np.array([self.pose.x, self.pose.y, self.pose.z])

    def project(self, points: Array) -> tuple[Array, Array]:
        """Returns the complex pixel of each of (…, 3) points, and its depth. Only a positive depth has a true pixel."""
        own, lens = (points - self.position) @ self.axes, self.lens
        ahead = np.maximum(own[..., 2], 1e-9)
        return lens.fx * own[..., 0] / ahead + lens.cx + 1j * (lens.fy * own[..., 1] / ahead + lens.cy), own[..., 2]

    def rays(self, pixels: Array) -> Array:
        """Returns the (…, 3) direction through each complex pixel, scaled so that it advances by a depth of 1."""
        x, y = (pixels.real - self.lens.cx) / self.lens.fx, (pixels.imag - self.lens.cy) / self.lens.fy
        return np.stack((x, y, np.ones_like(x)), axis=-1) @ self.axes.T

    def cast(self, solid: Solid) -> tuple[tuple[slice, slice], Array, Array]:
        """Renders one solid.

        Returns the rows and columns that cover it, each such pixel's depth or infinity, and the (h, w, 3) normals.
        """
        corners, depths = self.project(UNIT_BOX * solid.size @ matrix_of(solid.orientation).T + solid.position)

        def span(values: Array, limit: int) -> slice:
            if depths.min() <= 0:
                return slice(0, limit * bool(depths.max() > 0))
            return slice(*np.clip((np.floor(values.min()), np.ceil(values.max()) + 1), 0, limit).astype(int).tolist())

        rows, columns = span(corners.imag, self.lens.height), span(corners.real, self.lens.width)
        pixels = np.arange(columns.start, columns.stop) + 1j * np.arange(rows.start, rows.stop)[:, None]
        entries, normals = ray_entries(solid, self.position, self.rays(pixels.ravel()))
        return (rows, columns), entries.reshape(pixels.shape), normals.reshape(*pixels.shape, 3)
