"""Classifies ink at any rotation. A class needs both a long capsule and a reconstruction that matches the ink."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import cv2
import numpy as np
import torch

from vividnet_ros.capsules.marks.augmentation import TURNS
from vividnet_ros.capsules.marks.capsnet import CapsNet
from vividnet_ros.capsules.marks.ink import Ink
from vividnet_ros.capsules.primitive.agreement import window
from vividnet_ros.scene.planar.polygons import Array

# The rotations at which the ink is shown to the network, in radians.
ANGLES = math.tau * np.arange(TURNS) / TURNS
# The number of longest capsules, over all rotations and classes, that are decoded. A few leave room for a runner-up,
# and each more costs a pass of the decoder.
_DECODED_CAPSULES = 4
# The share by which an upright reading is favoured, since a 6 is a 9 upside down. It is small, to break only near ties.
_UPRIGHT_BONUS = 0.03
# The offsets tried when a heading is refined, in radians. They go past half a step, as the rotation next to the nearest
# may have won.
_HEADING_OFFSETS = np.linspace(-0.75, 0.75, 7) * math.tau / TURNS


class Classification(NamedTuple):
    """The result for one ink: its class `kind` with activation `p`, and the runner-up class `rival`.

    `turn` is the angle, in radians, at which the ink was framed to be upright. `picture` is the decoder's drawing.
    """

    kind: int
    p: float
    turn: float
    picture: Array
    rival: int
    rival_p: float


def misfits(drawn: Array, seen: Array) -> Array:
    """Returns the normalised squared error between pictures: 0 if they are equal, and 1 if they share no ink."""
    return ((drawn - seen) ** 2).sum(axis=(-2, -1)) / ((drawn**2 + seen**2).sum(axis=(-2, -1)) + 1e-6)


class MarkClassifier:
    """A trained capsule network, with the calibration that turns its output into activations.

    `typical` has each class's mean capsule, and `templates` their drawings. `tolerances` has the misfit at which each
    class's agreement falls to a half.
    """

    def __init__(self, network: CapsNet, typical: Array, tolerances: Array) -> None:
        self.network, self.typical, self.tolerances = network.eval().requires_grad_(False), typical, tolerances
        self.templates = self.drawn(typical, np.arange(len(typical)))
        blurred = np.array([cv2.GaussianBlur(template, (0, 0), 1.0) for template in self.templates])
        self._blurred = blurred.reshape(len(typical), -1)

    @classmethod
    def of(cls, arrays: Mapping[str, Array]) -> "MarkClassifier":
        """Rebuilds a classifier from its stored arrays."""
        network = CapsNet(len(arrays["typical"]), str(arrays["size"]), int(arrays["rounds"]))
        network.load_state_dict({name: torch.from_numpy(arrays[name]) for name in network.state_dict()})
        return cls(network, arrays["typical"], arrays["tolerances"])

    def capsules(self, pictures: Array) -> Array:
        """Encodes (…, side, side) pictures as (…, classes, dimensions) capsules."""
        flat = torch.from_numpy(pictures.reshape(-1, 1, *pictures.shape[-2:]))
        found = torch.cat([self.network(chunk) for chunk in flat.split(8 * TURNS)]).numpy()
        return found.reshape(*pictures.shape[:-2], *found.shape[1:])

    def drawn(self, capsules: Array, classes: Array) -> Array:
        """Decodes (…, dimensions) capsules of these classes into (…, side, side) pictures."""
        flat = torch.from_numpy(capsules.reshape(classes.size, -1)), torch.from_numpy(classes.ravel())
        return self.network.decode(*flat).numpy().reshape(*classes.shape, self.network.side, -1)

    def __call__(self, inks: Sequence[Ink], headings: Sequence[float]) -> list[Classification]:
        """Classifies each ink. `headings` are the angles of the inks' pixel grids in the frame, where 0 is upright."""
        frames = np.array([[ink.framed(angle) for angle in ANGLES.tolist()] for ink in inks])
        capsules, rows = self.capsules(frames), np.arange(len(inks))[:, None]
        lengths = np.linalg.norm(capsules, axis=-1)
        longest = np.argsort(-lengths.reshape(len(inks), -1), axis=1)[:, :_DECODED_CAPSULES]
        turns, kinds = np.divmod(longest, len(self.typical))
        drawn = self.drawn(capsules[rows, turns, kinds], kinds)
        activations = lengths[rows, turns, kinds] * window(misfits(drawn, frames[rows, turns]) / self.tolerances[kinds])
        merits = activations * (1 + _UPRIGHT_BONUS * np.cos(ANGLES[turns] + np.array(headings)[:, None]))
        classifications = []
        for row, best in enumerate(merits.argmax(axis=1).tolist()):
            kind, turn = int(kinds[row, best]), float(ANGLES[turns[row, best]])
            others = np.where(kinds[row] == kind, 0, activations[row])
            rival = int(kinds[row, others.argmax()]), float(others.max())
            classifications.append(Classification(kind, float(activations[row, best]), turn, drawn[row, best], *rival))
        return classifications

    def heading(self, ink: Ink, classification: Classification) -> float:
        """Refines the classification's `turn` to the angle at which the ink best matches its class's template."""
        frames = np.array([ink.framed(classification.turn + offset).ravel() for offset in _HEADING_OFFSETS.tolist()])
        match = frames @ self._blurred[classification.kind]
        peak = int(np.clip(match.argmax(), 1, len(match) - 2))
        # A parabola through the best match and its two neighbours places the peak between the samples.
        before, top, after = match[peak - 1 : peak + 2].tolist()
        shift = np.clip((after - before) / 2 / max(2 * top - before - after, 1e-6), -1, 1)
        return float(classification.turn + _HEADING_OFFSETS[peak] + shift * (_HEADING_OFFSETS[1] - _HEADING_OFFSETS[0]))
