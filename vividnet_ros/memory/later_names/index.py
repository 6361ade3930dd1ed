"""Remembers which parts of memory have been searched for a symbol, and what was found there.

Each symbol's findings are cached in `names/ID.json` in the state folder. Such a file can be deleted at any time, and
one that is unreadable, or was made for other lessons, is made again.
"""

import json
import threading
import zlib
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vividnet_ros.capsules.knowledge.lessons import Knowledge, Lesson
from vividnet_ros.errors import VividNetError
from vividnet_ros.files import replace_file
from vividnet_ros.formats import JsonFormat, reading_document
from vividnet_ros.memory.later_names.named_table import NamedTable, Placed, placed_in, roots_of
from vividnet_ros.memory.later_names.search import Candidates, wholes_among
from vividnet_ros.memory.storage.block_codec import Block
from vividnet_ros.memory.storage.database import MAX_INTEGER
from vividnet_ros.memory.storage.reader import NEWEST_FIRST, OLDEST_FIRST, MemoryRange, Order, Piece, Reader, Unindexed
from vividnet_ros.scene.codec import instance_from_json, instance_to_json
from vividnet_ros.scene.columns import ColumnTable
from vividnet_ros.scene.model import Instance, Kind

if TYPE_CHECKING:
    from vividnet_ros.capsules.semantic.network import CapsuleNetwork

FORMAT = JsonFormat()
# The limit on the arrangements that are remembered as tried, which bounds the memory that a long search takes.
_MAX_TRIED = 50_000


class _Index:
    """One symbol's findings. `wholes` are its instances as JSON, each as one frame had it.

    `found` maps each piece that has been searched to the indices of the wholes in it. A block's key is its last id,
    and that of a frame of the tail is minus its id.
    """

    def __init__(self, path: Path, lessons: Sequence[Lesson], network: Callable[[], "CapsuleNetwork"]) -> None:
        self._path, self.lessons, self._network = path, lessons, network
        self._mark = zlib.crc32(
            repr([(lesson.id, lesson.parts[0].x, lesson.parts[0].y) for lesson in lessons]).encode()
        )
        self.wholes, self.found, self._tried = list[dict[str, Any]](), dict[int, list[int]](), set[object]()
        self._last_id: int | None = None
        with suppress(OSError, VividNetError), reading_document(str(path)):
            data = FORMAT.migrated(json.loads(path.read_bytes()), str(path))
            if data["lessons"] == self._mark:
                self.wholes, self.found = list(data["wholes"]), {int(key): list(each) for key, each in data["found"]}
        self._saved = len(self.found)

    def last_id(self, reader: Reader) -> int:
        """Returns the id of the last frame that was perceived before the symbol's newest lesson."""

        def knew_it(number: int, order: Order = OLDEST_FIRST) -> bool:
            found = next(reader.frames(MemoryRange(ids=(number, MAX_INTEGER)), order), None)
            return not found or found[0]["knowledge_revision"][found[1]] >= self.lessons[-1].id

        if self._last_id is None and knew_it(0, NEWEST_FIRST):
            table, frame = next(reader.frames(MemoryRange(), NEWEST_FIRST), (None, 0))
            newest = int(table["id"][frame]) if table else 0
            self._last_id = 0 if knew_it(0) else bisect_left(range(newest + 1), True, key=knew_it) - 1
        return MAX_INTEGER if self._last_id is None else self._last_id

    def may_be_in(self, key: int) -> bool:
        return bool(self.found.get(key, True))

    def named(self, table: ColumnTable, keys: Sequence[int]) -> ColumnTable:
        """Returns the table with the symbol's instances. `keys` are those of its pieces, which are searched if new."""
        if not (early := table["knowledge_revision"] < self.lessons[-1].id).any() or not table.starts[-1]:
            self.found |= {key: [] for key in keys}
            return table
        early = (early & (table["kind"] == Kind.PERCEIVED.value))[table.frame_of]
        free, placed = early & (table["parent"] < 0), dict[int, Placed]()

        def place(number: int) -> None:
            whole = replace(self._whole(number), symbol=self.lessons[0].symbol)
            if len((found := placed_in(table, whole, free)).rows):
                placed[number], free[found.rows] = found, False

        if is_searched := bool(keys) and all(key in self.found for key in keys):
            numbers = sorted({number for key in keys for number in self.found[key]})
        else:
            tracks = set(table["track"].tolist())
            numbers = [number for number, whole in enumerate(self.wholes) if whole["parts"][0]["track"] in tracks]
        for number in numbers:
            place(number)
        self._tried = self._tried if len(self._tried) < _MAX_TRIED else set()
        for lesson in () if is_searched else self.lessons:
            for frame, rows in Candidates(table, lesson, free[roots_of(table)]).frames(free, self._tried):
                scene, among = table.observation(frame), table["track"][rows].tolist()
                for whole in wholes_among(self._network(), lesson.symbol_id, scene, among):
                    self.wholes.append(instance_to_json(whole))
                    place(len(self.wholes) - 1)
        for key in () if is_searched else keys:
            in_piece = (table["id"] == -key) | (key > 0)
            self.found[key] = [n for n, each in placed.items() if in_piece[table.frame_of[each.rows[:, 0]]].any()]
        return NamedTable(table, list(placed.values())) if placed else table

    def save(self) -> None:
        """Writes what is new. A state folder that cannot be written only makes the next search slower."""
        if len(self.found) != self._saved:
            data = {
                "format": FORMAT.version,
                "lessons": self._mark,
                "wholes": self.wholes,
                "found": [*self.found.items()],
            }
            with suppress(OSError, VividNetError):
                self._path.parent.mkdir(exist_ok=True)
                replace_file(self._path, json.dumps(data, separators=(",", ":")).encode(), sync=False)
            self._saved = len(self.found)

    def _whole(self, number: int) -> Instance:
        with reading_document(f"{self._path} is damaged", ". Delete it"):
            return instance_from_json(self.wholes[number])


class LaterNames:
    """Reads memory as if each symbol had always been known. Several threads may use it.

    `knowledge` may be replaced. `network` returns its capsule network, and is called only when a frame must be parsed.
    """

    def __init__(self, state: Path, network: Callable[[], "CapsuleNetwork"]) -> None:
        self.knowledge, self._folder, self._network = Knowledge(), state / "names", network
        self._indices, self._lock = dict[int, _Index](), threading.Lock()

    @contextmanager
    def pieces(
        self, reader: Reader, subjects: Sequence[object]
    ) -> Iterator[Callable[[MemoryRange, Order], Iterator[Piece]]]:
        """Yields a function like `reader.pieces`, whose tables have these subjects from before they were taught."""
        with self._lock:
            indices = [index for index in self._indices_of(subjects) if index.last_id(reader)]
            last_id = max((index.last_id(reader) for index in indices), default=0)
        unindexed = Unindexed(last_id, lambda key: any(index.may_be_in(key) for index in indices))

        def named(load: Callable[[], ColumnTable]) -> ColumnTable:
            table = load()
            keys = [int(table["id"][-1])] if isinstance(table, Block) else (-table["id"]).tolist()
            return self._named(table, indices, keys) if table["id"][0] <= last_id else table

        def pieces(memory_range: MemoryRange, order: Order) -> Iterator[Piece]:
            return ((rank, partial(named, load)) for rank, load in reader.pieces(memory_range, order, unindexed))

        try:
            yield pieces if indices else reader.pieces
        finally:
            with self._lock:
                for index in indices:
                    index.save()

    def named(self, table: ColumnTable, subjects: Sequence[object]) -> ColumnTable:
        """Returns a table that need not be stored, with these subjects where they were not yet known."""
        with self._lock:
            indices = self._indices_of(subjects)
        return self._named(table, indices, ())

    def _named(self, table: ColumnTable, indices: Sequence[_Index], keys: Sequence[int]) -> ColumnTable:
        with self._lock:
            for index in indices:
                table = index.named(table, keys)
        return table

    def _indices_of(self, subjects: Sequence[object]) -> list[_Index]:
        """Returns the index of each subject that is a taught symbol, parts before wholes."""
        by_id: dict[int, list[Lesson]] = {}
        for lesson in (lesson for lesson in self.knowledge.lessons if lesson.symbol and lesson.symbol in subjects):
            by_id.setdefault(lesson.symbol_id, []).append(lesson)
        for number, lessons in by_id.items():
            known = self._indices.get(number)
            if known and [lesson.id for lesson in known.lessons] == [lesson.id for lesson in lessons]:
                known.lessons = lessons
            else:
                self._indices[number] = _Index(self._folder / f"{number}.json", lessons, self._network)
        return sorted(
            (self._indices[n] for n in by_id), key=lambda index: sum(len(p.leaves()) for p in index.lessons[0].parts)
        )
