"""Tests tracking, querying and predicting the boxes of the user's own detector."""

import json
import subprocess
import sys

import cv2
import numpy as np
import pytest
from helpers.depth_camera import LENS, PAINTS, box, looking
from helpers.pictures import photo, table
from helpers.tilted_camera import camera, projected, shot

from vividnet_ros import VividNet, VividNetError
from vividnet_ros.perception.camera import calibration_file
from vividnet_ros.perception.io.detection_file import read_detections
from vividnet_ros.sim.depth_camera import DepthCamera

PICTURE = photo([])


def found(name, x, y, width=40, height=40, **rest):
    return {"name": name, "box": [x - width / 2, y - height / 2, x + width / 2, y + height / 2], **rest}


def test_tracks_survive_jitter_dropouts_a_wrong_class_and_a_crossing(system):
    rng = np.random.default_rng(0)
    for frame in range(60):
        boxes = [
            found("bowl" if frame in (20, 21) else "Cup", 100 + 6 * frame, 200),
            found("cell phone", 460 - 6 * frame, 210),
        ]
        boxes = [each | {"box": each["box"] + rng.normal(0, 0.7, 4)} for each in boxes[frame % 10 == 7 :]]
        scene = system.watch(PICTURE, frame / 30, detections=boxes)
    rows = system.query("REPLAY * FROM perceived MAP count() AS frames GROUP BY symbol, track").rows
    assert [(row["symbol"], row["frames"]) for row in rows] == [("cup", 60), ("cell phone", 60)]
    assert [item.vx for item in scene.objects] == pytest.approx([180, -180], abs=8)
    ahead = system.query('REPLAY CUP FROM (PREDICT FOR 5s UNTIL cup.x > 544) MAP distance("cell phone") AS gap').rows[0]
    assert (ahead["time"] - scene.time, ahead["gap"]) == pytest.approx((0.5, 488), rel=0.06)
    with pytest.raises(VividNetError, match=r"unknown symbol 'cupp'. Did you mean 'cup'"):
        system.replay("cupp")


def test_a_detector_that_finds_it_in_every_other_frame_gives_one_track(system):
    for frame in range(20):
        system.watch(PICTURE, frame / 30, detections=[found("cup", 100 + 10 * frame, 200)] * (frame % 2))
    assert system.query("REPLAY cup FROM perceived MAP count(DISTINCT track) AS n").rows == [{"n": 1}]


def test_a_box_beside_the_calibrated_rectangle_is_left_out(tmp_path):
    with VividNet(tmp_path, corners=[(100, 100), (540, 100), (600, 420), (40, 420)], size=(1, 0.8)) as robot:
        scene = robot.watch(PICTURE, 0, detections=[found("off", 40, 40), found("on", 300, 300)])
        assert [item.symbol for item in scene.objects] == ["on"]
        with pytest.raises(VividNetError, match="Did you mean 'on'"):
            robot.replay("onn")


def test_a_box_that_the_edge_cuts_has_its_true_speed_and_ends_out_of_view(system):
    speeds, ended = [], []
    for frame in range(30):
        scene = system.watch(PICTURE, frame / 30, detections=[found("box", 500 + 10 * frame, 200, 100)])
        speeds, ended = speeds + [item.vx for item in scene.objects], ended + [why.value for _, why in scene.ended]
    assert speeds[1:] == pytest.approx([300] * (len(speeds) - 1), abs=8)
    assert ended == ["out_of_view"]
    assert system.replay("box", last=True).rows[0]["symbol"] == "box"


def test_boxes_that_are_empty_outside_or_late_are_skipped_and_counted(system):
    bad = [found("a", 9, 9, 0), found("a", 9, 9, -20), found("a", np.nan, 9), found("a", 900, 9)]
    bad.append(found("a", 99, 99, mask=np.zeros((480, 640), bool)))
    for time in (1.0, 1.1, 1.2, 1.3, 1.25):
        scene = system.watch(PICTURE, time, detections=[*bad, found("cup", 200, 200)])
    assert [item.symbol for item in scene.objects] == ["cup"]
    assert system.skipped_detections == {"empty": 16, "outside the picture": 4, "late": 6}


@pytest.mark.parametrize(
    ("detections", "cause"),
    [
        ({"name": "cup"}, "must be a list"), ([{"name": "cup"}], "must be like"),
        ([found("", 9, 9)], "name must be text"),
        ([{"name": "cup", "box": [1, 2, 3]}], "four numbers"), ([found("cup", 9, 9, score=90)], "between 0 and 1"),
        ([found("cup", 99, 99, mask=np.ones((7, 7)))], "size of the picture"),
        ([found("cup", 9, 9)] * 301, "limit of 300"),
        ([found("cup", 9, 9, mask="x")], "2D array"),
    ],
)  # fmt: skip
def test_malformed_detections_are_refused(system, detections, cause):
    with pytest.raises(VividNetError, match=cause):
        system.watch(PICTURE, 0, detections=detections)


def test_a_mask_in_any_form_gives_the_outline(system):
    corners = np.array([[100, 100], [160, 100], [100, 190]])
    whole = cv2.fillPoly(np.zeros((480, 640), np.uint8), [corners], 1)
    for source, mask in enumerate((whole > 0, whole[100:190, 100:160].astype(float), corners.tolist())):
        (item,) = system.watch(PICTURE, 0, str(source), detections=[found(7, 130, 145, 60, 90, mask=mask)]).objects
        assert (item.symbol, item.x, item.y) == pytest.approx(("7", 120, 130), abs=1)


def test_the_camera_s_motion_is_left_out_of_velocities(system):
    floor = table((800, 480), grain=8)
    for frame in range(12):
        scene = system.watch(
            floor[:, 4 * frame :][:, :640], frame / 30, detections=[found("cup", 300 - 4 * frame, 200)]
        )
    assert (scene.camera.x, scene.objects[0].vx) == pytest.approx((44, 0), abs=3)


def test_boxes_are_placed_by_a_calibration_or_by_depth(tmp_path):
    calibration_file.save(placement := camera(), tmp_path / "camera.yaml")
    ((x, y),) = projected(np.array([0.1 + 0.05j]), placement)
    with VividNet(tmp_path / "flat", calibration=tmp_path / "camera.yaml") as robot:
        scene = robot.watch(shot([], placement), 0, detections=[found("coin", x, y, 20, 20)])
    assert (scene.unit, scene.objects[0].centre) == ("m", pytest.approx(0.1 + 0.05j, abs=0.002))
    picture, depth, labels = DepthCamera(looking(), LENS).render([box(0.05, 0.5, (0.06, 0.04, 0.12))], PAINTS[:1])
    rows, columns = np.nonzero(labels)
    with VividNet(tmp_path / "deep", lens=[[LENS.fx, 0, LENS.cx], [0, LENS.fy, LENS.cy], [0, 0, 1]]) as robot:
        carton = {"name": "carton", "box": [columns.min(), rows.min(), columns.max(), rows.max()]}
        (item,) = robot.watch(picture, 0, depth=depth, detections=[carton]).objects
    seen = item.x, item.y, item.width, item.height, item.attributes["depth"]
    assert seen == pytest.approx((0.05, 0.5, 0.06, 0.04, 0.12), abs=0.01)


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-8", "\n\n")])
def test_a_file_as_other_programs_save_it(tmp_path, encoding, newline):
    lines = [json.dumps([found("tasse à café", 9, 9)], ensure_ascii=False), "[]"]
    (path := tmp_path / "boxes.jsonl").write_bytes((newline.join(lines) + newline).encode(encoding))
    assert read_detections(path) == lines


def test_the_command_reads_a_file_with_no_torch(tmp_path):
    (frames := tmp_path / "frames").mkdir()
    for frame in range(4):
        cv2.imwrite(str(frames / f"{frame}.png"), PICTURE)
    (frames / "1.png").write_bytes(b"broken")
    lines = [json.dumps([found("cup", 100 + 10 * frame, 200), found("cup", 5, 5, 0)]) for frame in range(4)]
    without_torch = "import sys; sys.modules['torch'] = None; from vividnet_ros.cli.main import main; main()"

    def watch(text):
        (path := tmp_path / "boxes.jsonl").write_text(text)
        options = [
            "--detections",
            path,
            "--zones",
            "gate=125,0,125,480",
            "--start",
            "2026-03-01T09:00:00+00:00",
            "--json",
        ]
        return subprocess.run(
            [sys.executable, "-c", without_torch, "watch", frames, *options], capture_output=True, text=True
        )

    done = watch("\n".join(lines))
    scenes = list(map(json.loads, done.stdout.splitlines()))
    assert [scene["objects"][0]["x"] for scene in scenes] == pytest.approx([100, 120, 130])
    assert [[each["zone"] for each in scene["crossings"]] for scene in scenes] == [[], [], ["gate"]]
    assert (scenes[0]["clock"], "Skipped boxes: 3 empty." in done.stderr) == (1772355600, True)
    for text, cause in ((lines[0], "fewer lines than there are frames"), (lines[0] + "\n[{", "line 2")):
        done = watch(text)
        assert (done.returncode, cause in done.stderr) == (2, True)
