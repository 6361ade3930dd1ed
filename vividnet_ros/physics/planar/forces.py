"""The object model φ_O (6.2): each body's acceleration from gravity, applied forces, pulls, the table and drag."""

import math

from vividnet_ros.compiling import subroutine
from vividnet_ros.physics.planar.array_table import Row
from vividnet_ros.physics.planar.networks.learnt_networks import motion_residual, slope_at
from vividnet_ros.physics.planar.vectors import TINY, dot, heading, norm
from vividnet_ros.physics.planar.world import KNOTS
from vividnet_ros.scene.planar.polygons import Array

# The share by which drag or a curl may change a body's velocity in one step. Integration is accurate to second order,
# so a larger share gives larger errors, and a smaller one needs more steps.
_MAX_SLOWING = 0.08
# Newton's method finds the friction on a body that both slides and turns within this many iterations.
_FRICTION_ITERATIONS = 8


@subroutine
def update_fields(bodies: Array, pulls: Array, scene: Row, learnt: Row, scratch: Array) -> None:
    """Sets each body's `field`: its acceleration from gravity, applied forces, pulls and the table's slope."""
    for body in bodies:
        body.field = body.steady
        if learnt.has_slope and body.moves:
            place = scene.origin + scene.heading * body.position
            body.field += slope_at(learnt, place, scratch) * scene.heading.conjugate()
    for pull in pulls:
        sender, receiver = bodies[pull.sender], bodies[pull.receiver]
        apart = sender.position - receiver.position
        distance = norm(apart) + TINY
        nearness, knot = min(pull.span / distance, 1.0), 0
        while KNOTS[knot + 1] < nearness:
            knot += 1
        share = (nearness - KNOTS[knot]) / (KNOTS[knot + 1] - KNOTS[knot])
        force = apart * ((pull.curve[knot] * (1 - share) + pull.curve[knot + 1] * share) * nearness / distance)
        receiver.field += force * receiver.inverse_mass
        sender.field -= force * sender.inverse_mass


@subroutine
def update_surface(body: Row, belts: Array, scene: Row, learnt: Row) -> None:
    """Finds what a body slides on, and what the residual network makes of its velocity over that surface."""
    body.surface, body.grip, body.rate = 0, body.table_friction, 0
    for belt in belts:
        local = (body.position - belt.centre) * belt.heading.conjugate()
        if abs(local.real) <= belt.half.real and abs(local.imag) <= belt.half.imag:
            body.surface, body.grip = belt.speed * belt.heading, max(body.grip, belt.grip)
    slip = body.velocity - body.surface
    if body.motion_kind and slip != 0:
        speed, rate = norm(slip), motion_residual(learnt.motion, slip * scene.heading, body.motion_kind)
        # The network may cancel the named resistances. It may speed a body up only as far as that was seen to happen.
        if speed >= learnt.motion.driven_speeds[body.motion_kind]:
            rate = complex(min(rate.real, body.drag + body.air_drag * speed + body.grip / (speed + TINY)), rate.imag)
        body.rate = rate


@subroutine
def accelerate_freely(body: Row, time: float) -> None:
    """Sets a body's accelerations to their means over the next `time` seconds, if it touches nothing."""
    slip = velocity = body.velocity - body.surface
    if body.rate != 0:
        velocity = slip * heading(body.rate.imag * time) * math.exp(body.rate.real * time)
    half, spin_half = body.drag * time / 2, body.spin_drag * time / 2
    air = body.air_drag * norm(slip) * time if body.air_drag else 0.0
    velocity = (velocity * (1 - half) + body.field * time) * (1 / (1 + half + air))
    spin = (body.spin * (1 - spin_half) + body.angular_push * time) / (1 + spin_half)
    slowed, slowed_spin = after_friction(body, velocity, spin, time / (1 + half))
    body.linear_friction, body.angular_friction = (slowed - velocity) * (1 / time), (slowed_spin - spin) / time
    body.linear, body.angular = (slowed - slip) * (1 / time), (slowed_spin - body.spin) / time


@subroutine
def after_friction(body: Row, velocity: complex, spin: float, time: float) -> tuple[complex, float]:
    """Returns what is left of a velocity and a spin after `time` seconds of dry friction, which never reverses them.

    The friction's force and torque lie within an ellipsoid, the limit surface, so a body that turns is easier to slide.
    """
    sliding, turning = body.grip * time, body.spin_friction * time
    if not (sliding and turning and body.limit_surface):
        if sliding:
            velocity *= max(1 - sliding / (norm(velocity) + TINY), 0.0)
        return velocity, spin * max(1 - turning / (abs(spin) + TINY), 0.0)
    # An implicit step scales the velocity by k / (k + a), and the spin by k / (k + b), where k solves length(k) = 1.
    a, b = sliding**2, body.gyration * turning**2
    slide, twist = a * dot(velocity, velocity), b * body.gyration * spin**2
    if slide / a**2 + twist / b**2 <= 1:
        return 0j, 0.0
    k = max(math.sqrt(slide + twist) - max(a, b), 0.0)
    for _ in range(_FRICTION_ITERATIONS):
        first, second = slide / (k + a) ** 2, twist / (k + b) ** 2
        length = math.sqrt(first + second)
        k += (length - 1) * (first + second) / (first / (k + a) + second / (k + b))
        if length < 1 + 1e-4:
            break
    return velocity * (k / (k + a)), spin * k / (k + b)


@subroutine
def max_step(body: Row, min_step: float) -> float:
    """Returns the time for which a body's acceleration may be taken as constant.

    That is at least `min_step`, except that a step ends where friction brings the body to rest.
    """
    speed = norm(body.velocity - body.surface)
    rate = max(body.drag + norm(body.rate), body.spin_drag) + 2 * body.air_drag * speed
    step = max(_MAX_SLOWING / (rate + TINY), min_step)
    sliding = speed / body.grip if body.grip else 0.0
    turning = abs(body.spin) / body.spin_friction if body.spin_friction and body.sweep else 0.0
    stop = math.sqrt(sliding**2 + turning**2)
    if body.loaded or stop < 1e-9:
        return step
    if body.field != 0 or body.angular_push:
        # Friction keeps changing direction on a path that another force bends.
        return min(step, max(_MAX_SLOWING * stop, min_step))
    # Its shares against sliding and against turning change as the body slows.
    return min(step, stop, max(2 * _MAX_SLOWING * stop, min_step) if sliding and turning else stop)
