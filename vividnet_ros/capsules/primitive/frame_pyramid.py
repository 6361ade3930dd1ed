"""A frame at two resolutions: shrunk to the working picture for the U-Net, and at full size for locating edges."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from vividnet_ros.capsules.primitive.regions import Regions
from vividnet_ros.capsules.primitive.unet.inputs import STRIDE, table_colour
from vividnet_ros.scene.model import Instance
from vividnet_ros.scene.planar import polygons
from vividnet_ros.scene.planar.polygons import Array

# The working picture's area, in pixels. It fixes the network's cost whatever the camera's resolution. Objects that are
# too small at this size are read again in zoom windows.
_WORKING_PIXELS = 320 * 240
# The maximum factor by which a small frame is enlarged. Enlarging adds no detail, and more would only blur its edges.
_MAX_ENLARGEMENT = 3
# The maximum side of the working picture, in pixels. It bounds the cost of a very long, thin frame, whose short side is
# rounded up to `STRIDE`.
_MAX_WORKING_SIDE = 1280
# The fractional bits of the fixed-point corners that `cv2.fillPoly` takes. A sixteenth of a pixel is ample for a mask.
_SUBPIXEL_BITS = 4
# The maximum number of mask outlines reported, keeping the largest, so that a speckled mask cannot swell an
# observation.
_MAX_MASK_OUTLINES = 16


class ReducedFrame(NamedTuple):
    """The working picture, in BGR, with the table's colour.

    `levelled` is the same picture with any conveyor belt shifted to the table's colour. `blind` marks the pixels that
    are masked or outside the camera's view.
    """

    picture: Array
    levelled: Array
    table: Array
    blind: Array | None


class FramePyramid:
    """A BGR frame that can be shrunk for the network, or sampled anywhere at full resolution.

    `mask` has the picture's size, and is non-zero on the robot's own body. `belt` is the outline of a conveyor and
    `surface` the outline of the work surface, where they are known. Subclasses present a crop or a top view.
    """

    # The maximum magnitude of `stretch_at` over the frame.
    max_stretch = 1.0
    # The working picture's height is divided by this, so that objects keep the proportions that the camera saw.
    squash = 1.0
    # Whether a detection that has a `depth` is a footprint. Otherwise it is a top face, which parallax displaces.
    reads_footprints = False

    def __init__(self, picture: Array, mask: Array | None = None) -> None:
        self.picture, self.mask = picture, mask
        self.size: tuple[int, int] = picture.shape[1], picture.shape[0]
        self.belt: Sequence[complex] = ()
        self.surface: Sequence[complex] = ()

    def sample(self, points: Array) -> Array:
        """Returns the interpolated BGR colours at (N, M) points, as (N, M, 3) float32."""
        return np.asarray(self.pixels_at(points), np.float32)

    def pixels_at(self, points: Array) -> Array:
        """Returns the interpolated BGR colours at (N, M) points, as (N, M, 3) bytes."""
        return remapped(self.picture, points)

    def on_top_of(self, item: Instance) -> "FramePyramid":
        """Returns the pyramid in which an instance's outline holds the colours of its top."""
        return self

    def stretch_at(self, place: complex) -> complex:
        """Returns how this frame is stretched at a place, relative to the camera's image.

        The magnitude is the factor, and the phase is the direction. Only a top view is stretched.
        """
        return 1 + 0j

    def reduced(self) -> ReducedFrame:
        """Returns the working picture, whose sides are multiples of the network's stride."""
        width, height = self.size[0], self.size[1] / self.squash
        scale = min(
            (_WORKING_PIXELS / (height * width)) ** 0.5, _MAX_ENLARGEMENT, _MAX_WORKING_SIDE / max(height, width)
        )
        across, down = (max(1, round(side * scale / STRIDE)) * STRIDE for side in (width, height))
        picture, blind = self._shrunk(across, down)
        if not len(self.belt):
            return ReducedFrame(picture, picture, table_colour(picture, None if blind is None else ~blind), blind)
        seen = np.ones((down, across), bool) if blind is None else ~blind
        belt = self.filled(self.belt, across, down)
        table, belt_colour = table_colour(picture, seen & ~belt), table_colour(picture, seen & belt)
        levelled = cv2.add(picture, (*(table - belt_colour).tolist(), 0.0), picture.copy(), belt.view(np.uint8))
        return ReducedFrame(picture, levelled, table, blind)

    def filled(self, outline: Sequence[complex] | Array, across: int, down: int) -> Array:
        """Returns a (down, across) mask of the inside of an outline that is given in frame pixels."""
        corners = (polygons.as_pairs(np.array(outline)) + 0.5) * (across / self.size[0], down / self.size[1]) - 0.5
        fixed = np.rint(corners.clip(-1e6, 1e6) * 2**_SUBPIXEL_BITS).astype(np.int32)
        return cv2.fillPoly(np.zeros((down, across), np.uint8), [fixed], 1, shift=_SUBPIXEL_BITS).view(bool)

    def masked(self, regions: Regions) -> list[tuple[complex, ...]]:
        """Returns the outlines of the robot's mask, in frame pixels, as far as the mask is in view."""
        if self.mask is None:
            return []
        rings = cv2.findContours(
            self._mask_at(*regions.labels.shape[::-1]).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
        )[0]
        corners = (polygons.simplified(ring, 1.0) for ring in sorted(rings, key=cv2.contourArea)[-_MAX_MASK_OUTLINES:])
        return [tuple(regions.to_frame(outline).tolist()) for outline in corners if len(outline) > 2]

    def _mask_at(self, across: int, down: int) -> Array:
        """Returns the robot's mask at this size, as booleans."""
        return cv2.resize(self.mask, (across, down), interpolation=cv2.INTER_LINEAR) > 0

    def _shrunk(self, across: int, down: int) -> tuple[Array, Array | None]:
        """Returns the picture at this size, and the mask of its blind pixels if it has one."""
        picture = self.picture
        # OpenCV halves a picture several times faster than it averages one by any other factor.
        while picture.shape[1] >= 2 * across and picture.shape[0] >= 2 * down:
            picture = halved(picture)
        interpolation = (
            cv2.INTER_AREA
            if picture is self.picture and across * down < self.size[0] * self.size[1]
            else cv2.INTER_LINEAR
        )
        blind = None if self.mask is None else self._mask_at(across, down)
        return cv2.resize(picture, (across, down), interpolation=interpolation), blind


def halved(picture: Array) -> Array:
    """Returns the picture at half its width and height, by averaging pixels."""
    return cv2.resize(picture, (picture.shape[1] // 2, picture.shape[0] // 2), interpolation=cv2.INTER_AREA)


def remapped(picture: Array, points: Array) -> Array:
    """Samples the picture bilinearly at (N, M) points. A point outside it gets the nearest border pixel's colour."""
    places = polygons.as_pairs(points.ravel()).reshape(*points.shape, 2)
    return cv2.remap(picture, places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
