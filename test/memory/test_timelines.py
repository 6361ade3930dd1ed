"""Tests how forks merge or raise surprises, and how imagined scenes are recognised and asked about."""

from dataclasses import replace

import pytest
from helpers.pictures import BLUE, HOUSE, photo, placed, shape

from vividnet_ros import Add, Remove, Set, VividNetError
from vividnet_ros.learning.agent import MAX_IMAGINED, Agent
from vividnet_ros.learning.answers.answer_parser import Answer
from vividnet_ros.learning.answers.teacher import Teacher
from vividnet_ros.learning.questions.question_store import QuestionStore


def film(system, frames, place=lambda frame: (100 + 8 * frame, 200)):
    for frame in frames:
        ball = [shape("circle", *where, 50)] if (where := place(frame)) else []
        scene = system.watch(photo([shape("square", 320, 400, 60, colour=BLUE), *ball], seed=frame), frame / 30)
    return scene


def timeline_numbered(system, number):
    return next(timeline for timeline in system.timelines() if timeline.number == number)


def ball_in(scene):
    return next(item for item in scene.objects if item.symbol == "circle")


def test_a_prediction_that_comes_true_merges_back_also_when_made_afterwards(system):
    start = film(system, range(10))
    number = system.predict(0.5, store=True).timeline
    film(system, range(10, 24))
    assert timeline_numbered(system, number).merged_into is None
    end = film(system, [24])
    late = system.predict(0.5, origin=start, store=True).timeline
    assert [(timeline.parent, timeline.forked_from, timeline.merged_into) for timeline in system.timelines()[1:]] == [
        (1, start.id, end.id)
    ] * 2
    assert set(system.query("TIMELINES").graph().edges) == {
        ((a,), (b,)) for n in (number, late) for a, b in ((1, n), (n, 1))
    }
    assert not system.surprises()


def test_a_surprise_says_which_object_and_by_how_much(system):
    ball = ball_in(film(system, range(10)))
    number = system.predict(1, store=True).timeline
    film(system, range(10, 40), lambda frame: (100 + 8 * frame, 200 + 6 * max(frame - 15, 0)))
    (surprise,) = system.surprises()
    frame = round(surprise.stamp_ns * 30 / 1e9)
    assert (surprise.timeline, surprise.track, surprise.missing, surprise.supposed) == (
        number,
        ball.track,
        False,
        False,
    )
    assert (surprise.distance, surprise.seen.y - surprise.expected.y) == pytest.approx([6 * (frame - 15)] * 2, abs=1)
    assert frame < 25
    assert (timeline_numbered(system, number).diverged_at, timeline_numbered(system, number).merged_into) == (
        surprise.observation_id,
        None,
    )


def test_surprises_flag_a_vanished_object_as_missing_and_an_imagined_push_as_supposed(system):
    ball = ball_in(film(system, range(10)))
    plain = system.predict(1, store=True).timeline
    pushed = system.query("PREDICT FROM (FABRICATE FROM latest SET circle.mass = 1) FOR 1s FORCE (0, 900) ON circle")
    film(system, range(10, 40), lambda frame: (100 + 8 * frame, 200) if frame < 22 else None)
    assert {
        surprise.timeline: (surprise.track, surprise.missing, surprise.supposed) for surprise in system.surprises()
    } == {
        plain: (ball.track, True, False),
        pushed.observations[0].timeline: (ball.track, False, True),
    }


def test_a_goal_merges_when_the_scene_comes_to_look_like_it(system):
    film(system, range(10))
    reached, missed = (system.fabricate(Set("circle", {"x": 340, "y": y}), origin="latest").timeline for y in (200, 99))
    film(system, range(10, 40), lambda frame: (min(100 + 8 * frame, 340), 200))
    assert system.replay("circle", origin=f"@{timeline_numbered(system, reached).merged_into}").rows[0][
        "x"
    ] == pytest.approx(340, abs=13)
    assert (timeline_numbered(system, missed).merged_into, system.surprises()) == (None, [])


def test_a_fork_can_be_forked_kept_or_forgotten(system):
    first = system.fabricate(Add("circle", {"vx": 10}), keep=True)
    second = system.query(f"PREDICT FROM @{first.id} FOR 1s").observations[4]
    third = system.fabricate(Remove("circle"), origin=second)
    assert [
        (timeline.parent, timeline.forked_from, timeline.expires_in is None) for timeline in system.timelines()[1:]
    ] == [
        (None, None, True),
        (first.timeline, first.id, False),
        (second.timeline, second.id, False),
    ]
    assert system.query(f"KEEP TIMELINE {third.timeline}").rows[0]["expires_in"] is None
    system.query(f"FORGET TIMELINE {second.timeline}")
    assert system.replay(origin="all").observations == [first, third]
    with pytest.raises(VividNetError, match=f"no observation @{second.id}"):
        system.replay(origin=second)


def added(parts):
    names = ("x", "y", "angle", "width", "height")
    return [Add(part.symbol, {name: getattr(part, name) for name in names} | part.attributes) for part in parts]


def test_imagined_parts_are_recognised_and_a_broken_object_is_not(system):
    system.teach(photo(placed(HOUSE, 320, 240)), "a house")
    scene = system.fabricate(*added(placed(HOUSE, 50, 50, 1)))
    (house,) = scene.objects
    assert (house.symbol, house.angle, house.p) == ("house", pytest.approx(1, abs=0.02), pytest.approx(1, abs=0.05))
    (broken,) = system.fabricate(Set("triangle", {"x": 300}), Set("circle", {"y": -200}), origin=scene).objects
    assert (broken.track, broken.p, len(broken.parts)) == (house.track, 0, 4)
    apart = [replace(change, values={**change.values, "vx": 50 * n}) for n, change in enumerate(added(HOUSE))]
    assert len(system.fabricate(*apart).objects) == 4


def test_an_imagined_thing_raises_one_question_whose_answer_names_the_real_one(system, tmp_path):
    agent = Agent(Teacher(tmp_path / "state"), QuestionStore(tmp_path / "state"))
    imagined = [system.fabricate(*added(placed(HOUSE, 0, 0, turn)), Add("circle", {"x": 400})) for turn in (0, 2)]
    (question,), again = map(agent.imagine, imagined)
    assert (question.imagined_in, len(question.tracks), again) == (imagined[0].id, 4, [])
    assert question.text.startswith("I imagine")
    agent.answer(Answer("this is a house", question.id))
    assert [item.symbol for item in system.see(photo(placed(HOUSE, 300, 200, 0.5))).objects] == ["house"]


def test_questions_about_imagined_scenes_are_limited_in_number(system, tmp_path):
    agent = Agent(Teacher(tmp_path / "state"), QuestionStore(tmp_path / "state"))
    for count in range(2, 9):
        agent.imagine(system.fabricate(*added(shape("square", 42 * n) for n in range(count))))
    assert len(agent.questions) == MAX_IMAGINED
