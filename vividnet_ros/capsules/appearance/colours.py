"""Histograms of colours that change little with the light: two log ratios of the channels, and a coarse brightness."""

import cv2
import numpy as np

from vividnet_ros.capsules.appearance.look import COLOUR_BINS
from vividnet_ros.scene.planar.polygons import Array

# Added to each channel, so that the noise of dark pixels is not taken for a hue.
_FLOOR = 30
# The bins of a log ratio are narrow up to the first value, which tells tints of grey apart, and end at the second.
_TINT, _SATURATED = 0.15, 0.75
# The centres of the bins of each ratio, and of the log brightness.
_RATIO_BINS, _BRIGHTNESS_BINS = np.linspace(-1, 1, 9), np.linspace(np.log(20 + _FLOOR), np.log(230 + _FLOOR), 4)
# A pixel is spread over the neighbouring bins with these standard deviations, in bins.
_RATIO_SPREAD, _BRIGHTNESS_SPREAD = 0.6, 0.8
# The most pixels of an object that are counted.
_SAMPLES = 1500


def pixel_histograms(colours: Array) -> Array:
    """Returns the (N, COLOUR_BINS) histogram of each of (N, 3) BGR colours."""
    blue, green, red = logs = np.log(colours.T.astype(np.float32) + _FLOOR)
    first, second = (
        _spread(np.arcsinh(ratio / _TINT) / np.arcsinh(_SATURATED / _TINT), _RATIO_BINS, _RATIO_SPREAD)
        for ratio in (0.8 * (red - green), 0.6 * ((red + green) / 2 - blue))
    )
    third = _spread(logs.max(axis=0), _BRIGHTNESS_BINS, _BRIGHTNESS_SPREAD)
    return ((first[:, :, None] * second[:, None])[..., None] * third[:, None, None]).reshape(-1, COLOUR_BINS)


def histogram_of(picture: Array, mask: Array) -> Array:
    """Returns the square roots of the masked pixels' histogram. The dot product of two is Bhattacharyya's measure."""
    inner = cv2.erode(mask.view(np.uint8), None) > 0
    colours = picture[inner if 2 * inner.sum() > mask.sum() else mask]
    return np.sqrt(pixel_histograms(colours[:: len(colours) // _SAMPLES + 1]).mean(axis=0))


def _spread(values: Array, centres: Array, spread: float) -> Array:
    distances = (values.clip(centres[0], centres[-1])[:, None] - centres) / (spread * (centres[1] - centres[0]))
    weights = np.exp(-0.5 * distances**2, dtype=np.float32)
    return weights / weights.sum(axis=1, keepdims=True)
