"""The package asks nothing of ROS that Humble or one of its middlewares lacks, and the demo stays on loopback."""

import os
import re
from unittest import mock

import pytest
from helpers import ROOT

from vividnet_ros.ros.launching.supervisor import isolate_network

# rmw_zenoh refuses most QoS events, and ignores these policies. Humble has no `event_handler` or best available QoS.
UNPORTABLE = re.compile(
    r"(?i:liveliness)|event_callbacks|EventCallbacks|qos_event|event_handler|BEST_AVAILABLE|best_available"
    r"|QoSProfile\([^)]*\b(deadline|lifespan)="
)


def test_no_module_uses_qos_events_or_a_policy_that_a_middleware_lacks():
    sources = {path: path.read_text() for path in (ROOT / "vividnet_ros/ros").rglob("*.py")}
    code = {name: re.sub(r'(?s)""".*?"""|#[^\n]*', "", text) for name, text in sources.items()}
    assert {name: found[0] for name, text in code.items() if (found := UNPORTABLE.search(text))} == {}


@pytest.mark.parametrize(("distribution", "localhost_only"), [("humble", "1"), ("jazzy", None)])
def test_isolation_drops_every_setting_that_names_other_hosts(distribution, localhost_only):
    peers = ["ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER", "CYCLONEDDS_URI", "ZENOH_SESSION_CONFIG_URI"]
    peers += ["FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE", "ZENOH_CONFIG_OVERRIDE"]
    with mock.patch.dict(os.environ, dict.fromkeys(peers, "elsewhere") | {"ROS_DISTRO": distribution}, clear=True):
        isolate_network()
        assert "elsewhere" not in os.environ.values()
        assert os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] == "LOCALHOST"
        assert os.environ.get("ROS_LOCALHOST_ONLY") == localhost_only
