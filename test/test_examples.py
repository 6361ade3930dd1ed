"""Tests the examples: the seven applications of the thesis's section 7.2, the three scenarios of 7.3, and the rest."""

import ast
import math
import os
import pty
import re
import subprocess
import sys

import arm
import asking
import collision
import fit
import game
import inspection
import lost_thing
import navigation
import numpy as np
import own_detector
import pytest
import shuttle
import sorting
import sorting_cell
import style
from helpers import ROOT

import vividnet_ros


def test_sorting(system):
    rows = sorted(sorting.sort(system), key=lambda row: row["redness"])
    assert [row["choice"] for row in rows] == ["reject"] * 2 + ["prefer"] * 3
    # The stalk and the leaf count too.
    assert [row["redness"] for row in rows] == pytest.approx(0.8 * np.sort(sorting.REDNESS) + 0.05, abs=0.03)


@pytest.mark.slow
@pytest.mark.parametrize("belt", [sorting_cell.BELT, ()], ids=["declared belt", "no belt"])
def test_the_sorting_cell_times_and_counts_every_part_once(tmp_path, belt):
    with vividnet_ros.VividNet(tmp_path, belt=belt, zones={"gate": sorting_cell.GATE}) as robot:
        picks, counts = sorting_cell.run(robot)
    assert counts == {"bolt": 8, "washer": 8}
    assert [name for name, _ in picks] == ["bolt", "washer"] * 8
    # A washer's centre is where it was drawn.
    assert [due for _, due in picks[1::2]] == pytest.approx([(640 + 110 * n) / 300 for n in range(1, 16, 2)], abs=0.01)


def test_inspection_names_each_fault(system):
    found = inspection.inspect(system)
    assert {name: [(kind, f.symbol) for each in found[name] for kind, f in each.faults()] for name in found} == {
        "good": [],
        "no wheel": [("missing", "circle")],
        "loose spout": [("misplaced", "triangle")],
        "chipped": [("chipped", "square")],
    }


def test_the_lost_key_is_found_with_its_time_and_photos(system):
    lost_thing.watch(system)
    last, changes = lost_thing.find(system)
    (row,) = last.rows
    assert math.hypot(row["x"] - 420, row["y"] - 380) < 35
    assert (row["clock"], row["age"]) == pytest.approx((1772386200.3, 15.5 * 3600), abs=0.01)
    assert [(photo.track, photo.last) for photo in last.photos] == [(row["track"], False), (row["track"], True)]
    rows = {row["symbol"]: row["change"] for row in changes.rows}
    assert rows == {"key": "gone", "circle": "moved", "square": "came"}


def test_another_detector_s_cup_is_predicted(system):
    row = own_detector.follow(system)
    assert (row["symbol"], row["x"], row["y"]) == ("cup", pytest.approx(280, abs=3), pytest.approx(240, abs=1))


def test_a_program_answers_a_question_and_gets_a_data_frame(system):
    pytest.importorskip("pandas", exc_type=ImportError)
    question, path = asking.ask_and_answer(system)
    assert "1 square and 1 triangle" in question.text
    assert not system.questions()
    assert path["x"].to_numpy() == pytest.approx(150 + 4 * np.arange(60), abs=1)


def test_navigation_finds_a_way_home_without_the_loop(system):
    places = navigation.explore(system)
    assert set(places) == {(0, 0), (1, 0), (2, 0), (3, 0), (3, -1), (2, -1), (1, -1), (1, 1), (1, 2)}
    assert navigation.way_home(places) == [(1, 2), (1, 1), (1, 0), (0, 0)]


def test_collision_predicts_the_time_to_impact(system):
    # They close at 400 px/s from 450 px apart, and touch at 40 px. A third of a second has passed.
    assert collision.seconds_to_impact(system, 30) == pytest.approx(410 / 400 - 1 / 3, abs=0.005)
    assert collision.seconds_to_impact(system, 60) is None


def test_fit_finds_which_objects_fit_in_the_crate(system):
    fits = fit.best_fits(system)
    # The crate's hollow is 176 by 106.
    assert (fits["mug"][0], *fits["hammer"]) == pytest.approx((20, 12.5, 90), abs=1)
    assert fits["pan"][0] < 0


def test_a_lamp_takes_on_a_stool_s_style_or_its_leg(system):
    assert style.transfer(system) == pytest.approx([0, 1], abs=0.1)
    lamp = style.graft(system)
    assert (lamp.symbol, min(min(part.width, part.height) for part in lamp.parts)) == ("lamp", pytest.approx(20, abs=1))


@pytest.mark.slow
def test_the_arm_overshoots_and_is_corrected(system):
    first, second = arm.turn(system)
    assert first == pytest.approx(0.2 * arm.TARGET, abs=0.05)
    assert abs(second) < 0.06


def test_the_shuttle_waits_dodges_and_rams(system):
    futures = shuttle.scenarios(system)
    objects = futures["waits"].start.objects
    ship, rock = (np.argmin([abs(item.centre - place) for item in objects]) for place in (340 + 325j, 560 + 330j))
    hits = {
        name: [contact.stamp_ns for contact in future.contacts.of(0) if objects[ship].track in contact.tracks]
        for name, future in futures.items()
    }
    ends = {name: future.states[0, -1] for name, future in futures.items()}
    assert hits["rams"][0] < hits["waits"][0]
    assert not hits["dodges"]
    assert ends["dodges"][rock, 3:5] == pytest.approx((-130, 0), abs=3)
    assert ends["waits"][ship, 3] < -10
    assert ends["rams"][rock, 3] > 0
    for future in futures.values():
        steps = future.observations()
        assert len(steps) == 14
        assert [item.size for item in steps[-1].objects] == pytest.approx([item.size for item in objects])


def test_the_game_s_keys_thrust_turn_and_shoot(system):
    start = shuttle.launch(system)
    flown, turned, shot = (game.step(system, start, keys).objects for keys in "wd ")
    ship = [item.symbol for item in start.objects].index("shuttle")
    assert (flown[ship].vx, flown[ship].vy) == pytest.approx((0, -game.THRUST * game.FRAME_S), abs=3)
    assert turned[ship].spin > 0.5
    assert (len(shot) - len(flown), shot[-1].vy) == pytest.approx((1, -game.SHOT), abs=5)


@pytest.mark.slow
def test_the_game_is_played_in_a_terminal():
    keyboard, terminal = pty.openpty()
    with subprocess.Popen([sys.executable, game.__file__], stdin=terminal, stdout=subprocess.PIPE, text=True) as played:
        presses = [b"\x1b[A", b"w", b"", b"", b"q"]
        for line in played.stdout:
            if "Q quit" in line and presses:
                os.write(keyboard, presses.pop(0))
            assert "▀" in line or "The shuttle ended" in line
    os.close(keyboard), os.close(terminal)
    x, y, speed = map(float, re.findall(r"\d+", line.split("The shuttle")[1]))
    assert played.returncode == 0
    assert math.isclose(x, 340, abs_tol=3)
    assert y < 320
    assert speed > 35


@pytest.mark.parametrize(
    "path",
    [*sorted(ROOT.glob("examples/**/*.py")), ROOT / "vividnet_ros/cli/demo/planner.py"],
    ids=lambda path: path.name,
)
def test_the_examples_and_the_demo_s_planner_import_only_public_names(path):
    nodes = list(ast.walk(ast.parse(path.read_text())))
    names = [f"{node.module}.{name.name}" for node in nodes if isinstance(node, ast.ImportFrom) for name in node.names]
    names += [name.name for node in nodes if isinstance(node, ast.Import) for name in node.names]
    public = {f"vividnet_ros.{name}" for name in (*vividnet_ros.__all__, "Client")}
    assert {name for name in names if name.startswith("vividnet_ros.")} <= public
