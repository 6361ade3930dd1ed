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


def distorts(lens: Lens) -> bool:
    """Returns whether the lens differs from its pinhole."""
    return any(lens.distortion) or lens.model == "equidistant"


def distorted(pinhole: Pinhole, lens: Lens, pixels: Array) -> Array:
    """Returns where the lens shows what the pinhole shows at these complex pixels."""
    return lens.pixels((pixels.real - pinhole.cx) / pinhole.fx, (pixels.imag - pinhole.cy) / pinhole.fy)


def as_pinhole(image: Array, lens: Lens, pinhole: Pinhole) -> Array:
    """Returns the lens's picture, depth image or mask as the pinhole shows it."""
    return _resampled(image, _places_in_lens(pinhole, lens))


def undistorted(image: Array, lens: Lens) -> Array:
    """Returns a picture, depth image or mask without the lens's distortion."""
    return as_pinhole(image, lens, pinhole_of(lens)) if distorts(lens) else image


def as_recorded(image: Array, lens: Lens) -> Array:
    """Puts the lens's distortion back, as the inverse of `undistorted`."""
    return _resampled(image, _places_in_pinhole(lens)) if distorts(lens) else image


def _resampled(image: Array, places: Array) -> Array:
    """Looks the image up at (h, w, 2) places. Only colours are interpolated."""
    return cv2.remap(image, places, None, cv2.INTER_LINEAR if image.ndim > 2 else cv2.INTER_NEAREST)


def _all_pixels(camera: Lens | Pinhole) -> Array:
    return (np.arange(camera.width) + 1j * np.arange(camera.height)[:, None]).ravel()


@lru_cache(maxsize=4)
def _places_in_lens(pinhole: Pinhole, lens: Lens) -> Array:
    return polygons.as_pairs(distorted(pinhole, lens, _all_pixels(pinhole))).reshape(pinhole.height, pinhole.width, 2)


@lru_cache(maxsize=4)
def _places_in_pinhole(lens: Lens) -> Array:
    rays = lens.rays(_all_pixels(lens))
    places = lens.fx * rays.real + lens.cx + 1j * (lens.fy * rays.imag + lens.cy)
    return polygons.as_pairs(places).reshape(lens.height, lens.width, 2)
