"""Tests CHANGES SINCE."""

from contextlib import closing
from dataclasses import replace
from datetime import datetime, timedelta, timezone

import pytest
from helpers.pictures import BLUE, GREEN, shape

from vividnet_ros import Observation, Pose, VividNet, VividNetError
from vividnet_ros.memory.store import Store
from vividnet_ros.scene.model import frame_view

MORNING = datetime(2026, 3, 1, 9, tzinfo=timezone.utc)
STAYS, TWIN = shape("circle", 100, 100), shape("circle", 200, 100)
BAR, GOES = shape("square", 300, 300, 90, 30, colour=BLUE), shape("triangle", 500, 100, colour=GREEN)


def remembering(state, *scenes):
    """Returns a system that has seen these scenes, an hour apart."""
    with closing(Store(state)) as store:
        for hour, scene in enumerate(scenes):
            store.record(replace(scene, view=frame_view(640, 480)), MORNING.timestamp() + 3600 * hour)
    return VividNet(state)


def tracked(first, *items, **fields):
    return Observation(tuple(replace(item, track=first + n) for n, item in enumerate(items)), **fields)


def test_every_way_to_say_then_gives_what_moved_came_and_went(tmp_path):
    # The same bar, described with its sides swapped, and then turned.
    swapped = replace(BAR, width=30, height=90, angle=1.5708)
    later = STAYS.moved(101 + 100j), TWIN.moved(200 + 400j), swapped.moved(BAR.centre, 0.6), shape("square", 50, 400)
    scenes = tracked(1, STAYS, TWIN, BAR, GOES), tracked(11, STAYS, TWIN, swapped, GOES), tracked(21, *later)
    with remembering(tmp_path, *scenes) as robot:
        result = robot.query("CHANGES SINCE '2026-03-01 09:30+00:00'")
        assert [(row["change"], row["track"], row["y"], row["from_y"]) for row in result.rows] == [
            ("moved", 22, 400, 100), ("moved", 23, 300, 300), ("came", 24, 400, None), ("gone", 4, None, 100),
        ]  # fmt: skip
        assert (result.rows[0]["distance"], result.rows[1]["turn"]) == pytest.approx((300, 0.6), abs=0.01)
        assert [scene.id for scene in result.observations] == [1, 3]
        for since in ("90min", "@1", "(REPLAY LAST #1)", "500h"):
            assert robot.query(f"changes since {since}").rows == result.rows
        for since in (7200, "2h", timedelta(hours=2), MORNING, "2026-02-01", result.observations[0]):
            assert robot.changes(since).rows == result.rows
        assert robot.changes(3600).origin_id == 2
        assert not robot.changes(0).rows


@pytest.mark.parametrize("track", [1, 11], ids=["on its track", "on a new track"])
def test_what_stayed_is_not_paired_with_what_came_or_went(tmp_path, track):
    # The disc that stays is like both others in size, and they are unlike each other.
    stays, goes, comes = shape("circle", 100, 100, 52), shape("circle", 350, 100, 40), shape("circle", 300, 300, 68)
    now = Observation((replace(stays, track=track), replace(comes, track=12)))
    with remembering(tmp_path, tracked(1, stays, goes), now) as robot:
        assert [(row["change"], row["track"]) for row in robot.changes(3600).rows] == [("came", 12), ("gone", 2)]


def test_the_camera_s_motion_is_no_change(tmp_path):
    moved = tracked(1, TWIN.moved(50 + 100j), stamp_ns=10**9, sequence=1, camera=Pose(150, 0))
    with remembering(tmp_path, tracked(1, TWIN, STAYS), moved) as robot:
        assert [(row["change"], row["track"]) for row in robot.changes(1).rows] == [("out of view", 2)]


def test_refusals(tmp_path):
    with remembering(tmp_path, tracked(1, STAYS), tracked(2, STAYS, unit="m")) as robot:
        for since, cause in ((3600, "coordinates differ"), ("noon", "not a calendar time"), (-1, "between 0 and")):
            with pytest.raises(VividNetError, match=cause):
                robot.changes(since)
