"""Finds the state folder, and locks its contents so that each has one writer at a time."""

import fcntl
import os
from pathlib import Path
from typing import IO

from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.files import writing_to


def state_folder(named: str | Path | None = None) -> Path:
    """Returns the state folder: `named`, or else `$VIVIDNET_STATE`, or else `vividnet` in the XDG state home."""
    home = Path(os.environ.get("XDG_STATE_HOME") or "~/.local/state")
    folder = Path(named or os.environ.get("VIVIDNET_STATE") or home / "vividnet").expanduser().absolute()
    if folder.exists() and not folder.is_dir():
        raise VividNetError(f"the state folder {folder} is a file")
    return folder


def claim(folder: Path, what: str) -> IO[bytes]:
    """Takes the exclusive lock for writing `what` ("knowledge", "memory" or "physics"), or raises a `BUSY` error.

    The lock is held until the returned file is closed or the process ends.
    """
    with writing_to(folder):
        folder.mkdir(parents=True, exist_ok=True)
        lock = (folder / f".{what}.lock").open("wb")
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        lock.close()
        advice = "Stop it, use another state folder, or reach it with --live and `console`"
        raise VividNetError(f"another vividnet is writing the {what} in {folder}. {advice}", Status.BUSY) from None
    return lock
