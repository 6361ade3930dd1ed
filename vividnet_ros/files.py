"""Writing a file so that a crash leaves either the old one or the new one, and noticing that it was written."""

import os
from pathlib import Path


def replace_file(path: Path, content: bytes) -> None:
    """Puts `content` at `path`, and returns once it is on disk."""
    draft = path.with_name(f".{path.name}.new")
    with draft.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def version_of(path: Path) -> tuple[int, ...]:
    """Differs once the file has been replaced or edited."""
    status = path.stat()
    return status.st_ino, status.st_mtime_ns, status.st_size
