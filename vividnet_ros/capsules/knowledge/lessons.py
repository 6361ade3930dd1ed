"""The log of what the operator has taught. Only this log is stored, and the capsules are rebuilt from it."""

from collections import ChainMap, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import cached_property
from typing import TypeAlias

from vividnet_ros.capsules.knowledge.attribute_history import AttributeHistory
from vividnet_ros.scene.model import Instance
from vividnet_ros.scene.spelling import unpunctuated
from vividnet_ros.scene.vocabulary import Vocabulary

# The maximum number of parts in one lesson. The cost of pairing a route's parts with observed ones grows faster than
# their number, and a larger object can be taught as several composites.
MAX_PARTS = 24
# The maximum number of further views in one lesson. Each view becomes a route that every frame must try.
MAX_VIEWS = 5
# The same for a lesson about a look. A view costs only a row of one table, but takes 7 kB of the knowledge.
MAX_LOOKS = 15


class Remedy(str, Enum):
    """What an answer does to the network. The first four are the thesis's (5.3.1)."""

    NEW_ROUTE = "new_route"
    NEW_CAPSULE = "new_capsule"
    MORE_DATA = "more_data"
    NEW_ATTRIBUTE = "new_attribute"
    IGNORE = "ignore"
    COUNTER_EXAMPLE = "counter_example"
    NONE = "none"


class EditAction(str, Enum):
    """The kinds of edit that can be made to the knowledge."""

    RENAME = "rename"
    FORGET = "forget"
    UNDO = "undo"
    IMPORT = "import"


@dataclass(frozen=True)
class Lesson:
    """One answer of the operator, with the parts that it was about, as they were seen.

    `id` is the revision of the knowledge that the lesson made. `degree` is the attribute's value in these parts, from 0
    to 1, if it was stated. `denies` is the id of a symbol that the parts are not, or 0. `features` are the numbers of
    the features of table 5.1 that held, and `question` is the id of the question that was answered, or 0. `alone` marks
    a decision that was made without the operator. If the parts are a single primitive, `views` are other appearances
    that its track had. `unpunctuated` marks a lesson from format 1, which dropped the punctuation in names.

    `crops` has the photo and the mask behind each look in the parts and views, as WebP in base 64, by the look's key.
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
    unpunctuated: bool = False
    crops: Mapping[str, str] = field(default_factory=dict, repr=False)

    @property
    def is_of_a_look(self) -> bool:
        """Whether it is about one primitive that has a look, and so is recognised by appearance."""
        return len(self.parts) == 1 and bool(self.parts[0].look)

    @property
    def is_of_solids(self) -> bool:
        """Whether its parts are solids. They are either all solid or all flat."""
        return self.parts[0].solid is not None


@dataclass(frozen=True)
class Edit:
    """A change to earlier entries of the log: a rename, a forgetting, an undo or an import.

    `targets` are the ids of the entries that it forgets, undoes or imported. A rename changes `old` to `new`, for the
    symbol with `symbol_id`, or for an attribute if that id is 0. So does the undo of a rename. `unpunctuated` is as
    in a `Lesson`.
    """

    id: int
    action: EditAction
    text: str
    targets: tuple[int, ...] = ()
    symbol_id: int = 0
    old: str = ""
    new: str = ""
    unpunctuated: bool = False


@dataclass(frozen=True)
class Training:
    """A trained primitive. `specimens` has a typical mark of each class, and `text` reports its accuracy."""

    id: int
    name: str
    text: str
    specimens: tuple[Instance, ...]
    weights: str = field(repr=False)

    @property
    def symbols(self) -> tuple[str, ...]:
        return tuple(item.symbol for item in self.specimens)


@dataclass(frozen=True)
class FurtherViews:
    """More views for a `lesson` about a look, which a track gathered later. They stand while that lesson does."""

    id: int
    lesson: int
    views: tuple[Instance, ...]
    crops: Mapping[str, str] = field(repr=False)


Entry: TypeAlias = Lesson | Edit | Training | FurtherViews


@dataclass(frozen=True)
class Knowledge:
    """An immutable log of lessons, edits and trained primitives, oldest first, and what follows from it."""

    entries: tuple[Entry, ...] = ()

    @property
    def revision(self) -> int:
        """The id of the newest entry, or 0 if the log is empty."""
        return self.entries[-1].id if self.entries else 0

    @cached_property
    def edits(self) -> tuple[Edit, ...]:
        return tuple(entry for entry in self.entries if isinstance(entry, Edit))

    @cached_property
    def undone(self) -> frozenset[int]:
        """The ids of the entries that have been undone."""
        return frozenset(target for edit in self.edits if edit.action is EditAction.UNDO for target in edit.targets)

    @cached_property
    def names(self) -> dict[int, str]:
        """The current name of every symbol id that has ever been taught."""
        taught = {e.symbol_id: e.symbol for e in reversed(self.entries) if isinstance(e, Lesson) and e.symbol}
        return taught | {edit.symbol_id: edit.new for edit in self.edits if edit.symbol_id}

    @cached_property
    def attribute_history(self) -> AttributeHistory:
        """The taught attributes, followed through the whole log."""
        history = AttributeHistory()
        for entry in self.entries:
            if isinstance(entry, Lesson) and entry.attribute:
                history.teach(entry.id, entry.attribute)
            elif not isinstance(entry, Edit) or entry.symbol_id:
                continue
            elif entry.action is EditAction.RENAME:
                history.rename(entry.id, entry.old, entry.new)
            elif entry.new:
                history.undo_rename(entry.id, min(entry.targets, default=0), entry.new)
            else:
                history.remove(entry.id, Knowledge(tuple(e for e in self.edits if e.id <= entry.id)).removed_ids)
        return history

    @cached_property
    def vocabulary(self) -> Vocabulary:
        """The mapping from earlier names of symbols and attributes to their current names."""
        families: dict[str, tuple[str, ...]] = {}
        for training in (e for e in self.entries if isinstance(e, Training)):
            families[training.name] = tuple(dict.fromkeys((*families.get(training.name, ()), *training.symbols)))
        return Vocabulary(
            frozenset(self.names.values()),
            self.attribute_history.names,
            {(e.symbol_id, e.old): self.names[e.symbol_id] for e in self.edits if e.symbol_id},
            self.attribute_history.new_names,
            families,
            self._unpunctuated_names(),
        )

    def _unpunctuated_names(self) -> dict[str, tuple[str, ...]]:
        """Returns the names from format 1, each with the sentences of the lessons that show how it was typed."""
        found = {edit.new: list[str]() for edit in self.edits if edit.unpunctuated and edit.new}
        for lesson in (e for e in self.entries if isinstance(e, Lesson) and e.unpunctuated and e.id not in self.undone):
            stored = list(filter(None, (lesson.attribute, lesson.symbol)))
            # An answer in typed fields has only the stored names as its text.
            typed = unpunctuated(lesson.text) if lesson.text != " ".join(stored) else ""
            for name in stored:
                found.setdefault(name, []).extend([lesson.text] * (f" {name} " in f" {typed} "))
        return {name: tuple(sentences) for name, sentences in found.items()}

    @cached_property
    def removed_ids(self) -> frozenset[int]:
        """The ids of the entries that are undone or forgotten."""
        forgetting = (edit for edit in self.edits if edit.action is EditAction.FORGET and edit.id not in self.undone)
        return self.undone.union(*(edit.targets for edit in forgetting))

    @cached_property
    def trainings(self) -> tuple[Training, ...]:
        """The trained primitives that are neither undone nor forgotten."""
        return tuple(e for e in self.entries if isinstance(e, Training) and e.id not in self.removed_ids)

    @cached_property
    def lessons(self) -> tuple[Lesson, ...]:
        """The lessons that are neither undone nor forgotten, with the current names of symbols and attributes.

        Each has the further views that were gathered for it.
        """
        further = defaultdict[int, list[FurtherViews]](list)
        for entry in (e for e in self.entries if isinstance(e, FurtherViews) and e.id not in self.removed_ids):
            further[entry.lesson].append(entry)
        return tuple(
            replace(
                e, symbol=self.names.get(e.symbol_id, ""), attribute=self.vocabulary.attribute(e.attribute, e.id),
                views=(*e.views, *(view for more in further[e.id] for view in more.views)),
                crops=dict(ChainMap(dict(e.crops), *(dict(more.crops) for more in further[e.id]))),
            )
            for e in self.entries
            if isinstance(e, Lesson) and e.id not in self.removed_ids
        )  # fmt: skip

    def including(self, *entries: Entry) -> "Knowledge":
        """Returns a copy with these entries appended."""
        return Knowledge((*self.entries, *entries))
