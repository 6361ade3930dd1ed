"""Compares colours across a change of exposure, which is measured from the brightness of the table top."""

from collections.abc import Sequence

import numpy as np

from vividnet_ros.scene.model import TABLE_BRIGHTNESS, Instance
from vividnet_ros.scene.planar.polygons import Array

# The maximum factor by which exposure is taken to change. A greater change leaves a picture unreadable.
_MAX_GAIN = 3.0
# Added to both brightnesses (0 to 1) before they are divided. A table darker than this is mostly noise, and would
# otherwise give wild ratios.
_BRIGHTNESS_OFFSET = 0.02
# A further factor of brightness that is tolerated, since light varies across a table and a white table's brightness is
# clipped. With a larger one, light and dark shades of a colour would be confused.
_GAIN_SLACK = 1.35
# The RGB distance that is added for each factor of e in unexplained brightness. It is small, since it only has to break
# ties between lessons that differ in brightness alone.
_BRIGHTNESS_COST = 0.15


def table_brightness(items: Sequence[Instance]) -> Array:
    """Returns the table top's brightness beside each instance, from 0 to 1, or NaN where it was not measured."""
    return np.array(
        [(item.leaves()[0] if item.parts else item).attributes.get(TABLE_BRIGHTNESS, np.nan) for item in items]
    )


def exposure_change(before: Array, now: Array) -> Array:
    """Returns the ratio of the table top's brightness now to that before, or 1 where either is unknown."""
    change = np.minimum(
        np.maximum((now + _BRIGHTNESS_OFFSET) / (before + _BRIGHTNESS_OFFSET), 1 / _MAX_GAIN), _MAX_GAIN
    )
    return np.where(np.isnan(change), 1.0, change)


def colour_gap(known: Array, seen: Array, change: Array, slack: float = _GAIN_SLACK) -> Array:
    """Returns the distance between (..., 3) RGB colours, allowing for the exposure to have changed by `change`.

    A change in the table's brightness may also mean another table under the same exposure. So the colours are compared
    both with and without the change, and the smaller distance counts. `slack` is the further factor of brightness that
    is tolerated.
    """
    best_gain = (known * seen).sum(axis=-1) / ((known * known).sum(axis=-1) + 1e-9) + 1e-9
    exposures = np.stack((np.ones_like(change), change))
    gains = np.minimum(np.maximum(best_gain, exposures / slack), exposures * slack)
    residual = np.minimum(known * gains[..., None], 1) - seen
    # Of two lessons that differ only in brightness, the nearer one must win.
    return np.asarray(
        (np.sqrt((residual * residual).sum(axis=-1)) + _BRIGHTNESS_COST * np.abs(np.log(best_gain / exposures))).min(
            axis=0
        )
    )
