"""Moves an instance with solids as one rigid body, in space."""

from dataclasses import replace

import numpy as np

from vividnet_ros.scene.model import Instance
from vividnet_ros.scene.planar import geometry
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.solid import Solid
from vividnet_ros.scene.spatial.contact import is_raised
from vividnet_ros.scene.spatial.footprint import heights_of, with_solid
from vividnet_ros.scene.spatial.rotations import composed, crossed, inverted, rotated

# The fields that a composite of one part takes from that part.
_SHARED_FIELDS = ("x", "y", "angle", "width", "height", "vx", "vy", "spin")


def state_of(solid: Solid) -> Array:
    """Returns the solid's `SOLID_STATE`, with a quaternion of length 1."""
    orientation = np.divide(solid.orientation, np.linalg.norm(solid.orientation))
    return np.concatenate((solid.position, orientation, solid.velocity, solid.angular_velocity))


def in_solid_state(item: Instance, state: Array, angle: float) -> Instance:
    """Returns the instance with its solid in this `SOLID_STATE`, and with its parts and footprints to match.

    `angle` is about the new heading, and says how many whole turns it has made.
    """
    assert item.solid
    x, y, z, a, b, c, d, vx, vy, vz, wx, wy, wz = state.tolist()
    solid = replace(
        item.solid, position=(x, y, z), orientation=(a, b, c, d), velocity=(vx, vy, vz), angular_velocity=(wx, wy, wz)
    )
    if not item.parts:
        leaf = with_solid(replace(item, angle=angle), solid)
        return leaf if is_raised(leaf) else replace(leaf, layer=0)
    before = state_of(item.solid)
    turn = composed(state[3:7], inverted(before[3:7]))

    def carried(part: Instance) -> Instance:
        if not part.solid:
            return part.moved(part.centre + complex(*(state - before)[:2]))
        own = state_of(part.solid)
        arm = rotated(turn, own[:3] - before[:3])
        new = (state[:3] + arm, composed(turn, own[3:7]), state[7:10] + crossed(state[10:], arm), state[10:])
        return in_solid_state(part, np.concatenate(new), part.angle + angle - item.angle)

    parts, (bottom, top) = tuple(map(carried, item.parts)), heights_of(solid)
    item = replace(item, parts=parts, solid=solid, attributes={**item.attributes, "depth": top - bottom})
    if len(parts) == 1:
        return replace(item, **{name: getattr(parts[0], name) for name in _SHARED_FIELDS})
    centre, width, height = geometry.box(parts, angle)
    return replace(item, x=centre.real, y=centre.imag, angle=angle, width=width, height=height, vx=vx, vy=vy, spin=wz)
