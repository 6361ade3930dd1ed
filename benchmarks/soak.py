"""Runs the nodes for half an hour at 30 Hz under queries: ./run exec python benchmarks/soak.py [--kills 20]

With no kills it measures how memory grows. It exits 1 if a figure misses its target.
"""

import argparse
import sqlite3
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import closing
from itertools import count, cycle
from pathlib import Path

import numpy as np
from support.report import report
from support.running_nodes import filming, five_nodes, megabytes, pucks

from vividnet_ros import Status, VividNet, VividNetError, msg
from vividnet_ros.ros import qos
from vividnet_ros.ros.client.planner_client import wait_until

QUERIES = (
    "REPLAY",
    "REPLAY circle MAP x AS x, y AS y",
    "PREDICT FOR 0.5s STEP 0.25s",
    "FABRICATE FROM latest ADD circle(x=320, y=240)",
)
# Memory's growth is measured from SETTLED_S to the end, between medians over windows of WINDOW_S.
SETTLED_S, WINDOW_S = 300, 60


class Workload(threading.Thread):
    """A thread that sends a request twice a second, and notes everything that the system has acknowledged."""

    def __init__(self, client):
        super().__init__()
        self.client, self.done, self.answered, self.refusals, self.waits = (
            client,
            threading.Event(),
            0,
            Counter(),
            [0.0],
        )
        self.stamps, self.symbols, self.drag = {}, set(), None

    def run(self):
        for turn, text in zip(count(), cycle(QUERIES)):
            if self.done.wait(0.5):
                return
            began = time.monotonic()
            try:
                self.ask(turn, text)
                self.answered += 1
            except VividNetError as error:
                self.refusals[error.status] += 1
                self.waits.append(time.monotonic() - began)

    def ask(self, turn, text):
        """Sends one request. It is usually the query `text`, and sometimes a lesson, a statement or a scene to keep."""
        if turn % 240 == 121:
            scene = self.client.query("FABRICATE ADD square(x=0, y=0), ADD triangle(x=0, y=50)").observations[0]
            self.symbols.add(self.client.teach_scene(scene, f"this is a tower{turn}").symbol)
        elif turn % 60 == 31:
            # If the call is cut off, the change may or may not have been made. So the drag is unknown until it returns.
            self.drag = None
            self.client.set_physics("world", {"drag": turn / 1e5})
            self.drag = turn / 1e5
        elif turn % 20 == 11:
            scene = self.client.fabricate(origin="latest", keep=True)
            self.stamps[scene.id] = scene.stamp_ns
        elif (result := self.client.query(text)) and text == "REPLAY":
            self.stamps |= {scene.id: scene.stamp_ns for scene in result.observations}


def count_faults(state, workload):
    """Returns the number of faults in the store, and the number of frames that it holds.

    A fault is a failed integrity check, or an acknowledged scene, lesson or property that is missing.
    """
    with closing(sqlite3.connect(state / "memory.sqlite")) as database:
        faults = sum(row != ("ok",) for row in database.execute("PRAGMA integrity_check"))
    with VividNet(state) as store:
        frames = sum(len(page.rows) for page in store.pages("REPLAY FROM perceived MAP time AS time"))
        for number, stamp_ns in workload.stamps.items():
            try:
                faults += store.query(f"REPLAY FROM @{number}").observations[0].stamp_ns != stamp_ns
            except VividNetError:
                faults += 1
        faults += len(workload.symbols - {symbol.name for symbol in store.knowledge.symbols()})
        drags = [entry.value for entry in store.physics() if (entry.subject, entry.name) == ("world", "drag")]
    return faults + (workload.drag is not None and drags != [workload.drag]), frames


def figures(state, minutes, kills, seed):
    rng, received, sizes, recoveries = np.random.default_rng(seed), [], [], []
    kill_times = sorted(rng.uniform(20, 60 * minutes - 30, kills).tolist())
    with five_nodes(state) as (nodes, client, bare), filming(client.camera("/eye"), pucks(seed)) as sent:
        client.node.create_subscription(
            msg.Observation, "observations", lambda _: received.append(1), qos.BACKLOG, raw=True
        )
        assert wait_until(lambda: received, 60)
        workload, began, down = Workload(client), time.monotonic(), {}
        workload.start()
        while (now := time.monotonic() - began) < 60 * minutes:
            if kill_times and now > kill_times[0]:
                name = str(rng.choice(list(nodes.processes)))
                nodes.processes[name].kill()
                down[name], kill_times = now, kill_times[1:]
            for name in [node for node in down if now > down[node] + 2.5 and node not in client.missing_nodes()]:
                recoveries.append(now - down.pop(name))
            if restarted := nodes.check():
                assert kills, restarted
            if not kills:
                sizes.append((now, megabytes(*nodes.processes.values()), megabytes(bare)))
            time.sleep(0.2)
        workload.done.set()
        workload.join()
    faults, stored = count_faults(state, workload)
    acknowledged = f"of {len(workload.stamps)} scenes, {len(workload.symbols)} lessons and a property"
    yield "faults in the store, and acknowledged things lost", faults, 0, acknowledged
    yield "observations that were published and not stored", max(len(received) - stored, 0), None, f"{stored} stored"
    yield "frames that were parsed, %", 100 * len(received) / len(sent), None, f"of {len(sent)}"
    refusals = ", ".join(f"{times} {status.name.lower()}" for status, times in workload.refusals.items())
    unexpected = sum(
        times for status, times in workload.refusals.items() if status is not Status.NODE_MISSING or not kills
    )
    yield (
        "refusals other than for a killed node",
        unexpected,
        0,
        f"{workload.answered} answered; {refusals or 'none refused'}",
    )
    yield "tracebacks in the log", (state / "log").read_text().count("Traceback"), 0, ""
    if kills:
        yield "the longest wait for a refusal, s", max(workload.waits), 5, ""
        note = f"of {len(recoveries)}; the longest {max(recoveries):.1f}"
        yield "from a kill until the node is back, median s", np.median(recoveries), None, note
        yield "nodes that were not back at the end", len(down), 0, ""
    else:
        sizes = np.array(sizes)
        early, late = (
            np.median(sizes[(end - WINDOW_S < sizes[:, 0]) & (sizes[:, 0] <= end), 1:], axis=0)
            for end in (SETTLED_S, 60 * minutes)
        )
        ours, peer = 100 * (late / early - 1)
        note = f"{early[0]:.0f} to {late[0]:.0f} MB, at most {sizes[:, 1].max():.0f}; a bare, idle node: {peer:.1f}"
        yield "growth of memory after five minutes, %", ours, 5, note


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--kills", type=int, default=0, help="so many nodes get SIGKILL, at random times")
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(report(figures(Path(folder), options.minutes, options.kills, options.seed)))
