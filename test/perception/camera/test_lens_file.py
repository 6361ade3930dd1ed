"""Tests the reading of lens files, as each calibration tool writes them."""

import cv2
import numpy as np
import pytest

from vividnet_ros import VividNetError
from vividnet_ros.perception.camera.lens import Lens
from vividnet_ros.perception.camera.lens_file import load_lens

SIZE = "image_width: 640\nimage_height: 480\n"
MATRIX = "camera_matrix: {rows: 3, cols: 3, data: [500., 0, 321, 0, 5.1e2, 239, 0, 0, 1]}\n"
FOUR = (-0.1, 0.02, 1e-05, -0.003)
ROS = f"{SIZE}{MATRIX}distortion_coefficients: {{rows: 1, cols: 4, data: {list(FOUR)}}}\n"
KALIBR = f"""cam0:
  camera_model: pinhole
  distortion_coeffs: {list(FOUR)}
  distortion_model: equidistant
  intrinsics: [500, 510, 321, 239]
  resolution: [640, 480]
"""
ECHOED = f"""header: {{frame_id: eye}}
height: 480
width: 640
distortion_model: plumb_bob
d: {list(FOUR)}
k: [500, 0, 321, 0, 510, 239, 0, 0, 1]
roi: {{x_offset: 0, y_offset: 0, height: 0, width: 0, do_rectify: false}}
---
"""


@pytest.fixture
def load(tmp_path):
    def loaded(text, rectified=False, encoding="utf-8"):
        (tmp_path / "lens.yaml").write_text(text, encoding)
        return load_lens(tmp_path / "lens.yaml", rectified)

    return loaded


@pytest.mark.parametrize(
    ("text", "model"),
    [
        (ROS + "distortion_model: plumb_bob", "plumb_bob"),
        (ROS + "camera_model: equidistant", "equidistant"),
        (ROS + "camera_model: fisheye", "equidistant"),
        (ROS + "distortion_model: Kannala Brandt\ncamera_model: PINHOLE", "equidistant"),
        (ROS + "fisheye_model: 1", "equidistant"),
        (ROS + "fisheye_model: 0", "plumb_bob"),
        (ROS.replace(MATRIX, "cameraMatrix: [[500, 0, 321], [0, 510, 239], [0, 0, 1]]\nmodel: equi\n"), "equidistant"),
        (KALIBR, "equidistant"),
        ("%YAML:1.0\n" + KALIBR.replace("equidistant", "radial-tangential"), "plumb_bob"),
        (ECHOED, "plumb_bob"),
        (ROS + "distortion_model: plumb_bob\ncamera_model: Logitech C920\nmodel: D435", "plumb_bob"),
        (ROS + "distortion_model: plumb_bob\nroi: {x: 0, y: 0, width: 640, height: 480}", "plumb_bob"),
        (ROS + "distortion_model: plumb_bob\ndepth: {k: [1, 0, 1, 0, 1, 1, 0, 0, 1]}", "plumb_bob"),
        (ROS + "common: &common {camera_model: fisheye}\n<<: *common", "equidistant"),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_each_layout_gives_its_lens(load, text, model, encoding):
    assert load(text, encoding=encoding) == Lens(640, 480, 500, 510, 321, 239, model, FOUR)


@pytest.mark.parametrize("suffix", ["yaml", "json"])
@pytest.mark.parametrize(("count", "length"), [(5, 5), (8, 8), (8, 14)])
def test_a_file_from_opencv_projects_as_opencv_does(tmp_path, suffix, count, length):
    matrix, ray = np.array([[500.0, 0, 321], [0, 510, 239], [0, 0, 1]]), np.array([0.5, -0.4, 1])
    distortion = np.pad(np.random.default_rng(0).uniform(-0.05, 0.05, count), (0, length - count))
    storage = cv2.FileStorage(str(tmp_path / f"lens.{suffix}"), cv2.FILE_STORAGE_WRITE)
    for name, value in {
        "image_width": 640,
        "image_height": 480,
        "camera_matrix": matrix,
        "dist_coeffs": distortion[None],
    }.items():
        storage.write(name, value)
    storage.release()
    pixel = cv2.projectPoints(ray[None], np.zeros(3), np.zeros(3), matrix, distortion)[0].ravel()
    assert load_lens(tmp_path / f"lens.{suffix}").pixels(ray[0], ray[1]) == pytest.approx(complex(*pixel))


@pytest.mark.parametrize(
    ("text", "warning"), [(ROS, "For a fisheye"), (ECHOED.replace("500, 0", "500, 9"), "skew of 9")]
)
def test_a_doubt_that_the_first_release_passed_over_gives_a_warning(load, caplog, text, warning):
    assert load(text) == Lens(640, 480, 500, 510, 321, 239, "plumb_bob", FOUR)
    assert warning in caplog.text


def test_a_region_of_interest_crops_the_lens(load):
    lens = load(ROS + "distortion_model: plumb_bob\nroi: {x_offset: 100, y_offset: 40, width: 320, height: 200}")
    assert (lens.width, lens.height, lens.cx, lens.cy) == (320, 200, 221, 199)


def test_the_rectified_picture_of_a_fisheye_is_a_pinhole_picture(load):
    projection = "projection_matrix: {data: [300, 0, 320, 0, 0, 300, 240, 0, 0, 0, 1, 0]}\n"
    lens = load(ROS + projection + "distortion_model: equidistant", rectified=True)
    assert lens.pixels(np.array(1.0), np.array(0.5)) == pytest.approx(620 + 390j)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (ROS + "distortion_model: plumb_bob\ncamera_model: fisheye", "different models: equidistant and plumb_bob"),
        (KALIBR.replace("pinhole", "omni"), "model 'omni' is not one of"),
        (KALIBR.replace("equidistant", "fov"), "model 'fov' is not one of"),
        (KALIBR + KALIBR.replace("cam0", "cam1"), "describes 2 cameras"),
        (KALIBR.replace("500, ", ""), "intrinsics has 3 numbers, not 4"),
        (KALIBR.replace("640", ".inf"), "resolution is not made of numbers"),
        (KALIBR.replace("640", "nan"), "resolution is not in whole pixels"),
        (ECHOED.replace("width: 640", ""), "has no image_width"),
        (ECHOED.replace("321, 0, 510, 239, 0, 0", "0, 0, 510, 0, 321, 239"), "transposed"),
        (ECHOED.replace("d: [", "d: [" + "0.1, " * 8), "'plumb_bob' with 12 numbers"),
        (ECHOED.replace("d: [", "d: [" + "0.1, " * 99), "more than 14 numbers"),
        ("<?xml version='1.0'?><opencv_storage/>", "has no camera_matrix"),
        ("a: [", "line 1"),
    ],
)
def test_a_file_that_leaves_the_lens_in_doubt_is_refused(load, text, cause):
    with pytest.raises(VividNetError, match=cause):
        load(text)
