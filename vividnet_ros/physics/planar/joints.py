"""Keeps jointed bodies together, by solving the joints' constraints exactly with a Cholesky factorisation."""

import math

from vividnet_ros.compiling import subroutine
from vividnet_ros.physics.planar.array_table import Row
from vividnet_ros.physics.planar.vectors import cross, dot, heading
from vividnet_ros.scene.planar.polygons import Array

# The share by which the diagonal of the joints' matrix is enlarged. Redundant joints, as in a closed linkage, would
# otherwise make it singular. It is tiny, since it also makes every joint that much softer.
_REGULARISATION = 1e-10


@subroutine
def connect(bodies: Array, joints: Array, rows: Array) -> None:
    """Labels each body's mechanism, and notes which bodies each constraint acts on."""
    changed = True
    while changed:
        changed = False
        for joint in joints:
            sender, receiver = bodies[joint.sender], bodies[joint.receiver]
            if sender.mobile and receiver.mobile and sender.mechanism != receiver.mechanism:
                sender.mechanism = receiver.mechanism = min(sender.mechanism, receiver.mechanism)
                changed = True
    for index in range(len(rows)):
        row = rows[index]
        row.sender, row.receiver, row.first = joints[index // 2].sender, joints[index // 2].receiver, 0
        while row.first < index and not (
            _acts_on(rows[row.first], row.sender, bodies) or _acts_on(rows[row.first], row.receiver, bodies)
        ):
            row.first += 1


@subroutine
def _acts_on(row: Row, body: int, bodies: Array) -> bool:
    return bodies[body].mobile and (row.sender == body or row.receiver == body)


@subroutine
def linearise(bodies: Array, joints: Array, rows: Array, factor: Array) -> None:
    """Sets up and factorises the constraints for the bodies' present poses."""
    for index in range(len(joints)):
        joint, first, second = joints[index], rows[2 * index], rows[2 * index + 1]
        sender, receiver = bodies[joint.sender], bodies[joint.receiver]
        sender_arm = joint.sender_anchor * heading(sender.turn)
        receiver_arm = joint.receiver_anchor * heading(receiver.turn)
        # The two rows are x and y for a hinge, and for a slider the offset from its line and the relative turn.
        first.direction, second.direction = 1, 1j
        if joint.axis != 0:
            sender_arm = receiver.position + receiver_arm - sender.position
            first.direction, second.direction = 1j * joint.axis * heading(sender.turn), 0
        twist = joint.axis != 0
        first.sender_lever, first.receiver_lever = (
            cross(sender_arm, first.direction),
            cross(receiver_arm, first.direction),
        )
        second.sender_lever = cross(sender_arm, second.direction) + twist
        second.receiver_lever = cross(receiver_arm, second.direction) + twist
    for i in range(len(rows)):
        for j in range(rows[i].first, i + 1):
            entry = _coupling(bodies, rows[i], rows[j])
            rest = entry
            for k in range(max(rows[i].first, rows[j].first), j):
                rest -= factor[i, k] * factor[j, k]
            if j < i:
                factor[i, j] = rest / factor[j, j]
            else:
                factor[i, i] = math.sqrt(max(rest, 0.0) + _REGULARISATION * entry) if entry else 1.0


@subroutine
def _coupling(bodies: Array, a: Row, b: Row) -> float:
    """Returns how fast a unit impulse along one constraint moves the other."""
    total = 0.0
    for body, sign, lever in ((a.sender, -1.0, a.sender_lever), (a.receiver, 1.0, a.receiver_lever)):
        for other, other_sign, other_lever in ((b.sender, -1.0, b.sender_lever), (b.receiver, 1.0, b.receiver_lever)):
            if body == other:
                sliding = bodies[body].inverse_mass * dot(a.direction, b.direction)
                total += sign * other_sign * (sliding + bodies[body].inverse_inertia * lever * other_lever)
    return total


@subroutine
def _cancel(bodies: Array, rows: Array, factor: Array) -> None:
    """Adds to the bodies' changes the least that cancels each constraint's `value`."""
    for i in range(len(rows)):
        for j in range(rows[i].first, i):
            rows[i].value -= factor[i, j] * rows[j].value
        rows[i].value /= factor[i, i]
    for i in range(len(rows) - 1, -1, -1):
        row = rows[i]
        row.value /= factor[i, i]
        for j in range(row.first, i):
            rows[j].value -= factor[i, j] * row.value
        sender, receiver = bodies[row.sender], bodies[row.receiver]
        sender.linear_change += row.direction * (row.value * sender.inverse_mass)
        sender.angular_change += row.sender_lever * row.value * sender.inverse_inertia
        receiver.linear_change -= row.direction * (row.value * receiver.inverse_mass)
        receiver.angular_change -= row.receiver_lever * row.value * receiver.inverse_inertia


@subroutine
def constrain_changes(bodies: Array, rows: Array, factor: Array) -> None:
    """Replaces the bodies' changes by the nearest that the joints allow, with distance weighted by mass."""
    for row in rows:
        sender, receiver = bodies[row.sender], bodies[row.receiver]
        row.value = dot(row.direction, receiver.linear_change - sender.linear_change)
        row.value += row.receiver_lever * receiver.angular_change - row.sender_lever * sender.angular_change
    _cancel(bodies, rows, factor)


@subroutine
def constrain_velocities(bodies: Array, rows: Array, factor: Array) -> None:
    """Removes the part of the bodies' velocities and spins that the joints forbid."""
    for body in bodies:
        body.linear_change, body.angular_change = body.velocity, body.spin
    constrain_changes(bodies, rows, factor)
    for body in bodies:
        body.velocity, body.spin = body.linear_change, body.angular_change


@subroutine
def constrain_accelerations(bodies: Array, joints: Array, rows: Array, factor: Array, time: float) -> None:
    """Adds to the accelerations what makes the joints hold after `time` seconds."""
    for body in bodies:
        body.linear_change, body.angular_change = 0, 0
    # The first iteration finds the joints' forces, and the second corrects for how those forces bend the paths.
    for _ in range(2):
        for index in range(len(joints)):
            joint = joints[index]
            sender_place, sender_turn = _anchor_after(bodies[joint.sender], joint.sender_anchor, time)
            receiver_place, receiver_turn = _anchor_after(bodies[joint.receiver], joint.receiver_anchor, time)
            error = receiver_place - sender_place
            if joint.axis != 0:
                error = complex(cross(joint.axis * heading(sender_turn), error), receiver_turn - sender_turn)
            rows[2 * index].value, rows[2 * index + 1].value = 2 * error.real / time**2, 2 * error.imag / time**2
        _cancel(bodies, rows, factor)
    for body in bodies:
        body.linear_joint, body.angular_joint = body.linear_change, body.angular_change
        body.linear, body.angular = body.linear + body.linear_joint, body.angular + body.angular_joint


@subroutine
def _anchor_after(body: Row, anchor: complex, time: float) -> tuple[complex, float]:
    """Returns where an anchor will be after `time` seconds, and its body's turn."""
    turn = body.turn + (body.spin + (body.angular + body.angular_change) * time / 2) * time
    position = body.position + (body.velocity + (body.linear + body.linear_change) * (time / 2)) * time
    return position + anchor * heading(turn), turn
