"""Where tracks would be after knocking into each other.

A ball that hits another head on stops, and the other goes on at its speed. Tracks that are only expected to go straight
on would swap there.
"""

import numpy as np

from vividnet_ros.scene.planar import polygons
from vividnet_ros.scene.planar.polygons import Array

# Centres that are closer than this share of their touching distance belong to things that lie over each other.
_OVERLAPPING = 0.7


def after_collisions(centres: Array, velocities: Array, sizes: Array, elapsed: float) -> tuple[Array, Array]:
    """Each disc's place after its first elastic impact within that time, and the change in its speed, or 0 for none."""
    apart, relative = centres[:, None] - centres, velocities[:, None] - velocities
    reach, closing, squared = (sizes[:, None] + sizes) / 2, -polygons.dot(apart, relative), np.abs(relative) ** 2 + 1e-9
    spare = np.abs(apart) ** 2 - reach**2
    root = closing**2 - squared * spare
    times = np.maximum(closing - np.sqrt(np.maximum(root, 0)), 0) / squared
    meet = (closing > 0) & (root > 0) & (times < elapsed) & (np.abs(apart) > _OVERLAPPING * reach)
    first = np.arange(len(centres)), np.where(meet, times, np.inf).argmin(axis=1)
    normals = polygons.unit(apart[first] + relative[first] * times[first])
    shares = sizes[first[1]] ** 2 / (sizes**2 + sizes[first[1]] ** 2)
    changes = -2 * shares * normals * polygons.dot(relative[first], normals) * meet[first]
    return centres + velocities * elapsed + changes * (elapsed - times[first]), np.abs(changes)
