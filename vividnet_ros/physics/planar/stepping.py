"""Advances a batch of scenes through time. Each scene has its own clock, and steps from one impact to the next."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from vividnet_ros.physics.planar.array_table import group_minimum
from vividnet_ros.physics.planar.contacts import (
    MAX_STEP_S,
    Acceleration,
    Approach,
    Contacts,
    MotionBounds,
    approach,
    near_contacts,
)
from vividnet_ros.physics.planar.forces import Forces
from vividnet_ros.physics.planar.impacts import ImpactEvents, resolve_impacts
from vividnet_ros.physics.planar.mobility import Mobility
from vividnet_ros.physics.planar.networks.interaction_network import InteractionNetwork
from vividnet_ros.physics.planar.resting_contacts import RestingContactSolver
from vividnet_ros.physics.planar.world import Bodies, Trait, World
from vividnet_ros.scene.planar.polygons import Array

# The maximum step, in seconds, in a scene with joints, lasting contacts or forces that vary with position. Their forces
# are held constant within a step, so a longer step is less accurate, and a shorter one is slower.
FINE_STEP_S = 1 / 60
# The minimum step, in seconds. It makes the clock advance even if impacts follow each other without a pause.
_MIN_STEP_S = 1e-6
# The maximum angle, in radians, through which a body may turn in one step when it could touch another. Gaps are
# predicted to second order, which fails for larger turns.
_MAX_TURN = 0.5
# The maximum angle, in radians, through which a jointed body may turn in one step. It is much smaller, since the joints
# are linearised once for each step.
_MAX_JOINT_TURN = 0.06
# In a scene with more mobile bodies than this, several impacts share a step, since a step for each would be too slow.
_CROWDED_BODIES = 12
# In such a scene a step may run past an impact, until the overlap is this share of the thinner feature's `depth`. The
# impact is then applied as from its true instant. The share must stay well below 1, where the contact would be lost.
_OVERRUN = 0.3
# The time constant, in seconds, with which a body's count of recent impacts decays. It is short, so that only a rapid
# series of impacts adds up, and ordinary bounces do not.
_IMPACT_DECAY_S = 0.002
# A body with more recent impacts than this is wedged, and its contacts are treated as lasting. It is above the count at
# which a body stops bouncing, so that this gentler measure is tried first.
_WEDGED_IMPACTS = 12


@dataclass(frozen=True)
class TimeStep:
    """One step of the scenes that are still running, during which every acceleration is constant.

    It is valid only until the next step is requested, since `bodies` then changes in place. The impacts that end this
    step are added to `impacts` only at that point.
    """

    scenes: Array  # The running scenes' indices in the original batch.
    rows: Array  # Their bodies' rows in the original batch.
    start: Array
    end: Array
    bodies: Bodies
    acceleration: Acceleration
    impacts: list[ImpactEvents]
    closing_speed: float  # The closing speed of the slowest impact that ends the step, or infinity if there is none.

    def at(self, body: Array, time: Array) -> Array:
        """Returns the (N, STATE) states of the given bodies, each `time` seconds after the start of its step."""
        bodies, states = self.bodies, np.empty((len(body), 6))
        gained, spun = self.acceleration.linear[body] * time, self.acceleration.angular[body] * time
        velocity, spin = bodies.velocity[body] + gained, bodies.spin[body] + spun
        position = bodies.position[body] + (velocity - gained / 2) * time
        states[:, 0], states[:, 1], states[:, 2] = (
            position.real,
            position.imag,
            bodies.turn[body] + (spin - spun / 2) * time,
        )
        states[:, 3], states[:, 4], states[:, 5] = velocity.real, velocity.imag, spin
        return states


def time_steps(network: InteractionNetwork, world: World, durations: Array) -> Iterator[TimeStep]:
    """Runs each scene for its duration, and yields each step just before taking it.

    It changes `world`, which cannot be used again.
    """
    scenes, rows, clock = np.arange(world.scenes), np.arange(len(world.bodies)), np.zeros(world.scenes)
    ends = np.maximum(durations, _MIN_STEP_S)
    while len(scenes):
        stepper = _Stepper(network, world, clock, ends)
        while 2 * np.count_nonzero(running := stepper.clock < ends) > len(scenes):
            step = stepper.plan(running)
            yield TimeStep(
                scenes, rows, stepper.clock, step.end, world.bodies, step.acceleration, step.impacts, step.closing
            )
            stepper.take(step)
        # Once half of the scenes have finished they are dropped, so that a few slow scenes do not keep the batch large.
        kept = np.flatnonzero(running)
        scenes, rows, clock, ends = scenes[kept], rows[running[world.bodies.scene]], stepper.clock[kept], ends[kept]
        world = world.take(kept)


@dataclass
class _Step:
    """A step that has been planned, but not yet taken."""

    end: Array
    acceleration: Acceleration
    impacts: list[ImpactEvents]
    closing: float = np.inf
    joint_acceleration: Acceleration | None = None  # The part of `acceleration` that the joints cause.
    shift: Acceleration | None = None  # The position correction that separates overlapping bodies.
    expected: tuple[Contacts, Array] | None = None  # The impacts within the step, and the seconds until each.


def _sum(a: Acceleration, b: Acceleration | None) -> Acceleration:
    return a if b is None else Acceleration(a.linear + b.linear, a.angular + b.angular)


class _Stepper:
    """Plans and takes the steps of one world. `clock` holds each scene's current time."""

    def __init__(self, network: InteractionNetwork, world: World, clock: Array, ends: Array) -> None:
        self._network, self._world, self.clock, self._ends = network, world, clock, ends
        self._mobility = Mobility(world)
        self._forces, self._resting_solver = Forces(world, self._mobility), RestingContactSolver(world, self._mobility)
        bodies, piece_pairs = world.bodies, world.piece_pairs
        piece_pairs.due[~(self._mobility.mobile[piece_pairs.sender] | self._mobility.mobile[piece_pairs.receiver])] = (
            np.inf
        )
        fine = np.append(bodies.scene[self._forces.varied], bodies.scene[world.joints.receiver])
        self._max_step = np.where(np.bincount(fine, minlength=world.scenes), FINE_STEP_S, MAX_STEP_S)
        self._crowded = np.bincount(bodies.scene[self._mobility.mobile], minlength=world.scenes) > _CROWDED_BODIES
        self._skin = np.maximum(bodies.traits[:, Trait.MARGIN], 0) + 2 * bodies.slop
        self._shaped, self._first_bodies = bodies.sweep > 0, np.searchsorted(bodies.scene, np.arange(world.scenes))

    def plan(self, running: Array) -> _Step:
        """Chooses the end of each scene's next step and the accelerations during it, and finds its impacts."""
        world, bodies, scene = self._world, self._world.bodies, self._world.bodies.scene
        limit = self._apply_due_actions()
        speed = np.abs(bodies.velocity)
        length = np.minimum(self._horizon(speed), np.maximum(limit - self.clock, _MIN_STEP_S))
        time = length[scene]
        free = self._forces.acceleration(time)
        if self._mobility.jointed:
            free = _sum(free, self._mobility.joint_acceleration(free, np.maximum(time, FINE_STEP_S / 8)))
        # Bound each body's motion during the step, to find the contacts that could close.
        gained, spin = np.abs(free.linear) * time, (np.abs(bodies.spin) + np.abs(free.angular) * time) * self._shaped
        outline_speed = speed + gained + spin * bodies.sweep
        max_travel = np.where(running[scene], outline_speed * time + self._skin, -np.inf)
        bounds = MotionBounds(bodies.velocity * time, gained * time / 2 + self._skin, spin * time, max_travel)
        step, support = _Step(limit, free, []), None
        if contacts := near_contacts(world, np.exp(1j * bodies.turn), bounds):
            coming = approach(world, contacts, free)
            if support := self._solve_resting(contacts, coming, step, length):
                coming = approach(world, contacts, free := _sum(free, support))
                spin = (np.abs(bodies.spin) + np.abs(free.angular) * time) * self._shaped
            length = self._until_impact(contacts, coming, step, outline_speed, spin, length)
        step.end = np.where(self.clock + length > limit - _MIN_STEP_S, limit, self.clock + length)
        # Now that the step's length is known, compute the accelerations for that length.
        time = np.maximum(step.end - self.clock, _MIN_STEP_S)[scene]
        step.acceleration = _sum(self._forces.acceleration(time), support)
        if self._mobility.jointed:
            step.joint_acceleration = self._mobility.joint_acceleration(
                step.acceleration, np.maximum(time, FINE_STEP_S / 8)
            )
            step.acceleration = _sum(step.acceleration, step.joint_acceleration)
        return step

    def take(self, step: _Step) -> None:
        """Moves the bodies to the end of the planned step, and resolves its impacts."""
        world, bodies, (linear, angular) = self._world, self._world.bodies, step.acceleration
        length, self.clock = step.end - self.clock, step.end
        time = length[bodies.scene]
        gained, spun = linear * time, angular * time
        shift, turn = (bodies.velocity + gained / 2) * time, (bodies.spin + spun / 2) * time
        if step.shift:
            shift, turn = shift + step.shift.linear, turn + step.shift.angular
        bodies.position += shift
        bodies.turn += turn
        bodies.velocity += gained
        bodies.spin += spun
        bodies.travel += np.abs(shift) + np.abs(turn) * bodies.sweep
        bodies.recent_impacts /= 1 + time / _IMPACT_DECAY_S
        self._forces.moved(time)
        if step.joint_acceleration:
            # RATTLE integration: half of the joints' impulse is applied in the new pose, which keeps a swing's energy.
            bodies.velocity -= step.joint_acceleration.linear * (time / 2)
            bodies.spin -= step.joint_acceleration.angular * (time / 2)
            self._mobility.update_pose()
        if step.expected:
            contacts, due = step.expected
            scene = bodies.scene[contacts.sender]
            earliest = -np.minimum(self.clock[scene], FINE_STEP_S)
            impacts = resolve_impacts(
                self._network, world, self._mobility, contacts, due - length[scene], earliest, step.acceleration
            )
            step.impacts += [impacts] if impacts else []

    def _apply_due_actions(self) -> Array:
        """Applies the timed actions that are due, and returns the time of each scene's next action or its end."""
        bodies, timed_actions, mobility = self._world.bodies, self._world.timed_actions, self._mobility
        if not len(timed_actions):
            return self._ends
        due = timed_actions.time <= self.clock[bodies.scene[timed_actions.receiver]]
        if due.any():
            now, self._world.timed_actions = timed_actions.take(due), timed_actions.take(~due)
            bodies.velocity[now.receiver[now.driven]], bodies.spin[now.receiver[now.driven]] = 0, 0
            for motion, change, inverse_mass in (
                (bodies.velocity, now.linear, mobility.inverse_mass),
                (bodies.spin, now.angular, mobility.inverse_inertia),
            ):
                np.add.at(motion, now.receiver, change * np.where(now.driven, 1, inverse_mass[now.receiver]))
            mobility.project_velocities()
        return group_minimum(
            self._ends, bodies.scene[self._world.timed_actions.receiver], self._world.timed_actions.time
        )

    def _horizon(self, speed: Array) -> Array:
        """Returns the maximum length of each scene's step if no bodies were to touch."""
        bodies, joints = self._world.bodies, self._world.joints
        horizon = np.minimum(
            self._max_step, np.minimum.reduceat(self._forces.max_step(speed, FINE_STEP_S / 4), self._first_bodies)
        )
        if len(joints):
            spin = np.maximum(np.abs(bodies.spin[joints.sender]), np.abs(bodies.spin[joints.receiver]))
            horizon = group_minimum(horizon, bodies.scene[joints.receiver], _MAX_JOINT_TURN / (spin + 1e-30))
        return horizon

    def _solve_resting(self, contacts: Contacts, coming: Approach, step: _Step, length: Array) -> Acceleration | None:
        """Solves the lasting contacts, and returns the acceleration that they cause, or None if there are none.

        It shortens `length` to the fine step in their scenes, and clears their `firm` flags so that they are not also
        treated as impacts.
        """
        world, bodies = self._world, self._world.bodies
        slop = bodies.slop[contacts.sender]
        strongest = np.maximum.reduceat(np.abs(self._forces.field), self._first_bodies)
        # A bounce slower than this would be over within a few steps, so it is treated as a lasting contact.
        slow = 1.5 * FINE_STEP_S * strongest[bodies.scene[contacts.sender]] + 0.5 * slop / FINE_STEP_S
        wedged = (
            np.maximum(bodies.recent_impacts[contacts.sender], bodies.recent_impacts[contacts.receiver])
            > _WEDGED_IMPACTS
        )
        lasts = contacts.firm & (contacts.gap < 2 * slop + slow * FINE_STEP_S) & ((np.abs(coming.rate) < slow) | wedged)
        if not lasts.any():
            self._resting_solver.forget()
            return None
        lasting, wedged = contacts.take(lasts), wedged[lasts]
        contacts.firm[lasts], contacts.gap[lasts] = False, 0
        support, step.shift, begun = self._resting_solver.solve(
            lasting, coming.curve[lasts], step.acceleration, FINE_STEP_S
        )
        scenes = bodies.scene[lasting.sender]
        length[scenes] = np.minimum(length[scenes], FINE_STEP_S)
        if begun.any():
            new = lasting.take(begun)
            point = bodies.position[new.receiver] + new.surface_arms(world)[1]
            speed = np.maximum(-coming.rate[lasts][begun], 0)
            step.impacts.append(ImpactEvents(new.sender, new.receiver, np.zeros(len(new)), point, speed))
        if wedged.any():
            # A wedged body is stopped at once, since it would sink in if it were slowed over a whole step.
            sudden = np.isin(bodies.scene, bodies.scene[lasting.sender[wedged]])
            bodies.velocity += support.linear * (sudden * FINE_STEP_S)
            bodies.spin += support.angular * (sudden * FINE_STEP_S)
            bodies.recent_impacts[sudden] = np.minimum(bodies.recent_impacts[sudden], _WEDGED_IMPACTS)
            return Acceleration(support.linear * ~sudden, support.angular * ~sudden)
        return support

    def _until_impact(
        self, contacts: Contacts, coming: Approach, step: _Step, outline_speed: Array, spin: Array, length: Array
    ) -> Array:
        """Returns each scene's step length, shortened to end just past its next impact.

        The impacts within the step are recorded in `step`. `outline_speed` and `spin` are upper bounds for each body's
        outline.
        """
        world, bodies, s, r = self._world, self._world.bodies, contacts.sender, contacts.receiver
        scene, slop = bodies.scene[s], bodies.slop[s]
        *_, time, speed = coming
        time[~contacts.firm & (contacts.gap < slop)] = np.inf
        overrun = slop
        if self._crowded.any():
            depth = np.minimum(world.hull.probes.depth[contacts.probe], world.hull.faces.depth[contacts.face])
            overrun = np.where(self._crowded[scene], _OVERRUN * depth, slop)
        stop = time + np.minimum(overrun / (speed + 1e-30), FINE_STEP_S / 2)
        if spin.any():
            sure = np.maximum(
                contacts.gap / (outline_speed[s] + outline_speed[r] + 1e-30),
                self._clear_for(contacts, coming, step, spin),
            )
            stop = np.maximum(stop, sure)
            stop = np.minimum(stop, np.maximum(sure, _MAX_TURN / (np.maximum(spin[s], spin[r]) + 1e-30)))
        length = np.maximum(group_minimum(length, scene, stop), _MIN_STEP_S)
        if len(due := (time <= length[scene]).nonzero()[0]):
            step.expected, step.closing = (contacts.take(due), time[due]), speed[due].min()
        return length

    def _clear_for(self, contacts: Contacts, coming: Approach, step: _Step, spin: Array) -> Array:
        """Returns a time for which each probe cannot reach its face, even if its path bends as sharply as possible."""
        bodies, s, r, (linear, angular) = self._world.bodies, contacts.sender, contacts.receiver, step.acceleration
        arm, apart = np.abs(contacts.receiver_arm), np.abs(bodies.position[r] - bodies.position[s])
        speed = np.abs(bodies.velocity[r] - bodies.velocity[s])
        angular = np.abs(angular) * self._shaped
        turning = spin[s]
        bend = np.abs(linear[r] - linear[s]) + ((turning + spin[r]) ** 2 + angular[s] + angular[r]) * arm
        bend += 3 * turning * speed + (turning**2 + angular[s]) * apart + 1e-30
        time = (coming.rate + np.sqrt(coming.rate**2 + 2 * bend * np.maximum(contacts.gap, 0))) / bend
        return time * ((self._world.hull.faces.sign[contacts.face] > 0) & (contacts.gap > 0))
