"""Computes how bodies respond to impulses, given their masses and the joints between them.

A motion is a flattened (bodies, 3) array, with each body's x, y and angular components in turn.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import splu

from vividnet_ros.physics.planar.contacts import Acceleration
from vividnet_ros.physics.planar.world import Pairs, Trait, World
from vividnet_ros.scene.planar import polygons
from vividnet_ros.scene.planar.polygons import Array

# The share by which the diagonal of the joints' matrix is enlarged. Redundant joints, as in a closed linkage, would
# otherwise make it singular. It is tiny, since it also makes every joint that much softer.
_REGULARISATION = 1e-10


def packed(linear: Array, angular: Array) -> Array:
    """Interleaves the bodies' complex linear values and their angular values into one motion vector."""
    return np.stack((linear.real, linear.imag, angular), axis=1).ravel()


def unpacked(motion: Array) -> Acceleration:
    """Splits a motion vector into the bodies' complex linear values and their angular values."""
    return Acceleration(motion[0::3] + 1j * motion[1::3], motion[2::3])


def jacobian(
    bodies: int, pairs: Pairs, arms: tuple[Array, Array], directions: Array, twists: Array | float = 0
) -> sparse.csr_matrix:
    """Returns the constraint Jacobian, which maps a motion to the speed of each receiver's point from its sender's.

    `arms` lead from the senders' and the receivers' centres of mass to the points. `directions` is (directions, pairs),
    and each of its entries gives one row. `twists` adds that multiple of the pair's relative spin to a row.
    """
    levers = [polygons.cross(arm, directions) + twists for arm in arms]
    values = np.stack(
        (-directions.real, -directions.imag, -levers[0], directions.real, directions.imag, levers[1]), axis=-1
    )
    columns = (3 * np.stack((pairs.sender, pairs.receiver), axis=1)[..., None] + (0, 1, 2)).ravel()
    structure = (np.tile(columns.astype(np.int32), len(directions)), np.arange(0, values.size + 1, 6, dtype=np.int32))
    return sparse.csr_matrix((values.ravel(), *structure), shape=(directions.size, 3 * bodies))


class Mobility:
    """The bodies' inverse masses and joint constraints, which are solved with a sparse LU factorisation.

    `weights` is the diagonal of the inverse mass matrix. `mechanism` labels each group of mobile bodies that joints
    connect, so that an impulse on one moves them all.
    """

    def __init__(self, world: World) -> None:
        self._bodies, self._joints = bodies, joints = world.bodies, world.joints
        per_mass = np.exp(-bodies.traits[:, Trait.MASS])
        self.inverse_mass = per_mass * bodies.moves
        self.inverse_inertia = per_mass * np.exp(-bodies.traits[:, Trait.INERTIA]) * bodies.turns
        self.weights = packed(self.inverse_mass * (1 + 1j), self.inverse_inertia)
        self.mobile = bodies.moves | bodies.turns
        self.jointed = len(joints) > 0
        self.mechanism = np.arange(len(bodies))
        if self.jointed:
            ties = (self.mobile[joints.sender] & self.mobile[joints.receiver], (joints.sender, joints.receiver))
            graph = sparse.csr_matrix(ties, shape=(len(bodies),) * 2)
            graph.eliminate_zeros()
            self.mechanism = connected_components(graph, directed=False)[1]
            self.update_pose()

    def update_pose(self) -> None:
        """Factorises the joint constraints for the bodies' current poses, and projects the velocities onto them."""
        bodies, joints = self._bodies, self._joints
        (first, second), slides = self._arms(bodies.turn), joints.axis != 0
        across = 1j * joints.axis * np.exp(1j * bodies.turn[joints.sender])
        if slides.any():
            first = np.where(slides, bodies.position[joints.receiver] + second - bodies.position[joints.sender], first)
        # Each joint has two rows: x and y for a hinge, and for a slider the offset from its line and the relative turn.
        directions = np.stack((np.where(slides, across, 1), np.where(slides, 0, 1j)))
        self._jacobian = jacobian(len(bodies), joints, (first, second), directions, np.outer((0.0, 1.0), slides))
        self._row_responses = sparse.csr_matrix(self._jacobian.multiply(self.weights)).T
        compliance = self._jacobian @ self._row_responses
        diagonal = compliance.diagonal()
        self._solve = splu(
            sparse.csc_matrix(compliance + sparse.diags(_REGULARISATION * diagonal + (diagonal == 0)))
        ).solve
        self.project_velocities()

    def project_velocities(self) -> None:
        """Removes the part of the bodies' velocities and spins that the joints forbid."""
        if self.jointed:
            bodies = self._bodies
            bodies.velocity, bodies.spin = unpacked(self.allowed(packed(bodies.velocity, bodies.spin)))

    def allowed(self, motion: Array) -> Array:
        """Returns the nearest motion that the joints allow, with distance weighted by mass."""
        return motion - self._row_responses @ self._solve(self._jacobian @ motion) if self.jointed else motion

    def response(self, impulses: Array) -> Array:
        """Returns the change of motion that these packed impulses cause, with the joints holding."""
        return self.allowed(self.weights * impulses)

    def joint_acceleration(self, acceleration: Acceleration, time: Array) -> Acceleration:
        """Returns what the joints must add to `acceleration` in order to hold after each body's `time`."""
        bodies, joints = self._bodies, self._joints
        s, r, slides = joints.sender, joints.receiver, joints.axis != 0
        held = np.zeros(len(self.weights))
        # The first iteration finds the joints' forces, and the second corrects for how those forces bend the paths.
        for _ in range(2):
            linear, angular = unpacked(packed(*acceleration) + held)
            position = bodies.position + (bodies.velocity + linear * time / 2) * time
            turn = bodies.turn + (bodies.spin + angular * time / 2) * time
            first, second = self._arms(turn)
            apart = position[r] + second - position[s] - first
            across = polygons.cross(joints.axis * np.exp(1j * turn[s]), apart)
            error = np.stack((np.where(slides, across, apart.real), np.where(slides, turn[r] - turn[s], apart.imag)))
            held -= self._row_responses @ self._solve((2 * error / time[r] ** 2).ravel())
        return unpacked(held)

    def _arms(self, turn: Array) -> tuple[Array, Array]:
        """Returns the vectors from the senders' and the receivers' centres of mass to their anchors."""
        anchors, headings = self._joints.anchors, np.exp(1j * turn)
        return anchors[:, 0] * headings[self._joints.sender], anchors[:, 1] * headings[self._joints.receiver]
