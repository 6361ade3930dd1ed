"""Random primitives, and random arrangements of them: apart, touching, overlapping and cut off."""

import cmath
from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from vividnet_ros.capsules.training.textures import log_uniform
from vividnet_ros.scene.model import Instance
from vividnet_ros.scene.planar import geometry, polygons
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.planar.shapes import BLOB

# The side, in pixels, of the bitmap that a tool's outline is traced from. It holds arms of about 32 pixels each way.
_TOOL_RASTER_SIDE = 96


def _tool_outline(rng: Generator) -> Array:
    """Returns the outline of a tool-like object: bars and knobs joined into a tee, an ell, a cross or a hook."""
    canvas = np.zeros((_TOOL_RASTER_SIDE, _TOOL_RASTER_SIDE), np.uint8)
    joint, heading = complex(_TOOL_RASTER_SIDE / 2, _TOOL_RASTER_SIDE / 2), rng.uniform(0, 2 * np.pi)
    square, thickness = rng.random() < 0.6, rng.uniform(3, 9)
    for _ in range(rng.integers(2, 5)):
        along = cmath.rect(1, heading)
        start, end = joint - along * rng.choice([thickness, rng.uniform(12, 25)]), joint + along * rng.uniform(16, 32)
        side = 1j * along * thickness * rng.uniform(0.8, 1.2)
        bar = np.array([start + side, end + side, end - side, start - side])
        cv2.fillPoly(canvas, [np.column_stack((bar.real, bar.imag)).astype(np.int32)], 1)
        if not square and rng.random() < 0.3:
            cv2.circle(canvas, (int(end.real), int(end.imag)), int(thickness * rng.uniform(1, 2)), 1, -1)
        joint = end - along * thickness if rng.random() < 0.6 else joint
        heading += rng.choice([-1, 1]) * (np.pi / 2 if square else rng.uniform(0.6, 2))
    contour = max(cv2.findContours(canvas, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0], key=len)
    return polygons.simplified(contour, 1.3)[::-1]


def _notched(rng: Generator) -> Array:
    """Returns the corners of a rectangle with a notch in a corner or a side."""
    width, depth = rng.uniform(0.7, 1.4), rng.uniform(0.35, 0.75)
    right = width * rng.uniform(0.55, 0.8)
    left = right * rng.uniform(0.25, 0.5) if rng.random() < 0.6 else 0
    bite = [right + 1j, right + (1 - depth) * 1j, left + (1 - depth) * 1j]
    return np.array([0, width, width + 1j, *bite, *([left + 1j, 1j] if left else [])])


def _blob_corners(rng: Generator) -> Array:
    """Returns the corners of a random tool, notched block, wavy blob, star, arrow, arc, pentagon or hexagon."""
    kind = rng.random()
    if kind < 0.3:
        return _tool_outline(rng)
    if kind < 0.45:
        return _notched(rng)
    if kind < 0.62:
        turns = np.arange(32) * np.pi / 16
        waves = sum(rng.uniform(0.08, 0.55) / k**0.6 * np.cos(k * turns + rng.uniform(0, 7)) for k in (2, 3, 4, 5))
        return np.exp(waves + 1j * turns)
    if kind < 0.72:
        points = 2 * int(rng.integers(4, 8))
        return np.exp(2j * np.pi * np.arange(points) / points) * np.resize([1, rng.uniform(0.35, 0.7)], points)
    if kind < 0.79:
        neck, shaft = rng.uniform(-0.1, 0.4), rng.uniform(0.12, 0.3)
        half = np.array([neck + 0.65j, neck + shaft * 1j, -1 + shaft * 1j])
        return np.concatenate(([1], half, half[::-1].conj()))
    if kind < 0.86:
        arc = np.exp(1j * np.linspace(0, rng.uniform(2.5, 5), rng.integers(4, 13)))
        return np.concatenate((arc, arc[::-1] * rng.uniform(0.4, 0.75)))
    points = int(rng.integers(5, 7))
    wobble = rng.choice([0, 0.22])
    return np.exp(2j * np.pi * (np.arange(points) + rng.normal(0, wobble, points).clip(-0.4, 0.4)) / points)


def blob(rng: Generator, size: float, angle: float) -> Instance:
    """Returns a blob with a random outline that is no circle, rectangle or triangle, centred at the origin."""
    item = BLOB.around(Instance("blob"), _blob_corners(rng))
    return item.moved(0, angle, size / item.size)


def primitive(rng: Generator, size: float) -> Instance:
    """Returns a random filled primitive of about this size in pixels, centred at the origin."""
    symbol = str(rng.choice(["circle", "square", "triangle", "blob"], p=[0.31, 0.26, 0.22, 0.21]))
    angle = rng.uniform(0, 2 * np.pi) if rng.random() < 0.8 else np.pi / 2 * rng.integers(4)
    if symbol == "blob" and size > 13:
        return blob(rng, 1.25 * size, angle)
    if symbol == "triangle":
        ratio, skew = log_uniform(rng, 0.8, 1.35), rng.choice([0, rng.uniform(-0.5, 0.5)])
        return Instance(
            symbol, angle=angle, width=1.2 * size * ratio, height=1.2 * size / ratio, attributes={"skew": skew}
        )
    if symbol == "square" and rng.random() < 0.14:
        return Instance(symbol, angle=angle, width=rng.uniform(50, 300), height=log_uniform(rng, 3.5, 18))
    symbol = "square" if symbol == "square" else "circle"
    ratio = 1 if rng.random() < (0.7 if symbol == "circle" else 0.3) else rng.uniform(1, 1.7)
    return Instance(symbol, angle=angle, width=size * ratio, height=size / ratio)


def hollowed(rng: Generator, item: Instance, thinnest: float) -> Instance:
    """Returns the primitive as a rim at least `thinnest` pixels wide, or unchanged if it is too small for that."""
    thickest = min(item.width, item.height) * {"triangle": 0.14, "blob": 0.06}.get(item.symbol, 0.22)
    if thickest <= thinnest:
        return item
    return replace(item, attributes={**item.attributes, "stroke": log_uniform(rng, thinnest, thickest)})


def beside(rng: Generator, item: Instance, other: Instance, gap: float) -> Instance:
    """Returns `item` placed on a random side of `other`, with about `gap` pixels between them."""
    if rng.random() < 0.5:
        item = item.moved(0, other.angle + np.pi / 2 * rng.integers(4) - item.angle)
    square_on = rng.random() < 0.4
    direction = cmath.rect(1, other.angle + np.pi / 2 * rng.integers(4) if square_on else rng.uniform(0, 2 * np.pi))
    item_outline = (geometry.outline(item) - item.centre) / direction
    other_outline = (geometry.outline(other) - other.centre) / direction
    item = item.moved(other.centre + direction * (other_outline.real.max() - item_outline.real.min() + gap))
    remaining = min(geometry.outer_distance(a, geometry.outline(b)).min() for a, b in ((item, other), (other, item)))
    return item.moved(item.centre - direction * max(float(remaining) - gap, 0))


def walls(rng: Generator, size: int) -> list[Instance]:
    """Returns bars or one hollow square along the sides of the picture, like the walls of a game board."""
    thickness, inset = rng.uniform(3.5, 14), rng.uniform(0, 22)
    reach, middle = size / 2 - inset, complex(size, size) / 2
    if rng.random() < 0.3:
        centre = middle + complex(*rng.uniform(0, 1, 2)) * rng.uniform(0, 60)
        side = 2 * (reach + max((centre - middle).real, (centre - middle).imag))
        return [
            Instance("square", x=centre.real, y=centre.imag, width=side, height=side, attributes={"stroke": thickness})
        ]
    length = 2 * reach + rng.choice([-thickness - rng.uniform(3, 16), thickness])
    bar = Instance("square", width=length, height=thickness)
    return [bar.moved(middle + reach * 1j**side, np.pi / 2 * (side + 1)) for side in range(4) if rng.random() < 0.7]
