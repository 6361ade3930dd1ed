"""Tests the showcase: the layout of its table, its planner, and the demo command."""

import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image
from showcase import played

from vividnet_ros import Add, Remove
from vividnet_ros.cli.demo import planner
from vividnet_ros.cli.demo.game import NAMES
from vividnet_ros.cli.demo.heap_planner import WANTED, next_move
from vividnet_ros.cli.main import main
from vividnet_ros.scene.planar import geometry
from vividnet_ros.sim import puck_table


def test_no_puck_has_a_straight_way_to_its_ring():
    rng = np.random.default_rng(0)
    for _ in range(5):
        ring, _, puck, *others = (thing.parts[0] for thing in puck_table.layout(rng))
        way = np.linspace(puck.centre, ring.centre, 40)
        assert min(geometry.outer_distance(obstacle, way).min() for obstacle in others) < 0


def test_the_planner_scores_when_given_the_true_laws(system):
    things = puck_table.layout(np.random.default_rng(1))
    changes = []
    for index, thing in enumerate(things):
        (part,) = thing.parts
        values = {name: getattr(part, name) for name in ("x", "y", "angle", "width", "height", "stroke")}
        values |= {name: float(getattr(thing, name)) for name in ("restitution", "friction", "static", "solid")}
        values |= {"drag": puck_table.LAWS.drag, "table_friction": puck_table.LAWS.table_friction}
        changes.append(Add(part.symbol, values | {"mass": thing.density * (part.size / 44) ** 2}, NAMES.get(index, "")))
    scene = system.fabricate(*changes)
    scene = replace(scene, objects=tuple(replace(item, symbol=item.label or item.symbol) for item in scene.objects))
    assert puck_table.scores(played(things, puck_table.LAWS, planner.best_shot(system, scene), 60))


@pytest.mark.slow
def test_the_demo_learns_the_table_and_plays_as_it_imagined(tmp_path):
    from helpers.nodes import PATIENCE_S

    short = "import sys, vividnet_ros.cli.demo.scenario as s; s.run_scenario(s.Path(sys.argv[1]), 60, 1)"
    command = [sys.executable, "-c", short, tmp_path / "demo.gif"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=6 * PATIENCE_S, check=False)
    assert done.returncode == 0, done.stderr
    assert re.search(r"red circle, 40 px: loose, .*drag 0\.(39|4)\d*, table_friction (69|70)", done.stdout)
    assert float(re.search(r"([\d.]+) px from where it was imagined", done.stdout)[1]) < 30
    assert Image.open(tmp_path / "demo.gif").n_frames > 40


def test_the_heap_planner_clears_only_what_depends_on_the_wanted_block(system):
    adds = [Add("box", {"width": 0.08}, WANTED), Add("box", {"width": 0.06}, "middle"), Add("box", {}, "top")]
    scene, taken = system.fabricate(*adds, Add("box", {"x": 0.2, "depth": 0.3}, "tallest")), []
    while WANTED not in taken:
        taken.append((block := next_move(system, scene).block).label)
        scene = system.fabricate(Remove(block.track), origin=scene)
    assert taken == ["top", "middle", WANTED]


@pytest.mark.slow
def test_the_demo_with_solids_takes_the_block_out(tmp_path):
    from helpers.nodes import PATIENCE_S

    pytest.importorskip("pybullet")
    command = ["vividnet", "demo", "--solids", "--output", tmp_path / "heap.gif"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=6 * PATIENCE_S, check=False)
    assert done.returncode == 0, done.stderr
    story = r"would bring down (#[b-z][b-z2-9]{4}) .*It takes \1,.*nothing fell, after 2 moves"
    assert re.search(story, done.stdout, re.S), done.stdout
    assert Image.open(tmp_path / "heap.gif").n_frames > 5


def test_the_animation_must_be_a_gif():
    result = CliRunner().invoke(main, ["demo", "--output", "demo.png"])
    assert (result.exit_code, "must end in .gif" in result.output) == (2, True)
