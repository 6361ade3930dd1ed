"""Keeps a state folder's physics model on disk."""

import threading
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

from vividnet_ros.capsules.semantic.network import CapsuleNetwork
from vividnet_ros.expressions.names import normal_name
from vividnet_ros.files import replace_file, version_of
from vividnet_ros.physics.identification.study import Study
from vividnet_ros.physics.model import model_codec
from vividnet_ros.physics.model.physics_model import PhysicsModel
from vividnet_ros.physics.model.property_report import Property, properties
from vividnet_ros.physics.model.statements import WORLD, restated
from vividnet_ros.scene.model import Instance
from vividnet_ros.scene.planar.shapes import SHAPES


def _drawings(network: CapsuleNetwork, model: PhysicsModel) -> dict[str, Instance]:
    """Returns an example instance of each symbol that properties can be stated for.

    Statements about a forgotten symbol are kept in case of an undo, so it is listed too, as "forgotten NAME".
    """
    primitives = {symbol: Instance(symbol, shape.symbol_id) for symbol, shape in SHAPES.items()}
    examples = (
        statement.example
        for statement in model.statements
        if statement.example and statement.symbol_id not in network.by_id
    )
    forgotten = {f"forgotten {example.symbol}": example for example in examples}
    return (
        forgotten
        | primitives
        | network.added_specimens
        | {symbol: network.decode(symbol) for symbol in network.capsules}
    )


class ModelStore:
    """Owns the physics model. Each change is written to disk, then shown in `model`, and then passed to `announce`."""

    def __init__(self, state: Path, announce: Callable[[PhysicsModel], None] = lambda model: None) -> None:
        self._path, self._announce, self._lock = state / "physics.json", announce, threading.Lock()
        self._file_version: tuple[int, ...] | None = None
        self.model = PhysicsModel()
        self.refresh()

    def refresh(self) -> PhysicsModel:
        """Returns the model, after reading it again if the file has changed."""
        if self._path.exists() and (version := version_of(self._path)) != self._file_version:
            self.model, self._file_version = model_codec.from_json(self._path.read_bytes(), str(self._path)), version
        return self.model

    def properties(self, network: CapsuleNetwork) -> list[Property]:
        """Lists the learnt and stated properties for the user."""
        return properties(self.model, _drawings(network, self.model))

    def restate(self, subject: str, changes: Mapping[str, float | None], network: CapsuleNetwork) -> None:
        """States properties of the world, a kind or a symbol. A value of None withdraws a statement."""
        vocabulary = network.knowledge.vocabulary
        subject = vocabulary.look_up(normal_name(subject), vocabulary.all_symbols | {WORLD})
        with self._lock:
            self._save(restated(self.model, subject, changes, _drawings(network, self.model)))

    def adopt(self, learnt: PhysicsModel, study: Study) -> Study:
        """Saves a learnt model if its study adopted it, and returns the study with the current revision.

        The current statements are kept, including any that were made while learning ran.
        """
        with self._lock:
            if study.adopted:
                statements = self.model.in_unit(learnt.unit).statements
                self._save(replace(learnt, statements=statements, revision=self.model.revision + 1))
            return replace(study, revision=self.model.revision)

    def _save(self, model: PhysicsModel) -> None:
        replace_file(self._path, model_codec.to_json(model).encode())
        self.model, self._file_version = model, version_of(self._path)
        self._announce(model)
