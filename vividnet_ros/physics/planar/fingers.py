"""Decides when the finger of a push is lifted early, because it has jammed or was put down on a body."""

from vividnet_ros.compiling import subroutine
from vividnet_ros.physics.planar.array_table import Row
from vividnet_ros.physics.planar.vectors import norm
from vividnet_ros.scene.planar.polygons import Array

# The share of a body's size by which a finger may sink into it. Measured outlines are wrong by less.
_MAX_SINKING = 0.05
# The factor by which a finger may move a body faster than itself. A real one would stall at such a lever or wedge.
_MAX_LEVERAGE = 20.0


@subroutine
def has_sunk(contact: Row, sender: Row, receiver: Row) -> bool:
    """Whether the receiver is a finger that lies on the sender, or has crushed it against something fixed."""
    return receiver.finger_radius > 0 and contact.gap < -_MAX_SINKING * sender.size


@subroutine
def is_jammed(bodies: Array, finger: Row, seconds: float) -> bool:
    """Whether this is a finger, and the bodies' changes, times `seconds`, are far more speed than it could give."""
    if not finger.finger_radius:
        return False
    before = gained = 0.0
    for body in bodies:
        reach = max(body.sweep, body.size / 2)
        before = max(before, norm(body.velocity) + abs(body.spin) * reach)
        gained = max(gained, (norm(body.linear_change) + abs(body.angular_change) * reach) * seconds)
    return gained > _MAX_LEVERAGE * norm(finger.velocity) + 2 * before
