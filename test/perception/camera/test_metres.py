"""Tests that a tilted camera with lens distortion gives positions in metres on the work surface."""

import cmath
import json
import math
from dataclasses import replace

import cv2
import numpy as np
import pytest
from click.testing import CliRunner
from helpers.pictures import BLUE, HOUSE, nearest, photo, placed, primitives
from helpers.tilted_camera import LENS, board_shot, camera, projected, shot, thing
from hypothesis import given
from hypothesis import strategies as st

from vividnet_ros import VividNet, VividNetError, draw
from vividnet_ros.capsules.semantic.network import CapsuleNetwork
from vividnet_ros.cli.main import main
from vividnet_ros.perception.camera import calibration_file
from vividnet_ros.perception.camera.lens import Lens
from vividnet_ros.perception.camera.rig import Rig
from vividnet_ros.perception.perceiver import Perceiver
from vividnet_ros.scene.planar import geometry, polygons
from vividnet_ros.scene.planar.similarity import Similarity

MM = 1e-3
PLACEMENT = camera(0.12 + 0.09j, yaw=0.4)
LENS_FILE = f"""image_width: 640
image_height: 480
camera_matrix: {{rows: 3, cols: 3, data: [{LENS.fx}, 0, {LENS.cx}, 0, {LENS.fy}, {LENS.cy}, 0, 0, 1]}}
distortion_model: plumb_bob
distortion_coefficients: {{rows: 1, cols: 5, data: {list(LENS.distortion)}}}
"""
similarities = st.builds(
    Similarity, st.complex_numbers(max_magnitude=500), st.floats(-7, 7), st.floats(1e-3, 10), st.booleans()
)


@pytest.fixture
def calibrated(tmp_path):
    calibration_file.save(PLACEMENT, tmp_path / "eye.json")
    with VividNet(tmp_path / "state", calibration=tmp_path / "eye.json") as opened:
        yield opened


def turned_by(angle, other, symmetry):
    return abs(math.degrees(math.remainder(angle - other, math.tau / symmetry)))


@given(primitives(), similarities)
def test_a_mapped_shape_has_the_mapped_outline(item, mapping):
    moved = mapping.instance(item)
    gaps = polygons.signed_distance(geometry.outline(moved), mapping.point(geometry.outline(item)))
    assert np.abs(gaps).max() < 0.01 * moved.size
    assert mapping.inverse.instance(moved).centre == pytest.approx(item.centre, abs=1e-6)


@given(st.floats(-7, 7), st.floats(0, 0.8), st.complex_numbers(max_magnitude=0.25), st.floats(0, 0.2))
def test_places_land_where_opencv_projects_them_and_come_back(yaw, tilt, place, height):
    placement, places = camera(yaw=yaw, tilt=tilt), np.array([place])
    assert placement.pixels(places, height) == pytest.approx(projected(places, placement, height) @ (1, 1j), abs=1e-6)
    assert placement.surface_points(placement.pixels(places)) == pytest.approx(places, abs=1e-7)


@pytest.mark.parametrize(
    ("model", "numbers"),
    [
        ("equidistant", (0.05, -0.01, 0.002, 0.0)),
        ("rational_polynomial", (0.4, -0.1, 1e-3, 2e-3, 0.01, 0.7, 0.02, 0.0)),
    ],
)
def test_the_other_lens_models_agree_with_opencv(model, numbers):
    lens, rays = Lens(640, 480, 400, 400, 320, 240, model, numbers), np.array([0.7 + 0.5j, -0.2 + 0.1j, 0j])
    points, matrix = (
        np.column_stack((rays.real, rays.imag, [1] * 3)),
        np.array([[400.0, 0, 320], [0, 400, 240], [0, 0, 1]]),
    )
    project = cv2.fisheye.projectPoints if model == "equidistant" else cv2.projectPoints
    pixels = project(points[None], np.zeros(3), np.zeros(3), matrix, np.array(numbers))[0].reshape(-1, 2) @ (1, 1j)
    assert lens.pixels(rays.real, rays.imag) == pytest.approx(pixels)
    assert lens.rays(pixels) == pytest.approx(rays, abs=1e-5)


def test_strong_distortion_is_undone_and_a_model_that_folds_stays_finite():
    corners = np.array([0, 1279 + 719j, 900 + 500j])
    pincushion = Lens(1280, 720, 600, 600, 640, 360, distortion=(0.3, 0.2, 0, 0, 0))
    rays = pincushion.rays(corners)
    assert pincushion.pixels(rays.real, rays.imag) == pytest.approx(corners, abs=0.01)
    folded = Lens(1280, 720, 700, 700, 640, 360, distortion=(-0.35, 0.15, 0, 0, -0.03))
    rays = folded.rays(corners)
    assert np.abs(rays).max() < 3
    assert folded.pixels(rays.real, rays.imag)[2] == pytest.approx(corners[2], abs=0.01)


def test_a_drawing_follows_its_viewpoint(calibrated):
    scene = calibrated.see(shot([thing("circle", 0.12 + 0.09j, 0.08)], PLACEMENT))
    plain, same, moved = (
        np.argwhere(next(draw([scene], pose))[..., 2] > 128).mean(axis=0)
        for pose in (None, scene.camera, replace(scene.camera, x=scene.camera.x + 0.1))
    )
    assert same == pytest.approx(plain, abs=0.01)
    assert moved - plain == pytest.approx((0, -0.1 * 640 / np.ptp(np.real(scene.view))), abs=1)


def test_flat_things_are_placed_sized_and_turned_in_metres(calibrated):
    items = [thing("square", -0.1, 0.2, 0.09, 0.05, angle=0.5), thing("circle", 0.3, 0.05, colour=BLUE)]
    scene = calibrated.see(shot(items, PLACEMENT))
    assert (scene.unit, scene.frame_id, scene.camera, len(scene.objects)) == ("m", "table", PLACEMENT.pose, 2)
    for item in items:
        found = nearest(scene.objects, item.centre)
        assert found.symbol == item.symbol
        assert (found.centre, found.size) == pytest.approx((item.centre, item.size), abs=MM)
    plate = nearest(scene.objects, items[0].centre)
    assert turned_by(plate.angle + math.pi / 2 * (plate.width < plate.height), 0.5, 2) < 1


def test_a_stated_height_puts_a_box_on_its_footprint():
    box, perceiver = thing("square", 0.25, 0.25, 0.07, angle=0.3, depth=0.05), Perceiver(CapsuleNetwork())
    picture = shot([box], PLACEMENT)
    assert (
        abs(nearest(perceiver.see(picture, Rig(placement=PLACEMENT)).objects, box.centre).centre - box.centre) > 10 * MM
    )
    (found,) = perceiver.see(picture, Rig(placement=PLACEMENT, heights={"square": 0.05})).objects
    assert (found.centre, found.width, found.attributes["depth"]) == pytest.approx((box.centre, 0.07, 0.05), abs=MM)
    assert turned_by(found.angle, 0.3, 4) < 1


@pytest.mark.parametrize("first", ["pixels", "metres"])
def test_a_lesson_holds_in_the_other_unit_and_is_not_mirrored(tmp_path, calibrated, first):
    def on_table(scale):
        mapping = Similarity(0.1 + 0.1j, 2.0, scale, flipped=True)
        return shot(list(map(mapping.instance, HOUSE)), PLACEMENT)

    with VividNet(tmp_path / "state") as plain:
        views = [(plain, photo(placed(HOUSE, 300, 200))), (calibrated, on_table(PLACEMENT.resolution))]
        (teacher, lesson), (learner, test) = views if first == "pixels" else views[::-1]
        teacher.teach(lesson, "house")
        (house,) = learner.see(test).objects
    assert (house.symbol, len(house.parts)) == ("house", 4)
    assert house.p > 0.8


def test_what_is_watched_in_metres_is_remembered_and_predicted_in_metres(calibrated):
    for index in range(8):
        seen = calibrated.watch(shot([thing("circle", 0.01 * index, 0.1)], PLACEMENT, index), index / 30)
    assert seen.objects[0].velocity == pytest.approx(0.3, abs=0.01)
    (stored,) = calibrated.query("REPLAY").observations
    assert (stored.unit, stored.camera.z) == ("m", pytest.approx(PLACEMENT.pose.z, abs=1e-4))
    assert stored.objects[0].centre == pytest.approx(seen.objects[0].centre, abs=1e-4)
    ahead = calibrated.query("PREDICT FROM (FABRICATE FROM latest ADD circle(x=0.25, y=0.1) AS other) FOR 1s")
    struck = next(item for item in ahead.observations[-1].objects if item.label == "other")
    assert struck.width < 0.1
    assert struck.vx > 0.1


def test_a_known_pose_keeps_a_still_thing_still_under_a_moving_camera():
    perceiver, items = Perceiver(CapsuleNetwork()), [thing("square", 0.05, 0.05, 0.09, 0.05)]
    for index in range(8):
        placement = camera(0.01 * index + 0j, yaw=3.0 + 0.04 * index)
        (seen,) = perceiver.follow(
            shot(items, placement, index), 1 + index * 10**8, "arm", rig=Rig(placement=placement)
        ).objects
        assert seen.centre == pytest.approx(items[0].centre, abs=MM)
    assert (abs(seen.velocity), seen.spin) == pytest.approx((0, 0), abs=0.02)


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"z": -1.0}, "not above it"), ({"roll": 0.0}, "optical frame"), ({"x": math.nan}, "not finite")],
)
def test_a_pose_that_cannot_see_the_table_is_refused(change, cause):
    with pytest.raises(VividNetError, match=cause):
        replace(PLACEMENT, pose=replace(PLACEMENT.pose, **change))


def test_a_placement_needs_a_frame_id():
    with pytest.raises(VividNetError, match="needs a name"):
        replace(PLACEMENT, frame_id="")


def test_a_camera_that_is_placed_anew_starts_an_episode_and_moves_nothing():
    perceiver, picture = Perceiver(CapsuleNetwork()), shot([thing("circle", 0.1, 0.1)], PLACEMENT)
    shifted = replace(PLACEMENT, pose=replace(PLACEMENT.pose, x=PLACEMENT.pose.x + 0.01))
    first, second, third = (
        perceiver.follow(picture, 1 + index * 10**8, "eye", rig=Rig(placement=placement, mounting=placement))
        for index, placement in enumerate((PLACEMENT, PLACEMENT, shifted))
    )
    assert [scene.sequence for scene in (first, second, third)] == [0, 1, 0]
    assert third.objects[0].velocity == 0


@pytest.mark.parametrize("rectified", [False, True])
def test_a_calibration_is_refused_on_the_other_sort_of_picture(tmp_path, rectified):
    calibration_file.save(PLACEMENT, path := tmp_path / "eye.json", rectified)
    assert calibration_file.load(path, rectified) == calibration_file.load(path) == PLACEMENT
    with pytest.raises(VividNetError, match=f"is for {'rectified' if rectified else 'raw'} pictures"):
        calibration_file.load(path, not rectified)


def test_a_calibration_accepts_scaled_frames_but_not_another_aspect_ratio(calibrated):
    picture = shot([thing("circle", 0.2, 0.1)], PLACEMENT)
    (found,) = calibrated.see(cv2.resize(picture, (320, 240), interpolation=cv2.INTER_AREA)).objects
    assert found.centre == pytest.approx(0.2 + 0.1j, abs=MM)
    with pytest.raises(VividNetError, match="the frame is 640x360, but the lens is that of 640x480"):
        calibrated.see(picture[:360])


class TestCalibrate:
    @pytest.fixture
    def run(self, tmp_path, monkeypatch):
        monkeypatch.chdir(tmp_path)
        (tmp_path / "lens.yaml").write_text(LENS_FILE)
        cv2.imwrite("board.png", board_shot(PLACEMENT))
        cv2.imwrite("disc.png", shot([thing("circle", 0.3, -0.05)], PLACEMENT))

        def invoke(*arguments, status=0):
            result = CliRunner().invoke(main, arguments, catch_exceptions=False)
            assert result.exit_code == status, result.output
            return result.output

        return invoke

    def disc(self, run):
        (item,) = json.loads(run("see", "disc.png", "--json", "--calibration", "calibration.json"))["objects"]
        return complex(item["x"], item["y"])

    def test_one_picture_and_a_lens_place_the_camera(self, run):
        assert "tilted by 34." in run("calibrate", "board.png", "--lens", "lens.yaml")
        assert self.disc(run) == pytest.approx(0.3 - 0.05j, abs=MM)
        run("calibrate", "board.png", "--lens", "lens.yaml", "--square", "0.07")
        assert self.disc(run) == pytest.approx(0.6 - 0.1j, abs=2 * MM)

    def test_several_tilts_give_the_lens_too(self, run):
        for index in range(5):
            aim = 0.12 + 0.09j + cmath.rect(0.08, index)
            cv2.imwrite(f"{index}.png", board_shot(camera(aim, 1.3 * index, 0.2 + 0.1 * index, 0.45)))
        run("calibrate", "board.png", *(f"{index}.png" for index in range(5)))
        assert self.disc(run) == pytest.approx(0.3 - 0.05j, abs=2 * MM)

    def test_the_board_is_saved_at_its_true_size(self, run, tmp_path):
        run("calibrate", "--board", "board.svg")
        assert 'width="253.75mm"' in (tmp_path / "board.svg").read_text()

    def test_a_failure_names_its_cause_and_keeps_the_old_calibration(self, run, tmp_path):
        calibration_file.save(PLACEMENT, tmp_path / "calibration.json")
        for arguments, cause in (
            (["disc.png", "--lens", "lens.yaml"], "disc.png shows 0 of the board's corners"),
            (["board.png"], "the lens is not known"),
            (["board.png"] * 5, "much the same tilt"),
            (["board.png", "--lens", "calibration.json"], "not a ROS camera calibration"),
        ):
            assert cause in run("calibrate", *arguments, status=2)
        assert calibration_file.load("calibration.json") == PLACEMENT
        assert "not a calibration from" in run("see", "disc.png", "--calibration", "lens.yaml", status=2)
