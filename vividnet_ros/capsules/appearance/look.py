"""A look: the description of one view of an object, as the text that `Instance.look` holds, and how two compare.

The text is the describer's tag, a dot, and in base 64: the size as a 16-bit float, and then a signed byte for each
feature and each colour bin. The tag changes with the model and the method, and looks of different tags do not compare.
"""

import base64
import hashlib
import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from vividnet_ros.errors import VividNetError
from vividnet_ros.scene.planar.polygons import Array

# The number of DINOv2 features, and of bins in the colour histogram.
FEATURES, COLOUR_BINS = 384, 9 * 9 * 4
# The colours' share of a similarity. The features have the rest.
COLOUR_WEIGHT = 0.45
# From this similarity on, a look is recognised. A lower value names unknown things, and a higher one misses views.
MATCH = 0.87
# From this similarity on, a recognition is sure enough to learn further views from.
SURE = 0.93
# Two looks of one track that are less alike than this may be of different objects.
RELATED = 0.75
# Two sizes may differ by this much, as a logarithm, since a thing is longer from some sides. Each further unit costs
# the second number, so that a copy of twice the size is not recognised.
_SIZE_SLACK, _SIZE_COST = 0.3, 0.45
# The activation at these similarities.
_ACTIVATIONS = ((0.5, MATCH, 0.97), (0.0, 0.7, 1.0))
# The looks that are kept ready to compare, at 4 kB each. That covers the tracks in view, with their histories. Every
# slow look brings new ones, so a larger cache would only fill with looks that are never compared again.
_CACHED_LOOKS = 512


class Look(NamedTuple):
    """A decoded look. `numbers` are its features and then its colour bins. `size` is in metres, or 0 if unknown."""

    tag: str
    numbers: Array
    size: float


def encoded(tag: str, features: Array, colours: Array, size: float = 0.0) -> str:
    """Returns the text of a look."""
    parts = [np.rint(part * (127 / max(np.abs(part).max(), 1e-9))).astype(np.int8) for part in (features, colours)]
    return f"{tag}.{base64.b64encode(np.array(size, '<f2').tobytes() + np.concatenate(parts).tobytes()).decode()}"


def decoded(look: str) -> Look:
    """Reads what `encoded` wrote, and refuses any other text."""
    tag, _, text = look.partition(".")
    try:
        data = base64.b64decode(text, validate=True)
        size, numbers = float(np.frombuffer(data, "<f2", 1)[0]), np.frombuffer(data, np.int8, offset=2)
    except ValueError:
        size, numbers = math.nan, np.zeros(0, np.int8)
    if len(numbers) != FEATURES + COLOUR_BINS or not 0 <= size < math.inf:
        raise VividNetError(f"{look!r:.40} is not a look that perception gave")
    return Look(tag, numbers, size)


def weighted(features: Array, colours: Array) -> Array:
    """Joins features and colour histograms, along their last axes, into vectors of length 1."""
    parts = zip(
        (features.astype(np.float32), colours.astype(np.float32)), (1 - COLOUR_WEIGHT, COLOUR_WEIGHT), strict=True
    )
    return np.concatenate(
        [x * share**0.5 / np.linalg.norm(x, axis=-1, keepdims=True).clip(1e-9) for x, share in parts], -1
    )


def key_of(look: str) -> str:
    """Returns the short name under which a look's crop is kept."""
    return hashlib.sha256(look.encode()).hexdigest()[:16]


class LookTable:
    """Some looks, as arrays. The dot product of two `vectors` is their similarity, apart from their sizes."""

    def __init__(self, looks: Sequence[str]) -> None:
        found = list(map(decoded, looks))
        numbers = np.array([look.numbers for look in found], np.int8).reshape(-1, FEATURES + COLOUR_BINS)
        self.vectors = weighted(numbers[:, :FEATURES], numbers[:, FEATURES:])
        self.tags, self._sizes = np.array([look.tag for look in found], object), np.array([look.size for look in found])

    def similarities(self, look: str) -> Array:
        """Returns how alike the look and each of these are, up to 1. It is 0 for a look of another describer."""
        other = _table_of(look)
        tag, vector, size = other.tags[0], other.vectors[0], other._sizes[0]
        ratios = np.where(self._sizes * size > 0, self._sizes / (size or 1), 1)
        return (self.vectors @ vector - _SIZE_COST * (np.abs(np.log(ratios)) - _SIZE_SLACK).clip(0)) * (
            self.tags == tag
        )


@lru_cache(maxsize=_CACHED_LOOKS)
def _table_of(look: str) -> LookTable:
    return LookTable([look])


def similarity(first: str, second: str) -> float:
    """Returns how alike two looks are, up to 1."""
    return float(_table_of(first).similarities(second)[0])


def activation(likeness: float) -> float:
    """Returns the activation, from 0 to 1, that a similarity stands for."""
    return float(np.interp(likeness, *_ACTIVATIONS))
