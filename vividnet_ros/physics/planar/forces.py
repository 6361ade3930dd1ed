"""The object model φ_O (6.2): each body's acceleration from gravity, applied forces, pulls, the table and drag."""

import numpy as np

from vividnet_ros.physics.planar.contacts import Acceleration
from vividnet_ros.physics.planar.mobility import Mobility
from vividnet_ros.physics.planar.world import KNOTS, Trait, World
from vividnet_ros.scene.planar.polygons import Array

# The share of a body's speed that drag may remove in one step. Integration is accurate to second order, so a larger
# share gives larger errors, and a smaller one needs more steps.
_MAX_SLOWING = 0.08


def knot_weights(span: Array, distance: Array) -> tuple[Array, Array, Array]:
    """Returns the index of the lower knot around each distance, and the weights of that knot and the next.

    The weights interpolate linearly and include a factor of span / distance, so a constant curve falls off as 1 /
    distance.
    """
    nearness = np.minimum(span / np.maximum(distance, 1e-30), 1)
    place = np.interp(nearness, KNOTS, np.arange(len(KNOTS)))
    below = np.minimum(place.astype(int), len(KNOTS) - 2)
    return below, nearness * (below + 1 - place), nearness * (place - below)


def _resisted_acceleration(
    speed: Array, push: Array, time: Array, drag: Array, air: Array | None, friction: Array | None
) -> Array:
    """Returns the mean acceleration over `time` under the acceleration `push`, drag, air drag and dry friction.

    Dry friction stops a body without reversing it, and holds it still against a weaker push.
    """
    half = drag * time / 2
    if air is None and friction is None:
        return (push - drag * speed) * (1 / (1 + half))
    after = (speed * (1 - half) + push * time) / (1 + half + (0 if air is None else air * np.abs(speed) * time))
    if friction is not None:
        after *= np.maximum(1 - friction * time / (1 + half) / (np.abs(after) + 1e-30), 0)
    return (after - speed) / time


class Forces:
    """Computes the bodies' accelerations from everything except contacts and joints.

    `field` is each body's acceleration before drag and friction. `varied` marks the bodies whose acceleration depends
    on their position.
    """

    def __init__(self, world: World, mobility: Mobility) -> None:
        self._world, self._inverse_mass, bodies = world, mobility.inverse_mass, world.bodies
        self._steady = bodies.gravity * bodies.moves + bodies.force * mobility.inverse_mass
        self._angular_push = bodies.torque * mobility.inverse_inertia
        traits = np.maximum(bodies.traits, 0).T
        self._drag, air, friction = traits[[Trait.DRAG, Trait.AIR_DRAG, Trait.TABLE_FRICTION]] * bodies.moves
        self._spin_drag, spin_friction = traits[[Trait.SPIN_DRAG, Trait.SPIN_FRICTION]] * bodies.turns
        self._air, self._friction, self._spin_friction = (
            trait if trait.any() else None for trait in (air, friction, spin_friction)
        )
        self.varied = bodies.moves & (world.slope is not None or bool(world.belts))
        self.varied[world.pulls.receiver] = True
        self._varies = bool(self.varied.any())
        self.field = self._field()

    def moved(self, time: Array) -> None:
        """Updates `field` after the bodies have moved for `time`, and corrects their velocities (velocity Verlet)."""
        if self._varies:
            before, self.field = self.field, self._field()
            self._world.bodies.velocity += (self.field - before) * (time / 2)

    def acceleration(self, time: Array) -> Acceleration:
        """Returns each body's mean acceleration over its next `time` seconds, including drag, friction and belts."""
        bodies = self._world.bodies
        slip, friction = bodies.velocity, self._friction
        for belt in self._world.belts:
            local = (bodies.position - belt.centre) / belt.heading
            on = bodies.moves & (np.abs(local.real) <= belt.half.real) & (np.abs(local.imag) <= belt.half.imag)
            slip = np.where(on, bodies.velocity - belt.speed * belt.heading, slip)
            friction = np.maximum(on * belt.grip, 0 if friction is None else friction)
        return Acceleration(
            _resisted_acceleration(slip, self.field, time, self._drag, self._air, friction),
            _resisted_acceleration(bodies.spin, self._angular_push, time, self._spin_drag, None, self._spin_friction),
        )

    def max_step(self, speed: Array, min_step: float) -> Array:
        """Returns the time for which each body's acceleration may be taken as constant, but at least `min_step`.

        A step ends where friction brings a body to rest.
        """
        rate = np.maximum(self._drag, self._spin_drag) + (0 if self._air is None else 2 * self._air * speed)
        step = _MAX_SLOWING / (rate + 1e-30)
        if self._friction is not None:
            sliding = (speed > 1e-9 * self._friction) & (self._friction > 0)
            # On a path that another force bends, friction keeps changing direction, so the steps must be shorter.
            share = np.where(self.field == 0, 1, _MAX_SLOWING)
            step = np.where(sliding, np.minimum(step, share * speed / (self._friction + 1e-30)), step)
        return np.maximum(step, min_step)

    def _field(self) -> Array:
        """Returns each body's acceleration from gravity, applied forces, pulls and the table's slope."""
        world, field = self._world, self._steady
        position, pulls = world.bodies.position, world.pulls
        if len(pulls):
            apart = position[pulls.sender] - position[pulls.receiver]
            distance, rows = np.abs(apart), np.arange(len(pulls))
            below, lower, upper = knot_weights(pulls.span, distance)
            strength = pulls.curve[rows, below] * lower + pulls.curve[rows, below + 1] * upper
            force, total = apart * (strength / (distance + 1e-30)), np.zeros_like(field)
            np.add.at(total, pulls.receiver, force)
            np.subtract.at(total, pulls.sender, force)
            field = field + total * self._inverse_mass
        if world.slope is not None:
            field = field.copy()
            field[world.bodies.moves] += world.slope(position[world.bodies.moves])
        return field
