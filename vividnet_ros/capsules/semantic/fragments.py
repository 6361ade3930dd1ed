"""Pieces of one material that touch. Highlights cut a shiny part into other pieces in each frame.

So a lesson about such pieces also knows their joint outline, and pieces are joined where that outline is known.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import cv2
import networkx as nx
import numpy as np

from vividnet_ros.scene.model import Instance
from vividnet_ros.scene.planar import geometry, polygons
from vividnet_ros.scene.planar.shapes import BLOB, CIRCLE

_MOST_PIECES, _RIM_POINTS = 6, 32
# Pieces touch if the gap between them is under this share of the thicker one's thickness.
_TOUCHING = 0.15
# Colours of one material differ in brightness, and by less than this in direction. Dark ones are mostly noise.
_SAME_TINT, _BLACK = 0.12, 0.1
# The joint outline is traced on a canvas with this many pixels across the thickest piece.
_CANVAS_PIXELS, _SUBPIXEL_BITS = 40, 4


def _thickness(item: Instance) -> float:
    return min(item.width, item.height)


def _tint(item: Instance) -> list[float]:
    colour = [share + _BLACK for share in item.colour]
    return [share / math.hypot(*colour) for share in colour]


def _belong_together(a: Instance, b: Instance) -> bool:
    if abs(a.centre - b.centre) > 0.6 * (abs(complex(a.width, a.height)) + abs(complex(b.width, b.height))):
        return False
    if math.dist(_tint(a), _tint(b)) > _SAME_TINT:
        return False
    small, large = sorted((a, b), key=lambda item: item.size)
    gap = geometry.outer_distance(large, polygons.resample(geometry.outline(small), _RIM_POINTS)).min()
    return bool(gap < _TOUCHING * max(_thickness(a), _thickness(b)))


def groups_in(items: Sequence[Instance]) -> list[list[int]]:
    """By index, the sets that may each be one part. Discs that touch are each a thing of its own."""
    plain = [index for index, item in enumerate(items) if not (item.parts or item.stroke or item.is_mark)]
    pairs = (pair for pair in combinations(plain, 2) if any(items[index].symbol != CIRCLE.symbol for index in pair))
    if not (edges := [(a, b) for a, b in pairs if _belong_together(items[a], items[b])]):
        return []
    return [sorted(group) for group in nx.connected_components(nx.Graph(edges)) if len(group) <= _MOST_PIECES]


def joined(pieces: Sequence[Instance]) -> Instance:
    """The blob that a group makes up, in its largest piece's colour."""
    scale = _CANVAS_PIXELS / max(map(_thickness, pieces))
    outlines, reach = [geometry.outline(piece) * scale for piece in pieces], int(_TOUCHING * _CANVAS_PIXELS) + 1
    corners = np.concatenate(outlines)
    origin = complex(corners.real.min(), corners.imag.min()) - complex(reach, reach)
    canvas = np.zeros((int(np.ptp(corners.imag)) + 2 * reach + 2, int(np.ptp(corners.real)) + 2 * reach + 2), np.uint8)
    for outline in outlines:
        fixed = np.rint(polygons.as_pairs(outline - origin) * 2**_SUBPIXEL_BITS).astype(np.int32)
        cv2.fillPoly(canvas, [fixed], 1, shift=_SUBPIXEL_BITS)
    closed = cv2.morphologyEx(canvas, cv2.MORPH_CLOSE, np.ones((reach | 1, reach | 1), np.uint8))
    ring = max(cv2.findContours(closed, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0], key=cv2.contourArea)
    largest = max(pieces, key=lambda piece: piece.size)
    attributes = {name: value for name, value in largest.attributes.items() if name != "skew"}
    blob = replace(largest, symbol=BLOB.symbol, symbol_id=BLOB.symbol_id, attributes=attributes, visible=1.0, p=1.0)
    blob = BLOB.around(blob, (polygons.simplified(ring, 1.0)[::-1] + origin) / scale)
    return replace(blob, symmetry=BLOB.symmetry(blob))
