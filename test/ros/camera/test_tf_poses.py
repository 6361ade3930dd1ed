"""A camera that TF places. The ROS from PyPI has no tf2_ros, so there only the refusal is tested."""

import subprocess
from importlib.util import find_spec
from itertools import cycle

import pytest
from geometry_msgs.msg import TransformStamped
from helpers.nodes import PATIENCE_S, running
from helpers.tilted_camera import LENS, MATRIX, camera, shot, thing
from sensor_msgs.msg import CameraInfo

from vividnet_ros.perception.camera.lens import rotation_of
from vividnet_ros.ros import qos
from vividnet_ros.ros.conversions import scenes


@pytest.mark.skipif(bool(find_spec("tf2_ros")), reason="tf2_ros is installed")
def test_without_tf2_ros_the_node_says_what_to_use():
    command = ["vividnet", "up", "--namespace", "/no_tf", "--nodes", "perception", "-p", "surface_frame:=bench"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_S, check=False)
    assert done.returncode == 2
    assert "needs tf2_ros, which is not installed. Use camera_pose or calibration" in done.stderr


@pytest.mark.parametrize("late", [0, 2])
def test_a_still_thing_stays_still_while_tf_moves_the_camera(tmp_path, late):
    tf2_ros = pytest.importorskip("tf2_ros")
    with running(tmp_path / "state", "/tf_placed", "-p", "surface_frame:=bench", nodes=["perception"]) as robot:
        node, placed, pending = robot.link.node, [], []
        info = CameraInfo(width=640, height=480, k=MATRIX.ravel(), d=LENS.distortion, distortion_model="plumb_bob")
        node.create_publisher(CameraInfo, "camera_info", qos.LATCHED).publish(info)
        subject = f"/tf_placed/perception: {robot.camera}"
        robot.film_until(lambda: "TF does not place" in robot.diagnostics[subject].get("message", ""))
        broadcaster = tf2_ros.TransformBroadcaster(node)
        robot.link.on_observation(placed.append)
        eyes = [camera(0.004 * step, 0.02 * step) for step in (0, 1, 2, 3, 4, 3, 2, 1)]
        views = cycle((eye, shot([thing("square", 0.1, -0.05, 0.09, 0.05)], eye)) for eye in eyes)

        def send(stamp_ns):
            (eye, picture), moved = next(views), TransformStamped(child_frame_id="camera")
            moved.header.stamp, moved.header.frame_id = scenes.to_time(stamp_ns), "bench"
            shift, turn = moved.transform.translation, moved.transform.rotation
            shift.x, shift.y, shift.z = eye.pose.x, eye.pose.y, eye.pose.z
            turn.x, turn.y, turn.z, turn.w = rotation_of(eye.pose).as_quat().tolist()
            pending.append(moved)
            if len(pending) > late:
                broadcaster.sendTransform(pending.pop(0))
            robot.publish(picture, stamp_ns)

        robot.film_until(lambda: len(placed) > 20, send)
    assert {(scene.unit, scene.frame_id) for scene in placed} == {("m", "bench")}
    assert len({round(scene.camera.angle, 3) for scene in placed}) > 2
    assert [scene.objects[0].centre for scene in placed[5:]] == pytest.approx([0.1 - 0.05j] * len(placed[5:]), abs=1e-3)
