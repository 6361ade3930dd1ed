"""Prepares a frame for the capsules: cropped, or redrawn as the work surface looks from straight above."""

import cmath
import math
from dataclasses import replace
from functools import lru_cache, partial
from typing import TypeAlias

import cv2
import numpy as np

from vividnet_ros.capsules.primitive.frame_pyramid import FramePyramid, halved, remapped
from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.perception.camera.lens import Lens, Placement
from vividnet_ros.perception.camera.undistortion import as_pinhole, distorted, distorts
from vividnet_ros.scene.drawing.annotate import annotate, annotate_solids
from vividnet_ros.scene.drawing.framing import own_viewpoint
from vividnet_ros.scene.model import METRES, Observation, Pinhole, frame_view
from vividnet_ros.scene.planar import polygons
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.planar.similarity import Similarity, to_picture

# Left, top, right and bottom, in whole pixels. The last two lie just outside.
Box: TypeAlias = tuple[int, int, int, int]
# The stated limit on a top view's side in pixels. It bounds the memory for drawing the view at full size.
MAX_SIDE = 8192
# The points on each side of the frame that are projected to outline the view, since distortion bends the sides.
_POINTS_PER_SIDE = 8
# A smaller stretch factor is ignored, since a ball then cannot be told from a flat disc.
_MIN_STRETCH = 1.2
# A top view shows this share of a rectangle's longer side around it, since a tall object at the edge appears to lean
# out of the rectangle.
_RECTANGLE_MARGIN = 0.05


def box_in(picture: Array, roi: Box | None) -> Box:
    """Returns the region of interest clipped to the picture, or the whole picture's box if there is no region."""
    height, width = picture.shape[:2]
    left, top, right, bottom = roi or (0, 0, width, height)
    if left >= min(right, width) or top >= min(bottom, height):
        raise VividNetError(f"the region of interest {list(roi or ())} holds nothing of a {width}x{height} frame")
    return left, top, min(right, width), min(bottom, height)


def blind_pixels(picture: Array, mask: Array | None, roi: Box | None) -> Array | None:
    """Marks the robot's body and what is outside the region of interest, or returns None if neither is set."""
    if mask is None and roi is None:
        return None
    left, top, right, bottom = box_in(picture, roi)
    blind = np.ones(picture.shape[:2], bool)
    blind[top:bottom, left:right] = False
    return blind if mask is None else blind | (cv2.resize(mask, blind.shape[::-1]) > 0)


class Crop(FramePyramid):
    """The frame pyramid of an uncalibrated camera: the frame, cropped to a box.

    `to_scene` takes the crop's pixels to the observation's unit, and `view` is the outline of what it shows.
    """

    def __init__(self, picture: Array, mask: Array | None, box: Box) -> None:
        window = np.s_[box[1] : box[3], box[0] : box[2]]
        super().__init__(np.ascontiguousarray(picture[window]), None if mask is None else mask[window])
        self.to_scene, self.view = Similarity(complex(*box[:2])), frame_view(*self.size)


class TopView(FramePyramid):
    """The frame pyramid of a calibrated camera: the work surface as it looks from straight above.

    `to_scene` takes its pixels to metres, and `view` is the outline of what it shows. Its x axis follows the camera's.
    It is never drawn at full size: the colours along edges are looked up in the frame, through the lens.
    """

    def __init__(self, picture: Array, mask: Array | None, box: Box, placement: Placement, resolution: float) -> None:
        super().__init__(picture, mask)
        self.placement = placement
        self.to_scene, self.view, self.size = _layout(placement, box, resolution)
        self._nadir = self.to_scene.inverse.point(placement.pose.origin)
        self.max_stretch = max(abs(self.stretch_at(corner)) for corner in self.view)
        if placement.size:
            # A rectangle may be seen so obliquely that a ball is three times as long as wide. `squash` offsets that.
            middle = self.stretch_at(complex(*self.size) / 2)
            self.squash = 1 + (abs(middle) - 1) * (middle.imag / abs(middle)) ** 2
            self.surface = self.to_scene.inverse.outline(tuple(placement.rectangle()))

    def pixels_at(self, points: Array) -> Array:
        return super().pixels_at(self.placement.pixels(self.to_scene.point(points)))

    def stretch_at(self, place: complex) -> complex:
        """Returns a ball's stretch at this place, as a factor times the direction away from the camera."""
        away = place - self._nadir
        factor = math.hypot(1, abs(away) * self.to_scene.scale / self.placement.height)
        return factor * away / abs(away) if factor > _MIN_STRETCH else 1 + 0j

    def _mask_at(self, across: int, down: int) -> Array:
        pixels = _pixels(self.placement, self.to_scene, self.size, across, down)
        return self.filled(self.view, across, down) & (remapped(self.mask, pixels) > 0)  # type: ignore[arg-type]

    def _shrunk(self, across: int, down: int) -> tuple[Array, Array | None]:
        """Draws the top view at this size. Also returns the mask of pixels that are out of view or masked."""
        pixels, picture = _pixels(self.placement, self.to_scene, self.size, across, down), self.picture
        blind = ~self.filled(self.view, across, down)
        if self.mask is not None:
            blind |= self._mask_at(across, down)
        step = self.size[0] / across * self.to_scene.scale / self.placement.resolution
        # Halve the frame until it is sampled about once a pixel, to avoid aliasing.
        while step >= 2 and min(picture.shape[:2]) > 1:
            picture, pixels, step = halved(picture), (pixels - (0.5 + 0.5j)) * 0.5, step / 2
        return remapped(picture, pixels), blind


@lru_cache(maxsize=8)
def _layout(
    placement: Placement, box: Box, resolution: float
) -> tuple[Similarity, tuple[complex, ...], tuple[int, int]]:
    """Returns a top view's transform from pixels to metres, the outline of what it shows, and its size in pixels."""
    corners = np.array(frame_view(box[2] - box[0], box[3] - box[1])) + complex(*box[:2])
    border = (
        corners[:, None]
        + np.outer(polygons.next_corners(corners) - corners, np.arange(_POINTS_PER_SIDE)) / _POINTS_PER_SIDE
    )
    turned = Similarity(0j, cmath.phase(complex(*placement.axes[:2, 0])), resolution, flipped=placement.pose.z > 0)
    view = turned.inverse.point(placement.surface_points(border.ravel()))
    if placement.size:
        view = _intersection(view, turned.inverse.point(placement.rectangle(_RECTANGLE_MARGIN * max(placement.size))))
    corner = complex(view.real.min() + 0.5, view.imag.min() + 0.5)
    width, height = math.ceil(np.ptp(view.real)), math.ceil(np.ptp(view.imag))
    if max(width, height) > MAX_SIDE:
        raise VividNetError(
            f"at {resolution:.2g} m a pixel, the view is {width}x{height}: over the limit of {MAX_SIDE} a side",
            Status.OVER_LIMIT,
        )
    simple = polygons.simplified(polygons.as_pairs(view - corner), 0.5)
    outline = simple if len(simple) > 2 else view - corner
    return replace(turned, shift=turned.point(corner)), tuple(outline.tolist()), (width, height)


def _intersection(view: Array, rectangle: Array) -> Array:
    """Returns the outline of what the view's convex hull and the rectangle have in common."""
    area, shared = cv2.intersectConvexConvex(cv2.convexHull(polygons.as_pairs(view)), polygons.as_pairs(rectangle))
    if area < 1:
        raise VividNetError("the rectangle that was calibrated lies outside the region of interest")
    return cv2.convexHull(shared).reshape(-1, 2) @ np.array([1, 1j])


@lru_cache(maxsize=8)
def _pixels(placement: Placement, to_scene: Similarity, size: tuple[int, int], across: int, down: int) -> Array:
    """Returns the position in the frame of each pixel of a top view that is scaled to `across` by `down`."""
    x, y = (
        (np.arange(count, dtype=np.float32) + 0.5) * (side / count) - 0.5
        for side, count in zip(size, (across, down), strict=True)
    )
    # Positions are relative to the camera, so that single precision suffices far from the surface's origin.
    near = replace(placement, pose=replace(placement.pose, x=0.0, y=0.0))
    return near.pixels(to_scene.vector(x + 1j * y[:, None]) + (to_scene.shift - placement.pose.origin))


# The same function with a smaller cache, since a map for a full-size top view is large.
_full_size_pixels = lru_cache(maxsize=2)(_pixels.__wrapped__)


def empty_scene(picture: Array, roi: Box | None, placement: Placement | None, resolution: float) -> Observation:
    """Returns an observation with no objects, which has this frame's view and unit."""
    left, top, right, bottom = box = box_in(picture, roi)
    if not placement:
        return Observation(view=tuple(corner + complex(left, top) for corner in frame_view(right - left, bottom - top)))
    view = TopView(picture, None, box, placement, resolution or placement.resolution)
    outline = view.to_scene.outline(view.view)
    return Observation(
        view=outline, unit=METRES, resolution=view.to_scene.scale, camera=placement.pose, frame_id=placement.frame_id
    )


def picture_of(observation: Observation, picture: Array, camera: Placement | Lens | None) -> Array:
    """Returns the picture that goes with an observation, from the frame that it was read from.

    That is the crop or top view that covers its view. For solids it is the whole frame, with its distortion removed.
    """
    if viewpoint := own_viewpoint(observation):
        lens = _distorting_lens(viewpoint.lens, picture, camera)
        return as_pinhole(picture, lens, viewpoint.lens) if lens else picture
    if not observation.view:
        return picture
    to_pixels = to_picture(observation)
    view = to_pixels.point(np.array(observation.view))
    width, height = max(round(np.ptp(view.real)), 1), max(round(np.ptp(view.imag)), 1)
    if not (placement := placement_of(observation, picture, camera)):
        left, top = round(-to_pixels.shift.real), round(-to_pixels.shift.imag)
        return picture[top : top + height, left : left + width]
    top_view = remapped(picture, _full_size_pixels(placement, to_pixels.inverse, (width, height), width, height))
    return cv2.bitwise_and(top_view, top_view, mask=FramePyramid(top_view).filled(view, width, height).view(np.uint8))


def annotated(observation: Observation, picture: Array, placement: Placement | Lens | None) -> Array:
    """Returns the camera's frame with the observation's objects drawn over it."""
    if viewpoint := own_viewpoint(observation):
        lens = _distorting_lens(viewpoint.lens, picture, placement)
        return annotate_solids(picture, observation, partial(distorted, viewpoint.lens, lens) if lens else None)
    placed = placement_of(observation, picture, placement)
    return annotate(picture, observation.objects, placed.pixels if placed else None, observation.near_misses)


def placement_of(observation: Observation, picture: Array, camera: Placement | Lens | None) -> Placement | None:
    """Returns the placement for this picture. A bare lens is at the observation's pose, once depth has given it one."""
    if isinstance(camera, Lens):
        camera = Placement(camera, observation.camera, observation.frame_id) if observation.camera.z else None
    return camera and camera.for_picture(picture)


def _distorting_lens(pinhole: Pinhole, picture: Array, camera: Placement | Lens | None) -> Lens | None:
    """Returns the lens that took the picture, or None if that is the pinhole itself."""
    lens, size = camera.lens if isinstance(camera, Placement) else camera, picture.shape[1::-1]
    if lens and distorts(lens):
        return lens.at_size(*size)
    return None if size == pinhole[:2] else Lens(*pinhole).at_size(*size)
