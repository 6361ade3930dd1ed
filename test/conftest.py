import os

import pytest
from hypothesis import settings

from vividnet_ros import VividNet
from vividnet_ros.compute import tune_process

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")
tune_process()

# DDS stays on loopback, in a domain of this run's own.
os.environ.update(ROS_AUTOMATIC_DISCOVERY_RANGE="LOCALHOST", ROS_DOMAIN_ID=str(1 + os.getpid() % 19))
os.environ.pop("ROS_STATIC_PEERS", None)
os.environ.pop("ROS_DISCOVERY_SERVER", None)
if os.environ.get("ROS_DISTRO") == "humble":
    os.environ["ROS_LOCALHOST_ONLY"] = "1"


@pytest.fixture(autouse=True)
def _no_user_state(tmp_path, monkeypatch):
    monkeypatch.setenv("VIVIDNET_STATE", str(tmp_path / "default-state"))


@pytest.fixture
def system(tmp_path):
    with VividNet(tmp_path / "state") as opened:
        yield opened
