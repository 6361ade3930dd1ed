"""The time-line store. A `Store` belongs to one thread at a time."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.memory import timelines
from vividnet_ros.memory.origin import From, Origin
from vividnet_ros.memory.storage import block_rows, quarantine
from vividnet_ros.memory.storage.block_codec import Block, BlockLocation, UnreadableError
from vividnet_ros.memory.storage.database import MAX_INTEGER, Database
from vividnet_ros.memory.storage.reader import ANY, NEWEST_FIRST, MemoryRange, Order, Reader, between
from vividnet_ros.memory.storage.retention import Retention, make_room
from vividnet_ros.memory.storage.schema import RetentionClass
from vividnet_ros.memory.timelines import Timeline, TimelineAction
from vividnet_ros.scene.model import MAIN_TIMELINE, NANOSECONDS, Kind, Observation
from vividnet_ros.scene.renames import Renames

# Ten seconds of a camera make a block, or fewer of a crowd. Longer ones are no smaller, and slower to look into.
_BLOCK_FRAMES, _BLOCK_INSTANCES = 300, 8000
# So many time-lines expire at a time, which keeps a frame's wait short.
_EXPIRING_AT_ONCE = 100


class Store:
    """`clock` gives the time, in nanoseconds, that the age of `latest` is judged by.

    What is read has the names that `glossary` gives it. `latest_text` is the last recorded frame, in shorthand.
    """

    def __init__(
        self, state: Path, clock: Callable[[], int] = time.time_ns, retention: Retention | None = None
    ) -> None:
        self._database, self._clock = Database(state / "memory.sqlite"), clock
        self.retention, self.renames, self.latest_text = retention or Retention(), Renames(), ""
        self._previous: dict[str, Observation] = {}
        self._decoded: dict[int, Observation] = {}
        self._tail: dict[int, list[Observation]] = {}  # the frames that are in no block yet, by episode
        self._recording, self._untidy = False, True

    def close(self) -> None:
        self._database.close()

    def beside(self) -> "Store":
        """The same store, for another thread to read and then close."""
        other = Store(self._database.path.parent, self._clock, self.retention)
        other.renames, other._decoded = self.renames, self._decoded
        return other

    @contextmanager
    def reading(self) -> Iterator[Reader]:
        """Gives a reader of one consistent state. Data that it cannot read fails this reading, and is set aside."""
        with self._setting_aside(), self._database.reading():
            yield Reader(self._database, self.renames, self._decoded)

    def start_recording(self) -> None:
        """Restores what was set aside and can now be read, and loads the tail. Only the one recorder may call it."""
        tail: dict[int, list[Observation]] = {}
        with (database := self._database).writing():
            quarantine.restore_readable(database)
            for frame_id, episode, scene in database.run("SELECT id, episode, scene FROM tail ORDER BY id"):
                try:
                    frame = block_rows.from_tail(database, frame_id, scene)
                except UnreadableError as error:
                    quarantine.set_aside_and_warn(database, error)
                else:
                    tail.setdefault(episode, []).append(frame)
        self._tail, self._recording = tail, True

    def unreadable(self) -> str:
        """Returns a warning about the data that has been set aside, or "" if there is none."""
        with self._database.reading():
            return quarantine.summary(self._database)

    def record(self, observation: Observation) -> Observation:
        """Adds a perceived observation to the main time-line, and returns it with its id and episode."""
        _check_perceived(observation)
        if not self._recording:
            self.start_recording()
        before, database, tail = self._previous.get(observation.source), self._database, self._tail
        episode = before.episode if before and _follows(before, observation) else None
        # A new episode may mean that any of the others has ended.
        full = [own for own in tail if episode is None or (own == episode and _is_full(tail[own], observation))]
        if self._untidy:
            self.tidy()
        with database.writing():
            for own in full:
                block_rows.seal(database, tail[own])
            episode = episode or database.count("episodes", 1)
            stored = replace(
                observation, id=block_rows.next_id(database), timeline=MAIN_TIMELINE, episode=episode, masked=()
            )
            text = block_rows.append(database, stored)
        for own in full:
            for frame in tail.pop(own):
                self._decoded.pop(frame.id or 0, None)
        self._decoded[stored.id or 0] = stored
        tail.setdefault(episode, []).append(stored)
        self._previous[stored.source], self.latest_text, self._untidy = stored, text, self._untidy or bool(full)
        return stored

    def holds(self, observation: Observation) -> bool:
        """Whether a frame that is sent again has been recorded. If it was its camera's last, that episode goes on."""
        if (before := self._previous.get(observation.source)) and _follows(before, observation):
            return False
        stored = self.original(observation.source, observation.stamp_ns)
        # A looping bag brings the same stamps again, with new tracks.
        if not stored or _mark(stored) != _mark(observation):
            return False
        if (newest := self.newest(MemoryRange(source=observation.source))) and newest.id == stored.id:
            self._previous[observation.source] = stored
        return True

    def imagine(self, packed: bytes, forked_from: int | None, lasting: bool = False) -> Block:
        """Stores a new time-line that forks from an observation, or starts from nothing. Its ids are consecutive."""
        (block := Block(packed, BlockLocation(), Renames(), "the imagined time-line")).check()
        if (kinds := set(block["kind"].tolist())) not in ({Kind.PREDICTED.value}, {Kind.FABRICATED.value}):
            raise VividNetError("only perception makes perceived observations, and a time-line is of one kind")
        if (np.diff(block["id"]) != 1).any():
            raise VividNetError("the observations of an imagined time-line must have consecutive ids")
        self.tidy()
        expires_ns = None if lasting else time.time_ns() + round(self.retention.imagined_lifetime * NANOSECONDS)
        with self._setting_aside(), (database := self._database).writing(), self.reading() as reader:
            start = forked_from and next(
                reader.frames(MemoryRange(None, ids=between(ANY, forked_from, forked_from))), None
            )
            parent, episode = (int(start[0][name][start[1]]) if start else None for name in ("timeline", "episode"))
            database.run(
                "INSERT INTO timelines (kind, parent, forked_from, expires_ns) VALUES (?, ?, ?, ?)",
                *(kinds.pop(), parent, forked_from if start else None, expires_ns),
            )
            (timeline,) = database.row("SELECT last_insert_rowid()")
            place = BlockLocation(block_rows.next_id(database), timeline, episode or database.count("episodes", 1))
            block_rows.insert(database, packed, place, RetentionClass.KEPT if lasting else RetentionClass.EXPIRING)
        return Block(packed, place, self.renames, "the imagined time-line")

    def tidy(self) -> None:
        """Does a little of the expiring and thinning that is due. Recording carries on with the rest."""
        with (database := self._database).writing():
            due = "SELECT id FROM timelines WHERE expires_ns < ? LIMIT ?"
            expired = database.run(due, time.time_ns(), _EXPIRING_AT_ONCE)
            database.run_each("DELETE FROM timelines WHERE id = ?", expired)
            # An imagined time-line adds one block, so more than one must go with each.
            self._untidy = bool(expired) or all(make_room(database, self.retention) for _ in range(3))

    def timelines(self, action: TimelineAction = TimelineAction.LIST, number: int = 0) -> list[Timeline]:
        """Lists them all or this one, as it is after being kept or before being forgotten."""
        database = self._database
        with database.reading() if action is TimelineAction.LIST else database.writing():
            if not (found := timelines.list_timelines(database, time.time_ns(), number)):
                raise self._nothing(Origin(From.TIMELINE, number))
            if action is not TimelineAction.LIST:
                timelines.keep_or_forget(database, action, number)
        return [replace(found[0], expires_in=None)] if action is TimelineAction.KEEP else found[: 1 if number else None]

    def judge(self, timeline: int, real_id: int, agrees: bool) -> bool:
        """Notes the perceived observation that a fork has merged into, or diverged at. False if the fork is gone."""
        with self._database.writing():
            column = "merged_into" if agrees else "diverged_at"
            self._database.run(f"UPDATE timelines SET {column} = ? WHERE id = ?", real_id, timeline)
            return bool(self._database.row("SELECT changes()")[0])

    def reserve_tracks(self, count: int) -> range:
        """Track numbers that this state has never given out."""
        with self._database.writing():
            first = self._database.count("tracks", count)
        return range(first, first + count)

    def reach(self, origin: Origin) -> MemoryRange:
        """All of an origin, which for `latest` is all that it could be."""
        number = min(origin.number, MAX_INTEGER)
        if origin.kind is From.OBSERVATION:
            return MemoryRange(None, origin.source, (number, number))
        return MemoryRange({From.ALL: None, From.TIMELINE: number}.get(origin.kind, MAIN_TIMELINE), origin.source)

    def newest(self, reach: MemoryRange) -> Observation | None:
        with self.reading() as reader:
            return next((table.observation(frame) for table, frame in reader.frames(reach, NEWEST_FIRST)), None)

    def last(self, origin: Origin) -> Observation:
        """The newest observation of the origin."""
        if (found := self.newest(self.reach(origin))) is None:
            raise self._nothing(origin)
        origin.check_age(found.stamp_ns, self._clock())
        return found

    def original(self, source: str, stamp_ns: int, episode: int | None = None) -> Observation | None:
        """The perceived frame with this source and stamp. Of several, the newest is meant."""
        episodes = between(ANY, episode, episode) if episode else ANY
        return self.newest(MemoryRange(source=source, episodes=episodes, stamps_ns=(stamp_ns, stamp_ns)))

    def past(self, scene: Observation, count: int) -> list[Observation]:
        """Up to so many perceived frames of one episode, ending with the one that this scene is or was made from."""
        with self.reading() as reader:
            last = self.original(scene.source, scene.stamp_ns, scene.episode)
            if not (last and last.episode):
                return []
            stamps = (last.stamp_ns - block_rows.MAX_BLOCK_NS, last.stamp_ns)
            earlier = reader.frames(MemoryRange(episodes=(last.episode,) * 2, stamps_ns=stamps), Order("stamp_ns", -1))
            return [table.observation(frame) for table, frame in islice(earlier, count)][::-1]

    @contextmanager
    def _setting_aside(self) -> Iterator[None]:
        """Sets aside what could not be read, once the outermost transaction has ended, and says so in the error."""
        try:
            yield
        except UnreadableError as error:
            if self._database.in_transaction or not error.last_id:
                raise
            with self._database.writing():
                message = quarantine.set_aside(self._database, error)
            raise VividNetError(f"{message}. Ask again for the rest", Status.FAILED) from error

    def _nothing(self, origin: Origin) -> VividNetError:
        camera, number = f" from {origin.source!r}" if origin.source else "", origin.number
        if origin.kind is From.OBSERVATION:
            return timelines.not_in_memory_error(
                f"observation @{number}{camera}", f"@{number}", self.retention.imagined_lifetime
            )
        if origin.kind is From.TIMELINE:
            return timelines.not_in_memory_error(
                f"time-line {number}{camera}", str(number), self.retention.imagined_lifetime
            )
        return VividNetError(f"nothing has been perceived{camera} yet: watch something first", Status.STALE)


def _follows(before: Observation, after: Observation) -> bool:
    same = (before.unit, before.frame_id) == (after.unit, after.frame_id)
    return same and before.sequence < after.sequence and before.stamp_ns < after.stamp_ns


def _mark(observation: Observation) -> list[int]:
    return [observation.sequence, *(item.track for item in observation.walk())]


def _is_full(frames: list[Observation], new: Observation) -> bool:
    crowded = len(frames) * sum(1 for _ in new.walk()) >= _BLOCK_INSTANCES
    return len(frames) >= _BLOCK_FRAMES or crowded or new.stamp_ns - frames[0].stamp_ns > block_rows.MAX_BLOCK_NS


def _check_perceived(observation: Observation) -> None:
    if observation.kind is not Kind.PERCEIVED:
        raise VividNetError(f"a {observation.kind.value} observation may not join the main time-line")
    numbers = (max(item.track, item.symbol_id, item.route) for item in observation.walk())
    if max(observation.sequence, observation.knowledge_revision, *numbers) >= 2**53:
        raise VividNetError("an observation's tracks, ids and counts must be below 2^53")
