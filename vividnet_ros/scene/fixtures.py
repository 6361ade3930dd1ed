"""Fixtures: belts, driven bodies and cushions. They are in the scene because they are declared, not detected."""

import cmath
from dataclasses import replace

from vividnet_ros.scene.model import Instance, Observation
from vividnet_ros.scene.properties import BELT_SPEED, DRIVEN, TABLE_EDGE


def is_belt(item: Instance) -> bool:
    """Whether the instance is a conveyor belt."""
    return BELT_SPEED in item.attributes


def is_cushion(item: Instance) -> bool:
    """Whether the instance is one of the cushions around a calibrated table."""
    return TABLE_EDGE in item.attributes and not item.parts


def is_lowered_pusher(item: Instance) -> bool:
    """Whether the instance is a driven body that is low enough to touch things."""
    return item.attributes.get(DRIVEN, 0.0) >= 0.5 and item.attributes.get("solid", 1.0) >= 0.5


def is_fixture(item: Instance) -> bool:
    """Whether the instance is a belt, a cushion or a driven body."""
    return is_belt(item) or is_cushion(item) or item.attributes.get(DRIVEN, 0.0) >= 0.5


def without_fixtures(scene: Observation) -> Observation:
    """Returns the scene without its fixtures, or the same object if it has none."""
    found = tuple(item for item in scene.objects if not is_fixture(item))
    return scene if len(found) == len(scene.objects) else replace(scene, objects=found)


def lies_on(belt: Instance, place: complex) -> bool:
    """Whether the point is inside the belt's rectangle."""
    local = (place - belt.centre) * cmath.rect(2, -belt.angle)
    return abs(local.real) <= belt.width and abs(local.imag) <= belt.height


def belt_velocity(belt: Instance) -> complex:
    """Returns the velocity of the belt's surface, which runs along its width axis."""
    return cmath.rect(belt.attributes[BELT_SPEED], belt.angle)
