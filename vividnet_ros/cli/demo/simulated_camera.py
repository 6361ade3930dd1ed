"""Starts a private set of the five nodes, and publishes a simulated world to them as a camera."""

import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Protocol

import click

from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.ros.client.cli_node import large_shared_memory
from vividnet_ros.ros.client.operator_client import OperatorClient
from vividnet_ros.ros.client.planner_client import wait_until
from vividnet_ros.ros.launching.supervisor import Supervisor, isolate_network
from vividnet_ros.scene.model import NANOSECONDS, Observation
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.sim.tabletop import FPS

# The topic that the simulated frames are published on.
CAMERA_TOPIC = "/demo/image_raw"
# How long the demo waits for a step before it fails. It is generous, since the nodes start slowly on a busy host.
_WAIT_TIMEOUT_S = 90.0


class SimulatedWorld(Protocol):
    """A simulation that can advance by one frame, and draw itself as a BGR picture."""

    def step(self) -> None: ...

    def picture(self) -> Array: ...


class SimulatedCamera:
    """Steps a simulated world and publishes its frames, no faster than the nodes read them.

    Stamps follow the frame count, so a slow computer only slows the demo. `log` takes the processes' output. Each
    function in `before_publishing` is called with a frame's stamp.
    """

    def __init__(self, link: OperatorClient, nodes: Supervisor, world: SimulatedWorld, log: IO[bytes]) -> None:
        self.client, self.log, self.latest, self.stamp_ns = link, log, Observation(), time.time_ns()
        self._world, self._nodes, self._publish = world, nodes, link.camera(CAMERA_TOPIC)
        self._due, self.before_publishing = time.monotonic(), list[Callable[[int], None]]()
        link.on_observation(lambda observation: setattr(self, "latest", observation))

    def film(self, frames: int = 1) -> None:
        """Steps the world and publishes a frame, this many times, at no more than real-time speed."""
        for _ in range(frames):
            self._nodes.check()
            self._world.step()
            picture = self._world.picture()
            self.catch_up()
            time.sleep(max(self._due - time.monotonic(), 0))
            self._due, self.stamp_ns = time.monotonic() + 1 / FPS, self.stamp_ns + NANOSECONDS // FPS
            for call in self.before_publishing:
                call(self.stamp_ns)
            self._publish(picture, self.stamp_ns)

    def catch_up(self) -> Observation:
        """Waits up to a second for the observation of the last frame, and returns the newest observation."""
        wait_until(lambda: self.latest.stamp_ns == self.stamp_ns, 1.0)
        return self.latest

    def wait(self, what: str, holds: Callable[[], object], filming: bool = True) -> None:
        """Waits until `holds` is true, publishing frames meanwhile if `filming`. A timeout's error names `what`."""
        deadline = time.monotonic() + _WAIT_TIMEOUT_S
        while not holds():
            if time.monotonic() > deadline:
                raise VividNetError(f"the demo waited {_WAIT_TIMEOUT_S:g} s for {what}", Status.TIMED_OUT)
            self._nodes.check()
            self.film() if filming else time.sleep(0.1)


@contextmanager
def filming(world: SimulatedWorld, **settings: float | str) -> Iterator[SimulatedCamera]:
    """Starts the five nodes on a temporary state folder and in their own ROS domain, and yields their camera.

    `settings` are parameters for the nodes. Their log is printed if a `VividNetError` ends the context.
    """
    isolate_network()
    click.echo("Starting perception, memory, physics, meta_learning and query, each in its own process...", err=True)
    with tempfile.TemporaryDirectory(prefix="vividnet-") as state, tempfile.TemporaryFile() as log:
        try:
            with Supervisor({"camera": CAMERA_TOPIC, "state": state, **settings}, log=log) as nodes:
                with large_shared_memory():
                    client = OperatorClient()
                with client:
                    yield SimulatedCamera(client, nodes, world, log)
        except VividNetError:
            log.seek(0)
            click.echo(log.read(), err=True)
            raise
