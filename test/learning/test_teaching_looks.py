"""Teaches objects by made-up looks: an everyday object is a capsule like any other."""

import json
from dataclasses import replace

import pytest
from helpers.looks import look, thing
from support.instance_learner import InstanceLearner

from vividnet_ros import Observation, VividNet, VividNetError
from vividnet_ros.capsules.appearance.look import key_of
from vividnet_ros.capsules.knowledge import knowledge_codec
from vividnet_ros.capsules.knowledge.lessons import MAX_LOOKS
from vividnet_ros.learning.answers.answer_parser import Answer
from vividnet_ros.perception.tracking.symbol_persistence import SymbolPersistence
from vividnet_ros.scene.model import NEAR_ARM, frame_view

MUG, PLATE, FORK = 1, 2, 3


def photographed(learner, *items):
    """Gives the teacher a crop of each look, as perception would."""
    for item in items:
        learner.teacher.crops.add(key_of(item.look), f"photo {key_of(item.look)}".encode())
    return list(items)


def views(learner):
    return [len(lesson.views) for lesson in learner.teacher.network.knowledge.lessons]


@pytest.fixture
def taught(learner):
    learner.tell(photographed(learner, thing(MUG)), "this is a mug")
    return learner


def test_a_near_view_is_named_and_an_unknown_thing_does_not_take_the_nearest_name(taught):
    assert taught.names([thing(MUG, 0.45)]) == ["mug"]
    # It has the same outline and colour, which would do for a flat shape.
    assert taught.names([thing(MUG, 0.6), thing(PLATE)]) == ["blob", "blob"]


def test_why_gives_the_lesson_the_runner_up_and_the_crop_of_the_view_that_matched(taught):
    taught.tell(photographed(taught, thing(MUG, 0.9)), "this is a mug")
    taught.tell([thing(MUG, 1.6)], "this is a cup")
    (mug,) = taught.teacher.network.parse([thing(MUG, 1.0)])
    assert (mug.route, mug.runner_up) == (2, "cup")
    assert 0 < mug.runner_up_p < 0.7 < mug.p
    assert taught.knowledge.matched_crop(mug) == f"photo {key_of(look(MUG, 0.9))}".encode()
    assert taught.knowledge.matched_crop(mug.parts[0]) is None


def test_a_correction_tells_two_look_alikes_apart_until_it_is_undone(taught):
    assert 'not "mug"' in taught.tell([thing(MUG, 0.3)], "no, this is a cup").message
    assert [taught.names([thing(MUG, turn)]) for turn in (-0.2, 0.1, 0.2, 0.5)] == [["mug"], ["mug"], ["cup"], ["cup"]]
    taught.knowledge.undo()
    assert taught.names([thing(MUG, 0.3)]) == ["mug"]


def test_a_denial_alone_leaves_the_look_alike_unknown(taught):
    taught.tell([thing(MUG, 0.3)], "this is not a mug")
    assert taught.names([thing(MUG, 0.1), thing(MUG, 0.25)]) == ["blob", "mug"]


def test_a_view_that_is_only_just_known_is_learnt_and_a_sure_one_is_not(taught):
    assert taught.tell([thing(MUG, 0.1)], "this is a mug").lesson == 0
    assert taught.tell([thing(MUG, 0.48)], "this is a mug").lesson == 2
    assert taught.names([thing(MUG, 0.9)]) == ["mug"]


def test_it_is_renamed_exported_with_its_crop_and_forgotten(taught, tmp_path):
    taught.knowledge.rename("mug", "beaker")
    other = InstanceLearner(tmp_path / "other")
    other.knowledge.add_json(exported := taught.knowledge.to_json())
    assert other.knowledge.add_json(exported) == "That holds nothing new."
    assert other.knowledge.matched_crop(other.teacher.network.parse([thing(MUG)])[0]).startswith(b"photo")
    assert [(symbol.name, symbol.routes) for symbol in other.knowledge.symbols()] == [("beaker", (("blob",),))]
    assert "beaker" in other.knowledge.graph()
    other.knowledge.forget("beaker")
    assert other.names([thing(MUG)]) == ["blob"]


def test_it_is_a_part_of_a_whole_however_it_is_turned(taught):
    taught.tell([thing(PLATE)], "this is a plate")
    taught.tell([thing(MUG, x=200), thing(PLATE, x=300, track=2)], "this is a setting")
    mug, plate = thing(MUG, 0.3, 400, 100), thing(PLATE, 0.2, 400, 200, track=2)
    assert taught.names([mug.moved(mug.centre, 2.0), plate]) == ["setting"]
    assert taught.names([mug, thing(PLATE, x=400, y=400, track=2)]) == ["mug", "plate"]
    assert taught.names([mug, thing(FORK, x=400, y=200, track=2)]) == ["blob", "mug"]


def test_an_adjective_is_refused_with_advice(taught):
    with pytest.raises(VividNetError, match=r'known by their looks cannot have adjectives.*"call it a tall mug"'):
        taught.tell([thing(MUG, 0.2)], "this mug is tall")


def test_a_lesson_without_its_photo_says_so(learner):
    assert "photo is no longer held" in learner.tell([thing(MUG)], "this is a mug").message


def test_each_unknown_thing_is_asked_about_once_and_neighbours_are_not_one_object(learner):
    things = [thing(MUG, x=200), thing(PLATE, x=275), thing(MUG, 0.2, x=500)]
    questions = learner.show(things, 5)
    assert [(question.text, len(question.tracks)) for question in questions] == [
        ("I see 1 object that has no name. What is this?", 1)
    ] * 2
    learner.answer(questions[0], "this is a mug")
    assert len(learner.show(things, 3)) == 1


def test_a_near_miss_is_offered_the_name_and_its_crop_outlasts_a_restart(taught, tmp_path):
    (question,) = taught.show(photographed(taught, thing(MUG, 0.58)), 3)
    assert question.text.endswith("like a mug but in another pose or shape. Is this a mug?")
    restarted = InstanceLearner(tmp_path / "state")
    restarted.answer(question, "yes")
    assert list(restarted.teacher.network.knowledge.lessons[1].crops) == [key_of(look(MUG, 0.58))]


def turn_round(learner, turns, change=lambda item: [item]):
    for turn in turns:
        learner.show(change(*photographed(learner, thing(MUG, turn))), 0.6)


def test_a_named_track_gathers_views_as_it_turns_and_they_go_with_their_lesson(taught):
    turn_round(taught, (0, 0.6, 1.2, 1.25))
    assert views(taught) == [2]
    assert taught.names([thing(MUG, 1.5)]) == ["mug"]
    assert [entry.summary for entry in taught.knowledge.history()[1:]] == ["Kept 1 more view for lesson 1."] * 2
    assert len(json.loads(taught.knowledge.to_json())["entries"][0]["crops"]) == 3
    assert taught.knowledge.undo().startswith("Undid 1:")
    assert taught.names([thing(MUG, 1.2)]) == ["blob"]


def test_an_answer_takes_in_the_views_that_the_track_had_before(learner):
    turn_round(learner, (0, 0, 0, 0, 0, 0.6, 1.2))
    learner.answer(learner.agent.questions[0], "this is a mug")
    turn_round(learner, (1.2,))
    assert views(learner) == [2]


@pytest.mark.parametrize(
    ("turns", "change"),
    [
        pytest.param((0.45, 0.9), lambda item: [item], id="its name was never sure"),
        pytest.param((0, 0.9), lambda item: [item], id="its look jumped"),
        pytest.param((0, 0.6), lambda item: [replace(item, visible=0.5)], id="half hidden"),
        pytest.param(
            (0, 0.6), lambda item: [replace(item, attributes={**item.attributes, NEAR_ARM: 1})], id="in a hand"
        ),
        pytest.param((0, 0.6), lambda item: [item.moved(20 + 240j)], id="cut by the border"),
        pytest.param((0, 0.6), lambda item: [item, thing(PLATE, x=370)], id="touching another"),
    ],
)
def test_no_view_is_gathered_in_doubt(taught, turns, change):
    turn_round(taught, turns, change)
    assert views(taught) == [0]


def test_a_view_that_looks_like_another_symbol_is_not_gathered(taught):
    taught.tell([thing(MUG, 1.05)], "this is a cup")
    turn_round(taught, (0, 0.6))
    assert views(taught) == [0, 0]


def test_a_correction_holds_for_every_side_that_the_track_showed(taught):
    turn_round(taught, (0.3, 0.8, 1.3))
    assert views(taught) == [2]
    taught.agent.answer(Answer("no, this is a cup", tracks=(taught.agent._latest[""].objects[0].track,)))
    assert [taught.names([thing(MUG, turn)]) for turn in (0, 0.3, 0.8, 1.3)] == [["mug"], ["cup"], ["cup"], ["cup"]]


def test_an_undone_view_is_not_gathered_again(taught):
    turn_round(taught, (0, 0.6))
    taught.knowledge.undo(2)
    turn_round(taught, (0.61,))
    assert views(taught) == [0]


def test_a_second_import_brings_the_views_that_were_gathered_since(taught, tmp_path):
    other = InstanceLearner(tmp_path / "other")
    other.knowledge.add_json(taught.knowledge.to_json())
    turn_round(taught, (0, 0.6, 1.2))
    assert other.knowledge.add_json(taught.knowledge.to_json()) == "Imported 0 of 1 lessons, and 2 more views."
    assert other.knowledge.matched_crop(other.teacher.network.parse([thing(MUG, 1.2)])[0]).startswith(b"photo")


def test_when_a_part_is_forgotten_its_look_still_counts_in_a_whole_and_a_second_name(taught):
    taught.tell([thing(PLATE)], "this is a plate")
    taught.tell([thing(MUG, x=200), thing(PLATE, x=300, track=2)], "this is a setting")
    taught.tell([thing(MUG)], "this is a vessel")
    taught.knowledge.forget("mug")
    assert [taught.names([thing(kind)]) for kind in (MUG, FORK)] == [["vessel"], ["blob"]]
    beside = thing(PLATE, x=300, track=2)
    assert [taught.names([thing(kind, x=200), beside]) for kind in (MUG, FORK)] == [["setting"], ["blob", "plate"]]


def test_the_views_of_a_lesson_are_limited(taught):
    taught.teacher.keep_views({1: [thing(kind) for kind in range(10, 10 + MAX_LOOKS)]})
    taught.agent.review()
    turn_round(taught, (0, 0.6))
    assert views(taught) == [MAX_LOOKS]


def test_a_track_keeps_its_name_from_an_unknown_side_until_its_look_jumps_or_is_denied(taught):
    persistence = SymbolPersistence()

    def name(item):
        network = taught.teacher.network
        return persistence.update(network.parse([item]), network)[0].symbol

    assert [name(thing(MUG, turn)) for turn in (0, 0.6, 1.2)] == ["mug"] * 3
    taught.knowledge.rename("mug", "beaker")
    assert name(thing(MUG, 1.2)) == "beaker"
    taught.tell([thing(MUG, 1.2)], "this is not a beaker")
    assert [name(thing(MUG, 1.2)), name(thing(MUG, 0.6)), name(thing(PLATE))] == ["blob", "beaker", "blob"]


def test_it_is_fabricated_predicted_and_remembered_with_its_look(tmp_path):
    with VividNet(tmp_path) as robot:
        robot.teach_scene(Observation((thing(MUG),), view=frame_view(640, 480)), "this is a mug")
        (start,) = robot.query("FABRICATE ADD mug(x=100, y=50, vx=10)").observations
        (mug,) = robot.query(f"PREDICT FROM @{start.id} FOR 1s").observations[-1].objects
        assert (mug.symbol, mug.p, mug.x) == ("mug", pytest.approx(1, abs=0.01), pytest.approx(110, abs=1))
    with VividNet(tmp_path) as robot:
        assert robot.query(f"REPLAY FROM @{start.id}").observations[0].leaves()[0].look == look(MUG)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda entries: entries[0]["parts"][0].update(look="a.b"), "is not a look"),
        (lambda entries: entries[0]["crops"].update(a="?"), "not readable knowledge"),
        (lambda entries: entries[0]["crops"].update(a="AAAA" * 40_000), "over the limit of 100 kB"),
        (lambda entries: entries[1].update(lesson=7), "no lesson about a look"),
        (lambda entries: entries[1]["views"][0].update(look=""), "primitives with looks"),
    ],
)
def test_damaged_knowledge_is_refused_with_the_cause(taught, damage, message):
    taught.teacher.keep_views({1: [thing(MUG, 0.6)]})
    document = json.loads(knowledge_codec.to_json(taught.teacher.network.knowledge))
    assert knowledge_codec.from_json(json.dumps(document), "it") == taught.teacher.network.knowledge
    damage(document["entries"])
    with pytest.raises(VividNetError, match=message):
        knowledge_codec.from_json(json.dumps(document), "it")
