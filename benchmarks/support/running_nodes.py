"""Runs the five nodes with a continuous camera feed, and measures their memory and CPU time."""

import os
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from itertools import cycle
from pathlib import Path

import numpy as np

from support.worlds import WORLDS, Camera, played
from vividnet_ros.ros.client.cli_node import large_shared_memory
from vividnet_ros.ros.client.operator_client import OperatorClient
from vividnet_ros.ros.client.planner_client import wait_until
from vividnet_ros.ros.launching.supervisor import Supervisor, isolate_network

FPS = 30


def pucks(seed):
    """Returns an endless loop of three seconds of pictures, of four pucks between four cushions."""
    rng = np.random.default_rng(seed)
    pictures = list(map(Camera(rng), played(*WORLDS["pucks"](rng), 3 * FPS)))
    return cycle(pictures)


def _client():
    with large_shared_memory():
        return OperatorClient()


@contextmanager
def five_nodes(state, **settings):
    """Starts the nodes, and yields their supervisor, an `OperatorClient` and the bare node's process.

    The nodes write their output to the file `log` in the state folder.
    """
    isolate_network()
    with (
        (state / "log").open("wb") as log,
        subprocess.Popen([sys.executable, Path(__file__).with_name("bare_node.py")]) as bare,
        Supervisor({"state": str(state), "camera": "/eye", **settings}, log=log) as nodes,
        _client() as client,
    ):
        try:
            assert wait_until(lambda: not client.missing_nodes(), 120), (state / "log").read_text()
            yield nodes, client, bare
        finally:
            bare.kill()


@contextmanager
def filming(publish, pictures):
    """Publishes the pictures at 30 Hz from a thread. Yields a list that collects each frame's stamp."""
    done, stamps = threading.Event(), []

    def film():
        due = time.monotonic()
        while not done.wait(max(due - time.monotonic(), 0)):
            stamps.append(time.time_ns())
            publish(next(pictures), stamps[-1])
            due = max(due + 1 / FPS, time.monotonic())

    thread = threading.Thread(target=film)
    thread.start()
    try:
        yield stamps
    finally:
        done.set()
        thread.join()


def megabytes(*processes):
    """Returns the processes' total resident memory. Shared pages count once for each process."""
    pages = sum(int(Path(f"/proc/{process.pid}/statm").read_text().split()[1]) for process in processes)
    return pages * os.sysconf("SC_PAGE_SIZE") / 1e6


def anonymous_megabytes(process):
    """Returns the memory that a process has allocated and used, whether resident or swapped out.

    Resident memory can hide a leak, since it also falls whenever the kernel drops a library's idle pages.
    """
    fields = dict(line.split(":", 1) for line in Path(f"/proc/{process.pid}/status").read_text().splitlines())
    return sum(int(fields.get(name, "0").split()[0]) for name in ("RssAnon", "VmSwap")) * 1024 / 1e6


def proportional_megabytes(*processes):
    """Returns the processes' total proportional set size, in which a shared page is divided among its users."""
    texts = (Path(f"/proc/{process.pid}/smaps_rollup").read_text() for process in processes)
    return sum(int(text.split("Pss:")[1].split()[0]) for text in texts) * 1024 / 1e6


def cpu_seconds(*processes):
    """Returns the user and system CPU time that the processes have used so far."""
    fields = [Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split() for process in processes]
    return sum(int(stat[11]) + int(stat[12]) for stat in fields) / os.sysconf("SC_CLK_TCK")
