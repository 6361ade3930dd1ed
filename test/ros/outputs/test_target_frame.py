"""Tests in which frame a scene is placed when no TF is needed."""

from dataclasses import replace

import numpy as np
import pytest
from helpers.depth_camera import LENS, cylinder, looking, scene_of

from vividnet_ros.perception.camera.lens import Placement
from vividnet_ros.ros.outputs.target_frame import placed

SCENE = scene_of([cylinder(0, 0.55, 0.06, 0.1)])
CENTRE = np.array([0, 0.55, 0.05, 1])


def test_a_table_above_the_stated_plane_keeps_its_true_height_on_the_robot():
    stated = Placement(LENS, replace(looking(), z=0.52), "base")
    found = placed(replace(SCENE, frame_id="base"), "", stated, True, "camera", None)
    assert (found.frame_id, found.to_target @ CENTRE) == ("base", pytest.approx([0, 0.55, 0.07, 1]))


@pytest.mark.parametrize("placement", [None, Placement(LENS, looking(), "table")], ids=["depth alone", "calibration"])
def test_a_surface_that_the_robot_does_not_know_hangs_under_the_camera(placement):
    found = placed(SCENE, "", placement, False, "camera", None)
    # The camera looks at the point beneath the cylinder.
    assert (found.frame_id, found.to_target @ (0, 0.55, 0, 1)) == (
        "camera",
        pytest.approx([0, 0, np.hypot(0.5, 0.55), 1]),
    )
