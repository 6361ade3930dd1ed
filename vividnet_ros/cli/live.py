"""`up`, `console` and `demo`: the commands that need ROS."""

import signal
import tempfile
import time
from pathlib import Path

import click

from vividnet_ros.cli import options
from vividnet_ros.ros.roster import require_ros

_CHECK_EVERY_S = 0.2


@click.command()
@click.option("--camera", metavar="TOPIC", help="The sensor_msgs/Image topic to read. [default: the parameter file's]")
@click.option(
    "--params-file", type=click.Path(exists=True, dir_okay=False, path_type=Path), help="A ROS parameter file."
)
@options.namespace
@click.pass_obj
def up(state: Path | None, camera: str | None, params_file: Path | None, namespace: str) -> None:
    """Run the five nodes until Ctrl-C or SIGTERM."""
    require_ros()
    from vividnet_ros.ros.main import stop_on_signals
    from vividnet_ros.ros.supervisor import Supervisor

    stopping = stop_on_signals()
    overrides = {name: str(value) for name, value in (("camera", camera), ("state", state)) if value}
    with Supervisor(overrides, namespace, params_file) as nodes:
        click.echo(f"Starting five nodes in {namespace}. Answer their questions with `vividnet console`.", err=True)
        while not stopping():
            nodes.check()
            time.sleep(_CHECK_EVERY_S)
        # Python restores the default handlers as it exits, and a late second signal would then kill us.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_IGN)


@click.command()
@options.namespace
def console(namespace: str) -> None:
    """Answer the running system's questions in this terminal."""
    require_ros()
    from vividnet_ros.console.terminal import TerminalConsole
    from vividnet_ros.ros.link import Link

    with Link(namespace) as link, tempfile.TemporaryDirectory(prefix="vividnet-") as pictures:
        TerminalConsole(link, Path(pictures)).run()


@click.command()
@click.option(
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    default="vividnet-demo.png",
    show_default=True,
    help="Where to save the picture strip.",
)
def demo(output: Path) -> None:
    """Run the five nodes on a simulated camera, with a scripted operator.

    It uses a state folder and a ROS domain of its own, and ends by itself.
    """
    require_ros()
    from vividnet_ros.cli.demo import run_demo

    run_demo(output)
