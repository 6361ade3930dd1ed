"""The demo's planner. It strikes one puck so that another comes to rest in a ring.

It knows three names and no physics, and uses only the public client. `planner_process.py` runs it as a node.
"""

import time
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from vividnet_ros import Client, Impulse, Instance, Observation, Set, Status, Trajectory, VividNetError

# The symbols that the operator teaches.
STRIKER, PUCK, TARGET = "striker", "puck", "target"
# The range of speeds that the robot's arm can give the striker, in pixels a second.
SLOWEST, FASTEST = 250.0, 850.0
# An object slower than this, in pixels a second, is at rest. It is above zero to allow for tracking noise.
STILL = 3.0
# How far ahead each shot is predicted: long enough for the discs to stop.
HORIZON_S = 5.0
# The shots in the first batch, the best that go on, and the variations of each. More search better, but take longer.
SHOTS, FINALISTS, VARIATIONS = 384, 12, 16
# A shot should still work when it is this much off, in radians and as a share of its speed.
AIM_SLIP, SPEED_SLIP = 0.004, 0.015
Shots = NDArray[np.complex128]


def named(scene: Observation, symbol: str) -> Instance:
    """Returns the first object with this symbol."""
    return next(item for item in scene.objects if item.symbol == symbol)


def opening_shots(scene: Observation) -> Shots:
    """Returns velocities that hit the puck anywhere from its left edge to its right, spread evenly over the speeds."""
    striker, puck = named(scene, STRIKER), named(scene, PUCK)
    line = puck.centre - striker.centre
    widest = np.arcsin(min((striker.size + puck.size) / 2 / abs(line), 1))
    speeds = SLOWEST + (FASTEST - SLOWEST) * (np.arange(SHOTS) * (5**0.5 - 1) / 2 % 1)
    return speeds * np.exp(1j * (np.angle(line) + np.linspace(-0.9, 0.9, SHOTS) * widest))


def imagine(robot: Client, scene: Observation, shots: Shots, step: float = HORIZON_S) -> Trajectory:
    """Predicts one roll-out for each shot. The striker's mass must be 1, so that an impulse equals its velocity."""
    track = named(scene, STRIKER).track
    candidates = [[Impulse(track, shot.real, shot.imag)] for shot in shots.ravel()]
    return robot.predict(HORIZON_S, origin=scene, step=step, candidates=candidates)


def misses(robot: Client, scene: Observation, shots: Shots) -> NDArray[np.float64]:
    """Returns each shot's cost: the puck's final distance from the target, plus how far it would slide in a second."""
    futures = imagine(robot, scene, shots)
    x, y, _, vx, vy, _ = futures.states[:, -1, futures.tracks.index(named(scene, PUCK).track)].T
    return (abs(x + 1j * y - named(scene, TARGET).centre) + np.hypot(vx, vy)).reshape(shots.shape)


def best_shot(robot: Client, scene: Observation) -> complex:
    """Returns the most robust shot. One batch finds promising shots, and a second tries each with small errors."""
    shots = opening_shots(scene)
    finalists = shots[np.argsort(misses(robot, scene, shots))[:FINALISTS]]
    turns = np.linspace(0, 2 * np.pi, VARIATIONS, endpoint=False)
    tries = finalists[:, None] * np.exp(SPEED_SLIP * np.cos(turns) + 1j * AIM_SLIP * np.sin(turns))
    # Beyond the ring, one miss is as bad as another.
    costs = np.minimum(misses(robot, scene, tries), named(scene, TARGET).size)
    return complex(finalists[costs.mean(axis=1).argmin()])


def is_my_turn(scene: Observation) -> bool:
    """Returns whether one striker, one puck and one target lie on a still table, with the puck outside the ring."""
    symbols = [item.symbol for item in scene.objects]
    return (
        all(symbols.count(name) == 1 for name in (STRIKER, PUCK, TARGET))
        and all(abs(item.velocity) < STILL and item.sighting == "measured" for item in scene.objects)
        and abs(named(scene, PUCK).centre - named(scene, TARGET).centre) > named(scene, TARGET).size / 2
    )


def with_unit_striker_mass(robot: Client, scene: Observation) -> Observation:
    """Returns the scene at rest, with the striker's mass set to 1. The other masses follow by their learnt ratios."""
    resting = [Set(item.track, {"vx": 0, "vy": 0, "spin": 0}) for item in scene.objects]
    return robot.fabricate(*resting, Set(STRIKER, {"mass": 1}), origin=scene)


def next_turn(robot: Client) -> Observation:
    """Waits for a scene to play. It must pass twice with the same tracks, since a new track has no velocity yet."""
    before = None
    while True:
        time.sleep(0.3)
        try:
            scene = robot.replay().observations[0]
        except VividNetError as error:
            if error.status not in (Status.STALE, Status.NODE_MISSING):
                raise
            continue
        tracks = {item.track for item in scene.objects} if is_my_turn(scene) else None
        if tracks and tracks == before:
            return scene
        before = tracks


def play(robot: Client, strike: Callable[[int, complex], None]) -> None:
    """Plays every turn. `strike` takes the stamp of the frame that was planned from, and the striker's velocity."""
    while True:
        scene = next_turn(robot)
        strike(scene.stamp_ns, best_shot(robot, with_unit_striker_mass(robot, scene)))
