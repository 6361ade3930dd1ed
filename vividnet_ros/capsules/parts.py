"""Instances as arrays, and the semantic capsules' agreement function (4.11)."""

import cmath
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vividnet_ros.scene import geometry, polygons
from vividnet_ros.scene.model import Instance
from vividnet_ros.scene.polygons import HARMONICS, Array

# The differences at which each window falls to a half.
PLACE_BY_PART, PLACE_BY_WHOLE = 0.17, 0.07
LOG_SIZE = 0.28
SIGNATURE = 0.36
COLOUR = 0.22
# A whole's signature says only which way it points, so it is about as strong as a triangle's.
_WHOLE_HARMONIC = 0.4


def window(difference: Array) -> Array:
    """1 for no difference, a half for a difference of 1, and flat on top so that noise costs nothing."""
    return np.reciprocal(1 + np.square(np.square(difference)))


def signature(item: Instance) -> Array:
    """Harmonics that are the same for poses that look the same (4.13)."""
    if item.parts:
        return _WHOLE_HARMONIC * (item.symmetry == HARMONICS) * cmath.rect(1, item.angle * item.symmetry)
    return polygons.signature(geometry.outline(item) - item.centre)


def _size(item: Instance) -> float:
    """A length that does not depend on which way the instance's width axis was chosen."""
    return item.size if item.parts else abs(polygons.area(geometry.outline(item))) ** 0.5


@dataclass(frozen=True)
class Parts:
    """Columns that describe N instances: an observation table (4.3.4), or what a route expects."""

    items: tuple[Instance, ...]
    symbols: Array
    centres: Array
    sizes: Array
    signatures: Array  # (N, 6)
    colours: Array  # (N, 3)
    hollow: Array

    @classmethod
    def of(cls, items: Sequence[Instance]) -> "Parts":
        return cls(
            tuple(items),
            np.array([item.symbol_id for item in items]),
            np.array([item.centre for item in items]),
            np.array([_size(item) for item in items]),
            np.array([signature(item) for item in items]),
            np.array([item.colour for item in items]),
            np.array([item.stroke > 0 for item in items]),
        )

    @classmethod
    def joined(cls, tables: Sequence["Parts"]) -> "Parts":
        columns = (np.concatenate([getattr(t, name) for t in tables]) for name in list(vars(tables[0]))[1:])
        return cls(tuple(item for table in tables for item in table.items), *columns)


def turned(signatures: Array, similarity: Array | complex) -> Array:
    """Signatures after the turn of a similarity, which is scale × exp(i × turn)."""
    return signatures * polygons.unit(np.asarray(similarity))[..., None] ** HARMONICS


def difference(a: Array, b: Array) -> Array:
    """Euclidean distance along the last axis, of real or complex vectors."""
    gap = a - b
    return np.sqrt(polygons.dot(gap, gap).sum(axis=-1))
