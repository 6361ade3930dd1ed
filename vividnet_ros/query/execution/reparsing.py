"""Imagined scenes pass through the capsule network before they are stored (7.1)."""

from collections.abc import Callable, Collection
from dataclasses import replace

from vividnet_ros import deadline
from vividnet_ros.capsules.semantic.capsule import reading_of
from vividnet_ros.capsules.semantic.network import CapsuleNetwork, is_one_whole
from vividnet_ros.capsules.semantic.parts import MEASURED
from vividnet_ros.scene.fixtures import is_fixture, without_fixtures
from vividnet_ros.scene.model import COLOURS, Instance, Kind, Observation
from vividnet_ros.scene.planar.geometry import rigid_motion
from vividnet_ros.scene.planar.similarity import to_picture

# The encoder reads an attribute this finely, so a value that was stated stands within it.
_READ_TO = 0.03
# Parts are of one body if their velocities fit that within so many of their sizes a second.
_AS_ONE = 0.2


def reread(network: CapsuleNetwork, scene: Observation, bent: Collection[int] | None = None) -> Observation:
    """Each taught object gets the network's verdict: its activation, route, colour and attributes.

    One that is not recognised keeps its name and its parts, with an activation of 0. With `bent`, only the objects
    that hold these tracks are read, since moving rigidly changes no reading.
    """
    slack, inwards = _READ_TO * (scene.kind is Kind.FABRICATED), to_picture(scene)

    def read(item: Instance) -> Instance:
        if not item.parts or (bent is not None and not any(own.track in bent for own in item.walk())):
            return item
        deadline.left()
        item = replace(item, parts=tuple(map(read, item.parts)))
        if not (reading := reading_of(drawn := inwards.instance(item), network.by_id)):
            rival = roots[0] if is_one_whole(roots := network.parse_again([drawn])) else Instance("", p=0.0)
            return replace(item, p=0.0, runner_up=rival.symbol, runner_up_p=rival.p)
        new = reading[0].route.instance(*reading)
        values = {
            name: value
            for name, value in new.attributes.items()
            if name in COLOURS or (name not in MEASURED and abs(value - item.attributes.get(name, -1.0)) > slack)
        }
        return replace(item, p=new.p, route=new.route, attributes={**item.attributes, **values})

    return replace(scene, objects=tuple(map(read, scene.objects)), knowledge_revision=network.knowledge.revision)


def regrouped(network: CapsuleNetwork, scene: Observation, numbers: Callable[[], int]) -> Observation:
    """Objects that together make a known symbol, and move as one, become its parts."""
    places = {item.track: place for place, item in enumerate(scene.objects)}

    def adopted(item: Instance) -> list[Instance]:
        if item.track in places:
            return [scene.objects[places[item.track]]]
        parts = [own for part in item.parts for own in adopted(part)]
        velocity, spin = rigid_motion(item.centre, parts)
        slips = (abs(velocity + 1j * spin * (part.centre - item.centre) - part.velocity) / part.size for part in parts)
        if len(parts) != len(item.parts) or max(slips) > _AS_ONE:
            return parts
        spin = spin if len(parts) > 1 else parts[0].spin
        return [replace(item, track=numbers(), parts=tuple(parts), vx=velocity.real, vy=velocity.imag, spin=spin)]

    inwards = to_picture(scene)
    found = network.parse(list(map(inwards.instance, without_fixtures(scene).objects)), None)
    roots = [own for root in found for own in adopted(inwards.inverse.instance(root))]
    roots += filter(is_fixture, scene.objects)
    roots.sort(key=lambda root: min(places.get(item.track, len(places)) for item in root.walk()))
    return replace(scene, objects=tuple(roots))
