"""Compares the orientations of solids, which look the same after some turns."""

import math
from itertools import permutations, product

import numpy as np

from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.solid import BOX, CYLINDER, SPHERE, Solid
from vividnet_ros.scene.spatial.rotations import crossed, matrix_of, quaternion_of

# The 24 rotations that take a box's axes to its axes.
BOX_TURNS = np.array(
    [
        turn
        for order, signs in product(permutations(range(3)), product((1, -1), repeat=3))
        if np.linalg.det(turn := np.eye(3)[:, order] * signs) > 0
    ]
)
# Two sides of a box may be taken for each other if they differ by less than this share.
_SAME_SIDE = 0.2


def turn_between(before: Solid, after: Solid) -> Array:
    """Returns the rotation vector of the smallest turn that makes one solid lie as another of its shape does."""
    first, second = matrix_of(before.orientation), matrix_of(after.orientation)
    if before.shape == SPHERE:
        return np.zeros(3)
    if before.shape == CYLINDER:
        cosine = float(first[:, 2] @ second[:, 2])
        axis = crossed(first[:, 2], second[:, 2]) * math.copysign(1, cosine)
        return axis / np.sinc(math.acos(min(abs(cosine), 1)) / math.pi)
    if before.shape == BOX:
        unlike = np.abs(np.log(np.array(after.size) @ np.abs(BOX_TURNS) / before.size)).max(axis=1)
        turns = BOX_TURNS[unlike <= unlike.min() + _SAME_SIDE]
        second = second @ turns[np.einsum("ij,nij->n", second.T @ first, turns).argmax()]
    *axis_part, cosine = quaternion_of(second @ first.T)
    return 2 * np.array(axis_part) / np.sinc(math.acos(min(cosine, 1)) / math.pi)
