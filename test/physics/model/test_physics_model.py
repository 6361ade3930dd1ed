"""Tests the physics model in a state folder: stating, listing, storing and using its properties."""

import json
import shutil

import numpy as np
import pytest
from click.testing import CliRunner
from helpers.learnt_models import episodes, record_episodes
from helpers.pictures import GREEN, HOUSE, photo, placed, shape
from support.worlds import WORLDS, Camera, played

from vividnet_ros import Status, VividNet, VividNetError
from vividnet_ros.capsules.semantic.network import CapsuleNetwork
from vividnet_ros.cli.main import main
from vividnet_ros.memory.clips import clips
from vividnet_ros.physics.identification.learning_schedule import LearningSchedule
from vividnet_ros.physics.model.model_store import ModelStore
from vividnet_ros.scene.model import Sighting
from vividnet_ros.sim.tabletop import FPS
from vividnet_ros.system.state import claim


def listed(system, words):
    return {entry.name: entry for entry in system.physics() if words in entry.description}


def end(system, changes, seconds=1):
    return system.query(f"PREDICT FROM (FABRICATE {changes}) FOR {seconds}s STEP {seconds}s").observations[-1].objects


@pytest.fixture(scope="module")
def filmed(tmp_path_factory):
    """A state that has learnt from pictures of pucks."""
    state, rng = tmp_path_factory.mktemp("filmed"), np.random.default_rng(0)
    camera = Camera(rng)
    with VividNet(state) as system:
        for _ in range(8):
            for frame, truth in enumerate(played(*WORLDS["pucks"](rng), 40)):
                system.watch(camera(truth), frame / FPS)
        assert system.learn_physics().adopted
    return state


@pytest.fixture
def restarted(filmed, tmp_path):
    with VividNet(shutil.copytree(filmed, tmp_path / "copy")) as system:
        yield system


@pytest.mark.parametrize("named", [False, True])
def test_what_pictures_taught_survives_a_restart_and_a_naming(restarted, named):
    rng = np.random.default_rng(5)
    camera, truths = Camera(rng), played(*WORLDS["pucks"](rng), 40)
    if named:
        restarted.teach(camera(truths[0][:4]), "this is a rink")
    for frame, truth in enumerate(truths[:10]):
        seen = restarted.watch(camera(truth), frame / FPS)
    assert any(item.symbol == "rink" for item in seen.objects) == named
    result = restarted.query("PREDICT FOR 1s")
    for real in truths[-1]:
        assert min(abs(leaf.centre - real.centre) for leaf in result.observations[-1].leaves()) < 5
    assert bool(listed(restarted, "in rink")) == named


def test_a_stated_mass_sets_the_scale_and_a_statement_can_be_taken_back(restarted):
    red, blue = (listed(restarted, words)["mass"] for words in ("red circle", "blue circle"))
    restarted.set_physics(red.subject, {"mass": 0.17, "table_friction": 0})
    assert listed(restarted, "blue circle")["mass"].value == pytest.approx(0.17 * blue.value / red.value)
    stated = listed(restarted, "red circle")["table_friction"]
    assert (stated.value, stated.basis, stated.evidence[:13]) == (0, "stated", "watching gave")
    puck = "ADD circle(x=0, width=50, red=0.85, green=0.2, blue=0.15, vx=100)"
    assert end(restarted, puck)[0].x == pytest.approx(100)
    restarted.set_physics(red.subject, {"table_friction": None})
    assert end(restarted, puck)[0].x == pytest.approx(100 - 55 / 2, abs=1.5)


def test_a_primitive_s_stated_mass_sets_the_scale_where_it_is_absent(restarted):
    before = listed(restarted, "square")["mass"].value
    restarted.set_physics("circle", {"mass": 1000})
    assert listed(restarted, "square")["mass"].value > 10 * before


def test_a_change_of_unit_drops_a_stated_joint_to_a_kind(restarted, tmp_path):
    restarted.set_physics("circle", {"pinned": 1, "holder": 1, "drag": 2})
    assert [statement.values for statement in ModelStore(tmp_path / "copy").model.in_unit("m").statements] == [
        {"drag": 2}
    ]


def test_what_was_stated_of_a_forgotten_symbol_can_be_taken_back(system):
    system.teach(photo(placed(HOUSE, 320, 240)), "house")
    system.set_physics("house", {"mass": 500})
    system.knowledge.forget("house")
    assert listed(system, "forgotten house")["mass"].value == 500
    system.set_physics("forgotten house", {"mass": None})
    assert not listed(system, "house")


def test_a_learnt_wall_can_be_set_free(restarted):
    wall = listed(restarted, "brown square")["static"]
    push = "PREDICT FROM (FABRICATE FROM latest) FOR 0.2s FORCE (0, -9000) ON #{}"
    top = min((item for item in restarted.query("REPLAY").observations[0].objects), key=lambda item: item.y)

    def moved():
        after = restarted.query(push.format(top.track)).observations[-1].objects
        return next(top.y - item.y for item in after if item.track == top.track)

    assert moved() < 0.2
    restarted.set_physics(wall.subject, {"static": 0})
    assert moved() > 2


def test_a_symbols_stated_mass_and_the_worlds_gravity_are_used(system):
    system.teach(photo(placed(HOUSE, 320, 240)), "house")
    system.set_physics("House", {"mass": 4})
    system.set_physics("world", {"gravity_x": 10})
    (house,) = (
        system.query("PREDICT FROM (FABRICATE ADD house()) FOR 1s FORCE (0, 80) ON house").observations[-1].objects
    )
    assert house.velocity == pytest.approx(10 + 20j)


@pytest.mark.parametrize(
    ("subject", "values", "cause"),
    [
        ("wrld", {"drag": 1}, "world"),
        ("7", {"drag": 1}, "no kind 7"),
        ("world", {"static": 1}, "static"),
        ("circle", {"gravity_y": 1}, "gravity_y"),
        ("circle", {"mas": 1}, "mass"),
        ("circle", {"mass": float("nan")}, "mass"),
        ("circle", {"mass": 0}, "mass"),
        ("circle", {"holder": 3}, "no kind 3"),
        ("circle", {}, "no property"),
    ],
)
def test_a_bad_statement_is_refused_and_changes_nothing(system, tmp_path, subject, values, cause):
    with pytest.raises(VividNetError, match=cause):
        system.set_physics(subject, values)
    assert not (tmp_path / "state" / "physics.json").exists()


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        ({"format": 3}, "physics.json has format 3"),
        ({"numbers": [1]}, "numbers"),
        ({"kinds": None}, "not a readable"),
        ({"unit": "furlong"}, "unit"),
        ({"slope": {"low": [1]}}, "slope"),
        ({"statements": [{"values": {"mass": -1}, "example": None}]}, "mass"),
    ],
)
def test_a_damaged_model_is_refused_and_left_alone(filmed, tmp_path, damage, cause):
    text = json.dumps(json.loads((filmed / "physics.json").read_text()) | damage)
    (tmp_path / "physics.json").write_text(text)
    with VividNet(tmp_path) as system:
        for attempt in (system.physics, system.learn_physics, lambda: system.set_physics("world", {"drag": 1})):
            with pytest.raises(VividNetError, match=cause):
                attempt()
    assert (tmp_path / "physics.json").read_text() == text


def test_the_commands_learn_list_and_state(tmp_path):
    def run(*arguments, status=0):
        result = CliRunner().invoke(main, ["--state", str(tmp_path), *arguments], catch_exceptions=False)
        assert result.exit_code == status, result.output
        return [json.loads(line) for line in result.stdout.splitlines()] if "--json" in arguments else result.output

    assert "too little motion" in run("learn-physics")
    record_episodes(tmp_path, episodes(WORLDS["tilted"], 3)).close()
    (study,) = run("learn-physics", "--json")
    assert (study["adopted"], study["frames"], study["elapsed_ms"] > 0) == (True, 180, True)
    assert all(words in run("physics") for words in ("green circle", "stayed put", "gravity_x"))
    stated = {entry["name"]: entry for entry in run("set-physics", "world", "Drag=0.5", "solid = no", "--json")}
    assert [(stated[name]["value"], stated[name]["basis"]) for name in ("drag", "solid")] == [
        (0.5, "stated"),
        (0, "stated"),
    ]
    assert "needs --live" in run("set-physics", "world", "drag=1", "--namespace", "/other", status=2)
    assert run("set-physics", "circle", "mass=", "--json") == []
    assert "not a number" in run("set-physics", "world", "drag=much", status=2)
    assert "NAME=VALUE" in run("set-physics", "world", "drag", status=2)


def test_only_stretches_of_motion_become_clips(tmp_path):
    def still(rng):
        things, laws = WORLDS["pucks"](rng)
        return things[:4], laws

    store = record_episodes(tmp_path, [*episodes(WORLDS["tilted"], 1, 200), *episodes(still, 1)])
    found = clips(store)
    assert [(clip.scene.sequence, len(clip.times)) for clip in found] == [(0, 90), (90, 90), (180, 20)]
    assert [clip.scene.sequence for clip in clips(store, after_id=100)] == [90, 180]


def test_a_running_system_learns_when_enough_is_new_and_keeps_what_was_stated(tmp_path):
    watched, model_store = episodes(WORLDS["tilted"], 7, 90), ModelStore(tmp_path)
    store = record_episodes(tmp_path, watched[:3])
    schedule = LearningSchedule(model_store, lambda after: clips(store, after))
    assert schedule.study_if_due() is None
    record_episodes(tmp_path, watched[3:])
    model_store.restate("world", {"friction": 0}, CapsuleNetwork())
    study = schedule.study_if_due()
    assert (study.adopted, study.frames, study.revision) == (True, 630, 2)
    assert schedule.study_if_due() is None
    assert ModelStore(tmp_path).model.statements[0].values == {"friction": 0}


def test_a_hidden_thing_is_tracked_by_the_laws(system):
    system.set_physics("world", {"gravity_x": 700})
    system.set_physics("square", {"static": 1, "solid": 0})
    places, cover = [60 + 350 * (i / FPS) ** 2 for i in range(36)], shape("square", 300, 240, 260, 160, colour=GREEN)
    seen = [system.watch(photo([shape("circle", x, 240), cover], seed=i), i / FPS) for i, x in enumerate(places)]
    discs = [next(item for item in scene.objects if item.symbol == "circle") for scene in seen]
    assert len({disc.track for disc in discs}) == 1
    assert sum(disc.sighting is Sighting.COASTED for disc in discs) > 8
    # Going straight on, it would end 90 px behind.
    assert [disc.x for disc in discs] == pytest.approx(places, abs=6)


def test_a_second_learner_on_one_state_is_refused(tmp_path):
    with claim(tmp_path, "physics"), VividNet(tmp_path) as system, pytest.raises(VividNetError) as refusal:
        system.learn_physics()
    assert refusal.value.status is Status.BUSY
