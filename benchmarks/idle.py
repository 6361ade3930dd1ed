"""Measures the CPU load of the idle nodes and their clients, on the wall clock and on simulated clocks.

The peer is five bare rclpy nodes, which listen to the same clock. It exits 1 if a figure misses its target.
"""

import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from rosgraph_msgs.msg import Clock
from support.report import report
from support.running_nodes import cpu_seconds, filming, five_nodes, pucks

from vividnet_ros.ros.client.operator_client import OperatorClient
from vividnet_ros.ros.client.planner_client import wait_until
from vividnet_ros.ros.client.service_caller import ServiceCaller
from vividnet_ros.ros.conversions import scenes
from vividnet_ros.ros.launching.node_list import NODES
from vividnet_ros.ros.launching.supervisor import Supervisor, isolate_network

# The seconds to settle, and to measure each load.
WARM_UP_S, SECONDS = 5, 20
# The clock's rates in Hz, with the most that the five nodes may take of a core, in percent. 0 is the wall clock.
TARGETS = {0: 5, 100: 25, 1000: 25}
BARE_NODE = [sys.executable, Path(__file__).parent / "support/bare_node.py"]
CLIENT = [sys.executable, "-c", "import signal, vividnet_ros; client = vividnet_ros.Client(); signal.pause()"]
CONSOLE = ["vividnet", "console", "--web", "--port", "0"]


def start(stack, command):
    """Starts a silent process that is killed when `stack` closes."""
    process = stack.enter_context(subprocess.Popen(command, stdout=subprocess.DEVNULL))
    stack.callback(process.kill)
    return process


def tick(publisher, rate, seconds):
    """Publishes the clock at `rate` for this long, and returns the rate that it reached."""
    if not rate:
        time.sleep(seconds)
        return 0
    began, count = time.monotonic(), 0
    while (now := time.monotonic()) < began + seconds:
        publisher.publish(Clock(clock=scenes.to_time(round(now * 1e9))))
        count += 1
        time.sleep(max(began + count / rate - time.monotonic(), 0))
    return count / seconds


def loads(publisher, rate, *groups):
    """Returns the clock's true rate, and each group of processes' share of a core in percent."""
    tick(publisher, rate, WARM_UP_S)
    before = np.array([cpu_seconds(*group) for group in groups])
    reached = tick(publisher, rate, SECONDS)
    return reached, *(100 * ([cpu_seconds(*group) for group in groups] - before) / SECONDS)


def lifecycle(state):
    """Yields the perception node's load while a camera runs, first active and then inactive, beside a bare node's."""
    with five_nodes(state) as (nodes, client, bare), filming(client.camera("/eye"), pucks(1)):
        groups, change = ([nodes.processes["perception"]], [bare]), "perception/change_state"
        _, active, _ = loads(None, 0, *groups)
        request = ChangeState.Request(transition=Transition(label="deactivate"))
        assert ServiceCaller(client.node, ChangeState, change, "perception").reply_to(request).success
        _, inactive, peer = loads(None, 0, *groups)
    yield "perception while inactive, % of a core", inactive, 1, f"active: {active:.1f}; a bare node: {peer:.1f}"


def figures(state):
    """Yields the loads at each rate. The peer runs after the nodes, so that neither takes the cores from the other."""
    isolate_network()
    for rate, target in TARGETS.items():
        with OperatorClient() as client:
            clock = client.node.create_publisher(Clock, "/clock", 1)
            with ExitStack() as stack:
                log = stack.enter_context((state / "log").open("wb"))
                nodes = stack.enter_context(Supervisor({"state": str(state), "use_sim_time": bool(rate)}, log=log))
                planner, console = start(stack, CLIENT), start(stack, CONSOLE)
                # This is the last thing that each node does as it starts.
                beating = lambda: all(client.node.count_publishers(f"/vividnet/{name}/heartbeat") for name in NODES)  # noqa: E731
                assert wait_until(beating, 120), (state / "log").read_text()
                reached, ours, planning, serving = loads(clock, rate, nodes.processes.values(), [planner], [console])
            with ExitStack() as stack:
                bare = [start(stack, [*BARE_NODE, "--ros-args", "-p", f"use_sim_time:={bool(rate)}"]) for _ in NODES]
                assert wait_until(lambda: client.node.count_publishers("/bare/headers") == len(NODES), 120)
                _, peer = loads(clock, rate, bare)
        name = f"a clock at {reached:.0f} Hz" if rate else "the wall clock"
        yield f"the five nodes on {name}, % of a core", ours, target, f"five bare nodes: {peer:.1f}"
        yield "  a Client", planning, 25, ""
        yield "  the web console, with no page open", serving, 25, ""
    yield from lifecycle(state)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(report(figures(Path(folder))))
