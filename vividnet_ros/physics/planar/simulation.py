"""The simulator's entry point: runs a batch of scenes, and returns their states and contact events."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from vividnet_ros.physics.planar.array_table import runs, stacked
from vividnet_ros.physics.planar.networks.interaction_network import InteractionNetwork
from vividnet_ros.physics.planar.stepping import TimeStep, time_steps
from vividnet_ros.physics.planar.world import Pairs, World
from vividnet_ros.scene.planar.polygons import Array


@dataclass
class ContactEvents(Pairs):
    """Impacts and the beginnings of lasting contacts, each with its time, point and closing speed.

    The senders and receivers are rows of the batch's bodies.
    """

    time: Array
    point: Array
    speed: Array


class Outcome(NamedTuple):
    """The result of a simulation: the bodies' states at the requested times, and their contact events."""

    states: Array  # (bodies, times, STATE)
    contact_events: ContactEvents


def _take_events(step: TimeStep, times: Array) -> list[ContactEvents]:
    """Removes the step's impacts and returns them as events, timed from the scenes' clock readings in `times`."""
    rows, scene = step.rows, step.bodies.scene
    found = [
        ContactEvents(rows[t.sender], rows[t.receiver], times[scene[t.sender]] + t.ahead, t.point, t.speed)
        for t in step.impacts
    ]
    step.impacts.clear()
    return found


def simulate(
    network: InteractionNetwork, world: World, times: Array, stop: Callable[[TimeStep], bool] = lambda _: False
) -> Outcome:
    """Simulates the world, and returns its contact events and its states at the (scenes, T) ascending `times`.

    It changes `world`, which cannot be used again. It ends early after the first step for which `stop` returns true,
    and leaves the later states at zero.
    """
    states = np.zeros((len(world.bodies), times.shape[1], 6))
    listed, last, stopped = np.zeros(world.scenes, int), None, False
    events = [ContactEvents(*(np.zeros(0, kind) for kind in (int, int, float, complex, float)))]
    for step in time_steps(network, world, times[:, -1]):
        if stopped:
            break
        # A step's impacts are known only once it has been taken, so the previous step's are collected here.
        events += (_take_events(last, last.end) if last else []) + _take_events(step, step.start)
        last, scene, first = step, step.bodies.scene, listed[step.scenes]
        due = times[step.scenes]
        listed[step.scenes] = reached = np.count_nonzero(due <= step.end[:, None], axis=1)
        # Record the states at the requested times that fall within this step.
        if (counts := reached - first).any():
            body, place = runs(counts[scene])
            owner = scene[body]
            place += first[owner]
            states[step.rows[body], place] = step.at(body, due[owner, place] - step.start[owner])
        stopped = stop(step)
    return Outcome(states, stacked(events + (_take_events(last, last.end) if last else [])))
