"""Tests --depth, --lens and --profile on see, watch and teach."""

import json
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from click.testing import CliRunner
from helpers.depth_bags import COLOUR, DEPTH, BagWriter
from helpers.depth_camera import LENS, DepthCamera, box, cylinder, lens_yaml
from helpers.depth_messages import raw_fields

from vividnet_ros.cli.main import main

PICTURE, MILLIMETRES, LABELS = DepthCamera().render(
    [box(-0.12, 0.5, (0.1, 0.06, 0.08)), cylinder(0.12, 0.55, 0.07, 0.1)]
)
SOLIDS = ("--lens", "lens.yaml", "--profile", "objects")


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder, name, image in (("colour", "{}.bmp", PICTURE), ("depth", "{}.png", MILLIMETRES)):
        Path(folder).mkdir()
        for index in range(4):
            cv2.imwrite(f"{folder}/{name.format(index)}", image)
    Path("lens.yaml").write_text(lens_yaml())

    def invoke(*arguments, status=0):
        """Returns the JSON lines, and all that was printed."""
        result = CliRunner().invoke(main, ["--state", "state", *arguments, "--json"], catch_exceptions=False)
        assert result.exit_code == status, result.output
        return [json.loads(line) for line in result.stdout.splitlines() if line.startswith("{")], result.output

    return invoke


def shapes(scene):
    return [item["solid"]["shape"] for item in sorted(scene["objects"], key=lambda item: item["x"])]


def test_see_gives_solids_in_metres_and_masks_in_the_pictures_pixels(run):
    arguments = "--depth", "depth/0.png", *SOLIDS, "--masks", "masks", "--save", "marked.png"
    (scene,), _ = run("see", "colour/1.bmp", *arguments)
    assert (scene["unit"], shapes(scene)) == ("m", ["box", "cylinder"])
    can = max(scene["objects"], key=lambda item: item["x"])
    assert can["solid"]["position"] == pytest.approx((0.12, 0.55, 0.05), abs=0.006)
    mask = cv2.imread(f"masks/00001-1-{can['track']}.png", cv2.IMREAD_GRAYSCALE) > 0
    assert np.count_nonzero(mask ^ (LABELS == 2)) < 0.15 * np.count_nonzero(LABELS == 2)
    assert cv2.imread("marked.png").shape == PICTURE.shape


def test_a_box_in_pixels_teaches_one_solid(run):
    x, y, width, height = cv2.boundingRect((LABELS == 2).view(np.uint8))
    options = "--depth", "depth", *SOLIDS
    run("teach", "colour/0.bmp", "this is a can", "--box", f"{x},{y},{x + width},{y + height}", *options)
    (scene,), _ = run("see", "colour/1.bmp", *options)
    assert [round(item["x"], 2) for item in scene["objects"] if item["symbol"] == "can"] == [0.12]


def test_a_folder_is_tracked_through_missing_and_bad_depth(run):
    Path("depth/1.png").unlink()
    cv2.imwrite("depth/2.png", PICTURE)
    scenes, printed = run("watch", "colour", "--depth", "depth", *SOLIDS)
    assert [shapes(scene) for scene in scenes] == [["box", "cylinder"]] * 4
    assert len({item["track"] for scene in scenes for item in scene["objects"]}) == 2
    assert "1 of its frames had no depth: the depth image depth/1.png does not exist" in printed
    assert "depth/2.png: the depth image has 3 channels" in printed


def test_single_pictures_are_episodes_and_the_default_profile_gives_footprints(run):
    scenes, _ = run("watch", "colour/0.bmp", "colour/3.bmp", "--depth", "depth", "--lens", "lens.yaml")
    assert len({scene["episode"] for scene in scenes}) == 2
    heights = sorted(item["attributes"]["depth"] for item in scenes[1]["objects"])
    assert heights == pytest.approx((0.08, 0.1), abs=0.01)
    assert {item["solid"] for item in scenes[1]["objects"]} == {None}


@pytest.mark.parametrize("info_topic", ["/camera/color/camera_info", "/camera/depth/camera_info"])
def test_a_bag_is_read_from_when_its_own_lens_has_come(run, info_topic):
    with BagWriter(Path("run")) as bag:
        for tenths in (1, 10, 11):
            bag.image(COLOUR, tenths * 10**8, raw_fields(PICTURE, "bgr8"))
        for tenths in (1, 10):
            bag.image(DEPTH, tenths * 10**8, raw_fields(MILLIMETRES))
        bag.info(info_topic, 10**9, LENS)
    scenes, printed = run("watch", "run", "--depth", DEPTH, "--profile", "objects")
    assert [(scene["time"], shapes(scene)) for scene in scenes] == [(time, ["box", "cylinder"]) for time in (1, 1.1)]
    assert "Skipped 1 of its frames: depth needs the camera's lens" in printed


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("see colour/0.bmp --depth depth", "depth needs the camera's lens"),
        ("watch colour --depth depth", "depth needs the camera's lens"),
        ("see colour/0.bmp --lens lens.yaml", "--lens goes with --depth"),
        ("see colour/0.bmp --profile solids", "must be shapes or objects"),
        ("see colour/0.bmp --profile objects", "depth"),
        ("see colour/0.bmp colour/1.bmp --depth depth/0.png --lens lens.yaml", "one depth image, for 2 pictures"),
        ("watch colour --depth nowhere --lens lens.yaml", "nowhere does not exist"),
        ("watch colour/0.bmp other.bmp --depth depth --lens lens.yaml", "depth/other.png does not exist"),
        ("watch colour --depth tenths --lens lens.yaml", "such as 0.1 mm"),
        ("watch lens.yaml --depth depth --lens lens.yaml", "depth goes with pictures, a folder of frames or a bag"),
        ("see colour/0.bmp --depth empty.png --lens lens.yaml", "colour/0.bmp: the depth shows no"),
        ("watch colour/0.bmp --depth empty.png --lens lens.yaml", "colour/0.bmp: the depth shows no"),
        ("see colour/0.bmp --depth depth --lens lens.yaml --save depth", "would overwrite an input"),
    ],
)
def test_bad_input_exits_2_with_the_cause_and_no_scene(run, arguments, cause):
    shutil.copy("colour/0.bmp", "other.bmp")
    Path("tenths").mkdir()
    cv2.imwrite("tenths/0.png", 10 * MILLIMETRES)
    cv2.imwrite("empty.png", 0 * MILLIMETRES)
    scenes, printed = run(*arguments.split(), status=2)
    assert not scenes
    assert cause in printed
