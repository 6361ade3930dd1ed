"""Solves lasting contacts, where bodies rest on, lean against or push one another.

The forces come from a projected Gauss-Seidel iteration over the table's friction, the contacts and the joints. It
starts from the last step's forces, and stops after a fixed amount of work even if it has not converged.
"""

from vividnet_ros.compiling import subroutine
from vividnet_ros.physics.planar.array_table import Row
from vividnet_ros.physics.planar.contacts import contact_friction, predict_approach, surface_arms
from vividnet_ros.physics.planar.forces import after_friction
from vividnet_ros.physics.planar.joints import constrain_changes
from vividnet_ros.physics.planar.vectors import TINY, clamp, cross, dot, norm
from vividnet_ros.scene.planar.polygons import Array

# Bounds the cost of a step. Contacts that need more iterations, as in a tall pile, go on converging in later steps.
_MIN_ITERATIONS = 60
# A few contacts get more iterations, up to this many for all together.
_CONTACT_ITERATIONS = 1200
# The forces are no longer extrapolated once their squared change has grown by this factor, since they have overshot.
_MAX_GROWTH = 1.01
# Iteration ends when the last change of the forces would move no surface by more than this share of the slop in one
# step. A looser tolerance saves iterations, but lets resting bodies creep.
_CONVERGED = 5e-4
# A force that moves its surfaces by less than this share of the slop in a step is a rounding error. It is dropped, or
# bodies that merely lie side by side would keep being listed as meeting.
_ROUNDING = 1e-6
# The factor on the forces that are carried to the next step. It is just below 1, so that the force at a contact that
# can never be satisfied, as when a driven body crushes another, does not grow without bound.
_WARM_START_DECAY = 0.999
# The iterations that move overlapping bodies apart. What they leave is corrected in later steps.
_SEPARATING_ITERATIONS = 4
# About how many nanoseconds an iteration takes for each contact.
_CONTACT_NS = 40
# Contacts with a driven body are solved first, and those with a fixed one last. If a body is crushed between the two,
# it then stays out of the fixed one.
_DRIVEN, _FREE, _FIXED = range(3)


@subroutine
def prepare_lasting(bodies: Array, contacts: Array, loads: Array, order: Array, progress: Row, step: float) -> int:
    """Readies the lasting contacts for a step, lists them in `order` as they are to be solved, and counts them."""
    for body in bodies:
        body.linear_change, body.angular_change = 0, 0
    known = count = 0
    for contact in contacts:
        if contact.lasting:
            sender, receiver = bodies[contact.sender], bodies[contact.receiver]
            predict_approach(contact, sender, receiver)
            _prepare(contact, sender, receiver, progress.slop, step)
            while known < progress.loads and loads[known].key < contact.key:
                known += 1
            contact.force = loads[known].force if known < progress.loads and loads[known].key == contact.key else 0
            contact.begins, contact.push = contact.force.real == 0, 0
            _apply(contact, sender, receiver, contact.force)
    for turn in range(_FIXED + 1):
        for index in range(len(contacts)):
            if contacts[index].lasting and contacts[index].turn == turn:
                order[count], count = index, count + 1
    return count


@subroutine
def solve_lasting(
    bodies: Array, contacts: Array, order: Array, rows: Array, factor: Array, progress: Row, step: float
) -> None:
    """Sets the bodies' `support` accelerations, which keep the lasting contacts from overlapping after `step` seconds.

    They include the change that this makes to the table's friction.
    """
    constrain_changes(bodies, rows, factor)
    iterations, before = max(_MIN_ITERATIONS, _CONTACT_ITERATIONS // len(order)), 0.0
    for iteration in range(iterations):
        largest = 0.0
        for body in bodies:
            if body.touching and (body.grip or body.spin_friction):
                largest = max(largest, _solve_table_friction(body, step))
        for index in order:
            contact = contacts[index]
            largest = max(largest, _solve_contact(contact, bodies[contact.sender], bodies[contact.receiver]))
        constrain_changes(bodies, rows, factor)
        progress.work += _CONTACT_NS * len(order)
        if largest * step**2 <= _CONVERGED * progress.slop or iteration == iterations - 1:
            break
        before = _extrapolate(bodies, contacts, order, before)
        constrain_changes(bodies, rows, factor)
    for index in order:
        if contacts[index].force.real * step**2 < _ROUNDING * progress.slop * contacts[index].stiffness.real:
            contacts[index].force = 0
    for body in bodies:
        body.linear_support, body.angular_support = body.linear_change, body.angular_change


@subroutine
def _extrapolate(bodies: Array, contacts: Array, order: Array, before: float) -> float:
    """Moves the forces on along their trend, as conjugate gradients do. Returns the size of their last change.

    `before` is that size one iteration earlier. Without this, a light body would be slow to pass a push on to a heavy
    one.
    """
    size = 0.0
    for index in order:
        size += contacts[index].change.real ** 2 / (contacts[index].stiffness.real + TINY)
    share = min(size / before, 1.0) if 0 < size < _MAX_GROWTH * before else 0.0
    for index in order:
        contact = contacts[index]
        further = contact.trend * share if share and contact.force.real > 0 else 0j
        contact.force, contact.trend = contact.force + further, contact.change + further
        _apply(contact, bodies[contact.sender], bodies[contact.receiver], further)
    return size


@subroutine
def keep_loads(contacts: Array, loads: Array, progress: Row) -> None:
    """Keeps the lasting contacts' forces for the next step."""
    progress.loads = 0
    for contact in contacts:
        if contact.lasting:
            loads[progress.loads].key, loads[progress.loads].force = contact.key, contact.force * _WARM_START_DECAY
            progress.loads += 1


@subroutine
def separate(bodies: Array, contacts: Array, order: Array, rows: Array, factor: Array, slop: float) -> None:
    """Sets the `shift` and `twist` that part surfaces which overlap by more than twice the slop. They give no speed."""
    deepest = 0.0
    for index in order:
        deepest = min(deepest, contacts[index].gap)
    if deepest >= -2 * slop:
        return
    for body in bodies:
        body.linear_change, body.angular_change = 0, 0
    for _ in range(_SEPARATING_ITERATIONS):
        for index in order:
            contact = contacts[index]
            sender, receiver = bodies[contact.sender], bodies[contact.receiver]
            gap = contact.gap + 2 * slop + _relative_change(contact, sender, receiver).real
            push = max(contact.push - gap * contact.stiffness.real, 0.0)
            _apply(contact, sender, receiver, complex(push - contact.push))
            contact.push = push
        constrain_changes(bodies, rows, factor)
    for body in bodies:
        body.shift, body.twist = body.linear_change, body.angular_change


@subroutine
def _prepare(contact: Row, sender: Row, receiver: Row, slop: float, step: float) -> None:
    """Sets a contact's levers, stiffness and demand, and its turn in each iteration."""
    (sender_arm, receiver_arm), normal = surface_arms(contact), contact.normal
    first = contact.sender_lever = complex(cross(sender_arm, normal), dot(sender_arm, normal))
    second = contact.receiver_lever = complex(cross(receiver_arm, normal), dot(receiver_arm, normal))
    mass = sender.inverse_mass + receiver.inverse_mass
    pushing = mass + sender.inverse_inertia * first.real**2 + receiver.inverse_inertia * second.real**2
    rubbing = mass + sender.inverse_inertia * first.imag**2 + receiver.inverse_inertia * second.imag**2
    # A force that is aimed straight at a pivot moves nothing.
    least = 1e-9 * max(pushing, rubbing)
    contact.stiffness = complex(1 / pushing if pushing > least else 0.0, 1 / rubbing if rubbing > least else 0.0)
    velocity = (receiver.velocity - sender.velocity) * normal.conjugate() + receiver.spin * second - sender.spin * first
    slipping = (
        cross(normal, receiver.linear - sender.linear) + receiver.angular * second.imag - sender.angular * first.imag
    )
    contact.demand = velocity * (1 / step) + complex(contact.curve + max(contact.gap + slop, 0.0) / step**2, slipping)
    contact.friction, contact.turn = contact_friction(sender, receiver), _FREE
    for body in (sender, receiver):
        body.touching = True
        if not body.mobile:
            contact.turn = _DRIVEN if body.velocity != 0 or body.spin else _FIXED


@subroutine
def _relative_change(contact: Row, sender: Row, receiver: Row) -> complex:
    """Returns how the bodies' changes move the receiver's surface from the sender's, with the normal as +x."""
    turning = receiver.angular_change * contact.receiver_lever - sender.angular_change * contact.sender_lever
    return (receiver.linear_change - sender.linear_change) * contact.normal.conjugate() + turning


@subroutine
def _apply(contact: Row, sender: Row, receiver: Row, force: complex) -> None:
    """Adds what a force in the contact's frame does to its bodies' changes."""
    sender.linear_change -= force * contact.normal * sender.inverse_mass
    sender.angular_change -= dot(force, contact.sender_lever) * sender.inverse_inertia
    receiver.linear_change += force * contact.normal * receiver.inverse_mass
    receiver.angular_change += dot(force, contact.receiver_lever) * receiver.inverse_inertia


@subroutine
def _solve_contact(contact: Row, sender: Row, receiver: Row) -> float:
    """Updates one contact's force, and returns by how much that changes its relative acceleration."""
    before = contact.force
    # A contact can only push, and its friction is limited by that push.
    excess = contact.demand + _relative_change(contact, sender, receiver)
    push = max(before.real - excess.real * contact.stiffness.real, 0.0)
    _apply(contact, sender, receiver, complex(push - before.real))
    excess = contact.demand + _relative_change(contact, sender, receiver)
    rub = clamp(before.imag - excess.imag * contact.stiffness.imag, -contact.friction * push, contact.friction * push)
    _apply(contact, sender, receiver, complex(0, rub - before.imag))
    contact.force = complex(push, rub)
    contact.change = contact.force - before
    return max(
        abs(push - before.real) / (contact.stiffness.real + TINY),
        abs(rub - before.imag) / (contact.stiffness.imag + TINY),
    )


@subroutine
def _solve_table_friction(body: Row, step: float) -> float:
    """Updates the table's friction on a body for the forces found so far, and returns by how much it changed."""
    velocity = body.velocity - body.surface + (body.linear + body.linear_change - body.linear_friction) * step
    spin = body.spin + (body.angular + body.angular_change - body.angular_friction) * step
    slowed, slowed_spin = after_friction(body, velocity, spin, step)
    linear = (slowed - velocity) * (1 / step) - body.linear_friction
    angular = (slowed_spin - spin) / step - body.angular_friction
    body.linear_friction, body.linear_change = body.linear_friction + linear, body.linear_change + linear
    body.angular_friction, body.angular_change = body.angular_friction + angular, body.angular_change + angular
    return norm(linear) + abs(angular) * body.sweep
