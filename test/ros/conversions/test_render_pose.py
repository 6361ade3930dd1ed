"""The pose to render from crosses ROS whole, and a planar one stays planar."""

from dataclasses import astuple

import pytest
from helpers.depth_camera import looking

from vividnet_ros import Pose
from vividnet_ros.query.language.requests import Predict
from vividnet_ros.ros.conversions.requests import from_predict, to_predict


def sent(camera):
    return to_predict(Predict(duration_s=1, render=True, camera=camera))


@pytest.mark.parametrize("pose", [looking((0.5, 0.9, 0.2), (0, 0.5, 0)), Pose(1, 2, -2.5, -0.4, 0.7, 0.3)])
def test_a_pose_in_space_arrives_whole_even_if_its_quaternion_is_not_of_length_one(pose):
    request = sent(pose)
    turn = request.camera[0].orientation
    turn.x, turn.y, turn.z, turn.w = (3 * value for value in (turn.x, turn.y, turn.z, turn.w))
    assert astuple(from_predict(request).camera) == pytest.approx(astuple(pose))


def test_a_planar_pose_has_no_height_or_tilt_even_with_a_quaternion_of_zeros():
    request = sent(Pose(100, 20, 4.0))
    assert astuple(from_predict(request).camera) == (100, 20, pytest.approx(4.0), 0, 0, 0)
    request.camera[0].orientation.z = request.camera[0].orientation.w = 0.0
    assert from_predict(request).camera == Pose(100, 20)
