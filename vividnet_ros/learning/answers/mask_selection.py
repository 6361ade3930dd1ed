"""Finds the objects that a person means by a box on a depth camera's own picture, from the pixels that show them."""

from collections.abc import Sequence
from typing import NamedTuple

import networkx as nx
import numpy as np

from vividnet_ros.learning.questions.part_grouping import TOUCHING_GAP, seen_leaves, solid_gap
from vividnet_ros.scene.model import Instance, PictureMasks
from vividnet_ros.scene.planar.box_selection import SLACK, check_box, inside
from vividnet_ros.scene.planar.polygons import Array

# A solid is in a box if this share of its pixels is. It allows for a box that is drawn too tight, and leaves out a
# neighbour that only reaches into it.
_MIN_SHARE_INSIDE = 0.8
# More solids are taken only if they fill the box this many times as well. A smaller gain is a box drawn loosely, with
# something behind it in a corner.
_MIN_GAIN = 1.15


class _Shown(NamedTuple):
    """An instance, and the complex pixels that show it."""

    item: Instance
    pixels: Array


def selected(items: Sequence[Instance], box: Sequence[float], masks: PictureMasks) -> tuple[Instance, ...]:
    """Returns the items that the box (x0, y0, x1, y1) means, in the picture's pixels.

    Among solids that is the one that fills it, or several if they fill it far better. Flat objects are chosen as they
    are without depth: all that are centred in it, except those that reach far beyond it.
    """
    check_box(box)
    shown = [_shown(item, masks) for item in items]
    if any(item.solid for item in items):
        return _filling([found for found in shown if found.item.solid and inside(found.pixels, box).any()], box, masks)
    centred = [found for found in shown if _is_centred(found.pixels, box)]
    enclosed = [found for found in centred if inside(found.pixels, box, SLACK).all()]
    return tuple(found.item for found in enclosed or centred)


def _filling(shown: Sequence[_Shown], box: Sequence[float], masks: PictureMasks) -> tuple[Instance, ...]:
    """Returns the solid, or the solids, whose bounding box in the picture is most like the box."""
    if not shown:
        return ()
    parts = [_shown(part, masks) for found in shown for top in found.item.parts for part in top.walk()]
    best = [max((*shown, *parts), key=lambda found: _fill([found], box))]
    groups = _touching_groups([found for found in shown if inside(found.pixels, box).mean() > _MIN_SHARE_INSIDE])
    # Solids that touch are taken together, and other groups are added for as long as each fills more of the box.
    several: list[_Shown] = []
    while groups:
        group = groups.pop(int(np.argmax([_fill([*several, *group], box) for group in groups])))
        if _fill([*several, *group], box) > _MIN_GAIN * _fill(several, box):
            several += group
    chosen = several if _fill(several, box) > _MIN_GAIN * _fill(best, box) else best
    return tuple(found.item for found in chosen)


def _shown(item: Instance, masks: PictureMasks) -> _Shown:
    rows, columns = np.nonzero(masks.of(item))
    return _Shown(item, columns + 1j * rows)


def _is_centred(pixels: Array, box: Sequence[float]) -> bool:
    return bool(len(pixels) and inside(pixels.mean(), box))


def _fill(shown: Sequence[_Shown], box: Sequence[float]) -> float:
    """Returns the intersection over union of the box and the bounding box of these instances' pixels."""
    if not len(pixels := np.concatenate([[], *(found.pixels for found in shown)])):
        return 0.0
    points, (low, high) = np.array([pixels.real, pixels.imag]), np.sort(np.reshape(box, (2, 2)), axis=0)
    # Each is widened by half a pixel on every side, so that a box of no size still points at a pixel.
    first, last = points.min(axis=1), points.max(axis=1)
    shared = np.maximum(np.minimum(last, high) - np.maximum(first, low) + 1, 0).prod()
    return float(shared / ((last - first + 1).prod() + (high - low + 1).prod() - shared))


def _touching_groups(shown: Sequence[_Shown]) -> list[list[_Shown]]:
    leaves = [(index, leaf) for index, found in enumerate(shown) for leaf in seen_leaves([found.item])]
    graph = nx.empty_graph(len(shown))
    graph.add_edges_from((i, j) for i, a in leaves for j, b in leaves if i < j and solid_gap(a, b) < TOUCHING_GAP)
    return [[shown[index] for index in sorted(group)] for group in nx.connected_components(graph)]
