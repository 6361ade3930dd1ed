"""Follows each taught attribute through its renames, since the log refers to attributes by name alone."""

from collections.abc import Collection
from dataclasses import dataclass, field


@dataclass(eq=False)
class _Attribute:
    """One attribute. `renames` maps the id of each rename that is not undone to the name that it gave."""

    first_name: str
    name: str
    lessons: set[int] = field(default_factory=set)
    renames: dict[int, str] = field(default_factory=dict)


class AttributeHistory:
    """Works out which attribute a name meant at each revision. It is given the log's entries in order."""

    def __init__(self) -> None:
        self._attributes: list[_Attribute] = []
        self._standing: list[_Attribute] = []
        # For each name, the revisions at which it took on a meaning, with that meaning.
        self._meanings: dict[str, list[tuple[int, _Attribute]]] = {}

    @property
    def names(self) -> frozenset[str]:
        """The current names of all attributes, including forgotten ones."""
        return frozenset(attribute.name for attribute in self._attributes)

    @property
    def shared_names(self) -> set[str]:
        """The names that belong to more than one of the attributes that have a standing lesson."""
        names = [attribute.name for attribute in self._standing]
        return {name for name in names if names.count(name) > 1}

    @property
    def new_names(self) -> dict[str, tuple[tuple[int, str], ...]]:
        """For each name that has been changed, (revision, current name) of each attribute that it came to mean."""
        return {
            name: tuple((revision, attribute.name) for revision, attribute in meanings)
            for name, meanings in self._meanings.items()
            if any(attribute.name != name for _, attribute in meanings)
        }

    def name_without(self, rename: int) -> str:
        """Returns what the attribute that this rename changed is called by its other renames, or by its lessons."""
        for attribute in (attribute for attribute in self._attributes if rename in attribute.renames):
            return (attribute.first_name, *(new for edit, new in attribute.renames.items() if edit != rename))[-1]
        return ""

    def teach(self, lesson: int, name: str) -> None:
        """Adds a lesson to the attribute of that name. A forgotten attribute counts only if it was not renamed."""
        candidates = (*self._standing, *(attribute for attribute in self._attributes if not attribute.renames))
        if not (attribute := next((attribute for attribute in candidates if attribute.name == name), None)):
            self._attributes.append(attribute := _Attribute(name, name))
        attribute.lessons.add(lesson)
        self._standing += [attribute] * (attribute not in self._standing)
        self._note_meanings(lesson)

    def rename(self, edit: int, old: str, new: str) -> None:
        """Renames the standing attribute that is called `old`."""
        for attribute in (attribute for attribute in self._standing if attribute.name == old):
            attribute.name = attribute.renames[edit] = new
        self._note_meanings(edit)

    def undo_rename(self, edit: int, rename: int, new: str) -> None:
        """Takes a rename back, which leaves its attribute with the name `new`."""
        for attribute in (attribute for attribute in self._attributes if rename in attribute.renames):
            attribute.name = new
            del attribute.renames[rename]
        self._note_meanings(edit)

    def remove(self, edit: int, removed: Collection[int]) -> None:
        """Notes which entries are undone or forgotten after this edit."""
        self._standing = [attribute for attribute in self._attributes if attribute.lessons.difference(removed)]
        self._note_meanings(edit)

    def _note_meanings(self, revision: int) -> None:
        for attribute in self._standing:
            meanings = self._meanings.setdefault(attribute.name, [])
            if not meanings or meanings[-1][1] is not attribute:
                meanings.append((revision, attribute))
