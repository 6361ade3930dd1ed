"""Measures how far seen parts differ from expected ones, aspect by aspect, and fits the pose that minimises this."""

from collections.abc import Sequence
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from vividnet_ros.capsules.semantic.parts import (
    COLOUR_TOLERANCE,
    LOG_SIZE_TOLERANCE,
    SIGNATURE_TOLERANCE,
    Parts,
    difference,
    turned,
)
from vividnet_ros.scene.planar import polygons
from vividnet_ros.scene.planar.polygons import HARMONICS, Array

# A weak pull towards the guessed pose, which keeps the fit defined where all parts share one centre. It is far below 1,
# the weight of a part that lies one tolerance from the middle.
_REGULARISER = 1e-3


class Aspect(IntEnum):
    """The ways in which two parts can differ: the indices along the last axis of `misfits`.

    `SHAPE` includes the heading, and `LOOK` covers the `traits` of `PartFeatures`.
    """

    PLACE = 0
    SIZE = 1
    SHAPE = 2
    LOOK = 3


class PartFeatures(NamedTuple):
    """The features by which parts are compared, as arrays of any leading shape.

    `traits` holds each part's colour, whether it is hollow, and the values of some attributes of composite parts.
    """

    centres: Array
    sizes: Array
    signatures: Array
    traits: Array

    @classmethod
    def of(cls, table: Parts, attributes: Sequence[str] = ()) -> "PartFeatures":
        values = [[item.attributes.get(name, 0.0) for name in attributes] for item in table.items]
        traits = np.column_stack((table.colours, COLOUR_TOLERANCE * table.hollow, np.array(values)))
        return cls(table.centres, table.sizes, table.signatures, traits)

    def take(self, index: Any) -> "PartFeatures":
        return PartFeatures(*(column[index] for column in self))


def misfits(
    expected: PartFeatures, seen: PartFeatures, tolerances: Array, origin: Array | complex, similarity: Array | complex
) -> Array:
    """Returns (…, Aspect) squared differences at this pose, each of which is 1 at its tolerance.

    `tolerances` are the expected parts' position tolerances. The arguments broadcast.
    """
    scale = np.abs(similarity)
    aspects = (
        np.abs(origin + similarity * expected.centres - seen.centres) / (scale * tolerances),
        np.log(scale * expected.sizes / seen.sizes) / LOG_SIZE_TOLERANCE,
        difference(turned(expected.signatures, np.asarray(similarity)), seen.signatures) / SIGNATURE_TOLERANCE,
        difference(expected.traits, seen.traits) / COLOUR_TOLERANCE,
    )
    return np.stack(np.broadcast_arrays(*aspects), axis=-1) ** 2


def fitted(expected: PartFeatures, seen: PartFeatures, tolerances: Array, guess: complex) -> tuple[Array, Array]:
    """Returns the (B, 1) origins and similarities that best lay each of (B, N) arrangements on N seen parts.

    It is a weighted least-squares fit near the similarity `guess`. Sizes and headings count as well as positions, since
    a similarity can map any two centres onto any other two.
    """
    weights = tolerances**-2.0
    middle, seen_middle = expected.centres @ weights / weights.sum(), seen.centres @ weights / weights.sum()
    spread = expected.centres - middle[:, None]
    place_weight = polygons.dot(spread, spread) @ weights + _REGULARISER
    # Positions, sizes and headings each suggest a correction to the guess, as a logarithm of scale or an angle. The
    # result is their weighted mean.
    by_places = np.log(((spread.conj() * (seen.centres - seen_middle)) @ weights / guess + _REGULARISER) / place_weight)
    by_sizes = np.log(seen.sizes / (abs(guess) * expected.sizes)).sum(axis=1) / LOG_SIZE_TOLERANCE**2
    scale = (place_weight * by_places.real + by_sizes) / (place_weight + len(tolerances) / LOG_SIZE_TOLERANCE**2)
    signatures = turned(expected.signatures, np.asarray(guess)) / SIGNATURE_TOLERANCE
    by_headings = polygons.cross(signatures, seen.signatures / SIGNATURE_TOLERANCE).sum(axis=1) @ HARMONICS
    heading_weight = polygons.dot(signatures, signatures).sum(axis=1) @ HARMONICS**2
    similarity = guess * np.exp(
        scale + 1j * (place_weight * by_places.imag + by_headings) / (place_weight + heading_weight)
    )
    return (seen_middle - similarity * middle)[:, None], similarity[:, None]
