"""Tests calendar times, and ages across episodes."""

import time
from contextlib import closing
from datetime import date, datetime, timezone

import pytest
from helpers.pictures import shape
from hypothesis import given
from hypothesis import strategies as st

from vividnet_ros import Observation, VividNet, VividNetError
from vividnet_ros.memory.store import Store
from vividnet_ros.scene.clock import clock_of

MARCH_1 = datetime(2026, 3, 1, 9, tzinfo=timezone.utc).timestamp()


def record(state, *episodes):
    """Records a frame a second. Each episode is its first stamp, its length and its calendar time."""
    with closing(Store(state)) as store:
        for number, (first, length, start) in enumerate(episodes, 1):
            for second in range(length + 1):
                scene = Observation((shape("circle", second, track=number),), (first + second) * 10**9, sequence=second)
                store.record(scene, start)
    return VividNet(state)


def column(robot, name, where="true"):
    return [row["it"] for row in robot.replay(origin="perceived", where=where, maps={"it": name}).rows]


@pytest.mark.parametrize(
    "text",
    ["2026-03-01T09:00:00+00:00", "2026-03-01 09:00+00:00", " 2026-03-01t9:00z", "2026-03-01 10:30:00.000+01:30"],
)
def test_calendar_times_are_read_as_people_write_them(text):
    assert clock_of(text) == MARCH_1


def test_a_bare_date_or_time_is_local():
    assert clock_of("2026-03-01") == datetime(2026, 3, 1).timestamp()
    assert datetime.fromtimestamp(clock_of("9:05")).isoformat() == f"{date.today()}T09:05:00"


@given(st.text("0123456789-:+TZ. x", max_size=26))
def test_any_text_is_a_time_or_is_refused(text):
    try:
        assert clock_of(text) > 0
    except VividNetError as error:
        assert "is not a calendar time" in str(error)  # noqa: PT017


def test_clock_and_age_follow_the_calendar(tmp_path):
    with record(tmp_path, (0, 100, MARCH_1), (0, 10, MARCH_1 + 7200)) as robot:
        assert column(robot, "clock") == [MARCH_1 + s for s in (*range(101), *range(7200, 7211))]
        assert column(robot, "age") == [7210 - s for s in (*range(101), *range(7200, 7211))]
        assert column(robot, "age", "age < 5s") == [4, 3, 2, 1, 0]
        assert column(robot, "time", "age >= 2h AND age < 120.1min") == [*range(5, 11)]
        assert column(robot, "time", "clock >= '2026-03-01 09:01:39+00:00' AND '2026-03-01 11:00Z' >= clock") == [
            99,
            100,
            0,
        ]
        assert robot.query(
            "REPLAY FROM perceived MAP count() AS n GROUP BY episode HAVING min(clock) > '2026-03-01 10:00Z'"
        ).rows == [{"episode": 2, "n": 11}]
        assert robot.query("PREDICT FOR 2s STEP 2s").observations[0].clock == MARCH_1 + 7212
        assert robot.query("REPLAY FROM all WHERE kind = 'predicted' MAP age AS age").rows[0]["age"] == -2
        with pytest.raises(VividNetError, match=r"column 22.*'yesterday' is not a calendar time"):
            robot.query("REPLAY WHERE clock > 'yesterday'")


def test_a_file_starts_when_it_is_watched_and_a_camera_keeps_its_stamps(tmp_path):
    began = time.time()
    with record(tmp_path, (5, 2, None), (int(MARCH_1), 1, None)) as robot:
        first, *_, last = column(robot, "clock")
    assert began <= first <= time.time()
    assert last == MARCH_1 + 1


EPISODES = st.tuples(
    st.sampled_from([0, 50, int(MARCH_1)]), st.integers(0, 70), st.sampled_from([None, MARCH_1, MARCH_1 + 60])
)


@given(st.lists(EPISODES, min_size=1, max_size=3), st.floats(0, 150))
def test_no_age_is_negative_and_the_index_finds_what_a_scan_does(tmp_path_factory, episodes, limit):
    with record(tmp_path_factory.mktemp("state"), *episodes) as robot:
        ages = column(robot, "age")
        assert min(ages) == ages[-1] == 0
        assert min(ages[: -episodes[-1][1] - 1], default=999) > episodes[-1][1]
        for test in (f"age < {limit}", f"age >= {limit}", f"clock <= {MARCH_1 + limit}"):
            assert column(robot, "id", test) == column(robot, "id", f"not (not ({test}))")


def test_a_start_that_goes_back_gives_a_warning(tmp_path, caplog):
    record(tmp_path, (0, 1, MARCH_1), (0, 1, MARCH_1 + 9000)).close()
    assert not caplog.text
    record(tmp_path, (0, 1, MARCH_1)).close()
    assert "watch the oldest first" in caplog.text


def test_two_cameras_share_their_stamps(system):
    with closing(Store(system._state.parent)) as store:
        for second in range(3):
            for source in "ab":
                store.record(Observation((), second * 10**9, source=source, sequence=second))
    with VividNet(system._state.parent) as robot:
        assert column(robot, "age") == [2, 2, 1, 1, 0, 0]


def test_count_distinct(tmp_path):
    with record(tmp_path, (0, 100, None), (0, 3, None)) as robot:
        maps = "count(DISTINCT track) AS a, COUNT(distinct(floor(x / 10))) AS b, "
        maps += "count(DISTINCT symbol) AS c, count(DISTINCT mass) AS d"
        assert robot.query(f"REPLAY * FROM perceived MAP {maps}").rows == [{"a": 2, "b": 11, "c": 1, "d": 0}]
        rows = robot.query("REPLAY * FROM perceived MAP count(DISTINCT x) AS n GROUP BY track ORDER BY n").rows
        assert rows == [{"track": 2, "n": 4}, {"track": 1, "n": 101}]
        assert robot.query("REPLAY * FROM perceived WHERE x < 0 MAP count(DISTINCT x) AS n").rows == [{"n": 0}]
        with pytest.raises(VividNetError, match=r"only count\(\) takes DISTINCT"):
            robot.query("REPLAY * MAP sum(DISTINCT x) AS n")


@pytest.mark.parametrize("name", ["distinct", "clock", "nearly", "photos", "since", "changes", "h", "min"])
def test_the_new_words_still_serve_as_names(tmp_path, name):
    with record(tmp_path, (0, 1, None)) as robot:
        text = f"REPLAY * MAP 2 AS {name}, abs({name}) + abs({name} - 1) AS it, count({name}) AS n"
        assert robot.query(text).rows == [{name: 2, "it": 3, "n": 1}]
