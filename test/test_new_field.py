"""Tests that a field that a later release adds to `Instance` reaches every codec and breaks no stored data."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from helpers import FIRST_RELEASE, ROOT

from vividnet_ros import Instance, Observation, VividNet
from vividnet_ros.memory.storage import tail_codec
from vividnet_ros.scene.codec import observation_to_json

LAST_FIELD = "\n\n    @property\n    def centre("
NEW_FIELDS = """
    z: float = _length(0.25, step=2**-6)
    mass_ratio: float = 1.5
    material: str = "unknown"
    faces: int = 6"""
DEFAULTS = {"z": 0.25, "mass_ratio": 1.5, "material": "unknown", "faces": 6}
# Runs on the later release, and prints what it found as JSON.
PROGRAM = """
import json, sys, cv2
from dataclasses import replace
from pathlib import Path
from vividnet_ros import Instance, Observation, VividNet
from vividnet_ros.learning.questions.question_store import QuestionStore
from vividnet_ros.memory.storage import retention, tail_codec
from vividnet_ros.memory.storage.reader import MemoryRange
from vividnet_ros.memory.store import Store
from vividnet_ros.ros.conversions import scenes
from vividnet_ros.scene.codec import instance_to_json, observation_from_json, observation_to_json

state, found = Path(sys.argv[1]), {}
with VividNet(state) as robot:
    found["old"] = [observation_to_json(scene) for scene in robot.query("REPLAY FROM all").observations]
    found["seen"] = sorted(item.symbol for item in robot.see(cv2.imread(sys.argv[2])).objects)
    found["others"] = [len(robot.physics()), len(QuestionStore(state).open)]

scene = Observation((Instance("circle", track=9, z=3.14159, mass_ratio=0.123, material="oak", faces=2),), source="new")
store = Store(state)
for n in range(301):
    store.record(replace(scene, sequence=n, stamp_ns=n))
found["tail"] = tail_codec.write(scene)
copies = {
    "json": observation_from_json(json.loads(json.dumps(observation_to_json(scene)))),
    "message": scenes.from_observation(scenes.to_observation(scene)),
    "tail": Store(state).perceived_frame("new", 300),
    "block": Store(state).perceived_frame("new", 0),
}
found["new"] = {name: instance_to_json(copy.objects[0]) for name, copy in copies.items()}

retention.MIN_BUDGET = 0
store.retention = retention.Retention(0.001)
store.tidy()
with store.reading() as reader:
    found["thinned"] = [table.observation(n).sequence for table, n in reader.frames(MemoryRange(episodes=(1, 1)))]
found["unreadable"] = store.unreadable()
print(json.dumps(found))
"""


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    pytest.importorskip("rclpy")
    later = tmp_path_factory.mktemp("later")
    model = shutil.copytree(ROOT / "vividnet_ros", later / "vividnet_ros") / "scene/model.py"
    model.write_text(model.read_text().replace(LAST_FIELD, NEW_FIELDS + LAST_FIELD, 1))
    state = shutil.copytree(FIRST_RELEASE / "state", later / "state")
    command = [sys.executable, "-c", PROGRAM, state, FIRST_RELEASE / "frame.webp"]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(later), *sys.path])}
    done = subprocess.run(command, cwd=later, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def with_defaults(items):
    return [item | DEFAULTS | {"parts": with_defaults(item["parts"])} for item in items]


def test_every_stored_frame_reads_as_before_with_the_new_defaults(found, tmp_path):
    with VividNet(shutil.copytree(FIRST_RELEASE / "state", tmp_path / "state")) as robot:
        today = list(map(observation_to_json, robot.query("REPLAY FROM all").observations))
    assert len(today) > 320
    assert found["old"] == [scene | {"objects": with_defaults(scene["objects"])} for scene in today]


def test_the_lessons_the_physics_and_the_questions_still_open(found):
    assert found["seen"] == ["circle", "digit_3", "mug", "puck", "ship", "square"]
    assert min(found["others"]) > 0


def test_the_budget_thins_old_blocks_and_takes_none_for_corrupt(found):
    assert (found["thinned"][0], found["thinned"][-1], found["unreadable"]) == (0, 79, "")
    assert len(found["thinned"]) < 20


@pytest.mark.parametrize("codec", ["json", "message", "tail", "block"])
def test_the_new_fields_reach_every_codec(found, codec):
    # A block rounds the one that has a step, to 1/64.
    z = 201 / 64 if codec == "block" else 3.14159
    assert [found["new"][codec][name] for name in DEFAULTS] == [z, 0.123, "oak", 2]


def test_this_release_reads_the_later_one_s_latest_frame(found):
    assert tail_codec.read(found["tail"], "it") == Observation((Instance("circle", track=9),), source="new")
