"""Finds which solid each pixel shows, how brightly it is lit there, and which of the solids' edges are in sight."""

import math
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import TypeAlias

import cv2
import numpy as np

from vividnet_ros.scene.drawing.clipping import SUBPIXEL_BITS, clearances, clipped_lines, fixed_point, polygon_pixels
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.solid import CYLINDER, SPHERE, Solid, Vector
from vividnet_ros.scene.spatial.rotations import matrix_of
from vividnet_ros.scene.spatial.shapes import mesh_of
from vividnet_ros.scene.spatial.viewpoint import Viewpoint

Window: TypeAlias = tuple[slice, slice]
# Two faces meet in a drawn edge if their normals differ by more than this. A round shape's facets differ by less.
_CREASE = math.radians(35)
# An edge is in sight unless a solid is nearer by this share of its depth. Fitted solids that touch overlap by less.
_DEPTH_TOLERANCE = 0.008
# An edge is tested for occlusion about once in this many pixels.
_PIECE_PX = 3


class DepthBuffer:
    """The solids as one viewpoint sees them. Its arrays have the picture's size.

    `owner` has the number of each pixel's solid, counted from 1, or 0, and `depth` has its depth. `facing` is the
    cosine between its surface's normal and the unit vector `to_light`. `windows` has the pixels round each solid.

    `earlier` is the last frame's buffer, whose work is reused for each solid that has not moved.
    """

    def __init__(
        self,
        viewpoint: Viewpoint,
        solids: Sequence[Solid],
        to_light: Vector = (0.0, 0.0, 0.0),
        earlier: "DepthBuffer | None" = None,
    ) -> None:
        size, self._viewpoint = (viewpoint.lens.height, viewpoint.lens.width), viewpoint
        self.owner, self.facing = np.zeros(size, np.int16), np.zeros(size, np.float32)
        self.depth, self.windows = np.full(size, np.inf, np.float32), list[Window]()
        known = {surface.key: surface for surface in earlier._surfaces} if earlier else {}
        bare = (Solid(s.shape, s.position, s.orientation, s.size, vertices=s.vertices) for s in solids)
        keys = ((viewpoint, solid, to_light) for solid in bare)
        self._surfaces: list[_Surface] = [known.get(key) or _Surface(*key) for key in keys]
        for number, surface in enumerate(self._surfaces, 1):
            window, depth, facing = surface.rasterised
            nearer = depth < self.depth[window]
            for layer, value in ((self.depth, depth), (self.owner, number), (self.facing, facing)):
                np.copyto(layer[window], value, where=nearer)
            self.windows.append(window)

    def visible_edges(self, number: int, bendable: bool = False) -> Array:
        """Returns the `visible_parts` of a solid's outline, and of the creases on its near side."""
        return self.visible_parts(self._surfaces[number - 1].edges, number, bendable)

    def visible_parts(self, lines: Array, number: int, bendable: bool) -> Array:
        """Returns what is in sight of (N, 2, 3) lines, as (M, 2) complex pixels. The solid `number` hides none.

        If `bendable`, all the lines are short, so that a lens's distortion can be applied to their ends.
        """
        ends, depths = self._viewpoint.project(clipped_lines(self._viewpoint, lines))
        steps = ends[:, 1] - ends[:, 0]
        counts = (np.abs(steps) / _PIECE_PX).astype(int) + 1
        line = np.repeat(np.arange(len(ends)), counts)
        shares = (np.arange(len(line)) - (counts.cumsum() - counts)[line] + 0.5) / counts[line]
        middles, (near, far) = ends[line, 0] + shares * steps[line], 1 / np.maximum(depths[line].T, 1e-9)
        rows, columns = (middles.imag + 0.5).astype(int), (middles.real + 0.5).astype(int)
        place = np.ravel_multi_index((rows, columns), self.owner.shape, mode="clip")
        in_front = self.depth.take(place) * (near + shares * (far - near)) > 1 - _DEPTH_TOLERANCE
        shown = in_front | (self.owner.take(place) == number)
        whole = (np.bincount(line[~shown], minlength=len(ends)) == 0) & (not bendable)
        pieces = middles[:, None] + (steps / counts)[line, None] * (-0.5, 0.5)
        return np.concatenate((ends[whole], pieces[shown & ~whole[line]]))


class _Surface:
    """A solid's mesh as one viewpoint sees it.

    Filling its triangles is several times quicker than casting rays at it, and for a hull many times.
    """

    def __init__(self, viewpoint: Viewpoint, solid: Solid, to_light: Vector) -> None:
        self.key = self._viewpoint, self._solid, self._to_light = viewpoint, solid, to_light
        self._vertices, self._triangles = mesh_of(solid)
        a, b, c = self._vertices[self._triangles.T]
        first, second = b - a, c - a
        normals = first[:, [1, 2, 0]] * second[:, [2, 0, 1]] - first[:, [2, 0, 1]] * second[:, [1, 2, 0]]
        self._normals = normals / np.maximum(np.sqrt((normals**2).sum(axis=1, keepdims=True)), 1e-300)
        self._offsets = ((a - viewpoint.position) * self._normals).sum(axis=1)
        self._is_front = self._offsets < 0

    @cached_property
    def edges(self) -> Array:
        """The (N, 2, 3) edges that outline the solid, or are creases on its near side."""
        ends, faces = _edges_of(self._triangles.astype(np.int32).tobytes())
        left, right = self._is_front[faces.T]
        shown = left != right
        if self._solid.shape != SPHERE:
            shown |= left & ((self._normals[faces[:, 0]] * self._normals[faces[:, 1]]).sum(axis=1) < math.cos(_CREASE))
        return self._vertices[ends[shown]]

    @cached_property
    def rasterised(self) -> tuple[Window, Array, Array]:
        """The pixels round the solid, and each one's depth or infinity, and its cosine to the light."""
        to_light = np.array(self._to_light)
        viewpoint, solid, (pixels, depths) = self._viewpoint, self._solid, self._viewpoint.project(self._vertices)
        (rows, columns), numbers = self._face_numbers(pixels)
        normals, offsets = self._normals[self._is_front], self._offsets[self._is_front]
        rays = viewpoint.rays(complex(columns.start, rows.start) + np.array([0, 1, 1j]))
        rays[1:] -= rays[0]
        x, y = np.arange(numbers.shape[1], dtype=np.float32), np.arange(len(numbers), dtype=np.float32)[:, None]

        def by_pixel(values: Array) -> Array:
            return np.append(0, values).astype(np.float32).take(numbers)

        # On a plane, the inverse of the depth is linear in the pixel. It is clipped, since a pixel on the rim of a face
        # that is seen edge-on could otherwise get any depth.
        start, across, down = map(by_pixel, rays @ normals.T / offsets)
        farthest, nearest = max(float(depths.max()), 1e-9), max(float(depths.min()), 1e-9)
        depth = 1 / (start + across * x + down * y).clip(1 / farthest, 1 / nearest)
        facing = by_pixel(normals @ to_light)
        if solid.shape in (CYLINDER, SPHERE):
            # A curved surface's normal points away from the centre or the axis, which hides the facets.
            axis = matrix_of(solid.orientation)[:, 2] * (solid.shape == CYLINDER)
            gradient = (to_light - axis * (axis @ to_light)) * 2 / solid.size[0]
            (start, across, down), at_eye = (rays @ gradient).tolist(), (viewpoint.position - solid.position) @ gradient
            curved = (float(at_eye) + depth * (start + across * x + down * y)).clip(-1, 1)
            facing = np.where(by_pixel(np.abs(normals @ axis)) < 0.5, curved, facing)
        depth[numbers == 0] = np.inf
        return (rows, columns), depth, facing

    def _face_numbers(self, pixels: Array) -> tuple[Window, Array]:
        """Returns the pixels round the solid, and which of the near faces each shows, counted from 1, or 0."""
        viewpoint, front = self._viewpoint, self._triangles[self._is_front]
        outside = (clearances(viewpoint, self._vertices) < 0)[front]
        is_cut = outside.any(axis=(1, 2))
        cut = {
            index: fixed_point(polygon_pixels(viewpoint, self._vertices[front[index]]))
            for index in np.flatnonzero(is_cut & ~outside.all(axis=1).any(axis=1)).tolist()
        }
        whole = fixed_point(pixels)[front[~is_cut]]
        corners = np.concatenate([whole.reshape(-1, 2), *cut.values()]) >> SUBPIXEL_BITS
        ends = (corners.min(axis=0), corners.max(axis=0) + 2) if len(corners) else ((0, 0), (0, 0))
        (left, top), (right, bottom) = np.clip(ends, 0, viewpoint.lens[:2]).tolist()
        numbers, origin = np.zeros((bottom - top, right - left), np.int16), np.array([left, top], np.int32)
        faces = [*zip(np.flatnonzero(~is_cut).tolist(), whole - (origin << SUBPIXEL_BITS), strict=True)]
        faces += [(index, face - (origin << SUBPIXEL_BITS)) for index, face in cut.items() if len(face)]
        for index, face in faces if numbers.size else ():
            cv2.fillConvexPoly(numbers, face, index + 1, cv2.LINE_8, SUBPIXEL_BITS)
        return np.s_[top:bottom, left:right], numbers.astype(np.intp)


@lru_cache(maxsize=256)
def _edges_of(triangles: bytes) -> tuple[Array, Array]:
    """Returns the two vertices and the two triangles of each edge of a closed mesh, from its int32 triangles."""
    starts = np.frombuffer(triangles, np.int32).reshape(-1, 3)
    ends = np.sort(np.stack((starts, np.roll(starts, -1, axis=1)), axis=-1).reshape(-1, 2), axis=1)
    order = np.lexsort(ends.T)
    return ends[order[::2]], order.reshape(-1, 2) // 3
