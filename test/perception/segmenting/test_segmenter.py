"""Tests that another segmenter can be plugged in behind the `Segmenter` protocol."""

import numpy as np
import pytest
from helpers.pictures import photo, shape

from vividnet_ros.capsules.primitive.detection import detect
from vividnet_ros.capsules.primitive.outlines import snap
from vividnet_ros.capsules.primitive.regions import cut
from vividnet_ros.capsules.semantic.network import CapsuleNetwork
from vividnet_ros.perception.perceiver import Perceiver
from vividnet_ros.perception.segmenting.segmenter import Segmentation


class LeftHalf:
    """Finds by a threshold what differs from the table in the left half of a frame, and counts the frames."""

    def __init__(self):
        self.given = []

    def segment(self, pyramid, expected, earlier):
        self.given.append((len(expected), earlier and earlier.state))
        reduced = pyramid.reduced()
        height, width = reduced.picture.shape[:2]
        differs = (np.abs(reduced.picture - reduced.table).max(axis=2) > 50) & (np.arange(width) < width / 2)
        silhouette, no_seam = np.where(differs, 9, -9).astype(np.float32), np.full(differs.shape, -9, np.float32)
        no_votes = np.full((height // 4, width // 4, 7), -9, np.float32)
        regions = cut(reduced.picture, silhouette, no_seam, no_votes, pyramid.size[0] / width * (1 + 1j), reduced.table)
        detections = detect(pyramid, regions, snap(pyramid, regions))
        return Segmentation(regions, detections, state=earlier.state + 1 if earlier else 1)


def test_a_custom_segmenter_s_regions_are_tracked_and_each_camera_has_its_own_state():
    perceiver = Perceiver(CapsuleNetwork(), segmenter=(segmenter := LeftHalf()))
    frames = [photo([shape("square", 100 + 3 * n, 240), shape("circle", 500, 240)]) for n in range(8)]
    seen = [perceiver.follow(frame, n * 10**8, "a") for n, frame in enumerate(frames)]
    (square,) = seen[-1].objects
    assert (square.symbol, square.track) == ("square", seen[0].objects[0].track)
    assert (square.x, square.vx) == pytest.approx((121, 30), abs=1)
    perceiver.follow(frames[0], 0, "b")
    expected, states = zip(*segmenter.given, strict=True)
    assert (states, expected[-2:]) == ((None, *range(1, 8), None), (1, 0))
