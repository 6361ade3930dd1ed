"""Converts scenes between coordinate frames: between camera poses, and between pixels (y down) and metres (y up)."""

import cmath
import math
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from vividnet_ros.scene.model import LENGTH_ATTRIBUTES, LENGTH_FIELDS, PIXELS, Instance, Observation, Pose
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.planar.shapes import TRIANGLE
from vividnet_ros.scene.solid import mapped

Points = TypeVar("Points", complex, Array)
# The lengths that only scale. The centre and the velocity also turn.
_SIZE_FIELDS = tuple(name for name in LENGTH_FIELDS if name not in ("x", "y", "vx", "vy"))


@dataclass(frozen=True)
class Similarity:
    """A similarity transform. It mirrors y if `flipped`, then scales and turns about 0, and then shifts."""

    shift: complex = 0j
    turn: float = 0.0
    scale: float = 1.0
    flipped: bool = False

    def vector(self, vectors: Points) -> Points:
        return cmath.rect(self.scale, self.turn) * (vectors.conjugate() if self.flipped else vectors)

    def point(self, points: Points) -> Points:
        return self.shift + self.vector(points)

    def outline(self, corners: tuple[complex, ...]) -> tuple[complex, ...]:
        """Transforms an outline. A mirrored one is reversed, so that it still runs from +x towards +y."""
        return tuple(self.point(np.array(corners, complex))[:: -1 if self.flipped else 1].tolist())

    @property
    def inverse(self) -> "Similarity":
        unshifted = Similarity(0j, self.turn if self.flipped else -self.turn, 1 / self.scale, self.flipped)
        return replace(unshifted, shift=-unshifted.vector(self.shift))

    def instance(self, item: Instance) -> Instance:
        """Transforms an instance and its parts: pose, size, motion, uncertainty and geometric attributes."""
        if self == IDENTITY:
            return item
        scale, way = self.scale, -1 if self.flipped else 1
        centre, velocity, angle = self.point(item.centre), self.vector(item.velocity), way * item.angle + self.turn
        attributes = {
            name: value * scale if name in LENGTH_ATTRIBUTES else value for name, value in item.attributes.items()
        }
        contour = item.contour
        if self.flipped:
            contour = tuple(corner.conjugate() for corner in reversed(contour))
            # A triangle's apex lies towards -y, so it is mirrored in x, and turned half round.
            upright = item.symbol == TRIANGLE.symbol
            angle += math.pi * upright
            for name in attributes.keys() & ({"skew", "pivot_x"} if upright else {"pivot_y"}):
                attributes[name] = -attributes[name]
        if "slide_angle" in attributes:
            attributes["slide_angle"] = way * attributes["slide_angle"] + self.turn
        sizes = {name: getattr(item, name) * scale for name in _SIZE_FIELDS}
        solid = item.solid and mapped(item.solid, self.shift, cmath.rect(scale, self.turn), self.flipped)
        return replace(
            item, x=centre.real, y=centre.imag, angle=angle, vx=velocity.real, vy=velocity.imag, spin=way * item.spin,
            attributes=attributes, contour=contour, parts=tuple(map(self.instance, item.parts)), solid=solid, **sizes,
        )  # fmt: skip

    def scene(self, observation: Observation) -> Observation:
        """Transforms an observation's objects, view and masks. The caller must update its unit and other fields."""
        if self == IDENTITY:
            return observation
        return replace(
            observation,
            objects=tuple(map(self.instance, observation.objects)),
            view=self.outline(observation.view),
            masked=tuple(map(self.outline, observation.masked)),
        )


# The identity transform.
IDENTITY = Similarity()


def to_picture(observation: Observation) -> Similarity:
    """Returns the transform into the pixels of a picture that covers the observation's view.

    Lessons are stored in such pixels, whatever the scene's unit.
    """
    unshifted = Similarity(scale=1 / observation.pixel, flipped=observation.y_up)
    if not observation.view:
        return unshifted
    view = unshifted.point(np.array(observation.view))
    return replace(unshifted, shift=complex(-0.5 - view.real.min(), -0.5 - view.imag.min()))


def in_picture_pixels(observation: Observation) -> Observation:
    """Returns the observation converted to the pixels that `to_picture` defines."""
    if (mapping := to_picture(observation)) == IDENTITY:
        return observation
    return replace(mapping.scene(observation), unit=PIXELS, resolution=0.0)


def seen_from(observation: Observation, camera: Pose) -> Observation:
    """Returns the observation with its objects in the coordinates of another camera pose of the same episode."""
    axes = observation.axes
    shift, turn = axes.origin - camera.origin, axes.angle - camera.angle
    objects = (
        item.moved((item.centre * axes.heading + shift) / camera.heading, turn).moving(
            item.velocity * cmath.rect(1, turn), item.spin
        )
        for item in observation.objects
    )
    return replace(observation, objects=tuple(objects), camera=camera)
