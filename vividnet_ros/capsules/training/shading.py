"""Shades solids under lamps: surface normals, paint, gloss and shadows. Colours are float32 BGR, 0 to 255."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from vividnet_ros.capsules.training import textures
from vividnet_ros.capsules.training.textures import log_uniform, noise
from vividnet_ros.scene.planar.polygons import Array

# The colours of steel, copper, brass and dark iron.
METALS = np.array([[175, 172, 168], [75, 110, 165], [85, 155, 185], [75, 75, 78]], np.float32)


@dataclass(frozen=True)
class Lighting:
    """The lamps of one scene, and the look of their shadows."""

    lamps: Array  # (N, 3) unit vectors towards the lamps, with z towards the camera
    ambient: float  # the share of the light that comes from everywhere
    shadow: float  # how much of the light all the lamps' shadows take together
    softness: float  # a shadow's blur, as a share of the height that casts it
    contact: float  # how dark it is right under an object's edge
    tint: Array | float = 1.0  # each colour channel's exponent in a shadow, where only the room's light is left
    low: bool = False  # the lamps are near the horizon, so shadows are long

    @classmethod
    def random(cls, rng: Generator) -> "Lighting":
        way = complex(*rng.normal(0, 0.55, 2))
        ways = way + rng.normal(0, 0.4, (rng.choice([1, 1, 2, 3]), 2)) @ np.array([1, 1j])
        lamps = np.column_stack((ways.real.clip(-1.3, 1.3), ways.imag.clip(-1.3, 1.3), np.ones(len(ways))))
        lamps /= np.linalg.norm(lamps, axis=1, keepdims=True)
        shadow = rng.uniform(0.15, 0.8) * (rng.random() < 0.85)
        contact = rng.uniform(0.1, 0.7) * (rng.random() < 0.6)
        return cls(lamps.astype(np.float32), rng.uniform(0.2, 0.8), shadow, log_uniform(rng, 0.04, 0.5), contact)

    def lowered(self, rng: Generator) -> "Lighting":
        """Returns lighting with up to two of these lamps, nearer to the horizon, and long, coloured shadows."""
        ways = self.lamps[:2, 0] + 1j * self.lamps[:2, 1]
        ways *= rng.uniform(1.0, 2.8, len(ways)) / np.abs(ways)
        lamps = np.column_stack((ways.real, ways.imag, np.ones(len(ways))))
        lamps = (lamps / np.linalg.norm(lamps, axis=1, keepdims=True)).astype(np.float32)
        tint = (1 + rng.normal(0, 0.13) * np.array([1, 0, -1])).astype(np.float32)
        ambient = max(self.ambient, 0.6)
        return Lighting(lamps, ambient, rng.uniform(0.3, 0.85), log_uniform(rng, 0.04, 0.3), self.contact, tint, True)


def shifted(layer: Array, by: complex) -> Array:
    """Returns the layer translated by a complex offset in pixels, with 0 where nothing moves in."""
    return cv2.warpAffine(layer, np.array([[1, 0, by.real], [0, 1, by.imag]]), layer.shape[1::-1])


def swept(alpha: Array, by: complex) -> Array:
    """Returns all that the coverage `alpha` passes over as it slides by a complex offset in pixels."""
    steps = int(min(abs(by) / 1.5 + 1, 5))
    return np.maximum.reduce([alpha, *(shifted(alpha, by * (step + 1) / steps) for step in range(steps))])


def shadow(light: Lighting, alpha: Array, height: float, rests_on_edge: bool) -> Array:
    """Returns the share of the light that reaches each pixel of the table around an object `height` pixels high.

    The shadow starts at the outline if the object `rests_on_edge`. That of a ball or an arm is offset from it.
    """
    light_left = 1 - light.contact * cv2.GaussianBlur(alpha, (0, 0), 0.6 + 0.15 * height)
    for x, y, z in light.lamps.tolist() if light.shadow else ():
        by = -complex(x, y) / z * height
        if rests_on_edge:
            cast = swept(alpha, by)
        else:
            cast = swept(shifted(alpha, by / 4), by / 2) if light.low else shifted(alpha, by / 2)
        light_left *= 1 - light.shadow / len(light.lamps) ** 0.7 * cv2.GaussianBlur(
            cast, (0, 0), 0.4 + light.softness * height
        )
    return light_left


def normals(depth: Array, bevel: float, relief: Array | None = None) -> Array:
    """Returns the unit surface normals, (H, W, 3), of a top face whose edge is rounded off over `bevel` pixels.

    `depth` is each pixel's distance inside the outline, and `relief` is a height map that is added to the face.
    """
    down, across = np.gradient(cv2.GaussianBlur(depth, (0, 0), 0.6 + bevel / 8))
    lean = np.clip(1 - depth / bevel, 0, 0.99)
    x, y = -across * lean, -down * lean
    if relief is not None:
        down, across = np.gradient(relief)
        x, y = x - across, y - down
    surface_normals = np.dstack((x, y, np.sqrt(np.maximum(1 - x**2 - y**2, 0.02))))
    return np.asarray(
        surface_normals / np.sqrt(np.einsum("...c,...c->...", surface_normals, surface_normals))[..., None], np.float32
    )


def ball_paint(rng: Generator, colour: Array, surface_normals: Array) -> Array:
    """Returns a ball's unlit colours: plain, swirled, or with a stripe or spots, in a random orientation."""
    axes = np.linalg.qr(rng.normal(size=(3, 3)))[0].astype(np.float32)
    second = np.array([rng.uniform(150, 240), 235, 240], np.float32) if rng.random() < 0.75 else textures.colour(rng)
    latitude, spot = np.abs(surface_normals @ axes[0]), np.abs(surface_normals @ axes[1])
    share = np.zeros(surface_normals.shape[:2], np.float32)
    if rng.random() < 0.45:
        share = np.clip((latitude - rng.uniform(0.35, 0.65)) * 8 + 0.5, 0, 1)
    elif rng.random() < 0.15:
        share = np.clip(noise(rng, surface_normals.shape, len(surface_normals) / 9, 3)[..., 0] * 2, 0, 1)
    if rng.random() < 0.65:
        share = np.maximum(share, np.clip((spot - rng.uniform(0.85, 0.95)) * 25 + 0.5, 0, 1))
    number = np.clip((spot - 0.975) * 60, 0, rng.uniform(0, 0.8))
    return np.asarray((colour + (second - colour) * share[..., None]) * (1 - number[..., None]))


def lit(rng: Generator, light: Lighting, paint: Array, surface_normals: Array, table: Array, gloss: float) -> Array:
    """Returns the paint with diffuse shading, specular highlights, and the table's colour reflected in steep sides."""
    diffuse = np.maximum(surface_normals @ light.lamps.T, 0).mean(axis=2) / light.lamps[:, 2].mean()
    face = paint * (light.ambient + (1 - light.ambient) * diffuse)[..., None]
    face += (table * 0.6 - face) * (np.clip(1 - 1.6 * surface_normals[..., 2:], 0, 1) * rng.uniform(0, 0.7))
    if gloss:
        halfway = light.lamps + np.array([0, 0, 1], np.float32)
        halfway = halfway / np.linalg.norm(halfway, axis=1, keepdims=True)
        shine = np.exp(np.maximum((surface_normals @ halfway.T).max(axis=2) - 1, -0.5) * log_uniform(rng, 12, 120))
        face += (260 - face) * np.minimum(gloss * shine, 1)[..., None]
    return np.asarray(face)


def with_reflections(rng: Generator, paint: Array, surface_normals: Array) -> Array:
    """Returns the paint with the bright and dark bands that bare metal reflects from the room."""
    ways, phases = rng.normal(0, log_uniform(rng, 1.2, 5), (3, 3)), rng.uniform(0, 7, 3)
    room = (
        np.sin(surface_normals @ ways.astype(np.float32) + phases.astype(np.float32)).sum(axis=2, keepdims=True) / 1.7
    )
    return np.asarray(paint * (1 + rng.uniform(0.12, 0.75) * room))
