"""Tests that a kept time-line keeps what it came from, is always listed, and remembers its contacts."""

import sqlite3
import time
from contextlib import closing

import pytest
from helpers.pictures import HOUSE, photo, placed
from hypothesis import given
from hypothesis import strategies as st
from support.histories import history

from vividnet_ros import Observation, VividNetError
from vividnet_ros.memory.origin import From, Origin
from vividnet_ros.memory.storage.block_codec import pack
from vividnet_ros.memory.storage.retention import Retention
from vividnet_ros.memory.storage.schema import MIGRATIONS
from vividnet_ros.memory.store import Store
from vividnet_ros.memory.timelines import TimelineAction
from vividnet_ros.scene.model import Kind

PACKED = pack([Observation(HOUSE, kind=Kind.FABRICATED)])
BOX_AND_BALL = "FABRICATE ADD square(width=200, stroke=10, static=1), ADD circle(width=20, vx=400)"


def expire(store):
    """Deletes all that is not kept, as an hour would, and returns the numbers of the imagined time-lines left."""
    later = time.time_ns() + 3600 * 10**9
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(time, "time_ns", lambda: later)
        store.tidy()
    return {timeline.number for timeline in store.timelines()[1:]}


@pytest.mark.parametrize("keep_later", [False, True])
def test_a_query_that_keeps_a_prediction_keeps_its_starting_scene_until_it_is_forgotten(system, tmp_path, keep_later):
    result = system.query(f"PREDICT FROM ({BOX_AND_BALL}) FOR 1s" + " KEEP" * (not keep_later))
    number = result.observations[0].timeline
    if keep_later:
        system.query(f"KEEP TIMELINE {number}")
    assert [timeline.expires_in for timeline in system.timelines()] == [None] * 3
    with closing(Store(tmp_path / "state")) as store:
        assert expire(store) == {number - 1, number}
        assert len(system.query(f"REPLAY FROM @{result.origin_id}").observations[0].objects) == 2
        system.query(f"FORGET TIMELINE {number}")
        assert system.timelines()[-1].expires_in > 0
        assert expire(store) == set()


@given(
    st.lists(st.tuples(st.sampled_from(["add", "add", "add kept", "keep", "forget"]), st.integers(0, 9)), max_size=20)
)
def test_exactly_the_kept_time_lines_and_their_origins_outlast_the_lifetime(tmp_path_factory, steps):
    with closing(Store(tmp_path_factory.mktemp("state"))) as store:
        parents, kept = {}, set()
        for action, choice in steps:
            chosen = store.timelines()[::-1][choice % (len(parents) + 1)]
            if action.startswith("add"):
                number = store.store_imagined(PACKED, chosen.last_id, "kept" in action).location.timeline
                parents[number] = chosen.number
                kept |= {number} if "kept" in action else set()
            elif chosen.number in parents:
                store.timelines(TimelineAction(action), chosen.number)
                kept = kept | {chosen.number} if action == "keep" else kept - {chosen.number}
                if action == "forget":
                    del parents[chosen.number]
        for _ in parents:
            kept |= {parents[number] for number in kept} & parents.keys()
        assert {timeline.number for timeline in store.timelines()[1:] if timeline.expires_in is None} == kept
        assert expire(store) == kept


@pytest.mark.parametrize("rate", [1, 0])
def test_the_budget_spares_the_frame_that_a_kept_time_line_came_from(tmp_path, monkeypatch, rate):
    monkeypatch.setattr("vividnet_ros.memory.storage.retention.MIN_BUDGET", 0.1)
    monkeypatch.setattr("vividnet_ros.memory.store._BLOCK_FRAMES", 60)
    with closing(Store(tmp_path, retention=Retention(0.4, rate))) as store:
        for frame in history(1500, 10, noise=20):
            if (stored := store.record(frame)).sequence == 17:
                origin = stored
                store.store_imagined(PACKED, store.store_imagined(PACKED, origin.id).location.first_id, lasting=True)
        assert store.last(Origin(From.OBSERVATION, origin.id)).stamp_ns == origin.stamp_ns
        with pytest.raises(VividNetError, match="no observation"):
            store.last(Origin(From.OBSERVATION, origin.id - 1))
        store.timelines(TimelineAction.FORGET, 3)
        store.retention = Retention(0.1, 0)
        for _ in range(50):
            store.tidy()
        with pytest.raises(VividNetError, match="no observation"):
            store.last(Origin(From.OBSERVATION, origin.id))


def test_a_full_listing_leaves_out_expiring_time_lines_and_not_kept_ones(tmp_path, monkeypatch):
    monkeypatch.setattr("vividnet_ros.memory.timelines.MAX_LISTED", 4)
    with closing(Store(tmp_path)) as store:
        for index in range(6):
            store.store_imagined(PACKED, None, lasting=index == 0)
        assert [timeline.number for timeline in store.timelines()] == [1, 2, 6, 7]


def test_an_upgrade_keeps_the_origins_of_what_the_first_release_kept(tmp_path):
    with closing(sqlite3.connect(tmp_path / "memory.sqlite")) as old:
        old.executescript(";".join((*MIGRATIONS[3], "PRAGMA user_version = 3")))
        for number, parent, expires_ns in ((2, 1, 5), (3, 2, 5), (4, 3, None), (5, 4, 5)):
            old.execute(
                "INSERT INTO timelines VALUES (?, 'fabricated', ?, 1, ?, NULL, NULL)", (number, parent, expires_ns)
            )
            old.execute(
                "INSERT INTO blocks VALUES (?, ?, ?, 1, '', 0, 0, ?, 1)", (*[number] * 3, 2 if expires_ns else 3)
            )
        old.commit()
    with closing(Store(tmp_path)) as store:
        assert expire(store) == {2, 3, 4}
        store.timelines(TimelineAction.FORGET, 4)
        assert expire(store) == set()


def test_a_replay_of_a_whole_prediction_lists_its_contacts(system):
    predicted = system.query(f"PREDICT FROM ({BOX_AND_BALL}) FOR 2s")
    whole = f"FROM TIMELINE {predicted.observations[0].timeline}"
    assert len(predicted.contacts) >= 3
    assert system.query(f"REPLAY {whole}").contacts == predicted.contacts
    assert system.query(f"REPLAY circle {whole} MAP x AS x").contacts == []


def test_a_frame_that_proves_odd_stays_if_a_time_line_has_forked_from_it(system):
    picture = photo(placed(HOUSE, 200, 200))
    *_, dark = (system.watch(picture // (1 + 3 * (frame == 2)), frame / 30) for frame in range(3))
    system.query("FABRICATE FROM latest KEEP")
    system.watch(picture, 0.1)
    assert system.query(f"REPLAY FROM @{dark.id}").observations[0].stamp_ns == dark.stamp_ns
