"""Passes imagined scenes through the capsule network before they are stored (7.1)."""

from collections.abc import Callable, Collection
from dataclasses import replace

from vividnet_ros import deadline
from vividnet_ros.capsules.semantic.capsule import recognised_again
from vividnet_ros.capsules.semantic.network import CapsuleNetwork, is_one_composite
from vividnet_ros.capsules.semantic.parts import MEASURED_ATTRIBUTES
from vividnet_ros.capsules.semantic.solids.composite import moving_with_parts
from vividnet_ros.scene.fixtures import is_fixture, without_fixtures
from vividnet_ros.scene.model import COLOURS, Instance, Kind, Observation
from vividnet_ros.scene.planar.geometry import rigid_motion
from vividnet_ros.scene.planar.similarity import to_picture

# About the precision with which the encoder reads an attribute, on its scale of 0 to 1. A fabricated value is kept if
# the reading is this close, so that the user gets back the value that was set.
_ATTRIBUTE_TOLERANCE = 0.03
# Parts move as one body if no velocity differs from their common rigid motion by more than this, in sizes of the part
# per second. A larger value would group objects that are only passing each other.
_MAX_SLIP = 0.2


def reread(network: CapsuleNetwork, scene: Observation, changed_tracks: Collection[int] | None = None) -> Observation:
    """Recomputes each composite's activation, route, colour and attributes from its parts as they now are.

    A composite that is no longer recognised keeps its name and parts, and gets an activation of 0. With
    `changed_tracks`, only the objects that contain those tracks are read, since a rigid motion changes no reading.
    """
    tolerance, to_pixels = _ATTRIBUTE_TOLERANCE * (scene.kind is Kind.FABRICATED), to_picture(scene)

    def read(item: Instance) -> Instance:
        if not item.parts or (
            changed_tracks is not None and not any(part.track in changed_tracks for part in item.walk())
        ):
            return item
        deadline.left()
        item = replace(item, parts=tuple(map(read, item.parts)))
        if not (reading := recognised_again(drawn := to_pixels.instance(item), network.by_id)):
            runner_up = roots[0] if is_one_composite(roots := network.parse_again([drawn])) else Instance("", p=0.0)
            return replace(item, p=0.0, runner_up=runner_up.symbol, runner_up_p=runner_up.p)
        new = reading.item
        values = {
            name: value
            for name, value in new.attributes.items()
            if name in COLOURS
            or (name not in MEASURED_ATTRIBUTES and abs(value - item.attributes.get(name, -1.0)) > tolerance)
        }
        return replace(item, p=new.p, route=new.route, attributes={**item.attributes, **values})

    return replace(scene, objects=tuple(map(read, scene.objects)), knowledge_revision=network.knowledge.revision)


def regrouped(
    network: CapsuleNetwork, scene: Observation, new_track: Callable[[], int], max_slip: float = _MAX_SLIP
) -> Observation:
    """Groups objects into a new composite wherever they form a known symbol and move as one rigid body."""
    indices = {item.track: index for index, item in enumerate(scene.objects)}

    def adopted(item: Instance) -> list[Instance]:
        """Returns a parsed tree built from the scene's objects, or its loose parts if they do not move as one."""
        if item.track in indices:
            return [scene.objects[indices[item.track]]]
        parts = [child for part in item.parts for child in adopted(part)]
        velocity, spin = rigid_motion(item.centre, parts)
        slips = (abs(velocity + 1j * spin * (part.centre - item.centre) - part.velocity) / part.size for part in parts)
        if len(parts) != len(item.parts) or max(slips) > max_slip:
            return parts
        spin = spin if len(parts) > 1 else parts[0].spin
        item = replace(item, track=new_track(), parts=tuple(parts), vx=velocity.real, vy=velocity.imag, spin=spin)
        return [moving_with_parts(item) if item.solid else item]

    to_pixels = to_picture(scene)
    found = network.parse(list(map(to_pixels.instance, without_fixtures(scene).objects)), None)
    roots = [item for root in found for item in adopted(to_pixels.inverse.instance(root))]
    roots += filter(is_fixture, scene.objects)
    roots.sort(key=lambda root: min(indices.get(item.track, len(indices)) for item in root.walk()))
    return replace(scene, objects=tuple(roots))
