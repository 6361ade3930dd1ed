"""The top view of a depth camera, which covers the table alone and can be read at any height above it."""

import cmath
import math
from copy import copy
from dataclasses import replace
from functools import lru_cache

import numpy as np

from vividnet_ros.capsules.primitive.frame_pyramid import FramePyramid
from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.perception.camera.lens import MAX_RANGE_ON_RECTANGLE, Placement
from vividnet_ros.perception.camera.rig import Rig
from vividnet_ros.perception.camera.top_view import MAX_SIDE, Box, TopView, box_in
from vividnet_ros.perception.depth.point_grid import pixel_rays, position_of
from vividnet_ros.perception.depth.surface import Surface
from vividnet_ros.perception.depth.table_outline import convex_hull, intersection
from vividnet_ros.scene.model import Instance, frame_view
from vividnet_ros.scene.planar import polygons
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.planar.similarity import Similarity

# The view shows this share of the camera's height round the table, so that an overhanging object is whole.
_MARGIN = 0.08
# Eight directions, by which an outline is widened.
_AROUND = np.exp(2j * np.pi * np.arange(8) / 8)
# The points round the frame that are projected to outline the view, since distortion bends its sides.
_BORDER_POINTS = 28
# A point is raised if it is this many metres above the table, plus so many standard deviations of its height.
_MIN_HEIGHT, _HEIGHT_SIGMAS = 0.002, 3.0


class DepthView(TopView):
    """A top view of the table that the depth found. Its places are complex pixels, and its heights are metres.

    `depth` is None while the camera gives none. `level` is the height at which colours are looked up.
    """

    reads_footprints = True

    def __init__(self, picture: Array, mask: Array | None, rig: Rig, surface: Surface, resolution: float) -> None:
        assert rig.lens
        FramePyramid.__init__(self, picture, mask)
        self.depth, self.noise, self.box = rig.depth, surface.noise, box_in(picture, rig.roi)
        size, walls = (rig.placement.size, rig.placement.walls) if rig.placement else (None, False)
        self.placement = Placement(rig.lens, surface.pose, surface.frame_id, size, walls).for_picture(picture)
        self.to_scene, self.view, self.size = _layout(self.placement, self.box, surface.outline, resolution)
        self._nadir = self.to_scene.inverse.point(surface.pose.origin)
        self.max_stretch = max(abs(self.stretch_at(corner)) for corner in self.view)
        self.surface = self.to_scene.inverse.outline(surface.outline)
        self.level: Array | float = 0.0

    @property
    def nadir(self) -> complex:
        """The place beneath the camera."""
        return self._nadir

    def pixels_at(self, points: Array) -> Array:
        return FramePyramid.pixels_at(self, self.frame_pixels(points, self.level))

    def frame_pixels(self, places: Array, heights: Array | float) -> Array:
        """Returns the frame's complex pixels that show points at these places and heights."""
        return self.placement.pixels(self.to_scene.point(places), heights)

    def at_level(self, level: Array | float) -> "DepthView":
        """Returns this view as it shows the things at one height, or at a height for each row of points."""
        view = copy(self)
        view.level = level
        return view

    def on_top_of(self, item: Instance) -> "DepthView":
        return self.at_level(item.attributes.get("depth", 0.0) * self.to_scene.scale)

    def apparent(self, places: Array, heights: Array | float) -> Array:
        """Returns the places on the table that raised points hide."""
        return self.nadir + (places - self.nadir) / np.maximum(1 - heights / self.placement.height, 0.05)

    def height_noise(self, depths: Array | float) -> Array | float:
        """Returns the standard deviation of a point's height at these depths."""
        return self.noise * depths * self.placement.height

    def least_height(self, depths: Array | float) -> Array | float:
        """Returns the least height that can be told from the table at these depths."""
        return _MIN_HEIGHT + _HEIGHT_SIGMAS * self.height_noise(depths)

    def depth_of(self, place: complex) -> float:
        """Returns the depth at which the camera sees a place on the table."""
        point = self.to_scene.point(place)
        offset = np.array([point.real, point.imag, 0]) - position_of(self.placement.pose)
        return max(float(offset @ self.placement.axes[:, 2]), 0.1 * self.placement.height)

    def shown(self, pixels: Array) -> Array:
        """Marks the frame's complex pixels that are in the region of interest, and not on the robot's mask."""
        (left, top, right, bottom), x, y = self.box, np.rint(pixels.real), np.rint(pixels.imag)
        inside = (x >= left) & (x < right) & (y >= top) & (y < bottom)
        if self.mask is not None:
            inside[inside] = self.mask[y[inside].astype(np.intp), x[inside].astype(np.intp)] == 0
        return inside

    def seen_at(self, pixels: Array) -> tuple[Array, Array]:
        """Returns the place and the height of what the depth shows at the frame's complex pixels, or NaN."""
        assert self.depth is not None
        shown = self.shown(pixels)
        at = tuple(np.rint(np.where(shown, part, 0)).astype(np.intp) for part in (pixels.imag, pixels.real))
        depths = np.where(shown & (self.depth[at] > 0), self.depth[at], np.nan)
        matrix, offset = self.from_camera()
        points = (pixel_rays(self.placement.lens)[at] * depths[..., None]) @ matrix.T + offset
        return points[..., 0] + 1j * points[..., 1], points[..., 2]

    def from_camera(self) -> tuple[Array, Array]:
        """Returns the matrix and the offset that take a point of the optical frame to its place and its height."""
        axes, pose = self.placement.axes, self.placement.pose
        places = self.to_scene.inverse.vector(axes[0] + 1j * axes[1])
        matrix = np.array([places.real, places.imag, math.copysign(1, pose.z) * axes[2]])
        return matrix, np.array([self.nadir.real, self.nadir.imag, self.placement.height])


@lru_cache(maxsize=8)
def _layout(
    placement: Placement, box: Box, table: tuple[complex, ...], resolution: float
) -> tuple[Similarity, tuple[complex, ...], tuple[int, int]]:
    """Returns the view's transform from pixels to metres, its outline, and its size in pixels.

    With no `resolution`, its pixels are as large as the frame's are on the middle of the table.
    """
    corners = np.array(frame_view(box[2] - box[0], box[3] - box[1])) + complex(*box[:2])
    border = np.append(corners, polygons.resample(corners, _BORDER_POINTS))
    widened = convex_hull((np.array(table)[:, None] + _MARGIN * placement.height * _AROUND).ravel())
    view = intersection(convex_hull(placement.surface_points(border, MAX_RANGE_ON_RECTANGLE)), widened)
    distance = math.hypot(abs(polygons.centroid(view) - placement.pose.origin), placement.height)
    resolution = resolution or min(placement.resolution, distance / placement.lens.fx)
    turned = Similarity(0j, cmath.phase(complex(*placement.axes[:2, 0])), resolution, flipped=placement.pose.z > 0)
    view = np.array(turned.inverse.outline(tuple(view)))
    corner, size = complex(view.real.min() + 0.5, view.imag.min() + 0.5), np.ptp([view.real, view.imag], axis=1)
    if size.max() > MAX_SIDE:
        raise VividNetError(
            f"at {resolution:.2g} m a pixel, the table is over the limit of {MAX_SIDE} pixels a side", Status.OVER_LIMIT
        )
    width, height = (max(math.ceil(side), 1) for side in size)
    return replace(turned, shift=turned.point(corner)), tuple((view - corner).tolist()), (width, height)
