"""What is printed on a plain ground, whatever the two colours, and that framed as the network takes it."""

import cmath
from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from vividnet_ros.scene.model import Instance
from vividnet_ros.scene.planar import geometry, polygons
from vividnet_ros.scene.planar.polygons import Array

SIDE = 28
# Print differs from its ground by at least this distance in BGR.
_LEAST_CONTRAST = 45.0
# Shares of the print's contrast: shading and noise lie below the first, and all above the second is full ink.
_FAINT, _FULL = 0.2, 0.9
# A piece with less than this share of the ink is a speck. So is all ink that covers less than this share of the face.
_SPECK, _LEAST_COVER = 0.03, 0.008
# A piece that has more than this share of its area on the face's rim is a bevel or a shadow.
_ON_THE_RIM = 0.2
# The framed ink reaches this many pixels from its centroid.
_REACH = 11.5
# An object's face is looked at in no more pixels a side than this, and no fewer. This share of it is its edge.
_LARGEST_FACE, _SMALLEST_FACE, _EDGE = 80, 40, 0.06
MIDDLE = (SIDE - 1) / 2 * (1 + 1j)


class Ink(NamedTuple):
    """`amounts` run from 0 to 1. `centre` is their centroid, and `scale` their pixels for each of a frame's."""

    amounts: Array
    centre: complex
    scale: float
    colour: Array

    def framed(self, angle: float = 0.0) -> Array:
        """(SIDE, SIDE), upright if its width axis lies at this angle."""
        step = cmath.rect(self.scale, angle)
        corner = self.centre - step * MIDDLE
        matrix = np.array([[step.real, -step.imag, corner.real], [step.imag, step.real, corner.imag]])
        return cv2.warpAffine(self.amounts, matrix, (SIDE, SIDE), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)


class Face(NamedTuple):
    """The ink on an object. Its pixel z lies at `corner` + `step` × z."""

    ink: Ink
    corner: complex
    step: complex


def face_of(item: Instance, sample: Callable[[Array], Array], angle: float | None = None) -> Face | None:
    """Along the axes at this angle, or else its own, which print mostly follows. None where it is bare or hollow."""
    if item.stroke:
        return None
    heading, corners = cmath.rect(1, item.angle if angle is None else angle), geometry.outline(item)
    centre, width, height = geometry.box([item], cmath.phase(heading))
    step = heading * max(width, height) / np.clip(max(width, height), _SMALLEST_FACE, _LARGEST_FACE)
    across, down = (round(side / abs(step)) + 1 for side in (width, height))
    corner = centre - step * complex(across - 1, down - 1) / 2
    rim = np.rint(polygons.as_pairs((corners - corner) / step)).astype(np.int32)
    inset = round(max(_EDGE * min(across, down), 1.5 / abs(step)))
    face = cv2.erode(cv2.fillPoly(np.zeros((down, across), np.uint8), [rim], 1), None, iterations=inset, borderValue=0)
    # Twice as many samples as pixels keep a large object's thin strokes.
    fine = 2 if abs(step) > 1.3 else 1
    x, y = ((np.arange(side * fine) + 0.5) / fine - 0.5 for side in (across, down))
    pixels = cv2.resize(sample(corner + step * (x + 1j * y[:, None])), (across, down), interpolation=cv2.INTER_AREA)
    return Face(ink, corner, step) if (ink := ink_on(pixels, face)) else None


def ink_on(pixels: Array, face: Array | None = None) -> Ink | None:
    """Of (height, width, channels) pixels. `face` is 1 on the object, where the picture holds more than that."""
    inside = np.ones(pixels.shape[:2], np.uint8) if face is None else face
    rim = inside > cv2.erode(inside, None, borderValue=0)
    if not rim.any():
        return None
    offsets = pixels.astype(np.float32) - np.median(pixels[rim], axis=0).astype(np.float32)
    contrast = np.sqrt(np.einsum("yxc,yxc->yx", offsets, offsets)) * inside
    strong = contrast[contrast > max(_LEAST_CONTRAST, contrast.max() / 2)]
    if len(strong) < max(_LEAST_COVER * np.count_nonzero(inside) * (face is not None), 4):
        return None
    amounts = ((contrast / np.sort(strong)[len(strong) * 3 // 4] - _FAINT) / (_FULL - _FAINT)).clip(0, 1)
    count, pieces = cv2.connectedComponents((amounts > 0).view(np.uint8))
    masses = np.bincount(pieces.ravel(), amounts.ravel(), count)
    if face is not None:
        masses *= np.bincount(pieces[rim], amounts[rim], count) < _ON_THE_RIM * masses
    amounts = (amounts * (masses > _SPECK * masses.sum())[pieces]).astype(np.float32)
    rows, columns = np.nonzero(amounts > 0.5)
    if len(rows) < 4:
        return None
    moments, colour = cv2.moments(amounts), pixels[amounts > 0.9 * amounts.max()].mean(axis=0)
    centre = complex(moments["m10"], moments["m01"]) / moments["m00"]
    scale = (float(np.abs(columns + 1j * rows - centre).max()) + 0.5) / _REACH
    return Ink(cv2.GaussianBlur(amounts, (0, 0), 0.35 * scale) if scale > 1.2 else amounts, centre, scale, colour)
