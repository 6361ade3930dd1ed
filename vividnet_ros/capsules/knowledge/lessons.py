"""What the operator has taught, as a log. Its lessons are the stored truth, and capsules are rebuilt from them."""

from dataclasses import dataclass, field, replace
from enum import Enum
from functools import cached_property
from typing import TypeAlias

from vividnet_ros.scene.model import Instance
from vividnet_ros.scene.renames import Renames

MOST_PARTS = 24
# Each view in a lesson is a route that every frame must try.
MOST_VIEWS = 5


class Remedy(str, Enum):
    """What an answer does to the network. The first four are the thesis's (5.3.1)."""

    NEW_ROUTE = "new_route"
    NEW_CAPSULE = "new_capsule"
    MORE_DATA = "more_data"
    NEW_ATTRIBUTE = "new_attribute"
    IGNORE = "ignore"
    COUNTER_EXAMPLE = "counter_example"
    NONE = "none"


class Action(str, Enum):
    RENAME = "rename"
    FORGET = "forget"
    UNDO = "undo"
    IMPORT = "import"


@dataclass(frozen=True)
class Lesson:
    """One answer, with the parts that it was about as they were seen. Its id is the revision that it made.

    `degree` is how much of the attribute they have, where that was said. `denies` is the id of a symbol
    that they are not. `features` are the numbers of those in table 5.1 that held, and `alone` marks a
    decision that no operator made. Where the parts are one primitive, `views` are other looks that its track had.
    """

    id: int
    remedy: Remedy
    symbol: str
    symbol_id: int
    text: str
    parts: tuple[Instance, ...]
    attribute: str = ""
    verb: bool = False
    degree: float | None = None
    denies: int = 0
    features: tuple[int, ...] = ()
    question: int = 0
    alone: bool = False
    views: tuple[Instance, ...] = ()


@dataclass(frozen=True)
class Edit:
    """A change to the entries before it. `targets` are the ids of those that it forgets, undoes or brought in.

    With `new`, the symbol with this id, or else the attribute, is no longer called `old`.
    """

    id: int
    action: Action
    text: str
    targets: tuple[int, ...] = ()
    symbol_id: int = 0
    old: str = ""
    new: str = ""


@dataclass(frozen=True)
class Training:
    """A trained primitive. `specimens` has a typical mark of each class, and `text` says how well it reads them."""

    id: int
    name: str
    text: str
    specimens: tuple[Instance, ...]
    weights: str = field(repr=False)

    @property
    def symbols(self) -> tuple[str, ...]:
        return tuple(item.symbol for item in self.specimens)


Entry: TypeAlias = Lesson | Edit | Training


@dataclass(frozen=True)
class Knowledge:
    entries: tuple[Entry, ...] = ()

    @property
    def revision(self) -> int:
        return self.entries[-1].id if self.entries else 0

    @cached_property
    def edits(self) -> tuple[Edit, ...]:
        return tuple(entry for entry in self.entries if isinstance(entry, Edit))

    @cached_property
    def undone(self) -> frozenset[int]:
        return frozenset(target for edit in self.edits if edit.action is Action.UNDO for target in edit.targets)

    @cached_property
    def names(self) -> dict[int, str]:
        """Today's name for every symbol id that there has been."""
        taught = {e.symbol_id: e.symbol for e in reversed(self.entries) if isinstance(e, Lesson) and e.symbol}
        return taught | {edit.symbol_id: edit.new for edit in self.edits if edit.symbol_id}

    @cached_property
    def renames(self) -> Renames:
        renamings = [edit for edit in self.edits if edit.new]
        renames = Renames(
            frozenset(self.names.values()),
            new_symbols={(e.symbol_id, e.old): self.names[e.symbol_id] for e in renamings if e.symbol_id},
            new_attributes=tuple((e.id, e.old, e.new) for e in renamings if not e.symbol_id),
        )
        taught = (e for e in self.entries if isinstance(e, Lesson) and e.attribute)
        families: dict[str, tuple[str, ...]] = {}
        for own in (e for e in self.entries if isinstance(e, Training)):
            families[own.name] = tuple(dict.fromkeys((*families.get(own.name, ()), *own.symbols)))
        attributes = frozenset(renames.attribute(e.attribute, e.id) for e in taught)
        return replace(renames, attributes=attributes, families=families)

    @cached_property
    def gone(self) -> frozenset[int]:
        """The ids of the entries that are undone or forgotten."""
        forgetting = (edit for edit in self.edits if edit.action is Action.FORGET and edit.id not in self.undone)
        return self.undone.union(*(edit.targets for edit in forgetting))

    @cached_property
    def trainings(self) -> tuple[Training, ...]:
        """Those that stand."""
        return tuple(e for e in self.entries if isinstance(e, Training) and e.id not in self.gone)

    @cached_property
    def lessons(self) -> tuple[Lesson, ...]:
        """Those that stand, with today's names."""
        return tuple(
            replace(e, symbol=self.names.get(e.symbol_id, ""), attribute=self.renames.attribute(e.attribute, e.id))
            for e in self.entries
            if isinstance(e, Lesson) and e.id not in self.gone
        )

    def including(self, *entries: Entry) -> "Knowledge":
        return Knowledge((*self.entries, *entries))
