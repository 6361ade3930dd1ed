"""Starts the five nodes: ros2 launch vividnet_ros vividnet.launch.py camera:=/camera/image_raw"""

from launch.actions import DeclareLaunchArgument, ExecuteProcess, OpaqueFunction, Shutdown
from launch.conditions import IfCondition
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from launch import LaunchContext, LaunchDescription
from vividnet_ros.ros.roster import NAMESPACE, NODES, PACKAGE, WEB_HOST, WEB_PORT, default_parameters


def _nodes(context: LaunchContext) -> list[Node]:
    given = context.launch_configurations
    overrides = {name: ParameterValue(given[name], value_type=str) for name in ("camera", "state") if given[name]}
    return [
        Node(
            package=PACKAGE,
            executable=name,
            namespace=given["namespace"],
            parameters=[given["params_file"], overrides],
            output="screen",
            on_exit=Shutdown(),
        )
        for name in NODES
    ]


def _console() -> ExecuteProcess:
    """The robot carries on if this ends."""
    namespace, host, port = map(LaunchConfiguration, ("namespace", "web_host", "web_port"))
    return ExecuteProcess(
        cmd=["vividnet", "console", "--web", "--namespace", namespace, "--host", host, "--port", port],
        name="console",
        output="screen",
        condition=IfCondition(LaunchConfiguration("web")),
    )


def generate_launch_description() -> LaunchDescription:
    arguments = (
        ("camera", "", "The sensor_msgs/Image topic to read, in place of the parameter file's"),
        ("state", "", "The state folder, in place of the parameter file's"),
        ("namespace", NAMESPACE, "The namespace of every node, topic and service"),
        ("params_file", str(default_parameters()), "The parameter file"),
        ("web", "false", "Whether to serve the web console"),
        ("web_host", WEB_HOST, "The address to serve it on. Others need a token"),
        ("web_port", str(WEB_PORT), "Its port"),
    )
    declared = [DeclareLaunchArgument(name, default_value=value, description=text) for name, value, text in arguments]
    return LaunchDescription([*declared, OpaqueFunction(function=_nodes), _console()])
