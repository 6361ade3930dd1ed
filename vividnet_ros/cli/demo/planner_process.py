"""Runs the demo's planner in a process of its own, and publishes its shots on the topic `strike`."""

from contextlib import suppress

from vividnet_ros import Client
from vividnet_ros.cli.demo.planner import play
from vividnet_ros.ros.client.cli_node import VectorPublisher, temporary_node

if __name__ == "__main__":
    with suppress(KeyboardInterrupt), temporary_node() as node, Client() as robot:
        play(robot, VectorPublisher(node, "strike"))
