"""When a moving thing's centre will reach a line."""

import numpy as np

from vividnet_ros.scene.columns import ATTRIBUTE_PREFIX, ColumnTable
from vividnet_ros.scene.planar.polygons import Array, cross
from vividnet_ros.scene.properties import BELT_SPEED

# A thing on a belt is held back if it has less than this share of the belt's speed, and if the difference is over this
# many standard deviations. What is coming into view seems to go at half speed.
_HELD_BACK, _SIGMAS = 0.3, 3.0


def arrival(table: ColumnTable, items: Array, start: Array, end: Array) -> Array:
    """Returns the seconds until each item's centre crosses its segment at constant velocity, or NaN if it will not."""
    centres, along = table["x"][items] + 1j * table["y"][items], end - start
    velocities = _velocities(table, items, centres)
    closing = cross(velocities, along)
    seconds, share = cross(start - centres, along) / closing, cross(start - centres, velocities) / closing
    return np.where((seconds >= 0) & (share >= 0) & (share <= 1), seconds, np.nan)


def _velocities(table: ColumnTable, items: Array, centres: Array) -> Array:
    """Returns each item's velocity. On a belt that is the belt's, which is steadier and is known at once."""
    velocities, speeds = table["vx"][items] + 1j * table["vy"][items], table[ATTRIBUTE_PREFIX + BELT_SPEED]
    if len(belts := np.flatnonzero(~np.isnan(speeds))):
        frames = table.frame_of[items]
        belt = belts[np.minimum(np.searchsorted(table.frame_of[belts], frames), len(belts) - 1)]
        heading = np.exp(1j * table["angle"][belt])
        local, carried = 2 * (centres - table["x"][belt] - 1j * table["y"][belt]) / heading, speeds[belt] * heading
        lies_on = (np.abs(local.real) <= table["width"][belt]) & (np.abs(local.imag) <= table["height"][belt])
        sigmas = table["velocity_sigma"][items]
        # What is partly out of view has a poorly measured velocity, and a new track has none.
        is_slow = (np.abs(velocities) < _HELD_BACK * np.abs(carried)) & (np.abs(carried) > _SIGMAS * sigmas)
        on_belt = lies_on & (table.frame_of[belt] == frames) & (belt != items)
        velocities = np.where(
            on_belt & ~(is_slow & (sigmas > 0) & (table["visible"][items] > 0.9)), carried, velocities
        )
    return velocities
