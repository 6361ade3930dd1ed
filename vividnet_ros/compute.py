"""Where the networks run, and how a process that runs them is set up."""

import ctypes
import platform

import cv2
import torch

from vividnet_ros.errors import VividNetError

MAX_THREADS = 256
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def torch_device(name: str) -> torch.device:
    """The device for a `device` setting: `cpu`, `cuda`, `cuda:N`, or `auto` for CUDA where there is one."""
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    kind, _, number = name.partition(":")
    if name != "cpu" and (kind != "cuda" or not (number or "0").isdecimal()):
        raise VividNetError(f"device is {name!r}: it must be cpu, cuda, cuda:N or auto")
    if kind == "cuda" and int(number or 0) >= torch.cuda.device_count():
        raise VividNetError(f"device is {name!r}, but torch sees {torch.cuda.device_count()} CUDA devices")
    return torch.device(name)


def tune_process(threads: int = 1) -> None:
    """Sets the whole process's thread count, and has it keep the memory that each frame frees.

    By default glibc returns a network's buffers to the system after every pass, and faulting them
    back in is more than a quarter of the next pass.
    """
    if not 1 <= threads <= MAX_THREADS:
        raise VividNetError(f"threads is {threads}: it must lie between 1 and {MAX_THREADS}")
    torch.set_num_threads(threads)
    cv2.setNumThreads(threads)
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        libc.mallopt(_M_TRIM_THRESHOLD, 256 << 20)
