"""Measures memory on an hour of ten objects at 30 Hz, against a plain SQL table and an empty service call.

The observations are what perception makes of half a minute of noisy video, repeated with new stamps and tracks.
"""

import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import closing, suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

import click
import numpy as np
from support.report import report
from support.worlds import BLUE, GREEN, RED, YELLOW, Camera, cushions, part, played, thrown

from vividnet_ros import VividNet, VividNetError
from vividnet_ros.memory.store import Store
from vividnet_ros.sim.tabletop import FPS, TabletopLaws

# The frames in the whole history, and in the video that is looped to make it.
HOUR, LOOP = 3600 * FPS, 30 * FPS
# Added to the track numbers at each repeat of the video, so that every repeat has new tracks.
TRACK_OFFSET = 1000
COLUMNS = ("track", "symbol", "p", "visible", "x", "y", "angle", "width", "height", "vx", "vy", "spin")
# Each query, with the SQL that gives the same rows.
GROUPINGS = {
    "circles by cell": (
        "REPLAY circle FROM perceived WHERE vx > 20 MAP count() AS n, avg(y) AS mean GROUP BY floor(x / 100)",
        "SELECT CAST(x / 100 AS INTEGER), count(*), avg(y) FROM seen WHERE symbol = 'circle' AND vx > 20 GROUP BY 1",
    ),
    "all by symbol": (
        "REPLAY * FROM perceived WHERE red > 0.5 MAP count() AS n, avg(x) AS mean GROUP BY symbol",
        "SELECT symbol, count(*), avg(x) FROM seen WHERE red > 0.5 GROUP BY 1",
    ),
}
# A ROS service that does nothing, as the baseline for a call over DDS.
EMPTY_SERVER = """
import rclpy
from std_srvs.srv import Empty
rclpy.init()
node = rclpy.create_node("empty")
node.create_service(Empty, "empty", lambda request, reply: reply)
rclpy.spin(node)
"""


def perceive_video(state, seed, speed):
    """Returns the observations of ten objects, one of them a blob, that bounce between invisible cushions."""
    rng, things = np.random.default_rng(seed), cushions(restitution=1.0)
    thrown(
        rng, things, [part("square", GREEN, 70, 22, -18j), part("square", GREEN, 22, 46, 14j)], speed, restitution=1.0
    )
    for symbol in ("circle", "square", "triangle"):
        for colour in (RED, BLUE, YELLOW):
            thrown(rng, things, [part(symbol, colour, rng.uniform(36, 50))], speed, restitution=1.0, friction=0.0)
    if not speed:
        things = [replace(thing, static=True) for thing in things]
    camera = Camera(rng)
    with VividNet(state) as robot:
        return [robot.watch(camera(truth[4:]), n / FPS) for n, truth in enumerate(played(things, TabletopLaws(), LOOP))]


def looped(frames, count, renumber):
    """Yields `count` observations by repeating the frames with new stamps, and with new tracks if `renumber` is set."""
    for number in range(count):
        frame, stamp_ns = frames[number % LOOP], 10**18 + number * 10**9 // FPS
        later, shift = stamp_ns - frame.stamp_ns, number // LOOP * TRACK_OFFSET * renumber
        objects = (
            replace(item, track=item.track + shift, last_seen_ns=item.last_seen_ns + later) for item in frame.objects
        )
        yield replace(frame, objects=tuple(objects), stamp_ns=stamp_ns, sequence=number)


def record_all(state, frames):
    """Records the frames in a new store. Returns the seconds that this took, and the MB on disk."""
    state.mkdir()
    spent = 0.0
    with closing(Store(state)) as store:
        for frame in frames:
            began = time.perf_counter()
            store.record(frame)
            spent += time.perf_counter() - began
    return spent, sum(path.stat().st_size for path in state.iterdir()) / 1e6


def plain_table(path, frames):
    """Returns the peer: an indexed SQLite table with a row of the main fields for each instance."""
    database = sqlite3.connect(path)
    database.execute(f"CREATE TABLE seen (id, time, {', '.join(COLUMNS)}, red, green, blue)")
    rows = (
        (f.sequence, f.time, *(getattr(item, n) for n in COLUMNS), *item.colour) for f in frames for item in f.objects
    )
    database.executemany(f"INSERT INTO seen VALUES ({', '.join('?' * (len(COLUMNS) + 5))})", rows)
    for name in ("symbol", "track", "time"):
        database.execute(f"CREATE INDEX by_{name} ON seen ({name})")
    database.commit()
    return database


def median_ms(calls, rounds):
    """Runs the calls in turn for a number of rounds, and returns each call's median time in milliseconds."""
    times = np.zeros((rounds, len(calls)))
    for turn, index in np.ndindex(times.shape):
        began = time.perf_counter()
        calls[index]()
        times[turn, index] = 1000 * (time.perf_counter() - began)
    return np.median(times, axis=0)


def over_dds(state, frames):
    """Yields the figures for the running nodes, both while idle and while a slow query runs."""
    import rclpy
    from std_msgs.msg import String
    from std_srvs.srv import Empty

    from vividnet_ros import Client, msg, srv
    from vividnet_ros.ros import qos
    from vividnet_ros.ros.conversions import scenes
    from vividnet_ros.ros.launching.supervisor import Supervisor, isolate_network

    isolate_network()
    rclpy.init()
    node, announcements = rclpy.create_node("benchmark", namespace="/vividnet"), []
    executor = rclpy.executors.SingleThreadedExecutor()
    executor.add_node(node)
    empty, query = node.create_client(Empty, "/empty"), node.create_client(srv.Query, "query")
    publisher = node.create_publisher(msg.Observation, "observations", qos.HISTORY)
    node.create_subscription(String, "memory/latest", announcements.append, qos.NEWEST)
    messages = iter([scenes.to_observation(frame) for frame in frames])

    def call(client, request):
        executor.spin_until_future_complete(future := client.call_async(request))
        return future.result()

    def latest():
        assert call(query, srv.Query.Request(text="REPLAY circle FROM latest")).success

    def record(message):
        announcements.clear()
        publisher.publish(message)
        while not announcements:
            executor.spin_once()

    def frame_by_frame():
        """Returns the median milliseconds to record a frame, to make an empty call, and to replay that frame."""
        times = []
        for _ in range(150):
            time.sleep(1 / FPS)
            calls = (lambda message=next(messages): record(message), lambda: call(empty, Empty.Request()), latest)  # noqa: B008
            times.append(median_ms(calls, 1))
        return np.median(times, axis=0)

    def run_slow_queries():
        while not done.is_set():
            with suppress(VividNetError):
                client.query("REPLAY triangle FROM perceived MAP max(distance(blob)) AS furthest")

    (state / "own.yaml").write_text("/**:\n  ros__parameters:\n    learn_period: 0.0\n")
    server, done = subprocess.Popen([sys.executable, "-c", EMPTY_SERVER]), threading.Event()
    with (
        tempfile.TemporaryFile() as log,
        Supervisor({"state": str(state)}, parameters=state / "own.yaml", log=log),
        Client() as client,
    ):
        try:
            client.wait_until_ready()
            time.sleep(10)
            idle = frame_by_frame()
            (slow := threading.Thread(target=run_slow_queries)).start()
            busy = frame_by_frame()
            done.set()
            slow.join()
        finally:
            server.kill()
    yield "latest over DDS / an empty call", idle[2] / idle[1], 4, f"{idle[2]:.2f} ms against {idle[1]:.2f}"
    yield "the same beside a slow query, ms", busy[2], None, ""
    yield "recording a frame beside a slow query, ms", busy[0], 1000 / FPS, f"{idle[0]:.1f} without"


def figures(folder, seed):
    moving, still = perceive_video(folder / "a", seed, 150), perceive_video(folder / "b", seed, 0)
    seconds, size = record_all(folder / "hour", looped(moving, HOUR, True))
    objects = np.mean([len(frame.objects) for frame in moving])
    yield "recording an hour, s", seconds, 120, f"{3600 / seconds:.0f} times real time; {objects:.1f} objects a frame"
    table = plain_table(folder / "plain.sqlite", looped(moving, HOUR, True))
    yield "an hour on disk, MB", size, 150, f"the plain table {(folder / 'plain.sqlite').stat().st_size / 1e6:.0f}"
    yield "a still hour on disk, MB", record_all(folder / "still", looped(still, HOUR, False))[1], 15, ""
    record_all(folder / "short", looped(moving, HOUR // 10, True))
    with VividNet(folder / "hour") as hour, VividNet(folder / "short") as short:
        for name, text in {
            "latest": "REPLAY circle FROM latest",
            "last seen, a symbol": "REPLAY LAST triangle",
            "last seen, a track long gone": f"REPLAY LAST #{moving[0].objects[0].track}",
            "a one-second window": "REPLAY * FROM perceived WHERE time >= 1000000100 AND time < 1000000101",
        }.items():
            assert len(hour.query(text).rows) == len(short.query(text).rows) > 0
            long, brief = median_ms(
                [lambda system=system, text=text: system.query(text) for system in (hour, short)], 100
            )
            yield f"{name}: an hour / six minutes", long / brief, 1.5, f"{long:.2f} ms against {brief:.2f}"
        for name, (text, sql) in GROUPINGS.items():
            ours, theirs = sorted(tuple(row.values()) for row in hour.query(text).rows), table.execute(sql).fetchall()
            np.testing.assert_allclose(*(sum(row[1] for row in rows) for rows in (ours, theirs)), rtol=0.01)
            ours_ms, sql_ms = median_ms([lambda t=text: hour.query(t), lambda s=sql: table.execute(s).fetchall()], 5)
            yield f"filter and group, {name} / SQL", ours_ms / sql_ms, 3, f"{ours_ms:.0f} ms against {sql_ms:.0f}"
    # These follow the hour, since memory would pass over a frame that it has already.
    yield from over_dds(folder / "hour", islice(looped(moving, HOUR + LOOP, False), HOUR, None))


@click.command()
@click.option("--seed", default=0)
def main(seed):
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(report(figures(Path(folder), seed)))


if __name__ == "__main__":
    main()
