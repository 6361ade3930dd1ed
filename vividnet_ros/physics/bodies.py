"""An observation's objects as rigid bodies (6.3), and their response to effects (6.2)."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from vividnet_ros.scene import geometry, polygons
from vividnet_ros.scene.model import MATERIAL, Instance, Observation
from vividnet_ros.scene.polygons import Array

# Mass for each square unit, where no mass is stated.
DENSITY = {"px": 1e-3, "m": 10.0}


def inner_outline(leaf: Instance) -> Array | None:
    """The corners of a hollow convex primitive's hollow, or None where it has none."""
    if not leaf.stroke or leaf.contour:
        return None
    corners = geometry.outline(leaf)
    sides = polygons.following(corners) - corners
    after = -1j * polygons.unit(sides)
    before = np.roll(after, 1)
    inner = corners - leaf.stroke * (before + after) / (1 + polygons.dot(before, after))
    still_open = polygons.dot(polygons.following(inner) - inner, sides) > 0
    return inner if still_open.mean() > 0.5 else None


def _distribution(item: Instance) -> tuple[float, complex, float]:
    """Area, centre of area, and the polar moment about that centre."""
    area, first, second = 0.0, 0j, 0.0
    for leaf in item.leaves():
        for sign, corners in ((1, geometry.outline(leaf)), (-1, inner_outline(leaf))):
            if corners is not None:
                local = corners - item.centre
                own = sign * polygons.area(local)
                area, first, second = (
                    area + own,
                    first + own * polygons.centroid(local),
                    second + sign * polygons.polar_moment(local),
                )
    return area, item.centre + first / area, second - abs(first) ** 2 / area


def _stated(items: Sequence[Instance], name: str) -> Array:
    return np.array([item.attributes.get(name, MATERIAL.get(name, 0.0)) for item in items], float)


class Bodies:
    """One body for each root of the scene. Positions are centres of mass, and `turn` counts from the start."""

    def __init__(self, scene: Observation, driven: Sequence[int] = ()) -> None:
        self.items = items = scene.objects
        area, self.position, moment = (np.array(column) for column in zip(*map(_distribution, items), strict=True))
        self.start = self.position.copy()
        self.offsets = np.array([item.centre for item in items]) - self.position
        self.turn = np.zeros(len(items))
        static = _stated(items, "static") > 0
        self.spin = np.array([item.spin for item in items], float) * ~static
        self.velocity = (np.array([item.velocity for item in items]) - 1j * self.spin * self.offsets) * ~static
        stated = _stated(items, "mass")
        density = stated.sum() / area[stated > 0].sum() if stated.any() else DENSITY[scene.unit]
        mass = np.where(stated > 0, stated, density * area)
        self.inverse_mass = ~static / mass
        self.inverse_mass[list(driven)] = 0
        self.inverse_inertia = self.inverse_mass * area / moment
        self.restitution, self.friction = (
            _stated(items, "restitution"),
            _stated(items, "friction"),
        )

    def respond(self, index: Array, impulse: Array, angular_impulse: Array) -> None:
        """φ_O (6.2): each body's response to its summed effects, which for a rigid body is Newton's law."""
        np.add.at(self.velocity, index, impulse * self.inverse_mass[index])
        np.add.at(self.spin, index, angular_impulse * self.inverse_inertia[index])

    def surface_velocity(self, index: Array, arms: Array) -> Array:
        return self.velocity[index] + 1j * self.spin[index] * arms

    def states(self) -> Array:
        """(bodies, 6) of each object's own x, y, angle, vx, vy and spin."""
        arms = self.offsets * np.exp(1j * self.turn)
        centre, velocity = self.position + arms, self.velocity + 1j * self.spin * arms
        angle = self.turn + [item.angle for item in self.items]
        return np.stack((centre.real, centre.imag, angle, velocity.real, velocity.imag, self.spin), axis=1)


def rounded(leaf: Instance) -> Instance:
    """A circle whose axes differ only by noise, made exactly round."""
    return replace(leaf, width=leaf.size, height=leaf.size) if leaf.symmetry == 0 else leaf
