"""A plug-in that adds a hexagon primitive. Install it with: pip install examples/hexagon"""

import numpy as np

from vividnet_ros import SignedDistanceShape


def distance(points):
    """Returns each point's signed distance from a regular hexagon, negative inside. Points are complex numbers.

    By symmetry, each point is first rotated into the sixth of the plane that faces the side at x = 1.
    """
    folded = np.abs(points) * np.exp(1j * ((np.angle(points) + np.pi / 6) % (np.pi / 3) - np.pi / 6))
    return np.sign(folded.real - 1) * np.hypot(folded.real - 1, np.maximum(np.abs(folded.imag) - np.tan(np.pi / 6), 0))


HEXAGON = SignedDistanceShape("hexagon", distance, symmetry=6)
