"""Finds touching pieces of one material, and joins them into one blob.

Highlights cut a shiny part into different pieces in each frame. So a lesson about such pieces also teaches their joint
outline, and perception joins pieces wherever it recognises that outline.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import networkx as nx
import numpy as np

from vividnet_ros.scene.model import Instance
from vividnet_ros.scene.planar import geometry, polygons
from vividnet_ros.scene.planar.shapes import BLOB, CIRCLE

# The maximum number of pieces in a group. A larger group is more likely a heap of objects than one part.
_MAX_PIECES = 6
# The points on a piece's outline at which a gap is measured. Fewer are cheaper, but may miss a short contact.
_RIM_POINTS = 32
# Two pieces touch if their gap is under this share of the thicker piece's thickness. It has to bridge the seam at which
# they were cut apart, but not the space between neighbouring objects.
_TOUCHING = 0.15
# The maximum distance between the unit RGB vectors of one material, whose pieces differ mostly in brightness. A larger
# value would join touching objects of different hues.
_SAME_TINT = 0.12
# Added to each colour channel (0 to 1) before normalising, since the hue of a dark colour is mostly noise.
_COLOUR_OFFSET = 0.1
# The thickest piece's thickness in pixels, on the canvas where the joint outline is traced. The outline is then
# accurate to a few per cent of that thickness, and the canvas stays small.
_CANVAS_PIXELS = 40
# The fractional bits of the coordinates that OpenCV draws, so that corners are not rounded to whole pixels.
_SUBPIXEL_BITS = 4


def _thickness(item: Instance) -> float:
    return min(item.width, item.height)


def _tint(item: Instance) -> list[float]:
    """Returns the instance's colour as a unit vector, which leaves out its brightness."""
    colour = [share + _COLOUR_OFFSET for share in item.colour]
    return [share / math.hypot(*colour) for share in colour]


def _belong_together(a: Instance, b: Instance) -> bool:
    """Returns whether two primitives have the same tint and touch."""
    if abs(a.centre - b.centre) > 0.6 * (abs(complex(a.width, a.height)) + abs(complex(b.width, b.height))):
        return False
    if math.dist(_tint(a), _tint(b)) > _SAME_TINT:
        return False
    small, large = sorted((a, b), key=lambda item: item.size)
    gap = geometry.outer_distance(large, polygons.resample(geometry.outline(small), _RIM_POINTS)).min()
    return bool(gap < _TOUCHING * max(_thickness(a), _thickness(b)))


def groups_in(items: Sequence[Instance]) -> list[list[int]]:
    """Returns the groups of touching primitives that may each be one part, as lists of indices into `items`.

    Two discs are never linked directly, since discs that touch are separate objects.
    """
    plain = [index for index, item in enumerate(items) if not (item.parts or item.stroke or item.is_mark)]
    pairs = (pair for pair in combinations(plain, 2) if any(items[index].symbol != CIRCLE.symbol for index in pair))
    if not (edges := [(a, b) for a, b in pairs if _belong_together(items[a], items[b])]):
        return []
    return [sorted(group) for group in nx.connected_components(nx.Graph(edges)) if len(group) <= _MAX_PIECES]


def joined(pieces: Sequence[Instance]) -> Instance:
    """Returns the blob that the pieces make up together, in the largest piece's colour."""
    import cv2

    scale = _CANVAS_PIXELS / max(map(_thickness, pieces))
    outlines, reach = [geometry.outline(piece) * scale for piece in pieces], int(_TOUCHING * _CANVAS_PIXELS) + 1
    corners = np.concatenate(outlines)
    origin = complex(corners.real.min(), corners.imag.min()) - complex(reach, reach)
    canvas = np.zeros((int(np.ptp(corners.imag)) + 2 * reach + 2, int(np.ptp(corners.real)) + 2 * reach + 2), np.uint8)
    for outline in outlines:
        fixed = np.rint(polygons.as_pairs(outline - origin) * 2**_SUBPIXEL_BITS).astype(np.int32)
        cv2.fillPoly(canvas, [fixed], 1, shift=_SUBPIXEL_BITS)
    # Morphological closing fills the gaps between the pieces.
    closed = cv2.morphologyEx(canvas, cv2.MORPH_CLOSE, np.ones((reach | 1, reach | 1), np.uint8))
    ring = max(cv2.findContours(closed, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0], key=cv2.contourArea)
    largest = max(pieces, key=lambda piece: piece.size)
    attributes = {name: value for name, value in largest.attributes.items() if name != "skew"}
    blob = replace(largest, symbol=BLOB.symbol, symbol_id=BLOB.symbol_id, attributes=attributes, visible=1.0, p=1.0)
    blob = BLOB.around(blob, (polygons.simplified(ring, 1.0)[::-1] + origin) / scale)
    return replace(blob, symmetry=BLOB.symmetry(blob))
