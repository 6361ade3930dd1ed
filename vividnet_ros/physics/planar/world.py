"""The simulator's state: a batch of scenes as flat tables. Every table's rows are sorted by scene."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import NamedTuple, TypeVar

import numpy as np

from vividnet_ros.physics.planar.array_table import ArrayTable, runs, stacked, starts
from vividnet_ros.physics.planar.hull import Hull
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


@dataclass
class Bodies(ArrayTable):
    """The state and properties of every rigid body in the batch, with one row for each body."""

    scene: Array  # The index of the body's scene.
    position: Array  # The centre of mass.
    turn: Array  # The angle from the pose in which the hull was made.
    velocity: Array
    spin: Array  # The angular velocity.
    traits: Array  # (N, Trait)
    moves: Array  # Whether forces and impulses can move the body.
    turns: Array  # Whether forces and impulses can turn the body.
    sweep: Array  # The maximum speed of its outline per unit of spin. See `Hull.sweep`.
    slop: Array  # The depth to which surfaces may overlap without being pushed apart. Equal throughout a scene.
    gravity: Array
    force: Array
    torque: Array
    travel: Array  # An upper bound on how far any point of its outline has moved so far.
    recent_impacts: Array  # A count of its impacts, which decays within milliseconds.


@dataclass
class Pairs(ArrayTable):
    """Base of tables with one row for each pair of bodies. `sender` and `receiver` are rows of `Bodies`."""

    sender: Array
    receiver: Array


@dataclass
class PiecePairs(Pairs):
    """The pairs of outline pieces that may collide, which the broad phase of collision detection checks.

    Each row tests the probes of one of the receiver's pieces against the faces of one of the sender's. The two pieces
    cannot touch until the sum of their bodies' `travel` reaches `due`, so the pair is skipped until then.
    """

    face_piece: Array  # The sender's piece, as a row of the hull's pieces.
    probe_piece: Array  # The receiver's piece.
    due: Array


@dataclass
class Joints(Pairs):
    """Hinges and sliders between pairs of bodies.

    A hinge holds two anchor points together. A slider keeps them on a line, and keeps the bodies from turning relative
    to each other.
    """

    anchors: Array  # (N, 2): the sender's anchor and the receiver's, each in its body's frame.
    axis: Array  # A slider's direction in the sender's frame, and 0 for a hinge.


@dataclass
class Pulls(Pairs):
    """Forces at a distance between pairs of bodies, such as magnetic attraction."""

    span: Array  # The distance of the nearest knot. The force is constant at shorter distances.
    curve: Array  # (N, KNOTS): the attraction at each knot, before it is multiplied by span / distance.


@dataclass
class TimedActions(Pairs):
    """Actions on the receiver at set times: an impulse or, where `driven` is true, a new velocity and spin."""

    time: Array
    linear: Array
    angular: Array
    driven: Array


# Any table of pairs.
P = TypeVar("P", bound=Pairs)


def shifted(pairs: P, shift: Array | int) -> P:
    """Returns the pairs with `shift` added to their body indices, for use when bodies move to other rows."""
    return replace(pairs, sender=pairs.sender + shift, receiver=pairs.receiver + shift)


class Belt(NamedTuple):
    """A rectangular conveyor belt that runs along its `heading`."""

    centre: complex
    heading: complex
    half: complex  # Half the belt's length, plus i times half its width.
    speed: float
    grip: float  # The maximum acceleration that the belt can give to a body on it.


@dataclass
class World:
    """A batch of independent scenes, which the simulator advances together."""

    scenes: int  # The number of scenes.
    bodies: Bodies
    piece_pairs: PiecePairs
    joints: Joints
    pulls: Pulls
    timed_actions: TimedActions
    hull: Hull
    slope: Callable[[Array], Array] | None = None  # Maps positions to the acceleration that the table causes there.
    belts: tuple[Belt, ...] = ()

    def rows(self, scenes: Array, pairs: Pairs | None = None) -> tuple[Array, Array]:
        """Finds the rows of the bodies in `scenes`, or of `pairs` if given, in the order of `scenes`.

        Returns two arrays: each row's index into `scenes`, and the row itself.
        """
        owners = self.bodies.scene if pairs is None else self.bodies.scene[pairs.receiver]
        counts = np.bincount(owners, minlength=self.scenes)
        copy, place = runs(counts[scenes])
        return copy, starts(counts)[scenes][copy] + place

    def take(self, scenes: Array) -> "World":
        """Returns a new world with copies of the given scenes, which may repeat."""
        counts = np.bincount(self.bodies.scene, minlength=self.scenes)
        shift = starts(counts[scenes]) - starts(counts)[scenes]

        def taken(pairs: P) -> P:
            if not len(pairs):
                return pairs
            copy, rows = self.rows(scenes, pairs)
            return shifted(pairs.take(rows), shift[copy])

        copy, rows = self.rows(scenes)
        bodies = replace(self.bodies.take(rows), scene=copy)
        piece_pairs = taken(self.piece_pairs)
        joints = taken(self.joints)
        pulls = taken(self.pulls)
        timed_actions = taken(self.timed_actions)
        return World(len(scenes), bodies, piece_pairs, joints, pulls, timed_actions, self.hull, self.slope, self.belts)

    def nudge(self, change: Array) -> None:
        """Adds a (bodies, STATE) change to the bodies' states: x, y, turn, velocity in x and y, and spin."""
        bodies, shift = self.bodies, change[:, 0] + 1j * change[:, 1]
        bodies.position += shift
        bodies.turn += change[:, 2]
        bodies.velocity += change[:, 3] + 1j * change[:, 4]
        bodies.spin += change[:, 5]
        bodies.travel += np.abs(shift) + np.abs(change[:, 2]) * bodies.sweep


def join_worlds(worlds: Sequence[World]) -> World:
    """Joins several worlds into one batch of all their scenes. They must have the same slope and belts."""
    counts = np.array([(w.scenes, len(w.bodies), len(w.hull.pieces)) for w in worlds])
    scenes, bodies, pieces = (starts(column).tolist() for column in counts.T)

    def joined(tables: Sequence[P]) -> P:
        return stacked([shifted(table, first) for table, first in zip(tables, bodies, strict=True)])

    piece_pairs = [
        replace(
            w.piece_pairs, face_piece=w.piece_pairs.face_piece + first, probe_piece=w.piece_pairs.probe_piece + first
        )
        for w, first in zip(worlds, pieces, strict=True)
    ]
    return World(
        sum(w.scenes for w in worlds),
        stacked([replace(w.bodies, scene=w.bodies.scene + first) for w, first in zip(worlds, scenes, strict=True)]),
        joined(piece_pairs),
        joined([w.joints for w in worlds]),
        joined([w.pulls for w in worlds]),
        joined([w.timed_actions for w in worlds]),
        Hull.joined([w.hull for w in worlds]),
        worlds[0].slope,
        worlds[0].belts,
    )
