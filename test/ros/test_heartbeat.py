"""A killed or frozen node is noticed by its heartbeat, and a node that is only busy is not taken for lost."""

import json
import signal
import subprocess
import sys
import time
from contextlib import ExitStack

import pytest
from helpers.nodes import PATIENCE_S
from std_msgs.msg import UInt64

from vividnet_ros import Observation, Status, VividNetError, srv
from vividnet_ros.memory.replay.result import Result
from vividnet_ros.ros import heartbeat, qos
from vividnet_ros.ros.client.operator_client import OperatorClient
from vividnet_ros.ros.client.planner_client import wait_until
from vividnet_ros.ros.client.service_caller import ServiceCaller
from vividnet_ros.ros.conversions.results import to_query_reply
from vividnet_ros.ros.heartbeat import Heartbeat, monitor_of

# A node on a simulated clock that never ticks. Its service keeps the executor busy for as long as it is asked to.
BUSY_NODE = """
import time, rclpy
from vividnet_ros import srv
from vividnet_ros.ros.nodes.base import BaseNode

def work(request):
    end = time.monotonic() + float(request.text)
    while time.monotonic() < end:
        pass
    return srv.Query.Response()

rclpy.init(args=["--ros-args", "-r", "__ns:=/beating", "-p", "use_sim_time:=true"])
node = BaseNode("query")
node.serve(srv.Query, "work", work)
node.open()
rclpy.spin(node)
"""


def test_a_busy_node_is_alive_and_a_frozen_or_killed_one_is_lost():
    with ExitStack() as stack:
        process = stack.enter_context(subprocess.Popen([sys.executable, "-c", BUSY_NODE]))
        stack.callback(process.kill)
        client = stack.enter_context(OperatorClient("/beating"))
        work, monitor = ServiceCaller(client.node, srv.Query, "work", "query"), monitor_of(client.node, "query")
        assert wait_until(work.ready, PATIENCE_S)
        assert work(srv.Query.Request(text="3")).success
        assert monitor.deaths == 0
        for deaths, fault in enumerate((signal.SIGSTOP, signal.SIGKILL), 1):
            assert wait_until(lambda: "query" not in client.missing_nodes(), PATIENCE_S)
            process.send_signal(fault)
            with pytest.raises(VividNetError, match="the query node is not running") as refusal:
                work(srv.Query.Request(text="60" if fault == signal.SIGKILL else "0.1"))
            assert (refusal.value.status, monitor.deaths) == (Status.NODE_MISSING, deaths)
            assert "query" in client.missing_nodes()
            process.send_signal(signal.SIGCONT)


def test_a_node_that_restarts_at_once_has_still_been_lost(monkeypatch):
    monkeypatch.setattr(heartbeat, "_PERIOD_S", 0.05)
    with OperatorClient("/restarting") as client:
        monitor, first = monitor_of(client.node, "memory"), Heartbeat(client.node, "memory")
        time.sleep(0.2)
        second = Heartbeat(client.node, "memory")
        first.stop()
        assert wait_until(lambda: monitor.deaths, PATIENCE_S)
        assert (monitor.deaths, monitor.dead) == (1, False)
        second.stop()


def test_a_watcher_with_a_busy_executor_blames_no_other_node(monkeypatch):
    monkeypatch.setattr(heartbeat, "_PERIOD_S", 0.05)
    with OperatorClient("/watching") as client:
        monitor, beating, busy = monitor_of(client.node, "memory"), Heartbeat(client.node, "memory"), []
        client.node.create_subscription(
            UInt64, "memory/heartbeat", lambda _: busy.append(time.sleep(0.8 * (not busy))), qos.HEARTBEAT
        )
        assert wait_until(lambda: len(busy) > 1, PATIENCE_S)
        assert monitor.deaths == 0
        # A node that was never heard, such as one of the first release, is not lost either.
        assert not monitor_of(client.node, "physics").dead
        beating.stop()


def test_encoding_a_long_reply_lets_the_heartbeat_s_thread_run():
    result, callers = Result([Observation(stamp_ns=step) for step in range(50)], [{"n": 1}]), []
    # Python can switch threads only where the JSON encoder, which is written in C, calls back.
    sys.setprofile(lambda frame, event, _: event == "call" and callers.append(frame.f_back.f_code.co_name))
    try:
        reply = to_query_reply(result)
    finally:
        sys.setprofile(None)
    assert callers.count("iterencode") >= 50
    assert reply.json == json.dumps(result.to_json(), separators=(",", ":"))
