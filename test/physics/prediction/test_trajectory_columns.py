"""Tests that UNTIL reads the same values from a trajectory's arrays as a query does from its observations."""

from dataclasses import replace

import numpy as np
import pytest
from helpers.pictures import HOUSE, primitives, shape
from helpers.predictions import roll_out
from hypothesis import given
from hypothesis import strategies as st

from vividnet_ros import Instance
from vividnet_ros.expressions.evaluate import Evaluator
from vividnet_ros.expressions.rows import Rows
from vividnet_ros.physics.planar import proximity
from vividnet_ros.physics.planar.outlines import exact_outlines
from vividnet_ros.physics.prediction.trajectory_columns import TrajectoryColumns
from vividnet_ros.query.language.parser import parse_expression
from vividnet_ros.scene.columns import ObservationColumns
from vividnet_ros.scene.planar import geometry

PARTS = tuple(replace(item, track=10 + index) for index, item in enumerate(HOUSE))
SCENE = [
    Instance("house", parts=PARTS, width=130, height=100).moving(30 - 10j, 1.5),
    shape("triangle", 330, -40, solid=0).moving(-260, -2),
    shape("square", 120, -20, 420, 330, stroke=4, solid=0),
]


@pytest.mark.parametrize(
    "text",
    [
        *(f"#{track}.{name}" for track in (1, 10, 11) for name in ("x", "y", "angle", "vx", "vy", "spin", "width")),
        *(
            "time",
            "kind",
            "#2.sighting",
            "#2.speed",
            "house.x",
            "max(distance(#1, #2), 0)",
            "max(distance(#11, #3), 0)",
        ),
        *("touching(#1, #2)", "near(#2, #10)", "inside(#2, #3)", "inside(#1, #3)", "left_of(#2, #1)"),
    ],
)
def test_the_columns_equal_those_of_the_observations(text):
    trajectory = roll_out(SCENE, 2, 0.1)
    steps, tree = trajectory.observations(), parse_expression(text).tree
    tables = TrajectoryColumns(trajectory, ObservationColumns(steps[:1])), ObservationColumns(steps)
    ours, expected = (Evaluator().values(tree, Rows(table, np.arange(len(steps)))).listed() for table in tables)
    assert ours == pytest.approx(expected, abs=1e-6)


@given(primitives(), primitives(), st.complex_numbers(max_magnitude=150), st.sampled_from([0, 3]))
def test_the_compiled_gap_is_that_of_the_outlines(a, b, offset, stroke):
    leaves = [replace(a, attributes={**a.attributes, "stroke": stroke * (not a.contour)}), b.moved(a.centre + offset)]
    centres, angles = (np.array([[getattr(leaf, name) for leaf in leaves]]) for name in ("centre", "angle"))
    found = proximity.gaps(exact_outlines(leaves), centres, angles, np.inf)[0, 0, 1]
    assert max(found, 0) == pytest.approx(max(geometry.gap(*leaves), 0), abs=0.002 * max(a.width, a.height, b.size))


def test_bars_that_cross_overlap():
    leaves = [shape("square", 0, 0, 900, 2), shape("square", 31, 17, 2, 700)]
    centres = np.array([[leaf.centre for leaf in leaves]])
    assert proximity.gaps(exact_outlines(leaves), centres, np.zeros((1, 2)), 0)[0, 0, 1] == pytest.approx(-1)
