"""Tests how the pieces that geometry cuts one object into are listed as one hull."""

from dataclasses import replace

import numpy as np
import pytest
from helpers.depth_camera import box, cylinder, scene_of

from vividnet_ros.perception.looks.solid_joining import SolidJoiner, doubtful_pairs, groups_in
from vividnet_ros.scene.checks import check_instance


def pieces(head_x=0.03, p=0.5):
    """A drill's grip and its head, and a block that stands apart."""
    solids = cylinder(0, 0.5, 0.04, 0.1), box(head_x, 0.5, (0.14, 0.05, 0.05), bottom=0.1), box(0.3, 0.5, (0.05,) * 3)
    return [replace(leaf, p=p) for leaf in scene_of(solids).objects]


def test_only_solids_that_touch_and_fit_badly_are_in_doubt():
    assert list(doubtful_pairs(pieces()).edges) == [(1, 2)]
    assert not doubtful_pairs(pieces(p=0.9)).edges


def test_pieces_are_joined_only_within_one_of_the_masks_that_they_fill():
    columns = np.arange(100)[None]
    masks, doubtful = (
        {1: columns < 20, 2: (columns >= 20) & (columns < 40), 3: (columns >= 40) & (columns < 50)},
        doubtful_pairs(pieces()),
    )
    assert groups_in([columns < 50], masks, doubtful) == [{1, 2}]
    assert groups_in([columns < 25, columns < 100], masks, doubtful) == []


def test_joined_pieces_are_one_hull_until_they_part():
    joiner = SolidJoiner()
    assert joiner.join({1, 2}) == 1
    drill, block = joiner.joined(pieces())
    check_instance(drill)
    assert (drill.track, drill.solid.shape, block.track) == (1, "hull", 3)
    assert drill.solid.position == pytest.approx((0.03, 0.5, 0.075), abs=0.002)
    assert sorted(drill.solid.size) == pytest.approx([0.05, 0.14, 0.15], abs=0.002)
    assert [item.track for item in joiner.joined(pieces()[1:])] == [1, 3]
    joiner.join({1, 2})
    assert sorted((item.track, item.solid.shape) for item in joiner.joined(pieces(-0.2))) == [
        (1, "cylinder"),
        (2, "box"),
        (3, "box"),
    ]
