"""Defines `Solid`, the shape and pose in space of an object that a depth camera saw."""

import math
from dataclasses import dataclass, replace
from typing import TypeAlias

Vector: TypeAlias = tuple[float, float, float]
# x, y, z and w, as in ROS.
Quaternion: TypeAlias = tuple[float, float, float, float]
# The four shapes that a solid may have.
BOX, CYLINDER, SPHERE, HULL = SOLID_SHAPES = ("box", "cylinder", "sphere", "hull")
# The maximum number of a hull's vertices. That follows a mug to about a millimetre, and keeps messages small.
MAX_VERTICES = 48


@dataclass(frozen=True, slots=True)
class Solid:
    """A box, a cylinder about its own z, a sphere or a convex hull, in its observation's frame and unit.

    `position` is the centre of its bounding box, and `size` has that box's sides along the solid's own axes. A hull's
    `vertices` are in those axes, with the size scaled to 1. `velocity` and `angular_velocity` are in the observation's
    axes. The sigmas are standard deviations, or 0 where unknown: along x, y and z, and then about them.
    """

    shape: str
    position: Vector
    orientation: Quaternion
    size: Vector
    velocity: Vector = (0.0, 0.0, 0.0)
    angular_velocity: Vector = (0.0, 0.0, 0.0)
    pose_sigma: tuple[float, ...] = (0.0,) * 6
    twist_sigma: tuple[float, ...] = (0.0,) * 6
    size_sigma: Vector = (0.0, 0.0, 0.0)
    vertices: tuple[Vector, ...] = ()


def mapped(solid: Solid, shift: complex, similarity: complex, flipped: bool = False) -> Solid:
    """Returns the solid after a similarity transform of the plane, which takes x + iy to shift + similarity (x + iy).

    Heights scale too. If `flipped`, the solid is first turned half round about x, so that y and z change their signs.
    """
    scale, half = abs(similarity), math.atan2(similarity.imag, similarity.real) / 2
    sign, cosine, sine = -1 if flipped else 1, math.cos(half), math.sin(half)

    def vector(given: Vector, factor: complex, offset: complex = 0j) -> Vector:
        flat = offset + factor * complex(given[0], sign * given[1])
        return flat.real, flat.imag, abs(factor) * sign * given[2]

    def scaled(values: tuple[float, ...]) -> Vector:
        return values[0] * scale, values[1] * scale, values[2] * scale

    x, y, z, w = solid.orientation
    if flipped:
        # Its own axes are turned as well, so that an upright solid keeps a turn about z alone.
        y, z = -y, -z
    return replace(
        solid,
        position=vector(solid.position, similarity, shift),
        orientation=(cosine * x - sine * y, cosine * y + sine * x, cosine * z + sine * w, cosine * w - sine * z),
        size=scaled(solid.size),
        velocity=vector(solid.velocity, similarity),
        angular_velocity=vector(solid.angular_velocity, similarity / scale),
        pose_sigma=(*scaled(solid.pose_sigma), *solid.pose_sigma[3:]),
        twist_sigma=(*scaled(solid.twist_sigma), *solid.twist_sigma[3:]),
        size_sigma=scaled(solid.size_sigma),
        vertices=tuple((a, -b, -c) for a, b, c in solid.vertices) if flipped else solid.vertices,
    )
