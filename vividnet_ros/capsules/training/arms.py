"""Draws hands, grippers and billiard cues that reach over the table in a training picture."""

import cmath

import cv2
import numpy as np
from numpy.random import Generator

from vividnet_ros.capsules.training import shading, textures
from vividnet_ros.capsules.training.textures import log_uniform
from vividnet_ros.scene.planar.polygons import Array

# The BGR ends of the range that skin colours are drawn from.
_SKIN_DARK, _SKIN_PALE = np.array([35, 55, 95], np.float32), np.array([175, 190, 240], np.float32)
# The BGR colour of a cue.
_WOOD = np.array([130, 185, 215], np.float32)
# How far an arm or a cue extends, in pixels: far enough to leave any training picture.
_FAR = 400
# Fractional bits in OpenCV's drawing coordinates. An eighth of a pixel keeps thin fingers and cues smooth.
_SUBPIXEL_BITS = 3


class _Figure:
    """A drawing of limbs, in a frame whose origin is the wrist and whose x axis points to the finger tips.

    `cover` is the coverage of each pixel, from 0 to 255, and `paint` is its unlit colour.
    """

    def __init__(self, size: int, wrist: complex, heading: complex) -> None:
        self.cover, self.paint = np.zeros((size, size), np.uint8), np.zeros((size, size, 3), np.float32)
        self._wrist, self._heading = wrist, heading

    def limb(self, start: complex, end: complex, radii: tuple[float, float], colour: Array) -> None:
        """Draws a tapered bar with round ends, whose radii at `start` and `end` are `radii`."""
        ring = np.exp(2j * np.pi * np.arange(12) / 12)
        points = self._wrist + self._heading * np.concatenate((start + radii[0] * ring, end + radii[1] * ring))
        fixed = (np.column_stack((points.real, points.imag)) * 2**_SUBPIXEL_BITS).astype(np.int32)
        hull = cv2.convexHull(fixed)
        cv2.fillConvexPoly(self.cover, hull, 255, cv2.LINE_AA, _SUBPIXEL_BITS)
        cv2.fillConvexPoly(self.paint, hull, colour.tolist(), cv2.LINE_8, _SUBPIXEL_BITS)
        cv2.polylines(self.paint, [hull], True, (colour * 0.85).tolist(), 2, cv2.LINE_8, _SUBPIXEL_BITS)


def _hand(rng: Generator, figure: _Figure, width: float) -> None:
    """Draws a sleeve, a forearm and a bare or gloved hand that is about `width` pixels wide."""
    skin = _SKIN_DARK + (_SKIN_PALE - _SKIN_DARK) * rng.random() + rng.normal(0, 8, 3)
    glove = skin if rng.random() < 0.7 else textures.colour(rng) * rng.choice([0.2, 1])
    elbow, spread = -3.2 * width * cmath.rect(1, rng.normal(0, 0.2)), rng.uniform(0.03, 0.3)
    figure.limb(elbow, -_FAR * cmath.rect(1, rng.normal(0, 0.3)), (0.6 * width, 1.5 * width), textures.colour(rng))
    figure.limb(0, elbow, (0.33 * width, 0.55 * width), skin)
    if rng.random() < 0.5:
        figure.limb(elbow * rng.uniform(0.1, 0.6), elbow, (0.45 * width, 0.65 * width), textures.colour(rng))
    for finger in (-1.5, -0.5, 0.5, 1.5):
        knuckle, length = width * complex(0.9, 0.25 * finger), rng.choice([0.3, rng.uniform(0.6, 1)])
        tip = knuckle + cmath.rect(width * length, spread * finger + rng.normal(0, 0.08))
        figure.limb(knuckle, tip, (0.13 * width, 0.1 * width), skin if rng.random() < 0.3 else glove)
    thumb = cmath.rect(width * rng.uniform(0.9, 1.3), rng.choice([-1, 1]) * rng.uniform(0.5, 1.1))
    figure.limb(0.2 * width, thumb, (0.2 * width, 0.11 * width), glove)
    figure.limb(0.15 * width, 0.6 * width, (0.36 * width, 0.48 * width), glove)


def _gripper(rng: Generator, figure: _Figure, width: float) -> None:
    """Draws a robot's arm with a two-fingered gripper."""
    body, jaws, opening = textures.colour(rng), textures.colour(rng) * 0.5, width * rng.uniform(0.15, 0.6)
    figure.limb(-width, -_FAR, (0.5 * width, 0.9 * width), body)
    figure.limb(0, -width, (0.35 * width, 0.4 * width), textures.colour(rng))
    figure.limb(-1j * opening, 1j * opening, (0.25 * width, 0.25 * width), jaws)
    for side in (-1j * opening, 1j * opening):
        figure.limb(side, side + width, (0.14 * width, 0.08 * width), jaws)


def _cue(rng: Generator, figure: _Figure, width: float) -> None:
    """Draws a billiard cue that passes through the place of the hand."""
    way, radius = cmath.rect(1, rng.normal(0, 0.35)), max(width * rng.uniform(0.04, 0.1), 0.4)
    grip = width * complex(1, rng.uniform(-0.4, 0.4))
    tip, colour = grip + way * width * rng.uniform(0.8, 5), _WOOD * rng.choice([0.15, rng.uniform(0.6, 1.15)])
    figure.limb(tip, grip - way * _FAR, (radius, 2.5 * radius), colour)
    figure.limb(tip, tip - way * 3 * radius, (radius, radius), np.array([230, 230, 230], np.float32))


def draw_arm(rng: Generator, picture: Array, light: shading.Lighting, object_size: float, outwards: complex) -> Array:
    """Draws a random hand, gripper or cue into the picture, and returns the mask of the pixels that it covers.

    `outwards` is the unit direction that it comes from, and `object_size` the size of a typical object in pixels.
    """
    size, width = len(picture), float(np.clip(object_size * log_uniform(rng, 0.9, 2.6), 6, 55))
    wrist = complex(size, size) / 2 + outwards * size * complex(rng.uniform(0, 0.48), rng.uniform(-0.35, 0.35))
    figure, kind = _Figure(size, wrist, -outwards * cmath.rect(1, rng.normal(0, 0.4))), rng.random()
    if kind > 0.25:
        (_hand if kind < 0.88 else _gripper)(rng, figure, width)
    if kind < 0.55:
        _cue(rng, figure, width)
    alpha = figure.cover / np.float32(255)
    covered = alpha > 0.4
    depth = cv2.distanceTransform(covered.view(np.uint8), cv2.DIST_L2, 3)
    normals = shading.normals(
        np.minimum(depth, size), max(0.3 * width, 1), textures.noise(rng, alpha.shape, width / 3)[..., 0]
    )
    face = shading.lit(rng, light, figure.paint, normals, picture[::8, ::8].mean(axis=(0, 1)), rng.uniform(0, 0.3))
    picture *= shading.shadow(light, alpha, min(width * rng.uniform(0.3, 1.5), 25), rests_on_edge=False)[..., None]
    picture += (face - picture) * alpha[..., None]
    return covered
