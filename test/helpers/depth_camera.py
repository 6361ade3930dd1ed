"""Renders solids on a table in a room, as a colour picture and a noisy depth image."""

import math
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.spatial.transform import Rotation

from vividnet_ros.perception.camera.lens import Lens, pose_at
from vividnet_ros.scene.model import COLOURS, METRES, Instance, Observation, Pose
from vividnet_ros.scene.solid import Solid
from vividnet_ros.scene.spatial.footprint import with_solid
from vividnet_ros.scene.spatial.rotations import from_angles
from vividnet_ros.sim import depth_camera

LENS = Lens(640, 480, 570.0, 570.0, 319.5, 239.5)
PAINTS = ((0.85, 0.2, 0.15), (0.15, 0.35, 0.85), (0.2, 0.7, 0.25), (0.9, 0.8, 0.15), (0.7, 0.25, 0.8), (0.1, 0.7, 0.75))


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
class DepthCamera(depth_camera.DepthCamera):
    """The simulated depth camera, with defaults for its pose, lens and paints."""

    pose: Pose = field(default_factory=looking)
    lens: Lens = LENS

    def render(self, solids, paints=PAINTS):
        return super().render(solids, paints)
