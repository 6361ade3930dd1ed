"""The tables of `memory.sqlite`, as the steps that build them. A new file takes every step, and an old file the rest.

To change the tables, add a step under the next format number. Never edit a step that has been released.
"""

from enum import IntEnum

# Marks the SQLite file as ours, so that another program's database is never written to.
APPLICATION_ID = int.from_bytes(b"VivN", "big")


class RetentionClass(IntEnum):
    """How the size budget treats a block. It is stored in the column `grade`."""

    FULL_RATE = 0  # perceived, with every frame
    THINNED = 1  # perceived, with only some frames left
    EXPIRING = 2  # imagined, and deleted after its lifetime
    KEPT = 3  # imagined and kept for good, or the perceived frames that kept time-lines fork from


# The tables of the first release.
_FORMAT_3 = (
    "CREATE TABLE counters (name TEXT PRIMARY KEY, value INTEGER NOT NULL) WITHOUT ROWID",
    "INSERT INTO counters VALUES ('ids', 0), ('episodes', 0), ('tracks', 0)",
    """CREATE TABLE timelines (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        kind TEXT NOT NULL,
        parent INTEGER, forked_from INTEGER,  -- a time-line and its observation; NULL for what starts from nothing
        expires_ns INTEGER,                   -- wall-clock time; NULL for never
        merged_into INTEGER, diverged_at INTEGER  -- the perceived observation that agreed, or did not
    )""",
    "CREATE INDEX timelines_by_expiry ON timelines (expires_ns)",
    "INSERT INTO timelines (id, kind) VALUES (1, 'perceived')",
    # The newest perceived frames, one to a row, until there are enough for a block.
    """CREATE TABLE tail (
        id INTEGER PRIMARY KEY, episode INTEGER NOT NULL, source TEXT NOT NULL, stamp_ns INTEGER NOT NULL,
        keys TEXT NOT NULL,  -- JSON: its symbols and tracks
        scene BLOB NOT NULL  -- compressed with zlib; see tail_codec.py
    )""",
    # A stretch of one episode, or a whole imagined time-line. The ids of two cameras' blocks interleave.
    """CREATE TABLE blocks (
        last_id INTEGER PRIMARY KEY, first_id INTEGER NOT NULL,
        timeline INTEGER NOT NULL REFERENCES timelines ON DELETE CASCADE,
        episode INTEGER NOT NULL, source TEXT NOT NULL, first_ns INTEGER NOT NULL, last_ns INTEGER NOT NULL,
        grade INTEGER NOT NULL, bytes INTEGER NOT NULL
    )""",
    "CREATE INDEX blocks_by_last_id ON blocks (timeline)",
    "CREATE INDEX blocks_by_first_id ON blocks (timeline, first_id)",
    "CREATE INDEX blocks_by_first_ns ON blocks (timeline, first_ns)",
    "CREATE INDEX blocks_by_last_ns ON blocks (timeline, last_ns)",
    "CREATE INDEX blocks_by_grade ON blocks (grade)",
    """CREATE TABLE contents (
        block INTEGER PRIMARY KEY REFERENCES blocks ON DELETE CASCADE,
        data BLOB NOT NULL  -- see block_codec.py
    )""",
    # An index from each symbol, solid's shape and track to the blocks that hold it.
    """CREATE TABLE holds (
        key NOT NULL,  -- a symbol or a track
        block INTEGER NOT NULL REFERENCES blocks ON DELETE CASCADE,
        PRIMARY KEY (key, block)
    ) WITHOUT ROWID""",
    "CREATE INDEX holds_by_block ON holds (block)",
    # The bytes in each retention class, which the triggers keep up to date.
    "CREATE TABLE usage (grade INTEGER PRIMARY KEY, bytes INTEGER NOT NULL)",
    "INSERT INTO usage VALUES (0, 0), (1, 0), (2, 0), (3, 0)",
    """CREATE TRIGGER block_added AFTER INSERT ON blocks BEGIN
        UPDATE usage SET bytes = bytes + new.bytes WHERE grade = new.grade;
    END""",
    """CREATE TRIGGER block_removed AFTER DELETE ON blocks BEGIN
        UPDATE usage SET bytes = bytes - old.bytes WHERE grade = old.grade;
    END""",
    """CREATE TRIGGER block_regraded AFTER UPDATE OF grade ON blocks BEGIN
        UPDATE usage SET bytes = bytes - old.bytes WHERE grade = old.grade;
        UPDATE usage SET bytes = bytes + new.bytes WHERE grade = new.grade;
    END""",
    f"PRAGMA application_id = {APPLICATION_ID}",
)

# Adds a place for blocks and tail frames that cannot be read. See quarantine.py.
_FORMAT_4 = (
    """CREATE TABLE quarantine (
        last_id INTEGER PRIMARY KEY, first_id INTEGER NOT NULL,
        timeline INTEGER NOT NULL REFERENCES timelines ON DELETE CASCADE,
        episode INTEGER NOT NULL,
        grade INTEGER,         -- NULL for a frame of the tail
        reason TEXT NOT NULL,  -- the error that reading it gave
        data BLOB NOT NULL     -- its bytes, unchanged
    )""",
)

# Keeps what kept time-lines came from, and lists the time-lines that are kept only for that. See timelines.py.
_FORMAT_5 = (
    """CREATE TABLE deferred_expiry (
        timeline INTEGER PRIMARY KEY REFERENCES timelines ON DELETE CASCADE,
        expires_ns INTEGER NOT NULL  -- when it would have expired
    )""",
    """WITH RECURSIVE kept(id) AS (
        SELECT id FROM timelines WHERE expires_ns IS NULL UNION SELECT parent FROM timelines JOIN kept USING (id)
    )
    INSERT INTO deferred_expiry SELECT id, expires_ns FROM timelines JOIN kept USING (id) WHERE expires_ns NOT NULL""",
    "UPDATE timelines SET expires_ns = NULL WHERE id IN (SELECT timeline FROM deferred_expiry)",
    "UPDATE blocks SET grade = 3 WHERE timeline IN (SELECT timeline FROM deferred_expiry)",
)

# Blocks and the tail may hold solids. No table changes, but an earlier version must refuse the file, since it would
# drop them when it packs or thins a block.
_FORMAT_6 = ()

# Lists the episodes, which relate stamps to the calendar, and keeps photos. See episodes.py and photos.py.
_FORMAT_7 = (
    """CREATE TABLE episodes (
        id INTEGER PRIMARY KEY, first_id INTEGER NOT NULL, last_id INTEGER NOT NULL,
        first_ns INTEGER NOT NULL, last_ns INTEGER NOT NULL,  -- the tail may hold later frames
        clock_offset_ns INTEGER NOT NULL
    )""",
    """INSERT INTO episodes SELECT episode, min(first_id), max(last_id), min(first_ns), max(last_ns), 0 FROM (
        SELECT episode, first_id, last_id, first_ns, last_ns FROM blocks WHERE timeline = 1
        UNION ALL SELECT episode, id, id, stamp_ns, stamp_ns FROM tail
    ) GROUP BY episode""",
    """CREATE TABLE photos (
        track INTEGER NOT NULL, last INTEGER NOT NULL, stamp_ns INTEGER NOT NULL, jpeg BLOB NOT NULL,
        UNIQUE (track, last)
    )""",
    "INSERT INTO counters VALUES ('photo_bytes', 0)",
    """CREATE TRIGGER photo_added AFTER INSERT ON photos BEGIN
        UPDATE counters SET value = value + length(new.jpeg) WHERE name = 'photo_bytes';
    END""",
    """CREATE TRIGGER photo_removed AFTER DELETE ON photos BEGIN
        UPDATE counters SET value = value - length(old.jpeg) WHERE name = 'photo_bytes';
    END""",
)

# The statements that lead to each format from the one before. Formats 1 and 2 were never released.
MIGRATIONS = {3: _FORMAT_3, 4: _FORMAT_4, 5: _FORMAT_5, 6: _FORMAT_6, 7: _FORMAT_7}
