"""Chooses the device for the networks, and tunes the process that runs them."""

import os
import sys

from vividnet_ros import heap
from vividnet_ros.errors import VividNetError

# The largest `threads` setting. It is above the core count of usual hosts, and only catches a mistyped number.
MAX_THREADS = 256

_settings = {"threads": len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1}


def threads() -> int:
    """Returns the number of threads that work may use: as `tune_process` set it, or else one for each core."""
    return _settings["threads"]


def chosen_device(name: str) -> str:
    """Returns the device for a `device` setting: `cpu`, `cuda`, `cuda:N`, or `auto` for CUDA if it is available.

    An empty setting is the CPU.
    """
    if name in ("", "cpu"):
        return "cpu"
    kind, _, number = name.partition(":")
    if name != "auto" and (kind != "cuda" or not (number or "0").isdecimal()):
        raise VividNetError(f"device is {name!r}: it must be cpu, cuda, cuda:N or auto")
    import torch

    if name == "auto":
        return "cuda" if torch.cuda.is_available() else "cpu"
    if int(number or 0) >= torch.cuda.device_count():
        raise VividNetError(f"device is {name!r}, but torch sees {torch.cuda.device_count()} CUDA devices")
    return name


def tune_process(threads: int = 1) -> None:
    """Sets the process's thread count for OpenCV, the networks and the simulator, and makes it keep freed memory."""
    if not 1 <= threads <= MAX_THREADS:
        raise VividNetError(f"threads is {threads}: it must lie between 1 and {MAX_THREADS}")
    _settings["threads"] = threads
    # torch and OpenCV read these variables if they are imported later.
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENCV_FOR_THREADS_NUM"] = str(threads)
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(threads)
    if cv2 := sys.modules.get("cv2"):
        cv2.setNumThreads(threads)
    heap.keep_freed_memory()
