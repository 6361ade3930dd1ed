"""Tests `vividnet export scene.xml`, by loading what it writes in MuJoCo."""

from dataclasses import replace

import mujoco
import numpy as np
import pytest
from click.testing import CliRunner
from helpers.depth_camera import box, scene_of
from helpers.solid_predictions import having_seen
from helpers.table_of_solids import CUBE, TABLE, hull, misperceived

from vividnet_ros.cli.main import main


@pytest.fixture
def exported(tmp_path):
    def export(*text, status=0):
        path = tmp_path / "scene.xml"
        result = CliRunner().invoke(main, ["--state", str(tmp_path), "export", str(path), *text, "--force"])
        assert result.exit_code == status, result.output
        return result.output if status else mujoco.MjModel.from_xml_path(str(path))

    return export


def moves(model, seconds=1.0):
    """Returns how far each named body moves from the key frame, with MuJoCo's own settings."""
    data = mujoco.MjData(model)
    mujoco.mj_resetDataKeyframe(model, data, model.key("start").id)
    mujoco.mj_forward(model, data)
    before = data.xpos.copy()
    mujoco.mj_step(model, data, round(seconds / model.opt.timestep))
    assert not data.warning.number.any()
    return {model.body(n).name: np.linalg.norm(data.xpos[n] - before[n]) for n in range(1, model.nbody)}


def test_a_seen_scene_stands_and_one_with_a_support_removed_falls(tmp_path, exported):
    solids = [*TABLE, hull(-0.3, 0.3), box(0.5, 0.5, CUBE, bottom=0.2)]
    having_seen(tmp_path, misperceived(solids, np.random.default_rng(0))).close()
    found = moves(exported())
    assert (len(found), max(found.values()) < 0.002) == (14, True)
    found = moves(exported("FABRICATE FROM latest REMOVE #2"))
    assert {name for name, distance in found.items() if distance > 0.01} == {"cylinder #3"}
    assert max(moves(exported("PREDICT FOR 1s")).values()) < 0.002


def test_the_model_has_the_stated_properties_and_velocities(exported):
    model = exported("FABRICATE ADD box(width=0.1, depth=0.02, mass=0.7, vx=1, table_friction=2) AS slab")
    assert model.body("slab #1").mass == pytest.approx([0.7])
    assert moves(model)["slab #1"] == pytest.approx(0.25, rel=0.03)


def test_a_name_stays_text(tmp_path, exported):
    name = "a\"/><include file='x'/>&amp; 箱"
    scene = scene_of([box(0, 0.5, CUBE)])
    having_seen(tmp_path, replace(scene, objects=(replace(scene.objects[0], label=name),))).close()
    assert list(moves(exported())) == [f"{name} #1"]


def test_flat_and_empty_scenes_are_exported_too(exported):
    model = exported(
        "FABRICATE ADD circle(vx=500, table_friction=1000), ADD square(x=500, width=100, stroke=8, static=1)"
    )
    assert moves(model) == {"circle #1": pytest.approx(125 / 1024, rel=0.05), "square #2": 0}
    assert exported("FABRICATE").nbody == 1


def test_a_query_with_no_scene_writes_nothing(tmp_path, exported):
    having_seen(tmp_path, TABLE).close()
    assert "no observation to export" in exported("REPLAY * MAP x AS x", status=2)
    assert not (tmp_path / "scene.xml").exists()
