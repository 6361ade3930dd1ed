"""Tests the `vividnet` commands that work on files and a state folder, with no running nodes."""

import json
import os
import pty
import subprocess
import sys

import cv2
import pytest
from click.testing import CliRunner
from helpers.pictures import HOUSE, photo, placed, shape

from vividnet_ros import VividNet
from vividnet_ros.cli.main import main


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cv2.imwrite("house.png", photo([*placed(HOUSE, 200, 240), shape("circle", 520, 100)]))
    cv2.imwrite("turned é.jpg", photo(placed(HOUSE, 400, 200, 2.0, 1.3)))
    video = cv2.VideoWriter("roll.avi", cv2.VideoWriter.fourcc(*"MJPG"), 20, (640, 480))
    for i in range(6):
        video.write(photo([shape("circle", 100 + 10 * i, 200)]))
    video.release()

    def invoke(*arguments, status=0):
        result = CliRunner().invoke(main, ["--state", "state", *arguments], catch_exceptions=False)
        assert result.exit_code == status, result.output
        return [json.loads(line) for line in result.stdout.splitlines()] if "--json" in arguments else result.output

    return invoke


def test_see_stores_nothing_and_explains(run, tmp_path):
    (scene,) = run("see", "house.png", "--json", "--save", "marked.png", "--masks", "masks")
    assert (scene["id"], scene["timeline"], scene["episode"], scene["unit"], len(scene["objects"])) == (
        None,
        None,
        None,
        "px",
        5,
    )
    assert not (tmp_path / "state").exists()
    assert cv2.imread("marked.png").shape == (480, 640, 3)
    disc = max(scene["objects"], key=lambda item: item["x"])
    assert (cv2.imread(f"masks/00001-house-{disc['track']}.png", 0) > 0).sum() == pytest.approx(1257, rel=0.03)
    assert "runner-up" in run("see", "house.png", "--why")


def test_teach_in_a_box_then_see(run):
    (lesson,) = run("teach", "house.png", "This is a house.", "--box", "350,400,50,100", "--json")
    assert (lesson["remedy"], lesson["symbol"]) == ("new_capsule", "house")
    lines = run("see", "turned é.jpg").splitlines()
    assert len(lines) == 6
    assert lines[1].startswith("└─ house #1")


def test_knowledge_is_listed_changed_and_taken_to_another_robot(run, tmp_path):
    run("teach", "house.png", "house", "--box", "350,400,50,100")
    run("knowledge", "rename", "House", "log cabin")
    (symbol,) = run("knowledge", "list", "--json")
    assert (symbol["name"], len(symbol["routes"][0]), symbol["balance"]) == ("log cabin", 4, "balanced")
    run("knowledge", "graph", "graph.svg")
    assert "log cabin" in (tmp_path / "graph.svg").read_text()
    run("knowledge", "export", "cabin.json")
    assert "--force" in run("knowledge", "export", "cabin.json", status=2)
    run("knowledge", "forget", "log cabin")
    assert "Nothing has been taught" in run("knowledge", "list")
    run("knowledge", "undo")
    assert [entry["stands"] for entry in run("knowledge", "history", "--json")] == [True, True, False, True]
    assert "Imported 1 of 1" in run("--state", "other", "knowledge", "import", "cabin.json")
    assert "log cabin #1" in run("--state", "other", "see", "turned é.jpg")


def test_watch_then_query(run):
    frames = run("watch", "roll.avi", "roll.avi", "--json", "--save", "marked.avi")
    assert [(frame["id"], frame["episode"], frame["time"]) for frame in frames[5:7]] == [(6, 1, 0.25), (7, 2, 0)]
    assert cv2.VideoCapture("marked.avi").get(cv2.CAP_PROP_FRAME_COUNT) == 12
    (later,) = run("watch", "house.png", "--json")
    assert not {item["track"] for item in later["objects"]} & {frame["objects"][0]["track"] for frame in frames}
    (result,) = run("query", "PREDICT FROM @6 FOR 1s", "--json", "--save", "future.mp4")
    assert result["observations"][-1]["objects"][0]["x"] == pytest.approx(350, abs=2)
    assert cv2.VideoCapture("future.mp4").get(cv2.CAP_PROP_FRAME_COUNT) == 30
    assert "square: 2 rows" in run("query", "REPLAY circle, square GROUP BY symbol")
    assert "6 frames, 1 tracks" in run("watch", "roll.avi")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["see", "nowhere.png"], "nowhere.png does not exist"),
        (["see", "empty.png"], "empty.png is empty"),
        (["see", "junk.png"], "junk.png is corrupt"),
        (["see", "cut.jpg"], "cut.jpg is corrupt"),
        (["see", "house.png", "--save", "house.png"], "overwrite an input"),
        (["see", "house.png", "--device", "tpu"], "tpu"),
        (["watch", "roll.avi", "junk.avi"], "junk.avi is corrupt"),
        (["see", "house.png", "--save", "grey.pgm"], "cannot save"),
        (["watch", ".", "--save", "house.png"], "overwrite an input"),
        (["watch", "caf\udce9.avi"], "not valid UTF-8"),
        (["watch", "bare"], "holds no pictures"),
        (["watch", "roll.avi", "--fps", "nan"], "frame rate"),
        (["teach", "house.png", "???"], "names nothing"),
        (["teach", "house.png", "house", "--box", "1,2,3"], "4 numbers"),
        (["teach", "house.png", "house", "--box", "1,2,3,4"], "no object"),
        (["knowledge", "undo"], "nothing to undo"),
        (["knowledge", "forget", "ship"], "unknown name 'ship'"),
        (["knowledge", "import", "junk.png"], "junk.png is not readable knowledge"),
        (["knowledge", "graph", "graph.png"], "ends in .svg"),
        (["knowledge", "export", "nowhere/all.json"], "nowhere/all.json"),
        (["query", "PREDICT FOR 1s"], "nothing has been perceived"),
        (["query", "REPLAY circle FORM latest"], "FORM"),
    ],
)
def test_bad_input_exits_2_with_its_cause(run, tmp_path, arguments, cause):
    (tmp_path / "empty.png").touch()
    (tmp_path / "bare").mkdir()
    (tmp_path / "cut.jpg").write_bytes((tmp_path / "turned é.jpg").read_bytes()[:9000])
    for name in ("junk.png", "junk.avi", "caf\udce9.avi"):
        (tmp_path / name).write_bytes(b"junk" * 999)
    assert cause in run(*arguments, status=2)
    assert not run("query", "REPLAY FROM all", "--json")[0]["rows"]


def test_a_video_that_is_cut_short_says_so_and_keeps_what_it_had(run, tmp_path):
    whole = (tmp_path / "roll.avi").read_bytes()
    (tmp_path / "cut.avi").write_bytes(whole[: len(whole) // 3])
    assert "of its 6 frames" in run("watch", "cut.avi", status=2)
    assert run("query", "REPLAY circle FROM @1", "--json")[0]["rows"]


def test_an_open_library_picks_up_a_lesson_from_the_command_line(run):
    with VividNet("state") as robot:
        assert len(robot.see(cv2.imread("house.png")).objects) == 5
        run("teach", "house.png", "farm")
        assert [item.symbol for item in robot.see(cv2.imread("house.png")).objects] == ["farm"]


def test_a_second_recorder_on_one_state_is_refused(run):
    with VividNet("state") as first:
        first.watch(photo([]), 0)
        # Within one process, a later recorder would take over.
        done = subprocess.run(["vividnet", "--state", "state", "watch", "house.png"], capture_output=True, text=True)
        assert (done.returncode, "another vividnet" in done.stderr) == (2, True)
    assert run("watch", "house.png", "--json")[0]["id"] == 2


def test_a_replay_imports_neither_torch_nor_ros(run):
    code = "import sys; from vividnet_ros.cli.main import main; main(standalone_mode=False); print(*sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", code, "query", "REPLAY FROM all"], capture_output=True, text=True, check=True
    )
    assert "sqlite3" in done.stdout.split()
    assert not {"torch", "rclpy"} & set(done.stdout.split())


def test_export_writes_every_page_and_overwrites_nothing(run, tmp_path, monkeypatch):
    monkeypatch.setattr("vividnet_ros.memory.replay.pagination.PAGE_INSTANCES", 2)
    frames = run("watch", "roll.avi", "--json")
    (first,) = run("query", "REPLAY FROM perceived", "--json")
    (second,) = run("query", "REPLAY FROM perceived", "--page", first["next_page"], "--json")
    assert [scene["id"] for scene in second["observations"]] == [3, 4]
    assert "6 lines" in run("export", "all.jsonl")
    exported = [json.loads(line) for line in (tmp_path / "all.jsonl").read_text().splitlines()]
    assert [scene | {"elapsed_ms": 0} for scene in exported] == [scene | {"elapsed_ms": 0} for scene in frames]
    assert "--force" in run("export", "all.jsonl", status=2)
    assert "unknown symbol" in run("export", "all.jsonl", "REPLAY cirle", "--force", status=2)
    assert [len(path.read_text().splitlines()) for path in tmp_path.glob("*all.jsonl*")] == [6]
    assert run("export", "-", "REPLAY circle FROM perceived MAP count() AS n") == '{"n":6}\n'


def test_queries_are_read_from_a_file_as_an_editor_saves_it(tmp_path):
    lines = "\ufeffFABRICATE ADD circle\r\n\r\nREPLAY circle FROM all;\r\n".encode()
    result = CliRunner().invoke(main, ["--state", str(tmp_path), "query", "--json"], input=lines)
    assert [len(json.loads(line)["rows"]) for line in result.stdout.splitlines()] == [0, 1]


def test_the_prompt_survives_a_mistake_and_recalls_a_query_from_an_earlier_run(tmp_path):
    def typed(*lines):
        keyboard, terminal = pty.openpty()
        command, shown = ["vividnet", "--state", tmp_path, "query"], b""
        with subprocess.Popen(command, stdin=terminal, stdout=terminal, stderr=terminal) as process:
            for count, line in enumerate((*lines, b"\x04"), 1):
                while shown.count(b"vividnet> ") < count:
                    shown += os.read(keyboard, 4096)
                os.write(keyboard, line)
        os.close(keyboard), os.close(terminal)
        assert process.returncode == 0
        return shown.decode()

    shown = typed(b"REPLYA\n", b"more\n", b"FABRICATE ADD square\n")
    assert all(words in shown for words in ("Did you mean REPLAY?", "no more rows", "@1  fabricated"))
    assert "@2  fabricated" in typed(b"\x1b[A\n")
