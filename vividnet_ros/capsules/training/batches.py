"""Makes the encoder's training batches. Each depends only on the seed and the step, so a run can resume."""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from vividnet_ros.capsules.primitive.unet.inputs import WINDOW, features, table_colour
from vividnet_ros.capsules.training import flat_scenes, lit_scenes
from vividnet_ros.capsules.training.canvas import LabelledScene
from vividnet_ros.scene.planar.polygons import Array

# The side of a scene in pixels. It is a multiple of the U-Net's stride, holds several objects, and is quick to draw.
_SIDE = 160
# Whole scenes in a batch. More would give a steadier gradient, and slower steps.
_BATCH_SIZE = 8
# Scenes drawn anew for each step. Drawing a scene costs as much as learning from it, so these are fewer than a batch
# holds, and each scene is shown a few times, flipped and recoloured.
_NEW_FLAT_SCENES_PER_STEP, _NEW_MIXED_SCENES_PER_STEP = 3, 2
# Batches are sampled from this many of the newest scenes. A larger pool spaces out repeats, and takes more memory.
_POOL_SIZE = 1500
# The index from which lit scenes are `hard`. It is reached a little after the middle of the second stage, once the
# easier scenes have been learnt.
_FIRST_HARD_SCENE = 30_000
# One mixed batch in this many holds zoom windows, since the same network also reads small objects in such windows.
_WINDOWS_EVERY = 5
# Zoom windows in such a batch. Together they have nearly as many pixels as a batch of whole scenes.
_WINDOW_BATCH_SIZE = 64
# Windows are centred on objects under this size, in pixels, which fit into a window with some table around them.
_MAX_SIZE_IN_WINDOW = 30
# The chance that the table's colour is measured on the table alone, in a scene that also shows the room. Otherwise it
# is guessed from the whole picture, as happens in use when the surface is not found.
_SURFACE_KNOWN = 0.8


class SceneBatch(NamedTuple):
    """A batch of N scenes: the network's `inputs`, (N, H, W, 4), and the stacked labels of `LabelledScene`."""

    inputs: Tensor
    masks: Tensor
    symbols: Tensor
    hollow: Tensor
    weight: Tensor
    reaching: Tensor
    beyond: Tensor


def _augmented(rng: Generator, scene: LabelledScene, window: tuple[slice, slice] = np.s_[:, :]) -> tuple[Array, ...]:
    """Returns one row of a `SceneBatch`: a window of the scene, randomly rotated, flipped and recoloured."""
    turns, flip = int(rng.integers(4)), int(rng.choice([-1, 1]))
    order = rng.permutation(3)
    # Colour channels are shuffled only where there is no arm, since the colour of skin helps to recognise one.
    recoloured = scene.picture[window] if scene.reaching.any() else scene.picture[window][..., order]
    labels = (scene.masks, scene.symbols, scene.hollow, scene.weight, scene.reaching, scene.beyond)
    layers = (recoloured, *(layer[window] for layer in labels))
    picture, *truth = (np.ascontiguousarray(np.rot90(layer, turns)[::flip]) for layer in layers)
    # The last layer marks the pixels that lie off the table.
    known = truth[-1].any() and rng.random() < _SURFACE_KNOWN
    return features(picture, table_colour(picture, ~truth[-1] if known else None)), *truth


def _window(rng: Generator, scene: LabelledScene) -> tuple[slice, slice]:
    """Chooses a zoom window, usually around a small object.

    The other windows lie anywhere, because in use a window is also opened on a stain, a pocket or a finger.
    """
    small = [item.centre for item in scene.objects if item.size < _MAX_SIZE_IN_WINDOW]
    centre = rng.choice(small) if small and rng.random() < 0.8 else complex(*rng.uniform(0, _SIDE, 2))
    left, top = (np.array([centre.real, centre.imag]) + rng.normal(0, 5, 2) - WINDOW / 2).clip(0, _SIDE - WINDOW)
    return np.s_[int(top) : int(top) + WINDOW, int(left) : int(left) + WINDOW]


def _scene_indices(rng: Generator, step: int, new_per_step: int, count: int) -> list[int]:
    """Samples `count` indices from the pool of the newest scenes at this step."""
    newest = _BATCH_SIZE + step * new_per_step
    return [int(index) for index in rng.integers(max(0, newest - _POOL_SIZE), newest, count)]


def _stacked(rows: list[tuple[Array, ...]]) -> SceneBatch:
    return SceneBatch(*(torch.from_numpy(np.stack(column)) for column in zip(*rows, strict=True)))


def flat(seed: int) -> Callable[[int], SceneBatch]:
    """Returns a function that gives each step's batch of flat scenes."""

    @lru_cache(maxsize=2 * _POOL_SIZE)
    def scene(index: int) -> LabelledScene:
        return flat_scenes.example(np.random.default_rng((seed, 0, index)), _SIDE)

    def batch(step: int) -> SceneBatch:
        rng = np.random.default_rng((seed, 1, step))
        return _stacked(
            [
                _augmented(rng, scene(index))
                for index in _scene_indices(rng, step, _NEW_FLAT_SCENES_PER_STEP, _BATCH_SIZE)
            ]
        )

    return batch


def mixed(seed: int, lit_share: float) -> Callable[[int], SceneBatch]:
    """Returns a function that gives each step's batch of lit and flat scenes, or of zoom windows on them."""

    @lru_cache(maxsize=2 * _POOL_SIZE)
    def scene(index: int) -> LabelledScene:
        rng = np.random.default_rng((seed, 2, index))
        if rng.random() < lit_share:
            return lit_scenes.example(rng, _SIDE, hard=index >= _FIRST_HARD_SCENE)
        return flat_scenes.example(rng, _SIDE)

    def batch(step: int) -> SceneBatch:
        rng = np.random.default_rng((seed, 3, step))
        if step % _WINDOWS_EVERY:
            chosen = _scene_indices(rng, step + _POOL_SIZE // 10, _NEW_MIXED_SCENES_PER_STEP, _BATCH_SIZE)
            return _stacked([_augmented(rng, scene(index)) for index in chosen])
        chosen = _scene_indices(rng, step + _POOL_SIZE // 10, _NEW_MIXED_SCENES_PER_STEP, _WINDOW_BATCH_SIZE)
        return _stacked([_augmented(rng, scene(index), _window(rng, scene(index))) for index in chosen])

    return batch
