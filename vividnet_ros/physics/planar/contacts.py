"""Collision detection (6.2): the gaps and normals between bodies, and the times at which they will touch."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from vividnet_ros.physics.planar.array_table import runs, starts
from vividnet_ros.physics.planar.world import Pairs, Trait, World
from vividnet_ros.scene.planar import polygons
from vividnet_ros.scene.planar.polygons import Array

# The maximum length of a step, in seconds. Bodies that move freely need few steps, but a longer step brings more pairs
# within reach of each other, and each of those must be tested.
MAX_STEP_S = 0.2


class Acceleration(NamedTuple):
    """A linear and an angular value for each body: usually an acceleration, but also a velocity or a displacement."""

    linear: Array
    angular: Array


class MotionBounds(NamedTuple):
    """Bounds on each body's motion during one step."""

    shift: Array  # Its displacement at constant velocity.
    stray: Array  # How far it may deviate from that straight line.
    turn: Array  # The maximum angle through which it turns.
    max_travel: Array  # The maximum distance that any point of its outline moves.


@dataclass
class Features(Pairs):
    """Pairs of one of the receiver's probes and one of the sender's faces, as rows of the hull's tables."""

    probe: Array
    face: Array


@dataclass
class Contacts(Features):
    """The geometry of pairs of a probe and a face that touch, or may soon touch.

    The arms run from each body's centre of mass to the probe's centre, and the normal points towards the receiver.
    """

    sender_arm: Array
    receiver_arm: Array
    normal: Array
    gap: Array  # The distance between the surfaces, which is negative where they overlap.
    distance: Array  # From the probe's centre to a round face's centre, and 0 for a side.
    firm: Array  # Whether it can take an impulse. Not so for a corner that is beyond the side or points away.

    def surface_arms(self, world: World) -> tuple[Array, Array]:
        """Returns the vectors from the sender's and the receiver's centre of mass to the point of contact."""
        inwards = self.normal * world.hull.probes.radius[self.probe]
        return self.sender_arm - inwards, self.receiver_arm - inwards


class Approach(NamedTuple):
    """How each contact's gap is changing, and when it will close."""

    rate: Array  # The gap's first derivative.
    curve: Array  # The gap's second derivative.
    time: Array  # The seconds until the gap closes, and infinity if it never does.
    speed: Array  # The closing speed at that time.


def _locate_probes(world: World, pair: Features, places: Array, sender: Array, receiver: Array) -> tuple[Array, ...]:
    """Returns both arms to each probe, the probe's offset from the face, and the two headings unchanged.

    `places` run from the senders' centres to the receivers', and `sender` and `receiver` are the bodies' headings. The
    offset is in the face's frame, from the nearest point of a side or from the centre of a round face.
    """
    faces = world.hull.faces
    receiver_arm = receiver * world.hull.probes.place[pair.probe]
    sender_arm = places + receiver_arm
    # In the face's frame, the face runs along +x and its outward normal is -y.
    beside = (sender_arm * sender.conj() - faces.start[pair.face]) * faces.along[pair.face].conj()
    beside.real -= np.minimum(np.maximum(beside.real, 0), faces.length[pair.face])
    return sender_arm, receiver_arm, beside, sender, receiver


def _contacts(world: World, pair: Features, located: tuple[Array, ...]) -> tuple[Contacts, Array]:
    """Returns the contacts, and a mask of the valid ones: those whose probe is not behind the face."""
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


def _broad_phase(world: World, headings: Array, bounds: MotionBounds) -> Array:
    """Returns the rows of the piece pairs that could touch within `bounds`, and updates when each is next due.

    It tests only the pairs that are due, by the smaller piece's bounding circle against the larger piece's box.
    """
    bodies, piece_pairs, pieces = world.bodies, world.piece_pairs, world.hull.pieces
    reach = bodies.travel + bounds.max_travel
    due = (reach[piece_pairs.sender] + reach[piece_pairs.receiver] >= piece_pairs.due).nonzero()[0]
    s = piece_pairs.sender[due]
    r = piece_pairs.receiver[due]
    face_piece = piece_pairs.face_piece[due]
    probe_piece = piece_pairs.probe_piece[due]
    larger = pieces.reach[face_piece] >= pieces.reach[probe_piece]
    box, box_body = np.where(larger, face_piece, probe_piece), np.where(larger, s, r)
    circle, circle_body = face_piece + probe_piece - box, s + r - box_body
    inverse, (orbit, corner) = (headings[box_body] * pieces.axis[box]).conj(), world.hull.turning_radii
    centre = bodies.position[circle_body] + headings[circle_body] * pieces.centre[circle] - bodies.position[box_body]
    local = ((centre - headings[box_body] * pieces.centre[box]) * inverse).view(float)
    half = pieces.half[box].view(float)
    # The vector to the circle's centre from the nearest point of the box.
    outside = (local - np.minimum(np.maximum(local, -half), half)).view(complex)
    distance = np.abs(outside)
    clear = distance - pieces.disc[box] - pieces.reach[circle]
    piece_pairs.due[due] = clear + bodies.travel[s] + bodies.travel[r]
    # A pair is kept if the bodies' translation, turning and straying could together use up the clearance.
    parting = ((bounds.shift[circle_body] - bounds.shift[box_body]) * inverse * outside.conj()).real / (
        distance + 1e-30
    )
    swing = bounds.turn[circle_body] * orbit[circle] + (turn := bounds.turn[box_body]) * orbit[box]
    swing += np.minimum(turn * pieces.reach[box], corner[box])
    return due[clear + np.minimum(parting, 0) < swing + bounds.stray[s] + bounds.stray[r]]


def near_contacts(world: World, headings: Array, bounds: MotionBounds) -> Contacts | None:
    """Returns the contacts that could close while the bodies move within `bounds`, or None if there are none."""
    bodies, piece_pairs, hull, max_travel = world.bodies, world.piece_pairs, world.hull, bounds.max_travel
    if not len(due := _broad_phase(world, headings, bounds)):
        return None
    senders = piece_pairs.sender[due]
    receivers = piece_pairs.receiver[due]
    face_piece = piece_pairs.face_piece[due]
    probe_piece = piece_pairs.probe_piece[due]
    faces, (first_probe, first_face) = hull.pieces.faces[face_piece], hull.first_features
    counts = hull.pieces.probes[probe_piece] * faces
    # Narrow phase: test every probe of one piece against every face of the other.
    pair_row, place = runs(counts)
    probe, face = np.divmod(place, faces[pair_row])
    s, r = senders[pair_row], receivers[pair_row]
    pair = Features(s, r, first_probe[probe_piece][pair_row] + probe, first_face[face_piece][pair_row] + face)
    located = _locate_probes(world, pair, bodies.position[r] - bodies.position[s], headings[s], headings[r])
    clear = np.abs(np.abs(located[2]) - hull.faces.radius[pair.face]) - hull.probes.radius[pair.probe]
    piece_pairs.due[due] = (
        np.minimum.reduceat(clear, starts(counts)) + bodies.travel[senders] + bodies.travel[receivers]
    )
    close = (clear < max_travel[s] + max_travel[r]).nonzero()[0]
    if not len(close):
        return None
    contacts, valid = _contacts(world, pair.take(close), tuple(column[close] for column in located))
    return contacts if valid.all() else contacts.take(np.flatnonzero(valid)) if valid.any() else None


def contacts_at(
    world: World, pair: Features, ahead: Array, acceleration: Acceleration
) -> tuple[Contacts, Array, Array]:
    """Returns the contacts as they are `ahead` seconds from now, a mask of the valid ones, and their velocities.

    A velocity is that of the receiver's surface relative to the sender's, in a frame whose +x is the normal.
    """
    bodies, s, r = world.bodies, pair.sender, pair.receiver
    gained = (acceleration.linear[r] - acceleration.linear[s]) * ahead
    velocity = bodies.velocity[r] - bodies.velocity[s] + gained
    places = bodies.position[r] - bodies.position[s] + (velocity - gained / 2) * ahead
    spins = [bodies.spin[side] + acceleration.angular[side] * ahead for side in (s, r)]
    headings = [np.exp(1j * (bodies.turn[side] + spin * ahead)) for side, spin in zip((s, r), spins, strict=True)]
    contacts, valid = _contacts(world, pair, _locate_probes(world, pair, places, *headings))
    sender_arm, receiver_arm = contacts.surface_arms(world)
    return contacts, valid, (velocity + 1j * (spins[1] * receiver_arm - spins[0] * sender_arm)) * contacts.normal.conj()


def approach(world: World, contacts: Contacts, acceleration: Acceleration) -> Approach:
    """Predicts when and how fast each gap closes, by following the probe to second order in its face's frame.

    This is exact for two discs at constant velocity.
    """
    bodies, s, r, (linear, angular) = world.bodies, contacts.sender, contacts.receiver, acceleration
    velocity, change = bodies.velocity[r] - bodies.velocity[s], linear[r] - linear[s]
    # Spinning does not move a disc's outline, so a disc's frame is taken not to turn.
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
    # Between round features on a straight path, the squared distance is a parabola in time. So a curved path is
    # replaced by its chord, up to the time at which the two would meet or be nearest.
    height, rate = np.maximum(contacts.gap * (1 - bend * contacts.gap / 2), 0), velocity.real
    time, speed = _first_root(height, rate, change.real + bend * polygons.dot(velocity, velocity))
    if len(bent := np.flatnonzero(is_round & (change != 0))):
        steady = velocity[bent]
        nearest = np.abs(rate[bent]) * contacts.distance[bent] / (polygons.dot(steady, steady) + 1e-30)
        chord = steady + change[bent] * (np.minimum(np.where(time[bent] < np.inf, time[bent], nearest), MAX_STEP_S) / 2)
        time[bent], speed[bent] = _first_root(
            height[bent], rate[bent], change.real[bent] + bend[bent] * polygons.dot(chord, chord)
        )
    return Approach(rate, change.real + bend * velocity.imag**2, time, speed)


def _first_root(height: Array, rate: Array, curve: Array) -> tuple[Array, Array]:
    """Returns when height + rate × t + curve × t² / 2 first falls through 0, or infinity, and its speed there."""
    square, falling = rate**2 - 2 * curve * height, rate < 0
    speed = np.sqrt(np.abs(square))
    time = np.where(falling, 2 * height, rate + speed) / (np.where(falling, speed - rate, np.abs(curve)) + 1e-30)
    return np.where((square > 0) & (falling | (curve < 0)), time, np.inf), speed
