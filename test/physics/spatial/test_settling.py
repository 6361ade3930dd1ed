"""Tests that what was seen at rest stays at rest, and falls only when its support goes."""

from dataclasses import replace

import numpy as np
import pytest
from helpers.depth_camera import box, cylinder, scene_of, sphere
from helpers.solid_predictions import falling_without, having_seen, movers, travel
from helpers.table_of_solids import CUBE, TABLE, misperceived, random_solid, standing

from vividnet_ros import Add, Impulse, Push, Set, Status, VividNetError
from vividnet_ros.scene.planar.similarity import Similarity

# A plank that overhangs its support so far that only a heavy weight on its short end can hold it.
CANTILEVER = (
    box(0, 0.5, (0.06, 0.06, 0.05)), box(0.055, 0.5, (0.18, 0.04, 0.02), bottom=0.05),
    box(-0.015, 0.5, (0.03, 0.04, 0.03), bottom=0.07),
)  # fmt: skip


@pytest.mark.parametrize("seed", range(8))
def test_stacks_and_heaps_with_errors_stay_at_rest(tmp_path, seed):
    solids = misperceived(TABLE, np.random.default_rng(seed), 0.003)
    with having_seen(tmp_path, solids) as system:
        trajectory = system.predict(5.0, step=1.0)
    assert max(travel(trajectory).values()) < 5e-4
    assert not trajectory.solids[0, -1, :, 7:].any()
    assert not trajectory.contacts.of(0)
    for item, solid in zip(trajectory.start.objects, solids, strict=True):
        assert item.solid.position == pytest.approx(solid.position, abs=0.012)


@pytest.mark.parametrize("seed", range(6))
def test_even_solids_that_float_or_lie_in_each_other_stay_as_they_were_seen(tmp_path, seed):
    rng = np.random.default_rng(seed)
    solids = [standing(random_solid(rng), rng.uniform(-0.01, 0.08)) for _ in range(6)]
    with having_seen(tmp_path, solids) as system:
        assert max(travel(system.predict(2.0, step=2.0)).values()) < 0.002


@pytest.mark.parametrize("flipped", [False, True])
def test_what_rested_on_a_removed_solid_falls_and_its_neighbours_do_not(tmp_path, flipped):
    scene = Similarity(flipped=flipped).scene(scene_of(misperceived(TABLE, np.random.default_rng(0), 0.001)))
    with having_seen(tmp_path, scene) as system:
        assert falling_without(system, 3) == falling_without(system, 12) == set()
        assert falling_without(system, 2) == {3}
        assert falling_without(system, 9) == {10}
        assert falling_without(system, 6) - {7} == {8}


def test_a_stack_that_stands_shows_its_masses(tmp_path):
    with having_seen(tmp_path, CANTILEVER) as system:
        assert not movers(system.predict(1.0))
        assert falling_without(system, 3) == {2}
        # The same solids, placed and not seen, have the usual masses.
        sizes = [
            dict(zip(("x", "y", "z", "size_x", "size_y", "size_z"), s.position + s.size, strict=True))
            for s in CANTILEVER
        ]
        assert len(movers(system.predict(1.0, origin=system.fabricate(*(Add("box", size) for size in sizes))))) == 2
        # The weight is still heavy when it is put back a little further out.
        assert not movers(system.predict(1.0, origin=system.fabricate(Set(3, {"x": -0.019}), origin="latest")))


def test_a_stated_mass_is_not_changed_to_make_a_stack_stand(tmp_path):
    with having_seen(tmp_path, CANTILEVER) as system:
        light = system.fabricate(Set(3, {"mass": 0.005}), Set(2, {"mass": 0.15}), origin="latest")
        assert movers(system.predict(1.0, origin=light)) == {2, 3}


def test_a_solid_with_an_unseen_support_is_held_until_it_is_disturbed(tmp_path):
    floating = [box(0, 0.5, CUBE), box(0, 0.5, CUBE, bottom=0.065), box(0.3, 0.5, CUBE, bottom=0.1)]
    with having_seen(tmp_path, floating) as system:
        assert not movers(system.predict(1.0))
        assert falling_without(system, 1) == {2}
        assert movers(system.predict(1.0, Impulse(3, 0.001))) == {3}
        assert movers(system.predict(1.0, Push((0.25, 0.5), (0.28, 0.5), 0.1, 0.005))) == {3}
        assert movers(system.predict(2.0, Push((-0.05, 0.5), (0.06, 0.5), 0.1, 0.005, height=0.02))) == {1, 2}
        topped = system.fabricate(Add("box", {"x": 0.3, "y": 0.5}), origin="latest")
        assert not movers(system.predict(1.0, origin=topped))
        # It is still held in a prediction from a prediction, but not once it has been put somewhere else.
        later = system.query("PREDICT FROM (PREDICT FOR 1s) FOR 1s STEP 1s").observations[-1]
        assert later.objects[2].solid.position[2] == pytest.approx(0.125, abs=1e-3)
        assert movers(system.predict(1.0, origin=system.fabricate(Set(3, {"x": 0.35}), origin="latest"))) == {3}


def test_a_solid_that_was_seen_falling_is_not_held(tmp_path):
    with having_seen(tmp_path, [replace(sphere(0, 0.5, 0.04, bottom=0.1), velocity=(0.0, 0.0, -0.3))]) as system:
        assert system.predict(1.0).solids[0, -1, 0, 2] == pytest.approx(0.02, abs=1e-3)


def test_a_jump_of_the_fit_is_no_motion_but_a_steady_drift_is(tmp_path):
    def frame(step, jump):
        hidden = replace(box(0.004 * jump, 0.5, CUBE, bottom=0.1), velocity=(0.12 * jump, 0.0, 0.0))
        return [hidden, replace(sphere(0.002 * step, 0.8, 0.05), velocity=(0.06, 0.0, 0.0))]

    with having_seen(tmp_path, *(frame(step, step == 9) for step in range(10))) as system:
        assert movers(system.predict(1.0)) == {2}
        assert movers(system.predict(1.0, origin=system.fabricate(Set(1, {"vy": 0.1}), origin="latest"))) == {1, 2}


def test_removals_give_what_would_move_and_how_likely_that_is(tmp_path):
    # The plank's middle lies right over the edge of the first pillar, so without the second it may stand or fall.
    solids = [box(0, 0.5, CUBE), box(0.1, 0.5, CUBE), box(0.025, 0.5, (0.2, 0.04, 0.02), bottom=0.05)]
    solids += [cylinder(0.3, 0.5, 0.05, 0.05), replace(sphere(0.3, 0.8, 0.05), velocity=(0.1, 0.0, 0.0))]
    with having_seen(tmp_path, misperceived(solids, np.random.default_rng(0), 0.0002)) as system:
        found = system.removals()
        result = system.query("PREDICT FOR 1s REMOVE EACH")
        assert len(system.timelines()) == 1
    assert (found[1][3], found[3], found[4], found[5]) == (1.0, {}, {}, {})
    assert 0.2 < found[2][3] < 0.8
    assert {"removed": 2, "moves": 3, "probability": found[2][3]} in result.rows
    assert {"removed": 4, "moves": None, "probability": None} in result.rows
    assert result.simulator == "mujoco"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "PREDICT FROM (FABRICATE ADD box AS a, ADD sphere(bottom=0.02) AS b) FOR 1s",
            r"b #\d+ and a #\d+ overlap by 20 mm",
        ),
        ("PREDICT FROM (FABRICATE ADD box(z=0.005) AS a) FOR 1s", r"a #\d+ and the table overlap by 15 mm"),
        ("PREDICT FROM (FABRICATE FROM latest SET #2.bottom = 0.02) FOR 1s", "box #2 and box #1 overlap"),
        ("PREDICT FROM (FABRICATE ADD box(depth=0.0001)) FOR 1s", "side under the limit"),
        ("PREDICT FROM (FABRICATE ADD box(x=1e6)) FOR 1s", "reaches past the limit"),
        ("PREDICT FROM (FABRICATE ADD box(spin=1e8)) FOR 1s", "faster than the limit"),
        ("PREDICT FOR 1s FORCE (1e9, 0, 0) ON #2", "box #[12]"),
        ("PREDICT FOR 1s IMPULSE (1e4, 0) ON #2", "box #2"),
        ("PREDICT FOR 1s PUSH FROM (0, 0) TO (1e7, 0) SPEED 1 RADIUS 0.01", "push is over the limit"),
        ("PREDICT FOR 1s PUSH FROM (0, 0) TO (1, 0) SPEED 1 RADIUS 0.01 HEIGHT -1", "HEIGHT is -1"),
        ("PREDICT FOR 1s DRIVE #1 TO (90, 0) AT 1ms", "speed over the limit"),
        ("PREDICT FROM (FABRICATE FROM latest SET #2.pinned = 1, SET #2.holder = 1) FOR 1s", "joint to another body"),
        ("PREDICT FOR 1s REMOVE EACH KEEP", "cannot have UNTIL, KEEP or RENDER"),
        ("PREDICT FROM (FABRICATE ADD square) FOR 1s REMOVE EACH", "needs a scene with solids"),
        ("REPLAY FROM (PREDICT FOR 1s REMOVE EACH)", "has no last observation"),
    ],
)
def test_what_cannot_be_simulated_gets_a_message_and_mujoco_says_nothing(tmp_path, monkeypatch, capfd, text, message):
    monkeypatch.chdir(tmp_path)
    with having_seen(tmp_path / "state", TABLE[:2]) as system:
        with pytest.raises(VividNetError, match=message):
            system.query(text)
        assert not movers(system.predict(1.0))
    assert tuple(capfd.readouterr()) == ("", "")
    assert [path.name for path in tmp_path.iterdir()] == ["state"]


def test_too_many_solids_and_too_long_a_call_are_refused(tmp_path):
    with having_seen(tmp_path / "many", [box(0.1 * n, 0.5, CUBE) for n in range(65)]) as system:  # noqa: SIM117
        with pytest.raises(VividNetError, match="65 objects among solids are over the limit of 64"):
            system.predict(1.0)
    with having_seen(tmp_path / "few", TABLE) as system, pytest.raises(VividNetError) as refusal:
        system.predict(100.0, step=100.0, gravity=(9.0, 0.0), candidates=[()] * 500, timeout=0.2)
    assert refusal.value.status is Status.TIMED_OUT


def test_without_mujoco_the_message_names_the_extra_and_flat_scenes_still_work(system, monkeypatch):
    monkeypatch.setattr("vividnet_ros.physics.spatial.extra.find_spec", lambda name: None)
    with pytest.raises(VividNetError, match=r'pip install "\.\[solids\]"'):
        system.query("PREDICT FROM (FABRICATE ADD box) FOR 1s")
    assert system.query("PREDICT FROM (FABRICATE ADD square) FOR 1s").simulator == "planar"
