"""Reconciles the table that the depth shows with a camera's stated placement."""

import cmath
import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from vividnet_ros.errors import VividNetError
from vividnet_ros.perception.camera.lens import Placement
from vividnet_ros.perception.depth.point_grid import axes_of, plane_of
from vividnet_ros.perception.depth.table_selection import Candidate
from vividnet_ros.scene.model import Pose
from vividnet_ros.scene.planar.polygons import Array

# The stated and the measured surface agree within this many metres plus this share of the camera's height. That allows
# for a rough mounting, and for a rectangle that was marked on top of its cushions.
_MAX_OFFSET, _MAX_OFFSET_SHARE = 0.04, 0.05
# They also agree within this tilt, in radians.
_MAX_TILT = math.radians(6)
# Depth that is this many times too near or too far is probably in another unit.
_WRONG_SCALE = 1.9


def stated_table(placement: Placement, tables: Sequence[Candidate]) -> Candidate:
    """Returns the first of the ranked planes that agrees with the placement. If none does, an error says why."""
    up = -plane_of(placement.pose) * placement.height
    tilts = {item: math.acos(min(float(item.up @ up), 1)) for item in tables}
    parallel = [item for item in tables if tilts[item] < _MAX_TILT]
    for item in parallel:
        if abs(item.height - placement.height) < _MAX_OFFSET + _MAX_OFFSET_SHARE * placement.height:
            return item
    if not parallel:
        raise VividNetError(
            f"the depth shows a surface that is tilted by {math.degrees(tilts[tables[0]]):.0f}° against "
            f"{placement.frame_id!r}. Has the camera moved since it was calibrated, or is its pose not that of its "
            "optical frame?"
        )
    ratio = parallel[0].height / placement.height
    cause = (
        f"That is {ratio:.3g} times as far: check the depth's scale, which is millimetres in 16 bits or float metres"
        if max(ratio, 1 / ratio) > _WRONG_SCALE
        else "Check the calibration: its sizes, whether the camera has moved, and that its z = 0 is the table's top"
    )
    raise VividNetError(
        f"the depth shows the surface {parallel[0].height:.3g} m below the camera, but its placement in "
        f"{placement.frame_id!r} says {placement.height:.3g} m. {cause}"
    )


def places_of(rays: Array, pose: Pose) -> Array:
    """Returns the complex places on the surface that complex rays point at. The rays must point down."""
    x, y, z = axes_of(pose) @ np.stack((rays.real, rays.imag, np.ones(len(rays))))
    return pose.origin - (x + 1j * y) * pose.z / z


def aligned(pose: Pose, rays: Array, places: Array) -> Pose:
    """Returns the pose with the x, y and heading at which complex rays point nearest to their places on the surface."""
    seen = places_of(rays, pose)
    turn = cmath.phase(np.vdot(seen - seen.mean(), places - places.mean()))
    origin = complex(places.mean() + cmath.rect(1, turn) * (pose.origin - seen.mean()))
    return replace(pose, x=origin.real, y=origin.imag, angle=math.remainder(pose.angle + turn, math.tau))
