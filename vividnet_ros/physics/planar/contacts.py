"""Distances and normals between bodies (6.2), and the times at which they will touch."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from vividnet_ros.physics.planar.array_table import runs, starts
from vividnet_ros.physics.planar.world import Pairs, Trait, World
from vividnet_ros.scene.planar import polygons
from vividnet_ros.scene.planar.polygons import Array

LONGEST_STEP_S = 0.2


class Acceleration(NamedTuple):
    linear: Array
    angular: Array


class MotionBounds(NamedTuple):
    """What each body may do in a step: go straight by `shift`, `stray` from that line, and `turn`.

    No point of its outline moves by more than `room`.
    """

    shift: Array
    stray: Array
    turn: Array
    room: Array


@dataclass
class Features(Pairs):
    """One of the receiver's probes, against one of the sender's faces."""

    probe: Array
    face: Array


@dataclass
class Contacts(Features):
    """The arms run from each centre of mass to the probe's centre, and the normal points at the receiver."""

    sender_arm: Array
    receiver_arm: Array
    normal: Array
    gap: Array
    distance: Array  # From the probe's centre to a round face's, and 0 on a side.
    firm: Array  # False where a corner is only passing another or looks away, and must be watched but not pushed.

    def surface_arms(self, world: World) -> tuple[Array, Array]:
        """From each centre of mass to where the two touch."""
        inwards = self.normal * world.hull.probes.radius[self.probe]
        return self.sender_arm - inwards, self.receiver_arm - inwards


class Approach(NamedTuple):
    """Each gap's first two derivatives, and how soon and how fast it closes. `time` is infinite for never."""

    rate: Array
    curve: Array
    time: Array
    speed: Array


def _located(world: World, pair: Features, places: Array, sender: Array, receiver: Array) -> tuple[Array, ...]:
    """`places` run from the senders to the receivers, and the other two are their headings."""
    faces = world.hull.faces
    receiver_arm = receiver * world.hull.probes.place[pair.probe]
    sender_arm = places + receiver_arm
    # In the face's frame, which runs along +x and looks towards -y.
    beside = (sender_arm * sender.conj() - faces.start[pair.face]) * faces.along[pair.face].conj()
    beside.real -= np.minimum(np.maximum(beside.real, 0), faces.length[pair.face])
    return sender_arm, receiver_arm, beside, sender, receiver


def _contacts(world: World, pair: Features, located: tuple[Array, ...]) -> tuple[Contacts, Array]:
    """The contacts, and which of them face each other."""
    sender_arm, receiver_arm, beside, sender, receiver = located
    bodies, faces, probes = world.bodies, world.hull.faces, world.hull.probes
    sign, radius, is_round = faces.sign[pair.face], probes.radius[pair.probe], faces.length[pair.face] == 0
    disc, margin = radius > 0, bodies.traits[:, Trait.MARGIN]
    # A probe at the very centre of a ring still needs a direction.
    beside = beside + 1e-6 * bodies.slop[pair.sender]
    distance = np.abs(beside)
    over = ~is_round & (np.abs(beside.real) <= bodies.slop[pair.sender])
    normal = np.where(over, -1j, beside * (sign / distance)) * faces.along[pair.face] * sender
    gap = np.where(over, -beside.imag, sign * (distance - faces.radius[pair.face])) - radius
    valid = gap > -np.where(disc, probes.depth[pair.probe], faces.depth[pair.face])
    valid &= is_round | over | (beside.imag <= 0)
    firm = disc | is_round
    if not firm.all():
        firm |= over & (-polygons.dot(normal, receiver * probes.heading[pair.probe]) > probes.cone[pair.probe])
    gap -= margin[pair.sender] + margin[pair.receiver]
    columns = (sender_arm, receiver_arm, normal, gap, distance * is_round, firm)
    return Contacts(pair.sender, pair.receiver, pair.probe, pair.face, *columns), valid


def _close_links(world: World, headings: Array, leeway: MotionBounds) -> Array:
    """The links that are due, and whose smaller piece's circle could reach the larger one's box."""
    bodies, links, pieces = world.bodies, world.links, world.hull.pieces
    reach = bodies.travel + leeway.room
    due = (reach[links.sender] + reach[links.receiver] >= links.due).nonzero()[0]
    s, r, faced, probing = links.sender[due], links.receiver[due], links.faced[due], links.probing[due]
    larger = pieces.reach[faced] >= pieces.reach[probing]
    box, boxed = np.where(larger, faced, probing), np.where(larger, s, r)
    ball, balled = faced + probing - box, s + r - boxed
    inverse, (orbit, corner) = (headings[boxed] * pieces.axis[box]).conj(), world.hull.swings
    centre = bodies.position[balled] + headings[balled] * pieces.centre[ball] - bodies.position[boxed]
    local, half = ((centre - headings[boxed] * pieces.centre[box]) * inverse).view(float), pieces.half[box].view(float)
    outside = (local - np.minimum(np.maximum(local, -half), half)).view(complex)
    distance = np.abs(outside)
    clear = distance - pieces.disc[box] - pieces.reach[ball]
    links.due[due] = clear + bodies.travel[s] + bodies.travel[r]
    parting = ((leeway.shift[balled] - leeway.shift[boxed]) * inverse * outside.conj()).real / (distance + 1e-30)
    swing = leeway.turn[balled] * orbit[ball] + (turn := leeway.turn[boxed]) * orbit[box]
    swing += np.minimum(turn * pieces.reach[box], corner[box])
    return due[clear + np.minimum(parting, 0) < swing + leeway.stray[s] + leeway.stray[r]]


def near(world: World, headings: Array, leeway: MotionBounds) -> Contacts | None:
    """The contacts that could close within the bodies' leeway. None where none could."""
    bodies, links, hull, room = world.bodies, world.links, world.hull, leeway.room
    if not len(due := _close_links(world, headings, leeway)):
        return None
    senders, receivers, faced, probing = links.sender[due], links.receiver[due], links.faced[due], links.probing[due]
    faces, (first_probe, first_face) = hull.pieces.faces[faced], hull.firsts
    counts = hull.pieces.probes[probing] * faces
    link, place = runs(counts)
    probe, face = np.divmod(place, faces[link])
    s, r = senders[link], receivers[link]
    pair = Features(s, r, first_probe[probing][link] + probe, first_face[faced][link] + face)
    located = _located(world, pair, bodies.position[r] - bodies.position[s], headings[s], headings[r])
    clear = np.abs(np.abs(located[2]) - hull.faces.radius[pair.face]) - hull.probes.radius[pair.probe]
    links.due[due] = np.minimum.reduceat(clear, starts(counts)) + bodies.travel[senders] + bodies.travel[receivers]
    close = (clear < room[s] + room[r]).nonzero()[0]
    if not len(close):
        return None
    contacts, valid = _contacts(world, pair.take(close), tuple(column[close] for column in located))
    return contacts if valid.all() else contacts.take(np.flatnonzero(valid)) if valid.any() else None


def measured(world: World, pair: Features, ahead: Array, acceleration: Acceleration) -> tuple[Contacts, Array, Array]:
    """The contacts so many seconds from now, which of them face each other, and their surfaces' velocity then.

    That is the receiver's against the sender's, with the normal as +x.
    """
    bodies, s, r = world.bodies, pair.sender, pair.receiver
    gained = (acceleration.linear[r] - acceleration.linear[s]) * ahead
    velocity = bodies.velocity[r] - bodies.velocity[s] + gained
    places = bodies.position[r] - bodies.position[s] + (velocity - gained / 2) * ahead
    spins = [bodies.spin[side] + acceleration.angular[side] * ahead for side in (s, r)]
    headings = [np.exp(1j * (bodies.turn[side] + spin * ahead)) for side, spin in zip((s, r), spins, strict=True)]
    contacts, valid = _contacts(world, pair, _located(world, pair, places, *headings))
    sender_arm, receiver_arm = contacts.surface_arms(world)
    return contacts, valid, (velocity + 1j * (spins[1] * receiver_arm - spins[0] * sender_arm)) * contacts.normal.conj()


def approach(world: World, contacts: Contacts, acceleration: Acceleration) -> Approach:
    """Follows each probe to second order in its face's own frame. For two discs that coast, this is exact."""
    bodies, s, r, (linear, angular) = world.bodies, contacts.sender, contacts.receiver, acceleration
    velocity, change = bodies.velocity[r] - bodies.velocity[s], linear[r] - linear[s]
    # A disc's spin moves no outline, so its frame is taken to stand still.
    shaped = bodies.sweep > 0
    spin, angular = bodies.spin * shaped, angular * shaped
    if spin.any() or angular.any():
        turning, bending = 1j * spin, 1j * angular - spin**2
        velocity += turning[r] * contacts.receiver_arm - turning[s] * contacts.sender_arm
        change += bending[r] * contacts.receiver_arm - bending[s] * contacts.sender_arm - 2 * turning[s] * velocity
    inverse = contacts.normal.conj()
    velocity *= inverse
    change *= inverse
    is_round = contacts.distance > 0
    bend = world.hull.faces.sign[contacts.face] * is_round / (contacts.distance + ~is_round)
    # Between round things it is the square of the distance that is a parabola in time, if the path is straight.
    # So the path is taken to be its own chord, up to where the two would meet or be nearest.
    height, rate = np.maximum(contacts.gap * (1 - bend * contacts.gap / 2), 0), velocity.real
    time, speed = _closing(height, rate, change.real + bend * polygons.dot(velocity, velocity))
    if len(bent := np.flatnonzero(is_round & (change != 0))):
        steady = velocity[bent]
        nearest = np.abs(rate[bent]) * contacts.distance[bent] / (polygons.dot(steady, steady) + 1e-30)
        chord = steady + change[bent] * (
            np.minimum(np.where(time[bent] < np.inf, time[bent], nearest), LONGEST_STEP_S) / 2
        )
        time[bent], speed[bent] = _closing(
            height[bent], rate[bent], change.real[bent] + bend[bent] * polygons.dot(chord, chord)
        )
    return Approach(rate, change.real + bend * velocity.imag**2, time, speed)


def _closing(height: Array, rate: Array, curve: Array) -> tuple[Array, Array]:
    """When a parabola first comes down through 0, and how steeply."""
    square, falling = rate**2 - 2 * curve * height, rate < 0
    speed = np.sqrt(np.abs(square))
    time = np.where(falling, 2 * height, rate + speed) / (np.where(falling, speed - rate, np.abs(curve)) + 1e-30)
    return np.where((square > 0) & (falling | (curve < 0)), time, np.inf), speed
