"""Finds the chip in an outline: one stretch that lies inside the taught outline, while the rest lies on it."""

from collections.abc import Callable

import cv2
import numpy as np

from vividnet_ros.scene.model import Instance
from vividnet_ros.scene.planar import geometry, polygons
from vividnet_ros.scene.planar.polygons import Array

# A point lies on the taught outline within this many pixels, or this share of the size if that is more.
_ON_PIXELS, _ON_SHARE = 1.2, 0.02
# A chip is at least this many of those tolerances deep, and leaves at least this share of the outline as it was.
_MIN_DEPTH, _MIN_INTACT = 3.0, 0.6
# The points on the seen outline, and on the taught one.
_SEEN_POINTS, _TAUGHT_POINTS = 48, 192
# The turns from which the alignment may start, how many of the best are refined, and in how many steps.
_TURNS, _STARTS, _STEPS = np.exp(2j * np.pi * np.arange(24) / 24), 3, 10
# The rays along which a fitted shape is searched, the steps on each, and how many pixels outside the shape they begin.
_RAYS, _RAY_STEPS, _OUTSIDE_PIXELS = 96, 24, 3.0
# A colour is that of the surroundings within this share of their contrast with the shape.
_SAME_COLOUR = 0.3

# Returns the picture's (N, M, 3) BGR colours at (N, M) complex points.
Sampler = Callable[[Array], Array]


def chip_of(expected: Instance, seen: Instance) -> complex | None:
    """Returns where a blob lacks a piece of the expected primitive, at any pose, or None. Both are in pixels."""
    taught = polygons.resample(geometry.outline(expected), _TAUGHT_POINTS)
    points, tolerance = polygons.resample(geometry.outline(seen), _SEEN_POINTS), _tolerance(seen)
    # A chip hardly changes the smallest circle around an outline.
    (middle, radius), (seen_middle, seen_radius) = map(_enclosing_circle, (taught, points))
    starts = seen_middle + (taught - middle) * _TURNS[:, None] * (seen_radius / radius)
    costs = np.minimum(np.abs(starts[:, ::4, None] - points[::2]).min(axis=1), 4 * tolerance).sum(axis=1)
    fits = [_aligned(start, points, tolerance) for start in starts[np.argsort(costs, kind="stable")[:_STARTS]]]
    misfits = [np.minimum(np.abs(polygons.signed_distance(fit, points)), 2 * tolerance).sum() for fit in fits]
    return _chip(fits[np.argmin(misfits)], points, tolerance)


def chip_in(fitted: Instance, sample: Sampler) -> complex | None:
    """Returns where the picture shows the surroundings within a shape that was fitted to it, or None.

    It looks inwards along rays, since the fit and the tracker pass over such a stretch of the edge.
    """
    rim, tolerance = polygons.resample(geometry.outline(fitted), _RAYS), _tolerance(fitted)
    inwards = polygons.unit(fitted.centre - rim)
    depths = np.append(-_OUTSIDE_PIXELS, np.linspace(tolerance, min(fitted.width, fitted.height) / 2, _RAY_STEPS))
    colours = sample(rim[:, None] + inwards[:, None] * depths)
    contrasts = np.linalg.norm(255 * np.array(fitted.colour[::-1]) - colours[:, :1], axis=2)
    is_outside = np.linalg.norm(colours[:, 1:] - colours[:, :1], axis=2) < _SAME_COLOUR * contrasts
    reached = np.append(0, depths[1:])[np.cumprod(is_outside, axis=1).sum(axis=1)]
    if reached.max() < _MIN_DEPTH * tolerance:
        return None
    return _chip(polygons.resample(geometry.outline(fitted), _TAUGHT_POINTS), rim + inwards * reached, tolerance)


def _tolerance(item: Instance) -> float:
    return max(_ON_PIXELS, _ON_SHARE * item.size)


def _chip(whole: Array, points: Array, tolerance: float) -> complex | None:
    gaps, lacking = polygons.signed_distance(whole, points), polygons.signed_distance(points, whole)
    if (np.abs(gaps) < tolerance).mean() < _MIN_INTACT or gaps.max() > 2 * tolerance:
        return None
    deep = max(lacking.max(), -gaps.min()) > _MIN_DEPTH * tolerance
    return complex(whole[lacking.argmax()] + points[gaps.argmin()]) / 2 if deep else None


def _enclosing_circle(points: Array) -> tuple[complex, float]:
    middle, radius = cv2.minEnclosingCircle(polygons.as_pairs(points))
    return complex(*middle), radius


def _aligned(taught: Array, points: Array, tolerance: float) -> Array:
    """Moves, turns and scales the taught outline onto the points, by ICP that gives far points little weight."""
    for _ in range(_STEPS):
        nearest = taught[np.abs(taught[:, None] - points).argmin(axis=0)]
        weights = (1 + (np.abs(nearest - points) / (1.5 * tolerance)) ** 2) ** -2
        source, target = weights @ nearest / weights.sum(), weights @ points / weights.sum()
        spread = nearest - source
        taught = target + (taught - source) * np.vdot(weights * spread, points - target) / np.vdot(
            weights * spread, spread
        )
    return taught
