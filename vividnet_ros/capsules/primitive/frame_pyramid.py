"""A frame as the primitive capsules read it: small for the network, and at full size along the outlines."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from vividnet_ros.capsules.primitive.regions import Regions
from vividnet_ros.capsules.primitive.unet import STRIDE, table_colour
from vividnet_ros.scene.planar import polygons
from vividnet_ros.scene.planar.polygons import Array

_WORKING_PIXELS = 320 * 240
_MOST_ENLARGEMENT = 3
_LONGEST_WORKING_SIDE = 1280
_SUBPIXEL_BITS = 4
_MOST_MASKS = 16


class ReducedFrame(NamedTuple):
    """`levelled` is the picture with any belt in the table's own colour. `blind` marks what shows no table."""

    picture: Array
    levelled: Array
    table: Array
    blind: Array | None


class FramePyramid:
    """`mask` has the picture's size, and is not 0 on the robot's own body.

    `belt` is the outline of a conveyor, and `surface` that of the work surface, where they are known.
    """

    # The largest size of `stretch_at` anywhere.
    most_stretch = 1.0
    # The network's picture is made this many times less tall, so that things have the shape that the camera gave them.
    squash = 1.0

    def __init__(self, picture: Array, mask: Array | None = None) -> None:
        self.picture, self.mask = picture, mask
        self.size: tuple[int, int] = picture.shape[1], picture.shape[0]
        self.belt: Sequence[complex] = ()
        self.surface: Sequence[complex] = ()

    def sample(self, points: Array) -> Array:
        """Colours at (N, M) points, as (N, M, 3) float32."""
        return np.asarray(self.pixels_at(points), np.float32)

    def pixels_at(self, points: Array) -> Array:
        """Likewise, as bytes."""
        return remapped(self.picture, points)

    def stretch_at(self, place: complex) -> complex:
        """The factor, and the direction, in which the sheet is stretched there compared with what the camera sees."""
        return 1 + 0j

    def reduced(self) -> ReducedFrame:
        width, height = self.size[0], self.size[1] / self.squash
        scale = min(
            (_WORKING_PIXELS / (height * width)) ** 0.5, _MOST_ENLARGEMENT, _LONGEST_WORKING_SIDE / max(height, width)
        )
        across, down = (max(1, round(side * scale / STRIDE)) * STRIDE for side in (width, height))
        picture, blind = self._shrunk(across, down)
        seen = np.ones((down, across), bool) if blind is None else ~blind
        if not len(self.belt):
            return ReducedFrame(picture, picture, table_colour(picture, seen), blind)
        belt = self.filled(self.belt, across, down)
        table, own = table_colour(picture, seen & ~belt), table_colour(picture, seen & belt)
        levelled = cv2.add(picture, (*(table - own).tolist(), 0.0), picture.copy(), belt.view(np.uint8))
        return ReducedFrame(picture, levelled, table, blind)

    def filled(self, outline: Sequence[complex] | Array, across: int, down: int) -> Array:
        """Which pixels of the sheet, at this other size, lie inside the outline."""
        corners = (polygons.as_pairs(np.array(outline)) + 0.5) * (across / self.size[0], down / self.size[1]) - 0.5
        fixed = np.rint(corners.clip(-1e6, 1e6) * 2**_SUBPIXEL_BITS).astype(np.int32)
        return cv2.fillPoly(np.zeros((down, across), np.uint8), [fixed], 1, shift=_SUBPIXEL_BITS).view(bool)

    def masked(self, regions: Regions) -> list[tuple[complex, ...]]:
        """The outlines of the mask, as far as it is in view."""
        if self.mask is None:
            return []
        rings = cv2.findContours(
            self._mask_at(*regions.labels.shape[::-1]).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
        )[0]
        corners = (polygons.simplified(ring, 1.0) for ring in sorted(rings, key=cv2.contourArea)[-_MOST_MASKS:])
        return [tuple(regions.to_frame(own).tolist()) for own in corners if len(own) > 2]

    def _mask_at(self, across: int, down: int) -> Array:
        return cv2.resize(self.mask, (across, down), interpolation=cv2.INTER_LINEAR) > 0

    def _shrunk(self, across: int, down: int) -> tuple[Array, Array | None]:
        picture = self.picture
        # OpenCV halves a picture several times faster than it averages one by any other factor.
        while picture.shape[1] >= 2 * across and picture.shape[0] >= 2 * down:
            picture = halved(picture)
        way = (
            cv2.INTER_AREA
            if picture is self.picture and across * down < self.size[0] * self.size[1]
            else cv2.INTER_LINEAR
        )
        blind = None if self.mask is None else self._mask_at(across, down)
        return cv2.resize(picture, (across, down), interpolation=way), blind


def halved(picture: Array) -> Array:
    return cv2.resize(picture, (picture.shape[1] // 2, picture.shape[0] // 2), interpolation=cv2.INTER_AREA)


def remapped(picture: Array, points: Array) -> Array:
    """The picture at (N, M) points. Beyond its border, that goes on."""
    places = polygons.as_pairs(points.ravel()).reshape(*points.shape, 2)
    return cv2.remap(picture, places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
