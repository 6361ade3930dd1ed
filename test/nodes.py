"""Starts the five processes with `vividnet up`, and plays their camera."""

import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest
from props import HOUSE, photo, placed, shape

from vividnet_ros import Observation, VividNetError
from vividnet_ros.ros.calls import Caller
from vividnet_ros.ros.client import wait_until
from vividnet_ros.ros.link import Link

PATIENCE_S = 90
PICTURE = photo([*placed(HOUSE, 200, 240), shape("circle", 520, 100)])


class Robot:
    """Plays the camera, and holds the newest observation."""

    def __init__(self, link, namespace):
        self.link, self.latest, self.camera = link, Observation(), f"{namespace}/eye"
        self.publish = link.camera(self.camera)
        link.on_observation(lambda observation: setattr(self, "latest", observation))

    def film_until(self, holds):
        def step():
            self.publish(PICTURE, time.time_ns())
            time.sleep(0.05)
            return holds()

        assert wait_until(step, PATIENCE_S)

    def sees(self, symbol):
        return any(item.symbol == symbol for item in self.latest.objects)

    def call(self, service, name, **fields):
        caller = Caller(self.link.node, service, name, name)
        assert wait_until(caller.ready, PATIENCE_S)
        return caller(service.Request(**fields))

    def refusal(self, service, name, **fields):
        with pytest.raises(VividNetError) as caught:
            self.call(service, name, **fields)
        return caught.value


@contextmanager
def running(state, namespace, *more, stop=signal.SIGINT):
    log = state.with_suffix(".log")
    command = ["vividnet", "--state", state, "up", "--camera", f"{namespace}/eye", "--namespace", namespace, *more]
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as process:
        try:
            with Link(namespace) as link:
                assert wait_until(lambda: not link.missing_nodes(), PATIENCE_S), log.read_text()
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
        subprocess.Popen([sys.executable, "-m", "vividnet_ros.ros.main", name, *arguments])
        for name in ("memory", "query")
    ]
    try:
        yield
    finally:
        for node in nodes:
            node.terminate()
        assert [node.wait(PATIENCE_S) for node in nodes] == [0, 0]
