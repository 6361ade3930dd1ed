"""Finds the planes in a depth image, and fits one exactly. See `point_grid` for how a plane is written."""

import numpy as np

from vividnet_ros.perception.depth.point_grid import MAD_TO_SIGMA, MIN_NOISE, PointGrid, tolerance
from vividnet_ros.scene.planar.polygons import Array

# Planes are grown from square blocks of this many cells a side. A smaller block's tilt is lost in the noise, and a
# larger one does not fit between objects.
_BLOCK = 5
# A block needs readings in this share of its cells. With fewer they could lie in a line.
_MIN_FILL = 0.6
# A block is on a plane if its root mean square distance is under this share of the tolerance of a single point.
_BLOCK_TOLERANCE = 0.7
# The most blocks that are tried as the start of a plane. Every plane that is large enough then has several.
_MAX_SEEDS = 128
# The most planes that are listed, largest first. A table in clutter may be smaller than a dozen faces of boxes.
_MAX_PLANES = 16
# A plane has at least this many blocks, which is half a percent of the picture.
_MIN_BLOCKS = 4
# Depth whose noise is over this share of itself shows no plane, since any plane would fit it.
_MAX_NOISE = 0.05
# A fit keeps the points within this many standard deviations. More would let thin objects lift it.
_FIT_SIGMAS = 2.5
# A fit needs this many points.
MIN_POINTS = 40


def find_planes(grid: PointGrid) -> list[Array]:
    """Returns the planes that the grid shows, roughly fitted, with the largest first."""
    moments = _block_moments(grid)
    inverse = moments[:, 2, 3]
    if len(moments) < _MIN_BLOCKS or grid.noise > _MAX_NOISE * inverse.mean():
        return []

    def members(planes: Array, blocks: Array) -> Array:
        # A block's mean squared distance is a quadratic form, so it tests the block's tilt as well as its place.
        terms = np.c_[planes, -np.ones(len(planes))]
        squares = (terms[:, :, None] * terms[:, None]).reshape(-1, 16) @ moments[blocks].reshape(-1, 16).T
        allowed = tolerance(inverse[blocks], np.linalg.norm(planes, axis=1)[:, None], grid.noise)
        return squares < (_BLOCK_TOLERANCE * allowed) ** 2

    own = _solved(moments)
    squares = moments[:, 3, 3] - (own * moments[:, :3, 3]).sum(axis=1)
    flat = np.flatnonzero(squares < (_BLOCK_TOLERANCE * tolerance(inverse, inverse, grid.noise)) ** 2)
    seeds = flat[:: len(flat) // _MAX_SEEDS + 1]
    groups = members(own[seeds], flat) | (seeds[:, None] == flat)
    for _ in range(3):
        planes = _solved((groups @ moments[flat].reshape(-1, 16)).reshape(-1, 4, 4))
        groups = members(planes, flat)
    found: list[Array] = []
    while len(found) < _MAX_PLANES and (sizes := np.count_nonzero(groups, axis=1)).max(initial=0) >= _MIN_BLOCKS:
        best = groups[sizes.argmax()]
        found.append(planes[sizes.argmax()])
        # A seed that has lost most of its blocks to this plane was another fit of the same one.
        groups = groups & ~best
        groups = groups & (2 * np.count_nonzero(groups, axis=1) > sizes)[:, None]
    return found


def _block_moments(grid: PointGrid) -> Array:
    """Returns (N, 4, 4) mean products of x, y, 1 and inverse depth, for the blocks that have enough readings."""
    down, across = (side // _BLOCK for side in grid.inverse.shape)
    cells = (np.dstack((grid.rays, grid.inverse)) * grid.valid[..., None])[: down * _BLOCK, : across * _BLOCK]
    blocks = cells.reshape(down, _BLOCK, across, _BLOCK, 4).swapaxes(1, 2).reshape(-1, _BLOCK**2, 4).astype(float)
    sums = blocks.swapaxes(1, 2) @ blocks
    sums = sums[sums[:, 2, 2] >= _MIN_FILL * _BLOCK**2]
    return sums / sums[:, 2:3, 2:3]


def _solved(moments: Array) -> Array:
    """Returns the least-squares plane of each of (N, 4, 4) moments, or zeros where they are empty."""
    return np.linalg.solve(moments[:, :3, :3] + 1e-12 * np.eye(3), moments[:, :3, 3:])[..., 0]


def fit_plane(grid: PointGrid, where: Array) -> tuple[Array, float]:
    """Fits a plane to the marked cells, without their outliers. Also returns their noise, in metres at 1 m."""
    cells = np.flatnonzero(where)
    rays, inverse = grid.rays.reshape(-1, 3).take(cells, axis=0).astype(float), grid.inverse.take(cells)
    weighted = rays.T
    for _ in range(3):
        plane = np.linalg.solve(weighted @ rays + 1e-12 * np.eye(3), weighted @ inverse)
        misses = np.abs(inverse - rays @ plane)
        sample = misses[:: len(misses) // 1000 + 1]
        noise = max(MAD_TO_SIGMA * float(np.partition(sample, len(sample) // 2)[len(sample) // 2]), MIN_NOISE)
        weighted = rays.T * (misses < _FIT_SIGMAS * noise)
    return plane, noise
