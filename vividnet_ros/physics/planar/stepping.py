"""Moves a batch of scenes through time. Each has a clock of its own, and steps from one impact to the next."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from vividnet_ros.physics.planar.array_table import lowered
from vividnet_ros.physics.planar.contacts import (
    LONGEST_STEP_S,
    Acceleration,
    Approach,
    Contacts,
    MotionBounds,
    approach,
    near,
)
from vividnet_ros.physics.planar.forces import Forces
from vividnet_ros.physics.planar.impacts import ImpactEvents, strike
from vividnet_ros.physics.planar.mobility import Mobility
from vividnet_ros.physics.planar.networks.interaction_network import InteractionNetwork
from vividnet_ros.physics.planar.resting_contacts import RestingContactSolver
from vividnet_ros.physics.planar.world import Bodies, Trait, World
from vividnet_ros.scene.planar.polygons import Array

# The fine step is for joints, lasting contacts and forces that vary from place to place.
FINE_STEP_S, _SHORTEST_STEP_S = 1 / 60, 1e-6
# Gaps are followed to second order, which holds for this much turning. Joints allow less.
_MOST_TURN, _MOST_JOINT_TURN = 0.5, 0.06
# A crowd's impacts share steps: each may overrun by this share of its depth, and is then dated back.
_CROWD, _OVERRUN = 12, 0.3
# A body's count of recent impacts fades this fast. One that has had so many is wedged, and its contacts last.
_RATTLE_S, _WEDGED = 0.002, 12


@dataclass(frozen=True)
class TimeStep:
    """One step of the scenes that are not yet done. `scenes` and `rows` place them and their bodies in the batch.

    It holds until the next is asked for. `touches` gains this step's impacts only then.
    """

    scenes: Array
    rows: Array
    start: Array
    end: Array
    bodies: Bodies
    acceleration: Acceleration
    touches: list[ImpactEvents]
    closing: float  # The speed of the slowest impact that it ends in, or infinity.

    def at(self, body: Array, time: Array) -> Array:
        """The (N, STATE) states of these bodies, so many seconds after their scenes' starts."""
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
    """Runs each scene for its duration, and uses `world` up."""
    scenes, rows, clock = np.arange(world.scenes), np.arange(len(world.bodies)), np.zeros(world.scenes)
    ends = np.maximum(durations, _SHORTEST_STEP_S)
    while len(scenes):
        stepper = _Stepper(network, world, clock, ends)
        while 2 * np.count_nonzero(going := stepper.clock < ends) > len(scenes):
            step = stepper.plan(going)
            yield TimeStep(
                scenes, rows, stepper.clock, step.end, world.bodies, step.acceleration, step.touches, step.closing
            )
            stepper.take(step)
        # Finished scenes are dropped, so that a few slow ones do not carry all the rest along.
        kept = np.flatnonzero(going)
        scenes, rows, clock, ends = scenes[kept], rows[going[world.bodies.scene]], stepper.clock[kept], ends[kept]
        world = world.take(kept)


@dataclass
class _Step:
    end: Array
    acceleration: Acceleration
    touches: list[ImpactEvents]
    closing: float = np.inf
    holding: Acceleration | None = None
    shift: Acceleration | None = None
    expected: tuple[Contacts, Array] | None = None  # The impacts in it, and the seconds until each.


def _sum(a: Acceleration, b: Acceleration | None) -> Acceleration:
    return a if b is None else Acceleration(a.linear + b.linear, a.angular + b.angular)


class _Stepper:
    def __init__(self, network: InteractionNetwork, world: World, clock: Array, ends: Array) -> None:
        self._network, self._world, self.clock, self._ends = network, world, clock, ends
        self._mobility = Mobility(world)
        self._forces, self._supports = Forces(world, self._mobility), RestingContactSolver(world, self._mobility)
        bodies, links = world.bodies, world.links
        links.due[~(self._mobility.mobile[links.sender] | self._mobility.mobile[links.receiver])] = np.inf
        fine = np.append(bodies.scene[self._forces.varied], bodies.scene[world.joints.receiver])
        self._longest = np.where(np.bincount(fine, minlength=world.scenes), FINE_STEP_S, LONGEST_STEP_S)
        self._crowded = np.bincount(bodies.scene[self._mobility.mobile], minlength=world.scenes) > _CROWD
        self._skin = np.maximum(bodies.traits[:, Trait.MARGIN], 0) + 2 * bodies.slop
        self._shaped, self._firsts = bodies.sweep > 0, np.searchsorted(bodies.scene, np.arange(world.scenes))

    def plan(self, going: Array) -> _Step:
        world, bodies, scene = self._world, self._world.bodies, self._world.bodies.scene
        limit = self._cue()
        speed = np.abs(bodies.velocity)
        length = np.minimum(self._horizon(speed), np.maximum(limit - self.clock, _SHORTEST_STEP_S))
        time = length[scene]
        free = self._forces.acceleration(time)
        if self._mobility.jointed:
            free = _sum(free, self._mobility.holding(free, np.maximum(time, FINE_STEP_S / 8)))
        gained, spin = np.abs(free.linear) * time, (np.abs(bodies.spin) + np.abs(free.angular) * time) * self._shaped
        pace = speed + gained + spin * bodies.sweep
        room = np.where(going[scene], pace * time + self._skin, -np.inf)
        leeway = MotionBounds(bodies.velocity * time, gained * time / 2 + self._skin, spin * time, room)
        step, support = _Step(limit, free, []), None
        if contacts := near(world, np.exp(1j * bodies.turn), leeway):
            coming = approach(world, contacts, free)
            if support := self._support(contacts, coming, step, length):
                coming = approach(world, contacts, free := _sum(free, support))
                spin = (np.abs(bodies.spin) + np.abs(free.angular) * time) * self._shaped
            length = self._until_impact(contacts, coming, step, pace, spin, length)
        step.end = np.where(self.clock + length > limit - _SHORTEST_STEP_S, limit, self.clock + length)
        time = np.maximum(step.end - self.clock, _SHORTEST_STEP_S)[scene]
        step.acceleration = _sum(self._forces.acceleration(time), support)
        if self._mobility.jointed:
            step.holding = self._mobility.holding(step.acceleration, np.maximum(time, FINE_STEP_S / 8))
            step.acceleration = _sum(step.acceleration, step.holding)
        return step

    def take(self, step: _Step) -> None:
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
        bodies.rattle /= 1 + time / _RATTLE_S
        self._forces.moved(time)
        if step.holding:
            # RATTLE: the joints' second half-kick is taken in their new pose, which keeps a swing's energy.
            bodies.velocity -= step.holding.linear * (time / 2)
            bodies.spin -= step.holding.angular * (time / 2)
            self._mobility.pose()
        if step.expected:
            contacts, due = step.expected
            scene = bodies.scene[contacts.sender]
            earliest = -np.minimum(self.clock[scene], FINE_STEP_S)
            touches = strike(
                self._network, world, self._mobility, contacts, due - length[scene], earliest, step.acceleration
            )
            step.touches += [touches] if touches else []

    def _cue(self) -> Array:
        """Does what is due, and returns the time at which each scene must next stop."""
        bodies, timed_actions, mobility = self._world.bodies, self._world.timed_actions, self._mobility
        if not len(timed_actions):
            return self._ends
        due = timed_actions.time <= self.clock[bodies.scene[timed_actions.receiver]]
        if due.any():
            now, self._world.timed_actions = timed_actions.take(due), timed_actions.take(~due)
            bodies.velocity[now.receiver[now.driven]], bodies.spin[now.receiver[now.driven]] = 0, 0
            for motion, change, yielding in (
                (bodies.velocity, now.linear, mobility.inverse_mass),
                (bodies.spin, now.angular, mobility.inverse_inertia),
            ):
                np.add.at(motion, now.receiver, change * np.where(now.driven, 1, yielding[now.receiver]))
            mobility.restrain()
        return lowered(self._ends, bodies.scene[self._world.timed_actions.receiver], self._world.timed_actions.time)

    def _horizon(self, speed: Array) -> Array:
        """How far each scene could step if nothing touched."""
        bodies, joints = self._world.bodies, self._world.joints
        horizon = np.minimum(
            self._longest, np.minimum.reduceat(self._forces.longest_step(speed, FINE_STEP_S / 4), self._firsts)
        )
        if len(joints):
            spin = np.maximum(np.abs(bodies.spin[joints.sender]), np.abs(bodies.spin[joints.receiver]))
            horizon = lowered(horizon, bodies.scene[joints.receiver], _MOST_JOINT_TURN / (spin + 1e-30))
        return horizon

    def _support(self, contacts: Contacts, coming: Approach, step: _Step, length: Array) -> Acceleration | None:
        """Solves the contacts that last, and shortens `length` for their scenes. They are then no longer `firm`."""
        world, bodies = self._world, self._world.bodies
        slop = bodies.slop[contacts.sender]
        strongest = np.maximum.reduceat(np.abs(self._forces.field), self._firsts)
        # A bounce slower than this would be over within a few steps.
        slow = 1.5 * FINE_STEP_S * strongest[bodies.scene[contacts.sender]] + 0.5 * slop / FINE_STEP_S
        wedged = np.maximum(bodies.rattle[contacts.sender], bodies.rattle[contacts.receiver]) > _WEDGED
        lasts = contacts.firm & (contacts.gap < 2 * slop + slow * FINE_STEP_S) & ((np.abs(coming.rate) < slow) | wedged)
        if not lasts.any():
            self._supports.forget()
            return None
        lasting, wedged = contacts.take(lasts), wedged[lasts]
        contacts.firm[lasts], contacts.gap[lasts] = False, 0
        support, step.shift, begun = self._supports.solve(lasting, coming.curve[lasts], step.acceleration, FINE_STEP_S)
        scenes = bodies.scene[lasting.sender]
        length[scenes] = np.minimum(length[scenes], FINE_STEP_S)
        if begun.any():
            new = lasting.take(begun)
            point = bodies.position[new.receiver] + new.surface_arms(world)[1]
            speed = np.maximum(-coming.rate[lasts][begun], 0)
            step.touches.append(ImpactEvents(new.sender, new.receiver, np.zeros(len(new)), point, speed))
        if wedged.any():
            # What is wedged is stopped at once, since it would sink in if it were slowed over a step.
            sudden = np.isin(bodies.scene, bodies.scene[lasting.sender[wedged]])
            bodies.velocity += support.linear * (sudden * FINE_STEP_S)
            bodies.spin += support.angular * (sudden * FINE_STEP_S)
            bodies.rattle[sudden] = np.minimum(bodies.rattle[sudden], _WEDGED)
            return Acceleration(support.linear * ~sudden, support.angular * ~sudden)
        return support

    def _until_impact(
        self, contacts: Contacts, coming: Approach, step: _Step, pace: Array, spin: Array, length: Array
    ) -> Array:
        """Shortens each scene's step to end just past its next impact, and notes the impacts in it.

        `pace` bounds the speed of each body's outline, and `spin` how fast that turns.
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
            sure = np.maximum(contacts.gap / (pace[s] + pace[r] + 1e-30), self._clear_for(contacts, coming, step, spin))
            stop = np.maximum(stop, sure)
            stop = np.minimum(stop, np.maximum(sure, _MOST_TURN / (np.maximum(spin[s], spin[r]) + 1e-30)))
        length = np.maximum(lowered(length, scene, stop), _SHORTEST_STEP_S)
        if len(due := (time <= length[scene]).nonzero()[0]):
            step.expected, step.closing = (contacts.take(due), time[due]), speed[due].min()
        return length

    def _clear_for(self, contacts: Contacts, coming: Approach, step: _Step, spin: Array) -> Array:
        """How long each probe surely stays before its face, if its path there bends as sharply as it can."""
        bodies, s, r, (linear, angular) = self._world.bodies, contacts.sender, contacts.receiver, step.acceleration
        arm, apart = np.abs(contacts.receiver_arm), np.abs(bodies.position[r] - bodies.position[s])
        speed, angular, turning = (
            np.abs(bodies.velocity[r] - bodies.velocity[s]),
            np.abs(angular) * self._shaped,
            spin[s],
        )
        bend = np.abs(linear[r] - linear[s]) + ((turning + spin[r]) ** 2 + angular[s] + angular[r]) * arm
        bend += 3 * turning * speed + (turning**2 + angular[s]) * apart + 1e-30
        time = (coming.rate + np.sqrt(coming.rate**2 + 2 * bend * np.maximum(contacts.gap, 0))) / bend
        return time * ((self._world.hull.faces.sign[contacts.face] > 0) & (contacts.gap > 0))
