"""Starts the five processes with `vividnet up`, and plays their camera."""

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


def works(call):
    """The call, with None in place of a refusal that waiting may cure."""

    def attempt():
        try:
            return call()
        except VividNetError as error:
            assert error.status in (Status.NODE_MISSING, Status.STALE, Status.UNKNOWN_OBJECT, Status.INVALID)  # noqa: PT017

    return attempt


class Robot:
    """Plays the camera, and holds the newest observation."""

    def __init__(self, link, namespace):
        self.link, self.latest, self.camera = link, Observation(), f"{namespace}/eye"
        self.publish = link.camera(self.camera)
        self.seen, self.diagnostics = defaultdict(Observation), defaultdict(dict)
        link.on_observation(self._hear)
        link.node.create_subscription(DiagnosticArray, "/diagnostics", self._hear_diagnostics, 20)

    def _hear(self, observation):
        self.latest = self.seen[observation.source] = observation

    def _hear_diagnostics(self, array):
        for status in array.status:
            values = {own.key: yaml.safe_load(own.value) for own in status.values}
            self.diagnostics[status.name] = {**values, "message": status.message}

    def film_until(self, holds, send=None):
        """`send` is given each frame's stamp."""

        def step():
            (send or partial(self.publish, PICTURE))(time.time_ns())
            time.sleep(0.05)
            return holds()

        assert wait_until(step, PATIENCE_S)

    def sees(self, symbol):
        return any(item.symbol == symbol for item in self.latest.objects)

    def call(self, service, name, **fields):
        caller = ServiceCaller(self.link.node, service, name, name)
        assert wait_until(caller.ready, PATIENCE_S)
        return caller(service.Request(**fields))

    def plain_call(self, service, name, **fields):
        """For the standard services, whose replies have no status."""
        client = self.link.node.create_client(service, name)
        assert client.wait_for_service(PATIENCE_S)
        future = client.call_async(service.Request(**fields))
        assert wait_until(future.done, PATIENCE_S)
        return future.result()

    def set_parameter(self, node, name, value):
        change = Parameter(name, value=value).to_parameter_msg()
        return self.plain_call(SetParameters, f"{node}/set_parameters", parameters=[change]).results[0]

    def refusal(self, service, name, **fields):
        with pytest.raises(VividNetError) as caught:
            self.call(service, name, **fields)
        return caught.value


@contextmanager
def running(state, namespace, *more, stop=signal.SIGINT, nodes=NODES):
    log = state.with_suffix(".log")
    command = ["vividnet", "--state", state, "up", "--camera", f"{namespace}/eye", "--namespace", namespace]
    command += ["--nodes", ",".join(nodes), *more]
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as process:
        try:
            with OperatorClient(namespace) as link:
                assert wait_until(lambda: not {*nodes} & {*link.missing_nodes()}, PATIENCE_S), log.read_text()
                yield Robot(link, namespace)
        finally:
            # Impatient people, and launch, signal more than once.
            ended = wait_until(lambda: process.send_signal(stop) or process.poll() is not None, PATIENCE_S)
            process.kill()
    assert ended
    assert process.returncode == 0, log.read_text()
    assert "Traceback" not in log.read_text()


@contextmanager
def remembering(state, namespace):
    """The memory and query nodes alone, which start far sooner than all five."""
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
