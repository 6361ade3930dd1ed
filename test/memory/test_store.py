"""Tests the memory store: round trips, time-lines, the disk budget, killed processes and damaged files."""

import resource
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from dataclasses import fields, replace

import numpy as np
import pytest
from helpers.pictures import HOUSE, primitives
from hypothesis import given
from hypothesis import strategies as st
from support.histories import history

from vividnet_ros import Instance, Observation, Pose, Status, VividNetError
from vividnet_ros.memory.origin import From, Origin
from vividnet_ros.memory.storage import tail_codec
from vividnet_ros.memory.storage.block_codec import Block, BlockLocation, pack
from vividnet_ros.memory.storage.reader import MemoryRange
from vividnet_ros.memory.storage.retention import Retention
from vividnet_ros.memory.store import Store
from vividnet_ros.memory.timelines import TimelineAction
from vividnet_ros.scene.model import Ending, Kind, frame_view
from vividnet_ros.scene.planar import geometry, polygons
from vividnet_ros.scene.vocabulary import Vocabulary

FABRICATED_SCENE = Observation(HOUSE, kind=Kind.FABRICATED)
TEXT = st.text(st.characters(codec="utf-8"))


def stored_frames(store, timeline=None):
    with store.reading() as reader:
        return [table.observation(frame) for table, frame in reader.frames(MemoryRange(timeline))]


def odd_scene(items, stamp, text):
    objects = (Instance(text, 1001, 2**53 - 1, parts=HOUSE, label=text, route=3, attributes={text: 0.5}), *items)
    return Observation(
        objects, stamp, source=text, camera=Pose(1, 2, 3), view=frame_view(9, 8), ended=((4, Ending.HIDDEN),)
    )


@given(st.lists(primitives(), max_size=4), st.integers(0, 2**62), TEXT)
def test_what_is_recorded_comes_back_whole_after_reopening(tmp_path_factory, items, stamp, text):
    state, scene = tmp_path_factory.mktemp("state"), odd_scene(items, stamp, text)
    with closing(Store(state)) as store:
        store.record(scene)
    with closing(Store(state)) as store:
        assert store.last(Origin()) == replace(scene, id=1, timeline=1, episode=1)


def test_the_tail_and_block_codecs_keep_every_field_of_an_instance():
    others = {str: "other", int: 7, float: 0.123}
    item = Instance(**{field.name: others[field.type] for field in fields(Instance) if field.type in others})
    scene = Observation((item,), id=1, timeline=1, episode=1)
    assert tail_codec.read(tail_codec.write(scene), "it") == scene
    assert Block(pack([scene]), BlockLocation(1, 1, 1), Vocabulary(), "").observation(0) == scene


@given(st.lists(st.lists(primitives(), max_size=3), min_size=1, max_size=4), st.integers(0, 2**62), TEXT)
def test_an_imagined_block_is_exact(frames, stamp, text):
    scenes = [replace(odd_scene(items, stamp + n, text), kind=Kind.PREDICTED) for n, items in enumerate(frames)]
    block = Block(pack(scenes), BlockLocation(7, 2, 3), Vocabulary(), "")
    assert [block.observation(n) for n in range(len(block))] == [
        replace(scene, id=7 + n, timeline=2, episode=3) for n, scene in enumerate(scenes)
    ]


@given(st.lists(primitives(), min_size=1, max_size=4), st.sampled_from([("px", 1), ("m", 2**-10)]))
def test_a_perceived_block_is_within_the_stated_rounding(items, units):
    unit, pixel = units
    items = [item.moved(item.centre * pixel, scale=pixel).moving(item.centre * pixel, 0.3) for item in items]
    back = Block(
        pack([Observation(tuple(items), unit=unit)], rounded=True), BlockLocation(), Vocabulary(), ""
    ).observation(0)
    for got, item in zip(back.objects, items, strict=True):
        assert (got.track, got.symbol, got.symmetry) == (item.track, item.symbol, item.symmetry)
        assert (got.x, got.y, got.width) == pytest.approx((item.x, item.y, item.width), abs=pixel / 128)
        assert (got.vx, got.vy) == pytest.approx((item.vx, item.vy), abs=pixel / 16)
        assert (got.angle, got.spin, *got.colour) == pytest.approx((item.angle, 0.3, *item.colour), abs=1 / 512)
        assert np.abs(polygons.signed_distance(geometry.outline(item), geometry.outline(got))).max() < pixel


def test_only_perception_writes_the_main_time_line_and_a_fork_can_be_forked(tmp_path):
    store = Store(tmp_path)
    real = store.record(Observation(HOUSE))
    for forked_from in (real.id, None, 2):
        store.store_imagined(pack([FABRICATED_SCENE]), forked_from)
    assert [(scene.timeline, scene.episode) for scene in stored_frames(store)] == [(1, 1), (2, 1), (3, 2), (4, 1)]
    assert [(timeline.parent, timeline.forked_from) for timeline in store.timelines()] == [
        (None, None),
        (1, 1),
        (None, None),
        (2, 2),
    ]
    assert (store.last(Origin()), store.last(Origin(From.TIMELINE, 2)).id) == (real, 2)
    with pytest.raises(VividNetError, match="main time-line"):
        store.record(FABRICATED_SCENE)
    with pytest.raises(VividNetError, match="only perception"):
        store.store_imagined(pack([real]), None)


def test_each_camera_has_its_own_episodes_and_latest(tmp_path):
    store = Store(tmp_path)
    frames = [("a", 0), ("b", 0), ("a", 1), ("b", 5), ("a", 0)]
    stored = [store.record(Observation(source=source, sequence=n, stamp_ns=n)) for source, n in frames]
    assert [scene.episode for scene in stored] == [1, 2, 1, 2, 3]
    assert (store.last(Origin(source="b")), stored_frames(store)) == (stored[3], stored)


def test_a_latest_frame_older_than_max_age_is_refused_as_stale(tmp_path):
    store = Store(tmp_path, clock=lambda: 1000)
    store.record(Observation(stamp_ns=400))
    assert store.last(Origin(max_age_ns=600)).id == 1
    with pytest.raises(VividNetError) as refusal:
        store.last(Origin(max_age_ns=599))
    assert refusal.value.status is Status.STALE


def test_imagined_lines_expire_unless_kept_and_their_ids_are_not_reused(tmp_path, monkeypatch):
    store = Store(tmp_path)
    store.record(Observation(HOUSE))
    for lasting in (True, False, False, False):
        store.store_imagined(pack([FABRICATED_SCENE] * 2), 1, lasting)
    store.timelines(TimelineAction.KEEP, 3)
    store.timelines(TimelineAction.FORGET, 4)
    assert [timeline.expires_in and round(timeline.expires_in, -2) for timeline in store.timelines()] == [
        None,
        None,
        None,
        600,
    ]
    later = time.time_ns() + 601 * 10**9
    monkeypatch.setattr(time, "time_ns", lambda: later)
    store.store_imagined(pack([FABRICATED_SCENE]), 1)
    assert [(scene.timeline, scene.id) for scene in stored_frames(store)] == [
        (1, 1),
        (2, 2),
        (2, 3),
        (3, 4),
        (3, 5),
        (6, 10),
    ]
    with pytest.raises(VividNetError, match="no time-line 5 in memory"):
        store.timelines(TimelineAction.KEEP, 5)
    with pytest.raises(VividNetError, match="only an imagined"):
        store.timelines(TimelineAction.FORGET, 1)


@pytest.mark.parametrize("rate", [1, 0])
def test_a_budget_thins_the_oldest_first_and_spares_what_is_kept(tmp_path, monkeypatch, rate):
    monkeypatch.setattr("vividnet_ros.memory.storage.retention.MIN_BUDGET", 0.1)
    monkeypatch.setattr("vividnet_ros.memory.store._BLOCK_FRAMES", 60)
    store = Store(tmp_path, retention=Retention(0.4, rate))
    store.store_imagined(pack([FABRICATED_SCENE]), None, lasting=True)
    for frame in history(2400, 10, noise=20):
        store.record(frame)
    frames = [scene.sequence for scene in stored_frames(store, 1)]
    gaps = np.diff(frames)
    assert (frames[-300:], len(stored_frames(store, 2))) == (list(range(2100, 2400)), 1)
    assert len(frames) < 1200
    assert (frames[0] == 0, gaps.max()) == ((True, 30) if rate else (False, 1))
    store.close()
    # The frames that are in no block yet come on top of the budget.
    assert sum(path.stat().st_size for path in tmp_path.iterdir()) < 0.4e6 + 0.3e6


def test_a_busy_planner_does_not_crowd_history_out(tmp_path):
    store = Store(tmp_path, retention=Retention(2))
    frames = [store.record(frame) for frame in history(310, 10)]
    predicted_block = pack([replace(frame, kind=Kind.PREDICTED, id=None) for frame in frames[:100]])
    for _ in range(100):
        store.store_imagined(predicted_block, 1)
    assert len(stored_frames(store, 1)) == 310
    assert 10 < len(store.timelines()) < 60


def test_track_numbers_are_never_given_twice(tmp_path):
    assert [list(Store(tmp_path).reserve_tracks(2)) for _ in range(2)] == [[1, 2], [3, 4]]


RECORDER = """
import sys, pathlib
from support.histories import history
from vividnet_ros.memory import store
store._BLOCK_FRAMES = 3
memory = store.Store(pathlib.Path(sys.argv[1]))
for frame in history(10**6, 3):
    print(memory.record(frame).id, flush=True)
"""


def test_after_kill_9_it_opens_with_every_frame_that_was_recorded(tmp_path):
    for delay in np.random.default_rng(0).uniform(0, 0.1, 6):
        command = [sys.executable, "-c", f"import sys; sys.path = {sys.path!r}{RECORDER}", tmp_path]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as recorder:
            first = recorder.stdout.readline()
            time.sleep(delay)
            recorder.kill()
            last = int((first + recorder.stdout.read()).split()[-1])
        with closing(Store(tmp_path)) as store:
            ids = [scene.id for scene in stored_frames(store) if len(scene.objects) == 3]
        assert ids in (list(range(1, last + 1)), list(range(1, last + 2)))


@contextmanager
def file_size_limit(size):
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)


@pytest.mark.parametrize("recorded", [10, 300])
def test_a_full_disk_is_reported_and_recording_resumes_afterwards(tmp_path, recorded):
    store, frames = Store(tmp_path), list(history(recorded + 2, 3))
    for frame in frames[:-2]:
        store.record(frame)
    with pytest.raises(VividNetError, match=r"memory\.sqlite: .*disk") as refusal, file_size_limit(1):
        store.record(frames[-2])
    store.record(frames[-1])
    assert refusal.value.status is Status.FAILED
    assert [scene.sequence for scene in stored_frames(store)] == [*range(recorded), recorded + 1]


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        ("PRAGMA user_version = 9", "format 9.* newer release"),
        ("PRAGMA application_id = 5", "another program"),
        ("PRAGMA user_version = 2", "format 2"),
        (b"not SQLite" * 100, "not a database"),
        (slice(30000), "malformed"),
    ],
)
def test_a_file_that_it_cannot_read_is_refused_and_left_alone(tmp_path, edit, cause):
    path = tmp_path / "memory.sqlite"
    with closing(Store(tmp_path)) as store:
        for frame in history(302, 2):
            store.record(frame)
    if isinstance(edit, str):
        with closing(sqlite3.connect(path, isolation_level=None)) as database:
            database.execute(edit)
    else:
        path.write_bytes(edit if isinstance(edit, bytes) else path.read_bytes()[edit])
    before = path.read_bytes()
    with pytest.raises(VividNetError, match=cause), closing(Store(tmp_path)) as store:
        stored_frames(store)
    assert path.read_bytes() == before


@given(st.integers(0, 2000), st.integers(1, 255))
def test_a_damaged_block_is_refused_or_reads_the_same(place, flip):
    data = bytearray(whole := pack([FABRICATED_SCENE] * 2))
    data[place % len(data)] ^= flip
    try:
        (block := Block(bytes(data), BlockLocation(), Vocabulary(), "it")).check()
    except VividNetError as error:
        assert "it is corrupt" in str(error)  # noqa: PT017
    else:
        assert block.observation(1) == Block(whole, BlockLocation(), Vocabulary(), "").observation(1)
