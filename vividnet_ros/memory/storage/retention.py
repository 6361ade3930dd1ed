"""Keeps the store within its size budget."""

import math
from dataclasses import dataclass

import numpy as np

from vividnet_ros.errors import VividNetError
from vividnet_ros.memory.storage import block_rows, photos, quarantine
from vividnet_ros.memory.storage.block_codec import UnreadableError
from vividnet_ros.memory.storage.database import Database
from vividnet_ros.memory.storage.schema import RetentionClass
from vividnet_ros.scene.columns import ColumnTable, seconds
from vividnet_ros.scene.model import Sighting
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.vocabulary import Vocabulary

# The default lifetime of an imagined time-line, in seconds. It leaves time to query a prediction afterwards, while a
# planner's many predictions do not pile up.
IMAGINED_LIFETIME_S = 600.0
# The default rate that old history is thinned to, in frames a second. It still shows where things were, with a
# thirtieth of a camera's frames.
THINNED_RATE = 1.0
# The smallest budget allowed, in MB. The tail takes about this much, and cannot be thinned.
MIN_BUDGET = 2.0
# When memory is full, expiring time-lines are deleted early while they take more than this share of the budget. That
# keeps a busy planner from crowding out what was perceived.
_EXPIRING_SHARE = 0.25
# When memory is full, the oldest photos are deleted while photos take more than this share of the budget.
_PHOTO_SHARE = 0.2
# The maximum share of perceived history's bytes that thinned blocks may take. A larger share reaches further back, but
# leaves less history at the full rate.
_THINNED_SHARE = 0.5


@dataclass(frozen=True)
class Retention:
    """Settings for how much memory keeps, and for how long.

    `budget` is in MB, or 0 for none. To meet it, perceived history is thinned to `thinned_rate` frames a second, or
    with 0 deleted outright. An imagined time-line lasts `imagined_lifetime` seconds.
    """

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
    """Takes one small step towards the size budget, and returns whether it took one.

    A step deletes an expiring time-line or some photos, deletes or thins the oldest block of a class, or shrinks the
    file.
    """
    pages, free, size = database.row("SELECT * FROM pragma_page_count, pragma_freelist_count, pragma_page_size")
    # Counting what is set aside would delete healthy history to make room for it.
    budget = retention.budget * 1e6 + quarantine.size(database) if retention.budget else math.inf
    if (pages - free) * size <= budget:
        if shrinking := pages * size > 1.1 * budget:
            for _ in range(min(free, 256)):
                database.run("PRAGMA incremental_vacuum(1)")
        return shrinking
    usage = dict(database.run("SELECT * FROM usage"))
    classes = (RetentionClass.FULL_RATE, RetentionClass.THINNED, RetentionClass.EXPIRING)
    oldest = "SELECT last_id, timeline FROM blocks WHERE grade = ? ORDER BY last_id LIMIT 1"
    full, thinned, expiring = (database.row(oldest, int(grade)) for grade in classes)
    full_bytes, thinned_bytes, expiring_bytes = (usage[grade] for grade in classes)
    if expiring and expiring_bytes > _EXPIRING_SHARE * retention.budget * 1e6:
        database.run("DELETE FROM timelines WHERE id = ?", expiring[1])
    elif photos.size(database) > _PHOTO_SHARE * retention.budget * 1e6:
        photos.delete_oldest(database)
    elif thinned and thinned_bytes > _THINNED_SHARE * (thinned_bytes + full_bytes):
        _thin(database, thinned[0], 0.0)
    elif full:
        _thin(database, full[0], retention.thinned_rate)
    else:
        return False
    return True


def _thin(database: Database, last_id: int, rate: float) -> None:
    """Thins a block to `rate` frames a second, or with 0 deletes it. A block that cannot be read is set aside.

    The frames that kept time-lines fork from always stay.
    """
    origins = "SELECT forked_from FROM timelines WHERE expires_ns IS NULL AND parent = 1 AND forked_from <= ?"
    try:
        block = block_rows.load(database, last_id, Vocabulary())
        block.check()
        kept = np.isin(block["id"], database.run(origins, last_id)) | (_worth_keeping(block, rate) if rate else False)
        frames = [block.as_stored(frame) for frame in np.flatnonzero(kept).tolist()]
    except UnreadableError as error:
        quarantine.set_aside_and_warn(database, error)
        return
    database.run("DELETE FROM blocks WHERE last_id = ?", last_id)
    if frames:
        block_rows.seal(database, frames, RetentionClass.THINNED if rate else RetentionClass.KEPT)


def _worth_keeping(table: ColumnTable, rate: float) -> Array:
    """Returns a mask of the frames that thinning keeps.

    These are `rate` frames a second, the last frame, and those with a track's first or last sighting or its end.
    """
    kept = (np.diff(np.floor(seconds(table["stamp_ns"]) * rate), prepend=np.nan) != 0) | (table["ended"] != "")
    kept[-1] = True
    seen = np.flatnonzero(table["sighting"] == Sighting.MEASURED.value)
    for items in (seen, seen[::-1]):
        kept[table.frame_of[items[np.unique(table["track"][items], return_index=True)[1]]]] = True
    return kept
