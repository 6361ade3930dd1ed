"""Replaces files atomically, so that a crash leaves the old one or the new one. Also locks folders and sees changes."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from vividnet_ros.errors import VividNetError


def replace_file(path: Path, content: bytes) -> None:
    with replacing(path) as file:
        file.write(content)


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """What is written to this file is at `path`, and on disk, once the block has ended well."""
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
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def version_of(path: Path) -> tuple[int, ...]:
    """Differs once the file has been replaced or edited."""
    status = path.stat()
    return status.st_ino, status.st_mtime_ns, status.st_size
