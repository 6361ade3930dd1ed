"""Tests which remedy an answer leads to, given what has been taught already."""

from dataclasses import replace

import pytest
from helpers.pictures import BLUE, GREEN, HOUSE, shape
from support.taught_objects import chair, door, placed

from vividnet_ros import Status, VividNetError
from vividnet_ros.capsules.knowledge.lessons import Remedy

STOOL = [*chair()[::2], chair()[3]]


@pytest.fixture
def learner(learner):
    learner.tell(chair(), "this is a chair")
    return learner


@pytest.mark.parametrize(
    ("parts", "text", "learnt"),
    [
        (chair(1), "yes, this is a chair", ("new_route", "chair", "")),
        (chair(1), "Yes", ("new_route", "chair", "")),
        (chair(1), "no, this is a stool", ("new_capsule", "stool", "")),
        (chair(1), "This is a modern chair.", ("new_attribute", "chair", "modern")),
        (chair(1), "красный chair", ("new_attribute", "chair", "красный")),
        (chair(1), "it's growing", ("new_attribute", "chair", "growing")),
        (chair(1), "this is a red chair", ("new_route", "chair", "")),
        (chair(1), "call it a high chair", ("new_capsule", "high chair", "")),
        (chair(1), "this is a bar stool", ("new_capsule", "bar stool", "")),
        (HOUSE, "no, this is a wheel chair", ("new_capsule", "wheel chair", "")),
        (chair(1), "no", ("counter_example", "", "")),
        (placed(chair(), 9, 1, 2), "chair", ("none", "chair", "")),
        ([*chair(), shape("circle", 70, 0, 30)], "chair", ("new_route", "chair", "")),
    ],
)
def test_the_remedy_follows_from_the_sentence_and_the_parts(learner, parts, text, learnt):
    done = learner.tell(parts, text)
    assert (done.remedy.value, done.symbol, done.attribute) == learnt
    assert learner.names(parts) == [done.symbol] or not done.symbol
    assert learner.names(chair()) == ["chair"]


@pytest.mark.parametrize(
    ("parts", "text"),
    [
        (HOUSE, "this is a wheel chair"),
        (chair(1), "no, this is a high chair"),
        (chair(1), "this is an old wooden chair"),
        (chair(1), "it is modern"),
        ([shape("circle", x) for x in (0, 50)], "these are pucks"),
    ],
)
def test_an_ambiguous_answer_is_refused_and_each_offered_sentence_works(learner, parts, text):
    with pytest.raises(VividNetError, match="two things") as refusal:
        learner.tell(parts, text)
    assert (refusal.value.status, learner.teacher.network.knowledge.revision) == (Status.AMBIGUOUS, 1)
    for offer in str(refusal.value).split('"')[1::2]:
        assert learner.tell(parts, offer).lesson
        learner.knowledge.undo()


def test_an_enlarged_part_is_not_taken_to_occlude_the_expected_part(learner):
    learner.tell(HOUSE, "house")
    grown = [*HOUSE[:2], HOUSE[2].moved(HOUSE[2].centre + 15, 0, 2), HOUSE[3]]
    assert learner.names(grown) == ["circle", "house"]
    learner.tell(learner.teacher.network.parse(grown), "this is a leafy house")
    assert (learner.read(grown)["leafy"], len(learner.knowledge.symbols()[1].routes)) == (1, 1)


def test_a_form_with_fewer_parts_is_no_mere_pose_of_another(learner):
    learner.tell(chair(1), "a tall chair")
    learner.tell(chair()[:3], "chair")
    assert learner.names(chair()[:3]) == ["chair"]


def test_structured_fields_teach_as_a_sentence_does(learner):
    assert learner.tell(chair(0.5), symbol="Chair", attribute="Tall", remedy=Remedy.NEW_ATTRIBUTE).attribute == "tall"
    assert learner.tell(chair(1), attribute="tall", degree=0.8, remedy=Remedy.MORE_DATA).symbol == "chair"
    assert learner.read(chair(1))["tall"] == pytest.approx(0.8, abs=0.03)
    assert learner.tell(STOOL, "low chair", remedy=Remedy.NEW_CAPSULE).symbol == "low chair"
    assert "verb" in learner.tell(chair(seat=GREEN), symbol="chair", attribute="lit", verb=True).message
    for typed, cause in (
        ({"symbol": "sofa", "remedy": Remedy.NEW_ROUTE}, "must be new_capsule"),
        ({"symbol": "chair", "remedy": Remedy.NEW_CAPSULE}, "must be new_route"),
        ({"symbol": "chair", "attribute": "old", "remedy": Remedy.MORE_DATA}, "must be new_attribute"),
        ({"symbol": "chair", "attribute": "mass"}, "built-in"),
        ({"symbol": "chair", "attribute": "old", "degree": float("nan")}, "between 0 and 1"),
        ({"attribute": "old"}, "Give its symbol"),
    ):
        with pytest.raises(VividNetError, match=cause):
            learner.tell(HOUSE, **typed)


def test_forms_of_one_verb_are_one_attribute_and_a_repeat_changes_nothing(learner):
    learner.tell(door(0), "door")
    learner.tell(door(0.6), "this door is opening")
    assert learner.tell(placed(door(0.6), 50, 2.0), "this door is opening").remedy is Remedy.NONE
    assert learner.tell(door(0), "this door is not open").remedy is Remedy.NONE
    assert (learner.tell(door(1), "open").attribute, learner.tell(door(0.3), "it is half opened").attribute) == (
        "opening",
    ) * 2
    with pytest.raises(VividNetError, match="contradicts lesson 3"):
        learner.tell(door(0.6), "this door is not open")


def test_a_counter_example_excludes_only_what_looks_like_it(learner):
    other = chair(seat=BLUE)
    assert learner.names(other) == ["chair"]
    assert learner.tell(other, "this is not a chair").remedy is Remedy.COUNTER_EXAMPLE
    assert learner.tell(other, "this is not a chair").remedy is Remedy.NONE
    assert (learner.names(placed(other, 7, 2, 0.8)), learner.names(placed(chair(), 7, 2, 0.8))) == (
        ["square"] * 4,
        ["chair"],
    )
    learner.tell(other, "this is a chair")
    assert learner.names(other) == ["chair"]
    with pytest.raises(VividNetError, match="Did you mean 'chair'"):
        learner.tell(other, "this is not a chiar")


def test_a_second_name_becomes_a_parent_and_a_correction_replaces_the_first(learner):
    assert 'still "chair"' in learner.tell(chair(), "this is a seat").message
    assert [item.symbol for item in learner.teacher.network.parse(chair())[0].walk()][:2] == ["seat", "chair"]
    learner.knowledge.undo()
    assert "symbol is gone" in learner.tell(chair(), "no, this is a throne").message
    assert [symbol.name for symbol in learner.knowledge.symbols()] == ["throne"]


def test_a_lookalike_with_another_name_keeps_both_apart(learner):
    puck, coin = [shape("circle", width=40)], [shape("circle", width=57)]
    learner.tell(puck, "puck")
    assert 'not "puck"' in learner.tell(coin, "coin").message
    assert (learner.names(puck), learner.names(coin)) == (["puck"], ["coin"])


def test_a_recursive_definition_is_refused(learner):
    pair = [*placed(chair(), -70), *placed(chair(), 70)]
    with pytest.raises(VividNetError, match="recursive"):
        learner.tell(pair, "this is a chair")
    learner.tell(pair, "this is a bench")
    for parts in (pair, [*pair, shape("circle", 0, 90)]):
        with pytest.raises(VividNetError, match=r"through 'bench'.*recursive"):
            learner.tell(parts, "this is a chair")
    assert learner.teacher.network.knowledge.revision == 2


def test_too_many_parts_are_refused(learner):
    with pytest.raises(VividNetError, match="limit of 24"):
        learner.tell([replace(shape("circle"), x=50.0 * n) for n in range(25)], "chain")
