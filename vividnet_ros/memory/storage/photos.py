"""Writes and reads the photos of tracks."""

from collections.abc import Iterable

from vividnet_ros.errors import VividNetError
from vividnet_ros.memory.storage.database import Database
from vividnet_ros.scene.photo import Photo

# The limit on a photo's size, far above the 3 kB or so that perception makes.
MAX_PHOTO_BYTES = 100_000
# How many photos one step towards the size budget deletes.
_DELETED_AT_ONCE = 50


def keep(database: Database, photo: Photo) -> None:
    """Stores a photo, in place of an earlier one of the same sighting."""
    if len(photo.jpeg) > MAX_PHOTO_BYTES or not 0 < photo.track < 2**53:
        raise VividNetError(f"a photo must be of a track below 2^53, and within the limit of {MAX_PHOTO_BYTES} bytes")
    database.run("DELETE FROM photos WHERE track = ? AND last = ?", photo.track, photo.last)
    database.run("INSERT INTO photos VALUES (?, ?, ?, ?)", photo.track, photo.last, photo.stamp_ns, photo.jpeg)


def of_tracks(database: Database, tracks: Iterable[int]) -> list[Photo]:
    """Returns each track's photos, the first before the last."""
    statement = "SELECT last, stamp_ns, CAST(jpeg AS BLOB) FROM photos WHERE track = ? ORDER BY last"
    return [Photo(track, bool(last), *rest) for track in tracks for last, *rest in database.run(statement, track)]


def size(database: Database) -> int:
    """Returns the bytes that all photos take."""
    return int(database.row("SELECT value FROM counters WHERE name = 'photo_bytes'")[0])


def delete_oldest(database: Database) -> None:
    database.run(
        "DELETE FROM photos WHERE rowid IN (SELECT rowid FROM photos ORDER BY rowid LIMIT ?)", _DELETED_AT_ONCE
    )
