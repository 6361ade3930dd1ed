"""Tests nodes on two hosts (network namespaces) whose cable is cut and restored, and clients without torch."""

import subprocess
import sys

import pytest
from helpers import ROOT
from helpers.nodes import PATIENCE_S

from vividnet_ros.capsules.appearance.models.loading import Models

_OWN_NETWORK = ["unshare", "--map-root-user", "--net", "--mount"]


def run_in_own_network(scenario, *arguments):
    if subprocess.run(
        [*_OWN_NETWORK, "ip", "link", "add", "type", "veth"], capture_output=True, check=False
    ).returncode:
        pytest.skip("this user may not make network namespaces")
    command = [*_OWN_NETWORK, sys.executable, "-m", scenario, *arguments]
    done = subprocess.run(
        command, cwd=ROOT / "test", capture_output=True, text=True, timeout=4 * PATIENCE_S, check=False
    )
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.slow
def test_two_hosts_lose_nothing_in_a_short_network_outage(tmp_path):
    run_in_own_network("helpers.two_hosts", tmp_path)


@pytest.mark.slow
def test_two_hosts_share_solids_and_the_slow_look_s_lessons_through_an_outage(tmp_path, models):
    # The hosts' network reaches no hub, so the models must be in its cache.
    Models().sam(), Models().describer()
    run_in_own_network("helpers.two_hosts", tmp_path, "solids")


@pytest.mark.slow
def test_the_profile_for_humble_joins_the_listed_hosts(tmp_path):
    run_in_own_network("helpers.listed_hosts", tmp_path)


def test_the_client_and_the_consoles_need_no_torch():
    program = """
import sys
sys.modules["torch"] = None
import vividnet_ros.cli.main, vividnet_ros.console.terminal, vividnet_ros.console.web.server
from vividnet_ros.ros.client.operator_client import OperatorClient
OperatorClient("/none").close()
"""
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0
