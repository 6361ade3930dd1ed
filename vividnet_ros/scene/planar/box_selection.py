"""Finds the objects that a person means by a box that they drew or typed."""

from collections.abc import Sequence

import numpy as np

from vividnet_ros.errors import VividNetError
from vividnet_ros.scene.model import Instance
from vividnet_ros.scene.planar import geometry
from vividnet_ros.scene.planar.polygons import Array

# An object may be this many times as wide or as high as the box. It allows for a box that is drawn too tight, and
# leaves out a tray or a rail that only passes through it.
SLACK = 1.4


def check_box(box: Sequence[float]) -> None:
    """Refuses a box that is not four numbers."""
    if len(box) != 4:
        raise VividNetError(f"a box is x0, y0, x1 and y1, but this one has {len(box)} numbers")


def centred_in(items: Sequence[Instance], box: Sequence[float]) -> tuple[Instance, ...]:
    """Returns the items whose centres are in the box (x0, y0, x1, y1)."""
    check_box(box)
    return tuple(item for item in items if inside(np.array(item.centre), box))


def enclosed_by(items: Sequence[Instance], box: Sequence[float]) -> tuple[Instance, ...]:
    """Returns the items that are centred in the box, except those that surround it or reach far beyond it."""

    def is_enclosed(item: Instance) -> bool:
        points = np.concatenate([rim for leaf in item.leaves() for rim in geometry.rims(leaf)])
        if all(leaf.stroke for leaf in item.leaves()):
            # A box that covers much of a table, or touches its rim, is still not drawn round that rim.
            return bool(inside(points, box).any() and inside(points, box, SLACK).all())
        return all(
            np.ptp(along) <= SLACK * np.ptp(box[axis::2]) for axis, along in enumerate((points.real, points.imag))
        )

    return tuple(filter(is_enclosed, centred_in(items, box)))


def inside(points: Array, box: Sequence[float], scale: float = 1.0) -> Array:
    """Returns which points are in the box, once that is scaled about its centre."""
    (left, right), (top, bottom) = sorted(box[::2]), sorted(box[1::2])
    across, down = ((scale - 1) / 2 * side if scale != 1 else 0 for side in (right - left, bottom - top))
    x, y = points.real, points.imag
    return (left - across <= x) & (x <= right + across) & (top - down <= y) & (y <= bottom + down)
