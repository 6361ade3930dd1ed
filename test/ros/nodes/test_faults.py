"""Tests nodes that start late, are killed, or run on a simulation's clock."""

import subprocess
import time

import pytest
from helpers.nodes import PATIENCE_S, PICTURE, Robot, none_until_ready, running
from rosgraph_msgs.msg import Clock

from vividnet_ros import Status, VividNetError
from vividnet_ros.learning.answers.answer_parser import Answer
from vividnet_ros.ros.client.operator_client import OperatorClient
from vividnet_ros.ros.client.planner_client import wait_until
from vividnet_ros.ros.conversions import scenes
from vividnet_ros.ros.launching.supervisor import Supervisor


def test_any_node_may_start_late_or_be_killed_and_nothing_is_lost(tmp_path):
    settings = {"state": str(tmp_path / "state"), "camera": "/faults/eye"}
    with Supervisor(settings, "/faults", nodes=["perception", "query"]) as early, OperatorClient("/faults") as client:
        robot = Robot(client, "/faults")
        robot.film_until(lambda: robot.latest.sequence > 3)
        with Supervisor(settings, "/faults", nodes=["memory", "meta_learning", "physics"]) as late:
            robot.film_until(lambda: client.open_questions and not client.missing_nodes())
            client.tell(Answer("house", client.open_questions[0].id))
            client.set_physics("world", {"gravity_y": 20})
            robot.film_until(none_until_ready(lambda: client.query("REPLAY house").rows))
            kept = client.fabricate(origin="latest", keep=True)
            calls = {
                "memory": lambda: client.query("REPLAY FROM perceived LIMIT 1"),
                "query": lambda: client.query("REPLAY"),
                "physics": lambda: client.predict(0.1),
                "meta_learning": lambda: client.tell(Answer("disc", tracks=(1,), scene=kept)),
                "perception": lambda: client.frame(robot.latest),
            }
            for name, call in calls.items():
                nodes, last = early if name in early.processes else late, robot.latest
                nodes.processes[name].kill()
                nodes.processes[name].wait()
                with pytest.raises(VividNetError, match=f"the {name} node is not running") as refusal:
                    call()
                assert refusal.value.status is Status.NODE_MISSING
                if name != "perception":
                    robot.film_until(lambda: robot.latest.sequence > last.sequence + 3)  # noqa: B023
                assert wait_until(nodes.check, PATIENCE_S)
                robot.film_until(lambda: not client.missing_nodes())
            robot.film_until(lambda: robot.sees("house") and robot.latest.sequence < last.sequence)

            (oldest,) = client.query("REPLAY FROM perceived LIMIT 1").observations
            first = client.query(f"REPLAY FROM perceived WHERE episode = {oldest.episode}").observations
            # Another frame may have been on its way when `last` was taken.
            assert [scene.sequence for scene in first] == list(range(max(len(first), last.sequence + 1)))
            assert client.query(f"REPLAY FROM @{kept.id}").observations[0].objects
            assert [entry.value for entry in client.physics() if entry.name == "gravity_y"] == [20]
            assert client.predict(1.0).observations()[-1].objects

            second = ["vividnet", "--state", settings["state"], "up", "--namespace", "/second", "--nodes", "memory"]
            refused = subprocess.run(second, capture_output=True, text=True, timeout=PATIENCE_S, check=False)
            assert (refused.returncode, "Traceback" in refused.stderr) == (2, False)
            assert "another" in refused.stderr.lower()


def test_a_simulation_s_clock_stamps_frames_and_ages_scenes(tmp_path):
    with running(tmp_path / "state", "/simulated", "--use-sim-time", nodes=("perception", "memory", "query")) as robot:
        clock, began = robot.link.node.create_publisher(Clock, "/clock", 1), time.time_ns()

        def send(stamp_ns):
            clock.publish(Clock(clock=scenes.to_time(stamp_ns - began)))
            robot.publish(PICTURE, 0)

        robot.film_until(none_until_ready(lambda: robot.link.query("REPLAY", max_age=PATIENCE_S).observations), send)
        assert 0 < robot.latest.time < PATIENCE_S
