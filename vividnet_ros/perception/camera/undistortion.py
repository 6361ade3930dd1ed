"""Resamples a picture between a camera's own pixels and those of a pinhole camera with the same intrinsics."""

from functools import lru_cache

import cv2
import numpy as np

from vividnet_ros.perception.camera.lens import Lens
from vividnet_ros.scene.model import Pinhole
from vividnet_ros.scene.planar import polygons
from vividnet_ros.scene.planar.polygons import Array


def pinhole_of(lens: Lens) -> Pinhole:
    """Returns the lens without its distortion."""
    return Pinhole(lens.width, lens.height, *map(float, (lens.fx, lens.fy, lens.cx, lens.cy)))


def undistorted(image: Array, lens: Lens) -> Array:
    """Returns a picture, depth image or mask without the lens's distortion. Only colours are interpolated."""
    return _resampled(image, lens, False)


def as_recorded(image: Array, lens: Lens) -> Array:
    """Puts the lens's distortion back, as the inverse of `undistorted`."""
    return _resampled(image, lens, True)


def _resampled(image: Array, lens: Lens, distorting: bool) -> Array:
    if not (any(lens.distortion) or lens.model == "equidistant"):
        return image
    return cv2.remap(image, _places(lens, distorting), None, cv2.INTER_LINEAR if image.ndim > 2 else cv2.INTER_NEAREST)


@lru_cache(maxsize=8)
def _places(lens: Lens, distorting: bool) -> Array:
    """Returns the (h, w, 2) place in the source of each pixel."""
    pixels = (np.arange(lens.width) + 1j * np.arange(lens.height)[:, None]).ravel()
    if distorting:
        rays = lens.rays(pixels)
        places = lens.fx * rays.real + lens.cx + 1j * (lens.fy * rays.imag + lens.cy)
    else:
        places = lens.pixels((pixels.real - lens.cx) / lens.fx, (pixels.imag - lens.cy) / lens.fy)
    return polygons.as_pairs(places).reshape(lens.height, lens.width, 2)
