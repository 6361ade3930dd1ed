"""A batch of scenes as flat tables. The rows of every table run scene by scene."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import NamedTuple, TypeVar

import numpy as np

from vividnet_ros.physics.planar.array_table import ArrayTable, runs, stacked, starts
from vividnet_ros.physics.planar.hull import Hull
from vividnet_ros.scene.planar.polygons import Array

# A pull's knots, as its span over the distance. Between them it follows any inverse power closely.
KNOTS = np.array([0, 0.08, 0.16, 0.28, 0.45, 0.7, 1])


class Trait(IntEnum):
    """The columns of a body's hidden properties, in the form in which they are fitted."""

    MASS = 0  # Its logarithm.
    INERTIA = 1  # The logarithm of the moment of inertia for a unit of mass.
    RESTITUTION = 2  # Its square root, so that a pair has the product of its two.
    FRICTION = 3  # Likewise.
    MARGIN = 4  # How far outside its outline it touches.
    DRAG = 5  # Slowing for a unit of speed.
    AIR_DRAG = 6  # Slowing for a unit of speed squared.
    TABLE_FRICTION = 7  # Slowing at any speed.
    SPIN_DRAG = 8
    SPIN_FRICTION = 9

    def fitted(self, value: float) -> float:
        """A value as the user states it, in this form."""
        return math.log(value) if self <= Trait.INERTIA else value**0.5 if self <= Trait.FRICTION else value

    def stated(self, value: float) -> float:
        return math.exp(value) if self <= Trait.INERTIA else value**2 if self <= Trait.FRICTION else value


@dataclass
class Bodies(ArrayTable):
    """A position is the centre of mass, and `turn` counts from the pose in which the hull was made."""

    scene: Array
    position: Array
    turn: Array
    velocity: Array
    spin: Array
    traits: Array  # (N, Trait)
    moves: Array  # Whether an effect can move it,
    turns: Array  # and whether one can turn it.
    sweep: Array
    slop: Array  # How deep surfaces may sink in before they are eased apart. One value for a whole scene.
    gravity: Array
    force: Array
    torque: Array
    travel: Array  # A bound on how far any point of its outline has gone.
    rattle: Array  # How many impacts it has had of late.


@dataclass
class Pairs(ArrayTable):
    sender: Array
    receiver: Array


@dataclass
class Links(Pairs):
    """The faces of a piece of the sender, and the probes of a piece of the receiver.

    They cannot meet before their bodies' travel adds up to `due`.
    """

    faced: Array
    probing: Array
    due: Array


@dataclass
class Joints(Pairs):
    """A hinge holds two points together. A slider keeps them on a line, and the bodies from turning apart."""

    anchors: Array  # (N, 2), each in its own body's frame
    axis: Array  # A slider's line in the sender's frame, and 0 for a hinge.


@dataclass
class Pulls(Pairs):
    """Forces at a distance. `curve` holds the attraction at each knot, and the nearest knot lies at `span`."""

    span: Array
    curve: Array


@dataclass
class TimedActions(Pairs):
    """What happens to the receiver at a set time: an impulse, or where it is `driven` a new velocity and spin."""

    time: Array
    linear: Array
    angular: Array
    driven: Array


P = TypeVar("P", bound=Pairs)


def shifted(pairs: P, shift: Array | int) -> P:
    return replace(pairs, sender=pairs.sender + shift, receiver=pairs.receiver + shift)


class Belt(NamedTuple):
    """`half` is half its length and width, and `grip` the acceleration that it can give to what lies on it."""

    centre: complex
    heading: complex
    half: complex
    speed: float
    grip: float


@dataclass
class World:
    """`slope` gives the acceleration that the table itself causes at each of some places."""

    scenes: int
    bodies: Bodies
    links: Links
    joints: Joints
    pulls: Pulls
    timed_actions: TimedActions
    hull: Hull
    slope: Callable[[Array], Array] | None = None
    belts: tuple[Belt, ...] = ()

    def rows(self, scenes: Array, pairs: Pairs | None = None) -> tuple[Array, Array]:
        """For the bodies, or the pairs, of these scenes in turn: the place in `scenes`, and the row."""
        owners = self.bodies.scene if pairs is None else self.bodies.scene[pairs.receiver]
        counts = np.bincount(owners, minlength=self.scenes)
        copy, place = runs(counts[scenes])
        return copy, starts(counts)[scenes][copy] + place

    def take(self, scenes: Array) -> "World":
        """A world of these scenes, which may repeat."""
        counts = np.bincount(self.bodies.scene, minlength=self.scenes)
        shift = starts(counts[scenes]) - starts(counts)[scenes]

        def taken(pairs: P) -> P:
            if not len(pairs):
                return pairs
            copy, rows = self.rows(scenes, pairs)
            return shifted(pairs.take(rows), shift[copy])

        copy, rows = self.rows(scenes)
        bodies = replace(self.bodies.take(rows), scene=copy)
        links, joints, pulls, timed_actions = (
            taken(self.links),
            taken(self.joints),
            taken(self.pulls),
            taken(self.timed_actions),
        )
        return World(len(scenes), bodies, links, joints, pulls, timed_actions, self.hull, self.slope, self.belts)

    def nudge(self, change: Array) -> None:
        """Adds (bodies, STATE) to the bodies' states."""
        bodies, shift = self.bodies, change[:, 0] + 1j * change[:, 1]
        bodies.position += shift
        bodies.turn += change[:, 2]
        bodies.velocity += change[:, 3] + 1j * change[:, 4]
        bodies.spin += change[:, 5]
        bodies.travel += np.abs(shift) + np.abs(change[:, 2]) * bodies.sweep


def side_by_side(worlds: Sequence[World]) -> World:
    """One batch of the scenes of all these worlds, which share their slope and belts."""
    counts = np.array([(w.scenes, len(w.bodies), len(w.hull.pieces)) for w in worlds])
    scenes, bodies, pieces = (starts(column).tolist() for column in counts.T)

    def joined(tables: Sequence[P]) -> P:
        return stacked([shifted(table, first) for table, first in zip(tables, bodies, strict=True)])

    links = [
        replace(w.links, faced=w.links.faced + first, probing=w.links.probing + first)
        for w, first in zip(worlds, pieces, strict=True)
    ]
    return World(
        sum(w.scenes for w in worlds),
        stacked([replace(w.bodies, scene=w.bodies.scene + first) for w, first in zip(worlds, scenes, strict=True)]),
        joined(links),
        joined([w.joints for w in worlds]),
        joined([w.pulls for w in worlds]),
        joined([w.timed_actions for w in worlds]),
        Hull.joined([w.hull for w in worlds]),
        worlds[0].slope,
        worlds[0].belts,
    )
