"""Runs the nodes on a depth camera's topics, and answers their question about some solids."""

import cv2
import numpy as np
import pytest
from helpers.arrangements import CAN, TRAIN, put
from helpers.depth_camera import LENS, DepthCamera
from helpers.nodes import none_until_ready, running

from vividnet_ros.learning.answers.answer_parser import Answer
from vividnet_ros.ros.client.cli_node import DepthPublisher


@pytest.mark.slow
def test_solids_are_asked_about_with_a_picture_and_then_recognised(tmp_path):
    picture, millimetres, labels = DepthCamera().render(*zip(*put(TRAIN, heading=3.0), *put(CAN, 0.2), strict=True))
    options = "--depth", "/blocks/depth", "--profile", "objects"
    with running(tmp_path / "state", "/blocks", *options, nodes=("perception", "meta_learning")) as robot:
        publish_depth = DepthPublisher(robot.link.node, robot.camera)

        def send(stamp_ns):
            publish_depth(millimetres / 1000, LENS, stamp_ns)
            robot.publish(picture, stamp_ns)

        robot.film_until(lambda: len(robot.link.open_questions) == 2, send)
        train = max(robot.link.open_questions, key=lambda question: len(question.tracks))
        assert train.text == "I see 2 boxes, 1 cylinder and 1 sphere that stay together. What is this?"
        robot.film_until(none_until_ready(lambda: robot.link.picture(train.id)), send)
        marked = cv2.imdecode(np.frombuffer(robot.link.picture(train.id), np.uint8), 1)
        assert np.median(marked[labels == 2] / picture[labels == 2].clip(1)) == pytest.approx(1, abs=0.1)
        assert marked[labels == 5].mean() < picture[labels == 5].mean() / 2
        robot.link.tell(Answer("this is a train", train.id))
        robot.film_until(lambda: robot.sees("train"), send)
        assert len(robot.link.open_questions) == 1
