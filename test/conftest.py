"""Settings and fixtures that all tests share."""

import os

# Humble always checks the types of a message's fields, and later distributions only if asked. A message's module reads
# this as it is imported, and the nodes that tests start inherit it.
os.environ["ROS_PYTHON_CHECK_FIELDS"] = "1"
# Solids are read by geometry alone, except in the tests that ask for the `models` fixture.
os.environ["VIVIDNET_MODELS"] = "none"

import pytest
from hypothesis import settings
from support.instance_learner import InstanceLearner

from vividnet_ros import VividNet
from vividnet_ros.compute import tune_process
from vividnet_ros.ros.launching.supervisor import isolate_network

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")
tune_process()
isolate_network()

pytest_plugins = ["helpers.older_click", "helpers.without_ros"]


@pytest.fixture(autouse=True)
def _no_user_state(tmp_path, monkeypatch):
    monkeypatch.setenv("VIVIDNET_STATE", str(tmp_path / "default-state"))


@pytest.fixture
def models(monkeypatch):
    """Turns the pretrained models on, for this process and those that it starts. They come from the hub."""
    pytest.importorskip("transformers")
    monkeypatch.delenv("VIVIDNET_MODELS")


@pytest.fixture
def system(tmp_path):
    with VividNet(tmp_path / "state") as opened:
        yield opened


@pytest.fixture
def learner(tmp_path):
    return InstanceLearner(tmp_path / "state")
