"""Films a simulated world for five nodes of its own."""

import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Protocol

import click

from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.ros.client.cli_node import room_for_frames
from vividnet_ros.ros.client.operator_client import OperatorClient
from vividnet_ros.ros.client.planner_client import wait_until
from vividnet_ros.ros.launching.supervisor import Supervisor, isolate_network
from vividnet_ros.scene.model import NANOSECONDS, Observation
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.sim.tabletop import FPS

_CAMERA = "/demo/image_raw"
_PATIENCE_S = 90.0


class SimulatedWorld(Protocol):
    def step(self) -> None: ...

    def picture(self) -> Array: ...


class SimulatedCamera:
    """Its clock is the frame count, so a slow computer only slows the story. `log` takes the processes' output."""

    def __init__(self, link: OperatorClient, nodes: Supervisor, world: SimulatedWorld, log: IO[bytes]) -> None:
        self.link, self.log, self.latest, self.stamp_ns = link, log, Observation(), time.time_ns()
        self._world, self._nodes, self._publish = world, nodes, link.camera(_CAMERA)
        self._due = time.monotonic()
        link.on_observation(lambda observation: setattr(self, "latest", observation))

    def film(self, frames: int = 1) -> None:
        for _ in range(frames):
            self._nodes.check()
            self._world.step()
            picture = self._world.picture()
            self.catch_up()
            time.sleep(max(self._due - time.monotonic(), 0))
            self._due, self.stamp_ns = time.monotonic() + 1 / FPS, self.stamp_ns + NANOSECONDS // FPS
            self._publish(picture, self.stamp_ns)

    def catch_up(self) -> Observation:
        """The observation of the last frame, unless that is a second late."""
        wait_until(lambda: self.latest.stamp_ns == self.stamp_ns, 1.0)
        return self.latest

    def wait(self, what: str, holds: Callable[[], object], filming: bool = True) -> None:
        deadline = time.monotonic() + _PATIENCE_S
        while not holds():
            if time.monotonic() > deadline:
                raise VividNetError(f"the demo waited {_PATIENCE_S:g} s for {what}", Status.TIMED_OUT)
            self._nodes.check()
            self.film() if filming else time.sleep(0.1)


@contextmanager
def filming(world: SimulatedWorld, **settings: float) -> Iterator[SimulatedCamera]:
    """The five nodes, on a state folder and in a ROS domain of their own."""
    isolate_network()
    click.echo("Starting perception, memory, physics, meta_learning and query, each in its own process...", err=True)
    with tempfile.TemporaryDirectory(prefix="vividnet-") as state, tempfile.TemporaryFile() as log:
        try:
            with Supervisor({"camera": _CAMERA, "state": state, **settings}, log=log) as nodes:
                with room_for_frames():
                    link = OperatorClient()
                with link:
                    yield SimulatedCamera(link, nodes, world, log)
        except VividNetError:
            log.seek(0)
            click.echo(log.read(), err=True)
            raise
