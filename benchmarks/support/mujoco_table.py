"""Renders objects at known poses on a table with MuJoCo, as a tilted camera sees them."""

import cmath
import math
import os
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from vividnet_ros.perception.camera.lens import Lens, Placement, pose_at

os.environ.setdefault("MUJOCO_GL", "osmesa")

# The camera's distance from its target in metres, and its tilt from the vertical.
DISTANCE, TILT = 0.8, math.radians(35)
LENS = Lens(640, 480, 580.0, 580.0, 322.3, 236.8, distortion=(-0.12, 0.05, 0.001, -0.0008, 0.0))
# MuJoCo has no distortion, so it draws a larger, finer pinhole picture that is then distorted. Both are in pixels.
_SIZE, _FOCAL = (1600, 1280), 1160.0


@dataclass(frozen=True)
class Thing:
    """An object on the table. `shape` is "box" or "cylinder".

    Lengths are in metres. `width` and `height` lie in the table's plane, and `depth` is vertical.
    """

    name: str
    shape: str
    place: complex
    angle: float
    width: float
    height: float
    depth: float
    colour: tuple[float, float, float]


def camera(yaw, target):
    """Returns the placement of a camera that looks at the point `target` on the table, turned by `yaw` radians."""
    rotation = Rotation.from_euler("xz", (math.pi + TILT, yaw))
    position = np.array([target.real, target.imag, 0]) - DISTANCE * rotation.as_matrix()[:, 2]
    return Placement(LENS, pose_at(position, rotation), "table")


def _spaced(*numbers):
    return " ".join(map(str, numbers))


def _geom(thing):
    """Returns the object as a MuJoCo XML element."""
    half = (thing.width / 2, thing.height / 2)[: 1 + (thing.shape == "box")]
    return (
        f'<geom type="{thing.shape}" size="{_spaced(*half, thing.depth / 2)}" euler="0 0 {thing.angle}" '
        f'pos="{_spaced(thing.place.real, thing.place.imag, thing.depth / 2)}" rgba="{_spaced(*thing.colour)} 1"/>'
    )


def _distortion_map():
    """Returns the `cv2.remap` map from the pinhole picture to the lens's picture at twice its resolution."""
    pixels = np.mgrid[: 2 * LENS.height, : 2 * LENS.width][::-1].reshape(2, -1).T.reshape(-1, 1, 2) / 2 - 0.25
    matrix = np.array([[LENS.fx, 0, LENS.cx], [0, LENS.fy, LENS.cy], [0, 0, 1]])
    rays = cv2.undistortPoints(pixels, matrix, np.array(LENS.distortion)).reshape(2 * LENS.height, -1, 2)
    return (rays * _FOCAL + (np.array(_SIZE) - 1) / 2).astype(np.float32)


_DISTORTION_MAP = _distortion_map()


def photograph(things, placement, rng):
    """Returns a BGR picture of the objects on a mottled table, with shadows from a random lamp and sensor noise."""
    import mujoco

    pose, axes = placement.pose, placement.axes
    lamp, shade = cmath.rect(rng.uniform(0.1, 0.8), rng.uniform(0, math.tau)), rng.uniform(0.55, 0.8)
    model = mujoco.MjModel.from_xml_string(f"""
    <mujoco><compiler angle="radian"/>
      <statistic extent="1"/>
      <visual><global offwidth="{_SIZE[0]}" offheight="{_SIZE[1]}"/><quality offsamples="0" shadowsize="4096"/>
        <headlight ambient=".4 .4 .4" diffuse=".15 .15 .15" specular="0 0 0"/></visual>
      <asset><texture name="top" type="2d" builtin="flat" width="256" height="256" mark="random" random="0.3"
          rgb1="{_spaced(shade, 0.92 * shade, 0.8 * shade)}"
          markrgb="{_spaced(0.92 * shade, 0.83 * shade, 0.7 * shade)}"/>
        <material name="top" texture="top" texrepeat="4 4" specular="0"/></asset>
      <worldbody>
        <light directional="true" pos="{_spaced(lamp.real, lamp.imag, 1)}" dir="{_spaced(-lamp.real, -lamp.imag, -1)}"
          diffuse=".5 .5 .5" specular="0 0 0"/>
        <camera name="eye" pos="{_spaced(pose.x, pose.y, pose.z)}" xyaxes="{_spaced(*axes[:, 0], *-axes[:, 1])}"
          fovy="{math.degrees(2 * math.atan(_SIZE[1] / 2 / _FOCAL))}"/>
        <geom type="plane" size="2 2 1" material="top"/>
        {"".join(map(_geom, things))}
      </worldbody></mujoco>""")
    data = mujoco.MjData(model)
    mujoco.mj_forward(model, data)
    with mujoco.Renderer(model, *_SIZE[::-1]) as renderer:
        renderer.update_scene(data, "eye")
        fine = cv2.remap(renderer.render()[..., ::-1], _DISTORTION_MAP, None, cv2.INTER_LINEAR)
    picture = cv2.resize(fine, (LENS.width, LENS.height), interpolation=cv2.INTER_AREA)
    return (picture + rng.normal(0, 2, picture.shape)).round().clip(0, 255).astype(np.uint8)
