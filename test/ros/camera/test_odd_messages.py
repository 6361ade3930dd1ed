"""Tests that one odd frame, pose, `CameraInfo` or mask costs the running nodes no more than itself."""

import math
import time
from itertools import count

import numpy as np
import pytest
from geometry_msgs.msg import PoseStamped
from helpers.nodes import PATIENCE_S, running
from helpers.tilted_camera import LENS, MATRIX, camera, shot, thing
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header

from vividnet_ros.perception.camera.lens import rotation_of
from vividnet_ros.ros.client.planner_client import wait_until
from vividnet_ros.ros.conversions import scenes

PLACEMENT, STEP_NS = camera(), 10**9 // 30
# A full-size frame would overflow Fast DDS's shared memory, and take the pose before it along.
PICTURE = shot([thing("square", 0.1, -0.05, 0.09, 0.05)], PLACEMENT)[::4, ::4]
LATCHED = QoSProfile(depth=10, durability=DurabilityPolicy.TRANSIENT_LOCAL)
SETTINGS = "/**:\n  ros__parameters: {camera_pose: pose, camera_info: info, mask: mask, fixed: true}\n"


def image(stamp_ns, picture=PICTURE, encoding="bgr8", frame_id="eye"):
    header, (height, width) = Header(stamp=scenes.to_time(stamp_ns), frame_id=frame_id), picture.shape[:2]
    return Image(
        header=header, height=height, width=width, encoding=encoding, step=picture[0].size, data=picture.tobytes()
    )


def pose(stamp_ns, x=PLACEMENT.pose.x, frame_id="bench"):
    message = PoseStamped(header=Header(stamp=scenes.to_time(stamp_ns), frame_id=frame_id))
    place, turn = message.pose.position, message.pose.orientation
    place.x, place.y, place.z = float(x), PLACEMENT.pose.y, PLACEMENT.pose.z
    turn.x, turn.y, turn.z, turn.w = rotation_of(PLACEMENT.pose).as_quat().tolist()
    return message


class Driver:
    """A camera's driver, with a recording's stamps. It sends its lens and its mask only once."""

    def __init__(self, robot, log):
        self.robot, self.log, self.stamps = robot, log, count(10**12, STEP_NS)
        kinds = {"eye": Image, "pose": PoseStamped, "info": CameraInfo, "mask": Image}
        self.send = {
            name: robot.link.node.create_publisher(kind, name, LATCHED).publish for name, kind in kinds.items()
        }
        self.send["info"](
            CameraInfo(width=640, height=480, k=MATRIX.ravel(), d=LENS.distortion, distortion_model="plumb_bob")
        )
        self.send["mask"](image(0, np.zeros((48, 64), np.uint8), "mono8"))

    def frame(self, picture=PICTURE):
        """Sends a good frame with its pose, and returns its stamp."""
        self.send["pose"](pose(stamp_ns := next(self.stamps)))
        self.send["eye"](image(stamp_ns, picture))
        return stamp_ns

    def scene(self, picture=PICTURE):
        """Sends a good frame, and returns its observation."""
        stamp_ns = self.frame(picture)
        assert wait_until(lambda: self.robot.latest.stamp_ns == stamp_ns, PATIENCE_S)
        return self.robot.latest


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    state = tmp_path_factory.mktemp("odd") / "state"
    state.with_suffix(".yaml").write_text(SETTINGS)
    with running(state, "/odd", "--params-file", state.with_suffix(".yaml"), nodes=("perception",)) as robot:
        driver = Driver(robot, state.with_suffix(".log"))
        robot.film_until(lambda: robot.latest.sequence > 5, lambda _: driver.frame())
        yield driver


@pytest.mark.parametrize(
    ("topic", "message", "cause"),
    [
        ("eye", lambda now: image(now - STEP_NS - 7 * 10**6), "its stamp is not after the one before"),
        ("eye", lambda now: image(5), "its stamp is behind"),
        ("eye", lambda now: image(0), "its stamp is ahead"),
        ("eye", lambda now: image(now, PICTURE[::2, ::2]), "it is 80x60 bgr8"),
        ("eye", lambda now: image(now, encoding="rgb8"), "it is 160x120 rgb8"),
        ("eye", lambda now: image(now, frame_id="other"), "it is 160x120 bgr8 in 'other'"),
        ("eye", lambda now: image(now, 0 * PICTURE), "it is all black"),
        ("pose", lambda now: pose(now, math.nan), "a pose must be finite"),
        ("pose", lambda now: pose(now + 10**15, 5), "its stamp is ahead"),
        ("pose", lambda now: pose(now, frame_id="map"), "it is in 'map'"),
        ("info", lambda now: CameraInfo(), "the lens has no focal length"),
        ("mask", lambda now: image(now, np.zeros((48, 64), np.uint8), "rgb8"), "its bytes"),
    ],
)
def test_the_episode_and_its_tracks_go_on_after_one_odd_message(driver, topic, message, cause):
    # An odd message that the next one overtakes is dropped unread, so send it until it has been reported.
    def is_reported():
        before = driver.scene()
        driver.send[topic](message(next(driver.stamps)))
        time.sleep(0.1)
        after = driver.scene()
        assert (after.sequence, after.frame_id) == (before.sequence + 1, "bench")
        assert [(item.track, item.velocity) for item in after.objects] == [(before.objects[0].track, 0)]
        return f"/odd/{topic}: {cause}" in driver.log.read_text()

    assert wait_until(is_reported, PATIENCE_S)


def test_one_frame_is_enough_to_start_an_episode_if_no_other_follows(driver):
    assert driver.scene(PICTURE[::2, ::2]).sequence == 0
