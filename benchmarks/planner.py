"""A planner that predicts from every frame, and what the five nodes take: ./run exec python benchmarks/planner.py

It needs an idle machine, and exits 1 where a figure misses its target.
"""

import queue
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from std_msgs.msg import Header
from std_srvs.srv import Empty
from support.report import report
from support.running_nodes import FPS, cpu_seconds, filming, five_nodes, megabytes, pucks

from vividnet_ros import msg
from vividnet_ros.ros import qos
from vividnet_ros.ros.conversions import scenes

WARM_UP_S, SECONDS, IDLE_S, HORIZON_S = 3, 30, 15, 0.5


def planned(link, camera, pictures, kind, topic, ask):
    """Asks whenever a message comes on the topic. `ask` gives the stamp of the frame that its reply is about.

    Returns the milliseconds from each such frame to its reply, and how many frames there were.
    """
    heard, delays = queue.Queue(), []
    subscription = link.node.create_subscription(kind, topic, heard.put, qos.NEWEST, raw=kind is msg.Observation)
    with filming(link.camera(camera), pictures) as stamps:
        heard.get(timeout=60)
        begin = time.time_ns() + WARM_UP_S * 10**9
        while time.time_ns() < begin + SECONDS * 10**9:
            message = heard.get(timeout=10)
            if heard.empty() and (stamp_ns := ask(message)) > begin:
                delays.append((time.time_ns() - stamp_ns) / 1e6)
    link.node.destroy_subscription(subscription)
    return delays, sum(stamp > begin for stamp in stamps)


def figures(state):
    pictures = pucks(0)
    with five_nodes(state, learn_period=0.0) as (nodes, link, bare):
        five, empty = list(nodes.processes.values()), link.node.create_client(Empty, "/bare/call")

        def call(header):
            empty.call(Empty.Request())
            return scenes.from_time(header.stamp)

        floor, _ = planned(link, "/bare/eye", pictures, Header, "/bare/headers", call)
        for uncertain in (False, True):

            def predict(_, uncertain=uncertain):
                return link.predict(HORIZON_S, uncertain=uncertain).start.stamp_ns

            delays, frames = planned(link, "/eye", pictures, msg.Observation, "observations", predict)
            what, most = ("with its uncertainty", None) if uncertain else ("frame to prediction", 2000 / FPS)
            for name, share, target in (("median", 50, most), ("99th percentile", 99, None)):
                beside = f"a bare relay and an empty call: {np.percentile(floor, share):.1f}"
                yield f"{what}, {name}, ms", np.percentile(delays, share), target, beside
            yield "  frames that got one, %", 100 * len(delays) / frames, None, f"of {frames}"
        yield "the five nodes, MB", megabytes(*five), 1500, f"a bare node: {megabytes(bare):.0f}"

        time.sleep(WARM_UP_S)
        before = np.array([cpu_seconds(*five), cpu_seconds(bare)])
        time.sleep(IDLE_S)
        own, peer = 100 * ([cpu_seconds(*five), cpu_seconds(bare)] - before) / IDLE_S
        yield "the five nodes with no frames, % of a core", own, 5, f"a bare node: {peer:.2f}"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(report(figures(Path(folder))))
