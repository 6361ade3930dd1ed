"""Scenes of solids for the tests of memory, messages, queries and predictions."""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from helpers.depth_camera import box, cylinder, scene_of, sphere
from vividnet_ros.scene.solid import Solid
from vividnet_ros.scene.spatial.footprint import heights_of
from vividnet_ros.scene.spatial.rotations import from_angles

CUBE = (0.05, 0.05, 0.05)
# A wedge, whose centroid is not the centre of its box.
WEDGE = (
    (-0.5, -0.5, -0.5),
    (0.5, -0.5, -0.5),
    (-0.5, 0.5, -0.5),
    (-0.5, -0.5, 0.5),
    (-0.5, 0.5, 0.5),
    (0.1, -0.5, 0.5),
)


def standing(solid, bottom=0.0):
    """Returns the solid moved up or down, so that its lowest point is at this height."""
    solid = replace(solid, position=(*solid.position[:2], 1.0))
    return replace(solid, position=(*solid.position[:2], 1.0 + bottom - heights_of(solid)[0]))


def hull(x, y, size=CUBE, *, bottom=0.0, yaw=0.0):
    return replace(box(x, y, size, bottom=bottom, yaw=yaw), shape="hull", vertices=WEDGE)


def tilted(solid, roll=0.0, pitch=0.0, yaw=0.0):
    return standing(replace(solid, orientation=from_angles(roll, pitch, yaw)))


def random_solid(rng, shape=None, spread=0.06):
    """Returns a solid of any shape, size and orientation, near the point (0, 0, 0.2)."""
    shape, (x, y, z) = (
        shape or str(rng.choice(["box", "cylinder", "sphere", "hull"])),
        rng.uniform(0.02, 0.1, 3).tolist(),
    )
    points = rng.normal(size=(12, 3))
    points = (points - (points.min(axis=0) + points.max(axis=0)) / 2) / np.ptp(points, axis=0)
    return Solid(
        shape,
        tuple((rng.uniform(-spread, spread, 3) + np.array([0, 0, 0.2])).tolist()),
        tuple(Rotation.from_quat(rng.normal(size=4)).as_quat().tolist()),
        {"cylinder": (x, x, z), "sphere": (x, x, x)}.get(shape, (x, y, z)),
        vertices=tuple(map(tuple, points.tolist())) if shape == "hull" else (),
    )


def varied_scene(**fields):
    """Returns a scene with every shape, upright and tilted, moving and uncertain."""
    rng = np.random.default_rng(0)
    solids = [box(0.1, 0.3, (0.04, 0.07, 0.02), yaw=0.4), cylinder(0, 0.3, 0.05, 0.1), sphere(0.2, 0.3, 0.04)]
    solids += [hull(0.3, 0.3, yaw=-2.0), tilted(box(0, 0.5, (0.02, 0.04, 0.2)), np.pi, 0, 0.3)]
    solids += [random_solid(rng, shape) for shape in ("box", "cylinder", "sphere", "hull")]
    counts = {"velocity": 3, "angular_velocity": 3, "pose_sigma": 6, "twist_sigma": 6, "size_sigma": 3}
    noisy = [
        replace(solid, **{name: tuple(rng.uniform(0.001, 0.01, count).tolist()) for name, count in counts.items()})
        for solid in solids
    ]
    return scene_of(noisy, **fields)


# A tower of three (tracks 1 to 3), a tower of two that touches it (4, 5), a bridge (6, 7, with 8 across), a plank (10)
# that leans on a box (9), and a ball (12) that touches a low box (11).
TABLE = (
    box(0, 0.4, CUBE), box(-0.005, 0.4, CUBE, bottom=0.05), cylinder(0, 0.4, 0.04, 0.06, bottom=0.1),
    box(0.05, 0.395, CUBE), sphere(0.055, 0.395, 0.04, bottom=0.05),
    cylinder(0.2, 0.4, 0.04, 0.08), cylinder(0.32, 0.4, 0.04, 0.08), box(0.26, 0.4, (0.18, 0.04, 0.02), bottom=0.08),
    box(-0.2, 0.6, CUBE), tilted(box(-0.2449, 0.6, (0.16, 0.03, 0.01)), pitch=-np.pi / 6),
    box(0.2, 0.7, (0.05, 0.05, 0.012)), sphere(0.2536, 0.7, 0.08),
)  # fmt: skip
# The tracks of `TABLE` that rest on each other.
RESTING = {(2, 1), (3, 2), (5, 4), (8, 6), (8, 7), (10, 9)}


def misperceived(solids, rng, error=0.002):
    """Returns the solids with each coordinate off by up to `error`, and each side by up to half as much."""

    def off(solid):
        sides = rng.uniform(-error / 2, error / 2, 3)[{"cylinder": [0, 0, 2], "sphere": [0] * 3}.get(solid.shape, ...)]
        position = solid.position + rng.uniform(-error, error, 3)
        sigmas = (error / 2,) * 3 + (0.02,) * 3
        return replace(
            solid, position=tuple(position.tolist()), size=tuple((solid.size + sides).tolist()), pose_sigma=sigmas
        )

    return list(map(off, solids))
