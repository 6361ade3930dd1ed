"""The user's hold on what has been taught, the same for a state folder and for running nodes."""

from collections.abc import Callable

from vividnet_ros.capsules import archive
from vividnet_ros.capsules.knowledge import Action
from vividnet_ros.capsules.network import CapsuleNetwork
from vividnet_ros.learning import catalogue, edits
from vividnet_ros.learning.chart import chart
from vividnet_ros.learning.edits import Change


class Shelf:
    """A method that changes the knowledge returns what it did, in words."""

    def __init__(self, network: Callable[[], CapsuleNetwork], edit: Callable[[Change], str]) -> None:
        self._network, self._edit = network, edit

    def symbols(self) -> list[catalogue.Symbol]:
        return catalogue.symbols(self._network())

    def history(self) -> list[catalogue.Entry]:
        """Every lesson and edit, the oldest first."""
        return catalogue.history(self._network().knowledge)

    def graph(self) -> str:
        """The capsule graph, as SVG."""
        return chart(self._network())

    def rename(self, name: str, new_name: str) -> str:
        """Renames a symbol or an attribute."""
        return self._edit(Change(Action.RENAME, name, new_name))

    def forget(self, name: str) -> str:
        """Forgets a symbol, an attribute, or one symbol's attribute, as in "door.opening"."""
        return self._edit(Change(Action.FORGET, name))

    def undo(self, number: int = 0) -> str:
        """Takes back the lesson or edit with this number, or else the last."""
        return self._edit(Change(Action.UNDO, number=number))

    def to_json(self) -> str:
        """All lessons that stand, for another robot."""
        return archive.to_json(edits.exported(self._network().knowledge))

    def add_json(self, exported: str) -> str:
        """Adds another robot's lessons to these."""
        return self._edit(Change(Action.IMPORT, json=exported))
