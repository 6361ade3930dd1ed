"""Measures the delay from frame to prediction, and the nodes' load: ./run exec python benchmarks/planner.py

It needs an idle machine, and exits 1 if a figure misses its target.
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
from support.running_nodes import cpu_seconds, filming, five_nodes, megabytes, proportional_megabytes, pucks

from vividnet_ros import msg
from vividnet_ros.ros import qos
from vividnet_ros.ros.conversions import scenes

# The seconds to settle, to measure the delay, and to measure the idle load.
WARM_UP_S, SECONDS, IDLE_S = 3, 30, 15
# How far ahead the planner predicts.
HORIZON_S = 0.5


def reply_delays(client, camera, pictures, message_type, topic, ask):
    """Films the pictures, and calls `ask` whenever a message arrives on the topic and no newer one is waiting.

    `ask` returns the stamp of the frame that its reply is about. Returns the milliseconds from each such frame to its
    reply, and the number of frames that were published.
    """
    messages, delays = queue.Queue(), []
    subscription = client.node.create_subscription(
        message_type, topic, messages.put, qos.NEWEST, raw=message_type is msg.Observation
    )
    with filming(client.camera(camera), pictures) as stamps:
        messages.get(timeout=60)
        begin = time.time_ns() + WARM_UP_S * 10**9
        while time.time_ns() < begin + SECONDS * 10**9:
            message = messages.get(timeout=10)
            if messages.empty() and (stamp_ns := ask(message)) > begin:
                delays.append((time.time_ns() - stamp_ns) / 1e6)
    client.node.destroy_subscription(subscription)
    return delays, sum(stamp > begin for stamp in stamps)


def figures(state):
    pictures = pucks(0)
    with five_nodes(state, learn_period=0.0) as (nodes, client, bare):
        five, empty = list(nodes.processes.values()), client.node.create_client(Empty, "/bare/call")

        def call(header):
            empty.call(Empty.Request())
            return scenes.from_time(header.stamp)

        baseline, _ = reply_delays(client, "/bare/eye", pictures, Header, "/bare/headers", call)
        for uncertain in (False, True):

            def predict(_, uncertain=uncertain):
                return client.predict(HORIZON_S, uncertain=uncertain).start.stamp_ns

            delays, frames = reply_delays(client, "/eye", pictures, msg.Observation, "observations", predict)
            what, max_delay = (
                ("with its uncertainty", None) if uncertain else ("frame to prediction", 5 * np.median(baseline))
            )
            for name, share, target in (("median", 50, max_delay), ("99th percentile", 99, None)):
                note = f"a bare relay and an empty call: {np.percentile(baseline, share):.1f}"
                yield f"{what}, {name}, ms", np.percentile(delays, share), target, note
            yield (
                "  frames that got one, %",
                100 * len(delays) / frames,
                None if uncertain else (95, 100),
                f"of {frames}",
            )
        yield "the five nodes, MB", megabytes(*five), 1000, f"a bare node: {megabytes(bare):.0f}"
        yield "  with shared pages counted once, MB", proportional_megabytes(*five), None, ""

        time.sleep(WARM_UP_S)
        before = np.array([cpu_seconds(*five), cpu_seconds(bare)])
        time.sleep(IDLE_S)
        ours, peer = 100 * ([cpu_seconds(*five), cpu_seconds(bare)] - before) / IDLE_S
        yield "the five nodes with no frames, % of a core", ours, 5, f"a bare node: {peer:.2f}"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(report(figures(Path(folder))))
