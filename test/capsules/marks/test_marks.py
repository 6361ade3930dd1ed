"""Tests trained primitives (marks printed on objects): training, reading, tracking, queries and editing."""

import json
import math
import os
import shutil
import signal
import subprocess
from dataclasses import replace

import cv2
import numpy as np
import pytest
import tiles
from click.testing import CliRunner
from helpers.pictures import BLUE, HOUSE, nearest, photo, placed, shape
from helpers.tilted_camera import LENS, camera, projected, shot, thing
from tiles import IVORY, photo_of, written

from vividnet_ros import VividNet, VividNetError, draw, mask
from vividnet_ros.capsules.knowledge import knowledge_codec
from vividnet_ros.cli.main import main
from vividnet_ros.learning.questions.part_grouping import PartGrouper
from vividnet_ros.perception.camera import calibration_file
from vividnet_ros.scene.planar import geometry

DIGITS = "023457"


@pytest.fixture(scope="module")
def training_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("school")
    examples = tiles.write_examples(folder / "examples", DIGITS)
    command = ["--state", folder / "state", "train-primitive", "Digit", examples, "--steps", 500]
    result = CliRunner().invoke(main, list(map(str, command)), catch_exceptions=False)
    assert "at step 500 of 500" in result.stderr
    assert 'Trained "digit" on 66 pictures in 6 classes. Of 6 held out, it names 100.00% upright' in result.stdout
    return folder


@pytest.fixture
def robot(training_folder, tmp_path):
    with VividNet(shutil.copytree(training_folder / "state", tmp_path / "trained")) as opened:
        yield opened


def tile(text, x, y, angle=0.0, side=70, symbol="square", colour=IVORY):
    return shape(symbol, x, y, side, angle=angle, colour=colour), text and written(text)


def marks_in(scene):
    return [leaf for leaf in scene.leaves() if leaf.is_mark]


@pytest.mark.parametrize("seed", range(3))
def test_marks_are_read_at_any_turn_and_unknown_ones_rejected(robot, seed):
    rng = np.random.default_rng(seed)
    texts = [*DIGITS, *"KW#", None]
    laid = [
        tile(text, 90 + 150 * (n % 4), 90 + 150 * (n // 4), rng.uniform(-3, 3), rng.uniform(60, 100), symbol)
        for n, (text, symbol) in enumerate(zip(texts, rng.choice(["square", "circle"], len(texts)), strict=True))
    ]
    marks = marks_in(robot.see(photo_of(laid)))
    assert sorted(mark.symbol for mark in marks) == [f"digit_{text}" for text in DIGITS]
    for text, (carrier, _) in zip(DIGITS, laid, strict=False):
        mark = nearest(marks, carrier.centre)
        assert mark.attributes["value"] == int(text)
        assert math.remainder(mark.angle - carrier.angle, math.tau / mark.symmetry) == pytest.approx(0, abs=0.15)
        assert mark.colour == pytest.approx((0.12, 0.12, 0.16), abs=0.1)


def test_the_decoder_draws_what_was_read(robot):
    picture = photo_of([tile("5", 300, 200, 2.2, 120)])
    scene = robot.see(picture)
    (square, mark), (drawn,) = scene.objects, draw([scene])
    face = mask(scene, square)
    seen, imagined = (face & (image[..., 2] < 128) for image in (picture, drawn))
    assert (seen & imagined).sum() > 0.65 * (seen | imagined).sum()
    assert (face.sum(), mask(scene, mark).sum()) == pytest.approx((120**2, imagined.sum()), rel=0.05)


def test_a_mark_is_drawn_the_same_from_a_message(robot):
    from vividnet_ros.ros.conversions import scenes

    scene = robot.see(photo_of([tile("5", 300, 200, 2.2, 120)]))
    drawn, sent = draw([scene, scenes.from_observation(scenes.to_observation(scene))])
    assert np.abs(sent.astype(int) - drawn).max() <= 1


def test_the_example_sorts_tiles(robot, monkeypatch):
    monkeypatch.setattr(tiles, "NUMBERS", (7, 3, 0, 5, 2, 4))
    rows = tiles.sort(robot)
    assert [(row["number"], row["bin"]) for row in rows] == [(int(n), "low" if n < "5" else "high") for n in DIGITS]


def test_a_mark_is_tracked_while_hidden_and_ends_with_its_tile(robot):
    cover, seen = (shape("square", 320, 240, 130, colour=BLUE), None), []
    for frame in range(48):
        seen.append(robot.watch(photo_of([tile("3", 100 + 14 * frame, 240, 0.05 * frame), cover]), frame / 30))
    assert len({mark.track for scene in seen for mark in marks_in(scene)}) == 1
    assert marks_in(seen[16])[0].sighting == "coasted"
    (mark,) = marks_in(seen[30])
    assert (mark.angle, mark.spin, mark.vx) == pytest.approx((1.5, 1.5, 420), rel=0.1)
    assert (mark.track, "out_of_view") in [end for scene in seen for end in scene.ended]


def test_a_tile_that_the_border_cuts_is_not_read(robot):
    seen = [robot.watch(photo_of([tile("0", 8 * frame - 16, 240, 0, 90)]), frame / 30) for frame in range(11)]
    assert [[mark.symbol for mark in marks_in(scene)] for scene in seen] == [[]] * 8 + [["digit_0"]] * 3
    assert not marks_in(robot.see(photo_of([tile("0", 30, 240, 0, 90)])))


def test_a_tile_that_is_turned_over_gets_a_new_mark(robot):
    read = [marks_in(robot.watch(photo_of([tile(text, 99, 99)]), n / 4)) for n, text in enumerate("33733777")]
    assert "".join(mark.symbol[-1] for (mark,) in read) == "33333377"
    assert len({mark.track for (mark,) in read}) == 2


def test_marks_go_with_their_tiles_in_predictions_and_edits(robot):
    for frame in range(8):
        scene = robot.watch(photo_of([tile("3", 100 + 8 * frame, 240), tile("7", 330, 215, 0.4)]), frame / 30)
    three, seven = (nearest(scene.objects[:2], place).track for place in (150 + 240j, 330 + 215j))

    def offsets(scene):
        squares = [leaf for leaf in scene.leaves() if not leaf.is_mark]
        pairs = ((mark, nearest(squares, mark.centre)) for mark in marks_in(scene))
        return {
            (m.symbol, carrier.track): (m.centre - carrier.centre) * np.exp(-1j * carrier.angle) / carrier.size
            for m, carrier in pairs
        }

    ahead, before = robot.query("PREDICT FOR 1s STEP 1s"), offsets(scene)
    assert {frozenset(contact.tracks) for contact in ahead.contacts} == {frozenset((three, seven))}
    assert marks_in(ahead.observations[-1])[0].x > 300
    assert offsets(ahead.observations[-1]) == pytest.approx(before, abs=0.02)

    def edited(changes):
        return offsets(robot.query(f"FABRICATE FROM latest {changes}").observations[0])

    assert edited(f"SET #{three}.y = 50, SET #{three}.angle = 2") == pytest.approx(before, abs=0.01)
    assert edited(f"REMOVE #{seven}").keys() == {("digit_3", three)}
    assert edited(f"COPY #{three} TO #{seven}").keys() == {("digit_3", three), ("digit_3", seven)}
    assert edited(f"SET #{three}.x = 330, SET #{seven}.x = 100, SET #{three}.y = 215") == pytest.approx(
        before, abs=0.01
    )
    assert edited("ADD digit_4(x=330, y=215)").keys() == {("digit_3", three), ("digit_4", seven)}
    grown = robot.query(f"FABRICATE FROM latest SET #{three}.width = 140, SET #{three}.height = 140").observations[0]
    sizes = [{mark.symbol: mark.size for mark in marks_in(observation)}["digit_3"] for observation in (scene, grown)]
    assert sizes[1] == pytest.approx(2 * sizes[0], rel=0.02)
    for refused in (lambda: edited("SET digit_3.vx = 1"), lambda: robot.set_physics("digit_3", {"static": 1})):
        with pytest.raises(VividNetError, match="digit_3 is print"):
            refused()
    made = "ADD square(x=0, y=0, vx=90), ADD digit_4(x=0, y=0, height=20), ADD digit_5(x=60, y=0)"
    last = robot.query(f"PREDICT FROM (FABRICATE {made}) FOR 1s").observations[-1]
    assert [item.x for item in last.objects] == pytest.approx([last.objects[0].x, last.objects[0].x, 60])
    assert (last.objects[0].x, last.objects[1].height) == (pytest.approx(90, abs=15), pytest.approx(20))


def test_a_mark_is_a_part_that_tells_like_objects_apart(robot):
    def crate(text, *place):
        handles = [shape("circle", side * 62, 0, 36, colour=BLUE) for side in (-1, 1)]
        return [tile(text, *place), *((handle, None) for handle in placed(handles, *place))]

    robot.teach(photo_of(crate("3", 300, 200, 0)), "this is a light crate")
    scene = robot.see(photo_of([*crate("3", 130, 130, 1), *crate("7", 450, 130, 0), *crate(None, 300, 370, 0)]))
    assert [(item.symbol, round(item.x, -1)) for item in scene.objects if item.parts] == [("light crate", 130)]
    bare = robot.query('FABRICATE ADD "light crate"(x=0, y=0), REMOVE square').observations[0]
    assert [leaf.symbol for leaf in bare.leaves()] == ["circle", "circle"]
    last = robot.query('PREDICT FROM (FABRICATE ADD "light crate"(x=0, y=0, spin=1, red=0.2)) FOR 1s').observations[-1]
    assert (marks_in(last)[0].angle, marks_in(last)[0].colour[0]) == pytest.approx(
        (last.objects[0].angle, 0.12), abs=0.1
    )


def test_a_mark_is_a_second_route_to_a_symbol(robot):
    robot.teach(photo(placed(HOUSE, 300, 240)), "this is a house")
    assert robot.teach(photo_of([tile("4", 300, 200)]), "this is a house", marks=True).remedy == "new_route"
    picture = photo_of([tile("4", 120, 120, 2, 130, "circle", (0.9, 0.8, 0.2)), tile("5", 500, 100)])
    scene = robot.see(photo(placed(HOUSE, 400, 340, 1), picture))
    assert sorted(item.symbol for item in scene.objects) == ["circle", "digit_5", "house", "house", "square"]
    assert sorted(len(item.parts) for item in scene.objects if item.symbol == "house") == [1, 4]
    with pytest.raises(VividNetError, match="no mark is read"):
        robot.teach(photo(placed(HOUSE, 300, 240)), "this is a house", marks=True)


def test_a_marked_tile_raises_no_question(robot):
    scene, grouper = robot.see(photo_of([tile("4", 300, 200)])), PartGrouper()
    for second in range(4):
        grouper.update(replace(scene, stamp_ns=second * 10**9))
    assert (len(scene.objects), grouper.groups(scene)) == (2, [])


def test_a_mark_on_a_tall_box_is_placed_in_metres(robot, tmp_path):
    placement, box = camera(), thing("square", 0.06, 0.03, 0.13, angle=0.7, colour=IVORY, depth=0.05)
    corners = box.centre + 0.065 * np.exp(0.7j) * np.array([-1 + 1j, 1 + 1j, 1 - 1j, -1 - 1j])
    frame = np.float32([[0, 0], [127, 0], [127, 127], [0, 127]])
    matrix = cv2.getPerspectiveTransform(frame, projected(corners, placement, 0.05).astype(np.float32))
    ink = cv2.warpPerspective(written("7"), matrix, (LENS.width, LENS.height))
    calibration_file.save(placement, tmp_path / "eye.json")
    with VividNet(tmp_path / "trained", calibration=tmp_path / "eye.json", heights={"square": 0.05}) as placing:
        scene = placing.see(np.rint(shot([box], placement) * (1 - ink[..., None] / 300)).astype(np.uint8))
    (mark,), rows, columns = marks_in(scene), *np.nonzero(written("7") > 127)
    centre = box.centre + 0.13 / 127 * np.exp(0.7j) * complex(columns.mean() - 63.5, 63.5 - rows.mean())
    assert (mark.symbol, mark.centre) == ("digit_7", pytest.approx(centre, abs=0.004))
    assert geometry.wrapped(mark.angle - 0.7) == pytest.approx(0, abs=0.15)


def test_a_trained_primitive_is_listed_exported_forgotten_and_restored(robot, system, training_folder):
    picture = photo_of([tile("2", 300, 200)])
    robot.teach(picture, "this is a pair")
    assert [(symbol.name, len(symbol.marks)) for symbol in robot.knowledge.symbols()] == [("digit", 6), ("pair", 0)]
    assert system.knowledge.add_json(robot.knowledge.to_json()) == 'Imported 1 of 1 lessons, and the primitive "digit".'
    assert system.knowledge.add_json(robot.knowledge.to_json()) == "That holds nothing new."
    assert system.watch(picture, 0).objects[0].symbol == "pair"
    for refused in (
        lambda: system.knowledge.train_primitive("digit", training_folder / "examples"),
        lambda: system.knowledge.train_primitive("pair", training_folder / "examples"),
        lambda: system.knowledge.rename("pair", "digit_3"),
        lambda: system.teach(photo(placed(HOUSE, 300, 240)), "call it a digit"),
    ):
        with pytest.raises(VividNetError, match="already in use"):
            refused()
    with pytest.raises(VividNetError, match="only forgotten as a whole"):
        system.knowledge.forget("digit_3")
    assert system.knowledge.forget("digit") == 'Forgot "digit".'
    assert [item.symbol for item in system.watch(picture, 0.1).objects] == ["square"]
    assert "digit_2" in system.knowledge.graph()
    assert len(system.query("REPLAY digit FROM perceived").rows) == 1
    system.knowledge.undo()
    assert system.see(picture).objects[0].symbol == "pair"


def test_corrupt_weights_are_refused(robot, system):
    exported = json.loads(robot.knowledge.to_json())
    weights = exported["entries"][0]["weights"]
    for spoilt in (weights[:4000], f"{weights[:9000]}AAAA{weights[9004:]}", "", "?"):
        exported["entries"][0]["weights"] = spoilt
        with pytest.raises(VividNetError, match="weights are corrupt"):
            system.knowledge.add_json(json.dumps(exported))


def test_an_interrupted_run_leaves_the_knowledge_whole(robot, training_folder, tmp_path):
    def interrupt(step, loss):
        if step == 3:
            os.kill(os.getpid(), signal.SIGINT)

    before = (path := tmp_path / "trained/knowledge.json").read_bytes()
    with pytest.raises(KeyboardInterrupt):
        robot.knowledge.train_primitive("number", training_folder / "examples", progress=interrupt)
    assert path.read_bytes() == before
    assert len(knowledge_codec.from_json(before, "it").trainings) == 1


@pytest.mark.slow
def test_the_running_nodes_use_an_imported_primitive(robot, training_folder, tmp_path):
    from helpers.nodes import running

    picture = photo_of([tile("7", 300, 200, 1)])
    with running(tmp_path / "live", "/marks", nodes=("perception", "meta_learning")) as live:
        command = ["vividnet", "--state", tmp_path / "live", "train-primitive", "digit", training_folder / "examples"]
        refused = subprocess.run(command, capture_output=True, text=True, check=False)
        assert (refused.returncode, "--live" in refused.stderr, "step" in refused.stderr) == (2, True, False)
        live.link.knowledge.add_json(robot.knowledge.to_json())
        live.film_until(lambda: live.sees("digit_7"), lambda stamp: live.publish(picture, stamp))
