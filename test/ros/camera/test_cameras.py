"""Tests one perception node with four cameras: bad frames, QoS, parameters, poses and masks."""

import subprocess
import time
from functools import partial

import cv2
import numpy as np
import pytest
from cv_bridge import CvBridge
from geometry_msgs.msg import Pose, PoseArray, PoseStamped
from helpers.nodes import PATIENCE_S, PICTURE, running
from helpers.pictures import photo, shape
from helpers.tilted_camera import LENS, MATRIX, camera, shot, thing
from nav_msgs.msg import Odometry
from rcl_interfaces.srv import DescribeParameters
from rclpy.qos import ReliabilityPolicy, qos_profile_sensor_data
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Float64, Header, String
from std_srvs.srv import SetBool
from visualization_msgs.msg import Marker, MarkerArray

from vividnet_ros.perception.camera.lens import rotation_of
from vividnet_ros.ros import qos
from vividnet_ros.ros.client.cli_node import temporary_node
from vividnet_ros.ros.client.planner_client import wait_until
from vividnet_ros.ros.conversions import scenes
from vividnet_ros.ros.parameters import PARAMETERS

MAIN_CAMERA, WEBCAM, ARM, MASKED = (f"/cameras/{name}" for name in ("eye", "webcam", "arm/image_raw", "masked"))
SETTINGS = """/**:
  ros__parameters:
    max_rat: 5
    camera3:
      camera_pose: arm/odometry
      driven_pose: pusher
      belt: [0.0, 0.2, 1.0, 0.1, 0.0]
      belt_speed: belt
    camera4:
      mask: body
/cameras/perception:
  ros__parameters:
    camera: /overruled/by/the/command/line
"""


@pytest.fixture(scope="module")
def state(tmp_path_factory):
    return tmp_path_factory.mktemp("cameras") / "state"


@pytest.fixture(scope="module")
def robot(state):
    state.with_suffix(".yaml").write_text(SETTINGS)
    more = ["--params-file", state.with_suffix(".yaml"), "-r", "annotated:=/cameras/marked", "-r", "usb:=webcam"]
    more += [word for topic in ("usb", ARM, MASKED) for word in ("--camera", topic)]
    with running(state, "/cameras", *more, nodes=("perception", "memory", "query")) as robot:
        yield robot


@pytest.fixture
def node(robot):
    """The client's node. Publishers and subscriptions that a test makes on it are destroyed afterwards."""
    node = robot.link.node
    before = {*node.publishers, *node.subscriptions}
    yield node
    for endpoint in {*node.publishers} - before:
        node.destroy_publisher(endpoint)
    for endpoint in {*node.subscriptions} - before:
        node.destroy_subscription(endpoint)


def header(stamp_ns, frame_id=""):
    return Header(stamp=scenes.to_time(stamp_ns), frame_id=frame_id)


def report(robot, topic):
    return robot.diagnostics[f"/cameras/perception: {topic}"]


def fresh(robot, topic, holds=lambda scene: True):
    began = time.time_ns()
    return lambda: robot.seen[topic].stamp_ns > began and holds(robot.seen[topic])


def test_diagnostics_say_why_a_camera_gives_no_frames(robot, node, state):
    # A spinning node destroys a publisher some time later, and until then cannot give that topic another type.
    with temporary_node() as other:
        other.create_publisher(String, WEBCAM, 1)
        node.create_publisher(Image, MASKED, 1)
        for topic, cause in (
            (WEBCAM, "it carries std_msgs/msg/String"),
            (MASKED, "sends nothing"),
            (ARM, "nothing publishes"),
        ):
            assert wait_until(lambda: cause in report(robot, topic).get("message", ""), PATIENCE_S)  # noqa: B023
    assert f"no frames on {ARM}: nothing publishes it" in state.with_suffix(".log").read_text()


def test_a_misspelt_parameter_is_pointed_out(robot, state):
    assert "max_rate" in next(
        line for line in state.with_suffix(".log").read_text().splitlines() if "'max_rat'" in line
    )


@pytest.mark.parametrize("profile", [qos_profile_sensor_data, qos.NEWEST])
def test_either_reliability_is_matched_and_a_bad_frame_is_reported_once(robot, node, state, profile):
    camera, skipped = node.create_publisher(Image, WEBCAM, profile), report(robot, WEBCAM).get("frames skipped", 0)

    def send(stamp_ns):
        camera.publish(Image(height=99, width=99, step=297, encoding="rgb8", data=b"short"))
        time.sleep(0.05)
        camera.publish(Image(height=48, width=64, step=136, encoding="yuv422_yuy2", data=b"\x80" * 48 * 136))

    robot.film_until(fresh(robot, WEBCAM, lambda _: report(robot, WEBCAM).get("frames skipped", 0) > skipped + 2), send)
    # Its stamps are 0, so the clock's stand in.
    assert abs(robot.seen[WEBCAM].time - time.time()) < PATIENCE_S
    assert [subscription.qos_profile.reliability for subscription in node.get_subscriptions_info_by_topic(WEBCAM)] == [
        ReliabilityPolicy(profile.reliability)
    ]
    assert state.with_suffix(".log").read_text().count(f"skipped a frame of {WEBCAM}") == 1


def test_a_compressed_camera_keeps_its_own_tracks_and_episodes_in_the_one_memory(robot, node):
    other = robot.link.camera(f"{WEBCAM}/compressed")

    def send(stamp_ns):
        robot.publish(PICTURE, stamp_ns)
        other(PICTURE, stamp_ns)

    for topic in (MAIN_CAMERA, WEBCAM):
        robot.film_until(fresh(robot, topic, lambda scene: len(scene.objects) == 5), send)
    robot.film_until(lambda: len(robot.link.query("REPLAY circle", source=WEBCAM).rows) == 2, send)
    first, second = (robot.link.query("REPLAY", source=topic).observations[0] for topic in (MAIN_CAMERA, WEBCAM))
    assert first.episode != second.episode
    assert not {item.track for item in first.objects} & {item.track for item in second.objects}


def test_another_size_or_a_looping_bag_starts_a_new_episode(robot):
    def episode_after(picture, back_ns):
        began = time.time_ns()

        def stored():
            scene = robot.link.query("REPLAY", source=MAIN_CAMERA).observations[0]
            return scene.episode if 0 < scene.stamp_ns + back_ns - began < 10**11 else 0

        robot.film_until(stored, lambda stamp_ns: robot.publish(picture, stamp_ns - back_ns))
        return stored()

    robot.film_until(fresh(robot, MAIN_CAMERA))
    small = PICTURE[:400]
    assert episode_after(PICTURE, 0) < episode_after(small, 0) < episode_after(small, 10**12)


def test_a_burst_is_cut_to_its_newest_frame_which_keeps_its_stamp(robot):
    robot.film_until(fresh(robot, MAIN_CAMERA))
    before, start = robot.seen[MAIN_CAMERA].sequence, time.time_ns()
    for index in range(1, 61):
        robot.publish(PICTURE, start + index * 1000)
    assert wait_until(lambda: robot.seen[MAIN_CAMERA].stamp_ns == start + 60_000, PATIENCE_S)
    assert robot.seen[MAIN_CAMERA].sequence - before < 60


def test_parameters_are_described_and_changed_while_running_where_that_is_safe(robot):
    names = [parameter.name for parameter in PARAMETERS if "perception" in parameter.nodes]
    described = robot.plain_call(DescribeParameters, "perception/describe_parameters", names=names).descriptors
    assert all(descriptor.description for descriptor in described)
    assert described[names.index("max_rate")].floating_point_range[0].to_value == 1000
    for name, value, cause in (
        ("roi", [1, 2, 3], "4 numbers"),
        ("roi", "300, 0, 100, 100", "not left, top"),
        ("calibration", "nowhere.json", "does not exist"),
        ("threads", 2, "read-only"),
        ("fixed", "yes", "true or false"),
    ):
        assert cause in robot.set_parameter("perception", name, value).reason
    for name, value in (("roi", [400, 0, 640, 200]), ("max_rate", 5)):
        assert robot.set_parameter("perception", name, value).successful
    robot.film_until(fresh(robot, MAIN_CAMERA, lambda scene: len(scene.objects) == 1))
    robot.film_until(lambda: report(robot, MAIN_CAMERA).get("frames over max_rate"))
    for name, value in (("roi", ""), ("max_rate", 0.0)):
        assert robot.set_parameter("perception", name, value).successful


def test_a_pause_unsubscribes_from_the_camera(robot, node):
    assert robot.plain_call(SetBool, "perception/pause", data=True).success
    robot.film_until(
        lambda: report(robot, MAIN_CAMERA).get("message") == "paused" and not node.count_subscribers(MAIN_CAMERA)
    )
    robot.plain_call(SetBool, "perception/pause", data=False)
    robot.film_until(fresh(robot, MAIN_CAMERA))


def test_pixels_reach_the_annotated_picture_but_never_poses_or_markers(robot, node):
    marked, metric = [], []
    node.create_subscription(PoseArray, "poses", metric.append, 1)
    node.create_subscription(MarkerArray, "markers", metric.append, 1)
    node.create_subscription(Image, "marked", marked.append, 1)
    robot.film_until(lambda: len(marked) > 10)
    assert (marked[0].encoding, marked[0].width, metric) == ("bgr8", 640, [])


def test_odometry_and_camera_info_give_metres_poses_markers_a_pusher_and_a_belt(robot, node):
    placement, poses, markers = camera(yaw=1.0), [], []
    picture, where = shot([thing("square", 0.1, -0.05, 0.09, 0.05)], placement), Pose()
    where.position.x, where.position.y, where.position.z = placement.pose.x, placement.pose.y, placement.pose.z
    turn = where.orientation
    turn.x, turn.y, turn.z, turn.w = rotation_of(placement.pose).as_quat().tolist()
    frames, odometry = robot.link.camera(ARM), node.create_publisher(Odometry, "arm/odometry", 10)
    pusher, belt = node.create_publisher(PoseStamped, "pusher", 10), node.create_publisher(Float64, "belt", 10)
    node.create_subscription(PoseArray, "camera3/poses", poses.append, 1)
    node.create_subscription(MarkerArray, "camera3/markers", markers.append, 1)

    def send(stamp_ns):
        moved = Odometry(header=header(stamp_ns, "bench"))
        moved.pose.pose = where
        odometry.publish(moved)
        pusher.publish(PoseStamped(header=header(stamp_ns, "bench")))
        belt.publish(Float64(data=0.25))
        frames(picture, stamp_ns)

    robot.film_until(
        lambda: "nothing has come on /cameras/arm/camera_info" in report(robot, ARM).get("message", ""), send
    )
    assert ARM not in {scene.source for scene in robot.seen.values()}
    info = CameraInfo(width=640, height=480, k=MATRIX.ravel(), d=LENS.distortion, distortion_model="plumb_bob")
    node.create_publisher(CameraInfo, "arm/camera_info", qos.LATCHED).publish(info)
    scenes_seen = []
    robot.link.on_observation(lambda scene: len(scene.objects) == 3 and scenes_seen.append(scene))
    robot.film_until(lambda: len(poses) > 2 and markers and len(scenes_seen) > 2, send)
    scene, place = scenes_seen[-1], poses[-1].poses[0].position
    assert (scene.unit, scene.frame_id, poses[-1].header.frame_id) == ("m", "bench", "bench")
    assert (place.x, place.y, scene.camera.z) == pytest.approx((0.1, -0.05, placement.pose.z), abs=1e-3)
    assert [item.label for item in scene.objects] == ["", "belt", "pusher"]
    assert scene.objects[1].attributes["belt_speed"] == pytest.approx(0.25)
    cube = next(marker for marker in markers[-1].markers if marker.type == Marker.CUBE)
    assert sorted((cube.scale.x, cube.scale.y)) == pytest.approx((0.05, 0.09), abs=1e-3)


def test_a_mask_topic_hides_the_robot(robot, node):
    mask, frames = np.zeros((240, 320), np.uint8), robot.link.camera(MASKED)
    mask[:, :160] = 1
    (body := node.create_publisher(Image, "body", qos.LATCHED)).publish(CvBridge().cv2_to_imgmsg(mask, "mono8"))
    robot.film_until(fresh(robot, MASKED), partial(frames, PICTURE))
    assert [item.centre for item in robot.seen[MASKED].objects] == pytest.approx([520 + 100j], abs=1)
    assert robot.seen[MASKED].masked
    node.destroy_publisher(body)
    robot.film_until(lambda: "mask may be out of date" in report(robot, MASKED)["message"], partial(frames, PICTURE))


def test_play_publishes_a_folder_as_a_camera(robot, tmp_path):
    for index in range(1, 11):
        cv2.imwrite(str(tmp_path / f"{index}.png"), photo([shape("triangle", 100 + 10 * index, 200)]))
    command = ["vividnet", "play", tmp_path, "--camera", WEBCAM]
    assert "Published 10 frames" in subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert wait_until(
        lambda: [round(item.x) for item in robot.seen[WEBCAM].objects if item.symbol == "triangle"] == [200], PATIENCE_S
    )
