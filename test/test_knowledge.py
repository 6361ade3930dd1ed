"""Listing, renaming, undoing, forgetting and sharing what was taught."""

import json
from contextlib import suppress
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from props import HOUSE, photo, shape
from pupil import Pupil
from things import chair, door, placed

from vividnet_ros import VividNetError
from vividnet_ros.learning.teacher import Teacher

HALL = [*door(0), *placed(HOUSE, 120j)]


@pytest.fixture
def pupil(pupil):
    for parts, text in ((door(0), "door"), (door(1), "the door is opening"), (HOUSE, "house"), (HALL, "hall")):
        pupil.tell(parts, text)
    return pupil


def test_a_rename_reaches_parents_and_keeps_the_id(pupil):
    before = pupil.knowledge.symbols()
    pupil.knowledge.rename("Door", "Tür")
    pupil.knowledge.rename("opening", "offen")
    first, _, hall = pupil.knowledge.symbols()
    assert (first.name, first.symbol_id, hall.routes, hall.verbs) == ("tür", 1001, (("house", "tür"),), ("offen",))
    for name, new, cause in (("tür", "hall", "already"), ("tür", "circle", "built-in"), ("tur", "x", "Did you mean")):
        with pytest.raises(VividNetError, match=cause):
            pupil.knowledge.rename(name, new)
    pupil.knowledge.undo()
    pupil.knowledge.undo()
    assert pupil.knowledge.symbols() == before


@pytest.mark.parametrize("remove", [lambda shelf: shelf.forget("house"), lambda shelf: shelf.undo(3)])
def test_a_parent_outlives_a_part_that_is_forgotten(pupil, remove):
    remove(pupil.knowledge)
    assert (len(pupil.names(HOUSE)), pupil.names(placed(HALL, 0, 1))) == (4, ["hall"])


def test_forgetting_an_attribute_and_undoing_that(pupil):
    pupil.knowledge.forget("door.opening")
    assert ("opening" in pupil.read(HALL), len(pupil.names(door(1)))) == (False, 3)
    assert [entry.stands for entry in pupil.knowledge.history()] == [True, False, True, True, True]
    pupil.knowledge.undo()
    assert pupil.read(door(1))["opening"] == 1
    for number, cause in ((5, "undone already"), (6, "is an undo"), (99, "does not exist")):
        with pytest.raises(VividNetError, match=cause):
            pupil.knowledge.undo(number)


def test_an_export_merges_into_another_robot_once_and_can_be_undone(pupil, tmp_path):
    pupil.tell(chair(), "secret")
    pupil.knowledge.forget("secret")
    other, exported = Pupil(tmp_path / "other"), pupil.knowledge.to_json()
    assert "secret" not in exported
    other.tell(chair(), "house")
    before = other.knowledge.symbols()
    assert other.knowledge.add_json(exported) == "Imported 4 of 4 lessons."
    assert (other.names(HALL), other.names(chair()), other.names(HOUSE)) == (["hall"], ["house"], ["house"])
    assert other.read(door(0.5))["opening"] == pytest.approx(0.5, abs=0.03)
    assert (other.knowledge.add_json(exported), pupil.knowledge.add_json(exported)) == ("That holds nothing new.",) * 2
    other.knowledge.undo()
    assert other.knowledge.symbols() == before


def test_an_import_that_would_recurse_is_refused(pupil, tmp_path):
    other = Pupil(tmp_path / "other")
    other.tell(chair(), "hall")
    other.tell([*chair(), shape("circle", 90)], "door")
    with pytest.raises(VividNetError, match="recursive"):
        pupil.knowledge.add_json(other.knowledge.to_json())
    assert Teacher(tmp_path / "state").network.knowledge.revision == 4


def places_in(value, path=()):
    inner = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    return [path, *(place for key, own in inner for place in places_in(own, (*path, key)))]


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    pupil = Pupil(tmp_path_factory.mktemp("state"))
    for parts, text in (
        (door(0), "door"),
        (door(1), "the door is opening"),
        ([*door(0), shape("circle", 0, 60)], "hall"),
    ):
        pupil.tell(parts, text)
    return pupil.knowledge.to_json()


@settings(max_examples=70)
@given(st.data(), st.sampled_from([None, "x", -1, 0, 1e300, float("nan"), [], {}, 1003, True]))
def test_a_damaged_export_is_refused_or_works(exported, tmp_path_factory, data, junk):
    damaged = holder = json.loads(exported)
    *path, last = data.draw(st.sampled_from(places_in(damaged)[1:]))
    for key in path:
        holder = holder[key]
    holder[last] = junk
    pupil = Pupil(state := tmp_path_factory.mktemp("state"))
    with suppress(VividNetError):
        pupil.knowledge.add_json(json.dumps(damaged))
    assert Pupil(state).knowledge.symbols() == pupil.knowledge.symbols()


LESSONS = [
    *((door(0), "door"), (door(1), "this door is opening"), (door(0.5), "no, this is a gate"), (HALL, "hall")),
    *((HOUSE, "house"), (HOUSE, "this is a door"), (door(0), "this is not a door"), (HALL, "ignore this")),
]
NAMES = st.sampled_from(["door", "gate", "hall", "house", "opening"])
STEPS = st.one_of(
    *(st.sampled_from(some).map(lambda own: lambda pupil: pupil.tell(*own)) for some in (LESSONS[:4], LESSONS[4:])),
    st.tuples(NAMES, NAMES).map(lambda names: lambda pupil: pupil.knowledge.rename(*names)),
    NAMES.map(lambda name: lambda pupil: pupil.knowledge.forget(name)),
    st.integers(0, 6).map(lambda number: lambda pupil: pupil.knowledge.undo(number)),
)


@settings(max_examples=30)
@given(st.lists(STEPS, min_size=6, max_size=14))
def test_after_any_history_the_disk_and_an_export_give_the_same_network(tmp_path_factory, steps):
    pupil, copy = Pupil(state := tmp_path_factory.mktemp("state")), Pupil(tmp_path_factory.mktemp("copy"))
    for step in steps:
        with suppress(VividNetError):
            step(pupil)
    copy.knowledge.add_json(pupil.knowledge.to_json())
    assert Pupil(state).knowledge.symbols() == pupil.knowledge.symbols()
    assert [copy.names(parts) for parts, _ in LESSONS] == [pupil.names(parts) for parts, _ in LESSONS]


def test_the_graph_is_svg_with_names_as_text(pupil):
    pupil.knowledge.rename("house", "дом")
    svg = ElementTree.fromstring(pupil.knowledge.graph())
    assert {"дом", "hall", "door", "opening", "square"} <= set(svg.itertext())
    assert len(svg.findall("{*}polyline")) == 6


def test_memories_stay_readable(system):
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
    pupil = Pupil(tmp_path / "other")
    pupil.tell(door(1), "this door is open")
    assert '"door", so that is gone too' in pupil.knowledge.forget("open")
