"""A camera that TF places. The ROS from PyPI has no tf2_ros, so there only the refusal is tested."""

import subprocess
from importlib.util import find_spec
from itertools import count, cycle

import pytest
from geometry_msgs.msg import TransformStamped
from helpers.nodes import PATIENCE_S, running
from helpers.tilted_camera import LENS, MATRIX, camera, shot, thing
from sensor_msgs.msg import CameraInfo

from vividnet_ros import VividNetError
from vividnet_ros.perception.camera.lens import rotation_of
from vividnet_ros.ros import qos
from vividnet_ros.ros.camera.tf_poses import TfPoses
from vividnet_ros.ros.client.cli_node import temporary_node
from vividnet_ros.ros.conversions import scenes


@pytest.mark.skipif(bool(find_spec("tf2_ros")), reason="tf2_ros is installed")
def test_without_tf2_ros_the_node_says_what_to_use():
    command = ["vividnet", "up", "--namespace", "/no_tf", "--nodes", "perception", "-p", "surface_frame:=bench"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_S, check=False)
    assert done.returncode == 2
    assert "needs tf2_ros, which is not installed. Use camera_pose or calibration" in done.stderr


@pytest.mark.parametrize(("late", "lost"), [(0, 0), (2, 0), (2, 3)])
def test_a_still_thing_stays_still_while_tf_moves_the_camera(tmp_path, late, lost):
    """TF comes `late` frames after its picture, and its first `lost` messages go missing, as during discovery."""
    tf2_ros = pytest.importorskip("tf2_ros")
    with running(tmp_path / "state", "/tf_placed", "-p", "surface_frame:=bench", nodes=["perception"]) as robot:
        node, placed, pending, sent = robot.link.node, [], [], count()
        info = CameraInfo(width=640, height=480, k=MATRIX.ravel(), d=LENS.distortion, distortion_model="plumb_bob")
        node.create_publisher(CameraInfo, "camera_info", qos.LATCHED).publish(info)
        subject = f"/tf_placed/perception: {robot.camera}"
        robot.film_until(lambda: "TF does not place" in robot.diagnostics[subject].get("message", ""))
        broadcaster = tf2_ros.TransformBroadcaster(node)
        robot.link.on_observation(placed.append)
        cameras = [camera(0.004 * step, 0.02 * step) for step in (0, 1, 2, 3, 4, 3, 2, 1)]
        views = cycle((placement, shot([thing("square", 0.1, -0.05, 0.09, 0.05)], placement)) for placement in cameras)

        def send(stamp_ns):
            (placement, picture), moved = next(views), TransformStamped(child_frame_id="camera")
            moved.header.stamp, moved.header.frame_id = scenes.to_time(stamp_ns), "bench"
            shift, turn = moved.transform.translation, moved.transform.rotation
            shift.x, shift.y, shift.z = placement.pose.x, placement.pose.y, placement.pose.z
            turn.x, turn.y, turn.z, turn.w = rotation_of(placement.pose).as_quat().tolist()
            pending.append(moved)
            if len(pending) > late:
                oldest = pending.pop(0)
                if next(sent) >= lost:
                    broadcaster.sendTransform(oldest)
            robot.publish(picture, stamp_ns)

        robot.film_until(lambda: len(placed) > 20, send)
    assert {(scene.unit, scene.frame_id) for scene in placed} == {("m", "bench")}
    assert len({round(scene.camera.angle, 3) for scene in placed}) > 2
    assert [scene.objects[0].centre for scene in placed] == pytest.approx([0.1 - 0.05j] * len(placed), abs=1e-3)


@pytest.fixture
def poses():
    """A listener, and a function that tells it the camera's x at a time in seconds."""
    pytest.importorskip("tf2_ros")
    with temporary_node() as node:
        (listener := TfPoses(node)).require("this test", "")

        def add(seconds, x):
            moved = TransformStamped(child_frame_id="camera")
            moved.header.stamp, moved.header.frame_id = scenes.to_time(round(seconds * 1e9)), "bench"
            moved.transform.translation.x = x
            listener._buffer.set_transform(moved, "test")

        yield listener, add


def test_a_frame_from_before_a_moving_camera_s_first_pose_is_refused(poses):
    listener, add = poses
    add(10.0, 0.0)
    add(10.05, 0.1)
    with pytest.raises(VividNetError, match="from before"):
        listener.motion("bench", "camera", 9_990_000_000)


def test_a_pose_that_arrives_during_a_lookup_does_not_make_the_outdated_one_pass(poses, monkeypatch):
    listener, add = poses
    for step in range(3):
        add(10 + 0.05 * step, 0.1 * step)
    look_up = listener._buffer.lookup_transform

    def look_up_and_receive(*arguments):
        found = look_up(*arguments)
        add(10.15, 0.3)
        return found

    monkeypatch.setattr(listener._buffer, "lookup_transform", look_up_and_receive)
    with pytest.raises(VividNetError, match="has not caught up"):
        listener.motion("bench", "camera", 10_150_000_000)
    assert listener.motion("bench", "camera", 10_150_000_000).position[0] == pytest.approx(0.3)


def test_a_camera_at_rest_is_placed_by_its_newest_pose(poses):
    listener, add = poses
    for step in range(3):
        add(10 + 0.05 * step, 0.2)
    assert listener.motion("bench", "camera", 10_150_000_000).position[0] == pytest.approx(0.2)
