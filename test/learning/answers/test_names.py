"""Tests that names keep what tells them apart, in any script, from the lesson to queries, edits and exports."""

# ruff: noqa: RUF001

import unicodedata
from dataclasses import replace

import pytest
from helpers.pictures import shape
from hypothesis import given, settings
from hypothesis import strategies as st

from vividnet_ros import Add, Observation, Status, VividNet, VividNetError
from vividnet_ros.learning.answers.answer_parser import Answer, parse_answer, symbol_name


def thing(number):
    """Returns a scene of one object, which is unlike that of any other number up to 7."""
    return Observation((shape("square", width=90, height=30, colour=(number % 2, number // 2 % 2, number // 4)),))


def symbols(system, query):
    return [row["symbol"] for row in system.query(query).rows]


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("This is an M3.5 screw.", "m3.5 screw"),
        ("this is a C++!", "c++"),
        ("It\u2019s a C#.", "c#"),
        ("this is a 1/4 inch nut", "1/4 inch nut"),
        ("this is a ¼\u00a0inch nut", "1/4 inch nut"),
        ('this is a 1/4" nut', '1/4" nut'),
        ("call it \u201c1/4\u201d nut\u201d", '1/4" nut'),
        ('call it "size 5"', "size 5"),
        ("3d printer", "3d printer"),
        ("no,1,5 mm drill", "1,5 mm drill"),
        ("this is a \u22125V rail", "-5v rail"),
        ("this is an A- cell", "a- cell"),
        ("this is a 1:10 model", "1:10 model"),
        ("this is a 90° bend", "90° bend"),
        ("big nuts & bolts box", "big nuts & bolts box"),
        ("this is a t\u2011shirt", "t-shirt"),
        ("this is a space\u00adship", "spaceship"),
        ("this is a \u200fסירה\u200e", "סירה"),
        ("this is a کتاب\u200cخانه", "کتاب\u200cخانه"),
        ("this is a नाव।", "नाव"),
        ("this is a 船。", "船"),
        ("this is a 👩\u200d🚀!", "👩\u200d🚀"),
        ("call this 🚀", "🚀"),
        ("this is a \u201crocket 🚀\u201d", "rocket 🚀"),
        *((f"this is a {ship}", "ship") for ship in ("ship?!", "ship...", "*ship*", "(ship)", "ship :-)", "ship 👍")),
        ("No.This is a stool", "stool"),
        ("not a ship.It's a mug.", "mug"),
    ],
)
def test_a_name_keeps_its_punctuation_and_loses_the_sentences(text, name):
    assert parse_answer(Answer(text)).name == name


def test_a_thumb_is_no_name():
    assert parse_answer(Answer("yes 👍")).agrees
    with pytest.raises(VividNetError, match="names nothing"):
        parse_answer(Answer("👍"))


PIECES = [*"aİ5.,:*-_/'\"+#! \u200d\u0301\ufe0f\u00ad\u2019\u00b7🚀", "no", "this"]


@settings(max_examples=200)
@given(st.lists(st.sampled_from(PIECES), max_size=9).map("".join))
def test_a_name_is_stable_so_that_its_export_can_be_imported(text):
    try:
        name = symbol_name(text)
    except VividNetError:
        return
    assert symbol_name(name) == name


@pytest.mark.parametrize(
    "names", [("M3.5 screw", "M3 5 screw", "M35 screw"), ("C++", "C", "C#"), ("Maße", "Masse"), ("kır", "kir")]
)  # fmt: skip
def test_names_that_differ_little_are_different_symbols(system, names):
    for number, name in enumerate(names):
        system.teach_scene(thing(number), f"this is a {name}")
    system.fabricate(*(Add(name, {"x": 200 * number}) for number, name in enumerate(names)))
    for name in names:
        assert symbols(system, f'REPLAY "{name}" FROM all') == [name.lower()]
        assert symbols(system, f"REPLAY * FROM all WHERE symbol = '{name}'") == [name.lower()]


@pytest.mark.parametrize(
    ("taught", "typed"),
    [
        *((name, name) for name in ("नाव", "เรือ", "船", "סִירָה", "🚀", "👩\u200d🚀", "क्\u200dष")),
        ("café", unicodedata.normalize("NFD", "CAFÉ")),
        ("کتاب\u200cخانه", "کتابخانه"),
        ("Straße", "STRASSE"),
        ("İğne", "iğne"),
        ("ışık", "IŞIK"),
        ("❤\ufe0f", "❤"),
    ],
)
def test_a_name_in_any_script_works_everywhere_without_quotes(system, tmp_path, taught, typed):
    name = system.teach_scene(thing(1), f"this is a {taught}").symbol
    assert name == taught.lower()
    assert system.teach_scene(thing(2), f"this is a {typed}").symbol == name
    system.query(f"FABRICATE ADD {typed}(x=7), SET {typed}.y = {typed}.x")
    assert symbols(system, f"REPLAY {typed} FROM all WHERE {typed}.y = 7 AND symbol = '{typed}'") == [name]
    system.set_physics(typed, {"mass": 2})
    with VividNet(tmp_path / "other") as other:
        other.knowledge.add_json(system.knowledge.to_json())
        assert other.knowledge.rename(typed, "boat") == f'Renamed "{name}" to "boat".'
        assert other.knowledge.rename("boat", taught) == f'Renamed "boat" to "{name}".'


@pytest.mark.parametrize("name", ["Dr. Pepper can", "nut (M3)", "rocket 🚀", "🚀 rocket", "Bob’s mug"])
def test_a_name_is_found_in_quotes_as_it_was_taught(system, name):
    symbol = system.teach_scene(thing(1), f"this is a {name}").symbol
    assert symbols(system, f'REPLAY "{name}" FROM (FABRICATE ADD "{name}")') == [symbol]


def test_a_dot_in_a_name_is_not_the_dot_before_an_attribute(system):
    system.teach_scene(thing(1), "this is an M3.5 screw")
    system.teach_scene(
        Observation((shape("square", width=150, height=30, colour=(1, 0, 0)),)), "this M3.5 screw is long"
    )
    assert system.knowledge.forget("M3.5 screw.long") == 'Forgot "long" of "m3.5 screw".'
    assert system.knowledge.rename("M3.5 screw", '1/4" nut') == 'Renamed "m3.5 screw" to "1/4" nut".'
    system.fabricate(Add('1/4" nut'))
    assert symbols(system, 'REPLAY "1/4"" nut" FROM all') == ['1/4" nut']


def test_a_name_is_found_without_its_punctuation_unless_it_fits_several(system):
    for number, name in enumerate(("M3.5 screw", "C++", "C#")):
        system.teach_scene(thing(number), f"this is a {name}")
    system.query('FABRICATE ADD "m3 5 screw"(vx=5), ADD circle AS c')
    assert symbols(system, "REPLAY \"m3 5 screw\" FROM all WHERE symbol = 'm3 5 screw' AND c.x = 0") == ["m3.5 screw"]
    steps = system.query('PREDICT FROM all FOR 1s FORCE (0, 0) ON "m3 5 screw" UNTIL "m3 5 screw".x > -99').observations
    assert len(steps) == 1
    with pytest.raises(VividNetError, match=r"'c' could be 'c#' or 'c\+\+'") as refusal:
        system.query("REPLAY c FROM all")
    assert refusal.value.status is Status.AMBIGUOUS


def test_forgetting_a_name_twice_spares_one_like_it(system):
    system.teach_scene(thing(1), "this is a C")
    system.teach_scene(thing(2), "this is a C++")
    system.knowledge.forget("c")
    with pytest.raises(VividNetError, match="unknown name"):
        system.knowledge.forget("c")
    assert [symbol.name for symbol in system.knowledge.symbols()] == ["c++"]


@pytest.mark.parametrize(
    ("decorated", "plain"),
    [
        ("yes✓", "yes"),
        ("✅ yes", "yes"),
        ("❌no", "no"),
        ("👍 this is a ship", "this is a ship"),
        ("a ship👍!", "a ship"),
    ],
)
def test_emoji_around_an_answer_change_nothing(decorated, plain):
    assert replace(parse_answer(Answer(decorated)), typed="") == replace(parse_answer(Answer(plain)), typed="")
