"""Fabrication (7.3): applies ADD, SET, REMOVE and COPY to a scene."""

import cmath
from collections.abc import Callable, Mapping
from dataclasses import replace

from vividnet_ros.capsules.semantic.capsule import Capsule
from vividnet_ros.capsules.semantic.network import CapsuleNetwork
from vividnet_ros.errors import NamedError, VividNetError
from vividnet_ros.expressions import names
from vividnet_ros.expressions.tree import Expression
from vividnet_ros.memory.replay.request import EVERY_OBJECT
from vividnet_ros.query.execution import solid_fabrication as solids
from vividnet_ros.query.execution.mark_attachment import MarkAttachments, moved_mark
from vividnet_ros.query.language.requests import Add, Change, Copy, Remove, Set
from vividnet_ros.query.language.values import SCENE, number
from vividnet_ros.scene.checks import check_instance, check_value
from vividnet_ros.scene.fixtures import is_fixture
from vividnet_ros.scene.marks import carrier_of, is_only_marks
from vividnet_ros.scene.model import COLOURS, METRES, PIXELS, Instance, Observation
from vividnet_ros.scene.motion.trajectory import STATE, imagined
from vividnet_ros.scene.planar import geometry
from vividnet_ros.scene.planar.shapes import SHAPES, shape_of
from vividnet_ros.scene.planar.similarity import to_picture
from vividnet_ros.scene.properties import MOUNTING, PROPERTIES
from vividnet_ros.scene.solid import SOLID_SHAPES, SPHERE
from vividnet_ros.scene.spatial import contact

# The size of an added primitive if none is stated, by unit: that of a small object on a table, and well above the 8
# pixels that perception needs.
DEFAULT_SIZE = {PIXELS: 40.0, METRES: 0.04}
# The values that belong to a whole rigid body, and so cannot be set on one of its parts or on a mark.
_BODY_VALUES = {"vx", "vy", "spin", *PROPERTIES} - MOUNTING.keys()
# The built-in values that ADD and SET accept.
_SETTABLE = (*STATE, "width", "height", *names.ATTRIBUTES)


class SceneEditor:
    """Applies the changes of one fabrication in turn. `new_track` returns an unused track number."""

    def __init__(self, network: CapsuleNetwork, new_track: Callable[[], int]) -> None:
        self._network, self._new_track, self._attachments = network, new_track, MarkAttachments()
        self._vocabulary = network.knowledge.vocabulary

    def adds_solid(self, change: Add) -> bool:
        """Returns whether the change adds a solid primitive, or a taught object that is only known as solids."""
        symbol = self._symbol(change)
        capsule = self._network.capsules.get(symbol)
        if capsule:
            return all(parts[0].solid for parts in capsule.route_parts)
        return symbol in SOLID_SHAPES and symbol not in self._network.added_specimens

    def apply(self, scene: Observation, change: Change) -> Observation:
        """Returns the scene with one change applied."""
        self._attachments.attach_loose(scene)
        if isinstance(change, Add):
            added, objects = self._added(scene, change), scene.objects
            # A new mark replaces any marks that are on the primitive beneath it.
            if is_only_marks(added) and (carrier := carrier_of(added.leaves()[0], scene.leaves())):
                for mark, _ in self._attachments.marks_on(scene.objects, carrier):
                    objects = _swapped(objects, mark, None)
            return replace(scene, objects=(*objects, added))
        target, new, values = names.require(scene, change.target, self._vocabulary), None, dict[str, float]()
        if isinstance(change, Set):
            values, styles = self._values(change.values, scene, target, self._network.by_id.get(target.symbol_id))
            whole = next(root for root in scene.objects if any(item is target for item in root.walk()))
            if len(whole.leaves()) > len(target.leaves()) and (body_values := values.keys() & _BODY_VALUES):
                raise VividNetError(
                    f"that {target.symbol} is part of {whole.symbol} {whole.handle}, which moves as one body: "
                    f"set its {min(body_values)}"
                )
            if is_only_marks(target) and (body_values := values.keys() & _BODY_VALUES):
                raise VividNetError(f"that {target.symbol} is print: set the {min(body_values)} of what it lies on")
            new = _with_values(self._restyled(scene, target, styles) if styles else target, values)
        elif isinstance(change, Copy) and change.style:
            new = self._in_the_style_of(scene, names.require(scene, change.source, self._vocabulary), target)
        elif isinstance(change, Copy):
            source = names.require(scene, change.source, self._vocabulary)
            if is_only_marks(source) and not is_only_marks(target):
                raise VividNetError(
                    f"that {source.symbol} is print, which cannot take an object's place. ADD one there"
                )
            copied = self._renumbered(source.moved(target.centre, target.angle - source.angle), target.layer)
            new = replace(copied.moving(target.velocity, target.spin), track=target.track, label=target.label)
        else:
            assert isinstance(change, Remove)
        if new and new.solid:
            # A solid that is resized, tilted or replaced still stands where it stood.
            new = solids.at_height(new, values, contact.heights(target)[0])
            changed = set(map(id, target.leaves()))
            new = solids.layered(new, [leaf for leaf in scene.leaves() if id(leaf) not in changed])
        return replace(scene, objects=self._with_marks(scene, change, target, new))

    def _with_marks(
        self, scene: Observation, change: Change, target: Instance, new: Instance | None
    ) -> tuple[Instance, ...]:
        """Returns the scene's objects with the target replaced by `new`, or removed, and with their marks updated.

        A mark follows its primitive if that remains, and is otherwise removed. COPY also copies the source's marks.
        """
        objects, copies = _swapped(scene.objects, target, new), isinstance(change, Copy) and not change.style
        kept = {leaf.track: leaf for leaf in (new.leaves() if new and not copies else ())}
        for mark, old in self._attachments.marks_on(scene.objects, target):
            objects = _swapped(objects, mark, moved_mark(mark, old, kept[old.track]) if old.track in kept else None)
        if is_only_marks(target):
            self._attachments.detach(target)
        if isinstance(change, Copy) and copies and new:
            source = names.require(scene, change.source, self._vocabulary)
            copy_of = dict(zip(map(id, source.leaves()), new.leaves(), strict=True))
            for mark, old in self._attachments.marks_on(scene.objects, source):
                objects += (self._renumbered(moved_mark(mark, old, copy_of[id(old)]), target.layer),)
        return objects

    def _symbol(self, change: Add) -> str:
        """Returns the symbol or the solid's shape that an ADD names."""
        known = (*SHAPES, *self._network.added_specimens, *self._network.capsules)
        symbol = self._vocabulary.look_up(change.symbol, self._vocabulary.symbols.union(known))
        if symbol not in (*known, *SOLID_SHAPES):
            raise names.unknown_name_error("symbol", change.symbol, (*known, *SOLID_SHAPES))
        return symbol

    def _added(self, scene: Observation, change: Add) -> Instance:
        """Builds the instance for an ADD: a built-in shape, an added primitive, a composite or a solid.

        A flat object goes on the top layer. A solid with no stated height stands on whatever is beneath it.
        """
        if change.label and any(item.label == change.label for item in scene.walk()):
            raise NamedError(f"the label {change.label!r} is already in use in this scene", change.label)
        if change.label in (SCENE, EVERY_OBJECT):
            raise NamedError(f"{change.label!r} stands for every object, so it cannot be a label", change.label)
        capsule = self._network.capsules.get(symbol := self._symbol(change))
        values, styles = self._values(change.values, scene, None, capsule)
        attributes = {**dict.fromkeys(COLOURS, 0.8), "stroke": 0.0}
        if shape := SHAPES.get(symbol):
            side = values.get("width", values.get("height", DEFAULT_SIZE[scene.unit]))
            item = Instance(shape.symbol, shape.symbol_id, width=side, height=side, attributes=attributes)
        elif specimen := self._network.added_specimens.get(symbol):
            item = to_picture(scene).inverse.instance(specimen)
            scales = [values[name] / getattr(item, name) for name in ("width", "height") if name in values]
            item = item.moved(0j, 0, (*scales, DEFAULT_SIZE[scene.unit] / max(item.width, item.height))[0])
        elif capsule:
            drawn = self._network.decode(symbol, styles, solid=any(leaf.solid for leaf in scene.leaves()))
            item = to_picture(scene).inverse.instance(drawn).moved(0j)
        else:
            item = solids.new_solid(scene, symbol, values, DEFAULT_SIZE[METRES])
            item = replace(item, attributes=attributes | dict(item.attributes))
        if item.solid:
            solids.check_unit(scene, symbol)
            item = _with_values(imagined(item), values)
            beneath = [other for other in scene.objects if not (is_fixture(other) or is_only_marks(other))]
            is_stated = any(name in values for name in solids.HEIGHT_VALUES)
            item = solids.at_height(item, values, 0.0 if is_stated else contact.landing_height(item, beneath))
            return replace(self._renumbered(solids.layered(item, scene.leaves()), 0), label=change.label)
        top = 1 + max((leaf.layer for leaf in scene.leaves()), default=-1)
        return replace(
            self._renumbered(_with_values(imagined(item), values), top + 1 if item.parts else top), label=change.label
        )

    def _in_the_style_of(self, scene: Observation, source: Instance, target: Instance) -> Instance:
        """Returns the target in the style of the source, for COPY STYLE (7.2.5).

        The target takes the adjectives that both objects have. Each of its primitives then takes the colour of the
        source's primitive that is nearest, with positions measured relative to each object's box.
        """
        capsule = self._network.by_id.get(target.symbol_id)
        shared = {
            name: source.attributes[name]
            for name, verb in (capsule.attribute_is_verb if capsule else {}).items()
            if not verb and name in source.attributes
        }
        target = self._restyled(scene, target, shared) if shared else target

        def place(leaf: Instance, whole: Instance) -> complex:
            local = (leaf.centre - whole.centre) * cmath.rect(1, -whole.angle)
            return complex(local.real / whole.width, local.imag / whole.height)

        def painted(item: Instance) -> Instance:
            if item.parts:
                return replace(item, parts=tuple(map(painted, item.parts)))
            models = [leaf for leaf in source.leaves() if leaf.is_mark == item.is_mark]
            model = min(models, key=lambda leaf: abs(place(leaf, source) - place(item, target)), default=item)
            return replace(item, attributes={**item.attributes, **dict(zip(COLOURS, model.colour, strict=True))})

        return painted(target)

    def _restyled(self, scene: Observation, item: Instance, styles: Mapping[str, float]) -> Instance:
        """Redraws a composite with new values of its adjectives and verbs.

        Parts that remain keep their tracks, and the object keeps its motion.
        """
        tracks = {part.track for part in item.walk()}

        def tracked(new: Instance) -> Instance:
            track = new.track if new.track in tracks else self._new_track()
            tracks.discard(track)
            return replace(new, track=track, parts=tuple(map(tracked, new.parts)))

        to_pixels = to_picture(scene)
        new = tracked(imagined(to_pixels.inverse.instance(self._network.restyled(to_pixels.instance(item), styles))))
        return new.moving(item.velocity + 1j * item.spin * (new.centre - item.centre), item.spin)

    def _values(
        self,
        settings: Mapping[str, float | Expression],
        scene: Observation,
        item: Instance | None,
        capsule: Capsule | None,
    ) -> tuple[dict[str, float], dict[str, float]]:
        """Evaluates the settings. Returns the built-in values and, separately, the capsule's adjectives and verbs."""
        values: dict[str, float] = {}
        taught = capsule.attribute_is_verb if capsule else {}
        for typed, expression in settings.items():
            name = self._vocabulary.look_up(typed, (*_SETTABLE, *taught))
            if name not in (known := (*_SETTABLE, *taught, *solids.SOLID_VALUES)):
                raise names.unknown_name_error("attribute", name, known)
            values[name] = value = number(expression, scene, item, self._vocabulary)
            if capsule and name in taught and not (0 <= value <= 1 or name in capsule.circular):
                raise NamedError(f"{name} of {capsule.symbol} is {value:g}, outside the limits of 0 and 1", name)
        styles = {name: values.pop(name) for name in taught if name in values}
        return values, styles

    def _renumbered(self, item: Instance, layer_offset: int) -> Instance:
        """Returns the instance and its parts as new, fully visible ones, with new tracks and raised layers."""
        parts = tuple(self._renumbered(part, layer_offset) for part in item.parts)
        return replace(
            item,
            track=self._new_track(),
            label="",
            p=1.0,
            visible=1.0,
            last_seen_ns=0,
            layer=item.layer + layer_offset,
            parts=parts,
        )


def _with_values(item: Instance, values: Mapping[str, float]) -> Instance:
    """Returns the instance with these built-in values. A composite is moved, scaled and coloured as a whole.

    The height of a solid is left to the caller.
    """
    for name, value in values.items():
        check_value(names.name_of(item), name, value)
    if item.solid and "skew" in values:
        raise NamedError(f"that {names.name_of(item)} is a solid, and has no skew", "skew")
    if item.solid and item.solid.shape == SPHERE and values.get("stroke"):
        raise NamedError("a sphere has no opening, and so no stroke", "stroke")
    if not item.solid and (solid_only := values.keys() & solids.SOLID_VALUES):
        raise NamedError(f"that {item.symbol} is flat, and only a solid has a {min(solid_only)}", min(solid_only))
    # A composite's width and height scale it as a whole.
    whole_sides = ("width", "height") if item.parts else ()
    shape = {n: v for n, v in values.items() if item.solid and n in solids.SHAPE_VALUES and n not in whole_sides}
    x, y, angle, vx, vy, spin, width, height = (
        values.get(name, getattr(item, name)) for name in (*STATE, "width", "height")
    )
    attributes = {name: value for name, value in values.items() if name in names.ATTRIBUTES and name not in shape}
    if item.solid and not item.parts:
        item = replace(item.moved(complex(x, y), angle - item.angle), attributes={**item.attributes, **attributes})
        check_instance(item := solids.reshaped(item, shape).moving(complex(vx, vy), spin))
        return item
    if not item.parts:
        item = replace(
            item, x=x, y=y, angle=angle, width=width, height=height, attributes={**item.attributes, **attributes}
        )
        check_instance(item)
        return replace(item.moving(complex(vx, vy), spin), symmetry=shape_of(item).symmetry(item))
    scales = [values[name] / getattr(item, name) for name in ("width", "height") if name in values] or [1.0]
    if abs(scales[0] / scales[-1] - 1) > 0.01:
        raise VividNetError(f"{item.symbol} keeps its proportions: give its width or its height, not both")
    if primitive_only := {"stroke", "skew"} & attributes.keys():
        raise VividNetError(f"{primitive_only.pop()} belongs to a primitive, not to {item.symbol}")
    colours = {name: value for name, value in attributes.items() if name in COLOURS}
    # Marks keep their colour, since they would vanish if they had the colour of the part beneath them.
    parts = tuple(
        part if is_only_marks(part) and not is_only_marks(item) else _with_values(part, colours) for part in item.parts
    )
    item = solids.reshaped(replace(item, parts=parts).moved(complex(x, y), angle - item.angle, scales[0]), shape)
    return replace(item, attributes={**item.attributes, **attributes}).moving(complex(vx, vy), spin)


def _swapped(items: tuple[Instance, ...], old: Instance, new: Instance | None) -> tuple[Instance, ...]:
    """Returns the trees with `old` replaced by `new` or removed, and with its ancestors' boxes refitted."""
    kept = []
    for item in items:
        if item is old:
            kept += [new] if new else []
        elif not any(inner is old for inner in item.walk()):
            kept.append(item)
        elif parts := _swapped(item.parts, old, new):
            centre, width, height = geometry.box(parts, item.angle)
            whole = replace(item, parts=parts, x=centre.real, y=centre.imag, width=width, height=height)
            only = parts[0]
            whole = replace(whole, vx=only.vx, vy=only.vy, spin=only.spin) if len(item.parts) == 1 else whole
            kept.append(solids.refitted(whole))
    return tuple(kept)
