"""Keeps a state folder's physics model on disk."""

import threading
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

from vividnet_ros.capsules.semantic.network import CapsuleNetwork
from vividnet_ros.files import replace_file, version_of
from vividnet_ros.physics.identification.study import Study
from vividnet_ros.physics.model import model_codec
from vividnet_ros.physics.model.physics_model import PhysicsModel
from vividnet_ros.physics.model.property_report import Property, properties
from vividnet_ros.physics.model.statements import restated
from vividnet_ros.scene.model import Instance
from vividnet_ros.scene.planar.shapes import SHAPES


def _drawings(network: CapsuleNetwork, model: PhysicsModel) -> dict[str, Instance]:
    """What was stated of a forgotten symbol stands, in case of an undo, so it must be within reach."""
    primitives = {symbol: Instance(symbol, shape.symbol_id) for symbol, shape in SHAPES.items()}
    examples = (said.example for said in model.statements if said.example and said.symbol_id not in network.by_id)
    forgotten = {f"forgotten {example.symbol}": example for example in examples}
    return (
        forgotten
        | primitives
        | network.added_specimens
        | {symbol: network.decode(symbol) for symbol in network.capsules}
    )


class ModelStore:
    """The one owner of the model. A change is on disk before `model` shows it, and `announce` hears of it."""

    def __init__(self, state: Path, announce: Callable[[PhysicsModel], None] = lambda model: None) -> None:
        self._path, self._announce, self._changing = state / "physics.json", announce, threading.Lock()
        self._read: tuple[int, ...] | None = None
        self.model = PhysicsModel()
        self.refresh()

    def refresh(self) -> PhysicsModel:
        """Reads the model, if the file has changed since it was last read."""
        if self._path.exists() and (version := version_of(self._path)) != self._read:
            self.model, self._read = model_codec.from_json(self._path.read_bytes(), str(self._path)), version
        return self.model

    def properties(self, network: CapsuleNetwork) -> list[Property]:
        return properties(self.model, _drawings(network, self.model))

    def restate(self, subject: str, changes: Mapping[str, float | None], network: CapsuleNetwork) -> None:
        with self._changing:
            self._keep(restated(self.model, subject, changes, _drawings(network, self.model)))

    def adopt(self, learnt: PhysicsModel, study: Study) -> Study:
        """Takes the outcome of learning. What was stated in the meantime stands."""
        with self._changing:
            if study.adopted:
                statements = self.model.in_unit(learnt.unit).statements
                self._keep(replace(learnt, statements=statements, revision=self.model.revision + 1))
            return replace(study, revision=self.model.revision)

    def _keep(self, model: PhysicsModel) -> None:
        replace_file(self._path, model_codec.to_json(model).encode())
        self.model, self._read = model, version_of(self._path)
        self._announce(model)
