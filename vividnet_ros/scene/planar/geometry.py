"""Outlines of instances, and distances between them (6.2), in the observation's frame."""

import cmath
import math
from collections.abc import Iterable, Sequence

import numpy as np

from vividnet_ros.scene.model import Instance
from vividnet_ros.scene.planar import polygons
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.planar.shapes import shape_of

# The points sampled along an outline to find a gap. More cost time, and fewer could miss the nearest stretch.
_RIM_POINTS = 128


def outline(leaf: Instance) -> Array:
    """Returns the corners of a primitive's outer outline."""
    return leaf.centre + shape_of(leaf).outline(leaf) * cmath.rect(1, leaf.angle)


def inner_outline(leaf: Instance) -> Array | None:
    """Returns the corners of the hollow inside a convex primitive, or None if it has no hollow."""
    if not leaf.stroke or leaf.contour:
        return None
    corners = outline(leaf)
    sides = polygons.next_corners(corners) - corners
    after = -1j * polygons.unit(sides)
    before = np.roll(after, 1)
    inner = corners - leaf.stroke * (before + after) / (1 + polygons.dot(before, after))
    still_open = polygons.dot(polygons.next_corners(inner) - inner, sides) > 0
    return inner if still_open.mean() > 0.5 else None


def rims(leaf: Instance) -> list[Array]:
    """Returns a primitive's outer outline, and then its inner outline if it is hollow."""
    return [rim for rim in (outline(leaf), inner_outline(leaf)) if rim is not None]


def corners(items: Iterable[Instance]) -> Array:
    """Returns the corners of all the primitives in these instances, as one array."""
    return np.concatenate([outline(leaf) for item in items for leaf in item.leaves()])


def outer_distance(leaf: Instance, points: Array) -> Array:
    """Returns the signed distance from each point to a primitive's outer outline, negative inside."""
    return shape_of(leaf).distance(leaf, (points - leaf.centre) * cmath.rect(1, -leaf.angle))


def surface_distance(leaf: Instance, points: Array) -> Array:
    """Returns the signed distance from each point to a primitive's material. A hollow counts as outside."""
    distance = outer_distance(leaf, points)
    return np.maximum(distance, -distance - leaf.stroke) if leaf.stroke else distance


def bounding_radius(item: Instance) -> float:
    """Returns the radius of the smallest circle about the instance's centre that contains it."""
    return float(np.abs(corners([item]) - item.centre).max())


def box(items: Iterable[Instance], angle: float = 0.0) -> tuple[complex, float, float]:
    """Returns the centre, width and height of the instances' bounding box, with its width axis at `angle` (5.12)."""
    axis = cmath.rect(1, angle)
    local = corners(items) / axis
    low, high = complex(local.real.min(), local.imag.min()), complex(local.real.max(), local.imag.max())
    return (low + high) / 2 * axis, (high - low).real, (high - low).imag


def gap(a: Instance, b: Instance) -> float:
    """Returns the shortest distance between two instances' surfaces (6.3), which is 0 or less if they overlap."""
    return min(min(_gap_from(p, q), _gap_from(q, p)) for p in a.leaves() for q in b.leaves())


def _gap_from(rim: Instance, field: Instance) -> float:
    """Returns the least signed distance from the outer outline of `rim` to the material of `field`."""
    rim_corners = outline(rim)
    points = polygons.resample(rim_corners, _RIM_POINTS)
    distances = surface_distance(field, points)
    # A second, finer look round the nearest point catches a thin bar that crosses between samples.
    nearest = int(distances.argmin())
    steps = np.linspace(0, 1, 32)
    closer = [points[nearest] + steps * (points[(nearest + way) % _RIM_POINTS] - points[nearest]) for way in (-1, 1)]
    return float(min(distances[nearest], surface_distance(field, np.concatenate((rim_corners, *closer))).min()))


def rigid_motion(centre: complex, parts: Sequence[Instance]) -> tuple[complex, float]:
    """Returns the velocity at `centre` and the spin of the rigid motion that best fits the parts' motions."""
    places, velocities = np.array([part.centre for part in parts]), np.array([part.velocity for part in parts])
    arms = places - places.mean()
    turning = [(part.size**2 / 6, part.spin) for part in parts if part.symmetry]
    inertia = polygons.dot(arms, arms).sum() + sum(weight for weight, _ in turning)
    momentum = polygons.cross(arms, velocities).sum() + sum(weight * spin for weight, spin in turning)
    spin = float(momentum / inertia) if inertia > 1e-9 else 0.0
    return complex(velocities.mean() + 1j * spin * (centre - places.mean())), spin


def wrapped(angle: float) -> float:
    """Returns the angle wrapped into the range from -π to π."""
    return math.remainder(angle, math.tau)
