"""From examples to a trained primitive: the descent, what its readings are then held against, and its score."""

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
from vividnet_ros.capsules.primitive.plugin_readings import LEAST_MARK
from vividnet_ros.scene.planar.polygons import Array

_SAMPLES, _TURNED_SAMPLES, _MOST_SCORED = 256, 24, 10_000
# A class's agreement falls to a half at this many times the misfit that this share of its examples stay under.
_SLACK, _USUAL = 1.2, 0.95
_LEAST_TOLERANCE = 0.06


class Score(NamedTuple):
    """Shares of the `total` held out. `upright` ones were named by their longest capsule, and the others were
    `read` rightly or `rejected` at a random turn. `confusions` are the commonest mistakes there: truth, reading, count.
    """

    total: int
    upright: float
    read: float
    rejected: float
    confusions: list[tuple[int, int, int]]


def _floats(pictures: Array) -> torch.Tensor:
    return torch.from_numpy(pictures[:, None]) / 255


def trained(
    examples: Examples, size: str, rounds: int, steps: int, seed: int, device: str, report: Callable[[int, float], None]
) -> MarkClassifier:
    """`report` hears each step's number and loss."""
    with torch.random.fork_rng([]):
        torch.manual_seed(seed)
        pictures, classes = (own[~examples.held_out] for own in (examples.pictures, examples.classes))
        network = CapsNet(len(examples.names), size, rounds).to(device)
        data = _floats(pictures), torch.from_numpy(classes), torch.from_numpy(1 / np.bincount(classes)[classes])
        data = data[0].to(device), data[1].to(device), data[2].to(device)
        losses = descend(network, lambda: capsule_loss(network, batch_of(*data)), steps, RATES[size])
        for step, loss in enumerate(losses, 1):
            report(step, loss)
        # It is measured as it will be stored.
        return _calibrated(network.cpu().half().float(), pictures, classes)


def _calibrated(network: CapsNet, pictures: Array, classes: Array) -> MarkClassifier:
    judge = MarkClassifier(
        network, np.zeros((network.classes, network.dimensions), np.float32), np.ones(network.classes)
    )
    typical, tolerances = [], []
    for kind in range(network.classes):
        own = _floats(np.resize(pictures[classes == kind], (_SAMPLES, *pictures.shape[1:])))
        plain, varied = judge.capsules(own[:, 0].numpy())[:, kind], restyled(own, 0.5)[:, 0].numpy()
        typical.append(plain.mean(axis=0) * np.linalg.norm(plain, axis=1).mean() / np.linalg.norm(plain.mean(axis=0)))
        drawn = judge.drawn(judge.capsules(varied)[:, kind], np.full(_SAMPLES, kind))
        tolerances.append(max(_SLACK * np.quantile(misfits(drawn, varied), _USUAL), _LEAST_TOLERANCE))
    return MarkClassifier(network, np.array(typical), np.array(tolerances))


def _ink(picture: Array) -> Ink:
    return Ink(picture.astype(np.float32) / 255, MIDDLE, 1.0, np.zeros(3))


def symmetries(judge: MarkClassifier, examples: Examples) -> list[int]:
    """Each class's order of symmetry: the turns at which most of its examples still light its capsule."""
    found = []
    for kind in range(len(examples.names)):
        inks = map(_ink, examples.pictures[examples.classes == kind][:_TURNED_SAMPLES])
        capsules = judge.capsules(np.array([[ink.framed(angle) for angle in ANGLES.tolist()] for ink in inks]))
        lit = np.median(np.linalg.norm(capsules[:, :, kind], axis=-1), axis=0) > LEAST_MARK
        found.append(next((order for order in (TURNS, 6, 4, 3, 2) if lit[:: TURNS // order].all()), 1) % TURNS)
    return found


def verdicts_at_random_turns(judge: MarkClassifier, pictures: Array, seed: int) -> tuple[Array, Array]:
    """Each picture's class, or -1 where it is rejected, and the error of its heading."""
    kinds, errors = [], []
    turns = np.random.default_rng(seed).uniform(-math.pi, math.pi, len(pictures)).tolist()
    for start in range(0, len(pictures), 64):
        # They are enlarged first, so that turning them twice blurs them no more than a camera would.
        large = (cv2.resize(own, None, fx=2, fy=2) for own in pictures[start : start + 64])
        inks = [_turned(own, turn) for own, turn in zip(large, turns[start:], strict=False)]
        for ink, verdict, turn in zip(inks, judge(inks, [0.0] * len(inks)), turns[start:], strict=False):
            kinds.append(verdict.kind if verdict.p >= LEAST_MARK else -1)
            errors.append(math.remainder(judge.heading(ink, verdict) - turn, math.tau))
    return np.array(kinds), np.array(errors)


def _turned(large: Array, turn: float) -> Ink:
    middle = (len(large) - 1) / 2
    turned = cv2.warpAffine(large, cv2.getRotationMatrix2D((middle, middle), -math.degrees(turn), 1), large.shape)
    return _ink(turned)._replace(centre=complex(middle, middle), scale=2.0)


def score(judge: MarkClassifier, examples: Examples) -> Score | None:
    chosen = np.random.default_rng(0).permutation(np.flatnonzero(examples.held_out))[:_MOST_SCORED]
    if not len(chosen):
        return None
    pictures, truth = examples.pictures[chosen], examples.classes[chosen]
    upright = np.linalg.norm(judge.capsules(_floats(pictures)[:, 0].numpy()), axis=-1).argmax(axis=1)
    kinds, _ = verdicts_at_random_turns(judge, pictures, 0)
    mistakes = Counter(pair for pair in zip(truth.tolist(), kinds.tolist(), strict=True) if pair[0] != pair[1] >= 0)
    named, read, rejected = (float(np.mean(own)) for own in (upright == truth, kinds == truth, kinds < 0))
    return Score(len(chosen), named, read, rejected, [(*pair, count) for pair, count in mistakes.most_common(3)])
