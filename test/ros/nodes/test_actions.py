"""Tests the actions on the running nodes, with rclpy's client and with the manual's py_trees program."""

import runpy
import subprocess
import sys
import threading
from itertools import count
from types import SimpleNamespace

import pytest
from action_msgs.msg import GoalStatus
from builtin_interfaces.msg import Duration
from helpers import ROOT
from helpers.nodes import PATIENCE_S, running
from helpers.pictures import photo, shape
from rclpy.action import ActionClient
from vividnet_ros.action import LearnPhysics, WaitUntil

from vividnet_ros import Status
from vividnet_ros.ros.client.cli_node import temporary_node
from vividnet_ros.ros.client.planner_client import wait_until
from vividnet_ros.ros.nodes.actions import MAX_GOALS

EMPTY = photo([])


@pytest.fixture(scope="module")
def robot(tmp_path_factory):
    with running(tmp_path_factory.mktemp("actions") / "state", "/actions", "-p", "learn_period:=0") as robot:
        node = robot.link.node
        robot.actions = {
            WaitUntil.Goal: ActionClient(node, WaitUntil, "wait_until"),
            LearnPhysics.Goal: ActionClient(node, LearnPhysics, "learn_physics"),
        }
        assert all(client.wait_for_server(PATIENCE_S) for client in robot.actions.values())
        yield robot


class Goal:
    """A goal that has been sent and accepted, with its feedback so far."""

    def __init__(self, robot, goal):
        self.feedback = []
        sent = robot.actions[type(goal)].send_goal_async(goal, lambda message: self.feedback.append(message.feedback))
        assert wait_until(sent.done, PATIENCE_S)
        self.cancel, self.ended = sent.result().cancel_goal_async, sent.result().get_result_async()

    def result(self, status):
        assert wait_until(self.ended.done, PATIENCE_S)
        assert self.ended.result().status == status, self.ended.result().result.message
        assert self.ended.result().result.success == (status == GoalStatus.STATUS_SUCCEEDED)
        return self.ended.result().result


def test_a_wait_gives_feedback_ignores_earlier_scenes_and_returns_the_one_that_passes(robot):
    robot.film_until(lambda: robot.sees("circle"))
    goal = Goal(robot, WaitUntil.Goal(symbols=["Circle"], test="x > 500", duration=Duration(sec=1)))
    elsewhere = Goal(robot, WaitUntil.Goal(symbols=["circle"], source="/another/camera"))
    assert wait_until(lambda: len(goal.feedback) > 2, PATIENCE_S)
    assert not goal.ended.done()
    robot.film_until(goal.ended.done)
    result = goal.result(GoalStatus.STATUS_SUCCEEDED)
    (passed,) = (each for each in result.observation.instances if each.track in result.tracks)
    assert (passed.symbol, passed.pose.position.x) == ("circle", pytest.approx(520, abs=1))
    assert any(each.scenes and each.held.nanosec and "long enough" in each.message for each in goal.feedback)
    elsewhere.cancel()
    assert elsewhere.result(GoalStatus.STATUS_CANCELED).status == Status.OK
    assert elsewhere.feedback[-1].scenes == 0


@pytest.mark.parametrize(
    ("fields", "status", "cause"),
    [
        ({"test": "x >"}, Status.INVALID, "column 4"),
        ({"symbols": ["circle"], "timeout": Duration(sec=-1)}, Status.INVALID, "timeout"),
        ({"symbols": ["cirle"], "timeout": Duration(sec=3)}, Status.TIMED_OUT, "after 3 s, unknown symbol 'cirle'"),
    ],
)
def test_a_wait_that_fails_is_aborted_with_the_cause(robot, fields, status, cause):
    robot.film_until((goal := Goal(robot, WaitUntil.Goal(**fields))).ended.done)
    result = goal.result(GoalStatus.STATUS_ABORTED)
    assert result.status == status
    assert cause in result.message


def test_waits_have_a_limit_and_leave_room_for_queries(robot):
    goals = [Goal(robot, WaitUntil.Goal(test="false")) for _ in range(MAX_GOALS)]
    assert Goal(robot, WaitUntil.Goal(test="true")).result(GoalStatus.STATUS_ABORTED).status == Status.BUSY
    assert robot.link.query("FABRICATE ADD circle").observations
    for goal in goals:
        goal.cancel()
        goal.result(GoalStatus.STATUS_CANCELED)


def test_learning_reports_its_stages_and_can_be_cancelled(robot):
    steps = count()
    robot.film_until(
        lambda: next(steps) > 100,
        lambda stamp: robot.publish(photo([shape("circle", 60 + next(steps) * 5 % 500, 400)]), stamp),
    )
    first = Goal(robot, LearnPhysics.Goal())
    assert wait_until(lambda: any(each.stage == "fitting" for each in first.feedback), PATIENCE_S)
    first.cancel()
    assert not first.result(GoalStatus.STATUS_CANCELED).adopted
    second = Goal(robot, LearnPhysics.Goal())
    result = second.result(GoalStatus.STATUS_SUCCEEDED)
    assert result.revision == result.adopted
    assert result.frames == second.feedback[-1].frames > 0
    assert second.feedback[0].stage == "recalling"


@pytest.fixture
def program(tmp_path):
    pytest.importorskip("py_trees")
    listing = (ROOT / "docs/behaviour-tree.md").read_text().partition("```python\n")[2].partition("```")[0]
    (tmp_path / "pick.py").write_text(listing)
    return str(tmp_path / "pick.py")


def test_the_behaviour_tree_runs_as_a_program(robot, program, tmp_path):
    command = [sys.executable, "-u", program, "circle", "--still-speed", "2", "--namespace", "/actions"]
    log = tmp_path / "log"
    with log.open("w") as output, subprocess.Popen(command, stdout=output) as tree:
        try:
            robot.film_until(lambda: "still passes" in log.read_text())
            robot.film_until(lambda: tree.poll() is not None, lambda stamp: robot.publish(EMPTY, stamp))
        finally:
            tree.kill()
    assert tree.returncode == 0


def test_the_behaviour_tree_waits_for_a_part_to_settle_and_to_go(robot, program):
    behaviour_tree = SimpleNamespace(**runpy.run_path(program))
    with temporary_node() as node:
        tree, shown = behaviour_tree.tree_for(node, "circle", 2.0, "/actions"), []
        ticking = threading.Thread(target=behaviour_tree.run, args=(node, tree, shown.append), daemon=True)
        ticking.start()
        robot.film_until(lambda: any("still passes" in text for text in shown))
        assert [child.status.value for child in tree.children] == ["SUCCESS", "RUNNING", "INVALID"]
        robot.film_until(lambda: not ticking.is_alive(), lambda stamp: robot.publish(EMPTY, stamp))
    assert tree.status.value == "SUCCESS"
