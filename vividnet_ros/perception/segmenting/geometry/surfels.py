"""Shrinks a depth image to a grid of points in the camera's frame, each with its height and its normal."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from vividnet_ros.capsules.solids.depth_image import DepthImage
from vividnet_ros.compiling import compiled, subroutine
from vividnet_ros.scene.planar import polygons
from vividnet_ros.scene.planar.polygons import Array

# The grid's size in points. It fixes the cost whatever the camera's resolution.
_GRID_POINTS = 320 * 240
# Neighbouring depths lie on one surface if they differ by less than this many times their spacing, plus noise. That
# keeps surfaces that are turned up to 76° from the camera.
_MAX_SLOPE = 4.0
# A point is above the surface if it is higher than this many metres plus two standard deviations.
_MIN_HEIGHT = 0.002
# A normal is fitted to the points within this many steps: the fewer for an exact camera, and the more for a noisy one.
_NORMAL_RADII = (2, 3)
# A camera is noisy if its standard deviation at one metre is above this many metres.
_NOISY = 0.004
# The columns of the sums from which `plane_of` fits a plane.
SUMS = 9


class Surfels(NamedTuple):
    """Arrays of (h, w), with a point for each block of `stride` by `stride` pixels."""

    points: Array  # (h, w, 3), with z = 0 where there is no reading
    heights: Array
    raised: Array  # whether the point is above the surface, and within its outline
    normals: Array  # (h, w, 3) of the raised points, facing the camera
    roughness: Array  # the mean squared distance of a raised point's neighbours from its plane, or 1 if they are few
    colours: Array  # (h, w, 3) BGR
    lens: Array  # the grid's fx, fy, cx and cy
    up: Array  # the surface's normal
    noise: float
    stride: int


def surfels_of(image: DepthImage) -> Surfels:
    """Returns the grid of a depth image."""
    view, (height, width, fx, fy, cx, cy) = image.view, (*image.depth.shape, *image.view.lens[2:])
    stride = max(1, min(round(math.sqrt(height * width / _GRID_POINTS)), height, width))
    lens = np.array([fx, fy, cx - (stride - 1) / 2, cy - (stride - 1) / 2]) / stride
    depth = image.depth if image.blind is None else np.where(image.blind, np.float32(0), image.depth)
    outline = cv2.convexHull(polygons.as_pairs(np.array(image.outline))).reshape(-1, 2).astype(float)
    points, heights, raised = _shrunk(
        np.ascontiguousarray(depth), stride, lens, float(image.noise), view.axes, view.position, outline
    )
    normals, roughness = _normals(points, raised, _NORMAL_RADII[image.noise > _NOISY], lens[0], float(image.noise))
    down, across = raised.shape
    colours = cv2.resize(
        image.picture[: down * stride, : across * stride], (across, down), interpolation=cv2.INTER_AREA
    )
    return Surfels(points, heights, raised, normals, roughness, colours, lens, view.axes[2], float(image.noise), stride)


@subroutine
def max_step(depth: float, focal: float, noise: float) -> float:
    """Returns the most that the depth changes from one point of a surface to the next."""
    return _MAX_SLOPE * depth / focal + 2 * noise * depth * depth


@subroutine
def add_point(sums: Array, x: float, y: float, z: float) -> None:
    """Adds a point to the sums of a plane. Inverse depth is linear in the pixel on a plane, and has an even noise."""
    w = 1 / np.float64(z)
    u, v = x * w, y * w
    sums[0] += 1
    sums[1] += u
    sums[2] += v
    sums[3] += w
    sums[4] += u * u
    sums[5] += u * v
    sums[6] += v * v
    sums[7] += u * w
    sums[8] += v * w


@subroutine
def plane_of(sums: Array) -> tuple[float, float, float, float]:
    """Returns the plane's unit normal towards the camera, and the offset that makes normal·point + offset 0 on it."""
    count = max(sums[0], 1.0)
    u, v, w = sums[1] / count, sums[2] / count, sums[3] / count
    uu, uv, vv = sums[4] / count - u * u + 1e-9, sums[5] / count - u * v, sums[6] / count - v * v + 1e-9
    uw, vw, determinant = sums[7] / count - u * w, sums[8] / count - v * w, uu * vv - uv * uv
    a, b = (uw * vv - vw * uv) / determinant, (vw * uu - uw * uv) / determinant
    c = w - a * u - b * v
    length = math.sqrt(a * a + b * b + c * c) + 1e-12
    return -a / length, -b / length, -c / length, 1 / length


@compiled
def _shrunk(
    depth: Array, stride: int, lens: Array, noise: float, axes: Array, position: Array, outline: Array
) -> tuple[Array, Array, Array]:
    """Returns the grid's points, their heights, and which are raised. A block with a jump keeps its nearer side."""
    down, across = depth.shape[0] // stride, depth.shape[1] // stride
    points, heights = np.zeros((down, across, 3), np.float32), np.zeros((down, across), np.float32)
    raised = np.zeros((down, across), np.bool_)
    for row in range(down):
        for column in range(across):
            nearest, total, count = np.inf, 0.0, 0
            for i in range(row * stride, (row + 1) * stride):
                for j in range(column * stride, (column + 1) * stride):
                    if 0 < depth[i, j] < nearest:
                        nearest = depth[i, j]
            if nearest == np.inf:
                continue
            limit = nearest + max_step(nearest, lens[0], noise)
            for i in range(row * stride, (row + 1) * stride):
                for j in range(column * stride, (column + 1) * stride):
                    if 0 < depth[i, j] <= limit:
                        total, count = total + depth[i, j], count + 1
            z = total / count
            x, y = (column - lens[2]) / lens[0] * z, (row - lens[3]) / lens[1] * z
            points[row, column, 0], points[row, column, 1], points[row, column, 2] = x, y, z
            heights[row, column] = height = position[2] + axes[2, 0] * x + axes[2, 1] * y + axes[2, 2] * z
            # Noise lies along the ray, and only its vertical part changes a height.
            if height > _MIN_HEIGHT + 2 * noise * z * position[2]:
                east = position[0] + axes[0, 0] * x + axes[0, 1] * y + axes[0, 2] * z
                north = position[1] + axes[1, 0] * x + axes[1, 1] * y + axes[1, 2] * z
                raised[row, column] = _is_inside(outline, east, north)
    return points, heights, raised


@subroutine
def _is_inside(outline: Array, x: float, y: float) -> bool:
    for corner in range(len(outline)):
        side_x, side_y = outline[corner, 0] - outline[corner - 1, 0], outline[corner, 1] - outline[corner - 1, 1]
        if side_x * (y - outline[corner, 1]) < side_y * (x - outline[corner, 0]):
            return False
    return True


@compiled
def _normals(points: Array, raised: Array, radius: int, focal: float, noise: float) -> tuple[Array, Array]:
    """Fits a plane to the neighbours of each raised point, without those beyond a jump."""
    down, across = raised.shape
    normals, roughness, sums = np.zeros_like(points), np.ones((down, across), np.float32), np.zeros(SUMS)
    for row in range(down):
        for column in range(across):
            if not raised[row, column]:
                continue
            depth, squares = points[row, column, 2], np.float64(0)
            step = max_step(depth, focal, noise)
            sums[:] = 0
            for i in range(max(row - radius, 0), min(row + radius + 1, down)):
                for j in range(max(column - radius, 0), min(column + radius + 1, across)):
                    if abs(points[i, j, 2] - depth) <= step * (1 + max(abs(i - row), abs(j - column))) / 2:
                        add_point(sums, points[i, j, 0], points[i, j, 1], points[i, j, 2])
                        squares += 1 / np.float64(points[i, j, 2]) ** 2
            x, y, z, offset = plane_of(sums)
            normals[row, column, 0], normals[row, column, 1], normals[row, column, 2] = x, y, z
            if sums[0] > (radius + 1) ** 2:
                residual = squares + (x * sums[7] + y * sums[8] + z * sums[3]) / offset
                roughness[row, column] = max(residual, 0.0) / sums[0] * (offset * depth) ** 2
    return normals, roughness
