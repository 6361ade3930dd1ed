"""Realistic training scenes: lit and glossy solids, sparse or packed, on tables whose edges may be in view."""

import cmath
from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from vividnet_ros.capsules.training import arms, layout, rooms, shading, solids
from vividnet_ros.capsules.training.canvas import Canvas, LabelledScene, Window, photograph
from vividnet_ros.capsules.training.textures import log_uniform, noise
from vividnet_ros.scene.model import Instance
from vividnet_ros.scene.planar import geometry, polygons
from vividnet_ros.scene.planar.polygons import Array

# The maximum height, in pixels, that a shadow is cast from. It keeps the window that an object is drawn in small.
_MAX_HEIGHT = 16
# The maximum number of objects in a packed group. Each adds to the time that a scene takes to draw.
_MAX_PACKED = 45
# The kinds that can be packed as discs.
_ROUND_KINDS = ("ball", "coin", "cap", "sweet", "nut")
# The weight in the loss of pixels far off the table, where a table's pixel has 1. Much of a room cannot be told from
# objects in so small a view, so mistakes there count for less.
_ROOM_WEIGHT = 0.4


class _LitCanvas(Canvas):
    """A canvas that paints objects as shaded solids with shadows, under a camera that may be tilted.

    `kind` and `metal` describe the next object, and `moving` is the chance that it has motion blur. `clearance` is each
    pixel's distance inside the table's edge or cushion.
    """

    def __init__(self, rng: Generator, size: int) -> None:
        super().__init__(rng, size, line_art=False)
        self.light, self.kind, self.metal = shading.Lighting.random(rng), solids.random_kind(rng), False
        self.tilt = rng.choice([0, rng.uniform(0, 0.45), rng.uniform(0, 0.75)])
        self.moving = rng.choice([0, 0, 0.25])
        self.clearance = np.full((size, size), np.inf, np.float32)
        if rng.random() < 0.25:
            # Many real tables are paper, or pale wood.
            pale = rng.uniform(150, 245) * (
                np.array([0.6, 0.8, 1], np.float32) if rng.random() < 0.35 else np.ones(3, np.float32)
            )
            self.picture, self.table = self.picture + (pale - self.table), pale
        if rng.random() < 0.4:
            # Cloth, paper and belts have little pattern.
            self.picture += (self.table - self.picture) * rng.uniform(0.6, 0.95)
        if rng.random() < 0.25:
            stains = np.clip(noise(rng, self.picture.shape, log_uniform(rng, 2, 25), rng.choice([1, 4])) - 1.4, 0, 0.6)
            self.picture += stains * np.float32(rng.uniform(-45, 45))

    def margin(self, item: Instance) -> int:
        return int(
            3
            + (3.2 if self.light.low else 1.5)
            * min(self.kind.height[1] * min(item.width, item.height) / 2, _MAX_HEIGHT)
        )

    def paint(self, item: Instance, window: Window, alpha: Array, depth: Array, colour: Array) -> None:
        rng, kind, under = self.rng, self.kind, self.picture[window]
        y, x = np.ogrid[window]
        points = (x + 1j * y - item.centre).astype(np.complex64)
        depth = depth.astype(np.float32)
        if kind.name == "nut":
            depth = np.minimum(depth, np.abs(points) - max(float(depth.max()) - item.stroke, 0))
            alpha = np.clip(depth + 0.5, 0, 1)
        elif kind.name in ("block", "card") and rng.random() < 0.6:
            # Worn corners.
            depth = np.minimum(depth, abs(complex(item.width, item.height)) * rng.uniform(0.42, 0.49) - np.abs(points))
            alpha = np.clip(depth + 0.5, 0, 1)
        alpha = alpha.astype(np.float32)
        height = min(rng.uniform(*kind.height) * max(float(depth.max()), 1), _MAX_HEIGHT)
        along = (points * cmath.rect(1, -item.angle)).real / max(item.width, 1)
        # A tilted camera sees the near side of an object that has upright sides.
        side = min(height * self.tilt, 0.7 * float(depth.max())) if kind.bevel[1] < 0.5 else 0.0
        top = np.minimum(depth, shading.shifted(depth + 50, -1j * side) - 50) if side > 0.5 else depth
        face = solids.face(rng, kind, self.metal, self.light, colour, solids.Top(top, along, item.angle, under))
        if side > 0.5:
            face += (colour * rng.uniform(0.35, 0.9) - face) * np.clip(0.5 - top, 0, 1)[..., None]
        footprint = shading.shifted(alpha, 0.5j * height * self.tilt) if kind.name == "ball" else alpha
        light_left = shading.shadow(self.light, footprint, height, rests_on_edge=kind.name != "ball")
        face = face.clip(0, 270) * alpha[..., None]
        if rng.random() < self.moving:
            movement = cmath.rect(min(rng.uniform(0.15, 0.9) * min(item.width, item.height), 14), rng.uniform(0, 7))
            face, alpha, light_left = (
                solids.motion_blurred(layer.astype(np.float32), movement) for layer in (face, alpha, light_left)
            )
        light_left = np.where(self.solid[window], 0.7 + 0.3 * light_left, light_left)[..., None]
        under *= (light_left**self.light.tint if self.light.low else light_left) * (1 - alpha)[..., None]
        under += face

    def next_colour(self, metal: bool) -> Array:
        """Sets whether the next object is metal, and returns a colour for it.

        A ball may be near the table's colour, since its shading still shows it.
        """
        rng, self.metal = self.rng, metal
        if not metal:
            return self.colour(rng.choice([15, 45, 70]) if self.kind.name == "ball" else rng.choice([35, 60, 80]))
        for _ in range(4):
            colour = shading.METALS[rng.choice(4, p=[0.45, 0.23, 0.22, 0.1])] * rng.uniform(0.55, 1.3)
            if np.linalg.norm(colour - self.table) > 30:
                break
        return np.asarray(colour + rng.normal(0, 5, 3), np.float32)

    def place(self, item: Instance, colour: Array) -> None:
        """Lays the object on the canvas, unless it would reach off the table."""
        x, y = np.rint(polygons.as_pairs(geometry.outline(item))).clip(0, self.size - 1).astype(int).T
        if self.clearance[y, x].min() > -0.45 * min(item.width, item.height) * self.tilt - 1:
            self.lay(item, colour)


def _pack(canvas: _LitCanvas, typical_size: float) -> None:
    """Lays a group of objects of one kind that touch all round, so that little table shows between them."""
    rng, kind = canvas.rng, canvas.kind
    count = int(min((canvas.size / typical_size) ** 2 * rng.uniform(0.3, 1.5) + 3, rng.uniform(8, _MAX_PACKED)))
    sizes = typical_size * (rng.choice(rng.uniform(0.75, 1.25, 3), count) if kind.name == "coin" else np.ones(count))
    squash, middle = 1 - 0.5 * canvas.tilt, complex(*rng.uniform(0.35, 0.65, 2)) * canvas.size
    centres = solids.packed(rng, sizes / 2 * rng.uniform(0.98, 1.12), 0.55 * typical_size * count**0.5)
    metal, same_colour = rng.random() < kind.metal, rng.random() < 0.4
    colour = canvas.next_colour(metal)
    for index in np.argsort(centres.imag):
        centre = middle + complex(centres[index].real, centres[index].imag * squash)
        item = solids.outline(rng, kind, sizes[index], squash)
        canvas.place(item.moved(centre, scale=sizes[index] / max(item.width, item.height)), colour)
        colour = colour if same_colour else canvas.next_colour(metal)


def _randomly_placed(canvas: _LitCanvas, item: Instance, allowed: Array) -> Instance:
    """Returns the object moved to a random pixel of the mask `allowed`, or unmoved if the mask is empty."""
    if not len(places := np.flatnonzero(allowed)):
        return item
    y, x = divmod(int(canvas.rng.choice(places)), canvas.size)
    return item.moved(complex(x + canvas.rng.random(), y + canvas.rng.random()))


def _scatter(canvas: _LitCanvas, typical_size: float, smallest: float) -> None:
    """Lays objects at random places, some of them next to another object or to the table's edge."""
    rng, size = canvas.rng, canvas.size
    mixed, same_colour, neighbour_chance = rng.random() < 0.35, rng.random() < 0.3, rng.uniform(0, 0.6)
    colour = canvas.next_colour(rng.random() < canvas.kind.metal)
    for _ in range(rng.integers(2, max(3, int(min(16, 0.5 * (size / typical_size) ** 2))) + 1)):
        canvas.kind = solids.random_kind(rng) if mixed else canvas.kind
        if mixed or not same_colour:
            colour = canvas.next_colour(rng.random() < canvas.kind.metal)
        across = max(typical_size * (log_uniform(rng, 0.6, 1.6) if mixed else rng.uniform(0.85, 1.15)), smallest)
        item = solids.outline(rng, canvas.kind, across, 1 - 0.5 * canvas.tilt)
        item = _randomly_placed(canvas, item, canvas.clearance > 0.5 * across)
        if canvas.objects and rng.random() < neighbour_chance:
            other = canvas.objects[rng.integers(len(canvas.objects))]
            overlap = 0.4 * min(item.height, other.height) * (rng.random() < 0.3)
            item = layout.beside(rng, item, other, rng.uniform(-overlap - 0.3, 2))
            item = replace(item, angle=0.0) if canvas.kind.name in ("coin", "cap") else item
        elif rng.random() < 0.3:
            item = _randomly_placed(canvas, item, np.abs(canvas.clearance - across * rng.uniform(0.1, 0.7)) < 1)
        canvas.place(item, colour)


def _exposed(rng: Generator, picture: Array) -> Array:
    """Returns the picture with a random bright spot or vignette, sharpening and exposure."""
    size = len(picture)
    if rng.random() < 0.4:
        y, x = np.indices((size, size), np.float32) / size - rng.uniform(0, 1, (2, 1, 1)).astype(np.float32)
        spot = np.exp(-(x**2 + y**2) / log_uniform(rng, 0.03, 0.8))[..., None]
        picture = picture * (1 - rng.uniform(0, 0.5) * (1 - spot)) + spot * rng.uniform(0, 50) * (rng.random() < 0.4)
    if rng.random() < 0.35:
        picture = picture + (picture - cv2.GaussianBlur(picture, (0, 0), rng.uniform(0.8, 2))) * rng.uniform(0.3, 1.3)
    return np.asarray(picture * (rng.uniform(0.5, 1.4) if rng.random() < 0.4 else 1), np.float32)


def example(rng: Generator, size: int, hard: bool = False) -> LabelledScene:
    """Returns a random lit scene, `size` pixels square, at the scale that the encoder works at.

    A `hard` scene more often has long shadows, an arm, and objects whose parts differ in colour.
    """
    canvas = _LitCanvas(rng, size)
    if hard and rng.random() < 0.45:
        canvas.light = canvas.light.lowered(rng)
    if hard and rng.random() < 0.15:
        canvas.kind = solids.many_coloured(rng)
    coarseness = rng.uniform(1.2, 2.1) if rng.random() < 0.2 else 1.0
    smallest = 6.5 * coarseness
    largest = 26 if canvas.kind.name == "ball" and rng.random() < 0.8 else 50 if rng.random() < 0.75 else 110
    typical_size = log_uniform(rng, max(smallest, largest / 4.5), largest) * (1.6 if canvas.kind.name == "card" else 1)
    if rng.random() < (0.6 if canvas.kind.name == "ball" else 0.22):
        canvas.clearance, canvas.beyond = rooms.draw_table_edge(rng, canvas.picture, min(typical_size, 25))
    elif rng.random() < 0.08:
        rooms.caption(rng, canvas.picture)
    if canvas.kind.name in _ROUND_KINDS and rng.random() < (0.45 if canvas.kind.name == "coin" else 0.2):
        _pack(canvas, typical_size)
    elif rng.random() > 0.04:
        _scatter(canvas, typical_size, smallest)
    if rng.random() < (0.3 if canvas.beyond.any() else 0.09) * (1.8 if hard else 1):
        y, x = np.nonzero(canvas.beyond)
        outwards = complex(x.mean() - size / 2, y.mean() - size / 2) if len(x) else complex(*rng.normal(0, 1, 2))
        canvas.reaching = arms.draw_arm(rng, canvas.picture, canvas.light, typical_size, outwards / abs(outwards))
        canvas.reaching &= ~canvas.beyond
    picture = photograph(rng, _exposed(rng, canvas.picture), coarseness, clean=False)
    if canvas.grey:
        picture = cv2.cvtColor(picture.mean(axis=2).astype(np.uint8), cv2.COLOR_GRAY2BGR)
    labelled = canvas.labels(picture)
    far_off = canvas.beyond & (canvas.clearance < -typical_size)
    return replace(labelled, weight=np.where(far_off, _ROOM_WEIGHT, labelled.weight).astype(np.float32))
