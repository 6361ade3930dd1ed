"""Makes what was seen at rest stand: it removes the errors of measurement, and adjusts what no camera can measure.

The solids first sink into contact. Where a stack then falls although it was seen to stand, its masses, balance and
friction are changed, a little at a time, in the direction that would have held it. What still falls has a support that
was not seen, and is held until something disturbs it.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

import networkx as nx
import numpy as np

from vividnet_ros import deadline
from vividnet_ros.physics.model.physics_model import Material
from vividnet_ros.physics.spatial.mjcf import Layout
from vividnet_ros.physics.spatial.rigid_bodies import Mount, RigidBody
from vividnet_ros.physics.spatial.world import CHECK_STEPS, TABLE, RestDetector, World
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.solid import SPHERE
from vividnet_ros.scene.spatial import contact
from vividnet_ros.scene.spatial.rotations import inverted, rotated

# Settling may move a solid by this many metres. Each of two that touch may be perceived 3 mm off, and errors add up.
TOLERANCE = 0.008
# The most looks at the speeds in one settling, which is 0.8 s. What is then faster than this, in m/s, is falling.
_MAX_CHECKS, _FALLING_SPEED = 100, 0.005
# The most adjustments of a stack that does not stand.
_MAX_ROUNDS = 5
# One adjustment changes a mass and a friction by up to this many of their standard deviations, and moves a centre of
# mass by up to this share of the body's radius.
_MASS_STEP, _FRICTION_STEP, _BALANCE_STEP = 0.7, 0.4, 0.025
# A held solid also depends on what lies up to this many metres beneath it, whose top may be hidden.
_MAX_HIDDEN_GAP = 0.025


@dataclass(frozen=True, eq=False)
class Adjustment:
    """How far a body's properties lie from the expected ones.

    `deviations` are counted in each `Material` value's standard deviations, so a stated value never changes.
    `imbalance` is a share of the body's radius.
    """

    deviations: Mapping[str, float] = field(default_factory=dict)
    imbalance: Array = field(default_factory=lambda: np.zeros(3))

    def __add__(self, other: "Adjustment") -> "Adjustment":
        names = {*self.deviations, *other.deviations}
        sums = {name: self.deviations.get(name, 0.0) + other.deviations.get(name, 0.0) for name in names}
        return Adjustment(sums, self.imbalance + other.imbalance)

    def of(self, body: RigidBody) -> RigidBody:
        """Returns the body with these changes."""
        material: Material = body.material.deviating(self.deviations)
        masses = body.masses * material.density / body.material.density
        return replace(body, material=material, masses=masses, imbalance=self.imbalance * body.radius)


@dataclass(frozen=True, eq=False)
class Settled:
    """Bodies as they stand, by their indices: each one's `SOLID_STATE` and adjustment, and those that are `held`."""

    states: Array
    adjustments: Sequence[Adjustment]
    held: frozenset[int]


def is_at_rest(body: RigidBody) -> bool:
    """Returns whether a body has no velocity, as a track has while its motion is within its noise."""
    return not body.state[7:].any()


def settle(
    layout: Layout, adjustments: Sequence[Adjustment], held: Collection[int] = (), rounds: int = _MAX_ROUNDS
) -> Settled:
    """Lets the layout's resting bodies settle, starting from these adjustments and with these bodies held."""
    held, tried, failed = set(held), list(adjustments), set[int]()
    for attempt in range(rounds + 1):
        states, fallen, touching = _relax(layout, tried, held)
        # No adjustment helps a body that touches nothing.
        if floating := {index for index in fallen if index not in touching}:
            held |= floating
            states, fallen, touching = _relax(layout, tried, held)
        if not fallen:
            return Settled(states, tried, frozenset(held))
        touching.add_nodes_from(fallen)
        stacks = touching.subgraph(set(touching) - {TABLE})
        failed = set().union(*(nx.node_connected_component(stacks, index) for index in fallen))
        if attempt < rounds:
            for index, change in _against_the_fall(layout, states, stacks, failed).items():
                tried[index] += change
    tried = [adjustments[index] if index in failed else each for index, each in enumerate(tried)]
    while True:
        states, fallen, touching = _relax(layout, tried, held)
        if not fallen:
            return Settled(states, tried, frozenset(held))
        # What stands on a held body may then stand too, so only the lowest of each falling group is held.
        touching.add_nodes_from(fallen)
        for group in nx.connected_components(touching.subgraph(fallen)):
            held.add(min(group, key=lambda index: layout.up * layout.bodies[index].state[2]))


def supports_of(index: int, bodies: Sequence[RigidBody]) -> list[int]:
    """Returns the bodies that may be what holds this one up: those just beneath it, or else those that touch it."""
    body, beneath, beside = bodies[index], [], []
    for number, other in enumerate(bodies):
        near = math.dist(body.state[:3], other.state[:3]) < body.radius + other.radius + _MAX_HIDDEN_GAP
        if number != index and near and contact.heights(other.item)[0] < abs(body.state[2]):
            gap = contact.gap(body.item, other.item)
            if gap <= _MAX_HIDDEN_GAP and contact.is_above(body.item, other.item):
                beneath.append(number)
            elif gap <= TOLERANCE and not contact.is_above(other.item, body.item):
                beside.append(number)
    return beneath or beside


def displacements(before: Array, after: Array, bodies: Sequence[RigidBody]) -> Array:
    """Returns about how far each body's furthest point has moved between two (bodies, SOLID_STATE) states."""
    sines = np.sqrt(np.maximum(1 - (before[:, 3:7] * after[:, 3:7]).sum(axis=1) ** 2, 0))
    # A ball looks the same however it is turned.
    arms = [0.0 if body.pieces[0].shape == SPHERE and len(body.pieces) == 1 else body.radius for body in bodies]
    return np.maximum(np.linalg.norm(after[:, :3] - before[:, :3], axis=1), 2 * sines * arms)


def _relax(
    layout: Layout, adjustments: Sequence[Adjustment], held: Collection[int]
) -> tuple[Array, set[int], "nx.Graph[int]"]:
    """Finds the nearest equilibrium by dynamic relaxation: each body is stopped whenever it begins to slow down.

    Returns the states, the bodies that moved too far and were stopped there, and the graph of those that touched.
    """
    bodies = [replace(change.of(body), belt_speed=0.0) for change, body in zip(adjustments, layout.bodies, strict=True)]
    world, touching, fallen = World(replace(layout, bodies=bodies)), nx.Graph(), set[int]()
    world.hold([*held, *(index for index, body in enumerate(bodies) if not is_at_rest(body))])
    world.data.qvel = 0
    world.separate()
    seen = np.array([body.state for body in bodies])
    # Overlaps that were eased do not count towards the distance.
    start, speeds, rest = world.states(), np.zeros(len(bodies)), RestDetector(world)
    is_free = False
    for check in range(_MAX_CHECKS):
        deadline.left()
        world.step(CHECK_STEPS)
        before, speeds = speeds, world.speeds()
        rest.update()
        if rest.is_at_rest and is_free:
            break
        if rest.is_at_rest:
            # Being stopped may be all that kept a body from falling, so it must also rest when left to itself.
            is_free = True
            rest.restart()
        stopped = (speeds < before) & (not is_free)
        if check % 2:
            pairs = world.body_of_geom[world.data.contact.geom].tolist()
            touching.add_edges_from((a, b) for a, b in pairs if a not in fallen and b not in fallen)
            far = np.flatnonzero(displacements(start, world.states(), bodies) > TOLERANCE).tolist()
            fallen.update(far)
            world.hold(far)
            stopped[far] = True
        for index in np.flatnonzero(stopped).tolist():
            world.data.qvel[world.dofs[index]], speeds[index] = 0, 0
    else:
        fallen.update(np.flatnonzero(np.maximum(before, speeds) > _FALLING_SPEED).tolist())
    states = world.states()
    states[:, 7:] = seen[:, 7:]
    return states, fallen, touching


def _against_the_fall(
    layout: Layout, states: Array, stacks: "nx.Graph[int]", failed: Collection[int]
) -> dict[int, Adjustment]:
    """Returns the changes that make a fall release less energy: what rose gets heavier, and what sank lighter."""
    changes, moves = {}, states[:, :3] - [body.state[:3] for body in layout.bodies]
    for stack in nx.connected_components(stacks.subgraph(failed)):
        free = [index for index in stack if layout.bodies[index].mount is Mount.FREE]
        rises = layout.up * moves[:, 2]
        middle, spread = np.mean(rises[free]), np.ptp(rises[free])
        for index in free:
            body = layout.bodies[index]
            # The side of a tipping body that rose is where its top has moved away from.
            lean = rotated(states[index, 3:7], rotated(inverted(body.state[3:7]), np.array([0, 0, layout.up]))) * (
                1,
                1,
                0,
            )
            away = -lean / max(float(np.linalg.norm(lean)), TOLERANCE / body.radius / 2)
            heavier = 2 * _MASS_STEP * (rises[index] - middle) / max(spread, TOLERANCE / 8)
            deviations = {"density": heavier, "friction": _FRICTION_STEP, "table_friction": _FRICTION_STEP}
            changes[index] = Adjustment(deviations, _BALANCE_STEP * rotated(inverted(body.state[3:7]), away))
    return changes
