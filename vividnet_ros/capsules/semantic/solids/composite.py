"""Gives a composite of solids its own solid, with the footprint and the motion that follow from its parts."""

import cmath
from dataclasses import replace

import numpy as np

from vividnet_ros.capsules.semantic.solids.table import solid_of
from vividnet_ros.scene.model import Instance, Sighting
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.solid import BOX, Solid
from vividnet_ros.scene.spatial.rotations import from_angles, matrix_of, quaternion_of
from vividnet_ros.scene.spatial.shapes import vertices_of

# The fields that a composite of one part takes from that part.
_SHARED_FIELDS = ("x", "y", "angle", "width", "height", "solid")
# A turn of less than this many radians is only the rounding of whole turns.
_NO_TURN = 1e-9
# The weight of a round part's own turning. That is not seen, so it only has to keep the equations solvable.
_ROUND_WEIGHT = 1e-3


def enclosing(item: Instance, axes: Array) -> Instance:
    """Returns the composite with a box around its parts, along these (3, 3) axes, and with their footprint's box.

    A composite of one part takes that part's solid instead. The motion is left to `moving_with_parts`.
    """
    if len(item.parts) == 1:
        return like_its_part(item)
    points = np.concatenate([vertices_of(solid_of(leaf)) for leaf in item.leaves()])
    heading = cmath.rect(1, item.angle)
    level = np.array([[heading.real, heading.imag, 0], [-heading.imag, heading.real, 0], [0, 0, 1]])
    along = np.concatenate((axes.T, level)) @ points.T
    low, high = along.min(axis=1), along.max(axis=1)
    middle, sides = (low + high) / 2, (high - low).tolist()
    seen = [solid_of(part) for part in _seen_parts(item)]
    sigmas = np.abs(axes.T @ [matrix_of(solid.orientation) for solid in seen]) * [[solid.size_sigma] for solid in seen]
    solid = Solid(
        BOX, tuple((axes @ middle[:3]).tolist()), quaternion_of(axes), (sides[0], sides[1], sides[2]),
        pose_sigma=tuple(map(min, zip(*(solid.pose_sigma for solid in seen), strict=True))),
        twist_sigma=tuple(map(min, zip(*(solid.twist_sigma for solid in seen), strict=True))),
        size_sigma=tuple(sigmas.max(axis=(0, 2)).tolist()),
    )  # fmt: skip
    centre, attributes = complex(*middle[3:5]) * heading, {**item.attributes, "depth": sides[5]}
    return replace(
        item, x=centre.real, y=centre.imag, width=sides[3], height=sides[4], attributes=attributes, solid=solid
    )


def turned_from(item: Instance, angle: float) -> Instance:
    """Returns the composite with its box turned to match its own angle, which was `angle` when the box was made."""
    if len(item.parts) > 1 and abs(cmath.rect(1, item.angle - angle) - 1) < _NO_TURN:
        return item
    return enclosing(item, matrix_of(from_angles(0, 0, item.angle - angle)) @ matrix_of(solid_of(item).orientation))


def like_its_part(item: Instance) -> Instance:
    """Returns a composite of one part with that part's solid and footprint."""
    (part,) = item.parts
    attributes = {**item.attributes, "depth": part.attributes.get("depth", 0.0)}
    return replace(item, attributes=attributes, **{name: getattr(part, name) for name in _SHARED_FIELDS})


def moving_with_parts(item: Instance) -> Instance:
    """Returns the composite with the rigid motion that best fits its seen parts, by least squares."""
    solid, parts = solid_of(item), _seen_parts(item)
    if len(item.parts) == 1:
        return replace(item, vx=parts[0].vx, vy=parts[0].vy, spin=parts[0].spin, solid=parts[0].solid)
    solids = list(map(solid_of, parts))
    places, velocities = np.array([s.position for s in solids]), np.array([s.velocity for s in solids])
    arms = places - places.mean(axis=0)
    weights = np.array([max(s.size) ** 2 / 6 for s in solids]) * [1 if p.symmetry else _ROUND_WEIGHT for p in parts]
    inertia = ((arms**2).sum() + weights.sum()) * np.eye(3) - arms.T @ arms
    momentum = np.cross(arms, velocities).sum(axis=0) + weights @ [s.angular_velocity for s in solids]
    angular = np.linalg.solve(inertia, momentum)
    linear = (velocities.mean(axis=0) + np.cross(angular, solid.position - places.mean(axis=0))).tolist()
    spin = float(angular[2])
    velocity = complex(*linear[:2]) + 1j * spin * (item.centre - complex(*solid.position[:2]))
    solid = replace(solid, velocity=tuple(linear), angular_velocity=tuple(angular.tolist()))
    return replace(item, vx=velocity.real, vy=velocity.imag, spin=spin, solid=solid)


def _seen_parts(item: Instance) -> list[Instance]:
    return [part for part in item.parts if part.sighting is not Sighting.FILLED] or list(item.parts)
