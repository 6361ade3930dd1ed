"""Runs the objects profile with the real models, on drawn objects, through the library and the command."""

import json
import os
import shutil
import subprocess
import threading
from dataclasses import replace

import cv2
import numpy as np
import pytest
from helpers.depth_camera import LENS, DepthCamera, box, cylinder, sphere
from helpers.everyday import Put, in_rows, silhouette, table
from helpers.looks import look

from vividnet_ros import VividNet, VividNetError, mask
from vividnet_ros.capsules.appearance.crops import Crop
from vividnet_ros.capsules.appearance.look import decoded, key_of
from vividnet_ros.capsules.appearance.models import loading
from vividnet_ros.perception.segmenting.everyday.sam_segmenter import SamSegmenter
from vividnet_ros.scene.model import Ending

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("models")]
TIN, OTHER = Put(1, 200, 240), Put(2, 480, 340, 0.5)
MATRIX = [[LENS.fx, 0, LENS.cx], [0, LENS.fy, LENS.cy], [0, 0, 1]]


@pytest.fixture(scope="module")
def lessons(tmp_path_factory):
    return tmp_path_factory.mktemp("lessons")


@pytest.fixture
def state(lessons, tmp_path):
    """A state folder in which the tin has been taught, with a box, from beside another object."""
    if not (lessons / "knowledge.json").exists():
        VividNet(lessons, profile="objects").teach(table([TIN, Put(4, 300, 250)]), "this is a tin", TIN.box)
    return shutil.copytree(lessons, tmp_path / "state")


@pytest.fixture
def robot(state):
    with VividNet(state, profile="objects") as opened:
        yield opened


@pytest.fixture
def looks(monkeypatch):
    """The request of each slow look."""
    requests, segment = [], SamSegmenter.segment
    monkeypatch.setattr(
        SamSegmenter, "segment", lambda self, request, *more: requests.append(request) or segment(self, request, *more)
    )
    return requests


def film(robot, scenes, first=0, fps=15, **options):
    return [robot.watch(table(puts, seed=n % 3, **options), n / fps) for n, puts in enumerate(scenes, first)]


def names(scene):
    return sorted(item.symbol for item in scene.objects)


def test_each_printed_thing_is_one_object_and_only_the_taught_one_has_a_name(robot):
    puts = in_rows(range(1, 9))
    puts[0] = puts[0]._replace(angle=2.2, size=75)
    scene = robot.see((table(puts) * 0.8).astype(np.uint8))
    assert names(scene) == ["blob"] * 7 + ["tin"]
    for put in puts:
        item, truth = min(scene.objects, key=lambda item: abs(item.centre - complex(put.x, put.y))), silhouette(put)
        assert (mask(scene, item) & truth).sum() / (mask(scene, item) | truth).sum() > 0.9
        assert (item.symbol == "tin") == (put.kind == 1)


def test_an_empty_table_has_no_objects_and_a_box_outside_the_picture_teaches_nothing(robot):
    assert robot.see(table([])).objects == ()
    with pytest.raises(VividNetError, match="no object there"):
        robot.teach(table([TIN]), "this is a mug", (700, 0, 800, 100))


def test_a_loose_box_or_a_point_teaches_the_object_and_a_box_on_bare_table_nothing(robot):
    picture = table([OTHER])
    with pytest.raises(VividNetError, match="no object there"):
        robot.teach(picture, "this is a soap", (100, 100, 200, 200))
    robot.teach(picture, "this is a soap", (375, 245, 585, 435))
    assert robot.teach(picture, "this is a soap", (480, 340, 480, 340)).message == 'I already see this as "soap".'


def test_a_thing_that_is_swapped_for_another_in_place_is_gone(robot):
    film(robot, [[TIN]] * 2)
    assert names(film(robot, [[Put(6, 200, 240)]] * 8, 2)[-1]) == ["blob"]


def test_a_look_that_fails_is_made_again(robot, monkeypatch):
    film(robot, [[TIN]])
    with monkeypatch.context() as failing:
        failing.setattr(SamSegmenter, "segment", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            film(robot, [[TIN, OTHER]] * 10, 1)
    assert names(film(robot, [[TIN, OTHER]] * 5, 11)[-1]) == ["blob", "tin"]


def test_the_looks_of_episodes_that_have_ended_are_not_made(robot, looks):
    go_on, slow_look = threading.Event(), robot._perceiver.slow_look
    robot.wait_for_models, slow_look.live = False, True
    waiting = slow_look.submit(lambda: go_on.wait(60))
    for number in range(5):
        robot.watch(table([])[: 100 + number], number)
    go_on.set()
    last = slow_look.submit(lambda: waiting)
    last.future.result(60)
    assert len(looks) <= 2


def test_a_still_scene_takes_one_look_and_a_change_is_read_alone(robot, looks):
    still = film(robot, [[TIN]] * 15)
    assert len(looks) == 1
    assert len({(item.track, item.x, item.vx) for scene in still for item in scene.objects}) == 1
    later = film(robot, [[TIN, OTHER]] * 10, 15)[-1]
    assert (names(later), len(looks)) == (["blob", "tin"], 2)
    assert not looks[1].wanted[:, :180].any()
    assert later.leaves()[0].look == still[0].leaves()[0].look


def test_a_thing_that_leaves_and_returns_gets_its_name_back_and_is_remembered(robot):
    away = film(robot, [[TIN._replace(x=200 - 20 * n)] for n in range(16)])
    assert away[5].objects[0].vx == pytest.approx(-300, abs=5)
    assert [reason for scene in away for _, reason in scene.ended] == [Ending.OUT_OF_VIEW] * 2
    back = film(robot, [[Put(1, 450, 150, 2.0, 85)]] * 8, 16)[-1]
    assert names(back) == ["tin"]
    assert robot.query("REPLAY LAST tin MAP x AS x").rows[0]["x"] == pytest.approx(450, abs=3)
    assert names(robot.query("PREDICT FOR 0.2s RENDER").observations[-1]) == ["tin"]


def test_a_hand_is_no_object_and_what_it_hides_keeps_its_track_until_it_is_gone(robot):
    small = TIN._replace(size=70)
    (tin,) = film(robot, [[small]])[0].objects
    covered = film(robot, [[small]] * 8, 1, hand=(200, 240))[-1]
    assert [(item.track, item.sighting.value) for item in covered.objects] == [(tin.track, "coasted")]
    assert covered.masked
    # A lesson about something else has the whole picture read again.
    robot.teach(table([OTHER]), "this is a soap", OTHER.box)
    assert names(film(robot, [[small]] * 4, 9, hand=(200, 240))[-1]) == ["tin"]
    assert [(item.track, item.visible) for item in film(robot, [[small]] * 6, 13)[-1].objects] == [(tin.track, 1)]
    gone = film(robot, [[]] * 8, 19)
    assert (gone[-1].objects, gone[-1].masked) == ((), ())
    assert (tin.track, Ending.GONE) in [ending for scene in gone for ending in scene.ended]


def test_an_object_that_turns_keeps_its_name_and_teaches_its_back(robot):
    back = table([Put(1, 400, 300, side=0.3)])
    assert names(robot.see(back)) == ["blob"]
    scenes = film(robot, [[TIN._replace(side=side)] for side in np.repeat(np.linspace(0, 0.3, 5), 4)], fps=5)
    assert {tuple(names(scene)) for scene in scenes} == {("tin",)}
    assert names(robot.see(back)) == ["tin"]


def test_a_live_frame_does_not_wait_and_a_late_result_is_carried_to_the_present(robot, monkeypatch):
    go_on, segment = threading.Event(), SamSegmenter.segment
    monkeypatch.setattr(SamSegmenter, "segment", lambda *arguments: go_on.wait(60) and segment(*arguments))
    robot.wait_for_models = False
    waiting = film(robot, [[TIN._replace(x=200 + 12 * n, angle=0.05 * n)] for n in range(20)])
    assert not any(scene.objects for scene in waiting)
    go_on.set()
    job = robot._perceiver.slow_look.submit(lambda: None)
    job.future.result(60)
    (tin,) = film(robot, [[TIN._replace(x=440, angle=1.0)]], 20)[0].objects
    assert (tin.symbol, tin.centre) == ("tin", pytest.approx(440 + 240j, abs=3))


def test_a_moving_camera_moves_no_object(robot, looks):
    wide = table([TIN._replace(x=300), OTHER], size=(760, 480))
    for x, y in np.random.default_rng(0).integers((0, 0), (760, 480), (400, 2)).tolist():
        wide[y : y + 4, x : x + 4] = wide[y : y + 4, x : x + 4] * 0.85
    scene = [robot.watch(wide[:, 4 * n : 4 * n + 640], n / 15) for n in range(12)][-1]
    assert scene.camera.x == pytest.approx(40, abs=5)
    assert [abs(item.velocity) for item in scene.objects] == pytest.approx([0, 0], abs=4)
    assert names(scene) == ["blob", "tin"]


def test_in_metres_a_look_has_a_size_and_nothing_is_read_off_the_rectangle(tmp_path):
    options = {"profile": "objects", "corners": (20, 20, 520, 20, 520, 460, 20, 460), "size": (0.5, 0.44)}
    robot = VividNet(tmp_path, **options)
    robot.teach(table([TIN]), "this is a tin", TIN.box)
    scene = robot.see(table([Put(1, 120, 120), Put(1, 320, 300, size=230), Put(2, 585, 100, size=80)]))
    tin, giant = sorted(scene.objects, key=lambda item: item.size)
    assert (scene.unit, tin.symbol, giant.symbol) == ("m", "tin", "blob")
    assert tin.centre == pytest.approx(0.1 + 0.1j, abs=0.003)
    assert decoded(tin.parts[0].look).size == pytest.approx(0.1, abs=0.015)


def test_with_depth_a_solid_is_known_by_its_look_on_its_side_and_not_by_its_shape(tmp_path):
    robot, camera, paints = (
        VividNet(tmp_path, profile="objects", lens=MATRIX),
        DepthCamera(),
        ((0.85, 0.2, 0.15), (0.2, 0.3, 0.8)),
    )
    picture, depth, _ = camera.render([box(0, 0.5, (0.06, 0.08, 0.11), yaw=0.5)], paints)
    robot.teach(picture, "this is a packet", depth=depth)
    solids = box(-0.15, 0.55, (0.11, 0.08, 0.06), yaw=0.8), box(0.05, 0.6, (0.06, 0.08, 0.11)), sphere(0.2, 0.5, 0.1)
    picture, depth, _ = camera.render(solids, (*paints, paints[0]))
    for scene in (robot.see(picture, depth=depth), robot.watch(picture, 0, depth=depth)):
        found = [(item.symbol, item.solid.shape) for item in sorted(scene.objects, key=lambda item: item.x)]
        assert found == [("packet", "box"), ("square", "box"), ("circle", "sphere")]
    assert robot.query("FABRICATE ADD packet(x=0, y=0)").observations[0].objects[0].solid.size[2] == pytest.approx(
        0.11, abs=0.003
    )
    robot.close()


def test_with_depth_the_slow_look_joins_a_handle_to_its_body_and_leaves_a_stack_alone(tmp_path):
    body, knob = (
        cylinder(-0.1, 0.5, 0.09, 0.1),
        replace(sphere(-0.035, 0.5, 0.05, bottom=0.03), size=(0.07, 0.025, 0.05)),
    )
    points = tuple(map(tuple, np.random.default_rng(0).normal(size=(12, 3)).clip(-0.5, 0.5).tolist()))
    solids = (
        body,
        replace(knob, shape="hull", vertices=points),
        box(0.15, 0.55, (0.1, 0.08, 0.05)),
        box(0.15, 0.55, (0.04,) * 3, bottom=0.05),
    )
    picture, depth, labels = DepthCamera().render(
        solids, ((0.85, 0.2, 0.15), (0.9, 0.5, 0.1), (0.2, 0.3, 0.8), (0.2, 0.7, 0.3))
    )
    assert len(VividNet(tmp_path, profile="objects", lens=MATRIX, models="none").see(picture, depth=depth).objects) == 4
    x, y, width, height = cv2.boundingRect(np.isin(labels, (1, 2)).view(np.uint8))
    robot = VividNet(tmp_path, profile="objects", lens=MATRIX)
    assert "from 1 hull" in robot.teach(picture, "this is a mug", (x, y, x + width, y + height), depth=depth).message
    scene = robot.see(picture, depth=depth)
    assert names(scene) == ["mug", "square", "square"]
    assert mask(scene, next(item for item in scene.objects if item.parts))[labels == 2].mean() > 0.8


def test_another_describer_makes_a_lessons_looks_again_from_its_crops(state):
    document = json.loads((path := state / "knowledge.json").read_text())
    (lesson,) = document["entries"]
    lesson["parts"][0]["look"] = earlier = look(1, tag="earlier")
    lesson["crops"] = {key_of(earlier): crop for crop in lesson["crops"].values()}
    path.write_text(json.dumps(document))
    with VividNet(state, profile="objects") as robot:
        assert names(robot.watch(table([TIN, OTHER]), 0)) == ["blob", "tin"]
    assert "earlier." not in path.read_text()


def test_the_command_reads_its_models_from_a_folder_and_saves_the_crop_that_matched(state, tmp_path):
    (tmp_path / "models").mkdir()
    for model in (loading.SAM, loading.DINO):
        (tmp_path / "models" / model.folder).symlink_to(loading._downloaded(model))
    cv2.imwrite(str(tmp_path / "a.png"), table([TIN._replace(angle=1)]))
    done = command(tmp_path, "--profile", "objects", "--models", "models", "--why", "--masks", "masks")
    assert (done.returncode, done.stderr) == (0, "")
    assert "tin #2" in done.stdout
    assert "route of lesson 1" in done.stdout
    crop = Crop.from_webp((tmp_path / "masks/00001-a-2-why.webp").read_bytes())
    assert crop.picture[crop.mask].mean(axis=0) == pytest.approx(table([TIN])[silhouette(TIN)].mean(axis=0), abs=6)


def command(folder, *arguments):
    """Runs `see` with no network and an empty cache."""
    environment = {
        **os.environ,
        "HF_HUB_OFFLINE": "1",
        "HF_HOME": str(folder / "cache"),
        "HF_HUB_CACHE": str(folder / "cache"),
    }
    words = ["vividnet", "--state", "state", "see", "a.png", *arguments]
    return subprocess.run(words, cwd=folder, env=environment, capture_output=True, text=True, check=False)


def test_with_no_network_the_message_says_how_to_get_the_models_and_the_default_profile_works(tmp_path):
    cv2.imwrite(str(tmp_path / "a.png"), table([TIN]))
    done = command(tmp_path, "--profile", "objects")
    assert done.returncode == 2
    assert "could not be downloaded" in done.stderr
    assert (
        f"hf download {loading.SAM.name} config.json model.safetensors --revision {loading.SAM.revision}" in done.stderr
    )
    assert command(tmp_path).returncode == 0


def test_a_wrong_folder_or_a_missing_extra_is_named_and_depth_goes_on_without(tmp_path, monkeypatch, caplog):
    with pytest.raises(VividNetError, match=r"sam2.1-hiera-tiny/config.json does not exist. Get the models"):
        VividNet(tmp_path, profile="objects", models=tmp_path).see(table([]))
    (tmp_path / loading.SAM.folder).mkdir()
    for name in loading.FILES:
        (tmp_path / loading.SAM.folder / name).write_text("{}")
    with pytest.raises(VividNetError, match="does not hold a model that can be loaded"):
        VividNet(tmp_path, profile="objects", models=tmp_path).see(table([]))
    monkeypatch.setattr(loading, "find_spec", lambda name: None)
    with pytest.raises(VividNetError, match=r'pip install "\.\[objects\]"'):
        VividNet(tmp_path, profile="objects").see(table([]))
    picture, depth, _ = DepthCamera().render([sphere(0, 0.5, 0.1)])
    assert names(VividNet(tmp_path, profile="objects", lens=MATRIX).see(picture, depth=depth)) == ["circle"]
    assert "solids are not recognised by their looks" in caplog.text
