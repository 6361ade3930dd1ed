"""Which kind a primitive is of, judged by its look alone, so that naming it changes nothing."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from vividnet_ros.capsules.semantic.exposure import exposure_change, table_brightness
from vividnet_ros.scene.model import NEAR_ARM, Instance
from vividnet_ros.scene.planar import geometry, polygons
from vividnet_ros.scene.planar.polygons import HARMONICS, Array
from vividnet_ros.scene.properties import PROPERTIES

# Each of these differences alone makes another kind. Light varies across a table, and hue does not.
_HUE, _BRIGHTNESS, _SIZE, _SLENDERNESS, _HOLLOWNESS = 0.09, math.log(1.5), math.log(1.7), math.log(1.6), 0.3
# A camera's noise is a large share of a dark colour.
_BLACK = 0.05
_BRIGHTNESS_COLUMN = 3
_TURNS = np.linspace(-np.pi, np.pi, 360, endpoint=False)
_SPINS = np.exp(1j * np.outer(_TURNS, HARMONICS))


def _features(leaves: Sequence[Instance]) -> Array:
    colours = np.array([leaf.colour for leaf in leaves]).reshape(-1, 3) + _BLACK
    brightness = np.linalg.norm(colours, axis=1, keepdims=True)
    shapes = [
        (
            math.log(leaf.size) / _SIZE,
            abs(math.log(leaf.width / leaf.height)) / _SLENDERNESS,
            (leaf.stroke > 0) * (1.5 - leaf.stroke / leaf.size / _HOLLOWNESS / 4),
        )
        for leaf in leaves
    ]
    return np.hstack((colours / brightness / _HUE, np.log(brightness) / _BRIGHTNESS, np.reshape(shapes, (-1, 3))))


def unlikeness(leaves: Sequence[Instance], looks: Sequence[Instance]) -> Array:
    """(leaves, looks), under 1 for two of one kind."""
    gaps = np.abs(differences := _features(leaves)[:, None] - _features(looks))
    # A thing that has become brighter or darker together with the table is under another exposure.
    change = np.log(exposure_change(table_brightness(looks), table_brightness(leaves)[:, None])) / _BRIGHTNESS
    gaps[..., _BRIGHTNESS_COLUMN] = np.minimum(
        gaps[..., _BRIGHTNESS_COLUMN], np.abs(differences[..., _BRIGHTNESS_COLUMN] - change)
    )
    apart = np.linalg.norm(gaps, axis=2)
    renamed = np.not_equal.outer([leaf.symbol_id for leaf in leaves], [look.symbol_id for look in looks])
    return apart + renamed.reshape(apart.shape)


def look_of(leaf: Instance) -> Instance:
    """The primitive's shape and colour, and nothing else."""
    kept = {name: getattr(leaf, name) for name in ("width", "height", "contour", "symmetry")}
    attributes = {name: value for name, value in leaf.attributes.items() if name not in (*PROPERTIES, NEAR_ARM)}
    return Instance(leaf.symbol, leaf.symbol_id, attributes=attributes, **kept)


def placings(look: Instance, leaf: Instance) -> Array:
    """The turns and scalings, as complex factors, that lay the look on the primitive. The best comes first.

    There are several for a symmetric outline. A disc has no heading, and gets its scaling alone.
    """
    scale = leaf.size / look.size
    if look.symmetry == 0:
        return np.array([scale + 0j])
    own, wanted = (polygons.signature(geometry.outline(replace(item, x=0.0, y=0.0))) for item in (look, leaf))
    terms = own * wanted.conj()
    match = (_SPINS @ terms).real
    peaks = (match >= np.roll(match, 1)) & (match > np.roll(match, -1)) & (match >= match.max() - 0.05 * np.ptp(match))
    turns = _TURNS[peaks][np.argsort(-match[peaks])] if peaks.any() else np.array([leaf.angle])
    waves = np.exp(1j * np.outer(turns, HARMONICS)) * terms
    # One Newton step takes each peak off the grid.
    turns = turns - waves.imag @ HARMONICS / np.maximum(waves.real @ HARMONICS**2, 1e-9)
    return scale * np.exp(1j * turns)
