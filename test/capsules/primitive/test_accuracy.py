"""Tests that primitive detection keeps its F1 score on held-out scenes."""

import accuracy

from vividnet_ros.capsules.semantic.network import CapsuleNetwork
from vividnet_ros.perception.perceiver import Perceiver

FLOOR = 0.8


def test_f1_on_held_out_scenes_stays_above_its_floor():
    see = Perceiver(CapsuleNetwork()).see
    assert accuracy.f1(lambda picture: see(picture).objects, accuracy.scenes(60)) >= FLOOR
