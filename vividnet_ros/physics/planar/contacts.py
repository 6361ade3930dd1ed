"""Collision detection (6.2): the gaps and normals between bodies, and the times at which they will touch."""

import math

from vividnet_ros.compiling import subroutine
from vividnet_ros.physics.planar.array_table import Row
from vividnet_ros.physics.planar.hull import MAX_SIDES_PER_PIECE
from vividnet_ros.physics.planar.vectors import TINY, clamp, dot, heading, norm
from vividnet_ros.scene.planar.polygons import Array

# The maximum length of a step, in seconds. Bodies that move freely need few steps, but a longer step brings more pairs
# within reach of each other, and each of those must be tested.
MAX_STEP_S = 0.2


@subroutine
def bound_motion(body: Row, time: float, slop: float) -> None:
    """Sets the bounds on a body's motion during the next `time` seconds."""
    gained, skin = norm(body.linear) * time, max(body.margin, 0.0) + 2 * slop
    body.max_spin = abs(body.spin) + abs(body.angular) * time if body.sweep else 0.0
    body.max_speed = norm(body.velocity) + gained + body.max_spin * body.sweep
    body.max_travel, body.stray = body.max_speed * time + skin, gained * time / 2 + skin
    if body.absent:
        body.max_travel = -math.inf


@subroutine
def find_contacts(
    bodies: Array,
    piece_pairs: Array,
    due: Array,
    pieces: Array,
    probes: Array,
    faces: Array,
    contacts: Array,
    time: float,
    slop: float,
) -> int:
    """Fills in the contacts that could close within `time` seconds, and returns their number, even if not all fit.

    It needs one spare row. It tests only the pairs of pieces that are due, and updates when each is next due.
    """
    count = 0
    for index in range(len(piece_pairs)):
        pair = piece_pairs[index]
        sender, receiver = bodies[pair.sender], bodies[pair.receiver]
        travel, reach = sender.travel + receiver.travel, sender.max_travel + receiver.max_travel
        if travel + reach <= due[index]:
            continue
        faced, probing = pieces[pair.face_piece], pieces[pair.probe_piece]
        if faced.reach >= probing.reach:
            clear, close = _broad_phase(sender, faced, receiver, probing, time)
        else:
            clear, close = _broad_phase(receiver, probing, sender, faced, time)
        if close:
            clear, inverse = math.inf, sender.heading.conjugate()
            for i in range(probing.probes[0], probing.probes[1]):
                arm = receiver.heading * probes[i].place
                local = (receiver.position - sender.position + arm) * inverse
                for j in range(faced.faces[0], faced.faces[1]):
                    beside = _offset(faces[j], local)
                    apart = abs(norm(beside) - faces[j].radius) - probes[i].radius - receiver.finger_radius
                    clear = min(clear, apart)
                    if apart >= reach:
                        continue
                    contact = contacts[min(count, len(contacts) - 1)]
                    contact.sender_arm, contact.receiver_arm = local * sender.heading, arm
                    if _locate(
                        contact, sender, receiver, probes[i], faces[j], beside, sender.heading, receiver.heading, slop
                    ):
                        contact.sender, contact.receiver, contact.probe, contact.face = pair.sender, pair.receiver, i, j
                        feature = (i - probing.probes[0]) * MAX_SIDES_PER_PIECE + j - faced.faces[0]
                        contact.key = index * MAX_SIDES_PER_PIECE**2 + feature
                        contact.lasting = contact.hits = False
                        count += 1
        due[index] = clear + travel
    return count


@subroutine
def _broad_phase(box_body: Row, box: Row, circle_body: Row, circle: Row, time: float) -> tuple[float, bool]:
    """Returns the gap between one piece's box and another's circle, and whether it could close within `time`."""
    inverse = (box_body.heading * box.axis).conjugate()
    centre = circle_body.position + circle_body.heading * circle.centre - box_body.position
    local = (centre - box_body.heading * box.centre) * inverse
    # The vector to the circle's centre from the nearest point of the box.
    outside = local - complex(
        clamp(local.real, -box.half.real, box.half.real), clamp(local.imag, -box.half.imag, box.half.imag)
    )
    distance = norm(outside)
    clear = distance - box.disc - circle.reach - circle_body.finger_radius
    # The bodies' translation, turning and straying may together use up the clearance.
    parting = dot((circle_body.velocity - box_body.velocity) * inverse, outside) * time / (distance + TINY)
    turn = box_body.max_spin * time
    corner = box.reach - box.disc - min(box.half.real, box.half.imag)
    swing = circle_body.max_spin * time * circle.orbit + turn * box.orbit + min(turn * box.reach, corner)
    return clear, clear + min(parting, 0.0) < swing + box_body.stray + circle_body.stray


@subroutine
def _offset(face: Row, point: complex) -> complex:
    """Returns a point's offset from the nearest point of a side, or from the centre of a round face.

    The point is in the frame of the face's body. In the result, the face runs along +x and its outward normal is -y.
    """
    beside = (point - face.start) * face.along.conjugate()
    return beside - clamp(beside.real, 0.0, face.length)


@subroutine
def _locate(
    contact: Row,
    sender: Row,
    receiver: Row,
    probe: Row,
    face: Row,
    beside: complex,
    sender_heading: complex,
    receiver_heading: complex,
    slop: float,
) -> bool:
    """Sets a contact's geometry from the probe's `_offset`, and returns whether the probe is in front of the face."""
    is_round, radius = face.length == 0, probe.radius + receiver.finger_radius
    # A probe at the very centre of a ring still needs a direction.
    beside += 1e-6 * slop
    distance, over = norm(beside), not is_round and abs(beside.real) <= slop
    normal = (-1j if over else beside * (face.sign / distance)) * face.along * sender_heading
    gap = (-beside.imag if over else face.sign * (distance - face.radius)) - radius
    # A finger may be put down on top of a body, which must be noticed.
    depth = radius + face.depth if receiver.finger_radius else probe.depth if radius else face.depth
    contact.normal, contact.radius, contact.gap = normal, radius, gap - sender.margin - receiver.margin
    contact.depth, contact.bend = min(depth, face.depth), face.sign / distance if is_round else 0.0
    contact.firm = radius > 0 or is_round or (over and -dot(normal, receiver_heading * probe.heading) > probe.cone)
    return gap > -depth and (is_round or over or beside.imag <= 0)


@subroutine
def move_contact(contact: Row, sender: Row, receiver: Row, probe: Row, face: Row, ahead: float, slop: float) -> bool:
    """Sets a contact's geometry and `velocity` to what they are `ahead` seconds from now. Returns if it is valid."""
    gained = (receiver.linear - sender.linear) * ahead
    velocity = receiver.velocity - sender.velocity + gained
    sender_spin, receiver_spin = sender.spin + sender.angular * ahead, receiver.spin + receiver.angular * ahead
    first = heading(sender.turn + sender_spin * ahead) if sender.sweep and sender_spin else sender.heading
    second = heading(receiver.turn + receiver_spin * ahead) if receiver.sweep and receiver_spin else receiver.heading
    contact.receiver_arm = second * probe.place
    contact.sender_arm = receiver.position - sender.position + (velocity - gained * 0.5) * ahead + contact.receiver_arm
    beside = _offset(face, contact.sender_arm * first.conjugate())
    valid = _locate(contact, sender, receiver, probe, face, beside, first, second, slop)
    sender_arm, receiver_arm = surface_arms(contact)
    velocity += 1j * (receiver_spin * receiver_arm - sender_spin * sender_arm)
    contact.velocity = velocity * contact.normal.conjugate()
    return valid


@subroutine
def surface_arms(contact: Row) -> tuple[complex, complex]:
    """Returns the vectors from the sender's and the receiver's centre of mass to the point of contact."""
    inwards = contact.normal * contact.radius
    return contact.sender_arm - inwards, contact.receiver_arm - inwards


@subroutine
def predict_approach(contact: Row, sender: Row, receiver: Row) -> None:
    """Predicts when and how fast a gap closes, by following the probe to second order in its face's frame.

    This is exact for two discs at constant velocity.
    """
    velocity, change = receiver.velocity - sender.velocity, receiver.linear - sender.linear
    # Spinning does not move a disc's outline, so a disc's frame is taken not to turn.
    if receiver.sweep:
        velocity += 1j * receiver.spin * contact.receiver_arm
        change += complex(-(receiver.spin**2), receiver.angular) * contact.receiver_arm
    if sender.sweep:
        velocity -= 1j * sender.spin * contact.sender_arm
        change -= complex(-(sender.spin**2), sender.angular) * contact.sender_arm + 2j * sender.spin * velocity
    velocity *= contact.normal.conjugate()
    change *= contact.normal.conjugate()
    bend, rate = contact.bend, velocity.real
    # Between round features on a straight path, the squared distance is a parabola in time. So a curved path is
    # replaced by its chord, up to the time at which the two would meet or be nearest.
    height = max(contact.gap * (1 - bend * contact.gap / 2), 0.0)
    time, speed = _first_root(height, rate, change.real + bend * dot(velocity, velocity))
    if bend and change != 0:
        until = time if time < math.inf else abs(rate / bend) / (dot(velocity, velocity) + TINY)
        chord = velocity + change * (min(until, MAX_STEP_S) / 2)
        time, speed = _first_root(height, rate, change.real + bend * dot(chord, chord))
    contact.rate, contact.curve, contact.time, contact.speed = rate, change.real + bend * velocity.imag**2, time, speed


@subroutine
def _first_root(height: float, rate: float, curve: float) -> tuple[float, float]:
    """Returns when height + rate × t + curve × t² / 2 first falls through 0, or infinity, and its speed there."""
    square = rate**2 - 2 * curve * height
    speed = math.sqrt(abs(square))
    if square <= 0 or (rate >= 0 and curve >= 0):
        return math.inf, speed
    return (2 * height / (speed - rate) if rate < 0 else (rate + speed) / -curve), speed


@subroutine
def sure_time(contact: Row, sender: Row, receiver: Row) -> float:
    """Returns a time for which the probe cannot reach its face, even if its path bends as sharply as possible."""
    if contact.gap <= 0:
        return 0.0
    sure = contact.gap / (sender.max_speed + receiver.max_speed + TINY)
    if contact.bend < 0:
        return sure
    turning = sender.max_spin
    sender_angular, receiver_angular = abs(sender.angular) * (sender.sweep > 0), abs(receiver.angular)
    bend = norm(receiver.linear - sender.linear) + 3 * turning * norm(receiver.velocity - sender.velocity) + TINY
    bend += ((turning + receiver.max_spin) ** 2 + sender_angular + receiver_angular) * norm(contact.receiver_arm)
    bend += (turning**2 + sender_angular) * norm(receiver.position - sender.position)
    return max(sure, (contact.rate + math.sqrt(contact.rate**2 + 2 * bend * contact.gap)) / bend)


@subroutine
def contact_friction(sender: Row, receiver: Row) -> float:
    """Returns the coefficient of friction between two bodies. A finger is as rough as what it touches."""
    return abs(sender.friction * (sender.friction if receiver.finger_radius else receiver.friction))


@subroutine
def list_event(events: Array, progress: Row, contact: Row, time: float, point: complex, velocity: complex) -> None:
    """Adds a contact to the events. `velocity` is as in `CONTACT`."""
    event = events[progress.events]
    event.scene, event.sender, event.receiver = progress.scene, contact.sender, contact.receiver
    event.time, event.point, event.speed, event.slip = time, point, max(-velocity.real, 0.0), abs(velocity.imag)
    event.impact = 0 if contact.lasting else progress.impacts
    progress.events += 1
