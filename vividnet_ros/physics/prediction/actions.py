"""Validates a planner's actions, and applies them to a simulated world."""

import numpy as np

from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.expressions import names
from vividnet_ros.physics.model.bodies import Assembly
from vividnet_ros.physics.planar.array_table import ranges, runs, stacked, table
from vividnet_ros.physics.planar.world import TIMED_ACTION, Change, World
from vividnet_ros.physics.prediction.pushes import apply_pushes, check_pushes
from vividnet_ros.scene.handles import handle_of
from vividnet_ros.scene.model import NANOSECONDS, Observation
from vividnet_ros.scene.motion.actions import EVERY_CANDIDATE, MAX_ACTIONS, MAX_CANDIDATES, ActionKind, Actions
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.properties import MAX_VALUE


def check_actions(actions: Actions, start: Observation) -> None:
    """Refuses actions that are over the limits, are malformed, or name a track that `start` lacks."""
    if actions.count > MAX_CANDIDATES:
        raise VividNetError(f"{actions.count} candidates are over the limit of {MAX_CANDIDATES}", Status.OVER_LIMIT)
    candidates = np.append(actions.candidates, actions.pushes["candidate"])
    if (rows := np.where(candidates == EVERY_CANDIDATE, actions.count, 1).sum()) > MAX_ACTIONS:
        raise VividNetError(f"{rows} actions in all are over the limit of {MAX_ACTIONS}", Status.OVER_LIMIT)
    if not abs(actions.gravity) <= MAX_VALUE:
        raise VividNetError(f"gravity must be finite, and within the limit of {MAX_VALUE:g}")
    check_pushes(actions)
    for track in set(actions.tracks.tolist()):
        names.require(start, track)
    numbers = np.column_stack((actions.times, actions.values[:, :4]))
    heights = np.append(actions.values[:, 4], actions.pushes["height"])
    if (wrong := (heights < 0) | (heights > MAX_VALUE)).any():
        raise VividNetError(f"an action's height is {heights[wrong][0]:g}: it must lie between 0 and {MAX_VALUE:g}")
    outside = (actions.candidates < EVERY_CANDIDATE) | (actions.candidates >= actions.count)
    for wrong, cause in (
        ((actions.acts < 0) | (actions.acts > ActionKind.REMOVAL), "is no force, impulse or waypoint"),
        (outside, f"belongs to none of the {actions.count} candidates"),
        (~(np.abs(numbers) <= MAX_VALUE).all(axis=1), f"must be finite, and within the limit of {MAX_VALUE:g}"),
        (actions.times < 0, "must not come before the start"),
        (
            (actions.acts == ActionKind.FORCE) & (actions.times != 0),
            "is a force, which lasts throughout: its time must be 0",
        ),
    ):  # fmt: skip
        if wrong.any():
            raise VividNetError(f"what acts on track {handle_of(actions.tracks[wrong][0])} {cause}")


def with_actions(world: World, assembly: Assembly, actions: Actions) -> World:
    """Returns a world with these scenes once for each candidate in turn, and with that candidate's actions.

    The scenes are copies of the assembly, each with a finger for every push of the candidate that has most.
    """
    if (actions.acts == ActionKind.REMOVAL).any():
        raise VividNetError("only solids fall when something is taken away, and this scene has none")
    copies = len(world.scenes)
    world = world.take(np.tile(np.arange(copies), actions.count))
    world.bodies["gravity"] += actions.gravity
    bodies = world.bodies.reshape(actions.count, copies, -1)
    listed = [_apply_to_tracks(bodies, assembly, actions)] if len(actions.tracks) else []
    if len(actions.pushes):
        acted_on = np.zeros(bodies[:, 0].shape, bool)
        for scenes, timed in listed:
            acted_on[scenes // copies, timed["body"]] = True
        listed.append(apply_pushes(bodies, assembly, actions, acted_on))
    if not listed:
        return world
    scenes, timed = np.concatenate([scenes for scenes, _ in listed]), stacked([timed for _, timed in listed])
    world.scenes["timed_actions"] = ranges(np.bincount(scenes, minlength=len(world.scenes)))
    return world._replace(timed_actions=timed.take(np.lexsort((timed["time"], scenes))))


def _apply_to_tracks(candidates: Array, assembly: Assembly, actions: Actions) -> tuple[Array, Array]:
    """Adds the forces to the (candidates, copies, bodies) bodies. Returns the timed actions' scenes and table."""
    bodies, (_, copies, count) = candidates.reshape(-1), candidates.shape
    # Repeat each action for every scene that it applies to, and find its body's row in that scene.
    shared = actions.candidates == EVERY_CANDIDATE
    row, copy_index = runs(np.where(shared, actions.count * copies, copies))
    scene = np.where(shared, 0, actions.candidates * copies)[row] + copy_index
    tracks, track_index = np.unique(actions.tracks, return_inverse=True)
    items = [names.require(assembly.scene, track) for track in tracks.tolist()]
    owners = np.array([assembly.main_body(item) for item in items])
    body = scene * count + owners[track_index[row]]
    kinds, times, angular = actions.acts[row], actions.times[row], actions.values[row, 2]
    linear = actions.values[row, 0] + 1j * actions.values[row, 1]

    forces, impulses, waypoints = (np.flatnonzero(kinds == kind) for kind in range(ActionKind.PUSH))
    np.add.at(bodies["force"], body[forces], linear[forces])
    np.add.at(bodies["torque"], body[forces], angular[forces])
    columns = {"body": body, "time": times, "linear": linear, "angular": angular}
    timed = table(TIMED_ACTION, len(row), change=Change.IMPULSE, **columns).take(impulses)
    if len(waypoints):
        # A waypoint gives an instance's pose. Convert it to the position of the body's centre, and the body's turn.
        waypoints = waypoints[np.argsort(body[waypoints], kind="stable")]
        which, driven = track_index[row[waypoints]], body[waypoints]
        offsets = np.array(
            [item.centre - assembly.bodies[owner].centre for item, owner in zip(items, owners, strict=True)]
        )
        turns = angular[waypoints] - np.array([item.angle for item in items])[which]
        places = linear[waypoints] - offsets[which] * np.exp(1j * turns)
        timed = stacked((timed, _waypoint_velocities(bodies, driven, times[waypoints], places, turns, tracks[which])))
        bodies["moves"][driven] = bodies["turns"][driven] = bodies["motion_kind"][driven] = 0
    scenes, timed["body"] = np.divmod(timed["body"], count)
    return scenes, timed


def _waypoint_velocities(bodies: Array, body: Array, times: Array, places: Array, turns: Array, tracks: Array) -> Array:
    """Returns timed actions that take driven bodies straight from waypoint to waypoint, and stop them at the last.

    The other arguments have a row for each waypoint, and are sorted by `body`, its row of `bodies`.
    """
    first, last = np.diff(body, prepend=-1) != 0, np.diff(body, append=-1) != 0

    def before(values: Array, start: Array | float) -> Array:
        return np.where(first, start, np.roll(values, 1))

    begins = before(times, 0.0)
    if (early := times - begins < 1 / NANOSECONDS).any():
        raise VividNetError(
            f"the waypoints of track {handle_of(tracks[early][0])} must come after the start, each later than the last"
        )
    velocity = (places - before(places, bodies["position"][body])) / (times - begins)
    spin = np.angle(np.exp(1j * (turns - before(turns, bodies["turn"][body])))) / (times - begins)
    if (fast := np.maximum(np.abs(velocity), np.abs(spin)) > MAX_VALUE).any():
        raise VividNetError(
            f"the waypoints of track {handle_of(tracks[fast][0])} need a speed over the limit of {MAX_VALUE:g}"
        )
    moves = table(
        TIMED_ACTION, len(body), body=body, time=begins, change=Change.VELOCITY, linear=velocity, angular=spin
    )
    return stacked((moves, table(TIMED_ACTION, last.sum(), body=body[last], time=times[last], change=Change.VELOCITY)))
