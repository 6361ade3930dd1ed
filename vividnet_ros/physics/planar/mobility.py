"""How bodies yield to impulses, given their masses and the joints between them.

A motion is (bodies, 3) numbers laid flat: along x, along y, and turning.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import splu

from vividnet_ros.physics.planar.contacts import Acceleration
from vividnet_ros.physics.planar.world import Pairs, Trait, World
from vividnet_ros.scene.planar import polygons
from vividnet_ros.scene.planar.polygons import Array

# Joints that repeat one another, as in a closed linkage, would otherwise have no single solution.
_SOFTNESS = 1e-10


def packed(linear: Array, angular: Array) -> Array:
    return np.stack((linear.real, linear.imag, angular), axis=1).ravel()


def unpacked(motion: Array) -> Acceleration:
    return Acceleration(motion[0::3] + 1j * motion[1::3], motion[2::3])


def jacobian(
    bodies: int, pairs: Pairs, arms: tuple[Array, Array], ways: Array, twists: Array | float = 0
) -> sparse.csr_matrix:
    """Turns a motion into the speeds at which the receivers' points leave the senders', along (ways, pairs)."""
    levers = [polygons.cross(arm, ways) + twists for arm in arms]
    values = np.stack((-ways.real, -ways.imag, -levers[0], ways.real, ways.imag, levers[1]), axis=-1)
    columns = (3 * np.stack((pairs.sender, pairs.receiver), axis=1)[..., None] + (0, 1, 2)).ravel()
    structure = (np.tile(columns.astype(np.int32), len(ways)), np.arange(0, values.size + 1, 6, dtype=np.int32))
    return sparse.csr_matrix((values.ravel(), *structure), shape=(ways.size, 3 * bodies))


class Mobility:
    """Bodies of one `mechanism` are joined, so that an impulse on one moves them all."""

    def __init__(self, world: World) -> None:
        self._bodies, self._joints = bodies, joints = world.bodies, world.joints
        yielding = np.exp(-bodies.traits[:, Trait.MASS])
        self.inverse_mass = yielding * bodies.moves
        self.inverse_inertia = yielding * np.exp(-bodies.traits[:, Trait.INERTIA]) * bodies.turns
        self.weights = packed(self.inverse_mass * (1 + 1j), self.inverse_inertia)
        self.mobile = bodies.moves | bodies.turns
        self.jointed = len(joints) > 0
        self.mechanism = np.arange(len(bodies))
        if self.jointed:
            ties = (self.mobile[joints.sender] & self.mobile[joints.receiver], (joints.sender, joints.receiver))
            graph = sparse.csr_matrix(ties, shape=(len(bodies),) * 2)
            graph.eliminate_zeros()
            self.mechanism = connected_components(graph, directed=False)[1]
            self.pose()

    def pose(self) -> None:
        """Takes in where the jointed bodies now are, and drops the part of their motion that the joints forbid."""
        bodies, joints = self._bodies, self._joints
        (first, second), slides = self._arms(bodies.turn), joints.axis != 0
        across = 1j * joints.axis * np.exp(1j * bodies.turn[joints.sender])
        if slides.any():
            first = np.where(slides, bodies.position[joints.receiver] + second - bodies.position[joints.sender], first)
        ways = np.stack((np.where(slides, across, 1), np.where(slides, 0, 1j)))
        self._rows = jacobian(len(bodies), joints, (first, second), ways, np.outer((0.0, 1.0), slides))
        self._yielding = sparse.csr_matrix(self._rows.multiply(self.weights)).T
        stiffness = self._rows @ self._yielding
        give = stiffness.diagonal()
        self._solve = splu(sparse.csc_matrix(stiffness + sparse.diags(_SOFTNESS * give + (give == 0)))).solve
        self.restrain()

    def restrain(self) -> None:
        if self.jointed:
            bodies = self._bodies
            bodies.velocity, bodies.spin = unpacked(self.allowed(packed(bodies.velocity, bodies.spin)))

    def allowed(self, motion: Array) -> Array:
        """The nearest motion that the joints allow."""
        return motion - self._yielding @ self._solve(self._rows @ motion) if self.jointed else motion

    def response(self, impulses: Array) -> Array:
        return self.allowed(self.weights * impulses)

    def holding(self, acceleration: Acceleration, time: Array) -> Acceleration:
        """What the joints add to an acceleration, so as still to hold after each body's `time`."""
        bodies, joints = self._bodies, self._joints
        s, r, slides = joints.sender, joints.receiver, joints.axis != 0
        held = np.zeros(len(self.weights))
        # The first round finds the pull of the joints, and the second takes in how that bends the paths.
        for _ in range(2):
            linear, angular = unpacked(packed(*acceleration) + held)
            position = bodies.position + (bodies.velocity + linear * time / 2) * time
            turn = bodies.turn + (bodies.spin + angular * time / 2) * time
            first, second = self._arms(turn)
            apart = position[r] + second - position[s] - first
            across = polygons.cross(joints.axis * np.exp(1j * turn[s]), apart)
            error = np.stack((np.where(slides, across, apart.real), np.where(slides, turn[r] - turn[s], apart.imag)))
            held -= self._yielding @ self._solve((2 * error / time[r] ** 2).ravel())
        return unpacked(held)

    def _arms(self, turn: Array) -> tuple[Array, Array]:
        anchors, headings = self._joints.anchors, np.exp(1j * turn)
        return anchors[:, 0] * headings[self._joints.sender], anchors[:, 1] * headings[self._joints.receiver]
