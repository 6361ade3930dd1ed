"""Tests arrival times at a line, and the events for lines and regions."""

from contextlib import closing
from dataclasses import replace

import pytest
from helpers.pictures import BLUE, GREEN, TEE, YELLOW, blob, photo, placed, shape
from hypothesis import given
from hypothesis import strategies as st

from vividnet_ros import Instance, Observation, VividNet, VividNetError
from vividnet_ros.memory.crossings import CrossingMonitor, parse_zones
from vividnet_ros.memory.store import Store
from vividnet_ros.perception.camera.rig import belt_of
from vividnet_ros.perception.tracking.fixture_tracking import with_speed

ZONES = {"gate": [(100, 0), (100, 50)], "bin": [200, 0, 300, 0, 300, 50, 200, 50]}


def crossings(scenes):
    monitor = CrossingMonitor(ZONES)
    frames = (Observation(tuple(items), n * 10**9, sequence=n + 10, episode=1) for n, items in enumerate(scenes))
    return [crossing for frame in frames for crossing in monitor.crossings(frame)]


def test_a_line_s_crossing_is_interpolated_and_its_ends_count():
    first, second = crossings(
        [shape("circle", x, 20, track=1), shape("circle", x, 70, track=2)] for x in (90, 130, 210)
    )
    assert (first.zone, first.track, first.stamp_ns, first.pose.x) == ("gate", 1, 250_000_000, 100)
    assert (second.zone, second.track, second.stamp_ns) == ("bin", 1, 2 * 10**9)


@given(st.lists(st.integers(0, 400).map(lambda x: x + 0.5), min_size=1, max_size=12), st.randoms())
def test_each_object_is_reported_once_however_it_wanders_and_is_grouped(path, random):
    def scene(x):
        part = shape("circle", x, 20, track=1)
        return [
            Instance("ball", track=random.randrange(2, 9), x=x, y=20, parts=(part,)) if random.random() < 0.5 else part
        ]

    expected = ["bin"] * any(200 < x < 300 for x in path) + ["gate"] * (min(path) < 100 < max(path))
    assert sorted(crossing.zone for crossing in crossings(map(scene, path))) == expected


def test_what_lay_in_a_region_from_the_start_has_not_entered_it():
    monitor = CrossingMonitor(ZONES)
    assert not any(monitor.crossings(Observation((shape("circle", 250, 20, track=1),), sequence=n)) for n in range(6))


@pytest.mark.parametrize(
    "text", ["gate", "=0,0,1,1", "a=0,0,0,0", "a=0,0,1", "a=0,0,1,x", "a=0,0,1,1,2,2", "a=0,0,1,nan"]
)
def test_bad_zones_are_refused(text):
    with pytest.raises(VividNetError, match="needs a name, and the x and y"):
        parse_zones(text)


def test_arrivals_use_the_belt_s_speed_unless_a_part_is_held_back(tmp_path):
    def part(track, x, y, vx, sigma=1.0):
        return replace(shape("circle", x, y, track=track, vx=vx), velocity_sigma=sigma)

    belt = replace(with_speed(belt_of((300, 100, 600, 200, 0)), 100), track=9)
    parts = [
        part(1, 100, 50, 96),
        part(2, 300, 50, 0, 0),
        part(3, 200, 50, 0),
        part(4, 550, 50, 100),
        part(5, 0, 300, 50),
    ]
    with closing(Store(tmp_path)) as store:
        store.record(Observation((*parts, belt, part(6, 0, 900, 50)), 7 * 10**9))
    with VividNet(tmp_path) as robot:
        rows = robot.arrivals([(500, 0), (500, 400)]).rows
        assert [(r["track"], r["x"], r["seconds"], r["arrival_time"]) for r in rows] == [
            (2, 300, 2, 9),
            (1, 100, 4, 11),
            (5, 0, 10, 17),
        ]
        with pytest.raises(VividNetError, match="a line has two ends"):
            robot.arrivals([0, 0, 1, 0, 1, 1])
        with pytest.raises(VividNetError, match="needs a replay of symbols"):
            robot.query("REPLAY WHERE arrival(0, 0, 1, 1) < 2")


@pytest.mark.slow
def test_things_that_come_and_go_at_the_edge_have_one_track_each(system):
    things = [
        shape("square", 0, 0, 70, 40, colour=BLUE),
        shape("triangle", 0, 0, 60, colour=GREEN),
        blob(0.8 * TEE, colour=YELLOW),
    ]
    for frame in range(170):
        places = [(n, 10 * frame - 80 - 100 * n) for n in range(9)]
        items = [item for n, x in places for item in placed([things[n % 3]], x, 140 + 200 * (n % 2), 1.3 * n)]
        system.watch(photo(items, seed=frame % 5), frame / 30)
    assert system.query("REPLAY * FROM perceived MAP count(DISTINCT track) AS n").rows == [{"n": 9}]
