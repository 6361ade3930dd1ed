"""Tests calibration in metres from the four corners of a rectangle."""

import json

import cv2
import numpy as np
import pytest
from click.testing import CliRunner
from helpers.pictures import BLUE, ELL, blob, nearest, photo
from helpers.tilted_camera import camera, projected, shot, thing
from hypothesis import given, settings
from hypothesis import strategies as st
from support import pool_table

from vividnet_ros import Pose, VividNet, VividNetError
from vividnet_ros.cli.main import main
from vividnet_ros.perception.camera import calibration_file
from vividnet_ros.perception.camera.corner_calibration import placement_from
from vividnet_ros.perception.outputs.poses import matrix_from

SIZE = (0.4, 0.3)
RECTANGLE = np.array([0, 0.4, 0.4 + 0.3j, 0.3j])
PLACEMENT = camera(0.2 + 0.15j, yaw=0.3, distance=0.9)
CORNERS = projected(RECTANGLE, PLACEMENT)
# The same rectangle from its last corner, so that y runs towards the camera.
CLOCKWISE = CORNERS[::-1]


def text(corners):
    return ",".join(f"{number:.2f}" for number in np.ravel(corners))


def calibrate(folder, *options):
    cv2.imwrite(str(folder / "table.png"), shot([], PLACEMENT))
    return CliRunner().invoke(
        main, ["calibrate", str(folder / "table.png"), "--output", str(folder / "table.json"), *options]
    )


@settings(max_examples=25)
@given(st.floats(-3.2, 3.2), st.floats(0, 1.15), st.floats(500, 2500), st.booleans(), st.integers(0, 99))
def test_every_pixel_lands_where_the_corners_homography_puts_it(yaw, tilt, focal, clockwise, seed):
    true_placement, rng = camera(0.2 + 0.15j, yaw, tilt, focal / 700), np.random.default_rng(seed)
    rays = (
        np.column_stack((RECTANGLE.real, RECTANGLE.imag, np.zeros(4)))
        - (true_placement.pose.x, true_placement.pose.y, true_placement.pose.z)
    ) @ true_placement.axes
    corners = (focal * rays[:, :2] / rays[:, 2:] + (320, 240) + rng.normal(0, 0.5, (4, 2)))[:: -1 if clockwise else 1]
    placement = placement_from(tuple(corners.flat), SIZE, (640, 480))
    places = rng.uniform(0, SIZE, (1, 20, 2))
    mapping = cv2.getPerspectiveTransform(
        RECTANGLE.view(float).reshape(4, 2).astype(np.float32), corners.astype(np.float32)
    )
    pixels = cv2.perspectiveTransform(places, mapping)[0] @ (1, 1j)
    assert placement.pixels(places[0] @ (1, 1j)) == pytest.approx(pixels, abs=1)
    assert placement.surface_points(placement.pixels(places[0] @ (1, 1j))) == pytest.approx(
        places[0] @ (1, 1j), abs=1e-6
    )
    assert (placement.pose.z < 0) == clockwise


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--corners", text(CORNERS[[0, 2, 1, 3]]), "--size", "0.4,0.3"), "cross"),
        (("--corners", "10,10,200,200,400,400,10,400", "--size", "0.4,0.3"), "in a line"),
        (("--corners", "10,10,400,10,150,150,10,400", "--size", "0.4,0.3"), "inside the other three"),
        (("--corners", "10,10,10,10,400,400,10,400", "--size", "0.4,0.3"), "four different"),
        (("--corners", text(CORNERS[:3]), "--size", "0.4,0.3"), "four corners"),
        (("--corners", text(CORNERS) + ",5,5", "--size", "0.4,0.3"), "four corners"),
        (("--corners", text(4 * CORNERS), "--size", "0.4,0.3"), "outside the 640x480 picture"),
        (("--corners", "100,140,540,140,540,340,100,340", "--size", "0.2,0.44"), "swapped"),
        (("--corners", text(CORNERS), "--size", "0.4,-0.3"), "two lengths"),
        (("--corners", text(CORNERS)), "go together"),
        (("--walls",), "go together"),
    ],
)
def test_corners_that_cannot_be_a_rectangle_are_refused_with_the_cause(tmp_path, options, cause):
    result = calibrate(tmp_path, *options)
    assert result.exit_code == 2
    assert cause in " ".join(result.output.split())
    assert not (tmp_path / "table.json").exists()


@pytest.mark.parametrize(("corners", "place"), [(CORNERS, 0.1 + 0.08j), (CLOCKWISE, 0.1 + 0.22j)])
def test_only_what_lies_on_the_rectangle_is_read_in_its_own_axes(tmp_path, corners, place):
    assert calibrate(tmp_path, "--corners", text(corners), "--size", "0.4,0.3").exit_code == 0
    assert json.loads((tmp_path / "table.json").read_text())["format"] == 2
    picture = shot(
        [thing("square", 0.1, 0.08, 0.07, 0.04), thing("circle", 0.2, 0.37), thing("circle", 0.45, 0.1)], PLACEMENT
    )
    with (
        VividNet(tmp_path / "a", calibration=tmp_path / "table.json") as from_file,
        VividNet(tmp_path / "b", corners=corners, size=SIZE) as given_directly,
    ):
        for system in (from_file, given_directly):
            (item,) = system.see(picture).objects
            assert (item.symbol, item.centre) == ("square", pytest.approx(place, abs=0.002))
            assert (item.width, item.height) == pytest.approx((0.07, 0.04), abs=0.002)


@pytest.mark.parametrize("corners", [CORNERS, CLOCKWISE])
def test_neither_order_of_corners_mirrors_a_lesson_a_velocity_or_up_and_down(tmp_path, corners):
    with VividNet(tmp_path) as system:
        system.teach(photo([blob(ELL, 300, 200)]), "this is an ell")
    # The table's y is up, and the photo's down.
    ell = blob(ELL.conj()[::-1] / 1000, 0.2, 0.22)
    with VividNet(tmp_path, corners=corners, size=SIZE) as system:
        for step in range(5):
            disc = thing("circle", 0.15 + 0.006 * step, 0.05 + 0.003 * step, 0.04, colour=BLUE)
            scene = system.watch(shot([ell, disc], PLACEMENT, step), step / 30)
        assert sorted(item.symbol for item in scene.objects) == ["circle", "ell"]
        moving = next(item for item in scene.objects if item.symbol == "circle")
        assert moving.velocity == pytest.approx(0.18 + 0.09j * (1 if corners is CORNERS else -1), abs=0.01)
        assert system.query("REPLAY ell WHERE above(ell, circle)").rows


def test_walls_are_four_static_cushions_that_are_not_taught(tmp_path):
    with VividNet(tmp_path, corners=CORNERS, size=SIZE, walls=True) as system:
        picture = shot([thing("triangle", 0.2, 0.15)], PLACEMENT)
        cushions = [item for item in system.see(picture).objects if item.label]
        assert [item.label for item in cushions] == ["cushion1", "cushion2", "cushion3", "cushion4"]
        faces = [item.centre + 0.5j * item.height * np.exp(1j * item.angle) for item in cushions]
        assert faces == pytest.approx([0.2, 0.4 + 0.15j, 0.2 + 0.3j, 0.15j])
        assert all(item.attributes["static"] for item in cushions)
        system.teach(picture, "this is a wedge")
        assert system.knowledge.symbols()[0].routes == (("triangle",),)


@pytest.mark.parametrize("walls", [False, True])
def test_a_ball_under_a_flat_camera_is_round_and_of_its_real_size(tmp_path, walls):
    true_placement, radius, places = (
        camera(0.2 + 0.15j, tilt=1.05, distance=0.9),
        0.014,
        np.array([0.1 + 0.1j, 0.3 + 0.2j]),
    )
    picture = np.full((480, 640, 3), pool_table.CLOTH)
    for place, (x, y), colour in zip(
        places, projected(places, true_placement, radius), pool_table.BALLS[::2], strict=False
    ):
        distance = np.hypot(abs(place - true_placement.pose.origin), true_placement.pose.z - radius)
        pool_table.ball(picture, complex(x, y), 2 * radius * true_placement.lens.fx / distance, colour)
    # Cushions are clicked at the height at which a ball touches them.
    with VividNet(
        tmp_path, corners=projected(RECTANGLE, true_placement, radius * walls), size=SIZE, walls=walls
    ) as system:
        seen = system.see(pool_table.filmed(picture)).objects
    for place in places:
        ball = nearest(seen, place)
        assert (ball.symbol, ball.symmetry, ball.size) == ("circle", 0, pytest.approx(2 * radius, rel=0.12))
        assert ball.centre == pytest.approx(place, abs=0.005)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"corners": CORNERS}, "need size"),
        ({"corners": CORNERS[:3], "size": SIZE}, "four corners"),
        ({"walls": True}, "four corners"),
        ({"corners": "top left", "size": SIZE}, "must be numbers"),
        ({"corners": CORNERS, "size": SIZE, "calibration": "table.json"}, "only one"),
    ],
)
def test_the_library_refuses_incomplete_or_conflicting_corner_arguments(tmp_path, arguments, cause):
    with pytest.raises(VividNetError, match=cause):
        VividNet(tmp_path, **arguments)


@pytest.mark.parametrize(
    "damage", [{"size": [1]}, {"size": "big"}, {"size": [1, None]}, {"size": None}, {"walls": "yes"}]
)
def test_a_damaged_rectangle_in_a_file_is_refused(tmp_path, damage):
    calibration_file.save(placement_from(tuple(CORNERS.flat), SIZE, (640, 480), True), path := tmp_path / "table.json")
    assert calibration_file.load(path).size == SIZE
    path.write_text(json.dumps(json.loads(path.read_text()) | damage))
    with pytest.raises(VividNetError, match="not a calibration"):
        calibration_file.load(path)


RECTANGLE_OPTIONS = "--corners", text(CORNERS), "--size", "0.4,0.3", "--target-frame", "base_link"


@pytest.mark.parametrize(
    ("options", "roll"),
    [
        (("--pose", "1,2,0.8,0,0,1.5708"), 0),
        (("--points", "1,2,0.8,1.0005,2.4,0.8,0.7,2,0.8005"), 0),
        (("--corners", text(CLOCKWISE), "--points", "1,2,0.8,1,2.4,0.8,1.3,2,0.8"), np.pi),
    ],
)
def test_the_rectangle_s_pose_on_the_robot_is_stored_and_places_the_camera(tmp_path, options, roll):
    result = calibrate(tmp_path, *RECTANGLE_OPTIONS, *options)
    placement = calibration_file.load(tmp_path / "table.json")
    assert placement.parent.frame_id == "base_link"
    expected = matrix_from(Pose(1, 2, np.pi / 2, 0.8, roll))
    assert matrix_from(placement.parent.pose) == pytest.approx(expected, abs=0.003)
    assert f", {0.8 + placement.height:.2f}) in 'base_link'" in result.output
    assert "lower than the surface" not in result.output


def test_mirrored_points_get_a_warning(tmp_path):
    result = calibrate(tmp_path, *RECTANGLE_OPTIONS, "--points", "1,2,0.8,1,2.4,0.8,1.3,2,0.8")
    assert result.exit_code == 0
    assert "lower than the surface" in result.output


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ((), "goes with one of"),
        (("--pose", "0,0,0,0,0,0", "--points", "0,0,0,0.4,0,0,0,0.3,0"), "goes with one of"),
        (("--pose", "1,2,0,0,0,90"), "radians"),
        (("--pose", "400,200,0,0,0,0"), "Give metres"),
        (("--pose", "1,2,0,0,0,0", "--target-frame", "table"), "both called 'table'"),
        (("--pose", "1,2,0,0,0,0", "--target-frame", "base link"), "no spaces"),
        (("--points", "0,0,0,0,0,0,0,0.3,0"), "three different corners"),
        (("--points", "0,0,0,0.4,0,0,0.4,0.3,0"), "the fourth corner"),
        (("--points", "0,0,0,0.4,0,0,0.3,0,0"), "right angle"),
    ],
)
def test_a_pose_on_the_robot_that_cannot_be_meant_is_refused(tmp_path, options, cause):
    result = calibrate(tmp_path, *RECTANGLE_OPTIONS, *options)
    assert result.exit_code == 2
    assert cause in " ".join(result.output.split())
    assert not (tmp_path / "table.json").exists()
