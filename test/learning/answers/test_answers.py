"""Tests the parsing of the operator's typed answers."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from vividnet_ros import VividNetError
from vividnet_ros.learning.answers.answer_parser import Answer, parse_answer, symbol_name


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("this is a ship", "ship"),
        ("  This is a SHIP!\r\n", "ship"),
        ("\ufeffship", "ship"),
        ("It\u2019s an apple.", "apple"),
        ("no, that's a space  ship", "space ship"),
        ("No. This is a stool.", "stool"),
        ('call it "T-block"', "t-block"),
        ("this is called a ship", "ship"),
        ("this thing is a ship", "ship"),
        ("this chair is a stool", "stool"),
        ("this is a корабль", "корабль"),
        ("this is a जहाज़", "जहाज़"),
        ("船", "船"),
        ("anchor", "anchor"),
        ("well plate", "well plate"),
        ("Yes it's definitely a ship, thanks!", "ship"),
        ("yes a ship", "ship"),
        ("here's a stop sign", "stop sign"),
        ("this is a q", "q"),
        ("this is a bit", "bit"),
        ("this is a bit holder", "bit holder"),
        ("cake form", "cake form"),
        ("note", "note"),
    ],
)
def test_names_as_people_type_them(text, name):
    parsed = parse_answer(Answer(text))
    assert (parsed.name, parsed.quality, parsed.denied) == (name, "", "")


@pytest.mark.parametrize(
    ("text", "fields"),
    [
        *((text, {"ignore": True}) for text in ("no, ignore it please", "Ignore this.", "it's nothing")),
        *((text, {"agrees": True, "name": ""}) for text in ("yes", "Yes!", "y", "yes, it is", "yep, that's right")),
        *((text, {"agrees": False, "name": "", "denied": ""}) for text in ("no", "N", "no it isn't", "it is not")),
        *(
            (text, {"denied": "ship", "name": ""})
            for text in ("this is not a ship", "No, it isn't a ship", "not a ship")
        ),
        *(
            (text, {"denied": "ship", "name": "boat"})
            for text in ("this isn't a ship, it's a boat", "a boat, not a ship", "not a ship but a boat")
        ),
        ("That's not a ship. It's a boat.", {"denied": "ship", "name": "boat"}),
        ("this door is opening", {"name": "door", "quality": "opening", "degree": None}),
        ("Yes, the barn door is half-open.", {"name": "barn door", "quality": "open", "degree": 0.5}),
        ("this door isn't open", {"name": "door", "quality": "open", "degree": 0}),
        ("this chair is a bit tall", {"name": "chair", "quality": "tall"}),
    ],
)
def test_agreements_denials_and_attributes_are_parsed(text, fields):
    parsed = parse_answer(Answer(text))
    assert parsed == replace(parsed, **fields)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        *((text, "names nothing") for text in ("", "???", "this is a", "42", "what is this?", "I don't know")),
        *((text, "names nothing") for text in ("quit", "ok", "never mind", "no ship", "ignore the ship", "ship, boat")),
        *((text, "names nothing") for text in ("is this a ship?", "not sure", "a ship or a boat", "this is not")),
        ("these are circles", "built-in"),
        ("this is a circle", "built-in"),
        ("this door is old and grey", "one at a time"),
        ("one two three four five", "limit"),
        ("ship" * 100, "limit"),
    ],
)
def test_nonsense_is_refused_with_its_cause(text, cause):
    with pytest.raises(VividNetError, match=cause):
        parse_answer(Answer(text))


WORDS = st.sampled_from("this it is not a the ship , no yes but half open call called".split())  # noqa: SIM905


@given(st.text() | st.lists(WORDS, max_size=8).map(" ".join))
def test_any_text_gives_stable_names_or_a_refusal(text):
    try:
        parsed = parse_answer(Answer(text))
    except VividNetError:
        return
    assert all(symbol_name(name) == name for name in (parsed.name, parsed.denied) if name)
    assert parsed.name or parsed.denied or parsed.ignore or parsed.agrees is not None
