"""Tests that the state that release 0.2.0 stored opens completely: solids, looks, photos and the calendar.

The folder is never changed. Its camera saw a can, a ball, and a cylinder on a box.
"""

import shutil

import cv2
import pytest
from helpers import ROOT

from vividnet_ros import Pose, VividNet
from vividnet_ros.perception.camera import calibration_file
from vividnet_ros.perception.camera.lens import ParentFrame

STORED = ROOT / "test/stored/0.2.0"


@pytest.fixture
def robot(tmp_path):
    state = shutil.copytree(STORED / "state", tmp_path / "state")
    with VividNet(state, lens=STORED / "lens.yaml", profile="objects") as opened:
        yield opened


def names_seen(robot):
    picture, depth = (cv2.imread(str(STORED / name), cv2.IMREAD_UNCHANGED) for name in ("frame.webp", "depth.png"))
    return {item.symbol for item in robot.see(picture, depth=depth).objects}


def test_an_arrangement_of_solids_is_recognised_and_a_look_has_its_crop(robot):
    assert "tower" in names_seen(robot)
    (tin,) = robot.replay("tin").observations[0].objects
    assert robot.knowledge.matched_crop(tin).startswith(b"RIFF")


@pytest.mark.slow
def test_a_look_is_recognised_and_an_open_question_teaches_another(models, robot):
    assert names_seen(robot) == {"tower", "tin", "circle"}
    (question,) = robot.questions()
    robot.answer(question.id, "this is a ball")
    assert names_seen(robot) == {"tower", "tin", "ball"}


def test_every_frame_is_there_with_its_solids_near_misses_photos_and_calendar_time(robot):
    rows = robot.query("REPLAY FROM perceived MAP count() AS frames GROUP BY episode").rows
    assert [row["frames"] for row in rows] == [12, 31, 29, 29, 31, 31, 32, 40]
    (tin,) = robot.query("REPLAY tin MAP shape AS shape, top AS top").rows
    assert (tin["shape"], tin["top"]) == ("cylinder", pytest.approx(0.11, abs=0.003))
    (pushed,) = robot.query("REPLAY box FROM perceived WHERE episode = 2 MAP avg(top) AS top").rows
    assert pushed["top"] == pytest.approx(0.04, abs=0.003)
    flat = robot.query("REPLAY LAST WHERE clock < '2026-03-01 09:01+00:00'").observations[0]
    assert (flat.clock, [each.symbol for each in flat.near_misses]) == (pytest.approx(1772355600.367), ["house"])
    assert [photo.picture().ndim for photo in robot.replay("tin", photos=True).photos] == [3, 3]


def test_kept_time_lines_and_the_physics_of_solids_hold(robot):
    assert [timeline.kind for timeline in robot.timelines()] == ["perceived", "predicted", "fabricated"]
    assert robot.query("REPLAY FROM TIMELINE 3 MAP crate.x AS x").rows[0]["x"] == pytest.approx(0.3)
    values = {(entry.subject, entry.name): entry.value for entry in robot.physics()}
    assert (values["tin", "mass"], values["1", "table_friction"]) == pytest.approx((0.4, 1.916), abs=0.001)
    pytest.importorskip("mujoco")
    assert robot.query("PREDICT FOR 0.5s").simulator == "mujoco"


def test_a_calibration_keeps_the_surface_s_pose_on_the_robot():
    assert calibration_file.load(STORED / "calibration.json").parent == ParentFrame("base_link", Pose(1, 2, 1.5, 0.8))
