import json
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from props import HOUSE, placed, shape

from vividnet_ros import Observation, Status, VividNetError
from vividnet_ros.capsules.knowledge import Remedy
from vividnet_ros.learning.agent import Agent
from vividnet_ros.learning.answers import Answer, name_in
from vividnet_ros.learning.teacher import Teacher


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("this is a ship", "ship"),
        ("  This is a SHIP!\r\n", "ship"),
        ("\ufeffship", "ship"),
        ("It\u2019s an apple.", "apple"),
        ("no, that's a space  ship", "space ship"),
        ('call it "T-block"', "t-block"),
        ("this is a корабль", "корабль"),
        ("this is a जहाज़", "जहाज़"),
        ("anchor", "anchor"),
        ("well plate", "well plate"),
        ("Yes it's definitely a ship, thanks!", "ship"),
        ("here's a stop sign", "stop sign"),
        ("this is a q", "q"),
        ("no, ignore it please", None),
        ("note", "note"),
        ("Ignore this.", None),
    ],
)
def test_answers_as_people_type_them(text, name):
    assert name_in(Answer(text)) == name


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        *(
            (text, "names nothing")
            for text in ("", "???", "this is a", "yes", "no", "42", "what is this?", "I don't know")
        ),
        *(
            (text, "names nothing")
            for text in ("quit", "y", "ok", "never mind", "no ship", "ignore the ship", "ship, boat")
        ),
        ("those aren't ships", "is not"),
        ("these are circles", "built-in"),
        ("this isn't a ship", "is not"),
        ("this is a circle", "built-in"),
        ("one two three four five", "limit"),
        ("ship" * 100, "limit"),
    ],
)
def test_nonsense_is_refused_with_its_cause(text, cause):
    with pytest.raises(VividNetError, match=cause):
        name_in(Answer(text))


@given(st.text())
def test_any_text_gives_a_stable_name_or_a_refusal(text):
    try:
        name = name_in(Answer(text))
    except VividNetError:
        return
    assert name is None or name_in(Answer(symbol=name)) == name


class Watcher:
    def __init__(self, state):
        self.agent, self.frame = Agent(Teacher(state)), 0

    def show(self, scene, seconds=2.0, first_track=1):
        for step in range(round(30 * seconds)):
            self.frame += 1
            items = tuple(replace(item, track=first_track + i) for i, item in enumerate(scene(step / 30)))
            network = self.agent.teacher.network
            self.agent.observe(
                Observation(
                    network.parse(items), self.frame * 10**9 // 30, knowledge_revision=network.knowledge.revision
                )
            )
        return self.agent.questions


def wandering_house(time):
    return [*placed(HOUSE, 200 + 40 * time, 200, time), shape("circle", 500, 400)]


def test_it_asks_once_about_parts_that_stay_together(tmp_path):
    watcher = Watcher(tmp_path)
    assert not watcher.show(wandering_house, 0.5)
    (question,) = watcher.show(wandering_house, 5)
    assert question.tracks == (1, 2, 3, 4)
    assert "1 circle, 2 squares and 1 triangle" in question.text
    (again,) = watcher.show(wandering_house, first_track=11)
    assert (again.id, again.tracks) == (question.id, (11, 12, 13, 14))


def test_it_does_not_ask_about_things_apart_or_passing(tmp_path):
    watcher = Watcher(tmp_path)
    assert not watcher.show(lambda time: [shape("circle", 100 + 50 * time, y) for y in (100, 200, 300)], 4)
    assert not watcher.show(lambda time: [shape("circle", 300, 200), shape("circle", 150 + 80 * time, 243)], 4, 11)


def test_an_answer_works_after_the_object_has_left_and_survives_a_restart(tmp_path):
    watcher = Watcher(tmp_path)
    (question,) = watcher.show(wandering_house)
    watcher.show(lambda _: [])
    with pytest.raises(VividNetError, match="names nothing"):
        watcher.agent.answer(Answer("?", question.id))
    assert watcher.agent.answer(Answer("this is a house", question.id)).remedy is Remedy.NEW_CAPSULE
    with pytest.raises(VividNetError, match="not open"):
        watcher.agent.answer(Answer("this is a barn", question.id))
    assert not Watcher(tmp_path).show(wandering_house)
    assert [root.symbol for root in Teacher(tmp_path).network.parse(HOUSE)] == ["house"]


def test_ignoring_is_remembered(tmp_path):
    watcher = Watcher(tmp_path)
    watcher.agent.answer(Answer("ignore this", watcher.show(wandering_house)[0].id))
    assert not watcher.show(wandering_house, first_track=11)
    assert not Watcher(tmp_path).show(wandering_house)
    assert len(Teacher(tmp_path).network.parse(HOUSE)) == 4


def test_the_operator_may_choose_the_parts(tmp_path):
    watcher = Watcher(tmp_path)
    watcher.show(wandering_house, 0.1)
    with pytest.raises(VividNetError) as refusal:
        watcher.agent.answer(Answer("hut", tracks=(1, 99)))
    assert refusal.value.status is Status.UNKNOWN_OBJECT
    watcher.agent.answer(Answer(symbol="Hut", tracks=(1, 2)))
    assert [part.symbol for part in watcher.agent.teacher.network.decode("hut").parts] == ["square", "triangle"]


def test_a_repeated_lesson_changes_nothing_and_none_can_recurse(tmp_path):
    teacher = Teacher(tmp_path)
    teacher.teach(HOUSE[:2], Answer("house"))
    assert teacher.teach(placed(HOUSE[:2], 9, 9, 1), Answer("house")).remedy is Remedy.NONE
    teacher.teach(teacher.network.parse(HOUSE), Answer("house"))
    teacher.teach(teacher.network.parse(HOUSE), Answer("home"))
    assert teacher.teach(teacher.network.parse(HOUSE), Answer("house")).remedy is Remedy.NONE
    assert teacher.network.knowledge.revision == 3
    assert not any(part.parts for part in teacher.network.knowledge.lessons[1].parts)


@pytest.mark.parametrize(
    ("content", "cause"), [("", "not readable"), ("[1]", "not readable"), (json.dumps({"format": 9}), "format 9")]
)
def test_unreadable_knowledge_is_refused_and_left_alone(tmp_path, content, cause):
    (tmp_path / "knowledge.json").write_text(content)
    with pytest.raises(VividNetError, match=cause):
        Teacher(tmp_path)
    assert (tmp_path / "knowledge.json").read_text() == content
