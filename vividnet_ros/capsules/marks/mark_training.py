"""Trains a mark classifier on examples, calibrates its tolerances, and measures its symmetries and accuracy."""

import math
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np
import torch

from vividnet_ros.capsules.marks.augmentation import TURNS, batch_of, restyled
from vividnet_ros.capsules.marks.capsnet import CapsNet
from vividnet_ros.capsules.marks.classifier import ANGLES, MarkClassifier, misfits
from vividnet_ros.capsules.marks.dataset import Examples
from vividnet_ros.capsules.marks.ink import MIDDLE, Ink
from vividnet_ros.capsules.marks.optimisation import RATES, capsule_loss, descend
from vividnet_ros.capsules.primitive.plugin_readings import MIN_MARK_ACTIVATION
from vividnet_ros.scene.planar.polygons import Array

# The pictures of each class used for calibration, repeated if there are fewer. About a dozen then lie above the
# quantile below, which keeps it steady.
_CALIBRATION_SAMPLES = 256
# The maximum pictures of each class used to find its symmetry. Each is read at every rotation, and a median needs few.
_SYMMETRY_SAMPLES = 24
# The maximum number of held-out pictures that are scored. It bounds the time, and admits all of MNIST's test set.
_MAX_SCORED = 10_000
# A class's tolerance is this factor times this quantile of its examples' misfits, so nearly all real marks pass. Higher
# values reject fewer real marks, but accept more unknown print.
_TOLERANCE_FACTOR, _MISFIT_QUANTILE = 1.2, 0.95
# The minimum tolerance, as a misfit. Clean print is redrawn almost exactly, and a camera's picture of it must still
# pass.
_MIN_TOLERANCE = 0.06


class Score(NamedTuple):
    """A classifier's accuracy, as shares of the `total` held-out pictures.

    `upright` is the share whose longest capsule is right when they are shown upright. At a random rotation, `read` is
    the share classified rightly and `rejected` the share given no class. `confusions` are the commonest mistakes at a
    random rotation, as (true class, class read, count).
    """

    total: int
    upright: float
    read: float
    rejected: float
    confusions: list[tuple[int, int, int]]


def _floats(pictures: Array) -> torch.Tensor:
    """Converts (N, side, side) bytes to an (N, 1, side, side) tensor from 0 to 1."""
    return torch.from_numpy(pictures[:, None]) / 255


def trained(
    examples: Examples, size: str, rounds: int, steps: int, seed: int, device: str, report: Callable[[int, float], None]
) -> MarkClassifier:
    """Trains and calibrates a classifier on the examples that are not held out.

    `report` receives each step's number and loss.
    """
    with torch.random.fork_rng([]):
        torch.manual_seed(seed)
        pictures, classes = (column[~examples.held_out] for column in (examples.pictures, examples.classes))
        network = CapsNet(len(examples.names), size, rounds).to(device)
        # Sampling weights are the inverse of each class's size, so that all classes are drawn equally often.
        data = _floats(pictures), torch.from_numpy(classes), torch.from_numpy(1 / np.bincount(classes)[classes])
        data = data[0].to(device), data[1].to(device), data[2].to(device)
        losses = descend(network, lambda: capsule_loss(network, batch_of(*data)), steps, RATES[size])
        for step, loss in enumerate(losses, 1):
            report(step, loss)
        # The weights are stored in half precision, so they are rounded to that before calibration.
        return _calibrated(network.cpu().half().float(), pictures, classes)


def _calibrated(network: CapsNet, pictures: Array, classes: Array) -> MarkClassifier:
    """Returns a classifier with each class's typical capsule and misfit tolerance measured on the pictures."""
    classifier = MarkClassifier(
        network, np.zeros((network.classes, network.dimensions), np.float32), np.ones(network.classes)
    )
    typical, tolerances = [], []
    for kind in range(network.classes):
        samples = _floats(np.resize(pictures[classes == kind], (_CALIBRATION_SAMPLES, *pictures.shape[1:])))
        plain, varied = classifier.capsules(samples[:, 0].numpy())[:, kind], restyled(samples, 0.5)[:, 0].numpy()
        typical.append(plain.mean(axis=0) * np.linalg.norm(plain, axis=1).mean() / np.linalg.norm(plain.mean(axis=0)))
        drawn = classifier.drawn(classifier.capsules(varied)[:, kind], np.full(_CALIBRATION_SAMPLES, kind))
        tolerances.append(
            max(_TOLERANCE_FACTOR * np.quantile(misfits(drawn, varied), _MISFIT_QUANTILE), _MIN_TOLERANCE)
        )
    return MarkClassifier(network, np.array(typical), np.array(tolerances))


def _ink(picture: Array) -> Ink:
    """Wraps an example, which is already centred and scaled, as ink."""
    return Ink(picture.astype(np.float32) / 255, MIDDLE, 1.0, np.zeros(3))


def symmetries(classifier: MarkClassifier, examples: Examples) -> list[int]:
    """Returns each class's order of rotational symmetry, or 0 if it looks the same at every rotation.

    The order comes from the rotations at which most of the class's examples still activate its capsule.
    """
    found = []
    for kind in range(len(examples.names)):
        inks = map(_ink, examples.pictures[examples.classes == kind][:_SYMMETRY_SAMPLES])
        capsules = classifier.capsules(np.array([[ink.framed(angle) for angle in ANGLES.tolist()] for ink in inks]))
        active = np.median(np.linalg.norm(capsules[:, :, kind], axis=-1), axis=0) > MIN_MARK_ACTIVATION
        found.append(next((order for order in (TURNS, 6, 4, 3, 2) if active[:: TURNS // order].all()), 1) % TURNS)
    return found


def classify_at_random_turns(classifier: MarkClassifier, pictures: Array, seed: int) -> tuple[Array, Array]:
    """Classifies each picture at a random rotation. Returns the classes, -1 if rejected, and the heading errors."""
    kinds, errors = [], []
    turns = np.random.default_rng(seed).uniform(-math.pi, math.pi, len(pictures)).tolist()
    for start in range(0, len(pictures), 64):
        # The pictures are enlarged first, so that rotating them twice blurs them no more than a camera would.
        large = (cv2.resize(picture, None, fx=2, fy=2) for picture in pictures[start : start + 64])
        inks = [_turned(picture, turn) for picture, turn in zip(large, turns[start:], strict=False)]
        for ink, result, turn in zip(inks, classifier(inks, [0.0] * len(inks)), turns[start:], strict=False):
            kinds.append(result.kind if result.p >= MIN_MARK_ACTIVATION else -1)
            errors.append(math.remainder(classifier.heading(ink, result) - turn, math.tau))
    return np.array(kinds), np.array(errors)


def _turned(large: Array, turn: float) -> Ink:
    """Returns the ink of an example at twice its size, rotated by `turn` radians."""
    middle = (len(large) - 1) / 2
    turned = cv2.warpAffine(large, cv2.getRotationMatrix2D((middle, middle), -math.degrees(turn), 1), large.shape)
    return _ink(turned)._replace(centre=complex(middle, middle), scale=2.0)


def score(classifier: MarkClassifier, examples: Examples) -> Score | None:
    """Measures the classifier's accuracy on the held-out examples. Returns None if there are none."""
    chosen = np.random.default_rng(0).permutation(np.flatnonzero(examples.held_out))[:_MAX_SCORED]
    if not len(chosen):
        return None
    pictures, truth = examples.pictures[chosen], examples.classes[chosen]
    upright = np.linalg.norm(classifier.capsules(_floats(pictures)[:, 0].numpy()), axis=-1).argmax(axis=1)
    kinds, _ = classify_at_random_turns(classifier, pictures, 0)
    mistakes = Counter(pair for pair in zip(truth.tolist(), kinds.tolist(), strict=True) if pair[0] != pair[1] >= 0)
    named, read, rejected = (float(np.mean(outcomes)) for outcomes in (upright == truth, kinds == truth, kinds < 0))
    return Score(len(chosen), named, read, rejected, [(*pair, count) for pair, count in mistakes.most_common(3)])
