"""Runs the nodes at 30 Hz under queries and lessons: ./run exec python benchmarks/soak.py [--depth] [--kills 50]

Nodes are killed only in the first half. A restart would hide a leak, so memory's growth is also measured over the
second half alone. It exits 1 if a figure misses its target.
"""

import argparse
import json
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
from support.changing_table import LENS, changing_table
from support.report import report
from support.running_nodes import anonymous_megabytes, filming, five_nodes, pucks

from vividnet_ros import Status, VividNet, VividNetError, msg
from vividnet_ros.ros import qos
from vividnet_ros.ros.client.cli_node import DepthPublisher
from vividnet_ros.ros.client.planner_client import wait_until

QUERIES = (
    "REPLAY",
    "REPLAY circle MAP x AS x, y AS y",
    "PREDICT FOR 0.5s STEP 0.25s",
    "FABRICATE FROM latest ADD circle(x=camera_x, y=camera_y)",
)
# Memory's growth is measured from SETTLED_S after a start, between medians over windows of WINDOW_S.
SETTLED_S, WINDOW_S = 300, 60


class Workload(threading.Thread):
    """A thread that sends a request twice a second, and notes everything that the system has acknowledged."""

    def __init__(self, client):
        super().__init__()
        self.client, self.done = client, threading.Event()
        self.answered, self.refusals, self.waits = 0, Counter(), [0.0]
        self.stamps, self.symbols, self.looks, self.drag = {}, set(), set(), None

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
                if error.status is not Status.NODE_MISSING:
                    print(f"request {turn}: {error}", file=sys.stderr)

    def ask(self, turn, text):
        """Sends one request. It is usually the query `text`, and sometimes a lesson, a statement or a scene to keep."""
        if turn % 240 == 121:
            self.teach(f"thing{turn}")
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

    def teach(self, name):
        """Names an unknown thing that the slow look has described, or if there is none, a made-up object."""
        scene = self.client.query("REPLAY").observations[0]
        if described := [item.track for item in scene.objects if item.look and not item.parts]:
            self.looks.add(self.client.teach_scene(scene, f"this is a {name}", described[:1]).symbol)
        else:
            text = "FABRICATE ADD square(x=0, y=0) AS a, ADD triangle(x=0, y=a.width)"
            scene = self.client.query(text).observations[0]
            self.symbols.add(self.client.teach_scene(scene, f"this is a {name}").symbol)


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
        faults += len((workload.symbols | workload.looks) - {symbol.name for symbol in store.knowledge.symbols()})
        drags = [entry.value for entry in store.physics() if (entry.subject, entry.name) == ("world", "drag")]
    return faults + (workload.drag is not None and drags != [workload.drag]), frames


def camera(client, with_depth, seed):
    """Returns a function that publishes a frame, and the endless frames."""
    if not with_depth:
        return client.camera("/eye"), pucks(seed)
    colour, depth = client.camera("/eye"), DepthPublisher(client.node, "/eye")
    return lambda frame, stamp_ns: (depth(frame[1], LENS, stamp_ns), colour(frame[0], stamp_ns)), changing_table(seed)


def growth(name, sizes, nodes, first_s, last_s):
    """Returns the figure for the growth of memory. A row of `sizes` has a time, each node's MB and the bare node's."""
    early, late = (
        np.median(sizes[(end - WINDOW_S < sizes[:, 0]) & (sizes[:, 0] <= end), 1:], axis=0) for end in (first_s, last_s)
    )
    each = ", ".join(
        f"{node} {a:.0f} to {b:.0f}" for node, a, b in zip((*nodes, "a bare node"), early, late, strict=True)
    )
    return name, 100 * (late[:-1].sum() / early[:-1].sum() - 1), 5, f"from {early[:-1].sum():.0f} MB: {each}"


def figures(state, options):
    rng, received, sizes, recoveries = np.random.default_rng(options.seed), [], [], []
    seconds, kills, down = 60 * options.minutes, options.kills, {}
    kill_times = sorted(rng.uniform(SETTLED_S, seconds / 2, kills).tolist()) if kills else []
    settings = {"profile": "objects", "depth": "/depth"} if options.depth else {}
    with (
        five_nodes(state, **settings) as (nodes, client, bare),
        filming(*camera(client, options.depth, options.seed)) as sent,
    ):
        client.node.create_subscription(
            msg.Observation, "observations", lambda _: received.append(1), qos.BACKLOG, raw=True
        )
        assert wait_until(lambda: len(received) > 30, 120)
        workload, began = Workload(client), time.monotonic()
        workload.start()
        while (now := time.monotonic() - began) < seconds:
            if kill_times and now > kill_times[0]:
                name = str(rng.choice([node for node, process in nodes.processes.items() if process.poll() is None]))
                nodes.processes[name].kill()
                down[name], kill_times = now, kill_times[1:]
            for name in [node for node in down if now > down[node] + 2.5 and node not in client.missing_nodes()]:
                recoveries.append(now - down.pop(name))
            restarted = nodes.check()
            assert all("status -9" in message and kills for message in restarted), restarted
            if not down:
                sizes.append((now, *map(anonymous_megabytes, (*nodes.processes.values(), bare))))
            time.sleep(0.2)
        workload.done.set()
        workload.join()
    faults, stored = count_faults(state, workload)
    lessons = f"{len(workload.symbols) + len(workload.looks)} lessons, of which {len(workload.looks)} of looks,"
    acknowledged = f"of {len(workload.stamps)} scenes, {lessons} and a property"
    yield "faults in the store, and acknowledged things lost", faults, 0, acknowledged
    yield "observations that were published and not stored", max(len(received) - stored, 0), None, f"{stored} stored"
    yield "frames that were parsed, %", 100 * len(received) / len(sent), None, f"of {len(sent)}"
    refusals = ", ".join(f"{times} {status.name.lower()}" for status, times in workload.refusals.items())
    unexpected = sum(n for status, n in workload.refusals.items() if status is not Status.NODE_MISSING or not kills)
    note = f"{workload.answered} answered; {refusals or 'none refused'}"
    yield "refusals other than for a killed node", unexpected, 0, note
    yield "tracebacks in the log", (state / "log").read_text().count("Traceback"), 0, ""
    (state / "megabytes.json").write_text(json.dumps(sizes[::25]))
    yield growth(
        "growth of anonymous memory after five minutes, %", np.array(sizes), nodes.processes, SETTLED_S, seconds
    )
    if kills:
        first_s = seconds / 2 + SETTLED_S
        yield growth("  and with no restart, in the second half", np.array(sizes), nodes.processes, first_s, seconds)
        yield "the longest wait for a refusal, s", max(workload.waits), 5, ""
        note = f"of {len(recoveries)}; the longest {max(recoveries):.1f}"
        yield "from a kill until the node is back, median s", np.median(recoveries), None, note
        yield "nodes that were not back at the end", len(down), 0, ""


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--depth", action="store_true", help="solids and the slow look, in place of pucks")
    parser.add_argument("--kills", type=int, default=0, help="so many nodes get SIGKILL, at random times")
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--state", type=Path, help="an empty folder, to keep the state, the log and the sizes")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(report(figures(arguments.state or Path(folder), arguments)))
