"""Tests replays against the same queries in plain Python, over two cameras, many blocks and several pages."""

from collections import Counter
from dataclasses import replace
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.histories import history

from vividnet_ros import Observation, Status, VividNet, VividNetError
from vividnet_ros.memory import store
from vividnet_ros.memory.replay import aggregation, execution, pagination
from vividnet_ros.memory.storage.reader import MemoryRange
from vividnet_ros.scene.model import Sighting

START = 1e9


def record_and_read_back(state, frames):
    memory = store.Store(state)
    for frame in frames:
        memory.record(frame)
    with memory.reading() as reader:
        return [table.observation(frame) for table, frame in reader.frames(MemoryRange())]


def two_cameras():
    left, right = history(40, 4, speed=900, source="left", stay=25), history(40, 3, seed=1, source="right", stay=15)
    for n, (a, b) in enumerate(zip(left, right, strict=True)):
        yield replace(a, objects=(replace(a.objects[0], sighting=Sighting.COASTED), *a.objects[1:])) if n > 21 else a
        if n % 3:
            yield replace(b, objects=tuple(replace(item, track=item.track + 100) for item in b.objects))
    # A file that is watched again turns time back.
    yield from history(12, 2, seed=2, source="left")


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    state = tmp_path_factory.mktemp("state")
    with pytest.MonkeyPatch.context() as patch, VividNet(state) as system:
        patch.setattr(store, "_BLOCK_FRAMES", 7)
        for module in (pagination, execution):
            patch.setattr(module, "PAGE_ROWS", 23)
        yield system, record_and_read_back(state, two_cameras())


def rows_of(system, text):
    return [row for page in system.pages(text) for row in page.rows]


SUBJECTS = {
    "*": lambda item: True,
    "circle": lambda item: item.symbol == "circle",
    "square, #1": lambda item: item.symbol == "square" or item.track == 1,
    "#105": lambda item: item.track == 105,
}
TESTS = {
    "true": lambda scene, item: True,
    "x > 300 or red < 0.3": lambda scene, item: item.x > 300 or item.colour[0] < 0.3,
    f"time >= {START + 0.5} and {START + 1} > time": lambda scene, item: START + 0.5 <= scene.time < START + 1,
    f"time = {START + 0.2}": lambda scene, item: scene.time == START + 0.2,
    "id > 20 and id <= 50": lambda scene, item: 20 < scene.id <= 50,
    "id > 60 or episode = 2": lambda scene, item: scene.id > 60 or scene.episode == 2,
    "episode = 1 and track = #2": lambda scene, item: scene.episode == 1 and item.track == 2,
    "not skew > 0": lambda scene, item: item.attributes.get("skew", 1) <= 0,
}
ORDERS = {
    "id": lambda scene, item: scene.id,
    "time": lambda scene, item: scene.time,
    "floor(x / 100)": lambda scene, item: item.x // 100,
    "symbol": lambda scene, item: ["circle", "square", "triangle"].index(item.symbol),
}
CHOICES = (st.sampled_from(list(SUBJECTS)), st.sampled_from(list(TESTS)), st.sampled_from(["", "left", "right"]))


def matching(scenes, subject, test, source):
    found = ((scene, item) for scene in scenes for item in scene.objects if source in ("", scene.source))
    text = f"{subject} FROM perceived SOURCE '{source}' WHERE {test}"
    return text, [(scene, item) for scene, item in found if SUBJECTS[subject](item) and TESTS[test](scene, item)]


@settings(max_examples=150)
@given(*CHOICES, st.sampled_from([None, *ORDERS]), st.booleans(), st.sampled_from([None, 1, 23, 30]))
def test_filters_orders_limits_and_pages(world, subject, test, source, order, descending, limit):
    text, pairs = matching(world[1], subject, test, source)
    if order:
        text += f" ORDER BY {order}{' DESC' * descending}"
        pairs.sort(key=lambda pair: ORDERS[order](*pair) * (-1 if descending else 1))
    rows = rows_of(world[0], f"REPLAY {text}" + f" LIMIT {limit}" * bool(limit))
    assert [(row["id"], row["track"], row["x"]) for row in rows] == [(s.id, i.track, i.x) for s, i in pairs[:limit]]


@given(*CHOICES)
def test_aggregates(world, subject, test, source):
    text, pairs = matching(world[1], subject, test, source)
    maps = "count() AS n, avg(x) AS mean, max(y) - min(y) AS span, first(id) AS since, last(x) AS end, count(skew) AS s"
    rows = rows_of(world[0], f"REPLAY {text} MAP {maps} GROUP BY track HAVING n > 1 ORDER BY track")
    expected = []
    for track in sorted({item.track for _, item in pairs}):
        ids, x, y, skews = zip(
            *((s.id, i.x, i.y, "skew" in i.attributes) for s, i in pairs if i.track == track), strict=True
        )
        expected += [(track, len(x), sum(x) / len(x), max(y) - min(y), ids[0], x[-1], sum(skews))] * (len(x) > 1)
    assert [pytest.approx(tuple(row.values())) for row in rows] == expected


@given(*CHOICES)
def test_links_count_each_track_s_steps(world, subject, test, source):
    text, pairs = matching(world[1], subject, test, source)
    graph, steps = world[0].query(f"REPLAY {text} MAP count() AS n GROUP BY floor(x / 150)").graph(), Counter()
    for episode_and_track in {(scene.episode, item.track) for scene, item in pairs}:
        path = [(item.x // 150,) for scene, item in pairs if (scene.episode, item.track) == episode_and_track]
        steps.update(step for step in pairwise(path) if step[0] != step[1])
    assert {(a, b): times for a, b, times in graph.edges(data="times")} == steps


@given(st.sampled_from(["circle", "#105", "*"]), *CHOICES[1:])
def test_replay_last_counts_only_measured_sightings(world, subject, test, source):
    text, pairs = matching(world[1], subject, test, source)
    seen = [(scene.id, item.track) for scene, item in pairs if item.sighting is Sighting.MEASURED]
    rows = rows_of(world[0], f"REPLAY LAST {text}")
    assert [(row["id"], row["track"]) for row in rows] == [sighting for sighting in seen if sighting[0] == seen[-1][0]]


def test_age_counts_back_from_the_newest_frame(world):
    assert [row["id"] for row in rows_of(world[0], "REPLAY FROM perceived SOURCE 'right' WHERE age < 0.11")] == [
        scene.id for scene in world[1] if scene.source == "right" and scene.sequence >= 35
    ]


def test_pages_hold_whole_observations_and_leave_out_what_came_later(tmp_path, monkeypatch):
    monkeypatch.setattr(pagination, "PAGE_INSTANCES", 10)
    record_and_read_back(tmp_path, history(9, 3))
    with VividNet(tmp_path) as system:
        pages = system.pages("REPLAY FROM perceived")
        first = next(pages)
        record_and_read_back(tmp_path, [Observation()])
        listed = [[(scene.id, len(scene.objects)) for scene in page.observations] for page in (first, *pages)]
        assert listed == [[(number, 3) for number in range(start, start + 3)] for start in (1, 4, 7)]
        with pytest.raises(VividNetError, match="is no page"):
            system.query("REPLAY FROM perceived", page="2")


def test_the_limits_on_groups_and_running_time(world, monkeypatch):
    monkeypatch.setattr(aggregation, "MAX_GROUPS", 50)
    with pytest.raises(VividNetError, match="limit of 50") as many:
        world[0].query("REPLAY * FROM perceived GROUP BY x")
    with pytest.raises(VividNetError, match="ran past the limit of 1e-09 s") as slow:
        world[0].query("REPLAY FROM perceived", timeout=1e-9)
    assert (many.value.status, slow.value.status) == (Status.OVER_LIMIT, Status.TIMED_OUT)
