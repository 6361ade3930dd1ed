"""The scenario of test_hosts.py for `config/fastdds_peers.xml`. It must start in new network and mount namespaces."""

import os
import sys
from contextlib import ExitStack
from pathlib import Path

from helpers import ROOT
from helpers.nodes import PATIENCE_S
from helpers.two_hosts import second_host, start
from vividnet_ros.ros.client.cli_node import temporary_node
from vividnet_ros.ros.client.planner_client import wait_until

# The DDS participants on each host, which are more than Fast DDS looks for by default.
COUNT = 6
FAR_NODES = f"""
import contextlib, signal
from vividnet_ros.ros.client.cli_node import temporary_node
with contextlib.ExitStack() as stack:
    nodes = [stack.enter_context(temporary_node()) for _ in range({COUNT})]
    signal.pause()
"""


def main(folder):
    """Asserts that every node finds every other by the profile alone."""
    profile = folder / "peers.xml"
    profile.write_text((ROOT / "config/fastdds_peers.xml").read_text().replace("192.0.2.", "10.77.0."))
    # This range leaves discovery to the profile, as Humble does.
    os.environ.update(ROS_AUTOMATIC_DISCOVERY_RANGE="SYSTEM_DEFAULT", FASTRTPS_DEFAULT_PROFILES_FILE=str(profile))
    os.environ.pop("ROS_LOCALHOST_ONLY", None)
    with ExitStack() as stack:
        start(stack, *second_host(stack), sys.executable, "-c", FAR_NODES)
        nodes = [stack.enter_context(temporary_node()) for _ in range(COUNT)]
        assert wait_until(lambda: all(len(node.get_node_names()) == 2 * COUNT for node in nodes), PATIENCE_S)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
