"""Options that several commands share."""

import math
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from vividnet_ros.errors import VividNetError
from vividnet_ros.files import is_stream
from vividnet_ros.ros.launching.node_list import NAMESPACE, WEB_HOST, WEB_PORT, absolute_namespace, require_ros

if TYPE_CHECKING:
    from vividnet_ros.ros.client.operator_client import OperatorClient
    from vividnet_ros.system.vividnet import VividNet


def numbers(count: int, meaning: str = "") -> Callable[[Any, Any, str | None], tuple[float, ...] | None]:
    """Returns a click callback that parses `count` comma-separated numbers. `meaning` explains them in errors."""

    def read(_context: Any, _option: Any, text: str | None) -> tuple[float, ...] | None:
        if text is None:
            return None
        try:
            values = tuple(float(piece) for piece in text.split(","))
        except ValueError:
            values = ()
        if len(values) != count or not all(map(math.isfinite, values)):
            raise click.BadParameter(f"{text!r} is not {count} numbers separated by commas{meaning and ': ' + meaning}")
        return values

    return read


def _namespace(_context: Any, _option: Any, text: str) -> str:
    return absolute_namespace(text)


def system(state: Path | None, live: bool, namespace: str) -> "VividNet | OperatorClient":
    """Returns a client of the running nodes with `live`, and otherwise the library opened on the state folder."""
    if live:
        require_ros()
        from vividnet_ros.ros.client.operator_client import OperatorClient

        return OperatorClient(namespace)
    if namespace != NAMESPACE:
        raise click.UsageError("--namespace chooses among running systems, so it needs --live")
    from vividnet_ros.system.vividnet import VividNet

    return VividNet(state)


def check_new(file: Path, force: bool) -> None:
    """Raises if the file exists, unless `force` allows overwriting it. A pipe or a device loses nothing."""
    if file.exists() and not (force or is_stream(file)):
        raise VividNetError(f"{file} exists. Add --force to overwrite it")


def web(command: Callable[..., None]) -> Callable[..., None]:
    """Adds --web, --host and --port to a command, which receives them as `web`: a (host, port) pair, or None."""

    @click.option("--web", "wanted", is_flag=True, help="Serve the web console.")
    @click.option("--host", help=f"The address to serve it on. Others need a token. [default: {WEB_HOST}]")
    @click.option("--port", type=click.IntRange(0, 65535), help=f"Its port, or 0 for any. [default: {WEB_PORT}]")
    @wraps(command)
    def with_address(*arguments: Any, wanted: bool, host: str | None, port: int | None, **others: Any) -> None:
        if not wanted and (host, port) != (None, None):
            raise click.UsageError("--host and --port are the web console's. Add --web")
        command(*arguments, web=(host or WEB_HOST, WEB_PORT if port is None else port) if wanted else None, **others)

    return with_address


def footage(command: Callable[..., None]) -> Callable[..., None]:
    """Adds --fps and --topic to a command that reads videos, folders of frames or bags."""
    command = click.option("--topic", help="The camera to read from a bag that has several.")(command)
    return click.option("--fps", type=float, help="A frame rate to use in place of the frames' own stamps.")(command)


@dataclass(frozen=True)
class CameraOptions:
    """What `see`, `watch` and `teach` are told about the camera, and how they read its pictures."""

    calibration: Path | None
    heights: str
    depth: str | None
    lens: Path | None
    profile: str
    models: str
    roi: tuple[float, ...] | None
    mask: Path | None


def camera(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the options of `CameraOptions` to a command, which receives them as `camera`."""

    @calibration
    @click.option("--heights", default="", metavar="SYMBOL=METRES,…", help="How tall things are, in metres.")
    @depth
    @lens
    @click.option("--profile", default="shapes", show_default=True, metavar="shapes|objects", help=PROFILE_HELP)
    @click.option("--models", default="", metavar="DIR|none", help=_MODELS_HELP)
    @click.option("--roi", metavar="X0,Y0,X1,Y1", callback=numbers(4), help="Read only this region, in pixels.")
    @click.option("--mask", type=click.Path(path_type=Path), help="A picture that is not black on the robot's body.")
    @wraps(command)
    def with_camera(*arguments: Any, **others: Any) -> None:
        given = CameraOptions(*(others.pop(each.name) for each in fields(CameraOptions)))
        if given.lens and not given.depth:
            raise click.UsageError("--lens goes with --depth. For metres without depth, give --calibration")
        command(*arguments, camera=given, **others)

    return with_camera


PROFILE_HELP = "Read flat outlines and their parts, or each thing as a whole: by its look, and with depth as a solid."
_MODELS_HELP = "The folder of the objects profile's models, or none. [default: $VIVIDNET_MODELS, or else their hub]"
depth = click.option(
    "--depth", metavar="PATH",
    help="Registered depth: a 16-bit PNG in millimetres, a folder of those with the pictures' stems, or a bag's topic.",
)  # fmt: skip
lens = click.option(
    "--lens",
    type=click.Path(path_type=Path),
    metavar="YAML",
    help="The colour camera's lens, from ROS, OpenCV or Kalibr.",
)
calibration = click.option(
    "--calibration", type=click.Path(path_type=Path), help="A file from `calibrate`, for positions in metres."
)
live = click.option("--live", is_flag=True, help="Ask the running nodes, and not the state folder.")
force = click.option("--force", is_flag=True, help="Overwrite the file if it exists.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON Lines.")
device = click.option(
    "--device", default="", help="cpu, cuda, cuda:N, or auto. [default: cpu, but auto for pretrained models]"
)
threads = click.option("--threads", type=int, default=1, show_default=True, help="Threads for the networks.")
namespace = click.option(
    "--namespace", default=NAMESPACE, show_default=True, callback=_namespace, help="The nodes' ROS namespace."
)
