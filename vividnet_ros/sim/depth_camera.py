"""Renders solids on a table in a room, as a colour picture and a noisy depth image."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np

from vividnet_ros.scene.model import Pinhole, Pose
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.solid import Solid, Vector
from vividnet_ros.scene.spatial.shapes import vertices_of
from vividnet_ros.scene.spatial.viewpoint import Viewpoint

# The direction towards the lamp.
TO_LIGHT = np.array([-0.35, -0.45, 0.82])


@dataclass
class DepthCamera:
    """A camera over a table whose top is z = 0. `noise` is the depth's standard deviation at one metre, in metres.

    `table` is its least x and y, and then its greatest. The floor lies `floor` below, and a wall stands at y = `wall`.
    `shadow` is the share of the light that the solids' shadows take from the table.
    """

    pose: Pose
    lens: Pinhole
    noise: float = 0.002
    table: tuple[float, float, float, float] = (-0.5, 0.15, 0.5, 1.0)
    floor: float = 0.7
    wall: float = 1.8
    grain: float = 0.06
    rng: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))
    shadow: float = 0.0

    @property
    def viewpoint(self) -> Viewpoint:
        lens = self.lens
        return Viewpoint(self.pose, Pinhole(lens.width, lens.height, lens.fx, lens.fy, lens.cx, lens.cy))

    def render(self, solids: Sequence[Solid], paints: Sequence[Vector]) -> tuple[Array, Array, Array]:
        """Returns the BGR picture, the depth in uint16 millimetres, and each pixel's solid, counted from 1."""
        view, shape = self.viewpoint, (self.lens.height, self.lens.width)
        rays = view.rays(np.arange(shape[1]) + 1j * np.arange(shape[0])[:, None])
        depth, colours = self._room(view, rays)
        if self.shadow:
            colours *= 1 - self.shadow * self._shade(view, solids)[..., None]
        labels = np.zeros(shape, np.uint8)
        for index, solid in enumerate(solids):
            window, entries, normals = view.cast(solid)
            nearer = entries < depth[window]
            light = 0.55 + 0.45 * np.maximum(normals[nearer] @ TO_LIGHT, 0)
            depth[window][nearer], labels[window][nearer] = entries[nearer], index + 1
            colours[window][nearer] = light[:, None] * paints[index % len(paints)]
        picture = cv2.GaussianBlur(255 * colours[..., ::-1], (0, 0), 0.6) + self.rng.normal(0, 2, (*shape, 3))
        # As in a real camera, the noise is smooth over a few pixels, and there is no reading on one side of a jump.
        ripple = cv2.GaussianBlur(self.rng.normal(size=shape), (0, 0), 1.5)
        lost = (depth - cv2.erode(depth, np.ones((1, 5))) > 0.03) | (depth > 6)
        noisy = np.where(lost, 0, depth + self.noise * depth**2 * ripple / ripple.std())
        return picture.clip(0, 255).astype(np.uint8), np.rint(1000 * noisy).astype(np.uint16), labels

    def _shade(self, view: Viewpoint, solids: Sequence[Solid]) -> Array:
        """Returns how far each pixel of the table lies in a shadow, from 0 to 1."""
        shade = np.zeros((self.lens.height, self.lens.width), np.float32)
        for points in map(vertices_of, solids):
            pixels = view.project(points - np.outer(points[:, 2], TO_LIGHT / TO_LIGHT[2]))[0]
            corners = np.rint(16 * np.c_[pixels.real, pixels.imag]).astype(np.int32)
            cv2.fillConvexPoly(shade, cv2.convexHull(corners), 1.0, shift=4)
        return cv2.GaussianBlur(shade, (0, 0), 0.8)

    def _room(self, view: Viewpoint, rays: Array) -> tuple[Array, Array]:
        """Returns the depth and the colours of the table, the floor and the wall."""
        (left, near, right, far), eye = self.table, view.position
        down, ahead = np.maximum(-rays[..., 2], 1e-6), np.maximum(rays[..., 1], 1e-6)
        x, y = np.moveaxis(eye[:2] + rays[..., :2] * (eye[2] / down)[..., None], -1, 0)
        on_table = (left < x) & (x < right) & (near < y) & (y < far)
        planes = np.stack(
            (np.where(on_table, eye[2] / down, 99), (eye[2] + self.floor) / down, (self.wall - eye[1]) / ahead)
        )
        depth, points = planes.min(axis=0), eye + rays * planes.min(axis=0)[..., None]
        texture = cv2.GaussianBlur(np.random.default_rng(1).normal(size=(512, 512)), (0, 0), 2.5)
        places = (400 * (points[..., :2] + points[..., 2:] * (0, 1)) % 511).astype(np.float32)
        shade = 1 + self.grain * cv2.remap(texture / texture.std(), places, None, cv2.INTER_LINEAR)
        tints = np.array([(0.74, 0.66, 0.55), (0.35, 0.33, 0.3), (0.85, 0.85, 0.82)])
        return depth, tints[planes.argmin(axis=0)] * shade[..., None]
