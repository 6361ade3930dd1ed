"""Lists, renames, forgets, exports and imports taught symbols, in a state folder or on running nodes."""

from collections.abc import Callable
from pathlib import Path
from tempfile import NamedTemporaryFile

from vividnet_ros.capsules.knowledge import knowledge_codec
from vividnet_ros.capsules.knowledge.lessons import EditAction, Knowledge
from vividnet_ros.capsules.semantic.network import CapsuleNetwork
from vividnet_ros.errors import VividNetError
from vividnet_ros.learning.editing import catalogue, edits
from vividnet_ros.learning.editing.capsule_graph import chart
from vividnet_ros.learning.editing.edits import EditRequest
from vividnet_ros.scene.model import Instance

# The default number of training steps for a primitive. Print needs only about 1,000, and the rest is for more varied
# marks. The time to train grows in proportion.
PRIMITIVE_STEPS = 4000


class KnowledgeEditor:
    """Inspects and changes what has been taught. A method that changes it returns what it did, in words."""

    def __init__(self, network: Callable[[], CapsuleNetwork], edit: Callable[[EditRequest], str]) -> None:
        self._network, self._edit = network, edit

    def symbols(self) -> list[catalogue.Symbol]:
        """Returns every trained primitive and taught symbol."""
        return catalogue.symbols(self._network())

    def history(self) -> list[catalogue.Entry]:
        """Returns every lesson and edit, the oldest first."""
        return catalogue.history(self._network().knowledge)

    def graph(self) -> str:
        """Returns the capsule graph, as SVG."""
        return chart(self._network())

    def matched_crop(self, item: Instance) -> bytes | None:
        """Returns the lesson's crop that an object was recognised by, as WebP, or None if there is none."""
        return self._network().gallery.matched_crop(item)

    def train_primitive(
        self,
        name: str,
        folder: str | Path,
        *,
        objects: bool = False,
        size: str = "small",
        rounds: int = 3,
        steps: int = PRIMITIVE_STEPS,
        seed: int = 0,
        device: str = "cpu",
        progress: Callable[[int, float], None] = lambda step, loss: None,
    ) -> str:
        """Learns to read marks from a folder with a subfolder of upright pictures for each class, or IDX files.

        With `objects`, each picture shows a whole object that bears the mark. Nothing changes until it has finished.
        """
        from vividnet_ros.learning.editing.primitive_training import trained_primitive

        # An empty import shows now, and not after the training, if the knowledge cannot be changed.
        self.add_json(knowledge_codec.to_json(Knowledge()))
        settings = objects, size, rounds, steps, seed, device, progress
        exported = knowledge_codec.to_json(
            Knowledge((trained_primitive(self._network(), name, Path(folder), *settings),))
        )
        try:
            return self.add_json(exported)
        except VividNetError as error:
            with NamedTemporaryFile("w", prefix="vividnet-", suffix=".json", delete=False) as file:
                file.write(exported)
            raise VividNetError(f"{error}. The trained primitive is in {file.name}, to import", error.status) from None

    def rename(self, name: str, new_name: str) -> str:
        """Renames a symbol or an attribute."""
        return self._edit(EditRequest(EditAction.RENAME, name, new_name))

    def forget(self, name: str) -> str:
        """Forgets a symbol, a trained primitive, an attribute, or one symbol's attribute, as in "door.opening"."""
        return self._edit(EditRequest(EditAction.FORGET, name))

    def undo(self, number: int = 0) -> str:
        """Takes back the lesson or edit with this number, or else the last."""
        return self._edit(EditRequest(EditAction.UNDO, number=number))

    def to_json(self) -> str:
        """Exports all lessons and trained primitives that still stand, for another robot."""
        return knowledge_codec.to_json(edits.exported(self._network().knowledge))

    def add_json(self, exported: str) -> str:
        """Imports what another robot's `to_json` exported. Symbols of the same name become one."""
        return self._edit(EditRequest(EditAction.IMPORT, json=exported))
