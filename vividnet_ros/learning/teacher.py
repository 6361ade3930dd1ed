"""Turns an answer into a lesson (5.3.1), and keeps the lessons on disk."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import networkx as nx

from vividnet_ros.capsules.knowledge import FIRST_TAUGHT_ID, Knowledge, Lesson, Remedy
from vividnet_ros.capsules.network import CapsuleNetwork
from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.files import replace_file, version_of
from vividnet_ros.learning.answers import Answer, name_in
from vividnet_ros.learning.questions import Learnt
from vividnet_ros.scene.model import Instance

MOST_PARTS = 24


class Teacher:
    """The one owner of a state folder's knowledge."""

    def __init__(self, state: Path) -> None:
        self._path = state / "knowledge.json"
        self._read: tuple[int, ...] | None = None
        self.network = CapsuleNetwork()
        self.refresh()

    def refresh(self) -> None:
        """Reads the lessons, if the file has changed since they were last read."""
        if self._path.exists() and (version := version_of(self._path)) != self._read:
            self.network = CapsuleNetwork(Knowledge.from_json(self._path.read_bytes(), str(self._path)))
            self._read = version

    def teach(self, parts: Sequence[Instance], answer: Answer) -> Learnt:
        """Learns that these parts make what the answer says. The lesson is on disk when this returns."""
        name = name_in(answer)
        if not parts:
            raise VividNetError("there is no object there to learn about")
        if name is None:
            self._keep(Remedy.IGNORE, "", answer, parts)
            return Learnt(Remedy.IGNORE, "", "I will not ask about this again.")
        remedy = Remedy.NEW_ROUTE if name in self.network.symbols else Remedy.NEW_CAPSULE
        # A name given to a whole that had one already wraps it, and the thing then goes by both.
        level = self.network.parse(parts)
        while len(level) == 1:
            if level[0].symbol == name:
                return Learnt(Remedy.NONE, name, f'I already see this as "{name}".')
            level = level[0].parts
        if answer.remedy not in (None, remedy):
            state = "is already known" if remedy is Remedy.NEW_ROUTE else "is not known yet"
            raise VividNetError(f"{name!r} {state}, so the remedy must be {remedy.value}")
        parts = list(self._opened(parts, name))
        self._keep(remedy, name, answer, parts)
        what = "another form of" if remedy is Remedy.NEW_ROUTE else "the new symbol"
        return Learnt(remedy, name, f'I learnt {what} "{name}", from {describe(parts)}.')

    def _opened(self, parts: Sequence[Instance], name: str) -> Iterator[Instance]:
        """The parts, with any that could itself hold `name` taken apart, since the grammar may not recurse (4.2)."""
        graph = self.network.graph
        for part in parts:
            if name in graph and part.parts and part.symbol in graph and nx.has_path(graph, name, part.symbol):
                yield from self._opened(part.parts, name)
            else:
                yield part

    def _keep(self, remedy: Remedy, name: str, answer: Answer, parts: Sequence[Instance]) -> None:
        if len(parts) > MOST_PARTS:
            advice = "Choose fewer, or teach its pieces first"
            raise VividNetError(
                f"{len(parts)} parts are over the limit of {MOST_PARTS} for one object. {advice}", Status.OVER_LIMIT
            )
        known = self.network.knowledge
        revision = known.revision + 1
        symbol_id = self.network.symbols.get(name, FIRST_TAUGHT_ID + revision)
        knowledge = Knowledge(
            revision, (*known.lessons, Lesson(revision, remedy, name, symbol_id, answer.text, tuple(parts)))
        )
        network = CapsuleNetwork(knowledge)
        replace_file(self._path, knowledge.to_json().encode())
        self.network, self._read = network, version_of(self._path)


def describe(parts: Sequence[Instance]) -> str:
    """Such as "1 circle, 1 square and 3 triangles"."""
    symbols = [part.symbol for part in parts]
    *first, last = (f"{n} {symbol}{'s' * (n > 1)}" for symbol in sorted(set(symbols)) if (n := symbols.count(symbol)))
    return f"{', '.join(first)} and {last}" if first else last
