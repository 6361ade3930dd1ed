"""Single impacts between two bodies of any mass and shape, as examples for the relation network."""

from dataclasses import dataclass

import numpy as np
import pymunk
from numpy.random import Generator

from vividnet_ros.scene.planar.polygons import Array

# The radius of the two circles that collide. It does not affect the impulse, which depends on the lever arms.
_RADIUS = 1.0
# The length of the one step that resolves an impact, in seconds: so short that the bodies do not move in it.
_STEP_S = 1e-7


@dataclass(frozen=True)
class Impacts:
    """N impacts at the origin, with the normal along +x.

    Vectors are complex numbers. Arrays with two columns hold the sender and then the receiver.
    """

    inverse_mass: Array  # (N, 2)
    inverse_inertia: Array  # (N, 2)
    arms: Array  # (N, 2) from each centre of mass to the contact
    velocity: Array  # (N,) of the receiver, against a sender at rest
    restitution: Array
    friction: Array
    impulse: Array  # (N,) on the receiver


def impacts(rng: Generator, count: int) -> Impacts:
    """Simulates `count` random impacts in pymunk, and returns their conditions and impulses."""
    mass = np.exp(rng.uniform(-3, 3, (count, 2)))
    inertia = mass * np.exp(rng.uniform(np.log(0.08), np.log(1.5), (count, 2)))
    lean = rng.uniform(-1.5, 1.5, (count, 2)) * (rng.random((count, 2)) < 0.65)
    arms = rng.uniform(0.05, 1.3, (count, 2)) * np.exp(1j * lean) * (1, -1)
    velocity = -np.exp(1j * rng.uniform(-1.55, 1.55, count))
    restitution = rng.uniform(-0.1, 1.1, count).clip(0, 1)
    friction = 1.5 * rng.random(count) ** 2
    impulse = np.zeros(count, complex)
    for i in range(count):
        space = pymunk.Space()
        space.iterations, space.collision_slop = 60, 1.0
        for side, way in enumerate((-1, 1)):
            body = pymunk.Body(mass[i, side], inertia[i, side])
            body.position = (-arms[i, side].real, -arms[i, side].imag)
            # Each body collides through a circle that just reaches past the origin, wherever its centre of mass is.
            rim = pymunk.Circle(body, _RADIUS + 1e-4, (arms[i, side].real + way * _RADIUS, arms[i, side].imag))
            # pymunk multiplies the two shapes' coefficients.
            rim.elasticity, rim.friction = restitution[i] ** 0.5, friction[i] ** 0.5
            space.add(body, rim)
        body.velocity = (velocity[i].real, velocity[i].imag)
        space.step(_STEP_S)
        impulse[i] = (complex(*body.velocity) - velocity[i]) * body.mass
    return Impacts(1 / mass, 1 / inertia, arms, velocity, restitution, friction, impulse)
