"""Tests crossings, arrivals, near misses, photos, later names and another detector through the running nodes."""

import time
from itertools import count

import pytest
from helpers.nodes import PATIENCE_S, PICTURE, running
from helpers.pictures import HOUSE, photo, placed, shape

from vividnet_ros import Client
from vividnet_ros.ros.client.planner_client import wait_until
from vividnet_ros.ros.conversions import scenes

pytestmark = pytest.mark.slow


def test_a_client_asks_what_the_library_does(tmp_path):
    with running(tmp_path / "state", "/cell", "-p", "zones:=gate=400,0,400,480") as robot, Client("/cell") as client:
        robot.film_until(lambda: robot.link.open_questions and client.questions())
        robot.film_until(lambda: not robot.sees("square"), lambda stamp: robot.publish(photo([]), stamp))
        assert client.answer(client.questions()[0].id, "this is a house").symbol == "house"
        assert not client.questions()
        assert wait_until(lambda: robot.link.network().capsules, PATIENCE_S)
        robot.film_until(lambda: robot.latest.knowledge_revision, lambda stamp: robot.publish(photo([]), stamp))

        last = client.replay("house", last=True, photos=True, timeout=PATIENCE_S)
        assert last.rows[0]["x"] == pytest.approx(206, abs=6)
        assert 0 < time.time() - last.observations[0].clock < 5 * PATIENCE_S
        assert [each.last for each in last.photos] == [False, True]
        changes = client.changes(last.observations[0]).rows
        assert {(row["symbol"], row["change"]) for row in changes} == {("house", "gone"), ("circle", "gone")}

        steps, crossings = count(), []

        def roll(stamp_ns):
            ball = shape("circle", 330 + 4 * (next(steps) % 50), 400)
            robot.publish(photo([*placed(HOUSE[:3], 150, 150), ball]), stamp_ns)

        robot.film_until(lambda: client.arrivals((600, 0, 600, 480)).rows, roll)
        robot.film_until(lambda: crossings.extend(client.crossings()) or crossings, roll)
        assert (crossings[0].zone, crossings[0].symbol, crossings[0].pose.x) == ("gate", "circle", pytest.approx(400))
        for scene in (robot.latest, client.replay().observations[0]):
            ((missing,),) = (each.missing for each in scene.near_misses)
            assert (missing.x, missing.y) == pytest.approx((102, 156), abs=3)
        assert "needs a name" in robot.set_parameter("memory", "zones", "0,0,1,1").reason


def test_a_detector_s_topic_stands_in_for_perception(tmp_path):
    vision = pytest.importorskip("vision_msgs.msg")
    with running(tmp_path / "state", "/yolo", "-p", "detections:=/yolo/boxes") as robot:
        publisher, stamps = robot.link.node.create_publisher(vision.Detection2DArray, "/yolo/boxes", 10), []

        def send(stamp_ns, lag):
            """Publishes a frame, and the boxes of the one `lag` frames before."""
            robot.publish(PICTURE, stamp_ns)
            stamps.append(stamp_ns)
            message = vision.Detection2DArray(detections=[vision.Detection2D(), vision.Detection2D()])
            message.header.stamp = scenes.to_time(stamps[-1 - lag] if len(stamps) > lag else 1)
            cup = message.detections[0]
            cup.bbox.center.position.x, cup.bbox.center.position.y, cup.bbox.size_x, cup.bbox.size_y = (
                520.0,
                100.0,
                40.0,
                40.0,
            )
            cup.results.append(
                vision.ObjectHypothesisWithPose(hypothesis=vision.ObjectHypothesis(class_id="cup", score=0.9))
            )
            publisher.publish(message)

        def counted(cause):
            return any(values.get(f"boxes {cause}") for values in list(robot.diagnostics.values()))

        robot.film_until(lambda: robot.latest.sequence > 5 and counted("empty"), lambda stamp: send(stamp, 4))
        assert [(row["symbol"], row["x"]) for row in robot.link.query("REPLAY cup").rows] == [
            ("cup", pytest.approx(520))
        ]
        assert len(robot.link.predict(0.5).start.objects) == 1
        reports = robot.diagnostics.values()
        robot.film_until(
            lambda: any("too late" in each["message"] for each in list(reports)), lambda stamp: send(stamp, 999)
        )
        assert counted("late")
