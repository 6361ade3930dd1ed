"""Helpers that start the nodes with `vividnet up`, publish camera frames to them, and call their services."""

import signal
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import contextmanager
from functools import partial

import pytest
import yaml
from diagnostic_msgs.msg import DiagnosticArray
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter

from helpers.pictures import HOUSE, photo, placed, shape
from vividnet_ros import Observation, Status, VividNetError
from vividnet_ros.ros.client.operator_client import OperatorClient
from vividnet_ros.ros.client.planner_client import wait_until
from vividnet_ros.ros.client.service_caller import ServiceCaller
from vividnet_ros.ros.launching.node_list import NODES

PATIENCE_S = 90
PICTURE = photo([*placed(HOUSE, 200, 240), shape("circle", 520, 100)])


def none_until_ready(call):
    """Wraps `call` so that it returns None instead of raising an error that waiting may cure."""

    def attempt():
        try:
            return call()
        except VividNetError as error:
            assert error.status in (Status.NODE_MISSING, Status.STALE, Status.UNKNOWN_OBJECT, Status.INVALID)  # noqa: PT017

    return attempt


class Robot:
    """Stands in for the robot: publishes frames, and keeps the newest observations and diagnostics.

    `link` is the `OperatorClient` that talks to the nodes.
    """

    def __init__(self, client, namespace):
        self.link, self.latest, self.camera = client, Observation(), f"{namespace}/eye"
        self.publish = client.camera(self.camera)
        self.seen, self.diagnostics = defaultdict(Observation), defaultdict(dict)
        client.on_observation(self._on_observation)
        client.node.create_subscription(DiagnosticArray, "/diagnostics", self._on_diagnostics, 20)

    def _on_observation(self, observation):
        self.latest = self.seen[observation.source] = observation

    def _on_diagnostics(self, array):
        for status in array.status:
            values = {pair.key: yaml.safe_load(pair.value) for pair in status.values}
            self.diagnostics[status.name] = {**values, "message": status.message}

    def film_until(self, condition, send=None):
        """Publishes frames until `condition()` is true. `send(stamp_ns)` replaces the publishing of `PICTURE`."""

        def step():
            (send or partial(self.publish, PICTURE))(time.time_ns())
            time.sleep(0.05)
            return condition()

        assert wait_until(step, PATIENCE_S)

    def sees(self, symbol):
        """Returns whether the newest observation has a top-level object with this symbol."""
        return any(item.symbol == symbol for item in self.latest.objects)

    def call(self, service, name, **fields):
        """Calls one of the project's services and returns the reply. Raises `VividNetError` if it refuses."""
        caller = ServiceCaller(self.link.node, service, name, name)
        assert wait_until(caller.ready, PATIENCE_S)
        return caller(service.Request(**fields))

    def plain_call(self, service, name, **fields):
        """Calls a standard ROS service, whose reply has no status, and returns the reply."""
        client = self.link.node.create_client(service, name)
        assert client.wait_for_service(PATIENCE_S)
        future = client.call_async(service.Request(**fields))
        assert wait_until(future.done, PATIENCE_S)
        return future.result()

    def set_parameter(self, node, name, value):
        """Sets a parameter of a running node, and returns the node's `SetParametersResult`."""
        change = Parameter(name, value=value).to_parameter_msg()
        return self.plain_call(SetParameters, f"{node}/set_parameters", parameters=[change]).results[0]

    def refusal(self, service, name, **fields):
        """Calls a service that must refuse, and returns the error."""
        with pytest.raises(VividNetError) as caught:
            self.call(service, name, **fields)
        return caught.value


@contextmanager
def running(state, namespace, *more, stop=signal.SIGINT, nodes=NODES):
    """Runs `vividnet up` with `more` as further arguments, and yields a `Robot` once the nodes are up.

    On exit it sends the signal `stop`, and asserts that the nodes ended cleanly.
    """
    log = state.with_suffix(".log")
    command = ["vividnet", "--state", state, "up", "--camera", f"{namespace}/eye", "--namespace", namespace]
    command += ["--nodes", ",".join(nodes), *more]
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as process:
        try:
            with OperatorClient(namespace) as client:
                assert wait_until(lambda: not {*nodes} & {*client.missing_nodes()}, PATIENCE_S), log.read_text()
                yield Robot(client, namespace)
        finally:
            # Impatient people, and launch, signal more than once.
            ended = wait_until(lambda: process.send_signal(stop) or process.poll() is not None, PATIENCE_S)
            process.kill()
    assert ended
    assert process.returncode == 0, log.read_text()
    assert "Traceback" not in log.read_text()


@contextmanager
def running_memory_and_query(state, namespace):
    """Runs only the memory and query nodes, which start far sooner than all five."""
    arguments = ["--ros-args", "-r", f"__ns:={namespace}", "-p", f"state:={state}"]
    nodes = [
        subprocess.Popen([sys.executable, "-m", "vividnet_ros.ros.launching.run_node", name, *arguments])
        for name in ("memory", "query")
    ]
    try:
        yield
    finally:
        for node in nodes:
            node.terminate()
        assert [node.wait(PATIENCE_S) for node in nodes] == [0, 0]
