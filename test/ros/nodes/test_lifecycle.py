"""Takes the perception node through ROS's lifecycle, by the services that a lifecycle manager calls."""

import time

from helpers.nodes import PATIENCE_S, running
from helpers.tilted_camera import camera
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState, GetState
from std_msgs.msg import Float64

from vividnet_ros.perception.camera import calibration_file
from vividnet_ros.ros.client.planner_client import wait_until


def change(robot, **transition):
    """Asks for a transition, and returns whether it succeeded and the state after it."""
    reply = robot.plain_call(ChangeState, "perception/change_state", transition=Transition(**transition))
    return reply.success, robot.plain_call(GetState, "perception/get_state").current_state.label


def test_it_reads_frames_only_while_active_and_survives_every_wrong_request(tmp_path):
    options = "-p", "autostart:=false", "-p", "belt_speed:=/managed/speed", "-p", "belt:=0,0,1,1,0"
    options += "--calibration", tmp_path / "table.json"
    calibration_file.save(camera(), tmp_path / "table.json")
    with running(tmp_path / "state", "/managed", *options, nodes=["perception"]) as robot:
        node, log = robot.link.node, tmp_path / "state.log"
        node.create_publisher(Float64, "speed", 1)

        def subscribed():
            return [node.count_subscribers(topic) for topic in (robot.camera, "/managed/speed")]

        assert change(robot, id=Transition.TRANSITION_ACTIVATE) == (False, "unconfigured")
        assert change(robot, id=99) == change(robot, label="fly") == (False, "unconfigured")
        (tmp_path / "table.json").rename(tmp_path / "moved.json")
        assert change(robot, label="configure") == (False, "unconfigured")
        assert "table.json does not exist" in log.read_text()
        assert not robot.set_parameter("perception", "walls", True).successful
        assert robot.set_parameter("perception", "calibration", str(tmp_path / "moved.json")).successful
        assert change(robot, label="configure") == (True, "inactive")
        robot.film_until(lambda: robot.diagnostics["/managed/perception: outputs"].get("message") == "inactive")
        assert (subscribed(), robot.latest.stamp_ns) == ([0, 0], 0)

        for step in ("deactivate", "cleanup", "shutdown"):
            began = time.time_ns()
            assert change(robot, label="activate") == (True, "active")
            robot.film_until(lambda: robot.latest.stamp_ns > began and subscribed() == [1, 1])  # noqa: B023
            assert robot.latest.unit == "m"
            assert change(robot, label="shutdown" if step == "shutdown" else "deactivate")[0]
            stopped = time.time_ns()
            robot.film_until(lambda: subscribed() == [0, 0] and time.time_ns() > stopped + 5e8)  # noqa: B023
            assert robot.latest.stamp_ns < stopped
            if step == "cleanup":
                assert change(robot, label="cleanup") == (True, "unconfigured")
                assert change(robot, label="configure") == (True, "inactive")
        assert change(robot, label="configure") == (False, "finalized")
        assert "perception" not in robot.link.missing_nodes()


def test_by_default_it_is_active_and_keeps_its_tracks_over_a_short_pause(tmp_path):
    with running(tmp_path / "state", "/autostarted", nodes=["perception"]) as robot:
        robot.film_until(lambda: robot.latest.sequence > 5)
        before = robot.latest
        assert change(robot, id=Transition.TRANSITION_DEACTIVATE) == (True, "inactive")
        assert wait_until(lambda: not robot.link.node.count_subscribers(robot.camera), PATIENCE_S)
        assert change(robot, id=Transition.TRANSITION_ACTIVATE) == (True, "active")
        began = time.time_ns()
        robot.film_until(lambda: robot.latest.stamp_ns > began)
        assert robot.latest.sequence > before.sequence
        assert {item.track for item in robot.latest.objects} == {item.track for item in before.objects}
