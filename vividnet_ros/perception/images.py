"""The pixels of a `sensor_msgs/Image` as a BGR picture, with no need of ROS."""

import cv2
import numpy as np

from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.scene.polygons import Array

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
    "mono16": (1, 2, cv2.COLOR_GRAY2BGR),
    "yuv422": (2, 1, cv2.COLOR_YUV2BGR_UYVY),
    "uyvy": (2, 1, cv2.COLOR_YUV2BGR_UYVY),
    "yuv422_yuy2": (2, 1, cv2.COLOR_YUV2BGR_YUY2),
    "yuyv": (2, 1, cv2.COLOR_YUV2BGR_YUY2),
    "bayer_rggb8": (1, 1, cv2.COLOR_BayerBG2BGR),
    "bayer_bggr8": (1, 1, cv2.COLOR_BayerRG2BGR),
    "bayer_gbrg8": (1, 1, cv2.COLOR_BayerGR2BGR),
    "bayer_grbg8": (1, 1, cv2.COLOR_BayerGB2BGR),
}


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


def decode(
    data: bytes | memoryview, encoding: str, height: int, width: int, step: int, big_endian: bool = False
) -> Array:
    if encoding not in _ENCODINGS:
        raise VividNetError(f"the encoding {encoding!r} is not one of {', '.join(_ENCODINGS)}")
    channels, depth, conversion = _ENCODINGS[encoding]
    row = width * channels * depth
    if min(height, width) < 2 or step < row or len(data) < height * step or (channels == 2 and width % 2):
        raise VividNetError(f"{len(data)} bytes in rows of {step} do not make a {width}x{height} {encoding} image")
    pixels = np.frombuffer(data, np.uint8, height * step).reshape(height, step)[:, :row].reshape(height, width, -1)
    if depth == 2:
        pixels = pixels[..., 0 if big_endian else 1]
    pixels = np.ascontiguousarray(pixels)
    return pixels if conversion is None else cv2.cvtColor(pixels, conversion)
