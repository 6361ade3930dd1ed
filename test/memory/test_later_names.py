"""Tests that a name finds its thing in what was seen before it was taught."""

import sqlite3
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from helpers import looks
from helpers.depth_camera import box, cylinder
from helpers.pictures import GREEN, HOUSE, placed, shape
from helpers.solid_predictions import having_seen

from vividnet_ros import Observation, VividNet
from vividnet_ros.memory.later_names import index
from vividnet_ros.memory.later_names.named_table import NamedTable, placed_in
from vividnet_ros.memory.store import Store
from vividnet_ros.scene.columns import ITEM_COLUMNS, ObservationColumns
from vividnet_ros.scene.model import frame_view

BALL = shape("circle", 500, 400, 90, colour=GREEN)


def house(frame):
    """Loose parts that drift and turn together."""
    return placed(HOUSE, 150 + frame / 4, 200, frame / 200)


def scene(items, frame=0, first_track=1):
    objects = tuple(replace(item, track=first_track + n) for n, item in enumerate(items))
    return Observation(objects, frame * 10**8, sequence=frame, view=frame_view(640, 480))


@pytest.fixture
def robot(tmp_path):
    """Has seen a house until frame 699 and its scattered parts until 999, and is then taught it."""
    with closing(Store(tmp_path)) as store:
        for frame in range(1000):
            parts = house(frame) if frame < 700 else [p.moved(100 + 130 * n + 80j) for n, p in enumerate(HOUSE)]
            last = store.record(scene([BALL, *parts], frame))
    with VividNet(tmp_path) as opened:
        opened.teach_scene(opened.replay(origin="@1").observations[0], "this is a house", [2, 3, 4, 5])
        opened.teach_scene(last, "this is a ball", [1])
        yield opened


def stored(state):
    with closing(sqlite3.connect(state / "memory.sqlite")) as database:
        return list(database.iterdump())


def test_it_is_found_in_every_frame_and_memory_is_unchanged(robot, tmp_path):
    before, everything = stored(tmp_path), robot.replay("*", origin="perceived", maps={"x": "x"}).rows
    (last,) = robot.replay("house", last=True).observations
    (found,) = last.objects
    assert (last.id, found.symbol, found.track) == (700, "house", 2)
    assert sorted(part.track for part in found.parts) == [2, 3, 4, 5]
    rows = robot.replay("house", origin="perceived").rows
    assert [row["id"] for row in rows] == [*range(1, 701)]
    assert np.diff([row["angle"] for row in rows]) == pytest.approx(1 / 200, abs=1e-3)
    assert (rows[-1]["x"], rows[-1]["y"]) == pytest.approx((found.x, found.y))
    assert len(robot.replay("ball", "house", origin="perceived", maps={"gap": "distance(ball)"}).rows) == 1700
    assert [row["symbol"] for row in robot.replay("ball").rows] == ["ball"]
    assert robot.replay("*", origin="perceived", maps={"x": "x"}).rows == everything
    assert stored(tmp_path) == before


def test_a_search_is_made_once_and_its_file_may_be_lost(robot, tmp_path, monkeypatch):
    rows = robot.replay("house", origin="perceived").rows
    with VividNet(tmp_path) as again, monkeypatch.context() as patch:
        patch.delattr(index, "Candidates")
        assert again.replay("house", origin="perceived").rows == rows
    for path in tmp_path.glob("names/*.json"):
        path.write_text('{"format": 1, "lessons"')
    with VividNet(tmp_path) as again:
        assert again.replay("house", origin="perceived").rows == rows


def test_renaming_and_forgetting_apply_at_once(robot):
    robot.replay("house", last=True)
    robot.knowledge.rename("house", "home")
    assert robot.replay("home", last=True).rows[0]["symbol"] == "home"
    robot.knowledge.forget("home")
    assert not robot.replay("home", last=True).rows


def test_frames_that_knew_the_name_are_believed(robot, tmp_path):
    with closing(Store(tmp_path)) as store:
        for frame in range(400):
            store.record(replace(scene(house(0), frame, 20), knowledge_revision=2))
    assert robot.replay("house", last=True).rows[0]["id"] == 700


def test_the_named_table_s_columns_agree_with_its_observations():
    frames = [scene([*house(n)[:2], BALL, *house(n)[2:]], n) for n in range(0, 60, 20)]
    frames[1] = replace(frames[1], objects=frames[1].objects[1:])
    base, parts = ObservationColumns(frames), frames[0].objects
    wholes = [
        replace(BALL, symbol="a", x=160, y=190, parts=(parts[3], parts[0], parts[4])),
        replace(BALL, symbol="b", parts=parts[2:3]),
    ]
    table = NamedTable(base, [placed_in(base, whole, base["parent"] < 0) for whole in wholes])
    rebuilt = ObservationColumns([table.observation(frame) for frame in range(3)])
    assert table["count"].tolist() == [7, 5, 7]
    for name in (*ITEM_COLUMNS, ".red"):
        assert table[name].tolist() == (
            rebuilt[name].tolist() if rebuilt[name].dtype == object else pytest.approx(rebuilt[name])
        ), name


def test_a_look_is_found_on_another_day(tmp_path):
    with closing(Store(tmp_path)) as store:
        store.record(Observation((looks.thing(1, 0.1, x=90, track=1), looks.thing(2, track=2))))
        last = store.record(Observation((looks.thing(1, track=3),)))
    with VividNet(tmp_path) as robot:
        robot.teach_scene(last, "this is a mug")
        assert [row["track"] for row in robot.replay("mug", origin="perceived").rows] == [1, 3]


def test_solids_are_found(tmp_path):
    with having_seen(tmp_path, [box(0, 0.5, (0.12, 0.05, 0.03)), cylinder(0, 0.5, 0.04, 0.07, bottom=0.03)]) as robot:
        robot.teach_scene(robot.replay().observations[0], "this is a stamp")
        (row,) = robot.replay("stamp", last=True).rows
    assert (row["y"], row["top"]) == pytest.approx((0.5, 0.1), abs=0.002)
