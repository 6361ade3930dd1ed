"""Random everyday solids: the outline of each kind, and what its top looks like."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from vividnet_ros.capsules.training import layout, shading, textures
from vividnet_ros.capsules.training.textures import log_uniform, noise
from vividnet_ros.scene.model import Instance
from vividnet_ros.scene.planar import polygons
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.planar.shapes import BLOB


@dataclass(frozen=True)
class SolidKind:
    """A kind of everyday object, which is chosen with the probability `share`.

    `bevel` and `height` are ranges, in half widths. `metal` and `printed` are probabilities.
    """

    name: str
    share: float
    bevel: tuple[float, float]
    height: tuple[float, float]
    metal: float = 0.0
    printed: float = 0.0
    sectioned: bool = False  # always has several colours along its length


class Top(NamedTuple):
    """An object's upper face, for each pixel of its window."""

    depth: Array  # the distance inside its edge
    along: Array  # from -0.5 to 0.5 over its length
    angle: float  # the direction of its length
    under: Array  # the picture that the object covers


# The kinds of object in lit scenes. Their shares must add up to 1.
KINDS = (
    SolidKind("ball", 0.24, (1, 1), (1.0, 2.0), metal=0.05),
    SolidKind("coin", 0.17, (0.04, 0.15), (0.08, 0.3), metal=0.95),
    SolidKind("cap", 0.06, (0.1, 0.4), (0.3, 1.0), metal=0.15, printed=0.6),
    SolidKind("sweet", 0.09, (0.25, 1), (0.4, 1.3), printed=0.25),
    SolidKind("capsule", 0.05, (0.7, 1), (0.8, 1.8), printed=0.15),
    SolidKind("rod", 0.1, (0.6, 1), (0.8, 2.0), metal=0.65),
    SolidKind("nut", 0.05, (0.1, 0.4), (0.15, 0.8), metal=0.85),
    SolidKind("block", 0.1, (0.05, 0.3), (0.4, 1.4), printed=0.6),
    SolidKind("card", 0.05, (0.02, 0.04), (0.02, 0.1), printed=1.0),
    SolidKind("tool", 0.09, (0.2, 1), (0.3, 1.5), metal=0.4, printed=0.2),
)
# Points on a quarter of the unit circle, for a capsule's round ends.
_QUARTER = np.exp(0.5j * np.pi * np.linspace(0, 1, 5))


def random_kind(rng: Generator) -> SolidKind:
    """Returns one of `KINDS`, chosen by their shares."""
    return KINDS[rng.choice(len(KINDS), p=[kind.share for kind in KINDS])]


def many_coloured(rng: Generator) -> SolidKind:
    """Returns a kind with a handle, head or half of another colour, which the encoder must learn not to split."""
    return replace(rng.choice([kind for kind in KINDS if kind.name in ("capsule", "rod", "tool")]), sectioned=True)  # type: ignore[arg-type]


def _blob(corners: Array, angle: float) -> Instance:
    return BLOB.around(Instance("blob"), corners).moved(0, angle)


def _rod(rng: Generator, size: float) -> Array:
    """Returns the corners of a bolt, screw, pen or screwdriver: a shaft with a head or a handle at one end."""
    half = max(size * rng.uniform(0.12, 0.35), 1.8)
    length = half * log_uniform(rng, 5, 24)
    neck = length * rng.uniform(0.3, 0.5) if rng.random() < 0.3 else half * rng.uniform(0.7, 2)
    head, tip = half * rng.uniform(1.1, 2.1), rng.choice([0.9, 0.9, 0.2])
    side = np.array(
        [head * 1j, neck + head * 1j, neck + half * 1j, length - half + half * 1j, length + half * tip * 1j]
    )
    return np.concatenate((side.conj(), side[::-1]))


def _forked(rng: Generator, size: float) -> Array:
    """Returns the corners of pliers, scissors or a spanner: two prongs that part from one stem."""
    half, prong, stem = rng.uniform(0.06, 0.11), rng.choice([rng.uniform(0.15, 0.3), rng.uniform(0.7, 1.3)]), 1.6
    opening = 0.04 + prong * rng.uniform(0.06, 0.25)
    inner = [0.1, 0.1 + 0.4 * prong + opening * 1j, 0.1 + prong + opening * 1j]
    outer = [corner + 1.3j * half for corner in inner[:0:-1]]
    side = np.array([*inner, *outer, 1.7j * half, -0.15 + 1j * half, prong - stem + 1j * half * rng.uniform(0.4, 1.2)])
    return np.concatenate((side, side[:0:-1].conj())) * max(2 * size, 28)


def outline(rng: Generator, kind: SolidKind, size: float, squash: float) -> Instance:
    """Returns a primitive at the origin with a random outline of this kind, about `size` pixels across.

    `squash` is the factor by which the camera's tilt shortens a flat disc's height.
    """
    angle = rng.uniform(0, 2 * np.pi)
    if kind.name == "ball":
        return Instance("circle", width=size, height=size)
    if kind.name in ("coin", "cap"):
        return Instance("circle", width=size, height=size * squash)
    if kind.name == "sweet":
        ratio = rng.choice([1, rng.uniform(1, 1.45)])
        return Instance("circle", angle=angle, width=size * ratio, height=size / ratio)
    if kind.name == "capsule":
        reach = rng.uniform(0.8, 2.2)
        end = reach + np.concatenate((_QUARTER[:-1] / 1j, _QUARTER))
        return _blob(np.concatenate((end, -end)) * max(size / 3, 2.5), angle)
    if kind.name == "rod":
        if rng.random() < 0.2:
            return Instance("square", angle=angle, width=size * rng.uniform(2, 6), height=max(size / 2, 3.5))
        return _blob(_rod(rng, size), angle)
    if kind.name == "nut":
        disc = Instance("circle", width=size, height=size * squash)
        item = disc if rng.random() < 0.5 else _blob(size / 2 * np.exp(1j * np.pi / 3 * np.arange(6)), angle)
        return replace(item, attributes={**item.attributes, "stroke": max(size * rng.uniform(0.14, 0.3), 1.5)})
    if kind.name in ("block", "card"):
        ratio = rng.choice([1, rng.uniform(1, 1.5)]) if kind.name == "block" else rng.uniform(1.1, 1.35)
        return Instance("square", angle=angle, width=size * ratio, height=size / ratio)
    if rng.random() < 0.25:
        return _blob(_forked(rng, size), angle)
    return layout.primitive(rng, max(size, 14)) if rng.random() < 0.4 else layout.blob(rng, 1.5 * size + 6, angle)


def _sections(rng: Generator, paint: Array, along: Array, count: int) -> Array:
    """Changes the paint's colour at `count` places along the object, as on a capsule or a tool with a handle."""
    for start in np.sort(rng.uniform(-0.3, 0.3, count)):
        colour = shading.METALS[0] if rng.random() < 0.3 else textures.colour(rng)
        paint = paint + (colour - paint) * np.clip((along - start) * 40, 0, 1)[..., None]
    return paint


def _with_pips_or_label(rng: Generator, paint: Array, depth: Array, angle: float) -> Array:
    """Returns the paint with a die's or a card's pips, or with a label that covers most of it."""
    deepest, ink = float(depth.max()), textures.colour(rng, paint.mean(axis=(0, 1)), 110)
    if rng.random() < 0.35:
        label = ink + noise(rng, depth.shape, deepest * rng.uniform(0.1, 0.5) + 1, channels=3) * rng.uniform(0, 70)
        return paint + (label - paint) * np.clip(depth - deepest * rng.uniform(0.2, 0.5), 0, 1)[..., None]
    y, x = np.indices(depth.shape) - np.array(np.unravel_index(depth.argmax(), depth.shape))[:, None, None]
    cells = (x + 1j * y) * np.exp(-1j * angle) / (pitch := max(deepest * rng.uniform(0.45, 0.62), 2))
    column, row = np.rint(cells.real).astype(int), np.rint(cells.imag).astype(int)
    pips = np.clip((rng.uniform(0.25, 0.45) - np.abs(cells - column - 1j * row)) * pitch + 0.5, 0, 1)
    pips *= (rng.random((5, 5)) < rng.uniform(0.4, 0.9))[column % 5, row % 5] * np.clip(depth - 0.12 * deepest, 0, 1)
    return np.asarray(paint + (ink - paint) * pips[..., None], np.float32)


def _relief(rng: Generator, kind: SolidKind, depth: Array, along: Array, metal: bool) -> Array | None:
    """Returns a height map in pixels, or None: a coin's portrait, a bolt's thread, a brick's studs or roughness."""
    deepest = float(depth.max())
    if kind.name == "coin" or (kind.name == "cap" and rng.random() < 0.4):
        portrait = np.tanh(2 * noise(rng, depth.shape, max(deepest * rng.uniform(0.15, 0.5), 1))[..., 0])
        letters = noise(rng, depth.shape, max(deepest * 0.08, 0.8))[..., 0] * 0.4
        rim = np.clip(deepest * rng.uniform(0.08, 0.2) - depth, 0, 1)
        return np.asarray((np.where(depth > 0.35 * deepest, portrait, letters) + 2 * rim) * rng.uniform(0.1, 0.6))
    if kind.name == "rod" and metal and rng.random() < 0.7:
        thread = np.sin(along * max(depth.shape) * rng.uniform(1, 2.6)) * (along > rng.uniform(-0.4, 0.3))
        return np.asarray(thread * rng.uniform(0.1, 0.5))
    if kind.name == "block" and rng.random() < 0.4:
        y, x = np.indices(depth.shape, np.float32) * (np.pi / max(deepest * rng.uniform(0.4, 0.6), 1.5))
        return np.asarray(np.clip(3 * (np.sin(x) + np.sin(y) - 0.6), 0, 1) * (depth > 1.5))
    if rng.random() < 0.2:
        return np.asarray(noise(rng, depth.shape, log_uniform(rng, 1, 6))[..., 0] * rng.uniform(0.05, 0.5))
    return None


def face(rng: Generator, kind: SolidKind, metal: bool, light: shading.Lighting, colour: Array, top: Top) -> Array:
    """Returns the colours of the object's top face, painted and lit, for each pixel of its window."""
    depth, along, angle, under = top
    deepest, table = max(float(depth.max()), 1.0), under[::4, ::4].mean(axis=(0, 1))
    relief = None if kind.name == "ball" else _relief(rng, kind, depth, along, metal)
    normals = shading.normals(depth, max(deepest * rng.uniform(*kind.bevel), 0.8), relief)
    paint = np.tile(colour, (*depth.shape, 1))
    if kind.name == "ball" and not metal:
        paint = shading.ball_paint(rng, colour, normals)
    elif kind.name == "coin":
        if rng.random() < 0.2:
            paint += (shading.METALS[rng.integers(3)] - paint) * np.clip(depth - 0.3 * deepest, 0, 1)[..., None]
        paint *= 1 + noise(rng, depth.shape, deepest * rng.uniform(0.2, 1.5)) * rng.uniform(0.03, 0.2)
    elif kind.name in ("block", "card") and rng.random() < 0.5:
        paint = _with_pips_or_label(rng, paint, depth, angle)
    elif rng.random() < kind.printed:
        paint = textures.printed(rng, textures.finish(rng, colour, depth, under), depth)
    section_chance = 1 if kind.sectioned else 0.2 if metal or kind.name == "tool" else 0.55
    if kind.name in ("capsule", "rod", "tool") and rng.random() < section_chance:
        paint = _sections(rng, paint, along, 1 if kind.name == "capsule" else int(rng.integers(1, 3)))
    if metal:
        paint = shading.with_reflections(rng, paint, normals)
    gloss = rng.uniform(0.3, 1.5) * (
        rng.random() < (0.9 if kind.name == "ball" else 0.1 if kind.name == "card" else 0.6)
    )
    return shading.lit(rng, light, paint, normals, table, gloss)


def packed(rng: Generator, radii: Array, extent: float) -> Array:
    """Returns complex centres for discs of these radii, scattered within `extent` and then packed to touch."""
    centres = extent * np.sqrt(rng.random(len(radii))) * np.exp(2j * np.pi * rng.random(len(radii)))
    wanted = radii[:, None] + radii - np.diag(2 * radii)
    # The first rounds also pull the discs towards the origin. The rest only push overlapping discs apart.
    for pull in np.concatenate((np.full(12, 0.97), np.ones(18))):
        apart = centres[:, None] - centres
        centres = pull * centres + 0.45 * (polygons.unit(apart) * np.maximum(wanted - np.abs(apart), 0)).sum(axis=1)
    return np.asarray(centres)


def motion_blurred(layer: Array, by: complex) -> Array:
    """Returns the layer as it is blurred by moving `by` pixels during the exposure."""
    reach = int(abs(by) / 2) + 1
    kernel = np.zeros((2 * reach + 1, 2 * reach + 1), np.uint8)
    start, end = ((round(reach + way * by.real / 2), round(reach + way * by.imag / 2)) for way in (-1, 1))
    cv2.line(kernel, start, end, 255, 1, cv2.LINE_AA)
    return cv2.filter2D(layer, -1, kernel / np.float32(kernel.sum()))
