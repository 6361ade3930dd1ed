"""Writes and reads the rows that hold observations: blocks, and the tail of frames that are not yet in a block."""

import json
import zlib
from collections.abc import Sequence

from vividnet_ros.memory.storage import episodes, tail_codec
from vividnet_ros.memory.storage.block_codec import Block, BlockLocation, decoding, pack
from vividnet_ros.memory.storage.database import Database
from vividnet_ros.memory.storage.schema import RetentionClass
from vividnet_ros.scene.model import MAIN_TIMELINE, NANOSECONDS, Observation
from vividnet_ros.scene.solid_columns import SHAPE_COLUMN, shape_key
from vividnet_ros.scene.vocabulary import Vocabulary

# The maximum time that a perceived block spans, in nanoseconds. It tells a search by time where to stop. A longer span
# would widen each search, and a shorter one would give a slow camera many small blocks.
MAX_BLOCK_NS = 60 * NANOSECONDS


def next_id(database: Database) -> int:
    """Returns the id for the next observation.

    Frames in the tail do not advance the counter, which saves writing a page for each, so the tail is checked too.
    """
    last = "SELECT max(value, coalesce((SELECT max(id) FROM tail), 0)) FROM counters WHERE name = 'ids'"
    return int(database.row(last)[0]) + 1


def append(database: Database, frame: Observation) -> str:
    """Adds a frame to the tail, and returns its text in the format of `tail_codec`."""
    text = tail_codec.write(frame)
    items = list(frame.walk())
    keys = {key: 0 for item in items for key in (item.symbol, item.track)}
    keys |= {shape_key(item.solid.shape): 0 for item in items if item.solid}
    row = (
        frame.id,
        frame.episode,
        frame.source,
        frame.stamp_ns,
        json.dumps(list(keys)),
        zlib.compress(text.encode(), 1),
    )
    database.run("INSERT INTO tail VALUES (?, ?, ?, ?, ?, ?)", *row)
    return text


def from_tail(database: Database, frame_id: int, scene: bytes) -> Observation:
    """Decodes the `scene` column of a row of the tail."""
    origin = f"{database.path}, in the frame @{frame_id},"
    with decoding(origin, frame_id):
        return tail_codec.read(zlib.decompress(scene), origin)


def seal(
    database: Database, frames: Sequence[Observation], retention_class: RetentionClass = RetentionClass.FULL_RATE
) -> None:
    """Packs perceived frames of one episode into a block, and removes them from the tail."""
    first = frames[0]
    insert(
        database,
        pack(frames, rounded=True),
        BlockLocation(first.id or 0, MAIN_TIMELINE, first.episode or 0),
        retention_class,
    )
    episodes.extend(database, frames[-1])
    database.run("DELETE FROM tail WHERE episode = ? AND id <= ?", first.episode, frames[-1].id)
    # Another process may have set a row of the tail aside while the recorder still had that frame whole.
    database.run_each("DELETE FROM quarantine WHERE last_id = ?", [(frame.id,) for frame in frames])


def insert(database: Database, data: bytes, location: BlockLocation, retention_class: RetentionClass) -> None:
    """Stores a packed block, and indexes it by the symbols, solids' shapes and tracks that it holds."""
    block = Block(data, location, Vocabulary(), "a new block")
    last_id, stamps = int(block["id"][-1]), block["stamp_ns"]
    row = (
        last_id,
        *location,
        block["source"][0],
        int(stamps.min()),
        int(stamps.max()),
        int(retention_class),
        len(data),
    )
    database.run("INSERT INTO blocks VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", *row)
    database.run("INSERT INTO contents VALUES (?, ?)", last_id, data)
    keys = {*block["symbol"].tolist(), *block["track"].tolist()}
    if block.has_solids:
        keys |= set(map(shape_key, set(block[SHAPE_COLUMN].tolist()) - {""}))
    database.run_each("INSERT INTO holds VALUES (?, ?)", [(key, last_id) for key in keys])
    database.reserve_ids(last_id)


def load(database: Database, last_id: int, vocabulary: Vocabulary) -> Block:
    """Opens the block that ends with this observation. Its columns are unpacked when they are first read."""
    found = database.row(
        "SELECT first_id, timeline, episode, CAST(data AS BLOB) "
        "FROM blocks LEFT JOIN contents ON block = last_id WHERE last_id = ?",
        last_id,
    )
    *location, data = found or (b"",)
    origin = f"{database.path}, in the block that ends at @{last_id},"
    return Block(data or b"", BlockLocation(*location), vocabulary, origin, last_id)
