"""Knowledge as versioned JSON: in the state folder, on its topic, and in an export."""

import json
from typing import Any

from vividnet_ros.capsules.knowledge import FIRST_TAUGHT_ID, Action, Edit, Knowledge, Lesson, Remedy
from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.scene.checks import check_instance, check_types
from vividnet_ros.scene.codec import instance_from_json, instance_to_json
from vividnet_ros.scene.model import Instance
from vividnet_ros.scene.shapes import SHAPES

FORMAT = 1
MOST_BYTES = 64 << 20


def to_json(knowledge: Knowledge) -> str:
    entries = [
        vars(entry) | ({"parts": list(map(instance_to_json, entry.parts))} if isinstance(entry, Lesson) else {})
        for entry in knowledge.entries
    ]
    return json.dumps({"format": FORMAT, "entries": entries}, separators=(",", ":"))


def from_json(text: str | bytes, origin: str) -> Knowledge:
    """Reads what `to_json` wrote. `origin` names the file or topic in an error."""
    if len(text) > MOST_BYTES:
        raise VividNetError(f"{origin} is over the limit of {MOST_BYTES >> 20} MB for knowledge", Status.OVER_LIMIT)
    try:
        data = json.loads(text)
        if data["format"] != FORMAT:
            raise VividNetError(f"it has format {data['format']!r}, and this version reads format {FORMAT}")
        entries = tuple(_edit(entry) if "action" in entry else _lesson(entry) for entry in data["entries"])
        if [entry.id for entry in entries] != list(range(1, len(entries) + 1)):
            raise VividNetError("its entries are not numbered in order from 1")
    except VividNetError as error:
        raise VividNetError(f"{origin} is not readable knowledge: {error}") from error
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise VividNetError(f"{origin} is not readable knowledge: {error!r}") from error
    return Knowledge(entries)


def parts_from_json(data: list[dict[str, Any]]) -> tuple[Instance, ...]:
    parts = tuple(map(instance_from_json, data))
    for item in (item for part in parts for item in part.walk()):
        check_types(item)
        check_instance(item)
        if item.symbol_id < FIRST_TAUGHT_ID if item.parts else item.symbol_id != SHAPES[item.symbol].symbol_id:
            raise VividNetError(f"{item.symbol_id} cannot be the symbol id of {item.symbol!r}")
    return parts


def _edit(data: dict[str, Any]) -> Edit:
    converted: dict[str, Any] = {"action": Action(data["action"]), "targets": tuple(map(int, data["targets"]))}
    edit = Edit(**data | converted)
    check_types(edit)
    return edit


def _lesson(data: dict[str, Any]) -> Lesson:
    converted: dict[str, Any] = {
        "remedy": Remedy(data["remedy"]),
        "parts": parts_from_json(data["parts"]),
        "features": tuple(map(int, data["features"])),
    }
    lesson = Lesson(**data | converted)
    check_types(lesson)
    if not lesson.parts or bool(lesson.symbol) != (lesson.symbol_id >= FIRST_TAUGHT_ID):
        raise VividNetError(f"lesson {lesson.id} lacks its parts, its symbol or that symbol's id")
    if not 0 <= (lesson.degree or 0) <= 1:
        raise VividNetError(f"the degree in lesson {lesson.id} is outside 0 to 1")
    return lesson
