"""Tests the decoding of depth from arrays, files and messages, and the refusal of what is not depth."""

from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from helpers.depth_messages import compressed_fields, raw_fields

from vividnet_ros import VividNetError
from vividnet_ros.perception.io.depth_images import decode_depth, metres_of, read_depth

RNG = np.random.default_rng(0)
MILLIMETRES = (RNG.integers(300, 3000, (24, 33)) * (RNG.random((24, 33)) > 0.2)).astype(np.uint16)
METRES = (MILLIMETRES / 1000).astype(np.float32)
WITH_NAN = np.where(MILLIMETRES > 0, METRES, np.float32("nan"))


@pytest.mark.parametrize(
    "given", [MILLIMETRES, MILLIMETRES[..., None], MILLIMETRES.astype(int), WITH_NAN.astype(float)]
)
def test_whole_numbers_are_millimetres_and_floats_are_metres(given):
    metres = metres_of(given)
    assert metres.dtype == np.float32
    assert metres == pytest.approx(METRES, abs=1e-6)


def test_what_is_not_a_distance_is_no_reading_and_the_input_is_kept():
    given = METRES.astype(float)
    given[0, :6] = np.nan, np.inf, -np.inf, -1, 0, 1e300
    assert metres_of(given)[0, :7].tolist() == [0] * 6 + [METRES[0, 6]]
    assert given[0, 3] == -1
    assert not metres_of(np.full((4, 4), 65535, np.uint16)).any()


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (np.rint(METRES).astype(np.uint16), "seems to be in metres"),
        (MILLIMETRES.astype(np.float32), "seems to be in millimetres"),
        (np.full((9, 9), 6500, np.uint16), "nothing nearer than 6.5 m.*such as 0.1 mm"),
        (MILLIMETRES.astype(np.uint8), "8-bit pixels"),
        (np.zeros((9, 9, 3), np.uint8), "3 channels, so it is a colour picture"),
        (METRES.ravel(), r"not \(792,\)"),
        ("depth.png", "must be a NumPy array"),
    ],
)
def test_another_unit_or_kind_of_image_is_named(given, cause):
    with pytest.raises(VividNetError, match=cause):
        metres_of(given)


@pytest.mark.parametrize(("big", "padding"), [(False, 0), (True, 3)])
@pytest.mark.parametrize(("depth", "encoding"), [(MILLIMETRES, "16UC1"), (MILLIMETRES, "mono16"), (WITH_NAN, "32FC1")])
def test_a_raw_message_may_have_either_byte_order_and_padded_rows(depth, encoding, big, padding):
    assert decode_depth(SimpleNamespace(**raw_fields(depth, encoding, big, padding))) == pytest.approx(METRES, abs=1e-6)


@pytest.mark.parametrize("codec", ["png", "rvl", ""])
@pytest.mark.parametrize(("depth", "tolerance"), [(MILLIMETRES, 1e-6), (WITH_NAN, 1e-3)])
def test_compressed_depth_is_decoded(depth, tolerance, codec):
    assert decode_depth(SimpleNamespace(**compressed_fields(depth, codec))) == pytest.approx(METRES, abs=tolerance)


def test_the_plain_compressed_transport_serves_only_as_png():
    png, jpeg = (cv2.imencode(*each)[1].ravel() for each in ((".png", MILLIMETRES), (".jpg", MILLIMETRES.astype("u1"))))
    assert decode_depth(SimpleNamespace(format="16UC1; png compressed ", data=png)) == pytest.approx(METRES, abs=1e-6)
    with pytest.raises(VividNetError, match="8-bit"):
        decode_depth(SimpleNamespace(format="16UC1; jpeg compressed mono8", data=jpeg))


@pytest.mark.parametrize("fields", [raw_fields(MILLIMETRES), *(compressed_fields(WITH_NAN, c) for c in ("png", "rvl"))])
@pytest.mark.parametrize("length", [0, 7, 20, 24, 401, 800])
def test_a_message_that_is_cut_short_is_refused(fields, length):
    with pytest.raises(VividNetError, match="the depth image"):
        decode_depth(SimpleNamespace(**fields | {"data": fields["data"][:length]}))


def test_colourised_depth_is_refused():
    with pytest.raises(VividNetError, match=r"'rgb8'.*colourised"):
        decode_depth(SimpleNamespace(**raw_fields(np.zeros((4, 4, 3), np.uint8), "rgb8")))


def test_a_file_is_read_or_named_with_its_fault(tmp_path):
    cv2.imwrite(str(path := tmp_path / "0.png"), MILLIMETRES)
    assert read_depth(path) == pytest.approx(METRES, abs=1e-6)
    path.write_bytes(path.read_bytes()[:99])
    with pytest.raises(VividNetError, match=r"0\.png: the depth image is corrupt"):
        read_depth(path)
