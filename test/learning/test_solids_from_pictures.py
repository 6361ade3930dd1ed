"""Teaches solids from a depth camera's pictures, and looks for them from other sides."""

import math

import numpy as np
import pytest
from helpers.arrangements import ARCH, CAN, TRAIN, mirrored, put
from helpers.depth_camera import LENS, DepthCamera, looking

from vividnet_ros import VividNet
from vividnet_ros.learning.agent import Agent
from vividnet_ros.learning.answers.teacher import Teacher
from vividnet_ros.learning.questions.question_store import QuestionStore

MATRIX = [[LENS.fx, 0, LENS.cx], [0, LENS.fy, LENS.cy], [0, 0, 1]]


@pytest.fixture
def robot(tmp_path):
    with VividNet(tmp_path, profile="objects", lens=MATRIX) as system:
        yield system


def filmed(arrangement, bearing=0.0):
    """Returns the picture, the depth and the labels from a camera that has gone this far round the table's middle."""
    eye = (0.5 * math.sin(bearing), 0.55 - 0.5 * math.cos(bearing), 0.55)
    return DepthCamera(looking(eye)).render(*zip(*arrangement, strict=True))


def names(robot, arrangement, bearing=0.0):
    picture, depth, _ = filmed(arrangement, bearing)
    return sorted(item.symbol for item in robot.see(picture, depth=depth).objects if item.parts)


def test_what_a_box_points_at_is_recognised_from_other_sides(robot):
    picture, depth, labels = filmed([*put(TRAIN, heading=math.pi), *put(CAN, 0.16, 0.6)])
    for name, shown in (("train", (labels > 0) & (labels < 5)), ("can", labels == 5)):
        rows, columns = np.nonzero(shown)
        robot.teach(picture, name, (columns.min(), rows.min(), columns.max(), rows.max()), depth=depth)
    assert [symbol.routes for symbol in robot.knowledge.symbols()] == [
        (("box", "box", "cylinder", "sphere"),),
        (("cylinder",),),
    ]
    for heading, bearing in ((0.0, 0.0), (1.5, 0.7), (5.4, -0.4)):
        assert names(robot, [*put(TRAIN, heading=heading), *put(CAN, -0.2, 0.6)], bearing) == ["can", "train"]
    assert not names(robot, put(mirrored(TRAIN), heading=0.3))


def test_a_camera_that_goes_round_raises_one_question_for_each_object(robot, tmp_path):
    agent, asked = Agent(Teacher(tmp_path), QuestionStore(tmp_path)), {}
    for step in range(16):
        picture, depth, _ = filmed([*put(ARCH, -0.1), *put(CAN, 0.12)], 0.04 * step)
        agent.observe(robot.watch(picture, step / 4, depth=depth))
        asked |= {question.id: question.text for question in agent.questions}
    assert sorted(asked.values()) == [
        "I see 1 cylinder that has no name. What is this?",
        "I see 3 boxes that stay together. What is this?",
    ]
