"""Tests that the terminal console sends each answer to the question that it was typed for."""

import os
import subprocess
from contextlib import contextmanager

import pytest
from helpers.nodes import PATIENCE_S, running
from helpers.pictures import HOUSE
from support.instance_learner import InstanceLearner
from support.taught_objects import door, placed

from vividnet_ros.ros.client.planner_client import wait_until


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    """Yields the client of a meta_learning node that asks about a house, and then about a door."""
    state = tmp_path_factory.mktemp("terminal") / "state"
    InstanceLearner(state).show([*placed(HOUSE, 150 + 150j), *placed(door(0), 450 + 300j)])
    with running(state, "/terminal", nodes=("meta_learning",)) as robot:
        assert wait_until(lambda: len(robot.link.open_questions) == 2, PATIENCE_S)
        yield robot.link


@contextmanager
def console(stdin):
    command = ["vividnet", "console", "--namespace", "/terminal"]
    with subprocess.Popen(command, stdin=stdin, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def taught(node, revision):
    """Returns each symbol's number of parts once the knowledge has this revision, and then forgets them all."""
    assert wait_until(lambda: node.network().knowledge.revision >= revision, PATIENCE_S)
    found = {symbol.name: len(symbol.routes[0]) for symbol in node.knowledge.symbols()}
    for name in found:
        node.knowledge.forget(name)
    return found


@pytest.mark.slow
def test_the_answer_after_an_undo_goes_to_the_question_that_came_back(node):
    revision = node.network().knowledge.revision
    with console(subprocess.PIPE) as process:
        # The second undo is typed into the blank of the door's first suggestion.
        process.communicate("hut\nundo\nshed\n1\nundo\nbarn\ndoor\n", timeout=PATIENCE_S)
    assert taught(node, revision + 6) == {"barn": 4, "door": 3}


@pytest.mark.slow
def test_a_line_typed_before_a_question_is_shown_does_not_answer_it(node):
    revision, (keyboard, terminal) = node.network().knowledge.revision, os.openpty()
    with console(terminal) as process:
        for typed in (b"barn\nstable\n", b"door\nquit\n"):
            assert any("ignore this" in line for line in process.stdout)
            os.write(keyboard, typed)
        process.wait(PATIENCE_S)
    os.close(keyboard)
    os.close(terminal)
    assert taught(node, revision + 2) == {"barn": 4, "door": 3}
