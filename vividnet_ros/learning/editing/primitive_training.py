"""Trains a primitive from a folder of examples, and makes it an entry of knowledge."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from vividnet_ros.capsules.knowledge.lessons import Training
from vividnet_ros.capsules.marks import mark_training
from vividnet_ros.capsules.marks.classifier import MarkClassifier
from vividnet_ros.capsules.marks.dataset import FEWEST_TO_SPARE
from vividnet_ros.capsules.marks.ink import Ink, face_of
from vividnet_ros.capsules.marks.tracing import traced
from vividnet_ros.capsules.marks.weights import MOST_ROUNDS, SIZES, packed
from vividnet_ros.capsules.primitive.frame_pyramid import FramePyramid
from vividnet_ros.capsules.primitive.plugins import Reading, instance_of
from vividnet_ros.capsules.semantic.network import CapsuleNetwork
from vividnet_ros.compute import torch_device
from vividnet_ros.errors import VividNetError
from vividnet_ros.expressions import names
from vividnet_ros.learning.answers.answer_parser import symbol_name
from vividnet_ros.learning.editing.example_folders import examples_in, ink_in
from vividnet_ros.perception.perceiver import Perceiver
from vividnet_ros.scene.model import Instance
from vividnet_ros.scene.planar.polygons import Array

_INK = (0.1, 0.1, 0.1)


def check_free(network: CapsuleNetwork, wanted: Sequence[str]) -> None:
    if taken := [name for name in wanted if name in network.in_use]:
        raise VividNetError(f"the name {taken[0]!r} is already in use. Choose another, or forget that first")


def trained_primitive(
    network: CapsuleNetwork,
    name: str,
    folder: Path,
    objects: bool,
    size: str,
    rounds: int,
    steps: int,
    seed: int,
    device: str,
    report: Callable[[int, float], None],
) -> Training:
    """All that can be refused is, before the training starts. The entry's text says how well it reads."""
    name, device = symbol_name(name), str(torch_device(device))
    if size not in SIZES:
        raise names.unknown("size", size, SIZES)
    if not (1 <= rounds <= MOST_ROUNDS and steps >= 1):
        raise VividNetError(f"it takes 1 to {MOST_ROUNDS} rounds and at least 1 step, not {rounds} and {steps}")
    check_free(network, [name])
    examples = examples_in(folder, seed, mark_finder() if objects else ink_in)
    check_free(network, symbols := _symbols(name, examples.names))
    judge = mark_training.trained(examples, size, rounds, steps, seed, device, report)
    orders = mark_training.symmetries(judge, examples)
    specimens = tuple(map(_specimen, symbols, examples.names, judge.templates, orders))
    classes = f"{len(symbols)} class{'es' * (len(symbols) > 1)}"
    text = f'Trained "{name}" on {np.count_nonzero(~examples.held_out)} pictures in {classes}. '
    return Training(
        1, name, text + _scored(mark_training.score(judge, examples), symbols), specimens, _packed(judge, size)
    )


def mark_finder() -> Callable[[Array], Ink | None]:
    """Finds the mark on a picture's largest object, as the picture has it."""
    perceiver = Perceiver(CapsuleNetwork())

    def find(picture: Array) -> Ink | None:
        largest = max(perceiver.see(picture).objects, key=lambda item: item.size, default=None)
        face = largest and face_of(largest, FramePyramid(picture).sample, 0.0)
        return face.ink if face else None

    return find


def _symbols(name: str, classes: Sequence[str]) -> list[str]:
    symbols: dict[str, str] = {}
    for own in classes:
        if not any(character.isalnum() for character in own):
            raise VividNetError(f"the class {own!r} needs a letter or a digit in its name")
        symbol = symbol_name("_".join(f"{name} {own}".split())).replace(" ", "_")
        if symbols.setdefault(symbol, own) != own:
            raise VividNetError(f"the classes {symbols[symbol]!r} and {own!r} would both be called {symbol!r}")
    return list(symbols)


def _specimen(symbol: str, name: str, picture: Array, symmetry: int) -> Instance:
    if (outline := traced(picture)) is None:
        raise VividNetError(f"the network has not learnt to draw {symbol!r}. Train it for more steps")
    value = float(name) if re.fullmatch(r"-?[0-9]{1,9}(\.[0-9]+)?", name) else None
    return instance_of(Reading(symbol, outline, symmetry=symmetry, colour=_INK, value=value), True).moved(0j)


def _packed(judge: MarkClassifier, size: str) -> str:
    weights = {name: own.numpy() for name, own in judge.network.state_dict().items()}
    halved = {name: own.astype(np.float16) if own.ndim else own for name, own in weights.items()}
    about = {"size": np.array(size), "rounds": np.array(judge.network.rounds)}
    return packed(halved | about | {"typical": judge.typical, "tolerances": judge.tolerances})


def _scored(score: mark_training.Score | None, symbols: Sequence[str]) -> str:
    if not score:
        return f"No class has the {FEWEST_TO_SPARE} pictures that it takes to hold one out, so its accuracy is unknown."
    mistakes = ", ".join(f"{symbols[truth]} as {symbols[read]} ({count})" for truth, read, count in score.confusions)
    return (
        f"Of {score.total} held out, it names {score.upright:.2%} upright. At random turns it reads {score.read:.2%} "
        f"and rejects {score.rejected:.2%}."
    ) + f" It most often misreads {mistakes}." * bool(mistakes)
