"""File helpers: atomic replacement, folder locks and change detection."""

import fcntl
import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

from vividnet_ros.errors import Status, VividNetError

# The file descriptor of standard output.
_STDOUT = 1
# A draft's name holds this many characters of its file's, which keeps it within a file system's 255 bytes.
_DRAFT_NAME_LENGTH = 50


def replace_file(path: Path, content: bytes, sync: bool = True) -> None:
    """Writes the file atomically, so that a crash or a full disk leaves either the old content or the new."""
    with replacing(path, sync) as file:
        file.write(content)


@contextmanager
def replacing(path: Path, sync: bool = True) -> Iterator[IO[bytes]]:
    """Yields an open draft of `path`, as `drafting` does. A stream is written to directly."""
    if is_stream(path):
        with _opened_in_place(path) as file:
            yield file
    else:
        with writing_to(path), drafting(path, sync) as draft, draft.open("wb") as file:
            yield file


@contextmanager
def _opened_in_place(path: Path) -> Iterator[IO[bytes]]:
    with writing_to(path), os.fdopen(os.dup(_STDOUT), "wb") if is_standard_output(path) else path.open("wb") as file:
        yield file


@contextmanager
def drafting(path: Path, sync: bool = True) -> Iterator[Path]:
    """Yields an empty file with the suffix of `path`, which atomically replaces `path` if the block raises no error.

    The file keeps its mode, and its owner where that is allowed. A symbolic link is followed. A stream, and a file in a
    read-only folder, get a copy of the draft. With `sync`, the result survives a power cut.
    """
    target = Path(os.path.realpath(path))
    if is_stream(path) or (target.exists() and not os.access(target.parent, os.W_OK, effective_ids=True)):
        with TemporaryDirectory(prefix="vividnet-") as temporary:
            (draft := Path(temporary, path.name)).touch()
            yield draft
            with draft.open("rb") as content, _opened_in_place(path) as file:
                shutil.copyfileobj(content, file)
        return
    if not target.parent.is_dir():
        raise VividNetError(f"{path} cannot be written: there is no folder {target.parent}")
    draft, old = target.with_name(f".{target.name[:_DRAFT_NAME_LENGTH]}.new{path.suffix}"), None
    with suppress(FileNotFoundError):
        old = target.stat()
    # Renaming would replace even a file that is protected from writing.
    if old and not os.access(target, os.W_OK, effective_ids=True):
        raise VividNetError(f"{path} cannot be written: it is read-only", Status.FAILED)
    # A process that was killed may have left its draft.
    draft.unlink(missing_ok=True)
    draft.touch(0o600 if old else 0o666, exist_ok=False)
    try:
        yield draft
        if sync:
            _sync(draft)
        if old:
            _copy_permissions(old, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
    if sync:
        # The rename survives a power cut only once the folder is synced too.
        _sync(target.parent)


@contextmanager
def writing_to(path: Path) -> Iterator[None]:
    """Turns the operating system's errors into one that names `path` and the cause. A reader may close its pipe."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise VividNetError(f"{path} cannot be written: {error.strerror or error}", Status.FAILED) from error


def is_stream(path: Path) -> bool:
    """Returns whether the path is a pipe, a device or standard output, which are written to and never replaced."""
    return is_standard_output(path) or (path.exists() and not path.is_file())


def is_standard_output(path: Path) -> bool:
    """Returns whether the path leads to where standard output goes, as /dev/stdout does."""
    try:
        return os.path.samestat(path.stat(), os.fstat(_STDOUT))
    except OSError:
        return False


def _copy_permissions(old: os.stat_result, draft: Path) -> None:
    # Only root may give a file away, but a member of its group may keep the group. FAT has neither, and no modes.
    for owner, group in ((-1, old.st_gid), (old.st_uid, -1)):
        with suppress(OSError):
            os.chown(draft, owner, group)
    with suppress(PermissionError):
        draft.chmod(stat.S_IMODE(old.st_mode))


def _sync(path: Path) -> None:
    with _opened(path) as descriptor:
        os.fsync(descriptor)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Waits until no other thread or process has locked the folder, and holds the lock within the block."""
    with _opened(folder) as descriptor:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


@contextmanager
def _opened(path: Path) -> Iterator[int]:
    """Yields a file descriptor for the file or folder."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def version_of(path: Path) -> tuple[int, ...]:
    """Returns the file's inode, modification time and size, which change when the file is replaced or edited."""
    status = path.stat()
    return status.st_ino, status.st_mtime_ns, status.st_size
