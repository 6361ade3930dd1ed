"""Tests the reading of depth, lenses and TF from the bags of ROS 1 and ROS 2."""

import numpy as np
import pytest
from helpers.depth_bags import COLOUR, DEPTH, BagWriter
from helpers.depth_messages import compressed_fields, raw_fields
from scipy.spatial.transform import Rotation

from vividnet_ros import VividNetError
from vividnet_ros.perception.camera.lens import Lens
from vividnet_ros.perception.io.sources import open_source

LENS = Lens(64, 48, 60.0, 60.0, 31.5, 23.5, distortion=(0.0,) * 5)
PICTURE = np.full((48, 64, 3), 99, np.uint8)
MS = 10**6


def flat(millimetres, shape=(48, 64)):
    return np.full(shape, millimetres, np.uint16)


def read(path, **options):
    source = open_source(str(path), depth=DEPTH, **options)
    return list(source.whole_frames), source.skip_report()


@pytest.mark.parametrize("name", ["run", "run.bag"])
def test_each_frame_gets_the_depth_of_its_stamp_and_a_bad_one_costs_only_itself(tmp_path, name):
    with BagWriter(tmp_path / name) as bag:
        for index in range(1, 41):
            stamp_ns = index * 33 * MS
            bag.image(COLOUR, stamp_ns, raw_fields(PICTURE, "bgr8"))
            fields = compressed_fields(flat(500 + index, (24, 32) if index != 7 else (24, 24)))
            if index != 9:
                bag.image(f"{DEPTH}/compressedDepth", stamp_ns + 2 * MS, fields, late_ns=90 * MS)
        bag.info("/camera/color/camera_info", 40 * MS, LENS)
    frames, report = read(tmp_path / name)
    assert {frame.lens for frame in frames} == {LENS}
    found = [None if frame.depth is None else round(1000 * float(frame.depth[47, 63])) for frame in frames]
    assert found == [None if index in (7, 9) else 500 + index for index in range(1, 41)]
    assert "1 of its frames had no depth: the depth image is 24x24 and the picture is 64x48" in report
    assert "stamped 0.031 s before the picture" in report


def unregistered(path, with_tf):
    """Records a post 0.5 m away before a wall, from a depth camera that is 5 cm to the colour camera's right."""
    depth, optical = flat(1000), Rotation.from_euler("xyz", (-np.pi / 2, 0, -np.pi / 2))
    depth[:, 20:30] = 500
    with BagWriter(path) as bag:
        bag.image(COLOUR, MS, raw_fields(PICTURE, "bgr8"))
        bag.image(DEPTH, MS, raw_fields(depth), "infrared")
        bag.info("/camera/color/camera_info", MS, LENS)
        bag.info("/camera/depth/camera_info", MS, LENS)
        if with_tf:
            bag.transform("/tf_static", 9 * MS, "body", "/infrared", (0, 0, 0), optical)
            bag.transform("/tf_static", 9 * MS, "body", "colour", (0, 0.05, 0), Rotation.identity())
            bag.transform("/tf", 9 * MS, "colour", "eye", (0, 0, 0), optical)
            bag.transform("/tf", 9 * MS, "world", "body", (1, 2, 3), optical)
    return path


@pytest.mark.parametrize("name", ["run", "run.bag"])
def test_unregistered_depth_is_aligned_by_its_lens_and_tf(tmp_path, name):
    (frame,), _ = read(unregistered(tmp_path / name, with_tf=True))
    assert frame.depth[24, 20:40] == pytest.approx([1] * 3 + [0] * 3 + [0.5] * 10 + [1] * 4)


def test_missing_tf_and_a_wrong_topic_are_named_and_depth_is_left_alone_unless_asked_for(tmp_path):
    bag = unregistered(tmp_path / "run", with_tf=False)
    assert "/tf_static and /tf do not place 'infrared' in 'eye'" in read(bag)[1]
    with pytest.raises(VividNetError, match=f"no depth topic called deep. Its image topics are: {COLOUR}, {DEPTH}"):
        open_source(str(bag), depth="deep")
    (frame,) = open_source(str(bag), topic=COLOUR).whole_frames
    assert (frame.depth, frame.lens, frame.why_no_depth) == (None, None, "")


def test_a_given_lens_overrules_the_bags_and_orbbecs_eight_coefficients_are_rational(tmp_path):
    rational = Lens(64, 48, 60.0, 60.0, 31.5, 23.5, "rational_polynomial", (0.4, -2.5, 0, 0, 1.5, 0.3, -2.3, 1.4))
    with BagWriter(tmp_path / "run") as bag:
        bag.image(COLOUR, MS, raw_fields(PICTURE, "bgr8"))
        bag.image(DEPTH, MS, raw_fields(flat(600)))
        bag.info("/camera/color/camera_info", MS, rational, distortion_model="plumb_bob")
    assert [read(tmp_path / "run", lens=lens)[0][0].lens for lens in (None, LENS)] == [rational, LENS]
