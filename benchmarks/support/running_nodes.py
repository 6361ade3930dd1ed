"""The five nodes in front of a camera that never stops, and what their processes take."""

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
    """Four pucks between four cushions, for three seconds over and over."""
    rng = np.random.default_rng(seed)
    pictures = list(map(Camera(rng), played(*WORLDS["pucks"](rng), 3 * FPS)))
    return cycle(pictures)


def _link():
    with large_shared_memory():
        return OperatorClient()


@contextmanager
def five_nodes(state, **settings):
    """The nodes, a link to them, and the bare node's process. Their log is `log` in the state folder."""
    isolate_network()
    with (
        (state / "log").open("wb") as log,
        subprocess.Popen([sys.executable, Path(__file__).with_name("bare_node.py")]) as bare,
        Supervisor({"state": str(state), "camera": "/eye", **settings}, log=log) as nodes,
        _link() as link,
    ):
        try:
            assert wait_until(lambda: not link.missing_nodes(), 120), (state / "log").read_text()
            yield nodes, link, bare
        finally:
            bare.kill()


@contextmanager
def filming(publish, pictures):
    """Publishes at 30 Hz meanwhile. The list that it gives holds each frame's stamp."""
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
    """Resident memory, with what the processes share counted in each."""
    pages = sum(int(Path(f"/proc/{own.pid}/statm").read_text().split()[1]) for own in processes)
    return pages * os.sysconf("SC_PAGE_SIZE") / 1e6


def cpu_seconds(*processes):
    fields = [Path(f"/proc/{own.pid}/stat").read_text().rpartition(")")[2].split() for own in processes]
    return sum(int(own[11]) + int(own[12]) for own in fields) / os.sysconf("SC_CLK_TCK")
