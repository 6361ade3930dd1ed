"""Validates a planner's actions, and applies them to a simulated world."""

import numpy as np

from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.expressions import names
from vividnet_ros.physics.model.bodies import Assembly
from vividnet_ros.physics.planar.array_table import runs
from vividnet_ros.physics.planar.world import TimedActions, World
from vividnet_ros.scene.model import NANOSECONDS, Observation
from vividnet_ros.scene.motion.actions import EVERY_CANDIDATE, MAX_ACTIONS, MAX_CANDIDATES, ActionKind, Actions
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.properties import MAX_VALUE


def check_actions(actions: Actions, start: Observation) -> None:
    """Refuses actions that are over the limits, are malformed, or name a track that `start` lacks."""
    if actions.count > MAX_CANDIDATES:
        raise VividNetError(f"{actions.count} candidates are over the limit of {MAX_CANDIDATES}", Status.OVER_LIMIT)
    if (rows := np.where(actions.candidates == EVERY_CANDIDATE, actions.count, 1).sum()) > MAX_ACTIONS:
        raise VividNetError(f"{rows} actions in all are over the limit of {MAX_ACTIONS}", Status.OVER_LIMIT)
    if not abs(actions.gravity) <= MAX_VALUE:
        raise VividNetError(f"gravity must be finite, and within the limit of {MAX_VALUE:g}")
    for track in set(actions.tracks.tolist()):
        names.require(start, track)
    numbers = np.column_stack((actions.times, actions.values))
    outside = (actions.candidates < EVERY_CANDIDATE) | (actions.candidates >= actions.count)
    for wrong, cause in (
        (~np.isin(actions.acts, list(ActionKind)), "is no force, impulse or waypoint"),
        (outside, f"belongs to none of the {actions.count} candidates"),
        (~(np.abs(numbers) <= MAX_VALUE).all(axis=1), f"must be finite, and within the limit of {MAX_VALUE:g}"),
        (actions.times < 0, "must not come before the start"),
        (
            (actions.acts == ActionKind.FORCE) & (actions.times != 0),
            "is a force, which lasts throughout: its time must be 0",
        ),
    ):  # fmt: skip
        if wrong.any():
            raise VividNetError(f"what acts on track #{actions.tracks[wrong][0]} {cause}")


def apply_actions(world: World, assembly: Assembly, actions: Actions) -> None:
    """Adds the actions to a world, in place.

    The world holds the first candidate's copies of the assembly, then equally many for the second, and so on.
    """
    world.bodies.gravity += actions.gravity
    if not len(actions.tracks):
        return
    bodies, copies = world.bodies, world.scenes // actions.count
    # Repeat each action for every scene that it applies to, and find its body's row in that scene.
    shared = actions.candidates == EVERY_CANDIDATE
    row, copy_index = runs(np.where(shared, world.scenes, copies))
    scene = np.where(shared, 0, actions.candidates * copies)[row] + copy_index
    tracks, track_index = np.unique(actions.tracks, return_inverse=True)
    items = [names.require(assembly.scene, track) for track in tracks.tolist()]
    owners = np.array([assembly.main_body(item) for item in items])
    body = scene * (len(bodies) // world.scenes) + owners[track_index[row]]
    kinds, times, angular = actions.acts[row], actions.times[row], actions.values[row, 2]
    linear = actions.values[row, 0] + 1j * actions.values[row, 1]

    forces, impulses, waypoints = (np.flatnonzero(kinds == kind) for kind in ActionKind)
    np.add.at(bodies.force, body[forces], linear[forces])
    np.add.at(bodies.torque, body[forces], angular[forces])
    # A waypoint gives an instance's pose. Convert it to the position of the body's centre, and the body's turn.
    waypoints = waypoints[np.argsort(body[waypoints], kind="stable")]
    waypoint_items = track_index[row[waypoints]]
    offsets = np.array([item.centre - assembly.bodies[owner].centre for item, owner in zip(items, owners, strict=True)])
    turns = angular[waypoints] - np.array([item.angle for item in items])[waypoint_items]
    velocity_rows = _waypoint_velocities(
        world,
        body[waypoints],
        times[waypoints],
        linear[waypoints] - offsets[waypoint_items] * np.exp(1j * turns),
        turns,
        tracks[waypoint_items],
    )
    bodies.moves[body[waypoints]] = bodies.turns[body[waypoints]] = False
    impulse_rows = (body[impulses], times[impulses], linear[impulses], angular[impulses], np.zeros(len(impulses), bool))
    columns = [np.concatenate(pair) for pair in zip(impulse_rows, velocity_rows, strict=True)]
    world.timed_actions = TimedActions(columns[0], *columns).take(np.argsort(columns[0], kind="stable"))


def _waypoint_velocities(
    world: World, body: Array, times: Array, places: Array, turns: Array, tracks: Array
) -> tuple[Array, ...]:
    """Returns timed actions that take driven bodies straight from waypoint to waypoint, and stop them at the last.

    The arguments have a row for each waypoint, sorted by body. The columns returned are body, time, velocity, spin and
    `driven`.
    """
    first, last = np.diff(body, prepend=-1) != 0, np.diff(body, append=-1) != 0

    def before(values: Array, start: Array | float) -> Array:
        return np.where(first, start, np.roll(values, 1))

    begins = before(times, 0.0)
    if (early := times - begins < 1 / NANOSECONDS).any():
        raise VividNetError(
            f"the waypoints of track #{tracks[early][0]} must come after the start, each later than the last"
        )
    velocity = (places - before(places, world.bodies.position[body])) / (times - begins)
    spin = np.angle(np.exp(1j * (turns - before(turns, world.bodies.turn[body])))) / (times - begins)
    if (fast := np.maximum(np.abs(velocity), np.abs(spin)) > MAX_VALUE).any():
        raise VividNetError(f"the waypoints of track #{tracks[fast][0]} need a speed over the limit of {MAX_VALUE:g}")
    rest, driven = np.zeros(last.sum()), np.ones(len(body) + last.sum(), bool)
    return (
        np.append(body, body[last]),
        np.append(begins, times[last]),
        np.append(velocity, rest),
        np.append(spin, rest),
        driven,
    )
