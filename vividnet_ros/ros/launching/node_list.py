"""The node list and the defaults that `vividnet up` and the launch file share."""

import re
from importlib.util import find_spec
from pathlib import Path

from vividnet_ros.errors import VividNetError

# The name of both the ROS package and the Python package.
PACKAGE = "vividnet_ros"
# The default namespace of every node, topic and service.
NAMESPACE = "/vividnet"
# The nodes' names, each of which is a module in `ros/nodes/`.
NODES = ("perception", "memory", "physics", "meta_learning", "query")
# The exit status of a node that cannot start with its configuration. Restarting it would change nothing.
REFUSED = 2
# The web console's default address. Only this host can reach it, and the port is clear of those that Foxglove's bridge,
# rosbridge and web_video_server take.
WEB_HOST, WEB_PORT = "127.0.0.1", 8470


def absolute_namespace(text: str) -> str:
    """Returns the namespace with one leading slash and no trailing one, or raises if it is not valid in ROS."""
    absolute = "/" + text.strip("/")
    if not re.fullmatch(r"/|(/[A-Za-z_][A-Za-z0-9_]*)+", absolute):
        raise VividNetError(f"{text!r} is not a ROS namespace, such as /robot1/vividnet")
    return absolute


def nodes_in(text: str) -> tuple[str, ...]:
    """Returns the nodes that a comma-separated list names, or all five if the list is empty."""
    chosen = re.findall(r"[^\s,]+", text)
    if unknown := [name for name in chosen if name not in NODES]:
        raise VividNetError(f"there is no node called {unknown[0]!r}. The nodes are {', '.join(NODES)}")
    return tuple(name for name in NODES if name in chosen or not chosen)


def require_ros() -> None:
    """Raises an error with advice unless rclpy and this package's built messages can be imported."""
    if not (find_spec("rclpy") and find_spec(f"{PACKAGE}.msg")):
        raise VividNetError(
            "this command needs ROS 2 and the built vividnet_ros interfaces. "
            "Run it through ./run in a checkout, or build the package with colcon and source the workspace"
        )


def default_parameters() -> Path:
    """Returns the path of the installed default parameter file."""
    from ament_index_python import get_package_share_directory

    return Path(get_package_share_directory(PACKAGE), "config", "vividnet.yaml")
