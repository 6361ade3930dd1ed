"""The simulator's entry point: runs a batch of scenes, and returns their states and contact events."""

import contextvars
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from vividnet_ros import compute, deadline
from vividnet_ros.physics.planar.array_table import stacked
from vividnet_ros.physics.planar.batch_loop import advance
from vividnet_ros.physics.planar.networks.interaction_network import InteractionNetwork
from vividnet_ros.physics.planar.workspace import Workspace
from vividnet_ros.physics.planar.world import World
from vividnet_ros.scene.planar.polygons import Array

# A thread gets at least this many seconds of bodies to simulate. For less, starting it would cost more than it saves.
_BODY_SECONDS_PER_THREAD = 300
# Each thread's share is cut into this many parts, so that a thread whose scenes are quick takes over some of the rest.
_PARTS_PER_THREAD = 4
# The steps that a `stop` function is given at once. More make fewer calls, but simulate further past the stop.
_LOGGED_STEPS = 340
# The default limit on a scene's steps, which only a deadline can reach.
_NO_LIMIT = 2**62


class Outcome(NamedTuple):
    """The result of a simulation."""

    states: Array  # (bodies, times, STATE)
    contact_events: Array  # A table of `CONTACT_EVENT`, for the scenes that list their contacts.
    abandoned: int  # The number of scenes that ran past the limit on steps.


def simulate(
    network: InteractionNetwork,
    world: World,
    times: Array,
    max_steps: int = _NO_LIMIT,
    stop: Callable[[Array], bool] | None = None,
) -> Outcome:
    """Simulates the world, and returns its states at the ascending `times`, which are (T,) or (scenes, T).

    A scene is abandoned after `max_steps` steps, and its later states repeat its last. In a world of one scene, `stop`
    is called with each further (steps, bodies) table of `LOGGED_STATE`. If it returns true, later states are left at 0.
    """
    times, scenes = np.array(times, float, order="C", ndmin=2), len(world.scenes)
    states, cancelled = np.zeros((len(world.bodies), times.shape[1], 6)), threading.Event()

    def run(part: range) -> tuple[list[Array], int]:
        work, events, finished = Workspace.of(world, part, _LOGGED_STEPS * bool(stop)), [], False
        while not (finished or cancelled.is_set()):
            deadline.left()
            finished, progress = advance(world, work, network.weights, times, states, max_steps), work.progress[0]
            events.append(work.events[: progress["events"]].copy())
            finished |= bool(stop and progress["log"] and stop(work.log[: progress["log"]]))
            progress["events"] = progress["log"] = 0
            work = work.enlarged()
        return events, int(work.progress["abandoned"][0])

    threads = min(compute.threads(), scenes, int(len(world.bodies) * times[0, -1] / _BODY_SECONDS_PER_THREAD))
    if threads < 2:
        results = [run(range(scenes))]
    else:
        bounds = np.unique(np.linspace(0, scenes, threads * _PARTS_PER_THREAD + 1, dtype=int)).tolist()
        # An empty part loads the compiled code here, where that does not count towards the deadline.
        run(range(0))
        pool = ThreadPoolExecutor(threads)
        try:
            # Each part runs in a copy of this thread's context, which holds the deadline.
            parts = [pool.submit(contextvars.copy_context().run, run, part) for part in map(range, bounds, bounds[1:])]
            results = [part.result() for part in parts]
        finally:
            cancelled.set()
            pool.shutdown(cancel_futures=True)
    found = stacked([part for events, _ in results for part in events])
    return Outcome(states, found, sum(abandoned for _, abandoned in results))


def states_in(steps: Array, seconds: Array) -> Array:
    """Returns the (N, bodies, STATE) states of (N, bodies) logged steps, each at its time on the scene's clock."""
    time = seconds[:, None] - steps["start"]
    velocity, spin = steps["velocity"] + steps["linear"] * time, steps["spin"] + steps["angular"] * time
    position = steps["position"] + (steps["velocity"] + velocity) * (time / 2)
    turn = steps["turn"] + (steps["spin"] + spin) * (time / 2)
    return np.stack((position.real, position.imag, turn, velocity.real, velocity.imag, spin), axis=-1)
