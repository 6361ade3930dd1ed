"""Times arrivals on a belt, and finding a thing under a later name: ./run exec python benchmarks/planner_questions.py

It takes about four minutes, and exits 1 if a figure misses its target.
"""

import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from memory import HOUR, LOOP, looped, median_ms, perceive_video, record_all
from support.report import report
from support.worlds import BLUE, GREEN, RED, YELLOW, Camera, part

from vividnet_ros import VividNet
from vividnet_ros.sim.tabletop import FPS

BELT, SPEED, LINE = (320, 240, 900, 440, 0), 90, (620, 0, 620, 480)
# The lost thing has the shapes, colours and about the sizes of things that are in view for the whole hour.
LOST = [part("square", BLUE, 56, 30), part("circle", YELLOW, 40, 40, 50), part("triangle", RED, 40, 40, -40j)]


def arrivals(state):
    camera = Camera(np.random.default_rng(0))
    with VividNet(state, belt=BELT) as robot:
        for frame in range(15):
            places = (complex(40 + 25 * n + SPEED * frame / FPS, 80 + 105 * (n % 4)) for n in range(20))
            scene = robot.watch(camera([part("circle", GREEN, 40).moved(place) for place in places]), frame / FPS)
        rows = robot.arrivals(LINE).rows
        tests = [f"#{row['track']}.x > {LINE[0]}" for row in rows]
        own, peer = median_ms([lambda: robot.arrivals(LINE), lambda: [robot.predict(8, until=t) for t in tests]], 20)
    true = scene.time + (LINE[0] - 40 - 25 * np.arange(20)[::-1]) / SPEED - 14 / FPS
    yield "ms for the arrival times of 20 parts", own, 20, f"a prediction with UNTIL for each: {peer:.0f} ms"
    yield "their worst error, in ms", 1000 * np.abs([row["arrival_time"] for row in rows] - true).max(), None, ""


def later_name(folder):
    """The thing is seen only in the hour's first second, so that all of the hour must be searched."""
    video, picture = perceive_video(folder / "video", 0, 150), Camera(np.random.default_rng(0))
    picture = picture([item.moved(item.centre + 300 + 200j) for item in LOST])
    with VividNet(folder / "video") as robot:
        lost = tuple(replace(item, track=10**9 + item.track) for item in robot.see(picture).objects)
    frames = (replace(f, objects=(*f.objects, *lost * (f.sequence < FPS))) for f in looped(video, HOUR, True))
    record_all(folder / "hour", frames)
    with VividNet(folder / "hour") as robot:
        robot.teach(picture, "this is a key")
        robot.query("REPLAY LAST circle")
        began = time.perf_counter()
        (row,) = robot.query("REPLAY LAST key").rows
        first = time.perf_counter() - began
        assert row["id"] == FPS
        own, peer = median_ms(
            [lambda text=text: robot.query(f"REPLAY LAST {text}") for text in ("key", f"#{row['track']}")], 50
        )
    yield (
        "seconds for the last sighting under a later name",
        first,
        2,
        f"an hour, with new tracks every {LOOP // FPS} s",
    )
    yield "ms for it after that", own, None, f"under the track that was stored: {peer:.1f} ms"


def figures():
    with tempfile.TemporaryDirectory() as folder:
        yield from arrivals(Path(folder) / "belt")
        yield from later_name(Path(folder))


if __name__ == "__main__":
    sys.exit(report(figures()))
