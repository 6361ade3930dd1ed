"""Converts a scene's bodies to the simulator's tables, which can then be copied with varied model parameters."""

import cmath
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from vividnet_ros.physics.model import statements
from vividnet_ros.physics.model.bodies import Assembly, Body
from vividnet_ros.physics.model.joint_matching import GROUND_INDEX
from vividnet_ros.physics.model.physics_model import GRAVITY_X, GRAVITY_Y, MASS_GROWTH, PULL_GROWTH
from vividnet_ros.physics.planar import proximity
from vividnet_ros.physics.planar.array_table import ranges, row_type, rows_in, stacked, table
from vividnet_ros.physics.planar.hull import hull_of
from vividnet_ros.physics.planar.networks.learnt_networks import Residual
from vividnet_ros.physics.planar.world import BODY, JOINT, KNOTS, PULL, SCENE, TIMED_ACTION, Trait, World, join_worlds
from vividnet_ros.scene.planar.polygons import Array

# The depth to which surfaces may overlap, as a share of the smallest primitive's size. Some overlap keeps resting
# contacts from opening and closing at every step, and this much is too small to see.
_SLOP = 1e-3
# Stating one of these properties of a body overrules the residual network of φ_R, or of φ_O.
IMPACT_PROPERTIES, MOTION_PROPERTIES = {"restitution", "friction"}, {"drag", "air_drag", "table_friction"}

# How one primitive makes its `body` depend on the model's numbers. `places` are the indices of its kind's traits among
# them. `weights` are its share of the body's mass, or 0 for a trait that is stated. `growth` is the logarithm of its
# area over that of its kind's look.
_TRAIT_SOURCE = row_type(body=int, places=(int, (len(Trait),)), weights=(float, (len(Trait),)), growth=float)
# How a pull's curve depends on the model's numbers: it is `factor` times those at `places`. `growth` is the sum of its
# two primitives'.
_PULL_SOURCE = row_type(places=(int, (len(KNOTS),)), factor=float, growth=float)


@dataclass
class BodyBatch:
    """Scenes with their bodies at rest, and a record of how the bodies' properties depend on the model's numbers."""

    world: World
    sources: Array  # A table of `_TRAIT_SOURCE`, in order of scene.
    source_counts: Array  # Its rows for each scene.
    strengths: Array  # A table of `_PULL_SOURCE`, with a row for each of the world's pulls.
    unit_gravity: Array  # (scenes, 2): the acceleration per unit of the model's gravity in x and in y. 0 if stated.

    def copies(self, scenes: Array, changes: Array | None = None) -> World:
        """Returns a world with copies of the given scenes, which may repeat.

        `changes` is (copies, numbers): each row is added to the model's numbers for one copy.
        """
        world = self.world.take(scenes)
        if changes is None:
            return world
        copy, rows = rows_in(ranges(self.source_counts)[scenes])
        sources, bodies = self.sources.take(rows), world.scenes["bodies"]
        change = changes[copy[:, None], sources["places"]]
        change[:, Trait.MASS] += changes[copy, MASS_GROWTH] * sources["growth"]
        cells = (bodies[copy, 0] + sources["body"])[:, None] * len(Trait) + np.arange(len(Trait))
        summed = np.bincount(cells.ravel(), (change * sources["weights"]).ravel(), len(world.bodies) * len(Trait))
        world.bodies["traits"] += summed.reshape(-1, len(Trait))
        gravity = (self.unit_gravity[scenes] * changes[:, (GRAVITY_X, GRAVITY_Y)]).sum(axis=1)
        world.bodies["gravity"] += gravity.repeat(bodies[:, 1] - bodies[:, 0])
        if len(world.pulls):
            copy, rows = rows_in(self.world.scenes["pulls"][scenes])
            strengths = self.strengths.take(rows)
            world.pulls["curve"] += changes[copy[:, None], strengths["places"]] * strengths["factor"][:, None]
            world.pulls["curve"] *= np.exp(changes[copy, PULL_GROWTH] * strengths["growth"])[:, None]
        return world

    @cached_property
    def parameter_indices(self) -> Array:
        """The indices of the model's numbers on which these scenes depend."""
        specific = (self.sources["places"][self.sources["weights"] > 0], self.strengths["places"].ravel())
        shared = (GRAVITY_X, GRAVITY_Y, MASS_GROWTH, PULL_GROWTH)[: 3 + (len(self.strengths) > 0)]
        return np.unique(np.concatenate((shared, *specific)))


def join_batches(batches: Sequence[BodyBatch]) -> BodyBatch:
    """Joins several batches into one batch of all their scenes."""
    if len(batches) == 1:
        return batches[0]
    return BodyBatch(
        join_worlds([body_batch.world for body_batch in batches]),
        stacked([body_batch.sources for body_batch in batches]),
        np.concatenate([body_batch.source_counts for body_batch in batches]),
        stacked([body_batch.strengths for body_batch in batches]),
        np.concatenate([body_batch.unit_gravity for body_batch in batches]),
    )


def body_batch_of(assembly: Assembly, chosen: Sequence[int] | None = None, fingers: int = 0) -> BodyBatch:
    """Builds a batch of one scene from the `chosen` bodies of the assembly, in that order, or from all of them.

    If a joint attaches a body to the ground, the ground follows as an immobile body. Last come the `fingers`.
    """
    chosen = range(len(assembly.bodies)) if chosen is None else chosen
    model, camera, bodies = assembly.model, assembly.scene.axes, [assembly.bodies[index] for index in chosen]
    slots = np.full(len(assembly.bodies), -1)
    slots[list(chosen)] = np.arange(len(bodies))
    owners, centres = slots[assembly.body_of], np.array([body.centre for body in bodies] + [0j])
    leaves = np.concatenate([body.members for body in bodies])
    joints = _joints(assembly, owners, centres)
    rows = np.zeros(len(bodies) + (len(bodies) in joints["sender"].tolist()) + fingers, BODY)
    real = rows[: len(bodies)]
    real["position"], real["gravity"] = centres[:-1], assembly.gravity / camera.heading
    for name in ("traits", "size", "sweep", "moves", "turns"):
        real[name] = [getattr(body, name) for body in bodies]
    for name, residual, overruling in (
        ("impact_kind", model.impact_residual, IMPACT_PROPERTIES),
        ("motion_kind", model.motion_residual, MOTION_PROPERTIES),
    ):
        if residual:
            real[name] = [_residual_row(body, residual, overruling) for body in bodies]
    # A disc may be a ball that rolls, and a stated `spin_friction` is a brake of its own.
    real["limit_surface"] = [body.sweep > 0 and "spin_friction" not in body.stated for body in bodies]
    real["motion_kind"] *= real["moves"]
    offsets = np.array([leaf.centre for leaf in assembly.leaves]) - centres[owners]
    headings = np.array([cmath.rect(1, leaf.angle) for leaf in assembly.leaves])
    colliding = _colliding(assembly, owners, joints, len(rows), fingers)
    pairs, *hull = hull_of(assembly.outlines, owners, offsets, headings, colliding, fingers)
    pulls, strengths = _pulls(assembly, owners, rows["moves"])
    tables = (rows, pairs, joints, pulls, np.zeros(0, TIMED_ACTION), assembly.belts)
    slop = _SLOP * assembly.sizes[leaves].min()
    scene = np.array([(*((0, len(part)) for part in tables), slop, camera.origin, camera.heading, 0, 0, False)], SCENE)
    sources = table(
        _TRAIT_SOURCE,
        len(leaves),
        body=owners[leaves],
        places=model.trait_indices()[assembly.rows[leaves]],
        weights=np.concatenate([body.shares[:, None] * body.learnt for body in bodies]),
        growth=assembly.growth[leaves],
    )
    stated = statements.of_world(model)
    unit_gravity = np.array([[("gravity_x" not in stated) * 1, ("gravity_y" not in stated) * 1j]]) / camera.heading
    world = World(scene, *tables, *hull, model.networks)  # type: ignore[call-arg]
    return BodyBatch(world, sources, np.array([len(leaves)]), strengths, unit_gravity)


def _residual_row(body: Body, residual: Residual, overruling: set[str]) -> int:
    """Returns a body's row in a residual network, or 0 if that has not seen its kind or is overruled."""
    return body.row if residual.seen[body.row] and overruling.isdisjoint(body.stated) else 0


def _joints(assembly: Assembly, owners: Array, centres: Array) -> Array:
    """Builds the table of the joints between the chosen bodies.

    `owners` gives each primitive's body, or -1 if that is not chosen. The last of the `centres` is the ground's.
    """
    rows = []
    for joint in assembly.joints:
        holder = len(centres) - 1 if joint.holder == GROUND_INDEX else owners[joint.holder]
        if min(holder, held := owners[joint.held[0]]) >= 0:
            rows.append((holder, held, joint.place - centres[holder], joint.place - centres[held], joint.axis))
    return np.array(rows, JOINT)


def _colliding(assembly: Assembly, owners: Array, joints: Array, count: int, fingers: int) -> Array:
    """Returns a (bodies, bodies) mask of the pairs that can collide: solid, not joined, and not stacked."""
    here = owners >= 0
    solid = np.zeros(count, bool)
    solid[owners[here & assembly.solid]] = solid[count - fingers :] = True
    colliding = solid[:, None] & solid
    np.fill_diagonal(colliding, False)
    if len(sunk := np.flatnonzero(here & ((assembly.gaps < 0) & here).any(axis=1))):
        depths = proximity.stacking_depths([assembly.leaves[leaf] for leaf in sunk])
        a, b = np.nonzero(assembly.gaps[sunk[:, None], sunk] < -depths)
        colliding[owners[sunk[a]], owners[sunk[b]]] = False
    colliding[joints["sender"], joints["receiver"]] = colliding[joints["receiver"], joints["sender"]] = False
    return colliding


def _pulls(assembly: Assembly, owners: Array, moves: Array) -> tuple[Array, Array]:
    """Lists the forces at a distance between the chosen bodies, and how each depends on the model's numbers."""
    model, found = assembly.model, []
    if not model.pulls:
        return np.zeros(0, PULL), np.zeros(0, _PULL_SOURCE)
    for index, pull in enumerate(model.pulls):
        first, second = ((assembly.rows == model.row(kind)) & (owners >= 0) for kind in pull.kinds)
        a, b = np.nonzero(np.outer(first, second) | np.outer(second, first))
        kept = (owners[a] < owners[b]) & (moves[owners[a]] | moves[owners[b]])
        found.append(np.stack((a[kept], b[kept], np.full(kept.sum(), index))))
    a, b, which = np.hstack(found)
    growth, places = assembly.growth[a] + assembly.growth[b], model.curve_indices()[which]
    factor = assembly.mass_scale * assembly.pull[a] * assembly.pull[b] * np.exp(model.numbers[PULL_GROWTH] * growth)
    spans, curves = np.array([pull.span for pull in model.pulls])[which], model.numbers[places] * factor[:, None]
    return (
        table(PULL, len(a), sender=owners[a], receiver=owners[b], span=spans, curve=curves),
        table(_PULL_SOURCE, len(a), places=places, factor=factor, growth=growth),
    )
