"""Converts a scene's bodies to the simulator's tables, which can then be copied with varied model parameters."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.physics.model import proximity, statements
from vividnet_ros.physics.model.bodies import Assembly
from vividnet_ros.physics.model.joint_matching import GROUND_INDEX
from vividnet_ros.physics.model.physics_model import GRAVITY_X, GRAVITY_Y, MASS_GROWTH, PULL_GROWTH
from vividnet_ros.physics.planar.array_table import stacked, starts
from vividnet_ros.physics.planar.hull import Hull
from vividnet_ros.physics.planar.networks.slope_network import slope_function
from vividnet_ros.physics.planar.world import (
    KNOTS,
    Bodies,
    Joints,
    Pairs,
    PiecePairs,
    Pulls,
    TimedActions,
    Trait,
    World,
    join_worlds,
    shifted,
)
from vividnet_ros.scene.planar.polygons import Array

# The limit on a scene's outline pieces. Any two pieces may form a pair, so time and memory grow with its square.
MAX_PIECES = 1500
# The depth to which surfaces may overlap, as a share of the smallest primitive's size. Some overlap keeps resting
# contacts from opening and closing at every step, and this much is too small to see.
_SLOP = 1e-3


@dataclass
class TraitSources(Pairs):
    """How the bodies' traits depend on the model's numbers. Each row is a primitive, and its receiver is its body."""

    places: Array  # (N, Trait): the indices of its kind's traits among the model's numbers.
    weights: Array  # (N, Trait): its share of the body's mass, or 0 for a trait that is stated.
    growth: Array  # The logarithm of its area over the area of its kind's look.


@dataclass
class PullSources(Pairs):
    """How the pulls' force curves depend on the model's numbers, with one row for each pull."""

    places: Array  # (N, KNOTS): the indices of its curve among the model's numbers.
    factor: Array  # The factor from those numbers to the curve for this pair of bodies.
    growth: Array  # The sum of the two primitives' `TraitSources.growth`.


@dataclass
class BodyBatch:
    """Scenes with their bodies at rest, and a record of how the bodies' properties depend on the model's numbers."""

    world: World
    sources: TraitSources
    strengths: PullSources
    unit_gravity: Array  # (bodies, 2): the acceleration per unit of the model's gravity in x and in y. 0 if stated.

    def copies(self, scenes: Array, changes: Array | None = None) -> World:
        """Returns a world with copies of the given scenes, which may repeat.

        `changes` is (copies, numbers): each row is added to the model's numbers for one copy.
        """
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
        bodies.gravity += (self.unit_gravity[self.world.rows(scenes)[1]] * pulled).sum(axis=1)
        if len(world.pulls):
            copy, rows = self.world.rows(scenes, self.strengths)
            strengths = self.strengths.take(rows)
            world.pulls.curve += changes[copy[:, None], strengths.places] * strengths.factor[:, None]
            world.pulls.curve *= np.exp(changes[copy, PULL_GROWTH] * strengths.growth)[:, None]
        return world

    def parameter_indices(self) -> Array:
        """Returns the indices of the model's numbers on which these scenes depend."""
        specific = (self.sources.places[self.sources.weights > 0], self.strengths.places.ravel())
        shared = (GRAVITY_X, GRAVITY_Y, MASS_GROWTH, PULL_GROWTH)[: 3 + (len(self.strengths) > 0)]
        return np.unique(np.concatenate((shared, *specific)))


def join_batches(batches: Sequence[BodyBatch]) -> BodyBatch:
    """Joins several batches into one batch of all their scenes."""
    firsts = starts(np.array([len(body_batch.world.bodies) for body_batch in batches])).tolist()
    return BodyBatch(
        join_worlds([body_batch.world for body_batch in batches]),
        stacked([shifted(body_batch.sources, first) for body_batch, first in zip(batches, firsts, strict=True)]),
        stacked([shifted(body_batch.strengths, first) for body_batch, first in zip(batches, firsts, strict=True)]),
        np.concatenate([body_batch.unit_gravity for body_batch in batches]),
    )


def body_batch_of(assembly: Assembly, chosen: Sequence[int] | None = None) -> BodyBatch:
    """Builds a batch of one scene from the `chosen` bodies of the assembly, in that order, or from all of them.

    If a joint attaches a body to the ground, the ground is added as a last, immobile body.
    """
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
        """Returns the values as an array, with a zero for the ground if that is a body."""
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
        recent_impacts=np.zeros(count),
    )
    hull = Hull.joined([body.hull for body in bodies])
    pieces = np.arange(len(bodies)).repeat([len(body.hull.pieces) for body in bodies])
    piece_pairs = _piece_pairs(hull, pieces, table, _colliding(assembly, owners, joints, count))
    pulls, strengths = _pulls(assembly, owners, table.moves)
    timed_actions = TimedActions(*(np.zeros(0, kind) for kind in (int, int, float, complex, float, bool)))
    world = World(
        1, table, piece_pairs, joints, pulls, timed_actions, hull, slope_function(model.slope, camera), assembly.belts
    )
    weights = np.concatenate([np.outer(body.shares, body.learnt) for body in bodies])
    places = model.trait_indices()[assembly.rows[leaves]]
    sources = TraitSources(owners[leaves], owners[leaves], places, weights, assembly.growth[leaves])
    stated = statements.of_world(model)
    unit_gravity = np.array([("gravity_x" not in stated) * 1, ("gravity_y" not in stated) * 1j]) / camera.heading
    return BodyBatch(world, sources, strengths, np.tile(unit_gravity, (count, 1)))


def _joints(assembly: Assembly, owners: Array, centres: Array) -> Joints:
    """Builds the table of the joints between the chosen bodies.

    `owners` gives each primitive's body, or -1 if that is not chosen. The last of the `centres` is the ground's.
    """
    rows = [
        (
            len(centres) - 1 if joint.holder == GROUND_INDEX else owners[joint.holder],
            owners[joint.held[0]],
            joint.place,
            joint.axis,
        )
        for joint in assembly.joints
    ]
    rows = [row for row in rows if min(row[:2]) >= 0]
    sides = np.array([row[:2] for row in rows], int).reshape(-1, 2)
    places, axes = (np.array([row[column] for row in rows], complex) for column in (2, 3))
    return Joints(sides[:, 0], sides[:, 1], places[:, None] - centres[sides], axes)


def _colliding(assembly: Assembly, owners: Array, joints: Joints, count: int) -> Array:
    """Returns a (bodies, bodies) mask of the pairs that can collide: solid, not joined, and not stacked."""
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


def _piece_pairs(hull: Hull, owner: Array, bodies: Bodies, colliding: Array) -> PiecePairs:
    """Lists the pairs of outline pieces that collision detection must check. `owner` gives each piece's body."""
    pieces = hull.pieces
    if len(pieces) > MAX_PIECES:
        raise VividNetError(
            f"the outlines have {len(pieces)} stretches, over the limit of {MAX_PIECES} for a prediction",
            Status.OVER_LIMIT,
        )
    # A disc is a probe against every face. So a disc's own faces need testing only against smaller discs and, if it is
    # a ring, against corners.
    rank = np.argsort(np.argsort(pieces.disc, kind="stable"))
    disc = pieces.disc > 0
    needed = np.where(disc[:, None], np.where(disc, rank[:, None] > rank, pieces.hollow[:, None]), True)
    s, r = np.nonzero(needed & colliding[np.ix_(owner, owner)] & (pieces.probes > 0))
    centres = bodies.position[owner] + pieces.centre
    due = np.abs(centres[s] - centres[r]) - pieces.reach[s] - pieces.reach[r]
    return PiecePairs(owner[s], owner[r], s, r, due)


def _pulls(assembly: Assembly, owners: Array, moves: Array) -> tuple[Pulls, PullSources]:
    """Lists the forces at a distance between the chosen bodies, and how each depends on the model's numbers."""
    model, found = assembly.model, [np.zeros((3, 0), int)]
    for index, pull in enumerate(model.pulls):
        first, second = ((assembly.rows == model.row(kind)) & (owners >= 0) for kind in pull.kinds)
        a, b = np.nonzero(np.outer(first, second) | np.outer(second, first))
        kept = (owners[a] < owners[b]) & (moves[owners[a]] | moves[owners[b]])
        found.append(np.stack((a[kept], b[kept], np.full(kept.sum(), index))))
    a, b, which = np.hstack(found)
    growth, places = assembly.growth[a] + assembly.growth[b], model.curve_indices()[which].reshape(-1, len(KNOTS))
    factor = assembly.mass_scale * assembly.pull[a] * assembly.pull[b] * np.exp(model.numbers[PULL_GROWTH] * growth)
    spans = np.array([pull.span for pull in model.pulls])[which]
    return (
        Pulls(owners[a], owners[b], spans, model.numbers[places] * factor[:, None]),
        PullSources(owners[a], owners[b], places, factor, growth),
    )
