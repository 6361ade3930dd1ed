"""Converts the frames of a high-dynamic-range video to sRGB, so that a thing has the colour that it has in a photo."""

from functools import cache

import cv2
import numpy as np

from vividnet_ros.scene.planar.polygons import Array

# The numbers by which a video names the two transfer functions of BT.2100.
PQ, HLG = 16, 18
# The signal that each gives to a sheet of white paper, by BT.2408.
_REFERENCE_WHITE = {PQ: 0.58, HLG: 0.75}
# HLG codes the scene's light, whose luminance a screen raises to this power. It is BT.2100's, for a usual screen.
_HLG_GAMMA = 1.2
# The shares of blue, green and red in luminance, by BT.2100.
_LUMINANCE = np.array([[0.0593, 0.678, 0.2627]])
# From linear BGR with BT.2020's primaries to sRGB's, by BT.2087.
_TO_SRGB_PRIMARIES = np.array([[1.1187, -0.1006, -0.0182], [-0.0083, 1.1329, -0.1246], [-0.0728, -0.5876, 1.6605]])
# Light above this share of white is compressed, so that a bright table keeps some contrast. Less is left as it is.
_KNEE = 0.8
# The highest of 16-bit levels.
_TOP = 2**16 - 1


def to_srgb(pixels: Array, transfer: int) -> Array:
    """Returns 8-bit BGR, given 16-bit BGR with BT.2020's primaries and the transfer function `PQ` or `HLG`."""
    light = _light_table(transfer)[pixels]
    if transfer == HLG:
        light *= cv2.transform(light, _LUMINANCE)[..., None] ** (_HLG_GAMMA - 1)
    light = np.maximum(cv2.transform(light, _TO_SRGB_PRIMARIES), 0)
    # All three channels are scaled alike, which keeps the hue.
    peak = np.maximum(np.maximum(light[..., :1], light[..., 1:2]), np.maximum(light[..., 2:], _KNEE))
    light *= _TOP * (1 - (1 - _KNEE) ** 2 / (peak + 1 - 2 * _KNEE)) / peak
    return _srgb_table()[light.astype(np.uint16)]


def _light(signal: Array, transfer: int) -> Array:
    """Returns the light that each signal in [0, 1] stands for, on any scale. The numbers are those of BT.2100."""
    if transfer == HLG:
        return np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12)
    root = signal ** (1 / 78.84375)
    return (np.maximum(root - 0.8359375, 0) / (18.8515625 - 18.6875 * root)) ** (1 / 0.1593017578125)


@cache
def _light_table(transfer: int) -> Array:
    """Returns the light of each 16-bit level, as a share of white."""
    white = _light(np.array(_REFERENCE_WHITE[transfer]), transfer)
    return (_light(np.linspace(0, 1, _TOP + 1), transfer) / white).astype(np.float32)


@cache
def _srgb_table() -> Array:
    """Returns sRGB's level for each 16-bit share of white."""
    light = np.linspace(0, 1, _TOP + 1)
    return np.rint(255 * np.where(light < 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)).astype(
        np.uint8
    )
