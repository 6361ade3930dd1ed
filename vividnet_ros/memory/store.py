"""The time-line store, in SQLite. A `Store` belongs to one thread at a time."""

import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.memory import schema
from vividnet_ros.memory.origin import From, Origin
from vividnet_ros.scene.glossary import Glossary
from vividnet_ros.scene.model import MAIN_TIMELINE, NANOSECONDS, Kind, Observation

# How long an imagined time-line lasts. Without an end, a planner would fill the disk.
IMAGINED_LIFETIME_S = 600.0
_LARGEST_ID = 2**63 - 1
# An observation that is known only by its source and stamp is looked for among this many of the newest ids.
_RECENT = 20_000
_NEWEST_ID = "(SELECT max(id) FROM observations WHERE timeline = 1)"
# Something moves in a stretch if it has this many sizes, or radians, a second in so many of its frames.
_MOVING, _MOVING_FRAMES = 0.3, 6


class Store:
    """`clock` gives the time, in nanoseconds, that the age of `latest` is judged by.

    What is read has the names that `glossary` gives it.
    """

    def __init__(
        self, state: Path, clock: Callable[[], int] = time.time_ns, lifetime_s: float = IMAGINED_LIFETIME_S
    ) -> None:
        self._path, self._clock, self._lifetime_ns = state / "memory.sqlite", clock, round(lifetime_s * NANOSECONDS)
        self.glossary = Glossary()
        self._previous: dict[str, Observation] = {}
        with self._explained():
            self._database = sqlite3.connect(self._path, check_same_thread=False)
            self._database.row_factory = sqlite3.Row
            self._open()

    def _open(self) -> None:
        application, version, tables = self._database.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if tables and application != schema.APPLICATION_ID:
            raise VividNetError(f"{self._path} is another program's database")
        if tables and version != schema.FORMAT:
            raise VividNetError(
                f"{self._path} has memory format {version}, and this version reads format {schema.FORMAT}"
            )
        self._database.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON;"
        )
        if not tables:
            self._database.executescript(schema.TABLES)

    def close(self) -> None:
        self._database.close()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            raise VividNetError(f"{self._path}: {error}", Status.FAILED) from error

    def record(self, observation: Observation) -> Observation:
        """Adds a perceived observation to the main time-line, and returns it with its id and episode."""
        if observation.kind is not Kind.PERCEIVED:
            raise VividNetError(f"a {observation.kind.value} observation may not join the main time-line")
        before = self._previous.get(observation.source)
        follows = before and before.sequence < observation.sequence and before.stamp_ns < observation.stamp_ns
        with self._explained(), self._database:
            episode = before.episode if before and follows else self._new_episode()
            stored = self._previous[observation.source] = self._insert(observation, MAIN_TIMELINE, episode)
        return stored

    def imagine(self, observations: Sequence[Observation], forked_from: int | None) -> list[Observation]:
        """Stores a new time-line that forks from an observation, or starts from nothing. Its ids are consecutive."""
        if any(observation.kind is Kind.PERCEIVED for observation in observations):
            raise VividNetError("only perception makes perceived observations")
        now = time.time_ns()
        with self._explained(), self._database:
            self._database.execute("DELETE FROM timelines WHERE expires_ns < ?", (now,))
            timeline = self._database.execute(
                "INSERT INTO timelines (forked_from, expires_ns) VALUES (?, ?)", (forked_from, now + self._lifetime_ns)
            ).lastrowid
            parent = self._database.execute("SELECT episode FROM observations WHERE id = ?", (forked_from,)).fetchone()
            episode = parent["episode"] if parent else self._new_episode()
            return [self._insert(observation, timeline, episode) for observation in observations]

    def reserve_tracks(self, count: int) -> range:
        """Track numbers that this state has never given out."""
        with self._explained(), self._database:
            self._database.execute("INSERT OR IGNORE INTO counters VALUES ('tracks', 1)")
            self._database.execute("UPDATE counters SET value = value + ? WHERE name = 'tracks'", (count,))
            (end,) = self._database.execute("SELECT value FROM counters WHERE name = 'tracks'").fetchone()
        return range(end - count, end)

    def id_of(self, observation: Observation) -> int | None:
        """The id of a stored observation. A recent one may still be known only by its source and stamp."""
        if observation.id is not None:
            return observation.id
        row = self._database.execute(
            "SELECT id FROM (SELECT * FROM observations WHERE timeline = ? ORDER BY id DESC LIMIT 1000) "
            "WHERE source = ? AND stamp_ns = ?",
            (MAIN_TIMELINE, observation.source, observation.stamp_ns),
        ).fetchone()
        return row["id"] if row else None

    def last(self, origin: Origin) -> Observation:
        """The newest observation of the origin."""
        found = next(self._select(origin, (), newest=True), None)
        if found is None:
            raise self._nothing(origin)
        origin.check_age(found.stamp_ns, self._clock())
        return found

    def scan(self, origin: Origin, symbols: Sequence[str] = ()) -> Iterator[Observation]:
        """The origin's observations in order. With `symbols`, those that hold none of them may be left out."""
        if origin.kind in (From.LATEST, From.OBSERVATION):
            return iter([self.last(origin)])
        if origin.kind is From.TIMELINE and origin.number != MAIN_TIMELINE:
            self.last(origin)
        return self._select(origin, symbols, newest=False)

    def past(self, scene: Observation, count: int) -> list[Observation]:
        """Up to so many perceived frames of one episode, ending with the one that this scene is or was made from."""
        within = f"id > {_NEWEST_ID} - ?" if scene.episode is None else "episode = ?"
        same = f"timeline = 1 AND stamp_ns = ? AND source = ? AND {within} ORDER BY id DESC LIMIT 1"
        last = next(self._rows(same, [scene.stamp_ns, scene.source, min(scene.episode or _RECENT, _LARGEST_ID)]), None)
        if last is None:
            return []
        earlier = "timeline = 1 AND episode = ? AND stamp_ns <= ? ORDER BY stamp_ns DESC LIMIT ?"
        return list(self._rows(earlier, [last.episode or 0, last.stamp_ns, count]))[::-1]

    def moving(self, length: int, after_id: int, searched: int) -> Iterator[list[Observation]]:
        """Episodes cut into stretches of so many frames, the newest first: those in which something moves after that
        observation. Only the last `searched` ids are looked at."""
        with self._explained():
            stretches = self._database.execute(
                "SELECT episode, sequence / :length AS stretch FROM observations "
                f"WHERE timeline = 1 AND id > max(:after, {_NEWEST_ID} - :searched) "
                "AND EXISTS (SELECT 1 FROM instances WHERE observation = id AND sighting = 'measured' "
                "AND (vx * vx + vy * vy) / (width * height) + spin * spin > :speed * :speed) "
                "GROUP BY episode, stretch HAVING count(*) >= :frames ORDER BY max(id) DESC",
                {
                    "length": length,
                    "after": min(after_id, _LARGEST_ID),
                    "searched": searched,
                    "speed": _MOVING,
                    "frames": _MOVING_FRAMES,
                },
            ).fetchall()
        for episode, stretch in stretches:
            test = "timeline = 1 AND episode = ? AND sequence BETWEEN ? AND ? ORDER BY id"
            yield list(self._rows(test, [episode, stretch * length, (stretch + 1) * length - 1]))

    def _select(self, origin: Origin, symbols: Sequence[str], newest: bool) -> Iterator[Observation]:
        tests: list[str] = ["1"]
        values: list[int | str] = []
        if origin.kind is not From.ALL:
            tests.append("id = ?" if origin.kind is From.OBSERVATION else "timeline = ?")
            values.append(
                MAIN_TIMELINE if origin.kind in (From.LATEST, From.PERCEIVED) else min(origin.number, _LARGEST_ID)
            )
        if origin.source:
            tests.append("source = ?")
            values.append(origin.source)
        if symbols := self.glossary.stored_as(symbols):
            marks = ", ".join("?" * len(symbols))
            tests.append(f"EXISTS (SELECT 1 FROM instances WHERE observation = id AND symbol IN ({marks}))")
            values += symbols
        order = "id DESC LIMIT 1" if newest else "id"
        return self._rows(f"{' AND '.join(tests)} ORDER BY {order}", values)

    def _rows(self, clauses: str, values: Sequence[int | str]) -> Iterator[Observation]:
        with self._explained():
            for row in self._database.execute(f"SELECT * FROM observations WHERE {clauses}", values):
                instances = self._database.execute(
                    "SELECT * FROM instances WHERE observation = ? ORDER BY position", (row["id"],)
                )
                yield self.glossary.current(schema.restore(row, instances))

    def _nothing(self, origin: Origin) -> VividNetError:
        if origin.kind in (From.OBSERVATION, From.TIMELINE):
            name = f"observation @{origin.number}" if origin.kind is From.OBSERVATION else f"time-line {origin.number}"
            lifetime = f"{self._lifetime_ns / NANOSECONDS:g} s"
            return VividNetError(
                f"there is no {name} in memory. Imagined ones expire after {lifetime}", Status.UNKNOWN_OBJECT
            )
        camera = f" from {origin.source!r}" if origin.source else ""
        return VividNetError(f"nothing has been perceived{camera} yet: watch something first", Status.STALE)

    def _new_episode(self) -> int | None:
        return self._database.execute("INSERT INTO episodes DEFAULT VALUES").lastrowid

    def _insert(self, observation: Observation, timeline: int | None, episode: int | None) -> Observation:
        placed = replace(observation, timeline=timeline, episode=episode)
        return replace(placed, id=schema.insert(self._database, placed))
