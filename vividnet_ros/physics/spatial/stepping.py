"""Runs one world through a schedule, and records its states and new contacts."""

import math
from collections import deque
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import mujoco
import numpy as np

from vividnet_ros import deadline
from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.physics.spatial.mjcf import TIME_STEP, Layout, joint_velocity
from vividnet_ros.physics.spatial.rigid_bodies import MAX_SPEED
from vividnet_ros.physics.spatial.schedule import Change, Event, Schedule
from vividnet_ros.physics.spatial.world import CHECK_STEPS, TABLE, RestDetector, World
from vividnet_ros.scene.planar.polygons import Array

# Two bodies that touch again within this many time steps have not parted, so that a rattle is listed as one contact.
_ONE_CONTACT_STEPS = 25
# A contact in the first steps is a lasting one, and is not listed, unless it closes faster than this, in m/s.
_START_STEPS, _MIN_START_SPEED = 5, 0.05
# A held body is let go when a support has moved this many metres, or when it is struck from the side at this speed.
_SUPPORT_MOVED, _MIN_STRIKE_SPEED = 0.004, 0.01
# A body that strikes it must have moved by more than this many metres.
_JITTER = 0.001
# A body bounces only if it has been faster than this, in m/s, within this many time steps, which outlast an impact.
_MIN_BOUNCE_SPEED, _BOUNCE_STEPS = 0.08, 16
# A finger lifts off once it is this deep in a body, in metres, plus the distance that it covers in this many seconds.
# It has then come down on that body, or jammed it.
_JAMMED_DEPTH, _JAMMED_S = 0.001, 0.006


class Touch(NamedTuple):
    """The beginning of a contact between two bodies, of which one may be the `TABLE` or a finger."""

    step: int
    pair: tuple[int, int]
    point: Array
    speed: float


def start_world(layout: Layout, settled: Collection[int] = ()) -> World:
    """Returns the layout's world, in which any body that has not `settled` starts eased out of its overlaps."""
    world = World(layout)
    if len(settled) < len(layout.bodies):
        world.hold(settled)
        world.separate()
        world.start_positions = world.data.qpos.copy()
        world.reset()
    return world


class Run:
    """One simulation of a world. It skips the time steps in which everything is at rest.

    `held` maps the bodies that something unseen holds to their possible supports. `touches` is filled only if
    `lists_contacts` is set.
    """

    def __init__(
        self, world: World, schedule: Schedule, held: Mapping[int, Sequence[int]], lists_contacts: bool = False
    ) -> None:
        world.reset()
        world.model.opt.gravity[:2] += schedule.gravity.real, schedule.gravity.imag
        self._world, self._events = world, deque(schedule.events)
        self.step, self._rest, self.touches = 0, RestDetector(world), list[Touch]()
        self._held = {} if schedule.gravity else dict(held)
        world.hold(self._held)
        self._release([index for index, _ in schedule.forces])
        self._first = world.states() if held or schedule.forces else np.zeros(0)
        self._forces = [(index, values, self._arm(index, values[4])) for index, values in schedule.forces]
        self._lowered, self._lists_contacts = dict[int, float](), lists_contacts
        # The step at which each pair last parted, or infinity while it touches.
        self._parted, self._geoms, self._pairs = dict[tuple[int, int], float](), b"", set[tuple[int, int]]()
        self._steps, self._positions, self._velocities = list[int](), list[Array](), list[Array]()
        self._last_fast = np.full(len(world.dofs), -np.inf)
        self._update_bounce(world.speeds())
        self._apply_forces()
        self._apply_events()
        self._record()

    def advance(self, last: int) -> None:
        """Simulates up to the time step `last`."""
        model, data, events = self._world.model, self._world.data, self._events
        while self.step < last:
            if events and events[0].step <= self.step:
                self._apply_events()
            stop = min(last, events[0].step) if events else last
            if self._rest.is_at_rest and not self._lowered:
                data.qvel, self._velocities[-1][:], self.step = 0, 0, stop
                self._record()
                continue
            count = min(stop - self.step, CHECK_STEPS - self.step % CHECK_STEPS)
            if self._lists_contacts or self._held:
                for _ in range(count):
                    mujoco.mj_step(model, data)
                    if (geoms := data.contact.geom.tobytes()) != self._geoms:
                        self._geoms = geoms
                        self._note_contacts()
                    self.step += 1
                    self._record()
            else:
                mujoco.mj_step(model, data, count)
                self.step += count
                self._record()
            if self.step % CHECK_STEPS == 0:
                self._check()
        self._world.check()

    def states_at(self, seconds: Array) -> Array:
        """Returns the (times, bodies, SOLID_STATE) states at times up to the present, by linear interpolation."""
        steps, wanted = np.array(self._steps), seconds / TIME_STEP
        after = np.searchsorted(steps, wanted - 1e-6).clip(0, len(steps) - 1)
        before = (after - 1).clip(0)
        shares = ((wanted - steps[before]) / np.maximum(steps[after] - steps[before], 1)).clip(0, 1)[:, None]
        early, late, velocities = (
            np.array([rows[index] for index in indices.tolist()])
            for rows, indices in ((self._positions, before), (self._positions, after), (self._velocities, after))
        )
        states = self._world.states(early + shares * (late - early), velocities)
        states[..., 3:7] /= np.linalg.norm(states[..., 3:7], axis=-1, keepdims=True)
        return states

    def _record(self) -> None:
        self._steps.append(self.step)
        self._positions.append(self._world.data.qpos.copy())
        self._velocities.append(self._world.data.qvel.copy())

    def _check(self) -> None:
        """Looks for rest, failures, jammed fingers and supports that have moved, and updates the forces' torques."""
        deadline.left()
        world = self._world
        world.check()
        speeds = world.speeds()
        self._rest.update()
        self._update_bounce(speeds)
        if (fastest := speeds.max()) > 100 * MAX_SPEED:
            cause = f"{world.bodies[int(speeds.argmax())].name} reaches {fastest:.3g} m/s"
            raise VividNetError(
                f"{cause}, which cannot be simulated. Check its mass, and the forces on it", Status.FAILED
            )
        if self._lowered and world.data.ncon:
            gaps, pairs = world.data.contact.dist, world.body_of_geom[world.data.contact.geom].max(axis=1)
            for finger in [f for f, depth in self._lowered.items() if (gaps[pairs == f] < -depth).any()]:
                self._park(finger)
                # What it squeezed would otherwise spring back.
                world.separate()
        if self._held:
            moved = np.linalg.norm(world.states()[:, :3] - self._first[:, :3], axis=1) > _SUPPORT_MOVED
            self._release([index for index, supports in self._held.items() if moved[list(supports)].any()])
        self._apply_forces()

    def _update_bounce(self, speeds: Array) -> None:
        if self._world.can_bounce:
            self._last_fast[speeds > _MIN_BOUNCE_SPEED] = self.step
            self._world.let_bounce(self.step - self._last_fast < _BOUNCE_STEPS)

    def _has_moved(self, index: int) -> bool:
        """Returns whether this is a finger, or a body that has done more than jitter."""
        return index >= len(self._first) or math.dist(self._world.states()[index, :3], self._first[index, :3]) > _JITTER

    def _release(self, indices: Sequence[int]) -> None:
        released = [index for index in set(indices) if self._held.pop(index, None) is not None]
        self._world.hold(released, False)
        if released:
            self._rest.restart()

    def _park(self, index: int) -> None:
        self._release([index, *(other for other, supports in self._held.items() if index in supports)])
        self._lowered.pop(index, None)
        self._world.park(index)

    def _note_contacts(self) -> None:
        """Lists the pairs that have begun to touch, and lets go of a held body that is struck."""
        world, contacts = self._world, self._world.data.contact
        owners = np.sort(world.body_of_geom[contacts.geom], axis=1)
        pairs = set(map(tuple, owners.tolist()))
        self._parted.update(dict.fromkeys(self._pairs - pairs, self.step))
        for pair in sorted(pairs - self._pairs):
            is_new, self._parted[pair] = self.step - self._parted.get(pair, -math.inf) > _ONE_CONTACT_STEPS, math.inf
            if not is_new:
                continue
            rows = np.flatnonzero((owners == pair).all(axis=1))
            addresses = contacts.efc_address[rows]
            speed = max(-world.data.efc_vel[addresses[addresses >= 0]].min(initial=0.0), 0.0)
            if self.step >= _START_STEPS or speed > _MIN_START_SPEED or pair[1] >= len(world.bodies):
                self.touches.append(Touch(self.step, pair, contacts.pos[rows].mean(axis=0), speed))
            if pair[0] != TABLE and speed > _MIN_STRIKE_SPEED and abs(contacts.frame[rows[0], 2]) < math.sqrt(0.5):
                self._release([a for a, b in (pair, pair[::-1]) if a in self._held and self._has_moved(b)])
        self._pairs = pairs

    def _arm(self, index: int, height: float) -> Array:
        """Returns the body's own vector from its centre of mass to the point in line with that at this height."""
        if math.isnan(height):
            return np.zeros(3)
        data = self._world.data
        mujoco.mj_kinematics(self._world.model, data)
        return data.xmat[1 + index, 6:] * (self._world.layout.up * height - data.xipos[1 + index, 2])

    def _wrench(self, index: int, values: Array, arm: Array) -> Array:
        """Returns the force and the torque about the centre of mass, for a row of `Actions.values`."""
        force = values[[0, 1, 3]]
        torque = np.cross(self._world.data.xmat[1 + index].reshape(3, 3) @ arm, force) if arm.any() else np.zeros(3)
        return np.append(force, torque + np.array([0, 0, values[2]]))

    def _apply_forces(self) -> None:
        if self._forces:
            self._world.data.xfrc_applied = 0
            for index, values, arm in self._forces:
                self._world.data.xfrc_applied[1 + index] += self._wrench(index, values, arm)

    def _apply_events(self) -> None:
        while self._events and self._events[0].step <= self.step:
            self._apply(self._events.popleft())
            self._rest.restart()
            self._update_bounce(self._world.speeds())

    def _apply(self, event: Event) -> None:
        world, (_, change, index, values) = self._world, event
        model, data, dofs = world.model, world.data, world.dofs[index]
        if change is Change.PARK:
            self._park(index)
        elif change is Change.LOWER:
            place = world.positions[index]
            data.qpos[place : place + 3], data.qvel[dofs][:3] = values[:3], values[3:6]
            radius, half_length = values[6:]
            model.geom_size[model.body_geomadr[1 + index], :2] = radius, max(half_length - radius, 1e-6)
            self._lowered[index] = _JAMMED_DEPTH + _JAMMED_S * math.hypot(*values[3:6])
            if any(b == index and depth > _JAMMED_DEPTH for (_, b), depth in world.overlaps().items()):
                self._park(index)
        elif change is Change.DRIVE:
            self._release([index])
            world.hold([index])
            body = world.bodies[index]
            data.qvel[dofs] = joint_velocity(replace(body, state=world.states()[index]), values)
        else:
            self._release([index])
            wrench = self._wrench(index, values, self._arm(index, values[4]))
            mujoco.mj_fwdPosition(model, data)
            impulse, change_of_velocity = np.zeros((2, 1, model.nv))
            mujoco.mj_applyFT(model, data, wrench[:3], wrench[3:], data.xipos[1 + index], 1 + index, impulse[0])
            mujoco.mj_solveM(model, data, change_of_velocity, impulse)
            data.qvel += change_of_velocity[0]
