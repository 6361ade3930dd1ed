"""Tests the examples: the seven applications of the thesis's section 7.2, and the three scenarios of 7.3."""

import ast
import math
import os
import pty
import re
import subprocess
import sys

import arm
import collision
import fit
import game
import navigation
import numpy as np
import pytest
import shuttle
import sorting
import style
from helpers import ROOT

import vividnet_ros


def test_sorting(system):
    rows = sorted(sorting.sort(system), key=lambda row: row["redness"])
    assert [row["choice"] for row in rows] == ["reject"] * 2 + ["prefer"] * 3
    # The stalk and the leaf count too.
    assert [row["redness"] for row in rows] == pytest.approx(0.8 * np.sort(sorting.REDNESS) + 0.05, abs=0.03)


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
