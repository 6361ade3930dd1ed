"""Tests the names that the first release stored without their punctuation."""

import json

import pytest
from helpers.pictures import BLUE, GREEN, RED, shape

from vividnet_ros import Observation, VividNet

SCREW, OTHER, THIRD = (Observation((shape("square", width=90, height=30, colour=c),)) for c in (RED, GREEN, BLUE))


def in_format_1(state, name, text, renamed_to=""):
    """Writes knowledge as the first release did, with one lesson that has this name and was given in these words."""
    with VividNet(state) as system:
        system.teach_scene(SCREW, f"this is a {name}")
        if renamed_to:
            system.knowledge.rename(name, renamed_to)
    entries = json.loads((path := state / "knowledge.json").read_text())["entries"]
    entries = [{key: entry[key] for key in entry.keys() - {"views", "unpunctuated"}} for entry in entries]
    entries[0]["text"] = text
    path.write_text(json.dumps({"format": 1, "entries": entries}))
    return VividNet(state)


def names(system):
    return [symbol.name for symbol in system.knowledge.symbols()]


@pytest.mark.parametrize(
    "stored",
    [("m3 5 screw", "This is an M3.5 screw."), ("m3 5 screw", "m3 5 screw"), ("bolt", "this is a bolt", "m3 5 screw")],
    ids=["sentence", "typed fields", "rename"],
)
def test_both_spellings_mean_the_stored_symbol(tmp_path, stored):
    with in_format_1(tmp_path, *stored) as system:
        assert system.teach_scene(SCREW, "this is an M3.5 screw").lesson == 0
        assert system.teach_scene(OTHER, "this is an M3.5 screw").symbol == "m3 5 screw"
    with VividNet(tmp_path) as system:
        system.query('FABRICATE ADD "M3.5 screw"')
        for name in ("m3 5 screw", "M3.5 screw"):
            assert [row["symbol"] for row in system.replay(name, origin="all").rows] == ["m3 5 screw"]
        system.knowledge.rename("m3 5 screw", "M3.5 screw")
        for name in ("m3 5 screw", "M3.5 screw"):
            assert [row["symbol"] for row in system.replay(name, origin="all").rows] == ["m3.5 screw"]


@pytest.mark.parametrize(("said", "expected"), [("C++", ["c", "c#"]), ("C", ["c", "c++", "c#"])])
def test_the_lessons_own_words_say_which_name_was_meant(tmp_path, said, expected):
    with in_format_1(tmp_path, "c", f"this is a {said}") as system:
        system.teach_scene(OTHER, "this is a C++")
        system.teach_scene(THIRD, "this is a C#")
        assert names(system) == expected


@pytest.mark.parametrize(("into_old", "name"), [(True, "m3 5 screw"), (False, "m3.5 screw")])
def test_an_import_merges_the_two_spellings(tmp_path, into_old, name):
    with in_format_1(tmp_path / "old", "m3 5 screw", "an M3.5 screw") as old, VividNet(tmp_path / "new") as new:
        new.teach_scene(OTHER, "this is an M3.5 screw")
        source, target = (new, old) if into_old else (old, new)
        target.knowledge.add_json(source.knowledge.to_json())
        assert [(symbol.name, len(symbol.routes)) for symbol in target.knowledge.symbols()] == [(name, 2)]
