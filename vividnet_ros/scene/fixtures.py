"""Belts, driven bodies and cushions. They are part of the scene, but are reported to the robot and not found by it."""

import cmath
from dataclasses import replace

from vividnet_ros.scene.model import Instance, Observation
from vividnet_ros.scene.properties import BELT_SPEED, DRIVEN, TABLE_EDGE


def is_belt(item: Instance) -> bool:
    return BELT_SPEED in item.attributes


def is_cushion(item: Instance) -> bool:
    return TABLE_EDGE in item.attributes and not item.parts


def is_fixture(item: Instance) -> bool:
    return is_belt(item) or is_cushion(item) or item.attributes.get(DRIVEN, 0.0) >= 0.5


def without_fixtures(scene: Observation) -> Observation:
    found = tuple(item for item in scene.objects if not is_fixture(item))
    return scene if len(found) == len(scene.objects) else replace(scene, objects=found)


def lies_on(belt: Instance, place: complex) -> bool:
    local = (place - belt.centre) * cmath.rect(2, -belt.angle)
    return abs(local.real) <= belt.width and abs(local.imag) <= belt.height


def belt_velocity(belt: Instance) -> complex:
    return cmath.rect(belt.attributes[BELT_SPEED], belt.angle)
