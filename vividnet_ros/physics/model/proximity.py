"""Estimates the gaps between all the primitives of a scene, for many frames at once (6.7)."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from vividnet_ros.physics.planar.hull import thickness
from vividnet_ros.scene.model import Instance
from vividnet_ros.scene.planar import geometry, polygons
from vividnet_ros.scene.planar.polygons import Array

# Two primitives lie on each other, and do not collide, if they overlap by more than this share of the thinner one's
# thickness or radius. A smaller share would mistake the measured overlap of touching bodies for stacking.
_STACKED = 0.25
# The number of points that are spaced along an outline to measure gaps from. More would be more precise, and slower.
_RIM_POINTS = 24


def _at_origin(leaf: Instance) -> Instance:
    width, height = (leaf.size, leaf.size) if leaf.symmetry == 0 else (leaf.width, leaf.height)
    return replace(leaf, x=0.0, y=0.0, angle=0.0, width=width, height=height)


def gaps(leaves: Sequence[Instance], centres: Array, angles: Array, within: float) -> Array:
    """Returns the approximate (frames, leaves, leaves) gaps between primitives at these (frames, leaves) poses.

    A gap is negative where two primitives overlap. It may be infinite if it is larger than `within`, or if a primitive
    is absent from the frame.
    """
    shapes, points, radii, reaches = [_at_origin(leaf) for leaf in leaves], [], [], []
    # Each outline is sampled at some corners and evenly spaced points. A solid disc is just its centre and a radius.
    for shape in shapes:
        corners = geometry.outline(shape)
        rim = np.append(corners[:: -(-len(corners) // 8)], polygons.resample(corners, _RIM_POINTS))[: _RIM_POINTS + 3]
        disc = shape.symmetry == 0 and not shape.stroke
        points.append(np.resize(rim * (not disc), _RIM_POINTS + 3))
        radii.append(disc * shape.size / 2)
        reaches.append(np.abs(corners).max())
    found = np.full((len(centres), len(leaves), len(leaves)), np.inf)
    headings, rims, radius, reach = np.exp(1j * angles), np.array(points), np.array(radii), np.array(reaches)
    for index, shape in enumerate(shapes):
        offsets = centres - centres[:, index, None]
        close = np.abs(offsets) < reach + reach[index] + within
        close[:, index] = False
        frame, other = np.nonzero(close)
        if len(frame):
            placed = offsets[frame, other, None] + headings[frame, other, None] * rims[other]
            local = placed / headings[frame, index, None]
            found[frame, index, other] = geometry.surface_distance(shape, local).min(axis=1) - radius[other]
    return np.minimum(found, found.transpose(0, 2, 1))


def stacking_depths(leaves: Sequence[Instance]) -> Array:
    """Returns the (leaves, leaves) depths of overlap beyond which one primitive is taken to lie on the other."""
    depth = _STACKED * np.array([min(leaf.size / 2, 2 * thickness(leaf)) for leaf in leaves])
    return np.minimum.outer(depth, depth)
