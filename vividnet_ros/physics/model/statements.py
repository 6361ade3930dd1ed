"""What the user has said of a body, which overrules what was learnt."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.expressions import names
from vividnet_ros.physics.model.physics_model import PhysicsModel, Statement
from vividnet_ros.scene.checks import check_value
from vividnet_ros.scene.marks import is_print
from vividnet_ros.scene.model import Instance
from vividnet_ros.scene.properties import BELT_SPEED, DRIVEN, LIMB, MOUNTING, OF_THE_WORLD, PROPERTIES

WORLD = "world"
# These cannot hold of every body at once.
_OF_ONE = {*MOUNTING, DRIVEN, BELT_SPEED}


@dataclass(frozen=True)
class StatedProperties:
    """Properties of an instance. Where they come from the model, `holder` is a kind and not a track."""

    item: Instance
    values: Mapping[str, float]
    by_kind: bool


def of_world(model: PhysicsModel) -> Mapping[str, float]:
    return next((said.values for said in model.statements if not (said.kind or said.symbol_id)), {})


def about(model: PhysicsModel, roots: Sequence[Instance], kind_ids: Mapping[int, int]) -> Iterator[StatedProperties]:
    """All that is said of these objects and their parts, the weakest word first. `kind_ids` are by `id` of a leaf."""
    items = [item for root in roots for item in reversed(list(root.walk()))]
    own = [
        StatedProperties(item, {n: v for n, v in item.attributes.items() if n in PROPERTIES}, False) for item in items
    ]
    # A limb's joint comes from a verb, and so may be overruled like anything else that was learnt.
    yield from (word for word in own if LIMB in word.values)
    if everywhere := {name: value for name, value in of_world(model).items() if name in PROPERTIES}:
        yield from (StatedProperties(root, everywhere, True) for root in roots)
    for item in items if model.statements else ():
        for said in sorted(model.statements, key=lambda said: said.kind):
            if 0 < said.symbol_id == item.symbol_id or 0 < said.kind == kind_ids.get(id(item)):
                yield StatedProperties(item, said.values, True)
    yield from (word for word in own if word.values and LIMB not in word.values)


def restated(
    model: PhysicsModel, subject: str, changes: Mapping[str, float | None], symbols: Mapping[str, Instance]
) -> PhysicsModel:
    """The model with these properties stated of the world, a kind's number or a symbol. None takes one back.

    `symbols` has a drawing of each known symbol.
    """
    subject, allowed = names.normal_name(subject), {name: limits for name, limits in PROPERTIES.items() if name != LIMB}
    if subject == WORLD:
        target = Statement({})
        allowed = {name: limits for name, limits in (allowed | OF_THE_WORLD).items() if name not in _OF_ONE}
    elif subject.isascii() and subject.isdecimal() and len(subject) < 10:
        target = Statement({}, kind=_kind(model, int(subject)))
    elif drawing := symbols.get(subject):
        if is_print(drawing):
            raise VividNetError(f"{subject} is print, which has no body. State that of what it lies on")
        target = Statement({}, symbol_id=drawing.symbol_id, example=drawing if drawing.parts else None)
    else:
        raise names.unknown("subject", subject, (WORLD, *symbols), Status.UNKNOWN_OBJECT)
    if not changes:
        raise VividNetError(f"no property of {subject} is given")
    for name, value in changes.items():
        if name not in allowed:
            raise names.unknown(f"property of {subject}:", name, allowed)
        if value is not None:
            check_value(subject, name, value)
        if name == "holder" and value:
            _kind(model, value)
    same = [said for said in model.statements if (said.kind, said.symbol_id) == (target.kind, target.symbol_id)]
    merged = {**(same[0].values if same else {}), **changes}
    values = {name: value for name, value in merged.items() if value is not None}
    kept = [said for said in model.statements if said not in same] + (
        [replace(target, values=values)] if values else []
    )
    return replace(model, statements=tuple(kept), revision=model.revision + 1)


def _kind(model: PhysicsModel, number: float) -> int:
    if number not in (known := [kind.id for kind in model.kinds]):
        listed = f"The kinds are {', '.join(map(str, known))}" if known else "None has been learnt yet"
        raise VividNetError(f"there is no kind {number:g}. {listed}", Status.UNKNOWN_OBJECT)
    return int(number)
