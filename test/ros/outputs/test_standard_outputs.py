"""Tests the standard outputs of the running perception node.

The ROS from PyPI has no vision_msgs, tf2 or moveit_msgs, so there only poses, markers and the notices are tested.
"""

from importlib.util import find_spec

import numpy as np
import pytest
from geometry_msgs.msg import PoseArray, TransformStamped
from helpers.depth_camera import LENS, DepthCamera, box, cylinder, looking, sphere
from helpers.nodes import running
from helpers.table_of_solids import hull
from rclpy.time import Time
from scipy.spatial.transform import Rotation
from visualization_msgs.msg import MarkerArray

from vividnet_ros import Pose
from vividnet_ros.perception.camera import calibration_file
from vividnet_ros.perception.camera.lens import ParentFrame, Placement, rotation_of
from vividnet_ros.ros import qos
from vividnet_ros.ros.client.cli_node import DepthPublisher

CRATE, CAN, BALL = box(-0.2, 0.5, (0.14, 0.1, 0.06)), cylinder(0, 0.6, 0.06, 0.1), sphere(0.2, 0.5, 0.07)
# The table's pose on the robot: a quarter turn, so that its (x, y, z) is the robot's (1 - y, 2 + x, 0.8 + z).
ON_ROBOT = Pose(1.0, 2.0, np.pi / 2, 0.8)
DEPTH = "--profile", "objects", "--depth", "depth"


def on_robot(position):
    x, y, z = position
    return pytest.approx((1 - y, 2 + x, 0.8 + z), abs=0.005)


def xyz(point):
    return point.x, point.y, point.z


def calibration(folder):
    calibration_file.save(Placement(LENS, looking(), "table", parent=ParentFrame("base", ON_ROBOT)), folder / "c.json")
    return "--calibration", folder / "c.json"


def filming(robot, *solids):
    """Returns a `send` for `film_until`, which publishes these solids with their depth."""
    picture, millimetres, _ = DepthCamera().render(solids)
    robot.depth = getattr(robot, "depth", None) or DepthPublisher(robot.link.node, robot.camera)
    return lambda stamp: (robot.depth(millimetres / 1000, LENS, stamp), robot.publish(picture, stamp))


def newest(robot, kind, topic):
    """Returns a list that holds the topic's newest message, once there is one."""
    found = []
    robot.link.node.create_subscription(kind, topic, lambda each: found.__setitem__(slice(None), [each]), qos.RECENT)
    return found


def trouble(robot):
    return robot.diagnostics[f"{robot.link.node.get_namespace()}/perception: outputs"].get("message", "")


def transform(parent, child, position, rotation):
    stamped = TransformStamped(child_frame_id=child)
    shift, turn, stamped.header.frame_id = stamped.transform.translation, stamped.transform.rotation, parent
    shift.x, shift.y, shift.z = map(float, position)
    turn.x, turn.y, turn.z, turn.w = rotation.as_quat().tolist()
    return stamped


def test_a_calibration_s_pose_puts_poses_and_markers_in_the_robot_s_frame_with_no_tf(tmp_path):
    with running(tmp_path / "state", "/posed", *DEPTH, *calibration(tmp_path), nodes=["perception"]) as robot:
        poses, markers = newest(robot, PoseArray, "poses"), newest(robot, MarkerArray, "markers")
        robot.film_until(lambda: poses and poses[0].poses and markers and robot.latest.objects, filming(robot, CAN))
        assert (poses[0].header.frame_id, xyz(poses[0].poses[0].position)) == ("base", on_robot(CAN.position))
        assert {marker.header.frame_id for marker in markers[0].markers} == {"base"}
        assert [xyz(each.pose.position) for each in markers[0].markers if each.ns == "shapes"] == [
            on_robot(CAN.position)
        ]
        assert robot.latest.frame_id == "table"
        assert robot.set_parameter("perception", "target_frame", "map").successful
        robot.film_until(lambda: "no poses in space" in trouble(robot), filming(robot, CAN))
        assert ("TF does not place 'base' in 'map'" if find_spec("tf2_ros") else "needs tf2_ros") in trouble(robot)
    lines = (tmp_path / "state.log").read_text().splitlines()
    for package in ("vision_msgs", "tf2_msgs", "moveit_msgs"):
        assert sum(f"off, since {package} is not installed" in line for line in lines) == (not find_spec(package))


def test_in_pixels_there_are_boxes_in_the_picture_and_a_reason_why_there_are_none_in_space(tmp_path):
    vision = pytest.importorskip("vision_msgs.msg")
    with running(tmp_path / "state", "/flat", nodes=["perception"]) as robot:
        flat = newest(robot, vision.Detection2DArray, "detections_2d")
        robot.film_until(lambda: flat and flat[0].detections and robot.latest.objects and trouble(robot) == "active")
        (disc,) = (each for each in flat[0].detections if each.bbox.center.position.x > 500)
        box = disc.bbox
        (item,) = (each for each in robot.latest.objects if each.track == int(disc.id))
        assert (disc.header.frame_id, disc.results[0].hypothesis.class_id) == ("camera", "circle")
        assert (box.center.position.x, box.center.position.y, box.size_x) == pytest.approx(
            (520, 100, item.width), abs=1
        )
        in_space = newest(robot, vision.Detection3DArray, "detections_3d")
        robot.film_until(lambda: "its scenes are in pixels" in trouble(robot))
        assert not in_space


def test_with_depth_alone_tf_places_detections_and_named_frames_through_the_camera(tmp_path):
    vision, tf2_ros = map(pytest.importorskip, ("vision_msgs.msg", "tf2_ros"))
    options = *DEPTH, "-p", "target_frame:=base"
    with running(tmp_path / "state", "/cell", *options, nodes=["perception", "meta_learning"]) as robot:
        node, eye, turn = robot.link.node, looking(), Rotation.from_euler("z", ON_ROBOT.angle)
        # The robot has a link called table, which is not the surface's frame.
        links = [transform("base", "camera", (1 - eye.y, 2 + eye.x, 0.8 + eye.z), turn * rotation_of(eye))]
        tf2_ros.StaticTransformBroadcaster(node).sendTransform([*links, transform("base", "table", (9, 9, 9), turn)])
        found, send = newest(robot, vision.Detection3DArray, "detections_3d"), filming(robot, CRATE, CAN)
        robot.film_until(lambda: found and len(found[0].detections) == len(robot.latest.objects) == 2, send)
        for detection in found[0].detections:
            solid = {"box": CRATE, "cylinder": CAN}[detection.results[0].hypothesis.class_id]
            assert (detection.header.frame_id, xyz(detection.bbox.center.position)) == (
                "base",
                on_robot(solid.position),
            )
            assert sorted(xyz(detection.bbox.size)) == pytest.approx(sorted(solid.size), abs=0.005)
            assert 0 < detection.results[0].pose.covariance[0] < 0.01**2

        listener = tf2_ros.TransformListener(buffer := tf2_ros.Buffer(), node)
        (can,) = (item for item in robot.latest.objects if item.solid.shape == "cylinder")
        robot.link.teach_scene(robot.latest, "this is a soup can", [can.handle])
        robot.film_until(lambda: buffer.can_transform("base", "cell/soup_can", Time()), send)
        placed = buffer.lookup_transform("base", "cell/soup_can", Time()).transform
        assert xyz(placed.translation) == on_robot(CAN.position)
        on_table = buffer.lookup_transform("cell/table", "cell/soup_can", Time()).transform
        assert xyz(on_table.translation) == pytest.approx(can.solid.position, abs=0.005)
        assert buffer.all_frames_as_yaml().count("cell/") == 2
        listener.unregister()


class MoveGroup:
    """Applies collision objects by MoveIt's rules, and serves the result. `refused` has what MoveIt would refuse."""

    def __init__(self, node, messages, services):
        self.messages, self.world, self.attached, self.received, self.refused = messages, {}, {}, [], []
        node.create_subscription(messages.CollisionObject, "/arm/collision_object", self.apply, 10)
        self.serve = lambda: node.create_service(services.GetPlanningScene, "/arm/get_planning_scene", self.describe)
        self.attachments = node.create_publisher(messages.AttachedCollisionObject, "/arm/attached_collision_object", 10)

    def apply(self, change):
        self.received.append(change)
        has_shape = bool(change.primitives or change.meshes)
        if change.operation == change.ADD and has_shape and change.header.frame_id == "base":
            self.world[change.id] = change
        elif change.operation == change.MOVE and change.id in self.world and not has_shape:
            self.world[change.id].pose = change.pose
        elif not (change.operation == change.REMOVE and self.world.pop(change.id, None)):
            self.refused.append(change)

    def describe(self, _, reply):
        reply.scene.world.collision_objects = [self.messages.CollisionObject(id=name) for name in list(self.world)]
        held = list(self.attached.values())
        reply.scene.robot_state.attached_collision_objects = [
            self.messages.AttachedCollisionObject(object=o) for o in held
        ]
        return reply

    def of(self, name):
        return [each for each in list(self.world.values()) if each.type.key == name]

    def has(self, name, solid):
        return [xyz(each.pose.position) for each in self.of(name)] == [on_robot(solid.position)]


def test_moveit_s_scene_follows_the_tracks_and_keeps_what_the_robot_holds(tmp_path):
    messages, services, tf2_ros = map(pytest.importorskip, ("moveit_msgs.msg", "moveit_msgs.srv", "tf2_ros"))
    options = *DEPTH, *calibration(tmp_path), "-p", "moveit_namespace:=/arm"
    with running(tmp_path / "state", "/seen", *options, nodes=["perception"]) as robot:
        arm, rock = MoveGroup(robot.link.node, messages, services), hull(0.1, 0.8)
        robot.film_until(
            lambda: len(arm.world) == 5 and arm.has("sphere", BALL), filming(robot, CRATE, CAN, BALL, rock)
        )
        for name, sizes in {"box": [0.06, 0.1, 0.14], "cylinder": [0.1, 0.03], "sphere": [0.035]}.items():
            (shape,) = arm.of(name)[0].primitives
            assert shape.type == getattr(shape, name.upper())
            found = sorted(shape.dimensions) if name == "box" else list(shape.dimensions)
            assert found == pytest.approx(sizes, abs=0.005)
        table = arm.world["seen_table"]
        assert 0.79 < table.pose.position.z + max(each.z for each in table.meshes[0].vertices) < 0.8
        assert arm.of("hull")[0].meshes[0].triangles

        # By its topic alone: the ball rolls, the rock goes, and the can is attached and then moves.
        (can,), rolled = arm.of("cylinder"), sphere(0.22, 0.5, 0.07)
        arm.attachments.publish(messages.AttachedCollisionObject(object=messages.CollisionObject(id=can.id)))
        arm.attached[can.id] = arm.world.pop(can.id)
        robot.film_until(lambda: arm.has("sphere", rolled) and not arm.of("hull"), filming(robot, CRATE, CAN, rolled))
        arm.received.clear()
        robot.film_until(lambda: arm.has("sphere", BALL), filming(robot, CRATE, cylinder(0.02, 0.6, 0.06, 0.1), BALL))
        assert can.id not in {each.id for each in arm.received}
        assert any(each.operation == each.MOVE for each in arm.received)

        # By its service: an earlier run's object goes, the user's stays, and the can's new track is not added.
        lifted = cylinder(-0.02, 0.35, 0.06, 0.1)
        x, y, z = lifted.position
        gripper = transform("base", "gripper", (1 - y, 2 + x, 0.9 + z), Rotation.identity())
        tf2_ros.StaticTransformBroadcaster(robot.link.node).sendTransform(gripper)
        can.header.frame_id, can.pose.position = "gripper", type(can.pose.position)(z=-0.1)
        arm.world |= {name: messages.CollisionObject(id=name) for name in ("seen_123", "seen_fence")}
        del arm.world[arm.of("box")[0].id]
        arm.serve()
        robot.film_until(lambda: "seen_123" not in arm.world and arm.of("box"), filming(robot, CRATE, BALL))
        began, send = robot.latest.sequence, filming(robot, CRATE, BALL)
        robot.film_until(lambda: robot.latest.sequence > began + 20, send)
        began, send = robot.latest.sequence, filming(robot, CRATE, lifted, BALL)
        robot.film_until(lambda: robot.latest.sequence > began + 30, send)
        assert any(item.solid.position == pytest.approx(lifted.position, abs=0.005) for item in robot.latest.objects)
        assert not arm.of("cylinder")
        arm.world[can.id] = arm.attached.pop(can.id)
        robot.film_until(lambda: arm.has("cylinder", lifted), send)
        assert "seen_fence" in arm.world
        assert robot.set_parameter("perception", "moveit_table", False).successful
        robot.film_until(lambda: "seen_table" not in arm.world, send)
        assert not arm.refused

        # In a frame that MoveIt does not know, once its scene has been cleared.
        assert robot.set_parameter("perception", "target_frame", "gripper").successful
        robot.film_until(lambda: arm.refused and arm.world.clear() is None, send)
        robot.film_until(lambda: "Does it know the frame gripper?" in trouble(robot), send)
