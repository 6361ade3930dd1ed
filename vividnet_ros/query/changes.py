"""Fabrication (7.3): edits to a scene."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

from vividnet_ros.capsules.capsule import Capsule
from vividnet_ros.capsules.network import CapsuleNetwork
from vividnet_ros.errors import VividNetError
from vividnet_ros.expressions import names
from vividnet_ros.expressions.evaluate import Evaluator, Scope
from vividnet_ros.expressions.tree import Expression
from vividnet_ros.query.requests import Add, Change, Copy, Remove, Set
from vividnet_ros.scene import geometry
from vividnet_ros.scene.checks import check_instance, check_value
from vividnet_ros.scene.model import COLOURS, Instance, Observation
from vividnet_ros.scene.properties import MOUNTING, PROPERTIES
from vividnet_ros.scene.shapes import SHAPES
from vividnet_ros.scene.trajectory import STATE, imagined

DEFAULT_SIZE = {"px": 40.0, "m": 0.04}
_OF_A_BODY = {"vx", "vy", "spin", *PROPERTIES} - MOUNTING.keys()
_SETTABLE = (*STATE, "width", "height", *names.ATTRIBUTES)


def number(expression: Expression, scope: Scope, network: CapsuleNetwork) -> float:
    evaluator = Evaluator(network.knowledge.glossary.attributes)
    value = evaluator.value(expression.tree, scope)
    evaluator.check()
    if value is None or isinstance(value, str):
        raise VividNetError(
            f"{expression.text} must be a number, but it is {'undefined' if value is None else repr(value)}"
        )
    return float(value)


class Editor:
    """`numbers` gives the tracks of what is added."""

    def __init__(self, network: CapsuleNetwork, numbers: Callable[[], int]) -> None:
        self._network, self._numbers = network, numbers

    def apply(self, scene: Observation, change: Change) -> Observation:
        if isinstance(change, Add):
            return replace(scene, objects=(*scene.objects, self._added(scene, change)))
        target, new = names.require(scene, change.target), None
        if isinstance(change, Set):
            values, styles = self._values(
                change.values, Scope(scene, target), self._network.by_id.get(target.symbol_id)
            )
            whole = next(root for root in scene.objects if any(item is target for item in root.walk()))
            if whole is not target and (bodily := values.keys() & _OF_A_BODY):
                raise VividNetError(
                    f"that {target.symbol} is part of {whole.symbol} #{whole.track}, which moves as one body: "
                    f"set its {min(bodily)}"
                )
            new = _with_values(self._restyled(target, styles) if styles else target, values)
        elif isinstance(change, Copy):
            source = names.require(scene, change.source)
            copied = self._renumbered(source.moved(target.centre, target.angle - source.angle), target.layer)
            new = replace(copied.moving(target.velocity, target.spin), track=target.track, label=target.label)
        else:
            assert isinstance(change, Remove)
        return replace(scene, objects=_swapped(scene.objects, target, new))

    def _added(self, scene: Observation, change: Add) -> Instance:
        if change.label and any(item.label == change.label for item in scene.walk()):
            raise VividNetError(f"the label {change.label!r} is already in use in this scene")
        capsule = self._network.capsules.get(change.symbol)
        if not (capsule or change.symbol in SHAPES):
            raise names.unknown("symbol", change.symbol, (*SHAPES, *self._network.capsules))
        values, styles = self._values(change.values, Scope(scene), capsule)
        if shape := SHAPES.get(change.symbol):
            side = values.get("width", values.get("height", DEFAULT_SIZE[scene.unit]))
            attributes = {**dict.fromkeys(COLOURS, 0.8), "stroke": 0.0}
            item = Instance(shape.symbol, shape.symbol_id, width=side, height=side, attributes=attributes)
        else:
            item = self._network.decode(change.symbol, styles).moved(0j)
        top = 1 + max((leaf.layer for leaf in scene.leaves()), default=-1)
        return replace(
            self._renumbered(_with_values(imagined(item), values), top + 1 if item.parts else top), label=change.label
        )

    def _restyled(self, item: Instance, styles: Mapping[str, float]) -> Instance:
        """What the change leaves of the object keeps its tracks, and all of it moves as it did."""
        tracks = {own.track for own in item.walk()}

        def tracked(new: Instance) -> Instance:
            track = new.track if new.track in tracks else self._numbers()
            tracks.discard(track)
            return replace(new, track=track, parts=tuple(map(tracked, new.parts)))

        new = tracked(imagined(self._network.restyled(item, styles)))
        return new.moving(item.velocity + 1j * item.spin * (new.centre - item.centre), item.spin)

    def _values(
        self, settings: Iterable[tuple[str, Expression]], scope: Scope, capsule: Capsule | None
    ) -> tuple[dict[str, float], dict[str, float]]:
        """The built-in values, and those of the capsule's adjectives and verbs."""
        values: dict[str, float] = {}
        taught = capsule.verbs if capsule else {}
        for name, expression in settings:
            if name not in _SETTABLE and name not in taught:
                raise names.unknown("attribute", name, (*_SETTABLE, *taught))
            if name in values:
                raise VividNetError(f"{name} is given twice")
            values[name] = value = number(expression, scope, self._network)
            if capsule and name in taught and not (0 <= value <= 1 or name in capsule.circular):
                raise VividNetError(f"{name} of {capsule.symbol} is {value:g}, outside the limits of 0 and 1")
        styles = {name: values.pop(name) for name in taught if name in values}
        return values, styles

    def _renumbered(self, item: Instance, lift: int) -> Instance:
        parts = tuple(self._renumbered(part, lift) for part in item.parts)
        return replace(
            item,
            track=self._numbers(),
            label="",
            p=1.0,
            visible=1.0,
            last_seen_ns=0,
            layer=item.layer + lift,
            parts=parts,
        )


def _with_values(item: Instance, values: Mapping[str, float]) -> Instance:
    for name, value in values.items():
        check_value(item.symbol, name, value)
    x, y, angle, vx, vy, spin, width, height = (
        values.get(name, getattr(item, name)) for name in (*STATE, "width", "height")
    )
    attributes = {name: value for name, value in values.items() if name in names.ATTRIBUTES}
    if not item.parts:
        item = replace(
            item, x=x, y=y, angle=angle, width=width, height=height, attributes={**item.attributes, **attributes}
        )
        check_instance(item)
        return replace(item.moving(complex(vx, vy), spin), symmetry=SHAPES[item.symbol].symmetry(item))
    scales = [values[name] / getattr(item, name) for name in ("width", "height") if name in values] or [1.0]
    if abs(scales[0] / scales[-1] - 1) > 0.01:
        raise VividNetError(f"{item.symbol} keeps its proportions: give its width or its height, not both")
    if unfit := {"stroke", "skew"} & attributes.keys():
        raise VividNetError(f"{unfit.pop()} belongs to a primitive, not to {item.symbol}")
    colours = {name: value for name, value in attributes.items() if name in COLOURS}
    parts = tuple(_with_values(part, colours) for part in item.parts)
    item = replace(item, parts=parts).moved(complex(x, y), angle - item.angle, scales[0])
    return replace(item, attributes={**item.attributes, **attributes}).moving(complex(vx, vy), spin)


def _swapped(items: tuple[Instance, ...], old: Instance, new: Instance | None) -> tuple[Instance, ...]:
    """The trees with `old` replaced or removed, and the boxes of its ancestors made to fit."""
    kept = []
    for item in items:
        if item is old:
            kept += [new] if new else []
        elif not any(inner is old for inner in item.walk()):
            kept.append(item)
        elif parts := _swapped(item.parts, old, new):
            centre, width, height = geometry.box(parts, item.angle)
            kept.append(replace(item, parts=parts, x=centre.real, y=centre.imag, width=width, height=height))
    return tuple(kept)
