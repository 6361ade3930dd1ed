"""The labelled pictures that a primitive is trained on, and their split into training and held-out sets."""

from dataclasses import dataclass

import numpy as np

from vividnet_ros.scene.planar.polygons import Array

# One in this many pictures of each class is held out. More would measure accuracy better, but leave less to train on.
_HOLD_OUT_ONE_IN = 10
# A class with at least this many pictures has at least one held out. A smaller class needs them all for training.
MIN_PICTURES_TO_HOLD_OUT = 5


@dataclass(frozen=True)
class Examples:
    """A labelled set of upright (N, SIDE, SIDE) `pictures` of ink, from 0 to 255.

    `classes` are indices into `names`. `held_out` marks the pictures that measure accuracy and are not trained on.
    """

    names: tuple[str, ...]
    pictures: Array
    classes: Array
    held_out: Array


def choose_held_out(classes: Array, seed: int) -> Array:
    """Returns a mask of the examples to hold out, chosen at random within each class."""
    rng, held_out = np.random.default_rng(seed), np.zeros(len(classes), bool)
    for kind in np.unique(classes):
        members = rng.permutation(np.flatnonzero(classes == kind))
        held_out[members[: max(len(members) // _HOLD_OUT_ONE_IN, len(members) >= MIN_PICTURES_TO_HOLD_OUT)]] = True
    return held_out
