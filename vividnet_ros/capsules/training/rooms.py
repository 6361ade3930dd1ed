"""Draws a table's surroundings: its cushion, rail and pockets, the room beyond, and captions over the picture."""

import cmath

import cv2
import numpy as np
from numpy.random import Generator

from vividnet_ros.capsules.training import textures
from vividnet_ros.capsules.training.textures import log_uniform
from vividnet_ros.scene.planar.polygons import Array


def _blend(picture: Array, colour: Array | float, share: Array) -> None:
    """Blends the colour into the picture in place, with `share` as each pixel's opacity."""
    picture += (colour - picture) * np.clip(share, 0, 1)[..., None]


def _edges(rng: Generator, size: int) -> tuple[Array, Array]:
    """Chooses a round or straight-sided table, and returns each pixel's distance inside and along its edge."""
    y, x = np.indices((size, size), np.float32) - size / 2
    points = x + 1j * y
    if rng.random() < 0.12:
        radius = size * log_uniform(rng, 0.45, 1.5)
        points = points - cmath.rect(radius - size * rng.uniform(0.1, 0.45), rng.uniform(0, 7))
        return radius - np.abs(points), np.angle(points) * radius
    turn = rng.uniform(0, 7) if rng.random() < 0.5 else 0.0
    sides = rng.permutation(4)[: rng.choice([1, 1, 2, 2, 3, 4])]
    turned = np.stack([points * cmath.rect(1, turn + side * np.pi / 2 + rng.normal(0, 0.14)) for side in sides])
    inside = size * rng.uniform(0.05 * len(sides), 0.46, len(sides)).astype(np.float32)[:, None, None] - turned.real
    return inside.min(axis=0), np.take_along_axis(turned.imag, inside.argmin(axis=0)[None], 0)[0]


def _room(rng: Generator, size: int, table: Array) -> Array:
    """Returns a picture of a floor unlike the table, with random patches for furniture, people and signs."""
    room = textures.table(rng, size)
    room += textures.colour(rng, table, 60) * rng.choice([0.35, 1]) - room.mean(axis=(0, 1))
    for _ in range(rng.choice([0, 3, 10, 25])):
        colour, centre = (textures.colour(rng) * rng.uniform(0.3, 1)).tolist(), rng.uniform(0, size, 2)
        corners = (centre + rng.normal(0, log_uniform(rng, 3, 40), (5, 2))).astype(np.int32)
        if rng.random() < 0.4:
            cv2.ellipse(room, corners[0].tolist(), rng.integers(2, 12, 2).tolist(), 0, 0, 360, colour, -1)
        elif rng.random() < 0.5:
            cv2.polylines(room, [corners], False, colour, int(rng.integers(1, 6)))
        else:
            cv2.fillPoly(room, [corners], colour)
    if rng.random() < 0.4:
        caption(rng, room)
    return cv2.GaussianBlur(room, (0, 0), rng.uniform(0.5, 1.5))


def draw_table_edge(rng: Generator, picture: Array, object_size: float) -> tuple[Array, Array]:
    """Draws the table's edge and the room into the picture, at a scale that suits objects of `object_size` pixels.

    Returns each pixel's distance inside the cushion, or the edge if there is none, and the mask of pixels off the
    table.
    """
    size, table = len(picture), picture[::8, ::8].mean(axis=(0, 1))
    inside, along = _edges(rng, size)
    cushion = object_size * rng.uniform(0.3, 1.3) * (rng.random() < 0.55)
    if cushion:
        nose = inside - cushion
        _blend(picture, picture * rng.uniform(0.7, 1.25) + rng.uniform(0, 15), 0.5 - nose)
        shade = np.exp(-np.abs(nose) / log_uniform(rng, 0.5, 0.4 * object_size + 1)) * np.clip(nose + 1.5, 0, 1)
        _blend(picture, 0.0, shade * rng.uniform(0.1, 0.75))
    _blend(picture, _room(rng, size, table), 0.5 - inside)
    if cushion or rng.random() < 0.5:
        width = object_size * rng.uniform(0.8, 3.5) if cushion else log_uniform(rng, 2, 30)
        rail = textures.colour(rng, table, 50) * rng.uniform(0.3, 1)
        sheen = 1 + 0.2 * np.sin(inside * rng.uniform(0.1, 1)) * rng.random()
        _blend(picture, rail * sheen[..., None], np.minimum(0.5 - inside, width + inside))
        # White dots along the rail, like the sights of a pool table.
        pitch = object_size * rng.uniform(3, 7)
        _blend(picture, 235.0, (0.5 + object_size / 8 - np.hypot(inside + width / 2, along % pitch - pitch / 2)))
    beyond = inside < 0
    if cushion:
        pitch = object_size * rng.uniform(8, 25)
        radius, offset = object_size * rng.uniform(0.8, 1.4), rng.uniform(0, pitch)
        pocket = radius - np.hypot(inside + radius * rng.uniform(-0.3, 0.6), (along + offset) % pitch - pitch / 2)
        _blend(picture, textures.colour(rng), np.minimum(pocket + 2, 0.5 - inside) * rng.random())
        _blend(picture, rng.uniform(5, 45), pocket + 0.5)
        beyond |= pocket > 0
        inside = np.minimum(inside, cushion - pocket)
    return inside - cushion, beyond


def caption(rng: Generator, picture: Array) -> Array:
    """Writes a line of text near the top or the bottom, and returns the pixels that it covers."""
    size, scale = len(picture), log_uniform(rng, 0.22, 0.8)
    ink, font = np.zeros((size, size), np.uint8), int(rng.integers(5))
    place = int(rng.uniform(-0.2, 0.5) * size), int(rng.choice([25 * scale, size - 3]) + rng.uniform(-3, 3))
    text = " ".join(textures.word(rng) for _ in range(rng.integers(2, 6)))
    cv2.putText(ink, text, place, font, scale, 255, max(1, int(scale * 3.5)), cv2.LINE_AA)
    _blend(picture, textures.colour(rng, picture[::8, ::8].mean(axis=(0, 1)), 90), ink / np.float32(255))
    return ink > 0
