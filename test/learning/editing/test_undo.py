"""Tests that, whatever the order of the undos, the knowledge is that of the entries that are not undone."""

import random
from collections import Counter

import pytest
from helpers.pictures import BLUE, GREEN, HOUSE, RED, shape
from support.instance_learner import InstanceLearner
from support.taught_objects import chair, door

from vividnet_ros import Observation, VividNet, VividNetError
from vividnet_ros.learning.answers.teacher import Teacher


def described(editor):
    return {symbol.name: {*symbol.adjectives, *symbol.verbs} for symbol in editor.symbols()}


@pytest.fixture
def editor(learner):
    learner.tell(door(0), "door")
    learner.tell(door(1), "this door is opening")
    return learner.knowledge


@pytest.mark.parametrize(("first", "between"), [(3, "yacht"), (4, "boat")])
def test_two_renames_of_a_symbol_are_undone_in_either_order(editor, first, between):
    editor.rename("door", "boat")
    editor.rename("boat", "yacht")
    assert editor.undo(first).endswith(f'It is called "{between}".')
    assert described(editor) == {between: {"opening"}}
    editor.undo(7 - first)
    assert described(editor) == {"door": {"opening"}}


@pytest.mark.parametrize(("first", "between"), [(3, "ajar"), (4, "swinging")])
def test_two_renames_of_an_attribute_are_undone_in_either_order(editor, first, between):
    editor.rename("opening", "swinging")
    editor.rename("swinging", "ajar")
    editor.undo(first)
    assert described(editor) == {"door": {between}}
    editor.undo(7 - first)
    assert described(editor) == {"door": {"opening"}}


@pytest.mark.parametrize("first", ["opening", "door"])
def test_undoing_one_forgetting_leaves_a_later_one_in_force(learner, editor, first):
    editor.forget(first)
    learner.tell(chair(), "door")
    editor.forget("door")
    editor.undo(3)
    assert described(editor) == {}


def test_a_forgotten_attribute_is_not_mixed_up_with_one_that_takes_its_name(learner, editor):
    editor.forget("opening")
    learner.tell(door(1), "this door is swinging")
    editor.rename("swinging", "opening")
    with pytest.raises(VividNetError, match="two attributes would be called 'opening'"):
        editor.undo(3)
    for _ in range(3):
        editor.undo()
    assert described(editor) == {"door": {"opening"}}


def test_memory_follows_undos_in_any_order(tmp_path):
    with VividNet(tmp_path) as system:
        system.teach_scene(Observation(tuple(door(0))), "door")
        system.teach_scene(Observation(tuple(door(1))), "this door is opening")
        for old, new in (("door", "gate"), ("opening", "swinging"), ("gate", "hatch"), ("swinging", "ajar")):
            system.query("FABRICATE ADD {}({}=0.5)".format(*names(system)))
            system.knowledge.rename(old, new)
        for count, number in enumerate((3, 4, 5, 6), 5):
            system.knowledge.undo(number)
            system.query("FABRICATE ADD {}({}=0.5)".format(*names(system)))
            rows = system.query("REPLAY {} FROM all MAP {} AS own".format(*names(system))).rows
            assert [row["own"] for row in rows] == pytest.approx([0.5] * count, abs=0.05)
        assert names(system) == ("door", "opening")


def names(system):
    (symbol,) = system.knowledge.symbols()
    return symbol.name, *symbol.verbs


def pair(colour, width):
    return [shape("square", 0, 0, width, 30, colour=colour), shape("circle", 0, 40, 30, colour=colour)]


# Objects that look unlike each other, each in a plain and a changed form.
OBJECTS = [(pair(colour, 40), pair(colour, 110)) for colour in (RED, GREEN, BLUE)]
SYMBOLS, ATTRIBUTES = ["ship", "boat", "yacht", "house"], ["long", "broad", "flat"]


class Model:
    """The expected knowledge. It follows each symbol and attribute by its identity, and replays what is not undone."""

    def __init__(self):
        self.lessons, self.renames, self.forgets, self.imports, self.undone = {}, {}, {}, {}, set()

    def name(self, thing):
        """A thing is (the entry that first taught it, its name then)."""
        given = [
            new for number, (renamed, new) in self.renames.items() if renamed == thing and number not in self.undone
        ]
        return (thing[1], *given)[-1]

    def standing(self):
        forgotten = {n for number, numbers in self.forgets.items() if number not in self.undone for n in numbers}
        return [things for number, things in self.lessons.items() if number not in self.undone | forgotten]

    def find(self, name):
        return next((thing for things in self.standing() for thing in things if self.name(thing) == name), None)

    def teach(self, number, symbol, attribute=""):
        things = [self.find(symbol) or (number, symbol)]
        if attribute:
            renamed = {thing for entry, (thing, _) in self.renames.items() if entry not in self.undone}
            taught = (thing for things in self.lessons.values() for thing in things)
            again = next((thing for thing in taught if thing[1] == attribute and thing not in renamed), None)
            things.append(self.find(attribute) or again or (number, attribute))
        self.lessons[number] = things

    def described(self):
        found = {}
        for symbol, *attributes in self.standing():
            found.setdefault(self.name(symbol), set()).update(map(self.name, attributes))
        return found


def act(rng, learner, model, exported):
    """Does one random thing to the learner, and the same to the model unless it is refused. Returns what it was."""
    editor, number = learner.knowledge, len(learner.knowledge.history()) + 1
    pool = rng.choice([SYMBOLS, ATTRIBUTES])
    name = rng.choice([name for name in pool if model.find(name)] or pool)
    action = rng.choices(["teach", "rename", "forget", "import", "undo"], [4, 5, 2, 1, 5])[0]
    if action == "teach":
        symbol, attribute = rng.choice(SYMBOLS[:3]), rng.choice(["", *ATTRIBUTES])
        parts = OBJECTS[SYMBOLS.index(symbol)][bool(attribute)]
        has_no_other_name = learner.names(parts) in ([symbol], ["circle", "square"])
        if has_no_other_name and learner.tell(parts, symbol=symbol, attribute=attribute).lesson:
            model.teach(number, symbol, attribute)
    elif action == "rename":
        editor.rename(name, new := rng.choice(pool))
        model.renames[number] = model.find(name), new
    elif action == "forget":
        editor.forget(name)
        model.forgets[number] = [n for n, things in model.lessons.items() if name in map(model.name, things)]
    elif action == "import":
        if editor.add_json(exported).startswith("Imported"):
            model.teach(number, "house")
            model.imports[number + 1] = number
    else:
        edits = [n for n in (*model.renames, *model.forgets, *model.imports) if n not in model.undone]
        editor.undo(target := rng.choice(edits if edits and rng.random() < 0.8 else range(1, number + 1)))
        model.undone |= {target, model.imports.get(target)}
    return action


def test_any_history_gives_the_knowledge_of_what_is_not_undone_or_a_refusal(tmp_path):
    other, done = InstanceLearner(tmp_path / "other"), Counter()
    other.tell(HOUSE, "house")
    exported = other.knowledge.to_json()
    for seed in range(5):
        rng, model, learner = random.Random(seed), Model(), InstanceLearner(state := tmp_path / str(seed))
        for _ in range(50):
            before = learner.knowledge.history()
            try:
                done[act(rng, learner, model, exported)] += 1
            except VividNetError:
                assert learner.knowledge.history() == before
            assert described(learner.knowledge) == model.described(), (seed, learner.knowledge.history())
        assert Teacher(state).network.knowledge.lessons == learner.teacher.network.knowledge.lessons
    assert min(done[action] for action in ("rename", "forget", "import", "undo")) > 5
