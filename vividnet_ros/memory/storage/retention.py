"""Keeps the store within its size budget."""

import math
from dataclasses import dataclass

import numpy as np

from vividnet_ros.errors import VividNetError
from vividnet_ros.memory.storage import block_rows, quarantine
from vividnet_ros.memory.storage.block_codec import UnreadableError
from vividnet_ros.memory.storage.database import Database
from vividnet_ros.memory.storage.schema import RetentionClass
from vividnet_ros.scene.columns import ColumnTable, seconds
from vividnet_ros.scene.model import Sighting
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.renames import Renames

IMAGINED_LIFETIME_S, THINNED_RATE = 600.0, 1.0
# The frames that are in no block yet take about this much, in MB, and cannot be thinned.
MIN_BUDGET = 2.0
# The shares of the blocks' bytes that a busy planner's expiring time-lines, and thinned history, may take.
_EXPIRING_SHARE, _THINNED_SHARE = 0.25, 0.5


@dataclass(frozen=True)
class Retention:
    """`budget` is in MB, or 0 for none. Perceived history is thinned to `thinned_rate` frames a second, or with 0
    deleted outright. An imagined time-line lasts `imagined_lifetime` seconds."""

    budget: float = 0.0
    thinned_rate: float = THINNED_RATE
    imagined_lifetime: float = IMAGINED_LIFETIME_S

    def __post_init__(self) -> None:
        if not (self.budget == 0 or MIN_BUDGET <= self.budget < math.inf):
            raise VividNetError(f"the memory budget is {self.budget}: it must be 0, or at least {MIN_BUDGET:g} MB")
        if not 0 <= self.thinned_rate <= 30:
            raise VividNetError(f"thinned_rate is {self.thinned_rate}: it must lie between 0 and 30 frames a second")
        if not 1 <= self.imagined_lifetime <= 1e9:
            raise VividNetError(f"imagined_lifetime is {self.imagined_lifetime}: it must lie between 1 and 1e9 seconds")


def make_room(database: Database, retention: Retention) -> bool:
    """Takes one small step towards the budget. Returns whether it took one."""
    pages, free, size = database.row("SELECT * FROM pragma_page_count, pragma_freelist_count, pragma_page_size")
    # Counting what is set aside would delete healthy history to make room for it.
    budget = retention.budget * 1e6 + quarantine.size(database) if retention.budget else math.inf
    if (pages - free) * size <= budget:
        if shrinking := pages * size > 1.1 * budget:
            for _ in range(min(free, 256)):
                database.run("PRAGMA incremental_vacuum(1)")
        return shrinking
    usage = dict(database.run("SELECT * FROM usage"))
    oldest = {
        retention_class: database.row(
            "SELECT last_id, timeline FROM blocks WHERE grade = ? ORDER BY last_id LIMIT 1", retention_class
        )
        for retention_class in map(int, RetentionClass)
    }
    full, thinned, expiring = (
        oldest[retention_class]
        for retention_class in (RetentionClass.FULL_RATE, RetentionClass.THINNED, RetentionClass.EXPIRING)
    )
    if expiring and usage[RetentionClass.EXPIRING] > _EXPIRING_SHARE * retention.budget * 1e6:
        database.run("DELETE FROM timelines WHERE id = ?", expiring[1])
    elif thinned and usage[RetentionClass.THINNED] > _THINNED_SHARE * (
        usage[RetentionClass.THINNED] + usage[RetentionClass.FULL_RATE]
    ):
        _thin(database, thinned[0], 0.0)
    elif full:
        _thin(database, full[0], retention.thinned_rate)
    else:
        return False
    return True


def _thin(database: Database, last_id: int, rate: float) -> None:
    """Thins a block to `rate` frames a second, or with 0 deletes it. A block that cannot be read is set aside."""
    try:
        block = block_rows.load(database, last_id, Renames())
        block.check()
        frames = [block.as_stored(frame) for frame in _worth_keeping(block, rate).tolist()] if rate else []
    except UnreadableError as error:
        quarantine.set_aside_and_warn(database, error)
        return
    database.run("DELETE FROM blocks WHERE last_id = ?", last_id)
    if frames:
        block_rows.seal(database, frames, RetentionClass.THINNED)


def _worth_keeping(table: ColumnTable, rate: float) -> Array:
    """Frames at this rate, and those with a track's first or last sighting or its end."""
    kept = (np.diff(np.floor(seconds(table["stamp_ns"]) * rate), prepend=np.nan) != 0) | (table["ended"] != "")
    kept[-1] = True
    seen = np.flatnonzero(table["sighting"] == Sighting.MEASURED.value)
    for items in (seen, seen[::-1]):
        kept[table.frame_of[items[np.unique(table["track"][items], return_index=True)[1]]]] = True
    return np.flatnonzero(kept)
