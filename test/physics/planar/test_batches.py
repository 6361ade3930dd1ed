"""Tests how the compiled simulator shares out, interrupts and resumes its work."""

import threading

import numpy as np
import pytest
from helpers.pictures import shape
from helpers.predictions import four_walls, predictor_with, roll_out

from vividnet_ros import Impulse, Status, VividNetError, compute, deadline
from vividnet_ros.physics.planar import simulation, workspace
from vividnet_ros.scene.motion.actions import Actions

SCENE = [shape("circle" if n % 2 else "square", 50 * n - 125, 20 * n - 50, 30) for n in range(6)] + four_walls()
SHOTS = Actions(64).including([], [[Impulse(1, *shot)] for shot in np.random.default_rng(0).normal(0, 300, (64, 2))])


def assert_same(first, second):
    assert np.array_equal(first.states, second.states)
    for name, column in vars(first.contacts).items():
        assert np.array_equal(column, getattr(second.contacts, name))


def test_threads_change_no_result(monkeypatch):
    alone, parts, advance = roll_out(SCENE, 2, actions=SHOTS), set(), simulation.advance
    monkeypatch.setattr(compute, "threads", lambda: 3)
    monkeypatch.setattr(simulation, "advance", lambda *given: parts.add(threading.get_ident()) or advance(*given))
    assert_same(roll_out(SCENE, 2, actions=SHOTS), alone)
    assert len(parts) > 1


def test_running_out_of_room_changes_no_result(monkeypatch):
    heavy = predictor_with(gravity_y=600, restitution=0.3)
    roomy = roll_out(SCENE, 2, 0.1, heavy, actions=SHOTS)
    monkeypatch.setattr(workspace, "_CONTACTS_PER_BODY", 1)
    monkeypatch.setattr(workspace, "_SPARE_EVENTS", 0)
    assert_same(roll_out(SCENE, 2, 0.1, heavy, actions=SHOTS), roomy)


def test_a_candidate_does_not_depend_on_those_before_it():
    heavy = predictor_with(gravity_y=600, restitution=0.3, table_friction=50)
    alone = roll_out(SCENE, 2, 0.1, heavy, forces=[Impulse(1, *SHOTS.values[-1, :2])])
    assert np.array_equal(roll_out(SCENE, 2, 0.1, heavy, actions=SHOTS).states[-1], alone.states[0])


@pytest.mark.parametrize("threads", [1, 2])
def test_a_deadline_stops_scenes_that_would_run_for_hours(monkeypatch, threads):
    monkeypatch.setattr(compute, "threads", lambda: threads)
    rattling = [shape("circle", vx=1e8, restitution=1), *four_walls()]
    with pytest.raises(VividNetError, match="the test ran past") as refusal, deadline.within(0.2, "the test"):
        roll_out(rattling, 120, 120, predictor_with(restitution=1), actions=Actions(4000))
    assert refusal.value.status is Status.TIMED_OUT
