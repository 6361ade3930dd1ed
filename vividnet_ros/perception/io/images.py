"""Decodes a `sensor_msgs` image, raw or compressed, into a BGR picture. It needs no ROS."""

import re
from typing import Any

import cv2
import numpy as np

from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.scene.planar.polygons import Array

# The stated limit on a picture's pixels. It bounds one frame's memory, at 192 MB in BGR.
MAX_PIXELS = 64_000_000

# For each ROS encoding: its channels, the bytes in a channel, and OpenCV's conversion to BGR. The Bayer names differ
# because OpenCV names a pattern by its second row and column.
_ENCODINGS: dict[str, tuple[int, int, int | None]] = {
    "bgr8": (3, 1, None),
    "8UC3": (3, 1, None),
    "rgb8": (3, 1, cv2.COLOR_RGB2BGR),
    "bgra8": (4, 1, cv2.COLOR_BGRA2BGR),
    "rgba8": (4, 1, cv2.COLOR_RGBA2BGR),
    "mono8": (1, 1, cv2.COLOR_GRAY2BGR),
    "8UC1": (1, 1, cv2.COLOR_GRAY2BGR),
    "yuv422": (2, 1, cv2.COLOR_YUV2BGR_UYVY),
    "uyvy": (2, 1, cv2.COLOR_YUV2BGR_UYVY),
    "yuv422_yuy2": (2, 1, cv2.COLOR_YUV2BGR_YUY2),
    "yuyv": (2, 1, cv2.COLOR_YUV2BGR_YUY2),
    "bayer_rggb8": (1, 1, cv2.COLOR_BayerBG2BGR),
    "bayer_bggr8": (1, 1, cv2.COLOR_BayerRG2BGR),
    "bayer_gbrg8": (1, 1, cv2.COLOR_BayerGR2BGR),
    "bayer_grbg8": (1, 1, cv2.COLOR_BayerGB2BGR),
}
# Each 8-bit encoding has a 16-bit counterpart.
_ENCODINGS |= {f"{name[:-1]}16": (entry[0], 2, entry[2]) for name, entry in _ENCODINGS.items() if name.endswith("8")}


def check_picture(picture: Array) -> None:
    """Refuses anything but an 8-bit BGR picture of a size that perception takes."""
    if not isinstance(picture, np.ndarray):
        raise VividNetError(
            f"a picture must be a NumPy array, not {picture!r:.40}. cv2.imread gives None for a bad path"
        )
    if picture.dtype != np.uint8 or picture.ndim != 3 or picture.shape[2] != 3 or not picture.size:
        raise VividNetError(
            f"a picture must be a (height, width, 3) array of uint8, not {picture.shape} of {picture.dtype}"
        )
    height, width = picture.shape[:2]
    if height * width > MAX_PIXELS or max(height, width) >= 2**15 - 1:
        limit = f"{MAX_PIXELS // 10**6} megapixels, or {2**15 - 2} pixels a side"
        raise VividNetError(f"the picture is {width}x{height}, over the limit of {limit}", Status.OVER_LIMIT)


class BitDepth:
    """Scales one camera's 16-bit pixels to 8 bits, by the number of bits that the camera really uses.

    Cameras put 10, 12 or 14 bits into 16 unscaled, which would look black. The depth is the largest seen so far, so
    that a dim frame is scaled as a bright one was.
    """

    def __init__(self) -> None:
        self._bits = 8

    def to_uint8(self, pixels: Array) -> Array:
        """Returns the pixels as uint8, and updates the depth from them."""
        if pixels.dtype == np.uint8:
            return pixels
        # Rounded up to an even number of bits.
        self._bits = max((int(pixels.max()).bit_length() + 1) // 2 * 2, self._bits)
        return (pixels >> (self._bits - 8)).astype(np.uint8)


def decode_image(image: Any, depth: BitDepth | None = None) -> Array:
    """Returns the 8-bit BGR picture in an `Image` or a `CompressedImage`, from rclpy or from a bag."""
    pixels, conversion = _pixels(image)
    pixels = np.ascontiguousarray((depth or BitDepth()).to_uint8(pixels))
    return pixels if conversion is None else cv2.cvtColor(pixels, conversion)


def decode_mask(image: Any) -> Array:
    """Returns an image message as a uint8 mask: 255 where the image is not black, and 0 elsewhere."""
    pixels, conversion = _pixels(image)
    if conversion in (cv2.COLOR_YUV2BGR_UYVY, cv2.COLOR_YUV2BGR_YUY2):
        pixels = cv2.cvtColor(pixels, conversion)
    # JPEG leaves faint ripples beside an edge.
    faint = int(pixels.max()) // 2 if re.search("jpe?g", getattr(image, "format", "")) else 0
    marked = pixels[..., 0] > faint if pixels.shape[2] < 3 else (pixels[..., :3] > faint).any(axis=2)
    return marked.view(np.uint8) * np.uint8(255)


def _pixels(image: Any) -> tuple[Array, int | None]:
    """Returns a message's pixels, (height, width, channels), and OpenCV's conversion to BGR if they need one."""
    if not hasattr(image, "encoding"):
        return _decompressed(np.frombuffer(image.data, np.uint8), image.format)
    encoding, height, width, step = image.encoding, image.height, image.width, image.step
    if encoding not in _ENCODINGS:
        raise VividNetError(f"the encoding {encoding!r:.40} is not one of {', '.join(_ENCODINGS)}")
    channels, depth, conversion = _ENCODINGS[encoding]
    row = width * channels * depth
    if min(height, width) < 2 or step < row or len(image.data) < height * step or (channels == 2 and width % 2):
        raise VividNetError(f"its bytes, in rows of {step}, do not make a {width}x{height} {encoding} image")
    rows = np.ascontiguousarray(np.frombuffer(image.data, np.uint8, height * step).reshape(height, step)[:, :row])
    return rows.view(f"{'>' if image.is_bigendian else '<'}u{depth}").reshape(height, width, channels), conversion


def _decompressed(content: Array, format_text: str) -> tuple[Array, int | None]:
    """Decodes a `CompressedImage`'s data, and returns the same as `_pixels`.

    image_transport's format is such as "rgb8; jpeg compressed bgr8": the camera's encoding, and then the file's.
    """
    try:
        pixels = cv2.imdecode(content, cv2.IMREAD_UNCHANGED) if len(content) else None
    except cv2.error:
        pixels = None
    if pixels is None or pixels.dtype.kind != "u" or min(pixels.shape[:2]) < 2:
        raise VividNetError(f"its {format_text!r:.60} data is not a picture that can be decoded")
    pixels = np.atleast_3d(pixels)
    original = format_text.partition(";")[0].strip()
    stored = format_text.rpartition("compressed ")[2]
    if pixels.shape[2] == 1:
        return pixels, _ENCODINGS[original if original in _ENCODINGS and "bayer" in original else "mono8"][2]
    swapped = stored != format_text and stored.startswith("rgb")
    return pixels, _ENCODINGS[("rgb" if swapped else "bgr") + "a" * (pixels.shape[2] == 4) + "8"][2]
