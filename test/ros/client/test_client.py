"""Tests the planner's client against the running nodes. The tests supply the observations themselves."""

import subprocess
import sys

import cv2
import numpy as np
import pytest
import rclpy
from helpers.nodes import PATIENCE_S, running
from helpers.pictures import HOUSE, shape
from support.histories import history

from vividnet_ros import (
    Add,
    Client,
    Drive,
    Force,
    Impulse,
    Observation,
    Push,
    Set,
    Status,
    VividNet,
    VividNetError,
    msg,
    srv,
)
from vividnet_ros.memory.store import Store
from vividnet_ros.ros import qos
from vividnet_ros.ros.client.planner_client import wait_until
from vividnet_ros.ros.conversions import scenes

NAMESPACE = "/planning"


@pytest.fixture(scope="module")
def state(tmp_path_factory):
    state = tmp_path_factory.mktemp("state")
    store = Store(state)
    for frame in history(1100, 10):
        store.record(frame)
    return state


@pytest.fixture(scope="module")
def robot(state):
    with running(state, NAMESPACE) as robot:
        yield robot


@pytest.fixture(scope="module")
def client(robot):
    with Client(NAMESPACE) as client:
        client.wait_until_ready(PATIENCE_S)
        yield client


@pytest.mark.parametrize(
    "ask",
    [
        lambda api: api.replay("circle", 2),
        lambda api: api.replay(np.float64(2), source=None, page=None, last=np.True_, limit=np.int32(3), group_by=""),
        lambda api: (
            api.predict(
                origin=None,
                stamps_ns=api.query("REPLAY").origin_stamp_ns + np.arange(1, 3) * 10**8,
                uncertain=np.True_,
                keep=0,
            )
            .states.round(3)
            .tolist()
        ),
        lambda api: api.replay("triangle", last=True, where="x > 300"),
        lambda api: api.replay("*", origin="perceived", maps={"n": "count()"}, group_by=["floor(x / 200)", "symbol"]),
        lambda api: api.query("REPLAY square FROM perceived WHERE id < 3 RENDER FROM (9, 9)"),
        lambda api: [(len(page.rows), page.rows[-1]) for page in api.pages("REPLAY * FROM perceived MAP x AS a")],
        lambda api: api.timelines()[0],
        lambda api: api.predict(1, start=Observation((shape("circle", track=1),)), gravity=(0, 8)).states.tolist(),
    ],
)
def test_the_client_answers_as_the_in_process_library_does(client, state, ask):
    with VividNet(state) as local:
        assert ask(client) == ask(local)


@pytest.mark.parametrize(
    "text",
    [
        "REPLAY FROM perceived\nWHERE distance(#1, #999) < 1",
        "REPLAY * FROM all MAP 1 + symbol AS a",
        "REPLAY WHERE #77.x > 1",
        "PREDICT FOR 1s UNTIL sqare.x > 1",
    ],
)
def test_a_query_error_gives_its_position_whichever_node_finds_it(client, state, text):
    with pytest.raises(VividNetError, match=r"line \d, column") as remote:
        client.query(text)
    with VividNet(state) as local, pytest.raises(VividNetError) as refusal:
        local.query(text)
    assert (str(remote.value), remote.value.status) == (str(refusal.value), refusal.value.status)


@pytest.mark.parametrize(
    ("ask", "cause"),
    [
        (lambda api: api.query(None), "in text, None must be of type str"),
        (lambda api: api.replay(origin=12), "12 must be of type str or Observation"),
        (lambda api: api.replay(["a", "b"]), "in subjects"),
        (lambda api: api.predict(1, Impulse(0.5, 1)), "0.5 must be of type int"),
        (lambda api: api.predict(1, candidates=[Impulse(2)]), "in candidates"),
        (lambda api: api.predict(1, Drive(2, ((1.0, (3, 4)),))), "must be of type Pose"),
        (lambda api: api.predict(1, store="yes"), "must be of type bool"),
        (lambda api: api.fabricate(Add("square", {"x": None})), "in changes, None"),
        (lambda api: api.teach_scene(Observation(source=7), "a cart"), "in scene, 7"),
    ],
)
def test_an_argument_of_the_wrong_type_is_refused_by_name(client, system, ask, cause):
    for planner in (client, system):
        with pytest.raises(VividNetError, match=cause):
            ask(planner)


def test_typed_pages_and_time_lines(robot, client):
    fields = {
        "origin": msg.Origin(kind=msg.Origin.PERCEIVED),
        "symbols": ["*"],
        "map_names": ["a"],
        "map_expressions": ["x"],
    }
    first = robot.call(srv.Replay, "replay", **fields)
    second = robot.call(srv.Replay, "replay", page=first.next_page, **fields)
    assert [(reply.status, len(reply.columns[0].numbers)) for reply in (first, second)] == [
        (Status.TRUNCATED, 10000),
        (0, 1000),
    ]
    last = robot.call(srv.Replay, "replay", origin=fields["origin"], tracks=[3], last=True)
    assert last.origin_id == client.replay(3, last=True).origin_id > 0
    number = client.fabricate(Add("circle")).timeline
    (kept,) = robot.call(srv.Timelines, "timelines", action=srv.Timelines.Request.KEEP, number=number).timelines
    assert (kept.number, kept.kind, kept.expires_in) == (number, msg.Observation.FABRICATED, [])


def test_a_planner_asks_from_inside_its_own_callback(client):
    context, ends = rclpy.Context(), []
    rclpy.init(context=context)
    node, executor = (
        rclpy.create_node("planner", context=context),
        rclpy.executors.SingleThreadedExecutor(context=context),
    )

    def plan():
        scene = client.fabricate(Add("circle", {"mass": 2}))
        shots = [[Impulse(scene.objects[0].track, strength)] for strength in (2, 4)]
        ends.extend(client.predict(1, Force(0, fy=4), origin=scene, candidates=shots).states[:, -1, 0, :2].ravel())

    node.create_timer(0.01, plan)
    executor.add_node(node)
    while not ends:
        executor.spin_once()
    rclpy.shutdown(context=context)
    assert ends == pytest.approx([1, 1, 2, 1], abs=0.01)


def test_an_imagined_thing_is_asked_about_with_its_picture_and_a_planner_teaches_it(robot, client):
    parts = [Add(part.symbol, {name: getattr(part, name) for name in ("x", "y", "width", "height")}) for part in HOUSE]
    imagined = client.fabricate(*parts)
    assert wait_until(lambda: robot.link.open_questions, PATIENCE_S)
    (question,) = robot.link.open_questions
    assert question.imagined_in == imagined.id
    assert cv2.imdecode(np.frombuffer(robot.link.picture(question.id), np.uint8), 1).std() > 30
    assert client.teach_scene(imagined, "this is a house").symbol == "house"
    assert wait_until(lambda: not robot.link.open_questions and client.fabricate(*parts).objects[0].parts, PATIENCE_S)


def test_a_surprise_comes_while_a_slow_query_runs_and_its_caller_has_given_up(robot, client):
    slow = "REPLAY * FROM perceived MAP " + ", ".join(f"max(distance(#{n % 10 + 1}) + {n}) AS d{n}" for n in range(99))
    with pytest.raises(VividNetError, match="ran past the limit") as refusal:
        client.query(slow, timeout=0.2)
    assert refusal.value.status is Status.TIMED_OUT
    slow_client = robot.link.node.create_client(srv.Query, "query")
    assert slow_client.wait_for_service(PATIENCE_S)
    answer = slow_client.call_async(srv.Query.Request(text=slow))
    publisher = robot.link.node.create_publisher(msg.Observation, "observations", qos.HISTORY)
    assert wait_until(lambda: publisher.get_subscription_count() >= 4, PATIENCE_S)

    def show(n, y):
        frame = Observation((shape("circle", 0, y, track=5000),), n * 10**8, source="other", sequence=n)
        publisher.publish(scenes.to_observation(frame))
        assert wait_until(
            lambda: [scene.stamp_ns for scene in client.replay().observations] == [frame.stamp_ns], PATIENCE_S
        )

    show(1, 0)
    goal = client.fabricate(Set(5000, {"y": 99}), origin="latest")
    future = client.predict(0.1, step=0.1, store=True)
    show(2, 99)
    surprises = []
    assert wait_until(lambda: surprises.extend(client.surprises()) or surprises, PATIENCE_S)
    assert [(surprise.timeline, surprise.track, surprise.distance) for surprise in surprises] == [
        (future.timeline, 5000, pytest.approx(99))
    ]
    assert (
        next(timeline for timeline in client.timelines() if timeline.number == goal.timeline).merged_into
        == surprises[0].observation_id
    )
    assert not answer.done()


def test_a_client_with_no_nodes_says_so_needs_no_torch_and_may_be_left_open():
    script = """
import sys, pytest, vividnet_ros
client = vividnet_ros.Client("/nobody")
with pytest.raises(vividnet_ros.VividNetError, match="the query node is not running"):
    client.wait_until_ready(0.1)
with vividnet_ros.Client("/nobody") as closed:
    pass
with pytest.raises(vividnet_ros.VividNetError, match="closed"):
    closed.replay()
assert "torch" not in sys.modules
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (0, "")


def test_pushes_and_other_actions_travel_in_one_batch(client, state):
    scene = Observation((shape("square", width=60, track=1), shape("circle", 0, 200, track=2, mass=1)))
    candidates = [[Push((-50, 0), (60, 0), 100, 10)], [], [Push((0, 60), (0, 10), 100, 20, time=0.5), Impulse(2, 10)]]
    future = client.predict(2, Force(2, fy=5), start=scene, candidates=candidates)
    assert future.states[:, -1, 0, :2] == pytest.approx(np.array([(100, 0), (0, 0), (0, -40)]), abs=0.5)
    assert [contact.tracks for contact in future.contacts.of(0)] == [(1, 0)]
    with VividNet(state) as local:
        assert future.states == pytest.approx(
            local.predict(2, Force(2, fy=5), start=scene, candidates=candidates).states
        )


def test_a_push_is_act_3_with_further_columns(robot):
    request = {
        "start": [scenes.to_observation(Observation((shape("square", width=60, track=1),)))],
        "duration": scenes.to_duration(2 * 10**9),
        "step": scenes.to_duration(2 * 10**9),
    }
    push = msg.Actions(candidates=[0], acts=[3], tracks=[0], times=[0.0], values=[-50.0, 0.0, 0.0])
    columns = ["x", "y", "angle", "end_x", "end_y", "speed", "radius"]
    assert ", ".join(columns) in str(robot.refusal(srv.Predict, "predict", actions=push, **request))
    push.columns, push.values = columns, [-50.0, 0.0, 0.0, 60.0, 0.0, 100.0, 10.0]
    assert robot.call(srv.Predict, "predict", actions=push, **request).roll_out.states[0] == pytest.approx(100, abs=0.5)
    push.values[5] = 0.0
    assert "a push's speed is 0" in str(robot.refusal(srv.Predict, "predict", actions=push, **request))
