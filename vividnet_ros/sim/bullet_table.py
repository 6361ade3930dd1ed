"""A table of solids in Bullet, which plays the real world where MuJoCo is the robot's imagination."""

import weakref
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np

from vividnet_ros.errors import VividNetError
from vividnet_ros.scene.solid import BOX, CYLINDER, SPHERE, Solid, Vector
from vividnet_ros.scene.spatial.convex_pieces import convex_volume

# Bullet's time steps in a second. With fewer, small blocks creep on each other.
RATE = 480


class _Connection:
    """Bullet's functions and constants, for a world of its own that lasts as long as this object."""

    def __init__(self) -> None:
        import pybullet

        self._module, self._client = pybullet, pybullet.connect(pybullet.DIRECT)
        weakref.finalize(self, pybullet.disconnect, self._client)

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._module, name)
        return partial(found, physicsClientId=self._client) if callable(found) else found


class BulletTable:
    """An endless table at z = 0, with boxes, cylinders and spheres on it, each known by the number that `add` gave."""

    def __init__(self) -> None:
        if not find_spec("pybullet"):
            raise VividNetError("the simulated table of solids needs Bullet: pip install pybullet")
        self._bullet = bullet = _Connection()
        bullet.setGravity(0, 0, -9.81)
        bullet.setPhysicsEngineParameter(
            fixedTimeStep=1 / RATE, numSolverIterations=80, deterministicOverlappingPairs=1
        )
        # Bullet multiplies two bodies' coefficients, so the table leaves each solid's as it is.
        table = bullet.createMultiBody(0, bullet.createCollisionShape(bullet.GEOM_PLANE))
        bullet.changeDynamics(table, -1, lateralFriction=1.0, restitution=1.0)
        self._shapes: dict[int, Solid] = {}
        self._driven: dict[int, Vector] = {}

    def add(self, solid: Solid, density: float = 600.0, friction: float = 0.6, restitution: float = 0.0) -> int:
        """Adds a solid with its velocity. `friction` and `restitution` are those against the table."""
        bullet, half = self._bullet, np.divide(solid.size, 2)
        kind = {BOX: bullet.GEOM_BOX, CYLINDER: bullet.GEOM_CYLINDER, SPHERE: bullet.GEOM_SPHERE}[solid.shape]
        shape = bullet.createCollisionShape(kind, radius=half[0], halfExtents=half, height=solid.size[2])
        number: int = bullet.createMultiBody(
            density * convex_volume(solid), shape, -1, solid.position, solid.orientation
        )
        bullet.changeDynamics(
            number, -1, lateralFriction=friction, restitution=restitution, linearDamping=0, angularDamping=0
        )
        # Otherwise a contact begins before the impact, and takes a random part of the bounce away.
        bullet.changeDynamics(number, -1, contactProcessingThreshold=0)
        bullet.resetBaseVelocity(number, solid.velocity, solid.angular_velocity)
        self._shapes[number] = Solid(solid.shape, solid.position, solid.orientation, solid.size)
        return number

    def remove(self, number: int) -> None:
        self._bullet.removeBody(number)
        self._driven.pop(number, None)
        del self._shapes[number]

    def drive(self, number: int, velocity: Vector) -> None:
        """Makes a solid keep this velocity from now on, as a robot's finger does."""
        self._bullet.changeDynamics(number, -1, mass=1e4)
        self._driven[number] = velocity

    def step(self, seconds: float) -> None:
        for _ in range(round(seconds * RATE)):
            for number, (x, y, z) in self._driven.items():
                self._bullet.resetBaseVelocity(number, (x, y, z + 9.81 / RATE), (0, 0, 0))
            self._bullet.stepSimulation()

    def solids(self) -> dict[int, Solid]:
        """Returns each solid in its present pose, without its velocity."""
        poses = {number: self._bullet.getBasePositionAndOrientation(number) for number in self._shapes}
        return {n: replace(self._shapes[n], position=place, orientation=turn) for n, (place, turn) in poses.items()}
