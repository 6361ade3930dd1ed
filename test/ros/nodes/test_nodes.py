"""Tests the five nodes end to end, as `vividnet up` starts them, over DDS."""

import json
import signal
import subprocess
import threading
import time
from itertools import takewhile

import cv2
import numpy as np
import pytest
from helpers.learnt_models import episodes, record_episodes
from helpers.nodes import PATIENCE_S, PICTURE, running
from helpers.pictures import shape
from support.worlds import WORLDS

from vividnet_ros import Observation, Status, VividNet, VividNetError, msg, srv
from vividnet_ros.learning.answers.answer_parser import Answer
from vividnet_ros.ros import qos
from vividnet_ros.ros.client.planner_client import wait_until
from vividnet_ros.ros.conversions import scenes

WITHOUT_PHYSICS = ("perception", "memory", "meta_learning", "query")


def test_an_object_is_asked_about_taught_and_still_known_after_a_restart(tmp_path):
    state = tmp_path / "state: 1"
    with running(state, "/loop") as robot:
        robot.film_until(lambda: robot.link.open_questions)
        (question,) = robot.link.open_questions
        assert len(question.tracks) == 4
        robot.film_until(lambda: robot.latest.stamp_ns > question.stamp_ns + 5e8)
        marked = cv2.imdecode(np.frombuffer(robot.link.picture(question.id), np.uint8), 1)
        assert marked[240, 200] == pytest.approx(PICTURE[240, 200].astype(int), abs=12)
        assert marked[100, 520].max() < PICTURE[100, 520].max() / 2

        command = ["vividnet", "console", "--namespace", "/loop"]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as console:
            console.stdin.write("???\nThis is a house!\n")
            console.stdin.flush()
            try:
                robot.film_until(lambda: robot.sees("house") and not robot.link.open_questions)
                output = list(takewhile(lambda line: "I learnt" not in line, console.stdout))
            finally:
                console.send_signal(signal.SIGINT)
                console.communicate(timeout=PATIENCE_S)
        assert console.returncode == 0
        assert all(words in "".join(output) for words in (question.text, "names nothing"))
        before = {item.track for item in robot.latest.walk()}

    with VividNet(state) as offline:
        assert offline.query("REPLAY house FROM perceived LIMIT 1").rows

    with running(state, "/loop", stop=signal.SIGTERM) as robot:
        robot.film_until(lambda: robot.sees("house"))
        assert not before & {item.track for item in robot.latest.walk()}
        robot.film_until(lambda: len(robot.link.query("REPLAY FROM perceived GROUP BY episode").groups) == 2)


@pytest.mark.slow
def test_a_question_outlives_its_node_and_knowledge_is_edited_live(tmp_path):
    state = tmp_path / "state"
    with running(state, "/kept", stop=signal.SIGTERM, nodes=("perception", "meta_learning")) as robot:
        robot.film_until(lambda: robot.link.open_questions and list(state.glob("questions/*.jpg")))
        (asked,), before = robot.link.open_questions, {item.track for item in robot.latest.walk()}

    def command(*arguments):
        words = ["vividnet", "knowledge", *arguments, "--live", "--namespace", "/kept"]
        return subprocess.run(words, capture_output=True, text=True, check=True).stdout

    with running(state, "/kept", "--web", "--port", "0", nodes=WITHOUT_PHYSICS) as robot:
        assert wait_until(lambda: robot.link.open_questions == (asked,), PATIENCE_S)
        assert wait_until(lambda: "web console is at http://127.0.0.1:" in state.with_suffix(".log").read_text(), 60)
        assert [suggestion.text for suggestion in asked.suggestions] == ["this is a ...", "ignore this"]
        assert robot.link.picture(asked.id).startswith(b"\xff\xd8")
        lesson = robot.link.tell(Answer(question_id=asked.id, symbol="house")).lesson
        assert robot.link.tell(Answer("a house", asked.id)).lesson == 0
        with pytest.raises(VividNetError, match=f"conflicts with lesson {lesson}"):
            robot.link.tell(Answer("a barn", asked.id))
        robot.film_until(lambda: robot.sees("house"))
        assert not before & {item.track for item in robot.latest.walk()}

        assert "Renamed" in command("rename", "house", "villa")
        robot.film_until(lambda: robot.sees("villa"))
        robot.film_until(lambda: robot.link.query("REPLAY villa FROM perceived LIMIT 1").rows)
        robot.link.knowledge.undo(lesson)
        robot.film_until(
            lambda: not robot.sees("villa") and [question.id for question in robot.link.open_questions] == [asked.id]
        )
        assert robot.link.query("REPLAY villa FROM perceived LIMIT 1").rows
        assert "Nothing has been taught" in command("list")
        assert robot.refusal(srv.EditKnowledge, "knowledge/edit", action=9).status is Status.INVALID


class TestServices:
    @pytest.fixture(scope="class")
    @staticmethod
    def robot(tmp_path_factory):
        with running(tmp_path_factory.mktemp("nodes") / "state", "/services") as robot:
            robot.film_until(
                lambda: robot.link.open_questions and robot.link.query("REPLAY FROM perceived LIMIT 1").rows
            )
            robot.link.tell(Answer("house", robot.link.open_questions[0].id))
            robot.film_until(lambda: robot.sees("house"))
            assert wait_until(lambda: robot.link.query("REPLAY house").rows, PATIENCE_S)
            yield robot

    def test_text_queries_cross_all_three_nodes(self, robot):
        text = "PREDICT FROM (FABRICATE FROM latest ADD circle(x=20, y=240, vx=300) AS shot) "
        text += "FOR 1s STEP 0.5s FORCE (0, 1) ON shot RENDER"
        done = subprocess.run(
            ["vividnet", "query", text, "--live", "--json", "--namespace", "/services"],
            capture_output=True,
            check=False,
        )
        assert done.returncode == 0, done.stderr
        result = json.loads(done.stdout)
        house = next(item for item in result["observations"][-1]["objects"] if item["symbol"] == "house")
        assert house["vx"] > 30
        assert len(result["frames"]) == 2
        (row,) = robot.link.query(f"REPLAY house FROM @{result['observations'][-1]['id']}").rows
        assert row["x"] == pytest.approx(house["x"])

    def test_typed_replay(self, robot):
        reply = robot.call(
            srv.Replay,
            "replay",
            symbols=["circle"],
            map_names=["far"],
            map_expressions=["x > 400"],
            group_by=["far"],
            render=True,
        )
        assert sorted(group.key.numbers[0] for group in reply.groups) == [0, 1]
        assert (len(reply.frames), reply.origin_id) == (1, reply.observations[0].id)

    def test_typed_fabricate_then_predict(self, robot):
        ball = msg.Change(symbol="circle", names=["x", "vx"], values=[10.0, 50.0])
        scene = robot.call(
            srv.Fabricate, "fabricate", origin=msg.Origin(kind=msg.Origin.NOTHING), changes=[ball]
        ).observation
        stamps = [scenes.to_time(10**9), scenes.to_time(3 * 10**9)]
        inline = robot.call(srv.Predict, "predict", start=[scene], stamps=stamps, render=True)
        assert list(inline.roll_out.states[::6]) == pytest.approx([60, 160])
        assert (inline.roll_out.first_id, len(inline.frames)) == (0, 2)
        origin = msg.Origin(kind=msg.Origin.OBSERVATION, number=scene.id)
        stored = robot.call(srv.Predict, "predict", origin=origin, stamps=stamps, until="circle.x > 85", store=True)
        assert robot.link.query(f"REPLAY FROM @{stored.roll_out.first_id + 1}").rows[0]["time"] == pytest.approx(
            1.5, abs=1e-3
        )

    def test_a_driven_body_in_the_latest_scene(self, robot):
        disc = next(item for item in robot.latest.objects if item.symbol == "circle")
        drive = msg.Drive(
            track=disc.track, times=[scenes.to_duration(10**9)], poses=[scenes.to_observation(robot.latest).camera]
        )
        drive.poses[0].position.x = 600.0
        reply = robot.call(srv.Predict, "predict", duration=scenes.to_duration(10**9), drives=[drive], store=True)
        roll_out = reply.roll_out
        assert reply.origin_id == robot.link.query("REPLAY").rows[0]["id"]
        states = np.reshape(roll_out.states, (30, 2, len(roll_out.columns)))
        assert states[-1, list(roll_out.tracks).index(disc.track), :2] == pytest.approx((600, 0))

    def test_a_batch_of_shots_comes_back_packed_with_its_contacts(self, robot):
        tracks = {item.symbol: item.track for item in robot.latest.objects}
        shots = msg.Actions(count=3, candidates=[0, 2], acts=[msg.Actions.IMPULSE] * 2, tracks=[tracks["circle"]] * 2)
        shots.times, shots.values = [0.0, 0.0], [100.0, 0.0, 0.0, -640.0, 280.0, 0.0]
        when = [scenes.to_time(time.time_ns() + 10**9)]
        roll_out = robot.call(srv.Predict, "predict", stamps=when, actions=shots).roll_out
        x = np.reshape(roll_out.states, (3, 2, 6))[:, list(roll_out.tracks).index(tracks["circle"]), 0]
        assert x[0] > 580
        assert x[1] == pytest.approx(520, abs=1)
        assert (set(roll_out.contacts.candidates), set(roll_out.contacts.tracks)) == ({2}, set(tracks.values()))

    def test_refusals_carry_a_status_and_leave_the_nodes_running(self, robot):
        second, instant = scenes.to_duration(10**9), scenes.to_duration(1)
        for status, service, name, fields in (
            (Status.INVALID, srv.Query, "query", {"text": "REPLAY circle FORM latest"}),
            (Status.UNKNOWN_OBJECT, srv.Query, "query", {"text": "REPLAY FROM @999999"}),
            (Status.OVER_LIMIT, srv.Query, "query", {"text": "PREDICT FOR 1e12s"}),
            (Status.STALE, srv.Query, "query", {"text": "REPLAY", "max_age": instant}),
            (Status.STALE, srv.Predict, "predict", {"duration": second, "origin": msg.Origin(source="/other")}),
            (Status.INVALID, srv.Predict, "predict", {}),
            (Status.STALE, srv.Predict, "predict", {"duration": second, "origin": msg.Origin(max_age=instant)}),
            (Status.INVALID, srv.Predict, "predict", {"duration": second, "actions": msg.Actions(tracks=[1])}),
            (Status.INVALID, srv.SetProperties, "physics/set", {"subject": "world", "names": ["drag"]}),
            (Status.UNKNOWN_OBJECT, srv.SetProperties, "physics/set", {"subject": "9", "taken_back": ["drag"]}),
            (
                Status.INVALID,
                srv.Predict,
                "predict",
                {"duration": second, "start": [msg.Observation(instances=[msg.Instance()])]},
            ),
            (Status.UNKNOWN_OBJECT, srv.Predict, "predict", {"duration": second, "forces": [msg.Force(track=1)]}),
            (Status.INVALID, srv.Replay, "replay", {"map_names": ["a"]}),
            (Status.INVALID, srv.Fabricate, "fabricate", {"changes": [msg.Change(operation=9)]}),
            (Status.UNKNOWN_OBJECT, srv.GetQuestionPicture, "oracle/picture", {"question_id": 1}),
        ):
            assert robot.refusal(service, name, **fields).status is status, fields
        with pytest.raises(VividNetError, match="never asked"):
            robot.link.tell(Answer("this is a ship", 1))
        assert robot.link.query("REPLAY house").rows

    def test_concurrent_callers_each_get_their_own_answer(self, robot):
        answers = []

        def ask(n):
            answers.append(
                robot.link.query(f"PREDICT FROM (FABRICATE ADD circle(vx={n})) FOR 1s").observations[-1].objects[0].x
                - n
            )

        threads = [threading.Thread(target=ask, args=(n,)) for n in range(5)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        assert answers == pytest.approx([0] * 5)


@pytest.mark.slow
def test_physics_learns_in_the_background_and_serves_meanwhile(tmp_path):
    state, second = tmp_path / "state", scenes.to_duration(10**9)
    record_episodes(state, episodes(WORLDS["tilted"], 7, 90)).close()
    (tmp_path / "own.yaml").write_text("/**:\n  ros__parameters:\n    learn_period: 1.0\n")
    ball = scenes.to_observation(Observation((shape("circle", track=1),)))
    with running(state, "/learning", "--params-file", tmp_path / "own.yaml") as robot:
        models, falls = [], []
        robot.link.node.create_subscription(msg.PhysicsModel, "physics/model", models.append, qos.LATCHED)

        def learnt():
            falls.append(
                robot.call(srv.Predict, "predict", start=[ball], duration=second, step=second).roll_out.states[1]
            )
            return falls[-1] and models and models[-1].revision == 1

        robot.film_until(learnt)
        assert (falls[0], falls[-1]) == pytest.approx((0, 105), abs=2)
        assert robot.set_parameter("physics", "learn_period", 0.0).successful
        study = robot.link.learn_physics()
        assert (study.frames, study.revision) == (630, 1 + study.adopted)
        robot.link.set_physics("world", {"gravity_y": 20, "drag": None})
        assert {entry.name: entry.basis for entry in robot.link.physics() if entry.subject == "world"}[
            "gravity_y"
        ] == "stated"
        assert wait_until(lambda: models[-1].revision == study.revision + 1, PATIENCE_S)
        with VividNet(state) as beside, pytest.raises(VividNetError, match="--live"):
            beside.learn_physics()
    with VividNet(state) as offline:
        (fallen,) = offline.query("PREDICT FROM (FABRICATE ADD circle()) FOR 1s").observations[-1].objects
        assert fallen.centre == pytest.approx(-65 + 10j, abs=2)


@pytest.mark.parametrize(
    ("nodes", "knowledge", "parameters", "cause"),
    [
        ("meta_learning,query", "{", "threads: 1", "knowledge.json is not readable"),
        ("perception", None, "threads: many", "threads"),
        ("memory,query", None, "threads: [", "parameter file cannot be read"),
    ],
)
def test_up_stops_with_the_cause_when_a_node_cannot_start(tmp_path, nodes, knowledge, parameters, cause):
    if knowledge:
        (tmp_path / "knowledge.json").write_text(knowledge)
    (tmp_path / "own.yaml").write_text(f"/**:\n  ros__parameters:\n    {parameters}\n")
    command = ["vividnet", "--state", tmp_path, "up", "--nodes", nodes, "--params-file", tmp_path / "own.yaml"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_S, check=False)
    assert done.returncode == 2
    assert cause in done.stderr
    assert "Traceback" not in done.stderr
