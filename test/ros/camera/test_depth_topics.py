"""Runs the five nodes on a depth camera's topics: solids are published, remembered and queried, through faults."""

import array
import subprocess
import time
from importlib.util import find_spec

import cv2
import numpy as np
import pytest
from geometry_msgs.msg import TransformStamped
from helpers.depth_camera import LENS, DepthCamera, box, cylinder, lens_yaml, looking
from helpers.depth_messages import compressed_fields, info_fields, raw_fields
from helpers.nodes import PATIENCE_S, running
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from std_msgs.msg import Header
from visualization_msgs.msg import Marker, MarkerArray

from vividnet_ros.perception.camera.lens import Lens
from vividnet_ros.ros import qos
from vividnet_ros.ros.client.planner_client import wait_until
from vividnet_ros.ros.conversions import scenes

SOLIDS = box(-0.1, 0.5, (0.14, 0.1, 0.06)), cylinder(-0.1, 0.5, 0.06, 0.08, bottom=0.06), box(0.15, 0.6, (0.08,) * 3)
PICTURE, MILLIMETRES, _ = DepthCamera().render(SOLIDS)
DEPTH, PLAYED = "/rgbd/aligned/image_raw", "/rgbd/played/image_raw"


@pytest.fixture(scope="module")
def state(tmp_path_factory):
    return tmp_path_factory.mktemp("depth") / "state"


@pytest.fixture(scope="module")
def robot(state):
    second = "--camera", PLAYED, "-p", "camera2.depth:=/rgbd/played/depth", "-p", "camera2.profile:=objects"
    with running(state, "/rgbd", "--depth", DEPTH, "--profile", "objects", *second) as robot:
        robot.link.node.create_publisher(CameraInfo, "camera_info", qos.LATCHED).publish(info(LENS))
        yield robot


@pytest.fixture
def sender(robot):
    """Gives a function that makes a `send` for `film_until`, which publishes the picture and then this depth."""
    node, publishers = robot.link.node, {}

    def make(fields, late_ns=0, frame_id="camera"):
        kind, topic = (Image, DEPTH) if "encoding" in fields else (CompressedImage, f"{DEPTH}/compressedDepth")
        publishers[topic] = publishers.get(topic) or node.create_publisher(kind, topic, qos.NEWEST)
        message = kind(**fields | {"data": array.array("B", fields["data"].tobytes())})

        def send(stamp_ns):
            robot.publish(PICTURE, stamp_ns)
            message.header = Header(stamp=scenes.to_time(stamp_ns + late_ns), frame_id=frame_id)
            publishers[topic].publish(message)

        return send

    yield make
    for publisher in publishers.values():
        node.destroy_publisher(publisher)


def info(lens):
    return CameraInfo(**{name: np.asarray(value).tolist() for name, value in info_fields(lens).items()})


def report(robot):
    return robot.diagnostics[f"/rgbd/perception: {robot.camera}"]


def measured(robot, source=None):
    """Returns a condition that holds once a new frame has had every solid measured."""
    began = time.time_ns()

    def holds():
        scene = robot.seen[source or robot.camera]
        return scene.stamp_ns > began and [item.sighting for item in scene.objects] == ["measured"] * len(SOLIDS)

    return holds


def check_solids(scene):
    assert (scene.unit, scene.frame_id) == ("m", "table")
    found = sorted((item.solid for item in scene.objects), key=lambda solid: (solid.position[0] > 0, solid.position[2]))
    assert [solid.shape for solid in found] == ["box", "cylinder", "box"]
    assert np.array([solid.position for solid in found]) == pytest.approx(
        np.array([s.position for s in SOLIDS]), abs=0.01
    )


def test_solids_are_published_remembered_and_queried(robot, sender):
    send, markers, marked = sender(raw_fields(MILLIMETRES)), [], []
    subscriptions = [
        robot.link.node.create_subscription(kind, topic, kept.append, 1)
        for kind, topic, kept in ((MarkerArray, "markers", markers), (Image, "annotated", marked))
    ]
    robot.film_until(measured(robot), send)
    robot.film_until(lambda: markers and marked and robot.link.query("REPLAY FROM all LIMIT 9").rows[8:], send)
    for subscription in subscriptions:
        robot.link.node.destroy_subscription(subscription)
    check_solids(robot.latest)
    check_solids(stored := robot.link.query("REPLAY FROM latest").observations[0])
    assert {Marker.CUBE, Marker.CYLINDER} <= {marker.type for marker in markers[-1].markers}
    assert (marked[-1].width, marked[-1].height) == (640, 480)
    base, can = sorted((item for item in stored.objects if item.x < 0), key=lambda item: item.solid.position[2])
    (row,) = robot.link.query(f"REPLAY MAP on(#{can.track}, #{base.track}) AS rests, #{can.track}.z AS level").rows
    assert (row["rests"], row["level"]) == (True, pytest.approx(0.1, abs=0.01))


def test_tracks_carry_on_while_depth_has_stopped_and_are_measured_when_it_is_back(robot, sender, state):
    metres = np.where(MILLIMETRES > 0, MILLIMETRES / 1000, np.nan)
    send = sender(compressed_fields(metres), late_ns=4_000_000)
    robot.film_until(measured(robot), send)
    before = robot.latest
    robot.film_until(lambda: "sends nothing" in state.with_suffix(".log").read_text().partition(f"from {DEPTH}")[2])
    robot.film_until(
        lambda: f"no depth from {DEPTH}" in report(robot)["message"] and robot.latest.time > before.time + 2
    )
    check_solids(robot.latest)
    robot.film_until(measured(robot), send)
    robot.film_until(lambda: report(robot)["message"] == "OK", send)
    assert robot.latest.episode == before.episode
    assert {item.track for item in robot.latest.objects} == {item.track for item in before.objects}


@pytest.mark.parametrize(
    ("fields", "options", "cause"),
    [
        (raw_fields(MILLIMETRES.astype(np.float32), "32FC1"), {}, "seems to be in millimetres"),
        (raw_fields(MILLIMETRES[:360]), {}, "is 640x360 and the picture is 640x480"),
        (raw_fields(MILLIMETRES), {"late_ns": 60 * 10**9}, "s after the picture"),
        (raw_fields(MILLIMETRES), {"frame_id": "infrared"}, "depth camera's CameraInfo is missing"),
    ],
)
def test_diagnostics_name_a_wrong_scale_size_time_or_frame(robot, sender, fields, options, cause):
    robot.film_until(lambda: cause in report(robot).get("message", ""), sender(fields, **options))


def test_unregistered_depth_is_aligned_by_tf_or_else_the_missing_package_is_named(robot, sender):
    node, lens = robot.link.node, Lens(424, 240, 210.0, 210.0, 211.5, 119.5)
    beside = DepthCamera(looking((0.05, 0, 0.5), (0.05, 0.55, 0)), lens)
    send = sender(raw_fields(beside.render(SOLIDS)[1]), frame_id="infrared")
    (infos := node.create_publisher(CameraInfo, "aligned/camera_info", qos.LATCHED)).publish(info(lens))
    if find_spec("tf2_ros"):
        from tf2_ros import StaticTransformBroadcaster

        robot.film_until(lambda: "TF does not place 'infrared'" in report(robot).get("message", ""), send)
        mount = TransformStamped(header=Header(frame_id="camera"), child_frame_id="infrared")
        mount.transform.translation.x = 0.05
        StaticTransformBroadcaster(node).sendTransform(mount)
        robot.film_until(measured(robot), send)
        check_solids(robot.latest)
    else:
        robot.film_until(lambda: "aligning it needs tf2_ros" in report(robot).get("message", ""), send)
    node.destroy_publisher(infos)


def test_play_publishes_depth_and_the_lens(robot, tmp_path):
    cv2.imwrite(str(tmp_path / "colour.png"), PICTURE)
    cv2.imwrite(str(tmp_path / "depth.png"), MILLIMETRES)
    (tmp_path / "lens.yaml").write_text(lens_yaml())
    command = f"vividnet play colour.png --depth depth.png --lens lens.yaml --camera {PLAYED} --loop --fps 5"
    with subprocess.Popen(command.split(), cwd=tmp_path, stdout=subprocess.PIPE, text=True) as player:
        seen = wait_until(measured(robot, PLAYED), PATIENCE_S)
        player.terminate()
        assert "with depth on /rgbd/played/depth" in player.communicate()[0]
    assert seen
    check_solids(robot.seen[PLAYED])


def test_objects_with_neither_depth_nor_models_are_refused_at_the_start():
    command = ["vividnet", "up", "--namespace", "/no_depth", "--nodes", "perception", "--profile", "objects"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_S, check=False)
    assert done.returncode == 2
    assert "without depth, the objects profile needs its models" in done.stderr
