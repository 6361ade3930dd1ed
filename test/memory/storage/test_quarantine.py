"""Tests that unreadable data is reported and set aside, is never deleted, and blocks neither queries nor recording."""

import json
import sqlite3
import zlib
from contextlib import closing

import pytest
from click.testing import CliRunner
from support.histories import history

from vividnet_ros import Status, VividNet, VividNetError
from vividnet_ros.cli.main import main
from vividnet_ros.memory.storage.reader import MemoryRange
from vividnet_ros.memory.storage.retention import Retention
from vividnet_ros.memory.store import Store

COUNT = "REPLAY * FROM perceived WHERE track = 1 MAP count() AS frames, sum(x) AS x"


@pytest.fixture(autouse=True)
def _small_blocks(monkeypatch):
    monkeypatch.setattr("vividnet_ros.memory.storage.retention.MIN_BUDGET", 0.1)
    monkeypatch.setattr("vividnet_ros.memory.store._BLOCK_FRAMES", 60)


def sql(state, statement, *values):
    with closing(sqlite3.connect(state / "memory.sqlite", isolation_level=None)) as database:
        return database.execute(statement, values).fetchall()


def record(state, frames, retention=None):
    with closing(Store(state, retention=retention)) as store:
        return [store.record(frame) for frame in frames]


def ids(state):
    with closing(Store(state)) as store, store.reading() as reader:
        return [table.observation(frame).id for table, frame in reader.frames(MemoryRange())]


def with_header(data, edit):
    end = 4 + int.from_bytes(data[:4], "little")
    edit(header := json.loads(zlib.decompress(data[4:end])))
    packed = zlib.compress(json.dumps(header).encode())
    return len(packed).to_bytes(4, "little") + packed + data[end:]


FAULTS = {
    "zeros": (lambda data: bytes(len(data)), "is corrupt"),
    "cut short": (lambda data: data[: len(data) // 4], "is corrupt"),
    "no tracks": (lambda data: with_header(data, lambda header: header["columns"].pop("track")), "is corrupt"),
    "newer": (lambda data: with_header(data, lambda header: header.update(format=99)), "has format 99"),
}


def spoil(state, last_id, fault):
    """Returns the block's bytes before and after."""
    ((data,),) = sql(state, "SELECT data FROM contents WHERE block = ?", last_id)
    sql(state, "UPDATE contents SET data = ? WHERE block = ?", spoilt := FAULTS[fault][0](data), last_id)
    return data, spoilt


@pytest.mark.parametrize("fault", FAULTS)
def test_a_query_reports_the_block_and_the_next_one_gives_the_rest(tmp_path, caplog, fault):
    record(tmp_path, history(200, 3))
    _, spoilt = spoil(tmp_path, 120, fault)
    with VividNet(tmp_path) as robot:
        with pytest.raises(VividNetError, match=f"ends at @120, {FAULTS[fault][1]}.*set aside") as refusal:
            robot.query(COUNT)
        assert robot.query(COUNT).rows[0]["frames"] == 140
    assert refusal.value.status is Status.FAILED
    assert sql(tmp_path, "SELECT first_id, last_id, data FROM quarantine") == [(61, 120, spoilt)]
    assert CliRunner().invoke(main, ["--state", tmp_path, "query", "REPLAY"]).exit_code == 0
    assert "set aside, in 1 place from @61 to @120" in caplog.text


@pytest.mark.parametrize("rate", [1, 0])
@pytest.mark.parametrize("fault", FAULTS)
def test_retention_sets_an_unreadable_block_aside_and_recording_goes_on(tmp_path, caplog, fault, rate):
    frames = list(history(900, 10, noise=20))
    record(tmp_path, frames[:100])
    _, spoilt = spoil(tmp_path, 60, fault)
    record(tmp_path, frames[100:], Retention(0.2, rate))
    assert sql(tmp_path, "SELECT first_id, last_id, data FROM quarantine") == [(1, 60, spoilt)]
    assert f"ends at @60, {FAULTS[fault][1]}" in caplog.text
    assert (ids(tmp_path)[0] > 60, len(ids(tmp_path)) < 600, ids(tmp_path)[-1]) == (True, True, 900)


def test_what_is_set_aside_does_not_crowd_history_out(tmp_path):
    frames = list(history(400, 3))
    record(tmp_path, frames[:100])
    sql(tmp_path, "UPDATE contents SET data = zeroblob(2000000)")
    record(tmp_path, frames[100:], Retention(1))
    assert ids(tmp_path) == list(range(61, 401))


@pytest.mark.parametrize("found_by", ["query", "recorder"])
def test_an_unreadable_newest_frame_is_set_aside_and_its_id_is_not_given_again(tmp_path, found_by):
    frames = list(history(12, 3))
    record(tmp_path, frames[:10])
    sql(tmp_path, "UPDATE tail SET scene = x'0102' WHERE id = 10")
    if found_by == "query":
        with VividNet(tmp_path) as robot, pytest.raises(VividNetError, match=r"frame @10, is corrupt.*set aside"):
            robot.query("REPLAY")
    record(tmp_path, frames[10:])
    assert ids(tmp_path) == [*range(1, 10), 11, 12]
    assert sql(tmp_path, "SELECT last_id, data FROM quarantine") == [(10, b"\1\2")]


def test_what_can_be_read_again_is_restored_when_recording_starts(tmp_path):
    frames = list(history(131, 3))
    record(tmp_path, frames[:130])
    with VividNet(tmp_path) as robot:
        before = robot.query(COUNT).rows
    block, _ = spoil(tmp_path, 60, "zeros")
    ((frame,),) = sql(tmp_path, "SELECT scene FROM tail WHERE id = 125")
    sql(tmp_path, "UPDATE tail SET scene = x'00' WHERE id = 125")
    with pytest.raises(VividNetError, match="set aside"):
        ids(tmp_path)
    assert len(ids(tmp_path)) == 69
    sql(tmp_path, "UPDATE quarantine SET data = iif(grade IS NULL, ?, ?)", frame, block)
    with closing(Store(tmp_path)) as store:
        store.start_recording()
        assert store.unreadable() == ""
    with VividNet(tmp_path) as robot:
        assert robot.query(COUNT).rows == before


def test_a_column_that_this_version_does_not_know_is_skipped(tmp_path):
    record(tmp_path, history(70, 3))
    ((data,),) = sql(tmp_path, "SELECT data FROM contents")
    added = with_header(data, lambda header: header["columns"].update(later=header["columns"]["x"]))
    sql(tmp_path, "UPDATE contents SET data = ?", added)
    assert ids(tmp_path) == list(range(1, 71))


def test_one_query_sets_aside_every_unreadable_frame_of_the_tail(tmp_path):
    record(tmp_path, history(20, 3))
    sql(tmp_path, "UPDATE tail SET scene = CAST(x'ff' || scene AS TEXT) WHERE id BETWEEN 5 AND 14")
    with pytest.raises(VividNetError, match="set aside"):
        ids(tmp_path)
    assert ids(tmp_path) == [*range(1, 5), *range(15, 21)]


def test_a_frame_whose_index_of_symbols_is_damaged_is_still_found(tmp_path):
    record(tmp_path, history(20, 3))
    sql(tmp_path, "UPDATE tail SET keys = substr(keys, 1, 5) WHERE id = 7")
    with VividNet(tmp_path) as robot:
        assert robot.query("REPLAY #1 FROM perceived MAP count() AS frames").rows[0]["frames"] == 20


def test_an_imagined_time_line_that_is_set_aside_says_so_and_does_not_expire(tmp_path):
    with VividNet(tmp_path) as robot:
        (scene,) = robot.query("FABRICATE ADD circle()").observations
        _, spoilt = spoil(tmp_path, scene.id, "zeros")
        for text in ("REPLAY FROM TIMELINE 2", "KEEP TIMELINE 2", f"REPLAY FROM @{scene.id}"):
            with pytest.raises(VividNetError, match="set aside"):
                robot.query(text)
        sql(tmp_path, "UPDATE timelines SET expires_ns = 1 WHERE id = 2")
        robot.query("FABRICATE ADD square()")
    assert sql(tmp_path, "SELECT data FROM quarantine") == [(spoilt,)]
