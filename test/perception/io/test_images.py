"""Tests the decoding of image messages, masks, picture files and folders of frames."""

import struct

import cv2
import numpy as np
import pytest
from sensor_msgs.msg import CompressedImage, Image

from vividnet_ros import VividNetError
from vividnet_ros.perception.io.images import BitDepth, decode_image, decode_mask
from vividnet_ros.perception.io.sources import open_source, read_picture

B, G, R = 40, 120, 200
Y, U, V = 128, 81, 169


def decode(data, encoding, height, width, step, big_endian=False):
    return decode_image(
        Image(data=data, encoding=encoding, height=height, width=width, step=step, is_bigendian=big_endian)
    )


def compressed(pixels, suffix, kind):
    return CompressedImage(format=kind, data=cv2.imencode(suffix, pixels)[1].tobytes())


@pytest.mark.parametrize(
    ("encoding", "tile", "colour"),
    [
        ("bgr8", [[B, G, R] * 2], (B, G, R)),
        ("rgb8", [[R, G, B] * 2], (B, G, R)),
        ("bgra8", [[B, G, R, 255] * 2], (B, G, R)),
        ("rgba8", [[R, G, B, 255] * 2], (B, G, R)),
        ("8UC4", [[B, G, R, 255] * 2], (B, G, R)),
        ("8UC3", [[B, G, R] * 2], (B, G, R)),
        ("16UC3", [[0, B, 0, G, 0, R] * 2], (B, G, R)),
        ("16UC1", [[7, G] * 2], (G, G, G)),
        ("mono8", [[G, G]], (G, G, G)),
        ("mono16", [[7, G] * 2], (G, G, G)),
        ("rgb16", [[0, R, 0, G, 0, B] * 2], (B, G, R)),
        ("bayer_rggb16", [[0, R, 0, G], [0, G, 0, B]], (B, G, R)),
        ("yuv422", [[U, Y, V, Y]], (36, 115, 196)),
        ("yuv422_yuy2", [[Y, U, Y, V]], (36, 115, 196)),
        ("bayer_rggb8", [[R, G], [G, B]], (B, G, R)),
        ("bayer_bggr8", [[B, G], [G, R]], (B, G, R)),
        ("bayer_gbrg8", [[G, B], [R, G]], (B, G, R)),
        ("bayer_grbg8", [[G, R], [B, G]], (B, G, R)),
    ],
)
@pytest.mark.parametrize("padding", [0, 5])
def test_each_encoding_gives_its_known_colour(encoding, tile, colour, padding):
    rows = np.pad(np.tile(np.array(tile, np.uint8), (8 // len(tile), 3)), ((0, 0), (0, padding)))
    picture = decode(rows.tobytes(), encoding, 8, 6, rows.shape[1])
    assert picture.shape == (8, 6, 3)
    assert np.abs(picture.astype(int) - colour).max() <= 1


@pytest.mark.parametrize(("encoding", "pair", "every"), [("nv12", (U, V), 2), ("nv21", (V, U), 2), ("nv24", (U, V), 1)])
@pytest.mark.parametrize(("stride", "step"), [(8, 8), (12, 12), (8, 16)])
def test_a_semi_planar_frame_gives_its_known_colours(encoding, pair, every, stride, step):
    luma, chroma = np.full((6, stride), Y, np.uint8), np.full((6 // every, stride // every, 2), 128, np.uint8)
    chroma[: 2 // every, : 4 // every] = pair
    expected = np.full((6, 8, 3), 130)
    expected[:2, :4] = 36, 115, 196
    assert np.abs(decode(luma.tobytes() + chroma.tobytes(), encoding, 6, 8, step) - expected).max() <= 1


def test_byte_order_is_honoured():
    assert decode(bytes([G, 7] * 4), "mono16", 2, 2, 4, big_endian=True).min() == G


@pytest.mark.parametrize(
    ("data", "encoding", "cause"),
    [(b"\0" * 11, "bgr8", "do not make a 2x2 bgr8"), (b"\0" * 16, "32FC1", "32FC1"), (b"\0" * 12, "nv21", "2x2 nv21")],
)
def test_a_bad_frame_names_its_fault(data, encoding, cause):
    with pytest.raises(VividNetError, match=cause):
        decode(data, encoding, 2, 2, 6)


@pytest.mark.parametrize("bits", [8, 10, 12, 14, 16])
def test_sixteen_bits_are_not_black_however_many_the_camera_fills(bits):
    pixels = np.array([[R, G], [B, 0]], "<u2") << bits - 8
    assert decode(pixels.tobytes(), "mono16", 2, 2, 4)[..., 0].tolist() == [[R, G], [B, 0]]


def test_a_dim_frame_is_scaled_as_a_bright_one_of_its_camera_was():
    depth = BitDepth()
    assert [depth.to_uint8(np.array([brightest, 160], np.uint16))[1] for brightest in (4095, 900)] == [10, 10]


def test_one_odd_frame_does_not_darken_the_rest_and_a_dim_spell_is_not_brightened():
    depth, brightest = BitDepth(), [4095] * 5 + [65535] + [4095] * 2 + [900] * 9
    levels = [depth.to_uint8(np.array([level, 800], np.uint16))[1] for level in brightest]
    assert levels == [50] * 5 + [3] + [50] * 11


@pytest.mark.parametrize(
    ("tile", "suffix", "kind", "colour"),
    [
        ([[(B, G, R)]], ".jpg", "jpeg", (B, G, R)),
        ([[(B, G, R)]], ".jpg", "rgb8; jpeg compressed bgr8", (B, G, R)),
        ([[(R, G, B)]], ".png", "rgb8; png compressed rgb8", (B, G, R)),
        ([[(B, G, R, 255)]], ".png", "", (B, G, R)),
        ([[(G,)]], ".jpg", "mono8; jpeg compressed ", (G, G, G)),
        ([[(G,), (R,)], [(B,), (G,)]], ".png", "bayer_grbg8; png compressed ", (B, G, R)),
        ([[(R, G, B)]], ".tiff", "rgb8; tiff compressed ", (B, G, R)),
        ([[(B, G, R)]], ".tiff", "bgr8; tiff compressed ", (B, G, R)),
        ([[(B, G, R)]], ".jpg", "nv21; jpeg compressed bgr8", (B, G, R)),
    ],
)
def test_a_compressed_frame_gives_its_known_colour(tile, suffix, kind, colour):
    picture = decode_image(compressed(np.tile(np.array(tile, np.uint8), (8, 8, 1)), suffix, kind))
    assert np.abs(picture.astype(int) - colour).max() <= 2


@pytest.mark.parametrize("camera", ["bayer_rggb8", "bayer_gbrg16"])
def test_a_bayer_frame_that_was_made_grey_is_not_demosaiced_again(camera):
    stripes = np.tile(np.array([B, R], np.uint8), (16, 8))
    picture = decode_image(compressed(stripes, ".jpg", f"{camera}; jpeg compressed mono8"))
    assert np.abs(picture.astype(int) - stripes[..., None]).max() <= 3


@pytest.mark.parametrize("data", [b"", b"\xff\xd8 not a picture"])
def test_a_bad_compressed_frame_names_its_format(data):
    with pytest.raises(VividNetError, match="'jpeg' data"):
        decode_image(CompressedImage(format="jpeg", data=data))


def test_a_mask_is_whatever_is_not_black():
    marked = np.zeros((24, 32), np.uint8)
    marked[5:14, 7:20] = 1
    for image in (
        Image(data=marked.tobytes(), encoding="8UC1", height=24, width=32, step=32),
        compressed(np.dstack((0 * marked, marked, 0 * marked, 255 + 0 * marked)), ".png", "png"),
        compressed(255 * marked, ".jpg", "jpeg"),
        Image(
            data=np.dstack((128 + 0 * marked, 200 * marked)).tobytes(), encoding="uyvy", height=24, width=32, step=64
        ),
    ):
        assert (decode_mask(image) == 255 * marked).all()


@pytest.mark.parametrize(("orientation", "quarter_turns"), [(3, 2), (6, -1), (8, 1)])
def test_a_photo_is_turned_as_its_exif_tag_says(tmp_path, orientation, quarter_turns):
    picture = np.zeros((32, 48, 3), np.uint8)
    picture[:16, :16] = 255
    tag = b"Exif\0\0MM" + struct.pack(">HIHHHIHHI", 42, 8, 1, 0x112, 3, 1, orientation, 0, 0)
    jpeg = cv2.imencode(".jpg", picture)[1].tobytes()
    (tmp_path / "a.jpg").write_bytes(jpeg[:2] + struct.pack(">HH", 0xFFE1, len(tag) + 2) + tag + jpeg[2:])
    assert np.array_equal(read_picture(tmp_path / "a.jpg") > 127, np.rot90(picture, quarter_turns) > 127)


@pytest.mark.parametrize("suffix", [".png", ".tif", ".pgm"])
@pytest.mark.parametrize("bits", [10, 12, 16])
def test_a_sixteen_bit_file_is_not_black_however_many_bits_its_camera_filled(tmp_path, suffix, bits):
    cv2.imwrite(str(path := tmp_path / f"a{suffix}"), np.array([[0, 2 ** (bits - 1), 2**bits - 1]], np.uint16))
    assert read_picture(path)[0].tolist() == [pytest.approx([level] * 3, abs=1) for level in (0, 128, 255)]


def test_frames_in_a_folder_are_sorted_naturally(tmp_path):
    for number in (10, 2, 1):
        cv2.imwrite(str(tmp_path / f"shot {number}.PNG"), np.full((4, 4), number, np.uint8))
    (tmp_path / "notes.txt").write_text("not a frame")
    (tmp_path / "._shot 1.PNG").write_bytes(b"left by another system")
    frames = [(stamp, picture[0, 0, 0]) for stamp, picture in open_source(str(tmp_path), 10).frames]
    assert frames == [(0, 1), (100_000_000, 2), (200_000_000, 10)]


def test_a_bad_picture_in_a_folder_costs_one_frame(tmp_path):
    for number in range(3):
        cv2.imwrite(str(tmp_path / f"{number}.png"), np.full((4, 4), number, np.uint8))
    (tmp_path / "1.png").write_bytes(b"junk")
    source = open_source(str(tmp_path), 10)
    assert [(stamp, picture[0, 0, 0]) for stamp, picture in source.frames] == [(0, 0), (200_000_000, 2)]
    assert "1.png is corrupt" in source.skip_report()


def test_a_folder_has_one_bit_depth(tmp_path):
    for number, brightest in enumerate((4095, 900)):
        cv2.imwrite(str(tmp_path / f"{number}.png"), np.array([[160, brightest]], np.uint16))
    assert [picture[0, 0, 0] for _, picture in open_source(str(tmp_path)).frames] == [10, 10]


def test_frames_named_by_time_are_sorted_by_time(tmp_path):
    for level, stamp in enumerate(("1", "1.033", "1.25", "1.5", "10.0")):
        cv2.imwrite(str(tmp_path / f"{stamp}.png"), np.full((4, 4), level, np.uint8))
    assert [picture[0, 0, 0] for _, picture in open_source(str(tmp_path)).frames] == [0, 1, 2, 3, 4]


def test_an_opaque_alpha_changes_nothing(tmp_path):
    cv2.imwrite(str(tmp_path / "a.png"), np.array([[[4095] * 3 + [65535], [2048] * 3 + [65535]]], np.uint16))
    assert read_picture(tmp_path / "a.png")[0, :, 0].tolist() == [255, 128]


@pytest.mark.parametrize("depth", [np.uint8, np.uint16])
@pytest.mark.parametrize(("ink", "table"), [(0, 255), (1, 0)])
def test_what_is_transparent_becomes_a_contrasting_table(tmp_path, depth, ink, table):
    cv2.imwrite(str(tmp_path / "a.png"), np.array([[[ink] * 3 + [1], [ink] * 3 + [0]]], depth) * np.iinfo(depth).max)
    assert read_picture(tmp_path / "a.png").tolist() == [[[255 * ink] * 3, [table] * 3]]
