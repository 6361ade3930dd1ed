"""Flat scenes, drawn by the primitives' decoders under heavy randomisation: the data set of equation 5.1."""

import cv2
import numpy as np
from numpy.random import Generator

from vividnet_ros.capsules.training import layout
from vividnet_ros.capsules.training.canvas import Canvas, LabelledScene, photograph
from vividnet_ros.capsules.training.textures import log_uniform


def _populate(canvas: Canvas, coarseness: float) -> None:
    """Lays random primitives on the canvas: scattered, next to each other, or inside a hollow one."""
    rng, size = canvas.rng, canvas.size
    typical_size = log_uniform(rng, max(10, 8 * coarseness), 48) if rng.random() < 0.84 else rng.uniform(50, 115)
    count = rng.integers(1, max(3, int(min(26, 0.75 * (size / typical_size) ** 2))) + 1)
    neighbour_chance = rng.uniform(0.1, 0.8)
    hollow_chance = 0.9 if canvas.line_art else rng.choice([0, 0, 0.1, 0.3, 0.9])
    twins = rng.random() < (0.8 if canvas.line_art else 0.2)
    contrast = 110 if canvas.line_art else rng.choice([24, 45, 80])
    colour = canvas.colour(contrast)
    if rng.random() < 0.1:
        for wall in layout.walls(rng, size):
            canvas.lay(wall, colour)
    for _ in range(count):
        item = layout.primitive(rng, max(typical_size * log_uniform(rng, 0.55, 1.7), 6.5 * coarseness, 7))
        if rng.random() < hollow_chance:
            item = layout.hollowed(rng, item, 0.7 * coarseness if canvas.line_art else 0.9)
        if canvas.objects and rng.random() < neighbour_chance:
            other = canvas.objects[rng.integers(len(canvas.objects))]
            item = other if twins and rng.random() < 0.4 else item
            overlap = max(item.stroke, 1) if twins or item.stroke else 0.45 * min(item.size, other.size)
            gap = rng.uniform(-overlap, 0) if rng.random() < 0.45 else rng.uniform(-0.5, 3.5)
            inside = other.stroke and other.size > 2.5 * item.size
            item = (
                item.moved(other.centre + complex(*rng.normal(0, other.size / 7, 2)))
                if inside
                else layout.beside(rng, item, other, gap)
            )
        else:
            item = item.moved(complex(*rng.uniform(0, size, 2)))
        colour = colour if twins else canvas.colour(contrast)
        faded = canvas.line_art and rng.random() < 0.4
        canvas.lay(item, canvas.table + (colour - canvas.table) * (rng.uniform(0.5, 1) if faded else 1))


def example(rng: Generator, size: int) -> LabelledScene:
    """Returns a random flat scene, `size` pixels square, at the scale that the encoder works at."""
    line_art = rng.random() < 0.12
    canvas = Canvas(rng, size, line_art)
    coarseness = rng.uniform(1.3, 3.2) if rng.random() < (0.7 if line_art else 0.1) else 1.0
    if rng.random() > 0.04:
        _populate(canvas, coarseness)
    picture = photograph(rng, canvas.picture, coarseness, clean=rng.random() < (0.75 if line_art else 0.06))
    if canvas.grey:
        picture = cv2.cvtColor(picture.mean(axis=2).astype(np.uint8), cv2.COLOR_GRAY2BGR)
    return canvas.labels(picture)
