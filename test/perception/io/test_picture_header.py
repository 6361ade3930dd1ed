"""Tests what is taken from a picture's header: its orientation, and its size before any pixel is decoded."""

import struct
import zlib

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps
from sensor_msgs.msg import CompressedImage

from vividnet_ros import VividNetError
from vividnet_ros.errors import Status
from vividnet_ros.perception.io.images import decode_image, decode_mask
from vividnet_ros.perception.io.sources import open_source, read_picture


def claiming(suffix, width, height):
    """Returns a tiny picture whose header claims this size. A decoder would call it corrupt."""
    data = cv2.imencode(suffix, np.zeros((7, 9, 3), np.uint8))[1].tobytes()
    if suffix == ".png":
        header = b"IHDR" + struct.pack(">II", width, height) + data[24:29]
        return data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:]
    layout, sides = {".jpg": (">HH", slice(None, None, -1)), ".bmp": ("<II", slice(None))}[suffix]
    return data.replace(struct.pack(layout, *(9, 7)[sides]), struct.pack(layout, *(width, height)[sides]), 1)


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".bmp"])
@pytest.mark.parametrize("size", [(16000, 16000), (10000, 10000), (8001, 8000), (40000, 8)])
def test_a_huge_picture_is_refused_by_its_header_wherever_it_is_decoded(tmp_path, recwarn, suffix, size):
    (path := tmp_path / f"a{suffix}").write_bytes(content := claiming(suffix, *size))
    message = CompressedImage(format=suffix[1:], data=content)
    for read in (
        lambda: read_picture(path),
        lambda: next(open_source(str(path)).frames),
        lambda: decode_image(message),
        lambda: decode_mask(message),
    ):
        with pytest.raises(VividNetError, match="over the limit of 64 megapixels") as caught:
            read()
        assert caught.value.status == Status.OVER_LIMIT
    assert not recwarn


@pytest.mark.parametrize(
    ("suffix", "mode"),
    [("jpg", "RGB"), *((suffix, mode) for suffix in ("png", "webp", "tif") for mode in ("RGB", "RGBA"))],
)
def test_every_format_is_turned_and_mirrored_as_its_exif_tag_says(tmp_path, suffix, mode):
    pixels = np.zeros((32, 48, 4), np.uint8)
    pixels[..., 3], pixels[:16, :16], pixels[-1, -1, 3] = 255, 255, 250
    for orientation in range(1, 9):
        picture = Image.fromarray(pixels).convert(mode)
        (tags := picture.getexif())[0x112] = orientation
        picture.save(tmp_path / f"a.{suffix}", **{"tiffinfo" if suffix == "tif" else "exif": tags})
        shown = np.array(ImageOps.exif_transpose(picture))[..., :3]
        assert np.array_equal(read_picture(tmp_path / f"a.{suffix}") > 127, shown > 127), orientation


def test_a_heif_photo_is_refused_by_name(tmp_path):
    (tmp_path / "IMG_1.HEIC").write_bytes(b"\0\0\0\x18ftypheic")
    with pytest.raises(VividNetError, match=r"HEIF picture, which cannot be read\. Save it as JPEG"):
        next(open_source(str(tmp_path / "IMG_1.HEIC")).frames)
