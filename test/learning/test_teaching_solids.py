"""Tests lessons, edits and questions about solids."""

import json
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from helpers.arrangements import (
    ARCH,
    BLUE,
    CAN,
    GREEN,
    RED,
    TRAIN,
    in_pixels,
    misread,
    observed,
    put,
    stretched,
    tipped,
)
from helpers.depth_camera import PAINTS, DepthCamera, box, cylinder, looking, sphere
from helpers.pictures import HOUSE
from support.instance_learner import InstanceLearner

from vividnet_ros import VividNetError
from vividnet_ros.capsules.knowledge.lessons import Remedy
from vividnet_ros.learning.answers.teacher import parts_in_box
from vividnet_ros.perception.tracking.composite_tracking import CompositeTracker
from vividnet_ros.scene.model import NEAR_ARM, new_number


def tell(learner, arrangement, text):
    return learner.tell(in_pixels(put(arrangement)), text)


def names(learner, arrangement):
    return learner.names(observed(put(arrangement, 0.1, 0.6, 2.0)).objects)


def show(learner, arrangement, seconds=3.0, change=lambda item: item, eye=(0.0, 0.0, 0.5)):
    """Shows the agent noisy solids at 4 Hz, and returns the open questions."""
    rng, tracker = (
        np.random.default_rng(learner.frame),
        vars(learner).setdefault("solids", CompositeTracker(new_number)),
    )
    for _ in range(round(4 * seconds)):
        learner.frame += 1
        network, stamp_ns = learner.teacher.network, learner.frame * 250_000_000
        jitter = [(replace(s, position=tuple(s.position + rng.normal(0, 0.001, 3))), paint) for s, paint in arrangement]
        scene = observed(jitter, stamp_ns=stamp_ns, camera=looking(eye), knowledge_revision=network.knowledge.revision)
        roots = tracker.update(network.parse(list(map(change, scene.objects))), stamp_ns, [])[0]
        learner.agent.observe(replace(scene, objects=roots))
    return learner.agent.questions


def test_a_lesson_names_the_shapes_and_outlives_a_restart(learner, tmp_path):
    learnt = tell(learner, TRAIN, "this is a train")
    assert learnt.message == 'I learnt the new symbol "train", from 2 boxes, 1 cylinder and 1 sphere.'
    assert tell(learner, misread(np.random.default_rng(0), put(TRAIN, 0, 0, 2)), "a train").remedy is Remedy.NONE
    assert tell(learner, stretched(TRAIN, 1.6), "this is a train").remedy is Remedy.NEW_ROUTE
    again = InstanceLearner(learner.teacher._path.parent)
    assert names(again, TRAIN) == names(again, stretched(TRAIN, 1.6)) == ["train"]
    assert again.knowledge.symbols()[0].routes == (("box", "box", "cylinder", "sphere"),) * 2


def test_a_symbol_may_be_called_after_its_shape(learner):
    brick = [(box(0, 0, (0.05, 0.1, 0.03)), RED)]
    tell(learner, brick, "this is a box")
    tell(learner, CAN, "this is a can")
    assert names(learner, brick) == ["box"]
    assert set(learner.teacher.network.graph.edges) == {("Box", "box"), ("cylinder", "can")}
    assert len(list(ElementTree.fromstring(learner.knowledge.graph()).iter("{http://www.w3.org/2000/svg}image"))) == 4


def test_a_composite_of_composites_follows_edits_and_an_export(learner, tmp_path):
    station = [*put(ARCH, 0, 0.12), *put(TRAIN, 0, 0)]
    tell(learner, ARCH, "this is an arch")
    tell(learner, TRAIN, "this is a train")
    assert "1 arch and 1 train" in tell(learner, station, "this is a station").message
    (root,) = learner.teacher.network.parse(
        observed(misread(np.random.default_rng(1), put(station, heading=2))).objects
    )
    assert (root.symbol, sorted(part.symbol for part in root.parts)) == ("station", ["arch", "train"])
    assert names(learner, [*put(ARCH, 0, 0.12), *put(TRAIN, 0, 0.05, np.pi)]) == ["arch", "train"]
    learner.knowledge.rename("train", "engine")
    other = InstanceLearner(tmp_path / "other")
    other.knowledge.add_json(learner.knowledge.to_json())
    assert other.knowledge.add_json(learner.knowledge.to_json()) == "That holds nothing new."
    assert (names(other, station), names(other, TRAIN)) == (["station"], ["engine"])
    learner.knowledge.forget("arch")
    assert (names(learner, station), names(learner, ARCH)) == (["station"], ["square"] * 3)
    learner.knowledge.undo()
    assert names(learner, ARCH) == ["arch"]


def test_a_counter_example_or_a_new_name_corrects_a_recognition(learner):
    short = stretched(CAN, 0.87)
    tell(learner, CAN, "this is a can")
    assert names(learner, short) == names(learner, tipped(CAN)) == ["can"]
    assert tell(learner, short, "this is not a can").remedy is Remedy.COUNTER_EXAMPLE
    assert (names(learner, CAN), names(learner, short)) == (["can"], ["circle"])
    tell(learner, tipped(CAN), "this is a roller")
    assert (names(learner, CAN), names(learner, tipped(CAN))) == (["can"], ["roller"])
    assert "the symbol is gone" in tell(learner, CAN, "this is not a can").message


def test_a_lesson_about_a_tracked_solid_keeps_its_other_looks(learner):
    looks = [put(CAN), put([(box(0, 0, (0.066, 0.066, 0.115)), CAN[0][1])])]
    for look in (*looks, *looks, looks[0]):
        questions = show(learner, look, 1)
    assert "kept 2 views" in learner.answer(questions[0], "this is a jar").message
    assert [learner.names(observed(look).objects) for look in looks] == [["jar"], ["jar"]]


def test_flat_and_solid_routes_keep_to_their_own_parts(learner):
    def flat(arrangement):
        return [replace(item, solid=None) for item in in_pixels(put(arrangement))]

    learner.tell(flat(ARCH), "this is an arch")
    tell(learner, TRAIN, "this is a train")
    assert "arch" not in learner.names(in_pixels(put(ARCH)))
    assert "train" not in learner.names(flat(TRAIN))
    assert tell(learner, ARCH, "this is an arch").remedy is Remedy.NEW_ROUTE
    assert learner.names([*flat(ARCH), *in_pixels(put(ARCH))]) == ["arch", "arch"]
    network = learner.teacher.network
    assert (network.decode("arch").solid, network.decode("arch", solid=True).solid.shape) == (None, "box")
    with pytest.raises(VividNetError, match="some of those parts are solids and some are flat"):
        learner.tell([*HOUSE, *in_pixels(put(CAN))], "this is a farm")


@pytest.mark.parametrize("text", ["this is a tall can", "this can is opening"])
def test_adjectives_and_verbs_are_refused_with_what_to_say_instead(learner, text):
    tell(learner, CAN, "this is a can")
    with pytest.raises(VividNetError, match=r'solids cannot have adjectives or verbs. Say "call it an? \w+ can"'):
        tell(learner, stretched(CAN, 1.1), text)
    assert tell(learner, stretched(CAN, 1.5), "call it a tall can").symbol == "tall can"


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda lesson: lesson["parts"][0]["solid"].update(shape="cone"), "shape is 'cone'"),
        (lambda lesson: lesson["parts"][0]["solid"].update(size=[1, 2]), "size of box has 2 numbers"),
        (lambda lesson: lesson["parts"][0].update(solid=None), "some are flat"),
        (lambda lesson: lesson.update(attribute="tall"), "adjective or a verb"),
    ],
)
def test_a_spoilt_lesson_is_refused(learner, spoil, cause):
    tell(learner, TRAIN, "this is a train")
    document = json.loads(learner.knowledge.to_json())
    # The first release, which knows no solids, refuses any format but 1.
    assert document["format"] > 1
    spoil(document["entries"][0])
    with pytest.raises(VividNetError, match=cause):
        learner.knowledge.add_json(json.dumps(document))


class TestQuestions:
    def test_solids_that_touch_are_asked_about_once_and_so_is_a_lone_one(self, learner):
        scene = [*put(TRAIN), *put(CAN, -0.135)]
        assert not show(learner, scene, 1.5)
        train, can = show(learner, scene)
        assert (train.text, train.tracks) == (
            "I see 2 boxes, 1 cylinder and 1 sphere that stay together. What is this?",
            (1, 2, 3, 4),
        )
        assert can.text == "I see 1 cylinder that has no name. What is this?"
        assert show(learner, scene[:3], 5, eye=(0.5, 0.9, 0.5)) == (train, can)
        restarted = InstanceLearner(learner.teacher._path.parent)
        assert restarted.agent.questions[0].parts[0].solid == train.parts[0].solid
        restarted.answer(train, "this is a train")
        assert [question.id for question in show(restarted, scene)] == [can.id]
        assert names(restarted, TRAIN) == ["train"]

    def test_a_full_table_is_asked_about_three_at_a_time_the_largest_first(self, learner):
        scene = [(cylinder(0.1 * n - 0.25, 0.55, 0.05, 0.04 + 0.02 * n), PAINTS[n]) for n in range(6)]
        questions = show(learner, scene)
        assert [question.tracks for question in questions] == [(6,), (5,), (4,)]
        learner.answer(questions[0], "this is a vase")
        assert [question.tracks for question in show(learner, scene, 1)] == [(5,), (4,), (3,)]

    def test_what_is_ignored_or_named_stays_so_when_it_is_read_otherwise(self, learner):
        scene = [*put(ARCH, 0.1), *put(CAN, -0.1)]
        can, arch = sorted(show(learner, scene), key=lambda question: len(question.tracks))
        learner.answer(can, "ignore this")
        learner.answer(arch, "this is an arch")
        assert not show(learner, scene)
        misfitted = [(replace(solid, size=(0.7 * solid.size[0],) * 2 + solid.size[2:]), c) for solid, c in scene]
        assert not show(learner, misfitted, 5, eye=(0.5, 0.9, 0.5))
        assert not show(InstanceLearner(learner.teacher._path.parent), put(CAN, 0.2), 3, lambda i: replace(i, track=9))
        learner.knowledge.undo(1)
        assert [question.id for question in learner.agent.questions] == [can.id]

    def test_nothing_is_asked_about_a_hand_or_what_the_border_cuts(self, learner):
        assert not show(learner, [(box(0, 0.5, (0.08, 0.15, 0.03), bottom=0.06), RED)])
        assert not show(learner, put(CAN), change=lambda i: replace(i, attributes={**i.attributes, NEAR_ARM: 1.0}))
        assert not show(learner, put(CAN, 0.39))
        assert not show(learner, put(CAN), change=lambda item: replace(item, visible=0.4))

    def test_a_near_miss_is_named_and_a_question_goes_when_its_solids_part(self, learner):
        tell(learner, TRAIN, "this is a train")
        moved = put([*TRAIN[:3], (sphere(-0.095, 0, 0.05), GREEN)])
        (question,) = show(learner, moved)
        assert question.text.endswith("like a train but in another pose or shape. Is this a train?")
        assert {s.remedy for s in question.suggestions} == {Remedy.NEW_ROUTE, Remedy.NEW_CAPSULE, Remedy.IGNORE}
        assert question not in show(learner, [*moved[:3], (sphere(-0.2, 0.55, 0.05), GREEN)], 0.5)
        assert learner.answer(question, "yes").remedy is Remedy.NEW_ROUTE


class TestBox:
    # An arch, a can that stands in front of its right foot, a ball that is seen through it, and a wall behind.
    SCENE = (*put(ARCH), *put(CAN, 0.1, 0.47), (sphere(0, 0.62, 0.03), GREEN), (box(0, 0.75, (0.4, 0.03, 0.1)), RED))

    def chosen(self, tracks, margin=0, scene=SCENE):
        labels = DepthCamera().render([solid for solid, _ in scene])[2]

        class Masks:
            def of(self, item):
                return np.isin(labels, [leaf.track for leaf in item.leaves()])

        rows, columns = np.nonzero(np.isin(labels, tracks))
        drawn = (columns.min() - margin, rows.min() - margin, columns.max() + margin, rows.max() + margin)
        return sorted(part.track for part in parts_in_box(observed(scene, picture_masks=Masks()), drawn, False))

    @pytest.mark.parametrize("margin", [-3, 0, 12])
    @pytest.mark.parametrize("tracks", [[1, 2, 3], [4], [6]])
    def test_a_box_takes_what_fills_it_and_nothing_beside_or_behind(self, tracks, margin):
        assert self.chosen(tracks, margin) == tracks

    def test_a_box_takes_one_solid_of_a_stack_or_several_that_stand_apart(self):
        assert self.chosen([3]) == [3]
        setting = [(cylinder(0, 0.5, 0.15, 0.02), BLUE), (cylinder(0.15, 0.55, 0.06, 0.08), RED)]
        assert self.chosen([1, 2], 5, setting) == [1, 2]
        assert self.chosen([1], 5, setting) == [1]


class TestFabrication:
    SNOWMAN = "ADD box(x=0.1, y=0.2, size_x=0.1, size_y=0.06, size_z=0.04), ADD sphere(x=0.12, y=0.2, size_x=0.05)"

    def scene(self, system, text):
        return system.query(text).observations[0]

    def test_added_solids_are_taught_regrouped_added_and_read_again(self, system):
        system.teach_scene(self.scene(system, f"FABRICATE {self.SNOWMAN}"), "this is a snowman")
        (snowman,) = self.scene(system, f"FABRICATE {self.SNOWMAN}").objects
        assert (snowman.symbol, snowman.solid.size) == ("snowman", pytest.approx((0.1, 0.06, 0.09)))
        (added,) = self.scene(system, "FABRICATE ADD snowman(x=1, y=2, angle=1)").objects
        assert (added.p, *added.solid.position) == pytest.approx((1, 1, 2, 0.045), abs=0.001)
        ball = added.parts[1].track
        (broken,) = self.scene(system, f"FABRICATE FROM TIMELINE 4 SET #{ball}.x = 1.2").objects
        assert (broken.symbol, broken.p) == ("snowman", 0)

    def test_fabricated_solids_that_touch_raise_a_question(self, system, learner):
        (question,) = learner.agent.imagine(self.scene(system, f"FABRICATE {self.SNOWMAN}, ADD box(x=0.19, y=0.2)"))
        assert question.text == "I imagine 1 box and 1 sphere that stay together. What is this?"
        learner.answer(question, "this is a snowman")
        assert not learner.agent.questions
