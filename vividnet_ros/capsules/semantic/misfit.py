"""How far parts are from what was expected of them, aspect by aspect, and the pose that makes that least."""

from collections.abc import Sequence
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from vividnet_ros.capsules.semantic.parts import COLOUR, LOG_SIZE, SIGNATURE, Parts, difference, turned
from vividnet_ros.scene.planar import polygons
from vividnet_ros.scene.planar.polygons import HARMONICS, Array

_TINY = 1e-3


class Aspect(IntEnum):
    PLACE = 0
    SIZE = 1
    SHAPE = 2
    LOOK = 3


class PartFeatures(NamedTuple):
    """Columns for parts, of any leading shape. `traits` are the colours, the fill and some attributes of wholes."""

    centres: Array
    sizes: Array
    signatures: Array
    traits: Array

    @classmethod
    def of(cls, table: Parts, attributes: Sequence[str] = ()) -> "PartFeatures":
        own = [[item.attributes.get(name, 0.0) for name in attributes] for item in table.items]
        traits = np.column_stack((table.colours, COLOUR * table.hollow, np.array(own)))
        return cls(table.centres, table.sizes, table.signatures, traits)

    def take(self, index: Any) -> "PartFeatures":
        return PartFeatures(*(column[index] for column in self))


def misfits(
    own: PartFeatures, seen: PartFeatures, room: Array, origin: Array | complex, similarity: Array | complex
) -> Array:
    """(…, Aspect) squared differences, each 1 where its window falls to a half. The arguments broadcast."""
    scale = np.abs(similarity)
    aspects = (
        np.abs(origin + similarity * own.centres - seen.centres) / (scale * room),
        np.log(scale * own.sizes / seen.sizes) / LOG_SIZE,
        difference(turned(own.signatures, np.asarray(similarity)), seen.signatures) / SIGNATURE,
        difference(own.traits, seen.traits) / COLOUR,
    )
    return np.stack(np.broadcast_arrays(*aspects), axis=-1) ** 2


def fitted(own: PartFeatures, seen: PartFeatures, room: Array, guess: complex) -> tuple[Array, Array]:
    """The (B, 1) origins and similarities that best lay each of (B, N) arrangements on N seen parts.

    Sizes and headings count beside places, since two centres alone would fit any arrangement.
    """
    weights = room**-2.0
    middle, seen_middle = own.centres @ weights / weights.sum(), seen.centres @ weights / weights.sum()
    spread = own.centres - middle[:, None]
    inertia = polygons.dot(spread, spread) @ weights + _TINY
    by_places = np.log(((spread.conj() * (seen.centres - seen_middle)) @ weights / guess + _TINY) / inertia)
    by_sizes = np.log(seen.sizes / (abs(guess) * own.sizes)).sum(axis=1) / LOG_SIZE**2
    scale = (inertia * by_places.real + by_sizes) / (inertia + len(room) / LOG_SIZE**2)
    expected = turned(own.signatures, np.asarray(guess)) / SIGNATURE
    by_headings = polygons.cross(expected, seen.signatures / SIGNATURE).sum(axis=1) @ HARMONICS
    stiffness = polygons.dot(expected, expected).sum(axis=1) @ HARMONICS**2
    similarity = guess * np.exp(scale + 1j * (inertia * by_places.imag + by_headings) / (inertia + stiffness))
    return (seen_middle - similarity * middle)[:, None], similarity[:, None]
