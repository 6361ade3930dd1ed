"""The pictures that a primitive is trained on, framed as its network takes them."""

from dataclasses import dataclass

import numpy as np

from vividnet_ros.scene.planar.polygons import Array

# One picture in so many of each class is held out, and one from this many on.
_HELD_OUT, FEWEST_TO_SPARE = 10, 5


@dataclass(frozen=True)
class Examples:
    """Upright (N, SIDE, SIDE) `pictures` of ink from 0 to 255. `classes` are places among the `names`.

    `held_out` marks those that measure the accuracy, and are not trained on.
    """

    names: tuple[str, ...]
    pictures: Array
    classes: Array
    held_out: Array


def spared(classes: Array, seed: int) -> Array:
    """Which to hold out."""
    rng, held_out = np.random.default_rng(seed), np.zeros(len(classes), bool)
    for kind in np.unique(classes):
        own = rng.permutation(np.flatnonzero(classes == kind))
        held_out[own[: max(len(own) // _HELD_OUT, len(own) >= FEWEST_TO_SPARE)]] = True
    return held_out
