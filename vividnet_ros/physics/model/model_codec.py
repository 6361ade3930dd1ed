"""Converts the physics model to and from the JSON that is stored and published."""

import json
from typing import Any

import numpy as np

from vividnet_ros.formats import JsonFormat, reading_document
from vividnet_ros.physics.model.physics_model import (
    DENSITY,
    DRAWS,
    GROUND,
    MATERIAL_SPREADS,
    BodyKind,
    Joint,
    JointType,
    Material,
    PhysicsModel,
    Pull,
    Statement,
)
from vividnet_ros.physics.planar.networks.learnt_networks import MAX_KINDS, SLOPE_SHAPES, Residual
from vividnet_ros.physics.planar.world import KNOTS
from vividnet_ros.scene.checks import check_instance, check_value
from vividnet_ros.scene.codec import instance_from_json, instance_to_json
from vividnet_ros.scene.properties import MAX_VALUE

# The fields of a model that hold a residual network.
_RESIDUALS = ("impact_residual", "motion_residual")
# The versions of `physics.json`, and of the `physics/model` topic's JSON. Format 2 adds the residual networks, and each
# kind's `pushes` and `material`.
FORMAT = JsonFormat([lambda document: document | dict.fromkeys(_RESIDUALS)])
# The fields of a joint that are complex numbers, which are written as [x, y].
_JOINT_POINTS = ("arm", "anchor", "axis")


def to_json(model: PhysicsModel) -> str:
    """Returns the model as JSON text in the current format."""

    def joint_to_json(joint: Joint) -> dict[str, Any]:
        points = {name: [getattr(joint, name).real, getattr(joint, name).imag] for name in _JOINT_POINTS}
        return vars(joint) | points | {"hold": joint.hold.value}

    def residual_to_json(residual: Residual | None) -> dict[str, Any] | None:
        return {name: np.array(value, float).tolist() for name, value in vars(residual).items()} if residual else None

    return json.dumps(
        {
            "format": FORMAT.version,
            "revision": model.revision,
            "unit": model.unit,
            "kinds": [
                vars(kind) | {"look": instance_to_json(kind.look), "material": kind.material and vars(kind.material)}
                for kind in model.kinds
            ],
            "joints": [joint_to_json(joint) for joint in model.joints],
            "pulls": [vars(pull) for pull in model.pulls],
            "statements": [
                vars(statement) | {"example": statement.example and instance_to_json(statement.example)}
                for statement in model.statements
            ],
            "calibration": model.calibration,
            "slope": {name: weights.tolist() for name, weights in model.slope.items()},
            **{name: getattr(model, name).tolist() for name in ("numbers", "sigmas", "draws")},
            **{name: residual_to_json(getattr(model, name)) for name in _RESIDUALS},
        },
        allow_nan=False,
    )


def from_json(text: str | bytes, origin: str) -> PhysicsModel:
    """Reads what `to_json` wrote. `origin` names the file or topic in an error."""
    with reading_document(f"{origin} is not a readable physics model"):
        return _model(FORMAT.migrated(json.loads(text), origin))


def _model(data: dict[str, Any]) -> PhysicsModel:
    """Builds a model from JSON data, and checks that its shapes, values and references to kinds are valid."""
    model = PhysicsModel(
        revision=int(data["revision"]),
        unit=data["unit"],
        kinds=tuple(
            BodyKind(**kind | {"look": instance_from_json(kind["look"]), "material": _material(kind.get("material"))})
            for kind in data["kinds"]
        ),
        joints=tuple(
            Joint(
                **joint | {name: complex(*joint[name]) for name in _JOINT_POINTS} | {"hold": JointType(joint["hold"])}
            )
            for joint in data["joints"]
        ),
        pulls=tuple(Pull(**pull | {"kinds": tuple(pull["kinds"])}) for pull in data["pulls"]),
        statements=tuple(
            Statement(**statement | {"example": statement["example"] and instance_from_json(statement["example"])})
            for statement in data["statements"]
        ),
        calibration=tuple((float(seconds), float(factor)) for seconds, factor in data["calibration"]),
        slope={name: np.array(weights, float) for name, weights in data["slope"].items()},
        numbers=np.array(data["numbers"], float),
        sigmas=np.array(data["sigmas"], float),
        draws=np.array(data["draws"], float),
        impact_residual=_residual(data["impact_residual"], len(data["kinds"])),
        motion_residual=_residual(data["motion_residual"], len(data["kinds"])),
    )
    count, ids = model.trait_indices().max() + 1 + len(model.pulls) * len(KNOTS), {kind.id for kind in model.kinds}
    if (model.numbers.shape, model.sigmas.shape, model.draws.shape) != ((count,), (count,), (DRAWS, count)):
        raise ValueError(f"its kinds and pulls need {count} numbers")
    if model.slope and {name: weights.shape for name, weights in model.slope.items()} != SLOPE_SHAPES:
        raise ValueError("its slope's weights have the wrong names or shapes")
    arrays = (model.numbers, model.sigmas, model.draws, np.array(model.calibration), *model.slope.values())
    if model.unit not in DENSITY or not all(np.isfinite(array).all() for array in arrays):
        raise ValueError("its unit is unknown, or a number is not finite")
    named = [(joint.kind, joint.kind if joint.holder == GROUND else joint.holder) for joint in model.joints]
    if not all(ids.issuperset(kinds) for kinds in (*named, *(pull.kinds for pull in model.pulls))):
        raise ValueError("a joint or a pull is of a kind that is not listed")
    for kind in model.kinds:
        check_instance(kind.look)
        if bool(kind.material) != bool(kind.look.solid):
            raise ValueError("a kind of solids needs a material, and no other kind has one")
    for statement in model.statements:
        for name, value in statement.values.items():
            check_value("a statement", name, value)
    return model


def _material(data: dict[str, Any] | None) -> Material | None:
    """Builds a material from JSON data, and checks its values."""
    if data is None:
        return None
    material = Material(**data)
    for name in MATERIAL_SPREADS:
        if not (0 < getattr(material, name) <= MAX_VALUE and 0 <= material.spreads[name] <= MATERIAL_SPREADS[name]):
            raise ValueError(f"a material's {name} is out of range")
    return material


def _residual(data: dict[str, Any] | None, kinds: int) -> Residual | None:
    """Builds a residual network from JSON data, and checks it against a model with this many kinds."""
    if data is None:
        return None
    arrays = {name: np.array(data[name], float) for name in Residual.shapes(0)}
    if kinds > MAX_KINDS or {name: array.shape for name, array in arrays.items()} != Residual.shapes(1 + kinds):
        raise ValueError("a residual network's weights have the wrong shapes")
    if not all(np.isfinite(array).all() for array in arrays.values()) or arrays["speeds"].min() < 0:
        raise ValueError("a residual network has a weight that is not finite, or a negative speed")
    return Residual(**arrays, explained=float(data["explained"]))
