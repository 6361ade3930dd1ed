"""Helpers that make a disk seem full or a folder read-only, for root and for other users alike."""

import ctypes
import resource
import sys
from contextlib import contextmanager
from unittest.mock import patch

# Linux's version 3 of `capget` and `capset`, and the bit of CAP_DAC_OVERRIDE, by which root ignores a file's mode.
CAPABILITY_VERSION, DAC_OVERRIDE = 0x20080522, 1 << 1


@contextmanager
def room_for(size):
    """Lets no file grow past `size` bytes. A write fails with "File too large"."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        # A module that is first imported meanwhile would leave its bytecode cut short.
        with patch.object(sys, "dont_write_bytecode", True):
            yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@contextmanager
def read_only(folder):
    """Takes away the permission to write the folder and its files, and makes this thread obey that even as root."""
    modes = {path: path.stat().st_mode for path in (folder, *folder.iterdir())}
    for path, mode in modes.items():
        path.chmod(mode & ~0o222)
    libc, header, sets = ctypes.CDLL(None), (ctypes.c_uint32 * 2)(CAPABILITY_VERSION, 0), (ctypes.c_uint32 * 6)()
    assert libc.capget(header, sets) == 0
    effective = sets[0]
    sets[0] &= ~DAC_OVERRIDE
    assert libc.capset(header, sets) == 0
    try:
        yield
    finally:
        sets[0] = effective
        libc.capset(header, sets)
        for path, mode in modes.items():
            path.chmod(mode)
