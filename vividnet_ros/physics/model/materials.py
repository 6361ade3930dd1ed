"""Gives each solid its material and its mass: the defaults, overruled by what is learnt and then by what is stated."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from vividnet_ros.physics.model import statements
from vividnet_ros.physics.model.bodies import kind_rows, mass_scale
from vividnet_ros.physics.model.physics_model import BodyKind, Material, PhysicsModel
from vividnet_ros.scene.model import Instance
from vividnet_ros.scene.spatial.convex_pieces import volume_of

# The acceleration of gravity, in m/s².
GRAVITY = 9.81
# The properties of a `Material` that can be stated under the same names.
_STATED = ("restitution", "friction", "table_friction")


class SolidProperties(NamedTuple):
    """One primitive's material and mass, and the properties that are `stated` of it."""

    material: Material
    mass: float
    stated: Mapping[str, float]
    kind: BodyKind | None


def usual_material(model: PhysicsModel) -> Material:
    """Returns the material of a solid of no known kind. It slides as the known kinds do, since they share a table."""
    default = Material()
    known = [
        kind.material.table_friction
        for kind in model.kinds
        if kind.material and kind.material.is_learnt("table_friction")
    ]
    return replace(default, table_friction=math.exp(np.log(known).mean())) if known else default


def look_mass(kind: BodyKind) -> float:
    """Returns the mass of a solid kind's look, before any stated mass is taken into account."""
    assert kind.material
    return kind.material.density * volume_of(kind.look)


def stated_kind_masses(model: PhysicsModel) -> list[tuple[float, float]]:
    """Returns each mass that is stated for a solid kind, paired with the mass that it would otherwise have."""
    return [
        (statement.values["mass"], look_mass(kind))
        for statement in model.statements
        for kind in model.kinds
        if kind.material and statement.kind == kind.id and "mass" in statement.values
    ]


def solid_properties(model: PhysicsModel, roots: Sequence[Instance]) -> dict[int, SolidProperties]:
    """Returns the properties of each of these objects' solid primitives, by its `id()`."""
    leaves = [leaf for root in roots for leaf in root.leaves() if leaf.solid]
    rows, usual = kind_rows(model, leaves).tolist(), usual_material(model)
    kinds = {id(leaf): model.kinds[row - 1] if row else None for leaf, row in zip(leaves, rows, strict=True)}
    materials = {key: (kind and kind.material) or usual for key, kind in kinds.items()}
    learnt = {id(leaf): materials[id(leaf)].density * volume_of(leaf) for leaf in leaves}
    stated, masses = {key: dict[str, float]() for key in kinds}, dict[int, float]()
    for statement in statements.about(model, roots, {key: kind.id for key, kind in kinds.items() if kind}):
        under = [id(leaf) for leaf in statement.item.leaves() if leaf.solid]
        for key in under:
            stated[key] |= statement.values
            if "mass" in statement.values:
                masses[key] = statement.values["mass"] * learnt[key] / sum(map(learnt.__getitem__, under))
    scale = mass_scale(stated_kind_masses(model) or [(mass, learnt[key]) for key, mass in masses.items()])
    return {
        key: SolidProperties(
            with_stated(materials[key], stated[key]), masses.get(key, scale * learnt[key]), stated[key], kind
        )
        for key, kind in kinds.items()
    }


def with_stated(material: Material, stated: Mapping[str, float]) -> Material:
    """Returns the material with the stated values, which have no uncertainty."""
    values = {name: stated[name] for name in _STATED if name in stated}
    certain = dict.fromkeys([*values, *["density"] * ("mass" in stated)], 0.0)
    return replace(material, **values, spreads={**material.spreads, **certain})
