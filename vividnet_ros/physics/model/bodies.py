"""Groups a scene's primitives into rigid bodies (6.3), and gives each its learnt or stated properties."""

import cmath
import math
import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from vividnet_ros.physics.model import statements
from vividnet_ros.physics.model.cushion_defaults import model_for
from vividnet_ros.physics.model.joint_matching import GROUND_INDEX, SceneJoint, scene_joints
from vividnet_ros.physics.model.kind_matching import unlikeness
from vividnet_ros.physics.model.physics_model import (
    DENSITY,
    GRAVITY_X,
    GRAVITY_Y,
    GROUND,
    MASS_GROWTH,
    JointType,
    PhysicsModel,
)
from vividnet_ros.physics.planar import proximity
from vividnet_ros.physics.planar.outlines import outlines_of, plate_of
from vividnet_ros.physics.planar.world import BELT, Trait
from vividnet_ros.scene.marks import carrier_of, unmarked
from vividnet_ros.scene.model import METRES, PIXEL, Instance, Observation
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.planar.shapes import SQUARE
from vividnet_ros.scene.properties import BELT_SPEED, DRIVEN

# A primitive is of the most similar kind if their `unlikeness` is below this. It is a little above the 1 that separates
# kinds in learning, so that a noisy sighting keeps its kind. A larger value would give unknown things a wrong kind's
# traits.
_MAX_UNLIKENESS = 1.4
# A pivot within this share of a body's size from its centre of mass is taken to be at that centre. The body then needs
# no joint, and a small error in the pivot does not make it swing like a pendulum.
_BALANCED = 0.03
# The maximum acceleration that a belt gives to a body on it, in m/s². It corresponds to a friction coefficient of 0.4.
_BELT_GRIP = 4.0
# The mean distance of a plate's points from its centre of mass, over its radius of gyration. It is 0.94 for a disc or a
# square and 0.87 for a thin bar, and sets how strongly the table's friction resists turning.
_MEAN_RADIUS = 0.92
# Each trait by the name under which it is stated.
_TRAITS = {trait.name.lower(): trait for trait in Trait}


def spin_friction_for(table_friction: Any, gyration: Any) -> Any:
    """Returns the `spin_friction` of a plate that presses evenly on the table. `gyration` is its radius squared."""
    return table_friction * _MEAN_RADIUS / gyration**0.5


def kind_rows(model: PhysicsModel, leaves: Sequence[Instance]) -> Array:
    """Returns each primitive's row of the model's traits: that of the most similar kind, or 0 if none is similar."""
    if not (model.kinds and leaves):
        return np.zeros(len(leaves), int)
    apart = unlikeness(leaves, [kind.look for kind in model.kinds])
    return np.where(apart.min(axis=1) < _MAX_UNLIKENESS, 1 + apart.argmin(axis=1), 0)


def learnt_masses(model: PhysicsModel, leaves: Sequence[Instance], rows: Array, areas: Array) -> tuple[Array, Array]:
    """Returns the primitives' masses, and the logarithm of each primitive's area over that of its kind's look.

    The masses are on the scale of `DENSITY`, before any stated mass is taken into account.
    """
    typical = {row: plate_of(model.kinds[row - 1].look).area for row in set(rows.tolist()) - {0}}
    growth = np.log(areas / [typical.get(row, area) for row, area in zip(rows.tolist(), areas, strict=True)])
    density = model.numbers[model.trait_indices()[rows, Trait.MASS]] + (model.numbers[MASS_GROWTH] - 1) * growth
    return DENSITY[model.unit] * areas * np.exp(density), growth


def look_masses(model: PhysicsModel) -> Array:
    """Returns the mass of each kind's look, on the scale of `DENSITY`."""
    areas = np.array([plate_of(kind.look).area for kind in model.kinds])
    return DENSITY[model.unit] * areas * np.exp(model.numbers[model.trait_indices()[1:, Trait.MASS]])


def stated_masses(model: PhysicsModel, pixel: float = 0.0) -> list[tuple[float, float]]:
    """Returns each mass in the model's statements, paired with the mass that the body would otherwise have.

    A symbol's example is drawn in pixels, and `pixel` is the length of one pixel in the model's unit.
    """
    pairs = []
    for statement in (statement for statement in model.statements if "mass" in statement.values):
        looks = [
            kind.look for kind in model.kinds if statement.kind == kind.id or statement.symbol_id == kind.look.symbol_id
        ]
        examples = [statement.example] if statement.example else looks
        for example in (example for example in examples if not example.solid):
            scaled = example.moved(0j, scale=(pixel or PIXEL[model.unit]) if statement.example else 1.0)
            leaves = unmarked(Observation((scaled,))).leaves()
            areas = np.array([plate_of(leaf).area for leaf in leaves])
            pairs.append(
                (statement.values["mass"], learnt_masses(model, leaves, kind_rows(model, leaves), areas)[0].sum())
            )
    return pairs


def mass_scale(pairs: Sequence[tuple[float, float]]) -> float:
    """Returns the factor that brings learnt masses to the scale of the stated ones, from (stated, learnt) pairs."""
    return sum(stated for stated, _ in pairs) / sum(learnt for _, learnt in pairs) if pairs else 1.0


@dataclass(frozen=True)
class Body:
    """A rigid body that consists of one or more of a scene's primitives."""

    members: Array  # Indices into the assembly's `leaves`.
    shares: Array  # Each member's share of the mass.
    centre: complex  # The centre of mass.
    size: float
    sweep: float  # The maximum speed of its outline per unit of spin. It is 0 for a disc.
    main: int  # Its heaviest member.
    row: int  # That member's row of the model's traits.
    traits: Array
    learnt: Array  # A mask of the traits that follow the model's numbers, because they are not stated.
    stated: Mapping[str, float]
    moves: bool = True
    turns: bool = True


def _belt(leaf: Instance, speed: float, unit: str) -> tuple[complex, complex, complex, float, float]:
    grip = _BELT_GRIP * PIXEL[unit] / PIXEL[METRES]
    return leaf.centre, cmath.rect(1, leaf.angle), complex(leaf.width, leaf.height) / 2, speed, grip


def _without_marks(scene: Observation) -> tuple[Observation, dict[int, Instance]]:
    """Returns the scene without its marks, and the primitive that carries each mark, by the mark's `id()`.

    A mark that lies on nothing gets a new carrier that is not solid.
    """
    bare, carriers = unmarked(scene), {}
    leaves = bare.leaves()
    for mark in (leaf for leaf in scene.leaves() if leaf.is_mark):
        if not (carrier := carrier_of(mark, leaves)):
            carrier = replace(mark, symbol=SQUARE.symbol, symbol_id=0, contour=(), attributes={"solid": 0.0})
            bare = replace(bare, objects=(*bare.objects, carrier))
        carriers[id(mark)] = carrier
    return bare, carriers


class Assembly:
    """The rigid bodies, joints, belts and gravity of one scene, according to a physics model.

    `leaves` are the scene's primitives without the marks, which move with what they are printed on. `driven` has an
    entry for each of the `bodies`, and the other arrays have one for each of the `leaves`. Among those, `rows` gives a
    primitive's row of the model's traits, and `body_of` its body.
    """

    def __init__(self, scene: Observation, model: PhysicsModel) -> None:
        self.scene, self.model = scene, (model := model_for(scene, model))
        self._unmarked, carriers = _without_marks(scene)
        scene = self._unmarked
        self.leaves = leaves = scene.leaves()
        self.rows = kind_rows(model, leaves)
        kinds = [model.kinds[row - 1] if row else None for row in self.rows.tolist()]
        kind_ids = [kind.id if kind else GROUND for kind in kinds]
        stated_properties = list(
            statements.about(model, scene.objects, dict(zip(map(id, leaves), kind_ids, strict=True)))
        )
        centres, angles = (np.array([[getattr(leaf, name) for leaf in leaves]]) for name in ("centre", "angle"))
        self.sizes = np.array([leaf.size for leaf in leaves])
        self.outlines = outlines_of(leaves)
        within = float(self.sizes.max()) if model.joints else 0.0
        self.gaps = proximity.gaps(self.outlines, centres, angles, within)[0]
        self._index = {id(leaf): index for index, leaf in enumerate(leaves)}
        self._index |= {mark: self._index[id(carrier)] for mark, carrier in carriers.items()}
        self._stated: list[dict[str, float]] = [{} for _ in leaves]
        for statement in stated_properties:
            for leaf in self._leaf_indices(statement.item):
                self._stated[leaf] |= statement.values
        self.solid, self.elastic = (
            np.array([stated.get(name, learnt(kind)) >= 0.5 for stated, kind in zip(self._stated, kinds, strict=True)])
            for name, learnt in (("solid", lambda k: not k or k.solid), ("elastic", lambda k: bool(k and k.stretch)))
        )
        belts = [(leaf, stated) for leaf, stated in zip(leaves, self._stated, strict=True) if BELT_SPEED in stated]
        self.belts = np.array([_belt(leaf, stated[BELT_SPEED], scene.unit) for leaf, stated in belts], BELT)
        self.solid &= np.array([BELT_SPEED not in stated for stated in self._stated], bool)
        self.pull = np.array([stated.get("pull", 1.0) for stated in self._stated])
        self._plates = list(map(plate_of, leaves))
        self._assign_masses(stated_properties)
        found = scene_joints(model, scene, kind_ids, stated_properties, self.gaps)
        self._traits = model.numbers[model.trait_indices()[self.rows]]
        self.bodies = [self._body(sorted(members)) for members in self._rigid_groups(found)]
        self.body_of = np.zeros(len(leaves), int)
        for index, body in enumerate(self.bodies):
            self.body_of[body.members] = index
        pushes = [0, *(kind.pushes for kind in model.kinds)]
        self.driven = np.array([body.stated.get(DRIVEN, pushes[body.row]) >= 0.5 for body in self.bodies], bool)
        for index, body in enumerate(self.bodies):
            if self.driven[index] or BELT_SPEED in body.stated:
                self.hold_still(index)
        self.joints = [joint for joint in found if self._fix_or_keep(joint)]
        stated = statements.of_world(model)
        self.gravity = complex(
            stated.get("gravity_x", model.numbers[GRAVITY_X]), stated.get("gravity_y", model.numbers[GRAVITY_Y])
        )

    def main_body(self, item: Instance) -> int:
        """Returns the index of an instance's heaviest body, which is the body that the instance moves with."""
        owners: list[int] = self.body_of[self._leaf_indices(item)].tolist()
        return max(owners, key=lambda body: self.bodies[body].traits[Trait.MASS])

    def body_under(self, leaf: Instance) -> int:
        """Returns the index of the body that a primitive belongs to, or is printed on."""
        return int(self.body_of[self._index[id(leaf)]])

    def hold_still(self, body: int) -> None:
        """Makes a body immobile, so that no force or impact moves or turns it."""
        self.bodies[body] = replace(self.bodies[body], moves=False, turns=False)

    def _leaf_indices(self, item: Instance) -> list[int]:
        return [self._index[id(leaf)] for leaf in item.leaves()]

    def _assign_masses(self, stated_properties: Sequence[statements.StatedProperties]) -> None:
        """Sets each primitive's mass. A stated mass is divided among its primitives as their learnt masses are."""
        areas = np.array([plate.area for plate in self._plates])
        learnt, self.growth = learnt_masses(self.model, self.leaves, self.rows, areas)
        stated = np.zeros(len(areas))
        for statement in (statement for statement in stated_properties if "mass" in statement.values):
            under = self._leaf_indices(statement.item)
            stated[under] = statement.values["mass"] * learnt[under] / learnt[under].sum()
        here = list(zip(stated[stated > 0].tolist(), learnt[stated > 0].tolist(), strict=True))
        self.mass_scale = mass_scale(stated_masses(self.model, self.scene.pixel) or here)
        self._masses = np.where(stated > 0, stated, learnt * self.mass_scale)

    def _rigid_groups(self, found: Sequence[SceneJoint]) -> list[set[int]]:
        """Returns the sets of primitives that move as one body.

        A composite is one body except for its jointed parts, and primitives that a static joint connects are one body
        too.
        """
        welds = [
            (joint.held[0], joint.holder)
            for joint in found
            if joint.hold is JointType.STATIC and joint.holder != GROUND_INDEX
        ]
        if not (welds or any(root.parts for root in self._unmarked.objects)):
            return [{leaf} for leaf in range(len(self.leaves))]
        # The memory node imports this module, but never comes here.
        import networkx as nx

        graph = nx.empty_graph(len(self.leaves))
        graph.add_edges_from(welds)
        for root in (root for root in self._unmarked.objects if root.parts):
            under = self._leaf_indices(root)
            loose = [
                joint.held
                for joint in found
                if joint.hold is not JointType.STATIC and joint.holder in under and joint.held[0] in under
            ]
            for held in loose:
                nx.add_path(graph, held)
            # A primitive that is welded to a jointed part moves with that part, and not with the rest of the composite.
            gone = set().union(*(nx.node_connected_component(graph, held[0]) for held in loose))
            nx.add_path(graph, [leaf for leaf in under if leaf not in gone])
        return sorted(nx.connected_components(graph), key=min)

    def _body(self, members: list[int]) -> Body:
        """Combines primitives into one body, whose traits are their mass-weighted mean unless they are stated."""
        leaves, plates = [self.leaves[leaf] for leaf in members], [self._plates[leaf] for leaf in members]
        mass = sum(masses := [self._masses.item(leaf) for leaf in members])
        shares = [part / mass for part in masses]
        centres = [
            leaf.centre + plate.centre * cmath.rect(1, leaf.angle) for leaf, plate in zip(leaves, plates, strict=True)
        ]
        centre = sum(map(operator.mul, shares, centres))
        gyration = sum(
            share * (plate.gyration + abs(place - centre) ** 2)
            for share, plate, place in zip(shares, plates, centres, strict=True)
        )
        sweep = max(
            abs(leaf.centre - centre) + plate.reach * bool(plate.loops)
            for leaf, plate in zip(leaves, plates, strict=True)
        )
        stated = {name: value for leaf in members for name, value in self._stated[leaf].items()}
        row = self.rows.item(main := members[shares.index(max(shares))])
        traits, learnt = np.dot(shares, self._traits[members]).tolist(), [name not in stated for name in _TRAITS]
        for name in stated.keys() & _TRAITS.keys():
            traits[_TRAITS[name]] = _TRAITS[name].fitted(stated[name])
        traits[Trait.MASS] = math.log(mass)
        traits[Trait.INERTIA] += math.log(gyration)
        # Unless both were learnt for this very kind, the friction against turning follows from that against sliding.
        if sweep and learnt[Trait.SPIN_FRICTION] and not (row and learnt[Trait.TABLE_FRICTION]):
            traits[Trait.SPIN_FRICTION] = spin_friction_for(traits[Trait.TABLE_FRICTION], gyration)
            learnt[Trait.SPIN_FRICTION] = False
        size = math.hypot(*(leaf.size for leaf in leaves))
        return Body(
            np.array(members),
            np.array(shares),
            centre,
            size,
            sweep,
            main,
            row,
            np.array(traits),
            np.array(learnt),
            stated,
        )

    def _fix_or_keep(self, joint: SceneJoint) -> bool:
        """Returns whether the simulator needs this joint, and restricts the body directly where that is enough.

        A body that is static on the ground becomes immobile, and one that is pinned to it at its centre of mass can
        only turn. A joint within one body is dropped.
        """
        index = int(self.body_of[joint.held[0]])
        body = self.bodies[index]
        if joint.holder != GROUND_INDEX:
            return bool(self.body_of[joint.holder] != index)
        if joint.hold is JointType.STATIC:
            self.hold_still(index)
        elif (
            joint.hold is JointType.PINNED
            and abs(joint.place - body.centre) < _BALANCED * self.sizes[body.members].max()
        ):
            self.bodies[index] = replace(body, moves=False)
        else:
            return True
        return False
