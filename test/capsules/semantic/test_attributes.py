"""Tests how adjectives and verbs are taught, read and drawn, and the configuration space behind them."""

import math
from dataclasses import replace

import numpy as np
import pytest
from helpers.pictures import BLUE, GREEN, RED, TEE, blob, photo, shape
from hypothesis import given
from hypothesis import strategies as st
from support.instance_learner import InstanceLearner
from support.taught_objects import arm, chair, crank, door, drawer, gate, gripper, placed, swung

from vividnet_ros import VividNetError
from vividnet_ros.scene.planar import geometry

JOINTED_OBJECTS = (door, gate, drawer, gripper)


def assert_drawn_as(item, truth, tolerance=0.5):
    """Every primitive's outline lies on a true one's, once the boxes' centres are laid on each other."""
    truth = placed(truth, geometry.box([item])[0] - geometry.box(truth)[0])
    assert len(item.leaves()) == len(truth)
    for leaf in item.leaves():
        assert min(np.abs(geometry.outer_distance(real, geometry.outline(leaf))).max() for real in truth) < tolerance


@pytest.fixture(scope="module")
def taught_learner(tmp_path_factory):
    learner = InstanceLearner(tmp_path_factory.mktemp("state"))
    for thing in JOINTED_OBJECTS:
        learner.tell(thing(0), thing.__name__)
        learner.tell(placed(thing(1), 40 + 90j), f"this {thing.__name__} is opening")
    return learner


@given(st.sampled_from(JOINTED_OBJECTS), st.floats(0, 1), st.floats(-3.1, 3.1), st.floats(0.5, 2), st.randoms())
def test_two_taught_poses_let_a_verb_be_read_at_any_value_between(taught_learner, thing, value, angle, scale, random):
    parts = placed(thing(value), 300 + 200j, angle, scale)
    (item,) = taught_learner.teacher.network.parse(random.sample(parts, len(parts)))
    assert (item.symbol, item.attributes["opening"]) == (thing.__name__, pytest.approx(value, abs=0.04))
    assert item.centre == pytest.approx(geometry.box(parts, item.angle)[0])


@given(st.sampled_from(JOINTED_OBJECTS), st.floats(0, 1))
def test_a_verb_is_drawn_at_any_value(taught_learner, thing, value):
    assert_drawn_as(taught_learner.teacher.network.decode(thing.__name__, {"opening": value}), thing(value))


def test_a_pose_off_the_path_is_not_the_object(taught_learner):
    posts, leaf = door(0)[:2], door(0)[2]
    for moved in (leaf.moved(-50j), leaf.moved(0, math.pi / 2), door(-0.7)[2]):
        assert "door" not in taught_learner.names([*posts, moved])


@pytest.mark.parametrize("shown", [(0.3, 1), (1, 0.3), (0.6, 1, 0.2)])
def test_more_poses_rescale_a_verb_in_any_order(learner, shown):
    learner.tell(door(0), "door")
    remedies = [learner.tell(placed(door(v, 2.6), 9j, v, 1 + v), "the door is open").remedy.value for v in shown]
    assert remedies == ["new_attribute"] + ["more_data"] * (len(shown) - 1)
    assert [learner.read(door(v, 2.6))["open"] for v in (0, 0.15, 0.5, 1)] == pytest.approx([0, 0.15, 0.5, 1], abs=0.04)


def test_a_stated_half_sets_the_scale(learner):
    learner.tell(door(0), "door")
    learner.tell(door(0.5), "this door is half open")
    assert [learner.read(door(v))["open"] for v in (0.5, 1)] == pytest.approx([0.5, 1], abs=0.03)


def test_the_first_lesson_may_be_a_pose_or_the_plain_look_may_have_the_attribute(learner):
    assert learner.tell(door(1), "this door is opening").remedy.value == "new_capsule"
    assert learner.read(door(1))["opening"] == 1
    learner.tell(door(0), "this is a door")
    assert learner.read(door(0.4))["opening"] == pytest.approx(0.4, abs=0.03)

    learner.tell(drawer(0), "drawer")
    with pytest.raises(VividNetError, match='say "this drawer is not shut"'):
        learner.tell(drawer(0), "this drawer is shut")
    learner.tell(drawer(1), "this drawer is not shut")
    assert [learner.read(drawer(v))["shut"] for v in (0, 0.25, 1)] == pytest.approx([1, 0.75, 0], abs=0.03)
    assert_drawn_as(learner.teacher.network.decode("drawer", {"shut": 0.25}), drawer(0.75))


def orbit(value):
    return [*crank(0)[:2], *swung([shape("circle", 60, 0, 24)], 0, value * math.tau)]


@pytest.mark.parametrize("thing", [crank, orbit])
def test_a_circular_verb_wraps_around(learner, thing):
    learner.tell(thing(0), "crank")
    for value in (1 / 3, 2 / 3):
        learner.tell(thing(value), "this crank is turning")
    assert learner.knowledge.symbols()[0].circular == ("turning",)
    values = [0.1, 0.5, 0.8, 0.95]
    assert [learner.read(thing(v))["turning"] for v in values] == pytest.approx(values, abs=0.02)
    assert_drawn_as(learner.teacher.network.decode("crank", {"turning": 1.9}), thing(0.9))


def test_two_joints_in_a_row_combine(learner):
    learner.tell(arm(0), "arm")
    learner.tell(arm(1), "this arm is lifting")
    learner.tell(arm(0, 1), "this arm is bending")
    for shoulder, elbow in np.random.default_rng(0).uniform(size=(20, 2)):
        read = learner.read(placed(arm(shoulder, elbow), 0, 2.0))
        assert (read["lifting"], read["bending"]) == pytest.approx((shoulder, elbow), abs=0.05)
    assert_drawn_as(learner.teacher.network.decode("arm", {"lifting": 0.6, "bending": 0.8}), arm(0.6, 0.8))


def test_an_adjective_is_graded_and_rescaled(learner):
    learner.tell(chair(), "chair")
    assert "adjective" in learner.tell(chair(0.5), "this is a tall chair").message
    assert [learner.read(chair(v))["tall"] for v in (0, 0.25, 0.5)] == pytest.approx([0, 0.5, 1], abs=0.06)
    learner.tell(placed(chair(1), 0, 1.0, 0.7), "this is a very tall chair")
    assert [learner.read(chair(v))["tall"] for v in (0, 0.5, 1)] == pytest.approx([0, 0.5, 1], abs=0.06)
    assert_drawn_as(learner.teacher.network.decode("chair", {"tall": 0.7}), chair(0.7))


def test_an_adjective_holds_in_colours_and_poses_that_it_was_not_shown_in(learner):
    learner.tell(chair(), "chair")
    learner.tell(chair(1), "a tall chair")
    learner.tell(chair(seat=RED), "a modern chair")
    read = learner.read(chair(0.6, RED))
    assert (read["tall"], read["modern"]) == pytest.approx((0.6, 1), abs=0.05)
    assert learner.read(chair(0.6, GREEN))["tall"] == pytest.approx(0.6, abs=0.05)

    def painted(value):
        return [
            *door(value)[:2],
            replace(door(value)[2], attributes=shape("square", colour=(0.1, 0.1, 0.1)).attributes),
        ]

    learner.tell(door(0), "door")
    learner.tell(door(1), "this door is opening")
    learner.tell(painted(0.5), "this is a burnt door")
    for value in (0, 1):
        assert [learner.read(painted(value))[name] for name in ("burnt", "opening")] == pytest.approx(
            [1, value], abs=0.05
        )


def test_adjectives_of_one_part(learner):
    def puck(size=40, colour=BLUE):
        return [shape("circle", width=size, colour=colour)]

    learner.tell(puck(), "this is a puck")
    learner.tell(puck(90), "this is a big puck")
    learner.tell(puck(colour=RED), "this puck is hot")
    assert [learner.read(puck(size))["big"] for size in (30, 40, 60, 90)] == pytest.approx([0, 0, 0.5, 1])
    assert learner.read(puck(90, np.add(BLUE, RED) / 2))["hot"] == pytest.approx(0.5, abs=0.03)
    assert learner.teacher.network.decode("puck", {"big": 1}).width == pytest.approx(90)

    def tee(stem):
        return [blob(np.where(TEE.imag > 50, TEE + 1j * stem, TEE), 100, 100, stem / 30)]

    learner.tell(tee(0), "tee")
    learner.tell(tee(60), "this is a long tee")
    assert learner.read(tee(30))["long"] == pytest.approx(0.5, abs=0.12)


def test_an_adjective_may_name_a_variant_with_other_parts(learner):
    modern = [*chair()[:2], shape("triangle", 0, 45, 50)]
    learner.tell(chair(), "chair")
    assert learner.tell(modern, "yes, this is a modern chair").remedy.value == "new_attribute"
    assert (learner.read(chair())["modern"], learner.read(modern)["modern"]) == (0, 1)
    assert_drawn_as(learner.teacher.network.decode("chair", {"modern": 1}), modern)


def hall(left, right):
    return [*placed(door(left), -120), *placed(door(right), 120), shape("circle", 0, 60, 30)]


@pytest.mark.parametrize("hall_first", [True, False])
def test_ancestors_inherit_an_attribute(learner, hall_first):
    learner.tell(door(0), "door")
    lessons = [(hall(0, 0), "hall"), (door(1), "this door is opening")]
    for parts, text in lessons if hall_first else reversed(lessons):
        learner.tell(parts, text)
    assert learner.read(placed(hall(1, 1), 0, 1.0))["opening"] == pytest.approx(1)
    assert 0.2 < learner.read(hall(0, 0.8))["opening"] < 0.7
    assert learner.knowledge.symbols()[1].inherited == ("opening",)
    assert_drawn_as(learner.teacher.network.decode("hall", {"opening": 0.5}), hall(0.5, 0.5))
    learner.tell(hall(1, 0), "this is a one-way hall")
    assert [learner.read(hall(*openings))["one-way"] for openings in ((1, 0), (0, 1))] == pytest.approx([1, 0])
    assert_drawn_as(learner.teacher.network.decode("hall", {"one-way": 0.5}), hall(0.5, 0))


def test_a_capsule_says_whether_it_has_the_attributes_that_it_needs(learner):
    def report():
        (symbol,) = learner.knowledge.symbols()
        return symbol.dimension, symbol.balance, len(symbol.routes)

    learner.tell(door(0), "door")
    assert report() == (0, "balanced", 1)
    for value in (0.45, 0.9):
        learner.tell(door(value), "door")
    assert report() == (1, "too few", 3)
    learner.tell(door(1), "this door is opening")
    assert report() == (1, "balanced", 1)
    learner.tell(door(1), "this door is slamming")
    assert report() == (1, "too many", 1)
    assert [learner.read(door(0.5))[name] for name in ("opening", "slamming")] == pytest.approx([0.5, 0.5], abs=0.03)
    assert_drawn_as(learner.teacher.network.decode("door", {"slamming": 0.5}), door(0.5))


def test_symmetry_depends_on_the_value_of_a_verb(learner):
    def bolt(value):
        return [
            *(shape("square", x, 0, 30, 50, colour=BLUE) for x in (-70, 70)),
            shape("square", 0, 50 * value, 90, 16),
        ]

    learner.tell(bolt(0), "bolt")
    learner.tell(bolt(1), "this bolt is dropping")
    assert [learner.teacher.network.parse(bolt(value))[0].symmetry for value in (0, 1)] == [2, 1]


class TestFromPictures:
    @pytest.fixture
    def robot(self, system):
        system.teach(photo(placed(door(0), 320 + 240j)), "this is a door")
        system.teach(photo(placed(door(1), 300 + 260j, 0.5)), "this door is opening")
        for frame in range(10):
            system.watch(photo(placed(door(0.5), 320 + 240j, -0.3), seed=frame), frame / 30)
        return system

    def test_queries_read_and_set_a_verb(self, robot):
        (row,) = robot.query("REPLAY door WHERE opening > 0.3").rows
        assert row["opening"] == pytest.approx(0.5, abs=0.05)
        before = robot.query("REPLAY").observations[0].objects[0]
        (after,) = robot.query("FABRICATE FROM latest SET door.opening = 1").observations[0].objects
        assert_drawn_as(after, placed(door(1), 0, -0.3), 4)
        assert [item.track for item in after.walk()] == [item.track for item in before.walk()]
        assert sum(old.centre == new.centre for old, new in zip(before.parts, after.parts, strict=True)) == 2
        (added,) = robot.query("FABRICATE ADD door(opening=0.25, x=50)").observations[0].objects
        assert (added.centre, added.attributes["opening"]) == (50, 0.25)
        assert_drawn_as(added, door(0.25), 3)
        for text, cause in (("door(opening=2)", "outside the limits"), ("circle(opening=1)", "unknown attribute")):
            with pytest.raises(VividNetError, match=cause):
                robot.query(f"FABRICATE ADD {text}")

    def test_what_a_verb_moves_is_a_body_on_a_joint(self, robot):
        def swing():
            start = robot.query("REPLAY").observations[0].objects[0]
            post, leaf = min(start.parts, key=lambda p: p.x), max(start.parts, key=lambda p: p.width)
            fixed = f"FABRICATE FROM latest SET #{post.track}.static = 1"
            end = robot.query(f"PREDICT FROM ({fixed}) FOR 0.5s TORQUE -5000 ON #{leaf.track}").observations[-1]
            moved = next(part for part in end.leaves() if part.track == leaf.track)
            hinge = placed([shape("circle", -48)], 320 + 240j, -0.3)[0].centre
            assert abs(moved.centre - hinge) == pytest.approx(48, abs=3)
            return moved.angle - leaf.angle

        assert swing() < -0.05
        robot.knowledge.forget("opening")
        robot.teach(photo(placed(door(0.5), 320 + 240j)), "door")
        robot.watch(photo(placed(door(0.5), 320 + 240j, -0.3)), 0)
        assert swing() == 0


def test_a_limb_of_several_parts_slides_as_one(system):
    system.teach(photo(placed(drawer(0), 320 + 240j)), "drawer")
    system.teach(photo(placed(drawer(1), 320 + 240j)), "this drawer is opening")
    scene = system.query("FABRICATE ADD drawer(opening=0.3, angle=1, width=300)").observations[0]
    knob, side = (
        next(leaf for leaf in scene.leaves() if test(leaf))
        for test in (lambda p: not p.symmetry, lambda p: "limb" not in p.attributes)
    )
    fixed = f"FABRICATE FROM @{scene.id} SET #{side.track}.static = 1"
    end = system.query(f"PREDICT FROM ({fixed}) FOR 0.5s FORCE (3000, 0) ON #{knob.track}").observations[-1]
    shifts = sorted((new.centre - old.centre for old, new in zip(scene.leaves(), end.leaves(), strict=True)), key=abs)
    assert shifts[:3] == pytest.approx([0, 0, shifts[3]], abs=0.01)
    assert (abs(shifts[3]) > 5, np.angle(shifts[3])) == (True, pytest.approx(1, abs=0.03))
