"""Predicts where tracks would be after colliding with each other.

A ball that hits another head on stops, and the other goes on at its speed. With constant-velocity prediction alone,
their tracks would swap.
"""

import numpy as np

from vividnet_ros.scene.planar import polygons
from vividnet_ros.scene.planar.polygons import Array

# Discs whose centres are closer than this share of their touching distance lie over each other, and do not collide. It
# is well under 1, since touching objects that are not quite round also seem to overlap.
_OVERLAPPING = 0.7


def after_collisions(centres: Array, velocities: Array, sizes: Array, elapsed: float) -> tuple[Array, Array]:
    """Returns each disc's position after `elapsed` seconds, and the size of its change in velocity (0 if none).

    Only a disc's first collision counts. It is elastic, with masses in proportion to the areas. All arrays are (N,).
    """
    apart, relative = centres[:, None] - centres, velocities[:, None] - velocities
    reach, closing, squared = (sizes[:, None] + sizes) / 2, -polygons.dot(apart, relative), np.abs(relative) ** 2 + 1e-9
    spare = np.abs(apart) ** 2 - reach**2
    # The time of contact is the earlier root of |apart + relative × t| = reach.
    discriminant = closing**2 - squared * spare
    times = np.maximum(closing - np.sqrt(np.maximum(discriminant, 0)), 0) / squared
    meet = (closing > 0) & (discriminant > 0) & (times < elapsed) & (np.abs(apart) > _OVERLAPPING * reach)
    first = np.arange(len(centres)), np.where(meet, times, np.inf).argmin(axis=1)
    normals = polygons.unit(apart[first] + relative[first] * times[first])
    mass_shares = sizes[first[1]] ** 2 / (sizes**2 + sizes[first[1]] ** 2)
    changes = -2 * mass_shares * normals * polygons.dot(relative[first], normals) * meet[first]
    return centres + velocities * elapsed + changes * (elapsed - times[first]), np.abs(changes)
