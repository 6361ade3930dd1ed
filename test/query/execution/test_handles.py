"""Tests that a track's handle works wherever its number does."""

from contextlib import closing
from dataclasses import replace

import pytest
from helpers.pictures import BLUE, shape
from hypothesis import given
from hypothesis import strategies as st

from vividnet_ros import Add, Drive, Force, Impulse, Observation, Pose, Remove, Set, Status, VividNet, VividNetError
from vividnet_ros.cli import output
from vividnet_ros.memory.store import Store
from vividnet_ros.scene.handles import HANDLE_COUNT, handle_of, matches, reference_in
from vividnet_ros.scene.model import FIRST_RANDOM_NUMBER

DISC = replace(shape("circle", 100, 100), track=4503599627374821)
BAR = replace(shape("square", 300, 300, 90, 30, colour=BLUE), track=8123456789012345)
GONE = replace(shape("triangle", 500, 100), track=7000000000000001)
QUERIES = (
    "REPLAY {disc}",
    "REPLAY {gone}, {disc} FROM perceived MAP x AS x",
    "REPLAY LAST {gone} FROM all",
    "REPLAY * FROM perceived WHERE track = {gone}",
    "REPLAY * FROM perceived WHERE track != {gone} MAP count() AS n",
    "REPLAY * MAP distance({bar}) AS gap, {disc}.x AS x",
    "REPLAY * FROM (FABRICATE FROM latest SET {disc}.x = {bar}.y, COPY STYLE {bar} TO {disc}, REMOVE {bar})",
    "REPLAY * FROM (PREDICT FOR 2s IMPULSE (90, 90) ON {disc} UNTIL distance({disc}, {bar}) < 200) MAP x AS x",
)


def remembering(state, *scenes):
    """Returns a system that has seen each of these tuples of objects, in an episode of its own."""
    with closing(Store(state)) as store:
        for objects in scenes:
            store.record(Observation(objects))
    return VividNet(state)


@pytest.fixture
def robot(tmp_path):
    with remembering(tmp_path, (GONE, DISC), (DISC, BAR)) as opened:
        yield opened


@given(st.integers(1, 2**53 - 1))
def test_a_handle_means_its_track_and_not_the_next(track):
    reference = reference_in(handle := handle_of(track))
    assert matches(track, reference)
    assert not matches(track + 1, reference)
    assert handle_of(reference) == handle
    assert handle == f"#{track}" if track < FIRST_RANDOM_NUMBER else len(handle) == 6


def test_the_spelling_stays_as_released():
    assert [DISC.handle, BAR.handle] == ["#qw45c", "#bmxr7"]


@pytest.mark.parametrize("query", QUERIES)
def test_a_query_gives_the_same_with_handles_as_with_numbers(robot, query):
    def rows(spell):
        text = query.format(disc=spell(DISC), bar=spell(BAR), gone=spell(GONE))
        return [{name: row[name] for name in row.keys() - {"id", "timeline"}} for row in robot.query(text).rows]

    assert (expected := rows(lambda item: f"#{item.track}"))
    assert rows(lambda item: item.handle) == rows(lambda item: item.handle.upper()) == expected


def test_calls_take_a_handle_as_text(robot):
    assert [row["track"] for row in robot.replay(GONE.handle, origin="perceived").rows] == [GONE.track]
    scene = robot.fabricate(Set(DISC.handle, {"x": 7}), Remove(BAR.handle), origin="latest")
    assert [(item.track, item.x) for item in scene.objects] == [(DISC.track, 7)]
    for act in (lambda t: Force(t, 50), lambda t: Impulse(t, 50), lambda t: Drive(t, ((0.5, Pose(150, 100)),))):
        by_handle, by_number = (robot.predict(1.0, act(track)).states for track in (DISC.handle, DISC.track))
        assert by_handle[0, -1, 0, 0] > DISC.x
        assert by_handle == pytest.approx(by_number)
    robot.teach_scene(robot.replay().observations[0], "this is a bar", [BAR.handle])
    assert [item.symbol for item in robot.fabricate(Add("bar")).leaves()] == ["square"]


def test_a_label_that_looks_like_a_track_keeps_its_meaning(robot):
    scene = robot.fabricate(Add("circle", label=DISC.handle), Remove(DISC.handle), origin="latest")
    assert [item.track for item in scene.objects] == [DISC.track, BAR.track]


@pytest.mark.parametrize(
    ("call", "cause", "status"),
    [
        (lambda robot: robot.query("REPLAY #mug"), "#mug is neither a track's number nor a handle", Status.INVALID),
        (lambda robot: robot.predict(1.0, Force("circle")), "'circle' is neither", Status.INVALID),
        (lambda robot: robot.predict(1.0, Force(GONE.handle)), f"no track {GONE.handle}", Status.UNKNOWN_OBJECT),
        (lambda robot: robot.fabricate(Remove("#bbbbb"), origin="latest"), "no track #bbbbb", Status.UNKNOWN_OBJECT),
    ],
)
def test_a_wrong_handle_is_refused_by_name(robot, call, cause, status):
    with pytest.raises(VividNetError, match=cause) as caught:
        call(robot)
    assert caught.value.status is status


def test_a_shared_handle_is_refused_with_the_whole_numbers_where_it_is_ambiguous(tmp_path):
    twin = replace(BAR, track=DISC.track + HANDLE_COUNT)
    with remembering(tmp_path, (DISC, twin), (DISC,)) as robot:
        assert len(robot.replay(DISC.handle).rows) == 1
        for text in ("REPLAY {} FROM perceived", "REPLAY FROM @1 MAP {}.x AS x", "FABRICATE FROM @1 REMOVE {}"):
            with pytest.raises(VividNetError, match=f"#{DISC.track}, #{twin.track}"):
                robot.query(text.format(DISC.handle))


def test_people_are_shown_handles_and_programs_numbers(robot):
    for text in ("REPLAY", "REPLAY * FROM perceived"):
        printed = output.result(robot.query(text))
        assert DISC.handle in printed
        assert str(DISC.track) not in printed
    assert robot.replay().observations[0].to_dict()["objects"][0]["track"] == DISC.track


def test_track_0_and_a_blank_name_are_subjects_like_any_other(robot):
    assert robot.query("REPLAY LAST #0 PHOTOS").rows == []
    with pytest.raises(VividNetError, match="unknown symbol"):
        robot.query('REPLAY LAST " " PHOTOS')
