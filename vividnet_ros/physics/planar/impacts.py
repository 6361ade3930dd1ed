"""Impacts: φ_R says what each does, and the bodies take its effect as from the instant that they touched."""

from dataclasses import dataclass

import numpy as np

from vividnet_ros.physics.planar.array_table import lowered
from vividnet_ros.physics.planar.contacts import Acceleration, Features, measured
from vividnet_ros.physics.planar.mobility import Mobility, jacobian, packed, unpacked
from vividnet_ros.physics.planar.networks.interaction_network import InteractionNetwork, Relations, give
from vividnet_ros.physics.planar.world import Pairs, Trait, World
from vividnet_ros.scene.planar import polygons
from vividnet_ros.scene.planar.polygons import Array

# After so many impacts in a moment a body stops bouncing, or one in a tight spot would rattle without end.
_LAST_BOUNCE = 8
_SAME_FACE = 0.98
# A touch that is no more than this many slops away is dealt with at once.
_IMMINENT = 8
_MOST_ROUNDS = 4


@dataclass
class ImpactEvents(Pairs):
    """Where bodies met, so many seconds `ahead` of their scene's clock, and at what closing speed."""

    ahead: Array
    point: Array
    speed: Array


@dataclass
class _Hits(Pairs):
    ahead: Array
    sender_arm: Array
    receiver_arm: Array
    normal: Array
    velocity: Array


def strike(
    network: InteractionNetwork,
    world: World,
    mobility: Mobility,
    expected: Features,
    ahead: Array,
    earliest: Array,
    acceleration: Acceleration,
) -> ImpactEvents | None:
    """Resolves the impacts that were expected `ahead` seconds from now, none of which was before `earliest`."""
    bodies = world.bodies
    hits = _timed(world, expected, ahead, earliest, acceleration)
    if not len(hits):
        return None
    hits = _first_of_each(hits, mobility, bodies.slop[hits.sender])
    s, r, arms = hits.sender, hits.receiver, (hits.sender_arm, hits.receiver_arm)
    restitution, friction = (bodies.traits[:, trait] for trait in (Trait.RESTITUTION, Trait.FRICTION))
    bouncing = np.maximum(bodies.rattle[s], bodies.rattle[r]) < _LAST_BOUNCE
    relations = Relations(
        *_give(hits, mobility),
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
        bodies.rattle[side] += mobility.mobile[side]
    if mobility.jointed:
        linear, angular = unpacked(mobility.response(packed(linear, angular)))
        since = since[mobility.mechanism]
    else:
        linear, angular = linear * mobility.inverse_mass, angular * mobility.inverse_inertia
    point = bodies.position[r] + bodies.velocity[r] * hits.ahead + arms[1]
    bodies.velocity += linear
    bodies.spin += angular
    bodies.position += linear * since
    bodies.turn += angular * since
    bodies.travel += (np.abs(linear) + np.abs(angular) * bodies.sweep) * np.abs(since)
    return ImpactEvents(s, r, hits.ahead, point, -hits.velocity.real)


def _timed(world: World, expected: Features, ahead: Array, earliest: Array, acceleration: Acceleration) -> _Hits:
    """The impacts that do happen, each at its own instant, found by Newton's method."""
    slop = world.bodies.slop[expected.sender]
    for done in range(_MOST_ROUNDS):
        contacts, valid, velocity = measured(world, expected, ahead, acceleration)
        closing = np.maximum(-velocity.real, slop)
        latest = np.minimum(_IMMINENT * slop / closing, -earliest)
        wanted = ahead + contacts.gap / closing
        before, ahead = ahead, np.minimum(np.maximum(wanted, earliest), latest)
        if done and (np.abs(ahead - before) * closing <= slop).all():
            break
    hits = _Hits(contacts.sender, contacts.receiver, ahead, *contacts.surface_arms(world), contacts.normal, velocity)
    real = valid & contacts.firm & (wanted <= latest) & (velocity.real < -slop)
    return hits if real.all() else hits.take(np.flatnonzero(real))


def _first_of_each(hits: _Hits, mobility: Mobility, slop: Array) -> _Hits:
    """The earliest hits that share nothing movable. Corners that meet one face together act as one, between them."""
    sides = np.stack((hits.sender, hits.receiver))
    owners, mobile = mobility.mechanism[sides], mobility.mobile[sides]
    if np.bincount(owners[mobile], minlength=1).max() < 2:
        return hits
    order = np.argsort(hits.ahead, kind="stable")
    rank = np.argsort(order)
    best = lowered(np.full(len(mobility.mobile), len(hits)), owners[mobile], np.stack((rank, rank))[mobile])
    leader = order[np.where(mobile, best[owners], len(hits) - 1).min(axis=0)]
    same, swapped = (sides == sides[:, leader]).all(axis=0), (sides == sides[::-1, leader]).all(axis=0)
    together = polygons.dot(hits.normal, hits.normal[leader]) * (same.astype(int) - swapped) > _SAME_FACE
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


def _give(hits: _Hits, mobility: Mobility) -> tuple[Array, Array, Array]:
    if not mobility.jointed:
        sides = np.stack((hits.sender, hits.receiver), axis=1)
        arms = np.stack((hits.sender_arm, hits.receiver_arm), axis=1) * hits.normal.conj()[:, None]
        return give(mobility.inverse_mass[sides], mobility.inverse_inertia[sides], arms)
    ways = np.outer((1, 1j), hits.normal)
    rows = jacobian(len(mobility.mobile), hits, (hits.sender_arm, hits.receiver_arm), ways)
    pushed, rubbed = (
        (rows @ mobility.response(rows.T @ np.repeat(unit, len(hits)))).reshape(2, -1) for unit in np.eye(2)
    )
    return pushed[0], rubbed[1], pushed[1]
