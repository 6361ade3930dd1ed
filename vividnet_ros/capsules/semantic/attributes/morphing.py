"""One part, changed as a part of a key-frame changes."""

import cmath
from dataclasses import replace

import numpy as np

from vividnet_ros.scene.model import COLOURS, Instance
from vividnet_ros.scene.planar import polygons
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.planar.shapes import TRIANGLE, shape_of

_CONTOUR_POINTS = 64
_SHIFTS = (np.arange(_CONTOUR_POINTS)[:, None] + np.arange(_CONTOUR_POINTS)) % _CONTOUR_POINTS
_LIMITS = {"skew": (-TRIANGLE.MOST_SKEW, TRIANGLE.MOST_SKEW), "stroke": (0.0, np.inf)}
_SMALLEST_SHARE = 0.05


def arc(swing: float, share: float) -> complex:
    """The way gone after this share of an arc that turns by `swing`, as a factor on its whole chord."""
    return (cmath.rect(1, swing * share) - 1) / (cmath.rect(1, swing) - 1) if abs(swing) > 1e-6 else share


def contour_like(item: Instance, model: Instance) -> Array:
    """A blob's contour, point for point with another's."""
    own, wanted = (polygons.resample(np.array(blob.contour), _CONTOUR_POINTS) for blob in (item, model))
    return own[_SHIFTS[np.abs(own[_SHIFTS] - wanted).sum(axis=1).argmin()]]


def morphed(part: Instance, before: Instance, after: Instance, swing: float, share: float = 1.0) -> Instance:
    """The part, once it has gone through this share of the change from `before` to `after`.

    That change carries what lies near it along an arc that turns by `swing`.
    """
    if before is after or not share:
        return part
    way = arc(swing, share) * (after.centre - before.centre) if share != 1 else after.centre - before.centre
    centre = before.centre + way + cmath.rect(1, swing * share) * (part.centre - before.centre)
    turn = share * (after.angle - before.angle)
    width, height = (
        max(1 + share * (new / old - 1), _SMALLEST_SHARE)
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
    """A whole hands a change of colour down to its parts."""
    if not changes:
        return item
    attributes = dict(item.attributes)
    for name, change in changes.items():
        low, high = _LIMITS.get(name, (0.0, 1.0))
        attributes[name] = min(max(attributes.get(name, 0.0) + change, low), high)
    tint = {name: change for name, change in changes.items() if name in COLOURS}
    return replace(item, attributes=attributes, parts=tuple(_with_changes(part, tint) for part in item.parts))
