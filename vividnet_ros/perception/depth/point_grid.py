"""Samples a depth image on a coarse grid, and measures the samples against planes.

A plane is three numbers, such that its inverse depth along the ray (x, y, 1) is their product with that ray. A stereo
or structured-light camera has the same noise at every inverse depth, so linear least squares is the best fit.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from vividnet_ros.perception.camera.lens import Lens
from vividnet_ros.perception.camera.rig import Rig
from vividnet_ros.perception.camera.top_view import Box, box_in
from vividnet_ros.scene.model import Pose
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.spatial.rotations import from_angles, matrix_of

# About this many cells are sampled, whatever the picture's size. They fix a plane to a tenth of a millimetre.
_CELLS = 160 * 120
# The standard deviation of normal noise, over its median absolute value.
MAD_TO_SIGMA = 1.4826
# The least noise that is assumed, in metres at 1 m, so that perfect depth still has a tolerance.
MIN_NOISE = 1e-4
# A point is on a plane within this many standard deviations of the noise, plus the two allowances below.
_SIGMAS = 2.5
# How far a table may be from flat, in metres.
_FLATNESS = 0.002
# How far a depth camera bends a plane, as a share of the depth.
_WARP = 0.003


@lru_cache(maxsize=64)
def axes_of(pose: Pose) -> Array:
    """Returns a pose's axes, as columns."""
    return matrix_of(from_angles(pose.roll, pose.pitch, pose.angle))


def position_of(pose: Pose) -> Array:
    """Returns a pose's x, y and z."""
    return np.array([pose.x, pose.y, pose.z])


def pose_distance(a: Pose, b: Pose) -> float:
    """Returns how unlike the views from two poses are: the shift in camera heights, plus the turn in radians."""
    cosine = (float((axes_of(a) * axes_of(b)).sum()) - 1) / 2
    return math.dist(position_of(a), position_of(b)) / abs(b.z) + math.acos(min(max(cosine, -1), 1))


def plane_of(pose: Pose) -> Array:
    """Returns the plane z = 0, as a camera with this pose sees it."""
    return -axes_of(pose)[2] / pose.z


def levelled(pose: Pose, plane: Array) -> Pose:
    """Returns the pose with the height, roll and pitch at which it sees `plane` as z = 0."""
    z = math.copysign(1 / float(np.linalg.norm(plane)), pose.z)
    a, b, c = (-z * plane).tolist()
    return replace(pose, z=z, roll=math.atan2(b, c), pitch=math.atan2(-a, math.hypot(b, c)))


def pose_over(plane: Array) -> Pose:
    """Returns the pose of a camera above the origin of `plane`, whose x runs to the picture's right."""
    return levelled(Pose(z=1.0), plane)


@lru_cache(maxsize=8)
def _rays(lens: Lens, box: Box, step: int) -> Array:
    pixels = np.arange(box[0], box[2], step) + 1j * np.arange(box[1], box[3], step)[:, None]
    rays = lens.rays(pixels.ravel()).reshape(pixels.shape)
    return np.stack((rays.real, rays.imag, np.ones(rays.shape)), axis=-1).astype(np.float32)


@lru_cache(maxsize=2)
def pixel_rays(lens: Lens) -> Array:
    """Returns the (H, W, 3) ray of every pixel, with z = 1."""
    return _rays.__wrapped__(lens, (0, 0, lens.width, lens.height), 1)


@dataclass(frozen=True, eq=False)
class PointGrid:
    """Every `step`th pixel of a depth image within `box`.

    `rays` is (h, w, 3), with z = 1. `inverse` is (h, w), in 1/m, and 0 where there is no reading or the robot's mask.
    """

    lens: Lens
    box: Box
    step: int
    rays: Array
    inverse: Array

    @classmethod
    def of(cls, rig: Rig) -> "PointGrid":
        """Samples a rig's depth."""
        assert rig.lens
        assert rig.depth is not None
        (height, width), box = rig.depth.shape, box_in(rig.depth, rig.roi)
        left, top, right, bottom = box
        step = max(round(math.sqrt((right - left) * (bottom - top) / _CELLS)), 1)
        depth = rig.depth[top:bottom:step, left:right:step]
        valid = depth > 0
        if rig.mask is not None:
            rows = np.arange(top, bottom, step) * rig.mask.shape[0] // height
            valid &= rig.mask[rows][:, np.arange(left, right, step) * rig.mask.shape[1] // width] == 0
        lens, inverse = rig.lens.at_size(width, height), np.zeros(depth.shape, np.float32)
        return cls(lens, box, step, _rays(lens, box, step), np.divide(1, depth, out=inverse, where=valid))

    @cached_property
    def halved(self) -> "PointGrid":
        """The grid with every second row and column."""
        step = 2 * self.step
        return replace(self, step=step, rays=_rays(self.lens, self.box, step), inverse=self.inverse[::2, ::2].copy())

    @cached_property
    def valid(self) -> Array:
        return self.inverse > 0

    @cached_property
    def depth(self) -> Array:
        """Each cell's depth in metres, or 0."""
        return np.divide(1, self.inverse, out=np.zeros_like(self.inverse), where=self.valid)

    @cached_property
    def noise(self) -> float:
        """The noise between neighbouring cells, in metres at 1 m. It leaves out the camera's slower errors."""
        rows = self.inverse[::2]
        before, middle, after = rows[:, :-2], rows[:, 1:-1], rows[:, 2:]
        bends = np.abs(before + after - 2 * middle)[(before > 0) & (middle > 0) & (after > 0)]
        return max(MAD_TO_SIGMA * float(np.median(bends)) / math.sqrt(6), MIN_NOISE) if len(bends) else MIN_NOISE

    def along(self, vector: Array) -> Array:
        """Returns each ray's product with a vector."""
        return (self.rays.reshape(-1, 3) @ vector.astype(np.float32)).reshape(self.inverse.shape)

    def sides(self, plane: Array, noise: float) -> Array:
        """Returns each cell's distance in front of the plane, in tolerances, or NaN where it has no reading."""
        allowed = tolerance(self.inverse, float(np.linalg.norm(plane)), noise)
        return np.where(self.valid, (self.inverse - self.along(plane)) / allowed, np.float32("nan"))

    def located(self, pose: Pose) -> tuple[Array, Array]:
        """Returns each cell's complex place on the surface and its height above it, for a camera with this pose."""
        x, y, z = (self.along(axis) * self.depth for axis in axes_of(pose))
        return x + 1j * y + pose.origin, (z + pose.z) * math.copysign(1, pose.z)

    def at(self, values: Array, pose: Pose, places: Array, outside: float | bool) -> Array:
        """Looks up the (h, w) values of the cells that show complex places on the surface."""
        offsets = np.stack((places.real, places.imag, np.zeros(len(places))), axis=1) - position_of(pose)
        x, y, z = (offsets @ axes_of(pose)).T
        ahead = np.maximum(z, 0.01 * abs(pose.z))
        cells = (self.lens.pixels(x / ahead, y / ahead) - complex(*self.box[:2])) / self.step
        rows, columns = np.rint(cells.imag), np.rint(cells.real)
        inside = (z > 0) & (rows >= 0) & (columns >= 0) & (rows < values.shape[0]) & (columns < values.shape[1])
        found = np.full(len(places), outside, values.dtype)
        found[inside] = values[rows[inside].astype(np.intp), columns[inside].astype(np.intp)]
        return found


def tolerance(inverse: Array, nearness: Array | float, noise: float) -> Array:
    """Returns how far an inverse depth may be from that of a plane, whose distance from the camera is 1 / nearness."""
    return _SIGMAS * noise + inverse * (_FLATNESS * nearness + _WARP)
