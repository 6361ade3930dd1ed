"""The changes that only solids allow in a fabrication: their heights, tilts and sizes in space.

Every change goes through the solid, from which the footprint then follows, so that the two always agree.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

from vividnet_ros.capsules.semantic.solids.composite import enclosing, like_its_part
from vividnet_ros.errors import NamedError, VividNetError
from vividnet_ros.expressions.names import name_of
from vividnet_ros.expressions.solid_fields import roll_and_pitch
from vividnet_ros.scene.model import METRES, Instance, Observation
from vividnet_ros.scene.solid import CYLINDER, HULL, SPHERE, Solid, mapped
from vividnet_ros.scene.spatial import contact
from vividnet_ros.scene.spatial.footprint import heading_of, is_upright, with_solid
from vividnet_ros.scene.spatial.rotations import from_angles, matrix_of

# The names of a solid's sides along its own axes, and the names that they also have while it is upright.
_SIDES, _UPRIGHT_SIDES = ("size_x", "size_y", "size_z"), ("width", "height", "depth")
# The values that each say how high a solid is.
HEIGHT_VALUES = ("z", "bottom", "top")
# The values that ADD and SET accept for a solid, and not for a flat object.
SOLID_VALUES = (*HEIGHT_VALUES, *_SIDES, "roll", "pitch")
# The values that change a solid primitive's shape or tilt.
SHAPE_VALUES = (*_SIDES, *_UPRIGHT_SIDES, "roll", "pitch")


def check_unit(scene: Observation, name: str) -> None:
    """Refuses to add a solid to a scene in pixels."""
    if scene.unit != METRES:
        advice = "Start from a scene in metres, such as one from a depth camera, use a new state, or ADD a flat shape"
        raise NamedError(f"a {name} is a solid, and this scene is in pixels", name, advice=advice)


def new_solid(scene: Observation, shape: str, values: Mapping[str, float], default_side: float) -> Instance:
    """Returns an upright solid at the origin. All its sides are as long as its given width or height."""
    check_unit(scene, shape)
    if shape == HULL:
        raise NamedError("a hull needs vertices", shape, advice="ADD a box, and COPY a hull that was seen TO it")
    side = next((values[name] for name in (*_SIDES[:2], *_UPRIGHT_SIDES[:2]) if name in values), 0.0)
    side = side if side > 0 else default_side
    z = side / 2 if scene.y_up else -side / 2
    return with_solid(Instance(shape), Solid(shape, (0.0, 0.0, z), (0.0, 0.0, 0.0, 1.0), (side, side, side)))


def reshaped(item: Instance, values: Mapping[str, float]) -> Instance:
    """Returns a solid, or a composite of one solid, with these `SHAPE_VALUES`. Its centre and its `angle` are kept."""
    if not values:
        return item
    if len(item.parts) > 1:
        raise NamedError(f"{min(values)} belongs to one of the parts of {item.symbol}", min(values))
    if item.parts:
        return like_its_part(replace(item, parts=(reshaped(item.parts[0], values),)))
    assert item.solid
    solid = replace(item.solid, size=_size(item.solid, values))
    if values.keys() & {"roll", "pitch"}:
        roll, pitch = map(float, roll_and_pitch(matrix_of(solid.orientation)[2]))
        tilted = replace(solid, orientation=from_angles(values.get("roll", roll), values.get("pitch", pitch), 0.0))
        turn = item.angle - heading_of(tilted)
        solid = replace(solid, orientation=mapped(tilted, 0j, complex(math.cos(turn), math.sin(turn))).orientation)
    return with_solid(item, solid)


def _size(solid: Solid, values: Mapping[str, float]) -> tuple[float, float, float]:
    """Returns the solid's size with the given sides changed. A round solid's equal sides change together."""
    size, given = list(solid.size), dict[int, str]()
    round_axes = range({CYLINDER: 2, SPHERE: 3}.get(solid.shape, 0))
    for name in (name for name in values if name in (*_SIDES, *_UPRIGHT_SIDES)):
        axis = (*_SIDES, *_UPRIGHT_SIDES).index(name) % 3
        if name in _UPRIGHT_SIDES and not (is_upright(solid) or solid.shape == SPHERE):
            raise NamedError(f"that {solid.shape} is tilted, so set its size_x, size_y or size_z, not its {name}", name)
        if values[name] <= 0:
            raise NamedError(f"{name} of {solid.shape} is 0, but a solid needs a size along each axis", name)
        for changed in round_axes if axis in round_axes else (axis,):
            if changed in given and size[changed] != values[name]:
                raise NamedError(f"{given[changed]} and {name} of a {solid.shape} must be equal", name)
            size[changed], given[changed] = values[name], name
    return size[0], size[1], size[2]


def at_height(item: Instance, values: Mapping[str, float], bottom: float) -> Instance:
    """Returns the solid object at the height that one of the `HEIGHT_VALUES` gives, or else with this `bottom`."""
    assert item.solid
    if len(given := [name for name in HEIGHT_VALUES if name in values]) > 1:
        raise NamedError(f"{' and '.join(given)} each say how high it is: give only one", given[-1])
    (low, high), z = contact.heights(item), item.solid.position[2]
    up, name = math.copysign(1, z), given[0] if given else "bottom"
    rise = up * (values["z"] - z) if name == "z" else values.get(name, bottom) - (high if name == "top" else low)
    if min(up * part.solid.position[2] for part in item.walk() if part.solid) + rise <= 0:
        hint = ". In this scene, z points into the surface" if up < 0 and name == "z" else ""
        raise VividNetError(f"that {name} puts the centre of {name_of(item)} beneath the surface{hint}")
    return _shifted(item, up * rise, 0)


def layered(item: Instance, others: Sequence[Instance]) -> Instance:
    """Returns the solid object with its `layer` just above those of the primitives beneath it, or else at 0."""
    layer = 1 + max((other.layer for other in others if contact.is_above(item, other)), default=-1)
    return _shifted(item, 0.0, layer - min(leaf.layer for leaf in item.leaves()))


def _shifted(item: Instance, z: float, layers: int) -> Instance:
    """Returns the instance and its parts moved along z, and up by this many layers."""
    solid = item.solid and replace(item.solid, position=(*item.solid.position[:2], item.solid.position[2] + z))
    parts = tuple(_shifted(part, z, layers) for part in item.parts)
    return replace(item, solid=solid, parts=parts, layer=item.layer + layers)


def refitted(whole: Instance) -> Instance:
    """Returns a composite with its solid fitted to its changed parts, or with none if any of them is flat."""
    if not all(part.solid for part in whole.parts):
        return replace(whole, solid=None)
    axes = matrix_of(whole.solid.orientation if whole.solid else from_angles(0.0, 0.0, whole.angle))
    fitted = enclosing(whole, axes)
    # The box around several parts is new, and so has no motion yet.
    return fitted if len(whole.parts) == 1 else replace(fitted.moving(whole.velocity, whole.spin), parts=whole.parts)
