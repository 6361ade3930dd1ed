"""Keeps questions on disk, so that an answer still works after a restart, and a late answer does no harm."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from vividnet_ros.capsules.appearance.look import key_of
from vividnet_ros.capsules.knowledge.knowledge_codec import parts_from_json
from vividnet_ros.files import replace_file
from vividnet_ros.formats import Document, JsonFormat, reading_document
from vividnet_ros.learning.questions.question import Question
from vividnet_ros.learning.questions.situation import Situation
from vividnet_ros.scene.checks import check_types
from vividnet_ros.scene.codec import instance_to_json


def _with_order(data: Document) -> Document:
    """Adds format 2's order of asking, and its list of the questions that lessons have closed."""
    return data | {"order": [question["id"] for question in (*data["closed"], *data["open"])], "settled": []}


# The versions of `questions.json`.
FORMAT = JsonFormat([_with_order])
# How many settled questions are kept, and how many withdrawn ones, a stated limit. More would slow each save, which
# rewrites the whole file.
MAX_CLOSED = 100


class QuestionStore:
    """The questions of a state folder, and their pictures. `open` and `closed` are keyed by id, oldest first.

    A closed question is either withdrawn, or settled by the knowledge, in which case it may open again. `settled` maps
    the id of each of those to the lesson of the larger object that its parts joined, or else to 0.
    """

    def __init__(self, state: Path) -> None:
        self._path, self._pictures = state / "questions.json", state / "questions"
        self.open: dict[int, Question] = {}
        self.closed: dict[int, Question] = {}
        self.settled: dict[int, int] = {}
        # The ids in the order of asking.
        self._order: list[int] = []
        if not self._path.exists():
            return
        with reading_document(f"{self._path} is not readable", ". Without it, I would ask anew"):
            data = FORMAT.migrated(json.loads(self._path.read_bytes()), str(self._path))
            self.open, self.closed = ({q.id: q for q in map(_from_json, data[name])} for name in ("open", "closed"))
            self.settled = {number: int(lesson) for number, lesson in data["settled"] if number in self.closed}
            self._order = sorted((*self.open, *self.closed), key=data["order"].index)

    def add(self, question: Question) -> None:
        """Opens a new question, after all the others. Like the next three methods, it does not save."""
        self.open[question.id] = question
        self._order.append(question.id)

    def withdraw(self, numbers: Iterable[int]) -> None:
        """Closes these open questions for good, though they still take a late answer."""
        self.closed |= {number: self.open.pop(number) for number in list(numbers)}

    def settle(self, number: int, lesson: int = 0) -> None:
        """Closes a question until the knowledge no longer accounts for it."""
        self.withdraw(self.open.keys() & {number})
        self.settled[number] = lesson

    def reopen(self, question: Question) -> None:
        """Opens a settled question again, at its old place in the order."""
        del self.closed[question.id], self.settled[question.id]
        self.open[question.id] = question
        self.open = {number: self.open[number] for number in self._order if number in self.open}

    def save(self) -> None:
        """Drops the oldest closed questions beyond the limit, with their pictures, and writes the rest to disk."""
        withdrawn = [number for number in self.closed if number not in self.settled]
        for number in (*withdrawn[:-MAX_CLOSED], *list(self.settled)[:-MAX_CLOSED]):
            del self.closed[number]
            self.settled.pop(number, None)
            self._order.remove(number)
        lists = {name: list(map(_to_json, getattr(self, name).values())) for name in ("open", "closed")}
        data = {"format": FORMAT.version, **lists, "order": self._order, "settled": list(self.settled.items())}
        replace_file(self._path, json.dumps(data, separators=(",", ":")).encode())
        kept = {self.picture(number) for number in (*self.open, *self.closed)}
        kept.update(path for question in (self.open | self.closed).values() for path in self._crop_paths(question))
        for path in {*self._pictures.glob("*.jpg"), *self._pictures.glob("*.webp")} - kept:
            path.unlink()

    def picture(self, number: int) -> Path:
        """Returns the path of a question's annotated picture, which may not exist."""
        return self._pictures / f"{number}.jpg"

    def keep_picture(self, number: int, jpeg: bytes) -> None:
        self._pictures.mkdir(exist_ok=True)
        replace_file(self.picture(number), jpeg)

    def keep_crops(self, crops: Mapping[str, bytes]) -> None:
        """Stores the crops of a question's looks by their keys, so that its lesson has them after a restart."""
        for key, webp in crops.items():
            self._pictures.mkdir(exist_ok=True)
            replace_file(self._pictures / f"{key}.webp", webp)

    def crops_of(self, question: Question) -> dict[str, bytes]:
        return {path.stem: path.read_bytes() for path in self._crop_paths(question) if path.exists()}

    def _crop_paths(self, question: Question) -> list[Path]:
        looks = (leaf.look for part in question.parts for leaf in part.leaves() if leaf.look)
        return [self._pictures / f"{key_of(look)}.webp" for look in looks]


def _to_json(question: Question) -> dict[str, Any]:
    fields = {name: getattr(question, name) for name in ("id", "text", "tracks", "source", "stamp_ns", "imagined_in")}
    return fields | {"parts": list(map(instance_to_json, question.parts)), "situation": vars(question.situation)}


def _from_json(data: dict[str, Any]) -> Question:
    converted: dict[str, Any] = {
        "tracks": tuple(map(int, data["tracks"])),
        "parts": parts_from_json(data["parts"]),
        "situation": Situation(**data["situation"] | {"features": tuple(data["situation"]["features"])}),
    }
    check_types(question := Question(**data | converted))
    return question
