"""Tests that each output fails clearly on a disk that fills, and leaves an existing file as it was."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import cv2
import numpy as np
import pytest
from click.testing import CliRunner
from helpers import FIRST_RELEASE
from helpers.disks import room_for

from vividnet_ros import VividNetError
from vividnet_ros.cli.demo.animation import Animation
from vividnet_ros.cli.main import main
from vividnet_ros.cli.picture_output import PictureSaver

FRAME = str(FIRST_RELEASE / "frame.webp")
NOISE = np.random.default_rng(0).integers(0, 256, (240, 320, 3), np.uint8)
REPLAY = "REPLAY FROM perceived LIMIT 20"
VIDEOS = ("out.mp4", "out.avi", "out.mkv")


@pytest.fixture(autouse=True)
def _in_a_folder_with_a_state(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(FIRST_RELEASE / "state", os.environ["VIVIDNET_STATE"])


def run(*arguments):
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


def frames_in(path):
    return sum(iter(cv2.VideoCapture(path).grab, False))


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        *((name, ("query", REPLAY, "--save")) for name in (*VIDEOS, "out.png")),
        ("out.jpg", ("see", FRAME, "--save")),
        ("out.jsonl", ("export", "--force")),
        ("out.json", ("knowledge", "export", "--force")),
        ("out.svg", ("knowledge", "graph")),
        ("out.svg", ("calibrate", "--board")),
        ("out.json", ("calibrate", FRAME, "--corners", "9,9,300,9,300,200,9,200", "--size", "3,2", "--output")),
    ],
)
def test_an_output_that_does_not_fit_exits_2_and_keeps_the_old_file(name, arguments):
    Path(name).write_text("old")
    with room_for(100):
        result = run(*arguments, name)
    assert result.exit_code == 2
    assert f"{name} cannot be written: File too large" in result.output
    assert [path.read_text() for path in Path().iterdir() if path.is_file()] == ["old"]


@pytest.mark.parametrize("name", VIDEOS)
def test_a_video_that_lacks_only_its_last_byte_is_not_taken_for_whole(name):
    assert run("query", REPLAY, "--save", name).exit_code == 0
    assert frames_in(name) == 20
    whole = Path(name).read_bytes()
    with room_for(len(whole) - 1):
        assert f"{name} cannot be written" in run("query", REPLAY, "--save", name).output
    assert Path(name).read_bytes() == whole


def save(path, frames, then=None):
    with PictureSaver(Path(path)) as saver:
        for frame in frames:
            saver.add(frame)
        if then:
            raise then


def test_a_long_video_stops_soon_after_the_disk_fills():
    frames = iter([NOISE] * 1000)
    with pytest.raises(VividNetError, match="File too large"), room_for(10**6):
        save("out.avi", frames)
    assert len(list(frames)) > 900


def test_ctrl_c_keeps_the_video_so_far_and_a_failure_of_another_output_does_not():
    with pytest.raises(KeyboardInterrupt):
        save("out.mp4", [NOISE] * 3, KeyboardInterrupt())
    with pytest.raises(OSError, match="No space"):
        save("out.mp4", [NOISE], OSError("No space left on device"))
    assert frames_in("out.mp4") == 3


def test_the_demos_animation_keeps_the_old_file():
    (animation := Animation()).add(NOISE, "title", 1)
    (path := Path("demo.gif")).write_text("old")
    with pytest.raises(VividNetError, match="File too large"), room_for(100):
        animation.save(path)
    assert path.read_text() == "old"


@pytest.mark.parametrize("arguments", [["--help"], ["export", "-", "REPLAY MAP id AS n"], ["query", "TIMELINES"]])
def test_a_full_standard_output_exits_2_with_one_line(monkeypatch, arguments):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    with Path("/dev/full").open("w") as full:
        result = subprocess.run(["vividnet", *arguments], stdout=full, stderr=subprocess.PIPE, text=True, check=False)
    assert (result.returncode, result.stderr) == (2, "vividnet: [Errno 28] No space left on device\n")


@pytest.mark.parametrize("arguments", [["export", "out", "REPLAY"], ["knowledge", "export", "out"]])
def test_an_export_to_standard_output_by_name_is_appended_and_holds_only_the_data(arguments):
    Path("out").symlink_to("/dev/stdout")
    (log := Path("log")).write_text("earlier\n")
    with log.open("a") as output:
        subprocess.run(["vividnet", *arguments], stdout=output, check=True)
    earlier, data = log.read_text().split("\n", 1)
    assert (earlier, bool(json.loads(data))) == ("earlier", True)
