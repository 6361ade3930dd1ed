"""Seeded scenes of solids that stand alone, lie down, lean, are stacked or form bridges, and a scorer for them."""

import colorsys
import math
from dataclasses import replace

import numpy as np
from scipy.optimize import linear_sum_assignment

from helpers.depth_camera import box, cylinder, looking, sphere
from vividnet_ros.scene.solid import Solid, mapped
from vividnet_ros.scene.spatial.rotations import from_angles


def upright(rng, x, bottom, across, tall):
    if rng.random() < 0.5:
        return cylinder(x, 0, across, tall, bottom=bottom)
    return box(x, 0, (across, across * rng.uniform(0.75, 1.2), tall), bottom=bottom)


def arrangement(rng, kind):
    """Returns one of six arrangements, at the origin."""
    across, tall = rng.uniform(0.045, 0.08), rng.uniform(0.04, 0.11)
    if kind == 0:
        return [sphere(-0.05, 0, across), upright(rng, 0.05, 0, across, tall)]
    if kind == 1:
        return [upright(rng, 0, 0, across + 0.025, tall), upright(rng, rng.uniform(-0.01, 0.01), tall, across, 0.05)]
    if kind == 2:
        legs = [upright(rng, x, 0, 0.045, tall + 0.03) for x in (-0.06, 0.06)]
        return [*legs, box(0, 0, (0.18, rng.uniform(0.04, 0.06), 0.025), bottom=tall + 0.03)]
    if kind == 3:
        return [Solid("cylinder", (0, 0, across / 2), from_angles(0, math.pi / 2, 0), (across, across, tall + 0.06))]
    if kind == 4:
        # A slab that leans on the edge of a block.
        slope, length, thick = rng.uniform(0.35, 0.6), 0.14, 0.022
        along, normal = (
            np.array([math.cos(slope), 0, math.sin(slope)]),
            np.array([-math.sin(slope), 0, math.cos(slope)]),
        )
        centre = (-0.08, 0, 0) + along * length / 2 + normal * thick / 2
        edge = (-0.08, 0, 0) + along * length * 0.8
        slab = Solid("box", tuple(centre), from_angles(0, -slope, 0), (length, 0.07, thick))
        return [slab, box(edge[0] + 0.03, 0, (0.06, 0.11, edge[2]))]
    return [box(0, 0, (across,) * 3, bottom=level * across) for level in range(2)]


def random_scene(rng):
    """Returns three arrangements side by side, their colours, and the pose of a camera that sees them."""
    solids = []
    for x, kind in zip((-0.23, 0.0, 0.23), rng.choice(6, 3, replace=False), strict=True):
        place, turn = complex(x, rng.uniform(0.55, 0.7)), np.exp(1j * rng.uniform(-0.9, 0.9))
        solids += [mapped(solid, place, turn) for solid in arrangement(rng, kind)]
    paints = [colorsys.hsv_to_rgb(rng.random(), rng.uniform(0.4, 0.9), rng.uniform(0.5, 0.95)) for _ in solids]
    return solids, paints, looking((0, 0, rng.uniform(0.4, 0.7)), (0, 0.62, 0.04))


def moved(solid, x=0.0, y=0.0, z=0.0, turn=0.0):
    """Returns the solid shifted, and turned about its own centre."""
    centre = complex(*solid.position[:2])
    solid = mapped(solid, centre + complex(x, y) - centre * np.exp(1j * turn), np.exp(1j * turn))
    return replace(solid, position=(*solid.position[:2], solid.position[2] + z))


def errors(truth, found):
    """Returns the error of the centre and of the worst side, by the index of each solid that was found as its shape."""
    apart = np.array([[math.dist(a.position, b.position) for b in found] for a in truth]).reshape(len(truth), -1)
    return {
        int(i): (apart[i, j], np.abs(np.sort(truth[i].size) - np.sort(found[j].size)).max())
        for i, j in zip(*linear_sum_assignment(apart), strict=True)
        if apart[i, j] < 0.015 and truth[i].shape == found[j].shape
    }
