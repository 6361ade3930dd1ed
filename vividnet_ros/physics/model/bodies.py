"""A scene's primitives as rigid bodies (6.3), with the properties that are learnt or stated of them."""

import cmath
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import networkx as nx
import numpy as np

from vividnet_ros.physics.model import proximity, statements
from vividnet_ros.physics.model.cushion_defaults import model_for
from vividnet_ros.physics.model.joint_matching import NOBODY, SceneJoint, mounts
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
from vividnet_ros.physics.planar.hull import Hull
from vividnet_ros.physics.planar.world import Belt, Trait
from vividnet_ros.scene.marks import carrier_of, unmarked
from vividnet_ros.scene.model import METRES, PIXEL, Instance, Observation
from vividnet_ros.scene.planar import geometry, polygons
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.planar.shapes import SQUARE
from vividnet_ros.scene.properties import BELT_SPEED, DRIVEN

# A primitive is of the nearest kind, up to a little further off than those that made the kind.
_RECOGNISED = 1.4
# A pivot within this share of a body's size from its centre of mass is taken to be at it.
_BALANCED = 0.03
# A belt's hold on what lies on it, in m/s²: that of a coefficient of friction of 0.4.
_GRIP = 4.0


class MassDistribution(NamedTuple):
    """Material in the plane: its area, its centre, and its mean squared distance from that."""

    area: float
    centre: complex
    gyration: float


def spread(leaf: Instance) -> MassDistribution:
    if leaf.symmetry == 0:
        outer, inner = leaf.size / 2, max(leaf.size / 2 - leaf.stroke, 0) * (leaf.stroke > 0)
        return MassDistribution(math.pi * (outer**2 - inner**2), leaf.centre, (outer**2 + inner**2) / 2)
    area, first, second = 0.0, 0j, 0.0
    for sign, corners in ((1, geometry.outline(leaf)), (-1, geometry.inner_outline(leaf))):
        if corners is not None:
            local = corners - leaf.centre
            own = sign * polygons.area(local)
            area, first = area + own, first + own * polygons.centroid(local)
            second += sign * polygons.polar_moment(local)
    return MassDistribution(area, leaf.centre + first / area, second / area - abs(first / area) ** 2)


def kind_rows(model: PhysicsModel, leaves: Sequence[Instance]) -> Array:
    """Each primitive's row of the model's traits, which is 0 where it is of no known kind."""
    if not (model.kinds and leaves):
        return np.zeros(len(leaves), int)
    apart = unlikeness(leaves, [kind.look for kind in model.kinds])
    return np.where(apart.min(axis=1) < _RECOGNISED, 1 + apart.argmin(axis=1), 0)


def learnt_masses(model: PhysicsModel, leaves: Sequence[Instance], rows: Array, areas: Array) -> tuple[Array, Array]:
    """The primitives' masses on the default scale, and the logarithm of each one's area over that of its kind."""
    typical = {row: spread(model.kinds[row - 1].look).area for row in set(rows.tolist()) - {0}}
    growth = np.log(areas / [typical.get(row, area) for row, area in zip(rows.tolist(), areas, strict=True)])
    density = model.numbers[model.trait_places()[rows, Trait.MASS]] + (model.numbers[MASS_GROWTH] - 1) * growth
    return DENSITY[model.unit] * areas * np.exp(density), growth


def look_masses(model: PhysicsModel) -> Array:
    """Those of the kinds' looks, on the default scale."""
    areas = np.array([spread(kind.look).area for kind in model.kinds])
    return DENSITY[model.unit] * areas * np.exp(model.numbers[model.trait_places()[1:, Trait.MASS]])


def stated_masses(model: PhysicsModel, pixel: float = 0.0) -> list[tuple[float, float]]:
    """Each mass that the model has been told, and what it would otherwise take that body to weigh.

    A symbol's example is in pixels, each of which is so long in the model's unit.
    """
    pairs = []
    for said in (said for said in model.statements if "mass" in said.values):
        looks = [kind.look for kind in model.kinds if said.kind == kind.id or said.symbol_id == kind.look.symbol_id]
        for example in [said.example] if said.example else looks:
            scaled = example.moved(0j, scale=(pixel or PIXEL[model.unit]) if said.example else 1.0)
            leaves = unmarked(Observation((scaled,))).leaves()
            areas = np.array([spread(leaf).area for leaf in leaves])
            pairs.append((said.values["mass"], learnt_masses(model, leaves, kind_rows(model, leaves), areas)[0].sum()))
    return pairs


def mass_scale(pairs: Sequence[tuple[float, float]]) -> float:
    """The factor by which masses that nobody stated follow those that somebody did."""
    return sum(stated for stated, _ in pairs) / sum(learnt for _, learnt in pairs) if pairs else 1.0


@dataclass(frozen=True)
class Body:
    """`members` are indices among the scene's primitives, and `shares` their parts of its mass."""

    members: Array
    shares: Array
    centre: complex
    hull: Hull
    traits: Array
    learnt: Array  # Which traits follow the model's numbers, and are not stated.
    stated: Mapping[str, float]
    moves: bool = True
    turns: bool = True


def _belt(leaf: Instance, speed: float, unit: str) -> Belt:
    grip = _GRIP * PIXEL[unit] / PIXEL[METRES]
    return Belt(leaf.centre, cmath.rect(1, leaf.angle), complex(leaf.width, leaf.height) / 2, speed, grip)


def _without_marks(scene: Observation) -> tuple[Observation, dict[int, Instance]]:
    """Also what carries each mark, by its `id`. One that lies on nothing gets a carrier that touches nothing."""
    bare, carriers = unmarked(scene), {}
    leaves = bare.leaves()
    for mark in (leaf for leaf in scene.leaves() if leaf.is_mark):
        if not (carrier := carrier_of(mark, leaves)):
            carrier = replace(mark, symbol=SQUARE.symbol, symbol_id=0, contour=(), attributes={"solid": 0.0})
            bare = replace(bare, objects=(*bare.objects, carrier))
        carriers[id(mark)] = carrier
    return bare, carriers


class Assembly:
    """The bodies of one scene, and which of them are `driven`. The other arrays have an entry for each of `leaves`.

    Those are its primitives, less the marks, which go with what they are printed on.
    """

    def __init__(self, scene: Observation, model: PhysicsModel) -> None:
        self.scene, self.model = scene, (model := model_for(scene, model))
        self._bare, carriers = _without_marks(scene)
        scene = self._bare
        self.leaves = leaves = scene.leaves()
        self.rows = kind_rows(model, leaves)
        kinds = [model.kinds[row - 1] if row else None for row in self.rows.tolist()]
        kind_ids = [kind.id if kind else GROUND for kind in kinds]
        said = list(statements.about(model, scene.objects, dict(zip(map(id, leaves), kind_ids, strict=True))))
        centres, angles = (np.array([[getattr(leaf, name) for leaf in leaves]]) for name in ("centre", "angle"))
        self.sizes = np.array([leaf.size for leaf in leaves])
        self.gaps = proximity.gaps(leaves, centres, angles, float(self.sizes.max()) if model.joints else 0.0)[0]
        self._index = {id(leaf): index for index, leaf in enumerate(leaves)}
        self._index |= {mark: self._index[id(carrier)] for mark, carrier in carriers.items()}
        self._stated: list[dict[str, float]] = [{} for _ in leaves]
        for word in said:
            for leaf in self._under(word.item):
                self._stated[leaf] |= word.values
        self.solid, self.elastic = (
            np.array([stated.get(name, learnt(kind)) >= 0.5 for stated, kind in zip(self._stated, kinds, strict=True)])
            for name, learnt in (("solid", lambda k: not k or k.solid), ("elastic", lambda k: bool(k and k.stretch)))
        )
        self.belts = tuple(
            _belt(leaf, stated[BELT_SPEED], scene.unit)
            for leaf, stated in zip(leaves, self._stated, strict=True)
            if BELT_SPEED in stated
        )
        self.solid &= np.array([BELT_SPEED not in stated for stated in self._stated], bool)
        self.pull = np.array([stated.get("pull", 1.0) for stated in self._stated])
        self._spreads = [spread(leaf) for leaf in leaves]
        self._weigh(said)
        found = mounts(model, scene, kind_ids, said, self.gaps)
        self.bodies = [self._body(np.array(sorted(members))) for members in self._rigid_groups(found)]
        self.body_of = np.zeros(len(leaves), int)
        for index, body in enumerate(self.bodies):
            self.body_of[body.members] = index
        self.driven = np.array([body.stated.get(DRIVEN, 0.0) >= 0.5 for body in self.bodies], bool)
        for index, body in enumerate(self.bodies):
            if self.driven[index] or BELT_SPEED in body.stated:
                self.hold_still(index)
        self.joints = [mount for mount in found if self._still_needed(mount)]
        stated = statements.of_world(model)
        self.gravity = complex(
            stated.get("gravity_x", model.numbers[GRAVITY_X]), stated.get("gravity_y", model.numbers[GRAVITY_Y])
        )

    def main_body(self, item: Instance) -> int:
        """The heaviest body of one of the scene's instances, which that instance moves with."""
        owners: list[int] = self.body_of[self._under(item)].tolist()
        return max(owners, key=lambda body: self._masses[self.bodies[body].members].sum())

    def body_under(self, leaf: Instance) -> int:
        """The body that one of the scene's primitives belongs to, or is printed on."""
        return int(self.body_of[self._index[id(leaf)]])

    def hold_still(self, body: int) -> None:
        self.bodies[body] = replace(self.bodies[body], moves=False, turns=False)

    def _under(self, item: Instance) -> list[int]:
        return [self._index[id(leaf)] for leaf in item.leaves()]

    def _weigh(self, said: Sequence[statements.StatedProperties]) -> None:
        areas = np.array([own.area for own in self._spreads])
        learnt, self.growth = learnt_masses(self.model, self.leaves, self.rows, areas)
        stated = np.zeros(len(areas))
        for word in (word for word in said if "mass" in word.values):
            under = self._under(word.item)
            stated[under] = word.values["mass"] * learnt[under] / learnt[under].sum()
        here = list(zip(stated[stated > 0].tolist(), learnt[stated > 0].tolist(), strict=True))
        self.mass_scale = mass_scale(stated_masses(self.model, self.scene.pixel) or here)
        self._masses = np.where(stated > 0, stated, learnt * self.mass_scale)

    def _rigid_groups(self, found: Sequence[SceneJoint]) -> list[set[int]]:
        """A taught object is one body but for its joints, and so are primitives that hold each other fast."""
        graph = nx.empty_graph(len(self.leaves))
        welds = [(m.held[0], m.holder) for m in found if m.hold is JointType.STATIC and m.holder != NOBODY]
        graph.add_edges_from(welds)
        for root in (root for root in self._bare.objects if root.parts):
            under = self._under(root)
            loose = [
                m.held for m in found if m.hold is not JointType.STATIC and m.holder in under and m.held[0] in under
            ]
            for held in loose:
                nx.add_path(graph, held)
            # What is welded to a jointed part goes with that, and not with the rest of the whole.
            gone = set().union(*(nx.node_connected_component(graph, held[0]) for held in loose))
            nx.add_path(graph, [leaf for leaf in under if leaf not in gone])
        return sorted(nx.connected_components(graph), key=min)

    def _body(self, members: Array) -> Body:
        spreads, mass = [self._spreads[leaf] for leaf in members], self._masses[members].sum()
        shares = self._masses[members] / mass
        centre = complex(shares @ [own.centre for own in spreads]) if len(members) > 1 else spreads[0].centre
        gyration = shares @ [own.gyration + abs(own.centre - centre) ** 2 for own in spreads]
        stated = {name: value for leaf in members for name, value in self._stated[leaf].items()}
        traits = shares @ self.model.numbers[self.model.trait_places()[self.rows[members]]]
        learnt = np.array([trait.name.lower() not in stated for trait in Trait])
        for trait in (trait for trait in Trait if not learnt[trait]):
            traits[trait] = trait.fitted(stated[trait.name.lower()])
        traits[Trait.MASS] = math.log(mass)
        traits[Trait.INERTIA] += math.log(gyration)
        hull = Hull.of([self.leaves[leaf] for leaf in members], centre)
        return Body(members, shares, centre, hull, traits, learnt, stated)

    def _still_needed(self, mount: SceneJoint) -> bool:
        """Fixes a body that the ground holds fast, or pins at its balance point. Other mounts become joints."""
        index = int(self.body_of[mount.held[0]])
        body = self.bodies[index]
        if mount.holder != NOBODY:
            return bool(self.body_of[mount.holder] != index)
        if mount.hold is JointType.STATIC:
            self.hold_still(index)
        elif (
            mount.hold is JointType.PINNED
            and abs(mount.place - body.centre) < _BALANCED * self.sizes[body.members].max()
        ):
            self.bodies[index] = replace(body, moves=False)
        else:
            return True
        return False
