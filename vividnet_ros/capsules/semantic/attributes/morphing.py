"""Applies the change between two key-frames, or a share of it, to a single part."""

import cmath
from dataclasses import replace

import numpy as np

from vividnet_ros.scene.model import COLOURS, Instance
from vividnet_ros.scene.planar import polygons
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.planar.shapes import TRIANGLE, shape_of

# Contours are resampled to this many points to be blended. Fewer would round off corners, and the cost of matching two
# contours grows with the square of the number.
_CONTOUR_POINTS = 64
# Every cyclic shift of a contour's indices, one in each row.
_SHIFTS = (np.arange(_CONTOUR_POINTS)[:, None] + np.arange(_CONTOUR_POINTS)) % _CONTOUR_POINTS
# The ranges of the attributes that do not run from 0 to 1.
_LIMITS = {"skew": (-TRIANGLE.MAX_SKEW, TRIANGLE.MAX_SKEW), "stroke": (0.0, np.inf)}
# The smallest factor on a part's width or height, so that extrapolating a change never makes them zero or negative.
_MIN_SCALE = 0.05


def arc(swing: float, share: float) -> complex:
    """Returns the displacement after this share of an arc, as a complex factor on the arc's chord.

    The whole arc turns by `swing` radians.
    """
    return (cmath.rect(1, swing * share) - 1) / (cmath.rect(1, swing) - 1) if abs(swing) > 1e-6 else share


def contour_like(item: Instance, model: Instance) -> Array:
    """Returns a blob's contour, resampled and cyclically shifted to match the model's point for point."""
    points, wanted = (polygons.resample(np.array(blob.contour), _CONTOUR_POINTS) for blob in (item, model))
    return points[_SHIFTS[np.abs(points[_SHIFTS] - wanted).sum(axis=1).argmin()]]


def morphed(part: Instance, before: Instance, after: Instance, swing: float, share: float = 1.0) -> Instance:
    """Returns the part after this share of the change from `before` to `after`, in pose, size, look and contour.

    The motion is rigid, along an arc that turns by `swing` radians, so it also carries a part that is not at `before`.
    """
    if before is after or not share:
        return part
    shift = arc(swing, share) * (after.centre - before.centre) if share != 1 else after.centre - before.centre
    centre = before.centre + shift + cmath.rect(1, swing * share) * (part.centre - before.centre)
    turn = share * (after.angle - before.angle)
    width, height = (
        max(1 + share * (new / old - 1), _MIN_SCALE)
        for new, old in ((after.width, before.width), (after.height, before.height))
    )
    changes = {
        name: share * change
        for name, value in after.attributes.items()
        if (change := value - before.attributes.get(name, 0.0))
    }
    part = _with_changes(part, changes)
    if part.parts:
        return part.moved(centre, turn, (width * height) ** 0.5)
    contour = part.contour
    if contour and before.contour and after.contour != before.contour and not part.is_mark:
        bent = contour_like(part, before) + share * (contour_like(after, before) - contour_like(before, before))
        contour = tuple(bent.tolist())
    part = replace(
        part, x=centre.real, y=centre.imag, angle=part.angle + turn, width=part.width * width,
        height=part.height * height, contour=contour,
    )  # fmt: skip
    return part if width == height else replace(part, symmetry=shape_of(part).symmetry(part))


def _with_changes(item: Instance, changes: dict[str, float]) -> Instance:
    """Adds the changes to the instance's attributes, within their ranges. Its parts change colour with it."""
    if not changes:
        return item
    attributes = dict(item.attributes)
    for name, change in changes.items():
        low, high = _LIMITS.get(name, (0.0, 1.0))
        attributes[name] = min(max(attributes.get(name, 0.0) + change, low), high)
    tint = {name: change for name, change in changes.items() if name in COLOURS}
    return replace(item, attributes=attributes, parts=tuple(_with_changes(part, tint) for part in item.parts))
