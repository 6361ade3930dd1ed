"""A frame laid out for the capsules: cropped as it is, or redrawn as the work surface looks from straight above."""

import cmath
import math
from dataclasses import replace
from functools import lru_cache
from typing import TypeAlias

import cv2
import numpy as np

from vividnet_ros.capsules.primitive.frame_pyramid import FramePyramid, halved, remapped
from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.perception.camera.lens import Placement
from vividnet_ros.scene.drawing.annotate import annotate
from vividnet_ros.scene.model import Observation, frame_view
from vividnet_ros.scene.planar import polygons
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.planar.similarity import Similarity, to_picture

# Left, top, right and bottom, in whole pixels. The last two lie just outside.
Box: TypeAlias = tuple[int, int, int, int]
LONGEST_SIDE = 8192
_POINTS_A_SIDE = 8
# Under this stretch, a ball cannot be told from a flat disc.
_LEAST_STRETCH = 1.2
# A plan shows this share of a rectangle's longer side around it, since what stands at its edge leans out of it.
_RECTANGLE_MARGIN = 0.05


def box_in(picture: Array, roi: Box | None) -> Box:
    """The part of the region of interest that lies in the picture, or all of that."""
    height, width = picture.shape[:2]
    left, top, right, bottom = roi or (0, 0, width, height)
    if left >= min(right, width) or top >= min(bottom, height):
        raise VividNetError(f"the region of interest {list(roi or ())} holds nothing of a {width}x{height} frame")
    return left, top, min(right, width), min(bottom, height)


class Crop(FramePyramid):
    """`outwards` takes its pixels to the observation's unit, and `view` is the outline of what it shows."""

    def __init__(self, picture: Array, mask: Array | None, box: Box) -> None:
        window = np.s_[box[1] : box[3], box[0] : box[2]]
        super().__init__(np.ascontiguousarray(picture[window]), None if mask is None else mask[window])
        self.outwards, self.view = Similarity(complex(*box[:2])), frame_view(*self.size)


class TopView(FramePyramid):
    """Likewise. It is turned as the camera is, and is never drawn at full size: only its edges are looked up."""

    def __init__(self, picture: Array, mask: Array | None, box: Box, placement: Placement, resolution: float) -> None:
        super().__init__(picture, mask)
        self.placement = placement
        self.outwards, self.view, self.size = _layout(placement, box, resolution)
        self._nadir = self.outwards.inverse.point(placement.pose.origin)
        self.most_stretch = max(abs(self.stretch_at(corner)) for corner in self.view)
        if placement.size:
            # A rectangle may be seen so flatly that a ball is three times as long as wide.
            middle = self.stretch_at(complex(*self.size) / 2)
            self.squash = 1 + (abs(middle) - 1) * (middle.imag / abs(middle)) ** 2
            self.surface = self.outwards.inverse.outline(tuple(placement.rectangle()))

    def pixels_at(self, points: Array) -> Array:
        return super().pixels_at(self.placement.pixels(self.outwards.point(points)))

    def stretch_at(self, place: complex) -> complex:
        away = place - self._nadir
        factor = math.hypot(1, abs(away) * self.outwards.scale / self.placement.height)
        return factor * away / abs(away) if factor > _LEAST_STRETCH else 1 + 0j

    def _mask_at(self, across: int, down: int) -> Array:
        pixels = _pixels(self.placement, self.outwards, self.size, across, down)
        return self.filled(self.view, across, down) & (remapped(self.mask, pixels) > 0)  # type: ignore[arg-type]

    def _shrunk(self, across: int, down: int) -> tuple[Array, Array | None]:
        pixels, picture = _pixels(self.placement, self.outwards, self.size, across, down), self.picture
        blind = ~self.filled(self.view, across, down)
        if self.mask is not None:
            blind |= self._mask_at(across, down)
        step = self.size[0] / across * self.outwards.scale / self.placement.resolution
        while step >= 2 and min(picture.shape[:2]) > 1:
            picture, pixels, step = halved(picture), (pixels - (0.5 + 0.5j)) * 0.5, step / 2
        return remapped(picture, pixels), blind


@lru_cache(maxsize=8)
def _layout(
    placement: Placement, box: Box, resolution: float
) -> tuple[Similarity, tuple[complex, ...], tuple[int, int]]:
    corners = np.array(frame_view(box[2] - box[0], box[3] - box[1])) + complex(*box[:2])
    border = (
        corners[:, None] + np.outer(polygons.following(corners) - corners, np.arange(_POINTS_A_SIDE)) / _POINTS_A_SIDE
    )
    turned = Similarity(0j, cmath.phase(complex(*placement.axes[:2, 0])), resolution, flipped=placement.pose.z > 0)
    view = turned.inverse.point(placement.places(border.ravel()))
    if placement.size:
        view = _within(view, turned.inverse.point(placement.rectangle(_RECTANGLE_MARGIN * max(placement.size))))
    corner = complex(view.real.min() + 0.5, view.imag.min() + 0.5)
    width, height = math.ceil(np.ptp(view.real)), math.ceil(np.ptp(view.imag))
    if max(width, height) > LONGEST_SIDE:
        raise VividNetError(
            f"at {resolution:.2g} m a pixel, the view is {width}x{height}: over the limit of {LONGEST_SIDE} a side",
            Status.OVER_LIMIT,
        )
    simple = polygons.simplified(polygons.as_pairs(view - corner), 0.5)
    outline = simple if len(simple) > 2 else view - corner
    return replace(turned, shift=turned.point(corner)), tuple(outline.tolist()), (width, height)


def _within(view: Array, rectangle: Array) -> Array:
    area, shared = cv2.intersectConvexConvex(cv2.convexHull(polygons.as_pairs(view)), polygons.as_pairs(rectangle))
    if area < 1:
        raise VividNetError("the rectangle that was calibrated lies outside the region of interest")
    return cv2.convexHull(shared).reshape(-1, 2) @ np.array([1, 1j])


@lru_cache(maxsize=8)
def _pixels(placement: Placement, outwards: Similarity, size: tuple[int, int], across: int, down: int) -> Array:
    """For each pixel of the plan at this size, its place in the frame."""
    x, y = (
        (np.arange(count, dtype=np.float32) + 0.5) * (side / count) - 0.5
        for side, count in zip(size, (across, down), strict=True)
    )
    # Counted from the camera, so that single precision will do far from the frame's origin.
    near = replace(placement, pose=replace(placement.pose, x=0.0, y=0.0))
    return near.pixels(outwards.vector(x + 1j * y[:, None]) + (outwards.shift - placement.pose.origin))


# A full-size plan is large, so fewer of those are kept.
_plan_pixels = lru_cache(maxsize=2)(_pixels.__wrapped__)


def picture_of(observation: Observation, picture: Array, placement: Placement | None) -> Array:
    """The picture that covers the observation's view, from the frame that it was read from."""
    inwards = to_picture(observation)
    view = inwards.point(np.array(observation.view))
    width, height = max(round(np.ptp(view.real)), 1), max(round(np.ptp(view.imag)), 1)
    if not placement:
        left, top = round(-inwards.shift.real), round(-inwards.shift.imag)
        return picture[top : top + height, left : left + width]
    placement = placement.for_picture(picture)
    plan = remapped(picture, _plan_pixels(placement, inwards.inverse, (width, height), width, height))
    return cv2.bitwise_and(plan, plan, mask=FramePyramid(plan).filled(view, width, height).view(np.uint8))


def annotated(observation: Observation, picture: Array, placement: Placement | None) -> Array:
    """The frame itself, with what was read from it drawn over it."""
    if not placement:
        return annotate(picture, observation.objects)
    return annotate(picture, observation.objects, placement.for_picture(picture).pixels)
