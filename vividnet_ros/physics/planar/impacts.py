"""Resolves impacts: φ_R gives each impulse, which is applied as from the instant at which the bodies touched."""

import math

from vividnet_ros.compiling import subroutine
from vividnet_ros.physics.planar.array_table import Row
from vividnet_ros.physics.planar.contacts import contact_friction, list_event, move_contact, surface_arms
from vividnet_ros.physics.planar.fingers import is_jammed
from vividnet_ros.physics.planar.joints import constrain_changes
from vividnet_ros.physics.planar.networks.interaction_network import compliance, impulse_of
from vividnet_ros.physics.planar.networks.learnt_networks import impact_residual
from vividnet_ros.physics.planar.vectors import clamp, cross, dot, heading, norm
from vividnet_ros.physics.planar.workspace import Workspace
from vividnet_ros.physics.planar.world import World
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
# There is no bounce if the table's friction would stop it within this many seconds. A pushed body would rattle.
_SHORTEST_BOUNCE_S = 0.025


@subroutine
def resolve_impacts(
    world: World, work: Workspace, relation: Row, bodies: Array, contacts: Array, earliest: float
) -> None:
    """Applies the impulses of the contacts that are marked `hits`, from the earliest on.

    Their times are estimates in seconds from now, and `earliest` is a lower bound on them. Both are usually negative,
    since a step ends just past its impact. A mechanism takes one impact in a step, and the next step finds any other.
    """
    progress = work.progress[0]
    for contact in contacts:
        if contact.hits:
            sender, receiver = bodies[contact.sender], bodies[contact.receiver]
            probe, face = world.probes[contact.probe], world.faces[contact.face]
            contact.hits = _find_instant(contact, sender, receiver, probe, face, earliest, progress.slop)
    for body in bodies:
        body.struck = False
    while True:
        first, time = -1, math.inf
        for index in range(len(contacts)):
            if contacts[index].hits and contacts[index].time < time:
                first, time = index, contacts[index].time
        if first < 0:
            return
        hit = contacts[first]
        sender, receiver = bodies[hit.sender], bodies[hit.receiver]
        if not (bodies[sender.mechanism].struck or bodies[receiver.mechanism].struck):
            _merge(hit, sender, receiver, contacts, progress.slop)
            _bounce(world, work, relation, bodies, hit)
            bodies[sender.mechanism].struck, bodies[receiver.mechanism].struck = sender.mobile, receiver.mobile
        hit.hits = False


@subroutine
def _find_instant(
    contact: Row, sender: Row, receiver: Row, probe: Row, face: Row, earliest: float, slop: float
) -> bool:
    """Finds a contact's instant of impact by Newton's method, and returns whether the impact really happens."""
    happens = False
    for done in range(_MAX_NEWTON_ITERATIONS):
        before = contact.time
        valid = move_contact(contact, sender, receiver, probe, face, before, slop)
        closing = max(-contact.velocity.real, slop)
        wanted, latest = before + contact.gap / closing, min(_IMMINENT_SLOPS * slop / closing, -earliest)
        contact.time = clamp(wanted, earliest, latest)
        happens = valid and contact.firm and wanted <= latest and contact.velocity.real < -slop
        if done and abs(contact.time - before) * closing <= slop:
            break
    return happens


@subroutine
def _merge(hit: Row, sender: Row, receiver: Row, contacts: Array, slop: float) -> None:
    """Moves a hit to the mean of all corners that meet its face at the same time, weighted by closing speed.

    Its arms then lead to the point of contact.
    """
    hit.sender_arm, hit.receiver_arm = surface_arms(hit)
    hit.radius, total, shift = 0, 0.0, 0j
    for other in contacts:
        same = other.sender == hit.sender and other.receiver == hit.receiver
        if not (other.hits and (same or (other.sender == hit.receiver and other.receiver == hit.sender))):
            continue
        weight, facing = -other.velocity.real, dot(other.normal, hit.normal)
        if (facing if same else -facing) > _SAME_FACE_COSINE and (other.time - hit.time) * weight <= slop:
            first, second = surface_arms(other)
            total, shift = total + weight, shift + ((first if same else second) - hit.sender_arm) * weight
    shift *= 1 / total
    # The velocity must be that at the new point, or the impulse could add energy.
    spin = receiver.spin - sender.spin + (receiver.angular - sender.angular) * hit.time
    velocity = hit.velocity + 1j * spin * shift * hit.normal.conjugate()
    if velocity.real < -slop:
        hit.sender_arm, hit.receiver_arm, hit.velocity = hit.sender_arm + shift, hit.receiver_arm + shift, velocity


@subroutine
def _bounce(world: World, work: Workspace, relation: Row, bodies: Array, hit: Row) -> None:
    """Gives the two bodies of a hit, and all that is jointed to them, the impulse that φ_R finds."""
    progress, sender, receiver = work.progress[0], bodies[hit.sender], bodies[hit.receiver]
    scene, rows = world.scenes[0], work.joint_rows
    progress.impacts += 1
    restitution, friction = _material(sender, receiver, hit.velocity, scene, world.learnt[0], progress)
    if len(rows):
        pushed = _respond(bodies, hit, hit.normal, rows, work.joint_factor)
        rubbed = _respond(bodies, hit, 1j * hit.normal, rows, work.joint_factor)
        normal, tangent, coupling = pushed.real, rubbed.imag, pushed.imag
    else:
        inverse = hit.normal.conjugate()
        normal, tangent, coupling = compliance(
            sender.inverse_mass + receiver.inverse_mass,
            sender.inverse_inertia,
            hit.sender_arm * inverse,
            receiver.inverse_inertia,
            hit.receiver_arm * inverse,
        )
    impulse = impulse_of(relation, normal, tangent, coupling, hit.velocity, restitution, friction, work.scratch)
    if scene.lists_contacts:
        point = receiver.position + receiver.velocity * hit.time + hit.receiver_arm
        list_event(work.events, progress, hit, progress.clock + hit.time, point, hit.velocity)
    _respond(bodies, hit, impulse * hit.normal, rows, work.joint_factor)
    if is_jammed(bodies, receiver, 1.0):
        receiver.absent = True
        return
    sender.recent_impacts += sender.mobile
    receiver.recent_impacts += receiver.mobile
    for body in bodies:
        if body.linear_change != 0 or body.angular_change:
            body.velocity += body.linear_change
            body.spin += body.angular_change
            # Correct the pose, as if the velocity had changed at the instant of contact.
            body.position -= body.linear_change * hit.time
            body.turn -= body.angular_change * hit.time
            body.travel += (norm(body.linear_change) + abs(body.angular_change) * body.sweep) * abs(hit.time)
            body.heading = heading(body.turn) if body.sweep else 1


@subroutine
def _material(
    sender: Row, receiver: Row, velocity: complex, scene: Row, learnt: Row, progress: Row
) -> tuple[float, float]:
    """Returns an impact's restitution and friction: those of its bodies, changed by the residual network of φ_R."""
    values = complex(abs(sender.restitution * receiver.restitution), contact_friction(sender, receiver))
    if sender.impact_kind and receiver.impact_kind:
        values += impact_residual(learnt.impact, velocity, sender.impact_kind, receiver.impact_kind)
    restitution, friction = clamp(values.real, 0.0, 1.0), max(values.imag, 0.0)
    if progress.impacts == scene.varied_impact:
        restitution, friction = restitution + scene.variation.real, friction + scene.variation.imag
    rattles = max(sender.recent_impacts, receiver.recent_impacts) >= _MAX_BOUNCES
    # Between two bodies that both slide freely, a bounce decides how they share their momentum, however short it is.
    pushed = not (sender.mobile and receiver.mobile) or sender.loaded or receiver.loaded
    if rattles or (pushed and -velocity.real < max(sender.grip, receiver.grip) * _SHORTEST_BOUNCE_S):
        restitution = 0.0
    return restitution, friction


@subroutine
def _respond(bodies: Array, hit: Row, impulse: complex, rows: Array, factor: Array) -> complex:
    """Sets the bodies' changes to those that an impulse causes, and returns the change of the hit's `velocity`."""
    for body in bodies:
        body.linear_change, body.angular_change = 0, 0
    sender, receiver = bodies[hit.sender], bodies[hit.receiver]
    sender.linear_change, receiver.linear_change = -impulse * sender.inverse_mass, impulse * receiver.inverse_mass
    sender.angular_change = -cross(hit.sender_arm, impulse) * sender.inverse_inertia
    receiver.angular_change = cross(hit.receiver_arm, impulse) * receiver.inverse_inertia
    constrain_changes(bodies, rows, factor)
    turning = receiver.angular_change * hit.receiver_arm - sender.angular_change * hit.sender_arm
    return (receiver.linear_change - sender.linear_change + 1j * turning) * hit.normal.conjugate()
