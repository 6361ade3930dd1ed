"""Tests inspection: what is reported as a near miss, where, and what is not."""

import json
from dataclasses import replace

import numpy as np
import pytest
from helpers.depth_camera import box, cylinder, scene_of
from helpers.pictures import BLUE, GREEN, HOUSE, RED, YELLOW, photo, placed, shape
from helpers.solid_predictions import having_seen
from helpers.tilted_camera import camera, shot

from vividnet_ros import VividNet
from vividnet_ros.capsules.semantic.inspection.inspector import Inspector
from vividnet_ros.perception.camera import calibration_file
from vividnet_ros.scene.codec import observation_from_json
from vividnet_ros.scene.planar.similarity import Similarity

TABLE, DARK = (175 / 255,) * 3, (0.1, 0.1, 0.12)
VALVE = [
    shape("square", 0, 0, 70, 40, colour=BLUE), shape("circle", 0, -42, 36, colour=RED),
    shape("triangle", 58, 0, 36, 34, 1.57, colour=GREEN),
]  # fmt: skip
TRAY = [shape("square", 0, 0, 210, 130, colour=BLUE, stroke=8)]
TRAY += [shape("circle", x, y, 32) for x in (-60, 0, 60) for y in (-28, 28)]
BEARING = [shape("circle", 0, 0, 80, colour=(0.5, 0.1, 0.6), stroke=8), shape("circle", 0, 0, 30, colour=YELLOW)]
DISC = [shape("circle", 0, 0, 90, colour=(0.9, 0.45, 0.1))]
TILE = [shape("square", 0, 0, 100, 70, colour=(0.1, 0.6, 0.6))]
TAUGHT = {"valve": VALVE, "house": list(HOUSE), "tray": TRAY, "bearing": BEARING, "disc": DISC, "tile": TILE}


@pytest.fixture(scope="module")
def robot(tmp_path_factory):
    with VividNet(tmp_path_factory.mktemp("state")) as opened:
        for name, parts in TAUGHT.items():
            opened.teach(photo(placed(parts, 320, 240)), f"this is a {name}")
        yield opened


def posed(parts, seed):
    rng = np.random.default_rng(seed)
    return placed(parts, *rng.uniform(200, 300, 2), rng.uniform(0, 6.3), rng.uniform(0.92, 1.08))


def faults_in(scene):
    return [(each.symbol, kind, complex(f.x, f.y)) for each in scene.near_misses for kind, f in each.faults()]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("name", "slot"), [("valve", 0), ("valve", 1), ("house", 3), ("tray", 3), ("bearing", 1)])
def test_a_missing_part_is_reported_at_its_place(robot, name, slot, seed):
    lacking = (parts := posed(TAUGHT[name], seed)).pop(slot)
    scene = robot.see(photo(parts))
    assert faults_in(scene) == [(name, "missing", pytest.approx(lacking.centre, abs=3))]
    assert set(scene.near_misses[0].tracks) == {item.track for item in scene.objects}
    assert scene.near_misses[0].missing[0].symbol == lacking.symbol


@pytest.mark.parametrize("name", TAUGHT)
def test_what_is_whole_hidden_or_partly_out_of_view_is_no_near_miss(robot, name):
    parts, last = (whole := posed(TAUGHT[name], 0)), whole[-1]
    assert not robot.see(photo(parts)).near_misses
    assert not robot.see(photo([*parts, shape("square", last.x + 20, last.y, 100, 70, colour=DARK)])).near_misses
    for x in (-15, 10, 35, 60):
        assert not robot.see(photo(placed(TAUGHT[name], x, 240, 2.5))).near_misses


def test_a_place_under_the_robot_s_mask_is_not_in_plain_view(robot):
    picture, mask = photo(placed(VALVE[::2], 320, 240)), np.zeros((480, 640), bool)
    mask[150:216, 280:360] = True
    assert robot.see(picture).near_misses
    assert not robot.see(picture, mask=mask).near_misses


def test_clutter_is_no_near_miss(robot):
    rng = np.random.default_rng(0)
    for symbols in rng.choice(["circle", "square", "triangle"], (10, 10)):
        things = [
            shape(symbol, *rng.uniform(60, 420, 2), *rng.uniform(25, 80, 2), rng.uniform(0, 6), tuple(rng.random(3)))
            for symbol in symbols
        ]
        assert not robot.see(photo(things)).near_misses


def test_a_misplaced_part_says_where_it_is_and_where_it_belongs(robot):
    (near,) = robot.see(photo(placed([*VALVE[::2], VALVE[1].moved(-10 + 50j)], 320, 240))).near_misses
    ((kind, fault),) = near.faults()
    assert (kind, fault.x, fault.y, *fault.expected) == pytest.approx(("misplaced", 310, 290, 320, 198), abs=2)


def test_pockets_that_are_emptied_or_wrongly_filled_and_an_extra_part(robot):
    def kinds(parts):
        return [kind for _, kind, _ in faults_in(robot.see(photo(posed(parts, 1))))]

    assert kinds(TRAY[:3]) == ["missing"] * 4
    assert kinds(TRAY[:1]) == ["missing"] * 6
    assert kinds([*TRAY[:-1], shape("circle", 60, 28, 32, colour=DARK)]) == ["missing", "extra"]
    assert kinds([*TRAY, shape("triangle", 30, 0, 22, colour=GREEN)]) == ["extra"]
    assert kinds([*HOUSE[:2], shape("circle", 54, 10, 34, colour=GREEN, stroke=6), HOUSE[3]]) == ["missing"]


@pytest.mark.parametrize("across", [18, 36])
@pytest.mark.parametrize(("name", "place"), [("disc", 45 + 0j), ("tile", 50 + 35j), ("tile", 35j)])
def test_a_chip_is_found_where_it_is(robot, name, place, across):
    parts = posed([*TAUGHT[name], shape("circle", place.real, place.imag, across, colour=TABLE)], 2)
    assert faults_in(robot.see(photo(parts))) == [(name, "chipped", pytest.approx(parts[-1].centre, abs=across / 2))]


@pytest.mark.parametrize("others", [[], [shape("circle", 0, -85, 50, colour=RED)]], ids=["alone", "in an assembly"])
def test_a_bevel_that_was_taught_is_no_chip(tmp_path, others):
    good = [*others, *TILE, shape("square", 50, 35, 18, 18, np.pi / 4, colour=TABLE)]
    with VividNet(tmp_path) as robot:
        robot.teach(picture := photo(placed(good, 320, 240)), "this is a key")
    with VividNet(tmp_path) as robot:
        assert [item.symbol for item in robot.see(picture).walk() if not item.parts].count("square") == 1
        assert not robot.see(picture).near_misses
        assert not any(robot.see(photo(posed(good, seed))).near_misses for seed in range(5))
        if others:
            parts = posed([*good, shape("circle", 25, -85, 16, colour=TABLE)], 2)
            assert faults_in(robot.see(photo(parts))) == [("key", "chipped", pytest.approx(parts[-1].centre, abs=8))]


@pytest.mark.parametrize(("given", "kept"), [(0.8, 0.8), (0, 1), (7, 1), (float("nan"), 1)])
def test_a_lesson_keeps_a_part_s_activation_only_if_it_is_valid(tmp_path, given, kept):
    with VividNet(tmp_path) as robot:
        scene = robot.see(photo(placed(TILE, 320, 240)))
        robot.teach_scene(replace(scene, objects=(replace(scene.objects[0], p=given),)), "this is a tile")
    assert json.loads((tmp_path / "knowledge.json").read_text())["entries"][0]["parts"][0]["p"] == kept


@pytest.mark.parametrize("across", [16, 26, 30])
def test_a_chip_is_reported_in_every_frame_as_it_slides_in(tmp_path, across):
    parts = [*VALVE, shape("circle", -12, 20, across, colour=TABLE)]
    with VividNet(tmp_path) as robot:
        robot.teach(photo(placed(VALVE, 320, 240)), "this is a valve")
        scenes = [robot.watch(photo(placed(parts, 12 * frame - 80, 240, 0.4)), frame / 30) for frame in range(30)]
    assert [[kind for _, kind, _ in faults_in(scene)] for scene in scenes[16:]] == [["chipped"]] * 14


def test_every_frame_reports_it_and_memory_and_queries_have_it(tmp_path):
    with VividNet(tmp_path) as robot:
        robot.teach(photo(placed(VALVE, 320, 240)), "this is a valve")
        for frame in range(8):
            scene = robot.watch(
                photo([*placed(VALVE[::2], 150 + 5 * frame, 140), *placed(VALVE, 400, 340)]), frame / 30
            )
            assert faults_in(scene) == [("valve", "missing", pytest.approx(150 + 5 * frame + 98j, abs=2))]
        assert observation_from_json(json.loads(json.dumps(scene.to_dict()))).near_misses == scene.near_misses
        assert not robot.query("PREDICT FOR 40ms").observations[0].near_misses
        assert not robot.fabricate(origin="latest").near_misses
        # A new episode packs the frames into a block.
        robot.watch(photo([]), 0, "another")
        robot.knowledge.rename("valve", "tap")
        found = robot.query("REPLAY FROM perceived WHERE near_misses > 0").observations
        assert (len(found), found[-1].near_misses) == (8, (replace(scene.near_misses[0], symbol="tap"),))
        counted = robot.query("REPLAY * FROM perceived WHERE nearly = 'Tap' MAP count(DISTINCT track) AS n")
        assert counted.rows == [{"n": 1}]
        (row,) = robot.query(f"REPLAY * FROM @{scene.id} WHERE nearly = 'tap' MAP faults AS faults").rows
        assert row["faults"].startswith("missing circle at (18")


def test_faults_are_in_metres_with_a_calibration(tmp_path):
    placement, metres = camera(tilt=0.3), Similarity(scale=0.0012, flipped=True)
    calibration_file.save(placement, tmp_path / "camera.yaml")
    parts = list(map(metres.instance, VALVE))
    with VividNet(tmp_path, calibration=tmp_path / "camera.yaml") as robot:
        robot.teach(shot(parts, placement), "this is a valve")
        scene = robot.see(shot(placed(parts[::2], 0.05, 0.02), placement))
    assert faults_in(scene) == [("valve", "missing", pytest.approx(0.05 + 0.0704j, abs=0.003))]


def test_solids_that_lack_a_part_or_have_one_astray(tmp_path):
    solids = [box(0, 0.5, (0.12, 0.05, 0.03)), cylinder(-0.1, 0.47, 0.04, 0.07), box(0.1, 0.46, (0.03, 0.03, 0.06))]
    with having_seen(tmp_path, solids) as robot:
        robot.teach_scene(robot.replay().observations[0], "this is a jig")
        inspector = Inspector(robot._network())

    def found(parts):
        return faults_in(inspector.inspected(replace(scene_of(parts), view=(-1, 1, 1 + 1j, -1 + 1j))))

    assert not found(solids)
    assert found(solids[:2]) == [("jig", "missing", pytest.approx(0.1 + 0.46j, abs=0.004))]
    astray = box(0.03, 0.41, (0.03, 0.03, 0.06))
    assert found([*solids[:2], astray]) == [("jig", "misplaced", pytest.approx(0.03 + 0.41j, abs=0.004))]
