import cv2
import numpy as np
import pytest

from vividnet_ros import VividNetError
from vividnet_ros.perception.images import decode
from vividnet_ros.perception.sources import open_footage, read_picture

B, G, R = 40, 120, 200
Y, U, V = 128, 81, 169


@pytest.mark.parametrize(
    ("encoding", "tile", "colour"),
    [
        ("bgr8", [[B, G, R] * 2], (B, G, R)),
        ("rgb8", [[R, G, B] * 2], (B, G, R)),
        ("bgra8", [[B, G, R, 255] * 2], (B, G, R)),
        ("rgba8", [[R, G, B, 255] * 2], (B, G, R)),
        ("mono8", [[G, G]], (G, G, G)),
        ("mono16", [[7, G] * 2], (G, G, G)),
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


def test_byte_order_is_honoured():
    assert decode(bytes([G, 7] * 4), "mono16", 2, 2, 4, big_endian=True).min() == G


@pytest.mark.parametrize(
    ("data", "encoding", "cause"), [(b"\0" * 11, "bgr8", "11 bytes"), (b"\0" * 16, "32FC1", "32FC1")]
)
def test_a_bad_frame_names_its_fault(data, encoding, cause):
    with pytest.raises(VividNetError, match=cause):
        decode(data, encoding, 2, 2, 6)


def test_frames_in_a_folder_come_in_counting_order(tmp_path):
    for number in (10, 2, 1):
        cv2.imwrite(str(tmp_path / f"shot {number}.PNG"), np.full((4, 4), number, np.uint8))
    (tmp_path / "notes.txt").write_text("not a frame")
    (tmp_path / "._shot 1.PNG").write_bytes(b"left by another system")
    frames = [(stamp, picture[0, 0, 0]) for stamp, picture in open_footage(str(tmp_path), 10).frames]
    assert frames == [(0, 1), (100_000_000, 2), (200_000_000, 10)]


def test_frames_named_by_time_come_in_its_order(tmp_path):
    for level, stamp in enumerate(("1", "1.033", "1.25", "1.5", "10.0")):
        cv2.imwrite(str(tmp_path / f"{stamp}.png"), np.full((4, 4), level, np.uint8))
    assert [picture[0, 0, 0] for _, picture in open_footage(str(tmp_path)).frames] == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("depth", [np.uint8, np.uint16])
@pytest.mark.parametrize(("ink", "table"), [(0, 255), (1, 0)])
def test_what_is_transparent_becomes_a_contrasting_table(tmp_path, depth, ink, table):
    cv2.imwrite(str(tmp_path / "a.png"), np.array([[[ink] * 3 + [1], [ink] * 3 + [0]]], depth) * np.iinfo(depth).max)
    assert read_picture(tmp_path / "a.png").tolist() == [[[255 * ink] * 3, [table] * 3]]
