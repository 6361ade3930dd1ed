"""Moves bodies through time, stopping at each impact for the network to say what it does."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from vividnet_ros.physics.bodies import Bodies
from vividnet_ros.physics.contacts import ContactFinder, Contacts
from vividnet_ros.physics.network import InteractionNetwork, Relations
from vividnet_ros.scene import geometry, polygons
from vividnet_ros.scene.polygons import Array
from vividnet_ros.scene.trajectory import Drive

_LONGEST_STEP_S, _SHORTEST_STEP_S = 1 / 120, 1e-6
# The time of an impact is found along straight lines, which holds only for so much turning.
_MOST_TURN = 0.04
# Bouncing stops after the first rounds, or bodies in a tight spot would rattle without end.
_BOUNCING_ROUNDS, _ROUNDS = 8, 24
_SAME_FACE = 0.98


class Stride(NamedTuple):
    """A stretch of time with no impact inside it, and the (bodies, 6) states at its ends."""

    start: float
    end: float
    before: Array
    after: Array

    def at(self, time: float) -> Array:
        return self.before + (self.after - self.before) * ((time - self.start) / (self.end - self.start))


class Stepper:
    """`forces` and `torques` act on each body throughout, and `drives` are by body."""

    def __init__(
        self, network: InteractionNetwork, bodies: Bodies, forces: Array, torques: Array, drives: Mapping[int, Drive]
    ) -> None:
        self._network, self._bodies, self._forces, self._torques, self._drives = (
            network,
            bodies,
            forces,
            torques,
            drives,
        )
        self._finder = ContactFinder(bodies)
        self._everyone = np.arange(len(forces))
        self._forced = bool(forces.any() or torques.any())
        # Slower than this, surfaces count as resting on each other.
        self._creep = 0.05 * self._finder.slop / _LONGEST_STEP_S
        self._settling = 3 * _LONGEST_STEP_S * float(np.abs(forces * bodies.inverse_mass).max()) + self._creep

    def strides(self, duration: float) -> Iterator[Stride]:
        bodies, now = self._bodies, 0.0
        while now < duration:
            until = min(self._steer(now), duration)
            contacts = self._finder(_LONGEST_STEP_S)
            touching = contacts and contacts.take(contacts.firm & (contacts.gaps <= 0))
            if touching and self._collide(touching):
                # A body that was just struck may now reach others.
                contacts = self._finder(_LONGEST_STEP_S)
            step = self._safe_step(contacts)
            end = until if now + step > until - _SHORTEST_STEP_S else now + step
            step, before = end - now, bodies.states()
            if self._forced:
                self._accelerate(step / 2, touching)
            bodies.position += bodies.velocity * step
            bodies.turn += bodies.spin * step
            if touching:
                self._separate(touching)
            if self._forced:
                self._accelerate(step / 2, touching)
            yield Stride(now, end, before, bodies.states())
            now = end

    def _accelerate(self, time: float, touching: Contacts | None) -> None:
        self._bodies.respond(self._everyone, self._forces * time, self._torques * time)
        if touching:
            self._collide(touching)

    def _steer(self, now: float) -> float:
        """Aims each driven body at its next waypoint, and returns when the first of them is due."""
        bodies, due = self._bodies, np.inf
        for index, drive in self._drives.items():
            bodies.velocity[index], bodies.spin[index] = 0, 0
            if ahead := next((waypoint for waypoint in drive.waypoints if waypoint[0] > now), None):
                time, pose = ahead
                turn = bodies.turn[index] + geometry.wrapped(
                    pose.angle - bodies.items[index].angle - bodies.turn[index]
                )
                bodies.velocity[index] = (
                    pose.origin - bodies.offsets[index] * np.exp(1j * turn) - bodies.position[index]
                ) / (time - now)
                bodies.spin[index] = (turn - bodies.turn[index]) / (time - now)
                due = min(due, time)
        return due

    def _safe_step(self, contacts: Contacts | None) -> float:
        """How long until the next impact. It aims just past the surface, so that the contact is sure."""
        if contacts is None or not len(contacts.gaps):
            return _LONGEST_STEP_S
        approach = -contacts.velocities(self._bodies).real + self._settling / 3
        coming = (contacts.gaps > 0) & (approach > 0)
        impact = ((contacts.gaps[coming] + self._finder.slop) / approach[coming]).min(initial=np.inf)
        # A round body's spin moves no outline, and its contacts' arms all point along their normals.
        turning = np.abs(self._bodies.spin[contacts.bodies]) * (
            np.abs(polygons.cross(contacts.arms, contacts.normals[:, None])) > self._finder.slop
        )
        return float(max(min(_LONGEST_STEP_S, impact, _MOST_TURN / (turning.max() + 1e-12)), _SHORTEST_STEP_S))

    def _collide(self, touching: Contacts) -> bool:
        """Applies φ_R's effects until no surfaces approach, and says whether there were any."""
        bodies = self._bodies
        for attempt in range(_ROUNDS):
            approach = -touching.velocities(bodies).real
            if not (approach > self._creep).any():
                return attempt > 0
            hits = self._independent(touching, approach)
            pairs, velocity = hits.bodies, hits.velocities(bodies)
            bouncing = (-velocity.real > self._settling) & (attempt < _BOUNCING_ROUNDS)
            relations = Relations(
                bodies.inverse_mass[pairs],
                bodies.inverse_inertia[pairs],
                hits.arms * hits.normals.conj()[:, None],
                velocity,
                np.sqrt(bodies.restitution[pairs].prod(axis=1)) * bouncing,
                np.sqrt(bodies.friction[pairs].prod(axis=1)),
            )
            impulses = (self._network.effects(relations) * hits.normals)[:, None] * (-1, 1)
            bodies.respond(pairs, impulses, polygons.cross(hits.arms, impulses))
        return True

    def _independent(self, touching: Contacts, approach: Array) -> Contacts:
        """The hardest hits that share no movable body. Two corners on one flat face act as one, between them."""
        busy: set[int] = set()
        chosen, arms = [], []
        for row in np.argsort(-approach)[: np.count_nonzero(approach > self._creep)].tolist():
            pair = touching.bodies[row]
            if busy.isdisjoint(pair.tolist()):
                busy.update(pair[self._bodies.inverse_mass[pair] > 0].tolist())
                same, swapped = ((touching.bodies == order).all(axis=1) for order in (pair, pair[::-1]))
                aligned = (
                    polygons.dot(touching.normals, touching.normals[row]) * (same.astype(int) - swapped) > _SAME_FACE
                )
                weights = np.maximum(approach, 0) * aligned
                chosen.append(row)
                arms.append(weights @ np.where(swapped[:, None], touching.arms[:, ::-1], touching.arms) / weights.sum())
        return touching.take(np.array(chosen))._replace(arms=np.array(arms))

    def _separate(self, touching: Contacts) -> None:
        """Eases apart what has sunk in too far, without giving it any speed."""
        sunk = touching.take(touching.gaps < -3 * self._finder.slop)
        if not len(sunk.gaps):
            return
        bodies = self._bodies
        levers = polygons.cross(sunk.arms, sunk.normals[:, None])
        mass, inertia = bodies.inverse_mass[sunk.bodies], bodies.inverse_inertia[sunk.bodies]
        crowding = np.bincount(sunk.bodies.ravel())[sunk.bodies]
        push = 0.5 * (-sunk.gaps - 2 * self._finder.slop) / (crowding * (mass + inertia * levers**2)).sum(axis=1)
        push = push[:, None] * (-1, 1)
        np.add.at(bodies.position, sunk.bodies, push * mass * sunk.normals[:, None])
        np.add.at(bodies.turn, sunk.bodies, push * inertia * levers)
