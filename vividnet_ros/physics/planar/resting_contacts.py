"""Contacts that last: bodies that lie on, lean against or push one another."""

import numpy as np

from vividnet_ros.physics.planar.contacts import Acceleration, Contacts
from vividnet_ros.physics.planar.mobility import Mobility, jacobian, packed, unpacked
from vividnet_ros.physics.planar.world import Trait, World
from vividnet_ros.scene.planar.polygons import Array

_MOST_ROUNDS, _ROUNDS_A_LOOK = 40, 4
# Rounds end when they move no surface by more than this share of the slop in a step.
_SETTLED = 2e-4
# Forces that can never be met, as under a driven body, must not grow from step to step without end.
_REMEMBERED = 0.999


class RestingContactSolver:
    """Finds the forces at lasting contacts, starting from those of the step before."""

    def __init__(self, world: World, mobility: Mobility) -> None:
        self._world, self._mobility = world, mobility
        self._keys, self._forces = np.zeros(0, np.int64), np.zeros((2, 0))

    def forget(self) -> None:
        self._keys = self._keys[:0]

    def solve(
        self, contacts: Contacts, curve: Array, free: Acceleration, step: float
    ) -> tuple[Acceleration, Acceleration, Array]:
        """The acceleration that keeps the surfaces from crossing within `step`, and a shift that eases apart those
        that have, without giving them any speed. The third result marks the contacts that have just begun to bear.

        `curve` is each gap's second derivative under the `free` acceleration.
        """
        world, mobility, bodies = self._world, self._mobility, self._world.bodies
        s, r, slop = contacts.sender, contacts.receiver, bodies.slop[contacts.sender]
        rows = jacobian(len(bodies), contacts, contacts.surface_arms(world), np.outer((1, 1j), contacts.normal))
        columns = rows.T
        # A body is shared out among its contacts, so that all may be solved at once and none overshoots.
        shares = mobility.weights * np.bincount(np.append(s, r), minlength=len(bodies)).repeat(3)
        give = (rows.data**2 * shares[rows.indices]).reshape(2, -1, 6).sum(axis=2)
        stiffness = (give > 1e-9 * give.max(axis=0)) / (1.3 * give + 1e-300)
        demand = (rows @ packed(bodies.velocity, bodies.spin)).reshape(2, -1) / step
        demand[0] += curve + np.maximum(contacts.gap + slop, 0) / step**2
        demand[1] += (rows @ packed(*free))[len(contacts) :]
        friction = np.abs(bodies.traits[s, Trait.FRICTION] * bodies.traits[r, Trait.FRICTION])

        keys = (r * len(world.hull.probes) + contacts.probe) * len(world.hull.faces) + contacts.face
        forces = before = leading = self._recalled(keys)
        for count in range(1, _MOST_ROUNDS + 1):
            found = leading - stiffness * (
                demand + (rows @ mobility.response(columns @ leading.ravel())).reshape(2, -1)
            )
            found[0] = np.maximum(found[0], 0)
            found[1] = np.minimum(np.maximum(found[1], -friction * found[0]), friction * found[0])
            change, forces = found - forces, found
            if count % _ROUNDS_A_LOOK == 0 and (np.abs(change) * give * step**2 <= _SETTLED * slop).all():
                break
            leading = forces + change * ((count - 1) / (count + 2))
        order = np.argsort(keys)
        self._keys, self._forces = keys[order], _REMEMBERED * forces[:, order]

        sunk = np.zeros_like(forces)
        sunk[0] = stiffness[0] * np.maximum(-contacts.gap - 2 * slop, 0)
        support, shift = (unpacked(mobility.response(columns @ pushes.ravel())) for pushes in (forces, sunk))
        return support, shift, (forces[0] > 0) & (before[0] == 0)

    def _recalled(self, keys: Array) -> Array:
        if not len(self._keys):
            return np.zeros((2, len(keys)))
        place = np.minimum(np.searchsorted(self._keys, keys), len(self._keys) - 1)
        return self._forces[:, place] * (self._keys[place] == keys)
