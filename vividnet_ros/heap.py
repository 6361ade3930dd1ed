"""Tunes glibc's allocator for speed, and for processes that run for days. With another C library, it does nothing."""

import ctypes
import platform

# The numbers of three `mallopt` parameters, from glibc's malloc.h.
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8

_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def keep_freed_memory() -> None:
    """Takes blocks of up to 32 MiB from the heap, and keeps up to 256 MiB of freed heap for reuse.

    By default glibc returns a network's buffers to the system after every pass, and faulting them back in takes more
    than a quarter of the next pass.
    """
    if _GLIBC:
        _GLIBC.mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        _GLIBC.mallopt(_M_TRIM_THRESHOLD, 256 << 20)


def share_one_heap() -> None:
    """Makes the threads that start from now on allocate from one heap.

    By default they take turns among eight heaps for each core. If each request has a new thread, every one of those
    heaps slowly grows to the size of the largest request.
    """
    if _GLIBC:
        _GLIBC.mallopt(_M_ARENA_MAX, 1)


def return_freed_memory() -> None:
    """Gives the heap's unused pages back to the system, even those that lie between blocks in use."""
    if _GLIBC:
        _GLIBC.malloc_trim(0)
