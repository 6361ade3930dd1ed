"""Tests the PUSH clause, and pushes as a planner passes them."""

import numpy as np
import pytest
from helpers.pictures import shape

from vividnet_ros import Observation, Push, VividNetError

FROM_BOX = "PREDICT FROM (FABRICATE ADD square(width=60, height=60) AS box) FOR 3s"
PUSH = "PUSH FROM (-50, 0) TO (60, 0) SPEED 100 RADIUS 10"


@pytest.mark.parametrize(
    ("clauses", "place", "time"),
    [
        (PUSH, 100, 3),
        ("push from (box.x - 50, box.y) to (box.width, 0) speed 2*50 radius box.width/6 at 2500ms", 40, 3),
        (f"{PUSH} PUSH FROM (100, -60) TO (100, 10) SPEED 100 RADIUS 10 AT 1.5s", 100 + 50j, 3),
        (f"{PUSH} UNTIL box.x > 50", 50, 0.6),
        (f"{PUSH} UNTIL box.x > 50 and box.speed < 1", 100, 1.1),
    ],
)
def test_a_query_pushes(system, clauses, place, time):
    end = system.query(f"{FROM_BOX} {clauses}").observations[-1]
    assert end.objects[0].centre == pytest.approx(place, abs=0.5)
    assert end.stamp_ns == pytest.approx(time * 1e9, abs=0.01e9)


def test_a_push_is_remembered_and_drawn_without_its_finger(system):
    result = system.query(f"{FROM_BOX} STEP 1s {PUSH} KEEP RENDER")
    assert len(result.frames) == 3
    assert [contact.tracks[1] for contact in result.contacts] == [0]
    rows = system.query(f"REPLAY * FROM TIMELINE {result.observations[-1].timeline} MAP x AS at").rows
    assert [row["at"] for row in rows] == pytest.approx([90, 100, 100], abs=0.5)


@pytest.mark.parametrize(
    ("clause", "words"),
    [
        ("PUSH FROM (0, 0) TO (1, 1) RADIUS 1", "unexpected 'RADIUS'. Expected SPEED"),
        ("PUSH (0, 0) ON box", "Expected FROM"),
        ("PUSH FROM (0, 0) TO (1, 1) SPEED 0 RADIUS 1", "speed is 0"),
        ("PUSH FROM (0, 0) TO (1, 1) SPEED 1 RADIUS 'big'", "number"),
        ("PUSH FROM (x, y) TO (1, 1) SPEED 1 RADIUS 1", "x"),
    ],
)
def test_a_mistaken_push_is_explained(system, clause, words):
    with pytest.raises(VividNetError, match=words):
        system.query(f"{FROM_BOX} {clause}")


@pytest.mark.parametrize("name", ["push", "speed", "radius"])
def test_the_clause_s_words_are_still_names(system, name):
    system.teach_scene(Observation((shape("square", width=90, height=30),)), f"this is a {name}")
    scene = f"FROM (FABRICATE ADD {name}(x=5, mass=1))"
    assert system.query(f"REPLAY {name} {scene} MAP x AS {name}").rows[0][name] == 5
    clauses = f"IMPULSE (2, 0) ON {name} PUSH FROM (0, 99) TO (1, 99) SPEED {name}.x RADIUS {name}.x UNTIL {name}.x > 0"
    assert system.query(f"PREDICT {scene} FOR 1s {clauses}").observations
    for phrase in (f"{name} button", f"big {name}"):
        with pytest.raises(VividNetError, match=f'Write it with quotes: REPLAY "{phrase}" LIMIT'):
            system.query(f"REPLAY {phrase} LIMIT 1")


def test_a_planner_may_pass_arrays_and_is_told_of_a_wrong_type(system):
    scene = Observation((shape("square", width=60, track=1),))
    push = Push(np.array([-50, 0]), [np.float32(60), 0], np.int64(100), 10)
    assert system.predict(2, push, start=scene).states[0, -1, 0, 0] == pytest.approx(100, abs=0.5)
    assert system.predict(2, push, start=Observation()).states.size == 0
    with pytest.raises(VividNetError, match=r"\(1, 2, 3\) must be of type tuple"):
        system.predict(2, Push((1, 2, 3), (0, 0), 1, 1), start=scene)
