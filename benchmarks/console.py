"""Measures how much open web console pages delay perception: ./run exec python benchmarks/console.py

It needs an idle machine, and exits 1 if a figure misses its target.
"""

import json
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import closing
from http.client import HTTPConnection
from itertools import cycle
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
from support.report import report
from support.worlds import WORLDS, Camera, played

from vividnet_ros.ros.client.operator_client import OperatorClient
from vividnet_ros.ros.client.planner_client import wait_until
from vividnet_ros.ros.launching.supervisor import Supervisor, isolate_network

# At this rate perception has time to spare, so a delay shows, and the console may ask for every frame.
ROUNDS, FRAMES, FPS = 5, 45, 15
# For each case, the number of pages that poll for frames and the number that have stalled.
CASES = {"no page": (0, 0), "one page": (1, 0), "four pages": (4, 0), "a page that has stopped reading": (0, 1)}


def poll_frames(address, done, counts):
    """Asks for frames as the web page does. It draws nothing, since a browser would run on another machine."""
    last_frame = 0
    with closing(HTTPConnection(address)) as connection:
        while not done.is_set():
            connection.request(
                "POST", "/calls/frame", json.dumps({"heard": last_frame, "source": ""}), {"Origin": f"http://{address}"}
            )
            if frame := json.load(connection.getresponse())["value"]:
                last_frame = frame["heard"]
                counts.append(1)


def stall(address, done, _):
    """Sends many requests and never reads the replies, like a page that has hung."""
    request = f'POST /calls/frame HTTP/1.1\r\nHost: {address}\r\nOrigin: http://{address}\r\nContent-Length: 23\r\n\r\n{{"heard":0,"source":""}}'  # noqa: E501
    with socket.create_connection(address.split(":")) as connection:
        connection.sendall(100 * request.encode())
        done.wait()


def figures(state):
    isolate_network()
    rng, delays = np.random.default_rng(0), []
    pictures = list(map(Camera(rng), played(*WORLDS["pucks"](rng), FRAMES)))
    pictures = cycle(pictures + pictures[::-1])
    (state / "own.yaml").write_text("/**:\n  ros__parameters:\n    learn_period: 0.0\n")
    command = ["vividnet", "console", "--web", "--port", "0"]
    with (
        tempfile.TemporaryFile() as log,
        Supervisor({"state": str(state), "camera": "/eye"}, parameters=state / "own.yaml", log=log),
        OperatorClient() as client,
        subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as console,
    ):
        address, publish = urlsplit(console.stdout.readline().split()[-1]).netloc, client.camera("/eye")
        client.on_observation(lambda seen: delays.append((time.time_ns() - seen.stamp_ns) / 1e6))
        wait_until(lambda: publish(next(pictures), time.time_ns()) or time.sleep(0.1) or len(delays) > 20, 90)
        found = {name: ([], []) for name in CASES}
        for name, (polling, stalled) in ROUNDS * list(CASES.items()):
            done, (case_delays, shown) = threading.Event(), found[name]
            pages = [
                threading.Thread(target=job, args=(address, done, shown))
                for job in [poll_frames] * polling + [stall] * stalled
            ]
            for page in pages:
                page.start()
            delays.clear()
            began = time.monotonic()
            for frame in range(1, FRAMES + 1):
                publish(next(pictures), time.time_ns())
                time.sleep(max(began + frame / FPS - time.monotonic(), 0))
            case_delays += delays
            done.set()
            for page in pages:
                page.join()
        console.terminate()
    alone, seconds = np.median(found["no page"][0]), ROUNDS * FRAMES / FPS
    for name, (case_delays, shown) in found.items():
        note = f"{np.median(case_delays):.1f} ms; {len(case_delays) / seconds:.1f} frames a second parsed"
        note += f", {len(shown) / seconds / CASES[name][0]:.1f} shown" if shown else ""
        yield f"delay with {name} / with none", np.median(case_delays) / alone, 1.25, note


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(report(figures(Path(folder))))
