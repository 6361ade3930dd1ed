"""Resolves impacts: φ_R gives each impulse, which is applied as from the instant at which the bodies touched."""

from dataclasses import dataclass

import numpy as np

from vividnet_ros.physics.planar.array_table import group_minimum
from vividnet_ros.physics.planar.contacts import Acceleration, Features, contacts_at
from vividnet_ros.physics.planar.mobility import Mobility, jacobian, packed, unpacked
from vividnet_ros.physics.planar.networks.interaction_network import InteractionNetwork, Relations, compliance
from vividnet_ros.physics.planar.world import Pairs, Trait, World
from vividnet_ros.scene.planar import polygons
from vividnet_ros.scene.planar.polygons import Array

# A body with this many recent impacts loses its restitution. Otherwise a body in a tight gap would bounce without end.
# A much lower count would deaden real bounces, as within a cluster of touching balls.
_MAX_BOUNCES = 8
# Simultaneous hits between two bodies are merged if the cosine between their normals is above this, which is about 11
# degrees. A flat side that lands on another then bounces straight, and hits on different sides stay separate.
_SAME_FACE_COSINE = 0.98
# A contact whose gap is at most this many slops is resolved at once, which saves a very short step. A larger value
# would resolve impacts that another collision might still prevent.
_IMMINENT_SLOPS = 8
# The search for an impact's instant starts from a second-order estimate, so a few iterations are enough.
_MAX_NEWTON_ITERATIONS = 4


@dataclass
class ImpactEvents(Pairs):
    """Impacts, each with its point and closing speed, and its time in seconds `ahead` of its scene's clock."""

    ahead: Array
    point: Array
    speed: Array


@dataclass
class _Hits(Pairs):
    """Impacts that are about to be resolved, with their geometry at the instant of contact."""

    ahead: Array
    sender_arm: Array
    receiver_arm: Array
    normal: Array
    velocity: Array  # Of the receiver's surface relative to the sender's, with the normal as +x.


def resolve_impacts(
    network: InteractionNetwork,
    world: World,
    mobility: Mobility,
    expected: Features,
    ahead: Array,
    earliest: Array,
    acceleration: Acceleration,
) -> ImpactEvents | None:
    """Applies the impulses of the `expected` contacts to the bodies, and returns the impacts, or None if none happens.

    `ahead` estimates each impact's time in seconds from now, and `earliest` is a lower bound on that time. Both are
    usually negative, since a step ends just past its impact.
    """
    bodies = world.bodies
    hits = _timed_hits(world, expected, ahead, earliest, acceleration)
    if not len(hits):
        return None
    hits = _independent_hits(hits, mobility, bodies.slop[hits.sender])
    s, r, arms = hits.sender, hits.receiver, (hits.sender_arm, hits.receiver_arm)
    restitution, friction = (bodies.traits[:, trait] for trait in (Trait.RESTITUTION, Trait.FRICTION))
    bouncing = np.maximum(bodies.recent_impacts[s], bodies.recent_impacts[r]) < _MAX_BOUNCES
    relations = Relations(
        *_hit_compliance(hits, mobility),
        hits.velocity,
        np.minimum(np.abs(restitution[s] * restitution[r]), 1) * bouncing,
        np.abs(friction[s] * friction[r]),
    )
    impulse = network.effects(relations) * hits.normal
    linear, angular, since = np.zeros(len(bodies), complex), np.zeros(len(bodies)), np.zeros(len(bodies))
    for side, arm, sign in ((s, arms[0], -1), (r, arms[1], 1)):
        np.add.at(linear, side, sign * impulse)
        np.add.at(angular, side, sign * polygons.cross(arm, impulse))
        since[mobility.mechanism[side]] = -hits.ahead
        bodies.recent_impacts[side] += mobility.mobile[side]
    if mobility.jointed:
        linear, angular = unpacked(mobility.response(packed(linear, angular)))
        since = since[mobility.mechanism]
    else:
        linear, angular = linear * mobility.inverse_mass, angular * mobility.inverse_inertia
    point = bodies.position[r] + bodies.velocity[r] * hits.ahead + arms[1]
    bodies.velocity += linear
    bodies.spin += angular
    # Correct the poses, as if the velocities had changed at the instant of contact.
    bodies.position += linear * since
    bodies.turn += angular * since
    bodies.travel += (np.abs(linear) + np.abs(angular) * bodies.sweep) * np.abs(since)
    return ImpactEvents(s, r, hits.ahead, point, -hits.velocity.real)


def _timed_hits(world: World, expected: Features, ahead: Array, earliest: Array, acceleration: Acceleration) -> _Hits:
    """Finds each contact's instant of impact by Newton's method, and returns only the impacts that really happen."""
    slop = world.bodies.slop[expected.sender]
    for done in range(_MAX_NEWTON_ITERATIONS):
        contacts, valid, velocity = contacts_at(world, expected, ahead, acceleration)
        closing = np.maximum(-velocity.real, slop)
        latest = np.minimum(_IMMINENT_SLOPS * slop / closing, -earliest)
        wanted = ahead + contacts.gap / closing
        before, ahead = ahead, np.minimum(np.maximum(wanted, earliest), latest)
        if done and (np.abs(ahead - before) * closing <= slop).all():
            break
    hits = _Hits(contacts.sender, contacts.receiver, ahead, *contacts.surface_arms(world), contacts.normal, velocity)
    real = valid & contacts.firm & (wanted <= latest) & (velocity.real < -slop)
    return hits if real.all() else hits.take(np.flatnonzero(real))


def _independent_hits(hits: _Hits, mobility: Mobility, slop: Array) -> _Hits:
    """Returns the earliest hits that share no mobile body or mechanism, so that all can be resolved at once.

    Corners that meet one face at the same time are merged into one hit at their mean position, weighted by closing
    speed.
    """
    sides = np.stack((hits.sender, hits.receiver))
    owners, mobile = mobility.mechanism[sides], mobility.mobile[sides]
    if np.bincount(owners[mobile], minlength=1).max() < 2:
        return hits
    # A hit's leader is the earliest hit on either of its mobile bodies or mechanisms. Only leaders are kept.
    order = np.argsort(hits.ahead, kind="stable")
    rank = np.argsort(order)
    best = group_minimum(np.full(len(mobility.mobile), len(hits)), owners[mobile], np.stack((rank, rank))[mobile])
    leader = order[np.where(mobile, best[owners], len(hits) - 1).min(axis=0)]
    same, swapped = (sides == sides[:, leader]).all(axis=0), (sides == sides[::-1, leader]).all(axis=0)
    together = polygons.dot(hits.normal, hits.normal[leader]) * (same.astype(int) - swapped) > _SAME_FACE_COSINE
    together &= (hits.ahead - hits.ahead[leader]) * -hits.velocity.real <= slop
    chosen = np.flatnonzero(leader == np.arange(len(hits)))
    weights = -hits.velocity.real * together

    def mean(values: Array) -> Array:
        total = np.zeros(len(hits), complex)
        np.add.at(total, leader, values * weights)
        return total[chosen] / np.bincount(leader, weights, len(hits))[chosen]

    merged = hits.take(chosen)
    merged.sender_arm = mean(np.where(swapped, hits.receiver_arm, hits.sender_arm))
    merged.receiver_arm = mean(np.where(swapped, hits.sender_arm, hits.receiver_arm))
    merged.velocity = mean(hits.velocity)
    return merged


def _hit_compliance(hits: _Hits, mobility: Mobility) -> tuple[Array, Array, Array]:
    """Returns the first three fields of `Relations` for each hit, taking any joints into account."""
    if not mobility.jointed:
        sides = np.stack((hits.sender, hits.receiver), axis=1)
        arms = np.stack((hits.sender_arm, hits.receiver_arm), axis=1) * hits.normal.conj()[:, None]
        return compliance(mobility.inverse_mass[sides], mobility.inverse_inertia[sides], arms)
    directions = np.outer((1, 1j), hits.normal)
    rows = jacobian(len(mobility.mobile), hits, (hits.sender_arm, hits.receiver_arm), directions)
    pushed, rubbed = (
        (rows @ mobility.response(rows.T @ np.repeat(unit, len(hits)))).reshape(2, -1) for unit in np.eye(2)
    )
    return pushed[0], rubbed[1], pushed[1]
