"""Tests listing, renaming, undoing, forgetting, exporting and importing what was taught."""

import json
from contextlib import suppress
from xml.etree import ElementTree

import pytest
from helpers.pictures import HOUSE, photo, shape
from hypothesis import given, settings
from hypothesis import strategies as st
from support.instance_learner import InstanceLearner
from support.taught_objects import chair, door, placed

from vividnet_ros import VividNetError
from vividnet_ros.learning.answers.teacher import Teacher

HALL = [*door(0), *placed(HOUSE, 120j)]


@pytest.fixture
def learner(learner):
    for parts, text in ((door(0), "door"), (door(1), "the door is opening"), (HOUSE, "house"), (HALL, "hall")):
        learner.tell(parts, text)
    return learner


def test_a_rename_reaches_parents_and_keeps_the_id(learner):
    before = learner.knowledge.symbols()
    learner.knowledge.rename("Door", "Tür")
    learner.knowledge.rename("opening", "offen")
    first, _, hall = learner.knowledge.symbols()
    assert (first.name, first.symbol_id, hall.routes, hall.verbs) == ("tür", 1001, (("house", "tür"),), ("offen",))
    for name, new, cause in (("tür", "hall", "already"), ("tür", "circle", "built-in"), ("tur", "x", "Did you mean")):
        with pytest.raises(VividNetError, match=cause):
            learner.knowledge.rename(name, new)
    learner.knowledge.undo()
    learner.knowledge.undo()
    assert learner.knowledge.symbols() == before


@pytest.mark.parametrize("remove", [lambda editor: editor.forget("house"), lambda editor: editor.undo(3)])
def test_a_parent_outlives_a_part_that_is_forgotten(learner, remove):
    remove(learner.knowledge)
    assert (len(learner.names(HOUSE)), learner.names(placed(HALL, 0, 1))) == (4, ["hall"])


def test_forgetting_an_attribute_and_undoing_that(learner):
    learner.knowledge.forget("door.opening")
    assert ("opening" in learner.read(HALL), len(learner.names(door(1)))) == (False, 3)
    assert [entry.stands for entry in learner.knowledge.history()] == [True, False, True, True, True]
    learner.knowledge.undo()
    assert learner.read(door(1))["opening"] == 1
    for number, cause in ((5, "undone already"), (6, "is an undo"), (99, "does not exist")):
        with pytest.raises(VividNetError, match=cause):
            learner.knowledge.undo(number)


def test_an_export_merges_into_another_robot_once_and_can_be_undone(learner, tmp_path):
    learner.tell(chair(), "secret")
    learner.knowledge.forget("secret")
    other, exported = InstanceLearner(tmp_path / "other"), learner.knowledge.to_json()
    assert "secret" not in exported
    other.tell(chair(), "house")
    before = other.knowledge.symbols()
    assert other.knowledge.add_json(exported) == "Imported 4 of 4 lessons."
    assert (other.names(HALL), other.names(chair()), other.names(HOUSE)) == (["hall"], ["house"], ["house"])
    assert other.read(door(0.5))["opening"] == pytest.approx(0.5, abs=0.03)
    assert (other.knowledge.add_json(exported), learner.knowledge.add_json(exported)) == (
        "That holds nothing new.",
    ) * 2
    other.knowledge.undo()
    assert other.knowledge.symbols() == before


def test_an_import_that_would_recurse_is_refused(learner, tmp_path):
    other = InstanceLearner(tmp_path / "other")
    other.tell(chair(), "hall")
    other.tell([*chair(), shape("circle", 90)], "door")
    with pytest.raises(VividNetError, match="recursive"):
        learner.knowledge.add_json(other.knowledge.to_json())
    assert Teacher(tmp_path / "state").network.knowledge.revision == 4


def paths_in(value, path=()):
    inner = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    return [path, *(place for key, child in inner for place in paths_in(child, (*path, key)))]


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    learner = InstanceLearner(tmp_path_factory.mktemp("state"))
    for parts, text in (
        (door(0), "door"),
        (door(1), "the door is opening"),
        ([*door(0), shape("circle", 0, 60)], "hall"),
    ):
        learner.tell(parts, text)
    return learner.knowledge.to_json()


@settings(max_examples=150)
@given(st.data(), st.sampled_from([None, "x", -1, 0, 1e300, float("nan"), [], {}, 1003, True]))
def test_a_damaged_export_is_refused_or_works(exported, tmp_path_factory, data, junk):
    damaged = holder = json.loads(exported)
    *path, last = data.draw(st.sampled_from(paths_in(damaged)[1:]))
    for key in path:
        holder = holder[key]
    holder[last] = junk
    learner = InstanceLearner(state := tmp_path_factory.mktemp("state"))
    with suppress(VividNetError):
        learner.knowledge.add_json(json.dumps(damaged))
    assert InstanceLearner(state).knowledge.symbols() == learner.knowledge.symbols()


LESSONS = [
    *((door(0), "door"), (door(1), "this door is opening"), (door(0.5), "no, this is a gate"), (HALL, "hall")),
    *((HOUSE, "house"), (HOUSE, "this is a door"), (door(0), "this is not a door"), (HALL, "ignore this")),
]
NAMES = st.sampled_from(["door", "gate", "hall", "house", "opening"])
STEPS = st.one_of(
    *(
        st.sampled_from(some).map(lambda lesson: lambda learner: learner.tell(*lesson))
        for some in (LESSONS[:4], LESSONS[4:])
    ),
    st.tuples(NAMES, NAMES).map(lambda names: lambda learner: learner.knowledge.rename(*names)),
    NAMES.map(lambda name: lambda learner: learner.knowledge.forget(name)),
    st.integers(0, 6).map(lambda number: lambda learner: learner.knowledge.undo(number)),
)


@settings(max_examples=30)
@given(st.lists(STEPS, min_size=6, max_size=14))
def test_after_any_history_the_disk_and_an_export_give_the_same_network(tmp_path_factory, steps):
    learner, copy = (
        InstanceLearner(state := tmp_path_factory.mktemp("state")),
        InstanceLearner(tmp_path_factory.mktemp("copy")),
    )
    for step in steps:
        with suppress(VividNetError):
            step(learner)
    copy.knowledge.add_json(learner.knowledge.to_json())
    assert InstanceLearner(state).knowledge.symbols() == learner.knowledge.symbols()
    assert [copy.names(parts) for parts, _ in LESSONS] == [learner.names(parts) for parts, _ in LESSONS]


def test_the_graph_is_svg_with_names_as_text(learner):
    learner.knowledge.rename("house", "дом")
    svg = ElementTree.fromstring(learner.knowledge.graph())
    assert {"дом", "hall", "door", "opening", "square"} <= set(svg.itertext())
    assert len(svg.findall("{*}polyline")) == 6


def test_stored_frames_stay_readable_after_renaming_and_forgetting(system):
    system.teach(photo(placed(door(0), 320 + 240j)), "door")
    system.watch(photo(placed(door(0), 320 + 240j)), 0)
    system.teach(photo(placed(door(1), 320 + 240j)), "this door is opening")
    system.watch(photo(placed(door(1), 320 + 240j)), 1)

    def read(symbol, attribute):
        return [row["own"] for row in system.query(f"REPLAY {symbol} FROM perceived MAP {attribute} AS own").rows]

    assert read("door", "opening") == [None, 1]
    system.knowledge.rename("door", "gate")
    system.knowledge.rename("opening", "swinging")
    assert read("gate", "swinging") == [None, 1]
    system.knowledge.forget("gate")
    assert read("gate", "swinging") == [None, 1]
    assert system.query("PREDICT FOR 0.1s").observations[-1].objects[0].symbol == "gate"


@pytest.mark.parametrize(
    ("content", "cause"), [("", "not readable"), ("[1]", "not readable"), (json.dumps({"format": 9}), "format 9")]
)
def test_unreadable_knowledge_is_refused_and_left_alone(tmp_path, content, cause):
    (tmp_path / "knowledge.json").write_text(content)
    with pytest.raises(VividNetError, match=cause):
        Teacher(tmp_path)
    assert (tmp_path / "knowledge.json").read_text() == content


def test_forgetting_a_symbol_s_only_example_says_so(tmp_path):
    learner = InstanceLearner(tmp_path / "other")
    learner.tell(door(1), "this door is open")
    assert '"door", so that is gone too' in learner.knowledge.forget("open")
