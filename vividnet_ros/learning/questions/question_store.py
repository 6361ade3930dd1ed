"""Keeps questions on disk, so that an answer still works after a restart, and a late answer does no harm."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from vividnet_ros.capsules.knowledge.knowledge_codec import parts_from_json
from vividnet_ros.files import replace_file
from vividnet_ros.formats import JsonFormat, reading_document
from vividnet_ros.learning.questions.question import Question
from vividnet_ros.learning.questions.situation import Situation
from vividnet_ros.scene.checks import check_types
from vividnet_ros.scene.codec import instance_to_json

# The versions of `questions.json`.
FORMAT = JsonFormat()
# The number of closed questions that still take a late answer, a stated limit. More would slow each save, which
# rewrites the whole file.
MAX_CLOSED = 100


class QuestionStore:
    """The questions of a state folder, and their pictures. `open` and `closed` are keyed by id, oldest first."""

    def __init__(self, state: Path) -> None:
        self._path, self._pictures = state / "questions.json", state / "questions"
        self.open: dict[int, Question] = {}
        self.closed: dict[int, Question] = {}
        if not self._path.exists():
            return
        with reading_document(f"{self._path} is not readable", ". Without it, I would ask anew"):
            data = FORMAT.migrated(json.loads(self._path.read_bytes()), str(self._path))
            self.open, self.closed = ({q.id: q for q in map(_from_json, data[name])} for name in ("open", "closed"))

    def close(self, numbers: Iterable[int]) -> None:
        """Moves these questions to `closed`, and drops the oldest beyond the limit. It does not save."""
        self.closed |= {number: self.open.pop(number) for number in list(numbers)}
        self.closed = dict(list(self.closed.items())[-MAX_CLOSED:])

    def save(self) -> None:
        """Writes the questions to disk, and deletes the pictures of questions that were dropped."""
        lists = {name: list(map(_to_json, getattr(self, name).values())) for name in ("open", "closed")}
        replace_file(self._path, json.dumps({"format": FORMAT.version, **lists}, separators=(",", ":")).encode())
        kept = {self.picture(number) for number in (*self.open, *self.closed)}
        for path in set(self._pictures.glob("*.jpg")) - kept:
            path.unlink()

    def picture(self, number: int) -> Path:
        """Returns the path of a question's annotated picture, which may not exist."""
        return self._pictures / f"{number}.jpg"

    def keep_picture(self, number: int, jpeg: bytes) -> None:
        self._pictures.mkdir(exist_ok=True)
        replace_file(self.picture(number), jpeg)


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
