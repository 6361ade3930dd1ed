"""Physical properties that the user has stated, which overrule the learnt ones."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.expressions import names
from vividnet_ros.physics.model.physics_model import PhysicsModel, Statement
from vividnet_ros.scene.checks import check_value
from vividnet_ros.scene.marks import is_only_marks
from vividnet_ros.scene.model import Instance
from vividnet_ros.scene.properties import BELT_SPEED, DRIVEN, LIMB, MOUNTING, PROPERTIES, WORLD_PROPERTIES

# The subject of statements that apply to every body.
WORLD = "world"
# Properties that make no sense for all bodies at once, and so cannot be stated for the world.
_NOT_FOR_WORLD = {*MOUNTING, DRIVEN, BELT_SPEED}


@dataclass(frozen=True)
class StatedProperties:
    """Property values that are stated for one instance.

    `by_kind` is true if they come from the model's statements, where a `holder` value is a kind's number. In the
    instance's own attributes it is a track.
    """

    item: Instance
    values: Mapping[str, float]
    by_kind: bool


def of_world(model: PhysicsModel) -> Mapping[str, float]:
    """Returns the property values that are stated for the whole world."""
    return next((statement.values for statement in model.statements if not (statement.kind or statement.symbol_id)), {})


def about(model: PhysicsModel, roots: Sequence[Instance], kind_ids: Mapping[int, int]) -> Iterator[StatedProperties]:
    """Yields everything that is stated about these objects and their parts. Later entries overrule earlier ones.

    The order is: limbs' joints, the world, symbols and kinds, and the instances' own attributes. `kind_ids` maps each
    primitive's `id()` to its kind.
    """
    items = [item for root in roots for item in reversed(list(root.walk()))]
    from_attributes = [
        StatedProperties(item, {n: v for n, v in item.attributes.items() if n in PROPERTIES}, False) for item in items
    ]
    # A limb's joint is learnt from a verb, so it comes first and any statement can overrule it.
    yield from (stated for stated in from_attributes if LIMB in stated.values)
    if everywhere := {name: value for name, value in of_world(model).items() if name in PROPERTIES}:
        yield from (StatedProperties(root, everywhere, True) for root in roots)
    for item in items if model.statements else ():
        for statement in sorted(model.statements, key=lambda statement: statement.kind):
            if 0 < statement.symbol_id == item.symbol_id or 0 < statement.kind == kind_ids.get(id(item)):
                yield StatedProperties(item, statement.values, True)
    yield from (stated for stated in from_attributes if stated.values and LIMB not in stated.values)


def restated(
    model: PhysicsModel, subject: str, changes: Mapping[str, float | None], symbols: Mapping[str, Instance]
) -> PhysicsModel:
    """Returns the model with these properties stated for `subject`: the world, a kind's number or a symbol.

    A value of None withdraws a statement. `symbols` has a drawing of each known symbol.
    """
    allowed = {name: limits for name, limits in PROPERTIES.items() if name != LIMB}
    if subject == WORLD:
        target = Statement({})
        allowed = {name: limits for name, limits in (allowed | WORLD_PROPERTIES).items() if name not in _NOT_FOR_WORLD}
    elif subject.isascii() and subject.isdecimal() and len(subject) < 10:
        target = Statement({}, kind=_require_kind(model, int(subject)))
    elif drawing := symbols.get(subject):
        if is_only_marks(drawing):
            raise VividNetError(f"{subject} is print, which has no body. State that of what it lies on")
        target = Statement({}, symbol_id=drawing.symbol_id, example=drawing if drawing.parts else None)
    else:
        raise names.unknown_name_error("subject", subject, (WORLD, *symbols), Status.UNKNOWN_OBJECT)
    if not changes:
        raise VividNetError(f"no property of {subject} is given")
    for name, value in changes.items():
        if name not in allowed:
            raise names.unknown_name_error(f"property of {subject}:", name, allowed)
        if value is not None:
            check_value(subject, name, value)
        if name == "holder" and value:
            _require_kind(model, value)
    same = [
        statement
        for statement in model.statements
        if (statement.kind, statement.symbol_id) == (target.kind, target.symbol_id)
    ]
    merged = {**(same[0].values if same else {}), **changes}
    values = {name: value for name, value in merged.items() if value is not None}
    kept = [statement for statement in model.statements if statement not in same] + (
        [replace(target, values=values)] if values else []
    )
    return replace(model, statements=tuple(kept), revision=model.revision + 1)


def _require_kind(model: PhysicsModel, number: float) -> int:
    """Returns `number` as a kind's id, or raises an error that lists the known kinds."""
    if number not in (known := [kind.id for kind in model.kinds]):
        listed = f"The kinds are {', '.join(map(str, known))}" if known else "None has been learnt yet"
        raise VividNetError(f"there is no kind {number:g}. {listed}", Status.UNKNOWN_OBJECT)
    return int(number)
