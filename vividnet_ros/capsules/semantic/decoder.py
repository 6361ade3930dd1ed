"""Runs the network backwards (4.3.6): gives a composite's parts for any values of its adjectives and verbs."""

import cmath
import math
from collections.abc import Mapping
from dataclasses import replace

from vividnet_ros.capsules.semantic.attributes.morphing import morphed
from vividnet_ros.capsules.semantic.capsule import Capsule, reading_of
from vividnet_ros.capsules.semantic.parts import MEASURED_ATTRIBUTES, Parts
from vividnet_ros.capsules.semantic.route import Activation, Route
from vividnet_ros.errors import VividNetError
from vividnet_ros.scene.model import Instance
from vividnet_ros.scene.planar.shapes import shape_of


def drawn(capsule: Capsule, values: Mapping[str, float], solid: bool = False) -> Instance:
    """Returns the capsule's composite with these attribute values, at the origin and at its taught size.

    It uses the first route that can show the values, or else the route that comes closest. With `solid`, or if there is
    no other, it uses the first route of solids. A symbol that is known by its look is drawn as it was taught.
    """
    if capsule.appearance_routes and not values:
        wanted = (route for route in capsule.appearance_routes if route.lesson.is_of_solids == solid)
        if route := next(wanted, None if capsule.routes or capsule.solid_routes else capsule.appearance_routes[0]):
            return route.drawn()
    if capsule.solid_routes and (not capsule.routes or (solid and not values)):
        return capsule.solid_routes[0].drawn()
    return _restyled(capsule, *_route_for(capsule, values, capsule.routes[0]).at_rest(), values)


def restyled(capsule: Capsule, item: Instance, values: Mapping[str, float]) -> Instance:
    """Returns the composite at its present pose, with these attribute values.

    If the values need another route, the new parts have no tracks. Raises an error if the capsule no longer recognises
    the composite.
    """
    if item.solid:
        raise VividNetError(
            f"that {item.symbol} is made of solids, and its {min(values)} was taught for flat parts only"
        )
    if not (reading := reading_of(item, {**capsule.below, capsule.symbol_id: capsule})):
        raise VividNetError(f"that {item.symbol} no longer looks like one, so its {min(values)} cannot be set")
    activation, table = reading
    if (route := _route_for(capsule, values, activation.route)) is not activation.route:
        activation, table = route.at_rest(activation.origin, activation.similarity)
    new = _restyled(capsule, activation, table, values)
    return replace(new, track=item.track, label=item.label, attributes={**item.attributes, **new.attributes})


def _route_for(capsule: Capsule, values: Mapping[str, float], usual: Route) -> Route:
    """Returns the route that comes closest to showing these values. `usual` wins a tie."""

    def shortfall(route: Route) -> float:
        return sum(abs(value - route.fixed[name]) for name, value in values.items() if name not in route.varied)

    return min((usual, *capsule.routes), key=shortfall)


def _restyled(capsule: Capsule, activation: Activation, table: Parts, values: Mapping[str, float]) -> Instance:
    """Morphs the activation's parts from their present attribute values to these, and reassembles the composite."""
    route = activation.route
    values = {name: value % 1 if name in capsule.circular else value for name, value in values.items()}
    before, after = route.space.decode(activation.choice), route.space.decode(activation.choice, values)
    route_attributes = {*route.size_adjectives, *(attribute.name for attribute in route.space.attributes)}
    parts = []
    for slot, row in enumerate(activation.rows):
        part, old, new = table.items[row], activation.placed(before.key[slot]), activation.placed(after.key[slot])
        # Inherited attributes are set on the parts that they come from.
        part_values = {
            name: value for name, value in values.items() if name not in route_attributes and name in part.attributes
        }
        if before.key[slot] is not after.key[slot]:
            if not part.parts and part.symbol == old.symbol:
                part = shape_of(part).continued(part, old)
            part = morphed(part, old, new, after.swings[slot] - before.swings[slot])
            changed = (
                name
                for name in new.attributes.keys() - MEASURED_ATTRIBUTES
                if new.attributes[name] != old.attributes[name]
            )
            part_values = {name: new.attributes[name] for name in changed} | part_values
        parts.append(restyled(capsule.below[part.symbol_id], part, part_values) if part_values else part)
    item = route.assembled(activation, parts, {name: value for name, value in values.items() if name in route.varied})
    for name in values.keys() & route.size_adjectives.keys():
        scale = route.size_adjectives[name]
        item = item.moved(
            item.centre, 0, math.exp(scale.distance(values[name]) - cmath.log(activation.similarity).real)
        )
    return item
