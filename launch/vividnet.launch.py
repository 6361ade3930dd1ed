"""Starts the five nodes: ros2 launch vividnet_ros vividnet.launch.py camera:=/camera/image_raw"""

from collections.abc import Callable
from itertools import count
from typing import Any

from launch.actions import DeclareLaunchArgument, ExecuteProcess, OpaqueFunction, Shutdown
from launch.conditions import IfCondition
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from launch import LaunchContext, LaunchDescription
from vividnet_ros.ros.launching.node_list import (
    NAMESPACE,
    PACKAGE,
    REFUSED,
    WEB_HOST,
    WEB_PORT,
    default_parameters,
    nodes_in,
)

# The launch arguments that, unless empty, override the parameter of the same name.
_OVERRIDES = ("camera", "state", "calibration", "depth", "profile", "target_frame", "moveit_namespace")


def _stop_if_refused() -> Callable[[Any, LaunchContext], Shutdown | None]:
    """Returns an exit handler that shuts everything down if a node refuses its configuration at its first start."""
    exits = count()
    return lambda event, _: Shutdown() if next(exits) == 0 and event.returncode == REFUSED else None


def _nodes(context: LaunchContext) -> list[Node]:
    """Returns an action for each node that is to run on this host. A node that ends is restarted."""
    given = context.launch_configurations
    overrides = {name: ParameterValue(given[name], value_type=str) for name in _OVERRIDES if given[name]}
    if given["autostart"]:
        overrides["autostart"] = ParameterValue(IfCondition(given["autostart"]).evaluate(context))
    if IfCondition(given["use_sim_time"]).evaluate(context):
        overrides["use_sim_time"] = ParameterValue(True)
    return [
        Node(
            package=PACKAGE,
            executable=name,
            namespace=given["namespace"],
            parameters=[given["params_file"], overrides],
            output="screen",
            respawn=True,
            respawn_delay=1.0,
            on_exit=_stop_if_refused(),
        )
        for name in nodes_in(given["nodes"])
    ]


def _console() -> ExecuteProcess:
    """Returns the action that serves the web console if `web` is set. The nodes carry on if the console ends."""
    namespace, host, port = map(LaunchConfiguration, ("namespace", "web_host", "web_port"))
    return ExecuteProcess(
        cmd=["vividnet", "console", "--web", "--namespace", namespace, "--host", host, "--port", port],
        name="console",
        output="screen",
        condition=IfCondition(LaunchConfiguration("web")),
    )


def generate_launch_description() -> LaunchDescription:
    """Declares the launch arguments, and starts the nodes and the optional web console."""
    arguments = (
        ("camera", "", "The image topic, or several with commas between them, in place of the parameter file's"),
        ("calibration", "", "A file from `vividnet calibrate`, in place of the parameter file's"),
        ("depth", "", "The first camera's depth topic, in place of the parameter file's"),
        ("profile", "", "How its frames are read: shapes or objects, in place of the parameter file's"),
        ("target_frame", "", "The frame of the outputs in space, in place of the parameter file's"),
        ("moveit_namespace", "", "The namespace of MoveIt's move_group, in place of the parameter file's"),
        ("autostart", "", "Whether perception activates itself: true or false, in place of the parameter file's"),
        ("nodes", "", "The nodes to run on this host, with commas between them, or empty for all five"),
        ("use_sim_time", "false", "Whether to take the time from /clock"),
        ("state", "", "The state folder, in place of the parameter file's"),
        ("namespace", NAMESPACE, "The namespace of every node, topic and service"),
        ("params_file", str(default_parameters()), "The parameter file"),
        ("web", "false", "Whether to serve the web console"),
        ("web_host", WEB_HOST, "The address to serve it on. Others need a token"),
        ("web_port", str(WEB_PORT), "Its port"),
    )
    declared = [DeclareLaunchArgument(name, default_value=value, description=text) for name, value, text in arguments]
    return LaunchDescription([*declared, OpaqueFunction(function=_nodes), _console()])
