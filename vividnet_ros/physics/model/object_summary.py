"""Says in an operator's words how one whole object will behave in a prediction."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

from vividnet_ros.physics.model.bodies import Assembly, Body, kind_rows, stated_masses
from vividnet_ros.physics.model.joint_matching import GROUND_INDEX
from vividnet_ros.physics.model.materials import GRAVITY, solid_properties
from vividnet_ros.physics.model.physics_model import JointType, PhysicsModel
from vividnet_ros.physics.planar.world import Trait
from vividnet_ros.scene.model import Instance, Observation
from vividnet_ros.scene.properties import BELT_SPEED, DRIVEN, MOUNTING

# How a body moves on each type of joint to the table.
_ON_JOINT = {JointType.PINNED: "turns about a fixed point", JointType.SLIDING: "slides along a fixed line"}


class Fact(NamedTuple):
    """One line of a summary. `basis` says whether it was stated, learnt or assumed."""

    name: str
    text: str
    basis: str


@dataclass(frozen=True)
class ObjectSummary:
    """The facts about an object, and whether it is fixed in place.

    `subject` is the taught symbol or the kind's number under which properties can be stated for things like it. It is
    empty for a primitive of no known kind.
    """

    facts: list[Fact]
    fixed: bool
    subject: str


def summary_of(root: Instance, scene: Observation, model: PhysicsModel) -> ObjectSummary:
    """Summarises one of the scene's top-level objects, from the bodies that a prediction would make of it."""
    if root.solid:
        return _summary_of_solid(root, scene, model.in_unit(scene.unit))
    assembly = Assembly(replace(scene, objects=tuple(item for item in scene.objects if not item.solid)), model)
    index = assembly.main_body(root)
    body, indices = assembly.bodies[index], {assembly.body_under(leaf) for leaf in root.leaves()}
    kinds = [assembly.model.kinds[row - 1] for row in assembly.rows[body.members].tolist() if row]
    struck, moved = any(kind.impacts for kind in kinds), any(kind.moving for kind in kinds)
    movement, fixed = _movement(assembly, index), not (body.moves or body.turns)

    def fact(name: str, text: str, stated_as: set[str], learnt: bool) -> Fact:
        return Fact(name, text, "stated" if stated_as & body.stated.keys() else "learnt" if learnt else "assumed")

    def trait(which: Trait) -> float:
        return which.stated(body.traits[which])

    joints = f", with {len(indices) - 1} moving part{'s' * (len(indices) > 2)}" * (len(indices) > 1)
    facts = [fact("Movement", movement + joints, {*MOUNTING, DRIVEN, BELT_SPEED}, moved or not body.moves)]
    if not assembly.solid[body.members].any():
        facts.append(fact("Collisions", "things pass through it", {"solid", BELT_SPEED}, bool(kinds)))
    else:
        bounce = f"gives back {trait(Trait.RESTITUTION):.0%} of the speed"
        facts.append(fact("Bounce", bounce, {"restitution"}, struck))
        facts.append(fact("Grip of its edge", f"friction {trait(Trait.FRICTION):.2f}", {"friction"}, struck))
    if body.moves:
        mass = sum(Trait.MASS.stated(assembly.bodies[other].traits[Trait.MASS]) for other in indices)
        scale = "" if "mass" in body.stated or stated_masses(assembly.model) else ", relative to the others"
        facts.append(fact("Mass", f"{mass:.3g}{scale}", {"mass"}, struck and moved))
        facts.append(fact("Left alone", _slowing(body, scene.unit), {"drag", "air_drag", "table_friction"}, moved))
    (row,) = kind_rows(assembly.model, root.leaves()[:1])
    kind = str(assembly.model.kinds[row - 1].id) if row else ""
    return ObjectSummary(facts, fixed, root.symbol if root.parts else kind)


def _summary_of_solid(root: Instance, scene: Observation, model: PhysicsModel) -> ObjectSummary:
    found = solid_properties(model, scene.objects)
    parts = [found[id(leaf)] for leaf in root.leaves() if leaf.solid]
    material, _, stated, kind = max(parts, key=lambda part: part.mass)

    def fact(label: str, text: str, name: str, value: str = "") -> Fact:
        return Fact(
            label, text, "stated" if name in stated else "learnt" if material.is_learnt(value or name) else "assumed"
        )

    wanted = {DRIVEN: float(bool(kind and kind.pushes)), **stated}
    ways = {
        DRIVEN: "moved by the robot",
        "static": "fixed in place",
        **{hold.value: way for hold, way in _ON_JOINT.items()},
    }
    mount = next((name for name in ways if wanted.get(name, 0) >= 0.5), "")
    basis = "stated" if ways.keys() & stated.keys() else "learnt" if mount or (kind and kind.moving) else "assumed"
    facts = [
        Fact("Movement", ways.get(mount, "free to move"), basis),
        fact("Bounce", f"gives back {material.restitution:.0%} of the speed", "restitution"),
        fact("Grip of its sides", f"friction {material.friction:.2f}", "friction"),
        fact("Grip on the table", f"friction {material.table_friction / GRAVITY:.2f}", "table_friction"),
        fact("Mass", f"{sum(part.mass for part in parts):.3g}", "mass", "density"),
    ]
    return ObjectSummary(
        facts, mount in (DRIVEN, "static"), root.symbol if root.parts else str(kind.id) if kind else ""
    )


def _movement(assembly: Assembly, index: int) -> str:
    """Says what holds or moves a body."""
    body = assembly.bodies[index]
    if assembly.driven[index]:
        return "moved by the robot"
    if not body.moves:
        return _ON_JOINT[JointType.PINNED] if body.turns else "fixed in place"
    grounded = (joint for joint in assembly.joints if joint.holder == GROUND_INDEX and joint.held[0] in body.members)
    return next((_ON_JOINT[joint.hold] for joint in grounded), "free to move")


def _slowing(body: Body, unit: str) -> str:
    """Says how a moving body slows down when nothing touches it."""
    drag, friction = body.traits[Trait.DRAG], body.traits[Trait.TABLE_FRICTION]
    losses = [f"{1 - math.exp(-drag):.0%} of its speed"] * bool(drag >= 0.005)
    losses += [f"{friction:.2g} {unit}/s"] * bool(friction > 0)
    losses += ["more when it is fast"] * bool(body.traits[Trait.AIR_DRAG] > 0)
    return f"each second it loses {' and '.join(losses)}" if losses else "it keeps its speed"
