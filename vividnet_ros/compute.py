"""Chooses the torch device for the networks, and tunes the process that runs them."""

import ctypes
import platform

import cv2
import torch

from vividnet_ros.errors import VividNetError

# The largest `threads` setting. It is above the core count of usual hosts, and only catches a mistyped number.
MAX_THREADS = 256
# The numbers of two `mallopt` parameters, from glibc's malloc.h.
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def torch_device(name: str) -> torch.device:
    """Returns the device for a `device` setting: `cpu`, `cuda`, `cuda:N`, or `auto` for CUDA if it is available."""
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    kind, _, number = name.partition(":")
    if name != "cpu" and (kind != "cuda" or not (number or "0").isdecimal()):
        raise VividNetError(f"device is {name!r}: it must be cpu, cuda, cuda:N or auto")
    if kind == "cuda" and int(number or 0) >= torch.cuda.device_count():
        raise VividNetError(f"device is {name!r}, but torch sees {torch.cuda.device_count()} CUDA devices")
    return torch.device(name)


def tune_process(threads: int = 1) -> None:
    """Sets torch's and OpenCV's thread counts for the whole process, and makes it keep the memory that a frame frees.

    By default glibc returns a network's buffers to the system after every pass, and faulting them back in takes more
    than a quarter of the next pass.
    """
    if not 1 <= threads <= MAX_THREADS:
        raise VividNetError(f"threads is {threads}: it must lie between 1 and {MAX_THREADS}")
    torch.set_num_threads(threads)
    cv2.setNumThreads(threads)
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        # Take blocks of up to 32 MiB from the heap, and keep up to 256 MiB of freed heap.
        libc.mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        libc.mallopt(_M_TRIM_THRESHOLD, 256 << 20)
