"""Solves lasting contacts, where bodies rest on, lean against or push one another."""

import numpy as np

from vividnet_ros.physics.planar.contacts import Acceleration, Contacts
from vividnet_ros.physics.planar.mobility import Mobility, jacobian, packed, unpacked
from vividnet_ros.physics.planar.world import Trait, World
from vividnet_ros.scene.planar.polygons import Array

# Bounds the cost of a step. Contacts that need more iterations, as in a tall pile, go on converging in later steps.
_MAX_ITERATIONS = 40
# Convergence is tested only this often, since the test itself takes time.
_ITERATIONS_PER_CHECK = 4
# Iteration ends when the last change of the forces would move no surface by more than this share of the slop in one
# step. A looser tolerance saves iterations, but lets resting bodies creep.
_CONVERGED = 2e-4
# The factor on the forces that are carried to the next step. It is just below 1, so that the force at a contact that
# can never be satisfied, as when a driven body crushes another, does not grow without bound.
_WARM_START_DECAY = 0.999


class RestingContactSolver:
    """Finds the normal and Coulomb friction forces at lasting contacts, by projected Jacobi iteration.

    The iteration uses Nesterov momentum, and is warm-started from the previous step's forces. It stops after
    `_MAX_ITERATIONS` even if it has not converged.
    """

    def __init__(self, world: World, mobility: Mobility) -> None:
        self._world, self._mobility = world, mobility
        self._keys, self._forces = np.zeros(0, np.int64), np.zeros((2, 0))

    def forget(self) -> None:
        """Discards the previous step's forces, so that the next solution starts from zero."""
        self._keys = self._keys[:0]

    def solve(
        self, contacts: Contacts, curve: Array, free: Acceleration, step: float
    ) -> tuple[Acceleration, Acceleration, Array]:
        """Returns the contacts' acceleration of each body, a position correction, and a mask of the new contacts.

        The acceleration keeps surfaces from overlapping by more than the slop within `step` seconds. The correction
        moves apart surfaces that overlap by more than twice the slop, without giving them any speed. A contact is new
        if it bears a load and did not in the previous step.

        `curve` is each gap's second derivative under the `free` acceleration.
        """
        world, mobility, bodies = self._world, self._mobility, self._world.bodies
        s, r, slop = contacts.sender, contacts.receiver, bodies.slop[contacts.sender]
        rows = jacobian(len(bodies), contacts, contacts.surface_arms(world), np.outer((1, 1j), contacts.normal))
        columns = rows.T
        # Mass splitting: a body's mass is divided among its contacts, so that solving all at once does not overshoot.
        shares = mobility.weights * np.bincount(np.append(s, r), minlength=len(bodies)).repeat(3)
        compliance = (rows.data**2 * shares[rows.indices]).reshape(2, -1, 6).sum(axis=2)
        stiffness = (compliance > 1e-9 * compliance.max(axis=0)) / (1.3 * compliance + 1e-300)
        # The relative acceleration that the forces must cancel: row 0 along the normals, and row 1 along the surfaces.
        demand = (rows @ packed(bodies.velocity, bodies.spin)).reshape(2, -1) / step
        demand[0] += curve + np.maximum(contacts.gap + slop, 0) / step**2
        demand[1] += (rows @ packed(*free))[len(contacts) :]
        friction = np.abs(bodies.traits[s, Trait.FRICTION] * bodies.traits[r, Trait.FRICTION])

        keys = (r * len(world.hull.probes) + contacts.probe) * len(world.hull.faces) + contacts.face
        forces = before = extrapolated = self._warm_start(keys)
        for count in range(1, _MAX_ITERATIONS + 1):
            found = extrapolated - stiffness * (
                demand + (rows @ mobility.response(columns @ extrapolated.ravel())).reshape(2, -1)
            )
            # Project onto the friction cone: a contact can only push, and its friction is limited by that push.
            found[0] = np.maximum(found[0], 0)
            found[1] = np.minimum(np.maximum(found[1], -friction * found[0]), friction * found[0])
            change, forces = found - forces, found
            if (
                count % _ITERATIONS_PER_CHECK == 0
                and (np.abs(change) * compliance * step**2 <= _CONVERGED * slop).all()
            ):
                break
            extrapolated = forces + change * ((count - 1) / (count + 2))
        order = np.argsort(keys)
        self._keys, self._forces = keys[order], _WARM_START_DECAY * forces[:, order]

        correction = np.zeros_like(forces)
        correction[0] = stiffness[0] * np.maximum(-contacts.gap - 2 * slop, 0)
        support, shift = (unpacked(mobility.response(columns @ pushes.ravel())) for pushes in (forces, correction))
        return support, shift, (forces[0] > 0) & (before[0] == 0)

    def _warm_start(self, keys: Array) -> Array:
        """Returns the previous step's (2, contacts) normal and friction forces, and 0 for contacts that are new."""
        if not len(self._keys):
            return np.zeros((2, len(keys)))
        place = np.minimum(np.searchsorted(self._keys, keys), len(self._keys) - 1)
        return self._forces[:, place] * (self._keys[place] == keys)
