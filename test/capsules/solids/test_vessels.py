"""Tests that a bowl and a mug are seen to be hollow, and then hold things."""

from dataclasses import replace

import numpy as np
import pytest
from helpers.depth_camera import LENS, PAINTS, DepthCamera, box, cylinder, looking, sphere
from helpers.solid_scenes import random_scene
from helpers.solid_watching import Watcher
from helpers.table_of_solids import hull

from vividnet_ros import Add, Instance, Solid, VividNet
from vividnet_ros.scene.spatial.contact import heights
from vividnet_ros.scene.spatial.convex_pieces import pieces_of, volume_of
from vividnet_ros.scene.spatial.footprint import with_solid
from vividnet_ros.scene.spatial.shapes import signed_distance

RING = np.exp(2j * np.pi * np.arange(16) / 16) / 2
CORNERS = tuple(
    (p.real, p.imag, z) for scale, z in ((0.5, -0.5), (0.85, 0.0), (1, 0.5)) for p in (scale * RING).tolist()
)
BOWL = Solid("hull", (0, 0.55, 0.03), (0, 0, 0, 1), (0.16, 0.16, 0.06), vertices=CORNERS)
VESSELS = {"bowl": BOWL, "mug": cylinder(0, 0.55, 0.09, 0.09), "tray": box(0, 0.55, (0.16, 0.12, 0.05), yaw=0.4)}


def hollow(solid):
    return with_solid(Instance("", attributes={"stroke": 0.005}), solid)


@pytest.mark.parametrize("name", VESSELS)
def test_the_pieces_of_a_vessel_lie_within_it_and_leave_its_middle_free(name):
    solid, rng = VESSELS[name], np.random.default_rng(0)
    points = solid.position + rng.uniform(-0.1, 0.1, (20000, 3))
    filled = np.min([signed_distance(piece, points) for piece in pieces_of(hollow(solid), 1)], axis=0) < 0
    depths = -signed_distance(solid, points[filled])
    assert (depths.min() > -1e-6, depths.max() < 0.009) == (True, True)
    assert volume_of(hollow(solid)) == pytest.approx(filled.mean() * 0.2**3, rel=0.2)


@pytest.mark.parametrize("name", ["bowl", "mug"])
def test_a_vessel_that_was_seen_holds_a_ball(tmp_path, name):
    picture, depth, _ = DepthCamera(looking((0, 0.1, 0.55))).render(pieces_of(hollow(VESSELS[name]), 1), PAINTS[1:2])
    matrix = [[LENS.fx, 0, LENS.cx], [0, LENS.fy, LENS.cy], [0, 0, 1]]
    with VividNet(tmp_path, lens=matrix, profile="objects") as system:
        (vessel,) = system.watch(picture, 0, depth=depth).objects
        assert vessel.stroke > 0
        start = system.fabricate(Add("sphere", {"x": vessel.x + 0.01, "y": vessel.y, "width": 0.03}), origin="latest")
        vessel, ball = system.predict(1.5, origin=start).observations()[-1].objects
    assert 0.002 < heights(ball)[0] < 0.015
    assert abs(ball.centre - vessel.centre) < 0.07


def test_filled_solids_are_not_vessels():
    rng = np.random.default_rng(3)
    for solids, paints, pose in (random_scene(rng) for _ in range(4)):
        assert not any(leaf.stroke for leaf in Watcher(DepthCamera(pose))(solids, paints).leaves())
    upturned = replace(BOWL, orientation=(1, 0, 0, 0))
    assert not any(leaf.stroke for leaf in Watcher()([upturned, hull(0.15, 0.5), sphere(-0.15, 0.5, 0.08)]).leaves())
