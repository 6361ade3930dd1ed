"""Options that several commands share."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from vividnet_ros.ros.roster import NAMESPACE, absolute_namespace, require_ros

if TYPE_CHECKING:
    from vividnet_ros.ros.link import Link
    from vividnet_ros.system.vividnet import VividNet


def numbers(count: int) -> Callable[[Any, Any, str | None], tuple[float, ...] | None]:
    """A callback that reads so many numbers, separated by commas."""

    def read(_context: Any, _option: Any, text: str | None) -> tuple[float, ...] | None:
        if text is None:
            return None
        try:
            values = tuple(float(piece) for piece in text.split(","))
        except ValueError:
            values = ()
        if len(values) != count or not all(map(math.isfinite, values)):
            raise click.BadParameter(f"{text!r} is not {count} numbers separated by commas")
        return values

    return read


def _namespace(_context: Any, _option: Any, text: str) -> str:
    return absolute_namespace(text)


def system(state: Path | None, live: bool, namespace: str) -> "VividNet | Link":
    """The running nodes, or else the library on the state folder."""
    if live:
        require_ros()
        from vividnet_ros.ros.link import Link

        return Link(namespace)
    from vividnet_ros.system.vividnet import VividNet

    return VividNet(state)


live = click.option("--live", is_flag=True, help="Ask the running nodes, and not the state folder.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON Lines.")
device = click.option("--device", default="cpu", show_default=True, help="cpu, cuda, cuda:N, or auto.")
threads = click.option("--threads", type=int, default=1, show_default=True, help="Threads for the networks.")
namespace = click.option(
    "--namespace", default=NAMESPACE, show_default=True, callback=_namespace, help="The nodes' ROS namespace."
)
