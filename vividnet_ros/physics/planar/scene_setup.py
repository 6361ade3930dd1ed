"""Loads a scene's bodies into the workspace, and applies its timed actions as they fall due."""

import math

from vividnet_ros.compiling import subroutine
from vividnet_ros.physics.planar.array_table import Row
from vividnet_ros.physics.planar.vectors import heading, norm
from vividnet_ros.physics.planar.world import Change, Trait
from vividnet_ros.scene.planar.polygons import Array

# The columns of the traits, and the kinds of change, as plain numbers for the compiled code.
_MASS, _INERTIA, _RESTITUTION, _FRICTION, _MARGIN, _DRAG, _AIR_DRAG, _TABLE_FRICTION, _SPIN_DRAG, _SPIN_FRICTION = map(
    int, Trait
)
_IMPULSE, _VELOCITY, _LOWER, _LIFT = map(int, Change)


@subroutine
def load_body(body: Row, given: Row, index: int) -> None:
    """Sets a `MOVING_BODY` to the start that a `BODY` gives it. `index` is its number in the scene."""
    traits = given.traits
    body.position, body.turn, body.velocity, body.spin = given.position, given.turn, given.velocity, given.spin
    body.heading = heading(given.turn) if given.sweep else 1
    body.size, body.sweep, body.finger_radius = given.size, given.sweep, given.finger_radius
    body.moves, body.turns, body.mobile = given.moves, given.turns, given.moves or given.turns
    body.impact_kind, body.motion_kind, body.mechanism = given.impact_kind, given.motion_kind, index
    per_mass, body.gyration = math.exp(-traits[_MASS]), math.exp(traits[_INERTIA])
    body.inverse_mass, body.inverse_inertia = per_mass * given.moves, per_mass / body.gyration * given.turns
    body.restitution, body.friction, body.margin = traits[_RESTITUTION], traits[_FRICTION], traits[_MARGIN]
    body.drag, body.air_drag = max(traits[_DRAG], 0.0) * given.moves, max(traits[_AIR_DRAG], 0.0) * given.moves
    body.grip = body.table_friction = max(traits[_TABLE_FRICTION], 0.0) * given.moves
    body.spin_drag = max(traits[_SPIN_DRAG], 0.0) * given.turns
    body.spin_friction = max(traits[_SPIN_FRICTION], 0.0) * given.turns
    body.steady = given.gravity * given.moves + given.force * body.inverse_mass
    body.angular_push = given.torque * body.inverse_inertia
    body.linear = body.linear_joint = body.surface = body.rate = 0
    body.angular = body.angular_joint = body.travel = body.recent_impacts = 0
    body.limit_surface = given.limit_surface
    body.absent, body.loaded = given.finger_radius > 0, False


@subroutine
def apply_action(bodies: Array, action: Row) -> None:
    """Does what a timed action says."""
    body = bodies[action.body]
    if action.change == _IMPULSE:
        body.velocity += action.linear * body.inverse_mass
        body.spin += action.angular * body.inverse_inertia
    elif action.change == _VELOCITY:
        body.velocity, body.spin = action.linear, action.angular
    elif action.change == _LOWER:
        body.travel += norm(action.linear - body.position)
        body.position, body.absent = action.linear, False
    elif action.change == _LIFT:
        body.velocity, body.absent = 0, True
    # What was being pushed may now come to rest, and its step must end where it does.
    for other in bodies:
        other.loaded = False
