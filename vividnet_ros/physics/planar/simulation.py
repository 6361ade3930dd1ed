"""Runs a batch of scenes, and lists their states and their contacts."""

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
    """Impacts, and the beginnings of lasting contacts, between rows of the batch's bodies."""

    time: Array
    point: Array
    speed: Array


class Outcome(NamedTuple):
    states: Array  # (bodies, times, STATE)
    meetings: ContactEvents


def _meetings(stride: TimeStep, times: Array) -> list[ContactEvents]:
    """Takes the stride's touches, which are dated from these clocks."""
    rows, scene = stride.rows, stride.bodies.scene
    found = [
        ContactEvents(rows[t.sender], rows[t.receiver], times[scene[t.sender]] + t.ahead, t.point, t.speed)
        for t in stride.touches
    ]
    stride.touches.clear()
    return found


def simulate(
    network: InteractionNetwork, world: World, times: Array, stop: Callable[[TimeStep], bool] = lambda _: False
) -> Outcome:
    """The states at (scenes, T) rising times. It uses `world` up, and ends after the stride that `stop` holds for."""
    states = np.zeros((len(world.bodies), times.shape[1], 6))
    listed, last, stopped = np.zeros(world.scenes, int), None, False
    meetings = [ContactEvents(*(np.zeros(0, kind) for kind in (int, int, float, complex, float)))]
    for stride in time_steps(network, world, times[:, -1]):
        if stopped:
            break
        meetings += (_meetings(last, last.end) if last else []) + _meetings(stride, stride.start)
        last, scene, first = stride, stride.bodies.scene, listed[stride.scenes]
        due = times[stride.scenes]
        listed[stride.scenes] = reached = np.count_nonzero(due <= stride.end[:, None], axis=1)
        if (counts := reached - first).any():
            body, place = runs(counts[scene])
            owner = scene[body]
            place += first[owner]
            states[stride.rows[body], place] = stride.at(body, due[owner, place] - stride.start[owner])
        stopped = stop(stride)
    return Outcome(states, stacked(meetings + (_meetings(last, last.end) if last else [])))
