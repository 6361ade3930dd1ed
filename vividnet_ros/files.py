"""File helpers: atomic replacement, folder locks and change detection."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from vividnet_ros.errors import VividNetError


def replace_file(path: Path, content: bytes) -> None:
    """Writes the file atomically, so that a crash leaves either the old content or the new."""
    with replacing(path) as file:
        file.write(content)


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """Yields a temporary file, which is synced to disk and atomically replaces `path` if the block raises no error."""
    if not path.parent.is_dir():
        raise VividNetError(f"{path} cannot be written: there is no folder {path.parent}")
    draft = path.with_name(f".{path.name}.new")
    try:
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    # The rename survives a power cut only once the folder is synced too.
    with _opened(path.parent) as folder:
        os.fsync(folder)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Waits until no other thread or process has locked the folder, and holds the lock within the block."""
    with _opened(folder) as descriptor:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


@contextmanager
def _opened(folder: Path) -> Iterator[int]:
    """Yields a file descriptor for the folder."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def version_of(path: Path) -> tuple[int, ...]:
    """Returns the file's inode, modification time and size, which change when the file is replaced or edited."""
    status = path.stat()
    return status.st_ino, status.st_mtime_ns, status.st_size
