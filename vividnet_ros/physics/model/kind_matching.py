"""Compares primitives with the kinds' looks. Only appearance counts, so teaching a name never changes a kind."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from vividnet_ros.capsules.semantic.exposure import exposure_change, table_brightness
from vividnet_ros.scene.model import NEAR_ARM, Instance
from vividnet_ros.scene.planar import geometry, polygons
from vividnet_ros.scene.planar.polygons import HARMONICS, Array
from vividnet_ros.scene.properties import PROPERTIES
from vividnet_ros.scene.solid import BOX, HULL, Solid
from vividnet_ros.scene.spatial.footprint import UPRIGHT_FOOTPRINTS

# The distance between RGB colours, scaled to length 1, that separates two kinds. It is tight, since hue hardly varies
# with the light.
_HUE = 0.09
# The logarithm of the ratio of brightness that separates two kinds. It is loose, since the light varies across a table.
_BRIGHTNESS = math.log(1.5)
# The logarithm of the ratio of sizes that separates two kinds. It is loose, since mass and pulls scale with area within
# a kind.
_SIZE = math.log(1.7)
# The logarithm of the factor between aspect ratios that separates two kinds, such as a bar from a square. A tighter one
# would split a kind whose outline is measured roughly.
_SLENDERNESS = math.log(1.6)
# Scales a hollow primitive's stroke, as a share of its size. At this value a hollow and a filled primitive are always
# of different kinds, while the stroke's width matters little.
_HOLLOWNESS = 0.3
# Added to each colour channel, on a scale of 0 to 1. Otherwise the camera's noise would decide a dark colour's hue.
_BLACK = 0.05
# The column of `_features` that holds the brightness.
_BRIGHTNESS_COLUMN = 3
# The rotations, in radians, at which outlines are compared. One for each degree is close enough for a Newton step to
# refine.
_TURNS = np.linspace(-np.pi, np.pi, 360, endpoint=False)
# The (turns, harmonics) factors by which each of those rotations multiplies an outline's angular harmonics.
_PHASE_FACTORS = np.exp(1j * np.outer(_TURNS, HARMONICS))


def _features(leaves: Sequence[Instance]) -> Array:
    """Returns (leaves, 8) features of colour, brightness, size, aspect ratio, hollowness and a solid's flatness.

    They are scaled so that a distance of 1 separates two kinds.
    """
    colours = np.array([leaf.colour for leaf in leaves]).reshape(-1, 3) + _BLACK
    brightness = np.linalg.norm(colours, axis=1, keepdims=True)
    shapes = [
        (
            math.log(leaf.size) / _SIZE,
            abs(math.log(leaf.width / leaf.height)) / _SLENDERNESS,
            (leaf.stroke > 0) * (1.5 - leaf.stroke / leaf.size / _HOLLOWNESS / 4),
            math.log(min(leaf.solid.size) / leaf.size) / _SLENDERNESS if leaf.solid else 0.0,
        )
        for leaf in leaves
    ]
    return np.hstack((colours / brightness / _HUE, np.log(brightness) / _BRIGHTNESS, np.reshape(shapes, (-1, 4))))


def unlikeness(leaves: Sequence[Instance], looks: Sequence[Instance]) -> Array:
    """Returns the (leaves, looks) distances in appearance, which are below 1 for two of the same kind.

    A different primitive symbol, such as a square against a circle, adds 1. Solids are compared however they lie, and
    never match a flat primitive.
    """
    leaves, looks = ([look_of(item) if item.solid else item for item in items] for items in (leaves, looks))
    gaps = np.abs(differences := _features(leaves)[:, None] - _features(looks))
    # A change of brightness that the table shares comes from the camera's exposure, and is not counted.
    change = np.log(exposure_change(table_brightness(looks), table_brightness(leaves)[:, None])) / _BRIGHTNESS
    gaps[..., _BRIGHTNESS_COLUMN] = np.minimum(
        gaps[..., _BRIGHTNESS_COLUMN], np.abs(differences[..., _BRIGHTNESS_COLUMN] - change)
    )
    apart = np.linalg.norm(gaps, axis=2)
    other_symbol = np.not_equal.outer([leaf.symbol_id for leaf in leaves], [look.symbol_id for look in looks])
    shapes, look_shapes = ([item.solid.shape if item.solid else "" for item in items] for items in (leaves, looks))
    if any(shapes) or any(look_shapes):
        apart += 2 * np.not_equal(np.array(shapes, object)[:, None], np.array(look_shapes, object))
    return apart + other_symbol.reshape(apart.shape)


def look_of(leaf: Instance) -> Instance:
    """Returns the primitive's shape and colour, without its pose, track or physical properties."""
    kept = {name: getattr(leaf, name) for name in ("width", "height", "contour", "symmetry")}
    attributes = {name: value for name, value in leaf.attributes.items() if name not in (*PROPERTIES, NEAR_ARM)}
    if not (solid := leaf.solid):
        return Instance(leaf.symbol, leaf.symbol_id, attributes=attributes, **kept)
    # A solid's look has its two longest sides as its width and height, since its footprint changes as it tips.
    shape, (_, height, width) = UPRIGHT_FOOTPRINTS[BOX if solid.shape == HULL else solid.shape], sorted(solid.size)
    solid = Solid(solid.shape, (0.0, 0.0, solid.size[2] / 2), (0.0, 0.0, 0.0, 1.0), solid.size, vertices=solid.vertices)
    return Instance(shape.symbol, shape.symbol_id, width=width, height=height, attributes=attributes, solid=solid)


def alignments(look: Instance, leaf: Instance) -> Array:
    """Returns the rotations and scalings, as complex factors, that align the look with the primitive, best first.

    A symmetric outline has several. A disc has no heading, and gets only its scaling.
    """
    scale = leaf.size / look.size
    if look.symmetry == 0:
        return np.array([scale + 0j])
    look_signature, leaf_signature = (
        polygons.signature(geometry.outline(replace(item, x=0.0, y=0.0))) for item in (look, leaf)
    )
    # Correlate the outlines' angular harmonics over all rotations, and keep the peaks that are nearly the highest.
    terms = look_signature * leaf_signature.conj()
    match = (_PHASE_FACTORS @ terms).real
    peaks = (match >= np.roll(match, 1)) & (match > np.roll(match, -1)) & (match >= match.max() - 0.05 * np.ptp(match))
    turns = _TURNS[peaks][np.argsort(-match[peaks])] if peaks.any() else np.array([leaf.angle])
    waves = np.exp(1j * np.outer(turns, HARMONICS)) * terms
    # One Newton step refines each peak between the sampled rotations.
    turns = turns - waves.imag @ HARMONICS / np.maximum(waves.real @ HARMONICS**2, 1e-9)
    return scale * np.exp(1j * turns)
