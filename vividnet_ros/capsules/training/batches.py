"""Training batches. Each depends on the seed and the step alone, so a run can resume."""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from vividnet_ros.capsules.primitive.unet import WINDOW, features, table_colour
from vividnet_ros.capsules.training import flat_scenes, lit_scenes
from vividnet_ros.capsules.training.canvas import LabelledScene
from vividnet_ros.scene.planar.polygons import Array

_SIDE = 160
_BATCH = 8
# Drawing a scene costs as much as learning from it, so each is shown a few times, flipped and recoloured.
_NEW_FLAT_SCENES_A_STEP, _NEW_MIXED_SCENES_A_STEP = 3, 2
_POOL = 1500
# The hardest lit scenes come in once the others have been learnt.
_FIRST_HARD_SCENE = 30_000
# Every so many steps, the batch is of windows round small objects, as the encoder reads them.
_WINDOWS_EVERY, _WINDOWS = 5, 64
_LARGEST_IN_WINDOW = 30
# The surface is not always found, and then the table's colour is a guess from the whole picture.
_SURFACE_KNOWN = 0.8


class SceneBatch(NamedTuple):
    inputs: Tensor
    masks: Tensor
    symbols: Tensor
    hollow: Tensor
    weight: Tensor
    reaching: Tensor
    beyond: Tensor


def _row(rng: Generator, drawn: LabelledScene, window: tuple[slice, slice] = np.s_[:, :]) -> tuple[Array, ...]:
    turns, way = int(rng.integers(4)), int(rng.choice([-1, 1]))
    order = rng.permutation(3)
    # Skin keeps its colour.
    recoloured = drawn.picture[window] if drawn.reaching.any() else drawn.picture[window][..., order]
    labels = (drawn.masks, drawn.symbols, drawn.hollow, drawn.weight, drawn.reaching, drawn.beyond)
    layers = (recoloured, *(layer[window] for layer in labels))
    picture, *truth = (np.ascontiguousarray(np.rot90(layer, turns)[::way]) for layer in layers)
    known = truth[-1].any() and rng.random() < _SURFACE_KNOWN
    return features(picture, table_colour(picture, ~truth[-1] if known else None)), *truth


def _window(rng: Generator, drawn: LabelledScene) -> tuple[slice, slice]:
    """Round a small object, or else anywhere: a window is also opened on a stain, a pocket or a finger."""
    small = [item.centre for item in drawn.objects if item.size < _LARGEST_IN_WINDOW]
    centre = rng.choice(small) if small and rng.random() < 0.8 else complex(*rng.uniform(0, _SIDE, 2))
    left, top = (np.array([centre.real, centre.imag]) + rng.normal(0, 5, 2) - WINDOW / 2).clip(0, _SIDE - WINDOW)
    return np.s_[int(top) : int(top) + WINDOW, int(left) : int(left) + WINDOW]


def _drawn_from(rng: Generator, step: int, new_a_step: int, count: int) -> list[int]:
    newest = _BATCH + step * new_a_step
    return [int(index) for index in rng.integers(max(0, newest - _POOL), newest, count)]


def _stacked(rows: list[tuple[Array, ...]]) -> SceneBatch:
    return SceneBatch(*(torch.from_numpy(np.stack(column)) for column in zip(*rows, strict=True)))


def flat(seed: int) -> Callable[[int], SceneBatch]:
    """The batch of flat scenes for each step."""

    @lru_cache(maxsize=2 * _POOL)
    def scene(index: int) -> LabelledScene:
        return flat_scenes.example(np.random.default_rng((seed, 0, index)), _SIDE)

    def batch(step: int) -> SceneBatch:
        rng = np.random.default_rng((seed, 1, step))
        return _stacked([_row(rng, scene(index)) for index in _drawn_from(rng, step, _NEW_FLAT_SCENES_A_STEP, _BATCH)])

    return batch


def mixed(seed: int, lit_share: float) -> Callable[[int], SceneBatch]:
    """The batch of lit and flat scenes, or of windows on them, for each step."""

    @lru_cache(maxsize=2 * _POOL)
    def scene(index: int) -> LabelledScene:
        rng = np.random.default_rng((seed, 2, index))
        if rng.random() < lit_share:
            return lit_scenes.example(rng, _SIDE, hard=index >= _FIRST_HARD_SCENE)
        return flat_scenes.example(rng, _SIDE)

    def batch(step: int) -> SceneBatch:
        rng = np.random.default_rng((seed, 3, step))
        if step % _WINDOWS_EVERY:
            chosen = _drawn_from(rng, step + _POOL // 10, _NEW_MIXED_SCENES_A_STEP, _BATCH)
            return _stacked([_row(rng, scene(index)) for index in chosen])
        chosen = _drawn_from(rng, step + _POOL // 10, _NEW_MIXED_SCENES_A_STEP, _WINDOWS)
        return _stacked([_row(rng, scene(index), _window(rng, scene(index))) for index in chosen])

    return batch
