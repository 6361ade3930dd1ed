"""What the operator has taught. Lessons are the stored truth, and capsules are rebuilt from them."""

import json
from dataclasses import dataclass
from enum import Enum

from vividnet_ros.errors import VividNetError
from vividnet_ros.scene.codec import instance_from_json, instance_to_json
from vividnet_ros.scene.model import Instance

FORMAT = 1
# Lower symbol ids belong to primitives.
FIRST_TAUGHT_ID = 1000


class Remedy(str, Enum):
    """What an answer does to the network (5.3.1)."""

    NEW_ROUTE = "new_route"
    NEW_CAPSULE = "new_capsule"
    IGNORE = "ignore"
    NONE = "none"


@dataclass(frozen=True)
class Lesson:
    """One answer, with the parts that it was about as they were seen. Its id is the revision that it made."""

    id: int
    remedy: Remedy
    symbol: str
    symbol_id: int
    text: str
    parts: tuple[Instance, ...]


@dataclass(frozen=True)
class Knowledge:
    revision: int = 0
    lessons: tuple[Lesson, ...] = ()

    def to_json(self) -> str:
        lessons = [
            vars(lesson) | {"remedy": lesson.remedy.value, "parts": [instance_to_json(part) for part in lesson.parts]}
            for lesson in self.lessons
        ]
        return json.dumps({"format": FORMAT, "revision": self.revision, "lessons": lessons})

    @classmethod
    def from_json(cls, text: str | bytes, origin: str) -> "Knowledge":
        """Reads what `to_json` wrote. `origin` names the file or topic in an error."""
        try:
            data = json.loads(text)
            if data["format"] != FORMAT:
                raise VividNetError(
                    f"{origin} has knowledge format {data['format']}, and this version reads format {FORMAT}"
                )
            lessons = tuple(
                Lesson(
                    **entry
                    | {"remedy": Remedy(entry["remedy"]), "parts": tuple(map(instance_from_json, entry["parts"]))}
                )
                for entry in data["lessons"]
            )
            return cls(int(data["revision"]), lessons)
        except (ValueError, KeyError, TypeError) as error:
            raise VividNetError(f"{origin} is not readable knowledge: {error!r}") from error
