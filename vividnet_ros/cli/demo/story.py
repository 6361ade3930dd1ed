"""The demo's story: see, ask, learn, remember, predict, answer."""

import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from vividnet_ros.cli import printing
from vividnet_ros.cli.saving import Saver
from vividnet_ros.cli.strip import strip
from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.learning.answers import Answer
from vividnet_ros.memory.result import Result
from vividnet_ros.ros.client import wait_until
from vividnet_ros.ros.link import Link
from vividnet_ros.ros.supervisor import Supervisor, isolate_network
from vividnet_ros.scene.model import NANOSECONDS, Observation
from vividnet_ros.sim.asteroids import FPS, Asteroids

_CAMERA = "/asteroids/image_raw"
_PATIENCE_S = 90.0
_AHEAD_FRAMES = 45


class Studio:
    """Films the world for the nodes. Its clock is the frame count, so a slow computer only slows the story."""

    def __init__(self, link: Link, nodes: Supervisor, world: Asteroids) -> None:
        self.link, self.world, self.latest = link, world, Observation()
        self.picture = self.world.picture()
        self._nodes, self._publish = nodes, link.camera(_CAMERA)
        self._began_ns, self._frames = time.time_ns(), 0
        link.on_observation(lambda observation: setattr(self, "latest", observation))

    def film(self, frames: int) -> None:
        for _ in range(frames):
            due = time.monotonic() + 1 / FPS
            self._nodes.check()
            self.world.step()
            self._frames += 1
            self.picture, stamp_ns = self.world.picture(), self._began_ns + self._frames * NANOSECONDS // FPS
            self._publish(self.picture, stamp_ns)
            wait_until(lambda: self.latest.stamp_ns == stamp_ns, 1.0)  # noqa: B023
            time.sleep(max(due - time.monotonic(), 0))

    def wait(self, what: str, holds: Callable[[], object], filming: bool = True) -> None:
        deadline = time.monotonic() + _PATIENCE_S
        while not holds():
            if time.monotonic() > deadline:
                raise VividNetError(f"the demo waited {_PATIENCE_S:g} s for {what}", Status.TIMED_OUT)
            self._nodes.check()
            self.film(1) if filming else time.sleep(0.1)


def _say(step: str, text: str) -> None:
    click.echo(f"\n{click.style(step, bold=True)} {text}")


def _ask(link: Link, text: str) -> Result:
    click.echo(f"  > {text}")
    return link.query(text)


def _tell(link: Link, studio: Studio, saver: Saver) -> None:
    studio.wait("the nodes to start", lambda: not link.missing_nodes(), filming=False)
    studio.wait("a first observation", lambda: studio.latest.objects)
    _say("See.", "Perception turns each frame into a scene graph. So far it knows only shapes.")
    click.echo(printing.tree("scene", studio.latest))

    studio.wait("a question", lambda: link.questions)
    question = link.questions[0]
    _say("Ask.", f'Meta-learning asks: "{question.text}"')
    _say("Learn.", 'The operator answers: "this is a ship"')
    click.echo(f"  {link.answer(Answer('this is a ship', question.id)).message}")
    studio.wait("the ship to be recognised", lambda: any(item.symbol == "ship" for item in studio.latest.objects))
    click.echo(printing.tree("scene", studio.latest))

    studio.world.throw_rock()
    studio.film(FPS)
    seen, start = studio.picture, studio.latest
    _say("Remember.", "A rock flies in. A planner asks memory what is moving fast.")
    rows = _ask(
        link, "REPLAY circle FROM perceived WHERE speed > 100 MAP speed AS fast ORDER BY time DESC LIMIT 1"
    ).rows
    click.echo(printing.table(rows))
    rock = rows[0]["track"]

    _say("Predict.", "Will it hit the ship, and what then?")
    hit = _ask(link, f"PREDICT FOR 3s UNTIL distance(#{rock}, ship) <= 0").observations[-1]
    click.echo(f"  They touch in {hit.time - start.time:.2f} s.")
    future = _ask(link, f"PREDICT FOR {_AHEAD_FRAMES / FPS:g}s").observations
    studio.film(_AHEAD_FRAMES)
    real = {item.track: item for item in studio.latest.objects}
    for item in future[-1].objects:
        if item.track in real and (item.track == rock or item.parts):
            name, error = "rock" if item.track == rock else item.symbol, abs(item.centre - real[item.track].centre)
            click.echo(f"  The {name} ended {error:.1f} px from where it was predicted.")

    _say("Fabricate.", "What if the rock had weighed ten ships? That scene gets a time-line of its own.")
    heavy = f"FABRICATE FROM @{rows[0]['id']} SET ship.mass = 1, SET #{rock}.mass = 10"
    ship = _ask(link, f"REPLAY ship FROM (PREDICT FROM ({heavy}) FOR 1.5s) MAP speed AS knocked_to").rows[0]
    actual = next(abs(item.velocity) for item in real.values() if item.parts)
    click.echo(
        f"  The ship would have been knocked to {ship['knocked_to']:.0f} px/s. In fact it was {actual:.0f} px/s."
    )
    saver.add(strip(seen, start, future, studio.picture))


@contextmanager
def filming(world: Asteroids) -> Iterator[Studio]:
    """The five nodes, on a state folder and in a ROS domain of their own."""
    isolate_network()
    click.echo("Starting perception, memory, physics, meta_learning and query, each in its own process...")
    with tempfile.TemporaryDirectory(prefix="vividnet-") as state, tempfile.TemporaryFile() as log:
        try:
            with Supervisor({"camera": _CAMERA, "state": state}, log=log) as nodes, Link() as link:
                yield Studio(link, nodes, world)
        except VividNetError:
            log.seek(0)
            click.echo(log.read(), err=True)
            raise


def tell(output: Path) -> None:
    with Saver(output) as saver, filming(Asteroids()) as studio:
        _tell(studio.link, studio, saver)
    _say("Done.", f"{output} shows what was seen, parsed and predicted, and what then happened.")
