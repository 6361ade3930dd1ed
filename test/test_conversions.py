import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from futures import pen, rolled
from hypothesis import given
from hypothesis import strategies as st
from props import HOUSE, primitives, shape
from rclpy.serialization import deserialize_message, serialize_message

from vividnet_ros import Instance, Observation, Pose, Result, Status, __version__, msg, srv
from vividnet_ros.capsules.knowledge import Action, Remedy
from vividnet_ros.learning.answers import Answer
from vividnet_ros.learning.edits import Change
from vividnet_ros.learning.questions import Learnt, Question, Suggestion
from vividnet_ros.memory.origin import From
from vividnet_ros.memory.result import Group
from vividnet_ros.query.parser import parse_query
from vividnet_ros.ros.conversions import oracle, physics, requests, results, scenes
from vividnet_ros.scene.actions import Act, Actions, Drive, Force
from vividnet_ros.scene.model import Ending, Kind, Sighting, frame_view


def sent(message):
    return deserialize_message(serialize_message(message), type(message))


@given(st.lists(primitives(), max_size=3), st.sampled_from(Kind), st.sampled_from(Sighting), st.sampled_from(Ending))
def test_an_observation_survives_the_wire(items, kind, sighting, ending):
    whole = Instance("häus", 1001, 5, parts=HOUSE, sighting=sighting, last_seen_ns=7, position_sigma=0.5, route=2)
    scene = Observation(
        (whole, *items),
        2 * 10**18 + 1,
        kind,
        "/cam",
        3,
        "lens",
        camera=Pose(1, 2, 0),
        view=frame_view(4, 3),
        ended=((9, ending),),
        id=4,
    )
    message = sent(scenes.to_observation(scene))
    assert message.kind == getattr(msg.Observation, kind.name)
    assert message.instances[0].sighting == getattr(msg.Instance, sighting.name)
    assert message.ended[0].reason == getattr(msg.EndedTrack, ending.name)
    back = scenes.from_observation(message)
    for got, item in zip(back.objects, scene.objects, strict=True):
        assert got.contour == pytest.approx(item.contour)
        assert replace(got, contour=item.contour) == item
    assert replace(back, objects=scene.objects) == scene


def test_requests_and_results_survive_the_wire():
    text = "REPLAY a, b FROM @3 WHERE (x + 1) * 2 > -y MAP not true AS m "
    text += "GROUP BY (m), -x HAVING count() > 1 ORDER BY #4.x DESC LIMIT 0"
    replay, predict = (
        parse_query(text).request,
        parse_query("PREDICT FOR 1.5s STEP 5ms UNTIL not (a.x < 2) RENDER").request,
    )
    assert requests.from_replay(sent(requests.to_replay(replay))) == replay
    predict = replace(predict, actions=Actions(3).including([Force(7, 1, 2, 3)], [Drive(8, ((0.5, Pose(4, 5, 6)),))]))
    assert repr(requests.from_predict(sent(requests.to_predict(predict)))) == repr(predict)
    rows = [{"a": 1.5, "b": "é", "c": True}, {"a": None, "b": 2**53 - 1}]
    result = Result(
        rows=rows,
        groups=[Group(("x", 1.0), (0,)), Group((None, False), (1,))],
        links=[(1, 0)],
        frames=[b"png"],
        truncated=True,
    )
    assert repr(results.from_replay_reply(sent(results.to_replay_reply(result)))) == repr(result)


def test_a_roll_out_survives_the_wire():
    trajectory = rolled([shape("circle", vx=500), *pen()], actions=Actions(2), uncertain=True)
    back = physics.from_roll_out(sent(physics.to_roll_out(trajectory)), trajectory.start)
    assert np.array_equal(back.states, trajectory.states)
    assert back.contacts.of(1) == trajectory.contacts.of(1) != []


@pytest.mark.parametrize("remedy", [remedy for remedy in Remedy if remedy is not Remedy.NONE])
def test_the_oracles_messages_survive_the_wire(remedy):
    question = Question(1, "Is it?", (2, 3), "/cam", 4, suggestions=(Suggestion("yes", remedy, 0.25, "door", "open"),))
    assert oracle.from_question(sent(oracle.to_question(question))) == question
    for answer in (Answer("yes", 1), Answer("", 0, (2,), "door", remedy, "open", True, 0.0)):
        assert oracle.from_answer(message := sent(oracle.to_answer(answer, 7))) == answer
    assert message.remedy == getattr(msg.OracleAnswer, remedy.name)
    learnt = Learnt(remedy, "door", "I learnt it.", "open", 5)
    assert oracle.from_result(sent(oracle.to_result(learnt))) == learnt


@pytest.mark.parametrize("action", Action)
def test_an_edit_survives_the_wire(action):
    request = sent(oracle.to_edit(change := Change(action, "a", "b", 3, "{}")))
    assert (oracle.from_edit(request), request.action) == (change, getattr(srv.EditKnowledge.Request, action.name))


def test_numbers_that_are_stated_twice_agree():
    assert all(getattr(msg.Status, status.name) == status for status in Status)
    assert all(getattr(msg.Actions, act.name) == act for act in Act)
    assert all(getattr(msg.Origin, origin.name) == origin for origin in From)
    assert (
        re.search("<version>(.*)</version>", Path(__file__).parents[1].joinpath("package.xml").read_text())[1]
        == __version__
    )
