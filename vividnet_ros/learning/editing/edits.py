"""Builds the log entries that rename, forget, undo and import knowledge, and prepares knowledge for export."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from vividnet_ros.capsules.appearance.look import key_of
from vividnet_ros.capsules.knowledge import knowledge_codec
from vividnet_ros.capsules.knowledge.lessons import (
    MAX_LOOKS,
    MAX_PARTS,
    Edit,
    EditAction,
    Entry,
    FurtherViews,
    Knowledge,
    Lesson,
    Training,
)
from vividnet_ros.capsules.semantic.alignment import alike
from vividnet_ros.capsules.semantic.capsule import Capsule
from vividnet_ros.capsules.semantic.network import CapsuleNetwork
from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.expressions import names
from vividnet_ros.learning.answers.answer_parser import attribute_name, symbol_name
from vividnet_ros.scene.model import FIRST_TAUGHT_ID, Instance
from vividnet_ros.scene.spelling import MAX_SENTENCE_LENGTH, folded

# Two lessons are duplicates if their parts differ by less than this share of the tolerance. A lesson that was exported
# and comes back differs by rounding alone.
_IDENTICAL = 0.01


@dataclass(frozen=True)
class EditRequest:
    """A request for an edit. Each action reads the fields that it needs."""

    action: EditAction
    name: str = ""
    new_name: str = ""
    number: int = 0
    json: str = ""


def entries_for(change: EditRequest, network: CapsuleNetwork) -> tuple[Entry, ...]:
    """Returns the entries to add to the log for this request. The last entry's text says what was done."""
    if change.action is EditAction.IMPORT:
        return _imported(network, knowledge_codec.from_json(change.json, "the import"))
    if change.action is EditAction.UNDO:
        return (_undo(network.knowledge, change.number),)
    if training := _training_of(network.knowledge, change):
        return (Edit(network.knowledge.revision + 1, EditAction.FORGET, f'Forgot "{training.name}".', (training.id,)),)
    if change.action is EditAction.FORGET:
        return (_forget(network, change.name),)
    return (_rename(network, change.name, change.new_name),)


def _training_of(knowledge: Knowledge, change: EditRequest) -> Training | None:
    """Returns the trained primitive to forget, if the request names one. Refuses any other edit of it."""
    known = knowledge.vocabulary.all_symbols | knowledge.vocabulary.attributes
    name = knowledge.vocabulary.look_up(names.normal_name(change.name), known)
    for training in (training for training in knowledge.trainings if name in (training.name, *training.symbols)):
        if change.action is EditAction.FORGET and name == training.name:
            return training
        raise VividNetError(
            f"the trained primitive {training.name!r} keeps its names, and is only forgotten as a whole"
        )
    return None


def _resolve_name(network: CapsuleNetwork, name: str) -> tuple[Capsule | None, str]:
    """Returns the capsule and the attribute that a name such as `door`, `opening` or `door.opening` refers to."""
    name, vocabulary = names.normal_name(name), network.knowledge.vocabulary
    attributes = {known for capsule in network.capsules.values() for known in capsule.taught_attributes}
    # A name may hold dots of its own, so the whole is tried first, and then each dot as the one before an attribute.
    if (whole := vocabulary.look_up(name, vocabulary.symbols | attributes)) in network.capsules:
        return network.capsules[whole], ""
    if whole in attributes:
        return None, whole
    for dot in reversed([at for at, character in enumerate(name[:MAX_SENTENCE_LENGTH]) if character == "."]):
        if capsule := network.capsules.get(vocabulary.look_up(name[:dot].strip(), vocabulary.symbols)):
            taught = capsule.taught_attributes
            if (attribute := vocabulary.look_up(name[dot + 1 :].strip(), taught)) in taught:
                return capsule, attribute
            raise names.unknown_name_error(f"attribute of {capsule.symbol}:", attribute, taught, Status.UNKNOWN_OBJECT)
    known = (*network.names_in_use - network.added_specimens.keys(), *attributes)
    raise names.unknown_name_error("name", name, known, Status.UNKNOWN_OBJECT)


def _rename(network: CapsuleNetwork, name: str, new_name: str) -> Edit:
    """Returns the edit that renames a symbol or an attribute.

    An attribute is renamed in all capsules at once, since they inherit it from each other.
    """
    (capsule, attribute), number = _resolve_name(network, name), network.knowledge.revision + 1
    if attribute:
        new = attribute_name(new_name)
        _check_free("an attribute", attribute, new, {lesson.attribute for lesson in network.knowledge.lessons})
        return Edit(number, EditAction.RENAME, f'Renamed "{attribute}" to "{new}".', old=attribute, new=new)
    assert capsule
    _check_free("a symbol", capsule.symbol, new := symbol_name(new_name), network.capsules)
    text = f'Renamed "{capsule.symbol}" to "{new}".'
    return Edit(number, EditAction.RENAME, text, (), capsule.symbol_id, capsule.symbol, new)


def _check_free(what: str, old: str, new: str, taken: Collection[str]) -> None:
    """Raises an error if the new name is taken. A name may be renamed to another spelling of itself."""
    for name in (name for name in taken if name == new or (name != old and folded(name) == folded(new))):
        raise VividNetError(f"there is {what} called {name!r} already")


def _forget(network: CapsuleNetwork, name: str) -> Edit:
    """Returns the edit that forgets a symbol's or an attribute's lessons.

    A composite that had the forgotten symbol as a part is still recognised, by that symbol's own parts. Lessons that
    are forgotten already are included, so that they stay forgotten if only the earlier edit is undone.
    """
    (capsule, attribute), knowledge = _resolve_name(network, name), network.knowledge
    targets = tuple(
        entry.id
        for entry in knowledge.entries
        if isinstance(entry, Lesson)
        and entry.id not in knowledge.undone
        and (not capsule or knowledge.names.get(entry.symbol_id) == capsule.symbol)
        and attribute in ("", knowledge.vocabulary.attribute(entry.attribute, entry.id))
    )
    what = " of ".join(f'"{word}"' for word in (attribute, capsule and capsule.symbol) if word)
    left = {lesson.symbol_id for lesson in knowledge.lessons if lesson.id not in targets}
    gone = [known.symbol for known in network.by_id.values() if attribute and known.symbol_id not in left]
    said = "".join(f' There was no other example of "{symbol}", so that is gone too.' for symbol in gone)
    return Edit(knowledge.revision + 1, EditAction.FORGET, f"Forgot {what}.{said}", targets)


def _undo(knowledge: Knowledge, number: int = 0) -> Edit:
    """Returns the edit that undoes the entry with this number, or with 0 the last entry that still stands."""
    undoings = {edit.id for edit in knowledge.edits if edit.action is EditAction.UNDO}
    standing = {e.id: e for e in knowledge.entries if e.id not in knowledge.undone and e.id not in undoings}
    # The operator did not add the further views, and means something earlier by the last entry.
    last = max((e.id for e in standing.values() if not isinstance(e, FurtherViews)), default=0)
    if not (entry := standing.get(number or last)):
        cause = (
            "is undone already"
            if number in knowledge.undone
            else "is an undo"
            if number in undoings
            else "does not exist"
        )
        raise VividNetError(f"entry {number} {cause}" if number else "there is nothing to undo", Status.UNKNOWN_OBJECT)
    edit = Edit(knowledge.revision + 1, EditAction.UNDO, f"Undid {entry.id}: {summary(entry, knowledge)}", (entry.id,))
    if isinstance(entry, Edit) and entry.action is EditAction.IMPORT:
        edit = replace(edit, targets=(entry.id, *entry.targets))
    elif isinstance(entry, Edit) and entry.action is EditAction.RENAME:
        old, new = _names_around_undo(knowledge, entry)
        edit = replace(edit, text=f'{edit.text} It is called "{new}".', symbol_id=entry.symbol_id, old=old, new=new)
    # The capsule network refuses two symbols of one name in the same way.
    if twice := knowledge.including(edit).attribute_history.shared_names - knowledge.attribute_history.shared_names:
        raise VividNetError(f"two attributes would be called {min(twice)!r}. Rename the one in use first")
    return edit


def _names_around_undo(knowledge: Knowledge, rename: Edit) -> tuple[str, str]:
    """Returns the present name of what was renamed, and the name that its last remaining rename or its lessons give."""
    if not (symbol_id := rename.symbol_id):
        present = knowledge.vocabulary.attribute(rename.new, rename.id)
        return present, knowledge.attribute_history.name_without(rename.id) or rename.old
    renames = [e for e in knowledge.edits if e.action is EditAction.RENAME and e.symbol_id == symbol_id]
    remaining = (e.new for e in renames if e.id != rename.id and e.id not in knowledge.undone)
    return knowledge.names[symbol_id], (renames[0].old, *remaining)[-1]


def summary(entry: Entry, knowledge: Knowledge) -> str:
    """Returns what the entry did. A lesson is described with the current names."""
    if isinstance(entry, FurtherViews):
        return f"Kept {len(entry.views)} more view{'s' * (len(entry.views) > 1)} for lesson {entry.lesson}."
    if not isinstance(entry, Lesson):
        return entry.text
    attribute = knowledge.vocabulary.attribute(entry.attribute, entry.id)
    said = [
        *[f'"{knowledge.names.get(entry.symbol_id)}"'] * bool(entry.symbol_id),
        *[attribute if entry.degree is None else f"{attribute} at {entry.degree:g}"] * bool(attribute),
        *[f'not "{knowledge.names.get(entry.denies)}"'] * bool(entry.denies),
    ]
    return (
        f"{entry.remedy.value.replace('_', ' ')}{': ' * bool(said)}{', '.join(said)}{' (decided alone)' * entry.alone}"
    )


def exported(knowledge: Knowledge) -> Knowledge:
    """Returns the lessons and trained primitives that stand, renumbered, without what was undone or forgotten."""
    return Knowledge(tuple(_entries_to_add(knowledge, CapsuleNetwork())))


def _imported(network: CapsuleNetwork, other: Knowledge) -> tuple[Entry, ...]:
    """Checks the other knowledge, and returns the entries that import it, which can be undone as one."""
    for lesson in other.lessons:
        if len(lesson.parts) > MAX_PARTS:
            raise VividNetError(f"lesson {lesson.id} is over the limit of {MAX_PARTS} parts", Status.OVER_LIMIT)
        for name, normal in ((lesson.symbol, symbol_name), (lesson.attribute, attribute_name)):
            if name and normal(name) != name:
                raise VividNetError(f"{name!r}, in lesson {lesson.id}, is not a name. It would be {normal(name)!r}")
    for name in (
        name for training in other.trainings for name in (training.name, *training.symbols) if symbol_name(name) != name
    ):
        raise VividNetError(f"{name!r}, of a trained primitive, is not a name. It would be {symbol_name(name)!r}")
    entries = _entries_to_add(other, network)
    entries += _views_to_add(other, network.knowledge, network.knowledge.revision + len(entries) + 1)
    if not entries or (not other.lessons and len(entries) == 1):
        return tuple(entries)
    trained = "".join(f', and the primitive "{entry.name}"' for entry in entries if isinstance(entry, Training))
    views = sum(len(entry.views) for entry in entries if isinstance(entry, FurtherViews))
    trained += f", and {views} more view{'s' * (views > 1)}" * bool(views)
    text = f"Imported {sum(isinstance(entry, Lesson) for entry in entries)} of {len(other.lessons)} lessons{trained}."
    return (*entries, Edit(entries[-1].id + 1, EditAction.IMPORT, text, tuple(entry.id for entry in entries)))


def _entries_to_add(other: Knowledge, network: CapsuleNetwork) -> list[Entry]:
    """Returns the other knowledge's trained primitives and lessons, renumbered to follow the network's log.

    Symbols of the same name become one, and whatever the network already has is left out.
    """
    known = network.knowledge
    here = {(training.name, training.weights) for training in known.trainings}
    trainings = (training for training in other.trainings if (training.name, training.weights) not in here)
    entries: list[Entry] = [
        replace(training, id=number) for number, training in enumerate(trainings, known.revision + 1)
    ]
    first = known.revision + len(entries) + 1
    capsules = CapsuleNetwork(other).by_id
    # Either side may have stored a name without its punctuation.
    theirs = {capsule.symbol for capsule in capsules.values()}
    merged = {other.vocabulary.same_name(name, theirs): name for name in network.capsules} | {
        name: same
        for name in theirs
        if (same := known.vocabulary.same_name(name, network.capsules)) in network.capsules
    }
    ids = {n: network.capsules[merged[new.symbol]].symbol_id for n, new in capsules.items() if new.symbol in merged}
    wanted = [
        lesson
        for lesson in (replace(lesson, symbol=merged.get(lesson.symbol, lesson.symbol)) for lesson in other.lessons)
        if ((lesson.symbol_id or lesson.denies) in capsules or not (lesson.symbol_id or lesson.denies))
        and not any(_same_lesson(lesson, existing, ids) for existing in known.lessons)
    ]
    for number, lesson in enumerate(wanted, first):
        if lesson.symbol_id:
            ids.setdefault(lesson.symbol_id, FIRST_TAUGHT_ID + number)
    for number, lesson in enumerate(wanted, first):
        parts, symbol_id = _renumbered(lesson.parts, ids), ids.get(lesson.symbol_id, 0)
        entries.append(
            replace(lesson, id=number, symbol_id=symbol_id, denies=ids.get(lesson.denies, 0), parts=parts, question=0)
        )
    return entries


def _views_to_add(other: Knowledge, known: Knowledge, first: int) -> list[FurtherViews]:
    """Returns the views that the other knowledge has gathered for lessons that both have, numbered from `first`."""
    own = {(lesson.symbol, lesson.parts[0].look): lesson for lesson in known.lessons if lesson.is_of_a_look}
    entries: list[FurtherViews] = []
    for theirs in (lesson for lesson in other.lessons if lesson.is_of_a_look):
        if ours := own.pop((theirs.symbol, theirs.parts[0].look), None):
            missing = [view for view in theirs.views if all(view.look != held.look for held in ours.views)]
            if views := tuple(missing[: max(MAX_LOOKS - len(ours.views), 0)]):
                crops = {key: theirs.crops[key] for view in views if (key := key_of(view.look)) in theirs.crops}
                entries.append(FurtherViews(first + len(entries), ours.id, views, crops))
    return entries


def _same_lesson(lesson: Lesson, existing: Lesson, ids: Mapping[int, int]) -> bool:
    said = (lesson.symbol, lesson.attribute, lesson.degree, ids.get(lesson.denies, 0))
    return said == (existing.symbol, existing.attribute, existing.degree, existing.denies) and alike(
        lesson.parts, existing.parts, _IDENTICAL
    )


def _renumbered(parts: tuple[Instance, ...], ids: Mapping[int, int]) -> tuple[Instance, ...]:
    """Returns the parts with their symbol ids mapped. A composite that is not in `ids` is replaced by its parts."""
    found: list[Instance] = []
    for part in parts:
        inner = _renumbered(part.parts, ids)
        if part.symbol_id in ids:
            found.append(replace(part, symbol_id=ids[part.symbol_id], parts=inner))
        else:
            found += inner or [part]
    return tuple(found)
