"""Tests that conversions to and from ROS messages lose nothing."""

import re
from dataclasses import replace

import numpy as np
import pytest
from helpers import ROOT
from helpers.pictures import HOUSE, primitives, shape
from helpers.predictions import four_walls, roll_out
from hypothesis import given
from hypothesis import strategies as st
from rclpy.serialization import deserialize_message, serialize_message

from vividnet_ros import Instance, Observation, Pose, Result, Status, Surprise, Timeline, __version__, msg, srv
from vividnet_ros.capsules.knowledge.lessons import EditAction, Remedy
from vividnet_ros.learning.answers.answer_parser import Answer
from vividnet_ros.learning.editing.edits import EditRequest
from vividnet_ros.learning.questions.question import Learnt, Question, Suggestion
from vividnet_ros.memory.origin import From
from vividnet_ros.memory.replay.result import Group, Link
from vividnet_ros.query.language.parser import parse_query
from vividnet_ros.ros.conversions import oracle, physics, requests, results, scenes, timelines
from vividnet_ros.scene.model import Ending, Kind, Sighting, frame_view
from vividnet_ros.scene.motion.actions import ActionKind, Actions, Drive, Force
from vividnet_ros.scene.motion.trajectory import Contact


def sent(message):
    return deserialize_message(serialize_message(message), type(message))


@given(st.lists(primitives(), max_size=3), st.sampled_from(Kind), st.sampled_from(Sighting), st.sampled_from(Ending))
def test_an_observation_survives_serialisation(items, kind, sighting, ending):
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


def test_a_prediction_s_request_survives_serialisation():
    request = parse_query("PREDICT FOR 1.5s STEP 5ms UNTIL not (a.x < 2) KEEP RENDER FROM (1, 2)").request
    actions = Actions(3, gravity=1 + 2j).including([Force(7, 1, 2, 3)], [[], [Drive(8, ((0.5, Pose(4, 5, 6)),))]])
    request = replace(request, actions=actions)
    back = requests.from_predict(sent(requests.to_predict(request)))
    assert (replace(back, actions=None), repr(back.actions)) == (replace(request, actions=None), repr(actions))


def test_a_result_survives_as_json_and_is_listed_as_columns():
    result = Result(
        [Observation(HOUSE, id=3)],
        [{"a": 1.5, "b": "é", "c": True}, {"a": None, "b": 2**53 - 1}],
        [Group(("x", 1.0), (0,)), Group((None, False), (1,))],
        [Link(1, 0, 7)],
        [b"png"],
        [Contact((1, 2), 3, 4.0, 5.0, 6.0)],
        "1:2:3:4",
    )
    assert results.from_query_reply(sent(results.to_query_reply(result))) == result
    reply, kinds = sent(results.to_replay_reply(result)), msg.Column
    assert (reply.status, reply.next_page) == (Status.TRUNCATED, "1:2:3:4")
    assert [(column.name, list(column.types), list(column.numbers), column.texts) for column in reply.columns] == [
        ("a", [kinds.NUMBER, kinds.UNDEFINED], [1.5, 0], []),
        ("b", [kinds.TEXT, kinds.INTEGER], [0, 2**53 - 1], ["é", ""]),
        ("c", [kinds.BOOLEAN, kinds.ABSENT], [1, 0], []),
    ]
    assert [(list(group.follows), list(group.times)) for group in reply.groups] == [([1], [7]), ([], [])]


def test_time_lines_and_surprises_survive_serialisation():
    for timeline in (Timeline(1, Kind.PERCEIVED), Timeline(2, Kind.PREDICTED, 1, 3, 4, 5, 0, 7, 8, 9, 0.0)):
        assert timelines.from_timeline(sent(timelines.to_timeline(timeline))) == timeline
    surprise = Surprise(2, 3, 4, "/cam", 5, "ship", Pose(1, 2), Pose(3, 4), 2.5, 0.25, True, True)
    assert timelines.from_surprise(sent(timelines.to_surprise(surprise))) == surprise
    assert [getattr(srv.Timelines.Request, action.name) for action in timelines.TIMELINE_ACTIONS] == [0, 1, 2]


def test_a_roll_out_survives_serialisation():
    trajectory = roll_out([shape("circle", vx=500), *four_walls()], actions=Actions(2), uncertain=True)
    back = physics.from_roll_out(sent(physics.to_roll_out(trajectory)), trajectory.start)
    assert np.array_equal(back.states, trajectory.states)
    assert back.contacts.of(1) == trajectory.contacts.of(1) != []


@pytest.mark.parametrize("remedy", [remedy for remedy in Remedy if remedy is not Remedy.NONE])
def test_the_oracles_messages_survive_serialisation(remedy):
    question = Question(1, "Is it?", (2, 3), "/cam", 4, suggestions=(Suggestion("yes", remedy, 0.25, "door", "open"),))
    assert oracle.from_question(sent(oracle.to_question(question))) == question
    for answer in (Answer("yes", 1), Answer("", 0, (2,), "door", remedy, "open", True, 0.0, Observation(HOUSE))):
        assert oracle.from_answer(message := sent(oracle.to_answer(answer, 7))) == answer
    assert message.remedy == getattr(msg.OracleAnswer, remedy.name)
    learnt = Learnt(remedy, "door", "I learnt it.", "open", 5)
    assert oracle.from_result(sent(oracle.to_result(learnt))) == learnt


@pytest.mark.parametrize("action", EditAction)
def test_an_edit_survives_serialisation(action):
    request = sent(oracle.to_edit(change := EditRequest(action, "a", "b", 3, "{}")))
    assert (oracle.from_edit(request), request.action) == (change, getattr(srv.EditKnowledge.Request, action.name))


def test_message_constants_and_the_package_version_match_the_python_code():
    assert all(getattr(msg.Status, status.name) == status for status in Status)
    # A released message never changes, so the later kinds have no constant in it.
    assert [getattr(msg.Actions, kind.name, None) for kind in ActionKind] == [*range(ActionKind.PUSH), None, None]
    assert (ActionKind.PUSH, ActionKind.REMOVAL) == (3, 4)
    assert all(getattr(msg.Origin, origin.name) == origin for origin in From)
    assert re.search("<version>(.*)</version>", ROOT.joinpath("package.xml").read_text())[1] == __version__
