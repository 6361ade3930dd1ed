"""Tests the versions and migrations of the JSON formats."""

import json
import shutil
import subprocess
import sys

import pytest
from helpers import FIRST_RELEASE

from vividnet_ros import Observation, VividNetError
from vividnet_ros.formats import JsonFormat
from vividnet_ros.learning.answers.teacher import Teacher
from vividnet_ros.learning.questions.question_store import QuestionStore
from vividnet_ros.memory.storage import tail_codec
from vividnet_ros.perception.camera import calibration_file
from vividnet_ros.physics.model.model_store import ModelStore

READERS = {
    "state/knowledge.json": lambda path: Teacher(path.parent),
    "state/questions.json": lambda path: QuestionStore(path.parent),
    "state/physics.json": lambda path: ModelStore(path.parent),
    "calibration.json": calibration_file.load,
}
# Renames a symbol, which saves the knowledge, and is killed at the Nth sync: before or after the file is replaced.
KILLED = """
import itertools, os, sys
from vividnet_ros import VividNet
counter = itertools.count()
os.fsync = lambda _: next(counter) == int(sys.argv[2]) and os.kill(os.getpid(), 9)
VividNet(sys.argv[1]).knowledge.rename("mug", "cup")
"""


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(FIRST_RELEASE, tmp_path / "stored")


@pytest.mark.parametrize(("found", "steps"), [(1, "ab"), (2, "b"), (3, "")])
def test_a_document_takes_the_later_migrations_in_order(found, steps):
    versions = JsonFormat([lambda data, step=step: data | {"steps": data["steps"] + step} for step in "ab"])
    assert versions.migrated({"format": found, "steps": ""}, "it") == {"format": 3, "steps": steps}


@pytest.mark.parametrize("name", READERS)
@pytest.mark.parametrize(
    ("version", "cause"),
    [(99, "has format 99.* newer release"), *((bad, "no version") for bad in (0, "1", None, True))],
)
def test_a_newer_or_meaningless_format_is_refused_and_left_alone(stored, name, version, cause):
    path = stored / name
    READERS[name](path)
    assert path.read_bytes() == (FIRST_RELEASE / name).read_bytes()
    path.write_text(text := json.dumps(json.loads(path.read_text()) | {"format": version}))
    with pytest.raises(VividNetError, match=f"{path.name} .*{cause}"):
        READERS[name](path)
    assert path.read_text() == text


def test_a_newer_latest_frame_is_refused():
    frame, *rest = json.loads(tail_codec.write(Observation()))
    assert frame["format"] == 2
    with pytest.raises(VividNetError, match=r"the topic has format 3.* newer release"):
        tail_codec.read(json.dumps([frame | {"format": 3}, *rest]), "the topic")


@pytest.mark.parametrize(("sync", "version", "name"), [(0, 1, "mug"), (1, 3, "cup")])
def test_a_kill_while_saving_leaves_the_old_format_or_the_new(stored, sync, version, name):
    state = stored / "state"
    assert subprocess.run([sys.executable, "-c", KILLED, state, str(sync)], check=False).returncode == -9
    assert json.loads((state / "knowledge.json").read_text())["format"] == version
    assert name in Teacher(state).network.capsules
