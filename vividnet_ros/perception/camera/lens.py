"""The camera model: a lens with distortion, and its placement over the work surface."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from vividnet_ros.errors import VividNetError
from vividnet_ros.scene.model import Pose
from vividnet_ros.scene.planar.polygons import Array

# ROS's names for the distortion models, and the maximum number of coefficients of each.
_MODELS = {"plumb_bob": 5, "rational_polynomial": 8, "equidistant": 4}
# ROS's name of a distortion model, by each name that it has in ROS, OpenCV, Kalibr and other calibration tools.
MODEL_NAMES = {
    **{name: name for name in _MODELS},
    **dict.fromkeys(("radtan", "radial_tangential", "brown_conrady"), "plumb_bob"),
    **dict.fromkeys(("equi", "fisheye", "kannala_brandt"), "equidistant"),
}
# The surface is read up to this many camera heights from the point beneath the camera. Farther off, it is seen too
# obliquely.
MAX_RANGE = 3.0
# The same limit for a calibrated rectangle, or a table that depth has outlined. That bounds the view by itself, so it
# may be seen more obliquely.
MAX_RANGE_ON_RECTANGLE = 8.0
# The stated limits of a rectangle's side in metres. They are wide, and only catch a size that makes no sense.
_SIDE_LIMITS_M = (1e-3, 1e3)


@dataclass(frozen=True)
class Lens:
    """A camera's intrinsics and distortion, as in `sensor_msgs/CameraInfo`.

    A pixel is a complex number. A ray is the point x + iy where it crosses z = 1 of the optical frame.
    """

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    model: str = "plumb_bob"
    distortion: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        if not all(map(math.isfinite, (self.fx, self.fy, self.cx, self.cy, *self.distortion))):
            raise VividNetError("the lens has a number that is not finite")
        if min(self.fx, self.fy, self.width, self.height) <= 0:
            raise VividNetError("the lens has no focal length or no size, so the camera has not been calibrated")
        if any(self.distortion[_MODELS.get(self.model, 0) :]):
            known = ", ".join(f"{name} with {count} numbers" for name, count in _MODELS.items())
            raise VividNetError(f"the distortion {self.model!r} with {len(self.distortion)} numbers is not {known}")

    @classmethod
    def of_info(cls, info: Any, rectified: bool) -> "Lens":
        """Returns the lens that a `sensor_msgs/CameraInfo` gives for its raw pictures or its rectified ones."""
        fx, cx, fy, cy = map(float, np.array(info.p)[[0, 2, 5, 6]] if rectified else np.array(info.k)[[0, 2, 4, 5]])
        roi, distortion = info.roi, () if rectified else tuple(map(float, info.d))
        size = (roi.width or info.width, roi.height or info.height)
        # A rectified picture is a pinhole camera's, even if the lens is a fisheye.
        model = "plumb_bob" if rectified else MODEL_NAMES.get(info.distortion_model, info.distortion_model)
        return cls(*size, fx, fy, cx - roi.x_offset, cy - roi.y_offset, model, distortion)

    def at_size(self, width: int, height: int) -> "Lens":
        """Returns the lens for the same picture, scaled or binned to this size. Refuses another aspect ratio."""
        across, down = width / self.width, height / self.height
        if abs(across / down - 1) > 0.01:
            raise VividNetError(f"the frame is {width}x{height}, but the lens is that of {self.width}x{self.height}")
        centre = {"cx": (self.cx + 0.5) * across - 0.5, "cy": (self.cy + 0.5) * down - 0.5}
        return replace(self, width=width, height=height, fx=self.fx * across, fy=self.fy * down, **centre)  # type: ignore[arg-type]

    @property
    def _coefficients(self) -> list[float]:
        return [*self.distortion, *[0.0] * 8][:8]

    def pixels(self, x: Array, y: Array) -> Array:
        """Projects rays to complex pixels, with distortion."""
        k, square = self._coefficients, x * x + y * y
        if self.model == "equidistant":
            radius = np.sqrt(square) + 1e-12
            angle = np.arctan(radius)
            bent = angle / radius * _series(angle * angle, *k[:4])
            x, y = x * bent, y * bent
        elif any(k):
            bent, twice = _series(square, k[0], k[1], k[4]) / _series(square, *k[5:]), 2 * (k[2] * y + k[3] * x)
            x, y = x * (bent + twice) + k[3] * square, y * (bent + twice) + k[2] * square
        return self.fx * x + self.cx + 1j * (self.fy * y + self.cy)

    def rays(self, pixels: Array) -> Array:
        """Returns the undistorted ray of each complex pixel. It is the inverse of `pixels`."""
        matrix, k = np.array([[self.fx, 0, self.cx], [0, self.fy, self.cy], [0, 0, 1.0]]), np.array(self._coefficients)
        pairs = np.array(pixels, complex).view(float).reshape(-1, 1, 2)
        if self.model == "equidistant":
            return cv2.fisheye.undistortPoints(pairs, matrix, k[:4]).view(complex).ravel()
        rays = cv2.undistortPoints(pairs, matrix, k).view(complex).ravel()
        # OpenCV stops after five iterations, which leaves pixels of error in a wide lens's corners, so refine its rays.
        miss, step = pixels - self.pixels(rays.real, rays.imag), np.ones(len(rays))
        for _ in range(20 * any(k)):
            tried = rays + step * (miss.real / self.fx + 1j * miss.imag / self.fy)
            left = pixels - self.pixels(tried.real, tried.imag)
            # A distortion model that folds back before the corners has no ray for them, so keep the nearest ray.
            better = np.abs(left) < np.abs(miss)
            step = np.where(better & ((left * miss.conj()).real > 0), step, step / 2)
            rays, miss = np.where(better, tried, rays), np.where(better, left, miss)
        return rays


def is_rectified(camera: str) -> bool:
    """Returns whether a topic's name says that its pictures are rectified, as image_rect and image_rect_color do."""
    return "rect" in camera.removesuffix("/compressed").rpartition("/")[2].split("_")


def _series(square: Array, *coefficients: float) -> Array | float:
    """Returns 1 + a s + b s² + …, where s is `square` and a, b, … are the coefficients."""
    total: Array | float = 0.0
    for coefficient in reversed(coefficients) if any(coefficients) else ():
        total = (total + coefficient) * square
    return 1 + total


def rotation_of(pose: Pose) -> Rotation:
    """Returns the 3D rotation of a pose, whose `angle` is the yaw."""
    return Rotation.from_euler("xyz", (pose.roll, pose.pitch, pose.angle))


def pose_at(position: Array, rotation: Rotation) -> Pose:
    """Returns the `Pose` with this 3D position and rotation."""
    # scipy's as_euler warns of gimbal lock where the pitch is a quarter turn.
    (a, _, _), (b, _, _), (c, d, e) = rotation.as_matrix().tolist()
    x, y, z = map(float, position)
    return Pose(x, y, math.atan2(b, a), z, math.atan2(d, e), math.atan2(-c, math.hypot(a, b)))


def check_size(size: Sequence[float]) -> None:
    """Refuses a rectangle's size unless it is two lengths in metres within the stated limits."""
    low, high = _SIDE_LIMITS_M
    if len(size) != 2 or not all(low <= side <= high for side in size):
        raise VividNetError(f"the size is {list(size)}: it must be two lengths between {low:g} and {high:g} metres")


def _check_frame(frame_id: str, pose: Pose, frame: str, placed: str) -> None:
    if not all(math.isfinite(getattr(pose, name)) for name in Pose.__slots__):
        raise VividNetError(f"{placed}'s pose has a number that is not finite")
    if frame_id.split() != [frame_id]:
        raise VividNetError(f"{frame} is {frame_id!r}: it needs a name with no spaces")


@dataclass(frozen=True)
class ParentFrame:
    """One of the robot's frames, and the pose in it of the work surface's frame."""

    frame_id: str
    pose: Pose

    def __post_init__(self) -> None:
        _check_frame(self.frame_id, self.pose, "the robot's frame", "the work surface")


@dataclass(frozen=True)
class Placement:
    """A calibrated camera over the work surface, which converts between pixels and metres.

    `pose` is that of the optical frame in `frame_id`, whose plane z = 0 is the work surface.

    With a `size`, the surface is only the rectangle from the origin to that x and y, and `walls` says that its edges
    are cushions. If its corners were given clockwise, z points into the table and the camera's z is negative.
    `parent` says where the surface is on the robot, if that was stated.
    """

    lens: Lens
    pose: Pose
    frame_id: str
    size: tuple[float, float] | None = None
    walls: bool = False
    parent: ParentFrame | None = None

    def __post_init__(self) -> None:
        if self.size is not None:
            check_size(self.size)
        elif self.walls:
            raise VividNetError("walls stand on the edges of a rectangle, so they need its corners and size")
        _check_frame(self.frame_id, self.pose, "the work surface's frame", "the camera")
        if self.parent and self.parent.frame_id == self.frame_id:
            raise VividNetError(f"the work surface and the robot's frame are both called {self.frame_id!r}")
        if self.pose.z == 0 or (self.pose.z < 0 and not self.size):
            raise VividNetError(f"the camera is at z = {self.pose.z:.3g} m in {self.frame_id!r}, and so not above it")
        if self._downwards * math.hypot(1, MAX_RANGE_ON_RECTANGLE) < 1:
            raise VividNetError(
                f"the camera does not look down at {self.frame_id!r}. Its pose must be that of its optical frame, "
                "with z ahead, x right and y down"
            )

    @cached_property
    def axes(self) -> Array:
        """The optical frame's axes, as columns."""
        return rotation_of(self.pose).as_matrix()

    @property
    def height(self) -> float:
        """The camera's height above the surface, in metres."""
        return abs(self.pose.z)

    @property
    def tilt(self) -> float:
        """The angle between the camera's axis and straight down."""
        return math.acos(min(self._downwards, 1))

    @property
    def _up(self) -> float:
        """The sign of z on the camera's side of the surface."""
        return math.copysign(1, self.pose.z)

    @property
    def _downwards(self) -> float:
        """The cosine of the tilt."""
        return float(-self._up * self.axes[2, 2])

    @property
    def _max_range(self) -> float:
        return MAX_RANGE_ON_RECTANGLE if self.size else MAX_RANGE

    def rectangle(self, margin: float = 0.0) -> Array:
        """Returns the four complex corners of a surface that has a `size`, with each side moved out by the margin."""
        assert self.size
        width, height = (side + 2 * margin for side in self.size)
        return np.array([0, width, complex(width, height), 1j * height]) - complex(margin, margin)

    def for_picture(self, picture: Array) -> "Placement":
        """Returns this placement with its lens scaled to the picture's size."""
        return replace(self, lens=self.lens.at_size(*picture.shape[1::-1]))

    @property
    def resolution(self) -> float:
        """The metres across a pixel in the middle of the picture."""
        return self.height / self._downwards / self.lens.fx

    def pixels(self, places: Array, height: Array | float = 0.0) -> Array:
        """Projects points of the surface, or points `height` metres above them, to pixels. Both are complex."""
        offset, drop = places - self.pose.origin, self._up * height - self.pose.z
        x, y, z = (a * offset.real + b * offset.imag + c * drop for a, b, c in self.axes.T.tolist())
        z = np.maximum(z, 0.01 * self.height)
        return self.lens.pixels(x / z, y / z)

    def surface_points(self, pixels: Array, max_range: float = 0.0) -> Array:
        """Returns the points of the surface that these pixels show, as complex metres.

        Points beyond `max_range` camera heights or the usual limit, or above the horizon, are brought in to that range.
        """
        rays = self.lens.rays(pixels)
        x, y, z = self.axes @ np.stack((rays.real, rays.imag, np.ones(len(rays))))
        return self.pose.origin + (x + 1j * y) * self.height / np.maximum(
            -self._up * z, np.hypot(x, y) / (max_range or self._max_range)
        )
