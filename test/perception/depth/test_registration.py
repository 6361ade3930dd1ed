"""Tests that depth from another viewpoint or of another size becomes what the colour camera would have measured."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from vividnet_ros import VividNetError
from vividnet_ros.perception.camera.lens import Lens
from vividnet_ros.perception.depth.registration import Sensor, aligned, registered, resized
from vividnet_ros.scene.spatial.rotations import pose_matrix

COLOUR = Lens(320, 240, 300.0, 300.0, 161.0, 118.0)
BENT = replace(COLOUR, distortion=(0.15, -0.45, 0.001, -0.002, 0.1))
WIDE = Lens(212, 120, 105.0, 105.0, 105.0, 60.0)
FINE = Lens(640, 576, 500.0, 500.0, 320.0, 290.0, distortion=(-0.1, 0.02, 0.0, 0.0, 0.0))
BESIDE = pose_matrix((0.05, 0.002, -0.004), Rotation.from_euler("xyz", (0.06, -0.02, 0.03)).as_quat())


def measured(lens, pose=np.eye(4)):  # noqa: B008
    """Returns a camera's exact depth of a slanting table, with a plate 0.4 m from the colour camera in front of it."""
    rays = lens.rays((np.arange(lens.width) + 1j * np.arange(lens.height)[:, None]).ravel())
    directions, eye = np.c_[rays.real, rays.imag, np.ones(len(rays))] @ pose[:3, :3].T, pose[:3, 3]
    table, plate = (0.8 - eye @ (0, 0.6, 1)) / (directions @ (0, 0.6, 1)), (0.4 - eye[2]) / directions[:, 2]
    on_plate = np.abs(eye[:2] + plate[:, None] * directions[:, :2]).max(axis=1) < 0.06
    return np.where(on_plate, plate, table).reshape(lens.height, lens.width).astype(np.float32)


def no_tf(target, source):
    raise VividNetError("no TF")


@pytest.mark.parametrize(("depth_lens", "lens", "edge_px"), [(WIDE, COLOUR, 2), (FINE, COLOUR, 1), (WIDE, BENT, 2)])
def test_aligned_depth_has_no_holes_and_no_bleeding(depth_lens, lens, edge_px):
    depth, truth = aligned(measured(depth_lens, BESIDE), depth_lens, lens, BESIDE), measured(lens)
    plate, kernel = (truth < 0.5).view(np.uint8), np.ones((2 * edge_px + 1,) * 2, np.uint8)
    edge = cv2.morphologyEx(plate, cv2.MORPH_GRADIENT, kernel) > 0
    assert np.abs(depth - truth)[~edge & (depth > 0)].max() < 0.004
    assert np.median(np.abs(depth - truth)) < 1e-4
    # Even at the edge, a reading belongs to one side, and the plate neither grows nor shrinks.
    assert not ((depth > 0.401) & (depth < 0.6)).any()
    assert np.count_nonzero((depth > 0) & (depth < 0.5)) == pytest.approx(plate.sum(), rel=0.03)
    # The only hole is the strip of table that the plate hides from the depth camera.
    holes = depth[30:-30, 30:-30] == 0
    columns = np.nonzero(holes)[1] + 30
    assert holes.sum() == pytest.approx(90 * 300 * 0.05 * (1 / 0.4 - 1 / 0.8), rel=0.2)
    assert np.count_nonzero(columns > np.nonzero(plate)[1].min() + edge_px) < 0.1 * holes.sum()


@pytest.mark.parametrize("size", [(80, 60), (640, 480)])
def test_registered_depth_of_another_size_keeps_its_slopes_and_its_jumps(size):
    given = measured(COLOUR.at_size(*size))
    given[10:14, 10:14] = 0
    depth, truth = resized(given, (320, 240)), measured(COLOUR)
    assert np.abs(depth - truth)[180:230, 10:-10].max() < 1e-4
    assert not ((depth > 0) & (depth < 0.399) | (depth > 0.401) & (depth < 0.6)).any()
    assert np.count_nonzero(depth == 0) == 16 * (320 / size[0]) ** 2


def test_depth_in_the_pictures_own_frame_needs_no_tf():
    truth, colour = measured(COLOUR), Sensor("/eye", COLOUR)
    for sensor in (Sensor("eye", None), Sensor("", None), Sensor("eye", COLOUR), Sensor("eye", WIDE)):
        assert registered(truth, (320, 240), sensor, colour, no_tf) is truth
    reprojected = registered(measured(WIDE), (320, 240), Sensor("eye", WIDE), colour, no_tf)
    assert np.median(np.abs(reprojected - truth)) < 1e-4


@pytest.mark.parametrize(
    ("sensor", "cause"),
    [
        (Sensor("eye", None), "the depth image is 212x120 and the picture is 320x240"),
        (Sensor("infrared", None), "in the frame 'infrared' and the picture in 'eye'.*depth camera's CameraInfo"),
        (Sensor("infrared", FINE), "it is 212x120 and its CameraInfo 640x576"),
        (Sensor("infrared", WIDE), "no TF"),
    ],
)
def test_depth_that_cannot_be_aligned_is_refused_with_the_cause(sensor, cause):
    with pytest.raises(VividNetError, match=cause):
        registered(measured(WIDE), (320, 240), sensor, Sensor("eye", COLOUR), no_tf)
