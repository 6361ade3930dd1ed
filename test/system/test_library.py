"""Tests that the library does what the nodes do, and suits a notebook."""

import json
import subprocess

import cv2
import numpy as np
import pytest
from helpers.pictures import HOUSE, photo, placed, shape

from vividnet_ros import Status, VividNet, VividNetError

PICTURE = photo([*placed(HOUSE, 200, 240), shape("circle", 520, 100)])


def watch(robot, frames=45):
    return [robot.watch(PICTURE, frame / 30) for frame in range(frames)][-1]


def test_a_question_outlives_its_process_and_takes_an_answer_from_the_command(tmp_path):
    def run(*arguments):
        command = ["vividnet", "--state", tmp_path, *arguments, "--json"]
        return list(map(json.loads, subprocess.run(command, capture_output=True, check=True).stdout.splitlines()))

    with VividNet(tmp_path) as robot:
        assert not robot.questions()
        scene, (question,) = watch(robot), robot.questions()
        assert set(question.tracks) == {item.track for item in scene.objects if item.x < 400}
        assert [(each["id"], each["text"]) for each in run("questions")] == [(question.id, question.text)]
        assert run("answer", str(question.id), "this is a house")[0]["symbol"] == "house"
        assert not robot.questions()
        assert "house" in {item.symbol for item in robot.watch(PICTURE, 2).objects}
        with pytest.raises(VividNetError, match="was never asked"):
            robot.answer(5, "this is a barn")


def test_grey_float_and_transparent_pictures(system):
    expected = system.see(PICTURE).objects
    for picture in (PICTURE / 255, PICTURE.astype(np.float32), cv2.cvtColor(PICTURE, cv2.COLOR_BGR2BGRA)):
        assert system.see(picture).objects == expected
    grey = cv2.cvtColor(photo([shape("circle", 520, 100)]), cv2.COLOR_BGR2GRAY)
    for frame, picture in enumerate((grey, grey[..., None], grey / 255)):
        assert system.watch(picture, frame).objects[0].centre == pytest.approx(520 + 100j, abs=0.3)
    for picture in (PICTURE * 9.0, PICTURE / 127 - 1, np.full((48, 64), np.nan)):
        with pytest.raises(VividNetError, match="floats must lie from 0 to 1 or to 255"):
            system.see(picture)


def test_a_region_a_mask_and_a_belt(tmp_path):
    mask = np.zeros((240, 320), bool)
    mask[:, :160] = True
    with VividNet(tmp_path, roi=(400, 0, 640, 480)) as cropped, VividNet(tmp_path) as whole:
        for scene in (cropped.see(PICTURE), whole.see(PICTURE, mask=mask), whole.watch(PICTURE, 0, mask=mask)):
            assert [item.centre for item in scene.objects] == [pytest.approx(520 + 100j, abs=0.3)]
    with VividNet(tmp_path, belt=(320, 240, 640, 480, 0), belt_speed=50) as robot:
        robot.watch(PICTURE, 0)
        assert robot.arrivals((620, 0, 620, 200)).rows[0]["seconds"] == pytest.approx(2, abs=0.01)
    for settings in ({"belt": (1, 2)}, {"belt_speed": 1}, {"roi": (9, 9, 0, 0)}, {"zones": {"a": [1]}}):
        with pytest.raises(VividNetError):
            VividNet(tmp_path, **settings)


def test_running_a_cell_again_takes_over_the_memory(tmp_path):
    first = VividNet(tmp_path)
    watch(first, 3)
    with VividNet(tmp_path) as second:
        assert watch(second, 3).id == 6
        with pytest.raises(VividNetError, match="a later VividNet has taken over") as caught:
            watch(first, 1)
        assert caught.value.status is Status.BUSY
        assert first.replay().observations[0].id == 6
        first.close()
        assert second.watch(PICTURE, 1).id == 7


def test_a_scene_shows_as_a_picture_and_a_result_as_a_data_frame(system):
    scene = watch(system, 2)
    picture = cv2.imdecode(np.frombuffer(scene._repr_png_(), np.uint8), cv2.IMREAD_COLOR)
    assert picture[100, 520, ::-1] / 255 == pytest.approx((0.85, 0.15, 0.1), abs=0.03)
    assert json.loads(json.dumps(scene.to_dict()))["objects"][0]["track"] == scene.objects[0].track
    pytest.importorskip("pandas", exc_type=ImportError)
    frame = system.query("REPLAY circle FROM perceived MAP clock AS clock, x AS x").to_pandas()
    assert frame["clock"].iloc[-1].timestamp() == pytest.approx(scene.clock, abs=1e-3)
    assert system.query("PREDICT FOR 1s STEP 0.5s").to_pandas().shape == (10, 14)
