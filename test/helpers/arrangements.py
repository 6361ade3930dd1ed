"""Random arrangements of solids, and the errors with which a depth camera reads them."""

import math
from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from helpers.depth_camera import PAINTS, box, cylinder, scene_of, sphere
from vividnet_ros.scene.model import COLOURS
from vividnet_ros.scene.planar.similarity import in_picture_pixels
from vividnet_ros.scene.solid import Solid, mapped
from vividnet_ros.scene.spatial.footprint import heights_of
from vividnet_ros.scene.spatial.rotations import matrix_of, quaternion_of
from vividnet_ros.scene.spatial.shapes import to_own, vertices_of

# An arrangement is a list of (solid, paint), around the origin.
RED, BLUE, GREEN, YELLOW, PURPLE, CYAN = PAINTS
# It differs from its mirror image.
TRAIN = [
    (box(0, 0, (0.14, 0.06, 0.04)), RED),
    (box(-0.04, 0, (0.06, 0.06, 0.06), bottom=0.04), BLUE),
    (cylinder(0.045, 0, 0.035, 0.07, bottom=0.04), YELLOW),
    (sphere(0.03, 0.055, 0.05), GREEN),
]
ARCH = [
    (box(-0.05, 0, (0.04, 0.04, 0.08)), BLUE),
    (box(0.05, 0, (0.04, 0.04, 0.08)), BLUE),
    (box(0, 0, (0.14, 0.04, 0.03), bottom=0.08), PURPLE),
]
CAN = [(cylinder(0, 0, 0.066, 0.115), CYAN)]


def put(arrangement, x=0.0, y=0.55, heading=0.0):
    """Returns the arrangement turned about the origin and then moved."""
    turn = complex(math.cos(heading), math.sin(heading))
    return [(mapped(solid, complex(x, y), turn), paint) for solid, paint in arrangement]


def mirrored(arrangement):
    """Returns the mirror image of upright boxes, cylinders and spheres."""
    return [
        (replace(s, position=(s.position[0], -s.position[1], s.position[2]), orientation=(0, 0, -z, w)), paint)
        for s, paint in arrangement
        for z, w in [s.orientation[2:]]
    ]


def stretched(arrangement, factor):
    """Returns the same footprints at other heights. A sphere only rises with what it stands on."""

    def taller(solid):
        bottom, tall = factor * heights_of(solid)[0], solid.size[2] * (1 if solid.shape == "sphere" else factor)
        return replace(solid, position=(*solid.position[:2], bottom + tall / 2), size=(*solid.size[:2], tall))

    return [(taller(solid), paint) for solid, paint in arrangement]


def tipped(arrangement, roll=math.pi / 2, pitch=0.0):
    """Returns the arrangement rolled about x and pitched about y, and lowered onto the table."""
    turn = Rotation.from_euler("xy", (roll, pitch)).as_matrix()
    solids = [
        replace(s, position=tuple(turn @ s.position), orientation=quaternion_of(turn @ matrix_of(s.orientation)))
        for s, _ in arrangement
    ]
    lowest = min(vertices_of(solid)[:, 2].min() for solid in solids)
    lowered = (replace(s, position=tuple(np.subtract(s.position, (0, 0, lowest)).tolist())) for s in solids)
    return [(solid, paint) for solid, (_, paint) in zip(lowered, arrangement, strict=True)]


def random_solid(rng, shapes=("box", "box", "cylinder", "sphere")):
    a, b, c = rng.uniform(0.035, 0.09, 3).tolist()
    return {"box": box(0, 0, (a, b, c)), "cylinder": cylinder(0, 0, a, c), "sphere": sphere(0, 0, a)}[
        rng.choice(shapes)
    ]


def built(rng, pieces):
    """Returns these (solid, paint) in a random arrangement, in which each stands on or beside an earlier one."""
    placed = [(replace(pieces[0][0], position=(0.0, 0.0, pieces[0][0].size[2] / 2)), pieces[0][1])]
    while len(placed) < len(pieces):
        (solid, paint), base = pieces[len(placed)], placed[rng.integers(len(placed))][0]
        axis, size = rng.integers(3), np.array(solid.size)
        if axis == 2 and base.shape == "sphere":
            continue
        position = np.array(base.position) + rng.uniform(-0.2, 0.2, 3) * base.size
        position[axis] = base.position[axis] + (1 if axis == 2 else rng.choice((-1, 1))) * (size + base.size)[axis] / 2
        position[2] = position[2] if axis == 2 else size[2] / 2
        gaps = [(np.abs(position - other.position) - (size + other.size) / 2).max() for other, _ in placed]
        if min(gaps) > -1e-6:
            placed.append((replace(solid, position=tuple(position.tolist())), paint))
    return placed


def random_arrangement(rng, count):
    paints = [PAINTS[index] for index in rng.permutation(len(PAINTS))[:count]]
    return built(rng, [(random_solid(rng, *[("box",)] * (n == 0 < count - 1)), paints[n]) for n in range(count)])


def as_hull(solid):
    """Returns a hull around the solid, whose own axes are the same."""
    own = to_own(solid, vertices_of(solid)) / solid.size
    return replace(solid, shape="hull", vertices=tuple(map(tuple, own[:: len(own) // 48 + 1].clip(-0.5, 0.5).tolist())))


def misread(rng, arrangement, noise=0.002):
    """Returns the arrangement with a camera's errors.

    Every place and size is off by about `noise`, and every heading by 2°. The shading changes. Half of the boxes have
    their x and y swapped, one solid in seven is a hull, and as many boxes have a hidden side that was guessed wrongly.
    """
    found = []
    for solid, paint in arrangement:
        size, sigma = solid.size + rng.normal(0, noise, 3), np.full(3, noise)
        size[: {"cylinder": 2, "sphere": 3}.get(solid.shape, 1)] = size[0]
        axes, position = matrix_of(solid.orientation), solid.position + rng.normal(0, noise, 3)
        if solid.shape == "box" and rng.random() < 1 / 7:
            side = rng.integers(2)
            sigma[side], error = 0.25 * size[side], rng.uniform(-0.35, 0.35) * size[side]
            size[side], position = size[side] + error, position + rng.choice((-0.5, 0.5)) * error * axes[:, side]
        quarters = rng.integers(4) if solid.shape == "box" else 4 * rng.random() * (solid.shape != "hull")
        if solid.shape == "box" and quarters % 2:
            size, sigma = size[[1, 0, 2]], sigma[[1, 0, 2]]
        turns = [
            Rotation.from_rotvec((0, 0, angle)).as_matrix() for angle in (rng.normal(0, 0.035), quarters * np.pi / 2)
        ]
        seen = Solid(
            solid.shape, tuple(position.tolist()), quaternion_of(turns[0] @ axes @ turns[1]), tuple(size.tolist()),
            size_sigma=tuple(sigma.tolist()), vertices=solid.vertices,
        )  # fmt: skip
        colour = (np.array(paint) * rng.uniform(0.65, 0.95) + rng.normal(0, 0.015, len(COLOURS))).clip(0, 1)
        found.append((as_hull(seen) if solid.shape != "hull" and rng.random() < 1 / 7 else seen, colour.tolist()))
    return found


def observed(arrangement, **fields):
    """Returns the arrangement's observation in metres, with tracks from 1."""
    return scene_of(*zip(*arrangement, strict=True), **fields)


def in_pixels(arrangement):
    """Returns the arrangement's primitives as a lesson holds them."""
    return in_picture_pixels(observed(arrangement)).objects
