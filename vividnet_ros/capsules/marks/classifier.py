"""A capsule network's verdict on some ink, at whatever turn that lies. Length and reconstruction both must agree."""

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

ANGLES = math.tau * np.arange(TURNS) / TURNS
# So many of the longest capsules, over all turns and classes, are decoded.
_CANDIDATES = 4
# A 6 is a 9 upside down, so of two equal readings the more upright wins.
_UPRIGHT = 0.03
_NEARBY = np.linspace(-0.75, 0.75, 7) * math.tau / TURNS


class Classification(NamedTuple):
    """The decoder's `picture` of the class `kind` is upright at this `turn`."""

    kind: int
    p: float
    turn: float
    picture: Array
    rival: int
    rival_p: float


def misfits(drawn: Array, seen: Array) -> Array:
    """0 for equal pictures, and 1 where they share no ink."""
    return ((drawn - seen) ** 2).sum(axis=(-2, -1)) / ((drawn**2 + seen**2).sum(axis=(-2, -1)) + 1e-6)


class MarkClassifier:
    """`typical` has each class's mean capsule, and `tolerances` the misfit at which its agreement falls to a half."""

    def __init__(self, network: CapsNet, typical: Array, tolerances: Array) -> None:
        self.network, self.typical, self.tolerances = network.eval().requires_grad_(False), typical, tolerances
        self.templates = self.drawn(typical, np.arange(len(typical)))
        blurred = np.array([cv2.GaussianBlur(own, (0, 0), 1.0) for own in self.templates])
        self._blurred = blurred.reshape(len(typical), -1)

    @classmethod
    def of(cls, arrays: Mapping[str, Array]) -> "MarkClassifier":
        network = CapsNet(len(arrays["typical"]), str(arrays["size"]), int(arrays["rounds"]))
        network.load_state_dict({name: torch.from_numpy(arrays[name]) for name in network.state_dict()})
        return cls(network, arrays["typical"], arrays["tolerances"])

    def capsules(self, pictures: Array) -> Array:
        """(…, classes, dimensions), of (…, side, side) pictures."""
        flat = torch.from_numpy(pictures.reshape(-1, 1, *pictures.shape[-2:]))
        found = torch.cat([self.network(some) for some in flat.split(8 * TURNS)]).numpy()
        return found.reshape(*pictures.shape[:-2], *found.shape[1:])

    def drawn(self, capsules: Array, classes: Array) -> Array:
        """(…, side, side), of (…, dimensions) capsules."""
        flat = torch.from_numpy(capsules.reshape(classes.size, -1)), torch.from_numpy(classes.ravel())
        return self.network.decode(*flat).numpy().reshape(*classes.shape, self.network.side, -1)

    def __call__(self, inks: Sequence[Ink], headings: Sequence[float]) -> list[Classification]:
        """`headings` are the angles of the inks' own pictures, in one where upright is 0."""
        frames = np.array([[ink.framed(angle) for angle in ANGLES.tolist()] for ink in inks])
        capsules, rows = self.capsules(frames), np.arange(len(inks))[:, None]
        lengths = np.linalg.norm(capsules, axis=-1)
        longest = np.argsort(-lengths.reshape(len(inks), -1), axis=1)[:, :_CANDIDATES]
        turns, kinds = np.divmod(longest, len(self.typical))
        drawn = self.drawn(capsules[rows, turns, kinds], kinds)
        ps = lengths[rows, turns, kinds] * window(misfits(drawn, frames[rows, turns]) / self.tolerances[kinds])
        merits = ps * (1 + _UPRIGHT * np.cos(ANGLES[turns] + np.array(headings)[:, None]))
        verdicts = []
        for row, best in enumerate(merits.argmax(axis=1).tolist()):
            kind, turn = int(kinds[row, best]), float(ANGLES[turns[row, best]])
            others = np.where(kinds[row] == kind, 0, ps[row])
            rival = int(kinds[row, others.argmax()]), float(others.max())
            verdicts.append(Classification(kind, float(ps[row, best]), turn, drawn[row, best], *rival))
        return verdicts

    def heading(self, ink: Ink, verdict: Classification) -> float:
        """Finer than the verdict's turn: the angle at which the ink lies best on its class's typical drawing."""
        frames = np.array([ink.framed(verdict.turn + own).ravel() for own in _NEARBY.tolist()])
        match = frames @ self._blurred[verdict.kind]
        peak = int(np.clip(match.argmax(), 1, len(match) - 2))
        before, top, after = match[peak - 1 : peak + 2].tolist()
        shift = np.clip((after - before) / 2 / max(2 * top - before - after, 1e-6), -1, 1)
        return float(verdict.turn + _NEARBY[peak] + shift * (_NEARBY[1] - _NEARBY[0]))
