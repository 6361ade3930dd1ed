"""Validates a planner's pushes, and turns them into the motion of fingers in a simulated world."""

import numpy as np

from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.physics.model.bodies import Assembly, Body, spin_friction_for
from vividnet_ros.physics.planar.array_table import runs, stacked, table
from vividnet_ros.physics.planar.body_batch import MOTION_PROPERTIES
from vividnet_ros.physics.planar.world import TIMED_ACTION, Change, Trait
from vividnet_ros.scene.motion.actions import EVERY_CANDIDATE, MAX_PUSHES, Actions
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.properties import MAX_VALUE, MIN_VALUE

# A body of unknown friction is given enough to stop it within this share of its size, and within this many seconds.
# More would change nothing that a camera could see, and would slow the solver.
_STOPPING_SHARE, _STOPPING_S = 0.004, 0.02
# A body that moves by more than this many of its sizes in a second needs no finger to move, and gets no such friction.
_MAX_RESTING_SPEED = 0.15
# Nor does it matter if a body drifts at this share of the finger's speed, which may be an error in its velocity.
_MAX_DRIFT = 0.25
# A finger is beside a body if its rim is within this many of the body's radii from its centre. That allows a small gap.
_BESIDE = 1.2


def fingers_for(actions: Actions) -> int:
    """Returns the largest number of pushes in one candidate."""
    counts = np.bincount(actions.pushes["candidate"] - EVERY_CANDIDATE, minlength=2)
    return int(counts[0] + counts[1:].max())


def check_pushes(actions: Actions) -> None:
    """Refuses pushes that are malformed, or too many."""
    if not len(pushes := actions.pushes):
        return
    if ((pushes["candidate"] < EVERY_CANDIDATE) | (pushes["candidate"] >= actions.count)).any():
        raise VividNetError(f"a push belongs to none of the {actions.count} candidates")
    if (count := fingers_for(actions)) > MAX_PUSHES:
        raise VividNetError(f"{count} pushes in one candidate are over the limit of {MAX_PUSHES}", Status.OVER_LIMIT)
    for name in ("start", "end"):
        if not (np.abs(pushes[name]) <= MAX_VALUE).all():
            raise VividNetError(f"a push's {name} must be finite, and within the limit of {MAX_VALUE:g}")
    for name, least in (("speed", MIN_VALUE), ("radius", MIN_VALUE), ("time", 0)):
        if (wrong := ~((least <= pushes[name]) & (pushes[name] <= MAX_VALUE))).any():
            raise VividNetError(
                f"a push's {name} is {pushes[name][wrong][0]:g}: it must lie between {least:g} and {MAX_VALUE:g}"
            )


def apply_pushes(bodies: Array, assembly: Assembly, actions: Actions, acted_on: Array) -> tuple[Array, Array]:
    """Sets up the fingers, which are the last of the (candidates, copies, bodies) bodies, and what they may push.

    `acted_on` is a (candidates, bodies) mask of those with timed actions of their own. Returns the fingers' timed
    actions' scenes, and their table.
    """
    (_, copies, count), shared = bodies.shape, actions.pushes["candidate"] == EVERY_CANDIDATE
    row, place = runs(np.where(shared, actions.count, 1))
    candidate = np.where(shared, 0, actions.pushes["candidate"])[row] + place
    pushes, candidate = actions.pushes.take(row[np.argsort(candidate, kind="stable")]), np.sort(candidate)
    finger = count - 1 - runs(np.bincount(candidate))[1]
    # A finger that its candidate does not use is never lowered.
    bodies["finger_radius"][..., finger.min() :] = MIN_VALUE
    bodies["finger_radius"][candidate, :, finger] = pushes["radius"][:, None]
    real = len(assembly.bodies)
    _assume_friction(bodies[..., :real], assembly, pushes, candidate, acted_on[:, :real])
    way = pushes["end"] - pushes["start"]
    velocity, ends = np.exp(1j * np.angle(way)) * pushes["speed"], pushes["time"] + np.abs(way) / pushes["speed"]
    timed = [
        table(TIMED_ACTION, len(pushes), body=finger, time=time, change=change, linear=linear)
        for time, change, linear in (
            (pushes["time"], Change.LOWER, pushes["start"]),
            (pushes["time"], Change.VELOCITY, velocity),
            (ends, Change.LIFT, 0),
        )
    ]
    scenes = np.tile(candidate, len(timed))[:, None] * copies + np.arange(copies)
    return scenes.ravel(), stacked(timed).repeat(copies)


def _assume_friction(bodies: Array, assembly: Assembly, pushes: Array, owners: Array, acted_on: Array) -> None:
    """Makes the bodies whose friction is unknown stop when a finger does. `owners` has each push's candidate.

    Bodies that move by themselves, or that an impulse, a force or gravity acts on, are left as they are, since this
    friction would hold them still.
    """
    first, speeds = bodies[:, 0], np.zeros(len(bodies))
    np.maximum.at(speeds, owners, pushes["speed"])
    resting = np.abs(first["velocity"]) <= np.maximum(_MAX_RESTING_SPEED * first["size"], _MAX_DRIFT * speeds[:, None])
    # A planner may ask in the middle of a push, so what moves just beside a finger's start is being pushed already.
    moving, early = np.flatnonzero(~resting.all(axis=0)), np.flatnonzero(pushes["time"] == 0)
    apart = np.abs(pushes["start"][early, None] - first["position"][0, moving]) - pushes["radius"][early, None]
    push, body = np.nonzero(apart < _BESIDE * np.maximum(first["sweep"], first["size"] / 2)[0, moving])
    resting[owners[early[push]], moving[body]] = True
    assumed = np.array([not _has_known_friction(body, assembly) for body in assembly.bodies]) & (speeds[:, None] > 0)
    assumed &= resting & ~acted_on & (first["gravity"] == 0) & (first["force"] == 0) & (first["torque"] == 0)
    candidate, body = np.nonzero(assumed)
    # All get the same friction, so that a row of them stops as one.
    traits, smallest = bodies["traits"], np.where(assumed, first["size"], np.inf).min(axis=1)
    friction = np.maximum(speeds**2 / (2 * _STOPPING_SHARE * smallest), speeds / _STOPPING_S)[candidate, None]
    traits[candidate, :, body, Trait.TABLE_FRICTION] = friction
    turning = spin_friction_for(friction, np.exp(traits[candidate, :, body, Trait.INERTIA]))
    stated = np.array(["spin_friction" in member.stated for member in assembly.bodies])[body]
    traits[candidate[~stated], :, body[~stated], Trait.SPIN_FRICTION] = turning[~stated]
    traits[candidate, :, body, Trait.RESTITUTION] *= ~first["moves"][candidate, body, None]


def _has_known_friction(body: Body, assembly: Assembly) -> bool:
    """Whether what slows the body is stated or was seen. What discs have shown holds only for discs."""
    if not body.turns or MOTION_PROPERTIES & body.stated.keys():
        return True
    seen = not body.sweep or (body.row and assembly.model.kinds[body.row - 1].moving)
    return bool(seen and body.traits[Trait.DRAG :].any())
