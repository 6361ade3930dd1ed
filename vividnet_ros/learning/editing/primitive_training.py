"""Trains a primitive that reads marks from a folder of examples, and returns it as an entry of knowledge."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from vividnet_ros.capsules.knowledge.lessons import Training
from vividnet_ros.capsules.marks import mark_training
from vividnet_ros.capsules.marks.classifier import MarkClassifier
from vividnet_ros.capsules.marks.dataset import MIN_PICTURES_TO_HOLD_OUT
from vividnet_ros.capsules.marks.ink import Ink, face_of
from vividnet_ros.capsules.marks.tracing import traced
from vividnet_ros.capsules.marks.weights import MAX_ROUNDS, SIZES, packed
from vividnet_ros.capsules.primitive.frame_pyramid import FramePyramid
from vividnet_ros.capsules.primitive.plugins import Reading, instance_of
from vividnet_ros.capsules.semantic.network import CapsuleNetwork
from vividnet_ros.compute import chosen_device
from vividnet_ros.errors import VividNetError
from vividnet_ros.expressions import names
from vividnet_ros.learning.answers.answer_parser import symbol_name
from vividnet_ros.learning.editing.example_folders import examples_in, ink_in
from vividnet_ros.perception.perceiver import Perceiver
from vividnet_ros.scene.model import Instance
from vividnet_ros.scene.planar.polygons import Array

# The RGB colour that a trained symbol is drawn in by default: nearly black, like print.
_INK_COLOUR = (0.1, 0.1, 0.1)


def check_free(network: CapsuleNetwork, wanted: Sequence[str]) -> None:
    """Raises an error if any of the wanted names is already in use."""
    if taken := [name for name in wanted if name in network.names_in_use]:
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
    """Trains the primitive, and returns its entry, whose text gives its accuracy.

    The arguments, names and examples are all checked before the slow training starts.
    """
    name, device = symbol_name(name), chosen_device(device)
    if size not in SIZES:
        raise names.unknown_name_error("size", size, SIZES)
    if not (1 <= rounds <= MAX_ROUNDS and steps >= 1):
        raise VividNetError(f"it takes 1 to {MAX_ROUNDS} rounds and at least 1 step, not {rounds} and {steps}")
    check_free(network, [name])
    examples = examples_in(folder, seed, mark_finder() if objects else ink_in)
    check_free(network, symbols := _symbols(name, examples.names))
    classifier = mark_training.trained(examples, size, rounds, steps, seed, device, report)
    orders = mark_training.symmetries(classifier, examples)
    specimens = tuple(map(_specimen, symbols, examples.names, classifier.templates, orders))
    classes = f"{len(symbols)} class{'es' * (len(symbols) > 1)}"
    text = f'Trained "{name}" on {np.count_nonzero(~examples.held_out)} pictures in {classes}. '
    return Training(
        1,
        name,
        text + _score_text(mark_training.score(classifier, examples), symbols),
        specimens,
        _packed(classifier, size),
    )


def mark_finder() -> Callable[[Array], Ink | None]:
    """Returns a function that finds the mark on a picture's largest object, in the picture's own orientation."""
    perceiver = Perceiver(CapsuleNetwork())

    def find(picture: Array) -> Ink | None:
        largest = max(perceiver.see(picture).objects, key=lambda item: item.size, default=None)
        face = largest and face_of(largest, FramePyramid(picture).sample, 0.0)
        return face.ink if face else None

    return find


def _symbols(name: str, classes: Sequence[str]) -> list[str]:
    """Returns a symbol for each class, such as `digit_7`. Refuses classes that would get the same symbol."""
    symbols: dict[str, str] = {}
    for class_name in classes:
        if not any(character.isalnum() for character in class_name):
            raise VividNetError(f"the class {class_name!r} needs a letter or a digit in its name")
        symbol = symbol_name("_".join(f"{name} {class_name}".split())).replace(" ", "_")
        if symbols.setdefault(symbol, class_name) != class_name:
            raise VividNetError(f"the classes {symbols[symbol]!r} and {class_name!r} would both be called {symbol!r}")
    return list(symbols)


def _specimen(symbol: str, name: str, picture: Array, symmetry: int) -> Instance:
    """Returns a class's typical instance, traced from its template. A class named by a number gets that value."""
    if (outline := traced(picture)) is None:
        raise VividNetError(f"the network has not learnt to draw {symbol!r}. Train it for more steps")
    value = float(name) if re.fullmatch(r"-?[0-9]{1,9}(\.[0-9]+)?", name) else None
    return instance_of(Reading(symbol, outline, symmetry=symmetry, colour=_INK_COLOUR, value=value), True).moved(0j)


def _packed(classifier: MarkClassifier, size: str) -> str:
    """Returns the classifier's settings and its weights, at half precision, as text for the knowledge file."""
    weights = {name: tensor.numpy() for name, tensor in classifier.network.state_dict().items()}
    halved = {name: array.astype(np.float16) if array.ndim else array for name, array in weights.items()}
    about = {"size": np.array(size), "rounds": np.array(classifier.network.rounds)}
    return packed(halved | about | {"typical": classifier.typical, "tolerances": classifier.tolerances})


def _score_text(score: mark_training.Score | None, symbols: Sequence[str]) -> str:
    if not score:
        needed = MIN_PICTURES_TO_HOLD_OUT
        return f"No class has the {needed} pictures that it takes to hold one out, so its accuracy is unknown."
    mistakes = ", ".join(f"{symbols[truth]} as {symbols[read]} ({count})" for truth, read, count in score.confusions)
    return (
        f"Of {score.total} held out, it names {score.upright:.2%} upright. At random turns it reads {score.read:.2%} "
        f"and rejects {score.rejected:.2%}."
    ) + f" It most often misreads {mistakes}." * bool(mistakes)
