import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from props import HOUSE, primitives

from vividnet_ros import Instance, Observation, Pose, Status, VividNetError
from vividnet_ros.memory.origin import From, Origin
from vividnet_ros.memory.store import Store
from vividnet_ros.scene.model import Ending, Kind, frame_view

DREAM = Observation(HOUSE, kind=Kind.FABRICATED)


@given(st.lists(primitives(), max_size=4), st.integers(0, 2**62), st.text(st.characters(codec="utf-8")))
def test_what_is_recorded_comes_back_whole_after_reopening(tmp_path_factory, items, stamp, text):
    state = tmp_path_factory.mktemp("state")
    objects = (Instance(text, 1001, 2**53 - 1, parts=HOUSE, label=text, route=3), *items)
    scene = Observation(
        objects, stamp, source=text, camera=Pose(1, 2, 3), view=frame_view(9, 8), ended=((4, Ending.HIDDEN),)
    )
    with closing(Store(state)) as store:
        store.record(scene)
    with closing(Store(state)) as store:
        assert store.last(Origin()) == replace(scene, id=1, timeline=1, episode=1)


def test_only_perception_writes_the_main_line(tmp_path):
    store = Store(tmp_path)
    real = store.record(Observation(HOUSE))
    (fork,), (apart,) = store.imagine([DREAM], real.id), store.imagine([DREAM], None)
    assert [(scene.timeline, scene.episode) for scene in store.scan(Origin(From.ALL))] == [(1, 1), (2, 1), (3, 2)]
    assert (store.last(Origin()), store.last(Origin(From.TIMELINE, 2)), store.last(Origin(From.ALL))) == (
        real,
        fork,
        apart,
    )
    with pytest.raises(VividNetError, match="main time-line"):
        store.record(DREAM)
    with pytest.raises(VividNetError, match="only perception"):
        store.imagine([real], None)


def test_each_camera_has_its_own_episodes_and_latest(tmp_path):
    store = Store(tmp_path)
    frames = [("a", 0), ("b", 0), ("a", 1), ("b", 5), ("a", 0)]
    stored = [store.record(Observation(source=source, sequence=n, stamp_ns=n)) for source, n in frames]
    assert [scene.episode for scene in stored] == [1, 2, 1, 2, 3]
    assert store.last(Origin(source="b")) == stored[3]


def test_an_old_latest_is_stale(tmp_path):
    store = Store(tmp_path, clock=lambda: 1000)
    store.record(Observation(stamp_ns=400))
    assert store.last(Origin(max_age_ns=600)).id == 1
    with pytest.raises(VividNetError) as refusal:
        store.last(Origin(max_age_ns=599))
    assert refusal.value.status is Status.STALE


def test_imagined_lines_expire_and_their_ids_are_not_reused(tmp_path):
    store = Store(tmp_path, lifetime_s=0)
    store.record(Observation(HOUSE))
    store.imagine([DREAM] * 3, 1)
    store.imagine([DREAM], 1)
    assert [scene.id for scene in store.scan(Origin(From.ALL))] == [1, 5]
    with closing(sqlite3.connect(tmp_path / "memory.sqlite")) as database:
        assert database.execute("SELECT count(*) FROM instances").fetchone() == (2 * len(HOUSE),)


def test_track_numbers_are_never_given_twice(tmp_path):
    assert [list(Store(tmp_path).reserve_tracks(2)) for _ in range(2)] == [[1, 2], [3, 4]]


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        ("PRAGMA user_version = 9", "format 9"),
        ("PRAGMA application_id = 5", "another program"),
        (None, "not a database"),
    ],
)
def test_a_file_that_it_cannot_read_is_refused_and_left_alone(tmp_path, edit, cause):
    path = tmp_path / "memory.sqlite"
    if edit:
        Store(tmp_path).close()
        with closing(sqlite3.connect(path)) as database:
            database.execute(edit)
    else:
        path.write_bytes(b"not SQLite" * 100)
    before = path.read_bytes()
    with pytest.raises(VividNetError, match=cause):
        Store(tmp_path)
    assert path.read_bytes() == before
