"""The pixels of a `sensor_msgs` image, raw or compressed, as a BGR picture. It needs no ROS."""

import re
from typing import Any

import cv2
import numpy as np

from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.scene.planar.polygons import Array

MOST_PIXELS = 64_000_000

# Channels, bytes for each, and the conversion. OpenCV names a Bayer pattern by its second row and column.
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
_ENCODINGS |= {f"{name[:-1]}16": (own[0], 2, own[2]) for name, own in _ENCODINGS.items() if name.endswith("8")}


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
    if height * width > MOST_PIXELS or max(height, width) >= 2**15 - 1:
        limit = f"{MOST_PIXELS // 10**6} megapixels, or {2**15 - 2} pixels a side"
        raise VividNetError(f"the picture is {width}x{height}, over the limit of {limit}", Status.OVER_LIMIT)


class BitDepth:
    """Cameras put 10, 12 or 14 bits into 16 as they are, which would look black.

    The depth is the most that one camera has shown, so that a dim frame is scaled as a bright one was.
    """

    def __init__(self) -> None:
        self._bits = 8

    def in_eight(self, pixels: Array) -> Array:
        if pixels.dtype == np.uint8:
            return pixels
        self._bits = max(int(pixels.max()).bit_length() + 1 & ~1, self._bits)
        return (pixels >> self._bits - 8).astype(np.uint8)


def picture_in(image: Any, depth: BitDepth | None = None) -> Array:
    """From an `Image` or a `CompressedImage`, whether rclpy or a bag has made it."""
    pixels, conversion = _pixels(image)
    pixels = np.ascontiguousarray((depth or BitDepth()).in_eight(pixels))
    return pixels if conversion is None else cv2.cvtColor(pixels, conversion)


def mask_in(image: Any) -> Array:
    """255 where the image is not black."""
    pixels, conversion = _pixels(image)
    if conversion in (cv2.COLOR_YUV2BGR_UYVY, cv2.COLOR_YUV2BGR_YUY2):
        pixels = cv2.cvtColor(pixels, conversion)
    # JPEG leaves faint ripples beside an edge.
    faint = int(pixels.max()) // 2 if re.search("jpe?g", getattr(image, "format", "")) else 0
    marked = pixels[..., 0] > faint if pixels.shape[2] < 3 else (pixels[..., :3] > faint).any(axis=2)
    return marked.view(np.uint8) * np.uint8(255)


def _pixels(image: Any) -> tuple[Array, int | None]:
    """(height, width, channels), and the conversion that makes them BGR."""
    if not hasattr(image, "encoding"):
        return _uncompressed(np.frombuffer(image.data, np.uint8), image.format)
    encoding, height, width, step = image.encoding, image.height, image.width, image.step
    if encoding not in _ENCODINGS:
        raise VividNetError(f"the encoding {encoding!r:.40} is not one of {', '.join(_ENCODINGS)}")
    channels, depth, conversion = _ENCODINGS[encoding]
    row = width * channels * depth
    if min(height, width) < 2 or step < row or len(image.data) < height * step or (channels == 2 and width % 2):
        raise VividNetError(f"its bytes, in rows of {step}, do not make a {width}x{height} {encoding} image")
    rows = np.ascontiguousarray(np.frombuffer(image.data, np.uint8, height * step).reshape(height, step)[:, :row])
    return rows.view(f"{'>' if image.is_bigendian else '<'}u{depth}").reshape(height, width, channels), conversion


def _uncompressed(content: Array, kind: str) -> tuple[Array, int | None]:
    """image_transport's `kind` is such as "rgb8; jpeg compressed bgr8": the camera's encoding, and then the file's."""
    try:
        pixels = cv2.imdecode(content, cv2.IMREAD_UNCHANGED) if len(content) else None
    except cv2.error:
        pixels = None
    if pixels is None or pixels.dtype.kind != "u" or min(pixels.shape[:2]) < 2:
        raise VividNetError(f"its {kind!r:.60} data is not a picture that can be decoded")
    pixels, original, stored = np.atleast_3d(pixels), kind.partition(";")[0].strip(), kind.rpartition("compressed ")[2]
    if pixels.shape[2] == 1:
        return pixels, _ENCODINGS[original if original in _ENCODINGS and "bayer" in original else "mono8"][2]
    swapped = stored != kind and stored.startswith("rgb")
    return pixels, _ENCODINGS[("rgb" if swapped else "bgr") + "a" * (pixels.shape[2] == 4) + "8"][2]
