"""Fills an instance's planar fields from its solid, so that all planar code and older programs see its footprint."""

import math
from dataclasses import replace

import numpy as np

from vividnet_ros.scene.model import Instance
from vividnet_ros.scene.planar import polygons
from vividnet_ros.scene.planar.shapes import BLOB, CIRCLE, SQUARE, Shape
from vividnet_ros.scene.solid import BOX, CYLINDER, HULL, SPHERE, Solid
from vividnet_ros.scene.spatial.shapes import extent_along, vertices_of

# The direction of z.
Z_AXIS = np.array([0.0, 0.0, 1.0])
# The footprint of each shape when it stands upright.
UPRIGHT_FOOTPRINTS: dict[str, Shape] = {BOX: SQUARE, CYLINDER: CIRCLE, SPHERE: CIRCLE, HULL: BLOB}
# A solid is upright if its quaternion's x and y are together under this, which allows only for rounding.
_UPRIGHT = 1e-4
# A footprint's outline is simplified to within this share of the solid's longest side.
_OUTLINE_TOLERANCE = 0.004


def is_upright(solid: Solid) -> bool:
    """Returns whether the solid's own z is the observation's."""
    return math.hypot(*solid.orientation[:2]) < _UPRIGHT


def heading_of(solid: Solid) -> float:
    """Returns the part of the solid's rotation that is about z, in radians."""
    return 2 * math.atan2(solid.orientation[2], solid.orientation[3])


def heights_of(solid: Solid) -> tuple[float, float]:
    """Returns the heights of the solid's bottom and top above the surface, also in a frame whose z points into it."""
    return extent_along(solid, math.copysign(1, solid.position[2]) * Z_AXIS)


def with_solid(item: Instance, solid: Solid) -> Instance:
    """Returns the primitive with this solid, and with the solid's footprint as its symbol, outline and motion.

    The footprint of a tilted box or cylinder is a blob. `depth` is the solid's extent along z. The angle is the one
    nearest to the item's own, so that it counts on past a full turn.
    """
    shape = UPRIGHT_FOOTPRINTS[solid.shape] if is_upright(solid) or solid.shape == SPHERE else BLOB
    angle = item.angle + math.remainder(heading_of(solid) - item.angle, math.tau)
    (x, y, _), (width, height, _), (bottom, top) = solid.position, solid.size, heights_of(solid)
    item = replace(
        item, symbol=shape.symbol, symbol_id=shape.symbol_id, x=x, y=y, angle=angle, width=width, height=height,
        contour=(), attributes={"stroke": 0.0, **item.attributes, "depth": top - bottom}, solid=solid,
    )  # fmt: skip
    if shape is BLOB:
        import cv2

        flat = cv2.convexHull((vertices_of(solid) - solid.position)[:, :2].astype(np.float32))
        corners = polygons.simplified(flat, _OUTLINE_TOLERANCE * max(solid.size))
        # Simplifying leaves nothing of a very thin footprint.
        corners = corners if len(corners) > 2 else flat.reshape(-1, 2) @ np.array([1, 1j])
        item = BLOB.around(item, item.centre + corners.astype(complex), angle)
    spin = solid.angular_velocity[2]
    velocity = complex(*solid.velocity[:2]) + 1j * spin * (item.centre - complex(x, y))
    return replace(
        item, vx=velocity.real, vy=velocity.imag, spin=spin, symmetry=shape.symmetry(item),
        position_sigma=max(solid.pose_sigma[:2]), velocity_sigma=max(solid.twist_sigma[:2]),
    )  # fmt: skip
