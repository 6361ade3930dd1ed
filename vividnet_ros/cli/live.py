"""`up`, `console` and `demo`: the commands that need ROS."""

import signal
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from vividnet_ros.cli import options
from vividnet_ros.ros.launching.node_list import NAMESPACE, nodes_in, require_ros

# How often `up` and `console` look for a stop signal, and `up` for an ended node. A user hardly notices this delay.
_CHECK_EVERY_S = 0.2
Address = tuple[str, int]


@contextmanager
def _web_console(namespace: str, web: Address | None) -> Iterator[None]:
    """Serves the web console for the duration of the context, if `web` gives an address."""
    if not web:
        yield
        return
    from vividnet_ros.console.web.server import WebConsole
    from vividnet_ros.ros.client.operator_client import OperatorClient

    with OperatorClient(namespace) as client, WebConsole(client, *web) as served:
        click.echo(f"The web console is at {served.url}")
        yield


def _split_assignment(text: str) -> tuple[str, str]:
    """Splits NAME:=VALUE into the name and the value."""
    name, sign, value = text.partition(":=")
    if not (name and sign):
        raise click.UsageError(f"{text!r} is not of the form NAME:=VALUE")
    return name, value


def _repeat_until(stopping: Callable[[], bool], *steps: Callable[[], None]) -> None:
    """Runs the steps in a loop until `stopping` is true, and then ignores further stop signals."""
    while not stopping():
        for step in steps:
            step()
    # Python restores the default handlers as it exits, and a late second signal would then kill us.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)


@click.command()
@click.option(
    "--camera", "cameras", metavar="TOPIC", multiple=True,
    help="An image topic to read. Repeat it for several. [default: the parameter file's]",
)  # fmt: skip
@options.calibration
@click.option("--depth", metavar="TOPIC", help="The first camera's depth topic.")
@click.option("--profile", metavar="shapes|objects", help=f"{options.PROFILE_HELP} [default: the parameter file's]")
@click.option("--nodes", default="", metavar="NAME,…", help="The nodes to run on this host. [default: all five]")
@click.option("--param", "-p", "settings", metavar="NAME:=VALUE", multiple=True, help="Set a parameter.")
@click.option("--remap", "-r", "remappings", metavar="FROM:=TO", multiple=True, help="Remap a topic or service.")
@click.option("--use-sim-time", is_flag=True, help="Take the time from /clock.")
@click.option(
    "--params-file", type=click.Path(exists=True, dir_okay=False, path_type=Path), help="A ROS parameter file."
)
@options.namespace
@options.web
@click.pass_obj
def up(
    state: Path | None,
    cameras: tuple[str, ...],
    calibration: Path | None,
    depth: str | None,
    profile: str | None,
    nodes: str,
    settings: tuple[str, ...],
    remappings: tuple[str, ...],
    use_sim_time: bool,
    params_file: Path | None,
    namespace: str,
    web: Address | None,
) -> None:
    """Run the five nodes until Ctrl-C or SIGTERM, and restart any that ends."""
    require_ros()
    from vividnet_ros.ros.launching.run_node import stop_on_signals
    from vividnet_ros.ros.launching.supervisor import Supervisor
    from vividnet_ros.ros.parameters import override

    stopping = stop_on_signals()
    given = {
        "camera": ",".join(cameras),
        "state": state,
        "calibration": calibration,
        "depth": depth,
        "profile": profile,
    }
    overrides: dict[str, str | float | bool] = {name: str(value) for name, value in given.items() if value}
    overrides |= {name: override(name, text) for name, text in map(_split_assignment, settings)}
    overrides |= {"use_sim_time": True} if use_sim_time else {}
    chosen, rules = nodes_in(nodes), [":=".join(_split_assignment(rule)) for rule in remappings]
    with Supervisor(overrides, namespace, params_file, None, chosen, rules) as running, _web_console(namespace, web):
        advice = "" if web else " Answer their questions with `vividnet console`."
        click.echo(f"Starting {', '.join(chosen)} in {namespace}.{advice}", err=True)

        def check() -> None:
            for message in running.check():
                click.echo(f"vividnet: {message}", err=True)

        _repeat_until(stopping, check, lambda: time.sleep(_CHECK_EVERY_S))


@click.command()
@options.namespace
@options.web
def console(namespace: str, web: Address | None) -> None:
    """Answer the running system's questions, in this terminal or in a browser."""
    require_ros()
    from vividnet_ros.console.terminal import TerminalConsole
    from vividnet_ros.ros.client.operator_client import OperatorClient
    from vividnet_ros.ros.launching.run_node import stop_on_signals

    if web:
        stopping = stop_on_signals()
        with _web_console(namespace, web):
            _repeat_until(stopping, lambda: time.sleep(_CHECK_EVERY_S))
        return
    with OperatorClient(namespace) as client, tempfile.TemporaryDirectory(prefix="vividnet-") as pictures:
        TerminalConsole(client, Path(pictures)).run()


@click.command()
@click.option(
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    default="vividnet-demo.gif",
    show_default=True,
    help="Where to save the animation, as a GIF.",
)
@click.option("--solids", is_flag=True, help="Take a block out of a heap, with a depth camera.")
@options.web
def demo(output: Path, solids: bool, web: Address | None) -> None:
    """Let a simulated robot learn a table's laws by watching, and then play trick shots on it.

    It uses a state folder and a ROS domain of its own, and ends after two to three minutes. With --web you are
    instead the operator of a robot that watches ships and rocks, until Ctrl-C. With --solids the robot takes a named
    block out of a heap, without bringing another down.
    """
    if solids and web:
        raise click.UsageError("--solids and --web are two different demos: give one of them")
    require_ros()
    from vividnet_ros.cli.demo.heap_scenario import run_heap_scenario
    from vividnet_ros.cli.demo.scenario import run_scenario
    from vividnet_ros.cli.demo.simulated_camera import filming
    from vividnet_ros.ros.launching.run_node import stop_on_signals
    from vividnet_ros.sim.drift_table import DriftTable

    if not web:
        if output.suffix.lower() != ".gif":
            raise click.UsageError(f"the animation is a GIF, so {output} must end in .gif")
        output.parent.mkdir(parents=True, exist_ok=True)
        run_heap_scenario(output) if solids else run_scenario(output)
        return
    stopping = stop_on_signals()
    with filming(DriftTable()) as simulation, _web_console(NAMESPACE, web):
        simulation.wait(
            "the nodes to start", lambda: stopping() or not simulation.client.missing_nodes(), filming=False
        )
        _repeat_until(stopping, lambda: simulation.film())
