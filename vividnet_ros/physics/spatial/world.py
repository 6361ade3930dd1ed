"""A compiled MuJoCo model with its data, whose warnings and errors become our own errors."""

import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import mujoco
import numpy as np

from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.physics.spatial.mjcf import PARKED, Layout, joint_velocity, mjcf_of
from vividnet_ros.physics.spatial.rigid_bodies import Mount
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.spatial.rotations import composed, crossed, rotated

# A held body's joint gets this many times the heaviest body's mass as inertia, so that no force moves it.
_HELD_INERTIA = 1e10
# The solver scales its tolerance by the inertia of the bodies in contact, so beside a held one it would stop at once.
_TOLERANCE = 1e-10 / _HELD_INERTIA
# Everything is at rest once no point has moved by this many metres in this many time steps, which is 1 mm/s.
_REST_DISTANCE, _REST_STEPS = 4e-5, 20
# A contact between slow bodies has at least this damping, in 1/s, as for a restitution of about 0.15. Real things stop
# bouncing too, and an undamped stack would shake itself apart.
_RESTING_DAMPING = 300.0
# Rest and failures are looked for once in this many time steps.
CHECK_STEPS = 4
# Bodies are separated until no overlap is deeper than this, in metres, or for at most this many time steps.
_SEPARATED, _MAX_SEPARATING_STEPS = 3e-4, 60
# The index of the table, where a body's is wanted.
TABLE = -1
# MuJoCo has one handler of warnings for the whole process.
_HANDLER_LOCK = threading.RLock()


@contextmanager
def quietly() -> Iterator[None]:
    """Keeps MuJoCo from printing warnings and writing a log file, and turns its errors into a `VividNetError`."""
    with _HANDLER_LOCK:
        handler = mujoco.get_mju_user_warning()
        mujoco.set_mju_user_warning(lambda _: None)
        try:
            yield
        except mujoco.FatalError as error:
            raise VividNetError(f"the scene cannot be simulated: {error}", Status.FAILED) from None
        finally:
            mujoco.set_mju_user_warning(handler)


class World:
    """The bodies of a layout and then its fingers, each known by its index. Use it within `quietly`."""

    def __init__(self, layout: Layout) -> None:
        self.layout, self.bodies = layout, layout.bodies
        try:
            self.model = model = mujoco.MjModel.from_xml_string(mjcf_of(layout))
        except ValueError as error:
            raise VividNetError(f"the scene cannot be simulated: {' '.join(str(error).split())}") from None
        model.opt.tolerance = _TOLERANCE
        self.data = mujoco.MjData(model)
        self.body_of_geom: Array = model.geom_bodyid - 1
        self.positions: list[int] = model.jnt_qposadr.tolist()
        self.dofs = [
            slice(first, first + count)
            for first, count in zip(model.body_dofadr[1:], model.body_dofnum[1:], strict=True)
        ]
        self.jointed = [i for i, body in enumerate(self.bodies) if body.mount in (Mount.PINNED, Mount.SLIDING)]
        self.radii = np.array([body.radius for body in self.bodies])
        # For each degree of freedom, the speed of the body's furthest point at a rate of 1.
        self._reach, self._first_dofs = np.ones(model.nv), model.body_dofadr[1:].copy()
        for dofs, body, radius in zip(self.dofs, self.bodies, self.radii, strict=False):
            self._reach[dofs][0 if body.mount is Mount.PINNED else 3 :] = radius
        # The same for each coordinate of the joints. A quaternion changes at half the rate of its turn.
        self.position_reach = np.ones(model.nq)
        for first, body, radius in zip(self.positions, self.bodies, self.radii, strict=False):
            if body.mount is Mount.PINNED:
                self.position_reach[first] = radius
            elif body.mount is not Mount.SLIDING:
                self.position_reach[first + 3 : first + 7] = 2 * radius
        self._inertia, self._places = model.dof_M0.copy(), model.body_pos.copy()
        self._damping = model.pair_solref[:, 1].copy()
        self._bouncy = np.flatnonzero(self._damping > -_RESTING_DAMPING)
        self._bouncy_bodies = self.body_of_geom[np.array([model.pair_geom1, model.pair_geom2])[:, self._bouncy]]
        self._held_inertia = _HELD_INERTIA * model.body_mass.max()
        self._velocities = np.concatenate([*map(joint_velocity, self.bodies), np.zeros(6 * layout.fingers)])
        self.start_positions: Array = model.qpos0.copy()
        self.reset()

    def reset(self) -> None:
        """Returns to the start, with the fixed bodies and the fingers held."""
        model = self.model
        mujoco.mj_resetData(model, self.data)
        self.data.qpos, self.data.qvel = self.start_positions, self._velocities
        model.dof_armature, model.dof_M0, model.body_pos = 0, self._inertia, self._places
        model.opt.gravity = self.layout.gravity
        self.let_bounce(np.zeros(len(self.dofs), bool))
        self.hold(i for i in range(len(self.dofs)) if i >= len(self.bodies) or self.bodies[i].is_fixed)

    def hold(self, indices: Iterable[int], held: bool = True) -> None:
        """Makes bodies keep their velocities whatever acts on them, or lets them go again."""
        for index in indices:
            dofs, extra = self.dofs[index], self._held_inertia * held
            self.model.dof_armature[dofs], self.model.dof_M0[dofs] = extra, self._inertia[dofs] + extra

    @property
    def can_bounce(self) -> bool:
        return bool(len(self._bouncy))

    def let_bounce(self, fast: Array) -> None:
        """Gives the contacts of the bodies in this mask their own restitution, and damps all others."""
        lively = np.append(fast, False)[self._bouncy_bodies].any(axis=0)
        self.model.pair_solref[self._bouncy, 1] = np.where(lively, self._damping[self._bouncy], -_RESTING_DAMPING)

    def speeds(self) -> Array:
        """Returns about the speed of the fastest point of each body and finger."""
        return np.maximum.reduceat(np.abs(self.data.qvel) * self._reach, self._first_dofs)

    def park(self, index: int) -> None:
        """Takes a body or a finger out of the scene."""
        self.hold([index])
        self.data.qvel[self.dofs[index]], z = 0, self.layout.up * PARKED * (2 + index)
        if index in self.jointed:
            self.model.body_pos[1 + index, 2] = z
        else:
            self.data.qpos[self.positions[index] + 2] = z

    def step(self, count: int = 1) -> None:
        """Advances by time steps, and raises an error if MuJoCo had to warn."""
        mujoco.mj_step(self.model, self.data, count)
        self.check()

    def check(self) -> None:
        """Raises an error that names the fastest body if the simulation has failed."""
        if (counts := self.data.warning.number).any():
            warning = mujoco.mjtWarning(int(counts.argmax()))
            if warning in (mujoco.mjtWarning.mjWARN_CONTACTFULL, mujoco.mjtWarning.mjWARN_CNSTRFULL):
                raise VividNetError("the scene has too many contacts to be simulated", Status.OVER_LIMIT)
            number = self.data.warning.lastinfo[int(warning)]
            starts = self.positions if warning == mujoco.mjtWarning.mjWARN_BADQPOS else [d.start for d in self.dofs]
            body = self.bodies[min(int(np.searchsorted(starts, number, "right")), len(self.bodies)) - 1]
            advice = "Check its mass, and the forces on it"
            raise VividNetError(f"the simulation became unstable at {body.name}. {advice}", Status.FAILED)

    def overlaps(self) -> dict[tuple[int, int], float]:
        """Returns the depth by which each touching pair overlaps. The lower index is first, and may be `TABLE`."""
        mujoco.mj_kinematics(self.model, self.data)
        mujoco.mj_collision(self.model, self.data)
        pairs, found = np.sort(self.body_of_geom[self.data.contact.geom], axis=1), dict[tuple[int, int], float]()
        for (a, b), gap in zip(pairs.tolist(), self.data.contact.dist.tolist(), strict=True):
            found[a, b] = max(found.get((a, b), 0.0), -gap)
        return found

    def separate(self) -> None:
        """Eases overlapping bodies apart, without giving them any speed. A contact would throw them apart."""
        velocities, gravity = self.data.qvel.copy(), self.model.opt.gravity.copy()
        belts, self.model.geom_surfacevel, self.model.opt.gravity = self.model.geom_surfacevel.copy(), 0, 0
        for _ in range(_MAX_SEPARATING_STEPS):
            self.data.qvel, before = 0, self.data.qpos.copy()
            self.step()
            if not self.data.ncon or self.data.contact.dist.min() > -_SEPARATED:
                self.data.qpos = before
                break
        self.data.qvel, self.model.opt.gravity, self.model.geom_surfacevel = velocities, gravity, belts

    def states(self, positions: Array | None = None, velocities: Array | None = None) -> Array:
        """Converts (…, nq) and (…, nv) joint values, by default the present ones, to (…, bodies, SOLID_STATE)."""
        positions = self.data.qpos if positions is None else positions
        velocities = self.data.qvel if velocities is None else velocities
        first = np.array(self.positions[: len(self.bodies)])[:, None]
        first_dof = np.array([dofs.start for dofs in self.dofs[: len(self.bodies)]])[:, None]
        # A jointed body has one value, so its row is first read past that, and then written again.
        states = np.concatenate(
            (
                positions.take(first + np.array([0, 1, 2, 4, 5, 6, 3]), axis=-1, mode="clip"),
                velocities.take(first_dof + np.arange(6), axis=-1, mode="clip"),
            ),
            axis=-1,
        )
        states[..., 10:] = rotated(states[..., 3:7], states[..., 10:])
        for index in self.jointed:
            value, rate = positions[..., first[index]], velocities[..., first_dof[index]]
            states[..., index, :] = self._jointed_state(index, value, rate)
        return states

    def _jointed_state(self, index: int, value: Array, rate: Array) -> Array:
        body, up, zero = self.bodies[index], np.array([0, 0, 1.0]), 0 * value
        if body.mount is Mount.SLIDING:
            rail = np.array([body.rail.real, body.rail.imag, 0])
            return np.concatenate((body.state[:3] + value * rail, body.state[3:7] + zero, rate * rail, zero * up), -1)
        turn = np.concatenate((np.sin(value / 2) * up, np.cos(value / 2)), axis=-1)
        pivot = np.array([body.pivot.real, body.pivot.imag, body.state[2]])
        arm = rotated(turn, body.state[:3] - pivot)
        return np.concatenate((pivot + arm, composed(turn, body.state[3:7]), crossed(rate * up, arm), rate * up), -1)


class RestDetector:
    """Tells when a world has come to rest. It goes by positions, since bodies in contact keep a slight jitter."""

    def __init__(self, world: World) -> None:
        self._world = world
        self.restart()

    def restart(self) -> None:
        """Forgets how long the world has been still."""
        self._anchor, self._still_steps = self._world.data.qpos.copy(), 0

    def update(self) -> None:
        """Takes in the world's positions. Call it once in every `CHECK_STEPS`."""
        self._still_steps += CHECK_STEPS
        if (np.abs(self._world.data.qpos - self._anchor) * self._world.position_reach).max() > _REST_DISTANCE:
            self.restart()

    @property
    def is_at_rest(self) -> bool:
        return self._still_steps >= _REST_STEPS
