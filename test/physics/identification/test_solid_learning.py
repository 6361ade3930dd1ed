"""Tests that the materials of solids are learnt from motion that Bullet makes."""

from dataclasses import replace

import numpy as np
import pytest
from helpers.depth_camera import PAINTS, box, cylinder, scene_of, sphere
from helpers.solid_predictions import FRAME_NS, having_seen
from helpers.table_of_solids import TABLE, misperceived, tilted

from vividnet_ros import Set, VividNet, VividNetError
from vividnet_ros.memory.store import Store
from vividnet_ros.physics.model import model_codec
from vividnet_ros.physics.model.kind_matching import unlikeness
from vividnet_ros.physics.model.object_summary import summary_of
from vividnet_ros.sim.bullet_table import BulletTable

pytest.importorskip("pybullet")
SLAB, RED, BLUE, GREEN = (0.1, 0.07, 0.04), *PAINTS[:3]


def watched(state, takes):
    """Stores each take as an episode. A take lists each solid with its paint, its material and any drive."""
    state.mkdir(exist_ok=True)
    store, rng = Store(state), np.random.default_rng(0)
    for number, take in enumerate(takes):
        table, paints = BulletTable(), [paint for _, paint, *_ in take]
        bodies = [table.add(solid, *material) for solid, _, material, *_ in take]
        before = list(table.solids().values())
        for frame in range(30):
            for body, (_, _, _, *drive) in zip(bodies, take, strict=True):
                if drive:
                    table.drive(body, (drive[0] * (frame < 14), 0.0, 0.0))
            table.step(1 / 30)
            now = list(table.solids().values())
            rates = [
                tuple((30 * np.subtract(a.position, b.position)).tolist()) for a, b in zip(now, before, strict=True)
            ]
            seen = misperceived([replace(solid, velocity=v) for solid, v in zip(now, rates, strict=True)], rng, 0.0004)
            store.record(scene_of(seen, paints, source=f"take {number}", sequence=frame, stamp_ns=frame * FRAME_NS))
            before = now
    store.close()
    return VividNet(state)


def sliding(speed, x=0.0):
    return replace(box(x, 0.5, SLAB), velocity=(speed, 0.0, 0.0))


def listed(system, words):
    return {entry.name: entry for entry in system.physics() if words in entry.description}


def test_slides_teach_friction_which_is_stored_listed_and_overruled(tmp_path):
    takes = [[(sliding(0.8 + 0.1 * n), RED, (600, 0.2)), (cylinder(0, 0.8, 0.05, 0.05), BLUE, ())] for n in range(6)]
    with watched(tmp_path, takes) as system:
        study = system.learn_physics()
        assert (study.adopted, study.new_error < study.old_error / 3) == (True, True)
    with VividNet(tmp_path) as system:
        friction = listed(system, "red box")["table_friction"]
        assert (friction.basis, friction.value) == ("learnt", pytest.approx(0.2 * 9.81, rel=0.05))
        assert (
            listed(system, "red box")["mass"].basis == listed(system, "cylinder")["table_friction"].basis == "default"
        )

        def slide():
            start = system.fabricate(Set(1, {"x": 0, "vx": 1}), origin="latest")
            return system.predict(1.0, origin=start).solids[0, -1, 0, 0]

        assert slide() == pytest.approx(1 / 2 / 1.962, rel=0.06)
        scene, model = system.replay().observations[0], system._physics_model()
        assert ("Grip on the table", "friction 0.20", "learnt") in summary_of(scene.objects[0], scene, model).facts
        system.set_physics(friction.subject, {"table_friction": 5.0})
        assert (slide(), listed(system, "red box")["table_friction"].basis) == (pytest.approx(0.1, rel=0.03), "stated")
        # A flat thing of the same outline and colour is not of that kind.
        assert system.query("PREDICT FROM (FABRICATE ADD square(vx=1)) FOR 1s").observations[-1].objects[0].vx == 1
    text = (tmp_path / "physics.json").read_text()
    with pytest.raises(VividNetError, match="density is out of range"):
        model_codec.from_json(text.replace('"density": 1000.0', '"density": -1'), "the file")


def test_collisions_teach_the_ratio_of_masses(tmp_path):
    takes = [
        [(sliding(1.1 + 0.05 * n, -0.3), RED, (1800, 0.15)), (box(0, 0.5, SLAB), BLUE, (600, 0.15))] for n in range(7)
    ]
    with watched(tmp_path, takes) as system:
        assert system.learn_physics().adopted
        system.set_physics(listed(system, "blue box")["mass"].subject, {"mass": 1.0})
        assert listed(system, "red box")["mass"].value == pytest.approx(3, rel=0.2)


def test_falls_teach_restitution(tmp_path):
    takes = [[(sphere(0, 0.5, 0.05, bottom=0.12 + 0.02 * n), GREEN, (600, 0.5, 0.7))] for n in range(6)]
    with watched(tmp_path, takes) as system:
        assert system.learn_physics().adopted
        assert listed(system, "green sphere")["restitution"].value == pytest.approx(0.7, abs=0.06)


def test_pushes_teach_friction_and_which_kind_is_the_pusher(tmp_path):
    finger = cylinder(-0.2, 0.5, 0.03, 0.1, bottom=0.002)
    takes = [[(box(0, 0.5, SLAB), RED, (600, 0.15)), (finger, BLUE, (), 0.4 + 0.04 * n)] for n in range(6)]
    with watched(tmp_path, takes) as system:
        assert system.learn_physics().adopted
        assert listed(system, "red box")["table_friction"].value == pytest.approx(0.15 * 9.81, rel=0.15)
        assert ("driven" in listed(system, "blue cylinder"), "driven" in listed(system, "red box")) == (True, False)


def test_a_still_scene_teaches_nothing(tmp_path):
    drifting = [replace(solid, velocity=(0.1, 0.0, 0.0)) for solid in TABLE]
    with having_seen(tmp_path, *[drifting] * 40) as system:
        study = system.learn_physics()
    assert (study.adopted, study.frames, "too little motion" in study.message) == (False, 40, True)


def test_a_solid_keeps_its_kind_however_it_lies():
    solids = [box(0, 0, SLAB), tilted(box(0, 0, SLAB), 0.7, 0.3), box(0, 0, SLAB[::-1]), box(0, 0, (0.1, 0.07, 0.01))]
    look, *others = scene_of([*solids, cylinder(0, 0, 0.1, 0.04)], [RED]).objects
    assert (unlikeness([*others, replace(look, solid=None)], [look])[:, 0] < 1).tolist() == [True] * 2 + [False] * 3
