"""Tests that the state that a release stored opens completely, and that the manual's queries run on it.

A folder under `stored/` is never changed once its version is released. A new format gets a new folder.
"""

import re
import shutil
from pathlib import Path

import cv2
import pytest
from helpers import FIRST_RELEASE, PAGES, ROOT
from helpers.tilted_camera import camera
from run_all import commands
from support.instance_learner import InstanceLearner

import vividnet_ros
from vividnet_ros import VividNet, VividNetError
from vividnet_ros.perception.camera import calibration_file

COMMAND = re.compile(r'^vividnet (?:query|export) [^"\n]*"(.*?)"', re.M)
# The recipes teach their own names, and test_recipes.py runs them.
QUERIES = {query for page in PAGES if page.stem != "recipes" for query in COMMAND.findall(page.read_text())}


@pytest.fixture
def state(tmp_path):
    return shutil.copytree(FIRST_RELEASE / "state", tmp_path / "state")


@pytest.fixture
def robot(state):
    with VividNet(state) as opened:
        yield opened


def test_lessons_edits_and_trained_primitives_still_recognise(robot):
    seen = robot.see(cv2.imread(str(FIRST_RELEASE / "frame.webp"))).objects
    assert sorted(item.symbol for item in seen) == ["circle", "digit_3", "mug", "puck", "ship", "square"]
    assert next(symbol.verbs for symbol in robot.knowledge.symbols() if symbol.name == "door") == ("opening",)
    assert len(robot.knowledge.history()) == 7


def test_every_frame_and_time_line_is_there(robot):
    rows = robot.query("REPLAY puck FROM perceived MAP count() AS frames, first(x) AS x GROUP BY episode").rows
    assert [row["frames"] for row in rows] == [80] * 4
    assert [row["x"] for row in rows] == pytest.approx([80 + (170 + 20 * n) / 30 for n in range(4)], abs=0.3)
    assert [timeline.kind for timeline in robot.timelines()] == ["perceived", "predicted", "fabricated"]
    (door,) = robot.query("REPLAY door FROM TIMELINE 3 MAP opening AS opening").rows
    assert door["opening"] == pytest.approx(0.5, abs=0.03)


def test_what_was_learnt_and_stated_of_the_physics_holds(robot):
    assert [entry.value for entry in robot.physics() if (entry.subject, entry.name) == ("ship", "mass")] == [2]
    text = "REPLAY puck FROM (PREDICT FROM (FABRICATE ADD puck(vx=100)) FOR 2s) MAP vx AS vx"
    assert robot.query(text).rows[0]["vx"] == pytest.approx(36.8, abs=1)


def test_an_open_question_can_still_be_answered(state):
    learner = InstanceLearner(state)
    (question,) = learner.agent.questions
    assert learner.answer(question, "this is a crown").symbol == "crown"


def test_a_calibration_places_the_same_camera():
    placement, real = calibration_file.load(FIRST_RELEASE / "calibration.json"), camera(0.12 + 0.09j, yaw=0.4)
    assert placement.lens == real.lens
    assert placement.axes == pytest.approx(real.axes)


def test_a_closed_system_says_so(robot):
    robot.query("REPLAY")
    robot.close()
    with pytest.raises(VividNetError, match="closed"):
        robot.query("REPLAY")


@pytest.mark.parametrize("query", sorted(QUERIES))
def test_each_query_in_the_manual_runs(robot, query):
    result = robot.query(query)
    assert result.rows or result.observations


def test_the_benchmark_page_runs_every_script_that_has_a_target():
    scripts = {path.name for path in ROOT.glob("benchmarks/*.py") if "sys.exit(report(" in path.read_text()}
    assert scripts <= {script for script, *_ in commands()}


def test_every_lazy_export_is_also_imported_for_type_checkers():
    source = Path(vividnet_ros.__file__).read_text()
    homes = {name: home for home, name in re.findall(r"from vividnet_ros\.(\S+) import (\w+) as", source)}
    assert homes == vividnet_ros._HOMES
