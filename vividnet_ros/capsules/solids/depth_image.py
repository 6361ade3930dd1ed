"""A depth image with its camera, which gives the points that were seen and the space that was seen to be empty."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.spatial.viewpoint import Viewpoint


@dataclass(frozen=True, eq=False)
class DepthImage:
    """A frame with no distortion, in a frame of reference whose z is the height above the surface.

    `picture` is BGR. `depth` is float32 metres, or 0 for no reading. `noise` is its standard deviation at one metre,
    which grows with the square of the depth. `outline` is the surface's, and `blind` marks the pixels to leave out.
    """

    picture: Array
    depth: Array
    view: Viewpoint
    noise: float
    outline: tuple[complex, ...]
    blind: Array | None = None

    def shows(self, point: Array) -> bool:
        """Returns whether a point lies within the picture."""
        (pixel, depth), (height, width) = self.view.project(point), self.depth.shape
        return bool(depth > 0 and 0 <= pixel.real < width and 0 <= pixel.imag < height)

    def clearance(self, points: Array) -> Array:
        """Returns how far the camera saw beyond each of (…, 3) points, or NaN where it has no reading.

        It is positive in empty space, and negative behind something.
        """
        pixels, depths = self.view.project(points)
        height, width = self.depth.shape
        rows, columns = (np.rint(part).clip(-1, 1 << 20).astype(int) for part in (pixels.imag, pixels.real))
        inside = (rows >= 0) & (rows < height) & (columns >= 0) & (columns < width) & (depths > 0)
        seen = self._nearest[rows * inside, columns * inside]
        return np.where(inside & np.isfinite(seen), seen - depths, np.nan)

    @cached_property
    def _nearest(self) -> Array:
        """The least depth around each pixel, so that an outline that is a pixel off does not count as empty space."""
        return cv2.erode(np.where(self.depth > 0, self.depth, np.float32(np.inf)), np.ones((3, 3), np.uint8))
