"""Half an hour at 30 Hz with queries running: ./run exec python benchmarks/soak.py [--kills 20]

With no kills it measures how memory grows. It exits 1 where a figure misses its target.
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
SETTLED_S, WINDOW_S = 300, 60


class Customer(threading.Thread):
    """Asks twice a second, and notes all that the system has acknowledged."""

    def __init__(self, link):
        super().__init__()
        self.link, self.done, self.answered, self.refusals, self.waits = link, threading.Event(), 0, Counter(), [0.0]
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
        if turn % 240 == 121:
            scene = self.link.query("FABRICATE ADD square(x=0, y=0), ADD triangle(x=0, y=50)").observations[0]
            self.symbols.add(self.link.teach_scene(scene, f"this is a tower{turn}").symbol)
        elif turn % 60 == 31:
            # A change that was cut off may have been made or not, so none is known to stand meanwhile.
            self.drag = None
            self.link.set_physics("world", {"drag": turn / 1e5})
            self.drag = turn / 1e5
        elif turn % 20 == 11:
            scene = self.link.fabricate(origin="latest", keep=True)
            self.stamps[scene.id] = scene.stamp_ns
        elif (result := self.link.query(text)) and text == "REPLAY":
            self.stamps |= {scene.id: scene.stamp_ns for scene in result.observations}


def losses(state, customer):
    """What is wrong with the store, or missing from it though it was acknowledged. Also returns the frames in it."""
    with closing(sqlite3.connect(state / "memory.sqlite")) as database:
        faults = sum(row != ("ok",) for row in database.execute("PRAGMA integrity_check"))
    with VividNet(state) as store:
        frames = sum(len(page.rows) for page in store.pages("REPLAY FROM perceived MAP time AS time"))
        for number, stamp_ns in customer.stamps.items():
            try:
                faults += store.query(f"REPLAY FROM @{number}").observations[0].stamp_ns != stamp_ns
            except VividNetError:
                faults += 1
        faults += len(customer.symbols - {symbol.name for symbol in store.knowledge.symbols()})
        drags = [own.value for own in store.physics() if (own.subject, own.name) == ("world", "drag")]
    return faults + (customer.drag is not None and drags != [customer.drag]), frames


def figures(state, minutes, kills, seed):
    rng, heard, sizes, recoveries = np.random.default_rng(seed), [], [], []
    moments = sorted(rng.uniform(20, 60 * minutes - 30, kills).tolist())
    with five_nodes(state) as (nodes, link, bare), filming(link.camera("/eye"), pucks(seed)) as sent:
        link.node.create_subscription(msg.Observation, "observations", lambda _: heard.append(1), qos.BACKLOG, raw=True)
        assert wait_until(lambda: heard, 60)
        customer, began, down = Customer(link), time.monotonic(), {}
        customer.start()
        while (now := time.monotonic() - began) < 60 * minutes:
            if moments and now > moments[0]:
                name = str(rng.choice(list(nodes.processes)))
                nodes.processes[name].kill()
                down[name], moments = now, moments[1:]
            for name in [own for own in down if now > down[own] + 2.5 and own not in link.missing_nodes()]:
                recoveries.append(now - down.pop(name))
            if restarted := nodes.check():
                assert kills, restarted
            if not kills:
                sizes.append((now, megabytes(*nodes.processes.values()), megabytes(bare)))
            time.sleep(0.2)
        customer.done.set()
        customer.join()
    faults, stored = losses(state, customer)
    acknowledged = f"of {len(customer.stamps)} scenes, {len(customer.symbols)} lessons and a property"
    yield "faults in the store, and acknowledged things lost", faults, 0, acknowledged
    yield "observations that were published and not stored", max(len(heard) - stored, 0), None, f"{stored} stored"
    yield "frames that were parsed, %", 100 * len(heard) / len(sent), None, f"of {len(sent)}"
    refusals = ", ".join(f"{times} {status.name.lower()}" for status, times in customer.refusals.items())
    unexpected = sum(
        times for status, times in customer.refusals.items() if status is not Status.NODE_MISSING or not kills
    )
    yield (
        "refusals other than for a killed node",
        unexpected,
        0,
        f"{customer.answered} answered; {refusals or 'none refused'}",
    )
    yield "tracebacks in the log", (state / "log").read_text().count("Traceback"), 0, ""
    if kills:
        yield "the longest wait for a refusal, s", max(customer.waits), 5, ""
        beside = f"of {len(recoveries)}; the longest {max(recoveries):.1f}"
        yield "from a kill until the node is back, median s", np.median(recoveries), None, beside
        yield "nodes that were not back at the end", len(down), 0, ""
    else:
        sizes = np.array(sizes)
        early, late = (
            np.median(sizes[(end - WINDOW_S < sizes[:, 0]) & (sizes[:, 0] <= end), 1:], axis=0)
            for end in (SETTLED_S, 60 * minutes)
        )
        own, peer = 100 * (late / early - 1)
        beside = f"{early[0]:.0f} to {late[0]:.0f} MB, at most {sizes[:, 1].max():.0f}; a bare, idle node: {peer:.1f}"
        yield "growth of memory after five minutes, %", own, 5, beside


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--kills", type=int, default=0, help="so many nodes get SIGKILL, at random times")
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--seed", type=int, default=1)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(report(figures(Path(folder), given.minutes, given.kills, given.seed)))
