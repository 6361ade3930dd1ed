"""A node reads a simulated clock on demand: its ticks wake nothing, and the time is still the newest tick's."""

import time

import pytest
import rclpy
from helpers.nodes import PATIENCE_S
from rclpy.clock import JumpThreshold
from rclpy.duration import Duration
from rclpy.executors import SingleThreadedExecutor
from rclpy.parameter import Parameter
from rclpy.signals import SignalHandlerOptions
from rosgraph_msgs.msg import Clock

from vividnet_ros.ros.client.planner_client import wait_until
from vividnet_ros.ros.conversions import scenes
from vividnet_ros.ros.nodes.base import BaseNode
from vividnet_ros.scene.model import NANOSECONDS


@pytest.fixture
def node():
    """A node on the simulated clock, which no executor spins."""
    arguments = ["--ros-args", "-p", "use_sim_time:=true", "-r", "/clock:=/own_clock"]
    rclpy.init(args=arguments, signal_handler_options=SignalHandlerOptions.NO)
    node = BaseNode("simulated")
    node.open()
    yield node
    node.destroy_node()
    rclpy.shutdown()


@pytest.fixture
def ticks(node):
    return node.create_publisher(Clock, "/clock", 1)


def reaches(node, ticks, seconds):
    """Publishes this time until the node reads it."""
    tick = Clock(clock=scenes.to_time(seconds * NANOSECONDS))
    return wait_until(lambda: ticks.publish(tick) or node.now_ns() == seconds * NANOSECONDS, 10)


def test_ticks_do_not_wake_the_executor_and_timers_run_while_the_clock_stands_still(node, ticks):
    executor, woken_by, fired = SingleThreadedExecutor(), set(), []
    executor.add_node(node)
    node.every(0.05, lambda: fired.append(node.now_ns()), "a timer")

    def spin():
        ticks.publish(Clock(clock=scenes.to_time(7)))
        handler, entity, _ = executor.wait_for_ready_callbacks()
        woken_by.add(type(entity).__name__)
        handler()
        return fired.count(7) >= 3

    assert wait_until(spin, 10)
    assert woken_by == {"Timer"}


def test_the_time_is_the_newest_tick_s_through_a_pause_and_a_jump_back(node, ticks):
    jumps, back = [], JumpThreshold(min_forward=None, min_backward=Duration(seconds=-1))
    with node.get_clock().create_jump_callback(back, post_callback=lambda jump: jumps.append(jump.delta.nanoseconds)):
        assert node.now_ns() == 0
        assert reaches(node, ticks, 5)
        for seconds in range(6, 101):
            ticks.publish(Clock(clock=scenes.to_time(seconds * NANOSECONDS)))
        assert wait_until(lambda: node.now_ns() == 100 * NANOSECONDS, PATIENCE_S)
        time.sleep(0.05)
        assert node.now_ns() == 100 * NANOSECONDS
        assert reaches(node, ticks, 2)
    assert jumps == [-98 * NANOSECONDS]


def test_a_timer_notices_a_jump_back_though_nothing_asks_for_the_time(node, ticks):
    assert reaches(node, ticks, 5)
    jumps, back = [], JumpThreshold(min_forward=None, min_backward=Duration(seconds=-1))
    node.every(0.05, lambda: None, "a timer")
    executor = SingleThreadedExecutor()
    executor.add_node(node)
    with node.get_clock().create_jump_callback(back, post_callback=jumps.append):
        ticks.publish(Clock(clock=scenes.to_time(NANOSECONDS)))
        assert wait_until(lambda: executor.spin_once(0.1) or jumps, 10)


def test_the_last_tick_of_a_simulation_that_has_ended_still_counts(node, ticks):
    assert reaches(node, ticks, 5)
    ticks.publish(Clock(clock=scenes.to_time(9 * NANOSECONDS)))
    node.destroy_publisher(ticks)
    assert wait_until(lambda: node.now_ns() == 9 * NANOSECONDS, 10)


def test_the_clock_may_be_switched_while_the_node_runs(node, ticks):
    for seconds in (5, 8):
        assert reaches(node, ticks, seconds)
        node.set_parameters([Parameter("use_sim_time", value=False)])
        assert node.now_ns() == pytest.approx(time.time_ns(), abs=PATIENCE_S * NANOSECONDS)
        node.set_parameters([Parameter("use_sim_time", value=True)])
