"""Bodies laid out for the engine, in a form that can be copied many times with other laws."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.physics.model import proximity, statements
from vividnet_ros.physics.model.bodies import Assembly
from vividnet_ros.physics.model.joint_matching import NOBODY
from vividnet_ros.physics.model.physics_model import GRAVITY_X, GRAVITY_Y, MASS_GROWTH, PULL_GROWTH
from vividnet_ros.physics.planar.array_table import stacked, starts
from vividnet_ros.physics.planar.hull import Hull
from vividnet_ros.physics.planar.networks.slope_network import slope_function
from vividnet_ros.physics.planar.world import (
    KNOTS,
    Bodies,
    Joints,
    Links,
    Pairs,
    Pulls,
    TimedActions,
    Trait,
    World,
    shifted,
    side_by_side,
)
from vividnet_ros.scene.planar.polygons import Array

MOST_PIECES = 1500
# Surfaces may sink in by this share of the smallest body's size.
_SLOP = 1e-3


@dataclass
class Sources(Pairs):
    """Each primitive's part in its body, the receiver: the places of its kind's traits, and the weight of each."""

    places: Array
    weights: Array
    growth: Array


@dataclass
class Strengths(Pairs):
    """Each pull's places among the model's numbers, and the factor on them."""

    places: Array
    factor: Array
    growth: Array


@dataclass
class BodyBatch:
    """Scenes at rest, and how their properties follow from the model's numbers."""

    world: World
    sources: Sources
    strengths: Strengths
    down: Array  # (bodies, 2): what a unit of the model's gravity along x, and along y, is to each.

    def copies(self, scenes: Array, changes: Array | None = None) -> World:
        """A world of these scenes, in each of which the numbers differ from the model's by a row of `changes`."""
        world = self.world.take(scenes)
        if changes is None:
            return world
        bodies, counts = world.bodies, np.bincount(self.world.bodies.scene, minlength=self.world.scenes)
        copy, rows = self.world.rows(scenes, self.sources)
        sources = self.sources.take(rows)
        change = changes[copy[:, None], sources.places]
        change[:, Trait.MASS] += changes[copy, MASS_GROWTH] * sources.growth
        owners = sources.receiver + (starts(counts[scenes]) - starts(counts)[scenes])[copy]
        np.add.at(bodies.traits, owners, change * sources.weights)
        pulled = changes[bodies.scene[:, None], (GRAVITY_X, GRAVITY_Y)]
        bodies.gravity += (self.down[self.world.rows(scenes)[1]] * pulled).sum(axis=1)
        if len(world.pulls):
            copy, rows = self.world.rows(scenes, self.strengths)
            strengths = self.strengths.take(rows)
            world.pulls.curve += changes[copy[:, None], strengths.places] * strengths.factor[:, None]
            world.pulls.curve *= np.exp(changes[copy, PULL_GROWTH] * strengths.growth)[:, None]
        return world

    def places(self) -> Array:
        """The places among the model's numbers that anything here depends on."""
        own = (self.sources.places[self.sources.weights > 0], self.strengths.places.ravel())
        shared = (GRAVITY_X, GRAVITY_Y, MASS_GROWTH, PULL_GROWTH)[: 3 + (len(self.strengths) > 0)]
        return np.unique(np.concatenate((shared, *own)))


def together(stages: Sequence[BodyBatch]) -> BodyBatch:
    firsts = starts(np.array([len(body_batch.world.bodies) for body_batch in stages])).tolist()
    return BodyBatch(
        side_by_side([body_batch.world for body_batch in stages]),
        stacked([shifted(body_batch.sources, first) for body_batch, first in zip(stages, firsts, strict=True)]),
        stacked([shifted(body_batch.strengths, first) for body_batch, first in zip(stages, firsts, strict=True)]),
        np.concatenate([body_batch.down for body_batch in stages]),
    )


def body_batch_of(assembly: Assembly, chosen: Sequence[int] | None = None) -> BodyBatch:
    """One scene of these bodies in this order, or of all. If a joint needs the ground, that is one body more."""
    chosen = range(len(assembly.bodies)) if chosen is None else chosen
    model, camera, bodies = assembly.model, assembly.scene.axes, [assembly.bodies[index] for index in chosen]
    slots = np.full(len(assembly.bodies), -1)
    slots[list(chosen)] = np.arange(len(bodies))
    owners = slots[assembly.body_of]
    leaves = np.concatenate([body.members for body in bodies])
    joints = _joints(assembly, owners, np.array([body.centre for body in bodies] + [0j]))
    ground = int((joints.sender == len(bodies)).any())
    count = len(bodies) + ground

    def column(values: Sequence[object]) -> Array:
        return np.array([*values, *[values[0] * False] * ground])  # type: ignore[operator]

    table = Bodies(
        scene=np.zeros(count, int),
        position=column([body.centre for body in bodies]),
        turn=np.zeros(count),
        velocity=np.zeros(count, complex),
        spin=np.zeros(count),
        traits=column([body.traits for body in bodies]),
        moves=column([body.moves for body in bodies]).astype(bool),
        turns=column([body.turns for body in bodies]).astype(bool),
        sweep=column([body.hull.sweep() for body in bodies]),
        slop=np.full(count, _SLOP * assembly.sizes[leaves].min()),
        gravity=np.full(count, assembly.gravity / camera.heading),
        force=np.zeros(count, complex),
        torque=np.zeros(count),
        travel=np.zeros(count),
        rattle=np.zeros(count),
    )
    hull = Hull.joined([body.hull for body in bodies])
    pieces = np.arange(len(bodies)).repeat([len(body.hull.pieces) for body in bodies])
    links = _links(hull, pieces, table, _colliding(assembly, owners, joints, count))
    pulls, strengths = _pulls(assembly, owners, table.moves)
    timed_actions = TimedActions(*(np.zeros(0, kind) for kind in (int, int, float, complex, float, bool)))
    world = World(
        1, table, links, joints, pulls, timed_actions, hull, slope_function(model.slope, camera), assembly.belts
    )
    weights = np.concatenate([np.outer(body.shares, body.learnt) for body in bodies])
    places = model.trait_places()[assembly.rows[leaves]]
    sources = Sources(owners[leaves], owners[leaves], places, weights, assembly.growth[leaves])
    stated = statements.of_world(model)
    down = np.array([("gravity_x" not in stated) * 1, ("gravity_y" not in stated) * 1j]) / camera.heading
    return BodyBatch(world, sources, strengths, np.tile(down, (count, 1)))


def _joints(assembly: Assembly, owners: Array, centres: Array) -> Joints:
    """The last of the `centres` is the ground's."""
    rows = [
        (
            len(centres) - 1 if mount.holder == NOBODY else owners[mount.holder],
            owners[mount.held[0]],
            mount.place,
            mount.axis,
        )
        for mount in assembly.joints
    ]
    rows = [row for row in rows if min(row[:2]) >= 0]
    sides = np.array([row[:2] for row in rows], int).reshape(-1, 2)
    places, axes = (np.array([row[column] for row in rows], complex) for column in (2, 3))
    return Joints(sides[:, 0], sides[:, 1], places[:, None] - centres[sides], axes)


def _colliding(assembly: Assembly, owners: Array, joints: Joints, count: int) -> Array:
    """(bodies, bodies): those that are solid, not joined, and not lying on each other."""
    here = np.flatnonzero(owners >= 0)
    solid = np.bincount(owners[here], assembly.solid[here], count) > 0
    colliding = np.outer(solid, solid) & ~np.eye(count, dtype=bool)
    gaps = assembly.gaps[np.ix_(here, here)]
    if len(sunk := here[(gaps < 0).any(axis=1)]):
        depths = proximity.stacking_depths([assembly.leaves[leaf] for leaf in sunk])
        a, b = np.nonzero(assembly.gaps[np.ix_(sunk, sunk)] < -depths)
        colliding[owners[sunk[a]], owners[sunk[b]]] = False
    colliding[joints.sender, joints.receiver] = colliding[joints.receiver, joints.sender] = False
    return colliding


def _links(hull: Hull, owner: Array, bodies: Bodies, colliding: Array) -> Links:
    pieces = hull.pieces
    if len(pieces) > MOST_PIECES:
        raise VividNetError(
            f"the outlines have {len(pieces)} stretches, over the limit of {MOST_PIECES} for a prediction",
            Status.OVER_LIMIT,
        )
    # A disc probes everything, so nothing but a smaller disc need probe it, unless it is hollow.
    rank = np.argsort(np.argsort(pieces.disc, kind="stable"))
    disc = pieces.disc > 0
    needed = np.where(disc[:, None], np.where(disc, rank[:, None] > rank, pieces.hollow[:, None]), True)
    s, r = np.nonzero(needed & colliding[np.ix_(owner, owner)] & (pieces.probes > 0))
    centres = bodies.position[owner] + pieces.centre
    due = np.abs(centres[s] - centres[r]) - pieces.reach[s] - pieces.reach[r]
    return Links(owner[s], owner[r], s, r, due)


def _pulls(assembly: Assembly, owners: Array, moves: Array) -> tuple[Pulls, Strengths]:
    model, found = assembly.model, [np.zeros((3, 0), int)]
    for index, pull in enumerate(model.pulls):
        first, second = ((assembly.rows == model.row(kind)) & (owners >= 0) for kind in pull.kinds)
        a, b = np.nonzero(np.outer(first, second) | np.outer(second, first))
        kept = (owners[a] < owners[b]) & (moves[owners[a]] | moves[owners[b]])
        found.append(np.stack((a[kept], b[kept], np.full(kept.sum(), index))))
    a, b, which = np.hstack(found)
    growth, places = assembly.growth[a] + assembly.growth[b], model.curve_places()[which].reshape(-1, len(KNOTS))
    factor = assembly.mass_scale * assembly.pull[a] * assembly.pull[b] * np.exp(model.numbers[PULL_GROWTH] * growth)
    spans = np.array([pull.span for pull in model.pulls])[which]
    return (
        Pulls(owners[a], owners[b], spans, model.numbers[places] * factor[:, None]),
        Strengths(owners[a], owners[b], places, factor, growth),
    )
