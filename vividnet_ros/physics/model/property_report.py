"""Lists the physics model's properties for the user, each with its value, its basis and the evidence for it."""

import cmath
import colorsys
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from vividnet_ros.expressions.names import name_of
from vividnet_ros.physics.model.bodies import kind_rows, look_masses, mass_scale, stated_masses
from vividnet_ros.physics.model.materials import look_mass, stated_kind_masses
from vividnet_ros.physics.model.physics_model import (
    GRAVITY_X,
    GRAVITY_Y,
    GROUND,
    MASS_GROWTH,
    BodyKind,
    Joint,
    JointType,
    PhysicsModel,
)
from vividnet_ros.physics.model.statements import WORLD, of_world
from vividnet_ros.physics.planar.world import KNOTS, Trait
from vividnet_ros.scene.model import Instance
from vividnet_ros.scene.properties import PROPERTIES

# The values of `Property.basis`.
DEFAULT, LEARNT, STATED = "default", "learnt", "stated"
# Colour names for hues in steps of 30 degrees, starting from red.
_HUES = ("red", "orange", "yellow", "lime", "green", "green", "cyan", "blue", "blue", "violet", "magenta", "pink")
# What a body with each type of joint was seen to do.
_JOINT_EVIDENCE = {JointType.STATIC: "stayed put", JointType.PINNED: "only turned", JointType.SLIDING: "only slid"}


@dataclass(frozen=True)
class Property:
    """One physical property of the world, a kind or a symbol, as it is listed for the user.

    `subject` is `world`, a kind's number or a symbol, and `description` describes that subject. `basis` is `default`,
    `learnt` or `stated`. `sigma` is a learnt value's standard deviation, and otherwise 0.
    """

    subject: str
    description: str
    name: str
    value: float
    sigma: float = 0.0
    basis: str = DEFAULT
    evidence: str = ""


def properties(model: PhysicsModel, symbols: Mapping[str, Instance]) -> list[Property]:
    """Lists the world's properties, then each kind's, and then those stated for symbols.

    `symbols` has a drawing of each known symbol.
    """
    found = _overruled(list(_of_world(model)), of_world(model))
    scale, names = mass_scale(stated_masses(model)), {item.symbol_id: name for name, item in symbols.items()}
    for row, (kind, mass) in enumerate(zip(model.kinds, look_masses(model), strict=True), 1):
        composites = [name for name, item in symbols.items() if item.parts and row in kind_rows(model, item.leaves())]
        base = Property(
            str(kind.id), _described(kind.look, model.unit) + "".join(f", in {name}" for name in composites), "", 0
        )
        if kind.material:
            of_kind = list(_of_solids(model, kind, base))
        else:
            of_kind = [
                *_of_motion(model, kind, base),
                *_of_material(model, row, mass * scale, base),
                *_of_pulls(model, kind, scale, base),
            ]
        stated = {name: value for name, value in of_world(model).items() if name in PROPERTIES}
        for statement in sorted(model.statements, key=lambda statement: statement.kind):
            stated |= (
                statement.values if statement.kind == kind.id or statement.symbol_id == kind.look.symbol_id else {}
            )
        found += _overruled(of_kind, stated)
    for statement in (statement for statement in model.statements if statement.symbol_id in names):
        name = names[statement.symbol_id]
        found += [Property(name, f"every {name}", key, value, basis=STATED) for key, value in statement.values.items()]
    return found


def properties_of(item: Instance, found: list[Property], model: PhysicsModel) -> list[Property]:
    """Selects from `found` the properties that apply to `item`: those of its primitives' kinds and of its symbols.

    A primitive of no known kind gets the world's properties.
    """
    subjects = {str(model.kinds[row - 1].id) if row else WORLD for row in kind_rows(model, item.leaves()).tolist()}
    return [entry for entry in found if entry.subject in subjects | {part.symbol for part in item.walk()}]


def _overruled(found: list[Property], stated: Mapping[str, float]) -> list[Property]:
    """Returns one subject's properties with the stated values in place of the others, and `freedom` to match."""
    values = {entry.name: entry.value for entry in found if entry.basis == LEARNT}
    if any(stated.get(joint_type.value, 0) >= 0.5 for joint_type in JointType):
        stated = {**{joint_type.value: 0.0 for joint_type in JointType if joint_type.value in values}, **stated}
    kept = [entry for entry in found if entry.name not in stated]
    for name, value in stated.items():
        learnt = f"watching gave {values[name]:.3g}" if name in values else ""
        kept.append(Property(found[0].subject, found[0].description, name, value, 0, STATED, learnt))
    if held := [entry.name for entry in kept if entry.name in tuple(JointType) and entry.value >= 0.5]:
        freedom = 0 if JointType.STATIC in held else 1
    else:
        freedom = 3
    return [replace(entry, value=freedom) if entry.name == "freedom" else entry for entry in kept]


def _described(look: Instance, unit: str) -> str:
    """Describes a look in words, such as "hollow red circle, 40 px"."""
    hue, saturation, value = colorsys.rgb_to_hsv(*look.colour)
    colour = _HUES[round(hue * len(_HUES)) % len(_HUES)] if saturation > 0.2 else "white" if value > 0.8 else "grey"
    colour = "brown" if colour == "orange" and value < 0.6 else colour
    sides = f"{look.size:.3g}" if look.symmetry == 0 else f"{look.width:.3g} x {look.height:.3g}"
    sides = " x ".join(f"{side:.3g}" for side in look.solid.size) if look.solid else sides
    return f"{'hollow ' * (look.stroke > 0)}{colour if value > 0.15 else 'black'} {name_of(look)}, {sides} {unit}"


def _of_world(model: PhysicsModel) -> Iterator[Property]:
    """Yields gravity, mass growth, the table's slope, what the networks explain, and the traits of no known kind."""
    base = Property(WORLD, "the world, and any body of no known kind", "", 0)
    moving = sum(k.moving for k in model.kinds if not k.material)
    watched = replace(base, basis=LEARNT, evidence=f"{moving} sightings in motion") if moving else base
    for name, place in (("gravity_x", GRAVITY_X), ("gravity_y", GRAVITY_Y), ("mass_growth", MASS_GROWTH)):
        yield replace(watched, name=name, value=float(model.numbers[place]), sigma=float(model.sigmas[place]))
    if model.slope:
        yield replace(watched, name="slope", value=float(model.slope["strength"][0]))
    for name, residual, what in (
        ("impact_network", model.impact_residual, "impacts"),
        ("motion_network", model.motion_residual, "free motion"),
    ):
        if residual:
            kinds = ", ".join(str(kind.id) for kind, seen in zip(model.kinds, residual.seen[1:], strict=True) if seen)
            evidence = f"removes {residual.explained:.0%} of the held-out error, through the {what} of kinds {kinds}"
            evidence += ". It was seen to add energy" * bool(residual.driven_speeds.any())
            yield replace(watched, name=name, value=residual.explained, evidence=evidence)
        elif moving:
            yield replace(watched, name=name, evidence=f"explains nothing of the {what} that the named laws do not")
    for trait in list(Trait)[Trait.RESTITUTION :]:
        usual = replace(watched, evidence="what the kinds have in common" * bool(moving))
        if not model.kinds and model.sigmas[model.trait_indices()[0, trait]]:
            usual = replace(base, basis=LEARNT, evidence="the discs that rolled and bounced on the table")
        yield from _trait(model, 0, trait, usual)


def _trait(model: PhysicsModel, row: int, trait: Trait, base: Property) -> Iterator[Property]:
    """Yields one trait in the form in which users state it, or nothing for an optional trait whose value is 0."""
    value, sigma = (float(column[model.trait_indices()[row, trait]]) for column in (model.numbers, model.sigmas))
    if value or trait <= Trait.FRICTION or trait is Trait.DRAG:
        stated = trait.stated(value)
        yield replace(base, name=trait.name.lower(), value=stated, sigma=trait.stated(value + sigma) - stated)


def _of_motion(model: PhysicsModel, kind: BodyKind, base: Property) -> Iterator[Property]:
    """Yields whether a kind is solid and elastic, its degrees of freedom, and its joints."""
    joints = [joint for joint in model.joints if joint.kind == kind.id]
    learnt, met = replace(base, basis=LEARNT), f"{kind.impacts} impacts, and {kind.passes} times passed through"
    yield replace(learnt if kind.impacts or kind.passes else base, name="solid", value=float(kind.solid), evidence=met)
    sizes = f"size {f'varied by {kind.stretch:.0%}' if kind.stretch else 'held'} over {kind.frames} sightings"
    yield replace(learnt, name="elastic", value=float(kind.stretch > 0), evidence=sizes)
    moved = f"moving in {kind.moving} of {kind.frames} sightings"
    yield replace(learnt if joints or kind.moving else base, name="freedom", value=3.0, evidence=moved)
    if kind.pushes:
        yield replace(learnt, name="driven", value=1.0, evidence=f"kept its speed through {kind.pushes} pushes")
    for joint_type in JointType:
        if of_type := [joint for joint in joints if joint.hold is joint_type]:
            yield replace(learnt, name=joint_type.value, value=1.0, evidence="; ".join(map(_joint_evidence, of_type)))


def _joint_evidence(joint: Joint) -> str:
    """Describes where a joint was seen to hold, and through how many impacts and clips."""
    where = (
        f"on kind {joint.holder}"
        if joint.holder != GROUND
        else f"at ({joint.anchor.real:.4g}, {joint.anchor.imag:.4g})"
    )
    way = f", along {math.degrees(cmath.phase(joint.axis)):.0f} deg" if joint.axis and joint.holder == GROUND else ""
    only = ", and is held only there" if joint.holder == GROUND and not joint.everywhere else ""
    return f"{_JOINT_EVIDENCE[joint.hold]} {where}{way} through {joint.impacts} impacts in {joint.clips} clips{only}"


def _of_material(model: PhysicsModel, row: int, mass: float, base: Property) -> Iterator[Property]:
    """Yields a kind's mass and its other traits. `row` is the kind's row of `trait_indices`."""
    kind = model.kinds[row - 1]
    struck = replace(base, basis=LEARNT, evidence=f"{kind.impacts} impacts") if kind.impacts else base
    watched = replace(base, basis=LEARNT, evidence=f"{kind.moving} sightings in motion")
    if kind.moving:
        # Only ratios of masses are observable, so a mass's uncertainty is that of its best known ratio to another
        # moving kind.
        others = [other for other, other_kind in enumerate(model.kinds, 1) if other_kind.moving and other != row]
        errors = model.draws[:, model.trait_indices()[:, Trait.MASS]]
        sigma = mass * float(np.sqrt(((errors[:, others] - errors[:, [row]]) ** 2).mean(axis=0)).min()) if others else 0
        yield replace(struck, name="mass", value=float(mass), sigma=sigma)
    else:
        yield replace(base, name="mass", value=float(mass))
    for trait in list(Trait)[Trait.INERTIA :]:
        if trait in (Trait.RESTITUTION, Trait.FRICTION, Trait.MARGIN):
            yield from _trait(model, row, trait, struck)
        elif kind.moving:
            yield from _trait(model, row, trait, struck if trait is Trait.INERTIA else watched)


def _of_solids(model: PhysicsModel, kind: BodyKind, base: Property) -> Iterator[Property]:
    """Yields the mass and the material of a kind of solids, and whether it is driven."""
    assert kind.material
    watched = replace(base, basis=LEARNT, evidence=f"{kind.moving} sightings in motion")
    if kind.pushes:
        yield replace(watched, name="driven", value=1.0, evidence=f"kept its speed through {kind.pushes} pushes")
    for name, spread in kind.material.spreads.items():
        is_mass = name == "density"
        value = look_mass(kind) * mass_scale(stated_kind_masses(model)) if is_mass else getattr(kind.material, name)
        entry = replace(watched, sigma=value * spread) if kind.material.is_learnt(name) else base
        yield replace(entry, name="mass" if is_mass else name, value=value)


def _of_pulls(model: PhysicsModel, kind: BodyKind, scale: float, base: Property) -> Iterator[Property]:
    """Yields each of a kind's pulls, as its force at twice the distance at which the two bodies touch."""
    for pull, places in zip(model.pulls, model.curve_indices(), strict=True):
        if kind.id in pull.kinds:
            force, sigma = (
                scale / 2 * float(np.interp(0.5, KNOTS, column[places])) for column in (model.numbers, model.sigmas)
            )
            other, way = sum(pull.kinds) - kind.id, "attracts" if force > 0 else "repels"
            evidence = (
                f"{way} kind {other} with this force at {2 * pull.span:.3g} {model.unit}, from {pull.frames} sightings"
            )
            yield replace(base, name="attraction", value=force, sigma=sigma, basis=LEARNT, evidence=evidence)
