"""Compares colours across a change of exposure, which shows in the brightness of the table beside them."""

from collections.abc import Sequence

import numpy as np

from vividnet_ros.scene.model import TABLE_BRIGHTNESS, Instance
from vividnet_ros.scene.planar.polygons import Array

# No camera's exposure changes a picture by more than this factor and leaves it readable.
_MOST_GAIN = 3.0
# A table that is darker than this is mostly noise, and does not show the exposure.
_BLACK = 0.02
# Light also varies over a table, and a white table's brightness is clipped, so this factor is allowed besides.
_SLACK = 1.35
# What a factor of e in unexplained brightness costs, as a distance between colours.
_TIE_BREAK = 0.15


def table_brightness(items: Sequence[Instance]) -> Array:
    """Beside each, or NaN where that was not measured."""
    return np.array(
        [(item.leaves()[0] if item.parts else item).attributes.get(TABLE_BRIGHTNESS, np.nan) for item in items]
    )


def exposure_change(before: Array, now: Array) -> Array:
    """The factor between two brightnesses of the table, or 1 where either is unknown."""
    change = np.minimum(np.maximum((now + _BLACK) / (before + _BLACK), 1 / _MOST_GAIN), _MOST_GAIN)
    return np.where(np.isnan(change), 1.0, change)


def colour_gap(known: Array, seen: Array, change: Array) -> Array:
    """The distance between (..., 3) colours, with the same exposure or after this change, whichever is less.

    The table may be another one under the same exposure, so both are tried.
    """
    fitted = (known * seen).sum(axis=-1) / ((known * known).sum(axis=-1) + 1e-9) + 1e-9
    exposures = np.stack((np.ones_like(change), change))
    gains = np.minimum(np.maximum(fitted, exposures / _SLACK), exposures * _SLACK)
    off = np.minimum(known * gains[..., None], 1) - seen
    # Of two lessons that differ only in brightness, the nearer one must win.
    return np.asarray((np.sqrt((off * off).sum(axis=-1)) + _TIE_BREAK * np.abs(np.log(fitted / exposures))).min(axis=0))
