"""Carries the grid's patches to the picture's own pixels, by depth where there is a reading and else by colour."""

import numpy as np

from vividnet_ros.capsules.solids.depth_image import DepthImage
from vividnet_ros.compiling import compiled
from vividnet_ros.perception.segmenting.geometry.patches import COLOUR_LEVELS, Patches, tolerance_at
from vividnet_ros.perception.segmenting.geometry.surfels import Surfels
from vividnet_ros.scene.planar.polygons import Array

# A pixel belongs to a patch nearby if it is within this many tolerances of that patch's plane.
_SLACK = 3.5
# A pixel with no reading is given a patch only if its plane puts it within this share of the patch's depth nearby. A
# plane that is seen edge-on would put it anywhere.
_MAX_EXTRAPOLATION = 0.02


def patch_pixels(image: DepthImage, grid: Surfels, patches: Patches, kept: Array) -> tuple[Array, Array]:
    """Returns each pixel's patch, or 0, and its depth on that patch's plane, which is free of most of the noise.

    `kept` marks the patches of objects.
    """
    surface = np.append(image.view.axes[2], image.view.position[2])
    planes = np.where(kept[:, None], patches.planes, surface)
    return _assign(
        np.ascontiguousarray(image.depth), np.ascontiguousarray(image.picture), patches.labels * kept[patches.labels],
        planes, grid.points, grid.colours, np.array(image.view.lens[2:], float), grid.stride, grid.noise,
    )  # fmt: skip


@compiled
def _assign(
    depth: Array, picture: Array, labels: Array, planes: Array, points: Array, colours: Array, lens: Array, stride: int,
    noise: float,
) -> tuple[Array, Array]:  # fmt: skip
    down, across = labels.shape
    found, smooth = np.zeros(depth.shape, np.int32), np.zeros(depth.shape, np.float32)
    for row in range(down):
        top, bottom = max(row - 1, 0), min(row + 2, down)
        for column in range(across):
            left, right, least, most = max(column - 1, 0), min(column + 2, across), len(planes), 0
            for i in range(top, bottom):
                for j in range(left, right):
                    least, most = min(least, labels[i, j]), max(most, labels[i, j])
            if not most:
                continue
            for v in range(row * stride, (row + 1) * stride):
                for u in range(column * stride, (column + 1) * stride):
                    x, y, z = (u - lens[2]) / lens[0], (v - lens[3]) / lens[1], depth[v, u]
                    best, nearby, lowest = most, points[row, column, 2], np.inf
                    if least < most:
                        best = 0
                        for i in range(top, bottom):
                            for j in range(left, right):
                                patch, cost = labels[i, j], 0.0
                                if z:
                                    along = planes[patch, 0] * x + planes[patch, 1] * y + planes[patch, 2]
                                    cost = abs(along * z + planes[patch, 3]) / tolerance_at(z, noise)
                                    if cost > _SLACK:
                                        continue
                                for channel in range(3):
                                    cost += abs(1.0 * picture[v, u, channel] - colours[i, j, channel]) / COLOUR_LEVELS
                                if cost < lowest and points[i, j, 2]:
                                    best, nearby, lowest = patch, points[i, j, 2], cost
                    if best:
                        on_plane = -planes[best, 3] / (planes[best, 0] * x + planes[best, 1] * y + planes[best, 2])
                        z = z or nearby
                        found[v, u], smooth[v, u] = best, on_plane if abs(on_plane - z) < _MAX_EXTRAPOLATION * z else z
    return found, smooth
