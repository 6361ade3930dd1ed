"""The node list and the defaults that `vividnet up` and the launch file share."""

import re
from importlib.util import find_spec
from pathlib import Path

from vividnet_ros.errors import VividNetError

PACKAGE = "vividnet_ros"
NAMESPACE = "/vividnet"
NODES = ("perception", "memory", "physics", "meta_learning", "query")
# The exit status of a node that cannot start as it has been told to. Starting it again would change nothing.
REFUSED = 2
# Clear of the ports that Foxglove's bridge, rosbridge and web_video_server take.
WEB_HOST, WEB_PORT = "127.0.0.1", 8470


def absolute_namespace(text: str) -> str:
    absolute = "/" + text.strip("/")
    if not re.fullmatch(r"/|(/[A-Za-z_][A-Za-z0-9_]*)+", absolute):
        raise VividNetError(f"{text!r} is not a ROS namespace, such as /robot1/vividnet")
    return absolute


def nodes_in(text: str) -> tuple[str, ...]:
    """Those that are named, with commas between them, or with no name all."""
    chosen = re.findall(r"[^\s,]+", text)
    if unknown := [name for name in chosen if name not in NODES]:
        raise VividNetError(f"there is no node called {unknown[0]!r}. The nodes are {', '.join(NODES)}")
    return tuple(name for name in NODES if name in chosen or not chosen)


def require_ros() -> None:
    if not (find_spec("rclpy") and find_spec(f"{PACKAGE}.msg")):
        raise VividNetError(
            "this command needs ROS 2 and the built vividnet_ros interfaces. "
            "Run it through ./run in a checkout, or build the package with colcon and source the workspace"
        )


def default_parameters() -> Path:
    from ament_index_python import get_package_share_directory

    return Path(get_package_share_directory(PACKAGE), "config", "vividnet.yaml")
