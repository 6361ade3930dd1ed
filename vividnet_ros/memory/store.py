"""Records perceived and imagined observations on time-lines, and looks them up (7.1.1)."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.memory import timelines
from vividnet_ros.memory.origin import From, Origin
from vividnet_ros.memory.storage import block_rows, episodes, photos, quarantine
from vividnet_ros.memory.storage.block_codec import Block, BlockLocation, UnreadableError
from vividnet_ros.memory.storage.database import MAX_INTEGER, Database
from vividnet_ros.memory.storage.reader import ANY, NEWEST_FIRST, MemoryRange, Order, Reader, between
from vividnet_ros.memory.storage.retention import Retention, make_room
from vividnet_ros.memory.storage.schema import RetentionClass
from vividnet_ros.memory.timelines import Timeline, TimelineAction
from vividnet_ros.scene.clock import FIRST_CALENDAR_STAMP_NS
from vividnet_ros.scene.model import MAIN_TIMELINE, NANOSECONDS, Kind, Observation
from vividnet_ros.scene.motion.trajectory import Contact
from vividnet_ros.scene.photo import Photo
from vividnet_ros.scene.vocabulary import Vocabulary

# The maximum number of frames in a perceived block, which is ten seconds of a camera. Longer blocks compress no better,
# and make a lookup slower.
_BLOCK_FRAMES = 300
# A block also ends at about this many instances, so that a crowded scene does not make it slow to pack and unpack.
_BLOCK_INSTANCES = 8000
# The maximum number of expired time-lines that one call of `tidy` deletes. More would delay the next frame.
_EXPIRING_AT_ONCE = 100
# An episode may start this many seconds before the newest frame without a warning, as a second camera's does.
_MAX_OVERLAP_S = 60.0


class Store:
    """The time-lines of one state folder. A `Store` belongs to one thread at a time.

    `clock` gives the time, in nanoseconds, against which the age of `latest` is checked. Observations are read with
    their current names, which `vocabulary` gives. `latest_text` is the last recorded frame, as `tail_codec` wrote it.
    """

    def __init__(
        self, state: Path, clock: Callable[[], int] = time.time_ns, retention: Retention | None = None
    ) -> None:
        self._database, self._clock = Database(state / "memory.sqlite"), clock
        self.retention, self.vocabulary, self.latest_text = retention or Retention(), Vocabulary(), ""
        self._previous: dict[str, Observation] = {}
        self._decoded: dict[int, Observation] = {}
        self._tail: dict[int, list[Observation]] = {}  # the frames that are in no block yet, by episode
        self._recording, self._needs_tidying = False, True

    def close(self) -> None:
        self._database.close()

    def open_another(self) -> "Store":
        """Opens another connection to the same store, for another thread to read and then close."""
        other = Store(self._database.path.parent, self._clock, self.retention)
        other.vocabulary, other._decoded = self.vocabulary, self._decoded
        return other

    @contextmanager
    def reading(self) -> Iterator[Reader]:
        """Yields a reader of one consistent snapshot. Unreadable data raises an error, and is then set aside."""
        with self._quarantining(), self._database.reading():
            yield Reader(self._database, self.vocabulary, self._decoded)

    def start_recording(self) -> None:
        """Restores what was set aside and can now be read, and loads the tail. Only the one recorder may call it."""
        with self._database.writing():
            quarantine.restore_readable(self._database)
            frames = quarantine.readable_tail(self._database)
        self._tail, self._recording = {}, True
        for frame in frames:
            self._tail.setdefault(frame.episode or 0, []).append(frame)

    def unreadable(self) -> str:
        """Returns a warning about the data that has been set aside, or "" if there is none."""
        with self._database.reading():
            return quarantine.summary(self._database)

    def record(self, observation: Observation, start: float | None = None) -> Observation:
        """Adds a perceived observation to the main time-line, and returns it with its id, episode and calendar time.

        If it begins an episode, its calendar time is `start`, or else its stamp if that is one, or else the present.
        """
        _check_perceived(observation)
        if not self._recording:
            self.start_recording()
        before, database, tail = self._previous.get(observation.source), self._database, self._tail
        episode = before.episode if before and _follows(before, observation) else None
        # A full tail becomes a block. A new episode seals every tail, since any of the other episodes may have ended.
        to_seal = [
            number for number in tail if episode is None or (number == episode and _is_full(tail[number], observation))
        ]
        if self._needs_tidying:
            self.tidy()
        if (
            start
            and not episode
            and (newest := self.newest(MemoryRange()))
            and start < (newest.clock or 0) - _MAX_OVERLAP_S
        ):
            logging.getLogger("vividnet_ros").warning(
                "this episode starts before one that is in memory already. `latest`, LAST, CHANGES and `age` go by the "
                "order of watching, so watch the oldest first, or ask with ORDER BY clock"
            )
        with database.writing():
            for number in to_seal:
                block_rows.seal(database, tail[number])
            offset_ns = before.clock_offset_ns if before and episode else _clock_offset_ns(observation.stamp_ns, start)
            begins, episode = not episode, episode or database.count("episodes", 1)
            stored = replace(
                observation, id=block_rows.next_id(database), timeline=MAIN_TIMELINE, episode=episode, masked=(),
                picture_masks=None, clock_offset_ns=offset_ns,
            )  # fmt: skip
            if begins:
                episodes.begin(database, stored)
            text = block_rows.append(database, stored)
        for number in to_seal:
            for frame in tail.pop(number):
                self._decoded.pop(frame.id or 0, None)
        self._decoded[stored.id or 0] = stored
        tail.setdefault(episode, []).append(stored)
        self._previous[stored.source], self.latest_text, self._needs_tidying = (
            stored,
            text,
            self._needs_tidying or bool(to_seal),
        )
        return stored

    def keep_photos(self, taken: Iterable[Photo]) -> None:
        with self._database.writing():
            for photo in taken:
                photos.keep(self._database, photo)
        self._needs_tidying |= bool(self.retention.budget)

    def photos(self, tracks: Iterable[int]) -> list[Photo]:
        with self._database.reading():
            return photos.of_tracks(self._database, tracks)

    def retract(self, odd: Observation, before: Observation) -> bool:
        """Deletes a source's newest frame, so that its next one follows `before`, and returns whether it did.

        The frame stays if it is in a block, or if a time-line forks from it.
        """
        episode = odd.episode or 0
        with self._database.writing():
            if episode not in self._tail or self._database.run("SELECT 1 FROM timelines WHERE forked_from = ?", odd.id):
                return False
            self._database.run("DELETE FROM tail WHERE id = ?", odd.id)
            self._database.run("DELETE FROM episodes WHERE id = ? AND first_id = ?", episode, odd.id)
            self._database.reserve_ids(odd.id or 0)
        self._decoded.pop(odd.id or 0, None)
        self._previous[odd.source] = before
        if others := self._tail.pop(episode)[:-1]:
            self._tail[episode] = others
        return True

    def has_recorded(self, observation: Observation) -> bool:
        """Returns whether this frame is already recorded, as it may be if it is sent again after a restart.

        If it is its camera's newest frame, the next frame continues its episode.
        """
        if (before := self._previous.get(observation.source)) and _follows(before, observation):
            return False
        stored = self.perceived_frame(observation.source, observation.stamp_ns)
        # A looping bag brings the same stamps again, with new tracks.
        if not stored or _fingerprint(stored) != _fingerprint(observation):
            return False
        if (newest := self.newest(MemoryRange(source=observation.source))) and newest.id == stored.id:
            self._previous[observation.source] = stored
        return True

    def store_imagined(self, packed: bytes, forked_from: int | None, lasting: bool = False) -> Block:
        """Stores a packed block as a new imagined time-line, and returns the block with its consecutive ids.

        The time-line forks from the observation with the id `forked_from`, if that exists. It expires unless `lasting`.
        """
        (block := Block(packed, BlockLocation(), Vocabulary(), "the imagined time-line")).check()
        if (kinds := set(block["kind"].tolist())) not in ({Kind.PREDICTED.value}, {Kind.FABRICATED.value}):
            raise VividNetError("only perception makes perceived observations, and a time-line is of one kind")
        if (np.diff(block["id"]) != 1).any():
            raise VividNetError("the observations of an imagined time-line must have consecutive ids")
        self.tidy()
        expires_ns = None if lasting else time.time_ns() + round(self.retention.imagined_lifetime * NANOSECONDS)
        with self._quarantining(), (database := self._database).writing(not lasting), self.reading() as reader:
            start = forked_from and next(
                reader.frames(MemoryRange(None, ids=between(ANY, forked_from, forked_from))), None
            )
            parent, episode = (int(start[0][name][start[1]]) if start else None for name in ("timeline", "episode"))
            database.run(
                "INSERT INTO timelines (kind, parent, forked_from, expires_ns) VALUES (?, ?, ?, ?)",
                *(kinds.pop(), parent, forked_from if start else None, expires_ns),
            )
            (timeline,) = database.row("SELECT last_insert_rowid()")
            location = BlockLocation(block_rows.next_id(database), timeline, episode or database.count("episodes", 1))
            block_rows.insert(database, packed, location, RetentionClass.KEPT if lasting else RetentionClass.EXPIRING)
            if lasting:
                timelines.keep_origins(database, parent)
        return Block(packed, location, self.vocabulary, "the imagined time-line")

    def tidy(self) -> None:
        """Deletes some expired time-lines, or takes a few steps towards the size budget.

        Each call is short. While work remains, `record` calls it again with each frame.
        """
        with (database := self._database).writing(transient=True):
            # A time-line that is set aside does not expire, since that would delete its bytes too.
            due = (
                "SELECT id FROM timelines WHERE expires_ns < ? AND id NOT IN (SELECT timeline FROM quarantine) LIMIT ?"
            )
            expired = database.run(due, time.time_ns(), _EXPIRING_AT_ONCE)
            database.run_each("DELETE FROM timelines WHERE id = ?", expired)
            # Each imagined time-line adds a block and calls this once, so several steps are needed to catch up.
            self._needs_tidying = bool(expired) or all(make_room(database, self.retention) for _ in range(3))

    def timelines(self, action: TimelineAction = TimelineAction.LIST, number: int = 0) -> list[Timeline]:
        """Lists all time-lines, or lists, keeps or forgets the one with this `number`.

        A kept time-line is returned as it is afterwards, and a forgotten one as it was before.
        """
        database = self._database
        with database.reading() if action is TimelineAction.LIST else database.writing():
            if not (found := timelines.list_timelines(database, time.time_ns(), number)):
                raise self._not_found_error(Origin(From.TIMELINE, number))
            if action is not TimelineAction.LIST:
                timelines.keep_or_forget(database, action, number)
        return [replace(found[0], expires_in=None)] if action is TimelineAction.KEEP else found[: 1 if number else None]

    def record_outcome(self, timeline: int, real_id: int, agrees: bool) -> bool:
        """Records which perceived observation a fork merged into or diverged at. Returns False if the fork is gone."""
        with self._database.writing(transient=True):
            column = "merged_into" if agrees else "diverged_at"
            self._database.run(f"UPDATE timelines SET {column} = ? WHERE id = ?", real_id, timeline)
            return bool(self._database.row("SELECT changes()")[0])

    def contacts(self, timeline: int) -> list[Contact]:
        """Returns the contacts that were stored with an imagined time-line."""
        with self.reading():
            blocks = self._database.run("SELECT last_id FROM blocks WHERE timeline = ?", timeline)
            return [
                contact
                for (last_id,) in blocks
                for contact in block_rows.load(self._database, last_id, self.vocabulary).contacts()
            ]

    def reserve_tracks(self, count: int) -> range:
        """Returns `count` track numbers that this state folder has never given out."""
        with self._database.writing(transient=True):
            first = self._database.count("tracks", count)
        return range(first, first + count)

    def range_of(self, origin: Origin) -> MemoryRange:
        """Returns the range of memory that an origin selects. For `latest`, that is the main time-line."""
        number = min(origin.number, MAX_INTEGER)
        if origin.kind is From.OBSERVATION:
            return MemoryRange(None, origin.source, (number, number))
        return MemoryRange({From.ALL: None, From.TIMELINE: number}.get(origin.kind, MAIN_TIMELINE), origin.source)

    def newest(self, memory_range: MemoryRange) -> Observation | None:
        """Returns the observation with the highest id in the range, or None if the range is empty."""
        with self.reading() as reader:
            return next((table.observation(frame) for table, frame in reader.frames(memory_range, NEWEST_FIRST)), None)

    def last(self, origin: Origin) -> Observation:
        """Returns the origin's newest observation. Raises an error if there is none, or if it is too old."""
        if (found := self.newest(self.range_of(origin))) is None:
            raise self._not_found_error(origin)
        origin.check_age(found.stamp_ns, self._clock())
        return found

    def perceived_frame(self, source: str, stamp_ns: int, episode: int | None = None) -> Observation | None:
        """Returns the newest perceived frame with this source and stamp, or None."""
        episodes = between(ANY, episode, episode) if episode else ANY
        return self.newest(MemoryRange(source=source, episodes=episodes, stamps_ns=(stamp_ns, stamp_ns)))

    def past(self, scene: Observation, count: int) -> list[Observation]:
        """Returns up to `count` perceived frames of one episode, oldest first.

        The last is `scene` itself, or the frame that `scene` was made from.
        """
        with self.reading() as reader:
            last = self.perceived_frame(scene.source, scene.stamp_ns, scene.episode)
            if not (last and last.episode):
                return []
            stamps = (last.stamp_ns - block_rows.MAX_BLOCK_NS, last.stamp_ns)
            earlier = reader.frames(MemoryRange(episodes=(last.episode,) * 2, stamps_ns=stamps), Order("stamp_ns", -1))
            return [table.observation(frame) for table, frame in islice(earlier, count)][::-1]

    @contextmanager
    def _quarantining(self) -> Iterator[None]:
        """Sets aside what could not be read, once the outermost transaction has ended, and says so in the error."""
        try:
            yield
        except UnreadableError as error:
            if self._database.in_transaction or not error.last_id:
                raise
            with self._database.writing(transient=True):
                message = quarantine.set_aside(self._database, error)
                # Damage tends to take neighbouring rows too, and each would otherwise fail a query of its own.
                quarantine.readable_tail(self._database)
            raise VividNetError(f"{message}. Ask again for the rest", Status.FAILED) from error

    def _not_found_error(self, origin: Origin) -> VividNetError:
        """Returns the error for an origin that holds no observation."""
        camera, number = f" from {origin.source!r}" if origin.source else "", origin.number
        with self._database.reading():
            cause = quarantine.cause_for(self._database, origin)
        if cause:
            return VividNetError(f"that has been set aside, since {cause}", Status.FAILED)
        if origin.kind is From.OBSERVATION:
            return timelines.not_in_memory_error(
                f"observation @{number}{camera}", f"@{number}", self.retention.imagined_lifetime
            )
        if origin.kind is From.TIMELINE:
            return timelines.not_in_memory_error(
                f"time-line {number}{camera}", str(number), self.retention.imagined_lifetime
            )
        return VividNetError(f"nothing has been perceived{camera} yet: watch something first", Status.STALE)


def _clock_offset_ns(stamp_ns: int, start: float | None) -> int:
    if start is not None:
        return round(start * 1e6) * 1000 - stamp_ns
    return 0 if stamp_ns >= FIRST_CALENDAR_STAMP_NS else time.time_ns() - stamp_ns


def _follows(before: Observation, after: Observation) -> bool:
    """Returns whether `after` continues the episode of `before`."""
    same = (before.unit, before.frame_id) == (after.unit, after.frame_id)
    return same and before.sequence < after.sequence and before.stamp_ns < after.stamp_ns


def _fingerprint(observation: Observation) -> list[int]:
    """Returns the sequence number and tracks, which tell apart two frames with the same source and stamp."""
    return [observation.sequence, *(item.track for item in observation.walk())]


def _is_full(frames: list[Observation], new: Observation) -> bool:
    """Returns whether these frames of the tail should become a block before `new` is added."""
    crowded = len(frames) * sum(1 for _ in new.walk()) >= _BLOCK_INSTANCES
    return len(frames) >= _BLOCK_FRAMES or crowded or new.stamp_ns - frames[0].stamp_ns > block_rows.MAX_BLOCK_NS


def _check_perceived(observation: Observation) -> None:
    """Refuses an observation that is not perceived, or whose integers would not be exact as doubles."""
    if observation.kind is not Kind.PERCEIVED:
        raise VividNetError(f"a {observation.kind.value} observation may not join the main time-line")
    numbers = (max(item.track, item.symbol_id, item.route) for item in observation.walk())
    if max(observation.sequence, observation.knowledge_revision, *numbers) >= 2**53:
        raise VividNetError("an observation's tracks, ids and counts must be below 2^53")
