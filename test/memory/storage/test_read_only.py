"""Tests a state folder that is read-only or on a full disk: it answers, it stays as it is, and a write says why not."""

import shutil

import pytest
from click.testing import CliRunner
from helpers import FIRST_RELEASE
from helpers.disks import read_only, room_for
from helpers.pictures import photo, shape

from vividnet_ros import VividNet, VividNetError
from vividnet_ros.cli.main import main

COUNT = "REPLAY FROM perceived MAP count() AS frames"
OBSTACLES = {"Permission denied": read_only, "File too large": lambda _: room_for(0)}


@pytest.fixture(params=["first release", "current", "killed", "killed, with no index of its log"])
def state(request, tmp_path):
    """A state folder with 320 frames. A killed process has left a further time-line in the write-ahead log alone."""
    live, state = shutil.copytree(FIRST_RELEASE / "state", tmp_path / "live"), tmp_path / "a state? #1 100%"
    if request.param == "first release":
        return live.rename(state)
    with VividNet(live) as system:
        system.query("FABRICATE ADD circle(x=1, y=2) KEEP")
        if "killed" in request.param:
            return shutil.copytree(live, state, ignore=shutil.ignore_patterns("*-shm" * ("index" in request.param)))
    return live.rename(state)


def contents(state):
    """Returns the files that hold anything. SQLite rebuilds the index of its log at will."""
    return {path.name: data for path in state.iterdir() if (data := path.read_bytes()) and "-shm" not in path.name}


@pytest.mark.parametrize("cause", OBSTACLES)
def test_it_is_queried_listed_exported_and_imagined_from_but_never_changed(state, tmp_path, cause, caplog):
    with VividNet(shutil.copytree(state, tmp_path / "writable")) as writable:
        timelines, before = writable.timelines(), contents(state)
    with OBSTACLES[cause](state), VividNet(state) as system:
        assert system.query(COUNT).rows == [{"frames": 320}]
        assert system.timelines() == timelines
        assert len(system.knowledge.history()) == 7
        assert not caplog.text
        text = "REPLAY puck FROM (PREDICT FROM (FABRICATE ADD puck(vx=100)) FOR 2s) MAP vx AS vx"
        assert system.query(text).rows[0]["vx"] == pytest.approx(36.8, abs=1)
        assert len(system.query("PREDICT FROM @20 FOR 1s").observations) == 30
        exported = CliRunner().invoke(main, ["--state", str(state), "export", "-", "REPLAY FROM perceived LIMIT 9"])
    assert (exported.exit_code, len(exported.stdout.splitlines())) == (0, 9)
    assert caplog.text.count(f"{cause}. What is imagined will not be remembered") == 1
    assert contents(state) == before


@pytest.mark.parametrize("cause", OBSTACLES)
def test_each_lasting_change_is_refused_with_the_cause(tmp_path, cause):
    state, picture = shutil.copytree(FIRST_RELEASE / "state", tmp_path / "state"), photo([shape("circle", 99, 99)])
    with OBSTACLES[cause](state), VividNet(state) as system:
        for change in (
            lambda: system.watch(picture, 0),
            lambda: system.teach(picture, "this is a cherry"),
            lambda: system.knowledge.forget("ship"),
            lambda: system.set_physics("ship", {"mass": 3}),
            lambda: system.query("FABRICATE ADD circle() KEEP"),
            lambda: system.query("FORGET TIMELINE 3"),
        ):
            with pytest.raises(VividNetError, match=f"cannot be written: {cause}"):
                change()
        assert system.query(COUNT).rows == [{"frames": 320}]


def test_a_folder_with_lessons_alone_has_an_empty_memory(tmp_path):
    shutil.copy(FIRST_RELEASE / "state" / "knowledge.json", tmp_path)
    with read_only(tmp_path), VividNet(tmp_path) as system:
        assert system.query("FABRICATE ADD ship()").observations[0].objects[0].symbol == "ship"
