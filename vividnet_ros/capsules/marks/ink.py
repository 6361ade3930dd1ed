"""Separates print from a plain background of any colour, and centres and scales it as the network's input."""

import cmath
from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from vividnet_ros.scene.model import Instance
from vividnet_ros.scene.planar import geometry, polygons
from vividnet_ros.scene.planar.polygons import Array

# The side of the network's input, in pixels. It is MNIST's, for which the capsule network was published.
SIDE = 28
# The minimum distance in BGR, in grey levels, between print and its background. A lower value takes shading and texture
# for print, and a higher one misses faint print.
_MIN_CONTRAST = 45.0
# Shares of the print's contrast between which ink rises from 0 to 1. Shading and noise lie below the first, and the
# second lets uneven strokes count as full ink.
_NO_INK, _FULL_INK = 0.2, 0.9
# A connected piece with less than this share of the ink is dropped as dirt. A higher value would drop the dot of an i.
_SPECK_SHARE = 0.03
# An object is bare if ink covers less than this share of its face. A higher value would miss small or thin marks.
_MIN_COVER = 0.008
# A piece with more than this share of its ink on the face's border is dropped as a bevel or a shadow. A stroke that
# merely reaches the border has far less there.
_MAX_RIM_SHARE = 0.2
# Ink is scaled to reach this many input pixels from its centroid, so it fits at any rotation with a margin to spare.
_INK_RADIUS = 11.5
# The range of the longer side at which a face is sampled, in pixels. The minimum keeps more detail than the network's
# input has, and the maximum bounds the cost of a large object.
_MIN_FACE_SIDE, _MAX_FACE_SIDE = 40, 80
# This share of a face's shorter side is trimmed all round, to leave out bevels and errors in the fitted outline. More
# would cut into marks that fill the face.
_INSET_SHARE = 0.06
# The centre of the network's input, as a complex pixel.
MIDDLE = (SIDE - 1) / 2 * (1 + 1j)


class Ink(NamedTuple):
    """The print found in a picture, as `amounts` of ink from 0 to 1 for each pixel.

    `centre` is the centroid, `scale` the size of a network input pixel in these pixels, and `colour` the mean colour.
    """

    amounts: Array
    centre: complex
    scale: float
    colour: Array

    def framed(self, angle: float = 0.0) -> Array:
        """Returns the (SIDE, SIDE) input for the network, which is upright if the mark's width axis is at `angle`."""
        step = cmath.rect(self.scale, angle)
        corner = self.centre - step * MIDDLE
        matrix = np.array([[step.real, -step.imag, corner.real], [step.imag, step.real, corner.imag]])
        return cv2.warpAffine(self.amounts, matrix, (SIDE, SIDE), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)


class Face(NamedTuple):
    """The ink on an object, and where it lies: the ink's pixel z is at `corner` + `step` × z in the frame."""

    ink: Ink
    corner: complex
    step: complex


def face_of(item: Instance, sample: Callable[[Array], Array], angle: float | None = None) -> Face | None:
    """Samples an object's face and returns the ink on it, or None if the object is bare or hollow.

    The sampling grid lies at `angle`, or by default along the object's own axes, which print usually follows.
    """
    if item.stroke:
        return None
    heading, corners = cmath.rect(1, item.angle if angle is None else angle), geometry.outline(item)
    centre, width, height = geometry.box([item], cmath.phase(heading))
    step = heading * max(width, height) / np.clip(max(width, height), _MIN_FACE_SIDE, _MAX_FACE_SIDE)
    across, down = (round(side / abs(step)) + 1 for side in (width, height))
    corner = centre - step * complex(across - 1, down - 1) / 2
    rim = np.rint(polygons.as_pairs((corners - corner) / step)).astype(np.int32)
    inset = round(max(_INSET_SHARE * min(across, down), 1.5 / abs(step)))
    face = cv2.erode(cv2.fillPoly(np.zeros((down, across), np.uint8), [rim], 1), None, iterations=inset, borderValue=0)
    # A large object is sampled twice as finely and then averaged, so that its thin strokes are not missed.
    fine = 2 if abs(step) > 1.3 else 1
    x, y = ((np.arange(side * fine) + 0.5) / fine - 0.5 for side in (across, down))
    pixels = cv2.resize(sample(corner + step * (x + 1j * y[:, None])), (across, down), interpolation=cv2.INTER_AREA)
    return Face(ink, corner, step) if (ink := ink_on(pixels, face)) else None


def ink_on(pixels: Array, face: Array | None = None) -> Ink | None:
    """Returns the ink in (height, width, channels) pixels, or None if there is too little.

    `face` is 1 on the object, if the picture shows more than the object. The background is the border's median colour.
    """
    inside = np.ones(pixels.shape[:2], np.uint8) if face is None else face
    rim = inside > cv2.erode(inside, None, borderValue=0)
    if not rim.any():
        return None
    offsets = pixels.astype(np.float32) - np.median(pixels[rim], axis=0).astype(np.float32)
    contrast = np.sqrt(np.einsum("yxc,yxc->yx", offsets, offsets)) * inside
    strong = contrast[contrast > max(_MIN_CONTRAST, contrast.max() / 2)]
    if len(strong) < max(_MIN_COVER * np.count_nonzero(inside) * (face is not None), 4):
        return None
    amounts = ((contrast / np.sort(strong)[len(strong) * 3 // 4] - _NO_INK) / (_FULL_INK - _NO_INK)).clip(0, 1)
    # Drop the connected pieces that are specks or lie along the face's border.
    count, pieces = cv2.connectedComponents((amounts > 0).view(np.uint8))
    masses = np.bincount(pieces.ravel(), amounts.ravel(), count)
    if face is not None:
        masses *= np.bincount(pieces[rim], amounts[rim], count) < _MAX_RIM_SHARE * masses
    amounts = (amounts * (masses > _SPECK_SHARE * masses.sum())[pieces]).astype(np.float32)
    rows, columns = np.nonzero(amounts > 0.5)
    if len(rows) < 4:
        return None
    moments, colour = cv2.moments(amounts), pixels[amounts > 0.9 * amounts.max()].mean(axis=0)
    centre = complex(moments["m10"], moments["m01"]) / moments["m00"]
    scale = (float(np.abs(columns + 1j * rows - centre).max()) + 0.5) / _INK_RADIUS
    # Ink that will be shrunk is blurred first, against aliasing.
    return Ink(cv2.GaussianBlur(amounts, (0, 0), 0.35 * scale) if scale > 1.2 else amounts, centre, scale, colour)
