"""The primitives' decoders (5.1): an outline and a signed distance field for each."""

import cmath
import math
from dataclasses import replace
from typing import Protocol

import numpy as np

from vividnet_ros.scene.model import Instance
from vividnet_ros.scene.planar import polygons
from vividnet_ros.scene.planar.polygons import HARMONICS, Array

# Sides that differ by less than this share count as equal, since a camera cannot tell them apart. With a smaller share,
# noise would make discs and squares lose their symmetry.
EQUAL_SIDES = 0.06
# A harmonic of an outline's signature that is weaker than this is noise, and breaks no symmetry. With a larger value,
# slightly lopsided blobs would count as symmetric.
FAINT_HARMONIC = 0.05


class Shape(Protocol):
    """The geometry of a primitive (a terminal symbol).

    Points are in the instance's own frame, with the centroid at 0 and the width along +x.
    """

    symbol: str
    symbol_id: int

    def outline(self, item: Instance) -> Array:
        """Returns the corners of the outer outline, running from +x towards +y."""

    def distance(self, item: Instance, points: Array) -> Array:
        """Returns the signed distance from each point to the outer outline, negative inside."""

    def symmetry(self, item: Instance) -> int:
        """Returns the order of rotational symmetry, or 0 if every turn looks the same."""

    def continued(self, item: Instance, before: Instance) -> Instance:
        """Returns the same outline, described by the equivalent angle that follows on best from `before`."""


def _sides_equal(item: Instance) -> bool:
    return abs(item.width - item.height) < EQUAL_SIDES * item.size


def _nearest_quarter_turn(item: Instance, angle: float) -> Instance:
    """Describes the same shape by the quarter turn nearest to `angle`, swapping width and height as needed."""
    quarters = round((angle - item.angle) / (math.pi / 2))
    width, height = (item.height, item.width) if quarters % 2 else (item.width, item.height)
    return replace(item, angle=item.angle + quarters * math.pi / 2, width=width, height=height)


class Circle:
    """The `circle` primitive, which covers any ellipse."""

    symbol = "circle"
    symbol_id = 1
    _ring = np.exp(2j * np.pi * np.arange(64) / 64)

    def outline(self, item: Instance) -> Array:
        return self._ring.real * (item.width / 2) + self._ring.imag * (0.5j * item.height)

    def distance(self, item: Instance, points: Array) -> Array:
        a, b = item.width / 2, item.height / 2
        if a == b:
            return np.abs(points) - a
        folded = np.abs(points.real) + 1j * np.abs(points.imag)
        heading = np.full_like(folded, cmath.rect(1, math.pi / 4))
        # Each round slides the nearest point along the circle of curvature there.
        for _ in range(3):
            pivot = (a * a - b * b) * (heading.real**3 / a - 1j * heading.imag**3 / b)
            radius = np.abs(a * heading.real + 1j * b * heading.imag - pivot)
            nearest = pivot + radius * polygons.unit(folded - pivot)
            heading = polygons.unit(np.clip(nearest.real / a, 0, 1) + 1j * np.clip(nearest.imag / b, 1e-6, 1))
        distance = np.abs(a * heading.real + 1j * b * heading.imag - folded)
        return np.where((folded.real / a) ** 2 + (folded.imag / b) ** 2 < 1, -distance, distance)

    def symmetry(self, item: Instance) -> int:
        return 0 if _sides_equal(item) else 2

    def continued(self, item: Instance, before: Instance) -> Instance:
        return _nearest_quarter_turn(item, before.angle)


class Square:
    """The `square` primitive, which covers any rectangle."""

    symbol = "square"
    symbol_id = 2

    def outline(self, item: Instance) -> Array:
        corner = complex(item.width, item.height) / 2
        return np.array([corner, -corner.conjugate(), -corner, corner.conjugate()])

    def distance(self, item: Instance, points: Array) -> Array:
        dx, dy = np.abs(points.real) - item.width / 2, np.abs(points.imag) - item.height / 2
        return np.hypot(np.maximum(dx, 0), np.maximum(dy, 0)) + np.minimum(np.maximum(dx, dy), 0)

    def symmetry(self, item: Instance) -> int:
        return 4 if _sides_equal(item) else 2

    def continued(self, item: Instance, before: Instance) -> Instance:
        return _nearest_quarter_turn(item, before.angle)


class Triangle:
    """The `triangle` primitive: any triangle.

    Its base lies along the width axis. Its apex lies towards -y, `skew` widths off the base's middle.
    """

    symbol = "triangle"
    symbol_id = 3
    # Past 0.5 the apex overhangs the base, and `width` is no longer the outer size.
    MAX_SKEW = 0.55

    def outline(self, item: Instance) -> Array:
        apex = complex(item.attributes.get("skew", 0.0) * item.width, -item.height)
        return np.array([item.width / 2, -item.width / 2, apex]) - apex / 3

    def distance(self, item: Instance, points: Array) -> Array:
        return polygons.signed_distance(self.outline(item), points)

    def symmetry(self, item: Instance) -> int:
        tall = abs(item.height / item.width / math.sqrt(0.75) - 1)
        return 3 if max(tall, abs(item.attributes.get("skew", 0.0))) < EQUAL_SIDES else 1

    def continued(self, item: Instance, before: Instance) -> Instance:
        corners = item.centre + self.outline(item) * cmath.rect(1, item.angle)
        choices = self.descriptions(item, corners.tolist())
        chosen = min(choices, key=lambda choice: abs(math.remainder(choice.angle - before.angle, math.tau)))
        return replace(chosen, angle=before.angle + math.remainder(chosen.angle - before.angle, math.tau))

    def descriptions(self, item: Instance, corners: list[complex]) -> list[Instance]:
        """Returns the triangle with these corners once for each side that can be its base, the least skewed first."""
        centre, found = sum(corners) / 3, []
        for index in range(3):
            right, left, apex = corners[index - 2], corners[index - 1], corners[index]
            base = right - left
            relative = (apex - (left + right) / 2) / base
            if abs(relative.real) <= self.MAX_SKEW:
                found.append(
                    replace(
                        item,
                        x=centre.real,
                        y=centre.imag,
                        angle=cmath.phase(base),
                        width=abs(base),
                        height=abs(relative.imag * base),
                        attributes={**item.attributes, "skew": relative.real},
                    )
                )
        return sorted(found, key=lambda choice: abs(choice.attributes["skew"]))


class Blob:
    """The `blob` primitive, which covers any other outline and so makes the set of primitives complete (4.2.3)."""

    symbol = "blob"
    symbol_id = 4
    # The turns that `continued` tries, half a degree apart, and the factor by which each multiplies a signature.
    _TURNS = np.linspace(-np.pi, np.pi, 720, endpoint=False)
    _TURN_FACTORS = np.exp(1j * np.outer(_TURNS, HARMONICS))

    def outline(self, item: Instance) -> Array:
        contour = np.array(item.contour)
        return contour.real * item.width + contour.imag * (1j * item.height)

    def distance(self, item: Instance, points: Array) -> Array:
        return polygons.signed_distance(self.outline(item), points)

    def symmetry(self, item: Instance) -> int:
        strong = HARMONICS[np.abs(polygons.signature(self.outline(item))) > FAINT_HARMONIC]
        return math.gcd(*strong.tolist()) or 1

    def continued(self, item: Instance, before: Instance) -> Instance:
        corners = self.outline(item) * cmath.rect(1, item.angle)
        expected = polygons.signature(self.outline(before) * cmath.rect(1, before.angle))
        match = (self._TURN_FACTORS @ (expected * polygons.signature(corners).conj())).real
        # The slight pull towards no turn chooses between the poses of a symmetric outline.
        turn = self._TURNS[np.argmax(match - 0.02 * abs(match.max()) * self._TURNS**2)]
        return self.around(item, item.centre + corners, before.angle + float(turn))

    def around(self, item: Instance, corners: Array, angle: float | None = None) -> Instance:
        """Returns `item` as a blob with these corners. Without `angle`, a strong harmonic sets the width axis."""
        centre = polygons.centroid(corners)
        if angle is None:
            signature = polygons.signature(corners - centre)
            order = 2 if abs(signature[1]) > 3 * FAINT_HARMONIC else int(HARMONICS[np.abs(signature).argmax()])
            angles = (np.angle(signature[order - 1]) + math.tau * np.arange(order)) / order
            angle = float(angles[(np.exp(-1j * np.outer(angles, HARMONICS)) @ signature).real.argmax()])
        local = (corners - centre) * cmath.rect(1, -angle)
        width, height = float(np.ptp(local.real)), float(np.ptp(local.imag))
        contour = tuple((local.real / width + local.imag * (1j / height)).tolist())
        return replace(item, x=centre.real, y=centre.imag, angle=angle, width=width, height=height, contour=contour)


class Drawn(Blob):
    """The shape of any primitive that a user has added.

    The instance carries its decoder's outline, so it can be drawn where that decoder is not installed.
    """

    def distance(self, item: Instance, points: Array) -> Array:
        corners = self.outline(item)
        return polygons.signed_distance(corners, points, polygons.true_edges(corners))

    def symmetry(self, item: Instance) -> int:
        return item.symmetry

    def continued(self, item: Instance, before: Instance) -> Instance:
        turn = math.remainder(item.angle - before.angle, math.tau / item.symmetry) if item.symmetry else 0.0
        return self.around(item, item.centre + self.outline(item) * cmath.rect(1, item.angle), before.angle + turn)


# The one instance of each shape, since shapes have no state.
CIRCLE, SQUARE, TRIANGLE, BLOB, DRAWN = Circle(), Square(), Triangle(), Blob(), Drawn()
# The built-in shapes by symbol.
SHAPES: dict[str, Shape] = {shape.symbol: shape for shape in (CIRCLE, SQUARE, TRIANGLE, BLOB)}


def shape_of(leaf: Instance) -> Shape:
    """Returns the shape of a primitive, which is `DRAWN` for any that is not built in."""
    return SHAPES.get(leaf.symbol, DRAWN)
