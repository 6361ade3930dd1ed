"""Tests the lens and the depth that the library is given, alone and beside a calibration."""

import numpy as np
import pytest
from helpers.depth_camera import LENS, DepthCamera, box, lens_yaml

from vividnet_ros import VividNet, VividNetError
from vividnet_ros.perception.camera import calibration_file
from vividnet_ros.perception.camera.lens import Placement

CAMERA = DepthCamera()
MATRIX = [[LENS.fx, 0, LENS.cx], [0, LENS.fy, LENS.cy], [0, 0, 1]]
PICTURE, DEPTH, _ = CAMERA.render([box(0.05, 0.5, (0.1, 0.06, 0.08))])
# A rectangle on the table, and its corners in the picture.
PLACES = np.array([-0.2 + 0.35j, 0.2 + 0.35j, 0.2 + 0.85j, -0.2 + 0.85j])
RECTANGLE = {"corners": Placement(LENS, CAMERA.pose, "table").pixels(PLACES).view(float), "size": (0.4, 0.5)}


def rig_of(state, depth=DEPTH, **settings):
    return VividNet(state, **settings).camera_setup.rig(PICTURE, depth)


def test_a_lens_is_a_file_or_a_matrix_and_depth_gets_the_pictures_size(tmp_path):
    (tmp_path / "lens.yaml").write_text(lens_yaml(LENS.at_size(320, 240)))
    for lens in (tmp_path / "lens.yaml", str(tmp_path / "lens.yaml"), MATRIX, np.ravel(MATRIX)):
        rig = rig_of(tmp_path, DEPTH[::2, ::2], lens=lens, profile="objects")
        assert (rig.lens.width, rig.lens.fx, rig.lens.cy, rig.profile) == (640, 570, 239.5, "objects")
        assert (rig.depth.shape, rig.depth.dtype) == ((480, 640), np.float32)
        assert rig.depth[400, 100] == pytest.approx(DEPTH[400, 100] / 1000, abs=0.003)
    rig = rig_of(tmp_path, None, lens=MATRIX)
    assert (rig.lens, rig.depth) == (LENS, None)


def test_a_boards_calibration_gives_its_lens_only_to_pictures_with_depth(tmp_path):
    calibration_file.save(Placement(LENS, CAMERA.pose, "bench"), path := tmp_path / "eye.json")
    assert [rig_of(tmp_path, depth, calibration=path).lens for depth in (DEPTH, None)] == [LENS, None]


def test_a_rectangle_is_solved_again_with_the_true_lens(tmp_path):
    rig = rig_of(tmp_path, lens=MATRIX, **RECTANGLE)
    assert rig.lens == rig.placement.lens == LENS
    assert (rig.placement.pose.x, rig.placement.pose.y, rig.placement.pose.z) == pytest.approx(
        (0.2, -0.35, 0.5), abs=1e-4
    )


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({}, "depth needs the camera's lens"),
        (RECTANGLE, "only an estimate of the lens"),
        ({"lens": MATRIX, "depth": DEPTH[:400]}, "depth image is 640x400 and the picture is 640x480"),
        ({"lens": "nowhere.yaml"}, "does not exist"),
        ({"lens": np.transpose(MATRIX)}, "or a camera matrix"),
        ({"lens": (570, 570, 320, 240)}, "or a camera matrix"),
        ({"lens": [[900, 0, 960], [0, 900, 540], [0, 0, 1]]}, "outside the picture"),
        ({"lens": MATRIX, "profile": "solids"}, "must be shapes or objects"),
    ],
)
def test_bad_settings_are_refused_with_the_cause(tmp_path, settings, cause):
    with pytest.raises(VividNetError, match=cause):
        rig_of(tmp_path, **settings)


def test_a_track_carries_on_through_frames_without_depth(tmp_path):
    with VividNet(tmp_path, lens=MATRIX, profile="objects") as robot:
        depths = [DEPTH, DEPTH / 1000, DEPTH, None, None, DEPTH]
        seen = [robot.watch(PICTURE, index / 30, depth=depth) for index, depth in enumerate(depths)]
    assert len({(scene.episode, *(item.track for item in scene.objects)) for scene in seen}) == 1
    for scene in seen:
        assert scene.objects[0].solid.position == pytest.approx((0.05, 0.5, 0.04), abs=0.006)
