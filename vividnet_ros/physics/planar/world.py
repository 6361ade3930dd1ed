"""What the simulator is given: a batch of scenes, as tables that it does not change."""

import math
from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from vividnet_ros.physics.planar.array_table import RANGE, ranges, row_type, rows_in, stacked, starts
from vividnet_ros.scene.planar.polygons import Array

# The knots of a pull's force curve, as the pull's span divided by the distance: 0 is infinitely far, and 1 is touching.
# Interpolating between these follows any inverse power of the distance closely. Each knot is one more number to fit.
KNOTS = np.array([0, 0.08, 0.16, 0.28, 0.45, 0.7, 1])


class Trait(IntEnum):
    """The columns of a body's physical properties, such as mass and friction, in the form in which they are fitted."""

    MASS = 0  # Stored as its logarithm.
    INERTIA = 1  # The logarithm of the moment of inertia per unit of mass.
    RESTITUTION = 2  # Stored as its square root, so that the product for two bodies is the pair's coefficient.
    FRICTION = 3  # Stored as its square root, for the same reason.
    MARGIN = 4  # How far outside its outline the body makes contact.
    DRAG = 5  # Deceleration per unit of speed.
    AIR_DRAG = 6  # Deceleration per unit of speed squared.
    TABLE_FRICTION = 7  # Deceleration at any speed.
    SPIN_DRAG = 8  # Angular deceleration per unit of spin.
    SPIN_FRICTION = 9  # Angular deceleration at any spin.

    def fitted(self, value: float) -> float:
        """Converts a value as the user states it to the fitted form: its logarithm, its square root or itself."""
        return math.log(value) if self <= Trait.INERTIA else value**0.5 if self <= Trait.FRICTION else value

    def stated(self, value: float) -> float:
        """Converts a value from the fitted form back to the form in which the user states it."""
        return math.exp(value) if self <= Trait.INERTIA else value**2 if self <= Trait.FRICTION else value


class Change(IntEnum):
    """What a timed action does to its body."""

    IMPULSE = 0  # `linear` and `angular` are impulses.
    VELOCITY = 1  # They are the new velocity and spin.
    LOWER = 2  # A finger appears at `linear`.
    LIFT = 3  # The finger leaves the scene.


# A rigid body's properties, and its state at the start.
BODY = row_type(
    position=complex,  # The centre of mass.
    turn=float,  # The angle from the pose in which the hull was made.
    velocity=complex,
    spin=float,  # The angular velocity.
    traits=(float, (len(Trait),)),
    size=float,
    sweep=float,  # The maximum speed of its outline per unit of spin. It is 0 for a disc.
    gravity=complex,
    force=complex,
    torque=float,
    finger_radius=float,  # Above 0 for the finger of a push, whose hull is a point.
    impact_kind=np.int32,  # Its row in the residual network of φ_R, or 0 if that does not apply.
    motion_kind=np.int32,  # The same for φ_O.
    limit_surface=bool,  # Whether friction resists sliding and turning together, and not each by itself.
    moves=bool,  # Whether forces and impulses can move the body.
    turns=bool,  # Whether they can turn it.
)
# Two outline pieces that may collide: the probes of the receiver's piece are tested against the faces of the sender's.
PIECE_PAIR = row_type(sender=np.int32, receiver=np.int32, face_piece=np.int32, probe_piece=np.int32)
# A hinge holds two anchor points together. A slider keeps them on a line, and keeps the bodies from turning relative to
# each other. Each anchor is in its body's frame. `axis` is a slider's direction in the sender's, and 0 for a hinge.
JOINT = row_type(sender=int, receiver=int, sender_anchor=complex, receiver_anchor=complex, axis=complex)
# A force at a distance, which is constant at distances below `span`. `curve` is the attraction at each knot, before it
# is multiplied by span / distance.
PULL = row_type(sender=int, receiver=int, span=float, curve=(float, (len(KNOTS),)))
# Something that is done to a body at a set time. A scene's actions are in order of time.
TIMED_ACTION = row_type(body=int, time=float, change=int, linear=complex, angular=float)
# A rectangular conveyor that runs along its heading. `half` is half its length, plus i times half its width. `grip` is
# the maximum acceleration that it can give to a body.
BELT = row_type(centre=complex, heading=complex, half=complex, speed=float, grip=float)
# A scene's rows in each of the world's other tables, and its settings. Those tables number the bodies within a scene.
SCENE = row_type(
    bodies=RANGE,
    piece_pairs=RANGE,
    joints=RANGE,
    pulls=RANGE,
    timed_actions=RANGE,
    belts=RANGE,
    slop=float,  # The depth to which surfaces may overlap without being pushed apart.
    origin=complex,  # The pose of the scene's axes in those of the learnt networks.
    heading=complex,
    varied_impact=int,  # The number, from 1, of an impact whose restitution and friction are changed, for derivatives.
    variation=complex,  # The change of restitution, plus i times that of friction.
    lists_contacts=bool,
)
# The tables in which a scene has a range of rows.
_SCENE_TABLES = ("bodies", "piece_pairs", "joints", "pulls", "timed_actions", "belts")


class World(NamedTuple):
    """A batch of independent scenes. Each has its own bodies and pulls, and copies share the other tables' rows."""

    scenes: Array
    bodies: Array
    piece_pairs: Array
    joints: Array
    pulls: Array
    timed_actions: Array
    belts: Array
    pieces: Array  # This and the next two are described in `hull`.
    probes: Array
    faces: Array
    learnt: Array  # One row, with the networks that were learnt from watching. See `networks.learnt_networks`.

    def take(self, chosen: Array) -> "World":
        """Returns a new world with copies of the chosen scenes, which may repeat."""
        scenes, copied = self.scenes.take(chosen), {}
        for name, rows in (("bodies", self.bodies), ("pulls", self.pulls)):
            if len(rows):
                copied[name] = rows.take(rows_in(spans := scenes[name])[1])
                scenes[name] = ranges(spans[:, 1] - spans[:, 0])
        return self._replace(scenes=scenes, **copied)

    def nudge(self, change: Array) -> None:
        """Adds a (bodies, STATE) change to the bodies' states: x, y, turn, velocity in x and y, and spin."""
        self.bodies["position"] += change[:, 0] + 1j * change[:, 1]
        self.bodies["turn"] += change[:, 2]
        self.bodies["velocity"] += change[:, 3] + 1j * change[:, 4]
        self.bodies["spin"] += change[:, 5]


def join_worlds(worlds: Sequence[World]) -> World:
    """Joins several worlds into one batch of all their scenes. They must have the same learnt networks."""
    joined = World(*map(stacked, list(zip(*worlds, strict=True))[:-1]), worlds[0].learnt)  # type: ignore[call-arg]
    counts = dict(zip(World._fields, np.array([list(map(len, world)) for world in worlds]).T, strict=True))

    def shift(owner: str, target: str) -> Array:
        """Returns, for each row of the table `owner`, how far its world's rows of `target` have moved."""
        return starts(counts[target]).repeat(counts[owner])

    for name in _SCENE_TABLES:
        joined.scenes[name] += shift("scenes", name)[:, None]
    for name in ("probes", "faces"):
        joined.pieces[name] += shift("pieces", name)[:, None]
    for name in ("face_piece", "probe_piece"):
        joined.piece_pairs[name] += shift("piece_pairs", "pieces").astype(np.int32)
    return joined
