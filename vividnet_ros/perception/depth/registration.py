"""Gives each pixel of the colour picture its depth, from a depth image of another size or from another viewpoint."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from vividnet_ros.compiling import compiled, subroutine
from vividnet_ros.errors import VividNetError
from vividnet_ros.perception.camera.lens import Lens
from vividnet_ros.scene.planar.polygons import Array

# Neighbouring readings are on different surfaces if they differ by more than this share of their depth. A table that
# is seen at 7° by a lens of 400 px still counts as one surface.
_JUMP = 0.02
# Two images have the same shape if their aspect ratios differ by at most this share, as for a lens.
_ASPECT_TOLERANCE = 0.01
# Two lenses in one place give the same view if no ray's pixels are further apart than this.
_SAME_VIEW_PX = 1.0
# Beside a jump, a reading covers this much of the way to its neighbours. It is just over half, to leave no cracks.
_REACH = 0.53
# Distortion is computed at every this-many-th pixel, and interpolated between those.
_RAY_STEP = 8
# Depth is drawn up to this tangent off the colour camera's axis, which is 68°. A fisheye's rim gets none.
_MAX_TANGENT = 2.5
# A point that is nearer than this many metres to the colour camera's plane has no pixel.
_MIN_DEPTH_M = 0.01

# A point in the colour picture: its column, its row and its depth.
_Vertex = tuple[float, float, float]
# Takes the names of a target and a source frame, and returns the 4×4 pose of the source in the target.
TransformLookup = Callable[[str, str], Array]


class Sensor(NamedTuple):
    """The name of an image's optical frame, and its lens if that is known."""

    frame_id: str
    lens: Lens | None


def registered(
    depth: Array, size: tuple[int, ...], depth_sensor: Sensor, colour: Sensor, lookup: TransformLookup
) -> Array:
    """Returns depth for a colour picture of this width and height, aligned if the sensors show that it must be."""
    source, target = depth_sensor.frame_id.lstrip("/"), colour.frame_id.lstrip("/")
    displaced = bool(source and target and source != target)
    depth_lens, lens = depth_sensor.lens, colour.lens and colour.lens.at_size(*size)
    if depth_lens and lens and _same_shape(depth.shape[::-1], (depth_lens.width, depth_lens.height)):
        depth_lens = depth_lens.at_size(*depth.shape[::-1])
        if displaced or not _same_view(depth_lens, lens):
            return aligned(depth, depth_lens, lens, lookup(target, source) if displaced else np.eye(4))
    elif displaced:
        cause = f"the {'colour' if depth_lens else 'depth'} camera's CameraInfo is missing"
        if depth_lens and lens:
            cause = f"it is {depth.shape[1]}x{depth.shape[0]} and its CameraInfo {depth_lens.width}x{depth_lens.height}"
        raise VividNetError(
            f"the depth image is in the frame {source!r:.80} and the picture in {target!r:.80}, so it must be aligned, "
            f"but {cause}"
        )
    return resized(depth, size)


def resized(depth: Array, size: tuple[int, ...]) -> Array:
    """Returns registered depth at this width and height. Refuses another aspect ratio."""
    if depth.shape[::-1] == size:
        return depth
    if not _same_shape(depth.shape[::-1], size):
        raise VividNetError(
            f"the depth image is {depth.shape[1]}x{depth.shape[0]} and the picture is {size[0]}x{size[1]}, so the "
            "depth is not registered to the picture"
        )
    return _resampled(
        depth,
        lambda image, smooth: cv2.resize(image, size, None, 0, 0, (cv2.INTER_NEAREST_EXACT, cv2.INTER_LINEAR)[smooth]),
    )


def aligned(depth: Array, depth_lens: Lens, lens: Lens, pose: Array) -> Array:
    """Returns the depth that the colour camera would see. `pose` is the depth camera's in the colour camera's frame.

    The readings are drawn as a mesh into a z-buffer, and the mesh is cut at each jump in depth. So a surface has no
    holes at any resolution, and what only the colour camera can see has no reading.
    """
    matrix, shape, places = _undistorted_view(lens)
    drawn = np.zeros(shape, np.float32)
    _draw_mesh(np.ascontiguousarray(depth, np.float32), _rays(depth_lens), matrix @ pose[:3], drawn)
    if places is None:
        return drawn
    return _resampled(
        drawn, lambda image, smooth: cv2.remap(image, places, None, (cv2.INTER_NEAREST, cv2.INTER_LINEAR)[smooth])
    )


def warm_up_alignment() -> None:
    """Compiles `aligned` or loads it from the cache, so that the first frame does not wait for that."""
    lens = Lens(2, 2, 1.0, 1.0, 0.5, 0.5)
    aligned(np.ones((2, 2), np.float32), lens, lens, np.eye(4))


def _same_shape(size: tuple[int, ...], other: tuple[int, ...]) -> bool:
    return abs(other[0] * size[1] / (size[0] * other[1]) - 1) <= _ASPECT_TOLERANCE


@lru_cache(maxsize=8)
def _same_view(depth_lens: Lens, lens: Lens) -> bool:
    """Returns whether two lenses in one place give the same picture, apart from its size."""
    if not _same_shape((depth_lens.width, depth_lens.height), (lens.width, lens.height)):
        return False
    shares = np.linspace(0.1, 0.9, 5)
    pixels = (shares * lens.width + 1j * shares[:, None] * lens.height).ravel()
    rays = depth_lens.at_size(lens.width, lens.height).rays(pixels)
    return bool(np.abs(lens.pixels(rays.real, rays.imag) - pixels).max() <= _SAME_VIEW_PX)


def _resampled(depth: Array, warp: Callable[[Array, bool], Array]) -> Array:
    """Warps depth, with linear interpolation on surfaces, and with the nearest reading beside jumps and holes."""
    # The range is over three pixels, so it spans two steps.
    smooth = cv2.morphologyEx(depth, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) < 2 * _JUMP * depth
    # A warp takes what lies outside the image for 0.
    smooth[[0, -1]] = smooth[:, [0, -1]] = False
    return cv2.copyTo(warp(depth, True), warp(smooth.view(np.uint8), False), warp(depth, False))


@lru_cache(maxsize=8)
def _rays(lens: Lens) -> Array:
    """Returns each pixel's ray, as (height, width) complex64."""
    x, y = ((np.arange(-1, side // _RAY_STEP + 2) + 0.5) * _RAY_STEP - 0.5 for side in (lens.width, lens.height))
    coarse = lens.rays((x + 1j * y[:, None]).ravel()).astype(np.complex64).view(np.float32).reshape(len(y), len(x), 2)
    fine = cv2.resize(coarse, None, fx=_RAY_STEP, fy=_RAY_STEP)[_RAY_STEP:, _RAY_STEP:][: lens.height, : lens.width]
    return np.ascontiguousarray(fine).view(np.complex64)[..., 0]


@lru_cache(maxsize=4)
def _undistorted_view(lens: Lens) -> tuple[Array, tuple[int, int], Array | None]:
    """Returns the camera matrix and the shape of a pinhole picture that covers this lens's view.

    If the lens has distortion, it also returns where each of its pixels lies in that picture. Drawing through the
    distortion itself would fold points from outside the view back into it.
    """
    if lens.model != "equidistant" and not any(lens.distortion):
        return np.array([[lens.fx, 0, lens.cx], [0, lens.fy, lens.cy], [0, 0, 1.0]]), (lens.height, lens.width), None
    focal, tangents = np.array([lens.fx, lens.fy]), _rays(lens)[..., None].view(np.float32)
    low, high = (bound(tangents, axis=(0, 1)).clip(-_MAX_TANGENT, _MAX_TANGENT) * focal for bound in (np.min, np.max))
    (cx, cy), (width, height) = 1 - low, np.ceil(high - low + 3).astype(int).tolist()
    matrix = np.array([[lens.fx, 0, cx], [0, lens.fy, cy], [0, 0, 1.0]])
    return matrix, (height, width), (tangents * focal + (cx, cy)).astype(np.float32)


@compiled
def _draw_mesh(depth: Array, rays: Array, camera: Array, drawn: Array) -> None:
    """Draws each cell between four readings into the z-buffer `drawn`, through the 3×4 projection `camera`."""
    for row in range(depth.shape[0] - 1):
        top_right = _projected(camera, rays[row, 0], depth[row, 0])
        bottom_right = _projected(camera, rays[row + 1, 0], depth[row + 1, 0])
        for column in range(depth.shape[1] - 1):
            top_left, top_right = top_right, _projected(camera, rays[row, column + 1], depth[row, column + 1])
            bottom_left = bottom_right
            bottom_right = _projected(camera, rays[row + 1, column + 1], depth[row + 1, column + 1])
            readings = depth[row, column], depth[row, column + 1], depth[row + 1, column], depth[row + 1, column + 1]
            if max(readings) < (1 + _JUMP) * min(readings):
                _draw_quadrilateral(top_left, top_right, bottom_right, bottom_left, drawn)
                continue
            # At a jump or a hole, each reading covers its own quarter of the cell.
            for down in range(2):
                for across in range(2):
                    ray, z = rays[row + down, column + across], depth[row + down, column + across]
                    if z > 0:
                        sideways = _REACH * (rays[row + down, column + 1 - across] - ray)
                        upright = _REACH * (rays[row + 1 - down, column + across] - ray)
                        _draw_quadrilateral(
                            _projected(camera, ray, z),
                            _projected(camera, ray + sideways, z),
                            _projected(camera, ray + sideways + upright, z),
                            _projected(camera, ray + upright, z),
                            drawn,
                        )


@subroutine
def _projected(camera: Array, ray: complex, z: float) -> _Vertex:
    x, y = ray.real * z, ray.imag * z
    ahead = camera[2, 0] * x + camera[2, 1] * y + camera[2, 2] * z + camera[2, 3]
    scale = 1 / max(ahead, _MIN_DEPTH_M)
    column = (camera[0, 0] * x + camera[0, 1] * y + camera[0, 2] * z + camera[0, 3]) * scale
    return column, (camera[1, 0] * x + camera[1, 1] * y + camera[1, 2] * z + camera[1, 3]) * scale, ahead


@subroutine
def _draw_quadrilateral(a: _Vertex, b: _Vertex, c: _Vertex, d: _Vertex, drawn: Array) -> None:
    """Draws the triangles abc and acd into the z-buffer, in which 0 stands for nothing."""
    left, right = (
        max(min(a[0], b[0], c[0], d[0]) - 1e-3, 0.0),
        min(max(a[0], b[0], c[0], d[0]) + 1e-3, drawn.shape[1] - 1),
    )
    top, bottom = (
        max(min(a[1], b[1], c[1], d[1]) - 1e-3, 0.0),
        min(max(a[1], b[1], c[1], d[1]) + 1e-3, drawn.shape[0] - 1),
    )
    if not (left <= right and top <= bottom and min(a[2], b[2], c[2], d[2]) > _MIN_DEPTH_M):
        return
    for row in range(math.ceil(top), int(bottom) + 1):
        for column in range(math.ceil(left), int(right) + 1):
            z = _depth_within(a, b, c, column, row)
            z = z if z > 0 else _depth_within(a, c, d, column, row)
            if z > 0 and not 0 < drawn[row, column] < z:
                drawn[row, column] = z


@subroutine
def _depth_within(a: _Vertex, b: _Vertex, c: _Vertex, column: int, row: int) -> float:
    """Returns the triangle's depth at a pixel, or 0 if the pixel is outside it by more than a rounding error."""
    x, y, scale = column - a[0], row - a[1], 1 / ((b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0]))
    of_b, of_c = (x * (c[1] - a[1]) - y * (c[0] - a[0])) * scale, (y * (b[0] - a[0]) - x * (b[1] - a[1])) * scale
    inside = of_b > -1e-3 and of_c > -1e-3 and of_b + of_c < 1 + 1e-3
    return a[2] + of_b * (b[2] - a[2]) + of_c * (c[2] - a[2]) if inside else 0.0
