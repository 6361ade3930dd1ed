"""Converts knowledge to and from the versioned JSON of the state folder, the `knowledge` topic and exports."""

import base64
import json
from collections.abc import Sequence
from typing import Any

from vividnet_ros.capsules.appearance.crops import MAX_CROP_BYTES
from vividnet_ros.capsules.appearance.look import decoded
from vividnet_ros.capsules.knowledge.lessons import (
    MAX_LOOKS,
    MAX_VIEWS,
    Edit,
    EditAction,
    Entry,
    FurtherViews,
    Knowledge,
    Lesson,
    Remedy,
    Training,
)
from vividnet_ros.capsules.marks.weights import unpacked
from vividnet_ros.capsules.primitive.plugins import leaf_id
from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.formats import Document, JsonFormat, reading_document
from vividnet_ros.scene.checks import check_instance, check_types
from vividnet_ros.scene.codec import instance_from_json, instance_to_json
from vividnet_ros.scene.model import FIRST_ADDED_ID, FIRST_TAUGHT_ID, Instance

# The limit on a file or message of knowledge. It is far above real use, and keeps a wrong file from being parsed.
MAX_BYTES = 64 << 20


def _from_format_1(document: Document) -> Document:
    """Migrates format 1, whose lessons have no `views`, and whose names have lost their punctuation."""

    def migrated(entry: Document) -> Document:
        if "weights" in entry:
            return entry
        return entry | {"unpunctuated": True} | ({"views": []} if "remedy" in entry else {})

    return document | {"entries": list(map(migrated, document["entries"]))}


def _from_format_2(document: Document) -> Document:
    """Migrates format 2, whose lessons have no `crops`."""
    return document | {
        "entries": [entry | {"crops": {}} if "remedy" in entry else entry for entry in document["entries"]]
    }


# The versions of `knowledge.json`, of an export, and of the `knowledge` topic's JSON.
FORMAT = JsonFormat([_from_format_1, _from_format_2])


def to_json(knowledge: Knowledge) -> str:
    """Returns the knowledge as compact JSON text in the current format."""
    entries = list(map(vars, knowledge.entries))
    return json.dumps({"format": FORMAT.version, "entries": entries}, separators=(",", ":"), default=instance_to_json)


def from_json(text: str | bytes, origin: str) -> Knowledge:
    """Reads what `to_json` wrote. `origin` names the file or topic in an error."""
    if len(text) > MAX_BYTES:
        raise VividNetError(f"{origin} is over the limit of {MAX_BYTES >> 20} MB for knowledge", Status.OVER_LIMIT)
    with reading_document(f"{origin} is not readable knowledge"):
        data = FORMAT.migrated(json.loads(text), origin)
        entries = tuple(map(_entry, data["entries"]))
        if [entry.id for entry in entries] != list(range(1, len(entries) + 1)):
            raise VividNetError("its entries are not numbered in order from 1")
        of_looks = {entry.id for entry in entries if isinstance(entry, Lesson) and entry.is_of_a_look}
        for entry in (e for e in entries if isinstance(e, FurtherViews) and e.lesson not in of_looks):
            raise VividNetError(f"entry {entry.id} has views for {entry.lesson}, which is no lesson about a look")
    return Knowledge(entries)


def parts_from_json(data: list[dict[str, Any]]) -> tuple[Instance, ...]:
    """Reads a list of instances, and checks the types, values and symbol id of each at every depth."""
    parts = tuple(map(instance_from_json, data))
    for item in (item for part in parts for item in part.walk()):
        check_types(item)
        check_instance(item)
        if item.look:
            decoded(item.look)
        if not (FIRST_TAUGHT_ID <= item.symbol_id < FIRST_ADDED_ID if item.parts else item.symbol_id == leaf_id(item)):
            raise VividNetError(f"{item.symbol_id} cannot be the symbol id of {item.symbol!r}")
    check_unmixed(parts)
    return parts


def check_unmixed(parts: Sequence[Instance]) -> None:
    """Refuses parts of which some are solid and some flat, at any depth, since no route can hold both."""
    if len({item.solid is None for part in parts for item in part.walk()}) > 1:
        raise VividNetError("some of those parts are solids and some are flat, and one object cannot have both")


def _entry(data: dict[str, Any]) -> Entry:
    """Reads an entry, whose keys tell its kind."""
    if "lesson" in data:
        return _further_views(data)
    return _edit(data) if "action" in data else _training(data) if "weights" in data else _lesson(data)


def _further_views(data: dict[str, Any]) -> FurtherViews:
    converted: dict[str, Any] = {"views": parts_from_json(data["views"]), "crops": _crops(data["crops"])}
    check_types(entry := FurtherViews(**data | converted))
    _check_looks(entry)
    return entry


def _crops(data: dict[str, str]) -> dict[str, str]:
    if any(len(base64.b64decode(text, validate=True)) > MAX_CROP_BYTES for text in data.values()):
        raise VividNetError(f"a crop is over the limit of {MAX_CROP_BYTES // 1000} kB")
    return data


def _check_looks(entry: Lesson | FurtherViews) -> None:
    if len(entry.views) > MAX_LOOKS or any(view.parts or not view.look for view in entry.views):
        raise VividNetError(f"the views in entry {entry.id} are not up to {MAX_LOOKS} primitives with looks")


def _training(data: dict[str, Any]) -> Training:
    converted: dict[str, Any] = {"specimens": parts_from_json(data["specimens"])}
    training = Training(**data | converted)
    check_types(training)
    if not (training.specimens and all(item.is_mark for item in training.specimens)):
        raise VividNetError(f"the specimens of the primitive {training.name!r} are not marks")
    unpacked(training.weights, len(training.specimens))
    return training


def _edit(data: dict[str, Any]) -> Edit:
    converted: dict[str, Any] = {"action": EditAction(data["action"]), "targets": tuple(map(int, data["targets"]))}
    edit = Edit(**data | converted)
    check_types(edit)
    return edit


def _lesson(data: dict[str, Any]) -> Lesson:
    converted: dict[str, Any] = {
        "remedy": Remedy(data["remedy"]),
        "parts": parts_from_json(data["parts"]),
        "views": parts_from_json(data["views"]),
        "crops": _crops(data["crops"]),
        "features": tuple(map(int, data["features"])),
    }
    lesson = Lesson(**data | converted)
    check_types(lesson)
    if not lesson.parts or bool(lesson.symbol) != (lesson.symbol_id >= FIRST_TAUGHT_ID):
        raise VividNetError(f"lesson {lesson.id} lacks its parts, its symbol or that symbol's id")
    if lesson.is_of_a_look:
        _check_looks(lesson)
    elif len(lesson.views) > MAX_VIEWS or any(view.parts for view in lesson.views):
        raise VividNetError(f"the views in lesson {lesson.id} are not up to {MAX_VIEWS} primitives")
    else:
        check_unmixed((*lesson.parts, *lesson.views))
    if lesson.attribute and (lesson.is_of_solids or lesson.is_of_a_look):
        raise VividNetError(f"lesson {lesson.id} gives solids or a look an adjective or a verb, which they cannot have")
    if not 0 <= (lesson.degree or 0) <= 1:
        raise VividNetError(f"the degree in lesson {lesson.id} is outside 0 to 1")
    return lesson
