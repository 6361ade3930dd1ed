"""Renders solids on a table in a room, as a colour picture and a noisy depth image."""

import math
from dataclasses import dataclass, field, replace

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from vividnet_ros.perception.camera.lens import Lens, pose_at
from vividnet_ros.scene.model import COLOURS, METRES, Instance, Observation, Pinhole, Pose
from vividnet_ros.scene.solid import Solid
from vividnet_ros.scene.spatial.footprint import with_solid
from vividnet_ros.scene.spatial.rotations import from_angles
from vividnet_ros.scene.spatial.shapes import vertices_of
from vividnet_ros.scene.spatial.viewpoint import Viewpoint

LENS = Lens(640, 480, 570.0, 570.0, 319.5, 239.5)
PAINTS = ((0.85, 0.2, 0.15), (0.15, 0.35, 0.85), (0.2, 0.7, 0.25), (0.9, 0.8, 0.15), (0.7, 0.25, 0.8), (0.1, 0.7, 0.75))
TO_LIGHT = np.array([-0.35, -0.45, 0.82])


def box(x, y, size, *, bottom=0.0, yaw=0.0):
    return Solid("box", (x, y, bottom + size[2] / 2), from_angles(0, 0, yaw), tuple(size))


def cylinder(x, y, across, tall, *, bottom=0.0):
    return Solid("cylinder", (x, y, bottom + tall / 2), (0.0, 0.0, 0.0, 1.0), (across, across, tall))


def sphere(x, y, across, *, bottom=0.0):
    return Solid("sphere", (x, y, bottom + across / 2), (0.0, 0.0, 0.0, 1.0), (across,) * 3)


def looking(eye=(0.0, 0.0, 0.5), at=(0.0, 0.55, 0.0)):
    """Returns the pose of a level camera's optical frame."""
    ahead = np.subtract(at, eye) / math.dist(at, eye)
    right = np.cross(ahead, (0, 0, 1)) if math.hypot(*ahead[:2]) > 1e-9 else np.array([1.0, 0, 0])
    right /= np.linalg.norm(right)
    return pose_at(np.array(eye), Rotation.from_matrix(np.c_[right, np.cross(ahead, right), ahead]))


def scene_of(solids, paints=PAINTS, **fields):
    """Returns the observation that perfect perception would give, with tracks from 1."""
    items = (
        Instance("", track=n + 1, attributes=dict(zip(COLOURS, paints[n % len(paints)], strict=True)))
        for n in range(len(solids))
    )
    camera = DepthCamera()
    view = (-0.5 + 0.15j, 0.5 + 0.15j, 0.5 + 1j, -0.5 + 1j)
    seen = Observation(unit=METRES, frame_id="table", camera=camera.pose, view=view, lens=camera.viewpoint.lens)
    return replace(seen, objects=tuple(map(with_solid, items, solids)), **fields)


def lens_yaml(lens=LENS):
    """Returns the lens as the text of a ROS camera calibration."""
    matrix, distortion = [lens.fx, 0, lens.cx, 0, lens.fy, lens.cy, 0, 0, 1], list(lens.distortion) or [0] * 5
    return (
        f"image_width: {lens.width}\nimage_height: {lens.height}\ndistortion_model: {lens.model}\n"
        f"camera_matrix: {{rows: 3, cols: 3, data: {matrix}}}\n"
        f"distortion_coefficients: {{rows: 1, cols: {len(distortion)}, data: {distortion}}}\n"
    )


@dataclass
class DepthCamera:
    """A camera over a table whose top is z = 0. `noise` is the depth's standard deviation at one metre, in metres.

    `table` is its least x and y, and then its greatest. The floor lies `floor` below, and a wall stands at y = `wall`.
    `shadow` is the share of the light that the solids' shadows take from the table.
    """

    pose: Pose = field(default_factory=looking)
    lens: Lens = LENS
    noise: float = 0.002
    table: tuple = (-0.5, 0.15, 0.5, 1.0)
    floor: float = 0.7
    wall: float = 1.8
    grain: float = 0.06
    rng: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))
    shadow: float = 0.0

    @property
    def viewpoint(self):
        lens = self.lens
        return Viewpoint(self.pose, Pinhole(lens.width, lens.height, lens.fx, lens.fy, lens.cx, lens.cy))

    def render(self, solids, paints=PAINTS):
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

    def _shade(self, view, solids):
        """Returns how far each pixel of the table lies in a shadow, from 0 to 1."""
        shade = np.zeros((self.lens.height, self.lens.width), np.float32)
        for points in map(vertices_of, solids):
            pixels = view.project(points - np.outer(points[:, 2], TO_LIGHT / TO_LIGHT[2]))[0]
            corners = np.rint(16 * np.c_[pixels.real, pixels.imag]).astype(np.int32)
            cv2.fillConvexPoly(shade, cv2.convexHull(corners), 1.0, shift=4)
        return cv2.GaussianBlur(shade, (0, 0), 0.8)

    def _room(self, view, rays):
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
